"""XGBoost, trained toward BROOD's targets, as a scikit-learn classifier."""

import dataclasses
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from brood_spark.core.settings import Oversample, validated
from brood_spark.engines.local import Local
from brood_spark.errors import InputError
from brood_spark.learners.boosting import check_parameters, parameters
from brood_spark.sampling.methods import resample
from brood_spark.selection.trials import Trial, fit_member
from brood_spark.sklearn.brood import BroodEstimator, keywords
from brood_spark.sklearn.inputs import checked


@keywords
class BROODClassifier(ClassifierMixin, BroodEstimator):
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
