"""What all the imbalanced-learn-style samplers share."""

import dataclasses
import numbers
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, TypeVar, dataclass_transform

import numpy as np
import pandas as pd
from imblearn.base import BaseSampler
from imblearn.utils import check_sampling_strategy, check_target_type
from scipy import sparse
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import check_consistent_length
from sklearn.utils.multiclass import check_classification_targets

from brood_spark.core.blas import one_blas_thread
from brood_spark.core.hashing import Draws
from brood_spark.core.rows import Rows
from brood_spark.core.settings import Settings, limits, validated
from brood_spark.engines.local import Local
from brood_spark.errors import InputError
from brood_spark.sampling.table import Table
from brood_spark.sklearn.containers import Given, Matrix, as_matrix, is_polars
from brood_spark.sklearn.hashed import hashed_rows
from brood_spark.sklearn.inputs import Inputs, seed_of

T = TypeVar("T")
Strategy = Any  # imbalanced-learn's: a float, a word, a dict, a list or a callable
RandomState = int | np.random.RandomState | None

# Paragraphs that the samplers' docstrings share.
_SHARED = {
    "{common}": """sampling_strategy : float, str, dict, list or callable, default="auto"
        The classes to resample and their sizes, in any form that imbalanced-learn takes.
    standardize : bool, default=True
        Search in standard deviations. False searches in the features' own units, as imbalanced-learn does.
    cell_rows : int, optional
        The most rows in one spatial cell. It changes speed and memory, never the rows.""",
    "{random_state}": """random_state : int or RandomState, optional
        The seed.""",
    "{k_neighbors}": """k_neighbors : int, default=5
        A seed's neighbours in its class.""",
    "{n_jobs}": """n_jobs : int, optional
        Has no effect: all cores are used, or as many as OMP_NUM_THREADS says.""",
    "{fitted}": """sampling_strategy_ : dict
        As in imbalanced-learn.
    sample_indices_ : ndarray
        For every returned row, the number of the row in X that it is or came from.""",
}


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(dataclasses.field,))
def keywords(estimator: type[T]) -> type[T]:
    """Makes the class's annotated attributes its constructor's keywords, as scikit-learn expects them."""
    if doc := estimator.__doc__:
        doc = doc.replace("{common}", "{random_state}\n    {common}") if hasattr(estimator, "random_state") else doc
        for placeholder, text in _SHARED.items():
            doc = doc.replace(placeholder, text)
        estimator.__doc__ = doc
    return dataclass(eq=False, repr=False, kw_only=True)(estimator)


@dataclass(frozen=True)
class Labelled:
    """X and y, checked."""

    matrix: Matrix
    label: np.ndarray  # each row's place in `classes`
    classes: list[Any]
    names: tuple[str, ...] = ()  # of the columns, where the matrix is a frame's array

    def by_number(self, by_class: Mapping[Any, int], default: np.ndarray) -> np.ndarray:
        return np.array([by_class.get(name, other) for name, other in zip(self.classes, default, strict=True)])

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.label)


@keywords
class Sampler(BaseSampler):
    """The base class of the samplers.

    A subclass has `_fit_resample`, and names in `_settings` the setting behind each of its parameters.
    """

    _settings: ClassVar[Mapping[str, str]] = {}
    _searches: ClassVar[dict[str, tuple[str, int]]] = {}  # fitted attribute: its parameter, and what it adds to it

    sampling_strategy: Strategy = "auto"
    standardize: bool = True
    cell_rows: int | None = None

    def fit(self, X: Given, y: Given) -> Self:
        """Checks X and y, and sets `sampling_strategy_`."""
        self._labelled(X, y)
        return self

    def fit_resample(self, X: Given, y: Given) -> tuple[Given, Given]:
        """Returns the resampled X and y, in the containers that they came in."""
        with one_blas_thread():
            return self._fit_resample(X, y)

    def _labelled(self, X: Given, y: Given) -> Labelled:
        self._validate_params()
        y = y.to_numpy() if is_polars(y) or isinstance(y, pd.Series | pd.DataFrame) else y
        y = (
            pd.Series(y).infer_objects().to_numpy()
            if isinstance(y, np.ndarray) and y.dtype.kind == "O" and y.ndim == 1
            else y
        )
        if not (isinstance(y, np.ndarray) and y.ndim == 1 and y.dtype.kind in "biu"):  # those need no search
            check_classification_targets(y)
            y = check_target_type(y if sparse.issparse(y) else np.asarray(y))
        matrix = as_matrix(self, X)
        check_consistent_length(matrix, y)
        label, classes = pd.factorize(np.ravel(y), sort=True)
        self.sampling_strategy_ = self._strategy(y, label, classes)
        for attribute, (parameter, more) in self._searches.items():
            if not isinstance(k := getattr(self, parameter), numbers.Integral):
                raise InputError(f"{parameter} takes a number, since the search is this library's own. Got {k!r}.")
            setattr(self, attribute, NearestNeighbors(n_neighbors=int(k) + more))
        return Labelled(matrix, label, classes.tolist())

    def _strategy(self, y: np.ndarray, label: np.ndarray, classes: np.ndarray) -> Strategy:
        """Checks `sampling_strategy` as imbalanced-learn does, and returns it by class.

        A word or a ratio names no class, so it is checked on the classes' numbers. NumPy counts floats quickest.
        """
        if not isinstance(self.sampling_strategy, str | float):
            return check_sampling_strategy(self.sampling_strategy, y, self._sampling_type)
        by_number = check_sampling_strategy(self.sampling_strategy, label.astype(np.float32), self._sampling_type)
        return OrderedDict((classes[int(number)], count) for number, count in by_number.items())

    def _given_settings(self) -> Mapping[str, Any]:
        """Returns the parameters' values by their settings' names."""
        return {key: getattr(self, name) for name, key in self._settings.items()}

    def _settings_with(self, more: Mapping[str, Any]) -> Settings:
        """Builds checked settings from the parameters and `more`. A refusal names the parameter."""
        given = self._given_settings()
        seed = seed_of(getattr(self, "random_state", 0))
        try:
            return validated(given, {"seed": seed, "engine.cell_rows": self.cell_rows}, more)
        except InputError as error:
            message = str(error)
            for name, key in {**self._settings, "cell_rows": "engine.cell_rows"}.items():
                message = message.replace(f"Setting {key} ", f"The parameter {name} ")
            raise InputError(message) from None

    def _table(self, data: Labelled, inputs: Inputs) -> Table:
        table = inputs.table(data.matrix, data.label, data.classes)
        table = replace(table, names=data.names) if data.names else table
        return table if self.standardize else replace(table, units=np.ones(len(table.active)))

    def _table_for_draws(self, data: Labelled) -> Table:
        """Builds a table for random sampling from a matrix of any width.

        A draw only tells rows apart, so a wide matrix is projected on a line.
        """
        X = data.matrix
        if X.shape[1] <= limits.FEATURES:
            if rows_without_values := hashed_rows(X, data.label):
                return replace(Table.of_floats(rows_without_values, data.classes, 0), sampled=False)
            return replace(self._table(data, Inputs.of(X)), sampled=False)
        if isinstance(X, pd.DataFrame):
            line = pd.util.hash_pandas_object(X, index=False).to_numpy(float)
        else:
            line = np.nan_to_num(X @ Draws(np.arange(X.shape[1])).uniform(1)[:, 0], posinf=0, neginf=0)
        rows = Rows.real(line[:, None], data.label, np.arange(len(line)))
        return Table.of_floats(Local([rows]), data.classes, 1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.sampler_tags.sample_indices = True
        return tags
