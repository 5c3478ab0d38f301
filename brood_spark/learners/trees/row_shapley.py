"""TreeSHAP values for one row at a time, from tables that are worked out once and kept."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from brood_spark.learners.trees.shapley import LeafParents, TreeShap, all_patterns

TABLE_VALUES = 8_000_000  # for one member. Deeper leaves than fit are worked out for each row


@dataclass(frozen=True)
class _Depth:
    """The leaf parents of one depth."""

    parents: LeafParents
    branches: np.ndarray  # (parents, depth): their paths, as places among all branches
    table: np.ndarray | None  # (parents × patterns, depth): each step's value

    @staticmethod
    def of(parts: Sequence[LeafParents], branches: np.ndarray, tabled: bool) -> "_Depth":
        parents = LeafParents(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))
        depth = parents.paths.shape[1]
        table = None
        if tabled:
            by_pattern = [part.contributions(all_patterns(depth)).swapaxes(1, 2) for part in parts]
            table = np.concatenate(by_pattern).reshape(-1, depth)
        return _Depth(parents, np.searchsorted(branches, parents.paths), table)

    def by_step(self, goes_right: np.ndarray) -> np.ndarray:
        """Gives each step's value (parents, depth), for a row that takes these turns at all branches."""
        taken = goes_right[self.branches]
        if self.table is None:
            return self.parents.contributions(taken[..., None])
        parents, depth = taken.shape
        patterns = (taken @ 2.0 ** np.arange(depth)).astype(int)
        return self.table.take(patterns + (np.arange(parents) << depth), axis=0)


class RowShap:
    """It gives the values of `TreeShap`, whose tables pay only for a batch."""

    def __init__(self, batch: TreeShap) -> None:
        self.nodes = batch.nodes
        self.base = batch.base
        self.branches = np.flatnonzero(~self.nodes.is_leaf(np.arange(len(self.nodes.column))))
        self.depths = []
        values = 0
        for depth, group in itertools.groupby(batch.parents, lambda parents: parents.paths.shape[1]):
            parts = list(group)
            values += sum(part.paths.size for part in parts) << depth
            self.depths.append(_Depth.of(parts, self.branches, values <= TABLE_VALUES))

    def contributions(self, row: np.ndarray) -> np.ndarray:
        """Computes the values of one row (columns,), with the base value last."""
        goes_right = self.nodes.goes_right(self.branches, row.astype(np.float32)[:, None])[:, 0]
        total = np.zeros(len(row))
        for depth in self.depths:
            total += np.bincount(depth.parents.columns.ravel(), depth.by_step(goes_right).ravel(), len(row))
        return np.append(total, self.base)
