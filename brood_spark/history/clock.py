"""Times and durations as whole numbers of ticks, so that a window's edges are exact."""

import contextlib
import datetime
import re
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from brood_spark.errors import InputError
from brood_spark.tables.times import NUMBER, STORED, moments_in, shown_moment
from brood_spark.tables.types import is_moment, is_number

SECOND = 10**6  # a date's tick is a microsecond
DAY = 86_400 * SECOND
LARGEST_TIME = 2**62  # with the next limit, a time less a window and a delay fits in 64 bits
LARGEST_DURATION = 2**60

_ISO_DAY = r"^\d{4}-\d\d-\d\d"
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_EXACT_DAYS = 2**15  # up to here, days since 1970 in a double tell microseconds apart
_DURATION = re.compile(r"(\d{1,30}\.?\d{0,30}|\.\d{1,30})\s*([a-zA-Z]*)")
_UNITS = {
    **dict.fromkeys(("s", "sec", "second", "seconds"), SECOND),
    **dict.fromkeys(("min", "minute", "minutes"), 60 * SECOND),
    **dict.fromkeys(("h", "hour", "hours"), 3600 * SECOND),
    **dict.fromkeys(("d", "day", "days"), DAY),
    **dict.fromkeys(("w", "week", "weeks"), 7 * DAY),
}


def duration_in_units(text: str, reading: str, option: str = "--label-delay") -> float:
    """Parses a duration into the units of `moments_in`: days for dates, else the time column's own."""
    amount = _parsed_duration(text, reading, option)
    return float(amount if reading == NUMBER else amount / DAY)


def _parsed_duration(text: str, reading: str, option: str) -> Fraction:
    """Parses a duration into microseconds for dates, else into the time column's own units."""
    match = _DURATION.fullmatch(text.strip())
    if reading == NUMBER:
        if match and not match[2]:
            return Fraction(match[1])
        raise InputError(
            f"{option} cannot be {text!r}. The time column holds numbers, so give a number in its units, such as 7."
        )
    if match and match[2].lower() in _UNITS:
        return Fraction(match[1]) * _UNITS[match[2].lower()]
    if match and not match[2] and not Fraction(match[1]):
        return Fraction(0)
    raise InputError(f"{option} cannot be {text!r}. Give a number and one of s, min, h, d and w, such as 7d.")


@dataclass(frozen=True)
class Clock:
    """Reads the time column as ticks. A time without a zone counts as UTC."""

    column: str
    reading: str  # one of `tables.times`
    decimals: int = 6  # a tick is 10^-decimals seconds, or as much of a numeric time's unit

    @staticmethod
    def for_numbers(column: str, magnitude: float) -> "Clock":
        """Returns the finest clock whose ticks a double can tell apart at times of this size."""
        decimals = next((count for count in range(9, 0, -1) if magnitude * 10**count <= 4e15), 0)
        return Clock(column, NUMBER, decimals)

    @property
    def unit(self) -> int:
        """The ticks in a second, or in one unit of a numeric time."""
        return 10**self.decimals

    def duration(self, text: str, option: str) -> int:
        """Parses a duration into ticks. `option` names the setting in a refusal."""
        amount = _parsed_duration(text, self.reading, option)
        ticks = round(amount * self.unit if self.reading == NUMBER else amount)
        if ticks > LARGEST_DURATION:
            raise InputError(f"{option} cannot be {text!r}, which is far longer than any log. Give a shorter one.")
        return ticks

    def moment(self, ticks: int) -> float:
        """Converts ticks to the units of `moments_in`."""
        return ticks / (self.unit if self.reading == NUMBER else DAY)

    def shown(self, ticks: int) -> str:
        """Formats a time for a message."""
        return shown_moment(self.moment(ticks), self.reading)

    def shown_duration(self, ticks: int) -> str:
        """Formats a duration for a message."""
        if self.reading == NUMBER:
            return f"{ticks / self.unit:.6g}"
        name = next((name for name in ("d", "h", "min") if ticks >= _UNITS[name]), "s")
        return f"{ticks / _UNITS[name]:.4g}{name}"

    def ticks(self, column: pa.Array, table: str = "input") -> np.ndarray:
        """Reads a column as ticks (n,), and refuses a row without a time. `table` names the table in a refusal."""
        if not len(column):
            return np.empty(0, np.int64)
        ticks = None
        if not column.null_count:
            with contextlib.suppress(pa.ArrowException):
                ticks = self._number_ticks(column) if self.reading == NUMBER else self._date_ticks(column)
        if ticks is None:
            wanted = "a number of the size that training saw" if self.reading == NUMBER else "a date such as 2024-01-31"
            held = "nulls" if column.null_count else "values that cannot be read as times"
            raise InputError(f"The column {self.column!r} of the {table} holds {held}. Every row needs {wanted}.")
        return ticks

    def tick(self, value: object) -> int:
        """Reads one value as `ticks` would. The usual kinds of value are spared the cost of an Arrow array."""
        if self.reading == NUMBER:
            if type(value) in (int, float) and isinstance(value, int | float) and abs(value) * self.unit < LARGEST_TIME:
                return round(value * self.unit)
        elif moment := self._as_datetime(value):
            return (moment - _EPOCH) // datetime.timedelta(microseconds=1)
        try:
            column = pa.array([value], from_pandas=True)
        except (pa.ArrowException, OverflowError):
            column = pa.array([str(value)])
        return int(self.ticks(column, "row")[0])

    def _as_datetime(self, value: object) -> datetime.datetime | None:
        """Returns a date in a zone, or None if the value needs the general reader."""
        if isinstance(value, np.datetime64):
            value = pd.Timestamp(value)
        if isinstance(value, pd.Timestamp):
            value = value.to_pydatetime(warn=False)
        if isinstance(value, str) and re.match(_ISO_DAY, value):
            with contextlib.suppress(ValueError):
                value = datetime.datetime.fromisoformat(value)
        if type(value) is datetime.date:
            value = datetime.datetime.combine(value, datetime.time())
        if type(value) is not datetime.datetime:
            return None
        return value if value.tzinfo else value.replace(tzinfo=datetime.UTC)

    def _number_ticks(self, column: pa.Array) -> np.ndarray | None:
        if pa.types.is_string(column.type):
            with contextlib.suppress(pa.ArrowInvalid):  # whole numbers keep every digit
                column = pc.utf8_trim_whitespace(column).cast(pa.int64())
        elif not is_number(column.type):
            return None
        values = moments_in(column, NUMBER) * self.unit
        if not (np.abs(values) < LARGEST_TIME).all():
            return None
        if pa.types.is_integer(column.type):
            return column.to_numpy().astype(np.int64) * self.unit
        return np.rint(values).astype(np.int64)

    def _date_ticks(self, column: pa.Array) -> np.ndarray | None:
        if is_moment(column.type):
            zone = column.type.tz if pa.types.is_timestamp(column.type) else None
            return column.cast(pa.timestamp("us", zone), safe=False).cast(pa.int64()).to_numpy()
        is_text = pa.types.is_string(column.type)
        if is_text and pc.all(pc.match_substring_regex(column, _ISO_DAY)).as_py():  # whatever training's times were
            parsed = pd.to_datetime(column.to_pandas(), format="ISO8601", errors="coerce", utc=True)
            if not parsed.hasnans:
                return self._date_ticks(pa.array(parsed))
        if self.reading == STORED or not (is_text or is_number(column.type)):
            return None
        days = moments_in(column, self.reading)
        if np.isnan(days).any():
            return None
        step = np.where(np.abs(days) < _EXACT_DAYS, 1, 1000)
        return np.rint(days * (DAY // step)).astype(np.int64) * step
