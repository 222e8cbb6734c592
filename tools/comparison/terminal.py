"""Prints results as they come."""

from .catalog import SKUA, WORKLOADS, title
from .ratios import Verdict, shown, verdicts
from .results import Cell, number, worker_count

COSTS = ("wall", "cpu", "peak_memory")


def print_columns(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows)]
    for first, *rest in rows:
        print("  ".join(["", first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip())


def heading(cell: Cell) -> str:
    size = f", N = {cell.size:,}" if cell.size else ""
    return f"{cell.workload}, {worker_count(cell.workers)}{size}"


def describe(verdict: Verdict) -> str:
    return (f"{verdict.figure} {shown(verdict.ratio)} {title(verdict.comparison.peer.contender)}, "
            f"target {verdict.goal}: {verdict.outcome}")


def print_cell(cell: Cell) -> None:
    figures = [figure for figure in cell.units if figure not in COSTS]
    lead = WORKLOADS[cell.workload].compared[0]
    rows = [["", *(f"{figure} {cell.units[figure]}" for figure in figures), "CPU ms", "peak MiB", "/ Skua"]]
    for contender in cell.samples:
        rows.append([title(contender),
                     *(f"{number(cell.median(contender, figure))} ±{cell.spread(contender, figure):3.0%}"
                       for figure in figures),
                     number(cell.median(contender, "cpu")), number(cell.median(contender, "peak_memory")),
                     "" if contender == SKUA else shown(cell.ratio(contender, lead))])
    print(f"\n{heading(cell)}")
    print_columns(rows)
    for verdict in verdicts(cell):
        print(f"  => {describe(verdict)}")


def print_targets(cells: list[Cell]) -> None:
    judged = [(cell, verdict) for cell in cells for verdict in verdicts(cell)]
    if judged:
        print(f"\n{sum(verdict.outcome == 'met' for _, verdict in judged)} of {len(judged)} targets met")
    for cell, verdict in judged:
        if verdict.outcome != "met":
            print(f"  {heading(cell)}: {describe(verdict)}")


def print_changes(cells: list[Cell], earlier: str) -> None:
    def row(cell: Cell, figure: str) -> list[str]:
        return [f"{figure} {cell.units[figure]}", str(cell.workers),
                *(f"{number(cell.median(side, figure))} ±{cell.spread(side, figure):3.0%}" for side in (earlier, SKUA)),
                f"{1 / cell.ratio(earlier, figure) - 1:+.1%}"]

    print(f"\nSince {title(earlier)}; + is worse")
    print_columns([["", "workers", "before", "now", "change"],
                   *(row(cell, figure) for cell in cells for figure in WORKLOADS[cell.workload].compared)])
