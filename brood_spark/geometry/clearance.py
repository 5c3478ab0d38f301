"""Which of a query's candidates lie inside some row's ball, without a search for each candidate.

Row p with radius ρ covers the candidate q + L·u when

    2L·(u·p) - (2L·(u·q) + L²‖u‖²) + ρ² > ‖p - q‖²

so one distance and the row's projections on the directions settle all of a query's candidates,
and a node's largest projections bound its reach.
"""

from typing import NamedTuple

import numpy as np

from brood_spark.core.compiled import kernel
from brood_spark.core.threads import in_threads, slices
from brood_spark.geometry.simd import FAN, best_gain
from brood_spark.geometry.traversal import locate, rotation_error, search
from brood_spark.geometry.tree import PIECE_VALUES, Tree, node_maxima, rotate


class Covered(NamedTuple):
    points: np.ndarray  # (slots, d)
    radii2: np.ndarray  # (slots,)
    projections: np.ndarray  # (slots, FAN): float32, rounded up
    node_radii: np.ndarray  # (nodes,)
    node_projections: np.ndarray  # (nodes, FAN)
    queries: np.ndarray  # (m, d)
    lengths: np.ndarray  # (m,): L
    directions: np.ndarray  # (≤ FAN, d): u
    longest: float  # of the directions
    costs: np.ndarray  # (m, FAN): the bracket above, less a margin; infinite once the candidate is dead

    def reach(self, query: int, node: int) -> float:
        length = self.lengths[query]
        radius = self.node_radii[node]
        gain = best_gain(self.node_projections, node, 2 * length, self.costs, query)
        return min(gain + radius**2, (length * self.longest + radius) ** 2)

    def meet(self, query: int, slot: int, lower: float) -> None:
        length = self.lengths[query]
        needed = lower - self.radii2[slot] * (1 + 1e-12)
        if best_gain(self.projections, slot, 2 * length, self.costs, query) < needed:
            return
        for j in range(len(self.directions)):
            if 2 * length * self.projections[slot, j] - self.costs[query, j] >= needed:
                square = 0.0
                for k in range(self.points.shape[1]):
                    candidate = self.queries[query, k] + length * self.directions[j, k]
                    square += (candidate - self.points[slot, k]) ** 2
                if square < self.radii2[slot]:
                    self.costs[query, j] = np.inf


def _projections(tree: Tree, fan: np.ndarray) -> np.ndarray:
    projections = np.empty((len(tree.points), FAN), np.float32)
    in_threads(
        lambda part: _round_up((tree.points[part] - tree.origin) @ fan, projections[part]),
        slices(len(projections), PIECE_VALUES // FAN),
    )
    return projections


@kernel
def _round_up(values: np.ndarray, rounded: np.ndarray) -> None:
    """Rounds values up to float32, since a projection that is too large only lets more rows be looked at."""
    for i in range(len(values)):
        for j in range(FAN):
            rounded[i, j] = max(values[i, j] + abs(values[i, j]) * 2.0**-22 + 1e-37, -3e38)


def clear(
    tree: Tree,
    radii: np.ndarray,
    queries: np.ndarray,
    lengths: np.ndarray,
    directions: np.ndarray,
    live: np.ndarray,
) -> np.ndarray:
    """Returns `live` (m, j) without the candidates queries[i] + lengths[i]·directions[j] that a row covers.

    The tree's rows have open balls of `radii` (n,). Directions need not have unit length.
    """
    located = locate(tree, queries)
    radii = radii[tree.rows]
    node_radii = node_maxima(tree, radii[:, None])[:, 0] * (1 + 1e-12)
    squares = (directions**2).sum(axis=1)
    longest = float(np.sqrt(squares.max()))
    span = lengths * longest
    margin = 8 * span * rotation_error(tree, np.linalg.norm(located.rotated, axis=1) + span + node_radii[0])
    live = live.copy()
    for part in slices(len(directions), FAN):
        count = part.stop - part.start
        fan = np.zeros((directions.shape[1], FAN))
        fan[:, :count] = directions[part].T
        projections = _projections(tree, fan)
        along = rotate(queries, tree.origin, fan)[:, :count]
        bracket = lengths[:, None] * (2 * along + lengths[:, None] * squares[part]) - margin[:, None]
        costs = np.full((len(queries), FAN), np.inf)
        costs[:, :count] = np.where(live[:, part], bracket, np.inf)
        question = Covered(
            tree.points,
            radii**2,
            projections,
            node_radii,
            node_maxima(tree, projections),
            np.ascontiguousarray(queries),
            np.ascontiguousarray(lengths),
            np.ascontiguousarray(directions[part]),
            longest,
            costs,
        )
        search(tree, located, question)
        live[:, part] = np.isfinite(costs[:, :count])
    return live
