"""A few rows' nearest rows, from their distances to every row of the table. No index is involved."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from brood_spark.core.blocks import Blocks
from brood_spark.core.rows import Rows
from brood_spark.sampling.brute_force import smallest_distances
from brood_spark.sampling.table import Space

TIES = 1e-9  # distances that differ by less than this share may come in either order
MOST_TIED = 64  # a row with more neighbours than this beyond its k is not judged


@dataclass(frozen=True)
class Audit:
    rows: int  # rechecked by brute force; for BROOD, queries
    faults: dict[str, int]
    candidates: int = 0  # BROOD's


class Around(NamedTuple):
    """The distinct rows that are among a point's `size` nearest, or tie with the last of them; nearest first."""

    rows: Rows
    distances: np.ndarray
    size: int

    def without(self, row: Rows) -> "Around":
        """Returns the neighbours without one copy of `row`, the row whose neighbours they are."""
        copies = self.rows.copies - (self.rows.identity() == row.identity())
        return Around(self.rows.but(copies=copies)[copies > 0], self.distances[copies > 0], self.size - 1)

    def certain(self, count: int | None = None) -> Rows | None:
        """Returns the nearest rows, one for each copy, or None if a tie between different rows decides among them."""
        count = self.size if count is None else count
        places = np.repeat(np.arange(len(self.rows)), np.minimum(self.rows.copies, count + 1))
        if 0 < count < len(places):
            last = self.distances[places[count - 1]]
            tied = np.abs(self.distances - last) <= TIES * last
            if tied[places[count]] and tied.sum() > 1:
                return None
        return self.rows[places[:count]]


def around(rows: Blocks[Rows], space: Space, asking: Rows, count: int) -> list[Around | None]:
    """Finds the `count` nearest rows of each row in `asking` by brute force, or None where too many rows tie."""
    if not len(asking):
        return []
    points = space.standardise(asking.x)
    rows = rows.flat_map(lambda block: [block] if len(block) else [])
    smallest = rows.map(lambda block: smallest_distances(points, space.standardise(block.x), block.copies, count))
    radii = smallest.reduce(lambda a, b: np.sort(np.hstack([a, b]))[:, :count])[:, -1] * (1 + 2 * TIES)
    most = count + MOST_TIED

    def within(block: Rows) -> list[Rows]:
        others = space.standardise(block.x)
        inside = (cdist(point[None], others)[0] <= radius for point, radius in zip(points, radii, strict=True))
        return [block[near].collapsed()[:most] for near in inside]

    def merged(a: list[Rows], b: list[Rows]) -> list[Rows]:
        return [Rows.concat(pair).collapsed()[:most] for pair in zip(a, b, strict=True)]

    def ordered(point: np.ndarray, near: Rows) -> Around | None:
        distances = cdist(point[None], space.standardise(near.x))[0]
        order = np.argsort(distances)
        return Around(near[order], distances[order], count) if len(near) < most else None

    return list(map(ordered, points, rows.map(within).reduce(merged)))


def others_around(rows: Blocks[Rows], space: Space, asking: Rows, k: int) -> list[Around | None]:
    """Finds the k nearest other rows of each row in `asking`, which must be among `rows` itself."""
    neighbourhoods = around(rows, space, asking, k + 1)
    return [near and near.without(asking[i : i + 1]) for i, near in enumerate(neighbourhoods)]


def of_class(rows: Blocks[Rows], label: int) -> Blocks[Rows]:
    return rows.map(lambda block: block[block.label == label])
