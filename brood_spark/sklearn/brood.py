"""BROOD in memory: its samples, and a classifier that trains toward their targets."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from brood_spark.blocks import Local, Rows
from brood_spark.errors import InputError
from brood_spark.features.dataset import Dataset
from brood_spark.model.boosting import check_parameters, parameters
from brood_spark.model.trials import Trial, fit_member
from brood_spark.sampling.methods import Targets, resample
from brood_spark.sampling.table import positive_class
from brood_spark.settings import Brood, Oversample, Settings, validated
from brood_spark.sklearn.inputs import Inputs, checked, seed_of, stacked

_KEYS = [field.name for field in dataclasses.fields(Brood)]
_Keys: Any = dataclasses.make_dataclass(
    "_Keys", [(key, Any, getattr(Brood, key)) for key in _KEYS], eq=False, repr=False, kw_only=True
)
_parameters = dataclasses.dataclass(eq=False, repr=False, kw_only=True)


class Samples(NamedTuple):
    """In output order."""

    X: Any  # an array or a frame, as the input was
    classes: np.ndarray  # these only select the targets; do not train on them
    targets: np.ndarray  # NaN without a positive class
    parents: np.ndarray  # the queries' row numbers
    directions: np.ndarray  # the directions' numbers


@_parameters
class _BroodEstimator(_Keys, BaseEstimator):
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


@_parameters
class BROOD(_BroodEstimator):
    """Places artificial rows on the edge of the data. `report_` then holds the counts and the directions."""

    def sample(self, X: Any, y: Any) -> Samples:
        X, inputs, data, settings = self._prepare(X, y)
        made = resample(data.prepared(data.rows, None)[1], settings)
        self.report_ = made.facts["brood"] | {"notes": made.notes}
        rows = Rows.concat(made.rows.collect()) if made.rows else data.rows.collect()[0][:0].but(extra=np.empty((0, 2)))
        rows = rows[np.lexsort(rows.extra.T[::-1])]
        targets = Targets.of(data.counts, data.positive, made.class_weights, settings.brood).targets(
            rows.label, rows.origin
        )
        return Samples(
            inputs.restored(X, rows, keep_types=False),
            self.classes_[rows.label],
            targets,
            rows.source,
            rows.extra[:, 1].astype(int),
        )

    def fit_resample(self, X: Any, y: Any) -> tuple[Any, np.ndarray]:
        if not self.hard_labels:
            raise InputError(
                "A model trained on BROOD's samples as hard labels becomes bold, not prudent, far from the data. "
                "Use BROODClassifier or sample(X, y), or pass hard_labels=True if that is what you want."
            )
        samples = self.sample(X, y)
        return stacked(X, [samples.X]), np.concatenate([np.ravel(y), samples.classes])


@_parameters
class BROODClassifier(ClassifierMixin, _BroodEstimator):
    """XGBoost, trained on the real rows and toward BROOD's soft targets.

    An `oversampler`, such as "rose", runs first at `ratio`; without validation rows, the probabilities
    that it raises are not corrected. `xgboost` holds further XGBoost parameters.
    """

    oversampler: str | None = None
    ratio: float = Oversample.ratio
    encoding: str | None = None
    n_estimators: int = 100
    learning_rate: float = 0.1
    max_depth: int = 6
    xgboost: dict[str, Any] | None = None

    def fit(self, X: Any, y: Any) -> "BROODClassifier":
        X, self.inputs_, data, settings = self._prepare(X, y)
        if len(self.classes_) > 2:
            raise InputError("Only binary classification is supported. Use OneVsRestClassifier for more classes.")
        trees = {
            "n_estimators": int(self.n_estimators),
            "learning_rate": self.learning_rate,
            "max_depth": self.max_depth,
        }
        check_parameters(params := parameters(trees, self.xgboost or {}))
        method = f"{self.oversampler}+brood" if self.oversampler else "brood"
        own = validated({"method": method, "oversample.ratio": self.ratio, "features.encoding": self.encoding})
        settings = dataclasses.replace(settings, method=method, oversample=own.oversample, xgboost=params)
        encoder, table = data.prepared(data.rows, own.features.encoding)
        self.positive_ = int(data.positive or 0)
        self.member_ = fit_member(
            Trial(method, settings), encoder, table, resample(table, settings), Local([]), self.positive_
        )
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = checked(self, X, reset=False)
        positive = np.concatenate(self.inputs_.rows(X, np.zeros(len(X), int)).map(self.member_).collect())
        return np.column_stack([1 - positive, positive] if self.positive_ else [positive, 1 - positive])

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
