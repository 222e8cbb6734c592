"""The model's results, as Markdown and JSON."""

import json

from comparison.tables import table

from .rows import MOST_MEMBARRIERS, ROWS, SUMMARY
from .runs import Case, Costs, Runs, Verdict, speed_up


def digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def outcome(verdict: Verdict) -> str:
    return "met" if verdict.holds else "**missed**"


def target(verdict: Verdict) -> str:
    if verdict.figure == "speed-up":
        return f"{digits(verdict.bound)}x: {outcome(verdict)}"
    if verdict.figure == "membarrier":
        return f"at most {digits(verdict.bound)} `membarrier` calls a second: {outcome(verdict)}"
    return (f"{verdict.figure} {digits(verdict.value)}x that on {verdict.base}, at most {digits(verdict.bound)}x: "
            f"{outcome(verdict)}")


def figures(runs: Runs, case: Case) -> list[str]:
    """Speed-up, cores, CPU, mean and p99 in µs, and wakes and membarriers a second."""
    run = runs[case]
    return [digits(value) for value in (
        speed_up(runs, case), run.cores, *(time / 1000 for time in (run.figure("CPU"), run.mean_latency, run.p99)),
        run.per_second(run.wakes), run.membarrier_rate)]


def results_table(runs: Runs, verdicts: list[Verdict]) -> str:
    """The bound on membarrier shows only where it is missed."""
    shown = [verdict for verdict in verdicts if verdict.figure != "membarrier" or not verdict.holds]

    def row(case: Case) -> list[str]:
        gain, *rest = figures(runs, case)
        return [f"`{case.row}`", str(case.workers), f"{gain}x", *rest,
                "; ".join(target(verdict) for verdict in shown if verdict.case == case)]

    return table(["Modelled", "Workers", "Speed-up", "Cores busy", "CPU µs an operation", "Mean µs", "p99 µs",
                  "Wakes a second", "`membarrier` a second", "Target"], [row(case) for case in runs])


def data_rows(runs: Runs) -> list[list[str]]:
    return [["modelled", "workers", "speed_up", "cores", "cpu_us_per_operation", "mean_us", "p99_us",
             "wakes_per_second", "membarriers_per_second"],
            *([case.row, str(case.workers), *(figure.replace(",", "") for figure in figures(runs, case))]
              for case in runs)]


def summary_table(verdicts: list[Verdict]) -> str:
    """Every target. The bound on membarrier is judged in the run that makes the most calls."""
    def goal(verdict: Verdict) -> str:
        return f"{'' if verdict.figure == 'speed-up' else 'at most '}{digits(verdict.bound)}x: {outcome(verdict)}"

    def row(label: str, names: tuple[str, ...]) -> list[str]:
        found = [verdict for verdict in verdicts if verdict.case.row in names and verdict.figure != "membarrier"]
        by_count = {count: [verdict for verdict in found if verdict.case.workers == count]
                    for count in sorted({verdict.case.workers for verdict in found})}

        def goals(some: list[Verdict]) -> str:
            each = list(map(goal, some))
            return "; ".join(each if len(set(each)) > 1 else each[:1])

        def values(count: int, some: list[Verdict]) -> str:
            base = f", against {some[0].base}" if some[0].figure != "speed-up" else ""
            return f"{'; '.join(f'{digits(verdict.value)}x' for verdict in some)} on {count}{base}"

        return [label, "<br>".join(values(*each) for each in by_count.items()),
                "<br>".join(map(goals, by_count.values()))]

    calls = [verdict for verdict in verdicts if verdict.figure == "membarrier"]
    most = max(calls, key=lambda verdict: verdict.value)
    return table(["Modelled", "Result, on so many workers", "Target"], [
        *(row(label, names) for label, names in SUMMARY.items()),
        [f"`membarrier` calls a second, the most in {len(calls)} runs", f"{digits(most.value)} on {most.case.workers}",
         f"at most {digits(MOST_MEMBARRIERS)}: {outcome(most)}"]])


def untargeted_note(runs: Runs) -> str:
    """`runs` are those of the rows that have no target."""
    worst = min((case for case in runs if case.workers > 1), key=lambda case: speed_up(runs, case))
    return (f"Of the [rows without a target](docs/scaling.md#rows-without-a-target), `{worst.row}` scales worst: "
            f"{digits(speed_up(runs, worst))}x on {worst.workers} workers.")


def legend(runs: Runs) -> str:
    return "\n".join(f"- `{row}`: {ROWS[row].description}." for row in dict.fromkeys(case.row for case in runs))


def sensitivity_table(plain: list[Verdict], doubled: dict[str, list[Verdict]]) -> str:
    """For each target, its worst figure under any doubled cost. A row's bound on membarrier is one target."""
    def name(verdict: Verdict) -> str:
        where = "" if verdict.figure == "membarrier" else f" on {verdict.case.workers}"
        return f"`{verdict.case.row}` {verdict.figure}{where}"

    def badness(verdict: Verdict) -> float:
        return -verdict.value if verdict.figure == "speed-up" else verdict.value

    def row(wanted: str) -> list[str]:
        usual = max((verdict for verdict in plain if name(verdict) == wanted), key=badness)
        cost, worst = max(((cost, verdict) for cost, verdicts in doubled.items() for verdict in verdicts
                           if name(verdict) == wanted), key=lambda pair: badness(pair[1]))
        return [wanted, digits(usual.value), digits(worst.value), f"`{cost}`" if worst.value != usual.value else "",
                f"{digits(worst.bound)}: {outcome(worst)}"]

    return table(["Modelled", "Usual costs", "Worst", "With this cost doubled", "Bound, a third looser"],
                 [row(wanted) for wanted in dict.fromkeys(map(name, plain))])


def as_json(runs: Runs, verdicts: list[Verdict], costs: Costs) -> str:
    return json.dumps({
        "modelled": True,
        "costs_ns": costs,
        "runs": [{**case._asdict(), "speed_up": speed_up(runs, case), "operations_per_second": run.rate,
                  "cores": run.cores, "mean_latency_ns": run.mean_latency, "p99_ns": run.p99,
                  "wakes_per_second": run.per_second(run.wakes), "membarriers_per_second": run.membarrier_rate}
                 for case, run in runs.items()],
        "targets": [{**verdict.case._asdict(), "figure": verdict.figure, "value": verdict.value,
                     "bound": verdict.bound, "holds": verdict.holds}
                    for verdict in verdicts]}, indent=1) + "\n"
