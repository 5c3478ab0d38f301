"""Assigns points to the nearest of a few centres."""

import numpy as np

from brood_spark.core.compiled import kernel

TILE_POINTS = 64


def nearest_centres(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Returns the number of each point's nearest centre, and of equally near ones the lowest.

    Distances are summed in one fixed order. A matrix product's last bits would change with the size of the block.
    """
    numbers = np.zeros(len(points), np.int64)
    tile = np.zeros((points.shape[1], TILE_POINTS))
    _assign(np.ascontiguousarray(points), np.ascontiguousarray(centres), numbers, tile, *np.empty((2, TILE_POINTS)))
    return numbers


@kernel
def _assign(
    points: np.ndarray,
    centres: np.ndarray,
    numbers: np.ndarray,
    tile: np.ndarray,
    squares: np.ndarray,
    least: np.ndarray,
) -> None:
    """Writes the number of each point's nearest centre to `numbers`.

    It works on a transposed tile of points, so that vector instructions measure several at once.
    """
    for start in range(0, len(points), TILE_POINTS):
        size = min(TILE_POINTS, len(points) - start)
        for i in range(size):
            least[i] = np.inf
            for axis in range(len(tile)):
                tile[axis, i] = points[start + i, axis]
        for centre in range(len(centres)):
            for i in range(size):
                squares[i] = 0.0
            for axis in range(len(tile)):
                coordinate = centres[centre, axis]
                for i in range(size):
                    squares[i] += (tile[axis, i] - coordinate) ** 2
            for i in range(size):
                numbers[start + i] = centre if squares[i] < least[i] else numbers[start + i]
                least[i] = min(least[i], squares[i])
