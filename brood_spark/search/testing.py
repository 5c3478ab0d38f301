"""Scores the validation rows for a threshold, and then the test rows, once."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from brood_spark.core.blocks import Blocks
from brood_spark.core.rows import Rows
from brood_spark.core.settings import Settings
from brood_spark.evaluation.metrics import BINS_PER_LOGIT, HIGHEST_LOGIT, Measured, Scored, measure
from brood_spark.evaluation.operating import OperatingPoint, operating_points
from brood_spark.evaluation.splits import TEST, VALID, Fold, groups_of, marks_of
from brood_spark.evaluation.verdict import Paired, Verdict, paired_bootstrap
from brood_spark.guard.policy import Prudence, known_levels
from brood_spark.model.drift import binned, gap_counts
from brood_spark.model.pipeline import scores_of
from brood_spark.search.choice import Choice
from brood_spark.search.trials import margins_of, scored_rows
from brood_spark.tables.schema import Features


class Tuned(NamedTuple):
    """What the validation rows, or the out-of-fold scores, decide and show."""

    threshold: float
    valid: Measured
    baseline: Measured
    score_edges: np.ndarray
    score_counts: np.ndarray
    gap_shares: np.ndarray


@dataclass(frozen=True)
class Gain:
    """In test AP over plain XGBoost."""

    resampling: float  # what is lost when the same search has no resampled trial
    rest: float  # the trees' settings, the encodings, the averaging and the guard's floor


class Tested(NamedTuple):
    model: Measured
    baseline: Measured
    verdict: Verdict
    gain: Gain
    thresholds: list[OperatingPoint]
    novel_negatives: float | None  # their share


class _TuningBlock(NamedTuple):
    scored: Scored
    is_valid: np.ndarray  # which of those are validation rows
    baseline: Scored  # the validation rows, by plain XGBoost
    gaps: np.ndarray  # their count in each feature, and then the number of those rows

    @property
    def valid(self) -> Scored:
        return self.scored.take(self.is_valid)


def tune(fold: Fold, choice: Choice, prudence: Prudence | None, level_counts: list[int], settings: Settings) -> Tuned:
    budget = settings.train.alert_budget
    held_out = choice.held_out
    plain = margins_of(choice.baseline)

    def score(block: Rows) -> _TuningBlock:
        found = scores_of(
            Features(block.x, block.levels),
            lambda filled: held_out(block.but(x=filled.x, levels=filled.levels)),
            prudence,
        )
        scored = scored_rows(block, found.probability)
        is_valid = fold.parts(block) == VALID
        valid = block if is_valid.all() else block[is_valid]
        gaps = gap_counts(Features(valid.x, known_levels(valid.levels, level_counts)))
        baseline = scored_rows(valid, special.expit(plain(valid)))
        return _TuningBlock(scored, is_valid, baseline, np.append(gaps, len(valid)))

    blocks = choice.tuning.map(score).keep()
    threshold = measure(blocks.map(lambda block: block.scored), alert_budget=budget).threshold
    valid = measure(blocks.map(lambda block: block.valid), threshold, budget)
    baseline = measure(blocks.map(lambda block: block.baseline), alert_budget=budget)
    edges = _decile_edges(valid)
    counts = blocks.map(lambda block: binned(block.valid.score, edges)).reduce(np.add)
    gaps = blocks.map(lambda block: block.gaps).reduce(np.add)
    return Tuned(threshold, valid, baseline, edges, counts, gaps[:-1] / gaps[-1])


def _decile_edges(measured: Measured) -> np.ndarray:
    """Of the scores, to the nearest bin."""
    sizes = np.cumsum(measured.bins[:, :2].sum(axis=1))
    bins = np.searchsorted(sizes, sizes[-1] * np.arange(1, 10) / 10)
    return np.unique(special.expit(HIGHEST_LOGIT - (bins + 1) / BINS_PER_LOGIT))


class _TestBlock(NamedTuple):
    pair: Paired
    unresampled: Scored
    novel: np.ndarray  # the weight of the novel negatives, and of all negatives


def tested(
    rows: Blocks[Rows], fold: Fold, choice: Choice, prudence: Prudence | None, tuned: Tuned, settings: Settings
) -> Tested:
    budget = settings.train.alert_budget
    ensemble = choice.ensemble
    plain = choice.baseline
    unresampled = choice.unresampled
    grouped = bool(settings.group)

    def score(block: Rows) -> _TestBlock:
        features = Features(block.x, block.levels)
        found = scores_of(features, ensemble.margins, prudence)
        plain_margins = plain.margins(features)
        without = found.probability
        if unresampled:
            margins = plain_margins if unresampled is plain else unresampled.margins(found.filled)
            without = (
                prudence.probability(margins, found.assessment)
                if prudence and found.assessment
                else special.expit(margins)
            )
        groups = groups_of(marks_of(block), block.content) if grouped else None
        pair = Paired(scored_rows(block, found.probability), scored_rows(block, special.expit(plain_margins)), groups)
        negatives = block.weights * (block.label == 0)
        novel = negatives @ found.assessment.novel if found.assessment else 0.0
        return _TestBlock(pair, scored_rows(block, without), np.array([novel, negatives.sum()]))

    blocks = fold.only(rows, TEST).map(score).keep()
    scores = blocks.map(lambda block: block.pair.first)
    model = measure(scores, tuned.threshold, budget)
    baseline = measure(blocks.map(lambda block: block.pair.second), tuned.baseline.threshold, budget)
    without = measure(blocks.map(lambda block: block.unresampled)).metrics.ap if unresampled else model.metrics.ap
    novel, negatives = blocks.map(lambda block: block.novel).reduce(np.add)
    gain = model.metrics.ap - baseline.metrics.ap
    return Tested(
        model=model,
        baseline=baseline,
        verdict=paired_bootstrap(blocks.map(lambda block: block.pair), gain, settings.seed, grouped),
        gain=Gain(model.metrics.ap - without, without - baseline.metrics.ap),
        thresholds=operating_points(scores, model, None if settings.cost.miss is not None else tuned.threshold),
        novel_negatives=float(novel / negatives) if prudence else None,
    )
