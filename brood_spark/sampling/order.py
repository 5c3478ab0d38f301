"""BROOD's queries and their order (step 4)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from brood_spark.core.hashing import mix, unit
from brood_spark.core.labels import class_number
from brood_spark.core.rows import Rows
from brood_spark.core.settings import Brood
from brood_spark.sampling.table import Space, Table

# A position sorts as a byte string: the `lateness` sort key, then the row key, then the identity.
POSITION = np.dtype("S24")
FIRST, LAST = b"", b"\xff" * 24


@dataclass(frozen=True)
class Order:
    labels: np.ndarray  # the classes that are queried
    total: int  # their rows
    used: int  # the leading rows that `query_fraction` keeps
    width: int  # as `Table.width`
    space: Space
    forest: Any  # the isolation forest, if it sets the order
    random_seed: int | None  # if a hash does

    @staticmethod
    def of(table: Table, settings: Brood, seed: int) -> "Order":
        counts = table.survey.counts
        if settings.query in ("minority", "all"):
            labels = np.delete(np.arange(len(counts)), [table.largest] if settings.query == "minority" else [])
        else:
            labels = np.unique([class_number(label, table.classes, "brood.query") for label in settings.query])
        labels = labels.astype(np.int64)
        forest = None
        at_random = settings.query_order == "random"
        if not at_random and not settings.score_column:
            from sklearn.ensemble import IsolationForest

            forest = IsolationForest(random_state=seed).fit(table.space.standardise(table.survey.keyed.x))
        total = int(counts[labels].sum())
        used = math.ceil(total * settings.query_fraction * (1 - 1e-12))
        return Order(labels, total, used, table.width, table.space, forest, seed if at_random else None)

    def queries(self, rows: Rows) -> np.ndarray:
        return np.flatnonzero(np.isin(rows.label, self.labels))

    def lateness(self, rows: Rows) -> np.ndarray:
        """Returns each row's sort key in the order of the queries: low for the rows that come first."""
        if self.random_seed is not None:
            return unit(mix(self.random_seed, rows.key))
        if self.forest is not None and len(rows):
            return self.forest.score_samples(self.space.standardise(rows.x))
        return np.where(np.isnan(rows.score), np.inf, np.minimum(-rows.score, np.finfo(float).max))


def positions(rows: Rows, lateness: np.ndarray) -> np.ndarray:
    bits = (lateness + 0.0).view(np.int64)
    signed = np.column_stack([bits ^ ((bits >> 63) & np.iinfo(np.int64).max), rows.key, rows.identity()])
    return (signed.view(np.uint64) ^ np.uint64(1 << 63)).astype(">u8").view(POSITION)[:, 0]
