"""What X and y come in, and how results go back into the same."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

Given = Any  # an array, a list, a pandas or polars frame or series, or a SciPy sparse matrix
Matrix = Any  # what the samplers work on: an array of numbers, a pandas frame, or a CSR matrix


def is_polars(given: Given) -> bool:
    polars = sys.modules.get("polars")
    return polars is not None and isinstance(given, polars.DataFrame | polars.Series)


def as_matrix(estimator: Any, X: Given, reset: bool = True) -> Matrix:
    """Checks X and converts it to a matrix, and records or checks the estimator's feature names.

    An array of text or objects becomes a frame.
    """
    if is_polars(X) or isinstance(X, pd.DataFrame):
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        return X.to_pandas(use_pyarrow_extension_array=True) if is_polars(X) else X
    if isinstance(X, list) and np.asarray(X).dtype.kind in "US":
        X = np.array(X, object)  # so that numbers beside text stay numbers
    X = check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False, estimator=estimator)
    validate_data(estimator, X, reset=reset, skip_check_array=True)
    return X if X.dtype.kind in "biuf" else pd.DataFrame(X, dtype=object)


def as_float_array(X: Matrix, only_by_rows: bool = False) -> np.ndarray | None:
    """Returns a plain pandas frame of one type of floats as an array, and None for anything else.

    With `only_by_rows`, the frame must also hold each row's values together, as one made from an array does.
    """
    if type(X) is not pd.DataFrame or X.attrs or set(X.dtypes) not in ({np.dtype("f4")}, {np.dtype("f8")}):
        return None
    return None if only_by_rows and X.iloc[:, 0].to_numpy().flags.c_contiguous else X.to_numpy()


def like(X: Given, matrix: Matrix) -> Given:
    """Converts a matrix back to X's container, undoing `as_matrix`, for rows that have X's types."""
    if is_polars(X):
        return sys.modules["polars"].from_pandas(matrix).cast(dict(X.schema))
    if isinstance(X, pd.DataFrame):
        return pd.DataFrame(matrix, columns=X.columns, copy=False) if isinstance(matrix, np.ndarray) else matrix
    if sparse.issparse(X):
        return matrix.asformat(X.format)
    if isinstance(matrix, pd.DataFrame):
        matrix = matrix.to_numpy(object)
        if isinstance(X, np.ndarray):  # text finds its own length
            matrix = matrix.astype(X.dtype.kind if X.dtype.kind in "US" else X.dtype)
    return matrix.tolist() if isinstance(X, list) else matrix


def taken(given: Given, indices: np.ndarray) -> Given:
    """Returns exact copies of these rows, in the same container. A pandas index comes along."""
    if isinstance(given, pd.DataFrame | pd.Series):
        return given.take(indices)
    if is_polars(given):
        return given[indices]
    if sparse.issparse(given):
        return given.tocsr()[indices].asformat(given.format)
    if isinstance(given, list):
        return [list(row) if isinstance(row, list) else row for row in map(given.__getitem__, indices.tolist())]
    return np.asarray(given).take(indices, axis=0)


def renumbered(given: Given) -> Given:
    """Numbers the rows of a new pandas frame or series from 0, in place, which spares a copy."""
    if isinstance(given, pd.DataFrame | pd.Series):
        given.index = pd.RangeIndex(len(given))
    return given


def stacked(X: Matrix, parts: Sequence[Matrix]) -> Matrix:
    if isinstance(X, pd.DataFrame):
        return pd.concat([X, *parts], ignore_index=True)
    if sparse.issparse(X):
        return sparse.vstack([X, *parts], format="csr")
    return np.concatenate([X, *parts])


def is_sparse(X: Matrix) -> bool:
    if isinstance(X, pd.DataFrame):
        return any(isinstance(kind, pd.SparseDtype) for kind in X.dtypes)
    return bool(sparse.issparse(X))
