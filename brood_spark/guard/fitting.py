"""Fits the guard: its views to the training rows, and its scales to the validation rows (docs/guard.md)."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.rows import NULL_LEVEL, UNSEEN_LEVEL, Rows
from brood_spark.guard.columns import common_levels, drifting, fit_rarities, fit_squash, fit_tails, median
from brood_spark.guard.detector import Gaps, Guard, Queue, Strangeness
from brood_spark.guard.mixtures import fit_axes, fit_mixtures
from brood_spark.guard.samples import FEWEST, NEGATIVES, Sample, Split, draw
from brood_spark.guard.scale import either
from brood_spark.guard.scale_fitting import UNSCALED, fit_scale
from brood_spark.guard.views import Views

FEWEST_HELD_OUT = 2 * FEWEST  # with fewer, the training rows help to set a scale
ENOUGH_HELD_OUT = NEGATIVES // 2
HANDICAP = 0.1  # in decades: the classifier gets 44% of the false alerts
MOST_ATTENTION = 5.0

Margins = Callable[[Rows], np.ndarray]


def fit_guard(
    training: Blocks[Rows],
    validation: Blocks[Rows],
    level_counts: Sequence[int],
    rate: float,
    seed: int,
    validation_margins: Margins,
    importance: np.ndarray | None = None,
) -> Guard:
    """Takes one pass over the rows, and a second over the validation rows of a table that is both wide and long.

    Label 1 is positive. `level_counts` has each categorical's number of levels in the training rows, and any other
    level is coded as unseen. `rate` is the share of ordinary rows to call novel. `validation_margins` gives the
    classifier's log-odds; it runs in this process, on a sample of the validation negatives. `importance` (p + c,) is
    how much the classifier leans on each feature.
    """
    learned, held = draw(training, validation, seed)
    odd_values, odd_nulls = drifting(learned.negatives, held.negatives, rate)
    watched = ~(odd_values | odd_nulls)
    attention = _attention(importance, watched)

    reference = _reference(learned.negatives, held.negatives)
    views = _views(learned.negatives.rows, reference.rows, attention, seed)
    if reference.whole or len(reference) >= ENOUGH_HELD_OUT or reference is not held.negatives:
        negatives = _strangeness(views, _viewed(views, reference))
    else:
        negatives = _strangeness(views, _viewed_in_place(views, validation, seed))

    known = _reference(learned.positives, held.positives)
    positive_views = _views(learned.positives.rows, known.rows, attention, seed)
    positives = _strangeness(positive_views, _viewed(positive_views, known))

    cut = -math.log10(rate)
    gaps = _gaps(learned, held, level_counts, odd_nulls, cut)
    margins = np.asarray(validation_margins(held.negatives.rows), float) if len(held.negatives) else np.empty(0)
    queue = Queue(fit_scale(margins, held.negatives), HANDICAP)
    left_out = tuple(np.flatnonzero(~watched).tolist())
    unscaled = Guard(cut, left_out, gaps, negatives, positives, queue, UNSCALED)
    novelty = unscaled.novelty(held.negatives.rows.x, held.negatives.rows.levels)
    return replace(unscaled, queue_scale=fit_scale(queue(novelty, margins), held.negatives))


def _attention(importance: np.ndarray | None, watched: np.ndarray) -> np.ndarray:
    """(p + c,): 1 for a feature of mean importance, a half for one of none, and 0 for one that is left out."""
    if importance is None or not importance.sum() > 0:
        return watched.astype(float)
    return watched * np.minimum((1 + importance / importance.mean()) / 2, MOST_ATTENTION)


def _reference(learned: Sample, held: Sample) -> Sample:
    return held if held.population >= FEWEST_HELD_OUT else learned + held


def _views(rows: Rows, held_out: Rows, attention: np.ndarray, seed: int) -> Views:
    p = rows.x.shape[1]
    squash = fit_squash(rows)
    squashed = squash(rows.x)
    axes = fit_axes(squashed, rows, attention)
    return Views(
        squash,
        fit_tails(squashed, rows.copies, attention[:p]),
        fit_rarities(rows, held_out, attention[p:]),
        axes,
        fit_mixtures(axes(squashed, rows.levels), rows.copies, seed),
    )


def _viewed(views: Views, sample: Sample) -> Sample:
    """The sample, with the two views' scores for features."""
    scores = views(sample.rows.x, sample.rows.levels).round(9)  # the last digits depend on the batch
    return replace(sample, rows=sample.rows.but(x=scores.T))


def _viewed_in_place(views: Views, validation: Blocks[Rows], seed: int) -> Sample:
    """As `_viewed`, of more negatives than the driver could hold with all their features."""

    def viewed(rows: Rows) -> Sample:
        sample = _viewed(views, Sample.of(rows[(rows.label == 0) & (rows.weights > 0)], NEGATIVES, seed))
        return replace(sample, rows=sample.rows.but(levels=sample.rows.levels[:, :0]))

    return validation.map(viewed).reduce(operator.add)


def _strangeness(views: Views, viewed: Sample) -> Strangeness:
    rarest, distances = viewed.rows.x.T
    alone = fit_scale(rarest, viewed)
    together = fit_scale(distances, viewed)
    return Strangeness(views, alone, together, fit_scale(either(alone(rarest), together(distances)), viewed))


def _gaps(learned: Split, held: Split, level_counts: Sequence[int], odd_nulls: np.ndarray, cut: float) -> Gaps:
    classes = (learned.negatives, learned.positives)
    rows = Rows.concat(sample.rows for sample in classes)
    counts = np.concatenate([sample.rows.copies / sample.coverage for sample in classes])
    medians = np.array([median(values, counts) for values in rows.x.T])
    commonest = np.full(len(level_counts), NULL_LEVEL, np.int32)
    for column in np.flatnonzero(level_counts):
        codes, _ = common_levels(rows.levels[:, column], counts)
        commonest[column] = codes[0] if len(codes) else UNSEEN_LEVEL
    never_null = learned.nulls == 0
    never_unseen = ~(held.negatives.rows.levels == UNSEEN_LEVEL).any(axis=0)
    # Rarer than any validation row, and novel.
    surprise = max(cut, math.log10(held.negatives.expected + 1)) + math.log10(2)
    return Gaps(never_null, medians, commonest, never_null & ~odd_nulls, never_unseen, surprise)
