"""Sums and sums of squares without rounding, so that the order of summation cannot show."""

from dataclasses import dataclass

import numpy as np

from brood_spark.core.moment_kernels import LIMB_BITS, exact_sums

UNIT_BITS = 1075  # every float64 is a whole multiple of 2⁻¹⁰⁷⁵


@dataclass(frozen=True)
class Moments:
    """The exact count, sum, sum of squares and range of each column's values that are not NaN. Arrays are (p,)."""

    count: np.ndarray
    total: np.ndarray  # Python integers, in units of 2⁻¹⁰⁷⁵
    squares: np.ndarray  # Python integers, in that unit squared
    low: np.ndarray
    high: np.ndarray

    @staticmethod
    def of(x: np.ndarray, rows: np.ndarray) -> "Moments":
        """Computes the moments of x[rows], which must hold no infinite value."""
        sums = exact_sums(x, rows)
        total = np.zeros(x.shape[1], object)
        squares = np.zeros(x.shape[1], object)
        np.add.at(total, sums.columns, _joined(sums.limbs) << sums.shifts)
        np.add.at(squares, sums.columns, _joined(sums.square_limbs) << 2 * sums.shifts)
        return Moments(sums.present, total, squares, sums.low, sums.high)

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(
            self.count + other.count,
            self.total + other.total,
            self.squares + other.squares,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
        )

    def filled(self, rows: int, values: np.ndarray) -> "Moments":
        """Returns the moments that `rows` rows would have if their missing values were imputed with `values` (p,)."""
        if (self.count == rows).all():
            return self
        missing = (rows - self.count).astype(object)
        one = Moments.of(values[None], np.zeros(1, np.int64))
        return self + Moments(rows - self.count, one.total * missing, one.squares * missing, self.low, self.high)

    def binary(self) -> np.ndarray:
        """Flags the columns that hold only 0 and 1, using that no other value between them equals its square."""
        return (self.low == 0) & (self.high == 1) & (self.total << UNIT_BITS == self.squares).astype(bool)

    def mean(self) -> np.ndarray:
        return (self.total / (np.maximum(self.count, 1).astype(object) << UNIT_BITS)).astype(float)

    def deviation(self) -> np.ndarray:
        """Returns each column's population standard deviation."""
        n = np.maximum(self.count, 1).astype(object)
        return np.sqrt(((n * self.squares - self.total**2) / (n**2 << 2 * UNIT_BITS)).astype(float))


def _joined(limbs: np.ndarray) -> np.ndarray:
    """Joins each row of limbs (m, ·), Python integers with the lowest first, into one integer (m,)."""
    return (limbs << LIMB_BITS * np.arange(limbs.shape[1]).astype(object)).sum(axis=1)
