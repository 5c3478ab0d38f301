"""Conflicts between samples: c and s conflict when ‖(c - s) / max(w_c, w_s)‖ < gap and s came first."""

from typing import NamedTuple

import numpy as np

from brood_spark.core.compiled import inlined, kernel
from brood_spark.geometry.traversal import Queries, Scratch, descend, locate, search
from brood_spark.geometry.tree import Tree, build, fold_up, node_maxima


class Samples(NamedTuple):
    points: np.ndarray  # (m, d)
    owner: np.ndarray  # (m,): the sample's query, which is its row of `widths` and its place in the order
    widths: np.ndarray  # (queries, d)


class Conflict(NamedTuple):
    held: Samples
    rows: np.ndarray  # (slots,)
    kept: np.ndarray  # (held samples,)
    node_extents: np.ndarray  # (nodes,): the largest width of a kept sample; negative without one
    tested: Samples
    extents: np.ndarray  # (tested samples,)
    before: np.ndarray  # (tested samples,): only samples of owners below this count
    gap: float
    blocked: np.ndarray  # (tested samples,)

    def reach(self, query: int, node: int) -> float:
        if self.blocked[query] or self.node_extents[node] < 0:
            return -1.0
        return (self.gap * max(self.extents[query], self.node_extents[node])) ** 2

    def meet(self, query: int, slot: int, lower: float) -> None:
        row = self.rows[slot]
        other = self.held.owner[row]
        owner = self.tested.owner[query]
        if self.kept[row] and other < self.before[query] and not self.blocked[query]:
            square = 0.0
            for k in range(self.held.points.shape[1]):
                width = max(self.held.widths[other, k], self.tested.widths[owner, k])
                square += ((self.tested.points[query, k] - self.held.points[row, k]) / width) ** 2
            self.blocked[query] = square < self.gap**2


def _conflicts(held: Samples, tested: Samples, before: np.ndarray, gap: float) -> tuple[Tree, Queries, Conflict]:
    """Tests samples for conflicts with all held samples, and returns the tree, the queries and the result.

    The tree only filters, so any common unit of width will do.
    """
    held, tested = (Samples(*map(np.ascontiguousarray, samples)) for samples in (held, tested))
    unit = held.widths.max(axis=0)
    tree = build(held.points, leaf_rows=128, as_points=lambda points: points / unit)
    extents = (held.widths / unit).max(axis=1)[held.owner]
    question = Conflict(
        held,
        tree.rows,
        np.ones(len(extents), bool),
        node_maxima(tree, extents[tree.rows, None])[:, 0],
        tested,
        (tested.widths / unit).max(axis=1)[tested.owner],
        np.ascontiguousarray(before),
        gap,
        np.zeros(len(before), bool),
    )
    queries = locate(tree, tested.points / unit)
    search(tree, queries, question)
    return tree, queries, question


def blocked_by(earlier: Samples, candidates: Samples, gap: float) -> np.ndarray:
    """Flags the candidates that conflict with any of the earlier samples."""
    before = np.full(len(candidates.owner), len(earlier.widths))
    return _conflicts(earlier, candidates, before, gap)[2].blocked


def settle(candidates: Samples, gap: float) -> np.ndarray:
    """Flags the candidates that the sequential spacing pass keeps. They must come sorted by owner.

    Those that conflict with nobody are found in parallel; only the others are taken in order.
    """
    tree, queries, question = _conflicts(candidates, candidates, candidates.owner, gap)
    disputed = np.flatnonzero(question.blocked)
    question.kept[disputed] = question.blocked[disputed] = False
    leaves = len(tree.centres)
    extents = np.where(question.kept, question.extents, -1.0)[tree.rows].reshape(leaves, -1)
    question.node_extents[:] = fold_up(extents.max(axis=1), np.maximum)
    slots = np.flatnonzero(~tree.padding)
    node_of = np.empty(len(slots), np.int64)
    node_of[tree.rows[slots]] = leaves - 1 + slots // extents.shape[1]
    _in_order(tree, queries, question, disputed, node_of, Scratch.of(tree, 1))
    return question.kept


@kernel
def _in_order(
    tree: Tree, queries: Queries, question: Conflict, disputed: np.ndarray, node_of: np.ndarray, work: Scratch
) -> None:
    work.sizes[0] = 1
    for candidate in disputed:
        work.active[0, 0] = candidate
        descend(tree, queries, question, 0, True, work)
        if not question.blocked[candidate]:
            _keep(question, candidate, node_of[candidate])


@inlined
def _keep(question: Conflict, candidate: int, node: int) -> None:
    question.kept[candidate] = True
    while node >= 0:
        question.node_extents[node] = max(question.node_extents[node], question.extents[candidate])
        node = (node - 1) >> 1
