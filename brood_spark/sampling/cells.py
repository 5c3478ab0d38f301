"""Cuts a table into spatial cells of distinct rows."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.hashing import mix
from brood_spark.core.rows import Rows, run_starts
from brood_spark.core.survey import sample, sample_rows
from brood_spark.geometry.tree import Tree, build
from brood_spark.sampling.table import Space

DEFAULT_ROWS = 250_000
FILL = 0.75  # of `cell_rows`; with this many sampled rows in each cell, an overflow is a 5σ event:
SAMPLED_PER_CELL = 256
WORTH_A_TASK = 10_000  # rows


@dataclass(frozen=True)
class Cell:
    index: int
    rows: Rows  # collapsed, so sorted by key
    space: Space

    def __reduce__(self) -> Any:
        return Cell, (self.index, self.rows, self.space)  # what follows is quicker to rebuild than to ship

    @functools.cached_property
    def sites(self) -> np.ndarray:
        """The first row of each key. Rows that differ in categoricals alone share a site."""
        return np.flatnonzero(run_starts(self.rows.key))

    @functools.cached_property
    def site_copies(self) -> np.ndarray:
        return np.add.reduceat(self.rows.copies, self.sites)

    def site_points(self) -> np.ndarray:
        return self.space.standardise(self.rows.x if len(self.sites) == len(self.rows) else self.rows.x[self.sites])

    @functools.cached_property
    def tree(self) -> Tree:
        return build(self.site_points())


class Cut(NamedTuple):
    """A node of the k-d splitter; a leaf is a cell's number. Identities break ties, so any pile can be cut."""

    axis: int
    value: float
    identity: int
    below: Any
    above: Any


def _tie_breaks(rows: Rows) -> np.ndarray:
    return mix(rows.identity())  # hashed again, since the sample holds the lowest identities alone


def _splitter(points: np.ndarray, identities: np.ndarray, first: int, count: int) -> Cut | int:
    if count == 1:
        return first
    axis = int(np.abs(points - np.median(points, axis=0)).mean(axis=0).argmax())
    half = count // 2
    below, above = np.split(np.lexsort((identities, points[:, axis])), [len(points) * half // count])
    return Cut(
        axis,
        points[above[0], axis],
        identities[above[0]],
        _splitter(points[below], identities[below], first, half),
        _splitter(points[above], identities[above], first + half, count - half),
    )


def _homes(node: Cut | int, points: np.ndarray, identities: np.ndarray, ids: np.ndarray) -> Iterator[Any]:
    if not isinstance(node, Cut):
        yield node, ids
    elif len(ids):
        values = points[ids, node.axis]
        above = (values > node.value) | ((values == node.value) & (identities[ids] >= node.identity))
        yield from _homes(node.below, points, identities, ids[~above])
        yield from _homes(node.above, points, identities, ids[above])


def reached(splitter: Cut | int, points: np.ndarray, bounds: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each cell whose region comes within the squared `bounds` of some points, and those points."""

    def descend(node: Cut | int, ids: np.ndarray, gaps: dict[int, np.ndarray]) -> Iterator[Any]:
        if not isinstance(node, Cut):
            yield node, ids
            return
        beyond = points[ids, node.axis] - node.value
        for child, gap in ((node.below, beyond), (node.above, -beyond)):
            own = gaps | {node.axis: np.maximum(gap, gaps.get(node.axis, 0.0))}
            near = sum(side**2 for side in own.values()) <= bounds[ids] * (1 + 1e-9)
            if near.any():
                yield from descend(child, ids[near], {axis: side[near] for axis, side in own.items()})

    return descend(splitter, np.arange(len(points)), {})


@dataclass(frozen=True)
class Cells:
    blocks: Blocks[Cell]
    count: int
    splitter: Cut | int

    @staticmethod
    def of(rows: Blocks[Rows], space: Space, size: int, most: int | None, drawn: Rows | None = None) -> "Cells":
        """Of `size` rows, at `most` distinct ones in each. `drawn` is their sample by identity, if at hand."""
        width = len(space.fill)
        most = most or (min(DEFAULT_ROWS, rows.cell_values // max(width, 1)) if rows.cell_values else size)
        splitter: Cut | int = 0
        count = 1
        if size > most or (rows.slots > 1 and size >= 2 * WORTH_A_TASK):
            drawn = drawn or sample(rows, Rows.identity, sample_rows(width))
            distinct, complete = len(drawn), len(drawn) < sample_rows(width)
            if not complete:  # the lowest hashes tell how many there are
                distinct = min(size, round(distinct * 2**64 / (int(drawn.identity()[-1]) + 2**63)))
            count = math.ceil(distinct / (most if complete else FILL * most))
            count = max(count, min(count + -count % rows.slots, distinct // WORTH_A_TASK))
            if not complete and count * SAMPLED_PER_CELL > len(drawn):
                drawn = sample(rows, Rows.identity, count * SAMPLED_PER_CELL)
            count = min(count, len(drawn))
            splitter = _splitter(space.standardise(drawn.x), _tie_breaks(drawn), 0, count)

        def send(block: Rows) -> Iterator[tuple[int, int, Rows]]:
            if count == 1 and size <= most:
                yield 0, 0, block
                return
            if not np.diff(np.sort(block.key)).all():
                block = block.collapsed()
            homes = _homes(splitter, space.standardise(block.x), _tie_breaks(block), np.arange(len(block)))
            yield from ((cell, 0, block[ids]) for cell, ids in homes if len(ids))

        blocks = rows.flat_map(send).shuffle(count, lambda index, parts: [gathered(index, parts, space)])
        return Cells(blocks, count, splitter)

    def holding(self, blocks: Blocks[Cell]) -> "Cells":
        """The same regions, with their rows cached."""
        return Cells(blocks.keep(), self.count, self.splitter)


def gathered(index: int, parts: Iterator[Rows], space: Space) -> Cell:
    return Cell(index, Rows.concat(parts).collapsed(), space)
