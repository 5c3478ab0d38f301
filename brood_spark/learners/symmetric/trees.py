"""A symmetric tree, and a list of them as an XGBoost model."""

import json
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import xgboost as xgb

from brood_spark.core.records import Json
from brood_spark.learners.trees.nodes import NO_CHILD
from brood_spark.learners.trees.predictor import Trees

NO_PARENT = 2**31 - 1


class SymmetricTree(NamedTuple):
    """A tree with one question for each level. A null, or a number below the level's cut, goes left."""

    columns: Sequence[int]  # for each level
    cuts: Sequence[float]
    values: np.ndarray  # (2^levels,): for each leaf, from the left
    covers: np.ndarray  # the weight of its training rows

    def leaves(self, matrix: np.ndarray) -> np.ndarray:
        return (matrix[:, self.columns] >= self.cuts) @ 2 ** np.arange(len(self.columns))[::-1]


def as_xgboost(trees: Sequence[SymmetricTree], columns: int) -> Trees:
    """Converts the trees to an XGBoost model, by putting them into an empty one that XGBoost writes."""
    params = {"objective": "binary:logistic", "base_score": 0.5, "nthread": 1}
    empty = xgb.train(params, xgb.DMatrix(np.zeros((1, columns)), [0], nthread=1), 0)
    document = json.loads(empty.save_raw("json"))
    model = document["learner"]["gradient_booster"]["model"]
    model["trees"] = [_stored(tree, number, columns) for number, tree in enumerate(trees)]
    model["tree_info"] = [0] * len(trees)
    model["iteration_indptr"] = list(range(len(trees) + 1))
    model["gbtree_model_param"]["num_trees"] = str(len(trees))
    return Trees(bytes(xgb.Booster(model_file=bytearray(json.dumps(document), "ascii")).save_raw("ubj")))


def _stored(tree: SymmetricTree, number: int, columns: int) -> Json:
    """Writes a tree in XGBoost's JSON. A branch that no training row reached becomes a leaf of value 0."""
    widths = 2 ** np.arange(len(tree.columns) + 1)
    covers = np.concatenate([tree.covers.reshape(width, -1).sum(axis=1) for width in widths])
    is_branch = (covers > 0) & (np.arange(len(covers)) < len(covers) - len(tree.values))
    branches = np.flatnonzero(is_branch)  # in a full tree, node i has the children 2i + 1 and 2i + 2
    kept = np.append(0, 2 * branches[:, None] + [1, 2])
    is_branch = is_branch[kept]
    left = 2 * np.cumsum(is_branch) - 1
    cuts = np.repeat([*tree.cuts, 0.0], widths)[kept]
    values = np.append(np.zeros(len(covers) - len(tree.values)), tree.values)[kept]
    size = len(kept)
    return {
        "id": number,
        "tree_param": {
            "num_nodes": str(size),
            "num_feature": str(columns),
            "num_deleted": "0",
            "size_leaf_vector": "1",
        },
        "parents": [NO_PARENT, *np.flatnonzero(is_branch).repeat(2).tolist()],
        "left_children": np.where(is_branch, left, NO_CHILD).tolist(),
        "right_children": np.where(is_branch, left + 1, NO_CHILD).tolist(),
        "split_indices": (np.repeat([*tree.columns, 0], widths)[kept] * is_branch).tolist(),
        "split_conditions": np.where(is_branch, cuts, values).tolist(),
        "split_type": [0] * size,
        "default_left": [1] * size,
        "base_weights": values.tolist(),
        "loss_changes": [0.0] * size,
        "sum_hessian": covers[kept].tolist(),
        "categories": [],
        "categories_nodes": [],
        "categories_segments": [],
        "categories_sizes": [],
    }
