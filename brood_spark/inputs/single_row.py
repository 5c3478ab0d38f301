"""Reads one row, given as a mapping, to the same numbers and codes as a table that holds only that row."""

import math
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa

from brood_spark.core.settings import Csv
from brood_spark.inputs.reading import Inputs
from brood_spark.tables.frames import arrow_source
from brood_spark.tables.pandas_columns import arrow_column
from brood_spark.tables.schema import doubles
from brood_spark.tables.source import column_of

_PLAIN_TEXT = re.compile(r"-?[0-9]{1,15}(\.[0-9]+)?")


def plain_value(value: object) -> object:
    """Converts NumPy's scalars and pandas' nulls to Python's own."""
    if value is pd.NA or value is pd.NaT:
        return None
    return value.item() if isinstance(value, np.generic) else value


def numbers_of(inputs: Inputs, row: Mapping[str, object], names: Sequence[str]) -> dict[str, float]:
    """Reads the numeric columns `names` of a row. A null or an infinite value is NaN.

    Values that need no reading are taken as they are. Anything else goes through the reader of tables.
    """
    if all(_needs_no_reading(inputs, row[name]) for name in names):
        numbers = [math.nan if row[name] is None else float(row[name]) for name in names]  # type: ignore[arg-type]
    else:
        source = arrow_source(pa.table({name: arrow_column(pd.Series([row[name]])) for name in names}))
        inputs.check_types(source, names)
        table = inputs.reader(source, names, Csv())(source.batches().collect()[0])
        numbers = [float(doubles(column_of(table, name))[0]) for name in names]
    return {name: number if math.isfinite(number) else math.nan for name, number in zip(names, numbers, strict=True)}


def _needs_no_reading(inputs: Inputs, value: object) -> bool:
    if isinstance(value, str):
        if not _PLAIN_TEXT.fullmatch(value) or "," in inputs.marks.values():
            return False
        return float(value) not in inputs.null_numbers
    return value is None or (isinstance(value, int | float | Decimal) and value not in inputs.null_numbers)
