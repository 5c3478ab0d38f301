"""How a model reads its columns, as it was fixed in training: types, levels, missing words and decimal marks."""

import contextlib
import functools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from brood_spark.core.records import Json
from brood_spark.core.settings import Csv
from brood_spark.errors import InputError
from brood_spark.inputs.dates import DateSeconds, DurationSeconds
from brood_spark.tables import types
from brood_spark.tables.cell_kinds import SHOWING
from brood_spark.tables.description import Description
from brood_spark.tables.profile import ColumnProfile, Profile, Wanted, column_profile
from brood_spark.tables.schema import Schema, doubles
from brood_spark.tables.source import Source, column_of
from brood_spark.tables.text_types import Conversion, TextTypes, converted


@dataclass(frozen=True)
class NumberReader:
    """Turns the numeric columns of one table's batches into numbers. It holds no engine, so tasks can carry it."""

    conversions: Mapping[str, Conversion]  # for the columns that arrive as text
    null_numbers: Mapping[str, Sequence[float]]  # for those that arrive as numbers, the values that mean null
    times: Mapping[str, DateSeconds | DurationSeconds] = field(default_factory=dict)

    def __call__(self, table: pa.Table) -> pa.Table:
        table = converted(table, {**self.conversions, **self.times})  # type: ignore[dict-item]
        for name, values in self.null_numbers.items():
            column = column_of(table, name)
            without = pc.if_else(np.isin(doubles(column), values), None, column)
            table = table.set_column(table.column_names.index(name), name, without)
        return table


@dataclass(frozen=True)
class Inputs:
    """The features of a model, and how the training table wrote them."""

    schema: Schema
    marks: Mapping[str, str | None] = field(default_factory=dict)  # of the numbers that were text; None if unknown

    @staticmethod
    def of(description: Description, schema: Schema) -> "Inputs":
        """Fixes the reading of a training table. `schema` has the levels that the model learnt from."""
        csv = description.settings.csv
        texts = {
            name: reading
            for name, reading in description.numbers.items()
            if isinstance(reading, Conversion) and name not in schema.categorical
        }
        shown = {
            name: reading.mark
            for name, reading in texts.items()
            if pa.types.is_floating(reading.type) or reading.mark == ","
        }
        distinct = set(shown.values())
        usual = csv.decimal or (distinct.pop() if len(distinct) == 1 else None)
        return Inputs(replace(schema, missing=tuple(csv.missing)), {name: shown.get(name, usual) for name in texts})

    def stored(self) -> Json:
        schema = self.schema
        return {
            "numeric": schema.numeric,
            "categorical": schema.categorical,
            "levels": schema.levels,
            "missing_words": schema.missing,
            "dates": dict(schema.dates),
            "decimal_marks": dict(self.marks),
        }

    @staticmethod
    def restored(stored: Json) -> "Inputs":
        missing = tuple(stored["missing_words"])
        schema = Schema(stored["numeric"], stored["categorical"], stored["levels"], missing, stored["dates"])
        return Inputs(schema, stored["decimal_marks"])

    def with_missing(self, csv: Csv) -> Csv:
        """Adds the model's missing words to those of a command."""
        return replace(csv, missing=tuple(dict.fromkeys([*self.schema.missing, *csv.missing])))

    @functools.cached_property
    def null_numbers(self) -> list[float]:
        """The missing words that are numbers, such as -999. Other readers deliver them as numbers."""
        numbers = []
        for word in self.schema.missing:
            with contextlib.suppress(ValueError):
                numbers.append(float(word))
        return numbers

    def check_types(self, source: Source, names: Sequence[str]) -> None:
        """Refuses a column that some file lacks, or whose type cannot hold what the model needs."""
        source.require_everywhere(names)
        for name in names:
            kind = source.schema.field(name).type
            held = "dates" if name in self.schema.dates else "levels" if name in self.schema.categorical else "numbers"
            timely = pa.types.is_duration(kind) if held == "numbers" else types.is_moment(kind)
            if not (
                types.is_plain(kind) or pa.types.is_null(kind) or timely or (held == "dates" and pa.types.is_time(kind))
            ):
                raise InputError(f"The column {name!r} held {held} in training, and holds {kind} here. Cast it first.")

    def reader(self, source: Source, names: Collection[str], csv: Csv, profile: Profile | None = None) -> NumberReader:
        """Decides how the numeric columns `names` of a table are read. Text takes a pass, unless it has a `profile`."""
        csv = self.with_missing(csv)
        times = self._time_readers(source, names)
        names = [name for name in names if name not in times]
        texts = [name for name in dict.fromkeys(names) if pa.types.is_string(source.schema.field(name).type)]
        typed = [name for name in names if name in self.marks and types.is_number(source.schema.field(name).type)]
        null_numbers = dict.fromkeys(typed if self.null_numbers else (), self.null_numbers)
        if not texts:
            return NumberReader({}, null_numbers, times)
        columns = (
            {name: profile.columns[name] for name in texts}
            if profile
            else _profiles(source, texts, Wanted(csv.missing))
        )
        text_profile = Profile(0, columns, ColumnProfile(), 0)
        as_in_training = not csv.decimal and not any(self._shows_other_mark(*item) for item in columns.items())
        conversions = {}
        for name in texts:
            decimal = self.marks.get(name) if as_in_training else csv.decimal
            text_types = TextTypes(source, text_profile, replace(csv, decimal=decimal))  # type: ignore[arg-type]
            if conversion := text_types.as_feature(name, columns[name].kinds.keys() != {"boolean"}):
                conversions[name] = conversion
        return NumberReader(conversions, null_numbers, times)

    def _time_readers(self, source: Source, names: Collection[str]) -> dict[str, DateSeconds | DurationSeconds]:
        kinds = {name: source.schema.field(name).type for name in names}
        readers: dict[str, DateSeconds | DurationSeconds]
        readers = {name: DurationSeconds() for name, kind in kinds.items() if pa.types.is_duration(kind)}
        dates = [name for name in kinds if name in self.schema.dates]
        spelt = [name for name in dates if not types.is_moment(kinds[name])]
        profiles = _profiles(source, spelt, Wanted(times=spelt)) if spelt else {}
        for name in dates:
            readers[name] = DateSeconds.for_later(
                name, kinds[name], profiles.get(name, ColumnProfile()), self.schema.dates[name]
            )
        return readers

    def _shows_other_mark(self, name: str, column: ColumnProfile) -> bool:
        """Tells whether a column proves another decimal mark than training had, so that the table's own counts."""
        trained = self.marks.get(name)
        return any(trained not in (None, mark) and proof & column.kinds.keys() for mark, proof in SHOWING.items())


def _profiles(source: Source, names: Sequence[str], wanted: Wanted) -> dict[str, ColumnProfile]:
    """Profiles some columns in one pass, without the hashes of a whole profile, which need numba."""

    def add_up(_: str, tables: Iterator[pa.Table]) -> list[list[ColumnProfile]]:
        totals = [ColumnProfile()] * len(names)
        for table in tables:
            profiles = (column_profile(column_of(table, name), name, False, wanted) for name in names)
            totals = [total + profile for total, profile in zip(totals, profiles, strict=True)]
        return [totals]

    by_task = source.batches(names).drain(add_up)
    return {name: sum((totals[place] for totals in by_task), ColumnProfile()) for place, name in enumerate(names)}
