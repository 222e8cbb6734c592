"""The results of tools/compare as Markdown, and as the rows of a data file."""

from .catalog import FROM_MAIN, LOOP_SIZES, PAUSED, REASONS, SKUA, title
from .ratios import Comparison, Side, Verdict, losses, shown, worst_verdicts
from .results import Cell, Results, quantity, worker_count
from .tables import bullets, outcome_text, table

NOISY = 0.05  # the page shows a spread above this; the data files have them all
LOOP_CALLERS = {"From a task": "", "From a task, paused": PAUSED, "From `main`": FROM_MAIN,
                "From `main`, paused": PAUSED + FROM_MAIN}
LOOP_GRID = {size: [f"loop_{name}{suffix}" for suffix in LOOP_CALLERS.values()] for name, size in LOOP_SIZES.items()}
IN_LOOP_GRID = [figure for figures in LOOP_GRID.values() for figure in figures]


def amount(side: Side, figure: str) -> str:
    return quantity(side.cell.median(side.contender, figure), side.cell.units[figure])


def noise(figure: str, *sides: Side) -> str:
    spread = max(side.cell.spread(side.contender, figure) for side in sides)
    return f" ±{spread:.0%}" if round(spread, 2) > NOISY else ""


def measured(side: Side, figure: str) -> str:
    return amount(side, figure) + noise(figure, side)


def judged(verdict: Verdict, headline: Comparison) -> str:
    """The outcome, and the ratio that was judged unless the headline shows the same."""
    worst = shown(verdict.ratio)
    return outcome_text(verdict.outcome) + (f" ({worst})" if worst != shown(headline.ratio) else "")


def ratio_table(rows: list[Comparison], cells: list[Cell]) -> str:
    def target(verdict: Verdict, row: Comparison, is_alone: bool) -> str:
        """Names the target's peer, unless the row has one target and that peer is the row's best."""
        peer, best = (title(each.peer.contender).removesuffix(" current-thread") for each in (verdict.comparison, row))
        return f"{verdict.goal}{'' if is_alone and peer == best else ' ' + peer}: {judged(verdict, row)}"

    def line(row: Comparison) -> list[str]:
        verdicts = worst_verdicts(cells, row.figure)
        return [f"`{row.figure}`", measured(row.own, row.figure),
                f"{title(row.peer.contender)} {measured(row.peer, row.figure)}", f"**{shown(row.ratio)}**",
                shown(Comparison("cpu", row.own, row.peer).ratio),
                "; ".join(target(verdict, row, len(verdicts) == 1) for verdict in verdicts)]

    return table(["Figure", "Skua", "Best peer", "Ratio", "CPU ratio", "Target (worst ratio)"], list(map(line, rows)))


def loop_grid(rows: dict[str, Comparison], cells: list[Cell]) -> str:
    def entry(row: Comparison) -> str:
        verdict, = worst_verdicts(cells, row.figure)
        return f"{shown(row.ratio)}{noise(row.figure, row.own, row.peer)}, {judged(verdict, row)}"

    return table(["Floats; the target is level", *LOOP_CALLERS],
                 [[f"{size:,}", *(entry(rows[figure]) for figure in figures)] for size, figures in LOOP_GRID.items()])


def loss_list(cells: list[Cell], tabled: dict[str, Comparison]) -> str:
    """A loss whose ratio is in a table is only named. `tabled` has the tables' rows, by figure."""
    def is_shown(loss: Comparison) -> bool:
        return loss.figure in tabled and loss.figure not in REASONS and loss in (
            tabled[loss.figure], *(verdict.comparison for verdict in worst_verdicts(cells, loss.figure)))

    def described(row: Comparison) -> str:
        return (f"**`{row.figure}`** is {shown(row.ratio)} {title(row.peer.contender)} at "
                f"{worker_count(row.own.cell.workers)}")

    found = losses(cells)
    named = [loss.figure for loss in found if is_shown(loss)]
    names = [f"`{figure}`" for figure in named if figure not in IN_LOOP_GRID]
    if loops := len(named) - len(names):
        names.append(f"{loops} of the {len(IN_LOOP_GRID)} even loops")
    unexplained = [described(loss) for loss in found if not is_shown(loss) and loss.figure not in REASONS]
    return bullets([
        *([f"**In the tables above:** {', '.join(names)}."] if names else []),
        *(f"{described(loss)}: {amount(loss.own, loss.figure)}, against {amount(loss.peer, loss.figure)}. "
          f"{REASONS[loss.figure]}" for loss in found if loss.figure in REASONS),
        *([f"{'; '.join(unexplained)}."] if unexplained else []),
    ] or ["No workload is less than level at any worker count."])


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
