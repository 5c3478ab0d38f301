"""`instance_hardness` keeps the rows that a model, out of fold, is surest of."""

import imblearn.under_sampling as peer
import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

import brood_spark.sklearn as ours
from brood_spark.core.rows import Rows
from brood_spark.core.settings import validated
from brood_spark.encoders.fitting import encoded_table
from brood_spark.errors import InputError
from brood_spark.learners.pilot import pilot_scores
from brood_spark.sampling.undersample import instance_hardness
from brood_spark.sklearn.inputs import Inputs
from tests.data import blobs
from tests.sampling.test_undersamplers import overlapping, training_rows


def test_the_rows_with_the_highest_confidence_stay():
    X, y = blobs()
    table = Inputs.of(X).table(X, y, (0, 1))
    quotas = instance_hardness(table, np.array([100, 48]), 0, lambda rows: rows.x[:, 0])
    rows = Rows.concat(quotas.applied([table.rows])[0].collect())
    np.testing.assert_array_equal(np.sort(rows.x[rows.label == 0, 0]), np.sort(X[y == 0, 0])[-100:])


def test_rows_among_any_other_class_go_not_only_those_among_the_smallest():
    y = np.repeat([0, 1, 2], [1500, 1500, 300])
    X = np.random.default_rng(0).normal(size=(len(y), 2))
    X[:, 0] += np.array([0, 2, 30])[y]
    rows = training_rows(X, y, "instance_hardness", undersample={"ratio": 1})
    assert np.bincount(rows.label).tolist() == [300, 300, 300]
    assert np.quantile(rows.x[rows.label == 0, 0], 0.99) < 0.5
    assert np.quantile(rows.x[rows.label == 1, 0], 0.01) > 1.5


def test_the_pilot_scores_no_row_that_it_saw():
    """Labels are noise, which trees that saw the rows would have learnt by heart."""
    random = np.random.default_rng(0)
    X, y = random.normal(size=(400, 8)), random.integers(2, size=400)
    data = Inputs.of(X).dataset(X, y, (0, 1), None)
    encoder, table = encoded_table(data, data.rows, None)
    pilot = pilot_scores(table, encoder, validated({"method": "instance_hardness"}))
    assert pilot.confidence(Rows.concat(table.rows.collect())).mean() == pytest.approx(0.5, abs=0.05)


def test_the_class_gives_the_methods_rows():
    X, y = overlapping(3)
    sampler = ours.InstanceHardnessThreshold(random_state=0, cv=3)
    sampler.fit_resample(X, y)
    rows = training_rows(X, y, "instance_hardness", undersample={"ratio": 1, "folds": 3})
    assert sorted(sampler.sample_indices_) == sorted(rows.source)


def test_a_callers_estimator_keeps_nearly_imbalanced_learns_rows():
    X, y = blobs(3000)
    sampler = ours.InstanceHardnessThreshold(estimator=LogisticRegression(), random_state=0)
    expected = peer.InstanceHardnessThreshold(estimator=LogisticRegression(), random_state=0)
    labels = sampler.fit_resample(X, np.where(y, "bad", "good"))[1]
    expected.fit_resample(X, y)
    assert np.unique(labels, return_counts=True)[1].tolist() == [360, 360]
    assert np.isin(sampler.sample_indices_, expected.sample_indices_).mean() > 0.95  # the folds may differ


def test_an_estimator_without_probabilities_is_refused():
    with pytest.raises(InputError, match="predict_proba"):
        ours.InstanceHardnessThreshold(estimator=LinearSVC()).fit_resample(*blobs())
