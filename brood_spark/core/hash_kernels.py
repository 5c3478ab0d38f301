"""The compiled loops behind the hashes."""

from collections.abc import Sequence

import numpy as np

from brood_spark.core.compiled import inlined, kernel
from brood_spark.core.splitmix import STEP, scramble

_NULL = np.uint64(0x7FF8000000000000)
_INFINITE_SIZE = np.uint64(0xFFE0000000000000)  # infinity's bits, shifted to lose the sign
_scramble = inlined(scramble)


@inlined
def _term(bits: np.uint64, place: int, start: np.uint64, largest: np.uint64) -> np.uint64:
    """Returns what a double adds to its row's hash. One whose size is above `largest` counts as null."""
    size = bits << np.uint64(1)
    value = _NULL if size > largest else bits if size else size
    return _scramble(_scramble(value ^ start) + np.uint64(place + 1) * STEP)


@kernel
def absorb(bits: np.ndarray, hashes: np.ndarray) -> None:
    for i in range(len(bits)):
        total = hashes[i]
        for k in range(bits.shape[1]):
            # A sum of independent terms, so that the processor can work on several columns at once.
            total += _term(bits[i, k], k, hashes[i], _INFINITE_SIZE)
        hashes[i] = _scramble(total)


def hash_columns(columns: Sequence[np.ndarray]) -> np.ndarray:
    """Returns `hash_values` of the rows that these contiguous float64 columns make up, with ±inf as null."""
    totals = np.zeros(len(columns[0]), np.uint64)
    for place, column in enumerate(columns):
        _add_column(column.view(np.uint64), place, totals)
    return scramble(totals).view(np.int64)


@kernel
def _add_column(bits: np.ndarray, place: int, totals: np.ndarray) -> None:
    for i in range(len(bits)):
        totals[i] += _term(bits[i], place, np.uint64(0), _INFINITE_SIZE - np.uint64(1))


@kernel
def advance(states: np.ndarray) -> None:
    """Takes each state one step of SplitMix64 further, in place."""
    for i in range(len(states)):
        states[i] = _scramble(states[i] + STEP)


@kernel
def look_up_levels(
    places: np.ndarray, codes: np.ndarray, text_hashes: np.ndarray, levels: np.ndarray, hashes: np.ndarray
) -> None:
    """Fills `levels` with the `codes` at these places, and turns `hashes` into `mix(hashes, text_hashes[places])`."""
    states = hashes.view(np.uint64)
    advance(states)
    for i in range(len(places)):
        place = np.uint64(places[i])
        levels[i] = codes[place]
        hashes[i] ^= text_hashes[place]
    advance(states)


@kernel
def number_addresses(addresses: np.ndarray, table: np.ndarray, numbers: np.ndarray, first_rows: np.ndarray) -> int:
    """Numbers the distinct addresses as they come, and returns their count, or -1 once `first_rows` is full.

    `table` (a power of two, 2) is an empty hash table of addresses and their numbers, with room to spare.
    """
    count = 0
    last = np.uint64(len(table) - 1)
    for row in range(len(addresses)):
        address = addresses[row]
        slot = (address * STEP >> np.uint64(32)) & last
        while table[slot, 0] != address:
            if table[slot, 0]:
                slot = (slot + np.uint64(1)) & last
            elif count == len(first_rows):
                return -1
            else:
                table[slot, 0] = address
                table[slot, 1] = count
                first_rows[count] = row
                count += 1
        numbers[row] = table[slot, 1]
    return count


_P1, _P2, _P3, _P4, _P5 = map(
    np.uint64, (0x9E3779B185EBCA87, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9, 0x85EBCA77C2B2AE63, 0x27D4EB2F165667C5)
)


@inlined
def _rotated(word: np.uint64, bits: int) -> np.uint64:
    return (word << np.uint64(bits)) | (word >> np.uint64(64 - bits))


@inlined
def _word(data: np.ndarray, at: int, size: int) -> np.uint64:
    """Reads `size` bytes from position `at` as a little-endian integer."""
    word = np.uint64(0)
    for i in range(size):
        word |= np.uint64(data[at + i]) << np.uint64(8 * i)
    return word


@inlined
def _round(state: np.uint64, word: np.uint64) -> np.uint64:
    return _rotated(state + word * _P2, 31) * _P1


@kernel
def xxh64(data: np.ndarray, offsets: np.ndarray, hashes: np.ndarray) -> None:
    """Replaces each seed in `hashes` by Collet's XXH64 of the bytes data[offsets[i] : offsets[i + 1]]."""
    zero = np.uint64(0)
    for i in range(len(hashes)):
        at = offsets[i]
        end = offsets[i + 1]
        seed = hashes[i]
        state = seed + _P5
        if end - at >= 32:
            a, b, c, d = seed + _P1 + _P2, seed + _P2, seed, seed - _P1
            while end - at >= 32:
                a = _round(a, _word(data, at, 8))
                b = _round(b, _word(data, at + 8, 8))
                c = _round(c, _word(data, at + 16, 8))
                d = _round(d, _word(data, at + 24, 8))
                at += 32
            state = _rotated(a, 1) + _rotated(b, 7) + _rotated(c, 12) + _rotated(d, 18)
            for lane in (a, b, c, d):
                state = (state ^ _round(zero, lane)) * _P1 + _P4
        state += np.uint64(end - offsets[i])
        while end - at >= 8:
            state = _rotated(state ^ _round(zero, _word(data, at, 8)), 27) * _P1 + _P4
            at += 8
        if end - at >= 4:
            state = _rotated(state ^ (_word(data, at, 4) * _P1), 23) * _P2 + _P3
            at += 4
        for last in range(at, end):
            state = _rotated(state ^ (np.uint64(data[last]) * _P5), 11) * _P1
        state = (state ^ (state >> np.uint64(33))) * _P2
        state = (state ^ (state >> np.uint64(29))) * _P3
        hashes[i] = state ^ (state >> np.uint64(32))
