"""Cuts rows into chunks of given shares, by a key that keeps equal rows, groups or times together."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from brood_spark.core.blocks import Blocks
from brood_spark.core.ranks import select
from brood_spark.core.rows import Rows

Key = Callable[[Rows], np.ndarray]
Strata = Callable[[Rows], np.ndarray]  # (n,): numbers from 0, which is the largest stratum

TOLERANCE = 0.05  # of all rows, by which a chunk may miss its share before the heavy keys are placed one by one
PROBES = 200  # ranks at which heavy keys are looked for; one that holds over a hundredth of the rows has two


@dataclass(frozen=True)
class Chunks:
    key: Key
    cuts: np.ndarray
    placed: np.ndarray = field(default_factory=lambda: np.empty(0))  # sorted keys that `cuts` do not place
    places: np.ndarray = field(default_factory=lambda: np.empty(0, int))  # their chunks

    def of(self, keys: np.ndarray) -> np.ndarray:
        chunks = np.searchsorted(self.cuts, keys, side="right")
        if len(self.placed):
            places = (
                pc.index_in(pa.array(keys, pa.float64()), pa.array(self.placed, pa.float64())).fill_null(-1).to_numpy()
            )
            chunks = np.where(places < 0, chunks, self.places[places])
        return chunks

    def shares(self, rows: Blocks[Rows]) -> np.ndarray:
        sizes = rows.map(lambda block: np.bincount(self.of(self.key(block)), minlength=len(self.cuts) + 1)).reduce(
            np.add
        )
        return sizes / sizes.sum()


def _ranks(ends: np.ndarray, size: int) -> list[int]:
    return [min(round(end * size), size - 1) for end in ends.tolist()] if size else []


def in_order(rows: Blocks[Rows], key: Key, size: int, wanted: np.ndarray) -> tuple[Chunks, np.ndarray]:
    """Cuts the rows into chunks of rising keys, and returns these with the shares that they have."""
    ends = np.cumsum(wanted)[:-1]
    chunks = Chunks(key, np.array(select(rows, lambda block: [key(block)], [_ranks(ends, size)])[0]))
    shares = chunks.shares(rows)
    if np.abs(shares - wanted).max() <= TOLERANCE:
        return chunks, shares
    later = Chunks(key, np.nextafter(chunks.cuts, np.inf))  # with the rows on a cut before it, instead of after
    misses = [np.abs(np.cumsum(actual)[:-1] - ends) for actual in (shares, later.shares(rows))]
    chunks = Chunks(key, np.sort(np.where(misses[1] < misses[0], later.cuts, chunks.cuts)))
    return chunks, chunks.shares(rows)


def at_random(
    rows: Blocks[Rows], key: Key, strata: Strata, sizes: np.ndarray, wanted: np.ndarray
) -> tuple[Chunks, np.ndarray]:
    """Cuts the rows by keys that are hashes, each stratum of `sizes` rows by itself."""
    chunks = _by_stratum(rows, key, strata, sizes, np.tile(wanted, (len(sizes), 1)), {})
    shares = chunks.shares(rows)
    if np.abs(shares - wanted).max() <= TOLERANCE:
        return chunks, shares
    heavy, counts = _heavy_keys(rows, key, strata, sizes)
    room = np.tile(wanted, (len(sizes), 1))
    placed = {}
    for place in np.argsort(-(counts / sizes).sum(axis=1), kind="stable"):
        takes = counts[place] / sizes
        placed[heavy[place]] = chunk = int((takes @ room).argmax())
        room[:, chunk] -= takes
    chunks = _by_stratum(rows, key, strata, sizes - counts.sum(axis=0), np.maximum(room, 1e-12), placed)
    return chunks, chunks.shares(rows)


def _series(key: Key, strata: Strata, count: int, without: np.ndarray) -> Callable[[Rows], list[np.ndarray]]:
    def series(block: Rows) -> list[np.ndarray]:
        keys = key(block)
        stratum = np.where(np.isin(keys, without), -1, strata(block))
        return [keys[stratum == number] for number in range(count)]

    return series


def _by_stratum(
    rows: Blocks[Rows], key: Key, strata: Strata, sizes: np.ndarray, room: np.ndarray, placed: dict[float, int]
) -> Chunks:
    """Cuts the keys that are not `placed` in proportion to `room` (strata, chunks)."""
    series = _series(key, strata, len(sizes), np.array(list(placed)))
    ends = np.cumsum(room, axis=1)[:, :-1] / room.sum(axis=1, keepdims=True)
    at_ranks = select(rows, series, list(map(_ranks, ends, sizes.tolist())))
    cuts, *rare = (np.array(values) if values else fallback for values, fallback in zip(at_ranks, ends, strict=True))
    for stratum, rare_cuts in enumerate(
        rare, 1
    ):  # where the strata disagree, a rare row takes its equals in the other class along

        def disputed(block: Rows, stratum: int = stratum, rare_cuts: np.ndarray = rare_cuts) -> np.ndarray:
            keys = series(block)[stratum]
            return np.unique(keys[np.searchsorted(cuts, keys, "right") != np.searchsorted(rare_cuts, keys, "right")])

        keys = rows.map(disputed).reduce(np.union1d)
        placed = placed | dict(zip(keys.tolist(), np.searchsorted(rare_cuts, keys, "right").tolist(), strict=True))
    ordered = sorted(placed)
    return Chunks(key, cuts, np.array(ordered), np.array([placed[value] for value in ordered], int))


def _heavy_keys(rows: Blocks[Rows], key: Key, strata: Strata, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Finds the keys that hold over a hundredth of a stratum, and counts their rows in each, (keys, strata)."""
    series = _series(key, strata, len(sizes), np.empty(0))
    probes = [_ranks(np.arange(PROBES) / PROBES, size) for size in sizes.tolist()]
    keys = np.unique(np.concatenate(select(rows, series, probes)))

    def count(block: Rows) -> np.ndarray:
        ordered = (np.sort(values) for values in series(block))
        return np.column_stack(
            [np.searchsorted(values, keys, "right") - np.searchsorted(values, keys) for values in ordered]
        )

    counts = rows.map(count).reduce(np.add)
    heavy = (counts > 2 * sizes / PROBES).any(axis=1)
    return keys[heavy], counts[heavy]
