"""What a table's columns mean for training, and how its batches become rows of arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from brood_spark.core.labels import positive_classes
from brood_spark.core.rows import Rows
from brood_spark.core.settings import Settings
from brood_spark.core.settings.definitions import Cost
from brood_spark.core.settings.fields import Label
from brood_spark.errors import InputError
from brood_spark.tables import times
from brood_spark.tables.hashes import hash_groups, hash_rows
from brood_spark.tables.label import Classes
from brood_spark.tables.levels import level_text
from brood_spark.tables.profile import parts_in
from brood_spark.tables.roles import Role
from brood_spark.tables.schema import Schema, doubles
from brood_spark.tables.source import column_of
from brood_spark.tables.text_types import Conversion, converted


@dataclass(frozen=True)
class TableFacts:
    """What the report says about the input table."""

    label: str
    positive: Label | None
    classes: dict[str, int]
    null_labels: int
    infinite_values: dict[str, int]
    features: dict[str, str]  # every column's role
    left_out: dict[str, str]  # why a column is no feature
    history_columns: dict[str, str] = field(default_factory=dict)  # what each holds


@dataclass(frozen=True)
class Description:
    """The roles, types and classes of a table. It holds no engine, so it can be sent to tasks."""

    settings: Settings
    roles: dict[str, Role]  # in the table's order
    schema: Schema  # with the levels of all rows
    classes: Classes
    counts: np.ndarray  # (classes,)
    positive: int | None
    numbers: Mapping[str, Conversion]  # for text columns that are used in calculations
    written: Mapping[str, Conversion]  # for text columns that change type in the output
    written_label: bool  # whether an output spells each class in one way
    output_schema: pa.Schema  # the table's columns as an output holds them
    time_reading: str | None
    fingerprint: str  # of the table's content
    facts: TableFacts

    @property
    def carried(self) -> list[str]:
        """Returns the carried columns: neither features nor the label. An artificial row takes them from its parent."""
        return [name for name, role in self.roles.items() if not role.is_feature and role.name != "label"]

    @property
    def positives(self) -> list[int]:
        """Returns the classes that count as positive. If the settings name none, those are all but the largest."""
        if self.positive is None or isinstance(self.settings.positive, tuple):
            return positive_classes(self.classes.labels, self.counts, self.settings.positive, "--positive")
        return [self.positive]

    def sources(self, table: pa.Table) -> np.ndarray:
        """Returns the hash by which each row's carried columns are found again."""
        return hash_rows(table, self.carried)

    def rows(self, table: pa.Table) -> Rows:
        """Turns a batch with all the columns into arrays. A row without a label has class -1."""
        settings = self.settings
        numbers = converted(table, self.numbers)
        rows = self.schema.rows(
            numbers, self.classes.numbers_in(column_of(table, self.classes.name)), self.sources(table)
        )
        score = settings.brood.score_column
        return rows.but(
            score=np.array(doubles(column_of(numbers, score))) if score else rows.score,
            weight=np.array(doubles(column_of(numbers, settings.weight))) if settings.weight else None,
            time=self._times(table, settings.time) if settings.time else None,
            group=self._groups(table, settings.group) if settings.group else None,
            parts=_parts(table, settings.split_column) if settings.split_column else None,
            costs=costs_in(numbers, settings.cost),
        )

    def as_written(self, table: pa.Table) -> pa.Table:
        """Converts a batch to `output_schema`."""
        written = converted(table, self.written)
        label = self.classes.name
        if self.written_label:
            numbers = self.classes.numbers_in(column_of(table, label))
            classes = self.classes.values.take(pa.array(numbers, mask=numbers < 0))
            written = written.set_column(table.column_names.index(label), label, classes)
        return pa.table(written.columns, schema=self.output_schema)

    def as_carried(self, table: pa.Table) -> pa.Table:
        """Returns a batch's carried columns, in the output's types."""
        return converted(table.select(self.carried), self.written)

    def _groups(self, table: pa.Table, name: str) -> np.ndarray:
        return groups_in(converted(table.select([name]), self.written), name)

    def _times(self, table: pa.Table, name: str) -> np.ndarray:
        return times.moments_in(column_of(table, name), str(self.time_reading))


def _parts(table: pa.Table, names: Sequence[str]) -> np.ndarray:
    return np.column_stack([parts_in(column_of(table, name)) for name in names]).astype(np.int8)


def groups_in(table: pa.Table, name: str) -> np.ndarray:
    """Returns a hash of each row's group, or NaN for a row that is in none."""
    column = column_of(table, name)
    return hash_groups(level_text(column) if pa.types.is_string(column.type) else column)


def amounts_in(table: pa.Table, name: str, what: str) -> np.ndarray:
    """Reads a column of weights or costs, and refuses one that is null, negative or infinite."""
    amounts = doubles(column_of(table, name))
    if not (np.isfinite(amounts) & (amounts >= 0)).all():
        raise bad_amounts(name, what)
    return amounts


def bad_amounts(name: str, what: str) -> InputError:
    return InputError(
        f"The column {name!r} holds {what}, and some are null, negative or infinite. Fill them in, or drop those rows."
    )


def costs_in(table: pa.Table, cost: Cost) -> np.ndarray | None:
    """Returns each row's cost of a miss and of an alert, (n, 2), or None without costs."""
    if cost.miss is None:
        return None
    costs = np.empty((len(table), 2))
    for i, given in enumerate((cost.miss, cost.alert)):
        costs[:, i] = amounts_in(table, given, "costs") if isinstance(given, str) else given
    return costs
