"""`auto` as a scikit-learn classifier."""

import doctest

import numpy as np
import pandas as pd
import pytest
from sklearn.inspection import permutation_importance
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import check_estimator

from brood_spark.sklearn import AutoClassifier, auto
from tests.data import payments

TREES = {"n_estimators": 10, "learning_rate": 0.5}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_it_keeps_scikit_learns_rules_and_its_example_runs():
    check_estimator(AutoClassifier(trials=1, xgboost=TREES))
    assert doctest.testmod(auto).failed == 0


@pytest.mark.filterwarnings("error:X does not have valid feature names")
def test_it_learns_from_a_raw_frame_with_dates_and_words():
    random = np.random.default_rng(0)
    table = payments(4000).assign(
        at=pd.Timestamp("2026-01-01") + pd.to_timedelta(random.integers(2000, size=4000), "h")
    )
    y = np.where((table.pop("label") == 1) | (table["at"].dt.hour == 3), "fraud", "ok")
    model = AutoClassifier(trials=2, xgboost={"n_estimators": 30, "learning_rate": 0.3}).fit(table[:3000], y[:3000])
    assert list(model.classes_) == ["fraud", "ok"]
    assert roc_auc_score(y[3000:] == "fraud", model.predict_proba(table[3000:])[:, 0]) > 0.87
    drops = permutation_importance(model, table[3000:], y[3000:], scoring="roc_auc", n_repeats=1).importances_mean
    assert dict(zip(table, drops, strict=True))["at"] > 0.1 > abs(drops[3])


def test_weights_restore_the_population():
    table = payments(6000)
    kept = table[(table.label == 1) | (table.index % 4 == 0)]
    model = AutoClassifier(trials=1).fit(kept.drop(columns="label"), kept.label, np.where(kept.label, 0.5, 2.0))
    assert model.predict_proba(table.drop(columns="label"))[:, 1].mean() == pytest.approx(table.label.mean(), rel=0.15)
