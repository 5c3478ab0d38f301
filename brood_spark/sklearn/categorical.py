"""SMOTE with distances that count the categoricals: SMOTENC and SMOTEN (Chawla et al., 2002)."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import DataConversionWarning
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder

from brood_spark.core.rows import Rows, row_key
from brood_spark.core.settings import limits
from brood_spark.errors import InputError
from brood_spark.sampling.batches import Values
from brood_spark.sampling.table import Table
from brood_spark.sklearn.base import Labelled, keywords
from brood_spark.sklearn.containers import Matrix
from brood_spark.sklearn.inputs import Inputs, Restorer
from brood_spark.sklearn.oversamplers import SMOTE


@keywords
class _Categorical(SMOTE):
    """Adds columns that stand for the levels to the search. They are left out of the result."""

    def _mixes_any_array(self) -> bool:
        return False

    def _with_levels(self, data: Labelled, categorical: Sequence[int], encoder: Any) -> tuple[Table, Restorer]:
        X = data.matrix
        frame = X if isinstance(X, pd.DataFrame) else _as_frame(X)
        frame = _with_numbers(frame, [i for i in range(X.shape[1]) if i not in categorical])
        self.categorical_encoder_ = clone(encoder).fit(_for_encoder(frame.iloc[:, list(categorical)]))
        inputs = Inputs.of(frame, categorical=categorical)
        dataset = inputs.dataset(frame, data.label, data.classes, None)
        table = Table(dataset.rows, dataset.classes, np.ones(len(inputs.numeric), bool), dataset.whole, sampled=False)
        as_frame = inputs.restorer(frame, True)

        def restore(rows: Values | Rows) -> Matrix:
            if isinstance(X, pd.DataFrame):
                return as_frame(rows)
            values = as_frame(rows).to_numpy(X.dtype)
            return type(X)(values) if sparse.issparse(X) else values

        return table, restore

    def _widened(self, table: Table, units: np.ndarray, count: int, columns: Callable[[Rows], np.ndarray]) -> Table:
        """Returns a table of the classes that grow, with `count` more columns that are searched in their own units."""
        growing = self._growing(table)
        if len(units) + count > limits.FEATURES:
            raise InputError(
                f"The categoricals need {count:,} columns in the search, and the limit is {limits.FEATURES:,} in "
                "all. Use SMOTE, which takes categorical columns of a frame with any number of levels."
            )

        def widen(block: Rows) -> Rows:
            rows = block[growing[block.label]]
            x = np.hstack([rows.x, columns(rows)])
            return rows.but(x=x, key=row_key(x, rows.label))

        whole = np.vstack([table.whole, np.full((count, 2), np.nan)])
        units = np.append(units, np.ones(count))
        return replace(table, rows=table.rows.map(widen), active=np.ones(len(units), bool), whole=whole, units=units)

    def _growing(self, table: Table) -> np.ndarray:
        return np.array([self.sampling_strategy_.get(name, 0) > 0 for name in table.classes])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        return tags


@keywords
class SMOTENC(_Categorical):
    """SMOTE for numbers and categoricals. A level that differs counts as far as the class's median deviation.

    Parameters
    ----------
    categorical_features : "auto", or a list of places, names or booleans
        "auto" takes the columns of a frame that are not numeric.
    categorical_encoder : estimator, optional
        Fitted for `categorical_encoder_`. Every level counts in the search, whatever it does.
    {k_neighbors}
    {common}

    Attributes
    ----------
    categorical_features_, continuous_features_ : ndarray
        Places of columns.
    median_std_ : dict
        For each class that grows, in the units of the search.
    categorical_encoder_ : estimator
    {fitted}

    Examples
    --------
    >>> X = [[0.0, "a"], [1.0, "a"], [2.0, "b"], [7.0, "c"], [8.0, "c"]]
    >>> SMOTENC([1], k_neighbors=1).fit_resample(X, [0, 0, 0, 1, 1])[0][-1][1]
    'c'
    """

    categorical_features: Any = field(kw_only=False)
    categorical_encoder: Any = None

    def _prepared(self, data: Labelled) -> tuple[Table, Restorer]:
        self.n_features_ = data.matrix.shape[1]
        self.categorical_features_ = _places(data.matrix, self.categorical_features)
        self.continuous_features_ = np.setdiff1d(np.arange(self.n_features_), self.categorical_features_)
        if not len(self.continuous_features_):
            raise InputError("SMOTENC needs a numeric feature beside the categorical ones. Use SMOTEN.")
        if not len(self.categorical_features_):
            raise InputError("SMOTENC needs a categorical feature beside the numeric ones. Use SMOTE.")
        encoder = self.categorical_encoder or OneHotEncoder(handle_unknown="ignore")
        table, restore = self._with_levels(data, self.categorical_features_.tolist(), encoder)
        if getattr(self.categorical_encoder_, "drop_idx_", None) is not None:
            raise InputError(
                "SMOTENC needs one column per category, and categorical_encoder drops some. Unset its drop."
            )

        deviations = table.survey.overall.deviation()
        units = np.where((deviations > 0) & self.standardize, deviations, 1.0)
        medians = np.array([np.median(table.survey.moments[i].deviation() / units) for i in range(len(data.classes))])
        growing = self._growing(table)
        self.median_std_ = {data.classes[label]: medians[label] for label in np.flatnonzero(growing)}
        if not growing.any():
            return table, restore
        levels = np.vstack(table.rows.map(lambda rows: rows.levels[growing[rows.label]]).collect())
        present = [np.unique(codes) for codes in levels.T]

        def indicators(rows: Rows) -> np.ndarray:
            hot = np.hstack([codes[:, None] == known for codes, known in zip(rows.levels.T, present, strict=True)])
            return hot * (medians[rows.label, None] / np.sqrt(2))  # two indicators differ between two levels

        return self._widened(table, units, sum(map(len, present)), indicators), restore


@keywords
class SMOTEN(_Categorical):
    """SMOTE for categoricals alone. A new row has the commonest levels among a seed and its neighbours.

    Two levels are as far apart as their shares of the classes are: the value difference metric.

    Parameters
    ----------
    categorical_encoder : estimator, optional
        Fitted for `categorical_encoder_`. Every level counts in the search, whatever it does.
    {k_neighbors}
    {common}

    Examples
    --------
    >>> SMOTEN(k_neighbors=1).fit_resample([["a"], ["a"], ["b"], ["c"], ["c"]], [0, 0, 0, 1, 1])[0][-1]
    ['c']
    """

    _method = "smoten"
    categorical_encoder: Any = field(default=None, kw_only=False)

    def _prepared(self, data: Labelled) -> tuple[Table, Restorer]:
        if sparse.issparse(data.matrix):
            message = "Passing a sparse matrix to SMOTEN saves no memory, since every cell gets a level."
            warnings.warn(message, DataConversionWarning, stacklevel=2)
        encoder = self.categorical_encoder or OrdinalEncoder(dtype=np.int32, encoded_missing_value=-1)
        table, restore = self._with_levels(data, range(data.matrix.shape[1]), encoder)
        if not self._growing(table).any():
            return table, restore
        classes = len(data.classes)
        shares = []
        for codes in np.vstack(table.rows.map(lambda rows: rows.levels).collect()).T.astype(np.int64):
            counts = np.bincount(codes * classes + data.label, minlength=(codes.max() + 1) * classes)
            counts = counts.reshape(-1, classes)
            shares.append(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))

        def class_shares(rows: Rows) -> np.ndarray:
            return np.hstack([by_level[codes] for by_level, codes in zip(shares, rows.levels.T, strict=True)])

        return self._widened(table, np.empty(0), len(shares) * classes, class_shares), restore


def _as_frame(X: Matrix) -> pd.DataFrame:
    if not sparse.issparse(X):
        return pd.DataFrame(X)
    columns = sparse.csc_matrix(X)
    zeros_left_out = (pd.arrays.SparseArray(columns[:, i].toarray()[:, 0], fill_value=0) for i in range(X.shape[1]))
    return pd.DataFrame(dict(enumerate(zeros_left_out)))


def _with_numbers(frame: pd.DataFrame, continuous: Sequence[int]) -> pd.DataFrame:
    """Parses the `continuous` columns that hold text, since an array of text holds its numbers as text too."""
    frame = frame.copy(deep=False)
    for i in continuous:
        if pd.api.types.infer_dtype(frame.iloc[:, i]) == "string":
            try:
                frame.isetitem(i, frame.iloc[:, i].astype(float).astype(object))
            except ValueError as error:
                raise InputError(f"Column {frame.columns[i]!r} holds text. Add it to categorical_features.") from error
    return frame


def _for_encoder(frame: pd.DataFrame) -> pd.DataFrame:
    """Converts a frame for scikit-learn's encoders, which take neither sparse columns nor pandas' NA."""
    plain = {name: column.to_numpy(object, na_value=np.nan) for name, column in frame.items()}
    return pd.DataFrame(plain).infer_objects()


def _places(X: Matrix, features: Any) -> np.ndarray:
    named = isinstance(X, pd.DataFrame)
    if isinstance(features, str):
        if features != "auto" or not named:
            raise InputError('categorical_features takes places, names or booleans, or "auto" with a frame.')
        return np.array(Inputs.of(X).categorical, np.int64)
    features = np.asarray(features)
    try:
        if features.dtype.kind in "OUS":
            return np.array([list(X.columns if named else ()).index(name) for name in features], np.int64)
        return np.arange(X.shape[1])[features if len(features) else []]
    except (ValueError, IndexError) as error:
        raise InputError(f"categorical_features names a column that X, with {X.shape[1]}, lacks: {error}") from error
