"""XGBoost, trained toward BROOD's targets, as a scikit-learn classifier."""

import dataclasses
from typing import Any

import numpy as np
from scipy import special
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from brood_spark.core.settings import Oversample, changed
from brood_spark.errors import InputError
from brood_spark.learners.boosting import BoostedTrees
from brood_spark.learners.constraints import Constraints
from brood_spark.learners.trees.parameters import Parameters, check_parameters, parameters
from brood_spark.model.ensemble import Ensemble
from brood_spark.search.recipe import Prepared, Recipe, fit_member
from brood_spark.search.trials import margins_of
from brood_spark.sklearn.brood import BroodEstimator, keywords
from brood_spark.sklearn.inputs import checked
from brood_spark.tables.schema import Schema


@keywords
class BROODClassifier(ClassifierMixin, BroodEstimator):
    """XGBoost, trained on the real rows and toward BROOD's soft targets.

    Parameters
    ----------
    oversampler : str, optional
        A method that runs first, such as "rose". Without validation rows, the probabilities that it raises are
        not corrected.
    ratio : float
        That method's `oversample.ratio`.
    encoding : {"native", "woe", "paper"}, optional
    n_estimators, learning_rate, max_depth
        As in XGBoost.
    xgboost : dict, optional
        Further XGBoost parameters. Constraints name the columns of X, or go by its features' order.
    **brood
        As for `BROOD`.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> X, y = make_classification(300, weights=[0.9], random_state=0)
    >>> BROODClassifier(c_ood_1=5, n_estimators=10).fit(X, y).predict_proba(X).shape
    (300, 2)
    """

    oversampler: str | None = None
    ratio: float = Oversample.ratio
    encoding: str | None = None
    n_estimators: int = 100
    learning_rate: float = 0.1
    max_depth: int = 6
    xgboost: Parameters | None = None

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
        chosen = {"method": method, "oversample.ratio": self.ratio, "features.encoding": self.encoding}
        settings = dataclasses.replace(changed(settings, chosen), xgboost=params)
        # The schema names a column by its place in X.
        names = {place: str(X.columns[int(place)]) if hasattr(X, "columns") else place for place in data.schema.names}
        named = Schema(
            [names[place] for place in data.schema.numeric], [names[place] for place in data.schema.categorical]
        )
        constraints = Constraints.of(settings, named, [names[place] for place in sorted(names, key=int)])
        recipe = Recipe(settings, BoostedTrees(params), constraints)
        self.positive_ = int(data.positive or 0)
        fitted = fit_member(recipe, Prepared.of(data, data.rows, recipe), positive=self.positive_)
        self.ensemble_ = Ensemble((fitted.member,))
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = checked(self, X, reset=False)
        rows = self.inputs_.rows(X, np.zeros(X.shape[0], int))
        positive = special.expit(np.concatenate(rows.map(margins_of(self.ensemble_)).collect()))
        return np.column_stack([1 - positive, positive] if self.positive_ else [positive, 1 - positive])

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
