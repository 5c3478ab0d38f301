"""Maps a category's spellings to one level: `5411` and `5411.0`, `true` and `1`, padded and trimmed, empty and null."""

import datetime
import functools
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from brood_spark.core.rows import NULL_LEVEL, UNSEEN_LEVEL

MISSING_WORDS = ("", "na", "n/a", "#n/a", "nan", "-nan", "null", "?")
_WHOLE = re.compile(r"(-?\d+)\.0+")
_FRACTION = re.compile(r"-?\d+\.\d+|-?\d+(\.\d+)?e[+-]\d+")
_PADDED = re.compile(r"\+?0*(\d+)")
_TRUTHS = {"true": "1", "false": "0"}


def verbatim(value: object) -> str | None:
    """Writes a value as text. 7.0 is 7, because pandas stores gapped integers as floats."""
    if isinstance(value, str) or value is None:
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        if math.isnan(value):
            return None
        return str(int(value)) if value.is_integer() and abs(value) < 2**63 else repr(value)
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value)


def spelling(value: object) -> str | None:
    """Returns the name of the level that a value stands for."""
    text = unicodedata.normalize("NFC", verbatim(value) or "").replace("\u00a0", " ").strip()
    if whole := _WHOLE.fullmatch(text):
        return whole[1]
    return text.lower() if text.lower() in _TRUTHS else text or None


def _likeness(level: str | None) -> str | None:
    """Returns a key that is equal for spellings that may be one level, for values that match none exactly."""
    if level is not None and _FRACTION.fullmatch(level):
        return f"{float(level):.15g}"
    return _TRUTHS.get(level or "", level)


def levels_of(values: Iterable[object]) -> list[str]:
    """Returns the sorted levels that a column's distinct values stand for."""
    levels = {level for level in map(spelling, values) if level is not None}
    return sorted(level for level in levels if _TRUTHS.get(level) not in levels)


def distinct_values(column: pa.Array) -> tuple[list[object], np.ndarray]:
    """Returns the distinct values, null among them, and each row's index in that list."""
    if pa.types.is_null(column.type):
        return [None], np.zeros(len(column), np.int32)
    encoded = pc.dictionary_encode(column, null_encoding="encode")
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


def level_text(column: pa.Array) -> pa.Array:
    """Returns a column with each value replaced by the name of its level."""
    values, places = distinct_values(column.dictionary_decode() if pa.types.is_dictionary(column.type) else column)
    return pa.array(list(map(spelling, values)), pa.string()).take(places)


def without_padding(level: str) -> str:
    """Drops the leading zeros or plus sign of a whole number, as reading it as a number does."""
    digits = _PADDED.fullmatch(level)
    return digits[1] if digits else level


class LevelCodes:
    """Finds the code of a value, which is its level's index plus 1. `missing` are more words that mean null."""

    def __init__(self, levels: Sequence[str], missing: Sequence[str] = ()) -> None:
        self.exact = {level: code for code, level in enumerate(levels, 1)}
        self.alike = {_likeness(spelling(level)): code for level, code in reversed(self.exact.items())}
        self.missing = {*MISSING_WORDS, *(word.lower() for word in missing)}

    @functools.cached_property
    def _unpadded(self) -> dict[str, int]:
        """Returns the codes by level without padding. A number that two levels share, as 07 and 007 do, is unseen."""
        codes: dict[str, int] = {}
        for level, code in self.exact.items():
            number = without_padding(level)
            codes[number] = UNSEEN_LEVEL if number in codes else code
        return codes

    def code(self, value: object) -> int:
        text = verbatim(value)
        if text is None:
            return NULL_LEVEL
        if code := self.exact.get(text):
            return code
        level = spelling(text) or ""
        if code := self.exact.get(level) or self.alike.get(_likeness(level or None)):
            return code
        if level.lower() in self.missing:
            return NULL_LEVEL
        return self._unpadded.get(without_padding(level), UNSEEN_LEVEL)

    def codes(self, column: pa.Array) -> np.ndarray:
        values, places = distinct_values(column)
        return np.fromiter(map(self.code, values), np.int32, len(values))[places]
