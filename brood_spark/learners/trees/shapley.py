"""Exact TreeSHAP values, several times as fast as XGBoost gives them.

What a leaf adds to each column depends only on the row's turns at the branches above it. A path of d branches allows
2^d patterns of turns, so the values are worked out once for each pattern, and the rows look them up.
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from brood_spark.core.threads import in_threads, slices
from brood_spark.learners.trees.nodes import Nodes

ROWS = 4096  # that share the tables
PARENTS = 64  # in one table, which should stay in the processor's cache
LEAST_SHARE = 1e-30  # of a branch's cover that goes to one child; 0 would be divided by


@dataclass(frozen=True)
class LeafParents:
    """Branches of one depth that have a leaf for a child. Both children are looked up by the same turns."""

    paths: np.ndarray  # (parents, depth): the branches from the root to the parent itself
    turns: np.ndarray  # (parents, 2, depth): whether the way to the left and to the right child goes right there
    values: np.ndarray  # (parents, 2): the children's, 0 for one that is no leaf
    columns: np.ndarray  # (parents, depth)
    owns: np.ndarray  # (parents, 1, depth, depth): the first step on a column stands for all steps on it
    shares: np.ndarray  # (parents, 2, depth): of the training rows, those that take the turns that a step stands for

    @staticmethod
    def of(nodes: Nodes, paths: np.ndarray) -> "LeafParents":
        children = nodes.children[paths[:, -1]]
        following = np.stack([np.column_stack([paths[:, 1:], child]) for child in children.T], axis=1)
        columns = nodes.column[paths]
        first_steps = (columns[:, :, None] == columns[:, None, :]).argmax(axis=2)
        owns = first_steps[:, None, None, :] == np.arange(paths.shape[1])[:, None]
        step_shares = nodes.cover[following] / np.maximum(nodes.cover[paths], LEAST_SHARE)[:, None]
        shares = np.where(owns, step_shares[:, :, None], 1.0).prod(axis=3).clip(min=LEAST_SHARE)
        turns = following == nodes.children[paths, 1][:, None]
        return LeafParents(paths, turns, nodes.value[children], columns, owns, shares)

    @property
    def mean(self) -> float:
        """The mean of what these leaves add to the training rows' margins."""
        return float((self.values * self.shares.prod(axis=2)).sum())

    def contributions(self, taken: np.ndarray) -> np.ndarray:
        """Computes each step's SHAP value (parents, depth, m) for the m patterns `taken` (parents or 1, depth, m).

        Let o be 1 if a row takes the leaf's turns on a column and else 0, and z the share of training rows that do.
        Column i gets value · (oᵢ - zᵢ) · ∫₀¹ Πⱼ≠ᵢ (t·oⱼ + (1 - t)·zⱼ) dt, which is Owen's form of the Shapley value.
        The integrand is a polynomial, so Gauss's quadrature is exact.
        """
        strays = taken[:, None] != self.turns[..., None]
        follows = self.owns.astype(np.float32) @ strays.astype(np.float32) == 0
        shares = self.shares[..., None]
        gaps = follows - shares
        integral = np.zeros(gaps.shape)
        for point, weight in zip(*_quadrature(self.paths.shape[1]), strict=True):
            factors = shares + point * gaps
            integral += weight * factors.prod(axis=2, keepdims=True) / factors
        return (self.values[..., None, None] * gaps * integral).sum(axis=1)

    def add_to(self, total: np.ndarray, taken: np.ndarray) -> None:
        """Adds to `total` (columns, n) for rows that take the turns `taken` (parents, depth, n)."""
        parents, depth, rows = taken.shape
        patterns, chosen = _patterns(taken)
        used, places = np.unique(self.columns, return_inverse=True)
        places = places.reshape(parents, depth)
        by_step = self.contributions(patterns)
        table = np.zeros((parents, patterns.shape[2], len(used)))
        for step in range(depth):
            table[np.arange(parents), :, places[:, step]] += by_step[:, step]
        entries = chosen.T + np.arange(parents, dtype=np.int32) * patterns.shape[2]
        starts = np.arange(rows + 1, dtype=np.int32) * parents
        picks = sparse.csr_array((np.ones(entries.size), entries.ravel(), starts), (rows, table[..., 0].size))
        total[used] += (picks @ table.reshape(-1, len(used))).T


@functools.cache
def _quadrature(depth: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns points in (0, 1) and their weights, exact for a polynomial of a degree below `depth`."""
    return special.roots_sh_legendre((depth + 1) // 2)


def _patterns(taken: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lists all patterns of turns, or the rows' own if those are fewer, and numbers each row's, (parents, n)."""
    parents, depth, rows = taken.shape
    if rows <= 2**depth:
        return taken, np.broadcast_to(np.arange(rows, dtype=np.int32), (parents, rows))
    numbers = np.zeros((parents, rows), np.uint16)
    for step in reversed(range(depth)):
        numbers += numbers + taken[:, step]
    return all_patterns(depth), numbers


def all_patterns(depth: int) -> np.ndarray:
    """Lists every pattern of turns, (1, depth, 2^depth). Bit i of a pattern's number is its turn at step i."""
    return (np.arange(2**depth) >> np.arange(depth)[None, :, None]) % 2 == 1


def _leaf_parents(nodes: Nodes) -> Iterator[LeafParents]:
    for paths in nodes.paths():
        ending = paths[nodes.is_leaf(nodes.children[paths[:, -1]]).any(axis=1)]
        for part in slices(len(ending), PARENTS):
            yield LeafParents.of(nodes, ending[part])


class TreeShap:
    """The SHAP values of some trees. A row's values do not depend on the rows that come with it."""

    def __init__(self, nodes: Nodes) -> None:
        self.nodes = nodes
        self.parents = list(_leaf_parents(nodes))
        self.base = nodes.constant + sum(parents.mean for parents in self.parents)

    def contributions(self, matrix: np.ndarray) -> np.ndarray:
        """Computes the values, (n, columns + 1), with the base value last."""
        parts = in_threads(lambda part: self._of_columns(matrix[part]), slices(len(matrix), ROWS))
        return np.column_stack([np.concatenate(parts), np.full(len(matrix), self.base)])

    def _of_columns(self, matrix: np.ndarray) -> np.ndarray:
        columns = np.ascontiguousarray(matrix.T, np.float32)
        total = np.zeros(columns.shape)
        for parents in self.parents:
            branches, places = np.unique(parents.paths, return_inverse=True)
            parents.add_to(total, self.nodes.goes_right(branches, columns)[places.reshape(parents.paths.shape)])
        return total.T
