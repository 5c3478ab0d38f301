"""One level, however it is spelt: `5411` and `5411.0`, `true` and `1`, padded and trimmed, empty and null."""

import datetime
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
_TRUTHS = {"true": "1", "false": "0"}


def verbatim(value: object) -> str | None:
    """A value as text. 7.0 is 7, because pandas stores gapped integers as floats."""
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
    """The name of the level that a value stands for."""
    text = unicodedata.normalize("NFC", verbatim(value) or "").strip()
    if whole := _WHOLE.fullmatch(text):
        return whole[1]
    return text.lower() if text.lower() in _TRUTHS else text or None


def _likeness(level: str | None) -> str | None:
    """Equal for spellings that may be one level. It decides only where nothing matches exactly."""
    if level is not None and _FRACTION.fullmatch(level):
        return f"{float(level):.15g}"
    return _TRUTHS.get(level or "", level)


def levels_of(values: Iterable[object]) -> list[str]:
    """Sorted, from a column's distinct values."""
    levels = {level for level in map(spelling, values) if level is not None}
    return sorted(level for level in levels if _TRUTHS.get(level) not in levels)


def distinct_values(column: pa.Array) -> tuple[list[object], np.ndarray]:
    """The distinct values, null among them, and each row's place in that list."""
    if pa.types.is_null(column.type):
        return [None], np.zeros(len(column), np.int32)
    encoded = pc.dictionary_encode(column, null_encoding="encode")
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


def level_text(column: pa.Array) -> pa.Array:
    """A column as the names of its levels."""
    values, places = distinct_values(column.dictionary_decode() if pa.types.is_dictionary(column.type) else column)
    return pa.array(list(map(spelling, values)), pa.string()).take(places)


class LevelCodes:
    """A level's code is its place plus 1."""

    def __init__(self, levels: Sequence[str]) -> None:
        self.exact = {level: code for code, level in enumerate(levels, 1)}
        self.alike = {_likeness(spelling(level)): code for level, code in reversed(self.exact.items())}

    def code(self, value: object) -> int:
        text = verbatim(value)
        if text is None:
            return NULL_LEVEL
        if code := self.exact.get(text):
            return code
        level = spelling(text)
        if code := self.exact.get(level or "") or self.alike.get(_likeness(level)):
            return code
        return NULL_LEVEL if (level or "").lower() in MISSING_WORDS else UNSEEN_LEVEL

    def codes(self, column: pa.Array) -> np.ndarray:
        values, places = distinct_values(column)
        return np.fromiter(map(self.code, values), np.int32, len(values))[places]
