"""The BROOD paper's feature preparation (its appendix 10.2): medians, weights of evidence and a choice of columns."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from brood_spark.core.ranks import quantiles
from brood_spark.core.rows import Rows
from brood_spark.encoders.column import Column, LevelColumn, TrainingRows, read_by_fold, table_size
from brood_spark.encoders.folds import TimeSlices
from brood_spark.encoders.levels import Evidence
from brood_spark.errors import InputError
from brood_spark.inputs.graph_values import GraphFeatures, Value
from brood_spark.tables.schema import Features

BINS = 20
LEAST_INFORMATION = 0.1
MOST_COLUMNS = 30


@dataclass(frozen=True)
class NullEvidence(LevelColumn):
    """The weight of evidence of whether a numeric feature is null. Its table has two entries: no, and yes."""

    kind = "gap"

    def values(self, features: Features, folds: np.ndarray | None) -> np.ndarray:
        return read_by_fold(self.table, self.fold_tables, np.isnan(features.x[:, self.column]).astype(int), folds)

    def feature(self, numeric_count: int) -> int:
        return self.column

    def onnx(self, features: GraphFeatures) -> Value:
        return features.number(self.column).then("IsNaN").choose(self.table[1], self.table[0])


class PaperColumns(NamedTuple):
    kept_numbers: np.ndarray  # (p,): flags
    added: tuple[Column, ...]
    medians: np.ndarray  # (p,)


def paper_woe(counts: np.ndarray) -> tuple[np.ndarray, float]:
    """Computes each level's weight of evidence (0 if unseen) and the information value, from counts (levels, 2)."""
    non_events, events = ((counts + 0.5) / np.maximum(counts.sum(axis=0), 1)).T
    woe = np.where(counts.any(axis=1), np.log(events / non_events), 0.0)
    return woe, float((events - non_events) @ woe)


def paper_columns(training: TrainingRows) -> PaperColumns:
    """Keeps the numbers, categoricals and null flags with the highest information values.

    As in the paper, a training row's weights come from all training rows. With a time, they come from its past.
    """
    from brood_spark.core.survey import Survey  # it loads numba, which scoring does without

    rows = training.rows
    schema = training.schema
    survey = Survey.of(rows, len(training.events), sampled=False)
    p = len(schema.numeric)
    c = len(schema.categorical)
    medians = np.zeros(p)
    if len(present := np.flatnonzero(survey.overall.count)):
        medians[present] = survey.quantiles(rows, present, [0.5])[:, 0]

    def filled(block: Rows) -> list[np.ndarray]:
        return list(np.where(np.isnan(block.x), medians, block.x).T)

    shares = np.linspace(0, 1, BINS + 1).tolist()
    all_edges = map(np.unique, quantiles(rows, filled, [survey.size] * p, shares)) if p else ()
    cuts = [edges[1:-1] if len(edges) > 2 else edges[:1] for edges in all_edges]

    def codes(block: Rows) -> np.ndarray:
        return np.column_stack([*map(np.searchsorted, cuts, filled(block)), block.levels, np.isnan(block.x)])

    counts = training.level_counts(codes, [BINS] * p + [table_size(schema, column) for column in range(c)] + [2] * p)
    information = np.array([paper_woe(by_fold.sum(axis=0))[1] for by_fold in counts])
    information[schema.date_places] = 0
    best = np.argsort(-information, kind="stable")[:MOST_COLUMNS]
    kept = np.sort(best[information[best] > LEAST_INFORMATION]).tolist()
    if not kept:
        raise InputError(
            f"No column has an information value above {LEAST_INFORMATION}, so the paper encoding keeps none. "
            "Use features.encoding = native or woe."
        )

    def column(place: int) -> Column:
        table = paper_woe(counts[place].sum(axis=0))[0]
        past = None
        if isinstance(training.folds, TimeSlices):
            past = np.stack([paper_woe(visible)[0] for visible in training.folds.visible(counts[place])])
        if place < p + c:
            return Evidence(f"{schema.names[place]}_woe", place - p, table, past)
        return NullEvidence(f"{schema.names[place - p - c]}_missing_woe", place - p - c, table, past)

    return PaperColumns(np.isin(np.arange(p), kept), tuple(column(place) for place in kept if place >= p), medians)
