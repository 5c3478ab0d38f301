"""Finds a delimited file's dialect and header in its first lines."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

import clevercsv

from brood_spark.core.settings import Csv
from brood_spark.errors import InputError

DELIMITERS = [",", ";", "\t", "|"]
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)")


@dataclass(frozen=True)
class Shape:
    delimiter: str
    quote: str
    escape: str
    width: int  # of a data row, which may end in separators
    names: list[str]  # empty for an unnamed column
    titles: list[list[str]]
    header: list[str] | None


def _rows(text: str, delimiter: str, quote: str, escape: str) -> list[list[str]]:
    options: Any = {"delimiter": delimiter, "quotechar": quote, "escapechar": None if escape == quote else escape}
    try:
        rows = [list(map(str.strip, row)) for row in csv.reader(io.StringIO(text), skipinitialspace=True, **options)]
    except csv.Error as error:
        raise InputError(f"The file does not parse as CSV ({error}). Look for a quote that is never closed.") from error
    return [row for row in rows if any(row)]


def trimmed(row: list[str]) -> list[str]:
    return row[: max((i + 1 for i, cell in enumerate(row) if cell), default=0)]


def shape_of(text: str, settings: Csv, known: list[str]) -> Shape:
    """`known` are names that the header must hold, which tell it from a title."""
    given = settings.delimiter and settings.delimiter.replace("\\t", "\t")
    if given and len(given) != 1:
        raise InputError("csv.delimiter must be one character.")
    sample = text[: text.rfind("\n", 0, 30_000) + 1] or text
    dialect = clevercsv.Detector().detect(sample, delimiters=[given] if given else DELIMITERS)
    quote = "'" if dialect and dialect.quotechar == "'" and '"' not in sample else '"'
    escape = "\\" if dialect and dialect.escapechar == "\\" and f"\\{quote}" in sample else quote
    choices = [given] if given else dict.fromkeys([(dialect and dialect.delimiter) or ",", *DELIMITERS])
    readings = [(delimiter, _rows(text, delimiter, quote, escape)) for delimiter in choices]
    if not readings[0][1]:
        raise InputError("The input is empty: it has no rows.")
    for delimiter, rows in readings if settings.header is not False else ():
        holding = [i for i, row in enumerate(rows) if known and set(known) <= set(row)]
        if holding:
            start = max(holding[:3], key=lambda i: len(trimmed(rows[i])))
            return _shape(delimiter, quote, escape, rows, start, settings, known)
    delimiter, rows = next((reading for reading in readings if len(reading[1][-1]) > 1), readings[0])
    widest = max(sum(map(bool, row)) for row in rows)
    start = next(
        i
        for i, row in enumerate(rows)
        if sum(map(bool, row)) > (widest / 2 if settings.header is not False else min(1, widest - 1))
    )
    return _shape(delimiter, quote, escape, rows, start, settings, [])


def _shape(
    delimiter: str, quote: str, escape: str, rows: list[list[str]], start: int, settings: Csv, known: list[str]
) -> Shape:
    header, body = rows[start], rows[start + 1 :]
    width = Counter(map(len, body or [header])).most_common(1)[0][0]
    if settings.header is False:
        count = max(len(trimmed(row)) for row in rows[start:] if len(row) == width)
        return Shape(delimiter, quote, escape, width, [f"c{i + 1}" for i in range(count)], rows[:start], None)
    if settings.header is None and _is_data(header, body, known):
        raise InputError(
            f"The file seems to have no header: its first line is {delimiter.join(header)[:60]!r}. With --set "
            f"csv.header=false the columns are named c1 to c{width}; csv.header=true takes that line as the names."
        )
    names = trimmed(header)
    if width < len(names) or any(row[len(names) :] and row[-1] for row in body[:1] if len(row) == width > len(header)):
        raise InputError(
            f"The rows are ragged: the header has {len(names)} names, and most rows have {width} cells. "
            "Check the delimiter, and the quotes around cells that hold it."
        )
    return Shape(delimiter, quote, escape, width, names, rows[:start], header)


def _is_data(first: list[str], body: list[list[str]], known: list[str]) -> bool:
    def repeats(i: int) -> bool:
        return any(row[i : i + 1] == [first[i]] for row in body if row != first)

    if known:  # a name such as `1` or `yes` may be a value that happens to match
        counting = [cell for cell in first if cell] in ([str(i + base) for i in range(len(first))] for base in (0, 1))
        return not counting and all(repeats(first.index(name)) for name in known)
    numbers = [cell for cell in first if _NUMBER.fullmatch(cell)]
    ascending = (
        all(cell.isdigit() for cell in numbers) and len(numbers) > 2 and sorted(set(numbers), key=int) == numbers
    )
    return (bool(numbers) and not ascending) or sum(map(repeats, range(len(first)))) > len(first) / 2
