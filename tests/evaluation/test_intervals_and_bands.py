"""Intervals, score bands, the review queue and directions, against independent answers."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import average_precision_score

from brood_spark.engines.local import Local
from brood_spark.evaluation import insight, metrics
from brood_spark.evaluation.bootstrap import Bootstrap, Paired
from brood_spark.evaluation.metrics import Scored, measure
from brood_spark.evaluation.operating import deciles, queue_depths
from tests.evaluation.test_evaluation import scores, verdict
from tests.evaluation.test_weighted_figures import in_blocks


def with_intervals(scored):
    return Bootstrap.of(Local([Paired(scored, scored)]), 0).with_intervals(0, measure(Local([scored])).metrics)


def delong(y, score):
    """Returns the terms of ROC-AUC for each positive and each negative (DeLong et al., 1988)."""
    wins = (score[y][:, None] > score[~y]) + 0.5 * (score[y][:, None] == score[~y])
    return wins.mean(axis=1), wins.mean(axis=0)


def normal_interval(by_positive, by_negative):
    return stats.norm.interval(0.95, by_positive.mean(), np.hypot(stats.sem(by_positive), stats.sem(by_negative)))


def test_the_intervals_equal_delongs_and_a_plain_bootstrap():
    y, score = scores(2000)
    measured = with_intervals(Scored(y, score))
    assert (measured.roc_auc_low, measured.roc_auc_high) == pytest.approx(normal_interval(*delong(y, score)), abs=0.006)
    draws = np.random.default_rng(1).integers(0, 2000, (400, 2000))
    resampled = [average_precision_score(y[rows], score[rows]) for rows in draws]
    assert [measured.ap_low, measured.ap_high] == pytest.approx(np.quantile(resampled, [0.025, 0.975]), abs=0.015)


def test_the_verdict_on_roc_auc_equals_delongs_paired_test():
    y, good = scores(2000)
    blurred = (good + np.random.default_rng(1).random(2000)) / 2
    on_auc = verdict(y, good, blurred).roc_auc
    differences = map(np.subtract, delong(y, good), delong(y, blurred))
    assert (on_auc.low, on_auc.high) == pytest.approx(normal_interval(*differences), abs=0.008)
    assert (on_auc.outcome, verdict(y, blurred, good).roc_auc.outcome) == ("better", "worse")


def test_a_handful_of_positives_gets_no_interval():
    assert with_intervals(Scored(np.arange(500) < 6, np.linspace(0.9, 0.1, 500))).ap_low is None


@pytest.mark.parametrize("range_rows", [50, 10**6])
@pytest.mark.parametrize("decimals", [1, 8])
def test_bands_equal_those_of_the_sorted_rows(monkeypatch, range_rows, decimals):
    monkeypatch.setattr(metrics, "RANGE_ROWS", range_rows)
    y, score = scores(decimals=decimals)
    weight = np.tile([0, 1, 4], len(y) // 3)
    rows = pd.DataFrame({"y": y.repeat(weight), "score": score.repeat(weight)})
    rows["y"] = rows.groupby("score").y.transform("mean")  # tied rows share their positives
    tenths = rows.sort_values("score", ascending=False).groupby(np.arange(len(rows)) * 10 // len(rows))
    bands = pd.DataFrame(deciles(measure(in_blocks(Scored(y, score, weight.astype(float))))))
    np.testing.assert_array_equal(bands[["lowest_score", "highest_score"]], tenths.score.agg(["min", "max"]))
    np.testing.assert_allclose(bands[["expected_positives", "positives"]], tenths[["score", "y"]].sum(), atol=1e-9)


def test_the_queue_counts_the_positives_among_the_same_number_of_top_rows():
    y, score = scores()
    priority = 3 * score + np.random.default_rng(1).exponential(size=len(y))
    blocks = Local((Scored(y[part], score[part]), priority[part]) for part in np.split(np.arange(len(y)), 3))
    depths = queue_depths(blocks, measure(in_blocks(Scored(y, score)), 0.3))
    assert [depth.alerts for depth in depths if depth.chosen] == [(score >= 0.3).sum()]
    for depth in depths:
        expected = [y[np.argsort(-order)[: int(depth.alerts)]].sum() for order in (score, priority)]
        assert [depth.by_probability, depth.by_priority] == expected


def test_a_count_that_is_mostly_zero_shows_its_direction():
    random = np.random.default_rng(0)
    count = random.geometric(0.5, 256) * (random.random(256) < 0.04)
    noise = random.normal(0, 0.02, 256)
    directions = [insight._direction(count.astype(float), effect + noise) for effect in (count, -count, 0)]
    assert directions == ["raises", "lowers", "mixed"]
