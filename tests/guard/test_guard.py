"""The guard on arrays: what it sees, its scale, and what it stores."""

import doctest
import io
import json
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.utils.estimator_checks import check_estimator

from brood_spark.core.hashing import unit
from brood_spark.core.rows import Rows
from brood_spark.engines.local import Local
from brood_spark.guard import samples as guard_samples
from brood_spark.guard.detector import NoveltyDetector
from brood_spark.guard.fitting import fit_detector
from brood_spark.guard.mixtures import Mixtures, fit_mixtures
from brood_spark.guard.queue import Queue
from brood_spark.guard.samples import Sample
from brood_spark.guard.scale import fit_scale
from brood_spark.inputs.holdout import Holdout
from brood_spark.model.files import json_and_arrays, read_json_and_arrays
from brood_spark.sklearn import guard as estimator
from brood_spark.tables.schema import Features

AMOUNT, HEIGHT, WEIGHT, NOISE, INCOME, COUNTRY, CURRENCY, CUSTOMER = range(8)
RATE = 0.005


def payments(n, seed):
    """Weight follows height, and currency follows country. Incomes have nulls, and a fifth of customers are new."""
    random = np.random.default_rng(seed)
    label = (random.random(n) < 0.04).astype(int)
    height = random.normal(170, 10, n)
    x = np.column_stack(
        [
            random.lognormal(3 + 3 * label, 0.5),
            height,
            height - 100 + random.normal(0, 2, n),
            random.normal(size=n),
            np.where(random.random(n) < 0.2, np.nan, random.normal(3000, 500, n)),
        ]
    )
    country = random.choice([1, 2, 3], n, p=[0.2, 0.5, 0.3])
    customer = np.where((random.random(n) < 0.2) & (seed > 0), -1, random.integers(1, 10**6, n))
    return Rows.real(x, label, np.arange(n), np.column_stack([country, country, customer]).astype(np.int32))


def rows_of(x, levels=None):
    levels = None if levels is None else np.asarray(levels, np.int32)
    return Rows.real(np.asarray(x, float), np.zeros(len(x)), np.arange(len(x)), levels)


def margins(rows):
    return np.nan_to_num(rows.x[:, :1]).sum(axis=1) / 20


def with_queue(training, validation, parts=1, share=0.56):
    both = [rows.but(parts=np.full((len(rows), 1), part)) for part, rows in enumerate((training, validation))]
    blocks = Local(rows[part] for rows in both for part in np.array_split(np.arange(len(rows)), parts))
    holdout = Holdout.of_part(lambda rows: rows.parts[:, 0] == 1)
    level_counts = np.maximum(*(rows.levels.max(axis=0, initial=0) for rows in both)).tolist()
    guard, negatives = fit_detector(blocks, holdout, lambda rows: ~holdout.holds(rows), level_counts, RATE, 0)
    return guard, Queue.fit(negatives, guard.novelty(Features.of(negatives.rows)), margins(negatives.rows), share)


def fitted(training, validation, parts=1):
    return with_queue(training, validation, parts)[0]


def files_of(guard):
    return json_and_arrays("guard", guard.stored())


def named(guard, rows):
    return guard.novel_columns(Features.of(rows), np.ones(len(rows), bool))


def novel(guard, rows):
    return guard.novelty(Features.of(rows)) > guard.cut


def changed(rows, feature, value):
    x = rows.x.copy()
    levels = rows.levels.copy()
    if feature < x.shape[1]:
        x[:, feature] = value
    else:
        levels[:, feature - x.shape[1]] = value
    return rows.but(x=x, levels=levels)


@pytest.fixture(scope="module")
def guard_and_queue():
    return with_queue(payments(6000, 0), payments(12_000, 1))


@pytest.fixture
def guard(guard_and_queue):
    return guard_and_queue[0]


@pytest.fixture
def queue(guard_and_queue):
    return guard_and_queue[1]


@pytest.fixture(scope="module")
def ordinary():
    rows = payments(30_000, 2)
    return rows[rows.label == 0]


def test_novelty_and_priority_are_shares_of_new_ordinary_rows(guard, queue, ordinary):
    novelty = guard.novelty(Features.of(ordinary))
    for scores in (novelty, queue.priority(novelty, margins(ordinary))):
        for decades in (0.5, 1, 2, guard.cut):
            assert (scores > decades).mean() == pytest.approx(10**-decades, rel=0.35)
    assert guard.left_out == ()
    assert novel(guard, changed(ordinary, CUSTOMER, -1)).mean() < 2 * RATE


@pytest.mark.parametrize(
    ("feature", "value"),
    [(NOISE, 9), (NOISE, -1e308), (AMOUNT, 50_000), (AMOUNT, -100), (HEIGHT, np.nan), (COUNTRY, -1), (COUNTRY, 0)],
)
def test_one_odd_value_is_novel_and_named(guard, ordinary, feature, value):
    rows = changed(ordinary[:200], feature, value)
    assert novel(guard, rows).all()
    assert (named(guard, rows)[:, 0] == feature).mean() > 0.98


def test_impossible_combinations_of_ordinary_values_are_novel(guard, ordinary):
    lanky = changed(changed(ordinary[:200], HEIGHT, 182), WEIGHT, 58)
    foreign = changed(changed(ordinary[:200], COUNTRY, 1), CURRENCY, 2)
    for rows, pair in ((lanky, [HEIGHT, WEIGHT]), (foreign, [COUNTRY, CURRENCY])):
        assert novel(guard, rows).mean() > 0.95
        assert np.isin(named(guard, rows)[:, 0], pair).mean() > 0.95


def test_far_rows_do_not_tie(guard, queue, ordinary):
    rows = changed(ordinary[np.zeros(40, int)], NOISE, np.geomspace(5, 1e30, 40))
    novelty = guard.novelty(Features.of(rows))
    assert (np.diff(novelty) > 0).all()
    assert (np.diff(queue.priority(novelty, np.zeros(40))) > 0).all()
    assert (np.diff(queue.priority(np.zeros(40), np.linspace(3, 30, 40))) > 0).all()


def test_a_row_that_is_both_novel_and_suspected_comes_first(guard, queue):
    neither, novel_only, suspected_only, both = queue.priority(np.array([0.5, 4, 0.5, 4]), np.array([1, 1, 9, 9]))
    assert neither < 1 < guard.cut < min(novel_only, suspected_only) <= max(novel_only, suspected_only) < both


def test_only_new_nulls_are_filled(guard):
    x, levels = guard.gaps.filled(Features(np.full((1, 5), np.nan), np.array([[0, -1, 7]], np.int32)))
    np.testing.assert_allclose(x[0], np.median(payments(6000, 0).x, axis=0))
    assert levels.tolist() == [[2, -1, 7]]


def test_known_fraud_is_like_the_positives(guard):
    rows = payments(5000, 3)
    fraud = rows[rows.label == 1]
    assert guard.unlike_positives(Features.of(fraud)).mean() < 0.05
    odd = changed(fraud, NOISE, 40)
    assert guard.unlike_positives(Features.of(odd)).all()


def test_columns_that_move_with_time_are_left_out():
    random = np.random.default_rng(0)
    day = np.arange(15_000) // 100
    retired = np.where(day < 60, random.normal(size=len(day)), np.nan)
    rows = rows_of(
        np.column_stack([random.normal(size=len(day)), day + random.normal(0, 5, len(day)), retired]),
        np.where(day < 60, day // 30 + 1, -1)[:, None],
    )
    guard = fitted(rows[:6000], rows[6000:10_000])
    assert guard.left_out == (1, 2, 3)
    assert RATE / 2 < novel(guard, rows[10_000:]).mean() < 2 * RATE


@pytest.mark.parametrize("room", [guard_samples.BLOCK_VALUES, 4000])
def test_partitions_and_order_play_no_part(monkeypatch, ordinary, room):
    """With little room, the samples are partial, and the scale takes a second pass."""
    monkeypatch.setattr(guard_samples, "BLOCK_VALUES", room)
    random = np.random.default_rng(0)
    splits = [payments(n, seed)[random.integers(n, size=n)] for seed, n in enumerate((1500, 12_000))]
    guard = fitted(*splits)
    assert files_of(fitted(*(rows[random.permutation(len(rows))] for rows in splits), parts=7)) == files_of(guard)
    assert RATE / 2 < novel(guard, ordinary).mean() < 2 * RATE


def test_the_scale_counts_copies_and_weights():
    scores = np.random.default_rng(0).exponential(size=20_000)
    weights = np.where(scores > 1, 3.0, 1.0)
    rows = rows_of(scores[:, None])
    # Half of the repeated table is one row, which a small sample misses.
    repeated = Rows.concat([rows, rows[np.full(len(rows), scores.argmin())]])
    limits = np.array([1.5, 2, 3])
    for table, shares in (
        (rows.but(weight=weights), 3 * np.exp(-limits) / weights.mean()),
        (repeated, np.exp(-limits) / 2),
    ):
        sample = Sample.of(table, 5000, 0)
        np.testing.assert_allclose(fit_scale(sample.rows.x[:, 0], sample)(limits), -np.log10(shares), atol=0.06)


def test_a_component_costs_twice_its_negative_log_density():
    random = np.random.default_rng(0)
    means = random.normal(size=(1, 2, 3))
    covariances = stats.wishart(5, np.eye(3)).rvs(2, random)
    points = random.normal(size=(10, 3))
    penalties = np.log(np.linalg.det(2 * np.pi * covariances))
    costs = Mixtures(means, np.linalg.inv(covariances)[None], penalties[None]).costs(points)[0]
    for cost, mean, covariance in zip(costs, means[0], covariances, strict=True):
        np.testing.assert_allclose(cost, -2 * stats.multivariate_normal(mean, covariance).logpdf(points))


def test_a_huge_offset_and_a_constant_hide_nothing():
    random = np.random.default_rng(0)
    x = np.column_stack([4e11 + random.normal(50, 10, 4000), np.full(4000, 7.0), np.full(4000, np.nan)])
    guard = fitted(rows_of(x[:2000]), rows_of(x[2000:]))
    probes = [[4e11 + 50, 7, np.nan], [4e11 + 150, 7, np.nan], [4e11 + 50, 8, np.nan], [4e11 + 50, 7, 1]]
    assert novel(guard, rows_of(probes)).tolist() == [False, True, True, True]


@pytest.mark.parametrize("numeric", [True, False])
def test_heavy_ties_are_ordinary_and_the_missing_combination_is_not(numeric):
    def table(cells):
        return rows_of(cells) if numeric else rows_of(np.empty((len(cells), 0)), cells)

    cells = np.array([[a, b] for a in (1, 2, 3) for b in (1, 2, 3) if (a, b) != (3, 3)])
    guard = fitted(table(np.repeat(cells, 300, axis=0)), table(np.repeat(cells, 100, axis=0)))
    assert not novel(guard, table(cells)).any()
    assert novel(guard, table(np.array([[3, 3]]))).all()


@pytest.mark.parametrize(("learned", "held"), [(0, 0), (1, 0), (4, 1), (6, 0), (12, 4), (40, 12)])
def test_tiny_tables_give_finite_answers(learned, held, ordinary):
    guard, queue = with_queue(payments(learned, 0), payments(held, 1))
    features = Features.of(ordinary[:50])
    assert np.isfinite(queue.priority(guard.novelty(features), np.zeros(50))).all()
    assert named(guard, ordinary[:50]).shape == (50, 3)
    assert guard.unlike_positives(features).shape == (50,)
    assert guard.novelty(features.take(slice(0))).shape == (0,)


def test_a_wide_table_is_watched_in_every_column():
    x = np.random.default_rng(0).normal(size=(1000, 300))
    guard = fitted(rows_of(x[:600]), rows_of(x[600:]))
    rows = changed(rows_of(x[:20]), 299, 30)
    assert novel(guard, rows).all()
    assert named(guard, rows)[:, 0].tolist() == [299] * 20


def test_nothing_stored_gives_away_four_far_rows():
    random = np.random.default_rng(0)
    x = random.normal(size=(2000, 2))
    x[:4] = x[-4:] = 1000 + random.random((4, 2))
    guard = fitted(rows_of(x[:1000]), rows_of(x[1000:]))
    views = guard.negatives.views
    far = rows_of(x[:4])
    together = views.each[1]
    points = together.axes(views.squash(far.x), far.levels)
    assert np.abs(together.mixtures.means.reshape(-1, 1, 2) - points).sum(axis=2).min() > 0.1 * np.abs(points).min()
    stored = np.concatenate([array.ravel() for array in np.load(io.BytesIO(files_of(guard)["guard.npz"])).values()])
    secrets = np.concatenate([array.ravel() for array in (far.x, views.squash(far.x), views.scores(Features.of(far)))])
    assert np.abs(stored[:, None] - secrets).min() > 1e-6


def test_it_survives_files_and_pickling(guard, ordinary):
    files = files_of(guard)
    rows = ordinary[:100]
    for copy in (
        NoveltyDetector.restored(read_json_and_arrays("guard", files.__getitem__)),
        pickle.loads(pickle.dumps(guard)),
    ):
        assert copy.left_out == guard.left_out
        np.testing.assert_array_equal(copy.novelty(Features.of(rows)), guard.novelty(Features.of(rows)))
    assert json.loads(files["guard.json"])["cut"] == pytest.approx(2.30103)
    with pytest.raises(ValueError, match=r"guard\.npz"):
        read_json_and_arrays("guard", (files | {"guard.npz": files["guard.npz"][:999]}).__getitem__)


def test_scoring_imports_nothing_heavy():
    heavy = "{'numba', 'pyspark', 'matplotlib', 'sklearn'}"
    code = f"import sys, brood_spark.guard.detector; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_the_estimator_keeps_scikit_learns_rules_and_its_example_runs():
    check_estimator(estimator.Guard())
    assert doctest.testmod(estimator) == (0, 8)


def test_the_estimator_on_a_frame():
    random = np.random.default_rng(0)
    fraud = random.random(4000) < 0.05
    table = pd.DataFrame(
        {
            "town": random.choice(["Ghent", "Namur"], 4000),
            "counter": np.arange(4000),
            "amount": random.normal(50, 5, 4000) + 100 * fraud,
            "customer": random.integers(5000, size=4000).astype(str),
        }
    )
    guard = estimator.Guard(shuffle=False, pos_label="fraud").fit(table, np.where(fraud, "fraud", "fine"))
    later = pd.DataFrame(
        {"town": ["Ghent", "Oslo", "Ghent"], "counter": 9000, "amount": [50, 50, 150], "customer": "new"}
    )
    assert guard.left_out_ == ["counter"]
    assert guard.novel_columns(later) == [[], ["town"], ["amount"]]
    with pytest.raises(ValueError, match="rate must be"):
        estimator.Guard(rate=0).fit(table)


@pytest.mark.parametrize("labels", [("no", "yes"), (1, 2), (False, True), ("ordinary", "abuse")])
def test_the_estimator_learns_from_the_ordinary_class_whatever_it_is_called(labels):
    random = np.random.default_rng(0)
    positive = random.random(2000) < 0.05
    X = random.normal(size=(2000, 2)) + 12 * positive[:, None]
    guard = estimator.Guard().fit(X, np.array(labels)[positive.astype(int)])
    assert (guard.predict(X[positive]) == -1).all()
    assert (guard.predict(X[~positive]) == 1).mean() > 0.98


@pytest.mark.parametrize("share", [0, 0.2, 0.56, 0.9])
def test_the_guard_gets_its_share_of_the_false_alerts(ordinary, share, monkeypatch):
    monkeypatch.setitem(globals(), "margins", lambda rows: special.logit(unit(rows.key)))  # unrelated to novelty
    guard, queue = with_queue(payments(6000, 0), payments(12_000, 1), share=share)
    novelty = guard.novelty(Features.of(ordinary))
    alerts = np.argsort(-queue.priority(novelty, margins(ordinary)))[:1500]
    by_novelty = novelty[alerts] > queue.suspicion(margins(ordinary)[alerts]) - queue.handicap
    assert by_novelty.mean() == pytest.approx(share, abs=0.06)


def test_skipping_unraised_flags_leaves_the_distances_as_defined():
    random = np.random.default_rng(0)
    for numbers in (0, 3):
        points = np.hstack([random.normal(size=(600, numbers)), 0.7 * (random.random((600, 5)) < 0.3)])
        mixtures = fit_mixtures(points, np.ones(600, int), 0)
        offsets = points[:, None, None] - mixtures.means
        costs = np.einsum("nmki,mkij,nmkj->nmk", offsets, mixtures.precisions, offsets) + mixtures.penalties
        np.testing.assert_allclose(mixtures.distances(points, flags=5), np.sqrt(costs.min(axis=2)).mean(axis=1))
