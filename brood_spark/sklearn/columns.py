"""A pandas column as the samplers read it: its role, and its numbers or levels."""

import functools
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from brood_spark.core.hash_kernels import number_addresses
from brood_spark.tables.levels import distinct_values
from brood_spark.tables.pandas_columns import arrow_column
from brood_spark.tables.roles import ALL_NULL, CATEGORICAL, DATES, NUMERIC, Role, by_type
from brood_spark.tables.schema import doubles
from brood_spark.tables.types import EXACT_INTEGERS, is_number, plainest

PROBED_OBJECTS = 1000
SHARED_OBJECTS = 1 << 14  # a column with more is read as text


def is_plain_number(kind: object) -> bool:
    """Tells whether a dtype is one of NumPy's integers or floats that Arrow takes as they are."""
    return isinstance(kind, np.dtype) and kind.isnative and (kind.kind in "iu" or kind in (np.float32, np.float64))


@dataclass(frozen=True)
class Column:
    """Converts a column at most once, however much is asked of it."""

    series: pd.Series

    @staticmethod
    def all_of(frame: pd.DataFrame) -> list["Column"]:
        return [Column(series) for _, series in frame.items()]

    @functools.cached_property
    def _plain_numbers(self) -> np.ndarray | None:
        return self.series.to_numpy() if is_plain_number(self.series.dtype) else None

    @functools.cached_property
    def _array(self) -> pa.Array:
        return _arrow(self.series)

    @functools.cached_property
    def _condensed(self) -> tuple[pa.Array, np.ndarray | None]:
        """Returns an array with every value of the column, and each row's place in it unless it is the whole column."""
        if isinstance(self.series.dtype, pd.CategoricalDtype):
            places, categories = self.series.array.factorize(use_na_sentinel=False)
            return _arrow(pd.Series(categories)), places
        if self.series.dtype == object and (shared := _shared_objects(self.series.to_numpy())):
            return _arrow(pd.Series(shared[0], dtype=object)), shared[1]
        return self._array, None

    @property
    def arrow_type(self) -> pa.DataType:
        return self._condensed[0].type if self._plain_numbers is None else pa.from_numpy_dtype(self.series.dtype)

    @functools.cached_property
    def role(self) -> Role:
        """Returns the column's role as in any table, but never as an id or free text: all of X are features."""
        if isinstance(self.series.dtype, pd.CategoricalDtype):
            return CATEGORICAL
        kind = self.arrow_type
        if pa.types.is_integer(kind):
            ends = pc.min_max(self._condensed[0]).as_py().values()
            return NUMERIC if all(abs(end or 0) <= EXACT_INTEGERS for end in ends) else CATEGORICAL
        return NUMERIC if is_number(kind) else DATES if by_type(kind) == DATES else CATEGORICAL

    def distinct(self) -> tuple[list[object], np.ndarray]:
        """Returns the distinct values, null among them, and each row's place in that list."""
        values, places, rows = self.distinct_in_two_steps()
        return values, places if rows is None else places.take(rows)

    def distinct_in_two_steps(self) -> tuple[list[object], np.ndarray, np.ndarray | None]:
        """Returns the distinct values, the place of each distinct object among them, and each row's object.

        The last is None where each row counts as an object of its own.
        """
        array, rows = self._condensed
        return *distinct_values(array), rows

    def arrow(self, part: slice) -> pa.Array:
        """Returns some rows as Arrow's. A missing float may be NaN instead of null."""
        return _arrow(self.series.iloc[part]) if self._plain_numbers is None else pa.array(self._plain_numbers[part])

    def doubles(self, part: slice) -> np.ndarray:
        """Returns some rows of a numeric column as float64."""
        numbers = doubles(self._array[part]) if self._plain_numbers is None else self._plain_numbers[part]
        return np.ascontiguousarray(numbers, np.float64)


def _shared_objects(objects: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Returns the distinct objects and each row's place among them, or None if rows seldom share an object.

    Readers of CSV and Parquet make one object of each text. Comparing addresses is then far quicker than reading text.
    """
    if len(set(map(id, objects[:PROBED_OBJECTS]))) > PROBED_OBJECTS // 2:
        return None
    addresses = np.frombuffer(objects.tobytes(), np.uintp)
    places = np.empty(len(objects), np.int32)
    first_rows = np.empty(SHARED_OBJECTS, np.intp)
    count = number_addresses(addresses, np.zeros((2 * SHARED_OBJECTS, 2), np.uint64), places, first_rows)
    return None if count < 0 else (objects[first_rows[:count]], places)


def _arrow(column: pd.Series) -> pa.Array:
    """Converts a column. Values that cannot be numbers, levels or dates, such as intervals, become their text."""
    array = arrow_column(column)
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    array = array.cast(plainest(array.type))
    if by_type(array.type) in (None, DATES, ALL_NULL):
        return array
    return arrow_column(column.astype(str).mask(column.isna()))
