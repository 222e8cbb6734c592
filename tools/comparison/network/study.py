"""The network study's loads and targets, and its JSON file."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ..catalog import LEVEL, SKUA, Target, at
from ..results import Cell, Saved

WORKER_COUNTS = (1, 2)
JOBS = "skua:jobs"  # rpc with jobs in place of a group
UNITS = {"cpu": "us", "p99": "ms", "rate": "req/s"}  # CPU is the server's, for each request


class Load(NamedTuple):
    title: str
    server: str  # which kind: rpc, kv or proxy
    client: str  # rpc_load, redis-benchmark or wrk
    peers: tuple[str, ...]
    targets: dict[str, Target]  # by figure
    requests: int = 0  # in a run; wrk runs for a second instead
    pipeline: int = 1
    clients: int = 50  # these two are for redis-benchmark
    value_bytes: int = 3
    variants: tuple[str, ...] = ()  # other ways to write it with Skua, which no target judges

    def contenders(self, workers: int) -> list[str]:
        return at(workers, (SKUA, *self.variants, *self.peers))


KV_PEERS = ("redis", "go")
KV_TARGETS = {"cpu": Target(KV_PEERS, LEVEL), "p99": Target(KV_PEERS, LEVEL)}
PROXY_PEERS = ("nginx", "go")
PROXY_TARGETS = {"cpu": Target(("nginx",), LEVEL)}

LOADS = {
    "rpc": Load("`rpc`", "rpc", "rpc_load", ("go", "tokio"), {"cpu": Target(("go", "tokio"), 2)}, 200_000,
                variants=(JOBS,)),
    "kv": Load("`examples/kv`", "kv", "redis-benchmark", KV_PEERS, KV_TARGETS, 30_000),
    "kv_pipelined": Load("`examples/kv`, pipelined", "kv", "redis-benchmark", KV_PEERS, KV_TARGETS, 320_000,
                         pipeline=16),
    "kv_large": Load("`examples/kv`, 256 KiB", "kv", "redis-benchmark", KV_PEERS, {"cpu": KV_TARGETS["cpu"]}, 4000,
                     clients=8, value_bytes=256 << 10),
    "proxy": Load("`examples/proxy`", "proxy", "wrk", PROXY_PEERS, PROXY_TARGETS),
    "proxy_large": Load("`examples/proxy`, 256 KiB", "proxy", "redis-benchmark", PROXY_PEERS, PROXY_TARGETS, 3200,
                        pipeline=8, clients=8, value_bytes=256 << 10),
}


@dataclass
class Study(Saved):
    cells: list[Cell] = field(default_factory=list)
    idle_connections: int = 0
    idle_bytes: dict[str, float] = field(default_factory=dict)  # for each connection, by kv server

    def is_whole(self) -> bool:
        whole = [(name, workers, load.contenders(workers)) for name, load in LOADS.items() for workers in WORKER_COUNTS]
        measured = [(cell.workload, cell.workers, list(cell.samples)) for cell in self.cells]
        return measured == whole and bool(self.idle_bytes)
