"""Reads a column as points in time. Values that could be ordered in two ways are refused, never guessed."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from brood_spark.errors import InputError
from brood_spark.tables.cell_kinds import plain_cells
from brood_spark.tables.date_text import CLOCK, PLAIN_NUMBER, READINGS, YEAR_MONTH_DIGITS, DateText
from brood_spark.tables.schema import doubles
from brood_spark.tables.types import is_moment, is_number

NUMBER = "number"  # in the column's own units; every other reading gives days since 1970
STORED = "stored"  # a date or a timestamp
_DATE_DIGITS = (1e4, 1e14)  # from 12026, a month, to 20261231235959


def readings_of(column: pa.Array) -> frozenset[str] | None:
    """Returns the formats ("readings") in which all values can be read as times, or None if all are missing.

    The readings of a whole column are those that all its batches share.
    """
    if pa.types.is_string(column.type):
        column = plain_cells(column, ())
    elif pa.types.is_floating(column.type):
        column = column.filter(pc.is_finite(column))
    if column.null_count == len(column):
        return None
    if is_moment(column.type):
        return frozenset([STORED])
    if pa.types.is_time(column.type):
        return frozenset([CLOCK])
    if not (is_number(column.type) or pa.types.is_string(column.type)):
        return frozenset()
    values = pc.unique(column.drop_null())
    readings = set(READINGS)
    for some in (values[:20], values):  # most columns of numbers fail at once
        if readings:
            text = DateText(_as_text(some))
            readings = set(filter(text.fits, readings))
    if is_number(values.type) or pc.all(pc.match_substring_regex(values, PLAIN_NUMBER)).as_py():
        readings.add(NUMBER)
    return frozenset(readings)


def chosen_reading(name: str, readings: frozenset[str] | None, example: object) -> str:
    """Picks the column's one date format, or else `NUMBER`. It refuses a column with several, or with none."""
    if not readings:
        raise InputError(
            f"The column {name!r} holds {example!r}, and cannot be read as times throughout. "
            "Every row needs a number, or every row a date such as 2024-01-31."
        )
    dates = sorted(readings - {NUMBER})
    if not dates or {NUMBER, YEAR_MONTH_DIGITS} <= readings:  # months such as 202401 are in order as numbers
        return NUMBER
    dates = [reading for reading in dates if "%Y" in reading] or dates  # 012026 is January, and not 20 January '26
    if len(dates) > 1:
        raise InputError(
            f"The column {name!r} holds dates such as {example!r}, where the day or the month or the year may come "
            "first. Write them as 2024-01-31."
        )
    return dates[0]


def moments_in(column: pa.Array, reading: str) -> np.ndarray:
    """Returns (n,) times in the reading's unit, with NaN for a value that is missing or does not fit the reading.

    Dates and timestamps are read by their type, so a later batch may hold them where the first held text.
    """
    if pa.types.is_date(column.type):
        return doubles(column.cast(pa.date32(), safe=False).cast(pa.int32()))
    if pa.types.is_timestamp(column.type):
        return doubles(column.cast(pa.timestamp("us", column.type.tz), safe=False).cast(pa.int64())) / 864e8
    if reading == NUMBER and is_number(column.type):
        return doubles(column)
    text = _as_text(column) if is_number(column.type) else plain_cells(column.cast(pa.string()), ())
    if reading == NUMBER:
        numbers = pc.if_else(pc.match_substring_regex(text, PLAIN_NUMBER), text, None)
        return doubles(pc.utf8_ltrim(numbers, "+"))
    return DateText(text.fill_null("?")).days("%Y %m %d" if reading == STORED else reading)


def shown_moment(moment: float, reading: str) -> str:
    """Formats a value of `moments_in` for people to read."""
    if reading == NUMBER:
        return f"{moment:.15g}"
    text = str(np.datetime64(round(moment * 86400), "s")).replace("T", " ")
    return text[-8:] if reading == CLOCK else text.removesuffix(" 00:00:00")


def _as_text(column: pa.Array) -> pa.Array:
    """Spells the numbers that may be dates, such as 31122024 or the month 1.2024. Other numbers become `?`."""
    if not is_number(column.type):
        return column
    values = np.nan_to_num(doubles(column), posinf=0, neginf=0)
    digits = (values == np.rint(values)) & (values >= _DATE_DIGITS[0]) & (values < _DATE_DIGITS[1])
    text = pc.if_else(digits, pa.array(np.where(digits, values, 0).astype(np.int64)).cast(pa.string()), "?")
    scaled = np.clip(values, 0, 13) * 1e4
    months = (values >= 1) & (values < 13) & (abs(scaled - scaled.round()) < 0.02)
    month_texts = pa.array([f"{value:.4f}" for value in values[months]], pa.string())
    return pc.replace_with_mask(text, pa.array(months), month_texts)
