"""Finds the dates that are filled in only after the outcome, such as that of a chargeback."""

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.rows import Rows
from brood_spark.tables.schema import Schema

FEWEST_POSITIVES = 5
SURE_PRECISION = 0.9  # the positive share among the rows that have the date, or among those that lack it
SEPARATION = 0.8  # between the classes' shares of rows that have it


def late_dates(training: Blocks[Rows], schema: Schema, time: str | None = None) -> dict[str, str]:
    """Gives the cause of each date whose mere presence all but tells the label. Every row has the `time`."""
    places = [place for place in schema.date_places if schema.numeric[place] != time]
    if not places:
        return {}

    def counted(rows: Rows) -> np.ndarray:
        present = ~np.isnan(rows.x[:, places])
        return np.array([np.bincount(2 * flags + rows.label, minlength=4).reshape(2, 2) for flags in present.T])

    causes = {}
    for place, counts in zip(places, training.map(counted).reduce(np.add), strict=True):  # (absent or present, class)
        negatives, positives = counts[1] / counts.sum(axis=0)
        precision = counts[:, 1] / np.maximum(counts.sum(axis=1), 1)
        sure = (precision >= SURE_PRECISION) & (counts[:, 1] >= FEWEST_POSITIVES) & (precision[::-1] < 0.5)
        if counts.sum(axis=1).all() and (sure.any() or abs(positives - negatives) >= SEPARATION):
            causes[schema.numeric[place]] = (
                f"This date is filled in for {positives:.0%} of the positives and {negatives:.0%} of the negatives, so "
                "it seems to be known only after the outcome. The model leaves it out."
            )
    return causes
