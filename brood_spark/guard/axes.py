"""The space that the guard's mixtures lie in."""

from dataclasses import dataclass

import numpy as np

from brood_spark.core.rows import NULL_LEVEL, UNSEEN_LEVEL, Rows
from brood_spark.guard.summaries import FEWEST, common_levels, varies
from brood_spark.inputs.graph_values import GraphFeatures, Value, beside, code

MOST_AXES = 48
FLAG_SHARE = 0.01  # a level or a null gets a flag if this share of the rows has it, and this share has not
FLAG_GAIN = 0.7  # a number's standard deviation is 1
FREE_FLAGS = 4  # for each feature; its further flags get what room is left


@dataclass(frozen=True)
class Axes:
    """Some squashed numbers, then flags for common levels and nulls."""

    numbers: np.ndarray  # the numeric features
    flag_features: np.ndarray
    flag_codes: np.ndarray  # the level that raises each flag; a number's flag is raised by a null
    gains: np.ndarray  # (d,): what each axis is multiplied by

    @property
    def features(self) -> np.ndarray:
        """The feature behind each axis, (d,)."""
        return np.concatenate([self.numbers, self.flag_features])

    def __call__(self, squashed: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """Places rows in the space, (n, d). A null number lies at its centre."""
        null = np.isnan(squashed)
        points = np.where(null, 0, squashed)[:, self.numbers]
        if len(self.flag_features):
            codes = np.hstack([np.where(null, NULL_LEVEL, UNSEEN_LEVEL), levels])
            points = np.hstack([points, codes[:, self.flag_features] == self.flag_codes])
        return points * self.gains

    def onnx(self, squashed: Value | None, features: GraphFeatures) -> Value:
        """Places rows in the space in a graph, (n, d + 1), with a last axis that is 1."""
        p = features.numeric_count
        parts = [squashed.columns(self.numbers)] if squashed is not None and len(self.numbers) else []
        for feature, level in zip(self.flag_features, self.flag_codes, strict=True):
            if feature < p:
                parts.append(features.number(feature).then("IsNaN").doubles())
            else:
                parts.append(features.levels[feature - p].equals(code(level)).doubles())
        return beside([*parts, features.zeros + 1]) * np.append(self.gains, 1)


def fit_axes(squashed: np.ndarray, rows: Rows, attention: np.ndarray) -> Axes:
    """Chooses the axes. Where there is no room for all, the features with the most attention come first."""
    p = squashed.shape[1]
    total = rows.copies.sum()
    numbers = np.flatnonzero(varies(squashed, rows.copies) & (attention[:p] > 0))
    flags = []  # feature, code, and the level's rank within its feature
    for feature in np.flatnonzero(attention):
        if feature < p:
            codes = np.array([NULL_LEVEL])
            counts = np.array([rows.copies @ np.isnan(squashed[:, feature])])
        else:
            codes, counts = common_levels(rows.levels[:, feature - p], rows.copies)
        telling = np.minimum(counts, total - counts) >= max(FEWEST, FLAG_SHARE * total)
        flags += [(feature, level, rank) for rank, level in enumerate(codes[telling])]
    flag_features, flag_codes, ranks = np.array(flags, np.int64).reshape(-1, 3).T

    features = np.concatenate([numbers, flag_features])
    turns = np.concatenate([np.zeros(len(numbers)), np.maximum(ranks + 1 - FREE_FLAGS, 0)])
    chosen = np.zeros(len(features), bool)
    chosen[np.lexsort((-attention[features], turns))[:MOST_AXES]] = True
    flagged = chosen[len(numbers) :]
    numbers = numbers[chosen[: len(numbers)]]

    spreads = np.array([np.nanstd(np.repeat(squashed[:, i], np.minimum(rows.copies, FEWEST))) for i in numbers])
    gains = np.concatenate([1 / np.maximum(spreads, 0.05), np.full(flagged.sum(), FLAG_GAIN)])
    gains *= np.sqrt(attention[features[chosen]])
    return Axes(numbers, flag_features[flagged], flag_codes[flagged], gains)
