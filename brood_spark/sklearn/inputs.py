"""Arrays, frames and sparse matrices as blocks of rows, and artificial rows back in the same form."""

import functools
import numbers
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from brood_spark.core.blocks import Blocks
from brood_spark.core.rows import Rows, block_rows
from brood_spark.core.settings import limits
from brood_spark.core.threads import slices
from brood_spark.encoders.fitting import encoded_table
from brood_spark.engines.local import Local
from brood_spark.errors import InputError
from brood_spark.inputs.dataset import Dataset
from brood_spark.sampling.batches import Values
from brood_spark.sampling.table import Table
from brood_spark.sklearn.columns import Column, is_plain_number
from brood_spark.sklearn.compressed import Compressed
from brood_spark.sklearn.containers import Given, Matrix, as_matrix, is_polars, is_sparse
from brood_spark.tables.levels import levels_of
from brood_spark.tables.roles import CATEGORICAL, NUMERIC
from brood_spark.tables.schema import Schema, finite
from brood_spark.tables.types import whole_range

Restorer = Callable[[Values | Rows], Matrix]


def seed_of(random_state: int | np.random.RandomState | None) -> int:
    if isinstance(random_state, numbers.Integral):
        return int(random_state) % 2**31
    return int(check_random_state(random_state).randint(2**31))


def checked(estimator: Any, X: Given, reset: bool = True) -> Matrix:
    """Checks X for BROOD, and returns a frame, which keeps its columns' types, or a dense array of numbers."""
    if is_polars(X) or isinstance(X, pd.DataFrame):
        return as_matrix(estimator, X, reset)
    return validate_data(estimator, X, reset=reset, ensure_all_finite=False)


@dataclass(frozen=True)
class Inputs:
    """The roles of X's columns, which are named by their places.

    In a frame, text, categories and booleans are categoricals, and dates are carried.
    """

    schema: Schema

    @staticmethod
    def of(X: Matrix, carried: Collection[int] = (), categorical: Collection[int] = ()) -> "Inputs":
        """Infers the roles of X's columns.

        `carried` and `categorical` give columns of a frame those roles, whatever they hold.
        """
        places = [i for i in range(X.shape[1]) if i not in carried]
        if len(places) > limits.FEATURES:
            raise InputError(f"X has {len(places):,} features, and the limit is {limits.FEATURES:,}.")
        if not isinstance(X, pd.DataFrame):
            return Inputs(Schema(list(map(str, places))))
        columns = Column.all_of(X)
        roles = {i: CATEGORICAL if i in categorical else columns[i].role for i in places}
        numeric = [str(i) for i in places if roles[i] == NUMERIC]
        others = [i for i in places if roles[i] == CATEGORICAL]
        levels = [levels_of(columns[i].distinct()[0]) for i in others]
        return Inputs(Schema(numeric, list(map(str, others)), levels))

    @functools.cached_property
    def numeric(self) -> list[int]:
        return list(map(int, self.schema.numeric))

    @functools.cached_property
    def categorical(self) -> list[int]:
        return list(map(int, self.schema.categorical))

    def rows(self, X: Matrix, label: np.ndarray, score: np.ndarray | None = None) -> Blocks[Rows]:
        """Converts X to blocks of rows. Each row's `source` is its row number."""
        columns = Column.all_of(X) if isinstance(X, pd.DataFrame) else []

        def block(part: slice) -> Rows:
            source = np.arange(part.start, part.stop)
            if isinstance(X, pd.DataFrame):
                arrays = {name: columns[int(name)].arrow(part) for name in self.schema.names}
                table = pa.table(arrays | {"source": source})
                rows = self.schema.rows(table, label[part], source)
            else:
                x = X[part].toarray() if sparse.issparse(X) else X[part]
                x = x if len(self.numeric) == X.shape[1] else x[:, self.numeric]
                rows = Rows.real(finite(x), label[part], source)
            return rows if score is None else rows.but(score=score[part])

        parts = slices(X.shape[0], block_rows(X.shape[1]))
        return (Compressed.of(parts) if is_sparse(X) else Local(parts)).map(block)

    def dataset(
        self,
        X: Matrix,
        label: np.ndarray,
        classes: Sequence[Any],
        positive: int | None,
        score: np.ndarray | None = None,
    ) -> Dataset:
        if isinstance(X, pd.DataFrame):
            columns = Column.all_of(X)
            ranges = [whole_range(columns[i].arrow_type) for i in self.numeric]
        else:
            ranges = [(0, 1) if X.dtype == bool else whole_range(pa.from_numpy_dtype(X.dtype))] * len(self.numeric)
        whole = np.array(ranges, float).reshape(-1, 2)
        return Dataset(self.rows(X, label, score), self.schema, whole, tuple(classes), np.bincount(label), positive)

    def table(self, X: Matrix, label: np.ndarray, classes: Sequence[Any]) -> Table:
        """Builds the samplers' table from X, with the default encoding and a frame's own column names."""
        data = self.dataset(X, label, classes, None)
        names = list(map(str, X.columns)) if isinstance(X, pd.DataFrame) else [""] * X.shape[1]
        return replace(
            encoded_table(data, data.rows, None)[1],
            names=tuple(names[i] for i in self.numeric),
            categorical_names=tuple(names[i] for i in self.categorical),
        )

    def restorer(self, X: Matrix, keep_types: bool) -> Restorer:
        """Returns a function that converts artificial rows to X's form.

        Without `keep_types`, numeric columns become floats.
        """
        if not isinstance(X, pd.DataFrame):
            return functools.partial(self._as_array, X, keep_types)
        # A level is copied from the first row that has it, so that it keeps its type and its spelling.
        first_rows = []
        columns = Column.all_of(X)
        for i, known in zip(self.categorical, self.schema.level_codes, strict=True):
            values, places = columns[i].distinct()
            by_value = np.fromiter(map(known.code, values), np.int32, len(values))
            codes, firsts = np.unique(by_value.take(places), return_index=True)
            first_rows.append(firsts[np.searchsorted(codes, np.arange(codes[-1] + 1))])

        def as_frame(rows: Values | Rows) -> pd.DataFrame:
            made = {}
            for i, values in zip(self.numeric, rows.x.T, strict=False):
                made[i] = _typed(values, columns[i].series, rows.source) if keep_types else values
            for i, firsts, codes in zip(self.categorical, first_rows, rows.levels.T, strict=True):
                made[i] = _copied(columns[i].series, np.where(codes > 0, firsts[codes], rows.source))
            by_place = {i: made[i] if i in made else _copied(c.series, rows.source) for i, c in enumerate(columns)}
            frame = pd.DataFrame(by_place)
            frame.columns = X.columns
            return frame.__finalize__(X)

        return as_frame

    def _as_array(self, X: Matrix, keep_types: bool, rows: Values | Rows) -> Matrix:
        x = rows.x
        if len(self.numeric) < X.shape[1]:
            x = X[rows.source].astype(float)
            x[:, self.numeric] = rows.x
        x = x.astype(X.dtype if keep_types else float, copy=False)
        return type(X)(x) if sparse.issparse(X) else x


def _copied(column: pd.Series, rows: np.ndarray) -> pd.Series:
    return pd.Series(column.array.take(rows), dtype=column.dtype)


def _typed(values: np.ndarray, column: pd.Series, parents: np.ndarray) -> pd.Series | np.ndarray:
    """Returns new numbers in the type of their column. `parents` are the rows that they came from."""
    if is_plain_number(column.dtype):
        return values.astype(column.dtype, copy=False)
    if isinstance(column.dtype, pd.ArrowDtype):
        array = pa.array(values, from_pandas=True).cast(column.dtype.pyarrow_dtype, safe=False)
        return pd.Series(array, dtype=column.dtype)
    if column.dtype != object:
        return pd.Series(values).astype(column.dtype)
    return pd.Series(list(map(_like_parent, values.tolist(), column.iloc[parents])), dtype=object)


def _like_parent(value: float, parent: Any) -> Any:
    if np.isnan(value):
        return parent
    if isinstance(parent, Decimal):
        return Decimal(value).quantize(parent)
    return int(value) if isinstance(parent, numbers.Integral) and value.is_integer() else value
