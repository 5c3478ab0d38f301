"""The pilot model behind `hard_negatives`: a few trees that tell which rows look like the smallest class."""

from dataclasses import dataclass

import numpy as np
import xgboost as xgb

from brood_spark.core.hashing import mix
from brood_spark.core.rows import Rows
from brood_spark.core.settings import Settings, steps_of
from brood_spark.core.survey import lowest, sample_rows
from brood_spark.encoders.encoder import Encoder
from brood_spark.sampling.table import Table
from brood_spark.sampling.undersample import Pilot

TREES = 30
PARAMETERS = {"objective": "binary:logistic", "max_depth": 4, "learning_rate": 0.3, "nthread": 1}


@dataclass(frozen=True)
class _Scores:
    encoder: Encoder
    boosters: tuple[xgb.Booster, ...]  # for the rows of each half, the one that was fitted to the other

    def __call__(self, rows: Rows) -> np.ndarray:
        scores = np.empty(len(rows))
        matrix = self.encoder.matrix(rows, training=True)
        halves = _halves(rows)
        for half in np.unique(halves):
            scores[halves == half] = self.boosters[half].inplace_predict(matrix[halves == half])
        return scores


def pilot_scores(table: Table, encoder: Encoder, settings: Settings) -> Pilot | None:
    """What `resample` takes as its `pilot`; None for a method that needs none.

    It is fitted to a bounded sample, in which the smallest class and the rest weigh the same. No row is scored
    by trees that saw it.
    """
    if "hard_negatives" not in steps_of(settings.method):
        return None
    smallest = table.smallest
    size = sample_rows(len(encoder.matrix_types()))

    def drawn(rows: Rows) -> Rows:
        rare = rows.label == smallest
        return Rows.concat(lowest(rows[side], Rows.identity, size) for side in (rare, ~rare))

    rows = table.rows.map(drawn).reduce(lambda a, b: drawn(Rows.concat([a, b])))
    rare = rows.label == smallest
    weights = np.where(rare, max((~rare).sum(), 1) / rare.sum(), 1.0)
    matrix = encoder.matrix(rows, training=True)

    def fitted(unseen: int) -> xgb.Booster:
        seen = weights * (_halves(rows) != unseen)
        data = xgb.DMatrix(matrix, rare, weight=seen, feature_types=encoder.matrix_types(), enable_categorical=True)
        with xgb.config_context(verbosity=0):
            return xgb.train({**PARAMETERS, "base_score": 0.5}, data, TREES)

    return _Scores(encoder, (fitted(0), fitted(1)))


def _halves(rows: Rows) -> np.ndarray:
    return mix(rows.content, 2) % 2
