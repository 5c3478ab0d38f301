"""What kinds of cell a column of text holds, and how those that are numbers are read."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from brood_spark.tables.levels import MISSING_WORDS

_POWER = r"(e[+-]?\d+)?"
_SPACE = r"[\t\p{Zs}]"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_MONTH_NAME = (
    r"(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|(nov|dec)(ember)?)"
)
_DAY = r"\d\d?(st|nd|rd|th)?"
_YEAR = r"(19|20)\d\d"
_TIME = r"([ t:,]+\d{1,2}:\d\d.*)?"
_DATES = (
    rf"(\d{{1,4}}[-/.](\d{{1,2}}|[a-z]{{3}})[-/.]\d{{1,4}}|\d{{4}}-\d\d){_TIME}",
    rf"((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?({_DAY} {_MONTH}|{_MONTH} {_DAY}),? \d{{4}}.*",
    rf"(\d\d?[-/ ]?{_MONTH_NAME}[-/ ]?(\d\d|\d{{4}})|{_MONTH_NAME}[-/ ]\d\d?[-/ ](\d\d|\d{{4}})){_TIME}",  # 27feb2026
    rf"{_MONTH_NAME}([-/, .]*{_YEAR}|-\d\d)|{_YEAR}[-/ ]?{_MONTH_NAME}([-/ ]?\d\d?)?",  # feb 2026
    rf"(0?[1-9]|1[0-2])[-/]{_YEAR}|{_YEAR}/(0?[1-9]|1[0-2])",  # 02/2026
    rf"{_YEAR}[-/ ]?(q[1-4]|w\d\d)|q[1-4][-/ ]?{_YEAR}",  # quarters and weeks
    rf"{_YEAR}\d{{4}}(t\d{{6}}z?|[ t]\d\d:\d\d.*)",  # 20260227t093000
    r"\d{1,2}:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?",
)
_CURRENCY = r"((r|us|a|au|c|ca|hk|nz|s)\$|\p{Sc}|usd|eur|gbp|chf)"
_UNIT = rf"(%|{_CURRENCY})"
_DIGITS = rf"(\d{{1,3}}(({_SPACE}|['’])\d{{3}})+([.,]\d+)?|[.,]?\d[\d.,]*)"
_AMOUNT = rf"({_UNIT}{_SPACE}*{_DIGITS}|{_DIGITS}{_SPACE}*{_UNIT})"
_WITH_UNIT = rf"[-+−]?{_AMOUNT}|\({_AMOUNT}\)|{_UNIT}{_SPACE}*([-+−]{_DIGITS}|\({_DIGITS}\))"  # brackets mean minus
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
    "date": "|".join(_DATES),
    "with_unit": _WITH_UNIT,  # `by_kind` gives these the kind of their bare number
    "dressed": rf"[-+−(]?\p{{Sc}}?{_SPACE}?[-+−]?(\d{{1,3}}(({_SPACE}|['’.,])\d{{3}})+|\d+)([.,]\d+)?"
    rf"{_SPACE}?[%\p{{Sc}}]?[-)]?",
    "word": "(?s).*",
}
_NO_WORD = "|".join(f"(?:{rule})" for kind, rule in KINDS.items() if kind != "word")
MANY_CELLS = 1000
WHOLE = {"whole", "long"}
SHOWING = {".": {"dot", "grouped_dot"}, ",": {"comma", "grouped_comma"}}  # the kinds that prove a decimal mark
NUMBERS = WHOLE | SHOWING["."] | SHOWING[","] | {"dot_or_thousands", "comma_or_thousands", "power"}


def plain_cells(text: pa.Array, missing: Sequence[str]) -> pa.Array:
    """Trims and lower-cases text, and turns words that mean missing into nulls. `missing` are more such words."""
    cells = pc.utf8_lower(pc.utf8_trim_whitespace(text))
    words = pa.array([*MISSING_WORDS, *(word.lower() for word in missing)])
    return pc.if_else(pc.is_in(cells, words), None, cells)


def by_kind(cells: pa.Table) -> Iterator[tuple[str, pa.Table]]:
    """Groups rows by the kind of their `cell`, which comes from `plain_cells` and is not null.

    A number with a currency or percent sign has the kind of its digits, so a kind may come twice. Its `cell` loses
    the sign, which moves to a new column, `unit`.
    """
    if len(cells) > MANY_CELLS and cells["cell"][0].as_py()[:1].isalpha():  # ids, which would fail each rule in turn
        is_word = pc.invert(_matches(cells, _NO_WORD))
        if pc.any(is_word).as_py():
            yield "word", cells.filter(is_word)
            cells = cells.filter(pc.invert(is_word))
    for kind, rule in KINDS.items():
        if not len(cells):
            return
        matches = _matches(cells, rule)
        if not pc.any(matches).as_py():
            continue
        matching = cells.filter(matches)
        cells = cells.filter(pc.invert(matches))
        if kind == "with_unit":
            units = pc.replace_substring_regex(matching["cell"], rf"^.*?{_UNIT}.*$", r"\1")
            bare = _without_unit(matching["cell"])
            yield from by_kind(matching.drop_columns("cell").append_column("cell", bare).append_column("unit", units))
        else:
            yield kind, matching


def _matches(cells: pa.Table, rule: str) -> pa.ChunkedArray:
    return pc.match_substring_regex(cells["cell"], f"^(?:{rule})$")


def numbers_in(cells: pa.Array, mark: str, kind: pa.DataType) -> pa.Array:
    """Parses cells from `plain_cells` that are all numbers with this decimal mark.

    Any may carry a currency or percent sign.

    A cell that is no number raises `pa.ArrowInvalid`.
    """
    try:
        return _bare_numbers_in(cells, mark, kind)
    except pa.ArrowInvalid:
        with_unit = pc.match_substring_regex(cells, f"^(?:{_WITH_UNIT})$")
        return _bare_numbers_in(pc.if_else(with_unit, _without_unit(cells), cells), mark, kind)


def _bare_numbers_in(cells: pa.Array, mark: str, kind: pa.DataType) -> pa.Array:
    digits = pc.replace_substring(cells, "," if mark == "." else ".", "")
    if mark == ",":
        digits = pc.replace_substring(digits, ",", ".")
    return pc.utf8_ltrim(digits, "+").cast(kind)


def _without_unit(cells: pa.Array) -> pa.Array:
    """Rewrites `($1,200.50)` as `-1,200.50`."""
    negated = pc.replace_substring_regex(cells, "[(−]", "-")
    return pc.replace_substring_regex(negated, r"[^\d.,-]", "")
