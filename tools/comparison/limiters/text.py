"""The limiter study's answer and tables, as Markdown. Every figure and verdict in them comes from the samples."""

from statistics import median

from ..catalog import title
from ..results import number
from ..tables import table
from .study import (ALONE, ATOMIC, CHANNEL, EVERYONE, GO_CHANNEL, GO_LOCK, GO_WIDE_CHANNEL, HUGE, LOCK, ON_TASKS,
                    ON_THREADS, TASKS, THREADS, TOKIO, USUAL, WIDE_CHANNEL, Setting, Study, Subject)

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
    return scaled(value * (1000 if figure in ("p50", "p99", "worst") else 1), ("ns", "µs", "ms", "s"))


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
    def figures(figure: str, subjects: tuple[Subject, ...]) -> list[str]:
        return [amount(study, subject, TASKS, figure) for subject in subjects]

    def turn(subject: Subject) -> float:
        return study.median(subject, TASKS, "turn")

    in_go = "a channel of empty tokens, unless the limit must change" if turn(GO_CHANNEL) <= CLOSE * turn(GO_LOCK) \
        else "lock-style for throughput, and a channel of empty tokens for arrival order"
    in_skua = "`skua_limiter`" + ("" if turn(ATOMIC) <= CLOSE * turn(CHANNEL) else
                                  ", though a channel is faster for a fixed limit that a crowd waits on")
    return ("**Which one? In Go, {}. In Skua, {}.** Among {:,} tasks, a turn takes {} with Go's channel, {} with Go's "
            "lock and {} with Tokio's semaphore; on Skua it takes {} with the limiter, {} with the channel and {} with "
            "the lock. Only `skua_limiter` and Tokio's semaphore both resize and keep arrival order. Lock-style lets "
            "callers jump the queue: its fairness is {} in Go and {} in Skua, against {} for `skua_limiter`.").format(
                in_go, in_skua, TASKS.contenders, *figures("turn", (GO_CHANNEL, GO_LOCK, TOKIO, ATOMIC, CHANNEL, LOCK)),
                *figures("fairness", (GO_LOCK, LOCK, ATOMIC)))


def growth_table(study: Study) -> str:
    def cell(subject: Subject, setting: Setting, figure: str) -> str:
        if figure not in study.at(subject, setting):
            return "cannot"
        multiple = median(study.growth(subject, setting, figure))
        return f"{amount(study, subject, setting, figure)} ({number(multiple)}x)"

    columns = {"Add and Done, one caller": (ALONE, "pair"), f"A turn, {TASKS.contenders:,} tasks": (TASKS, "turn"),
               "Creation": (ALONE, "create"), "Resizing": (ALONE, "resize"), "Held when full": (ALONE, "bytes")}
    return table([f"At `max` {USUAL:,} (and its multiple at {HUGE:,})", *columns],
                 [[subject.title, *(cell(subject, *column) for column in columns.values())] for subject in EVERYONE])


def wait_table(study: Study) -> str:
    rows = [(subject, base._replace(contenders=crowd)) for subjects, base in ((ON_TASKS, TASKS), (ON_THREADS, THREADS))
            for crowd in (10, 10000) for subject in subjects]
    return table(["Contenders", "Limiter", "Turns a second", "Wait p50", "p99", "Worst", "Fairness"], [
        [f"{setting.contenders:,} {setting.experiment}", subject.title,
         f"{number(1e3 / study.median(subject, setting, 'turn'))} M",
         *(amount(study, subject, setting, figure) for figure in ("p50", "p99", "worst", "fairness"))]
        for subject, setting in rows])


def setup(study: Study) -> str:
    versions = "; ".join(f"{title(name)} {version.partition(',')[0]}" for name, version in study.versions.items())
    return f"Medians of {study.runs} rounds with {study.workers} workers on {study.machine}, {study.date}. {versions}."


def answer(study: Study) -> list[str]:
    return [slower(study), bigger(study), which(study)]
