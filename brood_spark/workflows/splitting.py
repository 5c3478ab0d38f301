"""The one split that `train` makes, and what follows from it."""

from dataclasses import dataclass, replace

import numpy as np

from brood_spark.evaluation.splits import TEST, TRAIN, UNUSED, VALID, Fold, one_split, overlap, part_counts, time_spans
from brood_spark.inputs.dataset import Dataset
from brood_spark.inputs.level_order import LevelOrder
from brood_spark.report.contents import Part, SplitFacts
from brood_spark.tables.description import Description
from brood_spark.tables.times import shown_moment


@dataclass(frozen=True)
class TrainSplit:
    fold: Fold
    counts: np.ndarray  # (parts, classes)
    order: LevelOrder
    positive_share: float  # of the training rows, by weight
    facts: SplitFacts

    @staticmethod
    def of(light: Dataset, description: Description) -> "TrainSplit":
        """Splits the rows. That takes several passes, which read no number."""
        settings = description.settings
        fold = one_split(light, settings)
        counts = part_counts(light, [fold], needed=(TRAIN, VALID, TEST))[0]
        training = replace(light, rows=fold.only(light.rows, TRAIN), counts=counts[TRAIN])
        return TrainSplit(
            fold=fold,
            counts=counts,
            order=LevelOrder.of(light, fold.parts, UNUSED + 1),
            positive_share=training.positive_share(bool(settings.weight)),
            facts=_facts(light, fold, counts, description),
        )

    @property
    def level_counts(self) -> list[int]:
        """The number of each categorical's levels that the training rows hold."""
        return self.order.counts_up_to(TRAIN)


def _facts(data: Dataset, fold: Fold, counts: np.ndarray, description: Description) -> SplitFacts:
    settings = description.settings
    parts = [_part(by_class) for by_class in counts[:UNUSED]]
    if reading := description.time_reading:
        spans = [[shown_moment(moment, reading) for moment in span] for span in time_spans(data, fold)[:UNUSED]]
        parts = [replace(part, first=first, last=last) for part, (first, last) in zip(parts, spans, strict=True)]
    by_hash = not (settings.split_column or settings.group or settings.time)
    seen_in_training = 0 if by_hash else overlap(data, fold)
    return SplitFacts(parts[TRAIN], parts[VALID], parts[TEST], seen_in_training, _unused(data, fold, counts[UNUSED]))


def _part(by_class: np.ndarray) -> Part:
    return Part(int(by_class.sum()), int(by_class[1]))


def _unused(data: Dataset, fold: Fold, unused: np.ndarray) -> dict[str, Part]:
    """Counts the labelled rows that are in no part, by the reason. `unused` are their counts by class."""
    if not fold.homes:
        by_reason = {"gap" if fold.gap else "split_column": unused}
    else:
        in_gap = part_counts(data, [replace(fold, homes=None)])[0, UNUSED] if fold.gap else np.zeros_like(unused)
        by_reason = {"gap": in_gap, "group": unused - in_gap}
    return {reason: _part(by_class) for reason, by_class in by_reason.items() if by_class.any()}
