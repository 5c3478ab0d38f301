"""The steps from a described table to fitted models: split, choose, assemble, and refit."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.progress import Timings
from brood_spark.core.rows import Rows
from brood_spark.core.settings import Settings, steps_of
from brood_spark.core.settings.samplers import SIZED_UNDERSAMPLERS
from brood_spark.errors import InputError
from brood_spark.evaluation import insight
from brood_spark.evaluation.late_dates import late_dates
from brood_spark.evaluation.splits import TRAIN, UNUSED, VALID
from brood_spark.evaluation.suspects import drawn_by_class
from brood_spark.history.plan import HistoryPlan
from brood_spark.inputs.dataset import Dataset
from brood_spark.inputs.dates import with_time_features
from brood_spark.inputs.holdout import Holdout
from brood_spark.inputs.reading import Inputs
from brood_spark.inputs.records import with_records
from brood_spark.learners.capacity import Capacity
from brood_spark.learners.constraints import Constraints
from brood_spark.model.batch_scorer import CLASH_REMEDY
from brood_spark.model.pipeline import Pipeline, added_names
from brood_spark.model.reasons import check_codes
from brood_spark.model.target import Target
from brood_spark.search.assembly import Assembled, Assembler
from brood_spark.search.choice import Choice
from brood_spark.search.choosing import choose, last_learnt_part
from brood_spark.search.refit import refitted
from brood_spark.search.trials import Runner
from brood_spark.tables.description import Description
from brood_spark.tables.source import refuse_clashes
from brood_spark.workflows.event_log import LearningTable
from brood_spark.workflows.job import refuse_several_splits
from brood_spark.workflows.labelling import check_many_classes, has_many_classes, target_of
from brood_spark.workflows.splitting import TrainSplit


@dataclass(frozen=True)
class Search:
    """A table, its split, and the plan that was chosen without its test rows."""

    description: Description
    constraints: Constraints
    capacity: Capacity
    everything: Dataset
    light: Dataset  # the same without their numbers
    split: TrainSplit
    last_learnt: int  # the last part that the chosen members learnt from
    data: Dataset  # all rows, with only the levels that those members know
    drawn: Rows  # a sample of each class in each part
    choice: Choice
    importances: insight.Importances
    late_dates: Mapping[str, str]  # left out, each with its cause
    history: HistoryPlan | None
    notes: Sequence[str]

    @staticmethod
    def run(table: LearningTable, timings: Timings, late: Mapping[str, str] | None = None) -> "Search":
        """Splits the table and chooses a plan. `late` are the dates to leave out, each with its cause."""
        source = table.source
        settings = table.description.settings
        description = with_time_features(source, table.description, settings.method == "auto", late or {})
        constraints = constraints_of(description, settings)
        _refuse_early(description, constraints)
        everything = Dataset.of(source, description, binary=True, cached=False)
        _refuse_clashes(description, target_of(description, everything))
        if not source.quicker_than_cache:
            everything = replace(everything, rows=everything.rows.keep_for_many_passes())
        capacity = Capacity.of(source.engine, everything.rows.slots)
        _refuse_too_large(everything, capacity, settings)
        with timings.step("split"):
            light = everything.lightened()
            if (numbered := with_records(everything, light.rows)) is not everything:
                everything = numbered
                light = everything.lightened()
            split = TrainSplit.of(light, description)
            last_learnt = last_learnt_part(everything, split.counts, settings)
            data = split.order.dataset(everything, last_learnt)
            drawn = drawn_by_class(data.rows, split.fold, len(data.schema.names))
        if late is None and (late := late_dates(split.fold.only(data.rows, TRAIN), data.schema, settings.time)):
            return Search.run(table, timings, late)
        with timings.step("train"):
            choice = choose(data, split.fold, split.counts, settings, constraints, capacity)
            valid = drawn[split.fold.parts(drawn) == VALID]
            explained_share = max(split.positive_share, insight.LEAST_EXPLAINED_SHARE)
            explained = insight.with_positive_share(valid, insight.EXPLAINED_ROWS, explained_share)
            importances = insight.importances(choice.model.ensemble, data.schema, explained)
        return Search(
            description,
            constraints,
            capacity,
            everything,
            light,
            split,
            last_learnt,
            data,
            drawn,
            choice,
            importances,
            late,
            table.history,
            table.notes,
        )

    def tested_models(self) -> "TestedModels":
        """Fits the other steps of the model and of plain XGBoost, to the training and validation rows."""
        fold = self.split.fold
        counts = self.split.counts
        last_learnt = self.last_learnt
        known, light = (
            data.where(lambda rows: fold.parts(rows) <= VALID, counts[TRAIN] + counts[VALID])
            for data in (self.data, self.split.order.dataset(self.light, last_learnt))
        )
        share = self.split.positive_share
        assembler = self._assembler(known, light.rows, lambda rows: fold.parts(rows) <= last_learnt, share)
        model = assembler.pipeline(self.choice.model, self.description.settings.guard.enabled)
        return TestedModels(model, assembler.pipeline(self.choice.baseline, guarded=False), assembler)

    def stored_model(self, tested: "TestedModels", refits: bool) -> "StoredModel":
        """Fits the plan again to all rows if `refits`, and otherwise makes the tested model ready to be stored."""
        settings = self.description.settings
        notes = list(self.notes)
        if refits:
            all_rows, light = (self.split.order.dataset(data, UNUSED) for data in (self.everything, self.light))
            share = light.positive_share(bool(settings.weight))
            assembler = self._assembler(all_rows, light.rows, lambda rows: np.ones(len(rows), bool), share)
            runner = Runner(all_rows, settings, self.capacity)
            pipeline, refusals = refitted(self.choice, tested.model.pipeline, runner, assembler)
            notes += refusals
            if pipeline:
                return StoredModel(pipeline, True, share, notes)
        return StoredModel(tested.assembler.monitored(tested.model), False, self.split.positive_share, notes)

    def _assembler(
        self, data: Dataset, light: Blocks[Rows], learnt: Callable[[Rows], np.ndarray], positive_share: float
    ) -> Assembler:
        settings = self.description.settings
        fold = self.split.fold
        by_part = Holdout.of_part(lambda rows: fold.parts(rows) == VALID)
        settled_from = max(self.history.full_from.values()) if self.history else -np.inf
        return Assembler(
            data=data,
            light=light,
            learnt=learnt,
            validation=by_part.holds,
            holdout=Holdout.of_latest(light, settings.seed, settled_from) if settings.time else by_part,
            inputs=Inputs.of(self.description, data.schema),
            history=self.history,
            target=target_of(self.description, data),
            settings=settings,
            prudence=settings.guard.prudence or ("off" if self.constraints.signs else "floor"),
            positive_share=positive_share,
            importance=np.array([self.importances.importance[name] for name in data.schema.names]),
        )


@dataclass(frozen=True)
class TestedModels:
    model: Assembled
    baseline: Assembled
    assembler: Assembler


@dataclass(frozen=True)
class StoredModel:
    pipeline: Pipeline
    refit: bool
    positive_share: float  # of the rows that it learnt from
    notes: list[str]


def constraints_of(description: Description, settings: Settings) -> Constraints:
    features = [name for name, role in description.roles.items() if role.is_feature]
    return Constraints.of(settings, description.schema, features)


def _refuse_early(description: Description, constraints: Constraints) -> None:
    settings = description.settings
    refuse_several_splits(settings)
    check_codes(settings.codes, description.schema.names)
    if has_many_classes(description):
        check_many_classes(description)
    if constraints.signs and settings.guard.enabled and settings.guard.prudence in ("floor", "both"):
        raise InputError(
            f"guard.prudence = {settings.guard.prudence} would break the monotone constraints. Leave it unset."
        )


def _refuse_clashes(description: Description, target: Target) -> None:
    """Refuses a feature that is named like a column that `predict` adds, and classes that only case tells apart."""
    settings = description.settings
    refuse_clashes(target.class_columns, remedy="Rename one of these classes")
    needed = dict.fromkeys([*description.schema.names, *settings.cost.columns])
    refuse_clashes(needed, added_names(target, settings.guard.enabled, True, settings.predict.prefix), CLASH_REMEDY)


def _refuse_too_large(data: Dataset, capacity: Capacity, settings: Settings) -> None:
    """Refuses a table that the workers cannot hold, unless the method drops most negatives."""
    if set(SIZED_UNDERSAMPLERS) & set(steps_of(settings.method)):
        return
    held = min(data.size, settings.train.max_rows) if settings.method == "auto" else data.size
    capacity.refuse_too_large(
        int(held * (1 - settings.split.test)), len(data.schema.names), data.rows.slots, settings.engine.workers
    )
