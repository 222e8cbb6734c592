"""The look that all charts share, and bar charts of Skua's ratio to the best named peer."""
# mypy: disable-error-code="import"

from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .catalog import Target, title
from .results import Verdict

TICKS = (0.125, 0.25, 0.5, 1, 2, 4, 8, 16, 32, 64)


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


def label(target: Target, targets: list[Target]) -> str:
    """Names the peers where one figure has two targets."""
    if sum(other.figure == target.figure for other in targets) == 1:
        return target.figure
    return f"{target.figure}\nvs {', '.join(map(title, target.against))}"


def draw_ratios(rows: list[Verdict], heading: str, path: Path) -> None:
    """Bars grow from 1x on a log scale, so that a loss shows as plainly as a win."""
    targets: list[Target] = list(dict.fromkeys(row.target for row in rows))
    counts = sorted({row.cell.workers for row in rows})
    height = 0.84 / len(counts)
    figure = new_figure(8, 1.3 + len(targets) * (0.08 + 0.15 * len(counts)))
    axes = figure.subplots()

    marks: list[tuple[float, float]] = []
    for index, workers in enumerate(counts):
        series = [row for row in rows if row.cell.workers == workers]
        places = [targets.index(row.target) + (index + 0.5) * height - 0.42 for row in series]
        axes.barh(places, [row.ratio - 1 for row in series], height, left=1,
                  color=matplotlib.colormaps["Blues"](0.3 + 0.6 * (index + 0.5) / len(counts)),
                  label=f"{workers} worker{'s' * (workers != 1)}")
        for row, place in zip(series, places):
            wanted = row.target.wanted(workers)
            marks += [(wanted, place)] if wanted else []
            axes.annotate(f"{row.ratio:.2f}x {title(row.best)}", (max(row.ratio, wanted or 1, 1), place), (5, 0),
                          textcoords="offset points", va="center", fontsize=7.5,
                          color="black" if row.met else "#cb181d")
    axes.plot([x for x, _ in marks], [y for _, y in marks], "k|", markersize=9, markeredgewidth=1.5, label="target")

    reach = [row.ratio for row in rows] + [x for x, _ in marks] + [1]
    axes.set_xscale("log")
    axes.set_xticks(TICKS, [f"{tick:g}x" for tick in TICKS])
    axes.set_xlim(min(reach) / 1.15, max(reach) * (max(reach) / min(reach)) ** 0.25 * 1.1)
    axes.set_yticks(range(len(targets)), [label(target, targets) for target in targets])
    axes.set_ylim(len(targets) - 0.4, -0.6)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlabel("Best named peer's figure / Skua's. Right of 1x, Skua is ahead; red is a missed target.")
    tidy(axes, heading, grid="x")
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=min(len(counts) + 1, 4), frameon=False,
                borderaxespad=0)
    save(figure, path)
