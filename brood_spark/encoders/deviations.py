"""What trees cannot work out for a column of many levels: how common a level is, and what is usual for it."""

import itertools
from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.hashing import mix
from brood_spark.core.ranks import add_tallies
from brood_spark.core.rows import BLOCK_VALUES, Rows
from brood_spark.core.survey import lowest
from brood_spark.encoders.encoder import FOLDS, Encoder, Logs, Lookup, inner_fold
from brood_spark.encoders.fitting import NATIVE_LEVELS, level_counts
from brood_spark.tables.schema import Schema

DEVIATIONS = 10  # at most, and as many of ratios
CATEGORICALS = 8  # those with the most levels
LEAST_EXPLAINED = 0.1  # of a number's variance by the level, for its deviation to be worth a column
LEAST_CORRELATION = 0.5  # of two numbers within the levels, for their ratio to be
FIXED_POINT = 2.0**24  # sums of whole numbers do not depend on their order
SAMPLED_ROWS = 50_000


def many_levelled(schema: Schema) -> list[int]:
    columns = [column for column, levels in enumerate(schema.levels) if len(levels) > NATIVE_LEVELS]
    return sorted(columns, key=lambda column: -len(schema.levels[column]))[:CATEGORICALS]


def with_derived(encoder: Encoder, rows: Blocks[Rows], schema: Schema, spared: Collection[int] = ()) -> Encoder:
    """Of training rows, where class 0 is the usual one. No deviation reads a numeric feature among `spared`."""
    if not (columns := many_levelled(schema)):
        return encoder
    sizes = [len(schema.levels[column]) + 2 for column in columns]
    lookups = []
    counted = level_counts(rows, lambda block: block.levels[:, columns], sizes, np.zeros(2, bool))
    for column, counts in zip(columns, counted, strict=True):
        by_fold = counts.sum(axis=2).astype(float)
        total = by_fold.sum(axis=0)
        out_of_fold = (total - by_fold) * FOLDS / (FOLDS - 1)
        lookups.append(Lookup(f"{schema.categorical[column]}_count", "count", column, total, out_of_fold))
    usual = rows.map(lambda block: block[block.label == 0])
    numbers = [number for number in range(len(schema.numeric)) if number not in spared]
    chosen = _promising(usual, columns, numbers) if numbers else []
    return replace(encoder, late=(*encoder.late, *lookups, *_deviations(usual, chosen, schema)))


def _promising(rows: Blocks[Rows], columns: list[int], numbers: list[int]) -> list[tuple[int, Logs]]:
    """The pairs of a categorical and a number, or a ratio, whose level says most about it."""
    size = min(SAMPLED_ROWS, BLOCK_VALUES // len(numbers))

    def thinned(block: Rows) -> Rows:
        return lowest(block, lambda block: mix(block.content), size)

    drawn = rows.map(thinned).reduce(lambda a, b: thinned(Rows.concat([a, b])))
    logs = [Logs((number,), (_unit(drawn.x[:, number]),)) for number in numbers]
    values = np.column_stack([log(drawn.x) for log in logs])
    values -= np.nansum(values, axis=0) / np.maximum((~np.isnan(values)).sum(axis=0), 1)
    values = np.nan_to_num(values)
    singles = []
    ratios = []
    for column in columns:
        residuals, shared = _residuals(values, drawn.levels[:, column])
        if shared.sum() < 100:
            continue
        left = (residuals**2).mean(axis=0)
        explained = 1 - left / np.maximum(values[shared].var(axis=0), 1e-300)
        telling = [
            i for i in np.argsort(-explained, kind="stable") if explained[i] > LEAST_EXPLAINED and left[i] > 1e-9
        ]
        singles += [(explained[i], column, logs[i]) for i in telling[:DEVIATIONS]]
        for i, j in itertools.combinations(telling[:DEVIATIONS], 2):
            if (
                correlation := (residuals[:, i] * residuals[:, j]).mean() / np.sqrt(left[i] * left[j])
            ) > LEAST_CORRELATION:
                ratios.append(
                    (correlation, column, Logs(logs[i].numbers + logs[j].numbers, logs[i].units + logs[j].units))
                )
    best = (sorted(found, key=lambda pair: -pair[0])[:DEVIATIONS] for found in (singles, ratios))
    return [(column, log) for _, column, log in itertools.chain(*best)]


def _unit(values: np.ndarray) -> float:
    sizes = np.abs(values[np.abs(values) > 0])
    return float(np.quantile(sizes, 0.05)) if len(sizes) else 1.0


def _residuals(values: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For the rows that share their level with another: the scatter about its mean, and which rows those are."""
    _, level, counts = np.unique(codes, return_inverse=True, return_counts=True)
    sums = np.zeros((len(counts), values.shape[1]))
    np.add.at(sums, level, values)
    shared = counts[level] > 1
    sizes = counts[level[shared], None]
    return (values[shared] - sums[level[shared]] / sizes) * np.sqrt(sizes / (sizes - 1)), shared


def _deviations(rows: Blocks[Rows], chosen: list[tuple[int, Logs]], schema: Schema) -> Iterator[Lookup]:
    """A training row is measured against the other folds' rows, as a new row is against rows that it is not among."""

    def tallies(block: Rows) -> list[tuple[np.ndarray, np.ndarray]]:
        found = []
        for column, logs in chosen:
            values = logs(block.x)
            present = ~np.isnan(values)
            cells, cell = np.unique((block.levels[:, column] * FOLDS + inner_fold(block))[present], return_inverse=True)
            sums = np.bincount(cell, np.rint(values[present] * FIXED_POINT), len(cells))
            found.append((cells, np.column_stack([np.bincount(cell, minlength=len(cells)), sums]).astype(np.int64)))
        return found

    if not chosen:
        return
    merged = rows.map(tallies).reduce(lambda a, b: list(map(add_tallies, a, b)))
    for (column, logs), (cells, sums) in zip(chosen, merged, strict=True):
        by_fold = np.zeros((FOLDS, len(schema.levels[column]) + 2, 2), np.int64)
        by_fold[cells % FOLDS, cells // FOLDS] = sums
        total = by_fold.sum(axis=0)
        name = f"{' / '.join(schema.numeric[number] for number in logs.numbers)} for {schema.categorical[column]}"
        yield Lookup(name, "deviation", column, _means(total), _means(total - by_fold), logs)


def _means(sums: np.ndarray) -> np.ndarray:
    return sums[..., 1] / FIXED_POINT / np.where(sums[..., 0] > 0, sums[..., 0], np.nan)
