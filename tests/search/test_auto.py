"""`auto`: bags on small tables, a race on large ones, and the derived columns."""

import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.metrics import log_loss

import brood_spark
from brood_spark.core.settings import validated
from brood_spark.learners.capacity import Capacity
from brood_spark.learners.constraints import Constraints
from brood_spark.model.storage import files_of
from brood_spark.search import candidates, choosing, racing
from brood_spark.search.candidates import DEPTH_3, QUICK_3, Candidate
from brood_spark.search.plan import Ingredient, Plan
from brood_spark.search.trials import Runner
from tests.data import blobs, payments
from tests.learners.test_models import dataset

QUICK = {"n_estimators": 20, "learning_rate": 0.3}
PAPER = Candidate("xgboost", DEPTH_3, {"features.encoding": "paper"})


def test_auto_keeps_to_its_budget_and_to_what_the_user_set():
    settings = validated({"features.encoding": "woe", "xgboost.eta": 0.3, "brood.c_ood_1": 7})
    trials = candidates.trials_for(candidates.SMALL, dataset(*blobs()), settings, Constraints({}))
    chosen = [
        (trial.recipe.settings, trial.recipe.learner) for trial in trials if trial.recipe.learner.name == "xgboost"
    ]
    assert {(s.features.encoding, trees.params["learning_rate"], s.brood.c_ood_1) for s, trees in chosen} == {
        ("woe", 0.3, 7)
    }
    assert (
        len(candidates.trials_for(candidates.SMALL, dataset(*blobs()), validated({"train.trials": 2}), Constraints({})))
        == 2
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
    trials = candidates.trials_for(candidates.SMALL, dataset(*blobs()), validated(given), Constraints(signs))
    assert any(trial.recipe.learner.name == "symmetric" for trial in trials) == tried


@pytest.mark.parametrize("rounds", [3, 30])
def test_refitted_symmetric_trees_give_the_positive_share_after_any_number_of_rounds(monkeypatch, rounds):
    monkeypatch.setattr("brood_spark.search.bags.for_small_tables", lambda: [Candidate("symmetric")])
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
        {
            "product": np.char.add(product.astype(str), "p"),
            "quantity": quantity,
            "value": quantity * price,
            "label": label,
        }
    )
    model = brood_spark.train(table, "label", train={"trials": 1}, xgboost=QUICK)
    assert model.report["metrics"]["test"]["ap"] > 0.9 > 0.3 > model.report["baseline"]["test"]["ap"]
    assert list(model.explain(table[:5])) == ["quantity", "value", "product", "_base", "_guard"]


def test_the_refit_grows_more_trees_than_the_folds_and_no_more_than_allowed():
    def rounds(refit, **xgboost):
        options = {"train": {"trials": 1, "refit": refit}, "guard": {"enabled": False}, "xgboost": xgboost}
        members = brood_spark.train(payments(), "label", **options).model.ensemble.members
        return np.mean([member.predictor.booster.num_boosted_rounds() for member in members])

    assert rounds(True, learning_rate=0.3) == round(1.5 * rounds(False, learning_rate=0.3))
    assert rounds(True, n_estimators=5) == 5


def test_plain_xgboost_stands_in_when_no_trial_can_run(monkeypatch):
    monkeypatch.setattr("brood_spark.search.bags.for_small_tables", lambda: [PAPER])
    table = pd.DataFrame({"x": np.arange(4000) // 4 * 0.5, "label": [0, 0, 0, 1] * 1000})
    report = brood_spark.train(table, "label", xgboost=QUICK, guard={"enabled": False}).report
    assert report["metrics"]["test"]["ap"] == report["baseline"]["test"]["ap"]
    assert "information value" in report["notes"][0]


@pytest.mark.parametrize("bagged_rows", [10**6, 10])
def test_a_time_limit_that_has_passed_leaves_plain_xgboost(monkeypatch, bagged_rows):
    monkeypatch.setattr(choosing, "BAGGED_ROWS", bagged_rows)
    report = brood_spark.train(payments(), "label", train={"time_limit": 1e-9}, xgboost=QUICK).report
    assert [trial["choices"]["learner"] for trial in report["trials"] if trial["chosen"]] == ["plain XGBoost"]


def test_the_gain_is_split_between_resampling_and_the_rest(monkeypatch):
    entries = [Candidate("linear", {"l2": 1}), Candidate("xgboost", DEPTH_3, {"method": "rose"})]
    reports = []
    for tried in (entries, entries[:1]):
        monkeypatch.setattr("brood_spark.search.bags.for_small_tables", tried.copy)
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
    monkeypatch.setattr(racing, "ONE_WINNER_ROWS", 10)
    undersampled = Candidate("xgboost", QUICK_3, {"method": "undersample", "undersample.ratio": 0.2})
    monkeypatch.setattr(racing, "LARGE", [undersampled, Candidate("linear", {"l2": 300})])
    report = brood_spark.train(payments(), "label", train={"refit": False}, xgboost={"max_depth": 3}).report
    trials = {trial["choices"]["learner"].partition(",")[0]: trial for trial in report["trials"]}
    assert trials["boosted trees"]["valid"]["log_loss"] < trials["logistic regression"]["valid"]["log_loss"]
    assert trials["logistic regression"]["chosen"]


def test_a_recipe_that_the_refit_refuses_gives_its_weight_to_the_others():
    data = dataset(np.arange(4000)[:, None] // 4 * 0.5, [0, 0, 0, 1] * 1000)  # no information for `paper`
    settings = validated()
    paper, linear = (
        trial.recipe for trial in candidates.trials_for([PAPER, Candidate("linear")], data, settings, Constraints({}))
    )
    runner = Runner(data, settings, Capacity())
    ensemble, refusals = Plan([Ingredient(paper, 0.7), Ingredient(linear, 0.4)]).fit(runner)
    assert [member.weight for member in ensemble.members] == pytest.approx([1.1])
    assert "information value" in refusals[0]
    assert Plan([Ingredient(paper, 1.0)]).fit(runner).ensemble is None


def test_the_tested_model_is_stored_if_the_refit_is_refused():
    """The column tells the labels of the older rows, and the opposite in the latest ones."""
    day = np.arange(3000)
    label = day % 2
    agrees = np.where(day < 1800, day // 2 % 10 < 7, day // 2 % 10 < 2)
    table = pd.DataFrame({"day": day, "x": np.where(agrees, label, 1 - label), "label": label})
    model = brood_spark.train(table, "label", "none", time="day", features={"encoding": "paper"}, xgboost=QUICK)
    assert not model.report["refit"] and "the tested model is stored" in model.report["notes"][0]


def test_plain_xgboost_learns_from_the_validation_rows_where_auto_does():
    table = payments(2000).drop(columns="code").assign(split=["train", "valid", "valid", "test"] * 500)
    trees = {"n_estimators": 20, "early_stopping_rounds": 0}
    report = brood_spark.train(table, "label", split_column="split", train={"trials": 1}, xgboost=trees).report
    known, test = (table[flags].drop(columns="split") for flags in (table.split != "test", table.split == "test"))
    peer = xgboost.XGBClassifier(n_estimators=20, learning_rate=0.1, base_score=known.label.mean(), n_jobs=1)
    scores = peer.fit(known.drop(columns="label"), known.label).predict_proba(test.drop(columns="label"))[:, 1]
    assert report["baseline"]["test"]["log_loss"] == pytest.approx(log_loss(test.label, scores), rel=1e-4)


def test_plain_xgboost_ties_with_itself_whatever_the_floor_does():
    table = payments(5000).assign(wild=np.random.default_rng(5).pareto(0.5, 5000))
    report = brood_spark.train(table, "label", "none", guard={"rate": 0.2, "c": 10}, xgboost=QUICK).report
    assert report["gain"]["rest"] < -0.01
    assert (report["verdict"]["outcome"], report["verdict"]["gain"]) == ("no clear difference", 0)
