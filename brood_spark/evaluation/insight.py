"""Which features a model relies on, and how its probability moves with them, within and beyond their ranges."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from brood_spark.core.rows import NULL_LEVEL, Rows
from brood_spark.model.classes import Members
from brood_spark.model.pipeline import Pipeline
from brood_spark.tables.schema import Features, Schema

EXPLAINED_ROWS = 256
LEAST_EXPLAINED_SHARE = 0.1  # of positives among them
PUSHED_ROWS = 100
PUSHED_FEATURES = 4
PUSHES = (-10, -3, -1, -0.3, 0, 0.3, 1, 3, 10)  # in lengths of the training range; 0 leaves the rows as they are
CLEAR_DIRECTION = 0.5  # a correlation of value and contribution
RESPONSE_FEATURES = 6
RESPONSE_ROWS = 200
RESPONSE_QUANTILES = np.linspace(0.02, 0.98, 13)
RESPONSE_LEVELS = 8


def with_positive_share(drawn: Rows, count: int, share: float) -> Rows:
    """Takes up to `count` of the rows, which were drawn by class, so that this `share` of them is positive."""
    positives = round(count * share)
    return Rows.concat([drawn[drawn.label == 1][:positives], drawn[drawn.label == 0][: count - positives]])


@dataclass(frozen=True)
class Importances:
    importance: dict[str, float]  # each feature's share of the mean absolute contribution, the highest first
    direction: dict[str, str]  # of numeric features: a higher value `raises` or `lowers` the score, or is `mixed`

    def constrained(self, constraints: Mapping[str, str]) -> "Importances":
        """Gives each `increasing` or `decreasing` feature that direction, which a sample of rows may not show."""
        stated = {name: "raises" if way == "increasing" else "lowers" for name, way in constraints.items()}
        return replace(self, direction=self.direction | stated)


def importances(ensemble: Members, schema: Schema, rows: Rows) -> Importances:
    """Ranks the features by the exact contributions that `explain` gives on these rows."""
    contributions = ensemble.contributions(Features.of(rows))
    sizes = np.abs(contributions[:, :-1]).mean(axis=0)
    shares = dict(zip(schema.names, (sizes / (sizes.sum() or 1)).tolist(), strict=True))
    direction = {
        name: _direction(rows.x[:, place], contributions[:, place])
        for place, name in enumerate(schema.numeric)
        if name not in schema.dates
    }
    return Importances(dict(sorted(shares.items(), key=lambda item: -item[1])), direction)


def _direction(values: np.ndarray, contributions: np.ndarray) -> str:
    """Tells which way a number moves the score, by the correlation of its ranks with its contributions."""
    present = ~np.isnan(values)
    if not present.any():
        return "mixed"
    ranks = _centred_ranks(values[present])
    effects = contributions[present]
    # In a column that is mostly one value, the tied rows drown the ranks of the contributions, but not their sizes.
    correlation = max(_cosine(ranks, _centred_ranks(effects)), _cosine(ranks, effects - effects.mean()), key=abs)
    return "raises" if correlation > CLEAR_DIRECTION else "lowers" if correlation < -CLEAR_DIRECTION else "mixed"


def _cosine(first: np.ndarray, second: np.ndarray) -> float:
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) or 1))


def _centred_ranks(values: np.ndarray) -> np.ndarray:
    ordered = np.sort(values)
    return np.searchsorted(ordered, values) + np.searchsorted(ordered, values, side="right") - len(values)


@dataclass(frozen=True)
class Response:
    """A partial dependence curve: the mean probability of some rows, with one feature set to each of `values`."""

    feature: str
    values: Sequence[float] | Sequence[str]  # rising numbers, or the commonest levels
    probability: list[float]


def responses(model: Pipeline, leading: Sequence[str], rows: Rows, training: Rows) -> list[Response]:
    """Computes the partial dependence on the first leading features that vary, at values of the `training` rows."""
    schema = model.schema
    curves = []
    for name in leading:
        is_number = name in schema.numeric
        column = list(schema.numeric if is_number else schema.categorical).index(name)
        grid = _spread(training.x[:, column]) if is_number else _commonest(training.levels[:, column])
        if len(grid) < 2 or name in schema.dates:
            continue
        features = Features(np.tile(rows.x, (len(grid), 1)), np.tile(rows.levels, (len(grid), 1)))
        (features.x if is_number else features.levels)[:, column] = grid.repeat(len(rows))
        probability = model.predict(features).probability.reshape(len(grid), -1).mean(axis=1)
        values = grid.tolist() if is_number else [schema.levels[column][code - 1] for code in grid]
        curves.append(Response(name, values, probability.tolist()))
        if len(curves) == RESPONSE_FEATURES:
            break
    return curves


def _spread(values: np.ndarray) -> np.ndarray:
    """Picks values across a number's range, from its distinct values so that a dominant one is picked once."""
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) <= len(RESPONSE_QUANTILES):
        return distinct
    return np.unique(np.quantile(distinct, RESPONSE_QUANTILES, method="nearest"))


def _commonest(codes: np.ndarray) -> np.ndarray:
    levels, counts = np.unique(codes[codes > NULL_LEVEL], return_counts=True)
    return levels[np.argsort(-counts, kind="stable")[:RESPONSE_LEVELS]]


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
    """Scores rows with each of the first leading numeric features moved beyond its training range."""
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
