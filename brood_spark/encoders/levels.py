"""The two ways to encode one categorical: XGBoost's native codes, and weights of evidence."""

from dataclasses import dataclass

import numpy as np

from brood_spark.core.rows import NULL_LEVEL
from brood_spark.encoders.column import NATIVE_LEVELS, Column, LevelColumn, TrainingRows, table_size
from brood_spark.encoders.folds import RandomFolds

LARGE_LEVEL = 50  # rows
LARGE_LEVEL_EVENTS = 15  # the rows of the rarer class that a level of its size is expected to hold


@dataclass(frozen=True)
class NativeCodes(LevelColumn):
    """Numbers the levels that training held from 0, for XGBoost's categorical splits. The others are missing."""

    kind = "code"
    is_categorical = True


@dataclass(frozen=True)
class Evidence(LevelColumn):
    """The weight of evidence of a level: its log-odds of an event, less those of all rows."""

    kind = "woe"


def shrunk_woe(counts: np.ndarray) -> np.ndarray:
    """Computes weights of evidence from counts (levels, 2) of non-events and events.

    A prior at the overall odds, worth one row of the rarer class, keeps a rare level near 0.
    """
    totals = counts.sum(axis=0) + 1
    shares = np.log1p(counts / totals * min(totals.min(), totals.sum() / 10))
    return shares[:, 1] - shares[:, 0]


def visible_woe(counts: np.ndarray, training: TrainingRows) -> np.ndarray:
    """Turns counts (folds, levels, 2) into the weights of evidence that the training rows of each fold read."""
    fold_tables = np.stack(list(map(shrunk_woe, training.folds.visible(counts))))
    if not isinstance(training.folds, RandomFolds):
        return fold_tables
    # A level's weight is lowest in the fold that holds its positives, and learners find that out where the level is
    # large, or where they have little else to split on. One weight for all folds shows a row less of its label.
    total = counts.sum(axis=0)
    rows = total.sum(axis=1)
    large = training.coarse & (rows >= LARGE_LEVEL)
    if training.for_auto and not training.folds.by_group:
        large |= rows * total.sum(axis=0).min() >= LARGE_LEVEL_EVENTS * rows.sum()
    return np.where(large, shrunk_woe(total), fold_tables)


def encode_levels(training: TrainingRows, native: bool) -> tuple[Column, ...]:
    """Fits a column for each categorical. With `native`, those with few levels keep their codes."""
    schema = training.schema
    sizes = [table_size(schema, column) for column in range(len(schema.categorical))]
    columns: list[Column] = []
    for column, counts in enumerate(training.level_counts(lambda rows: rows.levels, sizes)):
        name = schema.categorical[column]
        total = counts.sum(axis=0)
        seen = total.any(axis=1) & (np.arange(len(total)) != NULL_LEVEL)
        if native and seen.sum() <= NATIVE_LEVELS:
            columns.append(NativeCodes(name, column, np.where(seen, np.cumsum(seen) - 1, np.nan)))
        else:
            columns.append(Evidence(f"{name}_woe", column, shrunk_woe(total), visible_woe(counts, training)))
    return tuple(columns)
