"""Which of a query's candidates lie inside some row's ball, without a search for each candidate.

Row p with radius ρ covers the candidate q + L·u when

    2L·(u·p) - (2L·(u·q) + L²‖u‖²) + ρ² > ‖p - q‖²

so one distance and the row's projections on the directions settle all of a query's candidates,
and a node's largest projections bound its reach. A node within reach is tested again for each candidate: by its box
on the leading axes, where most rows spread, and by its largest projection on the others.
"""

from typing import NamedTuple

import numpy as np

from brood_spark.core.compiled import kernel
from brood_spark.core.threads import in_threads, slices
from brood_spark.geometry.simd import FAN, best_gain, least_distance
from brood_spark.geometry.traversal import STRETCH, locate, rotation_error, search
from brood_spark.geometry.tree import PIECE_VALUES, Tree, node_maxima, rotate

LEADING_AXES = 8
QUERY_VALUES = 1 << 22  # of the queries that are searched for at once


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
    boxes: np.ndarray  # the tree's
    rotated: np.ndarray  # (m, padded d): the queries on its axes
    slack: np.ndarray  # (m,)
    leading: np.ndarray  # (≤ LEADING_AXES, FAN): the directions on the leading axes
    node_trailing: np.ndarray  # (nodes, FAN): the largest projections on what is left of the directions

    def reach(self, query: int, node: int) -> float:
        length = self.lengths[query]
        radius = self.node_radii[node]
        gain = best_gain(self.node_projections, node, 2 * length, self.costs, query)
        return min(gain + radius**2, (length * self.longest + radius) ** 2)

    def rules_out(self, query: int, node: int) -> bool:
        length = self.lengths[query]
        least = least_distance(
            self.boxes, node, self.rotated, query, self.leading, length, self.node_trailing, self.costs
        )
        return least > self.node_radii[node] ** 2 * (1 + STRETCH) + self.slack[query]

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


def _leading_count(tree: Tree) -> int:
    """Counts the axes on which boxes are narrow: those that nearly all splits lie on."""
    last = np.quantile(tree.split_axis, 0.95, method="lower") if len(tree.split_axis) else LEADING_AXES
    return min(int(last) + 1, LEADING_AXES)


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
    radii = radii[tree.rows]
    node_radii = node_maxima(tree, radii[:, None])[:, 0] * (1 + 1e-12)
    leading_axes = tree.axes[:, : _leading_count(tree)]
    longest = float(np.linalg.norm(directions, axis=1).max())
    live = live.copy()
    for part in slices(len(directions), FAN):
        count = part.stop - part.start
        fan = np.zeros((directions.shape[1], FAN))
        fan[:, :count] = directions[part].T
        leading = leading_axes.T @ fan
        node_trailing = node_maxima(tree, _projections(tree, fan - leading_axes @ leading))
        projections = _projections(tree, fan)
        node_projections = node_maxima(tree, projections)
        for some in slices(len(queries), QUERY_VALUES // max(queries.shape[1], FAN)):
            located = locate(tree, queries[some])
            spans = lengths[some] * longest
            distances = np.sqrt(np.einsum("ij,ij->i", located.rotated, located.rotated))
            margins = 16 * spans * rotation_error(tree, distances + spans + node_radii[0])
            own_lengths = np.array(lengths[some])
            costs = rotate(queries[some], tree.origin, fan)
            _to_costs(costs, own_lengths, (fan**2).sum(axis=0), margins, np.array(live[some, part]))
            question = Covered(
                tree.points,
                radii**2,
                projections,
                node_radii,
                node_projections,
                np.ascontiguousarray(queries[some]),
                own_lengths,
                np.ascontiguousarray(directions[part]),
                longest,
                costs,
                tree.boxes,
                located.rotated,
                located.slack,
                leading,
                node_trailing,
            )
            search(tree, located, question)
            live[some, part] = np.isfinite(costs)[:, :count]
    return live


@kernel
def _to_costs(
    along: np.ndarray, lengths: np.ndarray, squares: np.ndarray, margins: np.ndarray, live: np.ndarray
) -> None:
    """Turns the queries' projections (m, FAN) into `Covered.costs`, in place. `squares` are the directions' ‖u‖²."""
    for i in range(len(along)):
        for j in range(live.shape[1]):
            bracket = lengths[i] * (2 * along[i, j] + lengths[i] * squares[j]) - margins[i]
            along[i, j] = bracket if live[i, j] else np.inf
        for j in range(live.shape[1], FAN):
            along[i, j] = np.inf
