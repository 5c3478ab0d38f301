"""Metrics, splits, verdicts and ranks, without Spark."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as reference

from brood_spark.core.settings import validated
from brood_spark.engines.local import Local
from brood_spark.errors import InputError
from brood_spark.evaluation import metrics, splits
from brood_spark.evaluation.bootstrap import Bootstrap, Paired
from brood_spark.evaluation.metrics import Scored, measure
from brood_spark.evaluation.ranks import rank_methods
from brood_spark.evaluation.splits import TEST, TRAIN, UNUSED, VALID
from brood_spark.evaluation.verdict import paired_verdict
from brood_spark.sklearn.inputs import Inputs
from tests.data import blobs


def scores(n=3000, decimals=8, seed=0, signal=1.5):
    random = np.random.default_rng(seed)
    y = random.random(n) < 0.08
    return y, (1 / (1 + np.exp(2 - signal * y - random.normal(size=n)))).round(decimals)


def in_blocks(y, score):
    return Local(map(Scored, np.array_split(y, 5), np.array_split(score, 5)))


@pytest.mark.parametrize("range_rows", [50, 10**6])
@pytest.mark.parametrize("decimals", [1, 2, 8])
def test_metrics_equal_scikit_learns(monkeypatch, decimals, range_rows):
    monkeypatch.setattr(metrics, "RANGE_ROWS", range_rows)
    y, score = scores(decimals=decimals)
    expected = {
        "roc_auc": reference.roc_auc_score(y, score),
        "ap": reference.average_precision_score(y, score),
        "gini": stats.somersd(y, score).statistic if decimals < 8 else 2 * reference.roc_auc_score(y, score) - 1,
        "k": y.sum(),
        "dcg": reference.dcg_score([y], [score], k=y.sum()),
        "log_loss": reference.log_loss(y, score.clip(1e-15, 1 - 1e-15)),
        "brier": reference.brier_score_loss(y, score),
        "f1": reference.f1_score(y, score >= 0.3),
        "mcc": reference.matthews_corrcoef(y, score >= 0.3),
        "precision_at_k": np.mean([y[score == own].mean() for own in np.sort(score)[-y.sum() :]]),
    }

    found = vars(measure(in_blocks(y, score), threshold=0.3).metrics)
    assert {name: found[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("range_rows", [50, 10**6])
def test_thresholds(monkeypatch, range_rows):
    monkeypatch.setattr(metrics, "RANGE_ROWS", range_rows)
    y, score = scores()
    precision, recall, _ = reference.precision_recall_curve(y, score)
    best = (2 * precision * recall / np.maximum(precision + recall, 1e-9)).max()
    assert reference.f1_score(y, score >= measure(in_blocks(y, score)).threshold) == pytest.approx(best)
    assert (score >= measure(in_blocks(y, score), alert_budget=0.05).threshold).sum() == 150
    assert measure(in_blocks(y, np.full(len(y), 0.2)), alert_budget=0.05).threshold > 0.2


def verdict(y, one, other, groups=None):
    pair = Paired(Scored(y, one), Scored(y, other), groups)
    bootstrap = Bootstrap.of(Local([pair]), 0, grouped=groups is not None)
    return paired_verdict(bootstrap, *(measure(Local([scored])).metrics for scored in pair[:2]))


def test_the_interval_equals_a_plain_bootstrap_and_noise_gives_no_claim():
    (y, good), random = scores(1500), np.random.default_rng(1)
    blurred = (good + random.random(1500)) / 2
    draws = random.integers(0, 1500, (400, 1500))
    gains = [np.subtract(*(reference.average_precision_score(y[i], own[i]) for own in (good, blurred))) for i in draws]
    found = verdict(y, good, blurred)
    assert [found.low, found.high] == pytest.approx(np.quantile(gains, [0.025, 0.975]), abs=0.02)
    assert (found.outcome, verdict(y, blurred, good).outcome) == ("better", "worse")
    assert {verdict(y, *random.random((2, 1500))).outcome for _ in range(15)} == {"no clear difference"}


def test_friedman_and_nemenyi():
    table = np.random.default_rng(0).normal(np.arange(4), 1.5, (14, 4)).round()
    found = vars(rank_methods(list("abcd"), table))
    assert found["friedman_p"] == pytest.approx(stats.friedmanchisquare(*table.T).pvalue)
    assert found["critical_difference"] == pytest.approx(1.12, abs=0.005)  # Demšar's example
    assert ["d", "a"] in found["better_than"]


def dataset(X, y, marks=None):
    data = Inputs.of(X).dataset(X, y, (0, 1), 1)
    if marks is not None:
        data.rows.items[0] = data.rows.items[0].but(time=np.asarray(marks, float), group=np.asarray(marks, float))
    return data


def parts_of(data, **settings):
    return splits.one_split(data, validated(settings)).parts(data.rows.items[0])


def test_the_default_split_is_stratified_and_ignores_row_order():
    X, y = blobs(1000, 2, 0.02)
    parts = parts_of(dataset(X, y))
    assert np.bincount(parts[y == 1]).tolist() == [12, 4, 4]
    assert np.bincount(parts[y == 0]).tolist() == [588, 196, 196]
    np.testing.assert_array_equal(parts_of(dataset(X[::-1], y[::-1]))[::-1], parts)
    assert (parts_of(dataset(X, y), seed=1) != parts).any()


def test_equal_features_stay_on_one_side_whatever_their_labels():
    X, y = blobs(2000, 2, 0.03)
    data = dataset(np.rint(X * 2), y)
    for fold in [splits.one_split(data, validated()), *splits.cross_validation(data, validated())]:
        rows = data.rows.items[0]
        assert len(set(zip(rows.content, fold.parts(rows), strict=True))) == len(set(rows.content))
        assert splits.overlap(data, fold) == 0


def test_groups_and_time():
    X, y = blobs(1000)
    groups = np.arange(1000) % 50
    assert len(set(zip(groups, parts_of(dataset(X, y, groups), group="g"), strict=True))) == 50
    parts = parts_of(dataset(X, y, np.arange(1000) // 10), time="t", split={"gap": 3})
    assert parts.tolist() == np.repeat([TRAIN, UNUSED, VALID, UNUSED, TEST], [570, 30, 170, 30, 200]).tolist()


def test_every_row_is_tested_once_and_time_never_trains_on_the_future():
    data = dataset(*blobs(600), np.arange(600))
    rows = data.rows.items[0]
    assert (sum(fold.parts(rows) == TEST for fold in splits.cross_validation(data, validated())) == 1).all()
    assert all(
        (np.diff(fold.parts(rows)) >= 0).all() for fold in splits.cross_validation(data, validated({"time": "t"}))
    )


def test_a_part_without_positives_is_refused():
    data = dataset(*blobs(100, 2, 0.02))
    with pytest.raises(InputError, match="need two classes"):
        splits.part_counts(data, [splits.one_split(data, validated())], (TRAIN, VALID, TEST))


def test_few_distinct_rows_are_balanced_or_refused():
    random = np.random.default_rng(0)
    X = random.choice(14, (4000, 1), p=np.array([8, 5, 4, 3, 3, 2, 2, 2, 2, 1, 1, 1, 1, 1]) / 36).astype(float)
    y = (random.random(4000) < 0.1).astype(int)
    for seed in range(5):
        parts = parts_of(dataset(X, y), seed=seed)
        np.testing.assert_allclose(np.bincount(parts) / 4000, [0.6, 0.2, 0.2], atol=0.05)
        assert len(set(zip(X[:, 0], parts, strict=True))) == 14
    with pytest.raises(InputError, match="same features"):
        parts_of(dataset(np.minimum(X, 1) * (random.random((4000, 1)) < 0.1), y))


def test_rows_without_a_group_are_groups_of_their_own_and_a_huge_group_is_refused():
    X, y = blobs(3000)
    guests = np.arange(3000) % 10 < 8
    parts = parts_of(dataset(X, y, np.where(guests, np.nan, np.arange(3000) // 30)), group="g")
    np.testing.assert_allclose(np.bincount(parts) / 3000, [0.6, 0.2, 0.2], atol=0.01)
    with pytest.raises(InputError, match="the same 'g'"):
        parts_of(dataset(X, y, np.where(guests, -1, np.arange(3000) // 30)), group="g")


def test_a_cut_in_time_goes_to_the_nearer_end_of_a_long_tie():
    X, y = blobs(1000)
    assert np.bincount(parts_of(dataset(X, y, np.repeat([1, 2, 3, 4], [300, 310, 200, 190])), time="t")).tolist() == [
        610,
        200,
        190,
    ]
    with pytest.raises(InputError, match="the same 't'"):
        parts_of(dataset(X, y, np.arange(1000) // 334), time="t")


@pytest.mark.parametrize("split", [{"group": "g"}, {"time": "t"}])
def test_inner_folds_respect_groups_and_time(split):
    marks = np.arange(1000) // 10
    data = dataset(*blobs(1000), marks)
    for fold in splits.inner_folds(data, validated(split), 5):
        parts = fold.parts(data.rows.items[0])
        assert not set(marks[parts == TRAIN]) & set(marks[parts == VALID])
        assert "group" in split or marks[parts == TRAIN].max() < marks[parts == VALID].min()


def test_time_and_group_together_test_on_later_rows_of_other_groups():
    """Half of the groups last throughout, and the others for three rows."""
    data = dataset(*blobs(6000))
    time = np.random.default_rng(0).permutation(6000).astype(float)
    group = np.where(time % 2, time % 400, 1000 + time // 6)
    rows = data.rows.items[0] = data.rows.items[0].but(time=time, group=group)
    parts = splits.one_split(data, validated({"time": "t", "group": "g"})).parts(rows)
    for earlier, later in ((TRAIN, VALID), (VALID, TEST), (TRAIN, TEST)):
        assert time[parts == earlier].max() < time[parts == later].min()
        assert not set(group[parts == earlier]) & set(group[parts == later])
    assert (parts[group >= 1000] != UNUSED).mean() > 0.99
    assert set(parts[group < 1000]) == {TRAIN, VALID, TEST, UNUSED}


def test_a_gap_that_empties_a_part_is_named():
    data = dataset(*blobs(1000), np.random.default_rng(0).permutation(1000))
    fold = splits.one_split(data, validated({"time": "t", "split.gap": 300}))
    with pytest.raises(InputError, match=r"split\.gap .* leaves no valid rows"):
        splits.part_counts(data, [fold], (TRAIN, VALID, TEST))
