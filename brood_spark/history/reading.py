"""Reads the times, numbers and labels of a log's batches, whatever types they are stored in."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from brood_spark.core.settings import Csv
from brood_spark.history.plan import HistoryPlan
from brood_spark.history.values import UNLABELLED
from brood_spark.tables.profile import Wanted, profile_of
from brood_spark.tables.roles import check_holds_numbers
from brood_spark.tables.schema import doubles, finite
from brood_spark.tables.source import Source, column_of
from brood_spark.tables.text_types import Conversion, TextTypes


@dataclass(frozen=True)
class LogReader:
    """Reads the batches of one source. A column that the source lacks is read as nulls."""

    plan: HistoryPlan
    table: str  # "input" or "history", for messages
    columns: list[str]  # those that it reads
    conversions: Mapping[str, Conversion]  # of the numbers that are stored as text

    @staticmethod
    def of(plan: HistoryPlan, source: Source, csv: Csv, table: str = "input") -> "LogReader":
        """Makes a pass over the text columns if a number is stored as text, to learn its decimal mark."""
        columns = [name for name in dict.fromkeys([*plan.inputs, plan.label]) if name and name in source.names]
        kinds = {name: source.schema.field(name).type for name in plan.numbers if name in columns}
        for name, kind in kinds.items():
            check_holds_numbers(f"For the {table}, history.numbers", name, kind)
        as_text = [name for name, kind in kinds.items() if pa.types.is_string(kind)]
        conversions = {}
        if as_text and (profile := profile_of(source, Wanted(csv.missing), [*as_text, *sorted(source.untyped)])):
            types = TextTypes(source, profile, csv)
            conversions = {name: conversion for name in as_text if (conversion := types.as_feature(name, True))}
        return LogReader(plan, table, columns, conversions)

    def column(self, batch: pa.Table, name: str | None) -> pa.Array:
        return column_of(batch, str(name)) if name in batch.column_names else pa.nulls(len(batch))

    def times(self, batch: pa.Table) -> np.ndarray:
        """Returns ticks (n,)."""
        return self.plan.clock.ticks(column_of(batch, self.plan.clock.column), self.table)

    def numbers(self, batch: pa.Table) -> np.ndarray:
        """Returns the plan's numbers (numbers, n), with NaN for what is missing or infinite."""
        numbers = np.empty((len(self.plan.numbers), len(batch)))
        for place, name in enumerate(self.plan.numbers):
            column = self.column(batch, name)
            numbers[place] = doubles(self.conversions[name](column) if name in self.conversions else column)
        return finite(numbers) + 0.0  # which turns -0.0 into 0.0

    def labels(self, batch: pa.Table) -> np.ndarray:
        """Returns POSITIVE, NEGATIVE or UNLABELLED (n,)."""
        if self.plan.labels is None or self.plan.label is None:
            return np.full(len(batch), UNLABELLED, np.int8)
        return self.plan.labels.codes(self.column(batch, self.plan.label), self.plan.missing)
