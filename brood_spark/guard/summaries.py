"""Summaries of one column that never rest on fewer than five rows."""

import numpy as np

from brood_spark.core.rows import NULL_LEVEL, UNSEEN_LEVEL
from brood_spark.tables.schema import Features

FEWEST = 5  # nothing that is stored summarises fewer rows
LISTED_LEVELS = 256


def nulls(features: Features) -> np.ndarray:
    """Flags the nulls, (n, p + c)."""
    return np.concatenate([np.isnan(features.x), features.levels == NULL_LEVEL], axis=1)


def median(values: np.ndarray, masses: np.ndarray) -> float:
    """Finds the weighted median of the values that are present, or 0 if they are too few to be summarised."""
    present = np.flatnonzero(~np.isnan(values))
    if masses[present].sum() < FEWEST:
        return 0.0
    order = present[np.argsort(values[present])]
    reached = np.cumsum(masses[order])
    below = values[order[np.searchsorted(reached, reached[-1] / 2, side="left")]]
    above = values[order[np.searchsorted(reached, reached[-1] / 2, side="right")]]
    return float(below / 2 + above / 2)


def sorted_values(values: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """Sorts the values that are present, with up to five copies of each row, so that no row drowns the rest."""
    kept = ~np.isnan(values)
    return np.sort(np.repeat(values[kept], np.minimum(copies[kept], FEWEST)))


def varies(squashed: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """Flags the numbers (p,) in which enough rows lie off the centre for a spread to be taken."""
    return copies @ (np.abs(squashed) > 0) >= FEWEST


def common_levels(codes: np.ndarray, copies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lists the levels that five rows or more have, the commonest first, with their counts. Null is a level."""
    distinct, places = np.unique(codes, return_inverse=True)
    counts = np.bincount(places, copies, len(distinct))
    order = np.argsort(-counts, kind="stable")
    order = order[(counts[order] >= FEWEST) & (distinct[order] != UNSEEN_LEVEL)][:LISTED_LEVELS]
    return distinct[order], counts[order]
