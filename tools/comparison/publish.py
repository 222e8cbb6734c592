"""Turns each part's samples into its sections of the pages, its charts and its data file."""

import csv
from pathlib import Path

from . import charts, rates as rate_study, readme, text
from .catalog import WORKLOADS
from .limiters import charts as limiter_charts, study as limiter_study, text as limiter_text
from .network import study as network_study, text as network_text
from .pages import DATA_DIRECTORY, rewrite, source, write_data
from .ratios import headlines, worst_verdicts
from .results import Failure, Results
from .servers import study as server_study, text as server_text
from .shapes import study as shape_study, text as shape_text
from .tables import CHART_DIRECTORY, bullets, paragraph

PAGE, README, BENCH_README = "BENCHMARKS.md", "README.md", "bench/README.md"


def read_data(root: Path, name: str) -> readme.Records:
    with source(root, DATA_DIRECTORY / f"{name}.csv").open() as file:
        return list(csv.DictReader(file))


def machines(root: Path) -> dict[str, str]:
    return {record["part"]: record["machine"] for record in read_data(root, "machines")}


def write_medians(root: Path, part: str, machine: str, rows: list[list[str]]) -> None:
    write_data(root, part, rows)
    by_part = machines(root) | {part: machine}
    write_data(root, "machines", [["part", "machine"], *([name, by_part[name]] for name in sorted(by_part))])


def headline(root: Path) -> None:
    rows, machine = readme.rows(lambda part: read_data(root, part)), readme.machines(machines(root))
    bars = CHART_DIRECTORY / "headline.svg"
    charts.draw_ratios(rows, machine, root / bars)
    rewrite(root, README, {"headline": f"{readme.ratio_table(rows)}\n\nMeasured on {machine}.\n\n"
                                       f"![The table's ratios]({bars})"})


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
    tabled = {figure: row for figure, row in rows.items() if figure in programs or worst_verdicts(cells, figure)}
    tasks = [row for figure, row in tabled.items() if figure not in programs | loops]
    other_loops = [row for figure, row in loops.items() if figure not in text.IN_LOOP_GRID]
    charts.draw_scaling(program_cells, root / CHART_DIRECTORY / "programs.svg")
    write_medians(root, "workloads", results.machine, text.medians(cells))
    rewrite(root, PAGE, {
        "setup": text.setup(results), "workloads": text.ratio_table(tasks, cells),
        "loops": f"{text.loop_grid(loops, cells)}\n\n{text.ratio_table(other_loops, cells)}",
        "programs": text.ratio_table(list(programs.values()), cells),
        "workload losses": text.loss_list(cells, tabled)})


def servers(samples: Path, root: Path) -> None:
    study = server_study.Study.load(samples)
    write_medians(root, "servers", study.machine, server_text.medians(study))
    rewrite(root, PAGE, {"servers": server_text.section(study), "server losses": bullets(server_text.losses(study))})


def network(samples: Path, root: Path) -> None:
    study = network_study.Study.load(samples)
    write_medians(root, "network", study.machine, text.medians(study.cells))
    rewrite(root, PAGE, {"network": network_text.section(study),
                         "network losses": bullets(network_text.losses(study))})


def limiters(samples: Path, root: Path) -> None:
    study = limiter_study.Study.load(samples)
    for name, panels in limiter_charts.CHARTS.items():
        limiter_charts.draw(study, panels, root / CHART_DIRECTORY / f"{name}.svg")
    write_medians(root, "limiters", study.machine, limiter_text.medians(study))
    rewrite(root, PAGE, {
        "limiters": "\n\n".join([bullets(limiter_text.answer(study)), limiter_text.summary_table(study),
                                 paragraph(limiter_text.setup(study))]),
        "limiter losses": bullets([limiter_text.fairness(study)])})


def shapes(samples: Path, root: Path) -> None:
    study = shape_study.Study.load(samples)
    write_medians(root, "shapes", study.machine, text.medians(study.cells))
    rewrite(root, PAGE, {"shapes": shape_text.section(study), "shape losses": bullets(shape_text.losses(study))})


def rates(samples: Path, root: Path) -> None:
    study = rate_study.Study.load(samples)
    write_medians(root, "rates", study.machine, text.medians(study.cells))
    rewrite(root, BENCH_README, {"rates": rate_study.section(study)})
    rewrite(root, PAGE, {"rates": paragraph(rate_study.summary(study)),
                         "rate losses": bullets(rate_study.losses(study))})


PARTS = {part.__name__: part for part in (workloads, servers, network, limiters, shapes, rates)}
