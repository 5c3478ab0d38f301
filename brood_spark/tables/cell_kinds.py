"""What kinds of cell a column of text holds, and how those that are numbers are read."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from brood_spark.tables.levels import MISSING_WORDS

_POWER = r"(e[+-]?\d+)?"
_SPACE = r"[\t\p{Zs}]"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
KINDS = {  # a lower-case cell is of the first kind that it matches, in RE2's syntax
    "code": r"0\d+|\+\d{8,}",
    "whole": r"[+-]?(0|[1-9]\d{0,14})",
    "dot_or_thousands": r"[+-]?[1-9]\d{0,2}\.\d{3}",
    "dot": rf"[+-]?(\d+\.\d*|\.\d+){_POWER}",
    "long": r"[+-]?[1-9]\d+",
    "comma_or_thousands": r"[+-]?[1-9]\d{0,2},\d{3}",
    "comma": rf"[+-]?\d*,\d+{_POWER}",
    "power": r"[+-]?(\d+e[+-]?\d+|inf|infinity)",
    "grouped_dot": r"[+-]?\d{1,3}(,\d{2,3})*,\d{3}(\.\d*)?",
    "grouped_comma": r"[+-]?\d{1,3}((\.\d{3}){1,2}|(\.\d{3})+,\d*)",
    "boolean": "true|false",
    "date": r"(\d{1,4}[-/.](\d{1,2}|[a-z]{3})[-/.]\d{1,4}|\d{4}-\d\d)([ t]\d{1,2}:\d\d.*)?"
    rf"|(\d\d? {_MONTH}|{_MONTH} \d\d?),? \d{{4}}.*"
    r"|\d{1,2}:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?",
    "dressed": rf"[-+−(]?\p{{Sc}}?{_SPACE}?[-+−]?(\d{{1,3}}(({_SPACE}|['’.,])\d{{3}})+|\d+)([.,]\d+)?"
    rf"{_SPACE}?[%\p{{Sc}}]?[-)]?",
    "word": "(?s).*",
}
WHOLE = {"whole", "long"}
SHOWING = {".": {"dot", "grouped_dot"}, ",": {"comma", "grouped_comma"}}  # the kinds that prove a decimal mark
NUMBERS = WHOLE | SHOWING["."] | SHOWING[","] | {"dot_or_thousands", "comma_or_thousands", "power"}


def plain_cells(text: pa.Array, missing: Sequence[str]) -> pa.Array:
    """Trimmed and in lower case; null for a word that means missing. `missing` are more such words."""
    cells = pc.utf8_lower(pc.utf8_trim_whitespace(text))
    words = pa.array([*MISSING_WORDS, *(word.lower() for word in missing)])
    return pc.if_else(pc.is_in(cells, words), None, cells)


def by_kind(cells: pa.Table) -> Iterator[tuple[str, pa.Table]]:
    """Sorts rows by the kind of their `cell`, which is plain and not null."""
    for kind, rule in KINDS.items():
        if not len(cells):
            return
        matches = pc.match_substring_regex(cells["cell"], f"^(?:{rule})$")
        if pc.any(matches).as_py():
            yield kind, cells.filter(matches)
            cells = cells.filter(pc.invert(matches))


def numbers_in(cells: pa.Array, mark: str, kind: pa.DataType) -> pa.Array:
    """Of plain cells that are all numbers with this decimal mark."""
    digits = pc.replace_substring(cells, "," if mark == "." else ".", "")
    if mark == ",":
        digits = pc.replace_substring(digits, ",", ".")
    return pc.utf8_ltrim(digits, "+").cast(kind)
