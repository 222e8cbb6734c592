"""The network study as Markdown."""

from ..catalog import SKUA, title
from ..ratios import LEVEL_FROM, Side, Verdict, best_of_each, shown
from ..results import Cell, number, worker_count
from ..tables import table
from ..text import amount
from .study import LOADS, Study

FIGURES = {"cpu": "CPU a request", "p99": "p99"}


def verdicts(cell: Cell) -> list[Verdict]:
    return [Verdict(target, found) for figure, target in LOADS[cell.workload].targets.items()
            if (found := best_of_each([cell], target.against, figure))]


def idle_note(study: Study) -> str:
    each = ", ".join(f"{title(server)} {held:,.0f} bytes" for server, held in study.idle_bytes.items())
    return f"Memory for each of {study.idle_connections:,} idle connections to the key-value servers: {each}."


def section(study: Study) -> str:
    def row(cell: Cell, verdict: Verdict) -> list[str]:
        figure, others = verdict.figure, [name for name in cell.samples if name != SKUA]
        return [f"{LOADS[cell.workload].title}: {FIGURES[figure]}", str(cell.workers),
                f"{amount(Side(cell, SKUA), figure)} ±{cell.spread(SKUA, figure):.0%}",
                ", ".join(f"{title(peer)} {number(cell.median(peer, figure))}" for peer in others),
                f"**{shown(verdict.ratio)}** {title(verdict.comparison.peer.contender)}",
                f"{verdict.goal}: {'**missed**' if verdict.outcome == 'missed' else verdict.outcome}"]

    first = study.cells[0]
    versions = {name: version for cell in study.cells for name, version in cell.versions.items() if name.isalpha()}
    listed = "; ".join(f"{title(name)} {version.partition(',')[0]}" for name, version in versions.items())
    return "\n\n".join([
        table(["Figure", "Workers", "Skua", "Others", "Ratio", "Target"],
              [row(cell, verdict) for cell in study.cells for verdict in verdicts(cell)]),
        idle_note(study),
        f"Medians of {len(first.samples[SKUA]['cpu'])} runs. {study.machine}, {first.date}.\n{listed}."])


def losses(study: Study) -> list[str]:
    """Against any peer, whether or not a target names it."""
    return [f"**{LOADS[cell.workload].title}: {FIGURES[figure]}** is {shown(found.ratio)} at "
            f"{worker_count(cell.workers)}: {amount(found.own, figure)}, against {amount(found.peer, figure)} for "
            f"{title(found.peer.contender)}."
            for cell in study.cells for figure in LOADS[cell.workload].targets
            if (found := best_of_each([cell], LOADS[cell.workload].peers, figure)) and found.ratio < LEVEL_FROM
            ] or ["No figure is less than level with its best peer."]
