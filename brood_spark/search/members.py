"""From training rows to one member of a model: encode, resample, fit."""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from brood_spark.core.blocks import Blocks
from brood_spark.core.rows import Rows
from brood_spark.core.settings import Settings, steps_of
from brood_spark.encoders.deviations import with_derived
from brood_spark.encoders.encoder import Encoder
from brood_spark.encoders.fitting import encoded_table, with_offsets
from brood_spark.inputs.dataset import Dataset
from brood_spark.learners import classic
from brood_spark.learners.boosting import Booster, Reached, best_shift
from brood_spark.learners.capacity import Capacity
from brood_spark.learners.constraints import Constraints
from brood_spark.learners.examples import Examples
from brood_spark.learners.linear import fit_linear
from brood_spark.learners.parameters import parameters
from brood_spark.learners.pilot import pilot_scores
from brood_spark.learners.symmetric.boosting import SymmetricBooster
from brood_spark.learners.symmetric.trees import as_xgboost
from brood_spark.model.ensemble import Member
from brood_spark.sampling.methods import Resampled, Targets, resample
from brood_spark.sampling.table import Table

LearnerName = Literal["xgboost", "symmetric", "linear", "logistic", "knn"]


@dataclass(frozen=True)
class Recipe:
    """All that decides what is fitted to some rows."""

    settings: Settings
    learner: LearnerName = "xgboost"
    derived: bool = False  # with counts and deviations for the columns of many levels
    constraints: Constraints = field(default_factory=lambda: Constraints({}))
    shift: float | None = None  # carried over from a fit that had validation rows

    @property
    def has_rounds(self) -> bool:
        return self.learner in ("xgboost", "symmetric")

    def with_rounds(self, rounds: int) -> "Recipe":
        params = parameters(self.settings.xgboost, {"n_estimators": rounds})
        return replace(self, settings=replace(self.settings, xgboost=params))

    @property
    def encoding(self) -> str | None:
        """Only XGBoost's own trees can use native categoricals."""
        chosen = self.settings.features.encoding
        return chosen if self.learner == "xgboost" or chosen == "paper" else "woe"

    @property
    def preparation(self) -> tuple[str, bool]:
        """Equal for recipes that can share their encoder."""
        return str(self.encoding), self.derived

    @property
    def sampling(self) -> str:
        """Equal for recipes that can share their rows too: targets do not move a sample."""
        settings = self.settings
        steps = steps_of(settings.method)
        brood = replace(settings.brood, c_ood_0=1, c_ood_1=1, beta_t=1) if "brood" in steps else None
        others = (settings.oversample, settings.undersample) if set(steps) - {"brood"} else None
        return repr((self.preparation, steps, brood, others, settings.seed if steps else None))


class Prepared(NamedTuple):
    encoder: Encoder
    table: Table
    totals: np.ndarray  # (classes,): the training rows' weights

    @staticmethod
    def of(data: Dataset, training: Blocks[Rows], recipe: Recipe) -> "Prepared":
        encoder, table = encoded_table(data, training, recipe.encoding)
        encoder = with_offsets(encoder, table.survey.keyed.x)
        if recipe.derived:
            encoder = with_derived(encoder, training, data.schema, recipe.constraints.underivable(data.schema))
        weighted = table.survey.keyed.weight is not None
        return Prepared(encoder, table, class_totals(training, len(data.classes)) if weighted else table.survey.counts)

    def resampled(self, settings: Settings) -> Resampled:
        return resample(self.table, settings, pilot_scores(self.table, self.encoder, settings)).cached()


def class_totals(rows: Blocks[Rows], classes: int) -> np.ndarray:
    """Of the weights. Rounded, so that the order of the sum does not show."""
    totals = rows.map(lambda block: np.bincount(block.label, block.weights, classes)).reduce(np.add)
    return totals.astype(np.float32).astype(float)


class Fitted(NamedTuple):
    member: Member
    recipe: Recipe  # with the rounds and the shift that validation rows chose, for a fit without any
    workers: tuple[Reached, ...] = ()


def fit_member(
    recipe: Recipe,
    prepared: Prepared,
    resampled: Resampled,
    valid: Blocks[Rows] | None = None,
    capacity: Capacity = Capacity(),  # noqa: B008 - it is frozen
    deadline: float | None = None,
    positive: int = 1,
) -> Fitted:
    """With validation rows, the positive class must be class 1."""
    settings = recipe.settings
    encoder, table, totals = prepared
    targets = Targets.of(totals, positive, resampled.class_weights, settings.brood)
    mean_weight = totals.sum() / table.survey.size
    training = resampled.training_rows(table).map(
        lambda rows: Examples.for_training(rows, encoder, targets, mean_weight)
    )
    drawn_shift = resampled.shift * (1 if positive else -1)
    if recipe.learner == "linear":
        linear = fit_linear(training, settings.compare.l2, recipe.constraints.matrix_signs(encoder))
        return Fitted(Member(encoder, linear, drawn_shift), recipe)
    if not recipe.has_rounds:
        return Fitted(Member(encoder, _classic(recipe, prepared, training), drawn_shift), recipe)
    if valid:
        training = training.union(valid.map(lambda rows: Examples.for_validation(rows, encoder, mean_weight)))
    if recipe.learner == "symmetric":
        return _symmetric(recipe, encoder, training, deadline)

    growth = resampled.growth(table)
    inflation = growth[positive] / growth[1 - positive]
    start = float(special.expit(special.logit(targets.share) - drawn_shift))
    given = {name: value for name, value in settings.xgboost.items() if not name.endswith("_constraints")}
    params = parameters({"seed": settings.seed, "base_score": start}, given, recipe.constraints.parameters(encoder))
    shift = recipe.shift
    if shift is None and not (valid and settings.train.calibrate and inflation != 1):
        shift = drawn_shift
    rows = int(table.survey.size - resampled.dropped.sum() + sum(resampled.counts.values()))
    workers = capacity.workers(rows, training.slots, settings)
    booster = Booster(
        params, encoder.matrix_types(), inflation, shift, capacity.threads if workers == 1 else None, deadline
    )
    boosted = booster.fit(training, rows, workers)
    member = Member(encoder, boosted.trees, boosted.shift)
    return Fitted(member, replace(recipe.with_rounds(boosted.rounds), shift=boosted.shift), boosted.workers)


def _symmetric(recipe: Recipe, encoder: Encoder, examples: Blocks[Examples], deadline: float | None) -> Fitted:
    """The rows are real ones, and must fit in one task."""
    params = recipe.settings.xgboost
    booster = SymmetricBooster(
        params["n_estimators"], params["learning_rate"], params["early_stopping_rounds"], recipe.settings.seed, deadline
    )
    train, valid = Examples.joined(examples.collect()).in_order().parted()
    grown = booster.fit(train, valid)
    trees = as_xgboost(grown, train.matrix.shape[1])
    # The margins sink from 0 as the rounds go on. Without the shift, the longer refit would score lower than the folds.
    member = Member(encoder, trees, best_shift(trees.margins(train.matrix), train))
    return Fitted(member, recipe.with_rounds(len(grown)), (Reached(len(train.target), 0, 0),))


def _classic(recipe: Recipe, prepared: Prepared, training: Blocks[Examples]) -> classic.Learner:
    encoder = prepared.encoder
    space = prepared.table.space
    offset = np.zeros(len(encoder.active))
    offset[: encoder.numeric_count] = 0 if encoder.offset is None else encoder.offset
    places = np.cumsum(encoder.active) - 1
    moved = replace(
        space,
        columns=places[space.columns],
        fill=(space.fill - offset)[encoder.active],
        mean=space.mean - offset[space.columns],
    )
    if recipe.learner == "knn":
        return classic.neighbours(training, moved.standardise, recipe.settings.compare.neighbours)
    return classic.logistic(training, moved.standardise, max(space.d, 1), recipe.settings.compare.l2)
