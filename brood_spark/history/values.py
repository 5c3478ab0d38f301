"""What the values of a log mean: which ids are the same, and which labels are positive."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from brood_spark.errors import InputError
from brood_spark.tables.levels import MISSING_WORDS, distinct_values, spelling

NEGATIVE = 0
POSITIVE = 1
UNLABELLED = -1
# Numbers are multiplied by this before they are summed, so that no sum overflows. A power of two changes no digit.
SUM_SCALE = 2.0**-64

_TRUTHS = {"true": "1", "false": "0"}


def plain_value(value: object) -> object:
    """Converts a NumPy number to Python's, and pandas' missing values to None."""
    if value is pd.NA or value is pd.NaT:
        return None
    return value.item() if isinstance(value, np.number | np.bool_) else value


def level_name(value: object, missing: Collection[str] = ()) -> str | None:
    """Returns one text for all spellings of an id or a level, and None for a missing one.

    `missing` are more words that mean missing, in lower case.
    """
    name = spelling(value)
    if name is None or name.lower() in MISSING_WORDS or name.lower() in missing:
        return None
    return _TRUTHS.get(name, name)


def level_names(column: pa.Array, missing: Collection[str] = ()) -> np.ndarray:
    """Applies `level_name` to a column: (n,) objects."""
    values, places = distinct_values(column)
    return np.array([level_name(value, missing) for value in values], object)[places]


@dataclass(frozen=True)
class Labels:
    """The label column and its classes, as `level_name` spells them."""

    column: str
    positives: tuple[str, ...]
    negatives: tuple[str, ...]

    def code(self, value: object, missing: Collection[str] = ()) -> int:
        """Returns POSITIVE, NEGATIVE or UNLABELLED. Where training saw two classes, a third is refused."""
        name = level_name(value)
        if name in self.positives:
            return POSITIVE
        if name in self.negatives:
            return NEGATIVE
        if name is None or name.lower() in missing:
            return UNLABELLED
        if name.casefold() in map(str.casefold, self.positives):
            return POSITIVE
        if len(self.negatives) == len(self.positives) == 1 and name.casefold() != self.negatives[0].casefold():
            raise InputError(
                f"The label {self.column!r} holds {value!r}, and the history columns know only {self.positives[0]!r} "
                f"and {self.negatives[0]!r}. Write the labels as they were in training."
            )
        return NEGATIVE

    def codes(self, column: pa.Array, missing: Collection[str] = ()) -> np.ndarray:
        """Applies `code` to a column: (n,)."""
        values, places = distinct_values(column)
        return np.array([self.code(value, missing) for value in values], np.int8)[places]
