"""A pandas column as Arrow's."""

import pandas as pd
import pyarrow as pa


def arrow_column(column: pd.Series) -> pa.Array | pa.ChunkedArray:
    """Converts a column to Arrow. Mixed types and the intervals of `pd.cut` become text, and a period its start."""
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    if isinstance(column.dtype, pd.CategoricalDtype) and isinstance(column.dtype.categories, pd.IntervalIndex):
        column = column.cat.rename_categories(str)
    if isinstance(column.dtype, pd.CategoricalDtype) and isinstance(column.dtype.categories, pd.PeriodIndex):
        column = column.astype(column.dtype.categories.dtype)
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.start_time
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return pa.array(column.astype(object).map(str, na_action="ignore"), pa.string(), from_pandas=True)
