"""The shape study as Markdown."""

from ..catalog import SKUA
from ..ratios import Side, shown
from ..results import worker_count
from ..tables import bullets
from ..text import amount
from .study import CONTROL, GO, LEAST_TARGET, MEAN_TARGET, Study, behind, mean, rows


def summary(study: Study) -> list[str]:
    def outcome(is_met: bool) -> str:
        return "met" if is_met else "**missed**"

    cells = study.cells
    each = ", ".join(f"{shown(mean([cell]))} at {worker_count(cell.workers)}" for cell in cells)
    under = behind(cells)
    return [f"The geometric mean of Go's time / Skua's is **{shown(mean(cells))}**, over {len(rows(cells[:1]))} "
            f"shapes: {each}. Target {MEAN_TARGET}x: {outcome(mean(cells) >= MEAN_TARGET)}.",
            f"Under {LEAST_TARGET}x: {len(under)} of the {len(rows(cells))} rows. Target none: {outcome(not under)}."]


def section(study: Study) -> str:
    first = study.cells[0]
    control = f"The work inside the shapes, timed alone, is {shown(first.ratio(GO, CONTROL))}."
    return (f"{bullets([*summary(study), control])}\n\n"
            f"[docs/results/shapes.csv](docs/results/shapes.csv) has every row. Medians of "
            f"{len(first.samples[SKUA][CONTROL])} runs.\n{study.machine}, {first.date}. {first.listed_versions()}.")


def losses(study: Study) -> list[str]:
    return [f"**`{row.shape}`** is {shown(row.ratio)} at {worker_count(row.cell.workers)}: "
            f"{amount(Side(row.cell, SKUA), row.shape)}, against {amount(Side(row.cell, GO), row.shape)} for Go."
            for row in behind(study.cells)] or ["None."]
