"""Arrays in memory as a table of blocks."""

from typing import Any

import numpy as np

from brood_spark.blocks import Local, Rows
from brood_spark.blocks.rows import block_rows
from brood_spark.compiled import slices
from brood_spark.sampling.table import Table


def finite(x: np.ndarray) -> np.ndarray:
    """As float64, with ±inf as missing."""
    x = np.ascontiguousarray(x, np.float64)
    infinite = np.isinf(x)
    return np.where(infinite, np.nan, x) if infinite.any() else x


def table_of(x: np.ndarray, y: Any, levels: np.ndarray | None = None, score: np.ndarray | None = None) -> Table:
    """Each row's `source` is its row number."""
    classes, labels = np.unique(y, return_inverse=True)

    def block(part: slice) -> Rows:
        rows = Rows.real(finite(x[part]), labels[part], np.arange(part.start, part.stop))
        rows = rows if levels is None else rows.but(levels=levels[part])
        return rows if score is None else rows.but(score=np.asarray(score[part], float))

    return Table.of_floats(Local(slices(len(x), block_rows(x.shape[1]))).map(block), classes.tolist(), x.shape[1])
