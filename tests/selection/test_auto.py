"""`auto`: bags on small tables, a race on large ones, and the derived columns."""

import numpy as np
import pandas as pd
import pytest
from brood_spark.search.recipes import Entry

import brood_spark
from brood_spark.core.settings import validated
from brood_spark.learners.constraints import Constraints
from brood_spark.model.storage import files_of
from brood_spark.search import choosing, racing, recipes
from brood_spark.search.trials import Runner
from tests.data import blobs, payments
from tests.learners.test_models import dataset

QUICK = {"n_estimators": 20, "learning_rate": 0.3}


def test_auto_keeps_to_its_budget_and_to_what_the_user_set():
    settings = validated({"features.encoding": "woe", "xgboost.eta": 0.3, "brood.c_ood_1": 7})
    trials = recipes.trials_for(recipes.SMALL, dataset(*blobs()), settings, Constraints({}))
    chosen = [trial.recipe.settings for trial in trials if trial.recipe.learner == "xgboost"]
    assert {(s.features.encoding, s.xgboost["learning_rate"], s.brood.c_ood_1) for s in chosen} == {("woe", 0.3, 7)}
    assert (
        len(recipes.trials_for(recipes.SMALL, dataset(*blobs()), validated({"train.trials": 2}), Constraints({}))) == 2
    )


@pytest.mark.parametrize(
    ("given", "signs", "tried"),
    [
        ({}, {}, True),
        ({"xgboost.eta": 0.3, "xgboost.n_estimators": 9}, {}, True),
        ({"xgboost.max_depth": 2}, {}, False),
        ({"xgboost.interaction_constraints": [[0], [1]]}, {}, False),
        ({}, {0: 1}, False),
    ],
)
def test_symmetric_trees_are_left_out_where_they_would_ignore_a_setting(given, signs, tried):
    trials = recipes.trials_for(recipes.SMALL, dataset(*blobs()), validated(given), Constraints(signs))
    assert any(trial.recipe.learner == "symmetric" for trial in trials) == tried


@pytest.mark.parametrize("rounds", [3, 30])
def test_refitted_symmetric_trees_give_the_positive_share_after_any_number_of_rounds(monkeypatch, rounds):
    monkeypatch.setattr("brood_spark.search.bags.SMALL", [Entry("symmetric")])
    table = payments().select_dtypes("number")  # a level's weight of evidence is another in training than in scoring
    options = {"train": {"calibrate": False}, "guard": {"enabled": False}, "xgboost": {"n_estimators": rounds}}
    model = brood_spark.train(table, "label", **options)
    assert model.predict(table).probability.mean() == pytest.approx(table.label.mean(), rel=1e-4)


def test_a_price_that_is_unusual_for_its_product_is_found():
    """Neither the value nor the quantity is unusual by itself."""
    random = np.random.default_rng(0)
    product, label = random.integers(0, 150, 4000), random.random(4000) < 0.05
    quantity = random.lognormal(random.normal(3, 1, 150)[product], 1)
    price = random.lognormal(random.normal(2, 1.5, 150)[product] + label * random.choice([-1, 1], 4000), 0.1)
    table = pd.DataFrame(
        {"product": product.astype(str) + "p", "quantity": quantity, "value": quantity * price, "label": label}
    )
    model = brood_spark.train(table, "label", train={"trials": 1}, xgboost=QUICK)
    assert model.report["metrics"]["test"]["ap"] > 0.9 > 0.3 > model.report["baseline"]["test"]["ap"]
    assert list(model.explain(table[:5])) == ["quantity", "value", "product", "_base", "_guard"]


def test_the_refit_grows_more_trees_than_the_folds_and_no_more_than_allowed():
    def rounds(refit, **xgboost):
        options = {"train": {"trials": 1, "refit": refit}, "guard": {"enabled": False}, "xgboost": xgboost}
        members = brood_spark.train(payments(), "label", **options).model.ensemble.members
        return np.mean([member.learner.booster.num_boosted_rounds() for member in members])

    assert rounds(True, learning_rate=0.3) == round(1.5 * rounds(False, learning_rate=0.3))
    assert rounds(True, n_estimators=5) == 5


def test_plain_xgboost_stands_in_when_no_trial_can_run(monkeypatch):
    monkeypatch.setattr("brood_spark.search.bags.SMALL", [Entry("shallow", {"features.encoding": "paper"})])
    table = pd.DataFrame({"x": np.arange(4000) // 4 * 0.5, "label": [0, 0, 0, 1] * 1000})
    report = brood_spark.train(table, "label", xgboost=QUICK, guard={"enabled": False}).report
    assert report["metrics"]["test"]["ap"] == report["baseline"]["test"]["ap"]
    assert "information value" in report["notes"][0]


@pytest.mark.parametrize("bagged_rows", [10**6, 10])
def test_a_time_limit_that_has_passed_leaves_plain_xgboost(monkeypatch, bagged_rows):
    monkeypatch.setattr(choosing, "BAGGED_ROWS", bagged_rows)
    report = brood_spark.train(payments(), "label", train={"time_limit": 1e-9}, xgboost=QUICK).report
    assert [trial["choices"]["trees"] for trial in report["trials"] if trial["chosen"]] == ["plain"]


def test_the_gain_is_split_between_resampling_and_the_rest(monkeypatch):
    entries = [Entry("linear"), Entry("shallow", {"method": "rose"})]
    reports = []
    for tried in (entries, entries[:1]):
        monkeypatch.setattr("brood_spark.search.bags.SMALL", tried)
        table = payments().assign(amount=lambda table: (table.amount * 7) % 300)
        reports.append(brood_spark.train(table, "label", xgboost=QUICK, train={"refit": False}).report)
    both, linear = (report["metrics"]["test"]["ap"] for report in reports)
    assert both != linear
    assert reports[0]["gain"] == pytest.approx(
        {"resampling": both - linear, "rest": linear - reports[0]["baseline"]["test"]["ap"]}
    )


def test_a_race_on_draws_gives_true_probabilities_under_any_row_order(monkeypatch):
    monkeypatch.setattr(choosing, "BAGGED_ROWS", 10)
    monkeypatch.setattr(racing, "SEARCH_VALUES", 12_000)
    table = payments(12_000)
    one, other = (
        brood_spark.train(rows, "label", train={"max_rows": 4000}, xgboost=QUICK) for rows in (table, table[::-1])
    )
    assert files_of(one.model) == files_of(other.model)
    assert "a draw" in one.report["notes"][0]
    assert one.predict(payments(seed=1)).probability.mean() == pytest.approx(table.label.mean(), rel=0.15)
    assert one.report["metrics"]["test"]["roc_auc"] > 0.84


def test_a_race_won_by_resampling_still_trains_the_best_recipe_without_it(monkeypatch):
    monkeypatch.setattr(choosing, "BAGGED_ROWS", 10)
    monkeypatch.setattr(racing, "LARGE", [Entry("quick and shallow", {"method": "undersample"}), Entry("linear")])
    monkeypatch.setattr(racing, "_greedy_few", lambda held, most: [0])
    trained = []
    outcomes = Runner.outcomes

    def recorded(runner, trials):
        trained.append([(trial.recipe.learner, trial.resamples) for trial in trials])
        return outcomes(runner, trials)

    monkeypatch.setattr(Runner, "outcomes", recorded)
    brood_spark.train(payments(), "label", train={"refit": False}, xgboost=QUICK)
    assert trained[-1] == [("xgboost", False), ("xgboost", True), ("linear", False)]
