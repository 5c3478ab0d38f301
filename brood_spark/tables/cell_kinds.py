"""Counts what kinds of cell each column of text holds. Arrow matches them several times faster than Spark SQL."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql.functions import expr

from brood_spark.core.settings import Csv

MISSING = ("", "na", "n/a", "#n/a", "nan", "-nan", "null", "?")
_POWER = r"(e[+-]?\d+)?"
_SPACE = r"[\t\p{Zs}]"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
KINDS = {  # a lower-case cell is of the first kind that it matches, in RE2's syntax
    "whole": r"[+-]?(0|[1-9]\d{0,14})",
    "dot_or_thousands": r"[+-]?[1-9]\d{0,2}\.\d{3}",
    "dot": rf"[+-]?(\d+\.\d*|\.\d+){_POWER}",
    "long": r"[+-]?[1-9]\d+",
    "code": r"0\d+",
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
_LARGEST_LONG = str(2**63 - 1)


@dataclass(frozen=True)
class Seen:
    """Of the cells of one kind."""

    count: int
    low: str
    high: str
    fits: bool  # none is too long for a 64-bit integer


def missing_words(settings: Csv) -> list[str]:
    return [*MISSING, *(word.lower() for word in settings.missing)]


def cell_kinds(frame: DataFrame, columns: list[str], settings: Csv) -> dict[str, dict[str, Seen]]:
    """By column and kind, without the missing cells."""
    missing = missing_words(settings)

    def tally(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            text, place = pa.concat_arrays(batch.columns), np.arange(len(columns)).repeat(len(batch))
            cells = pa.table({"place": place, "text": text, "cell": pc.utf8_lower(pc.utf8_trim(text, " "))})
            cells = cells.filter(pc.invert(pc.is_in(cells["cell"], pa.array([*missing, None]))))
            for kind, rule in KINDS.items():
                matches = pc.match_substring_regex(cells["cell"], f"^(?:{rule})$")
                yield from _tallied(cells.filter(matches), kind).to_batches()
                if not len(cells := cells.filter(pc.invert(matches))):
                    break

    schema = "place long, kind string, count long, low string, high string, fits boolean"
    tallies = frame.select(columns).mapInArrow(tally, schema).groupBy("place", "kind")
    seen: dict[str, dict[str, Seen]] = {column: {} for column in columns}
    for place, kind, *rest in tallies.agg(*map(expr, ("sum(count)", "min(low)", "max(high)", "min(fits)"))).collect():
        seen[columns[place]][kind] = Seen(*rest)
    return seen


def _tallied(cells: pa.Table, kind: str) -> pa.Table:
    fits = pa.repeat(True, len(cells))
    if kind == "long":
        digits = pc.utf8_lpad(pc.utf8_ltrim(cells["cell"], "+-"), len(_LARGEST_LONG), "0")
        fits = pc.and_(pc.equal(pc.utf8_length(digits), len(_LARGEST_LONG)), pc.less_equal(digits, _LARGEST_LONG))
    groups = cells.append_column("fits", fits).group_by("place", use_threads=False)
    found = groups.aggregate([("text", "count"), ("text", "min"), ("text", "max"), ("fits", "all")])
    facts = {"count": "text_count", "low": "text_min", "high": "text_max", "fits": "fits_all"}
    named = {"place": found["place"], "kind": pa.repeat(kind, len(found))}
    return pa.table(named | {name: found[own] for name, own in facts.items()})
