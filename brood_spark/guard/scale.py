"""Turns a score into a surprise: -log10 of the share of ordinary rows that score at least as high."""

from dataclasses import dataclass

import numpy as np

from brood_spark.core.records import Json
from brood_spark.guard.samples import Sample
from brood_spark.guard.summaries import FEWEST
from brood_spark.inputs.graph_values import Value

LN10 = float(np.log(10))
KNOT_SPACING = 0.1  # in decades
TAIL_ROWS = 50  # the highest scores, which set the slope past the last knot
SHORTEST_DECADE = 0.25  # or tied top scores would make the least step past them astronomically rare
TIED = 1e-9
STEP_WIDTH = 0.01  # of the rise just above a score that many rows share
STEP_SHARE = 0.1  # of the rows at or above a score, which must share it for it to get a step
BEND = 3.0  # how many decades past the last knot the straight line has bent into a logarithm


@dataclass(frozen=True)
class Scale:
    """Straight lines between the knots. Past the last one it rises for ever, but more and more slowly."""

    knots: np.ndarray  # (k,): rising scores
    surprises: np.ndarray  # (k,)
    decade: float  # the rise in score that makes a row ten times rarer, at the last knot

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        decades_past = np.maximum(scores - self.knots[-1], 0) / self.decade
        return np.interp(scores, self.knots, self.surprises) + BEND * np.log1p(decades_past / BEND)

    def onnx(self, scores: Value) -> Value:
        decades_past = (scores - self.knots[-1]).then("Max", 0) / self.decade
        surprises = (decades_past / BEND + 1).then("Log") * BEND + self.surprises[0]
        if len(self.knots) == 1:
            return surprises
        climbed = ((scores - self.knots[:-1]) / np.diff(self.knots)).clip(0, 1)
        return surprises + (climbed * np.diff(self.surprises)).across("Sum")

    def stored(self) -> Json:
        return {"knots": self.knots, "surprises": self.surprises, "decade": self.decade}

    @staticmethod
    def restored(stored: Json) -> "Scale":
        return Scale(stored["knots"], stored["surprises"], stored["decade"])


def either(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Combines two surprises as log10(10^first + 10^second): close to the greater, and more where both are high."""
    return np.logaddexp(first * LN10, second * LN10) / LN10


def either_in_graph(first: Value, second: Value) -> Value:
    lesser_share = ((first - second).then("Abs") * -LN10).then("Exp")
    return first.then("Max", second) + (lesser_share + 1).then("Log") / LN10


UNSCALED = Scale(np.zeros(1), np.zeros(1), 1.0)  # where the rows are too few to set one


def fit_scale(scores: np.ndarray, sample: Sample) -> Scale:
    """Fits a scale to the scores of a sample's rows. A knot is the mean of five scores, or one that five share."""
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
    """Estimates the rise that makes a row ten times rarer: an exponential tail's mean excess, times ln 10."""
    count = min(TAIL_ROWS, len(falling) // 2)
    if count < FEWEST:
        return 1.0
    excess = falling[:count].mean() - falling[count]
    return max(float(excess) * LN10, SHORTEST_DECADE)
