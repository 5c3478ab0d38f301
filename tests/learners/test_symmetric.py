"""Symmetric trees: the search for a split, the boosting, and their copy in XGBoost."""

import numpy as np
import pytest
import xgboost as xgb
from scipy import special

from brood_spark.learners.examples import Examples
from brood_spark.learners.symmetric.boosting import SymmetricBooster
from brood_spark.learners.symmetric.kernels import split_scores
from brood_spark.learners.symmetric.trees import as_xgboost

BOOSTER = SymmetricBooster(rounds=40, rate=0.2, patience=0, seed=0)


def examples(matrix, target, weight=1.0):
    rows = len(matrix)
    weights = np.full(rows, weight, "f4")
    return Examples(np.asarray(matrix, "f4"), np.asarray(target, "f4"), weights, np.zeros(rows, "i1"), np.arange(rows))


def fitted(train, booster=BOOSTER):
    columns = train.matrix.shape[1]
    return as_xgboost(booster.fit(train, Examples.none(columns)), columns)


def test_a_split_scores_what_the_leaves_that_it_makes_add_up_to():
    random = np.random.default_rng(0)
    cut_counts = np.array([7, 1, 4])
    bins = random.integers(0, cut_counts[:, None] + 1, (3, 60)).astype(np.uint8)
    residuals = random.normal(size=60)
    weights = random.random(60).astype("f4")
    leaves = random.choice([0, 1, 3], 60).astype(np.uint8)
    offered = np.array([2, 0])
    scores = np.full((2, 7), -np.inf)
    split_scores(bins, cut_counts, offered, residuals, weights, leaves, 3.0, np.full((4, 8, 2), np.nan), scores)

    expected = np.full((2, 7), -np.inf)
    for place, column in enumerate(offered):
        for cut in range(cut_counts[column]):
            made = 2 * leaves + (bins[column] > cut)
            parts = [made == leaf for leaf in np.unique(made)]
            expected[place, cut] = np.sqrt(
                sum(residuals[part].sum() ** 2 / (weights[part].sum() + 3) for part in parts)
            )
    np.testing.assert_allclose(scores, expected, rtol=1e-6)


def test_xgboost_scores_and_explains_the_trees_as_they_were_grown():
    random = np.random.default_rng(1)
    matrix = np.column_stack([random.lognormal(0, 9, (900, 2)), random.integers(-2, 2, (900, 2)), np.ones(900)])
    matrix[random.random(matrix.shape) < 0.1] = np.nan
    train = examples(matrix[:600], random.random(600) < 0.1)
    trees = BOOSTER.fit(train, Examples.none(5))
    copy = as_xgboost(trees, 5)
    on_the_cuts = np.repeat([cut for tree in trees for cut in tree.cuts], 5).reshape(-1, 5)
    rows = np.vstack([matrix, on_the_cuts]).astype("f4")
    assert any((tree.covers == 0).any() for tree in trees)
    np.testing.assert_allclose(copy.margins(rows), sum(tree.values[tree.leaves(rows)] for tree in trees), atol=1e-5)
    np.testing.assert_allclose(
        copy.contributions(rows), copy.booster.predict(xgb.DMatrix(rows), pred_contribs=True), atol=1e-4
    )
    for tree in trees:
        np.testing.assert_array_equal(np.bincount(tree.leaves(train.matrix), minlength=64), tree.covers)


def test_the_probabilities_reach_each_cells_weighted_share():
    """The cells are those of two columns that say nothing alone, and a null is a value of its own."""
    cells = np.array([[0, 1], [0, np.nan], [5, 1], [5, np.nan]])
    shares = np.array([0.02, 0.6, 0.6, 0.02])
    positive = np.tile([1, 0], 400)
    weight = np.where(positive, shares.repeat(200), 1 - shares.repeat(200))
    trees = fitted(examples(cells.repeat(200, axis=0), positive, weight), SymmetricBooster(80, 0.3, 0, 0))
    np.testing.assert_allclose(special.expit(trees.margins(cells.astype("f4"))), shares, atol=1e-3)


def test_a_table_without_a_split_gets_the_positive_share():
    train = examples(np.tile([3, np.nan], (200, 1)), np.arange(200) < 20)
    np.testing.assert_allclose(special.expit(fitted(train).margins(train.matrix)), 0.1, atol=1e-3)


def test_early_stopping_keeps_the_trees_up_to_the_least_validation_loss():
    random = np.random.default_rng(2)
    train, valid = (examples(random.normal(size=(400, 4)), random.random(400) < 0.2) for _ in range(2))
    every = BOOSTER.fit(train, valid)
    margins = np.cumsum([tree.values[tree.leaves(valid.matrix)] for tree in every], axis=0)
    losses = -np.log(special.expit(np.where(valid.target, margins, -margins))).sum(axis=1)
    assert len(every) == 40 > len(SymmetricBooster(40, 0.2, 10, 0).fit(train, valid)) == losses.argmin() + 1


@pytest.mark.parametrize(("deadline", "rounds"), [(1.0, 1), (None, 5)])
def test_no_round_but_the_first_starts_after_the_deadline(deadline, rounds):
    booster = SymmetricBooster(5, 0.2, 0, 0, deadline)
    assert len(booster.fit(examples(np.eye(4), [0, 0, 0, 1]), Examples.none(4))) == rounds
