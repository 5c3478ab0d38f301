"""The first step of scoring with a model that uses each entity's past."""

from collections.abc import Callable, Sequence

from brood_spark.core.settings import Settings
from brood_spark.errors import InputError
from brood_spark.history.plan import HistoryPlan
from brood_spark.model.pipeline import Pipeline
from brood_spark.tables.source import Source


def scoring_table(
    models: Sequence[Pipeline],
    batch: Source,
    history_for: Callable[[HistoryPlan], Source | None],
    settings: Settings,
    keep: bool = True,
) -> Source:
    """Adds the history columns of one model or two to a batch. One that has them already needs no history."""
    made: list[HistoryPlan] = []
    given = set(batch.names)
    for model in models:
        if not (plan := model.history):
            continue
        history = history_for(plan)
        if history is None and given >= set(plan.names):
            continue
        if any(other.delay != plan.delay and set(other.names) & set(plan.names) for other in made):
            raise InputError("The two models have different label delays, so they cannot share one history's columns.")
        from brood_spark.history.adding import batch_with_history  # it loads numba, which other scoring does without

        lacking = plan.only(set(plan.names) - {name for other in made for name in other.names})
        accept_drift = settings.predict.accept_drift or model.accept_drift
        batch = batch_with_history(
            lacking, batch, history, model.inputs.with_missing(settings.csv), accept_drift=accept_drift, keep=keep
        )
        made.append(plan)
    return batch
