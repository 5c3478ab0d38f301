"""A table's labelled rows, with what is known of its columns."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from brood_spark.core.blocks import Blocks
from brood_spark.core.rows import Rows
from brood_spark.core.settings.fields import Label
from brood_spark.tables.description import Description
from brood_spark.tables.schema import Schema
from brood_spark.tables.source import Source
from brood_spark.tables.types import whole_range


@dataclass(frozen=True)
class Dataset:
    rows: Blocks[Rows]
    schema: Schema
    whole: np.ndarray  # (p, 2): the range of an integer feature's type; NaN for the others
    classes: tuple[Label, ...]  # for training: the negative, then the positive
    counts: np.ndarray  # (classes,)
    positive: int | None
    label_lag: float | None = None  # where rows have a time: how much older a row is before its label may be used
    coarse: bool = False  # whether equal rows are different records
    all_classes: tuple[Label, ...] = ()  # for a model of many classes; the negative is then the largest
    weight_scale: float = 1.0  # the rows that each stands for, on average, after a draw

    @staticmethod
    def of(source: Source, description: Description, binary: bool = False, cached: bool = True) -> "Dataset":
        """Reads the labelled rows as arrays. With `binary`, the positive classes are 1 and the rest 0."""
        classes = description.classes.labels
        positive = description.positive
        numbers = np.arange(len(classes), dtype=np.int32)
        all_classes = classes if binary and positive is None else ()
        if binary:
            numbers = np.isin(numbers, description.positives).astype(np.int32)
            classes = _two_sides(classes, description.positives, bool(all_classes))
            positive = 1

        def labelled(table: pa.Table) -> list[Rows]:
            rows = description.rows(table)
            rows = rows if rows.label.min() >= 0 else rows[rows.label >= 0]
            return [rows.but(label=numbers[rows.label], kind=rows.label if all_classes else None)]

        kinds = (description.output_schema.field(name).type for name in description.schema.numeric)
        whole = np.array(list(map(whole_range, kinds)), float).reshape(-1, 2)
        counts = np.bincount(numbers, description.counts).astype(np.int64)
        rows = source.batches().flat_map(labelled)
        if cached and not source.quicker_than_cache:
            rows = rows.keep()
        label_lag = description.settings.split.gap if description.settings.time else None
        return Dataset(rows, description.schema, whole, classes, counts, positive, label_lag, all_classes=all_classes)

    @property
    def size(self) -> int:
        return int(self.counts.sum())

    def positive_share(self, weighted: bool) -> float:
        """Computes the share of class 1 among two. Weights take a pass."""
        totals = class_totals(self.rows, 2) if weighted else self.counts
        return float(totals[1] / totals.sum())

    def lightened(self) -> "Dataset":
        """Caches the rows without their numbers, for the passes that read none."""
        return replace(self, rows=self.rows.map(Rows.without_values).keep_for_many_passes())

    def where(self, condition: Callable[[Rows], np.ndarray], counts: np.ndarray) -> "Dataset":
        """Keeps the rows that meet the condition. `counts` are their numbers by class."""
        return replace(self, rows=self.rows.map(lambda block: block[condition(block)]), counts=counts)


def _two_sides(labels: tuple[Label, ...], positives: list[int], many: bool) -> tuple[Label, Label]:
    """Names the negative and the positive side."""
    negatives = [label for number, label in enumerate(labels) if number not in positives]
    if many:
        return negatives[0], f"not {negatives[0]}"
    positive = " or ".join(str(labels[number]) for number in positives) if positives[1:] else labels[positives[0]]
    return f"not {positive}" if negatives[1:] else negatives[0], positive


def rounded_totals(totals: np.ndarray) -> np.ndarray:
    """Rounds sums of floats to single precision, so that the order of the sum does not show."""
    return totals.astype(np.float32).astype(float)


def class_totals(rows: Blocks[Rows], classes: int) -> np.ndarray:
    """Sums the rows' weights by class."""
    return rounded_totals(rows.map(lambda block: np.bincount(block.label, block.weights, classes)).reduce(np.add))
