"""Sums and sums of squares without rounding, so that the order of summation cannot show."""

from dataclasses import dataclass

import numpy as np

from brood_spark.compiled import kernel

UNIT_BITS = 1075  # every float64 is a whole multiple of 2⁻¹⁰⁷⁵
_LIMB = 18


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
        """Of x[rows]: fewer than 2²⁴ rows, none infinite."""
        p = x.shape[1]
        bins, used = np.zeros((p, 2048, 8), np.int64), np.zeros((p, 2048), bool)
        low, high = np.full(p, np.inf), np.full(p, -np.inf)
        x = np.ascontiguousarray(x)
        _accumulate(x, x.view(np.int64), rows, bins, used, low, high)
        count, total, squares = np.zeros(p, np.int64), np.zeros(p, object), np.zeros(p, object)
        columns, exponents = np.nonzero(used)
        for k, exponent, sums in zip(columns, exponents.tolist(), bins[columns, exponents].tolist(), strict=True):
            count[k] += sums[0]
            total[k] += (sums[1] + (sums[2] << 2 * _LIMB)) << exponent
            squares[k] += sum(limb << _LIMB * i for i, limb in enumerate(sums[3:])) << 2 * exponent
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
        missing, one = (rows - self.count).astype(object), Moments.of(values[None], np.zeros(1, np.int64))
        return self + Moments(rows - self.count, one.total * missing, one.squares * missing, self.low, self.high)

    def mean(self) -> np.ndarray:
        return (self.total / (np.maximum(self.count, 1).astype(object) << UNIT_BITS)).astype(float)

    def deviation(self) -> np.ndarray:
        """The population standard deviation."""
        n = np.maximum(self.count, 1).astype(object)
        return np.sqrt(((n * self.squares - self.total**2) / (n**2 << 2 * UNIT_BITS)).astype(float))


@kernel
def _accumulate(
    x: np.ndarray,
    bits: np.ndarray,
    rows: np.ndarray,
    bins: np.ndarray,
    used: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
) -> None:
    """Adds each mantissa and its square, in limbs small enough not to overflow, to its exponent's bin."""
    mask = (1 << _LIMB) - 1
    for i in rows:
        for k in range(x.shape[1]):
            exponent = (bits[i, k] >> 52) & 2047
            if exponent == 2047:
                continue
            low[k], high[k] = min(low[k], x[i, k]), max(high[k], x[i, k])
            mantissa = (bits[i, k] & ((1 << 52) - 1)) | (min(exponent, 1) << 52)
            exponent, sign = max(exponent, 1), (bits[i, k] >> 63) | 1
            a, b, c = mantissa & mask, (mantissa >> _LIMB) & mask, mantissa >> 2 * _LIMB
            used[k, exponent] = True
            sums = bins[k, exponent]
            sums[0] += 1
            sums[1] += sign * (a + (b << _LIMB))
            sums[2] += sign * c
            sums[3] += a * a
            sums[4] += 2 * a * b
            sums[5] += 2 * a * c + b * b
            sums[6] += 2 * b * c
            sums[7] += c * c
