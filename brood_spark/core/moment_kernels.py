"""The compiled loops behind `Moments`.

Doubles whose exponents lie within one window are whole multiples of one power of two. Each is cut into three limbs, so
short that the products of a tile of rows add up in 64 bits, which vector instructions can do. Most tiles of a column
need one window; the values below it get another.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from brood_spark.core.compiled import inlined, kernel

LIMB_BITS = 27
_TILE_ROWS = 512  # this many products of two limbs stay below 2⁶³
_WINDOW = 3 * LIMB_BITS - 53  # how far a mantissa can be shifted and still fit in three limbs
_STEP = 4  # a window starts on every fourth exponent, which keeps the table of sums small
_LIMB = (1 << LIMB_BITS) - 1
_SIZE = (1 << 63) - 1  # a double's bits without its sign
_INFINITY = 2047 << 52


class ExactSums(NamedTuple):
    present: np.ndarray  # (p,): how many values
    low: np.ndarray  # (p,)
    high: np.ndarray  # (p,)
    columns: np.ndarray  # (m,): of each window that holds a value
    shifts: np.ndarray  # (m,), Python integers: its unit is 2^(shift - 1075)
    limbs: np.ndarray  # (m, 3), Python integers: of the sum, in that unit
    square_limbs: np.ndarray  # (m, 5): of the sum of squares, in that unit squared


def exact_sums(x: np.ndarray, rows: np.ndarray) -> ExactSums:
    """Computes each column's exact sum, sum of squares, count and range over x[rows].

    NaN is skipped, and no value may be infinite.
    """
    p = x.shape[1]
    count = np.zeros(p, np.int64)
    ends = np.tile([_rank.py_func(_INFINITY), _rank.py_func(_INFINITY | ~_SIZE)], (p, 1))
    used = np.zeros((2048 // _STEP, p), bool)
    sums = np.zeros((*used.shape, 8, 2), np.int64)
    tile = np.empty((p, _TILE_ROWS + 8), np.int64)  # padded, or its rows would compete for the same cache lines
    _accumulate(np.ascontiguousarray(x).view(np.int64), rows, tile, count, ends, used, sums)
    windows, columns = np.nonzero(used)
    words = sums[windows, columns]
    wide = words[..., 0].view(np.uint64).astype(object) + (words[..., 1].astype(object) << 64)
    low, high = _rank.py_func(ends).view(np.float64).T
    return ExactSums(count, low, high, columns, (windows * _STEP).astype(object), wide[:, :3], wide[:, 3:])


@intrinsic
def _add(_: Any, words: Any, term: Any, factor: Any) -> Any:
    """Adds term · factor to the 128-bit integer in two words, the low one first."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        wide = ir.IntType(128)
        place = builder.bitcast(context.make_array(words)(context, builder, values[0]).data, wide.as_pointer())
        product = builder.mul(*(builder.sext(value, wide) for value in values[1:]))
        builder.store(builder.add(builder.load(place, align=8), product), place, align=8)

    return types.void(words, types.int64, types.int64), emit


@inlined
def _rank(bits: Any) -> Any:
    """Returns an integer that sorts as the double with these bits does. The mapping is its own inverse."""
    return bits ^ ((bits >> 63) & _SIZE)


@kernel
def _accumulate(
    bits: np.ndarray,
    rows: np.ndarray,
    tile: np.ndarray,
    count: np.ndarray,
    ends: np.ndarray,
    used: np.ndarray,
    sums: np.ndarray,
) -> None:
    for start in range(0, len(rows), _TILE_ROWS):
        size = min(_TILE_ROWS, len(rows) - start)
        for i in range(size):
            row = bits[rows[start + i]]
            for column in range(len(row)):
                tile[column, i] = row[column]
        for column in range(len(tile)):
            values = tile[column, :size]
            present, top = _scan(values, ends[column])
            count[column] += present
            while top:
                window = max(top - _WINDOW + _STEP - 1, 0) // _STEP
                used[window, column] = True
                top = _add_window(values, window * _STEP, top, sums[window, column])


@inlined
def _scan(values: np.ndarray, ends: np.ndarray) -> tuple[int, int]:
    """Widens `ends`. Returns how many values are present, and their highest exponent, which is at least 1."""
    low = ends[0]
    high = ends[1]
    count = 0
    largest = 0
    for i in range(len(values)):
        size = values[i] & _SIZE
        present = size < _INFINITY
        count += present
        largest = max(largest, size if present else 0)
        low = min(low, _rank(values[i]) if present else _SIZE)
        high = max(high, _rank(values[i]) if present else ~_SIZE)
    ends[0] = low
    ends[1] = high
    return count, max(largest >> 52, 1)


@inlined
def _add_window(values: np.ndarray, base: int, top: int, sums: np.ndarray) -> int:
    """Adds the values with exponents from `base` to `top`. Returns the highest exponent below those, or 0."""
    sum_a = sum_b = sum_c = aa = ab = ac = bb = bc = cc = below = 0
    for i in range(len(values)):
        size = values[i] & _SIZE
        exponent = max(size >> 52, 1)
        below = max(below, exponent if (exponent < base) & (size > 0) else 0)
        mantissa = size - ((exponent - 1) << 52) if (exponent >= base) & (exponent <= top) else 0
        shift = (exponent - base) & 31
        lowest = (mantissa & _LIMB) << shift
        upper = ((mantissa >> LIMB_BITS) << shift) + (lowest >> LIMB_BITS)
        a = lowest & _LIMB
        b = upper & _LIMB
        c = (upper >> LIMB_BITS) & _LIMB
        negative = values[i] < 0
        sum_a += -a if negative else a
        sum_b += -b if negative else b
        sum_c += -c if negative else c
        aa += a * a
        ab += a * b
        ac += a * c
        bb += b * b
        bc += b * c
        cc += c * c
    _add(sums[0], sum_a, 1)
    _add(sums[1], sum_b, 1)
    _add(sums[2], sum_c, 1)
    _add(sums[3], aa, 1)
    _add(sums[4], ab, 2)
    _add(sums[5], ac, 2)
    _add(sums[5], bb, 1)
    _add(sums[6], bc, 2)
    _add(sums[7], cc, 1)
    return below
