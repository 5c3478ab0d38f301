"""`auto` on a table that fits in a task: every recipe is fitted to each fold, and judged by the rows left out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from brood_spark.core.progress import log
from brood_spark.core.rows import Rows
from brood_spark.engines.local import Local
from brood_spark.evaluation.splits import TRAIN, VALID, Fold, inner_folds, part_counts
from brood_spark.learners.base import AutoLearner
from brood_spark.learners.constraints import Constraints
from brood_spark.learners.symmetric.learner import SymmetricTrees
from brood_spark.model.ensemble import Ensemble
from brood_spark.search.blending import HeldOut, Prior, blends
from brood_spark.search.candidates import for_small_tables, trials_for
from brood_spark.search.choice import Choice, Classifier, TrialRecord, plain, stand_ins_of
from brood_spark.search.plan import Ingredient, Plan
from brood_spark.search.recipe import Recipe
from brood_spark.search.stand_ins import HeldOutMargins, StandIn
from brood_spark.search.trials import Runner, Trial, TrialResult
from brood_spark.tables.schema import Schema

FOLDS = 5
MEMBERS = 5  # recipes in the model; each costs time in scoring
PRIOR_STRENGTH = 30.0  # few positives cannot tell good recipes apart, and a fixed mix beats a guess at the best
SYMMETRIC_LEAD = 0.6  # in that mix, on a table of numbers alone
REFIT_ROUNDS = 1.5  # times the folds': the refit has about that many times their rows

Bag = Sequence[TrialResult]  # one recipe, on each fold


def bagged(
    runner: Runner, fold: Fold, constraints: Constraints, deadline: float | None, most_folds: int = FOLDS
) -> Choice:
    """Chooses a blend of recipes by their out-of-fold scores. The runner has the training and validation rows."""
    settings = runner.settings
    rows = Rows.concat(runner.data.rows.collect())
    rows = rows[np.lexsort((rows.records, rows.identity()))]
    on_driver = replace(runner, data=replace(runner.data, rows=Local([rows])))
    folds = _usable_folds(on_driver, fold, most_folds)
    candidates = trials_for(for_small_tables(), runner.data, settings, constraints)
    trials = [
        replace(trial, fold=inner, deadline=deadline, pictured=inner is folds[-1])
        for trial in candidates
        for inner in folds
    ]
    log.info("Trying %d recipes on %d folds", len(candidates), len(folds))
    stopped, *results = runner.results([plain(settings, constraints, fold), *trials])
    baseline = _baseline(on_driver, fold, stopped)
    bags = [results[start : start + len(folds)] for start in range(0, len(results), len(folds))]
    refused = [TrialRecord(bag[0].trial.choices, False, 0.0, {}, _refusal(bag)) for bag in bags if _refusal(bag)]
    bags = [bag for bag in bags if not _refusal(bag)]
    if not bags:
        return _only_plain(baseline, stopped, refused)

    out_of_fold = [HeldOutMargins(_stand_ins(folds, [result.ensemble for result in bag])) for bag in bags]
    tuning = rows[out_of_fold[0].holder(rows) >= 0]
    held = HeldOut(np.array([margins(tuning) for margins in out_of_fold]), tuning.label == 1, tuning.weights)
    resampled = np.array([bag[0].trial.resamples for bag in bags])
    prior = prior_for([bag[0].trial.recipe for bag in bags], runner.data.schema)
    chosen, without, shown = blends(held, resampled, MEMBERS, settings.train.calibrate, prior)
    records = [
        TrialRecord(bag[0].trial.choices, bool(share), share, held.figures(number))
        for number, (bag, share) in enumerate(zip(bags, chosen.shares, strict=True))
    ]

    members = [[result.fit().member for result in bag] for bag in bags]
    by_fold = [chosen.ensemble([[bag[number]] for bag in members]) for number in range(len(folds))]
    if settings.time:  # the earlier folds lack the latest rows, which matter most
        used = np.flatnonzero(chosen.weights + (without.weights if without else 0))
        on_all_rows = runner.results([Trial("auto", _settled(bags[number])) for number in used])
        for number, result in zip(used, on_all_rows, strict=True):
            members[number] = [result.fitted.member] if result.fitted else members[number][-1:]
    weighted = zip(bags, chosen.weights, strict=True)
    return Choice(
        plan=Plan(
            [Ingredient(_settled(bag, REFIT_ROUNDS), weight) for bag, weight in weighted if weight], chosen.shift
        ),
        model=Classifier(chosen.ensemble(members), stand_ins_of(on_driver, _stand_ins(folds, by_fold))),
        baseline=baseline,
        unresampled=without.ensemble(members) if without else None,
        trials=[*records, *refused],
        shown=bags[shown][-1],
    )


def _baseline(runner: Runner, fold: Fold, stopped: TrialResult) -> Classifier:
    """Fits plain XGBoost to the validation rows too, as the model is, with the rounds that they chose."""
    validated = Classifier.validated(stopped.ensemble, runner, fold)
    on_all_rows = Plan([Ingredient(stopped.fit().recipe, 1.0)]).fit(runner).ensemble
    return validated._replace(ensemble=on_all_rows or validated.ensemble)


def _stand_ins(folds: Sequence[Fold], ensembles: Sequence[Ensemble]) -> list[StandIn]:
    return [StandIn(fold.parts, ensemble) for fold, ensemble in zip(folds, ensembles, strict=True)]


def _usable_folds(runner: Runner, outer: Fold, most: int) -> list[Fold]:
    """Makes folds whose both sides hold both classes. Failing that, it returns the one split that is known to."""
    data = runner.data
    folds = inner_folds(data, runner.settings, int(np.clip(data.counts.min(), 2, most)))
    by_fold = zip(folds, part_counts(data, folds), strict=True)
    usable = [fold for fold, counts in by_fold if counts[TRAIN].all() and counts[VALID].all()]
    has_the_latest = runner.settings.time and usable and usable[-1] is folds[-1]
    return usable if len(usable) == len(folds) or has_the_latest else [outer]


def prior_for(recipes: Sequence[Recipe], schema: Schema) -> Prior:
    """Favours symmetric trees as far as the features are numbers. Their lead is gone where half have levels."""
    numeric_excess = max(len(schema.numeric) - len(schema.categorical), 0) / len(schema.names)
    symmetric = np.array([isinstance(recipe.learner, SymmetricTrees) for recipe in recipes])
    return Prior(PRIOR_STRENGTH, SYMMETRIC_LEAD * numeric_excess * symmetric)


def _refusal(bag: Bag) -> str | None:
    return next((result.refusal for result in bag if result.refusal), None)


def _only_plain(baseline: Classifier, stopped: TrialResult, refused: list[TrialRecord]) -> Choice:
    return Choice(
        plan=Plan([Ingredient(stopped.fit().recipe, 1.0)]),
        model=baseline,
        baseline=baseline,
        unresampled=None,
        trials=[TrialRecord(stopped.trial.choices, True, 1.0, {}), *refused],
        shown=stopped,
        notes=[f"No other trial could run, so the model is plain XGBoost. {refused[0].refusal}"],
    )


def _settled(bag: Bag, longer: float = 1.0) -> Recipe:
    """Returns the recipe with what its folds chose, for `longer` times their rows and no validation rows."""
    recipe = bag[0].trial.recipe
    assert isinstance(recipe.learner, AutoLearner)
    fitted = [result.fit().recipe.learner for result in bag]
    return replace(recipe, learner=recipe.learner.settled(fitted, longer))  # type: ignore[arg-type]
