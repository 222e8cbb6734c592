"""The results of tools/compare as Markdown, and as the rows of a data file."""

from .catalog import REASONS, SKUA, title
from .ratios import Comparison, Side, Verdict, losses, shown, worst_verdicts
from .results import Cell, Results, number, quantity, worker_count
from .tables import bullets, table


def amount(side: Side, figure: str) -> str:
    return quantity(side.cell.median(side.contender, figure), side.cell.units[figure])


def ratio_table(rows: list[Comparison], cells: list[Cell]) -> str:
    def measured(side: Side, figure: str) -> str:
        return f"{amount(side, figure)} ±{side.cell.spread(side.contender, figure):.0%} ({side.cell.workers})"

    def judged(verdict: Verdict) -> str:
        peer = verdict.comparison.peer
        outcome = "**missed**" if verdict.outcome == "missed" else verdict.outcome
        return f"{verdict.goal}: {outcome}, {shown(verdict.ratio)} {title(peer.contender)} ({peer.cell.workers})"

    return table(["Figure", "Skua (workers)", "Best peer (workers)", "Ratio", "CPU ms, Skua / peer",
                  "Target, at the worst count"], [
        [f"`{row.figure}`", measured(row.own, row.figure),
         f"{title(row.peer.contender)} {measured(row.peer, row.figure)}", f"**{shown(row.ratio)}**",
         " / ".join(number(side.cell.median(side.contender, "cpu")) for side in (row.own, row.peer)),
         "; ".join(map(judged, worst_verdicts(cells, row.figure)))] for row in rows])


def loss_list(cells: list[Cell]) -> str:
    def loss(row: Comparison) -> str:
        return (f"**`{row.figure}`** is {shown(row.ratio)} at {worker_count(row.own.cell.workers)}: "
                f"{amount(row.own, row.figure)}, against {amount(row.peer, row.figure)} for "
                f"{title(row.peer.contender)}. {REASONS.get(row.figure, '')}")

    return bullets([loss(row) for row in losses(cells)] or ["No workload is less than level at any worker count."])


def setup(results: Results) -> str:
    def listed(values: list[str]) -> str:
        return " and ".join(dict.fromkeys(values))

    cells = results.cells
    programs = dict.fromkeys(name for cell in cells for name in cell.versions if name not in ("tokio-current", "epoll"))
    versions = "; ".join(f"{title(name)} {listed([cell.versions[name] for cell in cells if name in cell.versions])}"
                         for name in programs)
    return bullets([
        f"**Machine:** {results.machine}. Medians of {listed([str(len(cell.samples[SKUA]['cpu'])) for cell in cells])} "
        f"runs, on {listed([cell.date for cell in cells])}.", f"**Versions:** {versions}."])


def medians(cells: list[Cell]) -> list[list[str]]:
    return [["workload", "workers", "program", "figure", "unit", "median", "spread"],
            *([cell.workload, str(cell.workers), title(contender), figure, cell.units[figure],
               f"{cell.median(contender, figure):.6g}", f"{cell.spread(contender, figure):.3f}"]
              for cell in cells for contender, figures in cell.samples.items() for figure in figures
              if figure != "wall")]
