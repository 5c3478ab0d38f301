"""The default model of `train`, as a scikit-learn classifier."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, column_or_1d, validate_data

from brood_spark.core.settings import Settings, validated
from brood_spark.core.settings.definitions import Train
from brood_spark.errors import InputError
from brood_spark.sklearn.base import RandomState
from brood_spark.sklearn.containers import is_polars
from brood_spark.sklearn.inputs import checked, seed_of
from brood_spark.tables.containers import container_of
from brood_spark.workflows.untested import UntestedModel

LABEL = "(label)"
WEIGHT = "(weight)"
MOST_COPIES = 10  # whole weights up to this count as copies of a row


class AutoClassifier(ClassifierMixin, BaseEstimator):
    """The ensemble that `brood_spark.train` builds by default, for two classes or many.

    It tries several recipes on folds, blends the best, and fits them again to all rows. It spends no rows on a test,
    and has no guard. A frame's columns get the roles that they get in `train`, so it may hold text, dates and nulls.
    With too few rows of a class to hold some out, it is a logistic regression.

    Parameters
    ----------
    trials : int, default=36
        The most recipes to try, as `train.trials`.
    time_limit : float, optional
        Seconds after which the search takes the best so far.
    categorical, increasing, decreasing : list of str, optional
        As `features.categorical`, `features.increasing` and `features.decreasing`. An array's columns are x0, x1, ….
    xgboost : dict, optional
        XGBoost parameters, which win over those of the recipes.
    random_state : int, RandomState or None, default=0

    Attributes
    ----------
    classes_ : ndarray
    features_ : list of str
        The columns that it uses.
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> import brood_spark
    >>> table = brood_spark.example_payments(2000)
    >>> X, y = table.drop(columns="fraud"), table.fraud
    >>> AutoClassifier(trials=2).fit(X, y).predict_proba(X).shape
    (2000, 2)
    """

    def __init__(
        self,
        trials: int = Train.trials,
        *,
        time_limit: float | None = None,
        categorical: Sequence[str] | None = None,
        increasing: Sequence[str] | None = None,
        decreasing: Sequence[str] | None = None,
        xgboost: Mapping[str, Any] | None = None,
        random_state: RandomState = 0,
    ) -> None:
        self.trials = trials
        self.time_limit = time_limit
        self.categorical = categorical
        self.increasing = increasing
        self.decreasing = decreasing
        self.xgboost = xgboost
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Chooses and fits the model. Whole weights of up to ten count as that many copies of a row."""
        labels = column_or_1d(validate_data(self, y=y), warn=True)  # first, since it forgets the features' names
        table = self._table(X, reset=True)
        check_consistent_length(table, labels)
        check_classification_targets(labels)
        table = _weighted(table.assign(**{LABEL: np.unique(labels, return_inverse=True)[1]}), sample_weight)
        present, table[LABEL] = np.unique(table[LABEL], return_inverse=True)
        if len(present) < 2:
            raise InputError("y holds one class only. A classifier needs two.")
        self.classes_ = np.unique(labels)[present]
        is_frame = isinstance(X, pd.DataFrame) or is_polars(X)
        self.model_ = UntestedModel.fit(container_of(table).source(), self._settings(table, is_frame))
        self.features_ = self.model_.inputs.schema.names
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Returns each row's probability of each class, in the order of `classes_`."""
        check_is_fitted(self)
        return self.model_.probabilities(container_of(self._table(X, reset=False)).source(self.features_))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Returns each row's likeliest class."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _table(self, X: ArrayLike, reset: bool) -> pd.DataFrame:
        given = checked(self, X, reset)
        names = getattr(self, "feature_names_in_", [f"x{place}" for place in range(given.shape[1])])
        return pd.DataFrame(given).set_axis(list(names), axis=1).reset_index(drop=True)

    def _settings(self, table: pd.DataFrame, is_frame: bool) -> Settings:
        categorical = list(self.categorical or ())
        numeric = [] if is_frame else [name for name in table if name not in (LABEL, WEIGHT, *categorical)]
        return validated(
            {
                "label": LABEL,
                "positive": 1 if len(self.classes_) == 2 else None,
                "weight": WEIGHT if WEIGHT in table else None,
                "method": "auto",
                "seed": seed_of(self.random_state),
                "train": {"trials": self.trials, "time_limit": self.time_limit},
                "features": {"categorical": categorical, "numeric": numeric},
                "features.increasing": self.increasing or (),
                "features.decreasing": self.decreasing or (),
                "xgboost": self.xgboost or {},
            }
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _weighted(table: pd.DataFrame, sample_weight: ArrayLike | None) -> pd.DataFrame:
    if sample_weight is None:
        return table
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (len(table),) or (weights < 0).any():
        raise InputError("sample_weight needs one number for each row, and none below 0.")
    if not weights.any():
        raise InputError("sample_weight must hold at least one non-zero weight.")
    if (weights == np.rint(weights)).all() and weights.max() <= MOST_COPIES:
        return table.loc[table.index.repeat(weights.astype(int))].reset_index(drop=True)
    return table.assign(**{WEIGHT: weights})[weights > 0].reset_index(drop=True)
