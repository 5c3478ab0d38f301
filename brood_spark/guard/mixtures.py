"""Fits the guard's view of the columns together: mixtures of Gaussians, by hard assignment."""

import numpy as np

from brood_spark.core.rows import NULL_LEVEL, Rows
from brood_spark.core.threads import slices
from brood_spark.guard.columns import common_levels, varies
from brood_spark.guard.samples import FEWEST
from brood_spark.guard.views import Axes, Mixtures, pairs

MOST_AXES = 48
FLAG_SHARE = 0.01  # a level or a null gets a flag if this share of the rows has it, and this share has not
FLAG_GAIN = 0.7  # a number's standard deviation is 1
FREE_FLAGS = 4  # for each feature; its further flags get what room is left

MIXTURES = 2
MOST_COMPONENTS = 64
MOST_COEFFICIENTS = 1 << 15  # of one mixture; this bounds the cost of a row
FITTED_ROWS = 1 << 14  # for each mixture
ROWS_PER_COMPONENT = 40
CENTRE_ROUNDS = 4
SHAPE_ROUNDS = 2
PRIOR_ROWS = 5  # a component's covariance is drawn towards the pooled one, as by this many rows
LEAST_VARIANCE = 0.02
ROWS_TOGETHER = 512


def fit_axes(squashed: np.ndarray, rows: Rows, attention: np.ndarray) -> Axes:
    """Where there is no room for all, the features with the most attention come first."""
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
        flags += [(feature, code, rank) for rank, code in enumerate(codes[telling])]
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


def fit_mixtures(points: np.ndarray, copies: np.ndarray, seed: int) -> Mixtures:
    """`points` (n, d) are distinct rows."""
    n, d = points.shape
    if n < FEWEST or not d:
        return Mixtures(np.zeros((1, 1, d)), np.zeros((1, 1, d, d)), np.ones((1, 1)))
    components = min(MOST_COMPONENTS, MOST_COEFFICIENTS // len(pairs(d)[0]), max(n // ROWS_PER_COMPONENT, 1))
    random = np.random.default_rng(seed)
    fitted = []
    for _ in range(MIXTURES if components > 1 else 1):
        drawn = random.permutation(n)[:FITTED_ROWS]
        fitted.append(_mixture(points[drawn], np.sqrt(copies[drawn]), components))
    # A mixture that lost components repeats some, which leaves its least cost as it is.
    most = max(mixture.penalties.size for mixture in fitted)
    return Mixtures(
        np.array([np.resize(mixture.means, (most, d)) for mixture in fitted]),
        np.array([np.resize(mixture.precisions, (most, d, d)) for mixture in fitted]),
        np.array([np.resize(mixture.penalties, most) for mixture in fitted]),
    )


def _mixture(points: np.ndarray, masses: np.ndarray, components: int) -> Mixtures:
    """Lloyd's k-means from the first points, then rounds in which each component has its own covariance."""
    centres = points[:components]
    for _ in range(CENTRE_ROUNDS):
        groups = _groups(((centres**2).sum(axis=1) / 2 - points @ centres.T).argmin(axis=1))
        centres = np.array([points[group].mean(axis=0) for group in groups])
    mixture = _gaussians(points, masses, groups)
    for _ in range(SHAPE_ROUNDS):
        nearest = [mixture.costs(points[part])[0].argmin(axis=0) for part in slices(len(points), ROWS_TOGETHER)]
        mixture = _gaussians(points, masses, _groups(np.concatenate(nearest)))
    return mixture


def _groups(nearest: np.ndarray) -> list[np.ndarray]:
    """The rows of each component that has five or more."""
    order = np.argsort(nearest.astype(np.int16), kind="stable")
    groups = np.split(order, np.cumsum(np.bincount(nearest))[:-1])
    return [group for group in groups if len(group) >= FEWEST]


def _gaussians(points: np.ndarray, masses: np.ndarray, groups: list[np.ndarray]) -> Mixtures:
    totals = np.array([masses[group].sum() for group in groups])
    means = np.array([masses[group] @ points[group] for group in groups]) / totals[:, None]
    scatters = np.empty((len(groups), points.shape[1], points.shape[1]))
    for component, group in enumerate(groups):
        offsets = points[group] - means[component]
        scatters[component] = (offsets.T * masses[group]) @ offsets
    pooled = scatters.sum(axis=0) / totals.sum()
    covariances = (scatters + PRIOR_ROWS * pooled) / (totals + PRIOR_ROWS)[:, None, None]
    covariances += LEAST_VARIANCE * np.eye(points.shape[1])
    penalties = np.linalg.slogdet(covariances)[1] - 2 * np.log(totals)
    return Mixtures(means[None], np.linalg.inv(covariances)[None], (penalties - penalties.min() + 1)[None])
