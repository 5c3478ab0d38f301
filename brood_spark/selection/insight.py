"""What a model does far from the data, and which features it leans on."""

import numpy as np

from brood_spark.core.hashing import Draws
from brood_spark.core.rows import Rows
from brood_spark.sampling.table import Table
from brood_spark.selection.trials import Ensemble
from brood_spark.tables.schema import Schema

FAR_ROWS = 1000


def far_rows(table: Table) -> Rows:
    """Sampled rows, moved in random directions to 1.5 times the sample's largest distance from the mean."""
    drawn, space = table.survey.keyed, table.space
    rows = drawn[: FAR_ROWS if space.d else 0]
    directions = Draws(rows.key).normal(space.d)
    radius = 1.5 * np.linalg.norm(space.standardise(drawn.x), axis=1).max()
    return rows.but(x=space.restore(directions * (radius / np.linalg.norm(directions, axis=1, keepdims=True)), rows.x))


def importance(ensemble: Ensemble, schema: Schema) -> dict[str, float]:
    """Each feature's share of the trees' total gain, highest first."""
    shares = dict.fromkeys(schema.names, 0.0)
    for member in ensemble.members:
        gains, names = (
            member.scorer.booster.get_score(importance_type="total_gain"),
            member.encoder.matrix_sources(schema),
        )
        for column, gain in gains.items():
            shares[names[int(column[1:])]] += gain / sum(gains.values()) / len(ensemble.members)
    return dict(sorted(shares.items(), key=lambda item: -item[1]))
