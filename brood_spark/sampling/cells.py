"""Cuts a table into spatial cells of distinct rows."""

import functools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from brood_spark.core.blocks import Blocks, in_piles
from brood_spark.core.rows import Rows, run_starts
from brood_spark.core.survey import by_key, lowest, sample, sample_rows
from brood_spark.core.threads import in_threads, slices
from brood_spark.geometry.tree import Tree, build
from brood_spark.sampling.splitter import AXES, Splitter, leading_axes, project
from brood_spark.sampling.table import Space

DEFAULT_ROWS = 250_000
FILL = 0.75  # of `cell_rows`; with this many sampled rows in each cell, an overflow is a 5σ event:
SAMPLED_PER_CELL = 256
SPLITTER_VALUES = 1 << 21  # the most coordinates that the driver collects to place the cuts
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
        """Returns the first row of each key. Rows that differ in categoricals alone share a site."""
        return np.flatnonzero(run_starts(self.rows.key))

    @functools.cached_property
    def site_copies(self) -> np.ndarray:
        return np.add.reduceat(self.rows.copies, self.sites)

    def site_values(self) -> np.ndarray:
        return self.rows.x if len(self.sites) == len(self.rows) else self.rows.x[self.sites]

    def site_points(self) -> np.ndarray:
        return self.space.standardise(self.site_values())

    @functools.cached_property
    def tree(self) -> Tree:
        return build(self.site_values(), as_points=self.space.standardise)


@dataclass(frozen=True)
class Cells:
    blocks: Blocks[Cell]
    count: int
    splitter: Splitter

    @staticmethod
    def of(rows: Blocks[Rows], space: Space, size: int, most: int | None, drawn: Rows | None = None) -> "Cells":
        """Partitions `size` rows into spatial cells of at most `most` distinct rows each.

        `drawn` is their sample by identity, if at hand.
        """
        most = most or default_cell_rows(rows, space, size)
        splitter = Splitter.whole()
        if size > most or (rows.slots > 1 and size >= 2 * WORTH_A_TASK):
            drawn = drawn or sample(rows, Rows.identity, sample_rows(len(space.fill)))
            splitter = _splitter(rows, space, size, most, drawn)
        count = splitter.count

        def send(block: Rows) -> Iterator[tuple[int, int, Rows]]:
            if count == 1 and size <= most:
                yield 0, 0, block
                return
            if not np.diff(np.sort(block.key)).all():
                block = block.collapsed()
            homes = splitter.homes(space.standardise(block.x), block.identity())
            yield from ((cell, 0, block[ids]) for cell, ids in homes if len(ids))

        blocks = rows.flat_map(send).shuffle(count, lambda index, parts: [gathered(index, parts, space)])
        return Cells(blocks, count, splitter)

    def holding(self, blocks: Blocks[Cell]) -> "Cells":
        """Returns the same regions, with `blocks` cached as their rows."""
        return Cells(blocks.keep(), self.count, self.splitter)


def default_cell_rows(rows: Blocks[Rows], space: Space, size: int) -> int:
    if not rows.cell_values:
        return size
    return min(DEFAULT_ROWS, rows.cell_values // max(len(space.fill), 1))


def unshuffled_cells(rows: Blocks[Rows], space: Space, most: int) -> Blocks[Cell]:
    """Cuts what each task reads into cells of at most `most` rows, without a shuffle.

    They overlap in space, and all have the number 0.
    """

    def cut(blocks: Iterable[Rows]) -> Iterator[Cell]:
        pieces = (block[part] for block in blocks for part in slices(len(block), most))
        return (gathered(0, pile, space) for pile in in_piles(pieces, most))

    return rows.by_task(cut)


def _splitter(rows: Blocks[Rows], space: Space, size: int, most: int, drawn: Rows) -> Splitter:
    distinct = len(drawn)
    complete = distinct < sample_rows(len(space.fill))
    if not complete:  # the lowest hashes tell how many there are
        distinct = min(size, round(distinct * 2**64 / (int(drawn.identity()[-1]) + 2**63)))
    count = math.ceil(distinct / (most if complete else FILL * most))
    count = max(count, min(count + -count % rows.slots, distinct // WORTH_A_TASK))
    axes = leading_axes(space.standardise(drawn.x))

    def projected(block: Rows) -> Rows:
        """Projects rows on the leading axes, so that a wide table gets as narrow as any.

        The key is the row's identity.
        """
        coordinates = project(space.standardise(block.x), axes)
        return block.but(x=coordinates, key=block.identity(), levels=block.levels[:, :0])

    wanted = min(count * SAMPLED_PER_CELL, SPLITTER_VALUES // AXES)
    if complete or wanted <= len(drawn):
        drawn = projected(drawn)
    else:
        drawn = sample(rows.map(lambda block: projected(lowest(block, Rows.identity, wanted))), by_key, wanted)
    return Splitter.of(axes, drawn.x, drawn.key, min(count, len(drawn)))


def gathered(index: int, parts: Iterable[Rows], space: Space) -> Cell:
    """Joins blocks of rows into one cell, merging equal rows.

    The features are most of the bytes, so they are copied once, straight to their places.
    """
    blocks = list(parts)
    rows = Rows.concat(block.without_values() for block in blocks)
    # While the rest is sorted and collapsed, a row's number stands in for its features.
    distinct = rows.but(x=np.arange(len(rows))[:, None]).collapsed()
    places = np.full(len(rows), -1)
    places[distinct.x[:, 0]] = np.arange(len(distinct))
    x = np.empty((len(distinct), blocks[0].x.shape[1]))

    def place(pair: tuple[Rows, np.ndarray]) -> None:
        block, at = pair
        if (at >= 0).all():
            x[at] = block.x
        else:
            x[at[at >= 0]] = block.x[at >= 0]

    in_threads(place, zip(blocks, np.split(places, np.cumsum([len(block) for block in blocks])[:-1]), strict=True))
    return Cell(index, distinct.but(x=x), space)
