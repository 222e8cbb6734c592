"""The server study's measurements and tables. The programs are in bench/servers."""

import contextlib
import math
import socket
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict

from .catalog import title
from .programs import Program, call
from .results import Failure, number
from .runner import LOOPBACK, await_listener, cpu_seconds, environment, free_port
from .tables import table

SLOW_MS = 20
PERCENTILES = {"p50": 0.5, "p99": 0.99, "p99.9": 0.999}
ANNOUNCED = {"skua": "blocking section", "tokio": "`spawn_blocking`"}


class Plan(TypedDict):
    workers: int
    rate: int
    requests: int
    runs: int
    idle: int


class Latency(TypedDict):
    """Times are in microseconds."""

    load: str
    server: str
    ordinary: dict[str, float]  # by percentile, over all runs
    p99_by_run: list[float]
    slow_p50: float
    sent_late_p99: float
    cpu_percent: float
    threads: int


class Memory(TypedDict):
    """In bytes, page tables included."""

    empty: int
    full: int


class Study(TypedDict):
    machine: str
    date: str
    plan: Plan
    versions: dict[str, str]
    memory: dict[str, Memory]
    latency: list[Latency]


@dataclass
class Trial:
    """One server under one load, and its samples so far."""

    load: str
    server: str
    program: Path
    slow_path: str
    ordinary: list[list[float]] = field(default_factory=list)  # by run
    slow: list[float] = field(default_factory=list)
    sent_late: list[float] = field(default_factory=list)
    cpu_seconds: float = 0
    threads: int = 0


@contextlib.contextmanager
def serving(program: Path, workers: int) -> Iterator[tuple[int, int]]:
    """Gives the server's process id and port."""
    port = free_port()
    with subprocess.Popen([program, str(port)], env=environment(workers)) as server:
        try:
            await_listener(server, port)
            yield server.pid, port
        finally:
            server.kill()


def status_field(pid: int, name: str) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().partition(f"\n{name}:")[2].split()[0])


def idle_memory(program: Path, plan: Plan) -> Memory:
    """Each connection has carried one request."""
    def held() -> int:
        return 1024 * (status_field(pid, "VmRSS") + status_field(pid, "VmPTE"))

    with contextlib.ExitStack() as connections, serving(program, plan["workers"]) as (pid, port):
        empty = held()
        for _ in range(plan["idle"]):
            connection = connections.enter_context(socket.create_connection((LOOPBACK, port), timeout=30))
            connection.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
            if not connection.recv(1024).startswith(b"HTTP/1.1 200"):
                raise Failure(f"{program} did not answer every connection")
        full = held()
    return {"empty": empty, "full": full}


def percentile(samples: list[float], share: float) -> float:
    return sorted(samples)[math.ceil(share * len(samples)) - 1] if samples else math.nan


def run_trial(trial: Trial, generator: Path, plan: Plan, seed: int) -> None:
    with serving(trial.program, plan["workers"]) as (pid, port):
        output = call(generator, *map(str, (port, plan["rate"], plan["requests"], seed)), trial.slow_path)
        trial.cpu_seconds += cpu_seconds(pid)
        trial.threads = max(trial.threads, status_field(pid, "Threads"))
    trial.ordinary.append([])
    for is_slow, latency, sent_late in map(str.split, output.splitlines()):
        (trial.slow if is_slow == "1" else trial.ordinary[-1]).append(int(latency) / 1e3)
        trial.sent_late.append(int(sent_late) / 1e3)


def summary(trial: Trial, plan: Plan) -> Latency:
    ordinary = [sample for run in trial.ordinary for sample in run]
    return {"load": trial.load, "server": trial.server,
            "ordinary": {name: percentile(ordinary, share) for name, share in PERCENTILES.items()},
            "p99_by_run": [percentile(run, 0.99) for run in trial.ordinary],
            "slow_p50": percentile(trial.slow, 0.5), "sent_late_p99": percentile(trial.sent_late, 0.99),
            "cpu_percent": 100 * trial.cpu_seconds * plan["rate"] / (plan["requests"] * plan["runs"]),
            "threads": trial.threads}


def latencies(servers: dict[str, Program], generator: Path, plan: Plan) -> list[Latency]:
    """Runs are interleaved, and in one round every server gets the same schedule."""
    loads = {"Nothing": "/", "Block": f"/b/{SLOW_MS}", "Compute": f"/c/{call(generator, str(SLOW_MS))}"}
    trials = []
    for load, path in loads.items():
        trials += [Trial(load, title(name), server.path, path) for name, server in servers.items()]
        if path != "/":
            trials += [Trial(load, f"{title(name)}, {means}", servers[name].path, path.upper())
                       for name, means in ANNOUNCED.items()]
    for run in range(1, plan["runs"] + 1):
        print(f"Round {run} of {plan['runs']}", file=sys.stderr)
        for trial in trials:
            run_trial(trial, generator, plan, seed=run)
    return [summary(trial, plan) for trial in trials]


def section(study: Study) -> str:
    def ms(microseconds: float) -> str:
        return f"{microseconds / 1e3:.3f}" if microseconds < 1e3 else number(microseconds / 1e3)

    plan = study["plan"]
    versions = "; ".join(f"{title(name)} {version.split(',')[0]}" for name, version in study["versions"].items())
    latency = table(
        ["1% of handlers", "Server", *(f"{name} ms" for name in PERCENTILES), "p99 by run", "That 1%, p50 ms",
         "Sent late, p99 ms", "CPU", "Threads"],
        [[row["load"], row["server"], *(ms(row["ordinary"][name]) for name in PERCENTILES),
          f"{ms(min(row['p99_by_run']))} to {ms(max(row['p99_by_run']))}", ms(row["slow_p50"]),
          ms(row["sent_late_p99"]), f"{row['cpu_percent']:.0f}%", str(row["threads"])] for row in study["latency"]])
    memory = table(
        ["Server", "MiB with no connection", f"MiB with {plan['idle']:,} idle", "Bytes for each"],
        [[title(name), number(held["empty"] / 2**20), number(held["full"] / 2**20),
          f"{(held['full'] - held['empty']) / plan['idle']:,.0f}"] for name, held in study["memory"].items()])
    return (f"{latency}\n\n{memory}\n\n{plan['runs']} runs of {plan['requests']:,} requests at {plan['rate']:,} a "
            f"second, on {plan['workers']} workers. {study['machine']}, {study['date']}. {versions}.")
