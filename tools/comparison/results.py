"""Measurements, their JSON file, and how they stand against the targets."""

import json
import math
import os
import platform
import re
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

from .catalog import SKUA, WORKLOADS, Target

TOLERANCE = 0.05


class Failure(Exception):
    """An error to show the user, without a traceback."""


@dataclass
class Cell:
    """The interleaved runs of one workload at one worker count."""

    workload: str
    workers: int
    size: int | None  # None: the default
    date: str
    versions: dict[str, str]  # by program
    units: dict[str, str] = field(default_factory=dict)  # by figure
    samples: dict[str, dict[str, list[float]]] = field(default_factory=dict)  # by contender, then figure

    def median(self, contender: str, figure: str) -> float:
        return statistics.median(self.samples[contender][figure])

    def spread(self, contender: str, figure: str) -> float:
        """Half the distance between the quartiles, as a share of the median."""
        values = self.samples[contender][figure]
        if len(values) < 2:
            return 0
        low, middle, high = statistics.quantiles(values, method="inclusive")
        return (high - low) / 2 / middle if middle else 0

    def ratio(self, contender: str, figure: str) -> float:
        """How many times better Skua is."""
        own = self.median(SKUA, figure)
        return self.median(contender, figure) / own if own else math.inf


@dataclass(frozen=True)
class Verdict:
    cell: Cell
    target: Target
    best: str
    ratio: float
    goal: str  # empty without a target
    met: bool

    @property
    def outcome(self) -> str:
        return "" if not self.goal else "met" if self.met else "missed"


def judge(cell: Cell, target: Target) -> Verdict:
    best = min(target.against, key=lambda peer: cell.median(peer, target.figure))
    ratio, wanted = cell.ratio(best, target.figure), target.wanted(cell.workers)
    if target.ceiling is not None:
        met = cell.median(SKUA, target.figure) <= target.ceiling
        return Verdict(cell, target, best, ratio, f"at most {number(target.ceiling)}", met)
    if wanted is None:
        return Verdict(cell, target, best, ratio, "", True)
    return Verdict(cell, target, best, ratio, f"{wanted:.2g}x", ratio >= wanted * (1 - TOLERANCE))


def verdicts(cell: Cell) -> list[Verdict]:
    return [judge(cell, target) for target in WORKLOADS[cell.workload].targets]


def number(value: float) -> str:
    """At least three significant digits."""
    return f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2}f}"


def cpu_count() -> int:
    return len(os.sched_getaffinity(0))


def this_machine() -> str:
    model = re.search(r"^model name\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    kernel = ".".join(platform.release().split(".")[:2])
    return f"{model[1] if model else platform.machine()}, {cpu_count()} CPUs, Linux {kernel}"


def write_json(path: Path, value: object) -> None:
    """Replaces the file whole or not at all."""
    draft = path.with_name(path.name + ".new")
    draft.write_text(json.dumps(value, separators=(",", ":")) + "\n")
    draft.replace(path)


@dataclass
class Results:
    machine: str
    cells: list[Cell] = field(default_factory=list)

    def add(self, cell: Cell) -> None:
        """Replaces any earlier measurement of the same thing."""
        def key(each: Cell) -> tuple[int, int, int]:
            return list(WORKLOADS).index(each.workload), each.size or 0, each.workers

        self.cells = sorted([*(old for old in self.cells if key(old) != key(cell)), cell], key=key)

    def save(self, path: Path) -> None:
        write_json(path, asdict(self))

    @staticmethod
    def load(path: Path) -> "Results":
        try:
            stored = json.loads(path.read_text())
            results = Results(stored["machine"])
            for cell in stored["cells"]:
                results.add(Cell(**cell))
        except (ValueError, KeyError, TypeError) as error:
            raise Failure(f"{path} does not hold results of tools/compare ({error})") from error
        return results
