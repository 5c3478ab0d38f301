"""A table's labelled rows, with what is known of its columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from brood_spark.core.blocks import Blocks
from brood_spark.core.rows import UNSEEN_LEVEL, Rows
from brood_spark.core.settings.fields import Label
from brood_spark.tables.description import Description
from brood_spark.tables.schema import Schema
from brood_spark.tables.source import Source
from brood_spark.tables.types import whole_range


@dataclass(frozen=True)
class Dataset:
    rows: Blocks[Rows]
    schema: Schema
    whole: np.ndarray  # as in `Table`
    classes: tuple[Label, ...]  # for training: the negative, then the positive
    counts: np.ndarray  # (classes,)
    positive: int | None

    @staticmethod
    def of(source: Source, description: Description, binary: bool = False, cached: bool = True) -> "Dataset":
        """The pass that carries all that later steps need. With `binary`, the positive class is 1 and the rest 0."""
        classes = description.classes.labels
        positive = description.positive
        numbers = np.arange(len(classes), dtype=np.int32)
        if binary and positive is not None:
            numbers = (numbers == positive).astype(np.int32)
            classes = (classes[1 - positive] if len(classes) == 2 else f"not {classes[positive]}", classes[positive])
            positive = 1

        def labelled(table: pa.Table) -> list[Rows]:
            rows = description.rows(table)
            rows = rows if rows.label.min() >= 0 else rows[rows.label >= 0]
            return [rows.but(label=numbers[rows.label])]

        kinds = (description.output_schema.field(name).type for name in description.schema.numeric)
        whole = np.array(list(map(whole_range, kinds)), float).reshape(-1, 2)
        counts = np.bincount(numbers, description.counts).astype(np.int64)
        rows = source.batches().flat_map(labelled)
        if cached and not source.quicker_than_cache:
            rows = rows.keep()
        return Dataset(rows, description.schema, whole, classes, counts, positive)

    @property
    def size(self) -> int:
        return int(self.counts.sum())

    def where(self, condition: Callable[[Rows], np.ndarray], counts: np.ndarray) -> "Dataset":
        """The rows that meet it, of which there are `counts`."""
        return replace(self, rows=self.rows.map(lambda block: block[condition(block)]), counts=counts)


@dataclass(frozen=True)
class LevelOrder:
    """Numbers the levels by the first part of a split that holds them: training rows' first, then the others.

    So a level that only later parts hold changes no code, and cutting the lists short leaves it unseen.
    """

    schema: Schema  # with all levels, in that order
    codes: list[np.ndarray]  # for each categorical, the new code by the old
    first_parts: list[np.ndarray]  # for each categorical, of each level in the new order

    @staticmethod
    def of(data: Dataset, parts: Callable[[Rows], np.ndarray], part_count: int) -> "LevelOrder":
        sizes = np.array([len(levels) + 1 for levels in data.schema.levels], np.int64)
        ends = np.cumsum(sizes)
        firsts = np.full(sizes.sum(), part_count)
        if len(sizes):
            held = data.rows.map(
                lambda rows: np.unique((rows.levels + ends - sizes) * part_count + parts(rows)[:, None])
            )
            np.minimum.at(firsts, *np.divmod(held.reduce(np.union1d), part_count))
        levels = []
        codes = []
        first_parts = []
        for names, first in zip(data.schema.levels, np.split(firsts, ends)[:-1], strict=True):
            order = np.argsort(first[1:], kind="stable")
            levels.append([names[place] for place in order])
            codes.append(np.concatenate([[0], np.argsort(order) + 1, [UNSEEN_LEVEL]]).astype(np.int32))
            first_parts.append(first[1:][order])
        return LevelOrder(replace(data.schema, levels=levels), codes, first_parts)

    def __call__(self, rows: Rows) -> Rows:
        if not self.codes:
            return rows
        return rows.but(levels=np.column_stack([new[old] for new, old in zip(self.codes, rows.levels.T, strict=True)]))

    def counts_up_to(self, part: int) -> list[int]:
        return [int((first <= part).sum()) for first in self.first_parts]

    def dataset(self, data: Dataset, up_to: int) -> Dataset:
        """Renumbered, and knowing only the levels of the parts up to this one."""
        levels: Sequence[Sequence[str]] = [
            names[:count] for names, count in zip(self.schema.levels, self.counts_up_to(up_to), strict=True)
        ]
        renumbered = replace(self, schema=Schema(()), first_parts=[])  # tasks need the codes alone
        return replace(data, rows=data.rows.map(renumbered), schema=replace(self.schema, levels=levels))
