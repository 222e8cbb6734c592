"""The generated parts of BENCHMARKS.md and README.md, as Markdown."""

from pathlib import Path

from .catalog import HEADLINES, SKUA, WORKLOADS, title
from .results import Cell, Failure, Results, Verdict, number, verdicts

CHART_DIRECTORY = Path("docs/charts")  # from the document
COSTS = ("cpu", "peak_memory")


def table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join("| " + " | ".join(row) + " |" for row in (header, ["---"] * len(header), *rows))


def amount(cell: Cell, contender: str, figure: str) -> str:
    return f"{number(cell.median(contender, figure))} {cell.units[figure].replace('us', 'µs')}"


def with_spread(cell: Cell, contender: str, figure: str) -> str:
    return f"{amount(cell, contender, figure)} ±{cell.spread(contender, figure):.0%}"


def judged(cells: list[Cell], whole_programs: bool) -> list[Verdict]:
    """In the catalog's order, with the worker counts of one target together."""
    return [verdict for workload in WORKLOADS.values() if workload.whole_program == whole_programs
            for target in workload.targets for cell in cells if cell.workload == workload.name
            for verdict in verdicts(cell) if verdict.target == target]


def target_table(rows: list[Verdict]) -> str:
    def row(verdict: Verdict) -> list[str]:
        cell, figure, best = verdict.cell, verdict.target.figure, verdict.best
        goal = verdict.goal and f"{verdict.goal}, {verdict.outcome if verdict.met else '**missed**'}"
        return [f"`{figure}`", str(cell.workers), with_spread(cell, SKUA, figure),
                f"{title(best)} {with_spread(cell, best, figure)}", f"**{verdict.ratio:.2f}x**", goal,
                *(f"{number(cell.median(SKUA, cost))} / {number(cell.median(best, cost))}" for cost in COSTS)]

    return table(["Figure", "Workers", "Skua", "Best named peer", "Ratio", "Target", "CPU ms, Skua / peer",
                  "Peak MiB, Skua / peer"], [row(verdict) for verdict in rows])


def headline_table(cells: list[Cell]) -> str:
    """One row for each headline figure, at the fewest and the most workers measured."""
    def entry(verdict: Verdict) -> str:
        own = amount(verdict.cell, SKUA, verdict.target.figure)
        return f"{own}, **{verdict.ratio:.2f}x** {title(verdict.best)}"

    counts = sorted({extreme(cell.workers for cell in cells) for extreme in (min, max)})
    entries = {(verdict.target.figure, cell.workers): entry(verdict) for cell in cells for verdict in verdicts(cell)}
    rows = [[description, *(entries.get((figure, workers), "") for workers in counts)]
            for figure, description in HEADLINES.items()]
    return table(["Skua's time, and its speed over the best peer's",
                  *(f"{workers} worker{'s' * (workers != 1)}" for workers in counts)],
                 [row for row in rows if any(row[1:])])


def every_median(cells: list[Cell]) -> str:
    def entry(cell: Cell, contender: str, figure: str) -> str:
        costs = ", ".join(amount(cell, contender, cost) for cost in COSTS)
        return f"{title(contender)} {amount(cell, contender, figure)} ({costs})"

    return table(["Figure", "Workers", "Median (CPU time, peak memory)"], [
        [f"`{figure}`", str(cell.workers), "; ".join(entry(cell, contender, figure) for contender in cell.samples)]
        for cell in cells for figure in cell.units if figure.startswith(cell.workload)])


def setup(results: Results) -> str:
    def listed(values: list[str]) -> str:
        return "; ".join(dict.fromkeys(values))

    cells = results.cells
    programs = dict.fromkeys(name for cell in cells for name in cell.versions)
    return table(["", ""], [
        ["Machine", results.machine],
        ["Date", listed([cell.date for cell in cells])],
        ["Runs", listed([str(len(cell.samples[SKUA]["cpu"])) for cell in cells])],
        *([title(name), listed([cell.versions[name] for cell in cells if name in cell.versions])]
          for name in programs)])


def replace_section(document: str, name: str, content: str) -> str:
    begin, end = f"<!-- begin {name} -->", f"<!-- end {name} -->"
    before, _, rest = document.partition(begin)
    _, found, after = rest.partition(end)
    if not found:
        raise Failure(f"the document lacks the markers {begin} and {end}")
    return f"{before}{begin}\n\n{content}\n\n{end}{after}"
