"""64-bit hashes of rows, and the counter-based random numbers that are keyed by them."""

import sys
from typing import Any

import numpy as np
from scipy import special

from brood_spark.core.splitmix import STEP, scramble

COMPILED_VALUES = 1024


def mix(*parts: Any) -> np.ndarray:
    """Returns a hash (int64) of integers or arrays of them, which broadcast."""
    state = np.zeros(1, np.uint64)
    for part in parts:
        state = state ^ np.asarray(part, np.int64).view(np.uint64)
        _advance(state)
    return state.view(np.int64)


def _advance(states: np.ndarray) -> None:
    """Takes each state one step of SplitMix64 further: by a kernel, where a caller has loaded numba anyway."""
    if states.size >= COMPILED_VALUES and states.flags.c_contiguous and "numba" in sys.modules:
        from brood_spark.core.hash_kernels import advance

        advance(states.reshape(-1))
    else:
        states += STEP
        scramble(states)


def hash_values(values: np.ndarray, start: Any = 0) -> np.ndarray:
    """Returns a hash of each row of float64 values (n, p), seeded by `start` (n,). NaN is null, and -0.0 is 0.0."""
    from brood_spark.core.hash_kernels import absorb  # scoring imports this module, and must not load numba

    hashes = np.full(len(values), start, np.int64)
    absorb(np.ascontiguousarray(values, np.float64).view(np.uint64), hashes.view(np.uint64))
    return hashes


def unit(hashes: np.ndarray) -> np.ndarray:
    """Maps hashes to floats strictly between 0 and 1."""
    return ((hashes.view(np.uint64) >> np.uint64(12)) + 0.5) * 2.0**-52


class Draws:
    """One random stream for each id. A number depends on the id and its place in the stream alone."""

    def __init__(self, ids: np.ndarray) -> None:
        self.ids, self.drawn = ids, 0

    def uniform(self, count: int) -> np.ndarray:
        """Draws the next `count` uniform numbers of each stream, as an array (ids, count)."""
        return unit(mix(self.ids[:, None], self._places(count)))

    def uniform_by_place(self, count: int) -> np.ndarray:
        """Draws the same numbers as `uniform`, transposed to (count, ids).

        NumPy is quicker this way round when `count` is small.
        """
        return unit(mix(self.ids, self._places(count)[:, None]))

    def _places(self, count: int) -> np.ndarray:
        self.drawn += count
        return np.arange(self.drawn - count, self.drawn)

    def normal(self, count: int) -> np.ndarray:
        return special.ndtri(self.uniform(count))

    def dirichlet(self, shapes: np.ndarray) -> np.ndarray:
        """Draws one Dirichlet vector for each row of `shapes`.

        It works in logarithms, with Gamma(a) = Gamma(a + 1)·U^(1/a), so that small shapes do not underflow.
        """
        count = shapes.shape[1]
        logs = np.log(special.gammaincinv(shapes + 1, self.uniform(count)))
        return special.softmax(logs + np.log(self.uniform(count)) / shapes, axis=1)
