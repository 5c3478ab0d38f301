"""A balanced k-d tree on principal axes, with float32 leaves laid out for the panel product."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from brood_spark.core.compiled import inlined, kernel
from brood_spark.core.threads import in_threads, slices
from brood_spark.geometry.simd import LANES, PANEL, aligned

AXES_SAMPLE = 2048  # rows
PIECE_VALUES = 1 << 16  # a piece of work stays in the cache


class Tree(NamedTuple):
    """Node i has children 2i + 1 and 2i + 2. Every leaf has the same number of slots."""

    origin: np.ndarray  # (d,)
    axes: np.ndarray  # (d, padded d): orthonormal columns, then zeros
    rows: np.ndarray  # (slots,): the input row in each slot
    padding: np.ndarray  # (slots,): the slot repeats a row, only to fill its leaf
    points: np.ndarray  # (slots, d): the input coordinates, which decide close cases
    split_axis: np.ndarray  # (inner nodes,)
    split_value: np.ndarray  # (inner nodes,)
    boxes: np.ndarray  # (nodes, 2, padded d): lowest and highest rotated coordinates
    centres: np.ndarray  # (leaves, padded d): a leaf's coordinates count from here, so little cancels
    panels: np.ndarray  # (slots / PANEL, d + 1, PANEL), float32


def principal_axes(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns an origin (d,) and a rotation (d, d) onto the principal axes, estimated from a subsample."""
    sample = points[:: max(1, len(points) // AXES_SAMPLE)]
    origin = np.median(sample, axis=0)
    if len(sample) < 2 * points.shape[1]:
        return origin, np.eye(points.shape[1])
    return origin, np.linalg.eigh((sample - origin).T @ (sample - origin))[1][:, ::-1]


def build(
    values: np.ndarray, leaf_rows: int | None = None, as_points: Callable[[np.ndarray], np.ndarray] = np.asarray
) -> Tree:
    """Builds a k-d tree over n ≥ 1 points. Boxes prune less in many dimensions, so leaves grow with d.

    The points (n, d) are as_points(values). It is applied piece by piece, which spares a copy of them all.
    """
    n = len(values)
    origin, rotation = principal_axes(as_points(values[:: max(1, n // AXES_SAMPLE)]))
    d = len(origin)
    depth = ((n - 1) // (leaf_rows or min(max(20 * d, 64), 640))).bit_length()
    leaves = 1 << depth
    size = -(-n // (leaves * PANEL)) * PANEL
    axes = np.zeros((d, d + -d % LANES))
    axes[:, :d] = rotation

    # Spare slots repeat evenly spaced rows, marked by complement.
    slots = np.concatenate([np.arange(n), ~np.linspace(0, n - 1, leaves * size - n).astype(np.int64)])
    tree = Tree(
        origin,
        axes,
        np.empty_like(slots),
        np.empty(len(slots), bool),
        np.empty((len(slots), d)),
        np.zeros(leaves - 1, np.int64),
        np.zeros(leaves - 1),
        np.empty((2 * leaves - 1, 2, axes.shape[1])),
        np.empty((leaves, axes.shape[1])),
        aligned((len(slots) // PANEL, d + 1, PANEL)),
    )
    # The splits affect the speed alone, so float32 will do for them. It borrows the panels' memory.
    rough = tree.panels.reshape(-1)[: n * d].reshape(n, d)

    def rotate_roughly(part: slice) -> None:
        with np.errstate(over="ignore"):
            rough[part] = (as_points(values[part]) - origin) @ rotation

    def fill(part: slice) -> None:
        at = slice(part.start * size, part.stop * size)
        tree.padding[at] = slots[at] < 0
        tree.rows[at] = np.maximum(slots[at], ~slots[at])
        tree.points[at] = as_points(values.take(tree.rows[at], axis=0))
        _fill_leaves(tree, (tree.points[at] - origin) @ axes, part.start, part.stop)

    in_threads(rotate_roughly, slices(n if depth else 0, _piece_rows(d)))
    for level in range(depth):
        _split_level(tree, rough, slots.reshape(1 << level, -1))
    in_threads(fill, slices(leaves, max(1, _piece_rows(d) // size)))
    tree.boxes[:, 0] = fold_up(tree.boxes[leaves - 1 :, 0], np.minimum)
    tree.boxes[:, 1] = fold_up(tree.boxes[leaves - 1 :, 1], np.maximum)
    return tree


def _piece_rows(d: int) -> int:
    return max(PIECE_VALUES // d, 256)


def rotate(points: np.ndarray, origin: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Computes (points - origin) @ axes in parallel."""
    rotated = np.empty((len(points), axes.shape[1]))
    in_threads(
        lambda part: np.matmul(points[part] - origin, axes, out=rotated[part]),
        slices(len(points), _piece_rows(points.shape[1])),
    )
    return rotated


def fold_up(per_leaf: np.ndarray, combine: np.ufunc) -> np.ndarray:
    """Returns a value for every node by combining the values of the leaves under it."""
    levels = [per_leaf]
    while len(levels[-1]) > 1:
        levels.append(combine(levels[-1][0::2], levels[-1][1::2]))
    return np.concatenate(levels[::-1])


def node_maxima(tree: Tree, per_slot: np.ndarray) -> np.ndarray:
    """Returns the largest of per_slot (slots, c) under each node: (nodes, c)."""
    per_leaf = np.full((len(tree.centres), per_slot.shape[1]), -np.inf)
    size = len(per_slot) // len(per_leaf)
    in_threads(
        lambda part: _leaf_maxima(per_slot[part.start * size : part.stop * size], per_leaf[part]),
        slices(len(per_leaf), max(1, 16 * PIECE_VALUES // per_slot[:size].size)),
    )
    return fold_up(per_leaf, np.maximum)


def _split_level(tree: Tree, rotated: np.ndarray, slots: np.ndarray) -> None:
    """Halves each row of slots (nodes of one level, size) at its median."""
    nodes, size = slots.shape

    def split(part: slice) -> None:
        members = slots[part]
        at = slice(nodes - 1 + part.start, nodes - 1 + part.stop)
        values = np.empty(members.shape, np.float32)
        _widest_values(rotated, members, np.empty((2, rotated.shape[1])), tree.split_axis[at], values)
        order = np.argpartition(values, size // 2, axis=1)
        tree.split_value[at] = values[np.arange(len(members)), order[:, size // 2]]
        order += np.arange(len(members))[:, None] * size
        members[:] = members.take(order)

    in_threads(split, slices(nodes, max(1, 65536 // size)))


@kernel
def _widest_values(
    rotated: np.ndarray, slots: np.ndarray, work: np.ndarray, axis: np.ndarray, values: np.ndarray
) -> None:
    """Picks each node's axis by mean absolute deviation, on some 32 rows, and gathers along it."""
    nodes, size = slots.shape
    probes = range(0, size, max(1, size // 32))
    for node in range(nodes):
        for k in range(rotated.shape[1]):
            work[0, k] = work[1, k] = 0.0
        for i in probes:
            for k in range(rotated.shape[1]):
                work[0, k] += rotated[_row(slots[node, i]), k]
        share = 1 / len(probes)
        for i in probes:
            for k in range(rotated.shape[1]):
                work[1, k] += abs(rotated[_row(slots[node, i]), k] - work[0, k] * share)
        widest = 0
        for k in range(rotated.shape[1]):
            if work[1, k] > work[1, widest]:
                widest = k
        axis[node] = widest
        for i in range(size):
            values[node, i] = rotated[_row(slots[node, i]), widest]


@inlined
def _row(slot: int) -> int:
    return max(slot, ~slot)


@inlined
def lowered_norm(square: float, d: int) -> float:
    """Returns ‖x‖², lowered so that float32 ‖p‖² + ‖q‖² - 2p·q never exceeds the true squared distance.

    With u = 2⁻²⁴ and S = ‖p‖² + ‖q‖², rounding the inputs costs at most 3uS, and the d + 1 additions,
    whose terms total at most 2S, cost 2(d + 2)uS. The constant covers underflow. Near overflow the
    result is NaN, which passes every filter.
    """
    return square * (1 - (2 * d + 16) * 2.0**-24) - 1e-35 if square < 1e30 else np.nan


@kernel
def _fill_leaves(tree: Tree, rotated: np.ndarray, start: int, stop: int) -> None:
    """Fills in the boxes, centres and panels of the leaves `start` to `stop`, whose slots `rotated` holds."""
    leaves = len(tree.centres)
    size = len(tree.rows) // leaves
    d = len(tree.origin)
    for leaf in range(start, stop):
        low = tree.boxes[leaves - 1 + leaf, 0]
        high = tree.boxes[leaves - 1 + leaf, 1]
        middle = rotated[(leaf - start) * size + size // 2]
        for k in range(len(low)):
            low[k] = high[k] = tree.centres[leaf, k] = middle[k]
        for slot in range(leaf * size, (leaf + 1) * size):
            point = rotated[slot - start * size]
            for k in range(len(low)):
                low[k] = point[k] if point[k] < low[k] else low[k]
                high[k] = point[k] if point[k] > high[k] else high[k]
            square = 0.0
            for k in range(d):
                tree.panels[slot // PANEL, k, slot % PANEL] = point[k] - middle[k]
                square += (point[k] - middle[k]) ** 2
            norm = np.inf if tree.padding[slot] else lowered_norm(square, d)
            tree.panels[slot // PANEL, d, slot % PANEL] = norm


@kernel
def _leaf_maxima(per_slot: np.ndarray, per_leaf: np.ndarray) -> None:
    size = len(per_slot) // len(per_leaf)
    for leaf in range(len(per_leaf)):
        for slot in range(leaf * size, (leaf + 1) * size):
            for k in range(per_slot.shape[1]):
                per_leaf[leaf, k] = max(per_leaf[leaf, k], per_slot[slot, k])
