"""The server study's mixes, and its JSON file. bench/servers/handlers.h says what each path asks for."""

import random
import statistics
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from ..results import Saved

WORKERS = 2  # and CPUs: the rates below are shares of two
RATE = 2500  # requests a second
SLOW_SHARE, SLOW_SECONDS = 100, 0.02
HEAD_START = 0.2  # seconds for long computations to start, before the first short request
OVERLOAD_HANDLER_SECONDS = 0.0008

PLAIN = ("skua", "go", "tokio")
WHEN_READY = "skua:skua_spawn_when_ready"
ANNOUNCED = "tokio:spawn_blocking"


class Request(NamedTuple):
    due: float  # seconds from the start
    path: str
    ideal: float = 0  # seconds that it would take on an idle machine
    is_long: bool = False


class Load(NamedTuple):
    seconds: float
    steps_per_second: float  # of computing, in the server at hand
    seed: int

    def steps(self, seconds: float) -> int:
        return round(seconds * self.steps_per_second)


def evenly(start: float, seconds: float, rate: float, path: str, ideal: float = 0) -> list[Request]:
    return [Request(start + index / rate, path, ideal) for index in range(max(round(seconds * rate), 1))]


def light(load: Load) -> list[Request]:
    return evenly(0, load.seconds, RATE, "/n")


def some_slow(load: Load, path: str) -> list[Request]:
    requests = evenly(0, max(load.seconds, SLOW_SHARE / RATE), RATE, "/n")
    for index in random.Random(load.seed).sample(range(len(requests)), len(requests) // SLOW_SHARE):
        requests[index] = Request(requests[index].due, path, SLOW_SECONDS, is_long=True)
    return requests


def batch(load: Load, letter: str, piece_seconds: float, tasks: int = 0, head_start: float = 0) -> Request:
    """Work that would keep every worker busy until the last short request is due."""
    pieces = max(round((head_start + load.seconds) * WORKERS / piece_seconds), WORKERS)
    return Request(0, f"/{letter}/{load.steps(piece_seconds)}/{pieces}/{tasks}", pieces * piece_seconds / WORKERS, True)


def long_computations(count: int) -> Callable[[Load], list[Request]]:
    return lambda load: [batch(load, "l", 1e-4, count, HEAD_START), *evenly(HEAD_START, load.seconds, RATE, "/n")]


def overload(load: Load) -> list[Request]:
    """The load that follows shows whether new requests keep the old ones waiting."""
    path, capacity = f"/c/{load.steps(OVERLOAD_HANDLER_SECONDS)}", WORKERS / OVERLOAD_HANDLER_SECONDS
    return [request for start, share in ((0, 1.1), (load.seconds, 0.7))
            for request in evenly(start, load.seconds, share * capacity, path, OVERLOAD_HANDLER_SECONDS)]


class Mix(NamedTuple):
    title: str
    schedule: Callable[[Load], list[Request]]
    servers: tuple[str, ...] = (*PLAIN, ANNOUNCED)
    fixed_pool: bool = False
    reconnects: bool = False


MIXES = {
    "light": Mix("Nothing else", light, PLAIN),
    "block": Mix("1% of handlers block for 20 ms", lambda load: some_slow(load, f"/b/{round(SLOW_SECONDS * 1e3)}")),
    "compute": Mix("1% compute for 20 ms", lambda load: some_slow(load, f"/c/{load.steps(SLOW_SECONDS)}")),
    **{f"long{count}": Mix(f"{count} long computations", long_computations(count)) for count in (4, 16, 64)},
    "loop": Mix("One parallel loop", lambda load: [batch(load, "p", 1e-4), *light(load)]),
    "backlog": Mix("A backlog of 5 ms tasks; handlers sleep 1 ms",
                   lambda load: [batch(load, "q", 5e-3), *evenly(0, load.seconds, RATE, "/s/1", 1e-3)], PLAIN),
    "fixed": Mix("5 ms pieces in a fixed pool, after cheap calls",
                 lambda load: [batch(load, "f", 5e-3, 2 * WORKERS), *light(load)], PLAIN, fixed_pool=True),
    "overload": Mix("110% load, then 70%", overload, PLAIN, reconnects=True),
}

# By figure. The first three are of the short requests: their latency, less what their handler has to take.
UNITS = {"p50": "ms", "p99": "ms", "worst": "ms", "long_work_slower": "%", "sent_late_p99": "ms",
         "cpu_per_request": "us", "threads": ""}


@dataclass
class Study(Saved):
    date: str
    runs: int
    seconds: float
    versions: dict[str, str]  # by program
    samples: dict[str, dict[str, dict[str, list[float]]]] = field(default_factory=dict)  # by mix, server, figure
    idle_connections: int = 0
    idle_bytes: dict[str, float] = field(default_factory=dict)  # for each connection, by server

    def figure(self, mix: str, server: str, name: str) -> float:
        """The median of the runs; but the worst is that of them all."""
        values = self.samples[mix][server][name]
        return max(values) if name == "worst" else statistics.median(values)

    def is_whole(self) -> bool:
        measured = {mix: tuple(servers) for mix, servers in self.samples.items()}
        return measured == {name: mix.servers for name, mix in MIXES.items()} and bool(self.idle_bytes)
