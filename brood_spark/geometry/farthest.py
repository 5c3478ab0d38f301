"""Exact distances to the farthest rows."""

import numpy as np

from brood_spark.core.compiled import kernel
from brood_spark.geometry.traversal import squared_distance


def farthest(points: np.ndarray, copies: np.ndarray, queries: np.ndarray, k: int) -> np.ndarray:
    """Returns squared distances (m, k) to the k farthest points, ascending. The points have k copies or more in all.

    Points are met from the outside in, until the triangle inequality rules out the rest.
    """
    centre = points.mean(axis=0)
    radii = np.linalg.norm(points - centre, axis=1)
    order = np.argsort(-radii)
    squares = np.full((len(queries), k), -1.0)
    offsets = np.linalg.norm(queries - centre, axis=1)
    _farthest(points[order], copies[order], radii[order], np.ascontiguousarray(queries), offsets, squares)
    return squares


@kernel
def _farthest(
    points: np.ndarray,
    copies: np.ndarray,
    radii: np.ndarray,
    queries: np.ndarray,
    offsets: np.ndarray,
    squares: np.ndarray,
) -> None:
    for query in range(len(queries)):
        best = squares[query]
        for row in range(len(points)):
            if (offsets[query] + radii[row]) ** 2 * (1 + 1e-9) < best[0]:
                break
            square = squared_distance(queries, query, points, row)
            for _ in range(copies[row]):
                if square <= best[0]:
                    break
                at = 0
                while at + 1 < len(best) and best[at + 1] < square:
                    best[at] = best[at + 1]
                    at += 1
                best[at] = square
