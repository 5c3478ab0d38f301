"""Parses dates that are written as text. A cell is cut into its day and its time of day, and each is read alone."""

import datetime
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

CLOCK = "clock"  # the format ("reading") of a time of day without a date
YEAR_MONTH_DIGITS = "%Y%m"
# `strptime` formats. A space stands for any separator, so that 31.12.2024 and 31/12/2024 have one reading.
_SEPARATED = (
    *("%Y %m %d", "%d %m %Y", "%m %d %Y", "%y %m %d", "%d %m %y", "%m %d %y", "%Y %m", "%m %Y"),
    *("%Y %b %d", "%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d %y", "%Y %b", "%b %Y", "%b %y"),
)
_DIGIT_WIDTHS = {"%Y%m%d": 8, "%d%m%Y": 8, "%m%d%Y": 8, "%y%m%d": 6, "%d%m%y": 6, "%m%d%y": 6, "%m%Y": 6, "%Y%m": 6}
READINGS = (*_SEPARATED, *_DIGIT_WIDTHS, CLOCK)

PLAIN_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_YEARS_OF_NUMBERS = range(1900, 2101)  # a plain number with any other year is no date
_LAST_SHORT_YEAR = 2030  # where a year of two digits could be the day, 31 is the day
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*")
_ORDINAL = re.compile(r"(?<=\d)(st|nd|rd|th)\b")
_QUARTER = re.compile(r"(?P<year>\d{4}) q (?P<quarter>[1-4])|q (?P<first_quarter>[1-4]) (?P<last_year>\d{4})")
_WEEK = re.compile(r"(\d{4}) w (\d\d?)")
_DAY_AND_CLOCK = (
    r"(?s)^(?P<day>.*?)(?:(?:^|[ t:,]+)(?P<hour>\d\d?):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-6]\d)(?P<fraction>[.,]\d+)?)?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?P<zone_sign>[+-])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d\d)?)?)?$"
)
_EPOCH = datetime.datetime(1970, 1, 1)


class DateText:
    """A column of trimmed, lower-case cells without nulls, ready to be parsed in any of the formats in `READINGS`."""

    def __init__(self, cells: pa.Array) -> None:
        cells = pc.replace_substring_regex(cells, r"^(\d{8})[t ]?(\d\d)(\d\d)(\d\d)", r"\1 \2:\3:\4")
        cells = pc.replace_substring_regex(cells, r"(\d)t(\d\d)$", r"\1 \2:00")
        parts = pc.extract_regex(cells, _DAY_AND_CLOCK)
        days = pc.dictionary_encode(parts.field("day"))
        self._days = days.dictionary
        self._places = days.indices.to_numpy()
        self._microseconds = _microseconds_since_midnight(parts)

    def fits(self, reading: str) -> bool:
        """Tells whether every cell can be parsed in the date format `reading`."""
        if np.isnan(self._microseconds).any():
            return False
        return all(_day_number(day.as_py(), reading) is not None for day in self._days)

    def days(self, reading: str) -> np.ndarray:
        """Returns (n,) days since 1970 in UTC, with NaN for a cell that does not fit the date format `reading`."""
        numbers = np.array([_day_number(day, reading) for day in self._days.to_pylist()], float)
        return (numbers[self._places] * 864e8 + self._microseconds) / 864e8


def _microseconds_since_midnight(parts: pa.StructArray) -> np.ndarray:
    """Converts the time of day to UTC. It is 0 for a cell without one, and NaN for an hour that does not exist."""

    def number(name: str) -> np.ndarray:
        digits = pc.binary_join_element_wise("0", pc.replace_substring(parts.field(name), ",", "."), "")
        return digits.cast(pa.float64()).to_numpy()

    def equals(name: str, text: str) -> np.ndarray:
        return pc.equal(parts.field(name), text).to_numpy(zero_copy_only=False)

    written_hour = number("hour")
    hour = np.where(equals("half", ""), written_hour, written_hour % 12 + 12 * equals("half", "pm"))
    zone = (60 * number("zone_hours") + number("zone_minutes")) * np.where(equals("zone_sign", "-"), -1, 1)
    seconds = 60 * (60 * hour + number("minute") - zone) + number("second")
    return np.where(written_hour <= 24, 1e6 * seconds + np.round(1e6 * number("fraction")), np.nan)


def _day_number(day: str, reading: str) -> int | None:
    """Returns the days since 1970, or None if the text does not fit the date format `reading`."""
    if reading == CLOCK:
        return None if day else 0
    width = _DIGIT_WIDTHS.get(reading)
    if width and not (day.isdigit() and width - 1 <= len(day) <= width):  # an integer has lost its leading zero
        return None
    try:
        date = datetime.datetime.strptime(day.zfill(width) if width else _spaced_fields(day), reading)
    except ValueError:
        return None
    if re.match(PLAIN_NUMBER, day) and (date.year not in _YEARS_OF_NUMBERS or day[0] in "+-"):
        return None
    if "%y" in reading and (width or reading.startswith("%y")) and date.year > _LAST_SHORT_YEAR:
        return None
    return (date - _EPOCH).days


def _spaced_fields(day: str) -> str:
    """Rewrites `fri, 27th february 2026` as `27 feb 2026`, and a quarter or an ISO week as its start."""
    fields = re.findall(r"\d+|[^\W\d]+", _ORDINAL.sub("", _WEEKDAY.sub("", day)))
    text = " ".join(field[:3] if field.startswith(_MONTHS) else field for field in fields)
    if quarter := _QUARTER.fullmatch(text):
        number = int(quarter["quarter"] or quarter["first_quarter"])
        return f"{quarter['year'] or quarter['last_year']} {3 * number - 2}"
    if week := _WEEK.fullmatch(text):
        return datetime.date.fromisocalendar(int(week[1]), int(week[2]), 1).strftime("%Y %m %d")
    return text
