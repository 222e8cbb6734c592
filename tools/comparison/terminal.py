"""Prints results as they come."""

from .catalog import SKUA, WORKLOADS, title
from .results import Cell, Verdict, number, verdicts

COSTS = ("wall", "cpu", "peak_memory")


def print_columns(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows)]
    for first, *rest in rows:
        print("  ".join(["", first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip())


def heading(cell: Cell) -> str:
    size = f", N = {cell.size:,}" if cell.size else ""
    return f"{cell.workload}, {cell.workers} worker{'s' * (cell.workers != 1)}{size}"


def describe(verdict: Verdict) -> str:
    goal = f", target {verdict.goal}: {verdict.outcome}" if verdict.goal else ""
    return f"{verdict.target.figure} {verdict.ratio:.2f}x {title(verdict.best)}{goal}"


def print_cell(cell: Cell) -> None:
    figures = [figure for figure in cell.units if figure not in COSTS]
    lead = WORKLOADS[cell.workload].targets[0].figure
    rows = [["", *(f"{figure} {cell.units[figure]}" for figure in figures), "CPU ms", "peak MiB", "/ Skua"]]
    for contender in cell.samples:
        rows.append([title(contender),
                     *(f"{number(cell.median(contender, figure))} ±{cell.spread(contender, figure):3.0%}"
                       for figure in figures),
                     number(cell.median(contender, "cpu")), number(cell.median(contender, "peak_memory")),
                     "" if contender == SKUA else f"{cell.ratio(contender, lead):.2f}x"])
    print(f"\n{heading(cell)}")
    print_columns(rows)
    for verdict in verdicts(cell):
        print(f"  => {describe(verdict)}")
    for earlier in (contender for contender in cell.samples if contender.startswith(f"{SKUA}@")):
        for figure in dict.fromkeys(verdict.target.figure for verdict in verdicts(cell)):
            print(f"  => {figure} {cell.ratio(earlier, figure):.2f}x {title(earlier)} (below 1 is a regression)")


def print_summary(cells: list[Cell]) -> None:
    judged = [verdict for cell in cells for verdict in verdicts(cell) if verdict.goal]
    print(f"\n{sum(verdict.met for verdict in judged)} of {len(judged)} targets met")
    for verdict in judged:
        if not verdict.met:
            print(f"  {heading(verdict.cell)}: {describe(verdict)}")
