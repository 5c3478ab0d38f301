"""XGBoost's trees as one ONNX node."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypedDict

import numpy as np
import xgboost as xgb
from scipy import special

from brood_spark.errors import InputError
from brood_spark.scoring.onnx_graph import Value

BELOW = 1  # TreeEnsemble's modes
AMONG = 6
NO_CHILD = -1


class _Tree(TypedDict):
    """As in XGBoost's JSON, by node. A leaf's value is its split condition."""

    left_children: list[int]
    right_children: list[int]
    default_left: list[int]
    split_indices: list[int]
    split_conditions: list[float]
    categories_nodes: list[int]
    categories_segments: list[int]
    categories_sizes: list[int]
    categories: list[int]


@dataclass
class _Forest:
    """TreeEnsemble numbers its branches and its leaves apart."""

    roots: list[int] = field(default_factory=list)
    features: list[int] = field(default_factory=list)
    modes: list[int] = field(default_factory=list)
    splits: list[float] = field(default_factory=list)
    null_passes: list[int] = field(default_factory=list)
    passed: list[tuple[int, int]] = field(default_factory=list)  # whether it is a leaf, and its number
    failed: list[tuple[int, int]] = field(default_factory=list)
    members: list[float] = field(default_factory=list)  # each AMONG branch's categories, then a NaN
    leaves: list[float] = field(default_factory=list)

    def add(self, tree: _Tree, weight: float) -> None:
        """The tree has at least one split."""
        left = tree["left_children"]
        right = tree["right_children"]
        conditions = np.array(tree["split_conditions"], np.float32).tolist()
        spans = zip(tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"], strict=True)
        categories = {node: tree["categories"][start : start + size] for node, start, size in spans}
        first = len(self.features)
        self.roots.append(first)
        branches = [0]

        def place(node: int) -> tuple[int, int]:
            if left[node] == NO_CHILD:
                self.leaves.append(weight * conditions[node])
                return 1, len(self.leaves) - 1
            branches.append(node)
            return 0, first + len(branches) - 1

        for node in branches:  # grows as their children are placed
            # XGBoost sends a number below the split to the left, and a listed category to the right.
            listed = node in categories
            self.features.append(tree["split_indices"][node])
            self.modes.append(AMONG if listed else BELOW)
            self.splits.append(0 if listed else conditions[node])
            self.null_passes.append(int(bool(tree["default_left"][node]) != listed))
            self.passed.append(place(right[node] if listed else left[node]))
            self.failed.append(place(left[node] if listed else right[node]))
            if listed:
                self.members += [*categories[node], np.nan]

    def sums(self, matrix: Value) -> Value:
        passed_leaf, passed_number = zip(*self.passed, strict=True)
        failed_leaf, failed_number = zip(*self.failed, strict=True)
        memberships = {"membership_values": np.array(self.members, float)} if self.members else {}
        return matrix.then(
            "ai.onnx.ml.TreeEnsemble",
            n_targets=1,
            tree_roots=self.roots,
            nodes_featureids=self.features,
            nodes_modes=np.array(self.modes, np.uint8),
            nodes_splits=np.array(self.splits, float),
            nodes_missing_value_tracks_true=self.null_passes,
            nodes_trueleafs=passed_leaf,
            nodes_truenodeids=passed_number,
            nodes_falseleafs=failed_leaf,
            nodes_falsenodeids=failed_number,
            leaf_targetids=[0] * len(self.leaves),
            leaf_weights=np.array(self.leaves),
            **memberships,
        )


def tree_margins(booster: xgb.Booster, matrix: Value) -> Value:
    """(n, 1): the log-odds. The matrix holds doubles that are exact in single precision, and NaN for null."""
    learner = json.loads(booster.save_raw("json"))["learner"]
    stored = learner["gradient_booster"]
    if stored["name"] not in ("gbtree", "dart"):
        raise InputError(f"A model with xgboost.booster={stored['name']} cannot be exported. Train it with trees.")
    trees: Sequence[_Tree] = stored.get("gbtree", stored)["model"]["trees"]
    base_score = np.float32(learner["learner_model_param"]["base_score"].strip("[]"))
    constant = float(special.logit(float(base_score)))
    forest = _Forest()
    for tree, weight in zip(trees, stored.get("weight_drop", [1.0] * len(trees)), strict=True):
        if tree["left_children"][0] == NO_CHILD:
            constant += weight * tree["split_conditions"][0]
        else:
            forest.add(tree, weight)
    if not forest.roots:
        return matrix.columns([0]).then("IsNaN").choose(constant, constant)
    return forest.sums(matrix) + constant
