"""The compiled loops behind the hashes."""

import numpy as np

from brood_spark.core.compiled import inlined, kernel
from brood_spark.core.hashing import STEP, scramble

_NULL = np.uint64(0x7FF8000000000000)
_scramble = inlined(scramble)


@kernel
def absorb(bits: np.ndarray, hashes: np.ndarray) -> None:
    for i in range(len(bits)):
        total = hashes[i]
        for k in range(bits.shape[1]):
            size = bits[i, k] << np.uint64(1)
            value = _NULL if size > np.uint64(0xFFE0000000000000) else bits[i, k] if size else size
            # A sum of independent terms, so that the processor can work on several columns at once.
            total += _scramble(_scramble(value ^ hashes[i]) + np.uint64(k + 1) * STEP)
        hashes[i] = _scramble(total)
