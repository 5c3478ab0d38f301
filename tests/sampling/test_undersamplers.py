"""Undersamplers, cleaners and chains in memory, against imbalanced-learn and plain arithmetic."""

import pickle
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import imblearn.under_sampling as peer
import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_info, threadpool_limits

import brood_spark.sklearn as ours
from brood_spark.core.rows import Rows
from brood_spark.core.settings import UNDERSAMPLERS, split_method, steps_of, validated
from brood_spark.encoders.fitting import encoded_table
from brood_spark.engines.local import Local
from brood_spark.errors import InputError
from brood_spark.learners.pilot import pilot_scores
from brood_spark.sampling import exchange
from brood_spark.sampling.methods import resample
from brood_spark.sklearn.inputs import Inputs
from tests.data import blobs, mixed
from tests.definition import standardised

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def run(X, y, method, blocks=1, order=None, **settings):
    """The table, and what the method makes of it."""
    classes, label = np.unique(y, return_inverse=True)
    data = Inputs.of(X).dataset(X, label, classes.tolist(), None)
    rows = Rows.concat(data.rows.collect())
    parts = np.array_split(np.arange(len(rows)) if order is None else order, blocks)
    encoder, table = encoded_table(data, Local(rows[part] for part in parts), None)
    settings = validated({"method": method}, settings)
    return table, resample(table, settings, pilot_scores(table, encoder, settings))


def training_rows(*given, **settings):
    table, result = run(*given, **settings)
    return Rows.concat(result.training_rows(table).collect())


def overlapping(classes):
    random = np.random.default_rng(classes)
    y = random.choice(classes, 600, p=[0.85, 0.15] if classes == 2 else [0.25, 0.1, 0.65])
    return standardised(random.normal(size=(600, 3)) + 0.9 * y[:, None]), y


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("cell_rows", [None, 70])
@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("TomekLinks", {}),
        ("TomekLinks", {"sampling_strategy": "all"}),
        ("EditedNearestNeighbours", {}),
        ("EditedNearestNeighbours", {"kind_sel": "mode", "n_neighbors": 4, "sampling_strategy": "all"}),
        ("NeighbourhoodCleaningRule", {}),
        ("NeighbourhoodCleaningRule", {"n_neighbors": 4, "threshold_cleaning": 3}),
        ("NearMiss", {"version": 1}),
        ("NearMiss", {"version": 2}),
        ("NearMiss", {"version": 3}),
        ("NearMiss", {"version": 3, "n_neighbors_ver3": 1, "sampling_strategy": "all"}),
    ],
)
def test_the_rows_and_their_order_are_imbalanced_learns(name, parameters, classes, cell_rows):
    X, y = overlapping(classes)
    sampler = getattr(ours, name)(**parameters, cell_rows=cell_rows)
    expected = getattr(peer, name)(**parameters)
    for found, wanted in zip(sampler.fit_resample(X, y), expected.fit_resample(X, y), strict=True):
        np.testing.assert_array_equal(found, wanted)
    np.testing.assert_array_equal(sampler.sample_indices_, expected.sample_indices_)
    assert len(sampler.sample_indices_) < len(X)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("tomek", peer.TomekLinks),
        ("enn", peer.EditedNearestNeighbours),
        ("ncr", peer.NeighbourhoodCleaningRule),
        ("near_miss", peer.NearMiss),
    ],
)
def test_the_methods_defaults_are_imbalanced_learns_in_any_units(method, expected, classes):
    X, y = overlapping(classes)
    expected = expected()
    expected.fit_resample(X, y)
    rows = training_rows(X * [1, 100, 0.01], y, method, undersample={"ratio": 1})
    assert sorted(rows.source) == sorted(expected.sample_indices_)


def test_raw_units_on_request():
    X, y = blobs()
    expected = peer.EditedNearestNeighbours().fit_resample(X, y)[0]
    np.testing.assert_array_equal(ours.EditedNearestNeighbours(standardize=False).fit_resample(X, y)[0], expected)
    assert not np.array_equal(ours.EditedNearestNeighbours().fit_resample(X, y)[0], expected)


@pytest.mark.parametrize(
    ("method", "version"),
    [
        *((name, 1) for name in (*UNDERSAMPLERS, "random+tomek", "smote+enn+undersample", "kmeans_smote+all_knn")),
        ("near_miss", 2),
        ("near_miss", 3),
    ],
)
def test_blocks_order_and_cells_do_not_show_among_ties_and_copies(method, version):
    table = mixed()
    X = table.drop(columns="label").assign(amount=table.amount.round(-1) + 40 * (table.label == "late"))
    settings = {"undersample": {"ratio": 0.8, "version": version}, "oversample": {"ratio": 0.6}}
    whole = training_rows(X, table.label, method, **settings)
    order = np.random.default_rng(0).permutation(len(X))
    cut = training_rows(X, table.label, method, 5, order, engine={"cell_rows": 30}, **settings)
    assert Counter(zip(whole.identity(), whole.origin, strict=True)) == Counter(
        zip(cut.identity(), cut.origin, strict=True)
    )
    assert sorted(whole.source[whole.origin == 0]) == sorted(cut.source[cut.origin == 0]) != list(range(len(X)))


@pytest.mark.parametrize("method", ["undersample", "hard_negatives", "instance_hardness", "near_miss"])
def test_counts_are_exact_in_a_table_of_few_distinct_rows(method):
    X = (np.arange(1000.0) % 7)[:, None]
    y = np.repeat([0, 1, 2], [900, 33, 67])
    table, result = run(X, y, method, 3, undersample={"ratio": 0.3})
    assert np.bincount(Rows.concat(result.training_rows(table).collect()).label).tolist() == [110, 33, 67]
    assert result.facts.dropped == {method: {"0": 790, "1": 0, "2": 0}}
    np.testing.assert_allclose(result.growth(table), [110 / 900, 1, 1])


def test_a_draw_is_uniform_over_rows_and_their_copies():
    X = np.append(np.arange(2000.0), np.full(2000, -1))[:, None]
    y = (np.arange(4000) < 100).astype(int)
    rows = training_rows(X, y, "undersample")
    drawn = rows.x[rows.label == 0, 0]
    assert stats.binomtest(int((drawn == -1).sum()), 1000, 2000 / 3900).pvalue > 0.01
    assert stats.kstest(drawn[drawn >= 0], "uniform", (100, 1900)).pvalue > 0.01
    assert set(training_rows(X, y, "undersample", seed=1).source) != set(rows.source)


def test_the_shift_restores_the_odds():
    X, y = blobs(1000, 2, 0.02)
    _, result = run(X, y, "undersample")
    assert 20 / 200 * np.exp(result.shift) == pytest.approx(20 / 980)
    assert run(X, y, "enn")[1].shift == 0
    assert pickle.loads(pickle.dumps(result.summary())).shift == result.shift


def test_hard_negatives_lie_nearer_to_the_rare_class():
    X, y = blobs(4000, 2, 0.02)
    X[y == 1] += 1
    hard, plain = (
        training_rows(X, y, method, undersample={"ratio": 0.3}) for method in ("hard_negatives", "undersample")
    )
    assert len(hard) == len(plain)
    assert (hard.x[hard.label == 0, 0] > 1).mean() > 1.5 * (plain.x[plain.label == 0, 0] > 1).mean()


def test_a_link_takes_one_copy_and_copies_shield_each_other():
    X = np.array([0.0, 0, 0.1, 5, 5.1, 9, 9])[:, None]
    sampler = ours.TomekLinks()
    sampler.fit_resample(X, [0, 0, 1, 0, 1, 0, 0])
    assert sampler.sample_indices_.tolist() == [0, 1, 2, 4, 5, 6]


@pytest.mark.parametrize("method", ["tomek", "enn", "ncr"])
def test_cleaners_search_from_few_rows(method, monkeypatch):
    asked = []
    answer = exchange.Neighbours.answer
    monkeypatch.setattr(exchange.Neighbours, "answer", lambda *given: asked.append(len(given[2])) or answer(*given))
    run(*blobs(5000, 3, 0.01), method)
    assert sum(asked) < 500


@pytest.mark.parametrize(
    ("method", "cleaner"), [("smote+enn", peer.EditedNearestNeighbours), ("smote+tomek", peer.TomekLinks)]
)
def test_a_cleaner_after_an_oversampler_cleans_all_classes(method, cleaner):
    X, y = overlapping(2)
    before = training_rows(X, y, "smote", oversample={"ratio": 1})
    cleaner = cleaner(sampling_strategy="all")
    cleaner.fit_resample(standardised(before.x), before.label)
    expected = before[cleaner.sample_indices_]
    table, result = run(X, y, method, oversample={"ratio": 1})
    assert sorted(Rows.concat(result.training_rows(table).collect()).key) == sorted(expected.key)
    assert result.counts == {"smote": (expected.origin == 1).sum()}
    np.testing.assert_array_equal(result.dropped, np.bincount(y) - np.bincount(expected.label[expected.origin == 0]))
    np.testing.assert_allclose(result.growth(table), np.bincount(expected.label) / np.bincount(y))


def test_samples_keep_their_distance_from_dropped_rows():
    X, y = blobs(1000, 2, 0.03)
    settings = {"undersample": {"ratio": 0.5}, "oversample": {"ratio": 1}}
    rows = training_rows(X, y, "undersample+smote+brood", **settings)
    assert np.bincount(rows.origin)[:2].tolist() == [90, 30]
    everyone = np.vstack([X, rows.x[rows.origin == 1]])
    widths = everyone.std(axis=0) * len(everyone) ** (-1 / 6)
    assert cdist(rows.x[rows.origin == 2] / widths, X / widths).min() > 4 - 1e-4


def test_after_an_oversampler_the_minority_is_that_of_the_real_rows():
    X, y = blobs()
    rows = training_rows(X, 1 - y, "smote+brood", oversample={"ratio": 1})
    assert set(rows.label[rows.origin == 2]) == {0}


def test_a_class_that_would_vanish_is_refused():
    X, y = blobs(200, 2, 0.01)
    with pytest.raises(InputError, match="every training row of the class 1"):
        run(X, y, "enn", undersample={"classes": "1"})


def test_chains_are_read_and_checked():
    assert steps_of("undersample+smote+brood") == ("undersample", "smote", "brood")
    assert [split_method(name) for name in ("smote+enn", "brood", "auto")] == [
        ("smote", False),
        (None, True),
        (None, False),
    ]
    for method, cause in [("brood+smote", "comes last"), ("smote+tomec", "'tomek'"), ("auto+enn", "part of a chain")]:
        with pytest.raises(InputError, match=cause):
            validated({"method": method})


def test_blas_gets_its_threads_back():
    with threadpool_limits(2, "blas"):
        before = [pool["num_threads"] for pool in threadpool_info()]
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda _: run(*blobs(), "tomek"), range(6)))
        assert [pool["num_threads"] for pool in threadpool_info()] == before
