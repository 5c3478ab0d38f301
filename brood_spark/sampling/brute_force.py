"""BROOD's distance tests by plain arithmetic, for `verify`. This shares no code with the search kernel."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

EPS = 1e-5
DOUBT = 1e-6  # a distance this close to its limit may fall on either side once it is rounded


class Balls(NamedTuple):
    points: np.ndarray  # (n, d)
    widths: np.ndarray  # (n, d)
    widest: np.ndarray  # (n,)

    @staticmethod
    def of(points: np.ndarray, widths: np.ndarray) -> "Balls":
        return Balls(points, widths, widths.max(axis=1))


def least_distances(
    query: np.ndarray, candidates: np.ndarray, balls: Balls, limit: float, query_width: np.ndarray | None = None
) -> np.ndarray:
    """Returns each candidate's distance, in widths, to some ball that is closer than `limit`, if there is one.

    The widths are the balls', or the larger of those and `query_width`.
    """
    widest = balls.widest if query_width is None else np.maximum(balls.widest, query_width.max())
    apart = cdist(query[None], balls.points)[0]
    reach = np.linalg.norm(candidates - query, axis=1).max() + (limit + DOUBT) * widest
    near = np.flatnonzero(apart <= reach)  # by the triangle inequality, the others are too far
    near = near[np.argsort(apart[near])]
    least = np.full(len(candidates), np.inf)
    for rows in np.array_split(near, len(near) // 1024 + 1) if len(near) else ():
        points = balls.points[rows]
        widths = balls.widths[rows]
        widths = widths if query_width is None else np.maximum(widths, query_width)
        undecided = np.flatnonzero(least > limit - DOUBT)
        if (widths == widths[0]).all():
            distances = cdist(candidates[undecided] / widths[0], points / widths[0]).min(axis=1)
        else:
            distances = np.array([np.linalg.norm((c - points) / widths, axis=1).min() for c in candidates[undecided]])
        least[undecided] = np.minimum(least[undecided], distances)
    return least


def local_counts(query: np.ndarray, width: np.ndarray, points: np.ndarray, by_class: np.ndarray) -> np.ndarray:
    """Sums `by_class` (n, classes) over the rows within one width of the query."""
    return by_class[np.linalg.norm((points - query) / width, axis=1) <= 1 + EPS].sum(axis=0)


def smallest_distances(queries: np.ndarray, points: np.ndarray, copies: np.ndarray, count: int) -> np.ndarray:
    """Returns each query's smallest distances (m, count) to the points, ascending; infinite where rows run out."""
    by_query = np.full((len(queries), count), np.inf)
    for smallest, query in zip(by_query, queries, strict=True):
        distances = cdist(query[None], points)[0]
        near = np.argpartition(distances, min(count, len(points)) - 1)[:count]
        listed = np.sort(np.repeat(distances[near], np.minimum(copies[near], count)))[:count]
        smallest[: len(listed)] = listed
    return by_query
