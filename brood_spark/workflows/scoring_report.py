"""What `predict` and `evaluate` report about the rows that they scored."""

from collections.abc import Sequence

from brood_spark.model.drift import Drift, Observed
from brood_spark.model.pipeline import Pipeline
from brood_spark.report.contents import ScoringFacts


def scoring_facts(model: Pipeline, observed: Observed, columns: Sequence[str]) -> ScoringFacts:
    schema = model.schema
    roles = (
        dict.fromkeys(columns, "carried")
        | dict.fromkeys(schema.numeric, "numeric")
        | dict.fromkeys(schema.categorical, "categorical")
    )
    return ScoringFacts(
        rows={"real": observed.rows},
        label=model.target.column,
        positive=model.target.positive,
        threshold=model.threshold if model.cost.miss is None else None,
        mean_probability=observed.probability / observed.rows,
        flagged=observed.flagged,
        outside_training_range=observed.outside / observed.rows,
        drift=Drift.of(model, observed),
        features=roles,
        notes=[]
        if model.reference
        else ["This model has format 1, so it has no guard and no drift figures. Train it again for those."],
    )
