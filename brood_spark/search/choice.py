"""The model that was chosen without the test rows, and how it is trained again on all rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.rows import Rows
from brood_spark.core.settings import Settings
from brood_spark.evaluation.splits import VALID, Fold
from brood_spark.learners.constraints import Constraints
from brood_spark.model.ensemble import Ensemble
from brood_spark.search.draws import Draw
from brood_spark.search.members import Recipe
from brood_spark.search.trials import Margins, Outcome, Runner, Trial, margins_of


@dataclass(frozen=True)
class TrialRecord:
    choices: Mapping[str, object]
    chosen: bool
    weight: float  # its share of the model
    valid: Mapping[str, float]  # AP and log loss, on the rows that chose
    refusal: str | None = None


class Ingredient(NamedTuple):
    recipe: Recipe  # with its rounds and its shift settled
    weight: float


@dataclass(frozen=True)
class Choice:
    ensemble: Ensemble
    baseline: Ensemble  # plain XGBoost
    unresampled: Ensemble | None  # what the same search gives without any resampling; None if that is `ensemble`
    held_out: Margins  # for each of the `tuning` rows, from members that did not learn from it
    tuning: Blocks[Rows]
    ingredients: Sequence[Ingredient]
    trials: Sequence[TrialRecord]
    shown: Outcome  # whose rows the report counts and draws
    notes: Sequence[str] = ()
    draw: Draw = field(default_factory=lambda: Draw(np.ones(2), 0))  # of the rows that the members learnt from

    def refitted(self, runner: Runner) -> Ensemble:
        """On all the runner's rows, or on the same draw of them."""
        runner = replace(runner, data=self.draw.dataset(runner.data))
        outcomes = runner.outcomes([Trial("refit", ingredient.recipe) for ingredient in self.ingredients])
        pairs = zip(outcomes, self.ingredients, strict=True)
        members = (replace(outcome.fit().member, weight=ingredient.weight) for outcome, ingredient in pairs)
        return Ensemble(
            tuple(replace(member, shift=member.shift + self.draw.shift) for member in members), self.ensemble.shift
        )


def plain(settings: Settings, constraints: Constraints, fold: Fold) -> Trial:
    recipe = Recipe(replace(settings, method="none"), constraints=constraints)
    return Trial("none", recipe, {"method": "none", "trees": "plain"}, fold, pictured=True)


def by_method(runner: Runner, fold: Fold, constraints: Constraints) -> Choice:
    """The method that the settings name, on the training rows."""
    settings = runner.settings
    trials = [plain(settings, constraints, fold)]
    if settings.method != "none":
        named = Trial(
            str(settings.method), Recipe(settings, constraints=constraints), {"method": settings.method}, fold
        )
        trials = [replace(trials[0], pictured=False), replace(named, pictured=True)]
    outcomes = runner.outcomes(trials)
    baseline = outcomes[0].ensemble
    chosen = outcomes[-1]
    return Choice(
        ensemble=chosen.ensemble,
        baseline=baseline,
        unresampled=None if settings.method == "none" else baseline,
        held_out=margins_of(chosen.ensemble),
        tuning=fold.only(runner.data.rows, VALID),
        ingredients=[Ingredient(chosen.fit().recipe, 1.0)],
        trials=[
            TrialRecord(outcome.trial.choices, outcome is chosen, float(outcome is chosen), {}) for outcome in outcomes
        ],
        shown=chosen,
    )
