"""Turns an event log into the table that a command learns from by adding its history columns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from brood_spark.core.progress import Timings
from brood_spark.core.settings import Settings
from brood_spark.errors import InputError
from brood_spark.history.adding import log_with_history, with_labels_hidden
from brood_spark.history.choosing import check_history_settings, choose_plan
from brood_spark.history.clock import duration_in_units
from brood_spark.history.plan import HistoryPlan
from brood_spark.inputs.dataset import Dataset
from brood_spark.tables.describe import describe
from brood_spark.tables.description import Description
from brood_spark.tables.source import Source
from brood_spark.workflows.describing import described, described_with_entities

SHORT_WARM_UP = 0.25  # of the log's span. The rows of a longer one hold too many labels to do without


class LearningTable(NamedTuple):
    source: Source
    description: Description
    history: HistoryPlan | None = None  # None without history columns
    notes: Sequence[str] = ()


def learning_table(log: Source, settings: Settings, timings: Timings, trains: bool = True) -> LearningTable:
    """Describes a table, with the history columns that the settings ask for.

    Where the command `trains`, young labels count as missing, and so do those of a short warm-up.
    """
    if not (settings.entity or settings.label_delay):
        check_history_settings(settings)
        if not (trains and settings.time):
            return LearningTable(log, described(log, settings, timings))
        description, entities = described_with_entities(log, settings, timings)
        return LearningTable(log, description, notes=_entity_advice(entities))
    with timings.step("history"):
        plan = history_plan(log, settings)
        assert plan
        hides_young = trains or bool(settings.history.as_of)
        source = log_with_history(plan, log, settings.csv, hide_young_labels=hides_young, keep=trains)
    notes = []
    if trains and plan.delay:
        newest = plan.clock.shown(plan.coverage.as_of - plan.delay_ticks)
        notes.append(f"Rows after {newest} count as unlabelled, since their labels may not have arrived yet.")
    if trains and plan.columns and plan.reach <= SHORT_WARM_UP * (plan.coverage.as_of - plan.coverage.start):
        settled = plan.coverage.start + plan.reach
        source = with_labels_hidden(source, str(settings.label), plan.clock, lambda ticks: ticks < settled)
        first = plan.clock.shown(settled)
        notes.append(f"Rows before {first} count as unlabelled, since the log does not hold their whole past.")
    description = described(source, _with_roles(settings, plan), timings)
    facts = replace(description.facts, history_columns=plan.sentences)
    return LearningTable(source, replace(description, facts=facts), plan if plan.columns else None, notes)


def history_plan(log: Source, settings: Settings) -> HistoryPlan | None:
    """Chooses the history columns, for the numbers and categoricals that a pilot model relies on most."""
    plan = choose_plan(log, settings)
    all_named = settings.history.numbers and settings.history.categoricals
    if plan is None or not plan.columns or not settings.label or all_named:
        return plan
    try:
        description = describe(log, _with_roles(settings, plan.only([])))
    except InputError:  # the log's own columns may be of no use without their history
        return plan
    if set(description.schema.names) <= set(plan.inputs):
        return plan
    from brood_spark.learners.ranking import ranked_features

    return choose_plan(log, settings, ranked_features(Dataset.of(log, description, binary=True, cached=False)))


def _with_roles(settings: Settings, plan: HistoryPlan) -> Settings:
    """Makes the history columns numeric features, carries the entities, and widens the splits' gap to the delay."""
    features = settings.features
    carried = [name for name in settings.entity if name not in (*features.categorical, *features.numeric)]
    delay = duration_in_units(settings.label_delay, plan.clock.reading) if settings.label_delay else 0.0
    return replace(
        settings,
        exclude=(*settings.exclude, *carried),
        features=replace(features, numeric=(*features.numeric, *plan.names)),
        split=replace(settings.split, gap=max(settings.split.gap, delay)),
    )


def _entity_advice(names: list[str]) -> list[str]:
    if not names:
        return []
    options = " ".join(f"--entity {name}" for name in names[:3])
    return [f"Some columns look like entities, whose past may tell much. Try {options}, with --label-delay."]
