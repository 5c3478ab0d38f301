"""Encodings and learners, without Spark."""

import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from scipy.special import expit
from sklearn.base import clone
from sklearn.datasets import make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier

from brood_spark.core.rows import Rows
from brood_spark.core.settings import validated
from brood_spark.encoders.fitting import encoded_table
from brood_spark.errors import InputError
from brood_spark.learners.trees.parameters import check_parameters
from brood_spark.model.ensemble import Ensemble
from brood_spark.sampling.methods import resample
from brood_spark.search.recipe import Prepared, Recipe, fit_member
from brood_spark.search.trials import margins_of
from brood_spark.sklearn import BROOD, BROODClassifier
from brood_spark.sklearn.inputs import Inputs
from brood_spark.workflows.compare import learner_named
from tests.data import blobs
from tests.definition import standardised


def dataset(X, y):
    return Inputs.of(X).dataset(X, np.asarray(y), (0, 1), 1)


def test_soft_targets_equal_the_papers_equation_10():
    X, y = blobs(500)
    brood = {"query": "all", "c_ood_0": 0.5, "c_ood_1": 3, "beta_t": 0.4}
    samples = BROOD(**brood).sample(X, y)
    t = np.minimum(1, np.where(samples.classes == 1, 3, 0.5) * y.mean())

    def objective(margins, data):
        """The derivatives of log loss + β·KL(t ‖ p), by central differences."""

        def loss(z):
            real, p = expit(z[: len(y)]), expit(z[len(y) :])
            divergence = t * np.log(t / p) + (1 - t) * np.log((1 - t) / (1 - p))
            return np.append(-y * np.log(real) - (1 - y) * np.log(1 - real), 0.4 * divergence)

        below, at, above = (loss(margins.astype(float) + step) for step in (-1e-3, 0, 1e-3))
        return (above - below) / 2e-3, (above - 2 * at + below) / 1e-6

    params = {"eta": 0.1, "max_depth": 3, "base_score": np.log(y.mean() / (1 - y.mean())), "max_bin": 8192}
    expected = xgb.train(params, xgb.DMatrix(np.vstack([X, samples.X])), 15, obj=objective)
    model = BROODClassifier(**brood, n_estimators=15, max_depth=3, xgboost={"max_bin": 8192}).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], expit(expected.inplace_predict(X)), atol=1e-5)


def test_predictions_just_outside_two_moons_are_near_their_targets():
    X, y = make_moons(600, noise=0.08, random_state=0)
    settings = {"query": "all", "width": "knn", "dist_id_ood": 3, "n_estimators": 200}
    outside = BROOD(query="all", width="knn", dist_id_ood=3.5, random_state=5).sample(X, y).X
    prudent, plain = (BROODClassifier(**settings, max_samples=budget).fit(X, y) for budget in (None, 0))
    assert np.abs(prudent.predict_proba(outside)[:, 1] - 0.5).mean() < 0.1
    assert np.abs(plain.predict_proba(outside)[:, 1] - 0.5).mean() > 0.35
    assert prudent.score(X, y) > 0.99


def test_the_classifier_works_in_a_grid_search_with_words_for_labels():
    X, y = blobs()
    table, labels = pd.DataFrame(X).assign(kind=list("ab") * 200).rename(columns=str), np.array(["ok", "fraud"])[y]
    grid = {"c_ood_1": np.array([1, 5]), "oversampler": [None, "rose"]}
    search = GridSearchCV(BROODClassifier(n_estimators=10), grid, scoring="roc_auc", cv=2, error_score="raise").fit(
        table, labels
    )
    assert search.best_score_ > 0.7
    assert search.predict_proba(table)[:, 0].mean() < 0.25
    assert clone(BROOD(width="knn")).width == "knn"


def test_hard_labels_are_given_only_on_request():
    with pytest.raises(InputError, match="BROODClassifier"):
        BROOD().fit_resample(*blobs())
    assert set(BROOD(hard_labels=True).fit_resample(*blobs())[1][400:]) == {1}


def fitted(X, y, settings, learner="xgboost", valid=None):
    chosen = validated(settings)
    data, recipe, inputs = dataset(X, y), Recipe(chosen, learner_named(learner, chosen)), Inputs.of(X)
    prepared = Prepared.of(data, data.rows, recipe)
    member = fit_member(recipe, prepared, valid and inputs.rows(*valid)).member
    margins = margins_of(Ensemble((member,)))
    return lambda other: expit(margins(Rows.concat(inputs.rows(other, np.zeros(len(other), int)).collect())))


@pytest.mark.parametrize("method", ["weights", "smote", "rose+brood"])
def test_calibration_undoes_oversampling_and_keeps_broods_targets(method):
    (X, y), valid, (fresh, _) = (blobs(4000, 2, 0.03, seed) for seed in range(3))
    settings = {"method": method, "oversample.ratio": 1, "brood.c_ood_1": 10, "xgboost.max_depth": 4}
    corrected, raw = (fitted(X, y, settings | {"train.calibrate": own}, valid=valid) for own in (True, False))
    assert corrected(fresh).mean() == pytest.approx(0.03, abs=0.008)
    assert raw(fresh).mean() > 0.15
    if method == "rose+brood":
        data = dataset(X, y)
        made = resample(encoded_table(data, data.rows, None)[1], validated(settings)).rows.collect()
        assert np.median(corrected(np.vstack([rows.x[rows.origin == 2] for rows in made]))) == pytest.approx(
            0.3, abs=0.1
        )


@pytest.mark.parametrize(
    ("learner", "reference"), [("logistic", LogisticRegression(tol=1e-9)), ("knn", KNeighborsClassifier())]
)
def test_the_other_learners_equal_scikit_learns(learner, reference):
    X, y = blobs()
    expected = reference.fit(standardised(X), y).predict_proba(standardised(X))[:, 1]
    np.testing.assert_allclose(fitted(X, y, {"method": "none"}, learner)(X), expected, atol=1e-4)


@pytest.mark.parametrize("encoding", ["native", "woe"])
def test_a_column_of_many_meaningless_levels_does_not_overfit(encoding):
    def table(seed):
        X, y = blobs(3000, 2, 0.1, seed)
        return pd.DataFrame({"a": X[:, 0], "code": np.random.default_rng(seed).integers(0, 1500, 3000).astype(str)}), y

    (X, y), (fresh, labels) = table(0), table(1)
    settings = {"method": "none", "features.encoding": encoding, "xgboost": {"n_estimators": 30, "max_depth": 3}}
    assert roc_auc_score(labels, fitted(X, y, settings)(fresh)) > roc_auc_score(labels, fresh.a) - 0.02


def test_the_paper_encoding_follows_the_appendix():
    (X, y), random = blobs(2000, 2, 0.3), np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "signal": X[:, 0],
            "noise": random.normal(size=2000),
            "gapped": np.where(random.random(2000) < 0.1 + 0.4 * y, np.nan, 1.0),
            "rare": (random.random(2000) < 0.1 * y) * 1.0,
            "kind": np.where(random.random(2000) < 0.2 + 0.4 * y, None, "seen"),
        }
    )
    data = dataset(table, y)
    encoder, encoded = encoded_table(data, data.rows, "paper")
    assert encoder.matrix_features() == [0, 3, 4, 2]
    for column, levels in zip(encoded.rows.items[0].x.T[-2:], (table.kind.isna(), table.gapped.isna()), strict=True):
        counts = pd.crosstab(levels, y)
        shares = (counts + 0.5) / counts.sum()
        np.testing.assert_allclose(column, levels.map(np.log(shares[1] / shares[0])))


@pytest.mark.parametrize(
    "given", [{"max_dept": 3}, {"subsample": 7}, {"objective": "reg:squarederror"}, {"n_estimators": 0}]
)
def test_bad_xgboost_settings_are_refused_by_name(given):
    with xgb.config_context(verbosity=0), pytest.raises(InputError, match=next(iter(given))):
        check_parameters(given)
