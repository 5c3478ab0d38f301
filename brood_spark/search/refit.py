"""Fits a chosen plan again, to all rows, as the model that is stored."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from brood_spark.core.rows import Rows
from brood_spark.evaluation.splits import TRAIN, VALID
from brood_spark.model.pipeline import Pipeline
from brood_spark.search.assembly import Assembler
from brood_spark.search.choice import Choice, Classifier
from brood_spark.search.plan import Plan
from brood_spark.search.stand_ins import StandIn, StandIns
from brood_spark.search.trials import Runner

FEWEST_POSITIVES = 10  # among the held-out rows, for them to choose the threshold with the best F1


class Refit(NamedTuple):
    pipeline: Pipeline | None  # None if no recipe could run on all rows
    notes: list[str]


def refitted(choice: Choice, tested: Pipeline, runner: Runner, assembler: Assembler) -> Refit:
    """Fits the plan's members and every other step to the runner's rows."""
    settings = runner.settings
    plan, runner = choice.plan.drawn(runner)
    ensemble, refusals = plan.fit(runner)
    if ensemble is None:
        return Refit(None, [f"The refit could not run, so the tested model is stored. {refusals[0]}"])
    notes = [f"The refit leaves out a recipe that could not run on all rows. {refusal}" for refusal in refusals]
    lighter = plan if plan is choice.plan else plan.leading()  # after a draw, so many rows need no blend
    stand_ins = (_recent_stand_ins(lighter, runner, assembler) if settings.time else None) or choice.model.stand_ins
    assembled = assembler.pipeline(Classifier(ensemble, stand_ins), settings.guard.enabled, settings.train.calibrate)
    pipeline = assembler.monitored(assembled)
    if settings.train.alert_budget is None and assembled.measured.positive_rows < FEWEST_POSITIVES:
        pipeline = replace(pipeline, threshold=tested.threshold)
    return Refit(pipeline, notes)


def _recent_stand_ins(plan: Plan, runner: Runner, assembler: Assembler) -> StandIns | None:
    """Fits the plan once more, without the holdout, since the search's models know nothing of the latest rows."""
    holdout = assembler.holdout
    holds = holdout.holds
    data = runner.data
    held = data.rows.map(lambda rows: np.bincount(rows.label[holds(rows)], minlength=2)).reduce(np.add)
    if not held.any():
        return None
    ensemble = plan.fit(replace(runner, data=data.where(lambda rows: ~holds(rows), data.counts - held))).ensemble

    def parts(rows: Rows) -> np.ndarray:
        return np.where(holds(rows), VALID, TRAIN)

    latest = assembler.data.rows.map(lambda rows: rows[holdout.is_latest(rows)])
    return StandIns(latest, [StandIn(parts, ensemble)], len(data.schema.names)) if ensemble else None
