"""Sums and sums of squares without rounding, so that the order of summation cannot show."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from brood_spark.core.compiled import kernel

UNIT_BITS = 1075  # every float64 is a whole multiple of 2⁻¹⁰⁷⁵
_NAN = 2047  # its exponent
_SUMMED_ROWS = 1 << 20  # a mantissa's square has 106 bits, so this many fit in a signed 128-bit sum


@dataclass(frozen=True)
class Moments:
    """Of each column's values that are not NaN. Arrays are (p,)."""

    count: np.ndarray
    total: np.ndarray  # Python integers, in units of 2⁻¹⁰⁷⁵
    squares: np.ndarray  # Python integers, in that unit squared
    low: np.ndarray
    high: np.ndarray

    @staticmethod
    def of(x: np.ndarray, rows: np.ndarray) -> "Moments":
        """Of x[rows], none of which is infinite."""
        if len(rows) > _SUMMED_ROWS:
            return Moments.of(x, rows[:_SUMMED_ROWS]) + Moments.of(x, rows[_SUMMED_ROWS:])
        p = x.shape[1]
        counts = np.zeros((2048, p), np.int64)
        sums = np.zeros((2048, p, 2, 2), np.int64)
        low = np.full(p, np.inf)
        high = np.full(p, -np.inf)
        x = np.ascontiguousarray(x)
        _accumulate(x, x.view(np.int64), rows, counts, sums, low, high)
        exponents, columns = np.nonzero(counts[:_NAN])
        words = sums[exponents, columns]
        shifts = np.maximum(exponents, 1).astype(object)
        wide = words[..., 0].view(np.uint64).astype(object) + (words[..., 1].astype(object) << 64)
        count = counts[:_NAN].sum(axis=0)
        total = np.zeros(p, object)
        squares = np.zeros(p, object)
        np.add.at(total, columns, wide[:, 0] << shifts)
        np.add.at(squares, columns, wide[:, 1] << 2 * shifts)
        return Moments(count, total, squares, low, high)

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(
            self.count + other.count,
            self.total + other.total,
            self.squares + other.squares,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
        )

    def filled(self, rows: int, values: np.ndarray) -> "Moments":
        """As if the missing among `rows` rows held `values` (p,)."""
        missing = (rows - self.count).astype(object)
        one = Moments.of(values[None], np.zeros(1, np.int64))
        return self + Moments(rows - self.count, one.total * missing, one.squares * missing, self.low, self.high)

    def binary(self) -> np.ndarray:
        """Which columns hold 0 and 1 alone: between them, no other value equals its square."""
        return (self.low == 0) & (self.high == 1) & (self.total << UNIT_BITS == self.squares).astype(bool)

    def mean(self) -> np.ndarray:
        return (self.total / (np.maximum(self.count, 1).astype(object) << UNIT_BITS)).astype(float)

    def deviation(self) -> np.ndarray:
        """The population standard deviation."""
        n = np.maximum(self.count, 1).astype(object)
        return np.sqrt(((n * self.squares - self.total**2) / (n**2 << 2 * UNIT_BITS)).astype(float))


@intrinsic
def _add_product(_: Any, words: Any, a: Any, b: Any) -> Any:
    """Adds a·b to the 128-bit integer in two words, the low one first."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        wide = ir.IntType(128)
        place = builder.bitcast(context.make_array(words)(context, builder, values[0]).data, wide.as_pointer())
        product = builder.mul(*(builder.sext(value, wide) for value in values[1:]))
        builder.store(builder.add(builder.load(place, align=8), product), place, align=8)

    return types.void(words, types.int64, types.int64), emit


@kernel
def _accumulate(
    x: np.ndarray,
    bits: np.ndarray,
    rows: np.ndarray,
    counts: np.ndarray,
    sums: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
) -> None:
    """Adds each signed mantissa, and its square, to the sums for its exponent."""
    for i in rows:
        for k in range(x.shape[1]):
            low[k] = x[i, k] if x[i, k] < low[k] else low[k]
            high[k] = x[i, k] if x[i, k] > high[k] else high[k]
        for k in range(x.shape[1]):
            exponent = (bits[i, k] >> 52) & 2047
            sign = (bits[i, k] >> 63) | 1
            mantissa = (bits[i, k] & ((1 << 52) - 1)) | (min(exponent, 1) << 52)
            counts[exponent, k] += 1
            _add_product(sums[exponent, k, 0], mantissa, sign)
            _add_product(sums[exponent, k, 1], mantissa, mantissa)
