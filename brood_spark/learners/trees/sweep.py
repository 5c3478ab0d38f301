"""Scores many rows by evaluating every branch for a run of rows at once, from the leaves up.

That takes no jump and no gather, so it runs on vector instructions, and for shallow trees beats following each row's
path several times over. The leaves are added in single precision and in order, as XGBoost adds them.
"""

from typing import NamedTuple

import numpy as np

from brood_spark.core.compiled import inlined, kernel
from brood_spark.learners.trees.nodes import Nodes

RUN_ROWS = 128
MOST_BRANCHES = 100  # in the average tree. Larger ones are quicker to follow
NULL_CODE = 63  # the last bit of a categorical branch's mask


class Sweep(NamedTuple):
    """The branches of all trees, each after its children. A branch's result for each row is held in a slot."""

    base: np.float32
    column: np.ndarray  # in a run, which holds every column twice: with its nulls, then with -inf for them
    split: np.ndarray
    mask: np.ndarray  # uint64: the codes that go right at a categorical branch, and 0 at any other
    slot: np.ndarray  # from 1 within each tree; slot 0 holds zeros
    child_slots: np.ndarray  # (branches, 2): 0 for a leaf
    child_values: np.ndarray  # (branches, 2): 0 for a branch
    ends: np.ndarray  # (trees,): where each tree's branches end. Its root is the last

    @staticmethod
    def of(nodes: Nodes, columns: int) -> "Sweep | None":
        """Lays the trees out. Returns None if they are too large, or split on too many levels."""
        lone_leaves = nodes.roots[nodes.is_leaf(nodes.roots)]  # each becomes a branch with that leaf on both sides
        deepest_first = np.concatenate([lone_leaves, *(paths[:, -1] for paths in nodes.paths())])[::-1]
        trees = np.searchsorted(nodes.roots, deepest_first, side="right") - 1
        branches = deepest_first[np.argsort(trees, kind="stable")]
        if len(branches) > MOST_BRANCHES * len(nodes.roots) or nodes.listed.shape[1] > NULL_CODE:
            return None
        sizes = np.bincount(trees)
        ends = np.cumsum(sizes)
        slots = np.arange(len(branches)) - np.repeat(ends - sizes, sizes) + 1
        slot_of_node = np.zeros(len(nodes.children), np.int64)
        slot_of_node[branches] = np.where(nodes.is_leaf(branches), 0, slots)
        children = np.where(nodes.is_leaf(branches)[:, None], branches[:, None], nodes.children[branches])
        null_goes_right = nodes.null_goes_right[branches]
        is_categorical = nodes.listing[branches] > 0
        masks = nodes.listed @ (1 << np.arange(nodes.listed.shape[1], dtype=np.uint64))
        null_bits = (is_categorical & null_goes_right).astype(np.uint64) << np.uint64(NULL_CODE)
        return Sweep(
            base=nodes.base,
            column=nodes.column[branches] + columns * ~(null_goes_right | is_categorical),
            split=nodes.split[branches],
            mask=masks[nodes.listing[branches]] | null_bits,
            slot=slots,
            child_slots=slot_of_node[children],
            child_values=nodes.value[children].astype(np.float32),
            ends=ends,
        )

    def margins(self, matrix: np.ndarray) -> np.ndarray:
        """Computes the log-odds of the rows of a matrix (n, columns)."""
        margins = np.full(len(matrix) + RUN_ROWS, self.base, np.float32)
        run = np.zeros((2 * matrix.shape[1], RUN_ROWS), np.float32)
        slots = np.zeros((self.slot.max() + 1, RUN_ROWS), np.float32)
        _sweep(self, np.require(matrix, np.float32, ["C", "W"]), run, slots, margins)
        return margins[: len(matrix)].astype(float)


@kernel
def _sweep(sweep: Sweep, matrix: np.ndarray, run: np.ndarray, slots: np.ndarray, margins: np.ndarray) -> None:
    rows, columns = matrix.shape
    for start in range(0, rows, RUN_ROWS):
        for row in range(min(RUN_ROWS, rows - start)):
            for column in range(columns):
                run[column, row] = matrix[start + row, column]
        for column in range(columns):
            with_nulls = run[column]
            filled = run[columns + column]
            for row in range(RUN_ROWS):
                filled[row] = np.float32(-np.inf) if np.isnan(with_nulls[row]) else with_nulls[row]
        totals = margins[start:]
        first = 0
        for end in sweep.ends:
            for branch in range(first, end):
                _evaluate(sweep, branch, run, slots)
            reached = slots[sweep.slot[end - 1]]
            for row in range(RUN_ROWS):
                totals[row] += reached[row]
            first = end


@inlined
def _evaluate(sweep: Sweep, branch: int, run: np.ndarray, slots: np.ndarray) -> None:
    """Fills a branch's slot with the value of the leaf that each row of the run would reach from it."""
    values = run[sweep.column[branch]]
    reached = slots[sweep.slot[branch]]
    left = slots[sweep.child_slots[branch, 0]]
    right = slots[sweep.child_slots[branch, 1]]
    left_value = sweep.child_values[branch, 0]
    right_value = sweep.child_values[branch, 1]
    split = sweep.split[branch]
    mask = sweep.mask[branch]
    if mask:
        for row in range(RUN_ROWS):
            code = np.float32(NULL_CODE) if np.isnan(values[row]) else min(values[row], np.float32(NULL_CODE - 1))
            if_left = left[row] + left_value
            if_right = right[row] + right_value
            reached[row] = if_right if (mask >> np.uint64(np.int32(code))) & np.uint64(1) else if_left
    else:
        for row in range(RUN_ROWS):
            if_left = left[row] + left_value
            if_right = right[row] + right_value
            reached[row] = if_left if values[row] < split else if_right
