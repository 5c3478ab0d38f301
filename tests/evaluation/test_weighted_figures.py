"""Weighted metrics, the operating tables, verdicts and standings, against independent answers."""

from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn import metrics as reference

from brood_spark.core.settings.definitions import Compare
from brood_spark.engines.local import Local
from brood_spark.evaluation import metrics
from brood_spark.evaluation.metrics import Scored, measure
from brood_spark.evaluation.operating import deciles, operating_points
from brood_spark.evaluation.standings import FoldScores, standings
from brood_spark.evaluation.verdict import paired_t
from brood_spark.model.bins import stability_index
from brood_spark.search.blending import HeldOut, Prior, calibrated, greedy_weights
from tests.evaluation.test_evaluation import scores, verdict


def in_blocks(scored):
    return Local(scored.take(part) for part in np.array_split(np.arange(len(scored.score)), 4))


@pytest.mark.parametrize("range_rows", [50, 10**6])
def test_weighted_metrics_equal_scikit_learns_and_ks_scipys(monkeypatch, range_rows):
    monkeypatch.setattr(metrics, "RANGE_ROWS", range_rows)
    y, score = scores(decimals=2)
    weight = np.random.default_rng(1).exponential(size=len(y)) * (np.arange(len(y)) % 9 > 0)
    found = measure(in_blocks(Scored(y, score, weight)), 0.3).metrics
    false_rate, true_rate, _ = reference.roc_curve(y, score, sample_weight=weight)
    counts = reference.confusion_matrix(y, score >= 0.3, sample_weight=weight).ravel()
    assert [found.roc_auc, found.ap, found.brier, found.mcc, found.ks] == pytest.approx(
        [
            reference.roc_auc_score(y, score, sample_weight=weight),
            reference.average_precision_score(y, score, sample_weight=weight),
            reference.brier_score_loss(y, score, sample_weight=weight),
            reference.matthews_corrcoef(y, score >= 0.3, sample_weight=weight),
            np.abs(true_rate - false_rate).max(),
        ]
    )
    assert [found.true_negatives, found.false_positives, found.false_negatives, found.true_positives] == pytest.approx(
        counts
    )
    assert measure(in_blocks(Scored(y, score))).metrics.ks == pytest.approx(
        stats.ks_2samp(score[y], score[~y]).statistic
    )


@pytest.mark.parametrize("summed_ranks", [300, 10**6])
def test_whole_weights_give_the_metrics_of_repeated_rows(monkeypatch, summed_ranks):
    y, score = scores(decimals=3)
    weight = np.random.default_rng(1).integers(0, 5, len(y))
    repeated = measure(Local([Scored(y.repeat(weight), score.repeat(weight))]), 0.3)
    monkeypatch.setattr(metrics, "SUMMED_RANKS", summed_ranks)
    weighted = measure(in_blocks(Scored(y, score, weight.astype(float))), 0.3)
    assert asdict(weighted.metrics) == pytest.approx(asdict(repeated.metrics))


def test_money_thresholds_and_deciles():
    y, score = scores()
    miss = np.random.default_rng(1).lognormal(3, 1, len(y))
    blocks = in_blocks(Scored(y, score, None, np.column_stack([miss, np.full(len(y), 5.0)])))
    measured = measure(blocks, 0.9)
    assert measured.metrics.money_saved == pytest.approx((y * miss - 5)[score * miss > 5].sum())
    assert measured.metrics.cost_without_model == pytest.approx(miss[y].sum())
    points = operating_points(blocks, measured, 0.25)
    assert len(points) > 8 and [point.threshold for point in points if point.chosen] == [0.25]
    for point in points:
        alerts = score >= point.threshold
        expected = (alerts.sum(), y[alerts].mean(), alerts[y].mean(), (y * miss - 5)[alerts].sum())
        assert (point.alerts, point.precision, point.recall, point.money_saved) == pytest.approx(expected)
    tenths = y[np.argsort(-score)].reshape(10, -1)
    found = pd.DataFrame(deciles(measured))
    np.testing.assert_allclose(found.lift, tenths.mean(axis=1) / y.mean())
    np.testing.assert_allclose(
        found.ks, tenths.sum(axis=1).cumsum() / y.sum() - (~tenths).sum(axis=1).cumsum() / (~y).sum(), atol=1e-12
    )


def test_the_stability_index_is_the_symmetric_divergence():
    before, now = np.array([50, 30, 20, 0]), np.array([10, 40, 70, 0])
    assert stability_index(before, now) == pytest.approx(stats.entropy(before, now) + stats.entropy(now, before))


def test_a_bootstrap_of_groups_is_as_wide_as_that_of_the_distinct_rows():
    y, good = scores(800)
    blurred = (good + np.random.default_rng(1).random(800)) / 2
    alone = verdict(y, good, blurred)
    copies = (y.repeat(9), good.repeat(9), blurred.repeat(9))
    grouped = verdict(*copies, groups=np.arange(800).repeat(9))
    naive = verdict(*copies)
    assert grouped.high - grouped.low == pytest.approx(alone.high - alone.low, rel=0.2)
    assert naive.high - naive.low == pytest.approx((alone.high - alone.low) / 3, rel=0.25)


def test_paired_t_equals_scipys_and_takes_both_corrections():
    gains = np.random.default_rng(0).normal(0.02, 0.02, 8)
    for rivals in (1, 4):
        found = paired_t("ap", gains, 0, "tables", rivals)
        assert (found.low, found.high) == pytest.approx(
            stats.ttest_1samp(gains, 0).confidence_interval(1 - 0.05 / rivals)
        )
    plain, corrected = (paired_t("ap", gains, overlap, "folds") for overlap in (0, 0.5))
    assert (corrected.high - corrected.low) / (plain.high - plain.low) == pytest.approx(np.sqrt(1 + 8 * 0.5))


def scores_of(test_ap, valid_ap):
    """Arrays are (tables, methods), and `none` comes first."""
    blank = measure(Local([Scored(*scores(200))])).metrics
    return [
        FoldScores(
            f"t{table}",
            f"m{method}" if method else "none",
            "xgboost",
            0,
            100,
            50,
            replace(blank, ap=valid_ap[table, method]),
            replace(blank, ap=ap),
        )
        for (table, method), ap in np.ndenumerate(test_ap)
    ]


def test_standings_give_the_means_and_judge_the_method_that_validation_favours():
    test_ap = np.random.default_rng(0).normal([0.5, 0.6, 0.55], 0.01, (6, 3))
    found = standings(scores_of(test_ap, test_ap[:, [1, 0, 1]]), Compare())
    assert [standing.means["ap"] for standing in found.summary] == pytest.approx(test_ap.mean(axis=0))
    interval = stats.ttest_rel(test_ap[:, 2], test_ap[:, 0]).confidence_interval(0.975)
    assert found.verdict.method == "m2"
    assert (found.verdict.verdict.low, found.verdict.verdict.high) == pytest.approx(interval)
    assert found.ranks["xgboost"].mean_ranks == {"none": 3, "m1": 1, "m2": 2}


def test_the_best_of_many_useless_methods_is_seldom_called_better():
    """Picked on the test rows themselves."""
    tables = np.random.default_rng(0).normal(0.5, 0.02, (100, 6, 13))
    gains = (tables[..., 1:] - tables[..., :1]).transpose(0, 2, 1)
    best = gains[np.arange(100), gains.mean(axis=2).argmax(axis=1)]
    claims = {
        rivals: sum(paired_t("ap", found, 0, "tables", rivals).outcome == "better" for found in best)
        for rivals in (1, 12)
    }
    assert claims[12] <= 5 < claims[1]
    assert "among 12 methods" in standings(scores_of(tables[0], tables[0]), Compare()).verdict.verdict.basis


@pytest.mark.parametrize(
    ("copies", "lead", "expected"), [(1, 0, [0.5, 0.5]), (1, 0.5, [0.25, 0.75]), (5000, 0.5, [1, 0])]
)
def test_only_many_rows_can_put_all_weight_on_a_slightly_better_member(copies, lead, expected):
    positive = np.tile([True, False, False, False], copies)
    better = np.where(positive, 1.0, -1.0)
    held = HeldOut(np.array([better, 0.9 * better]), positive, np.ones(len(positive)))
    assert greedy_weights(held, np.ones(2, bool), 2, Prior(30, np.array([0, lead]))).tolist() == expected


def test_greedy_weights_find_the_mix_that_made_the_labels():
    random = np.random.default_rng(0)
    margins = random.normal(-1, 2, (4, 20_000))
    truth = np.array([0.75, 0, 0.25, 0])
    held = HeldOut(margins, random.random(20_000) < special.expit(truth @ margins), np.ones(20_000))
    np.testing.assert_allclose(greedy_weights(held, np.ones(4, bool), 4), truth, atol=0.06)
    assert greedy_weights(held, np.ones(4, bool), 1).tolist() == [1, 0, 0, 0]
    assert greedy_weights(held, np.arange(4) > 0, 4)[0] == 0
    undone = calibrated(held._replace(margins=margins / 1.5 + 1), truth)
    assert (undone.weights.sum(), undone.shift) == pytest.approx((1.5, -1.5), abs=0.1)
