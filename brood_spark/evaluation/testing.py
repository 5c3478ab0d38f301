"""Scores the test rows, once, with the model and with plain XGBoost."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from brood_spark.core.blocks import Blocks, without_empty
from brood_spark.core.rows import Rows
from brood_spark.core.settings import Settings
from brood_spark.engines.local import kept_where_it_fits
from brood_spark.evaluation.bootstrap import Bootstrap, Paired
from brood_spark.evaluation.classes import ClassMetrics, ClassScores
from brood_spark.evaluation.metrics import Measured, Scored, measure
from brood_spark.evaluation.operating import OperatingPoint, QueueDepth, operating_points, queue_depths
from brood_spark.evaluation.verdict import UNDECIDED, Verdict, paired_verdict
from brood_spark.inputs.dataset import Dataset
from brood_spark.model.classes import Members
from brood_spark.model.pipeline import Pipeline
from brood_spark.tables.schema import Features

TEST_VALUES = 6  # about as many numbers are kept of each test row


@dataclass(frozen=True)
class Gain:
    """The gain in test AP over plain XGBoost, in two parts."""

    resampling: float  # what is lost when the same search has no resampled trial
    rest: float  # from tuning, the encodings, ensembling and the guard's floor


class TestResults(NamedTuple):
    model: Measured
    baseline: Measured
    verdict: Verdict
    gain: Gain
    thresholds: list[OperatingPoint]
    novel_negatives: float | None  # their share; of the positives where those are the ordinary class
    queue: list[QueueDepth]  # empty without a guard
    class_metrics: dict[str, ClassMetrics] | None  # `test` and `baseline`, for many classes


class _TestBlock(NamedTuple):
    pair: Paired
    unresampled: Scored
    novel: np.ndarray  # the weight of the novel negatives, and of all negatives
    priority: np.ndarray | None
    by_class: list[ClassScores | None]  # by the model, and by plain XGBoost


def tested(
    test: Dataset, model: Pipeline, baseline: Pipeline, unresampled: Members | None, settings: Settings
) -> TestResults:
    """Measures both pipelines on the `test` rows. `unresampled` is the model's search without resampling."""
    budget = settings.train.alert_budget
    grouped = bool(settings.group)

    def score(block: Rows) -> _TestBlock:
        features = Features.of(block)
        prediction = model.predict(features)
        without = prediction.probability
        if unresampled:
            without = model.probability(unresampled.margins(prediction.filled), prediction.findings)
        ours = Scored.of(block, prediction.probability)
        plain_prediction = baseline.predict(features)
        plain = Scored.of(block, plain_prediction.probability)
        negatives = block.weights * (block.label == (0 if model.queues_positives else 1))
        novel = negatives @ prediction.findings.novel if prediction.findings else 0.0
        return _TestBlock(
            pair=Paired(ours, plain, block.groups if grouped else None),
            unresampled=Scored.of(block, without),
            novel=np.array([novel, negatives.sum()]),
            priority=model.priority(prediction),
            by_class=[
                ClassScores.of(model, prediction, block.class_numbers, block.weights),
                ClassScores.of(baseline, plain_prediction, block.class_numbers, block.weights),
            ],
        )

    rows = without_empty(test.rows).rebalanced() if settings.time else test.rows  # a log's lie in its last few files
    blocks = kept_where_it_fits(rows.map(score), test.size * (TEST_VALUES + 2 * len(model.target.classes)))
    scores = blocks.map(lambda block: block.pair.first)
    ours = measure(scores, model.threshold, budget)
    plain = measure(blocks.map(lambda block: block.pair.second), baseline.threshold, budget)
    without = measure(blocks.map(lambda block: block.unresampled)).metrics.ap if unresampled else ours.metrics.ap
    novel, negatives = blocks.map(lambda block: block.novel).reduce(np.add)
    bootstrap = Bootstrap.of(blocks.map(lambda block: block.pair), settings.seed, grouped)
    if model.ensemble.members is baseline.ensemble.members:
        tie = Verdict(UNDECIDED, "ap", 0.0, 0.0, 0.0, "the same trees on both sides")
        verdict = replace(tie, roc_auc=replace(tie, metric="roc_auc"))
    else:
        verdict = paired_verdict(bootstrap, ours.metrics, plain.metrics)
    return TestResults(
        model=replace(ours, metrics=bootstrap.with_intervals(0, ours.metrics)),
        baseline=replace(plain, metrics=bootstrap.with_intervals(1, plain.metrics)),
        verdict=verdict,
        gain=Gain(ours.metrics.ap - without, without - plain.metrics.ap),
        thresholds=operating_points(scores, ours, None if settings.cost.miss is not None else model.threshold),
        novel_negatives=float(novel / negatives) if model.guard else None,
        queue=queue_depths(blocks.map(lambda block: (block.pair.first, block.priority)), ours)
        if model.queues_positives
        else [],
        class_metrics=_class_metrics(blocks, model) if model.target.classes else None,
    )


def _class_metrics(blocks: Blocks[_TestBlock], model: Pipeline) -> dict[str, ClassMetrics]:
    return {
        "test": ClassMetrics.of(blocks.map(lambda block: block.by_class[0]), model.target.classes),
        "baseline": ClassMetrics.of(blocks.map(lambda block: block.by_class[1]), model.target.classes),
    }
