"""Finds the columns that would make later rows novel, such as a counter or a month."""

import functools
import operator
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from brood_spark.guard.samples import Sample
from brood_spark.guard.summaries import common_levels, nulls, sorted_values
from brood_spark.tables.schema import Features

DRIFT_TAIL = 0.005  # a number is odd if it lies beyond this share of the training rows
DRIFT_FACTOR = 9  # a milder drift is left to the scale, so that the column is still watched
DRIFT_CHANCE = 1e-4  # the most that luck may explain
ORDINARY_SHARE = 0.02  # what this share of the training rows has cannot make a row novel


class Drifting(NamedTuple):
    """Flags for each feature, (p + c,)."""

    left_out: np.ndarray
    new_nulls: np.ndarray  # its nulls became common at some point


def drifting(periods: Sequence[Sample], rate: float) -> Drifting:
    """Compares the negatives of each period with those of all earlier ones.

    A column is left out if it changed in the last period, or in two. One change that is over is learnt from instead.
    """
    periods = [period for period in periods if len(period)] or periods
    changes = [
        _changes(functools.reduce(operator.add, periods[:number]), periods[number], rate)
        for number in range(1, len(periods))
    ]
    if not changes:
        none = np.zeros(periods[0].rows.x.shape[1] + periods[0].rows.levels.shape[1], bool)
        return Drifting(none, none)
    values, null_changes = np.swapaxes(changes, 0, 1)
    changed = values | null_changes
    return Drifting(changed[-1] | (changed.sum(axis=0) >= 2), null_changes.any(axis=0))


def _changes(before: Sample, after: Sample, rate: float) -> tuple[np.ndarray, np.ndarray]:
    """Flags the features (p + c,) whose odd values, and those whose nulls, were rare before and are not after."""
    earlier = before.rows
    later = after.rows
    p = earlier.x.shape[1]

    def outgrown(odd_earlier: np.ndarray, odd_later: np.ndarray) -> bool:
        if not odd_later.any() or not len(earlier):
            return False
        share_before = np.average(odd_earlier, weights=earlier.copies)
        share_after = np.average(odd_later, weights=later.copies)
        if share_before > ORDINARY_SHARE or share_after <= DRIFT_FACTOR * share_before + rate:
            return False
        # Fisher's exact test.
        odd_before = int(earlier.copies @ odd_earlier)
        odd_after = int(later.copies @ odd_later)
        rows = earlier.copies.sum() + later.copies.sum()
        return stats.hypergeom.sf(odd_after - 1, rows, odd_before + odd_after, later.copies.sum()) < DRIFT_CHANCE

    values = np.zeros(p + earlier.levels.shape[1], bool)
    for column in range(p):
        present = sorted_values(earlier.x[:, column], earlier.copies)
        if len(present):
            tail = int(DRIFT_TAIL * len(present))
            below = outgrown(earlier.x[:, column] < present[tail], later.x[:, column] < present[tail])
            above = outgrown(earlier.x[:, column] > present[-1 - tail], later.x[:, column] > present[-1 - tail])
            values[column] = below or above
    for column, (old, new) in enumerate(zip(earlier.levels.T, later.levels.T, strict=True)):
        common, _ = common_levels(old, earlier.copies)
        values[p + column] = outgrown(~np.isin(old, common), ~np.isin(new, common))
    null_pairs = zip(nulls(Features.of(earlier)).T, nulls(Features.of(later)).T, strict=True)
    return values, np.array([outgrown(old, new) for old, new in null_pairs], bool)
