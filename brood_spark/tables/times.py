"""Reads a column as points in time. Text that could be ordered in two ways is refused, never guessed."""

import contextlib
import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from brood_spark.errors import InputError
from brood_spark.tables.schema import doubles
from brood_spark.tables.types import is_moment, is_number

NUMBER = "number"  # in the column's own units; every other reading gives days since 1970
STORED = "stored"  # a date or a timestamp
_ISO = "ISO8601"
_MONTH_DOT_YEAR = "%m.%Y"
_DAYS = [
    *(mark.join(order) for mark in (".", "/", "-", "") for order in (("%d", "%m", "%Y"), ("%m", "%d", "%Y"))),
    *("%Y.%m.%d", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y"),
]
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_MONTHS = (_MONTH_DOT_YEAR, "%m/%Y", "%m-%Y", "%Y.%m", "%b %Y", "%B %Y", "%b-%Y")
_FORMATS = [*(day + clock for day in _DAYS for clock in _CLOCKS), *_MONTHS]
_PLAIN_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def readings_of(column: pa.Array) -> frozenset[str] | None:
    """The ways in which all the values that are present can be read; None if there are no such values."""
    values = pc.unique(column.drop_null()) if column.null_count < len(column) else []
    if not len(values):
        return None
    if is_moment(column.type):
        return frozenset([STORED])
    if is_number(column.type):
        months = not pa.types.is_integer(column.type) and _are_months(doubles(values))
        return frozenset([NUMBER, _MONTH_DOT_YEAR] if months else [NUMBER])
    if not pa.types.is_string(column.type):
        return frozenset()
    values = pc.utf8_trim_whitespace(values)
    readings = [NUMBER if pc.all(pc.match_substring_regex(values, _PLAIN_NUMBER)).as_py() else _ISO]
    for candidate in _FORMATS:
        with contextlib.suppress(ValueError):
            datetime.datetime.strptime(values[0].as_py(), candidate)
            readings.append(candidate)
    return frozenset(reading for reading in readings if not np.isnan(moments_in(values, reading)).any())


def _are_months(values: np.ndarray) -> bool:
    """As 01.2024 is, once something has read it as a decimal."""
    months, years = np.divmod(values[np.isfinite(values)] * 1e4, 1e4)
    return bool(
        ((months >= 1) & (months <= 12) & (abs(years - 2000) < 100) & (abs(years - years.round()) < 0.02)).all()
    )


def chosen_reading(name: str, readings: frozenset[str] | None, example: object) -> str:
    dates = sorted((readings or frozenset()) - {NUMBER})
    if len({reading.replace("%B", "%b") for reading in dates}) > 1:
        raise InputError(
            f"The column {name!r} holds dates such as {example!r}, where the day or the month may come first. "
            "Write them as 2024-01-31."
        )
    if not readings:
        raise InputError(
            f"The column {name!r} holds {example!r}, and cannot be read as times throughout. "
            "Every row needs a number, or every row a date such as 2024-01-31."
        )
    return dates[0] if dates else NUMBER


def moments_in(column: pa.Array, reading: str) -> np.ndarray:
    """(n,); NaN for a null."""
    if reading == STORED:
        if pa.types.is_date(column.type):
            return doubles(column.cast(pa.date32(), safe=False).cast(pa.int32()))
        return doubles(column.cast(pa.timestamp("us", column.type.tz), safe=False).cast(pa.int64())) / 864e8
    if is_number(column.type):
        if reading == NUMBER:
            return doubles(column)
        column = pa.array(np.char.mod("%.4f", doubles(column)))
    text = pc.utf8_trim_whitespace(column)
    if reading == NUMBER:
        return doubles(pc.utf8_ltrim(text, "+"))
    parsed = pd.to_datetime(text.to_pandas(), format=reading, errors="coerce", utc=True)
    return moments_in(pa.array(parsed), STORED)


def shown_moment(moment: float, reading: str) -> str:
    if reading == NUMBER:
        return f"{moment:.15g}"
    return str(np.datetime64(round(moment * 86400), "s")).replace("T", " ").removesuffix(" 00:00:00")
