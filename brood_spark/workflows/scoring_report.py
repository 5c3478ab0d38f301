"""What `predict` and `evaluate` report about the rows that they scored."""

from collections.abc import Sequence

from brood_spark.core.settings.definitions import Cost
from brood_spark.model.drift import Drift, Observed
from brood_spark.model.pipeline import Pipeline
from brood_spark.report.contents import ScoringFacts


def costs_of(model: Pipeline) -> Cost | None:
    """Returns the costs that choose a model's alerts, or None if a threshold does."""
    return None if model.cost.miss is None else model.cost


def scoring_facts(model: Pipeline, observed: Observed, columns: Sequence[str]) -> ScoringFacts:
    """Gathers the facts of the scored rows. `columns` are those of their table."""
    schema = model.schema
    roles = (
        dict.fromkeys(columns, "carried")
        | dict.fromkeys(schema.numeric, "numeric")
        | dict.fromkeys(schema.categorical, "categorical")
        | dict.fromkeys(schema.dates, "date")
    )
    return ScoringFacts(
        rows={"real": observed.rows},
        label=model.target.column,
        positive=model.target.positive,
        threshold=model.threshold if model.cost.miss is None else None,
        costs=costs_of(model),
        mean_probability=observed.probability / observed.rows,
        flagged=observed.flagged,
        outside_training_range=observed.outside / observed.rows,
        drift=Drift.of(model, observed),
        features=roles,
        notes=[]
        if model.reference
        else ["This model has format 1, so it has no guard and no drift figures. Train it again for those."],
    )
