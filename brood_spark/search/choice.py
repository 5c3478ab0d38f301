"""What a search returns: the plan that it chose without the test rows, and the models that it has fitted by then."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from brood_spark.core.settings import Settings
from brood_spark.evaluation.splits import Fold
from brood_spark.learners.boosting import BoostedTrees
from brood_spark.learners.constraints import Constraints
from brood_spark.model.classes import Members
from brood_spark.model.ensemble import Ensemble
from brood_spark.search.plan import Ingredient, Plan
from brood_spark.search.recipe import Recipe
from brood_spark.search.stand_ins import StandIn, StandIns
from brood_spark.search.trials import Runner, Trial, TrialResult


@dataclass(frozen=True)
class TrialRecord:
    choices: Mapping[str, object]
    chosen: bool
    weight: float  # its share of the model
    valid: Mapping[str, float]  # AP and log loss, on the rows that chose
    refusal: str | None = None


class Classifier(NamedTuple):
    """Fitted members, with what tells how they score rows that they did not learn from."""

    ensemble: Members
    stand_ins: StandIns

    @staticmethod
    def validated(ensemble: Ensemble, runner: Runner, fold: Fold) -> "Classifier":
        """Wraps members that learnt from a fold's training rows alone, and so stand in for themselves."""
        return Classifier(ensemble, stand_ins_of(runner, [StandIn(fold.parts, ensemble)]))


def stand_ins_of(runner: Runner, each: Sequence[StandIn]) -> StandIns:
    return StandIns(runner.data.rows, each, len(runner.data.schema.names))


@dataclass(frozen=True)
class Choice:
    plan: Plan
    model: Classifier
    baseline: Classifier  # plain XGBoost, which learnt from the same rows
    unresampled: Members | None  # what the same search gives without any resampling; None if that is the model
    trials: Sequence[TrialRecord]
    shown: TrialResult  # whose rows the report counts and draws
    notes: Sequence[str] = ()


def plain(settings: Settings, constraints: Constraints, fold: Fold) -> Trial:
    """Sets up plain XGBoost."""
    recipe = Recipe(replace(settings, method="none"), BoostedTrees(settings.xgboost), constraints)
    return Trial("none", recipe, {"method": "none", "learner": "plain XGBoost"}, fold, pictured=True)


def by_method(runner: Runner, fold: Fold, constraints: Constraints) -> Choice:
    """Fits the method that the settings name, and plain XGBoost, to the training rows."""
    settings = runner.settings
    trials = [plain(settings, constraints, fold)]
    if settings.method != "none":
        recipe = replace(trials[0].recipe, settings=settings)
        named = Trial(str(settings.method), recipe, {"method": settings.method}, fold, pictured=True)
        trials = [replace(trials[0], pictured=False), named]
    results = runner.results(trials)
    classifiers = [Classifier.validated(result.ensemble, runner, fold) for result in results]
    chosen = results[-1]
    return Choice(
        plan=Plan([Ingredient(chosen.fit().recipe, 1.0)]),
        model=classifiers[-1],
        baseline=classifiers[0],
        unresampled=None if settings.method == "none" else classifiers[0].ensemble,
        trials=[TrialRecord(result.trial.choices, result is chosen, float(result is chosen), {}) for result in results],
        shown=chosen,
    )
