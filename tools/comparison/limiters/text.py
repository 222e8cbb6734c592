"""The limiter study's answer and tables, as Markdown. Every figure and verdict in them comes from the samples."""

from statistics import median

from ..catalog import title
from ..results import number
from ..tables import table
from .study import (ALONE, ATOMIC, CHANNEL, CROWDS, EVERYONE, GO_CHANNEL, GO_LOCK, GO_WIDE_CHANNEL, HUGE, LOCK,
                    ON_TASKS, ROUND, TASKS, THREADS, UNITS, USUAL, WIDE_CHANNEL, Setting, Study, Subject)

NOTABLE = 1.1  # a ratio that counts if every round reaches it
CLOSE = 1.25  # two medians within this ratio are level
CHANNELS, LOCKS = (CHANNEL, WIDE_CHANNEL, GO_CHANNEL, GO_WIDE_CHANNEL), (LOCK, GO_LOCK)
ALONE_HUGE = ALONE._replace(max=HUGE)


def scaled(value: float, units: tuple[str, ...]) -> str:
    """Each unit is 1,000 of the one before."""
    while value >= 1000 and len(units) > 1:
        value, units = value / 1000, units[1:]
    digits = f"{value:.0f}" if units[0] == "B" else number(value)
    return f"{digits}\N{NO-BREAK SPACE}{units[0]}"


def amount(study: Study, subject: Subject, setting: Setting, figure: str) -> str:
    if figure not in study.at(subject, setting):
        return "cannot"
    value = study.median(subject, setting, figure)
    if figure == "fairness":
        return f"{value:.2f}"
    if figure == "bytes":
        return scaled(value, ("B", "kB", "MB"))
    return scaled(value * (1000 if UNITS[figure] == "us" else 1), ("ns", "µs", "ms", "s"))


def slower(study: Study) -> str:
    times = ((ALONE, "pair"), (TASKS, "turn"), (THREADS, "turn"))
    growth = {(subject, setting): study.growth(subject, setting, figure)
              for subject in EVERYONE for setting, figure in times if study.at(subject, setting)}

    def pooled(subjects: tuple[Subject, ...]) -> str:
        return f"{median(ratio for (who, _), ratios in growth.items() if who in subjects for ratio in ratios):.2f}x"

    growing = "; ".join(f"{subject.title} ({setting.experiment}), {median(ratios):.2f}x"
                        for (subject, setting), ratios in growth.items() if min(ratios) > NOTABLE)
    return (f"**Slower? {'Only ' + growing if growing else 'No'}.** With a `max` of {HUGE:,}, a permit takes "
            f"{pooled(CHANNELS)} the time that it takes at {USUAL:,} in channel-style, {pooled(LOCKS)} in lock-style "
            f"and {pooled((ATOMIC,))} in `skua_limiter`.")


def bigger(study: Study) -> str:
    def at_huge(subject: Subject, figure: str = "bytes") -> str:
        return amount(study, subject, ALONE_HUGE, figure)

    growing = tuple(subject for subject in EVERYONE if min(study.growth(subject, ALONE, "bytes")) > NOTABLE)
    verdict = ("Only a channel whose tokens have a size" if growing == (WIDE_CHANNEL, GO_WIDE_CHANNEL)
               else "Only " + "; ".join(subject.title for subject in growing) if growing else "No")
    return (f"**Bigger? {verdict}.** At {HUGE:,}, 8-byte tokens hold {at_huge(WIDE_CHANNEL)} in Skua and "
            f"{at_huge(GO_WIDE_CHANNEL)} in Go, where that channel takes {at_huge(GO_WIDE_CHANNEL, 'create')} to make. "
            f"In Skua, empty tokens hold {at_huge(CHANNEL)}, lock-style {at_huge(LOCK)} and `skua_limiter` "
            f"{at_huge(ATOMIC)}.")


def which(study: Study) -> str:
    def turn(subject: Subject) -> float:
        return study.median(subject, TASKS, "turn")

    in_go = "a channel of empty tokens, unless the limit must change" if turn(GO_CHANNEL) <= CLOSE * turn(GO_LOCK) \
        else "lock-style for throughput, and a channel of empty tokens for arrival order"
    in_skua = "`skua_limiter`" + ("" if turn(ATOMIC) <= CLOSE * turn(CHANNEL) else
                                  ", though a channel is faster for a fixed limit that a crowd waits on")
    return (f"**Which one? In Go, {in_go}. In Skua, {in_skua}.** Only `skua_limiter` and Tokio's semaphore both resize "
            "and keep arrival order.")


def summary_table(study: Study) -> str:
    columns = {"Add and Done, one caller": (ALONE, "pair"), f"A turn, {TASKS.contenders:,} tasks": (TASKS, "turn"),
               "p99 wait": (TASKS, "p99"), "Fairness": (TASKS, "fairness"), "Resizing": (ALONE, "resize"),
               "Held when full": (ALONE, "bytes")}
    return table([f"At a `max` of {USUAL:,}", *columns],
                 [[subject.title, *(amount(study, subject, *column) for column in columns.values())]
                  for subject in ON_TASKS])


def fairness(study: Study) -> str:
    """For the list of where Skua loses: the crowd in which it is furthest behind."""
    crowd = min((TASKS._replace(contenders=count) for count in CROWDS),
                key=lambda each: study.median(LOCK, each, "fairness") - study.median(GO_LOCK, each, "fairness"))
    own, go, limiter = (amount(study, subject, crowd, "fairness") for subject in (LOCK, GO_LOCK, ATOMIC))
    return (f"**A lock-style limiter's fairness** among {crowd.contenders:,} tasks is {own} on Skua's mutexes, against "
            f"{go} on Go's. A running task can take a mutex ahead of those that wait. `skua_limiter` keeps arrival "
            f"order, and scores {limiter}.")


def medians(study: Study) -> list[list[str]]:
    return [["limiter", "experiment", "max", "contenders", "figure", "unit", "median"],
            *([subject.title, *map(str, setting), figure, UNITS[figure], f"{median(values):.5g}"]
              for subject, setting in ROUND for figure, values in study.at(subject, setting).items())]


def setup(study: Study) -> str:
    versions = "; ".join(f"{title(name)} {version.partition(',')[0]}" for name, version in study.versions.items())
    return f"Medians of {study.runs} rounds with {study.workers} workers on {study.machine}, {study.date}. {versions}."


def answer(study: Study) -> list[str]:
    return [slower(study), bigger(study), which(study)]
