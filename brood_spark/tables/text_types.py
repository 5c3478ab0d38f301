"""Gives columns of text their types. What could be read in two ways is refused, never guessed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from brood_spark.core.settings import Csv
from brood_spark.errors import InputError
from brood_spark.tables import times
from brood_spark.tables.cell_kinds import NUMBERS, SHOWING, WHOLE, numbers_in, plain_cells
from brood_spark.tables.mixed_text import is_measurement
from brood_spark.tables.profile import STYLES, ColumnProfile, Profile, Seen
from brood_spark.tables.source import Source, column_of

FEWEST_DIGIT_DATES = 3  # different ones; fewer codes may all look like dates by chance


@dataclass(frozen=True)
class Conversion:
    """Converts text to numbers or booleans. A number may come with or without a currency or percent sign."""

    type: pa.DataType
    mark: str = "."
    missing: Sequence[str] = ()

    def __call__(self, text: pa.Array) -> pa.Array:
        cells = plain_cells(text, self.missing)
        return pc.equal(cells, "true") if pa.types.is_boolean(self.type) else numbers_in(cells, self.mark, self.type)


def converted(table: pa.Table, conversions: Mapping[str, Conversion]) -> pa.Table:
    if not conversions:
        return table
    names = table.column_names
    columns = [conversions[name](column_of(table, name)) if name in conversions else table[name] for name in names]
    return pa.table(columns, names)


def converted_schema(schema: pa.Schema, conversions: Mapping[str, Conversion]) -> pa.Schema:
    fields = (
        pa.field(field.name, conversions[field.name].type) if field.name in conversions else field for field in schema
    )
    return pa.schema(fields)


class TextTypes:
    """Infers the type of one text column at a time, knowing which decimal marks the others show."""

    def __init__(self, source: Source, profile: Profile, settings: Csv) -> None:
        self.source = source
        self.columns = profile.columns
        self.settings = settings
        numeric = [column.kinds for column in profile.columns.values() if column.kinds.keys() <= NUMBERS]
        self.marks = {mark for mark, proof in SHOWING.items() if any(proof & kinds.keys() for kinds in numeric)}

    def as_feature(self, name: str, numeric: bool = False) -> Conversion | None:
        """Returns the conversion that makes a text column a feature, or None if it stays as it is stored.

        With `numeric`, the column must hold numbers.
        """
        kind = self.source.schema.field(name).type
        column = self.columns[name]
        if not pa.types.is_string(kind):
            return None
        if column.kinds.keys() == {"boolean"} and not numeric:
            return Conversion(pa.bool_(), missing=self.settings.missing)
        if not _holds_numbers(name, column, numeric):
            return None
        _check_units(name, column, numeric)
        mark = self._decimal_mark(name, column.kinds)
        thousands = "comma_or_thousands" if mark == "." else "dot_or_thousands"
        whole = column.kinds and column.kinds.keys() <= WHOLE | {"code", thousands} and _fits_a_long(column)
        return Conversion(pa.int64() if whole else pa.float64(), mark, self.settings.missing)

    def as_carried(self, name: str) -> Conversion | None:
        """Returns a carried text column's conversion, or None unless every cell could be written back unchanged."""
        column = self.columns[name]
        if name not in self.source.untyped or sum(seen.cells for seen in column.kinds.values()) < column.present:
            return None
        return next((Conversion(kind) for style, kind in STYLES.items() if style in (column.survives or ())), None)

    def holds_dates(self, name: str) -> bool:
        """Tells whether most cells are dates, or all are digits such as 01022026, which would pass for codes."""
        column = self.columns[name]
        kinds = column.kinds
        if "code" in kinds and kinds.keys() <= {"code", "whole"} and column.tally is not None:
            readings = times.readings_of(column_of(column.tally, "values")) or ()
            return len(column.tally) >= FEWEST_DIGIT_DATES and any("%Y" in reading for reading in readings)
        return "date" in kinds and 2 * kinds["date"].cells > sum(seen.cells for seen in kinds.values())

    def _decimal_mark(self, name: str, kinds: Mapping[str, Seen]) -> str:
        shown = {mark for mark, proof in SHOWING.items() if proof & kinds.keys()}
        shown |= {self.settings.decimal} if self.settings.decimal else set()
        if len(shown) == 1:
            return shown.pop()
        dotted = "dot_or_thousands" in kinds
        commas = "comma_or_thousands" in kinds
        if not shown and commas and not dotted and self.marks == {","}:
            return ","
        dots_are_usual = self.marks == {"."} or (not self.marks and self.source.delimiter != ";")
        if not shown and not commas and (not dotted or dots_are_usual):
            return "."
        examples = " and ".join(sorted(repr(seen.low) for kind, seen in kinds.items() if kind not in {*WHOLE, "power"}))
        remedy = "Set csv.decimal to '.' or ','"
        if shown:
            remedy = "Write one decimal mark throughout, the one in csv.decimal"
        raise InputError(f"The column {name!r} holds {examples}, so its decimal mark is ambiguous. {remedy}.")


def _check_units(name: str, column: ColumnProfile, required: bool) -> None:
    """Refuses numbers in two units. A column that must hold numbers may have its one sign on only some of them."""
    signs = sorted(column.units - {""})
    if len(signs) > 1:
        raise InputError(
            f"The column {name!r} holds numbers in {' and '.join(signs)}. Convert them to one unit, or name the "
            "column in features.categorical or --exclude."
        )
    if signs and "" in column.units and not required:
        ends = (cell for seen in column.kinds.values() for cell in (seen.low, seen.high))
        example = min((cell for cell in ends if signs[0] in cell.lower()), default=signs[0])
        raise InputError(
            f"The column {name!r} holds numbers with a sign such as {example!r}, and numbers without one. If all are "
            "in that unit, name the column in features.numeric."
        )


def _fits_a_long(column: ColumnProfile) -> bool:
    return column.numbers.low >= -(2**63) and column.numbers.high < 2**63


def _holds_numbers(name: str, column: ColumnProfile, required: bool) -> bool:
    kinds = column.kinds
    fractions = bool(kinds.keys() & NUMBERS - WHOLE)
    too_long = "long" in kinds and (fractions or not _fits_a_long(column))
    if not required and (too_long or ("code" in kinds and not fractions)):
        return False
    strange = {kind: seen for kind, seen in kinds.items() if kind not in NUMBERS | {"code"}}
    if not strange:
        return True
    if required or is_measurement(column):
        raise InputError(
            f"The column {name!r} holds numbers, and text such as {strange[min(strange)].low[:40]!r}. Mend "
            "those cells, list the words that mean missing in csv.missing, or name the column in "
            "features.categorical or --exclude."
        )
    return False
