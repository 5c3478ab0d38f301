"""What users of imbalanced-learn pass to the samplers, and what they expect back."""

import doctest
import importlib
import tracemalloc
from decimal import Decimal

import imblearn.over_sampling as peer
import numpy as np
import pandas as pd
import pytest
from imblearn.utils.estimator_checks import estimator_checks_generator
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

import brood_spark.sklearn as ours
from brood_spark.core import rows
from brood_spark.errors import InputError
from tests.data import blobs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
NAMES = [name for name in ours.__all__ if "BROOD" not in name and name not in ("Samples", "Guard", "AutoClassifier")]
MIXERS = ["SMOTE", "ADASYN", "ROSE", "DistanceSMOTE", "DirichletSMOTE", "FCRPSMOTE"]


def sampler(name, **parameters):
    made = getattr(ours, name)(*[[0]] * (name == "SMOTENC"), **parameters)
    return made.set_params(random_state=0) if hasattr(made, "random_state") else made


@pytest.mark.parametrize(
    ("estimator", "check"), [pair for name in NAMES for pair in estimator_checks_generator(sampler(name))]
)
def test_imbalanced_learns_checks(estimator, check):
    if isinstance(estimator, ours.SMOTENC) and check.func.__name__ in ("check_samplers_string", "check_samplers_nan"):
        pytest.skip("these pass one column, and SMOTENC needs two")
    check(estimator)


@pytest.mark.parametrize(
    "module",
    [
        "brood",
        "categorical",
        "clustered",
        "combined",
        "hardness",
        "oversamplers",
        "repeated",
        "robust",
        "undersamplers",
    ],
)
def test_the_examples_run(module):
    found = doctest.testmod(importlib.import_module(f"brood_spark.sklearn.{module}"))
    assert found.attempted and not found.failed


def every_kind(n=120):
    random = np.random.default_rng(0)
    numbers = random.normal(size=n)
    return pd.DataFrame(
        {
            "level": pd.Categorical(random.choice(["a", "b", None], n), ["b", "a", "unused"], ordered=True),
            "float": numbers.astype("float32"),
            "band": pd.cut(numbers, 3),
            "interval": pd.arrays.IntervalArray.from_breaks(np.arange(n + 1)),
            "nullable": pd.array(np.where(numbers > 1, None, np.arange(n)), "Int16"),
            "flag": pd.array(np.where(numbers < -1, None, numbers > 0), "boolean"),
            "sparse": pd.arrays.SparseArray(np.where(numbers > 0.5, numbers, 0), fill_value=0),
            "object": pd.Series(np.arange(n) * 10).astype(object),
            "money": [Decimal(int(cents)) / 100 for cents in random.integers(100, 999, n) * 10 + 1],
            "large": 2**62 + np.arange(n),
            "text": pd.array(random.choice(["x", "y"], n), "string"),
            "day": pd.date_range("2024-01-01", periods=n, tz="UTC"),
        },
    ).set_axis(np.arange(n)[::-1] * 2), pd.Series(np.where(np.arange(n) % 5, "good", "bad"), name="y", dtype="category")


@pytest.mark.parametrize("name", NAMES)
def test_every_kind_of_column_comes_back_and_rows_can_be_traced(name):
    X, y = every_kind()
    y.index = X.index
    chosen = sampler(name)
    if name in ("SMOTENC", "SMOTEN"):
        X = X.drop(columns="day")
    if name == "SMOTENC":
        chosen.set_params(categorical_features="auto")
    new_X, new_y = chosen.fit_resample(X, y)
    assert new_X.dtypes.equals(X.dtypes)
    assert new_X.index.equals(new_y.index)
    pd.testing.assert_series_equal(new_y, y.iloc[chosen.sample_indices_], check_index=False)
    assert {type(value) for value in new_X["object"]} == {int}
    assert {type(value) for value in new_X["money"]} == {Decimal}
    assert set(new_X["large"]) <= set(X["large"])
    if name == "SMOTE":
        assert not set(new_X["object"]) <= set(X["object"])


@pytest.mark.parametrize("name", ["RandomOverSampler", "RandomUnderSampler", "TomekLinks"])
def test_copies_are_exact(name):
    X, y = every_kind()
    X["float"] = X["float"].mask(np.arange(len(X)) % 3 == 0, -np.inf)
    chosen = sampler(name)
    found = chosen.fit_resample(X, y)[0]
    pd.testing.assert_frame_equal(found.reset_index(drop=True), X.iloc[chosen.sample_indices_].reset_index(drop=True))
    large = 2**62 + np.arange(len(X))[:, None]
    np.testing.assert_array_equal(chosen.fit_resample(large, y)[0], large[chosen.sample_indices_])


@pytest.mark.parametrize("name", ["SMOTE", "RandomOverSampler", "EditedNearestNeighbours", "SMOTEENN"])
def test_polars_gives_the_rows_that_pandas_gives(name):
    polars = pytest.importorskip("polars")
    X, y = every_kind()
    X = X[["level", "float", "nullable", "flag", "large", "text", "day"]]
    given = polars.from_pandas(X)
    found, labels = sampler(name).fit_resample(given, polars.from_pandas(y))
    expected, expected_labels = sampler(name).fit_resample(X, y)
    assert found.schema == given.schema
    assert found.rows() == polars.from_pandas(expected).rows()
    assert labels.to_list() == expected_labels.tolist()


def test_a_sparse_matrix_is_never_dense_all_at_once(monkeypatch):
    monkeypatch.setattr(rows, "BLOCK_VALUES", 1 << 17)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    random = np.random.default_rng(0)
    n = 150_000
    X = sparse.csc_matrix((random.normal(size=n), (np.arange(n), random.integers(64, size=n))))
    y = np.arange(n) < 20
    chosen = ours.SMOTE(sampling_strategy={True: 100})
    chosen.fit_resample(X[:50], y[:50])
    tracemalloc.start()
    found = chosen.fit_resample(X, y)[0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found.format, found.shape) == ("csc", (n + 80, 64))
    assert peak < n * 64 * 8 / 2


def test_a_sparse_matrix_is_cleaned_cell_by_cell():
    X, y = blobs()
    found = ours.EditedNearestNeighbours(cell_rows=90).fit_resample(sparse.csr_array(X), y)[0]
    np.testing.assert_array_equal(found.toarray(), ours.EditedNearestNeighbours().fit_resample(X, y)[0])


def test_a_wide_sparse_matrix_can_be_drawn_from():
    X = sparse.random(60, 50_000, 0.001, "csr", random_state=0)
    for chosen, size in ((ours.RandomOverSampler(), 100), (ours.RandomUnderSampler(), 20)):
        found = chosen.fit_resample(X, np.arange(60) < 10)[0]
        assert found.shape[0] == size
        assert not (found != X[chosen.sample_indices_]).nnz


@pytest.mark.parametrize("name", MIXERS)
@pytest.mark.parametrize("kind", [float, int, bool])
def test_one_hot_columns_stay_one_hot(name, kind):
    X, y = blobs(300, 2)
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"a": X[:, 0] * 50, "shop": random.choice(list("pqrs"), 300)})
    full = pd.get_dummies(frame, dtype=kind).set_axis(list("aPQRS"), axis=1)[list("PaQRS")]
    partial = pd.get_dummies(pd.Series(random.choice(["a_1", "b_1", "b_2", "c"], 300)), "town", dtype=kind).iloc[:, :3]
    found = sampler(name, standardize=False).fit_resample(pd.concat([full, partial], axis=1), y)[0][300:]
    assert found.drop(columns="a").isin([0, 1]).all(axis=None)
    assert (found[list("PQRS")].sum(axis=1) == 1).all()
    assert set(found[partial.columns].sum(axis=1)) == {0, 1}


def test_one_hot_columns_take_the_nearer_ends_level_and_other_flags_are_mixed():
    X = np.array([[0, 1, 0, 0], [1, 0, 1, 1], *[[5, 1, 0, 1], [6, 0, 1, 0]] * 20], float)
    found = ours.SMOTE(k_neighbors=1, random_state=0).fit_resample(X, np.arange(42) < 2)[0][42:]
    np.testing.assert_array_equal(found[:, 1:3], np.column_stack([found[:, 0] < 0.5, found[:, 0] > 0.5]))
    np.testing.assert_allclose(found[:, 3], found[:, 0])


def test_the_second_borderline_goes_at_most_halfway_to_another_class():
    X, y = blobs()
    chosen = ours.BorderlineSMOTE(kind="borderline-2", standardize=False, random_state=0)
    found = chosen.fit_resample(X, y)[0][len(X) :]
    expected = peer.BorderlineSMOTE(kind="borderline-2")
    expected.fit_resample(X, y)
    np.testing.assert_array_equal(chosen.in_danger_indices[1], expected.in_danger_indices[1])
    seeds = chosen.sample_indices_[len(X) :]
    near = NearestNeighbors(n_neighbors=5).fit(X).kneighbors(return_distance=False)[seeds]
    steps = (found - X[seeds])[:, None] / (X[near] - X[seeds, None])
    along = np.ptp(steps, axis=2) < 1e-6
    assert along.any(axis=1).all()
    assert 0.45 < steps[along & (y[near] == 0)].max() <= 0.5 < steps[along & (y[near] == 1)].max()


def test_smotenc_has_imbalanced_learns_neighbours():
    X, y = blobs()
    X[:, 0] = np.random.default_rng(0).integers(3, size=len(X))
    chosen = ours.SMOTENC([0], k_neighbors=1, standardize=False)
    found = chosen.fit_resample(X, y)[0][len(X) :]
    expected = peer.SMOTENC([0], k_neighbors=1, random_state=0)
    theirs = expected.fit_resample(X, y)[0][len(X) :]
    assert chosen.median_std_ == pytest.approx(expected.median_std_)
    seeds = X[chosen.sample_indices_[len(X) :]]
    slopes = (found - seeds)[:, 1] / (found - seeds)[:, 2]
    on_line = np.abs((theirs[:, None, 1] - seeds[:, 1]) - slopes * (theirs[:, None, 2] - seeds[:, 2])) < 1e-7
    assert on_line.any(axis=1).all()


def test_smoten_takes_the_commonest_level_of_the_neighbourhood():
    X = np.array(["p"] * 5 + ["q"] + ["r"] * 20)[:, None]
    assert set(ours.SMOTEN().fit_resample(X, np.arange(26) < 6)[0][26:, 0]) == {"p"}


def test_shrinkage_by_class():
    X, y = blobs(600)
    y[-60:] = 2
    chosen = ours.RandomOverSampler(shrinkage={1: 0, 2: 1}, random_state=0)
    found, labels = chosen.fit_resample(X, y)
    assert set(labels[(found != X[chosen.sample_indices_]).any(axis=1)]) == {2}


def test_a_draw_with_replacement_repeats_rows():
    X, y = blobs(share=0.4)
    chosen = ours.RandomUnderSampler(replacement=True, random_state=0)
    assert np.bincount(chosen.fit_resample(X, y)[1]).tolist() == [160, 160]
    assert 250 < len(set(chosen.sample_indices_)) < 320


@pytest.mark.parametrize(
    ("chosen", "cause"),
    [
        (ours.SMOTE(k_neighbors=NearestNeighbors()), "k_neighbors takes a number"),
        (ours.NearMiss(version=4), "parameter version"),
        (ours.SMOTENC(["nowhere"]), "names a column"),
        (ours.SMOTEENN(smote=peer.SMOTE()), "from brood_spark.sklearn"),
    ],
)
def test_bad_parameters_are_refused_by_name(chosen, cause):
    with pytest.raises(InputError, match=cause):
        chosen.fit_resample(*blobs())
