"""Chooses and fits a model on a fold's training and validation rows. The test rows are out of its reach."""

import time
from dataclasses import replace

import numpy as np

from brood_spark.core.settings import Settings
from brood_spark.evaluation.splits import TRAIN, VALID, Fold
from brood_spark.inputs.dataset import Dataset
from brood_spark.learners.capacity import Capacity
from brood_spark.learners.constraints import Constraints
from brood_spark.search.bags import FOLDS, bagged
from brood_spark.search.by_class import CLASS_FOLDS, choose_by_class
from brood_spark.search.choice import Choice, by_method
from brood_spark.search.racing import raced
from brood_spark.search.trials import Runner, fits_a_task

BAGGED_ROWS = 50_000
SEARCH_SHARE = 0.7  # of train.time_limit; the rest is for the guard, the test and the refit


def is_bagged(data: Dataset, counts: np.ndarray, settings: Settings) -> bool:
    """Tells whether `auto` learns from the validation rows too. `counts` are (parts, classes)."""
    known = replace(data, counts=counts[TRAIN] + counts[VALID])
    return settings.method == "auto" and known.size <= BAGGED_ROWS and fits_a_task(known, settings)


def last_learnt_part(data: Dataset, counts: np.ndarray, settings: Settings) -> int:
    return VALID if is_bagged(data, counts, settings) else TRAIN


def choose(
    data: Dataset, fold: Fold, counts: np.ndarray, settings: Settings, constraints: Constraints, capacity: Capacity
) -> Choice:
    known = data.where(lambda rows: fold.parts(rows) <= VALID, counts[TRAIN] + counts[VALID])
    runner = Runner(known, settings, capacity)
    bags = is_bagged(data, counts, settings)

    def of_two_classes(runner: Runner) -> Choice:
        if settings.method != "auto":
            return by_method(runner, fold, constraints)
        limit = runner.settings.train.time_limit
        deadline = time.time() + SEARCH_SHARE * limit if limit else None
        if not bags:
            return raced(runner, fold, constraints, deadline)
        return bagged(runner, fold, constraints, deadline, CLASS_FOLDS if data.all_classes else FOLDS)

    return choose_by_class(runner, of_two_classes) if data.all_classes else of_two_classes(runner)
