"""Measurements, their JSON file, and the machine that they came from."""

import json
import math
import os
import platform
import re
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TypeVar

from .catalog import SKUA, WORKLOADS, title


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

    def listed_versions(self) -> str:
        return "; ".join(f"{title(name)} {version}" for name, version in self.versions.items())

    def ratio(self, contender: str, figure: str) -> float:
        """How many times better Skua is."""
        own = self.median(SKUA, figure)
        return self.median(contender, figure) / own if own else math.inf


def number(value: float) -> str:
    """At least three significant digits."""
    return f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2}f}"


def quantity(value: float, unit: str) -> str:
    return f"{number(value)} {unit.replace('us', 'µs')}"


def worker_count(workers: int) -> str:
    return f"{workers} worker{'s' * (workers != 1)}"


def cpu_count() -> int:
    return len(os.sched_getaffinity(0))


def this_machine() -> str:
    """A virtual machine often hides the CPU's full name, but not its family and model."""
    info = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    identity = ", ".join(f"{key.lower().removeprefix('cpu ')} {info[key]}"
                         for key in ("cpu family", "model", "CPU implementer", "CPU part") if key in info)
    kernel = ".".join(platform.release().split(".")[:2])
    return f"{info.get('model name', platform.machine())} ({identity}), {cpu_count()} CPUs, Linux {kernel}"


AnySaved = TypeVar("AnySaved", bound="Saved")


@dataclass
class Saved:
    """Measurements that are kept in a JSON file. A field named `cells` is a list of Cell."""

    machine: str

    def is_whole(self) -> bool:
        """Whether there is enough to publish."""
        return True

    def save(self, path: Path) -> None:
        """Replaces the file whole or not at all."""
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(path.name + ".new")
        draft.write_text(json.dumps(asdict(self), separators=(",", ":")) + "\n")
        draft.replace(path)

    @classmethod
    def load(cls: type[AnySaved], path: Path) -> AnySaved:
        try:
            stored = json.loads(path.read_text())
            if "cells" in stored:
                stored["cells"] = [Cell(**cell) for cell in stored["cells"]]
            loaded = cls(**stored)
        except (ValueError, TypeError) as error:
            raise Failure(f"{path} does not hold results of this kind ({error})") from error
        if not loaded.is_whole():
            raise Failure(f"{path} holds only part of the study")
        return loaded


@dataclass
class Results(Saved):
    cells: list[Cell] = field(default_factory=list)

    def __post_init__(self) -> None:
        given, self.cells = self.cells, []
        for cell in given:
            self.add(cell)

    def add(self, cell: Cell) -> None:
        """Replaces any earlier measurement of the same thing."""
        def key(each: Cell) -> tuple[int, int, int]:
            return list(WORKLOADS).index(each.workload), each.size or 0, each.workers

        self.cells = sorted([*(old for old in self.cells if key(old) != key(cell)), cell], key=key)
