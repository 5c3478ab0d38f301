"""Fits every step of a pipeline around its members, to the rows that they saw.

The tested model, plain XGBoost and the refit are all made here.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from brood_spark.core.blocks import Blocks, without_empty
from brood_spark.core.compiled import kernel
from brood_spark.core.reductions import Reduction
from brood_spark.core.rows import Rows
from brood_spark.core.settings import Settings
from brood_spark.core.survey import lowest, sample_rows
from brood_spark.engines.local import kept_where_it_fits
from brood_spark.evaluation.metrics import Measured, Metrics, Scored, measure, score_deciles
from brood_spark.guard.fitting import fit_detector
from brood_spark.guard.policy import Novelty, NoveltyPolicy, Prudence
from brood_spark.guard.queue import Queue
from brood_spark.guard.samples import GuardSamples, Sample, sample_drawing
from brood_spark.history.plan import HistoryPlan
from brood_spark.inputs.dataset import Dataset, rounded_totals
from brood_spark.inputs.holdout import Holdout
from brood_spark.inputs.reading import Inputs
from brood_spark.model.bins import Bins, binned
from brood_spark.model.feed import FeedCheck, gaps
from brood_spark.model.learnt_rows import Patterns, RowSketch
from brood_spark.model.pipeline import Pipeline
from brood_spark.model.reference import Reference
from brood_spark.model.target import Target
from brood_spark.search.choice import Classifier
from brood_spark.search.stand_ins import HeldOutMargins
from brood_spark.tables.schema import Features

ORDINARY_SHARE = 0.55  # a positive class above this is the ordinary one, from which the guard learns
HELD_OUT_VALUES = 2  # that the scores of the held-out rows come to, for each row of the table
TRUSTED_ERRORS = 2.0  # a gap between expected and observed positives of fewer standard errors is taken for luck


class Assembled(NamedTuple):
    pipeline: Pipeline
    held_out: Blocks[tuple[Scored, np.ndarray]]  # the stand-ins' probabilities, with flags for the validation rows
    measured: Measured  # of all of those
    only_validation: bool  # whether they are all validation rows

    def validation_metrics(self, alert_budget: float | None) -> Metrics:
        if self.only_validation:
            return self.measured.metrics
        validation = self.held_out.map(lambda pair: pair[0].take(pair[1]))
        return measure(validation, self.pipeline.threshold, alert_budget).metrics


class _HeldOutBlock(NamedTuple):
    margins: Scored  # with log-odds for scores
    findings: Novelty | None
    in_validation: np.ndarray


@kernel
def _lower_ends(x: np.ndarray, ends: np.ndarray) -> None:
    """Lowers `ends` (2, p) to each column's least value, and to the least of its negative. NaN counts nowhere."""
    for row in range(len(x)):
        for column in range(x.shape[1]):
            value = x[row, column]
            ends[0, column] = value if value < ends[0, column] else ends[0, column]
            ends[1, column] = -value if -value < ends[1, column] else ends[1, column]


@dataclass(frozen=True)
class _Summary:
    """What one pass learns about the rows that the members learnt from."""

    sample: Rows
    ends: np.ndarray  # (2, p): the lowest value of each number, and of its negative
    patterns: Patterns

    @staticmethod
    def of(rows: Rows, settled: np.ndarray, size: int) -> "_Summary":
        ends = np.full((2, rows.x.shape[1]), np.inf)
        _lower_ends(np.require(rows.x, float, ["C", "W"]), ends)
        return _Summary(lowest(rows[settled], Rows.lots, size), ends, Patterns.of(rows))

    def merged(self, other: "_Summary", size: int) -> "_Summary":
        sample = lowest(Rows.concat([self.sample, other.sample]), Rows.lots, size)
        ends = np.minimum(self.ends, other.ends)
        return _Summary(sample, ends, self.patterns + other.patterns)


@dataclass(frozen=True)
class Assembler:
    data: Dataset  # every row that a step may see
    light: Blocks[Rows]  # the same without their numbers
    learnt: Callable[[Rows], np.ndarray]  # flags those that the members learnt from
    validation: Callable[[Rows], np.ndarray]  # flags the split's validation rows
    holdout: Holdout
    inputs: Inputs
    history: HistoryPlan | None
    target: Target
    settings: Settings
    prudence: Prudence
    positive_share: float  # α, for the guard's floor
    importance: np.ndarray  # (p + c,): steers the guard's attention

    def pipeline(self, classifier: Classifier, guarded: bool, recalibrate: bool = False) -> Assembled:
        """Fits the guard, the review queue and the threshold. `recalibrate` also corrects the mean probability."""
        settings = self.settings
        guard, negatives = self._guard() if guarded else (None, None)
        held_out_margins = classifier.stand_ins.margins_for(classifier.ensemble)
        blocks = self._held_out(classifier, held_out_margins, guard)
        shift = _calibrating_shift(blocks.map(lambda block: block.margins)) if recalibrate else 0.0
        queue = None
        if guard and negatives is not None:
            novelty = guard.detector.novelty(Features.of(negatives.rows))
            queue = Queue.fit(
                negatives, novelty, guard.side * (held_out_margins(negatives.rows) + shift), settings.guard.share
            )

        def probabilities(block: _HeldOutBlock) -> tuple[Scored, np.ndarray]:
            margins = block.margins.score + shift
            score = guard.probability(margins, block.findings) if guard and block.findings else special.expit(margins)
            return block.margins._replace(score=score), block.in_validation

        held_out = blocks.map(probabilities)
        measured = measure(held_out.map(lambda pair: pair[0]), alert_budget=settings.train.alert_budget)
        pipeline = Pipeline(
            inputs=self.inputs,
            ensemble=replace(classifier.ensemble, shift=classifier.ensemble.shift + shift),
            target=self.target,
            threshold=measured.threshold if settings.predict.threshold is None else settings.predict.threshold,
            ranges=self._ranges(),
            guard=guard,
            queue=queue,
            cost=settings.cost,
            group=settings.group,
            weight=settings.weight,
            prefix=settings.predict.prefix,
            accept_drift=settings.predict.accept_drift,
            absent_is_null=settings.predict.absent_is_null,
            codes=settings.codes,
            history=self.history,
        )
        return Assembled(pipeline, held_out, measured, classifier.stand_ins.hold_one_part)

    def monitored(self, assembled: Assembled) -> Pipeline:
        """Adds what a stored model needs to watch later rows: the drift reference and a sketch of its own rows."""
        summary = self._summary
        bins = Bins.fit(Features.of(summary.sample))
        learnt = self.learnt
        holdout = self.holdout

        def counted(pair: tuple[Rows, Rows]) -> list[np.ndarray]:
            rows, as_later = pair
            in_last_period = holdout.period(rows) == holdout.periods - 1  # only there can a level be new
            lacking = gaps(Features.of(as_later))[holdout.holds(rows) & in_last_period]
            typical = Features.of(rows).take(learnt(rows) & holdout.is_settled(rows))
            return [bins.counts(typical), lacking.sum(axis=0), np.array(len(lacking))]

        as_later = self._as_later
        pairs = self.data.rows.map(lambda rows: (rows, as_later(rows)))
        counts, gap_counts, held_rows = pairs.map(counted).reduce(lambda a, b: list(map(np.add, a, b)))
        feed = FeedCheck.fit(gap_counts / max(held_rows, 1), Features.of(summary.sample))
        edges = score_deciles(assembled.measured)
        score_counts = assembled.held_out.map(lambda pair: binned(pair[0].score, edges)).reduce(np.add)
        return replace(
            assembled.pipeline,
            reference=Reference(bins, counts, edges, score_counts, feed),
            learnt_rows=RowSketch.fit(summary.patterns, self.data.coarse),
        )

    @property
    def _summary(self) -> _Summary:
        return self._first_pass[0]

    @functools.cached_property
    def _first_pass(self) -> tuple[_Summary, GuardSamples | None]:
        """The summary and the guard's samples, which share a pass."""
        size = sample_rows(len(self.data.schema.names))
        learnt = self.learnt
        is_settled = self.holdout.is_settled

        def summary(block: Rows) -> _Summary:
            rows = block[learnt(block)]
            return _Summary.of(rows, is_settled(rows), size)

        summarising = Reduction(summary, lambda a, b: a.merged(b, size))
        if not self.settings.guard.enabled:
            return summarising.over(self.data.rows), None
        drawing = sample_drawing(self.holdout, learnt, self.settings.seed).after(self._as_guard_sees)
        return summarising.beside(drawing).over(self.data.rows)

    @property
    def _side(self) -> int:
        return 1 if self.positive_share <= ORDINARY_SHARE else -1

    @property
    def _as_guard_sees(self) -> Callable[[Rows], Rows]:
        """A function that marks new levels, and gives the ordinary class the label 0."""
        as_later = self._as_later
        return as_later if self._side > 0 else lambda rows: as_later(rows).but(label=1 - rows.label)

    @functools.cached_property
    def _as_later(self) -> Callable[[Rows], Rows]:
        return self.holdout.as_later_rows(self.light, self.data.schema)

    def _held_out(
        self, classifier: Classifier, margins: HeldOutMargins, guard: NoveltyPolicy | None
    ) -> Blocks[_HeldOutBlock]:
        validation = self.validation

        def scored(rows: Rows) -> _HeldOutBlock:
            features = Features.of(rows)
            filled = guard.detector.gaps.filled(features) if guard else features
            log_odds = margins(rows.but(x=filled.x, levels=filled.levels))
            return _HeldOutBlock(Scored.of(rows, log_odds), guard.assess(features) if guard else None, validation(rows))

        rows = classifier.stand_ins.held_out_rows
        if guard and self.settings.time:  # in a log, the latest rows lie in the last few files
            rows = without_empty(rows).rebalanced()
        return kept_where_it_fits(rows.map(scored), self.data.size * HELD_OUT_VALUES)

    def _ranges(self) -> np.ndarray:
        """Gives each number's lowest and highest value. A date has none, since later ones are to be expected."""
        ranges = self._summary.ends * [[1], [-1]]
        ranges[:, self.data.schema.date_places] = np.nan
        return ranges

    def _guard(self) -> tuple[NoveltyPolicy, Sample]:
        settings = self.settings
        level_counts = [len(levels) for levels in self.data.schema.levels]
        side = self._side
        detector, negatives = fit_detector(
            self.data.rows.map(self._as_guard_sees),
            self.holdout,
            self.learnt,
            level_counts,
            settings.guard.rate,
            settings.seed,
            self.importance,
            self.data.schema.date_places,
            self._first_pass[1],
        )
        rare_share = self.positive_share if side > 0 else 1 - self.positive_share
        return NoveltyPolicy(detector, self.prudence, min(1.0, settings.guard.c * rare_share), side), negatives


def _calibrating_shift(margins: Blocks[Scored]) -> float:
    """Finds the shift in log-odds that brings the mean probability to the positive share, less what luck explains."""
    shifts = np.linspace(-5, 5, 41)

    def sums(block: Scored) -> np.ndarray:
        probability = special.expit(block.score)
        variance = block.weights**2 @ (probability * (1 - probability))
        expected = [block.weights @ special.expit(block.score + shift) for shift in shifts]
        return np.array([block.weights @ block.positive, variance, *expected])

    observed, variance, *expected = rounded_totals(margins.map(sums).reduce(np.add))
    gap = observed - expected[len(shifts) // 2]
    if not observed or gap**2 <= TRUSTED_ERRORS**2 * variance:
        return 0.0
    shift = np.interp(np.log(observed), np.log(np.maximum(expected, 1e-300)), shifts)
    return float(shift * (1 - TRUSTED_ERRORS**2 * variance / gap**2))
