"""Fits the novelty detector: its views to most of the rows, and its scales to the held-out ones (docs/guard.md)."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.rows import Rows
from brood_spark.guard.detector import NoveltyDetector
from brood_spark.guard.drift import drifting
from brood_spark.guard.gaps import Gaps
from brood_spark.guard.samples import NEGATIVES, GuardSamples, Sample, sample_drawing
from brood_spark.guard.strangeness import Strangeness, Views
from brood_spark.guard.summaries import FEWEST
from brood_spark.inputs.holdout import Holdout
from brood_spark.tables.schema import Features

FEWEST_HELD_OUT = 2 * FEWEST  # with fewer, the other rows help to set a scale
ENOUGH_HELD_OUT = NEGATIVES // 2
MOST_ATTENTION = 5.0


def fit_detector(
    rows: Blocks[Rows],
    holdout: Holdout,
    classifier_learnt: Callable[[Rows], np.ndarray],
    level_counts: Sequence[int],
    rate: float,
    seed: int,
    importance: np.ndarray | None = None,
    dates: Sequence[int] = (),
    samples: GuardSamples | None = None,
) -> tuple[NoveltyDetector, Sample]:
    """Fits a detector that calls a share `rate` of ordinary rows novel, and returns it with held-out negatives.

    Label 1 is positive. `classifier_learnt` flags the rows whose nulls the classifier has learnt from, and
    `importance` (p + c,) is how much it relies on each feature. The values of the features `dates` are not watched.
    This takes one pass over the rows, unless the `samples` are given, and one more over the held-out rows of a table
    that is both wide and long.
    """
    samples = samples or sample_drawing(holdout, classifier_learnt, seed).over(rows)
    learnt = samples.learnt
    held = samples.held_out
    drift = drifting(samples.periods, rate)
    is_date = np.isin(np.arange(len(drift.left_out)), dates)
    attention = _attention(importance, ~(drift.left_out | is_date))

    ordinary = _scale_rows(learnt.negatives, held.negatives)
    views = Views.fit(learnt.negatives.rows, ordinary.rows, attention, seed)
    if ordinary.whole or len(ordinary) >= ENOUGH_HELD_OUT or ordinary is not held.negatives:
        scored = _scored(views, ordinary)
    else:
        scored = _scored_in_place(views, rows, holdout, seed)

    positives = _scale_rows(learnt.positives, held.positives)
    positive_views = Views.fit(learnt.positives.rows, positives.rows, attention, seed)
    cut = -math.log10(rate)
    detector = NoveltyDetector(
        cut=cut,
        left_out=tuple(np.flatnonzero(drift.left_out & ~is_date).tolist()),
        level_counts=level_counts,
        gaps=Gaps.fit(samples, drift.new_nulls, cut),
        negatives=Strangeness.fit(views, scored),
        positives=Strangeness.fit(positive_views, _scored(positive_views, positives)),
    )
    return detector, held.negatives


def _attention(importance: np.ndarray | None, watched: np.ndarray) -> np.ndarray:
    """Weighs the features: 1 for one of mean importance, a half for one of none, and 0 for one that is left out."""
    if importance is None or not importance.sum() > 0:
        return watched.astype(float)
    return watched * np.minimum((1 + importance / importance.mean()) / 2, MOST_ATTENTION)


def _scale_rows(learnt: Sample, held: Sample) -> Sample:
    return held if held.population >= FEWEST_HELD_OUT else learnt + held


def _scored(views: Views, sample: Sample) -> Sample:
    """Replaces the sample's features with its scores by each view."""
    scores = views.scores(Features.of(sample.rows)).round(9)  # the last digits depend on the batch
    return replace(sample, rows=sample.rows.but(x=scores.T))


def _scored_in_place(views: Views, rows: Blocks[Rows], holdout: Holdout, seed: int) -> Sample:
    """Scores more held-out negatives than the driver could hold with all their features."""

    def scored(block: Rows) -> Sample:
        negatives = block[holdout.holds(block) & (block.label == 0) & (block.weights > 0)]
        sample = _scored(views, Sample.of(negatives, NEGATIVES, seed))
        return replace(sample, rows=sample.rows.but(levels=sample.rows.levels[:, :0]))

    return rows.map(scored).reduce(operator.add)
