"""The shape study's samples and targets. It has a cell for each worker count, whose figures are the shapes."""

import statistics
from dataclasses import dataclass, field
from typing import NamedTuple

from ..results import Cell, Saved

GO = "go"
WORKER_COUNTS = (1, 2)
CONTROL = "work"  # the work of the other shapes, alone: it should take both sides the same time
MEAN_TARGET, LEAST_TARGET = 2.5, 0.9


class Row(NamedTuple):
    cell: Cell
    shape: str

    @property
    def ratio(self) -> float:
        return self.cell.ratio(GO, self.shape)


def rows(cells: list[Cell]) -> list[Row]:
    return [Row(cell, shape) for cell in cells for shape in cell.units if shape != CONTROL]


def mean(cells: list[Cell]) -> float:
    return statistics.geometric_mean(row.ratio for row in rows(cells))


def behind(cells: list[Cell]) -> list[Row]:
    """The worst comes first."""
    return sorted((row for row in rows(cells) if row.ratio < LEAST_TARGET), key=lambda row: row.ratio)


@dataclass
class Study(Saved):
    has_every_shape: bool
    cells: list[Cell] = field(default_factory=list)

    def is_whole(self) -> bool:
        return self.has_every_shape and tuple(cell.workers for cell in self.cells) == WORKER_COUNTS
