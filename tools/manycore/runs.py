"""Runs the programs, in the model or on the real machine, and judges the results."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Iterator, NamedTuple

from comparison.programs import ROOT, call
from comparison.results import Failure

from .rows import MOST_MEMBARRIERS, ROWS, TOLERANCE, Figure

MODEL = ROOT / "build/release/tests/sim_scaling"
REAL = ROOT / "build/release/tests/real_scaling"
MILLISECOND = 1_000_000

Costs = dict[str, int]


class Case(NamedTuple):
    row: str
    workers: int


class Tally(NamedTuple):
    time: int
    events: int


class Place(NamedTuple):
    activity: str
    tally: Tally
    line: str
    owner: str
    calls: str


@dataclass
class Run:
    """What one window held. Times are nanoseconds."""
    time: int
    cpu: int
    operations: int
    mean_latency: int
    p99: int
    activities: dict[str, Tally] = field(default_factory=dict)
    places: list[Place] = field(default_factory=list)

    def per_second(self, count: int) -> float:
        return count / self.time * 1e9

    @property
    def rate(self) -> float:
        return self.per_second(self.operations)

    @property
    def cores(self) -> float:
        return self.cpu / self.time

    @property
    def wakes(self) -> int:
        """By a call, an event or a timeout."""
        return self.activities["waking"].events

    @property
    def membarrier_rate(self) -> float:
        return self.per_second(self.activities["membarrier"].events)

    def figure(self, name: Figure) -> float:
        """CPU is for each operation, so that falling behind does not count as a saving."""
        return {"speed-up": self.rate, "lateness": self.mean_latency, "CPU": self.cpu / self.operations}[name]


Runs = dict[Case, Run]


def parse(case: Case, output: str) -> Run:
    totals: dict[str, int] = {}
    activities: dict[str, Tally] = {}
    places: list[Place] = []
    for kind, *fields in (line.split("\t") for line in output.splitlines()):
        if kind == "activity":
            activities[fields[0]] = Tally(int(fields[1]), int(fields[2]))
        elif kind == "place":
            places.append(Place(fields[0], Tally(int(fields[1]), int(fields[2])), *fields[3:]))
        else:
            totals[kind] = int(fields[0])
    if not totals["operations"]:
        raise Failure(f"`{case.row}` finished nothing on {case.workers} workers")
    return Run(**totals, activities=activities, places=places)


def cost_table() -> dict[str, tuple[int, str]]:
    """Each cost's default and meaning."""
    lines = (line.split("\t") for line in call(MODEL, "--costs").splitlines())
    return {name: (int(value), meaning) for name, value, meaning in lines}


@dataclass(frozen=True)
class Model:
    costs: Costs
    stretch: float = 1
    seed: int = 1

    def run(self, case: Case, *options: str) -> Run:
        row = ROWS[case.row]
        window = round(row.window_ms * MILLISECOND * self.stretch * max(1, 16 / case.workers))
        numbers = case.workers, row.warm_up_ms * MILLISECOND, window, self.seed
        return parse(case, call(MODEL, case.row, *map(str, numbers), *options,
                                *(f"{name}={value}" for name, value in self.costs.items())))

    def run_all(self, cases: list[Case]) -> Runs:
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            return dict(zip(cases, pool.map(self.run, cases)))


def cases_for(rows: list[str], workers: list[int] | None) -> list[Case]:
    """Those worker counts, or else the ones that the targets name; and the counts that they are compared with."""
    def counts(row: str) -> set[int]:
        targets = ROWS[row].targets
        return {1, *(target.base for target in targets), *(workers or [target.workers for target in targets] or [64])}

    return [Case(row, count) for row in rows for count in sorted(counts(row))]


class Verdict(NamedTuple):
    case: Case
    figure: str
    value: float
    bound: float
    base: int = 1

    @property
    def holds(self) -> bool:
        return self.value >= self.bound if self.figure == "speed-up" else self.value <= self.bound

    def loosened(self) -> "Verdict":
        return self._replace(bound=self.bound * (1 - TOLERANCE if self.figure == "speed-up" else 1 + TOLERANCE))


def speed_up(runs: Runs, case: Case) -> float:
    return runs[case].rate / runs[Case(case.row, 1)].rate


def judge(runs: Runs, is_loose: bool = False) -> list[Verdict]:
    def verdicts() -> Iterator[Verdict]:
        for case, run in runs.items():
            for figure, workers, bound, base in ROWS[case.row].targets:
                if workers == case.workers:
                    ratio = run.figure(figure) / runs[Case(case.row, base)].figure(figure)
                    yield Verdict(case, figure, ratio, bound, base)
            yield Verdict(case, "membarrier", run.membarrier_rate, MOST_MEMBARRIERS)

    return [verdict.loosened() if is_loose else verdict for verdict in verdicts()]
