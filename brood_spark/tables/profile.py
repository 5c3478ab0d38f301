"""Profiles a table's columns in one pass. The batches' profiles merge, so partitioning cannot change the result."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from brood_spark.core.blocks import Blocks
from brood_spark.core.hashing import mix
from brood_spark.errors import InputError
from brood_spark.tables import times
from brood_spark.tables.cell_kinds import NUMBERS, SHOWING, WHOLE, by_kind, numbers_in, plain_cells
from brood_spark.tables.hashes import column_hashes, digest, hash_sums
from brood_spark.tables.schema import doubles
from brood_spark.tables.source import Source, column_of
from brood_spark.tables.types import EXACT_INTEGERS, is_number

T = TypeVar("T")
Number = int | float | Decimal

TALLIED_VALUES = 5000  # a column with more distinct values is counted in a pass of its own, if it must be
EXAMPLES = 33  # different cells that are kept of each kind; enough to tell few from many
PARTS = ("train", "valid", "test")


class Seen(NamedTuple):
    """A summary of a text column's cells of one kind."""

    cells: int
    low: str
    high: str
    examples: tuple[str, ...] = ()  # the first `EXAMPLES` different plain cells, in sort order

    def merged(self, other: "Seen") -> "Seen":
        examples = tuple(sorted({*self.examples, *other.examples})[:EXAMPLES])
        return Seen(self.cells + other.cells, min(self.low, other.low), max(self.high, other.high), examples)


@dataclass(frozen=True)
class Numbers:
    """A summary of a column's numbers, whether they are stored as numbers or as text."""

    finite: int = 0
    infinite: int = 0
    low: Number = math.inf
    high: Number = -math.inf
    whole: bool = True
    inexact: Number = 0  # a value that a double cannot give back

    def __add__(self, other: "Numbers") -> "Numbers":
        return Numbers(
            self.finite + other.finite,
            self.infinite + other.infinite,
            min(self.low, other.low),
            max(self.high, other.high),
            self.whole and other.whole,
            max(self.inexact, other.inexact, key=lambda value: (abs(value), value)),
        )


@dataclass(frozen=True)
class ColumnProfile:
    present: int = 0  # cells that are not null
    numbers: Numbers = Numbers()
    kinds: Mapping[str, Seen] = field(default_factory=dict)  # of text that does not mean missing
    tally: pa.Table | None = None  # `values` and their `counts`, if they are few
    survives: frozenset[str] | None = None  # the `STYLES` in which text comes back from its typed form
    readings: frozenset[str] | None = None  # the formats in which it can be read as times
    example: str | None = None
    units: frozenset[str] = frozenset()  # the currency and percent signs of its numbers; "" for none, except on 0

    def __add__(self, other: "ColumnProfile") -> "ColumnProfile":
        both = {kind: seen.merged(other.kinds[kind]) for kind, seen in self.kinds.items() if kind in other.kinds}
        tallies = [self.tally, other.tally]
        return ColumnProfile(
            self.present + other.present,
            self.numbers + other.numbers,
            {**self.kinds, **other.kinds, **both},
            None if self.tally is None or other.tally is None else _if_few(merged_tallies(tallies)),
            _common(self.survives, other.survives),
            _common(self.readings, other.readings),
            max(filter(None, (self.example, other.example)), default=None),
            self.units | other.units,
        )


@dataclass(frozen=True)
class Wanted:
    """What the profile should find out beyond types and ranges."""

    missing: Sequence[str] = ()  # more words that mean missing
    tallied: Collection[str] = ()  # columns whose values are counted, besides text and booleans, which always are
    verbatim: Collection[str] = ()  # columns that are copied to the output, so that every digit counts
    times: Collection[str] = ()
    label: str | None = None  # tallied again within the training rows of `split_column`
    split_column: str | None = None


@dataclass(frozen=True)
class Profile:
    rows: int
    columns: dict[str, ColumnProfile]
    training_labels: ColumnProfile
    content: int  # a sum of the rows' hashes
    column_sums: np.ndarray | int = 0  # (columns,): the same for each column, of a source that may change
    counted: dict[str, Any] = field(default_factory=dict)  # what `distinct_in` has found since, by column

    def __add__(self, other: "Profile") -> "Profile":
        columns = {name: column + other.columns[name] for name, column in self.columns.items()}
        labels = self.training_labels + other.training_labels
        content = (self.content + other.content) % 2**64
        return Profile(self.rows + other.rows, columns, labels, content, self.column_sums + other.column_sums)

    def fingerprint(self, schema: pa.Schema) -> str:
        return digest(schema.names, list(map(str, schema.types)), self.rows, self.content)


def profile_of(source: Source, wanted: Wanted, columns: Sequence[str] | None = None) -> Profile | None:
    """Profiles the columns in one pass, or returns None for a table without rows."""
    untyped = source.untyped
    may_change = source.may_change

    def of_batch(table: pa.Table) -> Profile:
        profiles = {
            name: column_profile(column_of(table, name), name, name in untyped, wanted) for name in table.column_names
        }
        labels = ColumnProfile()
        if wanted.label and wanted.split_column:
            training = parts_in(column_of(table, wanted.split_column)) == 0
            labels = ColumnProfile(tally=_if_few(tally_of(column_of(table, wanted.label).filter(training))))
        hashes = column_hashes(table)
        content = int(mix(np.zeros(len(table), np.int64), *hashes).sum()) % 2**64
        return Profile(len(table), profiles, labels, content, hash_sums(hashes) if may_change else 0)

    return total(source.batches(columns).map(of_batch))


def profiled(source: Source, wanted: Wanted, where: str | None) -> Profile:
    """Profiles all columns in one pass, and refuses a table without rows."""
    if (profile := profile_of(source, wanted)) is None:
        raise InputError(f"The input has no rows{'. Check --where' if where else ''}.")
    return profile


def total(items: Blocks[T]) -> T | None:
    """Returns the sum of the items, or None if there are none."""

    def add_up(_: str, part: Iterator[T]) -> list[T]:
        return [sum(part, first) for first in part]  # type: ignore[call-overload]

    return next(iter(add_up("", iter(items.drain(add_up)))), None)


def parts_in(column: pa.Array) -> np.ndarray:
    """Converts a split column to indices in `PARTS`, with -1 for any other value."""
    words = pc.utf8_lower(pc.utf8_trim_whitespace(column.cast(pa.string())))
    return pc.index_in(words, pa.array(PARTS)).fill_null(-1).to_numpy()


def tally_of(column: pa.Array) -> pa.Table:
    return pa.Table.from_struct_array(pc.value_counts(column.drop_null()))


def merged_tallies(tallies: Sequence[pa.Table]) -> pa.Table:
    summed = pa.concat_tables(tallies).group_by("values", use_threads=False).aggregate([("counts", "sum")])
    return pa.table({"values": summed["values"], "counts": summed["counts_sum"]})


def _if_few(tally: pa.Table) -> pa.Table | None:
    return tally if len(tally) <= TALLIED_VALUES else None


def _common(a: frozenset[str] | None, b: frozenset[str] | None) -> frozenset[str] | None:
    return b if a is None else a if b is None else a & b


def column_profile(column: pa.Array, name: str, untyped: bool, wanted: Wanted) -> ColumnProfile:
    kind = column.type
    profile = ColumnProfile(len(column) - column.null_count)
    if types.is_string(kind) or types.is_boolean(kind) or (name in wanted.tallied and not types.is_nested(kind)):
        tally = tally_of(column)
        profile = replace(profile, tally=_if_few(tally))
    if types.is_string(kind):
        profile = _with_cells(profile, tally, wanted.missing)
        if untyped and len(tally):
            checked = name in wanted.verbatim or profile.kinds.keys() <= WHOLE
            profile = replace(profile, survives=_surviving(column_of(tally, "values")) if checked else frozenset())
    elif is_number(kind):
        profile = replace(profile, numbers=_numbers(column))
    if name in wanted.times and profile.present:
        profile = replace(profile, readings=times.readings_of(column), example=str(column.drop_null()[-1]))
    return profile


def _numbers(column: pa.Array, counts: np.ndarray | None = None) -> Numbers:
    """Summarises a column of numbers. `counts` tell how many cells each value stands for."""
    values = doubles(column)
    finite = np.isfinite(values)
    finite_count, infinite_count = (
        int(np.count_nonzero(flags) if counts is None else counts @ flags) for flags in (finite, np.isinf(values))
    )
    if not finite_count:
        return Numbers(infinite=infinite_count)
    values = values if finite.all() else values[finite]
    whole = bool(values[0].is_integer() and (values == np.rint(values)).all())
    if types.is_floating(column.type):
        return Numbers(finite_count, infinite_count, float(values.min()), float(values.max()), whole)
    low, high = (end.as_py() for end in pc.min_max(column).values())
    inexact = 0
    if types.is_decimal(column.type) and column.type.precision > 15:
        changed = (value for value in pc.unique(column.drop_null()).to_pylist() if Decimal(repr(float(value))) != value)
        inexact = max(changed, key=abs, default=0)
    if whole and max(-low, high) > EXACT_INTEGERS:
        inexact = max(low, high, key=abs)
    return Numbers(finite_count, infinite_count, low, high, whole, inexact)


def _with_cells(profile: ColumnProfile, tally: pa.Table, missing: Sequence[str]) -> ColumnProfile:
    kinds: dict[str, Seen] = {}
    numbers = Numbers()
    units = set()
    cells = tally.append_column("cell", plain_cells(column_of(tally, "values"), missing)).drop_null()
    for kind, rows in by_kind(cells):
        counts = rows["counts"].to_numpy()
        plain = column_of(rows, "cell")
        low, high = (end.as_py() for end in pc.min_max(rows["values"]).values())
        seen = Seen(int(counts.sum()), low, high, _first_examples(plain))
        kinds[kind] = seen.merged(kinds[kind]) if kind in kinds else seen
        if kind in NUMBERS or kind == "code":
            of_kind = _numbers_of_kind(kind, plain, counts)
            numbers += of_kind
            if "unit" in rows.column_names:
                units.update(pc.unique(rows["unit"]).to_pylist())
            elif of_kind.low or of_kind.high:
                units.add("")
    return replace(profile, kinds=kinds, numbers=numbers, units=frozenset(units))


def _first_examples(cells: pa.Array) -> tuple[str, ...]:
    different = pc.unique(cells)
    return tuple(sorted(different.take(pc.bottom_k_unstable(different, EXAMPLES)).to_pylist()))


def _numbers_of_kind(kind: str, cells: pa.Array, counts: np.ndarray) -> Numbers:
    if kind == "long":
        longs = list(map(int, pc.utf8_slice_codeunits(cells, 0, 200).to_pylist()))
        largest = max(longs, key=abs)
        inexact = largest if abs(largest) > EXACT_INTEGERS else 0
        return Numbers(int(counts.sum()), 0, min(longs), max(longs), True, inexact)
    mark = "," if kind in SHOWING[","] or kind == "comma_or_thousands" else "."
    return _numbers(numbers_in(cells, mark, pa.float64()), counts)


STYLES = {  # how a typed value may be written → its type
    "integer": pa.int64(),
    "shortest": pa.float64(),
    "pointed": pa.float64(),  # 5.0, as pandas writes it
    "true": pa.bool_(),
    "True": pa.bool_(),
    "TRUE": pa.bool_(),
}


def _surviving(text: pa.Array) -> frozenset[str]:
    def written(style: str) -> pa.Array:
        plain = text.cast(STYLES[style]).cast(pa.string())
        if style == "pointed":
            return pc.replace_substring_regex(plain, r"^(-?\d+)$", r"\1.0")
        return {"True": pc.utf8_capitalize, "TRUE": pc.utf8_upper}[style](plain) if style[0] == "T" else plain

    def survives(style: str) -> bool:
        try:
            return written(style).equals(text)
        except pa.ArrowInvalid:
            return False

    return frozenset(filter(survives, STYLES))
