"""The rate study: what skua_rate and Go's x/time/rate deliver, and their CPU time for each token."""

import datetime
from dataclasses import dataclass, field
from typing import NamedTuple

from . import debian, programs
from .catalog import SKUA, title
from .programs import ROOT, Program, call
from .ratios import LEVEL_FROM, shown
from .results import Cell, Saved, cpu_count
from .runner import output_of
from .tables import table

MILLISECONDS = 400
REACHABLE = 10**6  # tokens a second; a setting that asks for more times a call that does not wait
UNITS = {"rate": "tokens/s", "cpu": "ns"}  # in the order that the programs print them


class Setting(NamedTuple):
    per_second: int
    burst: int
    tasks: int

    @property
    def name(self) -> str:
        return f"rate:{self.per_second}/burst:{self.burst}/tasks:{self.tasks}"


SETTINGS = [Setting(100, 1, 1), Setting(10**4, 1, 1), Setting(10**4, 1, 100), Setting(10**6, 1, 1),
            Setting(10**6, 1, 1000), Setting(10**6, 1000, 1), Setting(10**6, 1000, 1000), Setting(10**9, 1000, 1)]


@dataclass
class Study(Saved):
    cells: list[Cell] = field(default_factory=list)

    def is_whole(self) -> bool:
        return [cell.workload for cell in self.cells] == [setting.name for setting in SETTINGS]


def find_programs(build: bool) -> dict[str, Program]:
    go, directory = programs.peer_programs(build)["go"], programs.peers_directory()
    if build:
        programs.build_skua(ROOT, ["skua_rates"])
        call("env", "GO111MODULE=off", "GOPATH=/usr/share/gocode", f"GOCACHE={directory}/go-cache", "CGO_ENABLED=0",
             directory / "prefix/bin/go", "build", "-o", directory / "go-rates", "bench/rates/peers/main.go")
    library = debian.version("golang-golang-x-time-dev")
    return {SKUA: Program(ROOT / "build/release/bench/rates/skua_rates", programs.skua_version()),
            "go": Program(directory / "go-rates", f"{go.version}, x/time {library}")}


def measure(sides: dict[str, Program], setting: Setting, runs: int) -> Cell:
    cell = Cell(setting.name, cpu_count(), None, datetime.date.today().isoformat(),
                {name: program.version for name, program in sides.items()}, UNITS, {name: {} for name in sides})
    for _ in range(runs):
        for name, program in sides.items():
            printed = output_of([str(program.path), *map(str, setting), str(MILLISECONDS)], cell.workers)
            for figure, value in zip(UNITS, printed.split()):
                cell.samples[name].setdefault(figure, []).append(float(value))
    return cell


def section(study: Study) -> str:
    first = study.cells[0]
    columns = [(figure, side) for figure in UNITS for side in first.samples]
    words = {"rate": "a second", "cpu": "CPU ns a token"}
    header = ["Asked, a second", "Burst", "Tasks", *(f"{title(side)}, {words[figure]}" for figure, side in columns)]
    rows = [[f"{value:,.0f}" for value in (*setting, *(cell.median(side, figure) for figure, side in columns))]
            for setting, cell in zip(SETTINGS, study.cells)]
    return (f"{table(header, rows)}\n\nMedians of {len(first.samples[SKUA]['rate'])} runs. "
            f"{study.machine}, {first.date}.\n{first.listed_versions()}.")


def summary(study: Study) -> str:
    def delivered(side: str) -> str:
        shares = [cell.median(side, "rate") / setting.per_second
                  for setting, cell in zip(SETTINGS, study.cells) if setting.per_second <= REACHABLE]
        return f"{min(shares):.2%} to {max(shares):.2%}"

    return (f"Asked for up to {REACHABLE:,} tokens a second, `skua_rate` delivers {delivered(SKUA)} of them, and Go's "
            f"`x/time/rate` {delivered('go')}. [The rate study](bench/README.md#rates) has the table and the method.")


def losses(study: Study) -> list[str]:
    behind = [ratio for cell in study.cells if (ratio := cell.ratio("go", "cpu")) < LEVEL_FROM]
    if not behind:
        return ["`skua_rate`'s CPU for a token is nowhere less than level with Go's."]
    return [f"**`skua_rate`'s CPU for a token** is behind Go's in {len(behind)} of {len(study.cells)} "
            f"[settings](bench/README.md#rates), at worst {shown(min(behind))}."]
