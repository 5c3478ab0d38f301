"""The label column: its classes, and which stored values stand for each."""

from collections import Counter
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from brood_spark.core.settings import limits
from brood_spark.core.settings.fields import Label
from brood_spark.errors import InputError
from brood_spark.tables.cell_kinds import NUMBERS, plain_cells
from brood_spark.tables.levels import spelling
from brood_spark.tables.profile import ColumnProfile
from brood_spark.tables.source import column_of
from brood_spark.tables.text_types import TextTypes


@dataclass(frozen=True)
class Classes:
    name: str  # of the column
    values: pa.Array  # the classes in sort order, in the type that outputs give them
    stored: pa.Array  # the column's distinct values
    numbers: np.ndarray  # each stored value's class, and then one more; -1 is null

    @staticmethod
    def of(name: str, types: TextTypes) -> "Classes":
        profile = types.columns[name]
        if profile.tally is None:
            raise _too_many(name)
        stored = column_of(profile.tally, "values")
        meant = _meanings(name, stored, profile, types)
        values = pc.unique(meant.drop_null())
        if len(values) > limits.CLASSES:
            raise _too_many(name)
        if not len(values):
            return Classes(name, values, stored, np.full(len(stored) + 1, -1))
        values = values.sort()
        return Classes(name, values, stored, np.append(pc.index_in(meant, values).fill_null(-1), -1))

    @property
    def labels(self) -> tuple[Label, ...]:
        """Returns the classes as values that JSON can hold."""
        return tuple(map(_plain, self.values.to_pylist()))

    def numbers_in(self, column: pa.Array) -> np.ndarray:
        """Returns each row's class index, or -1 for a row without a class."""
        return self.numbers[pc.index_in(column, self.stored).fill_null(-1).to_numpy()]

    def counts_in(self, profile: ColumnProfile) -> np.ndarray:
        assert profile.tally is not None
        numbers = self.numbers_in(column_of(profile.tally, "values"))
        return np.bincount(numbers + 1, profile.tally["counts"].to_numpy(), len(self.values) + 1)[1:].astype(np.int64)


def _too_many(name: str) -> InputError:
    return InputError(f"The label {name!r} has over {limits.CLASSES:,} classes. Is it the right column?")


def _plain(label: Label | Decimal) -> Label:
    if isinstance(label, Decimal):
        return int(label) if label == int(label) else float(label)
    return label


def _meanings(name: str, stored: pa.Array, profile: ColumnProfile, types: TextTypes) -> pa.Array:
    """Returns the class that each stored value stands for."""
    if pa.types.is_floating(stored.type):
        return pc.if_else(pc.is_nan(stored), None, stored)
    if not pa.types.is_string(stored.type):
        return stored
    typed = name in types.source.untyped and (profile.kinds.keys() <= NUMBERS or profile.kinds.keys() == {"boolean"})
    if typed and profile.units <= {""} and (conversion := types.as_feature(name)):
        return conversion(stored)
    assert profile.tally is not None
    alike = plain_cells(stored, types.settings.missing) if types.source.text_file else stored
    keys = list(map(spelling, alike.to_pylist()))
    spellings = Counter[tuple[str | None, str]]()
    for key, value, count in zip(keys, stored.to_pylist(), profile.tally["counts"].to_pylist(), strict=True):
        spellings[key, value.strip()] += count
    commonest = dict(sorted(spellings, key=lambda spelt: (spellings[spelt], spelt[1])))
    return pa.array([None if key is None else commonest[key] for key in keys], pa.string())
