"""The guard's two views of a row: each column alone, and the columns together.

Features are `x` (n, p), with NaN for null, and `levels` (n, c). A feature's number counts the numeric ones first.
"""

import functools
from dataclasses import dataclass

import numpy as np

from brood_spark.core.rows import NULL_LEVEL, UNSEEN_LEVEL

FARTHEST = 1e150  # in widths; its square is still finite
CODES_PER_COLUMN = 1 << 32


@dataclass(frozen=True)
class Squash:
    """asinh((x - centre) / width): straight among the usual values, and a logarithm far from them."""

    centres: np.ndarray  # (p,)
    widths: np.ndarray  # (p,)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            offsets = (x - self.centres) / self.widths
        return np.arcsinh(np.minimum(np.maximum(offsets, -FARTHEST), FARTHEST))


@dataclass(frozen=True)
class Tails:
    """How rare a number is, in decades: the higher of two lines over its squashed value, one for each tail."""

    slopes: np.ndarray  # (2, p)
    intercepts: np.ndarray  # (2, p)
    nulls: np.ndarray  # (p,): the surprise of a null

    def __call__(self, squashed: np.ndarray) -> np.ndarray:
        """(n, p)."""
        low = squashed * self.slopes[0] + self.intercepts[0]
        high = squashed * self.slopes[1] + self.intercepts[1]
        return np.where(np.isnan(squashed), self.nulls, np.maximum(low, high))


def level_keys(column: int, codes: np.ndarray) -> np.ndarray:
    """One number for a categorical column and a level in it. They sort by column, then by code."""
    return column * CODES_PER_COLUMN + (codes.astype(np.int64) - UNSEEN_LEVEL)


@dataclass(frozen=True)
class Rarities:
    """How rare a level is, in decades. The common levels are listed, and the others of a column share one figure."""

    keys: np.ndarray  # (k,): sorted `level_keys`, with at least one for each column
    listed: np.ndarray  # (k,)
    others: np.ndarray  # (c,)

    def __call__(self, levels: np.ndarray) -> np.ndarray:
        """(n, c)."""
        return self.of(np.arange(len(self.others)), levels)

    @functools.cached_property
    def _by_code(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The figures of all codes up to the first past a column's listed ones; each column's start, and last place."""
        columns, places = np.divmod(self.keys, CODES_PER_COLUMN)
        lasts = np.zeros(len(self.others), np.int64)
        np.maximum.at(lasts, columns, places + 1)
        starts = np.cumsum(lasts + 1) - (lasts + 1)
        surprises = np.repeat(self.others, lasts + 1)
        surprises[starts[columns] + places] = self.listed
        return surprises, starts, lasts

    def of(self, columns: np.ndarray | int, codes: np.ndarray) -> np.ndarray:
        surprises, starts, lasts = self._by_code
        return surprises[starts[columns] + np.minimum(codes - UNSEEN_LEVEL, lasts[columns])]


@dataclass(frozen=True)
class Axes:
    """The space that the mixture lies in: some squashed numbers, then flags for common levels and nulls."""

    numbers: np.ndarray  # the numeric features
    flag_features: np.ndarray
    flag_codes: np.ndarray  # the level that raises each flag; a number's flag is raised by a null
    gains: np.ndarray  # (d,): what each axis is multiplied by

    @property
    def features(self) -> np.ndarray:
        """(d,): the feature behind each axis."""
        return np.concatenate([self.numbers, self.flag_features])

    def __call__(self, squashed: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """(n, d). A null number lies at its centre."""
        null = np.isnan(squashed)
        points = np.where(null, 0, squashed)[:, self.numbers]
        if len(self.flag_features):
            codes = np.hstack([np.where(null, NULL_LEVEL, UNSEEN_LEVEL), levels])
            points = np.hstack([points, codes[:, self.flag_features] == self.flag_codes])
        return points * self.gains


@functools.cache
def pairs(dimensions: int) -> tuple[np.ndarray, np.ndarray]:
    """The pairs i ≤ j among a point's axes and a last, constant one."""
    first, second = np.triu_indices(dimensions + 1)
    return first, second


def products(points: np.ndarray) -> np.ndarray:
    """(pairs, n): the terms of a quadratic in the points (n, d)."""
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
        """(mixtures · k, pairs): the costs as quadratics, so that one matrix product gives them all."""
        mixtures, k, d = self.means.shape
        pulls = np.einsum("mkij,mkj->mki", self.precisions, self.means)
        forms = np.zeros((mixtures, k, d + 1, d + 1))
        forms[..., :d, :d] = self.precisions
        forms[..., :d, d] = -pulls
        forms[..., d, d] = (pulls * self.means).sum(axis=-1) + self.penalties
        first, second = pairs(d)
        return (forms[..., first, second] * np.where(first == second, 1, 2)).reshape(mixtures * k, -1)

    def costs(self, points: np.ndarray) -> np.ndarray:
        """(mixtures, k, n)."""
        return (self.coefficients @ products(points)).reshape(*self.penalties.shape, len(points))

    def distances(self, points: np.ndarray) -> np.ndarray:
        """(n,): the root of the least cost, as a mean over the mixtures."""
        return np.sqrt(self.costs(points).min(axis=1)).sum(axis=0) / len(self.means)

    def blame(self, points: np.ndarray) -> np.ndarray:
        """(n, d): each axis's part of the squared distance to the nearest components."""
        parts = np.zeros(points.shape)
        for mixture, nearest in enumerate(self.costs(points).argmin(axis=1)):
            offsets = points - self.means[mixture, nearest]
            parts += offsets * np.einsum("nij,nj->ni", self.precisions[mixture, nearest], offsets)
        return parts


@dataclass(frozen=True)
class Views:
    """What one class of the training rows looks like."""

    squash: Squash
    tails: Tails
    rarities: Rarities
    axes: Axes
    mixtures: Mixtures

    def columns(self, squashed: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """(n, p + c): how rare each value is, taken alone."""
        if not levels.shape[1]:
            return self.tails(squashed)
        return np.hstack([self.tails(squashed), self.rarities(levels)])

    def __call__(self, x: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """(2, n): the rarest value of each row, and the row's distance from the mixtures."""
        scores = np.empty((2, len(x)))
        for part in self.parts(len(x)):
            squashed = self.squash(x[part])
            scores[0, part] = self.columns(squashed, levels[part]).max(axis=1, initial=0)
            scores[1, part] = self.mixtures.distances(self.axes(squashed, levels[part]))
        return scores

    def parts(self, rows: int) -> list[slice]:
        """Runs of rows whose intermediate arrays stay in the processor's cache."""
        widest = max(*self.mixtures.coefficients.shape, len(self.squash.centres) + len(self.rarities.others))
        step = max(64, (1 << 18) // widest)
        return [slice(start, start + step) for start in range(0, rows, step)]
