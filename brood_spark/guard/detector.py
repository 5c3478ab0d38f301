"""Tells how unlike the training rows a row is (docs/guard.md). A feature's number counts the numeric ones first."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from brood_spark.core.records import Json
from brood_spark.core.rows import UNSEEN_LEVEL
from brood_spark.guard.gaps import Gaps
from brood_spark.guard.strangeness import Strangeness
from brood_spark.inputs.graph_values import GraphFeatures, Value, code
from brood_spark.inputs.level_order import known_levels
from brood_spark.tables.schema import Features

NAMED_COLUMNS = 3
NAMED_STRENGTH = 0.5  # of the strongest column's, for another to be named
UNLIKE_POSITIVES = 2.0  # stranger than 99 in 100 of them
DECIMALS = 7  # the last digits of a matrix product depend on how many rows go in together


@dataclass(frozen=True)
class NoveltyDetector:
    cut: float  # a row is novel if its novelty is above this
    left_out: tuple[int, ...]  # the features that would make later rows novel
    level_counts: Sequence[int]  # of each categorical; a code beyond is unseen
    gaps: Gaps
    negatives: Strangeness
    positives: Strangeness

    def novelty(self, features: Features) -> np.ndarray:
        """Computes -log10 of the share of held-out negatives that look at least as strange, (n,)."""
        features = self._as_known(features)
        alarmed = self.gaps.alarms(features).any(axis=1)
        return (self.negatives(features) + self.gaps.surprise * alarmed).round(DECIMALS)

    def unlike_positives(self, features: Features) -> np.ndarray:
        """Flags the rows that would be strange among the training positives as well."""
        features = self._as_known(features)
        return (self.positives(features) > UNLIKE_POSITIVES) | self.gaps.alarms(features).any(axis=1)

    def novel_columns(self, features: Features, novel: np.ndarray) -> np.ndarray:
        """Numbers the features (n, 3) that make each `novel` row strange, the strongest first; -1 is none."""
        named = np.full((len(novel), NAMED_COLUMNS), -1)
        if not novel.any():
            return named
        rows = np.flatnonzero(novel)
        features = self._as_known(features.take(rows))
        for part in self.negatives.views.parts(features):
            some = features.take(part)
            strengths = self.negatives.by_feature(some) + self.gaps.surprise * self.gaps.alarms(some)
            order = np.argsort(-strengths.round(DECIMALS), axis=1, kind="stable")[:, :NAMED_COLUMNS]
            leading = np.take_along_axis(strengths, order, axis=1)
            enough = np.minimum(NAMED_STRENGTH * leading[:, :1], self.cut)
            named[rows[part], : order.shape[1]] = np.where(leading > enough, order, -1)
        return named

    def _as_known(self, features: Features) -> Features:
        return Features(features.x, known_levels(features.levels, self.level_counts))

    def novelty_in_graph(self, features: GraphFeatures) -> Value:
        features = self._as_known_in_graph(features)
        return self.negatives.onnx(features) + self.gaps.alarmed_in_graph(features) * self.gaps.surprise

    def unlike_positives_in_graph(self, features: GraphFeatures) -> Value:
        features = self._as_known_in_graph(features)
        return self.positives.onnx(features).above(UNLIKE_POSITIVES) | self.gaps.alarmed_in_graph(features).above(0)

    def _as_known_in_graph(self, features: GraphFeatures) -> GraphFeatures:
        known = [
            codes.above(code(count)).choose(code(UNSEEN_LEVEL), codes)
            for codes, count in zip(features.levels, self.level_counts, strict=True)
        ]
        return replace(features, levels=known, level_counts=self.level_counts)

    def stored(self) -> Json:
        return {
            "cut": self.cut,
            "left_out": self.left_out,
            "level_counts": self.level_counts,
            "gaps": self.gaps.stored(),
            "negatives": self.negatives.stored(),
            "positives": self.positives.stored(),
        }

    @staticmethod
    def restored(stored: Json) -> "NoveltyDetector":
        return NoveltyDetector(
            cut=stored["cut"],
            left_out=tuple(stored["left_out"]),
            level_counts=stored["level_counts"],
            gaps=Gaps.restored(stored["gaps"]),
            negatives=Strangeness.restored(stored["negatives"]),
            positives=Strangeness.restored(stored["positives"]),
        )
