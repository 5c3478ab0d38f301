"""The weights with which each SMOTE method mixes a seed and its neighbours.

A method maps a `Mix` to weights (m, 1 + k): the seed's first, then its neighbours', nearest first.
"""

import functools
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from brood_spark.core.compiled import kernel
from brood_spark.core.hashing import Draws
from brood_spark.core.settings import Oversample

SMALLEST_DISTANCE = 1e-8


@dataclass(frozen=True)
class Mix:
    draws: Draws  # a stream for each of the m new rows
    index: np.ndarray  # (m, k): the seed's neighbours, as rows of what follows
    distances: np.ndarray  # from the class's median; empty for the methods that have no use for it
    typical: np.ndarray  # the probability of the median's mixture component, likewise
    settings: Oversample
    foreign: np.ndarray | None = None  # which of those rows are of another class, where any can be

    @functools.cached_property
    def closeness(self) -> np.ndarray:
        """Returns 1 / d_j, where d_j is neighbour j's distance from the class's median."""
        return 1 / np.maximum(self.distances[self.index], SMALLEST_DISTANCE)

    @property
    def pi(self) -> np.ndarray:
        return self.closeness / self.closeness.sum(axis=1, keepdims=True)


def smote(mix: Mix) -> np.ndarray:
    m, k = mix.index.shape
    step, pick = mix.draws.uniform_by_place(2)
    row = np.arange(m)
    neighbour = (pick * k).astype(np.int64)
    if mix.foreign is not None:
        step = np.where(mix.foreign[mix.index[row, neighbour]], step / 2, step)
    weights = np.zeros((m, 1 + k))
    weights[:, 0] = 1 - step
    weights[row, 1 + neighbour] = step
    return weights


def smoten(mix: Mix) -> np.ndarray:
    """Gives the seed and each neighbour one vote, for tables of categoricals."""
    m, k = mix.index.shape
    return np.ones((m, 1 + k))


def distance_smote(mix: Mix) -> np.ndarray:
    return _without_seed(mix.pi)


def dirichlet_smote(mix: Mix) -> np.ndarray:
    if mix.settings.dirichlet == "inverse_distance":
        shapes = mix.closeness
    elif mix.settings.dirichlet == "uniform":
        shapes = np.ones(mix.index.shape)
    else:
        shapes = mix.draws.uniform(mix.index.shape[1])
    return _without_seed(mix.draws.dirichlet(mix.settings.m * shapes))


def fcrp_smote(mix: Mix) -> np.ndarray:
    """Draws the neighbours' weights from a finite Chinese restaurant process.

    The seating is Dirichlet-multinomial, so it needs no loop over customers.
    """
    pi = mix.pi
    a = mix.settings.a
    customers = mix.settings.customers
    edges = np.cumsum(mix.draws.dirichlet(pi / a), axis=1)
    choices = mix.draws.uniform(customers)
    up_to = [(choices < edge[:, None]).sum(axis=1) for edge in edges.T[:-1]]
    seated = np.diff(np.column_stack([*up_to, np.full(len(pi), customers)]), axis=1, prepend=0)
    return _without_seed(table_probabilities(pi, seated, a))


def table_probabilities(pi: np.ndarray, seated: np.ndarray, a: float) -> np.ndarray:
    return (pi + a * seated) / (1 + a * seated.sum(axis=1, keepdims=True))


def bgmm_smote(mix: Mix) -> np.ndarray:
    typical = mix.typical[mix.index]
    total = typical.sum(axis=1, keepdims=True)
    return _without_seed(np.where(total > 1e-6, typical / np.maximum(total, 1e-6), mix.pi))


def _without_seed(weights: np.ndarray) -> np.ndarray:
    return np.column_stack([np.zeros(len(weights)), weights])


ROBUST = {method.__name__: method for method in (distance_smote, dirichlet_smote, fcrp_smote, bgmm_smote)}
MIXERS: dict[str, Callable[[Mix], np.ndarray]] = {
    "smote": smote,
    "adasyn": smote,
    "borderline_smote": smote,
    "kmeans_smote": smote,
    "smoten": smoten,
    **ROBUST,
}


def typicality(points: np.ndarray, median: np.ndarray, settings: Oversample, seed: int) -> Callable[..., Any]:
    """Fits the mixture to a class's sample. Returns the probability of the median's component, by point."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import BayesianGaussianMixture

    if len(points) < 2:
        return lambda others: np.ones(len(others))
    mixture = BayesianGaussianMixture(
        n_components=min(settings.components, len(points)),
        weight_concentration_prior_type="dirichlet_distribution" if settings.prior == "dirichlet" else settings.prior,
        random_state=seed,
    )
    with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):
        component = mixture.fit(points).predict(median[None])[0]
    # Rounded, because the last bits of a matrix product change with the size of the block.
    return lambda others: mixture.predict_proba(others)[:, component].round(7)


def average(x: np.ndarray, others: np.ndarray, index: np.ndarray, weights: np.ndarray) -> None:
    """Moves the seeds x (m, p) to their weighted means with others[index], leaving out nulls."""
    _average(x, others, index, weights, *np.empty((2, x.shape[1])))


@kernel
def _average(
    x: np.ndarray, others: np.ndarray, index: np.ndarray, weights: np.ndarray, steps: np.ndarray, totals: np.ndarray
) -> None:
    for i in range(len(x)):
        seed = x[i]
        count = last = 0
        for j in range(index.shape[1]):
            count += weights[i, 1 + j] > 0
            last = j if weights[i, 1 + j] > 0 else last
        if count == 1:  # as below, in one loop
            other = others[index[i, last]]
            weight = weights[i, 1 + last]
            total = weights[i, 0] + weight
            for column in range(len(seed)):
                present = other[column] == other[column]
                seed[column] += weight * (other[column] - seed[column]) / total if present else 0.0
            continue
        for column in range(len(seed)):
            steps[column] = 0.0
            totals[column] = weights[i, 0]
        for j in range(index.shape[1]):
            other = others[index[i, j]]
            weight = weights[i, 1 + j]
            for column in range(len(seed) if weight > 0 else 0):
                present = other[column] == other[column]
                steps[column] += weight * (other[column] - seed[column]) if present else 0.0
                totals[column] += weight if present else 0.0
        for column in range(len(seed)):
            seed[column] += steps[column] / totals[column] if totals[column] > 0 else 0.0


@kernel
def vote(levels: np.ndarray, others: np.ndarray, index: np.ndarray, weights: np.ndarray, by_order: bool) -> None:
    """Gives the seeds' `levels` (m, c) the level with the most weight. Level 0, null, stays and never wins.

    A tie goes to the nearer row, or `by_order` to the lower level.
    """
    for i in range(len(levels)):
        for column in range(levels.shape[1]):
            seeds_level = levels[i, column]
            most = 0.0
            for j in range(-1, index.shape[1] if seeds_level else -1):
                level = seeds_level if j < 0 else others[index[i, j], column]
                total = weights[i, 0] if level == seeds_level else 0.0
                for other in range(index.shape[1]):
                    if others[index[i, other], column] == level:
                        total += weights[i, 1 + other]
                if level and (total > most or (by_order and total == most and level < levels[i, column])):
                    levels[i, column] = level
                    most = total
