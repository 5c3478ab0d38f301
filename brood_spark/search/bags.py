"""`auto` on a table that fits in a task: every recipe is fitted to each fold, and judged by the rows left out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from brood_spark.core.progress import log
from brood_spark.core.rows import Rows
from brood_spark.engines.local import Local
from brood_spark.evaluation.splits import TRAIN, VALID, Fold, inner_folds, part_counts
from brood_spark.learners.constraints import Constraints
from brood_spark.model.ensemble import Ensemble
from brood_spark.search.blending import HeldOut, Prior, blends
from brood_spark.search.choice import Choice, Ingredient, TrialRecord, plain
from brood_spark.search.members import Recipe
from brood_spark.search.recipes import SMALL, trials_for
from brood_spark.search.trials import Outcome, Runner, Trial, margins_of
from brood_spark.tables.schema import Features, Schema

FOLDS = 5
MEMBERS = 5  # recipes in the model; each costs time in scoring
PRIOR_STRENGTH = 30.0  # few positives cannot tell good recipes apart, and a fixed mix beats a guess at the best
SYMMETRIC_LEAD = 0.6  # in that mix, on a table of numbers alone
REFIT_ROUNDS = 1.5  # times the folds': the refit has about that many times their rows


def bagged(runner: Runner, fold: Fold, constraints: Constraints, deadline: float | None) -> Choice:
    """The runner's rows are the training and validation rows of `fold`."""
    settings = runner.settings
    data = runner.data
    rows = Rows.concat(data.rows.collect())
    rows = rows[np.argsort(rows.identity(), kind="stable")]
    folds = _usable_folds(runner, rows, fold)
    baseline_trial = plain(settings, constraints, fold)
    candidates = trials_for(SMALL, data, settings, constraints)
    trials = [
        replace(trial, fold=inner, deadline=deadline, pictured=inner is folds[-1])
        for trial in candidates
        for inner in folds
    ]
    log.info("Trying %d recipes on %d folds", len(candidates), len(folds))
    baseline, *outcomes = runner.outcomes([baseline_trial, *trials])
    bags = [outcomes[start : start + len(folds)] for start in range(0, len(outcomes), len(folds))]
    ran = [bag for bag in bags if all(outcome.fitted for outcome in bag)]
    records = [TrialRecord(bag[0].trial.choices, False, 0.0, {}, _refusal(bag)) for bag in bags if _refusal(bag)]
    if not ran:
        return _only_plain(runner, fold, baseline, records)

    holder = _Holder(folds)
    tuning = rows[holder.of(rows) >= 0]
    margins = np.array([_HeldOutMargins(holder, [outcome.ensemble for outcome in bag])(tuning) for bag in ran])
    held = HeldOut(margins, tuning.label == 1, tuning.weights)
    resampled = np.array([bag[0].trial.resamples for bag in ran])
    prior = _prior([bag[0].trial.recipe for bag in ran], data.schema)
    chosen, without, shown = blends(held, resampled, MEMBERS, settings.train.calibrate, prior)
    shares = chosen.shares
    records[:0] = [
        TrialRecord(bag[0].trial.choices, bool(shares[i]), shares[i], held.figures(i)) for i, bag in enumerate(ran)
    ]

    members = [[outcome.fit().member for outcome in bag] for bag in ran]
    by_fold = [chosen.ensemble([[bag[number]] for bag in members]) for number in range(len(folds))]
    if settings.time:  # the earlier folds lack the latest rows, which matter most
        used = np.flatnonzero(chosen.weights + (without.weights if without else 0))
        on_all_rows = runner.outcomes([Trial("auto", _settled(ran[number])) for number in used])
        for number, outcome in zip(used, on_all_rows, strict=True):
            members[number] = [outcome.fit().member]
    return Choice(
        ensemble=chosen.ensemble(members),
        baseline=baseline.ensemble,
        unresampled=without.ensemble(members) if without else None,
        held_out=_HeldOutMargins(holder, by_fold),
        tuning=Local([tuning]),
        ingredients=[
            Ingredient(_settled(bag, REFIT_ROUNDS), weight)
            for bag, weight in zip(ran, chosen.weights, strict=True)
            if weight
        ],
        trials=records,
        shown=ran[shown][-1],
    )


def _usable_folds(runner: Runner, rows: Rows, outer: Fold) -> list[Fold]:
    """Those whose both sides hold both classes; failing any, the one split that is known to."""
    data = replace(runner.data, rows=Local([rows]))
    folds = inner_folds(data, runner.settings, int(np.clip(data.counts.min(), 2, FOLDS)))
    counts = part_counts(data, folds)
    usable = [fold for fold, found in zip(folds, counts, strict=True) if found[TRAIN].all() and found[VALID].all()]
    return (
        usable
        if len(usable) == len(folds) or (usable and usable[-1] is folds[-1] and runner.settings.time)
        else [outer]
    )


def _prior(recipes: Sequence[Recipe], schema: Schema) -> Prior:
    """Symmetric trees suit measurements better than levels. Their lead is gone where half the features have levels."""
    numeric_excess = max(len(schema.numeric) - len(schema.categorical), 0) / len(schema.names)
    symmetric = np.array([recipe.learner == "symmetric" for recipe in recipes])
    return Prior(PRIOR_STRENGTH, SYMMETRIC_LEAD * numeric_excess * symmetric)


def _refusal(bag: Sequence[Outcome]) -> str | None:
    return next((outcome.refusal for outcome in bag if outcome.refusal), None)


def _only_plain(runner: Runner, fold: Fold, baseline: Outcome, records: list[TrialRecord]) -> Choice:
    return Choice(
        ensemble=baseline.ensemble,
        baseline=baseline.ensemble,
        unresampled=None,
        held_out=margins_of(baseline.ensemble),
        tuning=fold.only(runner.data.rows, VALID),
        ingredients=[Ingredient(baseline.fit().recipe, 1.0)],
        trials=[TrialRecord(baseline.trial.choices, True, 1.0, {}), *records],
        shown=baseline,
        notes=[f"No other trial could run, so the model is plain XGBoost. {records[0].refusal}"],
    )


def _settled(bag: Sequence[Outcome], longer: float = 1.0) -> Recipe:
    """With the folds' mean shift, and `longer` times their mean rounds, up to the most that they were allowed."""
    recipes = [outcome.fit().recipe for outcome in bag]
    recipe = recipes[0]
    if not recipe.has_rounds:
        return recipe
    mean_rounds = float(np.mean([fitted.settings.xgboost["n_estimators"] for fitted in recipes]))
    rounds = min(round(longer * mean_rounds), bag[0].trial.recipe.settings.xgboost["n_estimators"])
    return replace(recipe.with_rounds(rounds), shift=float(np.mean([fitted.shift or 0.0 for fitted in recipes])))


@dataclass(frozen=True)
class _Holder:
    folds: Sequence[Fold]

    def of(self, rows: Rows) -> np.ndarray:
        """The fold that held each row out; -1 for none."""
        held = np.array([fold.parts(rows) == VALID for fold in self.folds])
        return np.where(held.any(axis=0), held.argmax(axis=0), -1)


@dataclass(frozen=True)
class _HeldOutMargins:
    holder: _Holder
    ensembles: Sequence[Ensemble]  # one for each fold

    def __call__(self, rows: Rows) -> np.ndarray:
        margins = np.empty(len(rows))
        folds = np.maximum(self.holder.of(rows), 0)
        for fold in np.unique(folds):
            margins[folds == fold] = self.ensembles[fold].margins(
                Features(rows.x[folds == fold], rows.levels[folds == fold])
            )
        return margins
