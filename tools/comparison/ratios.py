"""How Skua's figures stand against its peers' and against the targets."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from .catalog import AHEAD, LEVEL, SKUA, WORKLOADS, Target, at
from .results import Cell

LEVEL_FROM, LEVEL_TO = 0.95, AHEAD


class Side(NamedTuple):
    """One contender at one worker count."""

    cell: Cell
    contender: str


@dataclass(frozen=True)
class Comparison:
    figure: str
    own: Side
    peer: Side

    @property
    def ratio(self) -> float:
        own, peer = (side.cell.median(side.contender, self.figure) for side in (self.own, self.peer))
        return peer / own if own else math.inf


@dataclass(frozen=True)
class Verdict:
    target: Target
    comparison: Comparison

    @property
    def figure(self) -> str:
        return self.comparison.figure

    @property
    def ratio(self) -> float:
        return self.comparison.ratio

    @property
    def goal(self) -> str:
        return {LEVEL: "level", AHEAD: "ahead"}.get(self.target.ratio, f"{self.target.ratio:.2g}x")

    @property
    def outcome(self) -> Literal["met", "level", "missed"]:
        if self.ratio >= self.target.ratio:
            return "met"
        return "level" if LEVEL_FROM <= self.ratio <= LEVEL_TO else "missed"


def shown(ratio: float) -> str:
    """Rounded down, so that a ratio just short of a bound does not read as that bound."""
    return f"{math.floor(round(ratio * 100, 6)) / 100 if math.isfinite(ratio) else ratio:.2f}x"


def by_workload(cells: list[Cell]) -> dict[str, list[Cell]]:
    """Each list goes from the fewest workers to the most."""
    return {name: sorted((cell for cell in cells if cell.workload == name), key=lambda cell: cell.workers)
            for name in dict.fromkeys(cell.workload for cell in cells)}


def best_of_each(cells: list[Cell], peers: tuple[str, ...], figure: str) -> Comparison | None:
    """Skua's best in any of the cells, against the best of any peer. None if no such peer ran."""
    def best(contenders: tuple[str, ...]) -> Side | None:
        sides = [Side(cell, name) for cell in cells for name in at(cell.workers, contenders) if name in cell.samples]
        return min(sides, key=lambda side: side.cell.median(side.contender, figure)) if sides else None

    own, peer = best((SKUA,)), best(peers)
    return Comparison(figure, own, peer) if own and peer else None


def headlines(cells: list[Cell]) -> dict[str, Comparison]:
    """By figure: each side's best at any worker count."""
    return {figure: found for name, series in by_workload(cells).items() for figure in WORKLOADS[name].compared
            if (found := best_of_each(series, WORKLOADS[name].peers, figure))}


def verdicts(cell: Cell) -> list[Verdict]:
    workload = WORKLOADS[cell.workload]
    return [Verdict(target, found) for figure in workload.compared for target in workload.targets_of(figure)
            if (found := best_of_each([cell], target.against, figure))]


def worst_verdicts(cells: list[Cell], figure: str) -> list[Verdict]:
    """For each target of the figure, the verdict at the worker count where Skua does worst."""
    found = [verdict for cell in cells for verdict in verdicts(cell) if verdict.figure == figure]
    return [min((verdict for verdict in found if verdict.target == target), key=lambda verdict: verdict.ratio)
            for target in dict.fromkeys(verdict.target for verdict in found)]


def losses(cells: list[Cell]) -> list[Comparison]:
    """Each figure that is less than level at some worker count, at its worst count."""
    found = [comparison for cell in cells for comparison in headlines([cell]).values() if comparison.ratio < LEVEL_FROM]
    return [min((each for each in found if each.figure == figure), key=lambda each: each.ratio)
            for figure in dict.fromkeys(each.figure for each in found)]
