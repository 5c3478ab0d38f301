"""XGBoost's trees as plain arrays, for what XGBoost does not do with them, or does slowly."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
import xgboost as xgb

from brood_spark.core.records import Json

NO_CHILD = -1


class _Tree(TypedDict):
    """A tree as in XGBoost's JSON, by node. A leaf's value is its split condition."""

    left_children: list[int]
    right_children: list[int]
    default_left: list[int]
    split_indices: list[int]
    split_conditions: list[float]
    sum_hessian: list[float]
    categories_nodes: list[int]
    categories_segments: list[int]
    categories_sizes: list[int]
    categories: list[int]


@dataclass(frozen=True)
class Nodes:
    """The nodes of all trees, numbered through. A number below the split goes left, a listed category right."""

    roots: np.ndarray
    base: np.float32  # the margin before any tree
    children: np.ndarray  # (nodes, 2): the left and the right one, or NO_CHILD
    column: np.ndarray
    split: np.ndarray  # float32
    null_goes_right: np.ndarray
    listing: np.ndarray  # a categorical branch's row in `listed`, and 0 for any other node
    listed: np.ndarray  # (1 + categorical branches, codes + 1): whether the code goes right; the last one never does
    value: np.ndarray  # of a leaf; 0 for a branch
    cover: np.ndarray  # the weight of the training rows that reached the node; XGBoost weighs by the Hessian

    @staticmethod
    def of(booster: xgb.Booster) -> "Nodes":
        learner = json.loads(booster.save_raw("json"))["learner"]
        stored = learner["gradient_booster"]
        trees: Sequence[_Tree] = stored.get("gbtree", stored)["model"]["trees"]
        sizes = [len(tree["left_children"]) for tree in trees]
        roots = np.cumsum(sizes) - sizes
        left = np.concatenate([tree["left_children"] for tree in trees])
        right = np.concatenate([tree["right_children"] for tree in trees])
        is_leaf = left == NO_CHILD
        split = np.concatenate([tree["split_conditions"] for tree in trees]).astype(np.float32)
        tree_weights = _tree_weights(stored, len(trees))
        value = np.where(is_leaf, split * tree_weights.repeat(sizes), 0.0)
        base_score = np.float32(learner["learner_model_param"]["base_score"].strip("[]"))
        listing, listed = _categories(trees, roots.tolist(), len(split))
        return Nodes(
            roots=roots,
            base=np.float32(-math.log(np.float32(1) / base_score - np.float32(1))),  # rounded as XGBoost rounds it
            children=np.where(is_leaf, NO_CHILD, np.stack([left, right]) + roots.repeat(sizes)).T,
            column=np.where(is_leaf, 0, np.concatenate([tree["split_indices"] for tree in trees])),
            split=split,
            null_goes_right=np.concatenate([tree["default_left"] for tree in trees]) == 0,
            listing=listing,
            listed=listed,
            value=value,
            cover=np.concatenate([tree["sum_hessian"] for tree in trees]),
        )

    def is_leaf(self, nodes: np.ndarray | int) -> np.ndarray:
        return self.children[nodes, 0] == NO_CHILD

    @property
    def branching_roots(self) -> np.ndarray:
        return self.roots[~self.is_leaf(self.roots)]

    @property
    def constant(self) -> float:
        """The sum of the base margin and of the trees that are a single leaf."""
        return float(self.base + self.value[self.roots].sum())

    def paths(self) -> Iterator[np.ndarray]:
        """Yields, for each depth, the paths (branches, depth) from the roots to the branches that lie so deep."""
        paths = self.branching_roots[:, None]
        while len(paths):
            yield paths
            children = self.children[paths[:, -1]].ravel()
            paths = np.column_stack([paths.repeat(2, axis=0), children])[~self.is_leaf(children)]

    def goes_right(self, branches: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Tells which rows go right at each branch, (branches, n). The rows are float32 `columns` (columns, n)."""
        values = columns[self.column[branches]]
        right = values >= self.split[branches, None]
        if len(self.listed) > 1:
            listing = self.listing[branches]
            categorical = listing > 0
            codes = np.fmin(values[categorical], self.listed.shape[1] - 1).astype(int)  # a null gets the last
            right[categorical] = self.listed[listing[categorical, None], codes]
        return right | (np.isnan(values) & self.null_goes_right[branches, None])


def _tree_weights(booster: Json, count: int) -> np.ndarray:
    """Reads the weights that dart gives its trees. XGBoost 3.4 moved them into the booster's `model`."""
    for holder in (booster, booster.get("model", {})):
        if "weight_drop" in holder:
            return np.array(holder["weight_drop"], float)
    if booster["name"] != "gbtree":
        raise KeyError(f"weight_drop, of a {booster['name']} booster")
    return np.ones(count)


def _categories(trees: Sequence[_Tree], roots: Sequence[int], nodes: int) -> tuple[np.ndarray, np.ndarray]:
    """Builds `Nodes.listing` and `Nodes.listed`."""
    codes = {}
    for tree, root in zip(trees, roots, strict=True):
        spans = zip(tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"], strict=True)
        for node, start, size in spans:
            codes[root + node] = tree["categories"][start : start + size]
    highest = max((code for tree in trees for code in tree["categories"]), default=0)
    listing = np.zeros(nodes, int)
    listed = np.zeros((1 + len(codes), highest + 2), bool)
    for row, (node, going_right) in enumerate(codes.items(), 1):
        listing[node] = row
        listed[row, going_right] = True
    return listing, listed
