"""The guard's view of the columns together: the distance from mixtures of Gaussians, fitted by hard assignment."""

import functools
from dataclasses import dataclass
from typing import Self

import numpy as np

from brood_spark.core.records import Json
from brood_spark.core.threads import slices
from brood_spark.guard.axes import Axes, fit_axes
from brood_spark.guard.scale import Scale
from brood_spark.guard.summaries import FEWEST
from brood_spark.guard.view import View, ViewRows
from brood_spark.inputs.graph_values import GraphFeatures, Value, beside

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
SPARSE_ROWS = 128  # for fewer, a step for each flag costs more than the terms that it saves


@functools.cache
def pairs(dimensions: int) -> tuple[np.ndarray, np.ndarray]:
    """Lists the pairs i ≤ j among a point's axes and a last, constant one."""
    first, second = np.triu_indices(dimensions + 1)
    return first, second


def products(points: np.ndarray) -> np.ndarray:
    """Computes the terms (pairs, n) of a quadratic in the points (n, d)."""
    first, second = pairs(points.shape[1])
    extended = np.ones((points.shape[1] + 1, len(points)))
    extended[:-1] = points.T
    terms = extended[first]
    terms *= extended[second]
    return terms


@dataclass(frozen=True)
class Mixtures:
    """Several mixtures of Gaussians, fitted from different starts. Each has k components in d dimensions.

    A component's cost for a point is (point - mean)ᵀ precision (point - mean) + penalty: twice the negative log of
    its weighted density, less a constant.
    """

    means: np.ndarray  # (mixtures, k, d)
    precisions: np.ndarray  # (mixtures, k, d, d)
    penalties: np.ndarray  # (mixtures, k): at least 1, so that rounding cannot make a cost negative

    @functools.cached_property
    def coefficients(self) -> np.ndarray:
        """The costs as quadratics (mixtures · k, pairs), so that one matrix product gives them all."""
        mixtures, k, d = self.means.shape
        pulls = np.einsum("mkij,mkj->mki", self.precisions, self.means)
        forms = np.zeros((mixtures, k, d + 1, d + 1))
        forms[..., :d, :d] = self.precisions
        forms[..., :d, d] = -pulls
        forms[..., d, d] = (pulls * self.means).sum(axis=-1) + self.penalties
        first, second = pairs(d)
        return (forms[..., first, second] * np.where(first == second, 1, 2)).reshape(mixtures * k, -1)

    def costs(self, points: np.ndarray) -> np.ndarray:
        """Computes each component's cost for each point, (mixtures, k, n)."""
        return (self.coefficients @ products(points)).reshape(*self.penalties.shape, len(points))

    def distances(self, points: np.ndarray, flags: int = 0) -> np.ndarray:
        """Computes the root of each point's least cost, as a mean over the mixtures.

        The last `flags` axes are mostly 0.
        """
        costs = self._sparse_costs(points, flags) if flags and len(points) >= SPARSE_ROWS else self.costs(points)
        return np.sqrt(costs.min(axis=1)).sum(axis=0) / len(self.means)

    def _sparse_costs(self, points: np.ndarray, flags: int) -> np.ndarray:
        """Computes `costs`, with the terms of each flag only for the points that raise it."""
        d = points.shape[1]
        numbers = d - flags
        first, second = pairs(d)
        is_flag = (np.arange(d + 1) >= numbers) & (np.arange(d + 1) < d)
        costs = products(points[:, :numbers]).T @ self.coefficients[:, ~(is_flag[first] | is_flag[second])].T
        extended = np.column_stack([points, np.ones(len(points))])
        for flag, raised in enumerate(np.ascontiguousarray(points[:, numbers:].T != 0), numbers):
            rows = np.flatnonzero(raised)
            factors = extended[rows]
            factors *= factors[:, flag, None]
            costs[rows] += factors @ self._by_last_axis[flag]
        return np.ascontiguousarray(costs.T).reshape(*self.penalties.shape, len(points))

    @functools.cached_property
    def _by_last_axis(self) -> np.ndarray:
        """The coefficients (d + 1, d + 1, mixtures · k), by the later axis of each term and then by its other one.

        The constant axis counts as the earliest here.
        """
        d = self.means.shape[2]
        first, second = pairs(d)
        table = np.zeros((d + 1, d + 1, len(self.coefficients)))
        table[np.where(second == d, first, second), np.where(second == d, d, first)] = self.coefficients.T
        return table

    def blame(self, points: np.ndarray) -> np.ndarray:
        """Divides the squared distance to the nearest components among the axes, (n, d)."""
        parts = np.zeros(points.shape)
        for mixture, nearest in enumerate(self.costs(points).argmin(axis=1)):
            offsets = points - self.means[mixture, nearest]
            parts += offsets * np.einsum("nij,nj->ni", self.precisions[mixture, nearest], offsets)
        return parts


@dataclass(frozen=True)
class MixtureDistance(View):
    kind = "mixture_distance"

    axes: Axes
    mixtures: Mixtures

    @classmethod
    def fit(cls, training: ViewRows) -> Self:
        rows = training.rows
        axes = fit_axes(training.squashed, rows, training.attention)
        return cls(axes, fit_mixtures(axes(training.squashed, rows.levels), rows.copies, training.seed))

    @property
    def width(self) -> int:
        return max(len(self.mixtures.coefficients), len(pairs(len(self.axes.numbers))[0]))

    def scores(self, squashed: np.ndarray, levels: np.ndarray) -> np.ndarray:
        return self.mixtures.distances(self.axes(squashed, levels), len(self.axes.flag_codes))

    def surprises_by_feature(self, squashed: np.ndarray, levels: np.ndarray, scale: Scale) -> np.ndarray:
        """Gives the row's whole surprise to the feature that is most to blame, and a share of it to the others."""
        points = self.axes(squashed, levels)
        blame = np.zeros((len(points), squashed.shape[1] + levels.shape[1]))
        np.add.at(blame.T, self.axes.features, self.mixtures.blame(points).T)
        greatest = blame.max(axis=1, keepdims=True, initial=np.finfo(float).tiny)
        return scale(self.mixtures.distances(points))[:, None] * np.maximum(blame, 0) / greatest

    def onnx(self, squashed: Value | None, features: GraphFeatures) -> Value:
        points = self.axes.onnx(squashed, features)
        first, second = pairs(self.mixtures.means.shape[2])
        terms = points.columns(first) * points.columns(second)
        by_mixture = np.split(self.mixtures.coefficients, len(self.mixtures.means))
        return beside([(terms @ part.T).across("Min") for part in by_mixture]).then("Sqrt").across("Mean")

    def stored(self) -> Json:
        axes = self.axes
        mixtures = self.mixtures
        return {
            "axes": {
                "numbers": axes.numbers,
                "flag_features": axes.flag_features,
                "flag_codes": axes.flag_codes,
                "gains": axes.gains,
            },
            "mixtures": {"means": mixtures.means, "precisions": mixtures.precisions, "penalties": mixtures.penalties},
        }

    @classmethod
    def restored(cls, stored: Json) -> Self:
        axes = stored["axes"]
        mixtures = stored["mixtures"]
        return cls(
            Axes(axes["numbers"], axes["flag_features"], axes["flag_codes"], axes["gains"]),
            Mixtures(mixtures["means"], mixtures["precisions"], mixtures["penalties"]),
        )


def fit_mixtures(points: np.ndarray, copies: np.ndarray, seed: int) -> Mixtures:
    """Fits the mixtures to distinct rows, `points` (n, d)."""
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
    """Runs k-means from the first points, and then rounds in which each component has its own covariance."""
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
    """Lists the rows of each component that has five or more."""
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
