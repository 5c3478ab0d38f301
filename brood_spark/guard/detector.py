"""The guard: how unlike the training rows a row is (docs/guard.md).

Features are `x` (n, p), with NaN for null, and `levels` (n, c). A feature's number counts the numeric ones first.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from brood_spark.core.rows import NULL_LEVEL, UNSEEN_LEVEL
from brood_spark.guard import files as guard_files
from brood_spark.guard.scale import Scale, either
from brood_spark.guard.views import Views

NAMED_COLUMNS = 3
NAMED_STRENGTH = 0.5  # of the strongest column's, for another to be named
UNLIKE_POSITIVES = 2.0  # stranger than 99 in 100 of them
AGREEMENT = 2.0  # past this surprise on both counts, novelty and suspicion add up
DECIMALS = 7  # the last digits of a matrix product depend on how many rows go in together


@dataclass(frozen=True)
class Strangeness:
    """How unlike one class a row is: -log10 of the share of its held-out rows that look at least as strange."""

    views: Views
    alone: Scale  # of the rarest value
    together: Scale  # of the distance from the mixtures
    overall: Scale  # of `either` of those two

    def __call__(self, x: np.ndarray, levels: np.ndarray) -> np.ndarray:
        rarest, distances = self.views(x, levels)
        return self.overall(either(self.alone(rarest), self.together(distances)))

    def by_feature(self, x: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """(n, p + c): each feature's own surprise, or its part in the combination's, whichever is greater."""
        squashed = self.views.squash(x)
        alone = self.alone(self.views.columns(squashed, levels))
        points = self.views.axes(squashed, levels)
        blame = np.zeros(alone.shape)
        np.add.at(blame.T, self.views.axes.features, self.views.mixtures.blame(points).T)
        greatest = blame.max(axis=1, keepdims=True, initial=np.finfo(float).tiny)
        together = self.together(self.views.mixtures.distances(points))
        return np.maximum(alone, together[:, None] * np.maximum(blame, 0) / greatest)


def nulls(x: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """(n, p + c)."""
    return np.concatenate([np.isnan(x), levels == NULL_LEVEL], axis=1)


@dataclass(frozen=True)
class Gaps:
    """Nulls and unseen levels where there have been none. They make a row novel, whatever else it holds."""

    never_null: np.ndarray  # (p + c,): in training
    medians: np.ndarray  # (p,)
    commonest: np.ndarray  # (c,)
    null_alarms: np.ndarray  # (p + c,): never null in training, and hardly ever in validation
    unseen_alarms: np.ndarray  # (c,): no validation row had an unseen level
    surprise: float  # what an alarm adds to the novelty; above the cut

    def alarms(self, x: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """(n, p + c)."""
        raised = nulls(x, levels) & self.null_alarms
        raised[:, x.shape[1] :] |= (levels == UNSEEN_LEVEL) & self.unseen_alarms
        return raised


@dataclass(frozen=True)
class Queue:
    """Shares the alerts between the rows that the classifier suspects and the rows that are novel."""

    suspicion: Scale  # of the classifier's log-odds
    handicap: float  # taken off the suspicion; 0 gives each side half of the false alerts

    def __call__(self, novelty: np.ndarray, margins: np.ndarray) -> np.ndarray:
        suspicion = self.suspicion(margins)
        agreement = np.maximum(np.minimum(novelty, suspicion) - AGREEMENT, 0)
        return np.maximum(novelty, suspicion - self.handicap) + agreement


@dataclass(frozen=True)
class Guard:
    cut: float  # a row is novel if its novelty is above this
    left_out: tuple[int, ...]  # the features that made the validation rows novel
    gaps: Gaps
    negatives: Strangeness
    positives: Strangeness
    queue: Queue
    queue_scale: Scale

    def novelty(self, x: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """(n,): -log10 of the share of validation negatives that look at least as strange."""
        alarmed = self.gaps.alarms(x, levels).any(axis=1)
        return (self.negatives(x, levels) + self.gaps.surprise * alarmed).round(DECIMALS)

    def priority(self, novelty: np.ndarray, margins: np.ndarray) -> np.ndarray:
        """(n,): the order for a review queue, on novelty's scale. `margins` are the classifier's log-odds."""
        return self.queue_scale(self.queue(novelty, margins))

    def filled(self, x: np.ndarray, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With the median or the commonest level for a null in a feature that had none in training."""
        new = nulls(x, levels) & self.gaps.never_null
        if not new.any():
            return x, levels
        p = x.shape[1]
        return np.where(new[:, :p], self.gaps.medians, x), np.where(new[:, p:], self.gaps.commonest, levels)

    def strange_columns(self, x: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """(n, 3): the features that make each row strange, the strongest first; -1 for none."""
        named = np.full((len(x), NAMED_COLUMNS), -1)
        for part in self.negatives.views.parts(len(x)):
            strengths = self.negatives.by_feature(x[part], levels[part])
            strengths += self.gaps.surprise * self.gaps.alarms(x[part], levels[part])
            order = np.argsort(-strengths.round(DECIMALS), axis=1, kind="stable")[:, :NAMED_COLUMNS]
            leading = np.take_along_axis(strengths, order, axis=1)
            enough = np.minimum(NAMED_STRENGTH * leading[:, :1], self.cut)
            named[part, : order.shape[1]] = np.where(leading > enough, order, -1)
        return named

    def unlike_positives(self, x: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """(n,), bool: whether the row would be strange among the training positives as well."""
        return (self.positives(x, levels) > UNLIKE_POSITIVES) | self.gaps.alarms(x, levels).any(axis=1)

    def files(self) -> dict[str, bytes]:
        """By their names."""
        return guard_files.written(self)

    @staticmethod
    def from_files(read: Callable[[str], bytes]) -> "Guard":
        """Damaged files raise KeyError, TypeError or ValueError."""
        return guard_files.restored(Guard, read)
