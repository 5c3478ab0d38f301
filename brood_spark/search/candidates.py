"""The recipes that `auto` tries, the most promising first."""

from collections.abc import Mapping
from typing import NamedTuple

from brood_spark.core.settings import UNDERSAMPLERS, Settings, changed, steps_of
from brood_spark.core.settings.loading import FIELDS, value_of
from brood_spark.encoders.fitting import default_encoding
from brood_spark.encoders.registry import COLUMN_KINDS
from brood_spark.inputs.dataset import Dataset
from brood_spark.learners.base import Conditions
from brood_spark.learners.constraints import Constraints
from brood_spark.learners.registry import LEARNERS
from brood_spark.search.recipe import Recipe
from brood_spark.search.trials import Trial

EXACT_KNN_ROWS = 10_000  # beyond this, knn widths would cost more than all other trials


class Candidate(NamedTuple):
    learner: str  # its name in the registry
    parameters: Mapping[str, object] = {}
    settings: Mapping[str, object] = {}


_SLOW = {"learning_rate": 0.05, "n_estimators": 800, "early_stopping_rounds": 40, "min_child_weight": 0}
DEPTH_2 = _SLOW | {"max_depth": 2, "subsample": 0.5, "colsample_bynode": 0.3, "min_child_weight": 0.1}
DEPTH_3 = _SLOW | {"max_depth": 3, "subsample": 0.75, "colsample_bytree": 0.7, "min_child_weight": 0.1, "reg_lambda": 3}
DEPTH_4 = _SLOW | {"learning_rate": 0.08, "max_depth": 4, "subsample": 0.9, "min_child_weight": 0.3}
DEPTH_5 = _SLOW | {"max_depth": 5, "subsample": 0.75, "colsample_bynode": 0.5, "reg_lambda": 10}
DEPTH_7 = _SLOW | {"max_depth": 7, "subsample": 0.5, "colsample_bynode": 0.25}
# One step of Newton's method falls short of a rare class's log-odds, so a forest takes three.
_THREE_STEPS = {"learning_rate": 0.7, "n_estimators": 3, "early_stopping_rounds": 0, "max_delta_step": 2}
_BAGGED = {"num_parallel_tree": 40, "subsample": 0.6, "colsample_bynode": 0.2}
FOREST = _THREE_STEPS | _BAGGED | {"max_depth": 8, "min_child_weight": 0}

_WOE = {"features.encoding": "woe"}
SMALL = [
    Candidate("xgboost", DEPTH_5),
    Candidate("symmetric"),
    Candidate("xgboost", DEPTH_2, _WOE),
    Candidate("linear", {"l2": 100}),
    Candidate("xgboost", DEPTH_4),
    Candidate("xgboost", DEPTH_3, {"method": "rose", "oversample.ratio": 0.3, **_WOE}),
    Candidate("xgboost", DEPTH_3, {"features.encoding": "paper"}),
    Candidate("linear", {"l2": 0.05}),  # for a signal in the small differences between like columns
    Candidate("xgboost", DEPTH_7, _WOE),
    Candidate("linear", {"l2": 10}),
    Candidate("xgboost", FOREST, _WOE),
    Candidate("xgboost", DEPTH_3, {"method": "brood", "brood.width": "knn", "brood.c_ood_1": 10}),
]

_QUICK = {"learning_rate": 0.1, "n_estimators": 400, "early_stopping_rounds": 20, "min_child_weight": 0.1}
QUICK_3 = _QUICK | {"max_depth": 3, "subsample": 0.8, "reg_lambda": 3}
QUICK_5 = _QUICK | {"max_depth": 5, "subsample": 0.8, "colsample_bynode": 0.5, "reg_lambda": 10}
QUICK_8 = _QUICK | {"max_depth": 8, "subsample": 0.7, "colsample_bynode": 0.4, "reg_lambda": 5}
LARGE = [
    Candidate("xgboost", QUICK_5),
    Candidate("xgboost", QUICK_3),
    Candidate("xgboost", QUICK_8),
    Candidate("xgboost", QUICK_5, {"method": "undersample"}),
    Candidate("xgboost", QUICK_8, {"method": "undersample"}),
    Candidate("xgboost", QUICK_5, {"method": "hard_negatives"}),
    Candidate("xgboost", QUICK_3, {"method": "undersample+rose"}),
    Candidate("xgboost", QUICK_5, {"method": "undersample+brood", "brood.c_ood_1": 2, "brood.max_samples": 20_000}),
]
# After a case-control draw, an undersampler alone has nothing left to do.
DRAWN = [candidate for candidate in LARGE if candidate.settings.get("method") not in UNDERSAMPLERS]


def for_small_tables() -> list[Candidate]:
    """Lists the candidates for a table that fits in a task: `SMALL`, then each learner that it does not name."""
    named = {candidate.learner for candidate in SMALL}
    return [*SMALL, *(Candidate(learner.name) for learner in LEARNERS if learner.name not in named)]


def trials_for(candidates: list[Candidate], data: Dataset, settings: Settings, constraints: Constraints) -> list[Trial]:
    """Sets up the first `train.trials` candidates that can run."""
    learners = {learner.name: learner for learner in LEARNERS}
    conditions = Conditions(data.size, len(data.schema.names), constraints, settings.xgboost)
    trials = []
    for candidate in candidates:
        if learner := learners[candidate.learner].for_auto(conditions, **candidate.parameters):
            choices = _choices(candidate, data, settings)
            recipe = Recipe(changed(settings, choices), learner, constraints, _derived(choices))
            shown = choices | {"features.encoding": recipe.encoding, "learner": learner.describe()}
            trials.append(Trial("auto", recipe, shown))
    return trials[: settings.train.trials]


def _derived(choices: Mapping[str, object]) -> tuple[str, ...]:
    """Names the kinds of column that a recipe adds.

    Those that take a search are not for artificial rows, whose numbers are no codes, or for the paper's encoding.
    """
    keeps_real_rows = set(steps_of(str(choices["method"]))) <= set(UNDERSAMPLERS)
    searches = keeps_real_rows and choices["features.encoding"] != "paper"
    return tuple(kind.kind for kind in COLUMN_KINDS if searches or not kind.is_searched)


def _choices(candidate: Candidate, data: Dataset, settings: Settings) -> dict[str, object]:
    """Chooses the settings that a candidate changes. One that the user moved off its default is left alone."""
    free = {
        key: value
        for key, value in candidate.settings.items()
        if key == "method" or value_of(settings, key) == FIELDS[key].default
    }
    if data.size > EXACT_KNN_ROWS:
        free.pop("brood.width", None)
    encoding = free.get("features.encoding") or settings.features.encoding or default_encoding(data.schema)
    if encoding == "woe" and not data.schema.categorical and not settings.features.encoding:
        encoding = "native"  # it is the same, and can then share its rows with other trials
    return {"method": "none"} | free | {"features.encoding": encoding}
