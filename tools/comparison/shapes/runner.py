"""Builds and runs the two programs of the shape study."""

import datetime

from .. import programs
from ..catalog import SKUA
from ..programs import ROOT, Program
from ..results import Cell, Failure
from ..runner import output_of
from .study import GO


def find_programs(build: bool) -> dict[str, Program]:
    if build:
        programs.build_skua(ROOT, ["skua_shapes"])
    return {SKUA: Program(ROOT / "build/release/bench/shapes/skua_shapes", programs.skua_version()),
            GO: programs.study_peers("shapes", build)[GO]}


def measure(sides: dict[str, Program], shapes: list[str], workers: int, runs: int) -> Cell:
    """With no shapes named, runs all. The sides take turns to go first."""
    cell = Cell("shapes", workers, None, datetime.date.today().isoformat(),
                {name: program.version for name, program in sides.items()}, {}, {name: {} for name in sides})
    for run in range(runs):
        for name in reversed(sides) if run % 2 else sides:
            for line in output_of([str(sides[name].path), *shapes], workers).splitlines():
                shape, value, unit = line.split()
                cell.units[shape] = unit
                cell.samples[name].setdefault(shape, []).append(float(value))
    if unpaired := cell.samples[SKUA].keys() ^ cell.samples[GO].keys():
        raise Failure(f"only one side has {', '.join(sorted(unpaired))}")
    return cell
