"""What `auto` tries, the most promising first."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from brood_spark.core.settings import Settings, changed
from brood_spark.core.settings.loading import FIELDS, value_of
from brood_spark.encoders.deviations import many_levelled
from brood_spark.encoders.fitting import default_encoding
from brood_spark.inputs.dataset import Dataset
from brood_spark.learners.constraints import Constraints
from brood_spark.learners.parameters import Parameters, parameters
from brood_spark.learners.symmetric import boosting as symmetric
from brood_spark.search.members import Recipe
from brood_spark.search.trials import Trial

HISTOGRAM_BINS = 8192  # over all features; on small, wide tables a tree's time goes with this
EXACT_KNN_ROWS = 10_000  # beyond this, knn widths would cost more than all other trials

_SLOW = {"learning_rate": 0.05, "n_estimators": 800, "early_stopping_rounds": 40, "min_child_weight": 0}
_QUICK = {"learning_rate": 0.1, "n_estimators": 400, "early_stopping_rounds": 20, "min_child_weight": 0.1}
_SYMMETRIC = {"n_estimators": symmetric.ROUNDS, "early_stopping_rounds": 50}
TREES: dict[str, Parameters] = {
    "tiny": _SLOW | {"max_depth": 2, "subsample": 0.5, "colsample_bynode": 0.3, "min_child_weight": 0.1},
    "shallow": _SLOW
    | {"max_depth": 3, "subsample": 0.75, "colsample_bytree": 0.7, "min_child_weight": 0.1, "reg_lambda": 3},
    "keen": _SLOW | {"learning_rate": 0.08, "max_depth": 4, "subsample": 0.9, "min_child_weight": 0.3},
    "damped": _SLOW | {"max_depth": 5, "subsample": 0.75, "colsample_bynode": 0.5, "reg_lambda": 10},
    "random": _SLOW | {"max_depth": 7, "subsample": 0.5, "colsample_bynode": 0.25},
    # One step of Newton's method falls short of a rare class's log-odds, so a forest takes three.
    "forest": {"learning_rate": 0.7, "n_estimators": 3, "early_stopping_rounds": 0, "max_delta_step": 2}
    | {"num_parallel_tree": 40, "max_depth": 8, "subsample": 0.6, "colsample_bynode": 0.2, "min_child_weight": 0},
    "quick and shallow": _QUICK | {"max_depth": 3, "subsample": 0.8, "reg_lambda": 3},
    "quick and damped": _QUICK | {"max_depth": 5, "subsample": 0.8, "colsample_bynode": 0.5, "reg_lambda": 10},
    "quick and deep": _QUICK | {"max_depth": 8, "subsample": 0.7, "colsample_bynode": 0.4, "reg_lambda": 5},
}


class Entry(NamedTuple):
    trees: str  # or `linear`, or `symmetric`
    settings: Mapping[str, object] = {}


_WOE = {"features.encoding": "woe"}
SMALL = [
    Entry("damped"),
    Entry("symmetric"),
    Entry("tiny", _WOE),
    Entry("linear", {"compare.l2": 100}),
    Entry("keen"),
    Entry("shallow", {"method": "rose", "oversample.ratio": 0.3, **_WOE}),
    Entry("shallow", {"features.encoding": "paper"}),
    Entry("linear", {"compare.l2": 0.05}),  # for a signal in the small differences between like columns
    Entry("random", _WOE),
    Entry("linear", {"compare.l2": 10}),
    Entry("forest", _WOE),
    Entry("shallow", {"method": "brood", "brood.width": "knn", "brood.c_ood_1": 10}),
]
LARGE = [
    Entry("quick and damped"),
    Entry("quick and shallow"),
    Entry("quick and deep"),
    Entry("quick and damped", {"method": "undersample"}),
    Entry("quick and deep", {"method": "undersample"}),
    Entry("quick and damped", {"method": "hard_negatives"}),
    Entry("quick and shallow", {"method": "undersample+rose"}),
    Entry("quick and damped", {"method": "undersample+brood", "brood.c_ood_1": 2, "brood.max_samples": 20_000}),
]


def trials_for(entries: list[Entry], data: Dataset, settings: Settings, constraints: Constraints) -> list[Trial]:
    """A setting that the user moved off its default is left alone."""
    bins = {"max_bin": min(max(HISTOGRAM_BINS // len(data.schema.names), 32), 128)}
    derived = bool(many_levelled(data.schema))
    trials: list[Trial] = []
    for entry in entries:
        if entry.trees == "symmetric" and not _allows_symmetric(settings, constraints):
            continue
        free = {
            key: value
            for key, value in entry.settings.items()
            if key == "method" or value_of(settings, key) == FIELDS[key].default
        }
        if data.size > EXACT_KNN_ROWS:
            free.pop("brood.width", None)
        encoding = free.get("features.encoding") or settings.features.encoding or default_encoding(data.schema)
        if encoding == "woe" and not data.schema.categorical and not settings.features.encoding:
            encoding = "native"  # it is the same, and can then share its rows with other trials
        choices = {"method": "none"} | free | {"features.encoding": encoding}
        chosen = changed(settings, choices)
        if entry.trees == "linear":
            recipe = Recipe(chosen, "linear", derived, constraints)
            choices |= {"features.encoding": recipe.encoding, "learner": "linear"}
        elif entry.trees == "symmetric":
            params = parameters(_SYMMETRIC, {"learning_rate": symmetric.learning_rate(data.size)}, settings.xgboost)
            recipe = Recipe(replace(chosen, xgboost=params), "symmetric", derived, constraints)
            choices |= {"features.encoding": recipe.encoding, "trees": entry.trees}
        else:
            params = parameters(bins, TREES[entry.trees], settings.xgboost)
            recipe = Recipe(replace(chosen, xgboost=params), "xgboost", derived, constraints)
            choices |= {"trees": entry.trees}
        trials.append(Trial("auto", recipe, choices))
    return trials[: settings.train.trials]


def _allows_symmetric(settings: Settings, constraints: Constraints) -> bool:
    """These trees follow no constraint, and of XGBoost's parameters only the rounds and the learning rate."""
    followed = {*_SYMMETRIC, "learning_rate"}
    constrained = constraints.signs or constraints.interactions
    return not constrained and parameters(settings.xgboost).keys() <= followed
