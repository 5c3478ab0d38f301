"""Exact nearest rows, and totals over the rows within a radius. A row may stand for several copies."""

from typing import Any, NamedTuple

import numpy as np

from brood_spark.core.compiled import inlined
from brood_spark.geometry.traversal import locate, search, squared_distance
from brood_spark.geometry.tree import Tree

NOBODY = np.iinfo(np.int64).max
LIMB = 2.0**30


class Nearest(NamedTuple):
    points: np.ndarray  # (slots, d)
    rows: np.ndarray  # (slots,)
    copies: np.ndarray  # (slots,)
    queries: np.ndarray  # (m, d)
    squares: np.ndarray  # (m, k): with `found`, a heap whose root is the worst of the best so far
    found: np.ndarray  # (m, k)

    def reach(self, query: int, node: int) -> float:
        return self.squares[query, 0]

    def meet(self, query: int, slot: int, lower: float) -> None:
        squares = self.squares[query]
        neighbours = self.found[query]
        if lower > squares[0]:
            return
        square = squared_distance(self.queries, query, self.points, slot)
        row = self.rows[slot]
        k = len(neighbours)
        for _ in range(self.copies[slot]):
            if square > squares[0] or (square == squares[0] and row >= neighbours[0]):
                return
            at = 0
            child = 1
            while child < k:
                other = min(child + 1, k - 1)
                tied = (squares[other] == squares[child]) & (neighbours[other] > neighbours[child])
                child += (squares[other] > squares[child]) | tied
                if squares[child] < square or (squares[child] == square and neighbours[child] <= row):
                    break
                squares[at] = squares[child]
                neighbours[at] = neighbours[child]
                at = child
                child = 2 * child + 1
            squares[at] = square
            neighbours[at] = row


def nearest(
    tree: Tree, copies: np.ndarray, queries: np.ndarray, k: int, bounds: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Returns squared distances and row numbers (m, k) of the k nearest rows, in no order but the farthest first.

    Ties go to the lower row number. Rows beyond the squared `bounds` (m,) are ignored; a place that
    stays empty holds the bound and NOBODY.
    """
    squares = np.empty((len(queries), k))
    squares[:] = np.inf if bounds is None else bounds[:, None]
    neighbours = np.full((len(queries), k), NOBODY)
    question = Nearest(tree.points, tree.rows, copies[tree.rows], np.ascontiguousarray(queries), squares, neighbours)
    search(tree, locate(tree, queries), question)
    return squares, neighbours


class Crowded(NamedTuple):
    points: np.ndarray  # (slots, d)
    rows: np.ndarray  # (slots,)
    copies: np.ndarray  # (slots,)
    queries: np.ndarray  # (m, d)
    bounds: np.ndarray  # (m,)
    lacking: np.ndarray  # (m,): how many rows are still to be found
    crowd: np.ndarray  # (m, count): those found so far, from the end

    def reach(self, query: int, node: int) -> float:
        return self.bounds[query] if self.lacking[query] > 0 else -1.0

    def meet(self, query: int, slot: int, lower: float) -> None:
        if self.lacking[query] > 0 and squared_distance(self.queries, query, self.points, slot) < self.bounds[query]:
            for _ in range(min(self.copies[slot], self.lacking[query])):
                self.lacking[query] -= 1
                self.crowd[query, self.lacking[query]] = self.rows[slot]


def crowded(
    tree: Tree, copies: np.ndarray, queries: np.ndarray, bounds: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Tells which queries have `count` rows strictly within their squared `bounds`. A search ends once it has them.

    Also returns the numbers (m, count) of those rows, for the queries that have them.
    """
    crowd = np.zeros((len(queries), count), np.int32)
    lacking = np.full(len(queries), count)
    question = Crowded(
        tree.points,
        tree.rows,
        copies[tree.rows],
        np.ascontiguousarray(queries),
        np.ascontiguousarray(bounds),
        lacking,
        crowd,
    )
    search(tree, locate(tree, queries), question)
    return lacking == 0, crowd


class Within(NamedTuple):
    points: np.ndarray  # (slots, d)
    copies: np.ndarray  # (slots,)
    groups: np.ndarray  # (slots,)
    values: np.ndarray  # (slots,)
    queries: np.ndarray  # (m, d)
    radii: np.ndarray  # (m,)
    totals: np.ndarray  # (m, groups + 2)

    def reach(self, query: int, node: int) -> float:
        return self.radii[query] ** 2

    def meet(self, query: int, slot: int, lower: float) -> None:
        radius = self.radii[query]
        copies = self.copies[slot]
        if squared_distance(self.queries, query, self.points, slot) <= radius**2:
            self.totals[query, self.groups[slot]] += copies
            high, low = _limbs(self.values[slot], radius)
            self.totals[query, -2] += copies * int(high)
            self.totals[query, -1] += copies * int(low)


@inlined
def _limbs(value: Any, radius: Any) -> Any:
    scaled = value / np.maximum(radius, 1e-300) * LIMB
    return np.floor(scaled), np.floor((scaled - np.floor(scaled)) * LIMB)


def within(
    tree: Tree,
    copies: np.ndarray,
    groups: np.ndarray,
    values: np.ndarray,
    queries: np.ndarray,
    radii: np.ndarray,
    group_count: int = 1,
) -> np.ndarray:
    """Returns integer totals (m, group_count + 2) over the rows in each closed ball.

    First the count of each group, then the sum of `values` in fixed point (see `value_sum`), so that
    totals add up to the same in any order. A value may be a few times the radius at most.
    """
    totals = np.zeros((len(queries), group_count + 2), np.int64)
    question = Within(
        tree.points,
        copies[tree.rows],
        groups[tree.rows].astype(np.int64),
        values[tree.rows],
        np.ascontiguousarray(queries),
        np.ascontiguousarray(radii),
        totals,
    )
    search(tree, locate(tree, queries), question)
    return totals


def value_sum(totals: np.ndarray, radii: np.ndarray, less: np.ndarray) -> np.ndarray:
    """Returns the sum of the values in each ball without one of them, `less`, which cancels exactly."""
    high, low = (limb.astype(np.int64) for limb in _limbs.py_func(less, radii))
    return (totals[:, -2] - high + (totals[:, -1] - low) / LIMB) / LIMB * radii
