"""Fits a `Scale` to the scores of held-out rows."""

import numpy as np

from brood_spark.guard.samples import FEWEST, Sample
from brood_spark.guard.scale import LN10, Scale

KNOT_SPACING = 0.1  # in decades
TAIL_ROWS = 50  # the highest scores, which set the slope past the last knot
SHORTEST_DECADE = 0.25  # or tied top scores would make the least step past them astronomically rare
TIED = 1e-9
STEP_WIDTH = 0.01  # of the rise just above a score that many rows share
STEP_SHARE = 0.1  # of the rows at or above a score, which must share it for it to get a step

UNSCALED = Scale(np.zeros(1), np.zeros(1), 1.0)  # where the rows are too few to set one


def fit_scale(scores: np.ndarray, sample: Sample) -> Scale:
    """`scores` are those of the sample's rows. A knot is the mean of five scores, or one that five rows share."""
    order = np.argsort(-scores, kind="stable")
    falling = scores[order]
    mass_above = np.concatenate([[0], np.cumsum(sample.masses[order])])
    rows_above = np.concatenate([[0], np.cumsum(sample.rows.copies[order])])

    def reaching(limits: np.ndarray) -> np.ndarray:
        return np.searchsorted(-falling, -limits, side="right")

    def surprises(limits: np.ndarray) -> np.ndarray:
        share = (mass_above[reaching(limits - TIED)] + 1) / (sample.expected + 1)
        return np.maximum(-np.log10(share), 0)

    means = falling[: len(falling) // FEWEST * FEWEST].reshape(-1, FEWEST).mean(axis=1)
    spaced = means[np.unique(surprises(means) // KNOT_SPACING, return_index=True)[1]]

    first = reaching(falling + TIED)
    last = reaching(falling - TIED)
    crowded = mass_above[last] - mass_above[first] >= STEP_SHARE * mass_above[last]
    shared = falling[crowded & (rows_above[last] - rows_above[first] >= FEWEST)]

    knots = np.unique(np.concatenate([spaced, means[-1:], shared, shared + STEP_WIDTH]))
    knots = knots[np.diff(knots, prepend=-np.inf) > TIED]
    if not len(knots):
        return UNSCALED
    return Scale(knots, surprises(knots), _decade(falling))


def _decade(falling: np.ndarray) -> float:
    """An exponential tail's mean excess, times ln 10."""
    count = min(TAIL_ROWS, len(falling) // 2)
    if count < FEWEST:
        return 1.0
    excess = falling[:count].mean() - falling[count]
    return max(float(excess) * LN10, SHORTEST_DECADE)
