"""Finds a delimited file's header. The delimiter is the one under which it holds the expected column names."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from brood_spark.core.settings import Csv
from brood_spark.errors import InputError
from brood_spark.tables.formats.quoting import Quoting

HEAD_LINES = 200
DELIMITERS = (",", ";", "\t", "|")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)")


@dataclass(frozen=True)
class Header:
    quoting: Quoting
    names: list[str]  # empty for an unnamed column
    width: int  # of a data row, which may end in separators
    preamble: int  # the bytes before the first data row, in UTF-8
    written: bool = True  # the file holds the names


class _Row(NamedTuple):
    cells: list[str]
    start: int  # in characters
    end: int

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def trimmed(cells: Sequence[str]) -> list[str]:
    """Returns the cells without the empty ones at the end."""
    return list(cells[: max((i + 1 for i, cell in enumerate(cells) if cell), default=0)])


def header_of(head: str, settings: Csv, known: Sequence[str]) -> Header | None:
    """Finds the header, delimiter and quoting in a file's first lines, or returns None for an empty file.

    `known` are names that the header should hold, which tell it from a title.
    """
    given = settings.delimiter and settings.delimiter.replace("\\t", "\t")
    if given and not (len(given) == 1 and given.isascii()):
        raise InputError("csv.delimiter must be one ASCII character.")
    lines = list(itertools.islice(io.StringIO(head, newline=""), HEAD_LINES))
    quote = "'" if any(_is_in_apostrophes(name, lines) for name in known) else '"'
    readings = {Quoting(mark, quote): _rows(lines, mark, quote) for mark in ([given] if given else DELIMITERS)}
    if not any(readings.values()):
        return None
    quoting, rows, start = _located(readings, known if settings.header is not False else (), settings)
    first = rows[start]
    body = "".join(lines)[first.end :].rstrip("\r\n").encode() + b"\n"
    escaped = replace(quoting, backslash=True)
    if not _is_well_quoted(quoting, body) and _is_well_quoted(escaped, body):
        quoting = escaped
        rows = rows[: start + 1] + _rows(quoting.standard(body).decode().splitlines(True), quoting.delimiter, quote)
    data = [row.cells for row in rows[start + 1 :]]
    width = Counter(map(len, data or [first.cells])).most_common(1)[0][0]
    if settings.header is False:
        count = max(len(trimmed(cells)) for cells in (first.cells, *data) if len(cells) == width)
        return Header(quoting, [f"c{i + 1}" for i in range(count)], width, len(head[: first.start].encode()), False)
    if settings.header is None and _is_data(first.cells, data, [name for name in known if name in first.cells]):
        raise InputError(
            f"The file seems to have no header: its first line is {quoting.delimiter.join(first.cells)[:60]!r}. With "
            f"--set csv.header=false the columns are named c1 to c{width}; csv.header=true takes that line for names."
        )
    names = trimmed(first.cells)
    if width < len(names):
        raise InputError(
            f"The rows are ragged: the header has {len(names)} names, and most rows have {width} cells. "
            "Check the delimiter, and the quotes around cells that hold it."
        )
    return Header(quoting, names, width, len(head[: first.end].encode()))


def _is_in_apostrophes(name: str, lines: list[str]) -> bool:
    """Tells whether `name` is in single quotes where it first appears as a cell."""
    cell = re.search(rf"""(?m)(?:^|[,;\t|]) *(['"]?){re.escape(name)}\1 *(?:[,;\t|\r]|$)""", "".join(lines))
    return bool(cell and cell[1] == "'")


def _is_well_quoted(quoting: Quoting, lines: bytes) -> bool:
    return quoting.is_closed(lines) or quoting.is_open(lines)


def _rows(lines: list[str], delimiter: str, quote: str) -> list[_Row]:
    """Parses lines into rows of cells, and returns those that are not blank."""
    ends = [0, *itertools.accumulate(map(len, lines))]
    reader = csv.reader(lines, delimiter=delimiter, quotechar=quote, skipinitialspace=True)
    rows = []
    start = 0
    try:
        for cells in reader:
            rows.append(_Row([cell.strip().strip("\ufeff") for cell in cells], start, ends[reader.line_num]))
            start = rows[-1].end
    except csv.Error:  # a cell too long for this look; the rows before it tell enough
        pass
    return [row for row in rows if row.filled]


def _located(
    readings: dict[Quoting, list[_Row]], known: Sequence[str], settings: Csv
) -> tuple[Quoting, list[_Row], int]:
    """Returns the best-fitting delimiter and quote, their rows, and the index of the first row that is no title."""

    def held(row: _Row) -> int:
        return len(set(known).intersection(row.cells))

    quoting = max(
        readings, key=lambda quoting: (max(map(held, readings[quoting]), default=0), _usual(readings[quoting]))
    )
    rows = readings[quoting]
    if most := max(map(held, rows)):
        holding = [i for i, row in enumerate(rows) if held(row) == most]
        return quoting, rows, max(holding[:3], key=lambda i: len(trimmed(rows[i].cells)))
    widest = max(row.filled for row in rows)
    fewest = min(1, widest - 1) if settings.header is False else widest / 2
    return quoting, rows, next(i for i, row in enumerate(rows) if row.filled > fewest)


def _usual(rows: list[_Row]) -> tuple[bool, int, int]:
    """Scores how regular the rows are, so that delimiters can be compared.

    It returns whether the commonest number of cells is above one, how many rows have that number, and the number.
    """
    width, count = Counter(len(row.cells) for row in rows).most_common(1)[0] if rows else (0, 0)
    return width > 1, count, width


def _is_data(first: list[str], body: list[list[str]], known: list[str]) -> bool:
    def repeats(i: int) -> bool:
        return any(row[i : i + 1] == [first[i]] for row in body if row != first)

    if known:  # a name such as `1` or `yes` may be a value that happens to match
        counting = [cell for cell in first if cell] in ([str(i + base) for i in range(len(first))] for base in (0, 1))
        return not counting and all(repeats(first.index(name)) for name in known)
    numbers = [cell for cell in first if _NUMBER.fullmatch(cell)]
    ascending = all(map(str.isdigit, numbers)) and len(numbers) > 2 and sorted(set(numbers), key=int) == numbers
    return (bool(numbers) and not ascending) or sum(map(repeats, range(len(first)))) > len(first) / 2
