"""How common each level of a many-level categorical is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from brood_spark.encoders.column import Column, LevelColumn, TrainingRows, many_levelled, table_size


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
            by_fold = counts.sum(axis=2).astype(float)
            visible = training.folds.visible(by_fold)
            visible_rows = visible.sum(axis=1, keepdims=True)
            scaled = visible * by_fold.sum() / np.where(visible_rows > 0, visible_rows, np.nan)
            derived.append(cls(f"{schema.categorical[column]}_count", column, by_fold.sum(axis=0), scaled))
        return derived
