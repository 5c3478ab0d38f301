"""NumPy arrays and pandas frames as blocks of rows, and artificial rows back in the same form."""

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from brood_spark.core.rows import Rows, block_rows
from brood_spark.core.settings import limits
from brood_spark.core.threads import in_threads, slices
from brood_spark.engines.local import Local
from brood_spark.errors import InputError
from brood_spark.features.dataset import Dataset
from brood_spark.tables.schema import EXACT_INTEGERS, Schema, finite, level_text


def seed_of(random_state: Any) -> int:
    if isinstance(random_state, numbers.Integral):
        return int(random_state) % 2**31
    return int(check_random_state(random_state).randint(2**31))


def checked(estimator: Any, X: Any, reset: bool = True) -> Any:
    """A frame keeps its columns' types."""
    return validate_data(
        estimator, X, reset=reset, skip_check_array=isinstance(X, pd.DataFrame), ensure_all_finite=False
    )


def _text(column: pd.Series) -> Any:
    return level_text(
        pa.array(column.map(str, na_action="ignore") if column.dtype == object else column, from_pandas=True)
    )


def _is_numeric(column: pd.Series) -> bool:
    if column.dtype.kind in "iu" and column.notna().any():
        return max(-int(column.min()), int(column.max())) <= EXACT_INTEGERS
    return column.dtype.kind in "iuf"


@dataclass(frozen=True)
class Inputs:
    """In a frame, text, categories and booleans are categoricals, and dates are carried. Names are places."""

    schema: Schema

    @staticmethod
    def of(X: Any, carried: tuple[int, ...] = ()) -> "Inputs":
        places = [i for i in range(X.shape[1]) if i not in carried]
        if len(places) > limits.FEATURES:
            raise InputError(f"X has {len(places):,} features, and the limit is {limits.FEATURES:,}.")
        if not isinstance(X, pd.DataFrame):
            return Inputs(Schema(list(map(str, places))))
        numeric = [i for i in places if _is_numeric(X.iloc[:, i])]
        others = [i for i in places if i not in numeric and X.iloc[:, i].dtype.kind not in "mM"]
        levels = [sorted(_text(X.iloc[:, i]).drop_null().unique().to_pylist()) for i in others]
        return Inputs(Schema(list(map(str, numeric)), list(map(str, others)), levels))

    def rows(self, X: Any, label: np.ndarray, score: np.ndarray | None = None) -> Local[Rows]:
        """Each row's `source` is its row number."""
        numeric, schema = list(map(int, self.schema.numeric)), self.schema

        def block(part: slice) -> Rows:
            source = np.arange(part.start, part.stop)
            if isinstance(X, pd.DataFrame):
                columns = [X.iloc[part, i].astype(float).to_numpy() for i in numeric]
                columns += [_text(X.iloc[part, int(name)]) for name in schema.categorical]
                rows = schema.rows(pa.table([*columns, source], [*schema.names, "source"]), label[part], source)
            else:
                rows = Rows.real(
                    finite(X[part] if len(numeric) == X.shape[1] else X[part, numeric]), label[part], source
                )
            return rows if score is None else rows.but(score=score[part])

        return Local(slices(len(X), block_rows(X.shape[1]))).flat_map(lambda part: [block(part)])

    def dataset(self, X: Any, label: np.ndarray, classes: Any, positive: int | None, score: Any = None) -> Dataset:
        kinds = (
            X.dtypes.iloc[list(map(int, self.schema.numeric))]
            if isinstance(X, pd.DataFrame)
            else [X.dtype] * len(self.schema.numeric)
        )
        whole = np.array([_range(kind) for kind in kinds]).reshape(-1, 2)
        return Dataset(self.rows(X, label, score), self.schema, whole, tuple(classes), np.bincount(label), positive)

    def restored(self, X: Any, rows: Rows, keep_types: bool) -> Any:
        """The artificial rows, as X holds its own."""
        numeric = list(map(int, self.schema.numeric))
        if not isinstance(X, pd.DataFrame):
            if len(numeric) == X.shape[1]:
                return rows.x.astype(X.dtype if keep_types else float, copy=False)
            array = X[rows.source].astype(float)
            array[:, numeric] = rows.x
            return array
        frame = X.iloc[rows.source].reset_index(drop=True)
        for i, values in zip(numeric, rows.x.T, strict=False):
            frame.isetitem(i, pd.Series(values).astype(X.dtypes.iloc[i] if keep_types else float))
        for name, codes in zip(self.schema.categorical, rows.levels.T, strict=True):
            column = X.iloc[:, int(name)]
            firsts = (
                pd.Series(_text(column).to_numpy(zero_copy_only=False)).dropna().drop_duplicates().sort_values().index
            )
            frame.isetitem(
                int(name),
                column.iloc[np.where(codes > 0, np.append(0, firsts)[codes], rows.source)].reset_index(drop=True),
            )
        return frame


def _range(kind: Any) -> tuple[float, float]:
    if kind.kind not in "iub":
        return np.nan, np.nan
    if kind.kind == "b":
        return 0, 1
    info = np.iinfo(getattr(kind, "numpy_dtype", getattr(kind, "subtype", kind)))
    return max(info.min, -EXACT_INTEGERS), min(info.max, EXACT_INTEGERS)


def stacked(X: Any, parts: list[Any]) -> Any:
    if isinstance(X, pd.DataFrame):
        return pd.concat([X, *parts], ignore_index=True)
    pieces = [*(X[part] for part in slices(len(X), block_rows(X.shape[1]))), *parts]
    ends = np.cumsum([len(piece) for piece in pieces])
    result = np.empty((ends[-1], X.shape[1]), np.result_type(*{piece.dtype for piece in pieces}))
    in_threads(lambda pair: np.copyto(*pair), zip(np.split(result, ends[:-1]), pieces, strict=True))
    return result
