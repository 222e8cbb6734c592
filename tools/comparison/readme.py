"""README.md's figures. They come from the medians in docs/results, so any one part can be measured again alone."""

from collections.abc import Callable
from typing import NamedTuple

from .catalog import SKUA, WORKLOADS, at, title
from .network.study import LOADS
from .ratios import shown
from .results import Failure, quantity
from .servers.study import MIXES, PLAIN, WHEN_READY
from .tables import table

Records = list[dict[str, str]]  # the rows of a data file, by column


class Source(NamedTuple):
    """Where a row's figures are."""

    part: str
    workload: str
    figure: str
    peers: tuple[str, ...]
    own: str = SKUA


def server(mix: str, figure: str, own: str = SKUA) -> Source:
    """The peers are those whose handlers, like Skua's, announce nothing."""
    return Source("servers", mix, figure, tuple(name for name in PLAIN if name != SKUA), own)


def workload(name: str) -> Source:
    return Source("workloads", name, WORKLOADS[name].compared[0], WORKLOADS[name].peers)


SOURCES = {
    f"p99 wait, while {MIXES['block'].title}": server("block", "p99"),
    f"p99 wait, while {MIXES['compute'].title}": server("compute", "p99"),
    "p99 wait, with no slow handler": server("light", "p99"),
    "CPU for an RPC that starts four tasks": Source("network", "rpc", "cpu", LOADS["rpc"].peers),
    "CPU for an HTTP request": workload("http"),
    "An idle connection that has no task": server("idle", "memory_per_connection", WHEN_READY),
    "An idle connection that keeps its task": server("idle", "memory_per_connection"),
    "Program: 256 clients call 8 servers": workload("service"),
    "Program: parallel quicksort": workload("sort"),
    "Program: a cache with a mutex a shard": workload("cache"),
    "Spawn a task": workload("spawn"),
    "Channel round trip": workload("pingpong"),
    "A mutex that 64 tasks share": workload("mutex"),
}
PARTS = list(dict.fromkeys(source.part for source in SOURCES.values()))


class Best(NamedTuple):
    value: float
    unit: str
    program: str

    @property
    def amount(self) -> str:
        return quantity(self.value, self.unit)


class Row(NamedTuple):
    label: str
    own: Best
    peer: Best

    @property
    def ratio(self) -> float:
        return self.peer.value / self.own.value

    @property
    def shown_ratio(self) -> str:
        return f"{int(self.ratio)}x" if self.ratio >= 10 else shown(self.ratio)


def best(records: Records, source: Source, contenders: tuple[str, ...]) -> Best:
    """Of any of the contenders, at any worker count."""
    workload_column, program_column, value_column = (
        ("mix", "server", "value") if source.part == "servers" else ("workload", "program", "median"))
    titles = [title(name) for name in at(1, contenders)]
    found = [Best(float(record[value_column]), record["unit"], record[program_column]) for record in records
             if (record[workload_column], record["figure"]) == (source.workload, source.figure)
             and record[program_column] in titles]
    if not found:
        raise Failure(f"{source.part}.csv has no {source.figure} of {source.workload} for {' or '.join(titles)}")
    return min(found)


def rows(read: Callable[[str], Records]) -> list[Row]:
    records = {part: read(part) for part in PARTS}
    return [Row(label, *(best(records[source.part], source, side) for side in ((source.own,), source.peers)))
            for label, source in SOURCES.items()]


def ratio_table(found: list[Row]) -> str:
    return table(["", "Skua", "Best peer", "Ratio"], [
        [row.label, row.own.amount, f"{row.peer.program}, {row.peer.amount}", f"**{row.shown_ratio}**"]
        for row in found])


def machines(by_part: dict[str, str]) -> str:
    """One name if all parts were measured on the same machine, and otherwise a line for each part."""
    if len({by_part[part] for part in PARTS}) == 1:
        return by_part[PARTS[0]]
    return ";\n".join(f"{by_part[part]} ({part})" for part in PARTS)
