"""What the limiter study measures, and its JSON file."""

import statistics
from dataclasses import dataclass, field
from typing import NamedTuple

from ..results import Saved


class Subject(NamedTuple):
    program: str
    style: str
    title: str


ATOMIC = Subject("skua", "atomic", "Skua limiter")
CHANNEL = Subject("skua", "chan0", "Skua channel")
WIDE_CHANNEL = Subject("skua", "chan8", "Skua channel, 8-byte tokens")
LOCK = Subject("skua", "lock", "Skua lock")
GO_CHANNEL = Subject("go", "chan0", "Go channel")
GO_WIDE_CHANNEL = Subject("go", "chan8", "Go channel, 8-byte tokens")
GO_LOCK = Subject("go", "lock", "Go lock")
TOKIO = Subject("tokio", "semaphore", "Tokio semaphore")

EVERYONE = (ATOMIC, CHANNEL, WIDE_CHANNEL, LOCK, GO_CHANNEL, GO_WIDE_CHANNEL, GO_LOCK, TOKIO)
ON_THREADS = (ATOMIC, CHANNEL, LOCK)
ON_TASKS = (*ON_THREADS, GO_CHANNEL, GO_LOCK, TOKIO)

UNITS = {"pair": "ns", "create": "ns", "resize": "ns", "bytes": "bytes", "turn": "ns", "p50": "us", "p99": "us",
         "worst": "us", "fairness": ""}  # by figure

LIMITS = tuple(10**power for power in range(7))
CROWDS = LIMITS[:5]
USUAL, HUGE = 1000, LIMITS[-1]  # the limits between which growth is judged


class Setting(NamedTuple):
    experiment: str  # alone, tasks or threads
    max: int
    contenders: int


class Sweep(NamedTuple):
    subjects: tuple[Subject, ...]
    axis: str  # the field of a setting that varies
    settings: list[Setting]


ALONE, TASKS, THREADS = Setting("alone", USUAL, 1), Setting("tasks", USUAL, 1000), Setting("threads", USUAL, 100)


def by_max(subjects: tuple[Subject, ...], base: Setting) -> Sweep:
    return Sweep(subjects, "max", [base._replace(max=limit) for limit in LIMITS])


def by_crowd(subjects: tuple[Subject, ...], base: Setting) -> Sweep:
    return Sweep(subjects, "contenders", [base._replace(contenders=crowd) for crowd in CROWDS])


ALONE_BY_MAX, TASKS_BY_MAX = by_max(EVERYONE, ALONE), by_max(EVERYONE, TASKS)
THREADS_BY_MAX = by_max(ON_THREADS, THREADS)
TASKS_BY_CROWD, THREADS_BY_CROWD = by_crowd(ON_TASKS, TASKS), by_crowd(ON_THREADS, THREADS)


def in_order(sweep: Sweep) -> list[tuple[Subject, Setting]]:
    """A machine's speed drifts, so points that are compared run close together: the subjects at one setting, and each
    subject at USUAL and HUGE."""
    def group(setting: Setting) -> Setting:
        return setting._replace(max=USUAL) if setting.max == HUGE else setting

    points = [(subject, setting) for subject in sweep.subjects for setting in sweep.settings]
    return sorted(points, key=lambda point: group(point[1]))


SWEEPS = (ALONE_BY_MAX, TASKS_BY_MAX, TASKS_BY_CROWD, THREADS_BY_MAX, THREADS_BY_CROWD)
ROUND = list(dict.fromkeys(point for sweep in SWEEPS for point in in_order(sweep)))


def point_name(subject: Subject, setting: Setting) -> str:
    return f"{subject.style}/{setting.experiment}/max:{setting.max}" + (
        "" if setting.experiment == "alone" else f"/contenders:{setting.contenders}")


@dataclass
class Study(Saved):
    date: str
    workers: int
    runs: int
    versions: dict[str, str]  # by program
    samples: dict[str, dict[str, list[float]]] = field(default_factory=dict)  # by point, then figure; one a round

    def at(self, subject: Subject, setting: Setting) -> dict[str, list[float]]:
        return self.samples.setdefault(f"{subject.program}/{point_name(subject, setting)}", {})

    def median(self, subject: Subject, setting: Setting, figure: str) -> float:
        return statistics.median(self.at(subject, setting)[figure])

    def growth(self, subject: Subject, setting: Setting, figure: str) -> list[float]:
        """What raising the limit from USUAL to HUGE multiplied a figure by, in each round."""
        before, after = (self.at(subject, setting._replace(max=limit))[figure] for limit in (USUAL, HUGE))
        return [late / early for early, late in zip(before, after)]

    def is_whole(self) -> bool:
        return all(self.at(*point) for point in ROUND)
