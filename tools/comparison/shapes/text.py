"""The shape study as Markdown."""

from ..catalog import SKUA
from ..ratios import shown
from ..results import worker_count
from ..tables import paragraph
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
    setup = (f"Medians of {len(first.samples[SKUA][CONTROL])} runs. {study.machine}, {first.date}. "
             f"{first.listed_versions()}.")
    return paragraph(" ".join([*summary(study), control, setup]))


def losses(study: Study) -> list[str]:
    worst: dict[str, float] = {}
    for row in behind(study.cells):
        worst.setdefault(row.shape, row.ratio)
    listed = ", ".join(f"`{shape}` {shown(ratio)}" for shape, ratio in worst.items())
    return [f"**Go's shapes under {LEAST_TARGET}x**, at the worst count: {listed or 'none'}."]
