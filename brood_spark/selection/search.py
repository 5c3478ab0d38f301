"""`auto`: which models are tried, and which of them are averaged."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import stats

from brood_spark.core.settings import Settings, changed
from brood_spark.core.settings.loading import FIELDS, value_of
from brood_spark.features.dataset import Dataset
from brood_spark.features.fitting import default_encoding
from brood_spark.learners.boosting import parameters
from brood_spark.selection.trials import Outcome, Trial

AVERAGED = 5
HISTOGRAM_BINS = 8192  # over all features; on small, wide tables a tree's time goes with this
EXACT_KNN_ROWS = 50_000  # beyond this, knn widths would cost more than all other trials

_SLOW = {"learning_rate": 0.05, "n_estimators": 800, "early_stopping_rounds": 50}
TREES: dict[str, dict[str, Any]] = {
    "tiny": _SLOW | {"max_depth": 2, "subsample": 0.5, "colsample_bynode": 0.3, "min_child_weight": 0.1},
    "shallow": _SLOW
    | {"max_depth": 3, "subsample": 0.75, "colsample_bytree": 0.7, "min_child_weight": 0.1, "reg_lambda": 3},
    "damped": _SLOW
    | {"max_depth": 5, "subsample": 0.75, "colsample_bynode": 0.5, "min_child_weight": 0, "reg_lambda": 10},
    "random": _SLOW | {"max_depth": 7, "subsample": 0.5, "colsample_bynode": 0.25, "min_child_weight": 0},
}
_NONE = {"method": "none"}
_ROSE_BROOD = {"method": "rose+brood", "oversample.ratio": 0.1, "brood.width": "knn", "brood.c_ood_1": 5}
# In order of promise. Each line is tried with every encoding, as far as `train.trials` goes.
RECIPES: list[tuple[dict[str, Any], str]] = [
    (_NONE, "shallow"),
    ({"method": "brood", "brood.width": "knn", "brood.c_ood_1": 10}, "damped"),
    (_NONE, "random"),
    (_ROSE_BROOD, "shallow"),
    (_NONE, "tiny"),
    ({"method": "brood", "brood.c_ood_1": 10}, "shallow"),
    ({"method": "rose", "oversample.ratio": 0.1}, "random"),
    ({"method": "weights"}, "shallow"),
    (_NONE, "damped"),
    ({"method": "brood", "brood.width": "knn", "brood.c_ood_1": 2}, "tiny"),
    ({"method": "brood", "brood.c_ood_1": 100}, "damped"),
    ({"method": "smote"}, "shallow"),
    ({"method": "brood", "brood.c_ood_1": 1}, "random"),
    (_ROSE_BROOD, "random"),
    ({"method": "dirichlet_smote"}, "shallow"),
    ({"method": "brood", "brood.width": "knn", "brood.c_ood_1": 30}, "shallow"),
    ({"method": "rose", "oversample.ratio": 0.1}, "tiny"),
    ({"method": "adasyn"}, "random"),
]


def plain(settings: Settings) -> Trial:
    return Trial("none", replace(settings, method="none"), choices={"method": "none", "trees": "plain"})


def trials_for(data: Dataset, settings: Settings) -> list[Trial]:
    """Plain XGBoost comes first. `auto` leaves alone any setting that the user moved off its default."""
    if settings.method not in (None, "auto"):
        chosen = (
            []
            if settings.method == "none"
            else [Trial(str(settings.method), settings, choices={"method": settings.method})]
        )
        return [plain(settings), *chosen]
    encodings = [default_encoding(data.schema), "paper", *(["woe"] if data.schema.categorical else [])]
    trials, bins = [plain(settings)], {"max_bin": min(max(HISTOGRAM_BINS // len(data.schema.names), 32), 128)}
    for recipe, trees in RECIPES:
        for encoding in [settings.features.encoding] if settings.features.encoding else dict.fromkeys(encodings):
            free = {
                key: value
                for key, value in recipe.items()
                if key == "method" or value_of(settings, key) == FIELDS[key].default
            }
            if data.size > EXACT_KNN_ROWS:
                free.pop("brood.width", None)
            choices = free | {"features.encoding": encoding}
            own = replace(changed(settings, choices), xgboost=parameters(TREES[trees], bins, settings.xgboost))
            trials.append(Trial("auto", own, choices=choices | {"trees": trees}))
    return trials[: settings.train.trials]


def best_few(outcomes: list[Outcome]) -> list[Outcome]:
    """By the sum of their ranks in validation AP and log loss. With few positives, the single best is luck."""
    ran = [outcome for outcome in outcomes if outcome.refusal is None]
    ranks = stats.rankdata([[-own.valid["ap"], own.valid["log_loss"]] for own in ran], axis=0).sum(axis=1)
    return [ran[i] for i in np.argsort(ranks, kind="stable")[: min(AVERAGED, len(ran) // 3 + 1)]]
