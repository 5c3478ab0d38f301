"""Splits. A row's part follows from its own values and a few exact cuts, so a retry cannot move it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.hashing import mix, unit
from brood_spark.core.rows import Rows, distinct, is_among
from brood_spark.core.settings import Settings
from brood_spark.errors import InputError
from brood_spark.evaluation.cuts import Chunks, at_random, in_order
from brood_spark.evaluation.delayed import delayed_cuts
from brood_spark.evaluation.group_homes import GroupHomes
from brood_spark.inputs.dataset import Dataset
from brood_spark.inputs.holdout import TIMED_ROWS, time_quantiles
from brood_spark.tables.profile import PARTS

TRAIN, VALID, TEST, UNUSED = range(4)
FARTHEST = 0.15  # of all rows, by which a chunk may miss its share
INNER_SALT = 1 << 20  # tells the hashes of `auto`'s folds from those of any repeat


@dataclass(frozen=True)
class Fold:
    """One assignment of the rows to training, validation and test."""

    chunks: Chunks
    table: np.ndarray  # each chunk's part
    gap: float = 0.0  # in time: the rows this close before a cut are unused
    homes: GroupHomes | None = None  # with both a time and groups

    def parts(self, rows: Rows) -> np.ndarray:
        keys = self.chunks.key(rows)
        parts = self.table[self.chunks.of(keys)]
        if self.gap:
            before_a_cut = (parts == TRAIN) | ((parts == VALID) & (TEST in self.table))
            parts[before_a_cut & (self.table[self.chunks.of(keys + self.gap)] != parts)] = UNUSED
        if self.homes:
            parts[self.homes.strays(rows, parts)] = UNUSED
        return parts

    def only(self, rows: Blocks[Rows], *parts: int) -> Blocks[Rows]:
        return rows.map(lambda block: block[np.isin(self.parts(block), parts)])


def _times(rows: Rows) -> np.ndarray:
    assert rows.time is not None
    return rows.time


def one_split(data: Dataset, settings: Settings) -> Fold:
    """Makes the split of `train` and `resample`."""
    if settings.split_column:
        return _by_column(0)
    valid = settings.split.valid
    test = settings.split.test
    if settings.label_delay:
        return _delayed(data, settings, [[1 - valid - test, valid, test]], [TRAIN, VALID, TEST])[0]
    return _checked(data, settings, [1 - valid - test, valid, test], [[TRAIN, VALID, TEST]], repeat=0)[0]


def validation_split(data: Dataset, settings: Settings) -> Fold:
    """Makes a split that has no test rows."""
    return _checked(data, settings, [1 - settings.split.valid, settings.split.valid], [[TRAIN, VALID]], repeat=0)[0]


def cross_validation(data: Dataset, settings: Settings) -> list[Fold]:
    """Makes folds that each test one chunk and tune on the next. In time, each trains on all that came before."""
    count = settings.compare.folds
    valid = VALID if settings.compare.validation else TRAIN
    if settings.split_column:
        return [_by_column(i, valid) for i in range(len(settings.split_column))]
    if settings.label_delay:
        by_fold = [np.array([i + 1, 1, 1]) / (count + 2) for i in range(count)]
        return _delayed(data, settings, [shares.tolist() for shares in by_fold], [TRAIN, valid, TEST])
    if settings.time:
        tables = [[TRAIN] * (i + 1) + [valid, TEST] + [UNUSED] * (count - i - 1) for i in range(count)]
    else:
        tables = [np.roll([TEST, valid] + [TRAIN] * (count - 2), i).tolist() for i in range(count)]
    shares = [1 / len(tables[0])] * len(tables[0])
    repeats = range(1 if settings.time else settings.compare.repeats)
    return [fold for repeat in repeats for fold in _checked(data, settings, shares, tables, repeat)]


def inner_folds(data: Dataset, settings: Settings, count: int) -> list[Fold]:
    """Makes `auto`'s folds, which each validate on one chunk. In time there are three, in the later half."""
    if settings.time:
        shares = [0.55, 0.15, 0.15, 0.15]
        tables = [[TRAIN] * (i + 1) + [VALID] + [UNUSED] * (2 - i) for i in range(3)]
    else:
        shares = [1 / count] * count
        tables = [np.roll([VALID] + [TRAIN] * (count - 1), i).tolist() for i in range(count)]
    return _folds(_chunks(data, settings, shares, INNER_SALT)[0], tables, settings)


def _by_column(column: int, valid: int = VALID) -> Fold:
    def named_parts(rows: Rows) -> np.ndarray:
        assert rows.parts is not None
        return rows.parts[:, column]

    return Fold(Chunks(named_parts, np.arange(1, 4)), np.array([TRAIN, valid, TEST, UNUSED]))


def _folds(chunks: Chunks, tables: list[list[int]], settings: Settings) -> list[Fold]:
    return [Fold(chunks, np.array(table), settings.split.gap if settings.time else 0.0) for table in tables]


def _chunks(data: Dataset, settings: Settings, shares: Sequence[float], repeat: int) -> tuple[Chunks, np.ndarray]:
    wanted = np.array(shares)
    seed = settings.seed
    if settings.time:
        return in_order(data.rows, _times, data.size, wanted)
    if settings.group:

        def by_group(rows: Rows) -> np.ndarray:
            return unit(mix(seed, repeat, rows.groups))

        return at_random(data.rows, by_group, lambda rows: np.zeros(len(rows), int), np.array([data.size]), wanted)

    def by_record(rows: Rows) -> np.ndarray:
        return unit(mix(seed, repeat, rows.records))

    if classes := len(data.all_classes):
        sizes = data.rows.map(lambda rows: np.bincount(rows.class_numbers, minlength=classes)).reduce(np.add)
        strata = np.argsort(np.argsort(-sizes, kind="stable"))
        return at_random(data.rows, by_record, lambda rows: strata[rows.class_numbers], -np.sort(-sizes), wanted)
    largest = int(data.counts.argmax())
    sizes = np.array([data.counts.max(), data.size - data.counts.max()])
    return at_random(data.rows, by_record, lambda rows: rows.label != largest, sizes, wanted)


def _checked(
    data: Dataset, settings: Settings, shares: list[float], tables: list[list[int]], repeat: int
) -> list[Fold]:
    chunks, actual = _chunks(data, settings, shares, repeat)
    if np.abs(actual - shares).max() > FARTHEST:
        cause = "too many rows have the same features"
        if column := settings.time or settings.group:
            cause = f"too many rows have the same {column!r}"
        wanted, best = ("/".join(f"{100 * share:.0f}" for share in values) for values in (shares, actual))
        raise InputError(
            f"The rows cannot be split {wanted}: {cause}, and must stay on one side. The nearest split is {best}. "
            "Ask for that with split.valid and split.test (or compare.folds), or give a --split-column."
        )
    folds = _folds(chunks, tables, settings)
    if not (settings.time and settings.group):
        return folds
    return [_with_groups_apart(data, fold, shares, settings.seed) for fold in folds]


def _delayed(data: Dataset, settings: Settings, by_fold: list[list[float]], table: list[int]) -> list[Fold]:
    """Makes folds whose parts lie a label delay apart. Each fold's shares add up to its share of the oldest rows."""
    times = time_quantiles(data.rows, np.linspace(0, 1, TIMED_ROWS))
    folds = []
    for shares in by_fold:
        end = round(sum(shares) * len(times))
        cuts = delayed_cuts(times[:end], (np.array(shares) / sum(shares)).tolist(), settings.split.gap)
        chunks = Chunks(
            _times, np.array([*cuts, max(times[end], np.nextafter(cuts[-1], np.inf)) if end < len(times) else np.inf])
        )
        fold = Fold(chunks, np.array([*table, UNUSED]), settings.split.gap)
        folds.append(_with_groups_apart(data, fold, [*shares, 0.0], settings.seed) if settings.group else fold)
    return folds


def _with_groups_apart(data: Dataset, fold: Fold, shares: list[float], seed: int) -> Fold:
    part_shares = np.bincount(fold.table, shares, UNUSED)[:UNUSED].tolist()
    return replace(fold, homes=GroupHomes.of(data.rows, fold.parts, part_shares, seed))


def part_counts(data: Dataset, folds: list[Fold], needed: tuple[int, ...] = ()) -> np.ndarray:
    """Counts the rows (folds, parts, classes), and refuses a split in which a needed part lacks two classes."""
    classes = len(data.classes)

    def count(rows: Rows) -> np.ndarray:
        cells = [fold.parts(rows) * classes + rows.label for fold in folds]
        return np.array(
            [[np.bincount(of_fold, flags, 4 * classes) for of_fold in cells] for flags in (None, rows.weights > 0)]
        )

    counts, weighty = data.rows.map(count).reduce(np.add).astype(np.int64).reshape(2, len(folds), 4, classes)
    for fold, part in np.argwhere(np.count_nonzero(weighty, axis=2) < 2):
        if part in needed and folds[fold].gap and not counts[fold, part].any():
            raise InputError(
                f"The gap before each cut (split.gap or --label-delay, here {folds[fold].gap:g}) leaves no "
                f"{PARTS[part]} rows. Shorten it, or give a longer log."
            )
        if part in needed:
            held = dict(zip(data.classes, weighty[fold, part].tolist(), strict=True))
            raise InputError(
                f"The {PARTS[part]} rows{f' of fold {fold}' if len(folds) > 1 else ''} need two classes, and their "
                f"counts are {held}{' without the rows of weight 0' * bool((counts != weighty).any())}. Use more rows "
                "of the rare class, or another split (rows with equal features, group or time stay on one side)."
            )
    if data.all_classes and needed:
        _refuse_missing_classes(data, folds[0], needed)
    return counts


def _refuse_missing_classes(data: Dataset, fold: Fold, needed: tuple[int, ...]) -> None:
    classes = len(data.all_classes)

    def count(rows: Rows) -> np.ndarray:
        return np.bincount(fold.parts(rows) * classes + rows.class_numbers, rows.weights > 0, 4 * classes)

    for part, number in np.argwhere(data.rows.map(count).reduce(np.add).reshape(4, classes) == 0):
        if part in needed and part != TEST:
            raise InputError(
                f"The {PARTS[part]} rows hold no row of the class {data.all_classes[number]!r}, which is too small or "
                "too uneven to split. Merge it with another, or choose another split."
            )


def time_spans(data: Dataset, fold: Fold) -> np.ndarray:
    """Finds the first and the last time in each part, (parts, 2)."""

    def spans(rows: Rows) -> np.ndarray:
        parts = fold.parts(rows)
        by_part = (_times(rows)[parts == part] for part in range(4))
        return np.array([[times.min(initial=np.inf), -times.max(initial=-np.inf)] for times in by_part])

    return data.rows.map(spans).reduce(np.minimum) * [1, -1]


def overlap(data: Dataset, fold: Fold) -> int:
    """Counts the test rows that have the very features of a training row."""
    parts = data.size // 2_000_000 + 1

    def send(rows: Rows) -> Iterator[tuple[int, int, list[np.ndarray]]]:
        where = fold.parts(rows)
        sides = [rows.content[where == part] for part in (TRAIN, TEST)]
        homes = [content % parts for content in sides]
        for part in distinct(np.concatenate(homes)).tolist():
            yield part, 0, [content[home == part] for content, home in zip(sides, homes, strict=True)]

    def count(part: int, pieces: Iterator[list[np.ndarray]]) -> list[int]:
        training, test = (np.sort(np.concatenate(side)) for side in zip(*pieces, strict=True))
        return [int(is_among(test, training).sum())]

    return sum(data.rows.flat_map(send).shuffle(parts, count).collect())
