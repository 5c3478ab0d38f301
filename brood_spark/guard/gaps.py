"""Nulls and unseen levels where training had none. They make a row novel, whatever else it holds."""

import math
from dataclasses import dataclass, replace

import numpy as np

from brood_spark.core.records import Json
from brood_spark.core.rows import NULL_LEVEL, UNSEEN_LEVEL, Rows
from brood_spark.guard.samples import GuardSamples
from brood_spark.guard.summaries import common_levels, median, nulls
from brood_spark.inputs.graph_values import GraphFeatures, Value, beside, code
from brood_spark.tables.schema import Features


@dataclass(frozen=True)
class Gaps:
    never_null: np.ndarray  # (p + c,): in the rows that the classifier learnt from
    medians: np.ndarray  # (p,)
    commonest: np.ndarray  # (c,)
    null_alarms: np.ndarray  # (p + c,): never null there, and hardly ever in the held-out rows
    unseen_alarms: np.ndarray  # (c,): no held-out negative had an unseen level
    surprise: float  # what an alarm adds to the novelty; above the cut

    @staticmethod
    def fit(samples: GuardSamples, new_nulls: np.ndarray, cut: float) -> "Gaps":
        classes = (samples.learnt.negatives, samples.learnt.positives)
        rows = Rows.concat(sample.rows for sample in classes)
        counts = np.concatenate([sample.rows.copies / sample.coverage for sample in classes])
        never_null = samples.nulls == 0
        held_out = samples.held_out.negatives
        return Gaps(
            never_null=never_null,
            medians=np.array([median(values, counts) for values in rows.x.T]),
            commonest=np.array([_commonest(codes, counts) for codes in rows.levels.T], np.int32),
            null_alarms=never_null & ~new_nulls,
            unseen_alarms=~(held_out.rows.levels == UNSEEN_LEVEL).any(axis=0),
            surprise=max(cut, math.log10(held_out.expected + 1)) + math.log10(2),  # rarer than any held-out row
        )

    def alarms(self, features: Features) -> np.ndarray:
        """Flags the values that make their row novel, (n, p + c)."""
        raised = nulls(features) & self.null_alarms
        raised[:, len(self.medians) :] |= (features.levels == UNSEEN_LEVEL) & self.unseen_alarms
        return raised

    def filled(self, features: Features) -> Features:
        """Puts the median or the commonest level in place of a null that the classifier never learnt from."""
        new = nulls(features) & self.never_null
        if not new.any():
            return features
        p = len(self.medians)
        return Features(
            np.where(new[:, :p], self.medians, features.x), np.where(new[:, p:], self.commonest, features.levels)
        )

    def alarmed_in_graph(self, features: GraphFeatures) -> Value:
        """Computes 1 for a row with an alarm and 0 for any other, (n, 1)."""
        p = len(self.medians)
        raised = [features.zeros]
        if features.x is not None:
            raised.append((features.x.then("IsNaN") & self.null_alarms[:p]).doubles())
        for level, alarms in ((NULL_LEVEL, self.null_alarms[p:]), (UNSEEN_LEVEL, self.unseen_alarms)):
            columns = np.flatnonzero(alarms).tolist()
            raised += [features.levels[column].equals(code(level)).doubles() for column in columns]
        return beside(raised).across("Max")

    def filled_in_graph(self, features: GraphFeatures) -> GraphFeatures:
        p = len(self.medians)
        x = features.x
        if x is not None:
            x = (x.then("IsNaN") & self.never_null[:p]).choose(self.medians, x)
        levels = [
            codes.equals(code(NULL_LEVEL)).choose(code(commonest), codes) if never_null else codes
            for codes, never_null, commonest in zip(features.levels, self.never_null[p:], self.commonest, strict=True)
        ]
        return replace(features, x=x, levels=levels)

    def stored(self) -> Json:
        return {
            "never_null": self.never_null,
            "medians": self.medians,
            "commonest": self.commonest,
            "null_alarms": self.null_alarms,
            "unseen_alarms": self.unseen_alarms,
            "surprise": self.surprise,
        }

    @staticmethod
    def restored(stored: Json) -> "Gaps":
        names = ("never_null", "medians", "commonest", "null_alarms", "unseen_alarms", "surprise")
        return Gaps(*(stored[name] for name in names))


def _commonest(codes: np.ndarray, counts: np.ndarray) -> int:
    common, _ = common_levels(codes, counts)
    return common[0] if len(common) else UNSEEN_LEVEL
