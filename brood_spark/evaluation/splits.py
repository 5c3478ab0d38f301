"""Splits. A row's part follows from its own values and a few exact cuts, so a retry cannot move it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.hashing import mix, unit
from brood_spark.core.rows import Rows
from brood_spark.core.settings import Settings
from brood_spark.errors import InputError
from brood_spark.evaluation.cuts import Chunks, at_random, in_order
from brood_spark.inputs.dataset import Dataset
from brood_spark.tables.profile import PARTS

TRAIN, VALID, TEST, UNUSED = range(4)
FARTHEST = 0.15  # of all rows, by which a chunk may miss its share
INNER_SALT = 1 << 20  # tells the hashes of `auto`'s folds from those of any repeat


@dataclass(frozen=True)
class Fold:
    chunks: Chunks
    table: np.ndarray  # each chunk's part
    gap: float = 0.0

    def parts(self, rows: Rows) -> np.ndarray:
        marks = self.chunks.mark(rows)
        parts = self.table[self.chunks.of(marks)]
        if self.gap:
            parts[(parts < TEST) & (self.table[self.chunks.of(marks + self.gap)] != parts)] = UNUSED
        return parts

    def only(self, rows: Blocks[Rows], *parts: int) -> Blocks[Rows]:
        return rows.map(lambda block: block[np.isin(self.parts(block), parts)])


def marks_of(rows: Rows, column: int = 0) -> np.ndarray:
    assert rows.marks is not None
    return rows.marks[:, column]


def groups_of(marks: np.ndarray, content: np.ndarray) -> np.ndarray:
    """int64. A row without a group is a group of its own, with the rows that equal it."""
    return np.where(np.isnan(marks), content, np.nan_to_num(marks).astype(np.int64))


def one_split(data: Dataset, settings: Settings) -> Fold:
    if settings.split_column:
        return _by_column(0)
    valid = settings.split.valid
    test = settings.split.test
    return _checked(data, settings, [1 - valid - test, valid, test], [[TRAIN, VALID, TEST]], repeat=0)[0]


def cross_validation(data: Dataset, settings: Settings) -> list[Fold]:
    """Each fold tests one chunk and tunes on the next. In time, it trains on all that came before those."""
    count = settings.compare.folds
    valid = VALID if settings.compare.validation else TRAIN
    if settings.split_column:
        return [_by_column(i, valid) for i in range(len(settings.split_column))]
    if settings.time:
        tables = [[TRAIN] * (i + 1) + [valid, TEST] + [UNUSED] * (count - i - 1) for i in range(count)]
    else:
        tables = [np.roll([TEST, valid] + [TRAIN] * (count - 2), i).tolist() for i in range(count)]
    shares = [1 / len(tables[0])] * len(tables[0])
    repeats = range(1 if settings.time else settings.compare.repeats)
    return [fold for repeat in repeats for fold in _checked(data, settings, shares, tables, repeat)]


def inner_folds(data: Dataset, settings: Settings, count: int) -> list[Fold]:
    """Each holds out one chunk as its validation rows. In time there are three, over the later half of the rows."""
    if settings.time:
        shares = [0.55, 0.15, 0.15, 0.15]
        tables = [[TRAIN] * (i + 1) + [VALID] + [UNUSED] * (2 - i) for i in range(3)]
    else:
        shares = [1 / count] * count
        tables = [np.roll([VALID] + [TRAIN] * (count - 1), i).tolist() for i in range(count)]
    return _folds(_chunks(data, settings, shares, INNER_SALT)[0], tables, settings)


def _by_column(column: int, valid: int = VALID) -> Fold:
    return Fold(Chunks(lambda rows: marks_of(rows, column), np.arange(1, 4)), np.array([TRAIN, valid, TEST, UNUSED]))


def _folds(chunks: Chunks, tables: list[list[int]], settings: Settings) -> list[Fold]:
    return [Fold(chunks, np.array(table), settings.split.gap if settings.time else 0.0) for table in tables]


def _chunks(data: Dataset, settings: Settings, shares: Sequence[float], repeat: int) -> tuple[Chunks, np.ndarray]:
    wanted = np.array(shares)
    seed = settings.seed
    if settings.time:
        return in_order(data.rows, marks_of, data.size, wanted)
    if settings.group:

        def by_group(rows: Rows) -> np.ndarray:
            return unit(mix(seed, repeat, groups_of(marks_of(rows), rows.content)))

        return at_random(data.rows, by_group, lambda rows: np.zeros(len(rows), int), np.array([data.size]), wanted)
    largest = int(data.counts.argmax())
    sizes = np.array([data.counts.max(), data.size - data.counts.max()])
    return at_random(
        data.rows, lambda rows: unit(mix(seed, repeat, rows.content)), lambda rows: rows.label != largest, sizes, wanted
    )


def _checked(
    data: Dataset, settings: Settings, shares: list[float], tables: list[list[int]], repeat: int
) -> list[Fold]:
    chunks, found = _chunks(data, settings, shares, repeat)
    if np.abs(found - shares).max() > FARTHEST:
        cause = "too many rows have the same features"
        if column := settings.time or settings.group:
            cause = f"too many rows have the same {column!r}"
        wanted, best = ("/".join(f"{100 * share:.0f}" for share in values) for values in (shares, found))
        raise InputError(
            f"The rows cannot be split {wanted}: {cause}, and must stay on one side. The nearest split is {best}. "
            "Ask for that with split.valid and split.test (or compare.folds), or give a --split-column."
        )
    return _folds(chunks, tables, settings)


def part_counts(data: Dataset, folds: list[Fold], needed: tuple[int, ...] = ()) -> np.ndarray:
    """(folds, parts, classes). Refuses a split in which a needed part lacks two classes that have any weight."""
    classes = len(data.classes)

    def count(rows: Rows) -> np.ndarray:
        cells = [fold.parts(rows) * classes + rows.label for fold in folds]
        return np.array(
            [[np.bincount(found, flags, 4 * classes) for found in cells] for flags in (None, rows.weights > 0)]
        )

    counts, weighty = data.rows.map(count).reduce(np.add).astype(np.int64).reshape(2, len(folds), 4, classes)
    for fold, part in np.argwhere(np.count_nonzero(weighty, axis=2) < 2):
        if part in needed:
            held = dict(zip(data.classes, weighty[fold, part].tolist(), strict=True))
            raise InputError(
                f"The {PARTS[part]} rows{f' of fold {fold}' if len(folds) > 1 else ''} need two classes, and their "
                f"counts are {held}{' without the rows of weight 0' * bool((counts != weighty).any())}. Use more rows "
                "of the rare class, or another split (rows with equal features, group or time stay on one side)."
            )
    return counts


def time_spans(data: Dataset, fold: Fold) -> np.ndarray:
    """(parts, 2): the first and the last time in each."""

    def spans(rows: Rows) -> np.ndarray:
        ends = np.full((4, 2), np.inf)
        np.minimum.at(ends, fold.parts(rows), np.outer(marks_of(rows), [1, -1]))
        return ends

    return data.rows.map(spans).reduce(np.minimum) * [1, -1]


def overlap(data: Dataset, fold: Fold) -> int:
    """How many test rows have the very features of a training row."""
    parts = data.size // 2_000_000 + 1

    def send(rows: Rows) -> Iterator[tuple[int, int, np.ndarray]]:
        marked = np.column_stack([rows.content, fold.parts(rows)])
        homes = rows.content % parts
        return ((int(part), 0, marked[homes == part]) for part in np.unique(homes))

    def count(part: int, pieces: Iterator[np.ndarray]) -> list[int]:
        content, where = np.vstack(list(pieces)).T
        return [int(np.isin(content[where == TEST], content[where == TRAIN]).sum())]

    return sum(data.rows.flat_map(send).shuffle(parts, count).collect())
