"""Exact order statistics in a few passes and bounded memory.

A pass gathers the distinct values in the interval that holds a wanted rank. If there are too many, a
hashed sample of them serve as pivots, a second pass counts against those, and the interval narrows.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.hashing import mix

T = TypeVar("T")
Series = Callable[[T], Sequence[np.ndarray]]
Tally = tuple[np.ndarray, np.ndarray]  # sorted distinct values, and how often each occurs

GATHERED_VALUES = 1 << 19  # in one pass, over all intervals
MOST_PIVOTS, FEWEST_PIVOTS = 1 << 15, 256


class _Interval(NamedTuple):
    series: int
    low: Any = None  # exclusive, as is `high`
    high: Any = None
    below: int = 0  # how many values are at most `low`

    def of(self, values: np.ndarray) -> np.ndarray:
        values = values if self.low is None else values[values > self.low]
        return values if self.high is None else values[values < self.high]


class _Ranked(NamedTuple):
    values: np.ndarray  # sorted and distinct
    below: np.ndarray  # how many values of the series are less than each
    up_to: np.ndarray  # and how many are at most each


def add_tallies(a: Tally, b: Tally) -> Tally:
    """Merges two tallies, adding the counts of equal values. Counts may have further axes."""
    values, places = np.unique(np.concatenate([a[0], b[0]]), return_inverse=True)
    counts = np.zeros((len(values), *a[1].shape[1:]), np.int64)
    counts[places[: len(a[0])]] = a[1]
    counts[places[len(a[0]) :]] += b[1]
    return values, counts


def select(
    blocks: Blocks[T], series: Series, ranks: Sequence[Sequence[int]], sampled: Sequence[np.ndarray] | None = None
) -> list[list[Any]]:
    """Returns the values at `ranks[i]` (from 0) of series i, which is float64 without NaN, or int64.

    `sampled` are some values of each series, if at hand. As the first pivots, they save the slowest pass.
    """
    wanted = {(i, int(rank)): _Interval(i) for i, of_series in enumerate(ranks) for rank in of_series}
    selected = {}
    while wanted:
        intervals = list(dict.fromkeys(wanted.values()))
        if sampled is None:
            ranked = _gathered(blocks, series, intervals)
        else:
            ranked = _counted(blocks, series, {interval: np.unique(sampled[interval.series]) for interval in intervals})
            sampled = None
        for (i, rank), interval in list(wanted.items()):
            values, below, totals = ranked[interval]
            at = int(np.searchsorted(totals, rank, side="right"))
            if at < len(values) and rank >= below[at]:
                selected[i, rank] = values[at]
                del wanted[i, rank]
                continue
            narrower = interval._replace(low=values[at - 1], below=totals[at - 1]) if at else interval
            wanted[i, rank] = narrower._replace(high=values[at]) if at < len(values) else narrower
    return [[selected[i, int(rank)] for rank in of_series] for i, of_series in enumerate(ranks)]


def quantiles(
    blocks: Blocks[T],
    series: Series,
    counts: Sequence[int],
    shares: Sequence[float],
    sampled: Sequence[np.ndarray] | None = None,
) -> np.ndarray:
    """Returns exact quantiles (series, shares), interpolated as NumPy does.

    `counts` are the series' lengths, at least 1.
    """
    places = np.outer(np.asarray(counts) - 1, shares)
    ranks = np.hstack([np.floor(places), np.ceil(places)]).astype(np.int64)
    low, high = np.hsplit(np.reshape(select(blocks, series, ranks.tolist(), sampled), ranks.shape), 2)
    return low + (high - low) * (places % 1)


def _gathered(blocks: Blocks[T], series: Series, intervals: list[_Interval]) -> dict[_Interval, _Ranked]:
    """Ranks the distinct values in each interval, or a sample of them where they are too many."""
    size = min(max(GATHERED_VALUES // len(intervals), FEWEST_PIVOTS), MOST_PIVOTS)
    ranked = {}
    for interval, (values, counts) in zip(intervals, _gather(blocks, series, intervals, size), strict=True):
        up_to = interval.below + np.cumsum(counts)
        ranked[interval] = _Ranked(values, up_to - counts, up_to)
    pivots = {interval: values for interval, (values, _, _) in ranked.items() if len(values) == size}
    return ranked | (_counted(blocks, series, pivots) if pivots else {})


def _gather(blocks: Blocks[T], series: Series, intervals: list[_Interval], size: int) -> list[Tally]:
    def thinned(tally: Tally) -> Tally:
        if len(tally[0]) <= size:
            return tally
        kept = np.sort(np.argpartition(mix((tally[0] + 0).view(np.int64)), size)[:size])
        return tally[0][kept], tally[1][kept]

    def tallies(block: T) -> list[Tally]:
        values = series(block)
        return [thinned(np.unique(i.of(values[i.series]), return_counts=True)) for i in intervals]

    return blocks.map(tallies).reduce(lambda a, b: [thinned(t) for t in map(add_tallies, a, b)])


def _counted(blocks: Blocks[T], series: Series, pivots: dict[_Interval, np.ndarray]) -> dict[_Interval, _Ranked]:
    def counts(block: T) -> list[np.ndarray]:
        values = series(block)
        ordered = {number: np.sort(values[number]) for number in {interval.series for interval in pivots}}
        return [
            np.array([ordered[interval.series].searchsorted(at, side) for side in ("left", "right")])  # type: ignore[call-overload]
            for interval, at in pivots.items()
        ]

    totals = blocks.map(counts).reduce(lambda a, b: list(map(np.add, a, b)))
    return {interval: _Ranked(at, *total) for (interval, at), total in zip(pivots.items(), totals, strict=True)}
