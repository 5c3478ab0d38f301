"""Our walk of the trees, and our TreeSHAP, against XGBoost's own."""

import numpy as np
import pytest
import xgboost as xgb

from brood_spark.learners.trees import predictor, row_shapley, shapley
from brood_spark.learners.trees.nodes import Nodes
from brood_spark.learners.trees.predictor import Trees
from brood_spark.learners.trees.sweep import Sweep

RANDOM = np.random.default_rng(0)
MATRIX = np.column_stack([RANDOM.normal(size=(1500, 3)), RANDOM.integers(0, 9, (1500, 2))]).astype("f4")
LABEL = RANDOM.random(1500) < 0.1 + 0.5 * (MATRIX[:, 0] * MATRIX[:, 1] > 0.3) + 0.3 * (MATRIX[:, 4] % 3 == 0)
MATRIX[RANDOM.random(MATRIX.shape) < 0.1] = np.nan
DATA = xgb.DMatrix(MATRIX, LABEL, feature_types=[*"qqqqc"], enable_categorical=True)


def trees_of(**params):
    return Trees(bytes(xgb.train({"objective": "binary:logistic", "nthread": 1, **params}, DATA, 6).save_raw("ubj")))


kinds_of_trees = pytest.mark.parametrize(
    "params",
    [
        {"max_depth": 1},
        {"max_depth": 6},
        {"max_depth": 0, "max_leaves": 200, "grow_policy": "lossguide", "min_child_weight": 0},
        {"max_depth": 4, "num_parallel_tree": 3, "subsample": 0.5, "max_cat_to_onehot": 16},
        {"max_depth": 4, "booster": "dart", "rate_drop": 0.5},
        {"gamma": 12},
        {"gamma": 1e9},
    ],
    ids=str,
)


@kinds_of_trees
def test_a_walked_row_gets_xgboosts_margin(params):
    trees = trees_of(**params)
    rows = np.vstack([MATRIX[:200], [[0, 0, 0, 0, 40]]]).astype("f4")
    walked = [trees.margins_of_one(row[None])[0] for row in rows]
    np.testing.assert_allclose(walked, trees.margins(rows), rtol=0, atol=1e-6 if "booster" in params else 0)


@kinds_of_trees
def test_many_rows_get_xgboosts_very_bits(params, monkeypatch):
    monkeypatch.setattr(predictor, "SWEPT_ROWS", 0)
    trees = trees_of(**params)
    rows = np.vstack([MATRIX, MATRIX, [[3e37, -3e37, 0, 0, 40], [0, 0, 0, 0, 900]]]).astype("f4")
    expected = trees.booster.inplace_predict(rows, predict_type="margin")
    np.testing.assert_array_equal(trees.margins(rows), expected)
    if "booster" not in params and "max_leaves" not in params:
        np.testing.assert_array_equal(Sweep.of(Nodes.of(trees.booster), 5).margins(rows), expected)


def test_a_sweep_that_disagrees_with_xgboost_is_not_used(monkeypatch):
    monkeypatch.setattr(predictor, "SWEPT_ROWS", 0)
    monkeypatch.setattr(Sweep, "margins", lambda self, matrix: np.zeros(len(matrix)))
    trees = trees_of(max_depth=3)
    np.testing.assert_array_equal(trees.margins(MATRIX), trees.booster.predict(DATA, output_margin=True))


@kinds_of_trees
def test_the_values_are_xgboosts(params):
    trees = trees_of(**params)
    found = trees.contributions(MATRIX)
    np.testing.assert_allclose(found, trees.booster.predict(DATA, pred_contribs=True), atol=2e-5)
    np.testing.assert_allclose(found.sum(axis=1), trees.margins(MATRIX), atol=1e-5)


@kinds_of_trees
@pytest.mark.parametrize("table_values", [0, 100_000])
def test_one_rows_values_are_xgboosts_with_tables_or_without(params, table_values, monkeypatch):
    monkeypatch.setattr(row_shapley, "TABLE_VALUES", table_values)
    trees = trees_of(**params)
    one_by_one = np.vstack([trees.contributions_of_one(row[None]) for row in MATRIX[:20]])
    np.testing.assert_allclose(one_by_one, trees.booster.predict(DATA, pred_contribs=True)[:20], atol=2e-5)


@pytest.mark.parametrize("rows", [1, 7, 40])
def test_a_rows_values_do_not_depend_on_its_batch(monkeypatch, rows):
    trees = trees_of(max_depth=7)
    together = trees.contributions(MATRIX)
    monkeypatch.setattr(shapley, "ROWS", rows)
    np.testing.assert_array_equal(trees.contributions(MATRIX[:90]), together[:90])
