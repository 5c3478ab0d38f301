"""One numbering of the levels for all the models of a split."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.rows import UNSEEN_LEVEL, Rows, distinct
from brood_spark.inputs.dataset import Dataset
from brood_spark.tables.schema import Schema


def known_levels(levels: np.ndarray, counts: Sequence[int]) -> np.ndarray:
    """Marks every code beyond `counts` (c,) as unseen."""
    return np.where(levels > np.asarray(counts, np.int32), np.int32(UNSEEN_LEVEL), levels)


def first_parts(
    rows: Blocks[Rows], schema: Schema, parts: Callable[[Rows], np.ndarray], part_count: int
) -> list[np.ndarray]:
    """Finds the lowest part that holds each level: an array for each categorical, by code, with unseen last.

    A level that no row holds gets `part_count`.
    """
    sizes = np.array([len(levels) + 2 for levels in schema.levels], np.int64)
    if not len(sizes):
        return []
    ends = np.cumsum(sizes)

    def cells(block: Rows) -> np.ndarray:
        places = np.where(block.levels == UNSEEN_LEVEL, ends - 1, block.levels + (ends - sizes))
        return distinct(places * part_count + parts(block)[:, None])

    held = rows.map(cells).reduce(lambda a, b: distinct(np.concatenate([a, b])))
    firsts = np.full(ends[-1], part_count)
    np.minimum.at(firsts, *np.divmod(held, part_count))
    return np.split(firsts, ends[:-1])


@dataclass(frozen=True)
class LevelOrder:
    """Numbers the levels by the first part of a split that holds them: the training rows' first, then the others.

    So a level that only later parts hold changes no code, and cutting the lists short leaves it unseen.
    """

    schema: Schema  # with all levels, in that order
    codes: list[np.ndarray]  # for each categorical, the new code by the old
    first_parts: list[np.ndarray]  # for each categorical, of each level in the new order

    @staticmethod
    def of(data: Dataset, parts: Callable[[Rows], np.ndarray], part_count: int) -> "LevelOrder":
        levels = []
        codes = []
        ordered_parts = []
        for names, by_code in zip(
            data.schema.levels, first_parts(data.rows, data.schema, parts, part_count), strict=True
        ):
            firsts = by_code[1:-1]
            order = np.argsort(firsts, kind="stable")
            levels.append([names[place] for place in order])
            codes.append(np.concatenate([[0], np.argsort(order) + 1, [UNSEEN_LEVEL]]).astype(np.int32))
            ordered_parts.append(firsts[order])
        return LevelOrder(replace(data.schema, levels=levels), codes, ordered_parts)

    def __call__(self, rows: Rows) -> Rows:
        return _renumbered(rows, self.codes)

    def counts_up_to(self, part: int) -> list[int]:
        """Counts each categorical's levels in the parts up to this one."""
        return [int((firsts <= part).sum()) for firsts in self.first_parts]

    def dataset(self, data: Dataset, up_to: int) -> Dataset:
        """Renumbers the rows. A level that no part up to `up_to` holds becomes unseen."""
        counts = self.counts_up_to(up_to)
        levels = [names[:count] for names, count in zip(self.schema.levels, counts, strict=True)]
        codes = [known_levels(new, [count]) for new, count in zip(self.codes, counts, strict=True)]
        rows = data.rows.map(lambda block: _renumbered(block, codes))
        return replace(data, rows=rows, schema=replace(self.schema, levels=levels))


def _renumbered(rows: Rows, codes: Sequence[np.ndarray]) -> Rows:
    if not codes:
        return rows
    levels = np.empty_like(rows.levels)
    for column, new in enumerate(codes):
        levels[:, column] = new.take(rows.levels[:, column].astype(np.intp), mode="wrap")
    return rows.but(levels=levels)
