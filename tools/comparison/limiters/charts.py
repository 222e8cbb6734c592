"""The limiter study's curves. Colour is the runtime, and the marker is the style."""
# mypy: disable-error-code="import"

from pathlib import Path
from typing import NamedTuple

from ..charts import new_figure, save, tidy
from .study import (ALONE_BY_MAX, ATOMIC, TASKS, TASKS_BY_CROWD, TASKS_BY_MAX, THREADS, THREADS_BY_CROWD,
                    THREADS_BY_MAX, Study, Sweep)

COLOURS = {"atomic": "#08306b", "skua": "#4292c6", "go": "#e6550d", "tokio": "#31a354"}
LINES = {"atomic": "o-", "semaphore": "o-", "chan0": "s--", "chan8": "D:", "lock": "^-."}


class Panel(NamedTuple):
    sweep: Sweep
    figure: str
    heading: str


CHARTS = {
    "limiters-max": [
        Panel(ALONE_BY_MAX, "pair", "Add and Done, one caller (ns)"),
        Panel(TASKS_BY_MAX, "turn", f"A turn, {TASKS.contenders:,} tasks (ns)"),
        Panel(THREADS_BY_MAX, "turn", f"A turn, {THREADS.contenders:,} threads (ns)"),
        Panel(ALONE_BY_MAX, "bytes", "Bytes held when full"),
        Panel(ALONE_BY_MAX, "create", "Creation (ns)"),
        Panel(ALONE_BY_MAX, "resize", "Resizing (ns)")],
    "limiters-contenders": [
        Panel(sweep, figure, f"{name}: {heading}")
        for name, sweep in (("Tasks", TASKS_BY_CROWD), ("Threads", THREADS_BY_CROWD))
        for figure, heading in (("turn", "a turn (ns)"), ("p99", "p99 wait (µs)"), ("fairness", "fairness"))],
}


def short(value: float, _position: int = 0) -> str:
    return f"{value / 1e6:g}M" if value >= 1e6 else f"{value / 1e3:g}k" if value >= 1e3 else f"{value:g}"


def draw(study: Study, panels: list[Panel], path: Path) -> None:
    """Lines join the medians, and bands span the rounds."""
    figure = new_figure(9, 6.2)
    legend = {}
    for axes, (sweep, name, heading) in zip(figure.subplots(2, 3).flat, panels):
        places = [getattr(setting, sweep.axis) for setting in sweep.settings]
        for subject in sweep.subjects:
            samples = [study.at(subject, setting).get(name, []) for setting in sweep.settings]
            if not all(samples):
                continue
            colour = COLOURS["atomic" if subject == ATOMIC else subject.program]
            axes.fill_between(places, [min(each) for each in samples], [max(each) for each in samples], color=colour,
                              alpha=0.07, linewidth=0)
            legend[subject.title], = axes.plot(
                places, [study.median(subject, setting, name) for setting in sweep.settings], LINES[subject.style],
                color=colour, markersize=4, linewidth=2.2 if subject == ATOMIC else 1)
        axes.set_xscale("log")
        axes.set_xticks(places, map(short, places))
        if name == "fairness":
            axes.set_ylim(0, 1.05)
        elif axes.dataLim.y1 > 100 * axes.dataLim.y0:
            axes.set_yscale("log")
        else:
            axes.set_ylim(0, axes.dataLim.y1 * 1.1)
        axes.yaxis.set_major_formatter(short)
        axes.set_xlabel(sweep.axis)
        tidy(axes, heading, grid="y")
    figure.get_layout_engine().set(rect=(0, 0, 1, 0.92))
    figure.legend(legend.values(), legend.keys(), loc="upper center", ncols=(len(legend) + 1) // 2, frameon=False,
                  handlelength=3.5)
    save(figure, path)
