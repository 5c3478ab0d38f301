"""Another model's scores, from a column of the table. They may be on any scale, since only their order counts."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from scipy import special

from brood_spark.core.blocks import Blocks
from brood_spark.core.ranks import quantiles
from brood_spark.errors import InputError
from brood_spark.evaluation.metrics import Measured, Metrics, Scored, measure
from brood_spark.inputs.reading import NumberReader
from brood_spark.tables.label import Classes
from brood_spark.tables.roles import check_holds_numbers
from brood_spark.tables.schema import doubles
from brood_spark.tables.source import Source, column_of

OPTION = "--against-column"
KNOT_LOGITS = np.linspace(-8, 8, 33)  # of the shares at whose quantiles the scale has knots, dense in both tails
RANKING_METRICS = ("roc_auc", "ap", "dcg", "precision_at_k", "k", "ks", "gini")
REVERSED_AUC = 0.25  # for rows with too few positives for an interval


def check_score_column(name: str, source: Source, label: str) -> None:
    """Refuses a column that is missing, is the label, or cannot hold numbers."""
    source.require([name], OPTION)
    if name == label:
        raise InputError(f"{OPTION} names {name!r}, which is the label. Name the column of the other model's scores.")
    check_holds_numbers(OPTION, name, source.schema.field(name).type)


@dataclass(frozen=True)
class ScoreColumn:
    """Reads the scores, and maps them in order to between 0 and 1, where the metrics' bins lie."""

    name: str
    reader: NumberReader
    knots: np.ndarray  # rising scores
    logits: np.ndarray  # what those are mapped to

    @staticmethod
    def of(name: str, source: Source, reader: NumberReader, classes: Classes) -> "ScoreColumn":
        """Fits the map to the labelled rows, and refuses the column if one of those has no score."""

        def labelled_scores(table: pa.Table) -> np.ndarray:
            has_label = classes.numbers_in(column_of(table, classes.name)) >= 0
            return doubles(column_of(reader(table), name))[has_label]

        scores = source.batches([name, classes.name]).map(labelled_scores).keep()
        rows, lacking = scores.map(lambda block: np.array([len(block), (~np.isfinite(block)).sum()])).reduce(np.add)
        if lacking:
            raise InputError(
                f"{OPTION} names {name!r}, which is null or infinite in {lacking:,} of the {rows:,} labelled rows. "
                "Both models must score the same rows: fill those scores in, or drop those rows."
            )
        shares = [0.0, *special.expit(KNOT_LOGITS[1:-1]).tolist(), 1.0]
        knots, firsts = np.unique(quantiles(scores, lambda block: [block], [int(rows)], shares)[0], return_index=True)
        return ScoreColumn(name, reader, knots, KNOT_LOGITS[firsts])

    def __call__(self, table: pa.Table) -> np.ndarray:
        return special.expit(np.interp(doubles(column_of(self.reader(table), self.name)), self.knots, self.logits))

    @staticmethod
    def measured(scores: Blocks[Scored]) -> Measured:
        """Computes the metrics that need only an order. Those that need probabilities or a threshold are NaN."""
        measured = measure(scores)
        ranking = {name: getattr(measured.metrics, name) for name in RANKING_METRICS}
        return replace(measured, metrics=Metrics.unknown(**ranking))

    def refuse_reversed(self, metrics: Metrics) -> None:
        """Refuses scores that are clearly lower for positives, as a credit score is. Any model would beat those."""
        high = metrics.roc_auc_high
        is_reversed = metrics.roc_auc < REVERSED_AUC if high is None else high < 0.5
        if is_reversed:
            raise InputError(
                f"{OPTION} names {self.name!r}, whose scores run the wrong way: they are lower for positives (ROC-AUC "
                f"{metrics.roc_auc:.3f}). A higher score must mean a likelier positive, so negate the column."
            )
