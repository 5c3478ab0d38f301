"""XGBoost's trees as one ONNX node."""

from dataclasses import dataclass, field

import numpy as np

from brood_spark.inputs.graph_values import Value
from brood_spark.learners.trees.nodes import Nodes

BELOW = 1  # TreeEnsemble's modes
AMONG = 6


@dataclass
class _Forest:
    """The attributes of a TreeEnsemble node, which numbers its branches and its leaves apart."""

    roots: list[int] = field(default_factory=list)
    features: list[int] = field(default_factory=list)
    modes: list[int] = field(default_factory=list)
    splits: list[float] = field(default_factory=list)
    null_passes: list[int] = field(default_factory=list)
    passed: list[tuple[int, int]] = field(default_factory=list)  # whether it is a leaf, and its number
    failed: list[tuple[int, int]] = field(default_factory=list)
    members: list[float] = field(default_factory=list)  # each AMONG branch's categories, then a NaN
    leaves: list[float] = field(default_factory=list)

    def add(self, nodes: Nodes, root: int) -> None:
        first = len(self.features)
        self.roots.append(first)
        branches = [root]

        def place(node: int) -> tuple[int, int]:
            if nodes.is_leaf(node):
                self.leaves.append(float(nodes.value[node]))
                return 1, len(self.leaves) - 1
            branches.append(node)
            return 0, first + len(branches) - 1

        for node in branches:  # grows as their children are placed
            listed = bool(nodes.listing[node])
            left, right = nodes.children[node].tolist()
            self.features.append(int(nodes.column[node]))
            self.modes.append(AMONG if listed else BELOW)
            self.splits.append(0 if listed else float(nodes.split[node]))
            self.null_passes.append(int(nodes.null_goes_right[node] == listed))
            self.passed.append(place(right if listed else left))
            self.failed.append(place(left if listed else right))
            if listed:
                self.members += [*np.flatnonzero(nodes.listed[nodes.listing[node]]), np.nan]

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


def margins_in_graph(nodes: Nodes, matrix: Value) -> Value:
    """Computes the log-odds, (n, 1). The matrix holds doubles that are exact in single precision, and NaN for null."""
    # onnxruntime 1.21 to 1.23 take a root for a leaf if its leaf child and its branch child have the same number.
    # So the leaves are numbered after all branches, behind some that nothing leads to.
    forest = _Forest(leaves=[0.0] * int(np.count_nonzero(~nodes.is_leaf(np.arange(len(nodes.children))))))
    for root in nodes.branching_roots.tolist():
        forest.add(nodes, root)
    if not forest.roots:
        return matrix.columns([0]).then("IsNaN").choose(nodes.constant, nodes.constant)
    return forest.sums(matrix) + nodes.constant
