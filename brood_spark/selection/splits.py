"""Splits. A row's part follows from its own values and a few exact cuts, so a retry cannot move it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.hashing import mix, unit
from brood_spark.core.ranks import select
from brood_spark.core.rows import Rows
from brood_spark.core.settings import Settings
from brood_spark.errors import InputError
from brood_spark.features.dataset import Dataset

TRAIN, VALID, TEST, UNUSED = range(4)
PARTS = ("train", "valid", "test")

Mark = Callable[[Rows], np.ndarray]


@dataclass(frozen=True)
class Fold:
    mark: Mark
    cuts: np.ndarray  # between chunks of marks
    table: np.ndarray  # each chunk's part
    gap: float = 0.0
    pinned: np.ndarray = field(default_factory=lambda: np.empty(0))  # marks that `rare_cuts` place instead
    rare_cuts: np.ndarray = field(default_factory=lambda: np.empty(0))

    def parts(self, rows: Rows) -> np.ndarray:
        marks = self.mark(rows)
        chunks, pinned = _chunks(self.cuts, marks), np.isin(marks, self.pinned)
        chunks[pinned] = _chunks(self.rare_cuts, marks[pinned])
        parts = self.table[chunks]
        if self.gap:
            parts[(parts < TEST) & (self.table[_chunks(self.cuts, marks + self.gap)] != parts)] = UNUSED
        return parts

    def only(self, rows: Blocks[Rows], part: int) -> Blocks[Rows]:
        return rows.map(lambda block: block[self.parts(block) == part])


def _chunks(cuts: np.ndarray, marks: np.ndarray) -> np.ndarray:
    return np.searchsorted(cuts, marks, side="right")


def one_split(data: Dataset, settings: Settings) -> Fold:
    valid, test = settings.split.valid, settings.split.test
    return _cut(data, settings, [1 - valid - test, 1 - test], [[TRAIN, VALID, TEST]], repeat=0)[0]


def cross_validation(data: Dataset, settings: Settings) -> list[Fold]:
    """Each fold tests one chunk and tunes on the next. In time, it trains on all that came before those."""
    count, valid = settings.compare.folds, VALID if settings.compare.validation else TRAIN
    if settings.split_column:
        return [_by_column(i, valid) for i in range(len(settings.split_column))]
    if settings.time:
        tables = [[TRAIN] * (i + 1) + [valid, TEST] + [UNUSED] * (count - i - 1) for i in range(count)]
    else:
        tables = [np.roll([TEST, valid] + [TRAIN] * (count - 2), i).tolist() for i in range(count)]
    shares = (np.arange(1, len(tables[0])) / len(tables[0])).tolist()
    repeats = range(1 if settings.time else settings.compare.repeats)
    return [fold for repeat in repeats for fold in _cut(data, settings, shares, tables, repeat)]


def _by_column(column: int, valid: int = VALID) -> Fold:
    return Fold(lambda rows: rows.marks[:, column], np.arange(1, 4), np.array([TRAIN, valid, TEST, UNUSED]))


def _cut(data: Dataset, settings: Settings, shares: list[float], tables: list[list[int]], repeat: int) -> list[Fold]:
    if settings.split_column:
        return [_by_column(0)]
    seed, by_time, by_group = settings.seed, bool(settings.time), bool(settings.group)

    def mark(rows: Rows) -> np.ndarray:
        if by_time:
            return rows.marks[:, 0]
        return unit(mix(seed, repeat, rows.marks[:, 0].astype(np.int64) if by_group else rows.content))

    def ranks(size: int) -> list[int]:
        return [min(round(share * size), size - 1) for share in shares]

    if by_time or by_group:
        cuts = np.array(select(data.rows, lambda rows: [mark(rows)], [ranks(data.size)])[0])
        return [Fold(mark, cuts, np.array(table), settings.split.gap if by_time else 0.0) for table in tables]

    # Each class has its own cuts. Where those disagree, a rare row takes its equals in the other class along.
    largest, size = int(data.counts.argmax()), int(data.counts.max())

    def strata(rows: Rows) -> list[np.ndarray]:
        marks = mark(rows)
        return [marks[rows.label == largest], marks[rows.label != largest]]

    cuts, rare_cuts = np.array(select(data.rows, strata, [ranks(size), ranks(data.size - size)]))

    def disputed(rows: Rows) -> np.ndarray:
        marks = strata(rows)[1]
        return np.unique(marks[_chunks(cuts, marks) != _chunks(rare_cuts, marks)])

    pinned = data.rows.map(disputed).reduce(np.union1d)
    return [Fold(mark, cuts, np.array(table), 0.0, pinned, rare_cuts) for table in tables]


def part_counts(data: Dataset, folds: list[Fold], needed: tuple[int, ...]) -> np.ndarray:
    """(folds, parts, classes). Refuses a split in which a needed part lacks two classes."""
    classes = len(data.classes)

    def count(rows: Rows) -> np.ndarray:
        return np.stack([np.bincount(fold.parts(rows) * classes + rows.label, minlength=4 * classes) for fold in folds])

    counts = data.rows.map(count).reduce(np.add).reshape(len(folds), 4, classes)
    for fold, part in np.argwhere(np.count_nonzero(counts, axis=2) < 2):
        if part in needed:
            held = dict(zip(data.classes, counts[fold, part].tolist(), strict=True))
            raise InputError(
                f"The {PARTS[part]} rows{f' of fold {fold}' if len(folds) > 1 else ''} need two classes, and their "
                f"counts are {held}. Use more rows of the rare class, or another split (rows with equal "
                "features, group or time stay on one side)."
            )
    return counts


def overlap(data: Dataset, fold: Fold) -> int:
    """How many test rows have the very features of a training row."""
    parts = data.size // 2_000_000 + 1

    def send(rows: Rows) -> Iterator[tuple[int, int, np.ndarray]]:
        marked, target = np.column_stack([rows.content, fold.parts(rows)]), rows.content % parts
        return ((int(part), 0, marked[target == part]) for part in np.unique(target))

    def count(part: int, pieces: Iterator[np.ndarray]) -> list[int]:
        content, where = np.vstack(list(pieces)).T
        return [int(np.isin(content[where == TEST], content[where == TRAIN]).sum())]

    return sum(data.rows.flat_map(send).shuffle(parts, count).collect())
