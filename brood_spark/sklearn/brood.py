"""BROOD in memory: its samples."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from brood_spark.core.rows import Rows
from brood_spark.core.settings import Brood, Settings, validated
from brood_spark.errors import InputError
from brood_spark.features.dataset import Dataset
from brood_spark.sampling.methods import Targets, resample
from brood_spark.sampling.table import positive_class
from brood_spark.sklearn.inputs import Inputs, checked, seed_of, stacked

_KEYS = [field.name for field in dataclasses.fields(Brood)]
_Keys: Any = dataclasses.make_dataclass(
    "_Keys", [(key, Any, getattr(Brood, key)) for key in _KEYS], eq=False, repr=False, kw_only=True
)
keywords = dataclasses.dataclass(eq=False, repr=False, kw_only=True)


class Samples(NamedTuple):
    """In output order."""

    X: Any  # an array or a frame, as the input was
    classes: np.ndarray  # these only select the targets; do not train on them
    targets: np.ndarray  # NaN without a positive class
    parents: np.ndarray  # the queries' row numbers
    directions: np.ndarray  # the directions' numbers


@keywords
class BroodEstimator(_Keys, BaseEstimator):
    """Takes the `brood` settings. `score_column` is a column's name, or its place in an array."""

    positive: Any = None
    random_state: Any = 0
    cell_rows: int | None = None

    def _prepare(self, X: Any, y: Any) -> tuple[Any, Inputs, Dataset, Settings]:
        X, y = checked(self, X), column_or_1d(y, warn=True)
        check_consistent_length(X, y)
        check_classification_targets(y)
        self.classes_, label = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("y holds one class, and BROOD needs two.")
        score, carried = None, tuple[int, ...]()
        if self.score_column is not None:
            named = isinstance(X, pd.DataFrame)
            carried = (X.columns.get_loc(self.score_column) if named else self.score_column % X.shape[1],)
            score = (X[self.score_column].astype(float).to_numpy() if named else X[:, self.score_column]).astype(float)
        keys = {key: getattr(self, key) for key in _KEYS} | {"score_column": "score" if carried else None}
        settings = validated(
            {"method": "brood", "brood": keys, "seed": seed_of(self.random_state), "engine.cell_rows": self.cell_rows}
        )
        inputs, classes = Inputs.of(X, carried), self.classes_.tolist()
        positive = positive_class(classes, np.bincount(label), self.positive, "positive")
        return X, inputs, inputs.dataset(X, label, classes, positive, score), settings

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


@keywords
class BROOD(BroodEstimator):
    """Places artificial rows on the edge of the data. `report_` then holds the counts and the directions."""

    def sample(self, X: Any, y: Any) -> Samples:
        X, inputs, data, settings = self._prepare(X, y)
        made = resample(data.prepared(data.rows, None)[1], settings)
        self.report_ = made.facts["brood"] | {"notes": made.notes}
        rows = Rows.concat(made.rows.collect()) if made.rows else data.rows.collect()[0][:0].but(place=np.empty((0, 2), int))
        rows = rows[np.lexsort(rows.place.T[::-1])]
        targets = Targets.of(data.counts, data.positive, made.class_weights, settings.brood).targets(
            rows.label, rows.origin
        )
        return Samples(
            inputs.restored(X, rows, keep_types=False),
            self.classes_[rows.label],
            targets,
            rows.source,
            rows.place[:, 1],
        )

    def fit_resample(self, X: Any, y: Any) -> tuple[Any, np.ndarray]:
        if not self.hard_labels:
            raise InputError(
                "A model trained on BROOD's samples as hard labels becomes bold, not prudent, far from the data. "
                "Use BROODClassifier or sample(X, y), or pass hard_labels=True if that is what you want."
            )
        samples = self.sample(X, y)
        return stacked(X, [samples.X]), np.concatenate([np.ravel(y), samples.classes])
