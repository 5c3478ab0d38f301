"""BROOD in memory: its samples."""

import dataclasses
import sys
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from brood_spark.core.labels import positive_class
from brood_spark.core.records import as_json
from brood_spark.core.rows import Rows
from brood_spark.core.settings import Brood, Settings, validated
from brood_spark.encoders.fitting import encoded_table
from brood_spark.errors import InputError
from brood_spark.inputs.dataset import Dataset
from brood_spark.sampling.methods import Targets, resample
from brood_spark.sklearn.base import RandomState, keywords
from brood_spark.sklearn.containers import Given, Matrix, is_polars, stacked
from brood_spark.sklearn.inputs import Inputs, checked, seed_of

_KEYS = [field.name for field in dataclasses.fields(Brood)]
_Keys: Any = dataclasses.make_dataclass(
    "_Keys", [(key, Any, getattr(Brood, key)) for key in _KEYS], eq=False, repr=False, kw_only=True
)


class Samples(NamedTuple):
    """BROOD's samples, in output order."""

    X: Given  # an array or a frame, as the input was
    classes: np.ndarray  # these only select the targets; do not train on them
    targets: np.ndarray  # NaN without a positive class
    parents: np.ndarray  # the queries' row numbers
    directions: np.ndarray  # the directions' numbers


@keywords
class BroodEstimator(_Keys, BaseEstimator):
    """Takes the `brood` settings. `score_column` is a column's name, or its place in an array."""

    positive: Any = None
    random_state: RandomState = 0
    cell_rows: int | None = None

    def _prepare(self, X: Given, y: Given) -> tuple[Matrix, Inputs, Dataset, Settings]:
        X = checked(self, X)
        y = column_or_1d(y, warn=True)
        check_consistent_length(X, y)
        check_classification_targets(y)
        self.classes_, label = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("y holds one class, and BROOD needs two.")
        score = None
        carried: tuple[int, ...] = ()
        if self.score_column is not None:
            named = isinstance(X, pd.DataFrame)
            carried = (X.columns.get_loc(self.score_column) if named else self.score_column % X.shape[1],)
            score = (X[self.score_column].astype(float).to_numpy() if named else X[:, self.score_column]).astype(float)
        keys = {key: getattr(self, key) for key in _KEYS} | {"score_column": "score" if carried else None}
        settings = validated(
            {"method": "brood", "brood": keys, "seed": seed_of(self.random_state), "engine.cell_rows": self.cell_rows}
        )
        inputs = Inputs.of(X, carried)
        classes = self.classes_.tolist()
        positive = positive_class(classes, np.bincount(label), self.positive, "positive")
        return X, inputs, inputs.dataset(X, label, classes, positive, score), settings

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


@keywords
class BROOD(BroodEstimator):
    """Places artificial rows on the edge of the data.

    Parameters
    ----------
    width, query, dist_id_ood, max_samples, ... : the `brood` settings
        `score_column` is a column's name, or its place in an array.
    positive : label, optional
        Unset: 1, true or yes, else the rarer of two classes.
    random_state : int or RandomState, default=0
    cell_rows : int, optional
        The most rows in one spatial cell. It changes speed and memory, never the samples.

    Attributes
    ----------
    classes_ : ndarray
    report_ : dict
        The counts and the directions.

    Examples
    --------
    >>> samples = BROOD().sample([[0.0], [1.0], [2.0], [9.0]], [0, 0, 0, 1])
    >>> samples.parents.tolist(), samples.targets.tolist()
    ([3], [0.25])
    """

    def sample(self, X: Given, y: Given) -> Samples:
        """Returns BROOD's samples, with their classes, targets and parents."""
        samples = self._sampled(X, y)[1]
        return samples._replace(X=_like(X, samples.X))

    def fit_resample(self, X: Given, y: Given) -> tuple[Given, np.ndarray]:
        """Returns X and y, followed by the samples and their classes. It needs `hard_labels=True`."""
        if not self.hard_labels:
            raise InputError(
                "A model trained on BROOD's samples as hard labels becomes bold, not prudent, far from the data. "
                "Use BROODClassifier or sample(X, y), or pass hard_labels=True if that is what you want."
            )
        matrix, samples = self._sampled(X, y)
        return _like(X, stacked(matrix, [samples.X])), np.concatenate([np.ravel(y), samples.classes])

    def _sampled(self, X: Given, y: Given) -> tuple[Matrix, Samples]:
        matrix, inputs, data, settings = self._prepare(X, y)
        made = resample(encoded_table(data, data.rows, None)[1], settings)
        self.report_ = as_json(made.facts.brood) | {"notes": made.notes}
        rows = Rows.concat(made.rows.collect()) if made.rows else data.rows.collect()[0][:0]
        place = np.empty((0, 2), int) if rows.place is None else rows.place
        order = np.lexsort(place.T[::-1])
        rows = rows[order]
        targets = Targets.of(data.counts, data.positive, made.class_weights, settings.brood)
        return matrix, Samples(
            inputs.restorer(matrix, keep_types=False)(rows),
            self.classes_[rows.label],
            targets.targets(rows.label, rows.origin),
            rows.source,
            place[order, 1],
        )


def _like(X: Given, matrix: Matrix) -> Given:
    """Returns the matrix as a polars frame if X is one, and otherwise as it is.

    Samples lie between whole numbers, so their columns do not take X's types.
    """
    return sys.modules["polars"].from_pandas(matrix) if is_polars(X) else matrix
