"""BROOD's directions and its default spacing (steps 2 and 3)."""

import functools

import numpy as np
from scipy.spatial.distance import pdist

from brood_spark.core.hashing import Draws, mix
from brood_spark.core.settings import Brood, limits
from brood_spark.errors import InputError


@functools.lru_cache(maxsize=8)
def mitchell(d: int, count: int, draws: int, seed: int) -> np.ndarray:
    """Chooses unit vectors (count, d) by Mitchell's best-candidate algorithm.

    Each is the draw with the largest smallest angle to those before it.
    """
    if d == 1:
        return np.array([[1.0], [-1.0]])
    chosen = np.empty((0, d))
    for i in range(count):
        drawn = Draws(mix(seed, i, np.arange(max(draws * i, 1)))).normal(d)
        drawn /= np.linalg.norm(drawn, axis=1, keepdims=True)
        chosen = np.vstack([chosen, drawn[(drawn @ chosen.T).max(axis=1, initial=-1).argmin()]])
    return chosen


def directions_for(settings: Brood, d: int, seed: int) -> np.ndarray:
    if settings.directions is None:
        return mitchell(d, settings.n_dir_max, settings.n_dir_samp, seed)
    try:
        given = np.load(settings.directions) if isinstance(settings.directions, str) else settings.directions
        vectors = np.array(given, np.float64)
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"Cannot read brood.directions as an array of numbers: {error}") from error
    if vectors.ndim != 2 or vectors.shape[1] != d or not 2 <= len(vectors) <= limits.DIRECTIONS:
        raise InputError(
            f"brood.directions has the shape {vectors.shape}. It needs 2 to {limits.DIRECTIONS} rows, "
            f"and a column for each of the {d} numeric features that vary."
        )
    if not np.allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-4):
        raise InputError("brood.directions holds a vector whose length is not 1. Divide each by its length.")
    return vectors


def default_spacing(r: float, directions: np.ndarray) -> float:
    return r * float(pdist(directions).min()) / 10
