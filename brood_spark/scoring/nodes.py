"""XGBoost's trees as plain arrays, for what XGBoost does not do with them, or does slowly."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
import xgboost as xgb
from scipy import special

NO_CHILD = -1


class _Tree(TypedDict):
    """As in XGBoost's JSON, by node. A leaf's value is its split condition."""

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
    """Of all trees, numbered through. A number below the split goes left, and a listed category goes right."""

    roots: np.ndarray  # of the trees that have a split
    constant: float  # the margin that is left without those trees
    children: np.ndarray  # (nodes, 2): the left and the right one, or NO_CHILD
    column: np.ndarray
    split: np.ndarray  # float32
    null_goes_right: np.ndarray
    categories: Mapping[int, Sequence[int]]  # by node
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
        tree_weights = np.array(stored.get("weight_drop", [1.0] * len(trees)), float)
        value = np.where(is_leaf, split * tree_weights.repeat(sizes), 0.0)
        base_score = np.float32(learner["learner_model_param"]["base_score"].strip("[]"))
        return Nodes(
            roots=roots[~is_leaf[roots]],
            constant=float(special.logit(float(base_score)) + value[roots].sum()),
            children=np.where(is_leaf, NO_CHILD, np.stack([left, right]) + roots.repeat(sizes)).T,
            column=np.concatenate([tree["split_indices"] for tree in trees]),
            split=split,
            null_goes_right=np.concatenate([tree["default_left"] for tree in trees]) == 0,
            categories=_categories(trees, roots.tolist()),
            value=value,
            cover=np.concatenate([tree["sum_hessian"] for tree in trees]),
        )

    def is_leaf(self, nodes: np.ndarray | int) -> np.ndarray:
        return self.children[nodes, 0] == NO_CHILD

    def goes_right(self, branches: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """(branches, n), for rows given as float32 `columns` (columns, n)."""
        values = columns[self.column[branches]]
        right = values >= self.split[branches, None]
        for place, branch in enumerate(branches.tolist()):
            if branch in self.categories:
                right[place] = np.isin(values[place], self.categories[branch])
        return right | (np.isnan(values) & self.null_goes_right[branches, None])


def _categories(trees: Sequence[_Tree], roots: Sequence[int]) -> dict[int, list[int]]:
    listed = {}
    for tree, root in zip(trees, roots, strict=True):
        spans = zip(tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"], strict=True)
        for node, start, size in spans:
            listed[root + node] = tree["categories"][start : start + size]
    return listed
