"""A pandas column as Arrow's."""

import pandas as pd
import pyarrow as pa


def arrow_column(column: pd.Series) -> pa.Array | pa.ChunkedArray:
    """Values of mixed types become text, as they would in a CSV file. So do the intervals of `pd.cut`."""
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    if isinstance(column.dtype, pd.CategoricalDtype) and isinstance(column.dtype.categories, pd.IntervalIndex):
        column = column.cat.rename_categories(str)
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return pa.array(column.astype(object).map(str, na_action="ignore"), pa.string(), from_pandas=True)
