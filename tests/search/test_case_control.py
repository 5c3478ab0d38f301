"""Tests the case-control draw, by which `auto` learns from all positives and some weighted negatives."""

import numpy as np
import pytest
from scipy import special
from sklearn.metrics import roc_auc_score

import brood_spark
from brood_spark.core.rows import Rows
from brood_spark.core.settings import validated
from brood_spark.search import case_control, choosing
from brood_spark.search.blending import HeldOut, enough_members
from brood_spark.search.case_control import CaseControl
from brood_spark.search.draws import Draw
from tests.data import blobs, payments
from tests.learners.test_models import dataset


@pytest.fixture(autouse=True)
def small_draws(monkeypatch):
    monkeypatch.setattr(case_control, "FEWEST_NEGATIVES", 1000)
    monkeypatch.setattr(choosing, "BAGGED_ROWS", 10)


def test_the_draw_favours_hard_negatives_and_its_weights_restore_the_table():
    X, y = blobs(60_000, share=0.01)
    data = dataset(X, y)
    drawn = Rows.concat(CaseControl.of(data, data.rows, validated()).dataset(data).rows.collect())
    negatives = drawn[drawn.label == 0]
    assert (drawn.label == 1).sum() == 600 and len(negatives) == pytest.approx(12 * 600, rel=0.05)
    assert negatives.x[:, 0].mean() > 0.3
    assert negatives.weight.sum() == pytest.approx(59_400, rel=0.05)
    assert np.average(negatives.x[:, 0], weights=negatives.weight) == pytest.approx(0, abs=0.05)
    assert CaseControl.of(data, data.rows, validated({"train.negatives_per_positive": 0})) is None


def test_a_model_of_the_draw_has_true_probabilities_on_both_engines(any_frame):
    table, later = payments(20_000), payments(20_000, 1)
    options = {"train": {"negatives_per_positive": 3, "trials": 2}, "xgboost": {"n_estimators": 30, "eta": 0.3}}
    model = brood_spark.train(any_frame(table), "label", **options)
    probability = model.predict(later).probability
    assert "plain XGBoost too, learnt from a weighted draw" in model.report["notes"][0]
    assert model.report["split"]["test"]["rows"] == 4000
    assert probability.mean() == pytest.approx(later.label.mean(), rel=0.1)
    assert roc_auc_score(later.label, probability) > 0.85
    np.testing.assert_allclose(
        brood_spark.train(table[::-1], "label", **options).predict(later).probability, probability
    )


def test_a_member_that_adds_nothing_is_left_out_and_one_that_does_is_kept():
    random = np.random.default_rng(0)
    first, second, noise = random.normal(size=(3, 20_000))
    positive = random.random(20_000) < special.expit(first + second)
    like_twins = np.array([first + second + 0.05 * noise, first + second - 0.05 * noise])
    assert enough_members(HeldOut(like_twins, positive, np.ones(20_000)), 2).sum() == 1
    halves = np.array([2 * first, 3 * noise, 2 * second])
    assert enough_members(HeldOut(halves, positive, np.ones(20_000)), 3).tolist() == [True, False, True]


def test_under_time_the_stored_model_of_a_draw_keeps_its_alert_budget_on_later_rows(any_frame):
    table, later = payments(30_000).assign(day=np.arange(30_000) / 300), payments(20_000, 1)
    options = {"negatives_per_positive": 3, "trials": 2, "alert_budget": 0.05}
    model = brood_spark.train(
        any_frame(table), "label", time="day", train=options, xgboost={"n_estimators": 30, "eta": 0.3}
    )
    scored = model.predict(later)
    assert model.report["refit"] and "weighted draw" in model.report["notes"][0]
    assert scored.prediction.mean() == pytest.approx(0.05, abs=0.012)
    assert scored.probability.mean() == pytest.approx(later.label.mean(), rel=0.15)


@pytest.mark.parametrize(
    ("counts", "rows", "kept"),
    [
        ([180_000, 20_000], 10_000, [9000, 1000]),
        ([100_000, 2000], 10_000, [9500, 500]),
        ([100_000, 60], 10_000, [9940, 60]),
        ([100_000, 2000], 600, [300, 300]),
        ([9000, 1000], 50_000, [9000, 1000]),
    ],
)
def test_a_round_of_the_race_keeps_the_class_ratio_while_that_leaves_enough_positives(counts, rows, kept):
    np.testing.assert_allclose(Draw.proportional(np.array(counts), rows, 0).rates * counts, kept)
