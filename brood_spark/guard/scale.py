"""Turns a score into a surprise: -log10 of the share of ordinary rows that score at least as high."""

from dataclasses import dataclass

import numpy as np

LN10 = float(np.log(10))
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


def either(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """log10(10^first + 10^second): close to the greater, and more where both are high."""
    return np.logaddexp(first * LN10, second * LN10) / LN10
