"""Fits one member of a model: it encodes the training rows, resamples them, and runs a learner."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from brood_spark.core.blocks import Blocks
from brood_spark.core.rows import Rows
from brood_spark.core.settings import Settings, steps_of
from brood_spark.encoders.encoder import Encoder
from brood_spark.encoders.fitting import encoded_table, with_offsets
from brood_spark.inputs.dataset import Dataset, class_totals
from brood_spark.learners.base import Learner, Task, WorkerRows
from brood_spark.learners.capacity import Capacity
from brood_spark.learners.constraints import Constraints
from brood_spark.learners.examples import VALIDATION, Examples
from brood_spark.learners.pilot import pilot_scores
from brood_spark.model.ensemble import Member
from brood_spark.sampling.methods import Resampled, Targets, resample
from brood_spark.sampling.table import Table


@dataclass(frozen=True)
class Recipe:
    """All that decides what is fitted to some rows."""

    settings: Settings  # for the method, its sampler and the encoding
    learner: Learner
    constraints: Constraints = field(default_factory=lambda: Constraints({}))
    derived: tuple[str, ...] = ()  # the kinds of column that the encoder adds

    @property
    def encoding(self) -> str | None:
        chosen = self.settings.features.encoding
        return chosen if self.learner.takes_categoricals or chosen == "paper" else "woe"

    @property
    def sampling(self) -> str:
        """A key that is equal for recipes that can share their encoder and rows. Targets do not move a sample."""
        settings = self.settings
        steps = steps_of(settings.method)
        brood = replace(settings.brood, c_ood_0=1, c_ood_1=1, beta_t=1) if "brood" in steps else None
        others = (settings.oversample, settings.undersample) if set(steps) - {"brood"} else None
        return repr((self.encoding, self.derived, steps, brood, others, settings.seed if steps else None))


class Prepared(NamedTuple):
    """Training rows after their encoding and resampling."""

    encoder: Encoder
    table: Table  # the real rows
    totals: np.ndarray  # (classes,): their weights
    resampled: Resampled
    unit_weight: float  # of a row before any draw. Weights are divided by it, so that their unit does not damp trees

    @staticmethod
    def of(data: Dataset, training: Blocks[Rows], recipe: Recipe) -> "Prepared":
        constrained = recipe.constraints.underivable(data.schema)
        grouped = bool(recipe.settings.group)
        encoder, table = encoded_table(data, training, recipe.encoding, recipe.derived, constrained, grouped)
        encoder = with_offsets(encoder, table.survey.keyed.x)
        weighted = table.survey.keyed.weight is not None
        totals = class_totals(training, len(data.classes)) if weighted else table.survey.counts
        resampled = resample(table, recipe.settings, pilot_scores(table, encoder, recipe.settings))
        unit_weight = totals.sum() / table.survey.size / data.weight_scale
        return Prepared(encoder, table, totals, resampled.cached(), unit_weight)


class Fitted(NamedTuple):
    member: Member
    recipe: Recipe  # with what the validation rows chose, for a fit without any
    workers: tuple[WorkerRows, ...] = ()


def fit_member(
    recipe: Recipe,
    prepared: Prepared,
    valid: Blocks[Rows] | None = None,
    capacity: Capacity = Capacity(),  # noqa: B008 - it is frozen
    deadline: float | None = None,
    positive: int = 1,
) -> Fitted:
    """Fits the recipe's learner. With validation rows, the positive class must be class 1."""
    settings = recipe.settings
    encoder, table, totals, resampled, unit_weight = prepared
    targets = Targets.of(totals, positive, resampled.class_weights, settings.brood)

    def for_training(rows: Rows) -> Examples:
        weight = targets.weights(rows.label, rows.origin) * rows.weights / unit_weight
        matrix = encoder.matrix(rows, training=True)
        return Examples.of(rows, matrix, targets.targets(rows.label, rows.origin), weight, rows.origin)

    def for_validation(rows: Rows) -> Examples:
        rows = encoder.encode(rows)
        origin = np.full_like(rows.origin, VALIDATION)
        return Examples.of(rows, encoder.matrix(rows), rows.label, rows.weights / unit_weight, origin)

    examples = resampled.training_rows(table).map(for_training)
    if valid and recipe.learner.stops_early:
        examples = examples.union(valid.map(for_validation))
    growth = resampled.growth(table)
    draw_shift = resampled.shift * (1 if positive else -1)
    rows = int(table.survey.size - resampled.dropped.sum() + sum(resampled.counts.values()))
    workers = capacity.workers(rows, examples.slots, settings.engine.workers)
    task = Task(
        examples=examples,
        rows=rows,
        table=table,
        encoder=encoder,
        constraints=recipe.constraints,
        seed=settings.seed,
        start=float(special.expit(special.logit(targets.share) - draw_shift)),
        inflation=growth[positive] / growth[1 - positive],
        draw_shift=draw_shift,
        calibrate=bool(valid) and settings.train.calibrate,
        workers=workers,
        threads=capacity.threads if workers == 1 else None,
        deadline=deadline,
    )
    fit = recipe.learner.fit(task)
    member = Member(encoder.for_scoring, fit.predictor, fit.shift)
    return Fitted(member, replace(recipe, learner=fit.learner), fit.workers)
