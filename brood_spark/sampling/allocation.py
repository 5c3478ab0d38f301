"""How many new rows each seed gets: largest remainders, with ties by a seeded hash."""

from dataclasses import dataclass

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.hashing import mix
from brood_spark.core.ranks import select
from brood_spark.core.rows import Rows, spread


def seed_weights(rows: Rows) -> np.ndarray:
    assert rows.seed_weight is not None
    return rows.seed_weight


def copy_ids(rows: Rows, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns, for every copy of every row, the row's number and a hash that tells the copies apart."""
    row, copy = spread(rows.copies)
    return row, mix(seed, rows.identity()[row], copy)


@dataclass(frozen=True)
class Allocation:
    """How many new rows each seed row gets, by its weight.

    Seed weights are small whole numbers, so a table by weight describes every row.

    Under `by_group`, the number is that of the seed's group.
    """

    base: np.ndarray  # by weight
    tied: np.ndarray  # by weight: these rows get one more if their hash is at most `last`
    last: np.ndarray  # by weight
    seed: int

    @staticmethod
    def of(members: Blocks[Rows], histogram: np.ndarray, count: int, seed: int) -> "Allocation":
        """Shares `count` new rows among the members in proportion to their weights, by largest remainders.

        `histogram` counts the members by weight. If all weigh 0, they share equally.
        """
        weights = np.arange(len(histogram)) if histogram[1:].any() else np.ones(len(histogram), np.int64)
        total = int(weights @ histogram)
        base = count * weights // total
        remainders = count * weights % total
        left = count - int(base @ histogram)
        tied = np.zeros(len(weights), bool)
        for remainder in np.unique(remainders)[::-1]:
            tied = remainders == remainder
            if left < histogram[tied].sum():
                break
            base = base + tied
            left = left - int(histogram[tied].sum())
        if not left:
            return Allocation(base, np.zeros_like(tied), np.zeros_like(base), seed)
        last = select(members, lambda rows: [copy_ids(rows[tied[seed_weights(rows)]], seed)[1]], [[left - 1]])
        return Allocation(base, tied, np.full_like(base, last[0][0]), seed)

    @staticmethod
    def by_group(members: Blocks[Rows], sizes: np.ndarray, counts: np.ndarray, seed: int) -> "Allocation":
        """Shares each group's `counts` (groups,) of new rows equally among its `sizes` (groups,) members."""
        base, left = np.divmod(counts, np.maximum(sizes, 1))
        uneven = np.flatnonzero(left)

        def hashes(rows: Rows) -> list[np.ndarray]:
            row, ids = copy_ids(rows, seed)
            groups = seed_weights(rows)[row]
            return [ids[groups == group] for group in uneven]

        last = np.zeros_like(base)
        last[uneven] = [at_rank for (at_rank,) in select(members, hashes, [[left[group] - 1] for group in uneven])]
        return Allocation(base, left > 0, last, seed)

    def shares(self, rows: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns, for each copy that gets new rows, its row's number, its hash and how many it gets."""
        row, ids = copy_ids(rows, self.seed)
        weights = seed_weights(rows)[row]
        counts = self.base[weights] + (self.tied[weights] & (ids <= self.last[weights]))
        return row[counts > 0], ids[counts > 0], counts[counts > 0]

    def seeds(self, rows: Rows) -> Rows:
        return rows[np.unique(self.shares(rows)[0])]
