"""Reads one row, given as a mapping, to the same numbers and codes as a table that holds only that row."""

import contextlib
import datetime
import math
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa

from brood_spark.core.settings import Csv
from brood_spark.inputs.dates import DAY, seconds_of
from brood_spark.inputs.reading import Inputs
from brood_spark.tables.frames import arrow_source
from brood_spark.tables.pandas_columns import arrow_column
from brood_spark.tables.schema import doubles
from brood_spark.tables.source import column_of

_PLAIN_TEXT = re.compile(r"-?[0-9]{1,15}(\.[0-9]+)?")
_ISO_TEXT = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[+-]\d\d:\d\d)?)?")


def plain_value(value: object) -> object:
    """Converts NumPy's scalars and pandas' nulls to Python's own."""
    if type(value) is float:  # most values are, and the checks below add up over a wide row
        return value
    if value is None or value is pd.NA or value is pd.NaT:
        return None
    if isinstance(value, np.datetime64 | np.timedelta64):  # `item` may give a count of nanoseconds
        return plain_value(pd.Series([value])[0])
    return value.item() if isinstance(value, np.generic) else value


def numbers_of(inputs: Inputs, row: Mapping[str, object], names: Sequence[str]) -> dict[str, float]:
    """Reads the numeric columns `names` of a row. A null or an infinite value is NaN.

    Values that need no reading are taken as they are. Anything else goes through the reader of tables.
    """
    dates = [name for name in names if name in inputs.schema.dates]
    plain = [name for name in names if name not in inputs.schema.dates]
    numbers = {name: seconds for name in dates if (seconds := _plain_seconds(row[name])) is not None}
    values = [row[name] for name in plain]
    doubtful = values if inputs.null_numbers else [value for value in values if type(value) is not float]
    if all(_needs_no_reading(inputs, value) for value in doubtful):  # else one may show another's decimal mark
        numbers.update(zip(plain, np.array(values, float).tolist(), strict=True))
    if unread := [name for name in names if name not in numbers]:
        source = arrow_source(pa.table({name: arrow_column(pd.Series([row[name]])) for name in unread}))
        inputs.check_types(source, unread)
        table = inputs.reader(source, unread, Csv())(source.batches().collect()[0])
        numbers |= {name: float(doubles(column_of(table, name))[0]) for name in unread}
    return {name: number if math.isfinite(number) else math.nan for name, number in numbers.items()}


def _plain_seconds(value: object) -> float | None:
    """Reads a null, a datetime, or a date in ISO 8601. Returns None for anything else."""
    if value is None:
        return math.nan
    if isinstance(value, str) and _ISO_TEXT.fullmatch(value):
        with contextlib.suppress(ValueError):
            value = datetime.datetime.fromisoformat(value)
    if not isinstance(value, datetime.datetime):
        return None
    return float(seconds_of((value if value.tzinfo else value.replace(tzinfo=datetime.UTC)).timestamp() / DAY))


def _needs_no_reading(inputs: Inputs, value: object) -> bool:
    if isinstance(value, str):
        if not _PLAIN_TEXT.fullmatch(value) or "," in inputs.marks.values():
            return False
        return float(value) not in inputs.null_numbers
    return value is None or (isinstance(value, int | float | Decimal) and value not in inputs.null_numbers)
