"""What a search decides: the recipes of a model and their weights. A plan can be fitted to any rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from brood_spark.model.ensemble import Ensemble
from brood_spark.search.draws import Draw
from brood_spark.search.recipe import Recipe
from brood_spark.search.trials import Runner, Trial


class Ingredient(NamedTuple):
    recipe: Recipe  # with its rounds and its shift settled
    weight: float


class PlanFit(NamedTuple):
    ensemble: Ensemble | None  # None if no recipe could run on these rows
    refusals: list[str]  # of the recipes that could not


@dataclass(frozen=True)
class Plan:
    ingredients: Sequence[Ingredient]
    shift: float = 0.0
    draw: Draw = field(default_factory=lambda: Draw(np.ones(2), 0))  # of the rows that the members learn from

    def drawn(self, runner: Runner) -> tuple["Plan", Runner]:
        """Makes the case-control draw once, for several fits. Returns the rest of the plan, and the drawn rows."""
        if not (case_control := self.draw.case_control):
            return self, runner
        rest = replace(self, draw=replace(self.draw, case_control=None))
        return rest, replace(runner, data=case_control.dataset(runner.data))

    def leading(self) -> "Plan":
        """Returns the plan with its heaviest recipe alone."""
        heaviest = max(self.ingredients, key=lambda ingredient: ingredient.weight)
        return replace(self, ingredients=[heaviest._replace(weight=sum(each.weight for each in self.ingredients))])

    def fit(self, runner: Runner) -> PlanFit:
        """Fits the members to the runner's rows. The weight of a recipe that these rows refuse goes to the others."""
        with runner.data.rows.scope():
            drawn = replace(runner, data=self.draw.dataset(runner.data))
            results = drawn.results([Trial("plan", ingredient.recipe) for ingredient in self.ingredients])
        refusals = [result.refusal for result in results if result.refusal]
        pairs = zip(results, self.ingredients, strict=True)
        fitted = [(result.fitted.member, ingredient.weight) for result, ingredient in pairs if result.fitted]
        if not fitted:
            return PlanFit(None, refusals)
        gain = sum(ingredient.weight for ingredient in self.ingredients) / sum(weight for _, weight in fitted)
        members = (replace(member.shifted(self.draw.shift), weight=gain * weight) for member, weight in fitted)
        return PlanFit(Ensemble(tuple(members), self.shift), refusals)
