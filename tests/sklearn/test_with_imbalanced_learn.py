"""What is left to imbalanced-learn, and our samplers inside its ensembles."""

import importlib
import re

import imblearn
import numpy as np
import pytest
from imblearn.ensemble import BalancedBaggingClassifier, EasyEnsembleClassifier
from imblearn.pipeline import make_pipeline
from sklearn.base import clone
from sklearn.metrics import recall_score
from sklearn.tree import DecisionTreeClassifier

import brood_spark.sklearn as ours
from tests.data import ROOT, blobs
from tests.sklearn.test_drop_in import NAMES, sampler

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
MODULES = ("over_sampling", "under_sampling", "combine", "ensemble", "pipeline")
THEIRS = [name for module in MODULES for name in importlib.import_module(f"imblearn.{module}").__all__]


@pytest.mark.parametrize("name", sorted({*THEIRS, "FunctionSampler"} - set(ours.__all__)))
def test_every_other_class_of_imbalanced_learn_is_refused_with_its_import(name):
    with pytest.raises(ImportError, match="leaves") as refusal:
        exec(f"from brood_spark.sklearn import {name}")
    module = re.search(rf"`from (\S+) import {name}`", str(refusal.value))[1]
    assert getattr(importlib.import_module(module), name).__module__.startswith(imblearn.__name__)
    assert f"`{name}`" in (ROOT / "docs" / "sklearn.md").read_text()


def test_an_unknown_name_is_just_missing():
    assert not hasattr(ours, "Nothing")


@pytest.mark.parametrize("name", [name for name in NAMES if name != "SMOTEN"])
def test_a_bag_trains_each_tree_on_what_our_sampler_returns(name):
    X, y = blobs()
    X[:, 0] = X[:, 0].round()  # SMOTENC's categorical
    bag = BalancedBaggingClassifier(sampler=sampler(name), n_estimators=2, random_state=0).fit(X, np.where(y, "a", "b"))
    for member, drawn in zip(bag.estimators_, bag.estimators_samples_, strict=True):
        expected = clone(member["sampler"]).fit_resample(X[drawn], 1 - y[drawn])[1]
        assert member["classifier"].tree_.n_node_samples[0] == len(expected) != len(y)
    assert set(bag.predict(X)) == {"a", "b"}


def test_a_bag_passes_on_sizes_by_label_and_finds_more_of_the_rare_class():
    X, y = blobs(3000, share=0.04)
    labels = np.where(y, "bad", "good")
    tree = DecisionTreeClassifier(max_depth=3, random_state=0)
    bag = BalancedBaggingClassifier(
        tree, sampler=ours.RandomUnderSampler(), sampling_strategy={"good": 100}, bootstrap=False, random_state=0
    ).fit(X, labels)
    assert {member["classifier"].tree_.n_node_samples[0] for member in bag.estimators_} == {220}
    assert len({tuple(member["sampler"].sample_indices_) for member in bag.estimators_}) == 10
    plain = recall_score(labels, tree.fit(X, labels).predict(X), pos_label="bad")
    assert recall_score(labels, bag.predict(X), pos_label="bad") > plain + 0.3


def test_our_cleaner_can_be_a_step_of_each_member_of_an_easy_ensemble():
    X, y = blobs()
    member = make_pipeline(ours.AllKNN(), DecisionTreeClassifier())
    ensemble = EasyEnsembleClassifier(2, member, random_state=0).fit(X, y)
    for fitted in ensemble.estimators_:
        cleaner, tree = fitted["classifier"].named_steps.values()
        assert tree.tree_.n_node_samples[0] == len(cleaner.sample_indices_) < len(fitted["sampler"].sample_indices_)
