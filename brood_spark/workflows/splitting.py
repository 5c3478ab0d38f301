"""The one split that `train` makes, and what follows from it."""

from dataclasses import dataclass, replace

import numpy as np

from brood_spark.core.rows import Rows
from brood_spark.evaluation.splits import TEST, TRAIN, UNUSED, VALID, Fold, one_split, overlap, part_counts, time_spans
from brood_spark.inputs.dataset import Dataset, LevelOrder
from brood_spark.report.contents import Part, SplitFacts
from brood_spark.search.members import class_totals
from brood_spark.tables.description import Description
from brood_spark.tables.times import shown_moment


@dataclass(frozen=True)
class Split:
    fold: Fold
    counts: np.ndarray  # (parts, classes)
    order: LevelOrder
    positive_share: float  # of the training rows, by weight
    facts: SplitFacts

    @staticmethod
    def of(everything: Dataset, description: Description) -> "Split":
        """It takes several passes, none of which reads a number. So they go over a light copy of the rows."""
        settings = description.settings
        with everything.rows.scope():
            light = replace(everything, rows=everything.rows.map(Rows.without_values).keep())
            fold = one_split(light, settings)
            counts = part_counts(light, [fold], needed=(TRAIN, VALID, TEST))[0]
            totals = class_totals(fold.only(light.rows, TRAIN), 2) if settings.weight else counts[TRAIN]
            return Split(
                fold=fold,
                counts=counts,
                order=LevelOrder.of(light, fold.parts, UNUSED + 1),
                positive_share=float(totals[1] / totals.sum()),
                facts=_facts(light, fold, counts, description),
            )

    @property
    def level_counts(self) -> list[int]:
        """How many levels of each categorical the training rows hold."""
        return self.order.counts_up_to(TRAIN)


def _facts(data: Dataset, fold: Fold, counts: np.ndarray, description: Description) -> SplitFacts:
    settings = description.settings
    parts = [Part(int(found.sum()), int(found[1])) for found in counts[:UNUSED]]
    if reading := description.time_reading:
        spans = [[shown_moment(moment, reading) for moment in span] for span in time_spans(data, fold)[:UNUSED]]
        parts = [replace(part, first=first, last=last) for part, (first, last) in zip(parts, spans, strict=True)]
    by_hash = not (settings.split_column or settings.group or settings.time)
    return SplitFacts(parts[TRAIN], parts[VALID], parts[TEST], 0 if by_hash else overlap(data, fold))
