"""`auto` without a test, a guard or a report, for callers that validate it themselves."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from scipy import special

from brood_spark.core.settings import Csv, Settings
from brood_spark.errors import InputError
from brood_spark.evaluation.late_dates import late_dates
from brood_spark.evaluation.splits import TRAIN, VALID, part_counts, validation_split
from brood_spark.inputs.dataset import Dataset
from brood_spark.inputs.dates import with_time_features
from brood_spark.inputs.reading import Inputs
from brood_spark.inputs.records import with_records
from brood_spark.learners.capacity import Capacity
from brood_spark.learners.constraints import Constraints
from brood_spark.learners.linear import LinearModel
from brood_spark.model.classes import ClassEnsembles, Members, class_probabilities
from brood_spark.search.by_class import ClassPlans
from brood_spark.search.choosing import choose
from brood_spark.search.plan import Ingredient, Plan
from brood_spark.search.recipe import Recipe
from brood_spark.search.trials import Runner
from brood_spark.tables.describe import describe
from brood_spark.tables.source import Source
from brood_spark.workflows.fitting import constraints_of
from brood_spark.workflows.labelling import FEWEST_CLASS_ROWS, check_many_classes
from brood_spark.workflows.train import checked


@dataclass(frozen=True)
class UntestedModel:
    inputs: Inputs
    members: Members

    @staticmethod
    def fit(source: Source, settings: Settings) -> "UntestedModel":
        """Chooses a plan on all rows, and fits it to them. The label's classes are 0, 1 and so on."""
        settings = checked(source.engine, settings)
        table = describe(source, settings)
        description = with_time_features(source, table, with_dates=True)
        data = Dataset.of(source, description, binary=True)
        if late := late_dates(data.rows, data.schema):
            description = with_time_features(source, table, with_dates=True, skipped=late)
            data = Dataset.of(source, description, binary=True)
        if data.all_classes:
            check_many_classes(description, fewest_rows=1)
        runner = Runner(with_records(data), settings, Capacity.of(source.engine, data.rows.slots))
        constraints = constraints_of(description, settings)
        plan = _searched(runner, constraints) if table.counts.min() >= FEWEST_CLASS_ROWS else None
        members = (plan and plan.fit(runner).ensemble) or _linear_plan(runner, constraints).fit(runner).ensemble
        assert members
        return UntestedModel(Inputs.of(description, data.schema), members)

    def probabilities(self, source: Source) -> np.ndarray:
        """Computes each row's probability of each class."""
        schema = self.inputs.schema
        members = self.members
        self.inputs.check_types(source, schema.names)
        reader = self.inputs.reader(source, schema.numeric, Csv())

        def of_batch(table: pa.Table) -> np.ndarray:
            features = schema.features(reader(table))
            if isinstance(members, ClassEnsembles):
                margins, shares = members.margins_and_shares(features)
                return class_probabilities(special.expit(margins), shares, members.ordinary)
            return special.expit(np.outer(members.margins(features), [-1, 1]))

        return np.vstack(source.batches(schema.names).map(of_batch).collect())


def _searched(runner: Runner, constraints: Constraints) -> Plan | None:
    """Runs the search. Returns None if the rows cannot be split so that both sides hold every class."""
    try:
        fold = validation_split(runner.data, runner.settings)
        counts = part_counts(runner.data, [fold], (TRAIN, VALID))[0]
    except InputError:
        return None
    return choose(runner.data, fold, counts, runner.settings, constraints, runner.capacity).plan


def _linear_plan(runner: Runner, constraints: Constraints) -> Plan | ClassPlans:
    plan = Plan([Ingredient(Recipe(replace(runner.settings, method="none"), LinearModel(l2=1.0), constraints), 1.0)])
    classes = runner.data.all_classes
    return ClassPlans([plan] * len(classes), classes.index(runner.data.classes[0])) if classes else plan
