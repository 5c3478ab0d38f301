"""Keeps each group on one side of a split by time, by dropping its rows in the other parts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.hashing import mix, unit
from brood_spark.core.rows import Rows

BUCKETS = 1 << 22  # groups that share one are placed together, so that memory is bounded


def _buckets(rows: Rows) -> np.ndarray:
    return mix(rows.groups) % BUCKETS


@dataclass(frozen=True)
class GroupHomes:
    """The one part that each group keeps, for the groups that have rows in several."""

    buckets: np.ndarray  # sorted
    homes: np.ndarray

    @staticmethod
    def of(rows: Blocks[Rows], parts: Callable[[Rows], np.ndarray], shares: Sequence[float], seed: int) -> "GroupHomes":
        """Draws each such group's part by its hash, among those that it is in, in proportion to `shares`."""
        count = len(shares)

        def cells(block: Rows) -> np.ndarray:
            part = parts(block)
            return np.unique((_buckets(block) * count + part)[part < count])

        bucket, part = np.divmod(rows.map(cells).reduce(np.union1d), count)
        buckets, places = np.unique(bucket, return_inverse=True)
        chances = np.zeros((len(buckets), count))
        chances[places, part] = np.asarray(shares)[part]
        several = np.count_nonzero(chances, axis=1) > 1
        ends = np.cumsum(chances[several], axis=1)
        lots = unit(mix(seed, buckets[several])) * ends[:, -1]
        return GroupHomes(buckets[several].astype(np.int32), (ends < lots[:, None]).sum(axis=1).astype(np.int8))

    def strays(self, rows: Rows, parts: np.ndarray) -> np.ndarray:
        """Flags the rows whose group keeps another part than theirs."""
        buckets = _buckets(rows)
        places = np.searchsorted(self.buckets, buckets)
        listed = np.append(self.buckets, -1)[places] == buckets
        return listed & (np.append(self.homes, 0)[places] != parts)
