"""How common each level of a many-level categorical is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from brood_spark.encoders.column import Column, LevelColumn, TrainingRows, many_levelled, table_size
from brood_spark.encoders.folds import Folds


@dataclass(frozen=True)
class LevelCount(LevelColumn):
    """The number of training rows that have a level."""

    kind = "count"

    @classmethod
    def derive(cls, training: TrainingRows) -> Sequence[Column]:
        schema = training.schema
        columns = many_levelled(schema)
        sizes = [table_size(schema, column) for column in columns]
        counted = training.level_counts(lambda rows: rows.levels[:, columns], sizes)
        derived = []
        for column, counts in zip(columns, counted, strict=True):
            name = f"{schema.categorical[column]}_count"
            total = counts.sum(axis=(0, 2)).astype(float)
            derived.append(cls(name, column, total, visible_counts(counts, training.folds)))
        return derived


def visible_counts(counts: np.ndarray, folds: Folds) -> np.ndarray:
    """Turns counts (folds, levels, 2) into the rows of each level that each fold may see, scaled up to all rows."""
    visible = folds.visible(counts.sum(axis=2).astype(float))
    visible_rows = visible.sum(axis=1, keepdims=True)
    return visible * counts.sum() / np.where(visible_rows > 0, visible_rows, np.nan)
