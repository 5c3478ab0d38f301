"""Ranks a log's features with a small pilot model, which sees none of the later rows that a test may take."""

import numpy as np
import xgboost as xgb

from brood_spark.core.rows import Rows
from brood_spark.core.survey import lowest, sample_rows
from brood_spark.inputs.dataset import Dataset
from brood_spark.inputs.holdout import time_quantiles

EARLY_SHARE = 0.5
TREES = 30
PARAMETERS = {"objective": "binary:logistic", "max_depth": 3, "min_child_weight": 5, "nthread": 1}


def ranked_features(data: Dataset) -> list[str]:
    """Lists the features by their total gain, the highest first. The rows have a time and two classes."""
    (end,) = time_quantiles(data.rows, np.array([EARLY_SHARE]))
    size = sample_rows(len(data.schema.names))

    def thinned(rows: Rows) -> Rows:
        early = rows.time <= end
        return Rows.concat(lowest(rows[early & (rows.label == label)], Rows.lots, size) for label in (0, 1))

    rows = data.rows.map(thinned).reduce(lambda a, b: thinned(Rows.concat([a, b])))
    matrix = np.hstack([rows.x.clip(-1e37, 1e37), rows.levels])  # codes as numbers, so many levels gain no advantage
    gains = xgb.train(PARAMETERS, xgb.DMatrix(matrix, rows.label, nthread=1), TREES).get_score(
        importance_type="total_gain"
    )
    order = sorted(range(matrix.shape[1]), key=lambda place: -float(gains.get(f"f{place}", 0.0)))  # type: ignore[arg-type]
    return [data.schema.names[place] for place in order]
