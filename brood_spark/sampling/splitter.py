"""The regions of the cells: a k-d partition on a few principal axes.

Rows spread most along those axes, so few of them lie near a cut and have to visit the cell beyond it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from brood_spark.core.compiled import kernel
from brood_spark.core.hashing import mix

AXES = 12
ROUNDING = 1e-11  # bounds the error of a projection, as a share of the point's length

Visitors = Iterator[tuple[int, np.ndarray]]  # a cell's number, and some points' numbers


class Cut(NamedTuple):
    """A node; a leaf is a cell's number. Hashes break ties, so any pile of distinct rows can be cut."""

    axis: int
    value: float
    tie_break: int
    below: "Cut | int"
    above: "Cut | int"


@dataclass(frozen=True)
class Splitter:
    axes: np.ndarray  # (d, at most AXES): orthonormal columns
    root: Cut | int
    count: int

    @staticmethod
    def whole() -> "Splitter":
        return Splitter(np.empty((0, 0)), 0, 1)

    @staticmethod
    def of(axes: np.ndarray, coordinates: np.ndarray, identities: np.ndarray, count: int) -> "Splitter":
        """Builds `count` regions that hold equal shares of a sample, given by its coordinates on the axes."""
        return Splitter(axes, _cuts(coordinates, _tie_breaks(identities), 0, count), count)

    def homes(self, points: np.ndarray, identities: np.ndarray) -> Visitors:
        """Yields each cell, and the points that lie in its region."""
        coordinates = project(points, self.axes)
        tie_breaks = _tie_breaks(identities)

        def descend(node: Cut | int, ids: np.ndarray) -> Visitors:
            if not isinstance(node, Cut):
                yield node, ids
            elif len(ids):
                values = coordinates[ids, node.axis]
                above = (values > node.value) | ((values == node.value) & (tie_breaks[ids] >= node.tie_break))
                yield from descend(node.below, ids[~above])
                yield from descend(node.above, ids[above])

        return descend(self.root, np.arange(len(points)))

    def reached(self, points: np.ndarray, bounds: np.ndarray) -> Visitors:
        """Yields each cell whose region comes within the squared `bounds` of some points, and those points."""
        coordinates = project(points, self.axes)
        bounds = (np.sqrt(bounds) * (1 + 1e-9) + ROUNDING * np.linalg.norm(points, axis=1)) ** 2

        def descend(node: Cut | int, ids: np.ndarray, gaps: dict[int, np.ndarray]) -> Visitors:
            if not isinstance(node, Cut):
                yield node, ids
                return
            beyond = coordinates[ids, node.axis] - node.value
            for child, gap in ((node.below, beyond), (node.above, -beyond)):
                widened = gaps | {node.axis: np.maximum(gap, gaps.get(node.axis, 0.0))}
                near = sum(side**2 for side in widened.values()) <= bounds[ids]
                if near.any():
                    yield from descend(child, ids[near], {axis: side[near] for axis, side in widened.items()})

        return descend(self.root, np.arange(len(points)), {})


def leading_axes(points: np.ndarray) -> np.ndarray:
    thinned = points[:: len(points) // 1024 + 1]
    return np.ascontiguousarray(np.linalg.svd(thinned - thinned.mean(axis=0), full_matrices=False)[2][:AXES].T)


def project(points: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Computes points @ axes in a fixed order of summation, so that equal rows reach one cell from any block size."""
    coordinates = np.zeros((len(points), axes.shape[1]))
    _project(np.ascontiguousarray(points), axes, coordinates)
    return coordinates


@kernel
def _project(points: np.ndarray, axes: np.ndarray, coordinates: np.ndarray) -> None:
    for i in range(len(points)):
        for k in range(len(axes)):
            for axis in range(axes.shape[1]):
                coordinates[i, axis] += points[i, k] * axes[k, axis]


def _tie_breaks(identities: np.ndarray) -> np.ndarray:
    return mix(identities)  # hashed again, since the sample holds the lowest identities alone


def _cuts(coordinates: np.ndarray, tie_breaks: np.ndarray, first: int, count: int) -> Cut | int:
    if count == 1:
        return first
    axis = int(np.abs(coordinates - np.median(coordinates, axis=0)).mean(axis=0).argmax())
    half = count // 2
    below, above = np.split(np.lexsort((tie_breaks, coordinates[:, axis])), [len(coordinates) * half // count])
    return Cut(
        axis,
        coordinates[above[0], axis],
        tie_breaks[above[0]],
        _cuts(coordinates[below], tie_breaks[below], first, half),
        _cuts(coordinates[above], tie_breaks[above], first + half, count - half),
    )
