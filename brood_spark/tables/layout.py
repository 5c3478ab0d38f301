"""How a user's Spark table maps to blocks of rows."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from brood_spark.core.rows import Rows, block_rows
from brood_spark.core.settings import Settings
from brood_spark.engines.spark.blocks import SparkBlocks
from brood_spark.engines.spark.columns import by_position, content_hash
from brood_spark.engines.spark.engine import SparkEngine as Engine
from brood_spark.features.dataset import Dataset
from brood_spark.tables.profile import INTEGER_BITS, is_number, is_whole, level_sql
from brood_spark.tables.roles import Role
from brood_spark.tables.schema import EXACT_INTEGERS, Schema, level_text, places


class Columns:
    """A frame with its columns renamed by position, and SQL for them by their own names."""

    def __init__(self, frame: DataFrame) -> None:
        self.names, self.kinds, self.given, self.frame = frame.columns, dict(frame.dtypes), frame, by_position(frame)
        self.at = {name: f"c{i}" for i, name in enumerate(self.names)}

    def features(self, schema: Schema) -> list[str]:
        numeric = [f"cast({self.at[name]} AS double)" for name in schema.numeric]
        return numeric + [self.level(name) for name in schema.categorical]

    def level(self, name: str) -> str:
        return level_sql(self.at[name], self.kinds[name])

    def part(self, name: str) -> str:
        """A split column as 0, 1 or 2; null for any other value."""
        cases = "WHEN 'train' THEN 0 WHEN 'valid' THEN 1 WHEN 'test' THEN 2"
        return f"CASE lower(trim(cast({self.at[name]} AS string))) {cases} END"

    def moment(self, name: str) -> str:
        """A time column as days, or in its own units."""
        column = self.at[name]
        if is_number(self.kinds[name]):
            return f"nanvl(cast({column} AS double), NULL)"
        return f"unix_micros(try_cast({column} AS timestamp)) / 864e8"

    def marks(self, settings: Settings) -> list[str]:
        """What a split reads."""
        if settings.group:
            return [f"shiftright({content_hash(self.frame, [self.at[settings.group]])}, 11)"]
        return [self.moment(settings.time)] if settings.time else list(map(self.part, settings.split_column))


@dataclass(frozen=True)
class RowReader:
    """Takes an Arrow table of `Layout.inputs`."""

    schema: Schema
    class_texts: list[str]
    numbering: np.ndarray  # each class's number in `Rows.label`, then -1 for null

    def __call__(self, table: pa.Table) -> Rows:
        label, source, score, *marks = table.columns[len(self.schema.names) :]
        rows = self.schema.rows(table, self.numbering[places(level_text(label), self.class_texts)], source.to_numpy())
        extra = np.column_stack([mark.to_numpy() for mark in marks]) if marks else None
        return rows.but(score=np.array(score.to_numpy(), float), marks=extra)


@dataclass(frozen=True)
class Layout:
    engine: Engine
    columns: Columns
    settings: Settings
    roles: dict[str, Role]
    schema: Schema
    classes: tuple[Any, ...]  # in sort order
    class_texts: list[str]
    counts: np.ndarray  # (classes,)
    positive: int | None
    fingerprint: str  # of the table's content
    facts: dict[str, Any]  # for the report

    @property
    def label(self) -> str:
        return str(self.settings.label)

    @functools.cached_property
    def carried(self) -> list[str]:
        """The columns that an artificial row takes from its parent."""
        return [name for name, role in self.roles.items() if role.name not in ("numeric", "categorical", "label")]

    @property
    def source(self) -> str:
        return content_hash(self.columns.frame, [self.columns.at[name] for name in self.carried])

    def inputs(self) -> list[str]:
        columns, score = self.columns, self.settings.brood.score_column
        doubles = [columns.at[score] if score else "'NaN'", *columns.marks(self.settings)]
        casts = [f"cast({sql} AS double)" for sql in doubles]
        return [*columns.features(self.schema), columns.level(self.label), self.source, *casts]

    def reader(self, binary: bool = False) -> RowReader:
        numbers = np.arange(len(self.classes))
        return RowReader(self.schema, self.class_texts, np.append(numbers == self.positive if binary else numbers, -1))

    def dataset(self, binary: bool = False) -> Dataset:
        """The labelled rows, cached. With `binary`, the positive class is 1 and all others are 0."""
        read, inputs = self.reader(binary), self.inputs()
        frame = self.columns.frame.selectExpr(*(f"{sql} AS i{i}" for i, sql in enumerate(inputs)))

        def labelled(table: pa.Table) -> list[Rows]:
            rows = read(table)
            return [rows if rows.label.min() >= 0 else rows[rows.label >= 0]]

        tables = SparkBlocks.of_table(self.engine, frame, int(self.counts.sum()), block_rows(len(self.schema.names)))
        rows = tables.flat_map(labelled).keep()
        whole = np.array([_range(self.columns.kinds[name]) for name in self.schema.numeric]).reshape(-1, 2)
        if not binary:
            return Dataset(rows, self.schema, whole, self.classes, self.counts, self.positive)
        assert self.positive is not None
        positive, others = self.classes[self.positive], len(self.classes) > 2
        classes = (f"not {positive}" if others else self.classes[1 - self.positive], positive)
        counts = np.bincount(read.numbering[:-1], self.counts).astype(np.int64)
        return Dataset(rows, self.schema, whole, classes, counts, 1)


def _range(kind: str) -> tuple[float, float]:
    if not is_whole(kind):
        return np.nan, np.nan
    if kind in INTEGER_BITS:
        size = min(2 ** (INTEGER_BITS[kind] - 1), EXACT_INTEGERS)
        return -size, size - 1
    size = min(10 ** int(kind[len("decimal(") : -len(",0)")]) - 1, EXACT_INTEGERS)
    return -size, size
