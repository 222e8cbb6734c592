"""Turns the model's runs into their sections of the pages, and their data file."""

from pathlib import Path

from comparison.pages import rewrite, write_data
from comparison.tables import CHART_DIRECTORY

from . import tables
from .rows import ROWS
from .runs import Runs, Verdict, cases_for

CHART = CHART_DIRECTORY / "scaling.svg"


def write(runs: Runs, verdicts: list[Verdict], root: Path) -> None:
    """The data file has every run, BENCHMARKS.md the targets, and docs/scaling.md the rows that have none."""
    untargeted = {case: runs[case] for case in cases_for([name for name, row in ROWS.items() if not row.targets], None)}
    write_data(root, "scaling", tables.data_rows(runs))
    rewrite(root, "BENCHMARKS.md", {"scaling": "\n\n".join([
        f"![Modelled speed-up by workers]({CHART})", tables.summary_table(verdicts),
        tables.untargeted_note(untargeted)])})
    rewrite(root, "docs/scaling.md", {"rows": tables.legend(runs),
                                      "untargeted": tables.results_table(untargeted, verdicts)})
