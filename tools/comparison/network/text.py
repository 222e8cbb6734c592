"""The network study as Markdown."""

from ..catalog import SKUA, title
from ..ratios import LEVEL_FROM, Verdict, best_of_each, shown
from ..results import Cell, worker_count
from ..tables import outcome_text, paragraph, table
from ..text import measured
from .study import LOADS, Study

FIGURES = {"cpu": "CPU", "p99": "p99"}


def verdicts(cell: Cell) -> list[Verdict]:
    return [Verdict(target, found) for figure, target in LOADS[cell.workload].targets.items()
            if (found := best_of_each([cell], target.against, figure))]


def idle_note(study: Study) -> str:
    each = ", ".join(f"{title(server)} {held:,.0f} bytes" for server, held in study.idle_bytes.items())
    return f"Memory for each of {study.idle_connections:,} idle connections to the key-value servers: {each}."


def label(load: str, figure: str) -> str:
    return f"{LOADS[load].title} {FIGURES[figure]}"


def section(study: Study) -> str:
    def entry(verdict: Verdict) -> str:
        own, peer = verdict.comparison.own, verdict.comparison.peer
        return (f"{measured(own, verdict.figure)}, {shown(verdict.ratio)} {title(peer.contender)}: "
                f"{outcome_text(verdict.outcome)}")

    rows: dict[str, list[Verdict]] = {}  # one for each worker count
    for cell in study.cells:
        for verdict in verdicts(cell):
            rows.setdefault(label(cell.workload, verdict.figure), []).append(verdict)
    first = study.cells[0]
    versions = {name: version for cell in study.cells for name, version in cell.versions.items() if name.isalpha()}
    listed = "; ".join(f"{title(name)} {version.partition(',')[0]}" for name, version in versions.items())
    return "\n\n".join([
        table(["For a request", "Target", *map(worker_count, dict.fromkeys(cell.workers for cell in study.cells))],
              [[name, row[0].goal, *map(entry, row)] for name, row in rows.items()]),
        paragraph(f"{idle_note(study)} Medians of {len(first.samples[SKUA]['cpu'])} runs. {study.machine}, "
                  f"{first.date}. {listed}.")])


def losses(study: Study) -> list[str]:
    """Against any peer, whether or not a target names it. A loss that the table shows is only named."""
    named, others = [], []
    for cell in study.cells:
        load = LOADS[cell.workload]
        for figure in load.targets:
            found = best_of_each([cell], load.peers, figure)
            if not found or found.ratio >= LEVEL_FROM:
                continue
            if found in (verdict.comparison for verdict in verdicts(cell)):
                named.append(label(cell.workload, figure))
            else:
                others.append(f"{label(cell.workload, figure)} is {shown(found.ratio)} {title(found.peer.contender)} "
                              f"at {worker_count(cell.workers)}")
    listed = "; ".join([*dict.fromkeys(named), *others])
    return [f"**At full load:** {listed}." if listed else "At full load, no figure is less than level."]
