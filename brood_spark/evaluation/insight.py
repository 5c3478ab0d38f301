"""Which features a model relies on, and what it does as they leave the range that it knows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from brood_spark.core.rows import Rows
from brood_spark.model.ensemble import Ensemble
from brood_spark.model.pipeline import Pipeline
from brood_spark.tables.schema import Features, Schema

EXPLAINED_ROWS = 256
PUSHED_ROWS = 100
PUSHED_FEATURES = 4
PUSHES = (-10, -3, -1, -0.3, 0, 0.3, 1, 3, 10)  # in lengths of the training range; 0 leaves the rows as they are
CLEAR_DIRECTION = 0.5  # a rank correlation of value and contribution


@dataclass(frozen=True)
class Importances:
    importance: dict[str, float]  # each feature's share of the mean absolute contribution, the highest first
    direction: dict[str, str]  # of numeric features: a higher value `raises` or `lowers` the score, or is `mixed`


def importances(ensemble: Ensemble, schema: Schema, rows: Rows) -> Importances:
    """Ranks the features by the exact contributions that `explain` gives on these rows."""
    contributions = ensemble.contributions(Features.of(rows))
    sizes = np.abs(contributions[:, :-1]).mean(axis=0)
    shares = dict(zip(schema.names, (sizes / (sizes.sum() or 1)).tolist(), strict=True))
    direction = {name: _direction(rows.x[:, i], contributions[:, i]) for i, name in enumerate(schema.numeric)}
    return Importances(dict(sorted(shares.items(), key=lambda item: -item[1])), direction)


def _direction(values: np.ndarray, contributions: np.ndarray) -> str:
    present = ~np.isnan(values)
    ranks = [_centred_ranks(series[present]) for series in (values, contributions)]
    correlation = ranks[0] @ ranks[1] / (np.linalg.norm(ranks[0]) * np.linalg.norm(ranks[1]) or 1)
    return "raises" if correlation > CLEAR_DIRECTION else "lowers" if correlation < -CLEAR_DIRECTION else "mixed"


def _centred_ranks(values: np.ndarray) -> np.ndarray:
    ordered = np.sort(values)
    return np.searchsorted(ordered, values) + np.searchsorted(ordered, values, side="right") - len(values)


@dataclass(frozen=True)
class Push:
    """Ordinary rows with one feature moved past its training range, by each of `PUSHES`. Means over the rows."""

    feature: str
    ranges_beyond: Sequence[float]
    probability: list[float]
    baseline: list[float]
    novelty: list[float] | None  # the median
    novel_share: list[float] | None


def pushes(model: Pipeline, baseline: Pipeline, leading: Sequence[str], rows: Rows) -> list[Push]:
    numeric = list(model.schema.numeric)
    varying = [name for name in leading if name in numeric and np.diff(model.ranges[:, numeric.index(name)]) > 0]
    return [_push(model, baseline, numeric.index(name), rows[:PUSHED_ROWS]) for name in varying[:PUSHED_FEATURES]]


def _push(model: Pipeline, baseline: Pipeline, column: int, rows: Rows) -> Push:
    low, high = model.ranges[:, column]
    x = np.tile(rows.x, (len(PUSHES), 1, 1))
    for step, push in enumerate(PUSHES):
        if push:
            x[step, :, column] = (high if push > 0 else low) + push * (high - low)
    features = Features(x.reshape(-1, x.shape[2]), np.tile(rows.levels, (len(PUSHES), 1)))
    prediction = model.predict(features)
    findings = prediction.findings

    def means(values: np.ndarray) -> list[float]:
        return values.reshape(len(PUSHES), -1).mean(axis=1).tolist()

    return Push(
        feature=model.schema.numeric[column],
        ranges_beyond=PUSHES,
        probability=means(prediction.probability),
        baseline=means(baseline.predict(features).probability),
        novelty=np.median(findings.novelty.reshape(len(PUSHES), -1), axis=1).tolist() if findings else None,
        novel_share=means(findings.novel) if findings else None,
    )
