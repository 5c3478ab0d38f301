"""SplitMix64, from which the hashes are built."""

from typing import Any

import numpy as np

STEP, _FIRST, _SECOND = map(np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB))


def scramble(state: Any) -> Any:
    """Applies SplitMix64's output function to a uint64, or in place to an array of them."""
    state ^= state >> np.uint64(30)
    state *= _FIRST
    state ^= state >> np.uint64(27)
    state *= _SECOND
    state ^= state >> np.uint64(31)
    return state
