"""The look that all charts share, and the charts of README.md and tools/compare."""
# mypy: disable-error-code="import"

import math
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .catalog import SKUA, WORKLOADS, title
from .ratios import by_workload
from .readme import Row
from .results import Cell

TICKS = (0.125, 0.25, 0.5, 1, 2, 4, 8, 16, 32, 64, 128, 256)


def new_figure(width: float, height: float) -> Figure:
    matplotlib.rcParams.update({"svg.hashsalt": "skua", "svg.fonttype": "none", "font.size": 9})
    return Figure(figsize=(width, height), layout="constrained")


def tidy(axes: Axes, heading: str, grid: str) -> None:
    axes.minorticks_off()
    axes.set_axisbelow(True)
    axes.grid(axis=grid, color="#e5e5e5")
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_title(heading, loc="left", fontweight="bold", fontsize=10)


def save(figure: Figure, path: Path) -> None:
    """The same samples give the same bytes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, metadata={"Date": None})


def draw_ratios(rows: list[Row], heading: str, path: Path) -> None:
    """Bars grow from 1x on a log scale, so that a loss shows as plainly as a win."""
    figure = new_figure(8, 1 + 0.26 * len(rows))
    axes = figure.subplots()
    ratios = [row.ratio for row in rows]
    axes.barh(range(len(rows)), [ratio - 1 for ratio in ratios], 0.7, left=1, color="#4292c6")
    for place, row in enumerate(rows):
        axes.annotate(f"{row.shown_ratio} {row.peer.program}", (max(row.ratio, 1), place), (5, 0),
                      textcoords="offset points", va="center", fontsize=8)
    least, most = min(*ratios, 1), max(*ratios, 1)
    axes.set_xscale("log")
    axes.set_xticks(TICKS, [f"{tick:g}x" for tick in TICKS])
    axes.set_xlim(least / 1.15, most * (most / least) ** 0.15 * 1.1)
    axes.set_yticks(range(len(rows)), [row.label for row in rows])
    axes.invert_yaxis()
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlabel("The best peer's figure / Skua's. Right of 1x, Skua is ahead.")
    tidy(axes, heading, grid="x")
    save(figure, path)


def draw_scaling(cells: list[Cell], path: Path) -> None:
    """A panel for each workload. Every line is relative to Skua on its fewest workers, so a higher one is faster."""
    panels = by_workload(cells)
    columns = min(len(panels), 3)
    rows = math.ceil(len(panels) / columns)
    figure = new_figure(3 * max(columns, 2), 0.4 + 2.1 * rows)
    programs = list(dict.fromkeys(contender.partition(":")[0] for cell in cells for contender in cell.samples))
    for index, (name, series) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, columns, index)
        compared = WORKLOADS[name].compared[0]
        base = series[0].median(SKUA, compared)
        for contender in series[0].samples:
            program, _, variant = contender.partition(":")
            ran = [cell for cell in series if contender in cell.samples]
            axes.plot([cell.workers for cell in ran], [base / cell.median(contender, compared) for cell in ran],
                      "o--" if variant else "o-", color=f"C{programs.index(program)}", markersize=3,
                      linewidth=2.2 if contender == SKUA else 1, label=title(contender))
        counts = [cell.workers for cell in series]
        axes.set_xscale("log")
        axes.set_xticks(counts, map(str, counts))
        axes.set_ylim(0, axes.dataLim.y1 * 1.1)
        axes.legend(fontsize=6.5, frameon=False)
        tidy(axes, compared, grid="y")
    figure.supxlabel("Workers", fontsize=9)
    figure.supylabel("Speed, with Skua's first point as 1", fontsize=9)
    save(figure, path)
