"""Turns each part's samples into its sections of the pages, its charts and its data file."""

import csv
from pathlib import Path

from . import charts, rates as rate_study, readme, text
from .catalog import WORKLOADS
from .limiters import charts as limiter_charts, study as limiter_study, text as limiter_text
from .network import study as network_study, text as network_text
from .programs import ROOT
from .ratios import headlines, worst_verdicts
from .results import Failure, Results
from .servers import study as server_study, text as server_text
from .shapes import study as shape_study, text as shape_text
from .tables import CHART_DIRECTORY, bullets, replace_section

PAGE, README = "BENCHMARKS.md", "README.md"
DATA_DIRECTORY = Path("docs/results")


def rewrite(document: Path, sections: dict[str, str]) -> None:
    content = document.read_text()
    for name, section in sections.items():
        content = replace_section(content, name, section)
    document.write_text(content)


def write_data(root: Path, name: str, rows: list[list[str]]) -> None:
    path = root / DATA_DIRECTORY / f"{name}.csv"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def read_data(root: Path, name: str) -> readme.Records:
    """A file that `root` lacks is read from the repository."""
    path = DATA_DIRECTORY / f"{name}.csv"
    with (root / path if (root / path).exists() else ROOT / path).open() as file:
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
    rewrite(root / README, {"headline": f"{readme.ratio_table(rows)}\n\nMeasured on {machine}.\n\n"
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
    targeted = [row for figure, row in rows.items() if figure not in programs | loops and worst_verdicts(cells, figure)]
    by_workers = CHART_DIRECTORY / "programs.svg"
    charts.draw_scaling(program_cells, root / by_workers)
    write_medians(root, "workloads", results.machine, text.medians(cells))
    rewrite(root / PAGE, {
        "setup": text.setup(results), "workloads": text.ratio_table(targeted, cells),
        "loops": text.ratio_table(list(loops.values()), cells),
        "programs": f"{text.ratio_table(list(programs.values()), cells)}\n\n"
                    f"![Each program's speed against workers, beside its peers']({by_workers})",
        "workload losses": text.loss_list(cells)})


def servers(samples: Path, root: Path) -> None:
    study = server_study.Study.load(samples)
    write_medians(root, "servers", study.machine, server_text.medians(study))
    rewrite(root / PAGE, {"servers": server_text.section(study), "server losses": bullets(server_text.losses(study))})


def network(samples: Path, root: Path) -> None:
    study = network_study.Study.load(samples)
    write_medians(root, "network", study.machine, text.medians(study.cells))
    rewrite(root / PAGE, {"network": network_text.section(study),
                          "network losses": bullets(network_text.losses(study))})


def limiters(samples: Path, root: Path) -> None:
    study = limiter_study.Study.load(samples)
    for name, panels in limiter_charts.CHARTS.items():
        limiter_charts.draw(study, panels, root / CHART_DIRECTORY / f"{name}.svg")
    write_medians(root, "limiters", study.machine, limiter_text.medians(study))
    links = (f"Charts: [as the limit grows]({CHART_DIRECTORY}/limiters-max.svg), and "
             f"[as contenders grow]({CHART_DIRECTORY}/limiters-contenders.svg).")
    rewrite(root / PAGE, {
        "limiters": "\n\n".join([bullets(limiter_text.answer(study)), limiter_text.summary_table(study),
                                 f"{links}\n\n{limiter_text.setup(study)}"]),
        "limiter losses": bullets([limiter_text.fairness(study)])})


def shapes(samples: Path, root: Path) -> None:
    study = shape_study.Study.load(samples)
    write_medians(root, "shapes", study.machine, text.medians(study.cells))
    rewrite(root / PAGE, {"shapes": shape_text.section(study), "shape losses": bullets(shape_text.losses(study))})


def rates(samples: Path, root: Path) -> None:
    study = rate_study.Study.load(samples)
    write_medians(root, "rates", study.machine, text.medians(study.cells))
    rewrite(root / PAGE, {"rates": rate_study.section(study)})


PARTS = {part.__name__: part for part in (workloads, servers, network, limiters, shapes, rates)}
