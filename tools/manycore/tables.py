"""The model's results, as Markdown and JSON."""

import json

from comparison.tables import table

from .rows import ROWS
from .runs import Costs, Runs, Verdict, speed_up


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


def results_table(runs: Runs, verdicts: list[Verdict]) -> str:
    """The bound on membarrier shows only where it is missed."""
    shown = [verdict for verdict in verdicts if verdict.figure != "membarrier" or not verdict.holds]
    return table(
        ["Modelled", "Workers", "Speed-up", "Cores busy", "CPU µs an operation", "Mean µs", "p99 µs",
         "Wakes a second", "`membarrier` a second", "Target"],
        [[f"`{case.row}`", str(case.workers), f"{digits(speed_up(runs, case))}x", digits(run.cores),
          *(digits(time / 1000) for time in (run.figure("CPU"), run.mean_latency, run.p99)),
          digits(run.per_second(run.wakes)), digits(run.membarrier_rate),
          "; ".join(target(verdict) for verdict in shown if verdict.case == case)] for case, run in runs.items()])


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
