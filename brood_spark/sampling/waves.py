"""Hands out BROOD's queries in order, in waves of bounded size, while the rows stay in their cells."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.hashing import mix, unit
from brood_spark.sampling.candidates import Queries, Rules
from brood_spark.sampling.cells import Cell
from brood_spark.sampling.order import FIRST, LAST, Order, positions

MARKS = 4096


@dataclass(frozen=True)
class Ranked:
    """A cell with its queries."""

    cell: Cell
    rows: np.ndarray
    positions: np.ndarray


class Waves:
    """Hands out BROOD's queries in order, in batches called waves.

    A query's home is its cell among `cells`, or else among `apart`, which hold queries alone. Homes are cached.
    """

    def __init__(self, cells: Blocks[Cell], count: int, order: Order, apart: Blocks[Cell] | None = None) -> None:
        def rank(cell: Cell) -> Ranked:
            row = order.queries(cell.rows)
            rows = cell.rows[row]
            return Ranked(cell, row, positions(rows, order.lateness(rows)))

        self.rate = min(1.0, MARKS / max(order.total, 1))
        self.ranked = apart.map(rank).keep_few(order.total * order.width) if apart else cells.map(rank).keep()
        self.homes = self.ranked.map(lambda home: home.cell)
        self.cells = cells if apart else self.homes
        self.total = order.total
        self.used = order.used
        self.count = count
        self.rewind()

    @functools.cached_property
    def marks(self) -> np.ndarray:
        """Returns a sample of the positions, which tells where a wave of a given size ends."""
        rate = self.rate
        drawn = self.ranked.map(lambda home: home.positions[unit(mix(home.cell.rows[home.rows].identity())) < rate])
        return np.sort(np.concatenate(drawn.collect()))

    def rewind(self) -> None:
        self.after = FIRST
        self.left = self.used

    def next(self, size: float, rules: Rules, narrow: Callable[[Cell, Queries], np.ndarray]) -> Queries:
        """Returns about `size` more distinct queries, with the directions that `narrow` leaves in their own cells."""
        size = min(size, 2 * self.left, rules.most_queries)
        after = self.after
        last = LAST
        if size < self.total:
            mark = np.searchsorted(self.marks, after, side="right") + int(size * self.rate)
            last = bytes(self.marks[mark]) if mark < len(self.marks) else LAST

        def due_in(home: Ranked) -> Queries:
            due = (home.positions > after) & (home.positions <= last)
            queries = rules.queries(home.cell, home.rows[due], home.positions[due])
            return replace(queries, live=narrow(home.cell, queries))

        wave = Queries.concat(self.ranked.map(due_in).collect())
        wave = wave[np.argsort(wave.position)]
        before = np.cumsum(wave.copies) - wave.copies
        due = before < self.left
        wave = replace(wave[due], copies=np.minimum(wave.copies, self.left - before)[due])
        self.after = bytes(wave.position[-1])
        self.left = self.left - int(wave.copies.sum())
        return wave
