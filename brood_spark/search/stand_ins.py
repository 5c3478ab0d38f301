"""Estimates the scores that a model will give new rows, when it has learnt from every row that there is.

Its scores of its own training rows are too sure. So models that were fitted alike, but without some rows, stand in
for it on those rows. Their log-odds lie on other scales, and are mapped onto the model's by matching quantiles on
rows that both learnt from.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.hashing import mix, unit
from brood_spark.core.rows import BLOCK_VALUES, Rows
from brood_spark.core.survey import sample
from brood_spark.evaluation.splits import TRAIN, VALID
from brood_spark.model.classes import Members
from brood_spark.tables.schema import Features

MATCHED_ROWS = 20_000  # over all stand-ins

Parts = Callable[[Rows], np.ndarray]


@dataclass(frozen=True)
class QuantileMatch:
    """A rising map from one model's log-odds to another's."""

    source: np.ndarray  # sorted log-odds of the same rows
    target: np.ndarray

    def __call__(self, margins: np.ndarray, lots: np.ndarray) -> np.ndarray:
        """Maps log-odds. Where many rows share one, `lots` between 0 and 1 spread them over those rows' ranks."""
        beyond = margins - margins.clip(self.source[0], self.source[-1])
        mapped = np.interp(margins, self.source, self.target) + beyond
        first = np.searchsorted(self.source, margins)
        ties = np.searchsorted(self.source, margins, side="right") - first
        tied = ties > 0
        mapped[tied] = self.target[first[tied] + (lots[tied] * ties[tied]).astype(int)]
        return mapped


@dataclass(frozen=True)
class StandIn:
    parts: Parts  # TRAIN for the rows that it learnt from, and VALID for those that it scores
    ensemble: Members
    match: QuantileMatch | None = None


@dataclass(frozen=True)
class HeldOutMargins:
    """Gives each row the log-odds of the stand-in that held it out. Tasks can carry it."""

    each: Sequence[StandIn]

    def holder(self, rows: Rows) -> np.ndarray:
        """Numbers the stand-in that held each row out; -1 is none."""
        held = np.array([stand_in.parts(rows) == VALID for stand_in in self.each])
        return np.where(held.any(axis=0), held.argmax(axis=0), -1)

    def __call__(self, rows: Rows) -> np.ndarray:
        margins = np.empty(len(rows))
        holders = np.maximum(self.holder(rows), 0)
        for number in np.unique(holders):
            stand_in = self.each[number]
            held = holders == number
            own = stand_in.ensemble.margins(Features.of(rows).take(held))
            margins[held] = stand_in.match(own, unit(mix(rows.records[held]))) if stand_in.match else own
        return margins


@dataclass(frozen=True)
class StandIns:
    rows: Blocks[Rows]  # all that the stand-ins learnt from or held out
    each: Sequence[StandIn]
    features: int

    @property
    def hold_one_part(self) -> bool:
        """Whether the held-out rows are the validation rows of one split."""
        return len(self.each) == 1

    @property
    def holds(self) -> Callable[[Rows], np.ndarray]:
        """A function that flags the held-out rows, and is light for tasks to carry."""
        all_parts = [stand_in.parts for stand_in in self.each]
        return lambda rows: np.any([parts(rows) == VALID for parts in all_parts], axis=0)

    @property
    def held_out_rows(self) -> Blocks[Rows]:
        holds = self.holds
        return self.rows.map(lambda block: block[holds(block)])

    def margins_for(self, ensemble: Members) -> HeldOutMargins:
        """Returns what stands for this ensemble's log-odds on the held-out rows."""
        if len(self.each) == 1 and self.each[0].ensemble is ensemble:
            return HeldOutMargins(self.each)
        rows, own_margins = self._matched_rows
        margins = ensemble.margins(Features.of(rows))
        matched = []
        for stand_in, own in zip(self.each, own_margins, strict=True):
            match = QuantileMatch(own, np.sort(margins[stand_in.parts(rows) == TRAIN]))
            matched.append(StandIn(stand_in.parts, stand_in.ensemble, match if len(own) else None))
        return HeldOutMargins(matched)

    @functools.cached_property
    def _matched_rows(self) -> tuple[Rows, list[np.ndarray]]:
        """A sample of the rows, and each stand-in's sorted log-odds on those of them that it learnt from."""
        size = min(MATCHED_ROWS // len(self.each), BLOCK_VALUES // self.features)
        rows = sample(self.rows, lambda block: mix(block.records, MATCHED_ROWS), size)
        features = Features.of(rows)
        margins = [stand_in.ensemble.margins(features.take(stand_in.parts(rows) == TRAIN)) for stand_in in self.each]
        return rows, list(map(np.sort, margins))
