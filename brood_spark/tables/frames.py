"""pandas, polars, Arrow and Spark tables as a `Source`, and results in the caller's own kind of table."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from brood_spark.core.blocks import Blocks
from brood_spark.core.rows import block_rows
from brood_spark.core.threads import slices
from brood_spark.engines.base import Engine
from brood_spark.engines.local import LocalEngine
from brood_spark.errors import InputError
from brood_spark.tables.pandas_columns import arrow_column
from brood_spark.tables.source import Source, refuse_clashes
from brood_spark.tables.types import plainest

if TYPE_CHECKING:  # scoring imports this module, and must not load the samplers
    from brood_spark.tables.augmented import RealRowLookup

Frame = TypeVar("Frame")

_WIDE_INTEGERS = ("Int128", "UInt128")  # polars' types, by name, since older releases lack them


class Container(ABC, Generic[Frame]):
    """Wraps a caller's table, to read it and to return results in the same kind of table."""

    lazy = False  # results are computed only when the caller asks for them

    def __init__(self, frame: Frame) -> None:
        self.frame = frame

    @property
    def engine(self) -> Engine:
        return LocalEngine()

    @abstractmethod
    def source(self, columns: Sequence[str] | None = None, where: str | None = None) -> Source:
        """Returns the table as a `Source`, filtered by `where`. It may leave out what is not among `columns`."""

    @abstractmethod
    def holding(self, tables: Blocks[pa.Table], schema: pa.Schema) -> Frame:
        """Returns the batches as a new table of the caller's kind."""

    def looked_up(
        self, lookup: "RealRowLookup", artificial: list[Blocks[pa.Table]], schema: pa.Schema, where: str | None
    ) -> Frame | None:
        """Returns the augmented table with real rows that the caller's own engine makes, or None if it cannot."""
        return None

    def with_rows_of(self, tables: Blocks[pa.Table], schema: pa.Schema) -> Frame:
        """Returns a new table as `holding` does, for batches with one row for each of the caller's."""
        return self.holding(tables, schema)

    @property
    @abstractmethod
    def names(self) -> list[str]: ...


def arrow_source(table: pa.Table, where: str | None = None) -> Source:
    if where:
        raise InputError("--where is Spark SQL, and needs a Spark DataFrame. Filter the table before you pass it.")
    refuse_clashes(table.column_names)
    engine = LocalEngine()
    schema = pa.schema((field.name, plainest(field.type)) for field in table.schema)
    parts = slices(len(table), block_rows(len(schema)))

    def read(columns: list[str]) -> Blocks[pa.Table]:
        chosen = table.select(columns)
        wanted = pa.schema(map(schema.field, columns))
        return engine.spread(parts, lambda part: [chosen[part].cast(wanted)])

    categoricals = frozenset(field.name for field in table.schema if pa.types.is_dictionary(field.type))
    return Source(engine, schema, read, categoricals=categoricals)


def _gathered(tables: Blocks[pa.Table], schema: pa.Schema) -> pa.Table:
    parts = [pa.table(table.columns, schema=schema) for table in tables.collect()]
    return pa.concat_tables(parts) if parts else schema.empty_table()


class InMemory(Container[Frame]):
    @abstractmethod
    def joined(self, added: Frame) -> Frame:
        """Returns the caller's columns followed by the `added` ones. The caller's table is not changed."""


class ArrowContainer(InMemory[pa.Table]):
    @property
    def names(self) -> list[str]:
        return self.frame.column_names

    def source(self, columns: Sequence[str] | None = None, where: str | None = None) -> Source:
        return arrow_source(self.frame, where)

    def holding(self, tables: Blocks[pa.Table], schema: pa.Schema) -> pa.Table:
        table = _gathered(tables, schema)
        for field in self.frame.schema:
            if pa.types.is_dictionary(field.type) and (place := schema.get_field_index(field.name)) >= 0:
                table = table.set_column(place, field.name, table[place].dictionary_encode())
        return table

    def joined(self, added: pa.Table) -> pa.Table:
        schema = pa.schema([*self.frame.schema, *added.schema], self.frame.schema.metadata)
        return pa.table([*self.frame.columns, *added.columns], schema=schema)


class PolarsContainer(InMemory[Any]):
    @property
    def names(self) -> list[str]:
        return self.frame.columns

    def source(self, columns: Sequence[str] | None = None, where: str | None = None) -> Source:
        polars = sys.modules["polars"]
        chosen = [column for column in self.frame if columns is None or column.name in columns]
        return arrow_source(polars.DataFrame(list(map(_for_arrow, chosen))).to_arrow(), where)

    def holding(self, tables: Blocks[pa.Table], schema: pa.Schema) -> Any:
        polars = sys.modules["polars"]
        result = polars.from_arrow(_gathered(tables, schema))
        kinds = self.frame.schema.items()
        return result.cast(
            {
                name: kind
                for name, kind in kinds
                if name in schema.names
                and (kind in (polars.Categorical, polars.Enum) or str(kind) in _WIDE_INTEGERS)
                and result[name].dtype == polars.String
            }
        )

    def joined(self, added: Any) -> Any:
        return self.frame.hstack(added)


def _for_arrow(column: Any) -> Any:
    """Writes a polars column as text if Arrow lacks its type, so that it gets the role it would have in a CSV file."""
    polars = sys.modules["polars"]
    if column.dtype == polars.Object:
        return polars.Series(column.name, [None if value is None else str(value) for value in column], polars.String)
    return column.cast(polars.String) if str(column.dtype) in _WIDE_INTEGERS else column


class PandasContainer(InMemory[pd.DataFrame]):
    @property
    def names(self) -> list[str]:
        return list(map(str, self.frame.columns))

    def source(self, columns: Sequence[str] | None = None, where: str | None = None) -> Source:
        places = [i for i, name in enumerate(self.names) if columns is None or name in columns]
        arrays = [arrow_column(self.frame.iloc[:, place]) for place in places]
        source = arrow_source(pa.table(arrays, [self.names[place] for place in places]), where)
        return replace(
            source, unusable={name: "unnamed column" for name in source.names if name.startswith("Unnamed: ")}
        )

    def holding(self, tables: Blocks[pa.Table], schema: pa.Schema) -> pd.DataFrame:
        table = _gathered(tables, schema)
        given = dict(zip(self.names, zip(self.frame.columns, self.frame.dtypes, strict=True), strict=True))
        columns = {}
        for name, column in zip(schema.names, table.columns, strict=True):
            label, dtype = given.get(name, (name, None))
            columns[label] = _pandas_column(column, dtype)
        return pd.DataFrame(columns, copy=False)

    def with_rows_of(self, tables: Blocks[pa.Table], schema: pa.Schema) -> pd.DataFrame:
        table = _gathered(tables, schema)
        columns = {
            field.name: _pandas_lists(column) if pa.types.is_list(field.type) else column.to_pandas()
            for field, column in zip(schema, table.columns, strict=True)
        }
        return pd.DataFrame(columns, copy=False).set_axis(self.frame.index)

    def joined(self, added: pd.DataFrame) -> pd.DataFrame:
        return self.frame.assign(**{name: column.array for name, column in added.items()})


def _pandas_lists(column: pa.ChunkedArray) -> np.ndarray:
    """Converts a list column to one NumPy array for each row.

    The empty lists share one array, since they are most of what the novelty guard gives.
    """
    filled = pc.list_value_length(column).to_numpy() > 0
    lists = np.empty(len(column), object)
    lists.fill(np.empty(0, object))
    lists[filled] = column.filter(filled).to_numpy()
    return lists


def _pandas_column(column: pa.ChunkedArray, dtype: object) -> pd.Series:
    """Converts a column to pandas, in the caller's `dtype` where that can hold it.

    Integers with nulls stay integers.
    """
    if isinstance(dtype, pd.PeriodDtype):
        return column.to_pandas().dt.to_period(dtype.freq)
    if isinstance(dtype, pd.CategoricalDtype) and isinstance(dtype.categories, pd.PeriodIndex):
        return _pandas_column(column, dtype.categories.dtype).astype(dtype)
    if isinstance(dtype, pd.CategoricalDtype) and not (
        pa.types.is_floating(column.type) and dtype.categories.dtype.kind != "f"
    ):
        spelt = dtype.categories.map(str) if pa.types.is_string(column.type) else dtype.categories
        return pd.Series(pd.Categorical.from_codes(spelt.get_indexer(column.to_pandas()), dtype=dtype))
    nullable = column.null_count or isinstance(dtype, pd.api.extensions.ExtensionDtype)
    if nullable and (pa.types.is_integer(column.type) or pa.types.is_boolean(column.type)):
        return column.to_pandas(types_mapper=pd.ArrowDtype).convert_dtypes(dtype_backend="numpy_nullable")
    series = column.to_pandas()
    return series.astype(dtype) if isinstance(dtype, pd.StringDtype) and pa.types.is_string(column.type) else series
