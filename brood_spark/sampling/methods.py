"""Runs a method by its name, and says what to train its rows toward."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.rows import BROOD, Rows
from brood_spark.core.settings import Brood, Settings, split_method
from brood_spark.sampling.brood import brood
from brood_spark.sampling.oversample import oversample, shortfall
from brood_spark.sampling.table import Table


@dataclass(frozen=True)
class Resampled:
    rows: Blocks[Rows] | None  # the artificial ones; None without any
    counts: dict[str, int]  # by `_origin`
    class_weights: np.ndarray  # (classes,)
    oversampled: np.ndarray  # (classes,): the oversampler's rows
    facts: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def training_rows(self, table: Table) -> Blocks[Rows]:
        """The real rows that stay, and the artificial ones."""
        return table.rows.union(self.rows) if self.rows else table.rows

    def growth(self, table: Table) -> np.ndarray:
        """(classes,): the factor by which rows added, dropped or weighted changed each class's size."""
        return self.class_weights * (1 + self.oversampled / np.maximum(table.survey.counts, 1))


def resample(table: Table, settings: Settings) -> Resampled:
    first, then_brood = split_method(settings.method)
    counts = table.survey.counts
    lacking = shortfall(table, settings.oversample) if first else np.zeros_like(counts)
    if first == "weights":
        return Resampled(None, {}, 1 + lacking / np.maximum(counts, 1), np.zeros_like(counts))
    result = Resampled(None, {}, np.ones(len(counts)), lacking)
    for name in filter(None, (first, "brood" if then_brood else None)):
        if result.rows is not None:
            added = result.rows.keep()
            result, table = replace(result, rows=added), replace(table, rows=table.rows.union(added))
        made = brood(table, settings) if name == "brood" else oversample(table, name, settings)
        if made.count:
            result = replace(result, rows=made.rows if result.rows is None else result.rows.union(made.rows))
        facts = result.facts | {"brood" if name == "brood" else "oversample": made.facts}
        result = replace(
            result, counts=result.counts | {name: made.count}, facts=facts, notes=(*result.notes, *made.notes)
        )
    return result


@dataclass(frozen=True)
class Targets:
    """BROOD's loss as soft labels and weights for the logistic loss."""

    positive: int | None  # the positive class's number
    share: float  # α: of the real training rows
    class_weights: np.ndarray
    settings: Brood

    @staticmethod
    def of(counts: np.ndarray, positive: int | None, class_weights: np.ndarray, settings: Brood) -> "Targets":
        return Targets(positive, 0.0 if positive is None else counts[positive] / counts.sum(), class_weights, settings)

    def targets(self, label: np.ndarray, origin: np.ndarray) -> np.ndarray:
        """NaN without a label or a positive class."""
        positive = label == self.positive
        soft = np.minimum(1, np.where(positive, self.settings.c_ood_1, self.settings.c_ood_0) * self.share)
        return np.where((label < 0) | (self.positive is None), np.nan, np.where(origin == BROOD, soft, positive))

    def weights(self, label: np.ndarray, origin: np.ndarray) -> np.ndarray:
        return np.where(origin == BROOD, self.settings.beta_t, np.where(label < 0, 1.0, self.class_weights[label]))
