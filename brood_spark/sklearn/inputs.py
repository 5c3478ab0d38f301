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
import pyarrow.compute as pc
from scipy import sparse
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from brood_spark.core.blocks import Blocks
from brood_spark.core.rows import Rows, block_rows
from brood_spark.core.settings import limits
from brood_spark.core.threads import slices
from brood_spark.engines.local import Local
from brood_spark.errors import InputError
from brood_spark.features.dataset import Dataset
from brood_spark.sampling.batches import Values
from brood_spark.sampling.table import Table
from brood_spark.sklearn.compressed import Compressed
from brood_spark.sklearn.containers import Given, Matrix, as_matrix, is_polars, is_sparse
from brood_spark.tables.levels import level_text
from brood_spark.tables.schema import Schema, finite
from brood_spark.tables.types import EXACT_INTEGERS

Restorer = Callable[[Values | Rows], Matrix]


def seed_of(random_state: int | np.random.RandomState | None) -> int:
    if isinstance(random_state, numbers.Integral):
        return int(random_state) % 2**31
    return int(check_random_state(random_state).randint(2**31))


def checked(estimator: Any, X: Given, reset: bool = True) -> Matrix:
    """For BROOD: a frame, which keeps its columns' types, or a dense array of numbers."""
    if is_polars(X) or isinstance(X, pd.DataFrame):
        return as_matrix(estimator, X, reset)
    return validate_data(estimator, X, reset=reset, ensure_all_finite=False)


def _arrow(column: pd.Series) -> pa.Array:
    """Values that Arrow has no plain type for, such as intervals or mixed objects, become their text."""
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    try:
        array = pa.array(column, from_pandas=True)
        array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
        array = array.dictionary_decode() if pa.types.is_dictionary(array.type) else array
        if not array.type.num_fields and not isinstance(array.type, pa.BaseExtensionType):
            return array
    except (pa.ArrowException, OverflowError):
        pass
    return pa.array(column.astype(object).map(str, na_action="ignore"), pa.string(), from_pandas=True)


def _text(column: pd.Series) -> pa.Array:
    return level_text(_arrow(column))


def _role(column: pd.Series) -> str:
    kind = _arrow(column).type
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "categorical"
    if pa.types.is_integer(kind):
        present = column.dropna()
        exact = not len(present) or max(-int(present.min()), int(present.max())) <= EXACT_INTEGERS
        return "numeric" if exact else "categorical"
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return "numeric"
    return "carried" if pa.types.is_temporal(kind) else "categorical"


@dataclass(frozen=True)
class Inputs:
    """In a frame, text, categories and booleans are categoricals, and dates are carried. Names are places."""

    schema: Schema

    @staticmethod
    def of(X: Matrix, carried: Collection[int] = (), categorical: Collection[int] = ()) -> "Inputs":
        """`carried` and `categorical` give columns of a frame those roles, whatever they hold."""
        places = [i for i in range(X.shape[1]) if i not in carried]
        if len(places) > limits.FEATURES:
            raise InputError(f"X has {len(places):,} features, and the limit is {limits.FEATURES:,}.")
        if not isinstance(X, pd.DataFrame):
            return Inputs(Schema(list(map(str, places))))
        roles = {i: "categorical" if i in categorical else _role(X.iloc[:, i]) for i in places}
        numeric = [str(i) for i in places if roles[i] == "numeric"]
        others = [i for i in places if roles[i] == "categorical"]
        levels = [sorted(_text(X.iloc[:, i]).drop_null().unique().to_pylist()) for i in others]
        return Inputs(Schema(numeric, list(map(str, others)), levels))

    @functools.cached_property
    def numeric(self) -> list[int]:
        return list(map(int, self.schema.numeric))

    @functools.cached_property
    def categorical(self) -> list[int]:
        return list(map(int, self.schema.categorical))

    def rows(self, X: Matrix, label: np.ndarray, score: np.ndarray | None = None) -> Blocks[Rows]:
        """Each row's `source` is its row number."""

        def block(part: slice) -> Rows:
            source = np.arange(part.start, part.stop)
            if isinstance(X, pd.DataFrame):
                columns = [_arrow(X.iloc[part, i]).cast(pa.float64(), safe=False) for i in self.numeric]
                columns += [_text(X.iloc[part, i]) for i in self.categorical]
                table = pa.table([*columns, source], [*self.schema.names, "source"])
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
            kinds = [_whole_type(X.iloc[:, i]) for i in self.numeric]
        else:
            kinds = [X.dtype] * len(self.numeric)
        whole = np.array([_range(kind) for kind in kinds]).reshape(-1, 2)
        return Dataset(self.rows(X, label, score), self.schema, whole, tuple(classes), np.bincount(label), positive)

    def table(self, X: Matrix, label: np.ndarray, classes: Sequence[Any]) -> Table:
        """With the default encoding, and a frame's own names."""
        data = self.dataset(X, label, classes, None)
        names = list(map(str, X.columns)) if isinstance(X, pd.DataFrame) else [""] * X.shape[1]
        return replace(
            data.prepared(data.rows, None)[1],
            names=tuple(names[i] for i in self.numeric),
            categorical_names=tuple(names[i] for i in self.categorical),
        )

    def restorer(self, X: Matrix, keep_types: bool) -> Restorer:
        """Gives artificial rows as X holds its own. Without `keep_types`, numeric columns become floats."""
        if not isinstance(X, pd.DataFrame):
            return functools.partial(self._as_array, X, keep_types)
        # A level is copied from the first row that has it, so that it keeps its type and its spelling.
        first_rows = [
            np.append(0, pc.index_in(pa.array(levels, pa.string()), _text(X.iloc[:, i])))
            for i, levels in zip(self.categorical, self.schema.levels, strict=True)
        ]

        def as_frame(rows: Values | Rows) -> pd.DataFrame:
            frame = X.iloc[rows.source].reset_index(drop=True)
            for i, values in zip(self.numeric, rows.x.T, strict=False):
                frame.isetitem(i, _typed(values, frame.iloc[:, i]) if keep_types else values)
            for i, firsts, codes in zip(self.categorical, first_rows, rows.levels.T, strict=True):
                frame.isetitem(i, X.iloc[np.where(codes > 0, firsts[codes], rows.source), i].reset_index(drop=True))
            return frame

        return as_frame

    def _as_array(self, X: Matrix, keep_types: bool, rows: Values | Rows) -> Matrix:
        x = rows.x
        if len(self.numeric) < X.shape[1]:
            x = X[rows.source].astype(float)
            x[:, self.numeric] = rows.x
        x = x.astype(X.dtype if keep_types else float, copy=False)
        return type(X)(x) if sparse.issparse(X) else x


def _whole_type(column: pd.Series) -> np.dtype:
    """A numeric column's integer type; float for any other."""
    kind = _arrow(column).type
    return np.dtype(kind.to_pandas_dtype() if pa.types.is_integer(kind) else float)


def _range(kind: np.dtype) -> tuple[float, float]:
    if kind.kind not in "iub":
        return np.nan, np.nan
    if kind.kind == "b":
        return 0, 1
    return max(np.iinfo(kind).min, -EXACT_INTEGERS), min(np.iinfo(kind).max, EXACT_INTEGERS)


def _typed(values: np.ndarray, parents: pd.Series) -> pd.Series:
    """Numbers in the type of their parents' column."""
    if isinstance(parents.dtype, pd.ArrowDtype):
        array = pa.array(values, from_pandas=True).cast(parents.dtype.pyarrow_dtype, safe=False)
        return pd.Series(array, dtype=parents.dtype)
    if parents.dtype != object:
        return pd.Series(values).astype(parents.dtype)
    return pd.Series(list(map(_like_parent, values.tolist(), parents)), dtype=object)


def _like_parent(value: float, parent: Any) -> Any:
    if np.isnan(value):
        return parent
    if isinstance(parent, Decimal):
        return Decimal(value).quantize(parent)
    return int(value) if isinstance(parent, numbers.Integral) and value.is_integer() else value
