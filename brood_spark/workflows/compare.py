"""`compare`: methods × folds × a grid, on one table or several."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from brood_spark.core.progress import log
from brood_spark.core.settings import Settings, changed, split_method
from brood_spark.engines.spark.engine import SparkEngine as Engine
from brood_spark.errors import InputError
from brood_spark.features.dataset import Dataset
from brood_spark.learners.boosting import check_parameters
from brood_spark.report import Evidence
from brood_spark.selection.metrics import Measured, measure
from brood_spark.selection.search import best_few, trials_for
from brood_spark.selection.splits import TEST, TRAIN, VALID, Fold, cross_validation, part_counts
from brood_spark.selection.standings import standings
from brood_spark.selection.trials import Ensemble, Outcome, Trial, run_trials, scored
from brood_spark.workflows.job import Job, Report, without_secrets
from brood_spark.workflows.train import binary_dataset, checked

LEARNER_KEYS = {"xgboost.": "xgboost", "compare.l2": "logistic", "compare.neighbours": "knn"}


def entrants(settings: Settings) -> dict[str, Settings]:
    """By name. `none` is always among them."""
    variants = settings.compare.variants
    named = {
        name: changed(settings, {"method": name, **variants.get(name, {})}) for name in ("none", *settings.methods)
    }
    searching = settings.compare.grid or any(own.method == "auto" for own in named.values())
    if searching and not settings.compare.validation:
        raise InputError("A grid and `auto` choose on validation rows. Drop them, or set compare.validation = true.")
    return named


def grid_trials(name: str, settings: Settings) -> Iterator[Trial]:
    """A method takes only those keys of the grid that can change its result."""
    oversampler, with_brood = split_method(settings.method)
    for learner in settings.compare.learners:
        unused = [key for key, own in LEARNER_KEYS.items() if own != learner]
        unused += ["brood."] * (not with_brood) + ["oversample."] * (not oversampler)
        grid = {key: values for key, values in settings.compare.grid.items() if not key.startswith(tuple(unused))}
        for values in itertools.product(*grid.values()):
            choices = dict(zip(grid, values, strict=True))
            own = changed(settings, choices)
            if own.brood.c_ood_1 >= own.brood.c_ood_0 or not {"brood.c_ood_0", "brood.c_ood_1"} & grid.keys():
                yield Trial(f"{learner}/{name}", own, learner=learner, choices=choices)


def scores_of(
    data: Dataset, named: dict[str, Settings], trials: list[Trial], settings: Settings
) -> Iterator[tuple[Report, Measured]]:
    """For each learner, method and fold: what was chosen, and how it did on the test rows."""
    folds = cross_validation(data, settings)
    counts = part_counts(data, folds, (TRAIN, VALID, TEST) if settings.compare.validation else (TRAIN, TEST)).sum(
        axis=2
    )

    def by_fold(own: list[Trial], contest: bool) -> Iterator[tuple[Report, list[Outcome]]]:
        everywhere = [replace(trial, fold=fold) for fold in range(len(folds)) for trial in own]
        outcomes = run_trials(data, folds, everywhere, settings, contest)
        for (fold, name), group in itertools.groupby(
            outcomes, lambda outcome: (outcome.trial.fold, outcome.trial.name)
        ):
            rivals, (learner, _, method) = list(group), name.partition("/")
            if all(outcome.refusal for outcome in rivals):
                raise InputError(f"{method} cannot run on fold {fold}. {rivals[0].refusal}")
            sizes = {"train_rows": int(counts[fold, TRAIN]), "test_rows": int(counts[fold, TEST])}
            yield {"method": method, "learner": learner, "fold": fold, **sizes}, rivals

    for record, rivals in by_fold(trials, contest=True):
        best = max((own for own in rivals if own.test), key=lambda own: own.valid.get(settings.compare.tune_by, 0))
        added = best.resampled.counts if best.resampled else {}
        assert best.test
        yield record | {"valid": best.valid, "choices": best.trial.choices, "rows": added}, best.test
    for name, own in named.items():
        if own.method == "auto":
            for record, rivals in by_fold(
                [replace(t, name=f"xgboost/{name}") for t in trials_for(data, own)], contest=False
            ):
                chosen, tested = _averaged(data, folds[record["fold"]], best_few(rivals), own)
                yield record | chosen, tested


def _averaged(data: Dataset, fold: Fold, chosen: list[Outcome], settings: Settings) -> tuple[Report, Measured]:
    model, budget = Ensemble.of(chosen), settings.train.alert_budget
    with data.rows.scope():
        tuned = measure(scored(fold.only(data.rows, VALID), model).keep(), alert_budget=budget)
        tested = measure(scored(fold.only(data.rows, TEST), model).keep(), tuned.threshold, budget)
    return {"valid": tuned.metrics, "choices": {"averaged": [own.trial.choices for own in chosen]}}, tested


def run(engine: Engine, settings: Settings) -> Report:
    job = Job(engine, "compare", checked(engine, settings))
    named = entrants(job.settings)
    if "xgboost" not in settings.compare.learners and any(own.method == "auto" for own in named.values()):
        raise InputError("`auto` trains XGBoost. Add xgboost to compare.learners, or drop `auto`.")
    trials = [trial for name, own in named.items() if own.method != "auto" for trial in grid_trials(name, own)]
    for params in {repr(trial.settings.xgboost): trial.settings.xgboost for trial in trials}.values():
        check_parameters(params)
    layouts = {name: job.layout(name) for name in settings.input}
    with job.writing(*(layout.fingerprint for layout in layouts.values())):
        scores, pooled = list[Report](), defaultdict[tuple[str, str], Any](int)
        for name, layout in layouts.items():
            log.info("Comparing on %s", shown := without_secrets(name))
            with job.timings.step("trials"), engine.scope():
                for record, tested in scores_of(binary_dataset(layout), named, trials, job.settings):
                    scores.append({"input": shown} | record | tested.metrics)
                    pooled[record["learner"], record["method"]] += tested.bins
        tables = {
            without_secrets(name): own.facts | {"rows": {"real": int(own.counts.sum())}}
            for name, own in layouts.items()
        }
        facts, curves = standings(scores, settings.compare), {}
        if len(tables) > 1:
            facts["inputs"] = tables
        else:
            facts |= next(iter(tables.values()))
            learner, method = facts["verdict"]["learner"], facts["verdict"]["method"]
            curves = {name: pooled[learner, name] for name in (method, "none")}
        return job.publish(facts | {"scores": scores}, Evidence(curves=curves))
