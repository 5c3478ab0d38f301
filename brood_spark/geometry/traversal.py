"""Takes queries through a tree, one at a time or in batches, on behalf of a question.

A question is a NamedTuple of arrays with two methods, which are compiled into the traversal:

- `reach(query, node)`: the squared distance within which the node's rows can still matter to the
  query; negative when none can.
- `meet(query, slot, lower)`: called for every row within reach, and some beyond it. `lower` is at
  most their squared distance. The question decides in float64, by one fixed formula, so that
  neither the tree nor the order of visits shows in the answer.

It may have a third, `rules_out(query, node)`: a dearer test, for the nodes that lie within reach.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros
from numba.extending import overload

from brood_spark.core.compiled import OPTIONS, inlined, kernel
from brood_spark.core.threads import in_threads, slices, thread_count
from brood_spark.geometry.simd import PANEL, TILE, aligned, box_gap, centre, panel_by_one, panel_by_tile
from brood_spark.geometry.tree import Tree, lowered_norm, rotate

BATCH = 1024
HOME_LEVELS = 2  # a query first walks the 2² leaves around it, where rows matter most
PROBES = 16
CACHED_VALUES = 4096  # of a leaf, which stay in the first-level cache while a batch of queries passes
WALK_LEAVES = 8  # queries that visit more leaves than this go faster in batches
# Rotation moves a point by at most e, and (√b + e)² ≤ b·(1 + 1e-6) + e²·(1 + 1e6) for any b.
# Twice that also covers rounding the bound to float32.
STRETCH = 2e-6


class Queries(NamedTuple):
    rotated: np.ndarray  # (m, padded d)
    slack: np.ndarray  # (m,): added to squared bounds
    home: np.ndarray  # (m,): the subtree that is searched first
    leaf: np.ndarray  # (m,)


class Scratch(NamedTuple):
    stack: np.ndarray  # (·, 2): node, level
    active: np.ndarray  # (levels, batch): the queries that reach the open node of each level
    sizes: np.ndarray  # (levels,)
    centred: np.ndarray  # (batch, padded d + 2), float32
    squares: np.ndarray  # (a leaf's panels, TILE · PANEL), float32
    bits: np.ndarray  # (a leaf's panels,)

    @staticmethod
    def of(tree: Tree, batch: int) -> "Scratch":
        levels = len(tree.centres).bit_length() + 1
        panels = len(tree.panels) // len(tree.centres)
        return Scratch(
            np.empty((levels + 1, 2), np.int64),
            np.empty((levels, batch), np.int64),
            np.empty(levels, np.int64),
            np.empty((batch, tree.axes.shape[1] + 2), np.float32),
            aligned((panels, TILE * PANEL)),
            np.empty(panels, np.int64),
        )


def rotation_error(tree: Tree, lengths: np.ndarray) -> np.ndarray:
    """Returns a bound on float64 rounding in a rotation or projection of vectors of these lengths."""
    return (len(tree.origin) + 8) * 2e-15 * (lengths + np.linalg.norm(tree.origin))


def locate(tree: Tree, points: np.ndarray) -> Queries:
    rotated = rotate(points, tree.origin, tree.axes)
    depth = len(tree.centres).bit_length() - 1
    leaf = np.empty(len(points), np.int64)
    _find_leaves(tree, rotated, leaf)
    slack = 2e6 * rotation_error(tree, np.sqrt(np.einsum("ij,ij->i", rotated, rotated))) ** 2
    return Queries(rotated, slack, ((leaf + 1) >> min(HOME_LEVELS, depth)) - 1, leaf)


@kernel
def _find_leaves(tree: Tree, rotated: np.ndarray, leaf: np.ndarray) -> None:
    for query in range(len(rotated)):
        node = 0
        while node < len(tree.split_axis):
            node = 2 * node + 1 + (rotated[query, tree.split_axis[node]] >= tree.split_value[node])
        leaf[query] = node


def search(tree: Tree, queries: Queries, question: Any) -> None:
    """Runs the search for every query, singly or in batches, as a few trial searches suggest."""
    order = np.argsort(queries.leaf, kind="stable")

    def run(ids: np.ndarray, at_home: bool, batched: bool) -> int:
        rounds = -(-len(ids) // (BATCH * thread_count())) or 1
        size = max(32, -(-len(ids) // (rounds * thread_count())))
        batch = size if batched else 1
        return sum(
            in_threads(
                lambda part: _run(tree, queries, question, ids[part], at_home, Scratch.of(tree, batch)),
                slices(len(ids), size * max(1, len(ids) // (64 * size))),
            )
        )

    run(order, at_home=True, batched=False)
    if len(order) and len(tree.centres) > 1 << HOME_LEVELS:
        probes = np.arange(0, len(order), -(-len(order) // PROBES))
        leaves = 0
        pending = order >= 0
        for probe in probes:
            leaves += run(order[probe : probe + 1], at_home=False, batched=False)
            pending[probe] = False
            if leaves > WALK_LEAVES * len(probes):
                break
        run(order[pending], at_home=False, batched=leaves > WALK_LEAVES * len(probes))


def _reach(question: Any, query: int, node: int) -> Any:
    """Calls the question's own `reach` method, which is resolved at compile time."""


def _meet(question: Any, query: int, slot: int, lower: float) -> None:
    """Calls the question's own `meet` method, which is resolved at compile time."""


def _rules_out(question: Any, query: int, node: int) -> Any:
    """Calls the question's own `rules_out` method, if it has one."""


def _never(question: Any, query: int, node: int) -> bool:
    return False


_METHOD = {"jit_options": {**OPTIONS, "forceinline": True}, "strict": False}
overload(_reach, **_METHOD)(lambda question, query, node: question.instance_class.reach)
overload(_meet, **_METHOD)(lambda question, query, slot, lower: question.instance_class.meet)
overload(_rules_out, **_METHOD)(lambda question, query, node: getattr(question.instance_class, "rules_out", _never))


@inlined
def squared_distance(a: np.ndarray, i: int, b: np.ndarray, j: int) -> float:
    total = 0.0
    for k in range(a.shape[1]):
        total += (a[i, k] - b[j, k]) ** 2
    return total


@kernel
def _run(tree: Tree, queries: Queries, question: Any, ids: np.ndarray, at_home: bool, work: Scratch) -> int:
    """Searches each query's home subtree, or all but that. Returns the number of leaf visits."""
    visits = 0
    batch = work.active.shape[1]
    for start in range(0, len(ids), batch):
        work.sizes[0] = min(batch, len(ids) - start)
        for i in range(work.sizes[0]):
            work.active[0, i] = ids[start + i]
        visits += descend(tree, queries, question, queries.home[ids[start]] if at_home else 0, at_home, work)
    return visits


@inlined
def descend(tree: Tree, queries: Queries, question: Any, root: int, with_home: bool, work: Scratch) -> int:
    """Takes the queries in work.active[0] down from `root`, depth first, nearer child first."""
    inner = len(tree.split_axis)
    work.stack[0, 0] = root
    work.stack[0, 1] = 1
    top = 1
    visits = 0
    while top:
        top -= 1
        node = work.stack[top, 0]
        level = work.stack[top, 1]
        count = 0
        # A batch tests the leaves and every second level above them. More tests cost more than they prune.
        height = leading_zeros(node + 1) - leading_zeros(inner + 1)
        untested = height % 2 == 1 and work.sizes[0] > 1
        for i in range(work.sizes[level - 1]):
            query = work.active[level - 1, i]
            if not with_home and queries.home[query] == node:
                continue
            if untested:
                work.active[level, count] = query
                count += 1
                continue
            reach = _reach(question, query, node)
            bound = reach * (1 + STRETCH) + queries.slack[query]
            within_reach = reach >= 0 and box_gap(tree.boxes, node, queries.rotated, query) <= bound
            if within_reach and not _rules_out(question, query, node):
                work.active[level, count] = query
                work.centred[count, -1] = bound
                count += 1
        work.sizes[level] = count
        if count and node >= inner:
            _scan(tree, queries, question, node - inner, level, work)
            visits += count
        elif count:
            leader = work.active[level, count // 2]
            right = queries.rotated[leader, tree.split_axis[node]] >= tree.split_value[node]
            work.stack[top, 0] = 2 * node + 2 - right
            work.stack[top + 1, 0] = 2 * node + 1 + right
            work.stack[top, 1] = work.stack[top + 1, 1] = level + 1
            top += 2
    return visits


@inlined
def _scan(tree: Tree, queries: Queries, question: Any, leaf: int, level: int, work: Scratch) -> None:
    """Filters a leaf's rows in float32 for the active queries, and hands on those that pass."""
    count = work.sizes[level]
    d = len(tree.origin)
    for i in range(count):
        square = centre(queries.rotated, work.active[level, i], tree.centres, leaf, work.centred, i)
        work.centred[i, -2] = lowered_norm(square, d)
    panels = len(tree.panels) // len(tree.centres)
    together = max(1, CACHED_VALUES // ((d + 1) * PANEL))
    for start in range(leaf * panels, (leaf + 1) * panels, together):
        _scan_panels(tree, queries, question, start, min(start + together, (leaf + 1) * panels), level, work)


@inlined
def _scan_panels(tree: Tree, queries: Queries, question: Any, start: int, stop: int, level: int, work: Scratch) -> None:
    count = work.sizes[level]
    panels = stop - start
    first = 0
    in_leaf = tree.panels[start:stop]
    while first < count:
        # The arithmetic runs apart from the branching on its results, which keeps it in registers.
        tiled = count - first >= TILE
        if tiled:
            for panel in range(panels):
                work.bits[panel] = panel_by_tile(in_leaf, panel, work.centred, first, work.squares)
        else:
            for panel in range(panels):
                work.bits[panel] = panel_by_one(in_leaf, panel, work.centred, first, work.squares)
        for panel in range(panels):
            bits = work.bits[panel]
            while bits:
                bit = trailing_zeros(bits)
                bits &= bits - 1
                query = work.active[level, first + bit // PANEL]
                slot = (start + panel) * PANEL + bit % PANEL
                lower = work.squares[panel, bit] * (1 - STRETCH) - queries.slack[query]
                if not tree.padding[slot]:
                    _meet(question, query, slot, lower if lower > 0 else 0.0)
        first += TILE if tiled else 1
