"""Columns that may make a model look better than it will be."""

import re

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.rows import Rows
from brood_spark.core.survey import lowest, sample_rows
from brood_spark.encoders.column import NATIVE_LEVELS
from brood_spark.encoders.levels import shrunk_woe
from brood_spark.evaluation.splits import TRAIN, VALID, Fold
from brood_spark.tables.roles import ENTITY_NAME, ID_NAME
from brood_spark.tables.schema import Schema

SEPARATING_AUC = 0.985
FEWEST_POSITIVES = 5  # among the validation rows; fewer can be separated by chance
QUANTILES = np.linspace(0, 1, 9)
ENTITY = re.compile(r"(?i)(customer|client|account|user|card|member|patient|device|subscriber)s?$")
RECURRING_SHARE = 0.2  # of the validation rows
ROWS_PER_ENTITY = 10  # a column whose levels have fewer rows than this is an entity's, whatever its name


def drawn_by_class(rows: Blocks[Rows], fold: Fold, width: int) -> Rows:
    """Draws a bounded sample of each class in each part."""
    size = sample_rows(width) // 4

    def thinned(block: Rows) -> Rows:
        strata = fold.parts(block) * 2 + block.label
        return Rows.concat(lowest(block[strata == stratum], Rows.lots, size) for stratum in range(6))

    return rows.map(thinned).reduce(lambda a, b: thinned(Rows.concat([a, b])))


def find_suspects(
    drawn: Rows, fold: Fold, schema: Schema, level_counts: list[int], training_rows: int, grouped: bool
) -> dict[str, str]:
    """Gives the cause of each suspect column. `level_counts` are the training rows', whose levels come first."""
    training = drawn[fold.parts(drawn) == TRAIN]
    valid = drawn[fold.parts(drawn) == VALID]
    suspects = {}
    for column, name in enumerate(schema.categorical) if not grouped else ():
        codes = valid.levels[:, column]
        recurring = ((codes > 0) & (codes <= level_counts[column])).mean()
        named = ENTITY_NAME.search(name) or ID_NAME.search(name) or ENTITY.search(name)
        thin = training_rows < ROWS_PER_ENTITY * level_counts[column]
        if level_counts[column] > NATIVE_LEVELS and (named or thin) and recurring > RECURRING_SHARE:
            suspects[name] = (
                f"It looks like an entity's id, and {recurring:.0%} of the validation rows have a value that training "
                "rows have too. The figures may not hold for new entities; --group tests on those."
            )
    if valid.label.sum() < FEWEST_POSITIVES:
        return suspects
    binned = [_bins(learnt, training.label, tested) for learnt, tested in zip(training.x.T, valid.x.T, strict=True)]
    binned += zip(training.levels.T + 1, valid.levels.T + 1, strict=True)
    for name, (learnt, tested) in zip(schema.names, binned, strict=True):
        counts = np.bincount(learnt * 2 + training.label, minlength=2 * max(learnt.max(), tested.max()) + 2).reshape(
            -1, 2
        )
        if (auc := _roc_auc(shrunk_woe(counts)[tested], valid.label == 1)) >= SEPARATING_AUC:
            suspects[name] = (
                f"Alone it all but separates the validation rows (ROC-AUC {auc:.3f}). If it is known only after the "
                "fact, leave it out with --exclude."
            )
    return suspects


def _bins(learnt: np.ndarray, label: np.ndarray, tested: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Bins a number at each class's quantiles, with cuts midway, so that a value of many rows has its own bin."""
    values = np.unique(learnt[~np.isnan(learnt)])
    by_class = (learnt[(label == side) & ~np.isnan(learnt)] for side in (0, 1))
    places = [np.searchsorted(values, np.quantile(own, QUANTILES, method="nearest")) for own in by_class if len(own)]
    midway = np.concatenate([[-np.inf], (values[:-1] + values[1:]) / 2, [np.inf]])
    cuts = np.unique(np.concatenate([[np.inf], *(midway[place + side] for place in places for side in (0, 1))]))
    return np.searchsorted(cuts, learnt), np.searchsorted(cuts, tested)  # NaN sorts after infinity


def _roc_auc(score: np.ndarray, positive: np.ndarray) -> float:
    negatives = np.sort(score[~positive])
    below = np.searchsorted(negatives, score[positive]) + np.searchsorted(negatives, score[positive], side="right")
    return float(below.mean() / 2 / len(negatives))
