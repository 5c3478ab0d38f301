"""CatBoost and LightGBM as members of `auto`, in place of our symmetric trees or beside them. Install both first."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from benchmarks.auto import business_tables, first_splits
from benchmarks.data import Data
from benchmarks.measure import header, row
from brood_spark.core.progress import Timings
from brood_spark.core.rows import Rows
from brood_spark.core.settings import validated
from brood_spark.evaluation.splits import VALID, inner_folds
from brood_spark.inputs.dataset import Dataset
from brood_spark.inputs.dates import with_time_features
from brood_spark.inputs.records import with_records
from brood_spark.learners.base import Fit, Learner, Predictor, Task
from brood_spark.learners.capacity import Capacity
from brood_spark.learners.constraints import Constraints
from brood_spark.learners.examples import Examples
from brood_spark.search.bags import MEMBERS, prior_for
from brood_spark.search.blending import HeldOut, greedy_weights
from brood_spark.search.candidates import SMALL, trials_for
from brood_spark.search.trials import Runner, margins_of
from brood_spark.tables.containers import container_of
from brood_spark.workflows.describing import described

FOLDS = 3
RECIPES = ["depth 5", "symmetric", "depth 2", "linear", "depth 4"]  # the first of `SMALL`
RIVALS = ["symmetric", "CatBoost", "LightGBM"]
ADDED = [[], ["symmetric"], ["CatBoost"], ["LightGBM"], ["symmetric", "CatBoost"], ["symmetric", "LightGBM"]]


@dataclass(frozen=True)
class LibraryPredictor(Predictor):
    log_odds: Callable[[np.ndarray], np.ndarray]

    def margins(self, matrix: np.ndarray) -> np.ndarray:
        return self.log_odds(matrix)


class CatBoost(Learner):
    """Its defaults, with early stopping. It gets weights of evidence, since it cannot export its own encoding."""

    stops_early = True

    def fit(self, task: Task) -> Fit:
        from catboost import CatBoostClassifier

        train, valid = Examples.joined(task.examples.collect()).in_order().parted()
        model = CatBoostClassifier(early_stopping_rounds=50, thread_count=1, verbose=False, allow_writing_files=False)
        model.fit(train.matrix, train.target, eval_set=(valid.matrix, valid.target))
        return Fit(LibraryPredictor(lambda matrix: model.predict(matrix, "RawFormulaVal", thread_count=1)), 0.0, self)


class LightGBM(Learner):
    """Randomised cuts, which set it apart from the XGBoost recipes."""

    stops_early = True

    def fit(self, task: Task) -> Fit:
        import lightgbm

        train, valid = Examples.joined(task.examples.collect()).in_order().parted()
        params = {"objective": "binary", "learning_rate": 0.05, "extra_trees": True, "feature_fraction": 0.5}
        params |= {"early_stopping_round": 50, "num_threads": 1, "verbosity": -1}
        stopping = [lightgbm.Dataset(valid.matrix, valid.target)]
        model = lightgbm.train(params, lightgbm.Dataset(train.matrix, train.target), 1000, stopping)
        return Fit(LibraryPredictor(lambda matrix: model.predict(matrix, raw_score=True, num_threads=1)), 0.0, self)


def _figures(fitting: pd.DataFrame, test: pd.DataFrame) -> Iterator[float]:
    """Yields the test AP of the blend with each list of `ADDED`, and then each rival's CPU seconds."""
    source = container_of(pd.concat([fitting.assign(split="train"), test.assign(split="test")])).source()
    given = {"label": "label", "positive": 1, "method": "auto", "split_column": "split"}
    description = with_time_features(source, described(source, validated(given), Timings()), True, {})
    settings = description.settings
    everything = with_records(Dataset.of(source, description, binary=True))
    rows = Rows.concat(everything.rows.collect())
    known = rows[rows.parts[:, 0] <= VALID]
    tested = rows[rows.parts[:, 0] > VALID]
    data = everything.where(lambda block: block.parts[:, 0] <= VALID, np.bincount(known.label))
    folds = inner_folds(data, settings, FOLDS)
    held = [known[fold.parts(known) == VALID] for fold in folds]
    positive = Rows.concat(held).label == 1

    trials = dict(zip(RECIPES, trials_for(SMALL, data, settings, Constraints({})), strict=False))
    for learner in (CatBoost(), LightGBM()):
        ours = trials["symmetric"]
        trials[type(learner).__name__] = replace(ours, recipe=replace(ours.recipe, learner=learner))
    seconds, out_of_fold, on_test = {}, {}, {}
    for name, trial in trials.items():
        started = time.process_time()
        results = Runner(data, settings, Capacity()).results([replace(trial, fold=fold) for fold in folds])
        seconds[name] = time.process_time() - started
        bag = [margins_of(result.ensemble) for result in results]
        out_of_fold[name] = np.concatenate([margins(own) for margins, own in zip(bag, held, strict=True)])
        on_test[name] = np.mean([margins(tested) for margins in bag], axis=0)

    for added in ADDED:
        names = [*added, *(name for name in RECIPES if name not in RIVALS)]
        # The first that is added gets the weight that the symmetric trees have in the fixed mix.
        recipes = [trials["symmetric" if name in added[:1] else name].recipe for name in names]
        margins = HeldOut(np.array([out_of_fold[name] for name in names]), positive, np.ones(len(positive)))
        weights = greedy_weights(margins, np.ones(len(names), bool), MEMBERS, prior_for(recipes, data.schema))
        yield average_precision_score(tested.label, weights @ [on_test[name] for name in names])
    yield from (seconds[name] for name in RIVALS)


def members(data: Data) -> None:
    groups = {
        "business": business_tables(data),
        "slides": first_splits(data, "slides"),
    }
    for group, tables in groups.items():
        header(group, *(" + ".join(added) or "None" for added in ADDED), *(f"{name}, s" for name in RIVALS))
        results = []
        for name, *task in tables:
            results.append(list(_figures(*task)))
            row(name, *results[-1])
        row("**Mean**", *(f"{mean:.4f}" for mean in np.mean(results, axis=0)))


BENCHMARKS = {"members": members}
