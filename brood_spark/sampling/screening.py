"""Finds the rows of the largest class that edited nearest neighbours keeps for certain.

Such a row is shielded: enough rows of its class are closer than the nearest of any other. Telling that takes a search
among the few rare rows, and one that ends early. Only the other rows need a full neighbour search.
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from brood_spark.core.threads import slices
from brood_spark.geometry.neighbours import crowded, nearest
from brood_spark.geometry.tree import Tree, build
from brood_spark.sampling.cells import Cell, Cells

PROBES = 128  # in each cell
SCREENED_VALUES = 1 << 22  # at once
SCREENED_SHARE = 0.97  # of the rows have their nearest ones within the margin around a cell


@dataclass(frozen=True)
class Screened(Cell):
    """A cell that knows the rows outside the largest class in and around it. It is pickled as a plain `Cell`."""

    rare_points: np.ndarray
    margin: float  # squared: how far around the cell they are known
    largest: int
    shield_size: int  # the rows that it takes to shield one, with the row itself

    @functools.cached_property
    def rare_tree(self) -> Tree:
        return build(self.rare_points)

    def rare_squares(self, points: np.ndarray) -> np.ndarray:
        """Returns each point's squared distance to the nearest rare row, or the margin if that is less."""
        bounds = np.full(len(points), self.margin)
        if not len(self.rare_points):
            return bounds
        return nearest(self.rare_tree, np.ones(len(self.rare_points), np.int64), points, 1, bounds)[0][:, 0]

    def shielded(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yields the numbers (m,) of some shielded rows, and the sites (m, shield_size) that shield them."""
        common = np.flatnonzero(self.rows.label == self.largest)
        for part in slices(len(common), SCREENED_VALUES // max(self.rare_points.shape[1], self.shield_size)):
            points = self.space.standardise(self.rows.x[common[part]])
            safe, sites = crowded(self.tree, self.site_copies, points, self.rare_squares(points), self.shield_size)
            yield common[part][safe], sites[safe]


def screened(cells: Cells, largest: int, k: int, vote: bool) -> Cells:
    """Returns the cells as `Screened` ones, for edited nearest neighbours with k neighbours or fewer."""
    shield_size = 1 + (k // 2 + 1 if vote else k)
    margin = _margin(cells, shield_size)
    splitter = cells.splitter

    def send(cell: Cell) -> Iterator[tuple[int, int, Cell | np.ndarray]]:
        yield cell.index, 0, cell
        points = cell.space.standardise(cell.rows.x[cell.rows.label != largest])
        for other, ids in splitter.reached(points, np.full(len(points), margin)):
            yield other, 1, points[ids]

    def receive(index: int, arrivals: Iterator[Any]) -> list[Cell]:
        cell = next(arrivals)
        rare_points = np.vstack([cell.space.standardise(cell.rows.x[:0]), *arrivals])
        with_rare = Screened(index, cell.rows, cell.space, rare_points, margin, largest, shield_size)
        vars(with_rare).update(vars(cell))  # in memory, the cell has its tree already
        return [with_rare]

    return Cells(cells.blocks.flat_map(send).shuffle(cells.count, receive), cells.count, splitter)


def _margin(cells: Cells, count: int) -> float:
    """Returns a squared distance within which most rows have `count` rows. It affects the speed alone."""

    def probed(cell: Cell) -> np.ndarray:
        points = cell.space.standardise(cell.rows.x[:PROBES])  # rows are sorted by their hash
        return nearest(cell.tree, cell.site_copies, points, count)[0][:, 0]

    squares = np.concatenate(cells.blocks.map(probed).collect())
    return float(np.quantile(squares, SCREENED_SHARE, method="higher")) * 1.001 + 1e-12
