"""Decides whether equal rows are copies of one record or different records, and tells the latter apart."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.hashing import hash_values, mix
from brood_spark.core.ranks import add_tallies
from brood_spark.core.rows import Rows, distinct, repeat_numbers, run_starts
from brood_spark.inputs.dataset import Dataset

PART_ROWS = 2_000_000
COARSE_SHARE = 0.25  # of the rare rows that equal another row: those that equal a row of another class
FEWEST_CONFLICTS = 10  # such rows
CROWD_ROWS = 50  # equal rows, which a draw must not keep or drop together,
CROWDED_SHARE = 0.01  # once this share of the table lies in such crowds


@dataclass(frozen=True)
class _Repeats:
    repeated: int  # rare rows whose features equal another row's
    conflicting: int  # rare rows whose features equal those of a row of the largest class
    crowded: int  # rows of any class that are among `CROWD_ROWS` equal ones

    def __add__(self, other: "_Repeats") -> "_Repeats":
        return _Repeats(*map(operator.add, vars(self).values(), vars(other).values()))


def with_records(data: Dataset, light: Blocks[Rows] | None = None) -> Dataset:
    """Gives equal rows hashes of their own where that matters. The hashes do not depend on the rows' order.

    Where equal rows often differ in label, the features are coarse and each row is a record, which a split deals
    by itself. Where many rows are equal, each copy gets its own `source`, so that a draw keeps a share of them.
    `light` are the same rows without their numbers, if those are at hand.
    """
    repeats = _count_repeats(replace(data, rows=light or data.rows))
    coarse = bool(repeats.conflicting >= max(COARSE_SHARE * repeats.repeated, FEWEST_CONFLICTS))
    if not coarse and repeats.crowded < CROWDED_SHARE * data.size:
        return data
    parts = _part_count(data)

    def send(rows: Rows) -> Iterator[tuple[int, int, Rows]]:
        homes = rows.content % parts
        return ((int(home), 0, rows[homes == home]) for home in np.unique(homes))

    def numbered(_: int, blocks: Iterator[Rows]) -> Iterator[Rows]:
        for rows, hashes in _copy_hashes(blocks):
            yield rows.but(source=hashes, record=hashes if coarse else None)

    return replace(data, rows=data.rows.flat_map(send).shuffle(parts, numbered).keep(), coarse=coarse)


def _part_count(data: Dataset) -> int:
    return max(data.rows.slots, data.size // PART_ROWS + 1)


def _count_repeats(data: Dataset) -> _Repeats:
    parts = _part_count(data)
    largest = int(data.counts.argmax())

    def send(rows: Rows) -> Iterator[tuple[int, int, tuple[np.ndarray, np.ndarray]]]:
        marked, counts = np.unique((rows.content & ~1) | (rows.label != largest), return_counts=True)  # 1 is rare
        homes = (marked >> 1) % parts
        return ((home, 0, (marked[homes == home], counts[homes == home])) for home in distinct(homes).tolist())

    def count(_: int, tallies: Iterator[tuple[np.ndarray, np.ndarray]]) -> list[_Repeats]:
        marked, counts = map(np.concatenate, zip(*tallies, strict=True))
        order = np.argsort(marked)
        starts = np.flatnonzero(run_starts(marked[order] >> 1))
        rare = np.add.reduceat((counts * (marked & 1))[order], starts)
        sizes = np.add.reduceat(counts[order], starts)
        common = sizes - rare
        return [_Repeats(rare[sizes > 1].sum(), rare[common > 0].sum(), sizes[sizes >= CROWD_ROWS].sum())]

    return data.rows.flat_map(send).shuffle(parts, count).reduce(operator.add)


def _copy_hashes(blocks: Iterator[Rows]) -> Iterator[tuple[Rows, np.ndarray]]:
    """Yields each block with a hash of each row's values and of its number among the rows that have those values."""
    earlier = (np.empty(0, np.int64), np.empty(0, np.int64))
    for rows in blocks:
        fields = (rows.score, rows.weight, rows.time, rows.group, rows.parts, rows.costs)
        others = np.column_stack([field for field in fields if field is not None])
        values = hash_values(others, mix(rows.content, rows.class_numbers))
        order = np.argsort(values)
        values = values[order]
        known, counts = earlier
        places = np.searchsorted(known, values)
        before = np.append(counts, 0)[places] * (np.append(known, 0)[places] == values)
        yield rows[order], mix(values, before + repeat_numbers(values))
        earlier = add_tallies(earlier, np.unique(values, return_counts=True))
