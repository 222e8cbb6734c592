"""Turns each part's samples into its sections of the pages, its charts and its data file."""

import csv
from pathlib import Path

from . import charts, text
from .catalog import HEADLINES, WORKLOADS
from .limiters import charts as limiter_charts, study as limiter_study, text as limiter_text
from .network import study as network_study, text as network_text
from .ratios import headlines, worst_verdicts
from .results import Failure, Results
from .servers import study as server_study, text as server_text
from .shapes import study as shape_study, text as shape_text
from .tables import CHART_DIRECTORY, bullets, replace_section

PAGE, README = "BENCHMARKS.md", "README.md"


def rewrite(document: Path, sections: dict[str, str]) -> None:
    content = document.read_text()
    for name, section in sections.items():
        content = replace_section(content, name, section)
    document.write_text(content)


def write_medians(root: Path, name: str, rows: list[list[str]]) -> None:
    path = root / "docs/results" / f"{name}.csv"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def workloads(samples: Path, root: Path) -> None:
    results = Results.load(samples)
    cells = results.cells = [cell for cell in results.cells if cell.size is None]
    rows = headlines(cells)
    wanted = [figure for each in WORKLOADS.values() if each.peers for figure in each.compared]
    if missing := [figure for figure in wanted if figure not in rows]:
        raise Failure(f"{samples} does not compare these at their default size: {', '.join(missing)}")

    program_cells = [cell for cell in cells if WORKLOADS[cell.workload].whole_program]
    programs = headlines(program_cells)
    loops = headlines([cell for cell in cells if WORKLOADS[cell.workload].parallel_loop])
    targeted = [row for figure, row in rows.items() if figure not in programs | loops and worst_verdicts(cells, figure)]
    by_workers, bars = CHART_DIRECTORY / "programs.svg", CHART_DIRECTORY / "headline.svg"
    charts.draw_scaling(program_cells, root / by_workers)
    charts.draw_ratios({words: rows[figure] for figure, words in HEADLINES.items()}, results.machine, root / bars)
    write_medians(root, "workloads", text.medians(cells))
    rewrite(root / PAGE, {
        "setup": text.setup(results), "workloads": text.ratio_table(targeted, cells),
        "loops": text.ratio_table(list(loops.values()), cells),
        "programs": f"{text.ratio_table(list(programs.values()), cells)}\n\n"
                    f"![Each program's speed against workers, beside its peers']({by_workers})",
        "workload losses": text.loss_list(cells)})
    rewrite(root / README, {"headline": f"![Skua's ratio to the best peer]({bars})\n\n"
                                        f"{text.readme_table([rows[figure] for figure in HEADLINES])}\n\n"
                                        f"Measured on {results.machine}."})


def servers(samples: Path, root: Path) -> None:
    study = server_study.Study.load(samples)
    write_medians(root, "servers", server_text.medians(study))
    rewrite(root / PAGE, {"servers": server_text.section(study), "server losses": bullets(server_text.losses(study))})


def network(samples: Path, root: Path) -> None:
    study = network_study.Study.load(samples)
    write_medians(root, "network", text.medians(study.cells))
    rewrite(root / PAGE, {"network": network_text.section(study),
                          "network losses": bullets(network_text.losses(study))})


def limiters(samples: Path, root: Path) -> None:
    study = limiter_study.Study.load(samples)
    for name, panels in limiter_charts.CHARTS.items():
        limiter_charts.draw(study, panels, root / CHART_DIRECTORY / f"{name}.svg")
    write_medians(root, "limiters", limiter_text.medians(study))
    links = (f"Charts: [as the limit grows]({CHART_DIRECTORY}/limiters-max.svg), and "
             f"[as contenders grow]({CHART_DIRECTORY}/limiters-contenders.svg).")
    rewrite(root / PAGE, {
        "limiters": "\n\n".join([bullets(limiter_text.answer(study)), limiter_text.summary_table(study),
                                 f"{links}\n\n{limiter_text.setup(study)}"]),
        "limiter losses": bullets([limiter_text.fairness(study)])})


def shapes(samples: Path, root: Path) -> None:
    study = shape_study.Study.load(samples)
    write_medians(root, "shapes", text.medians(study.cells))
    rewrite(root / PAGE, {"shapes": shape_text.section(study), "shape losses": bullets(shape_text.losses(study))})


PARTS = {"workloads": workloads, "servers": servers, "network": network, "limiters": limiters, "shapes": shapes}
