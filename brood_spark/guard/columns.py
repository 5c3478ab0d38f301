"""Fits the guard's view of each column alone, and finds the columns that drift."""

import numpy as np
from scipy import stats

from brood_spark.core.rows import UNSEEN_LEVEL, Rows
from brood_spark.guard.detector import nulls
from brood_spark.guard.samples import FEWEST, Sample
from brood_spark.guard.views import FARTHEST, Rarities, Squash, Tails, level_keys

STRAIGHT_RANGE = 3.0  # in interquartile ranges: where the squash turns into a logarithm
EDGE_SHARE = 0.002  # a tail's line goes through the mean of this share of the values,
INNER_SHARE = 0.05  # and through the mean of this share
SHORTEST_DECADE = 0.1  # in standard deviations of the squashed values
CONSTANT_SLOPE = 0.5  # of the tails of a column that did not vary
LISTED_LEVELS = 256

DRIFT_TAIL = 0.005  # a number is odd if it lies beyond this share of the training rows
DRIFT_FACTOR = 9  # a milder drift is left to the scale, so that the column is still watched
DRIFT_CHANCE = 1e-4  # the most that luck may explain
ORDINARY_SHARE = 0.02  # what this share of the training rows has cannot make a row novel


def median(values: np.ndarray, masses: np.ndarray) -> float:
    """Of the values that are present; 0 if they are too few to be summarised."""
    present = np.flatnonzero(~np.isnan(values))
    if masses[present].sum() < FEWEST:
        return 0.0
    order = present[np.argsort(values[present])]
    reached = np.cumsum(masses[order])
    below = values[order[np.searchsorted(reached, reached[-1] / 2, side="left")]]
    above = values[order[np.searchsorted(reached, reached[-1] / 2, side="right")]]
    return float(below / 2 + above / 2)


def _present(values: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """Sorted, with up to five copies of each row: enough to count as a crowd, and too few to drown the rest."""
    kept = ~np.isnan(values)
    return np.sort(np.repeat(values[kept], np.minimum(copies[kept], FEWEST)))


def fit_squash(rows: Rows) -> Squash:
    centres = np.zeros(rows.x.shape[1])
    widths = np.ones(rows.x.shape[1])
    for column, values in enumerate(rows.x.T):
        values = np.clip(_present(values, rows.copies), -FARTHEST, FARTHEST)
        if len(values) < FEWEST:
            continue
        low, centre, high = np.quantile(values, [0.25, 0.5, 0.75])
        unusual = np.abs(values[values != centre] - centre)
        if high > low:
            widths[column] = STRAIGHT_RANGE * (high - low)
        elif len(unusual) >= FEWEST:
            widths[column] = STRAIGHT_RANGE * np.median(unusual)
        else:  # all but constant: any change beyond rounding is far
            widths[column] = max(1e-6, 1e-9 * abs(centre))
        centres[column] = centre
    return Squash(centres, widths)


def varies(squashed: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """(p,): whether enough rows lie off the centre for a spread to be taken of them."""
    return copies @ (np.abs(squashed) > 0) >= FEWEST


def _surprise(count: np.ndarray | float, total: float) -> np.ndarray:
    """A count below five is not kept: it is taken as one."""
    return -np.log10(np.where(np.less(count, FEWEST), 1, count) / max(total, 1))


def fit_tails(squashed: np.ndarray, copies: np.ndarray, attention: np.ndarray) -> Tails:
    """A column's `attention` divides the share of rows that a value is found in. With none, nothing surprises."""
    slopes = np.zeros((2, squashed.shape[1]))
    intercepts = np.zeros((2, squashed.shape[1]))
    null_surprises = np.zeros(squashed.shape[1])
    varying = varies(squashed, copies)
    for column in np.flatnonzero(attention):
        bonus = np.log10(attention[column])
        null_surprises[column] = _surprise(copies @ np.isnan(squashed[:, column]), copies.sum()) + bonus
        values = _present(squashed[:, column], copies)
        if varying[column]:
            low_slope, low_intercept = _upper_tail(-values[::-1])
            high_slope, high_intercept = _upper_tail(values)
            slopes[:, column] = -low_slope, high_slope
            intercepts[:, column] = low_intercept + bonus, high_intercept + bonus
        elif len(values) >= FEWEST:
            slopes[:, column] = -CONSTANT_SLOPE, CONSTANT_SLOPE
        else:  # all but empty: it is a value that surprises
            intercepts[:, column] = _surprise(0, copies.sum())
    return Tails(slopes, intercepts, null_surprises)


def _upper_tail(rising: np.ndarray) -> tuple[float, float]:
    """The slope and intercept of the surprise, as if the tail were exponential."""
    count = len(rising)
    edge_rows = max(FEWEST, round(EDGE_SHARE * count))
    edge = rising[-edge_rows:].mean()
    inner = rising[-max(3 * edge_rows, round(INNER_SHARE * count)) :].mean()
    edge_surprise, inner_surprise = _surprise(count - np.searchsorted(rising, [edge - 1e-9, inner - 1e-9]), count)
    spread = rising.std()
    if edge_surprise > inner_surprise:
        decade = max((edge - inner) / (edge_surprise - inner_surprise), SHORTEST_DECADE * spread)
    else:  # the top values are tied, so the line comes from the centre
        decade = max(edge / max(edge_surprise, 1), spread)
    decade = max(decade, 1e-9)
    return 1 / decade, edge_surprise - edge / decade


def common_levels(codes: np.ndarray, copies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The levels that five rows or more have, the commonest first, and their counts. Null is a level."""
    distinct, places = np.unique(codes, return_inverse=True)
    counts = np.bincount(places, copies, len(distinct))
    order = np.argsort(-counts, kind="stable")
    order = order[(counts[order] >= FEWEST) & (distinct[order] != UNSEEN_LEVEL)][:LISTED_LEVELS]
    return distinct[order], counts[order]


def fit_rarities(training: Rows, held_out: Rows, attention: np.ndarray) -> Rarities:
    """From the share of rows whose level is no commoner; for an unseen level, its share of the held-out rows."""
    unseen = _surprise(held_out.copies @ (held_out.levels == UNSEEN_LEVEL), held_out.copies.sum())
    keys = [np.empty(0, np.int64)]
    listed = [np.empty(0)]
    others = np.zeros(len(attention))
    total = training.copies.sum()
    for column, weight in enumerate(attention):
        codes, counts = common_levels(training.levels[:, column], training.copies)
        unlisted = total - counts.sum()
        no_commoner = unlisted + (counts[:, None] >= counts) @ counts
        surprises = np.append(_surprise(no_commoner, total), unseen[column])
        keys.append(level_keys(column, np.append(codes, UNSEEN_LEVEL)))
        if weight:
            listed.append(surprises + np.log10(weight))
            others[column] = _surprise(unlisted, total) + np.log10(weight)
        else:
            listed.append(np.zeros(len(surprises)))
    order = np.argsort(np.concatenate(keys))
    return Rarities(np.concatenate(keys)[order], np.concatenate(listed)[order], others)


def drifting(training: Sample, validation: Sample, rate: float) -> tuple[np.ndarray, np.ndarray]:
    """Two masks (p + c,): the features whose odd values, and whose nulls, are rare in training but not later."""
    earlier = training.rows
    later = validation.rows
    p = earlier.x.shape[1]

    def outgrown(odd_earlier: np.ndarray, odd_later: np.ndarray) -> bool:
        if not odd_later.any() or not len(earlier):
            return False
        share_before = np.average(odd_earlier, weights=earlier.copies)
        share_after = np.average(odd_later, weights=later.copies)
        if share_before > ORDINARY_SHARE or share_after <= DRIFT_FACTOR * share_before + rate:
            return False
        # Fisher's exact test.
        before = int(earlier.copies @ odd_earlier)
        after = int(later.copies @ odd_later)
        rows = earlier.copies.sum() + later.copies.sum()
        return stats.hypergeom.sf(after - 1, rows, before + after, later.copies.sum()) < DRIFT_CHANCE

    values = np.zeros(p + earlier.levels.shape[1], bool)
    for column in range(p):
        present = _present(earlier.x[:, column], earlier.copies)
        if len(present):
            tail = int(DRIFT_TAIL * len(present))
            below = outgrown(earlier.x[:, column] < present[tail], later.x[:, column] < present[tail])
            above = outgrown(earlier.x[:, column] > present[-1 - tail], later.x[:, column] > present[-1 - tail])
            values[column] = below or above
    for column, (before, after) in enumerate(zip(earlier.levels.T, later.levels.T, strict=True)):
        common, _ = common_levels(before, earlier.copies)
        values[p + column] = outgrown(~np.isin(before, common), ~np.isin(after, common))
    null_pairs = zip(nulls(earlier.x, earlier.levels).T, nulls(later.x, later.levels).T, strict=True)
    return values, np.array([outgrown(before, after) for before, after in null_pairs], bool)
