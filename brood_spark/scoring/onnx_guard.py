"""The guard in ONNX. Each function here mirrors the `__call__` or the method of the same name in `guard*.py`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from brood_spark.core.rows import NULL_LEVEL, UNSEEN_LEVEL
from brood_spark.scoring.guard import UNLIKE_POSITIVES, Gaps, Guard, Strangeness
from brood_spark.scoring.guard_scale import BEND, LN10, Scale
from brood_spark.scoring.guard_views import FARTHEST, Axes, Mixtures, Squash, Tails, pairs
from brood_spark.scoring.onnx_graph import Graph, Value


@dataclass(frozen=True)
class Columns:
    """The features of a batch, as values in a graph."""

    graph: Graph
    zeros: Value  # (n, 1)
    x: Value | None  # (n, p), with NaN for null; None without numeric features
    levels: Sequence[Value]  # (n, 1) each, int64
    level_counts: Sequence[int]


def code(level: int) -> np.ndarray:
    return np.array(level, np.int64)


def novelty(guard: Guard, columns: Columns) -> Value:
    return _strangeness(guard.negatives, columns) + _alarmed(guard.gaps, columns) * guard.gaps.surprise


def unlike_positives(guard: Guard, columns: Columns) -> Value:
    return _strangeness(guard.positives, columns).above(UNLIKE_POSITIVES) | _alarmed(guard.gaps, columns).above(0)


def filled(guard: Guard, columns: Columns) -> Columns:
    gaps = guard.gaps
    p = len(gaps.medians)
    x = columns.x
    if x is not None:
        x = (x.then("IsNaN") & gaps.never_null[:p]).choose(gaps.medians, x)
    levels = [
        codes.equals(code(NULL_LEVEL)).choose(code(commonest), codes) if never_null else codes
        for codes, never_null, commonest in zip(columns.levels, gaps.never_null[p:], gaps.commonest, strict=True)
    ]
    return Columns(columns.graph, columns.zeros, x, levels, columns.level_counts)


def _alarmed(gaps: Gaps, columns: Columns) -> Value:
    """(n, 1): 1 or 0."""
    p = len(gaps.medians)
    raised = [columns.zeros]
    if columns.x is not None:
        raised.append((columns.x.then("IsNaN") & gaps.null_alarms[:p]).doubles())
    for level, alarms in ((NULL_LEVEL, gaps.null_alarms[p:]), (UNSEEN_LEVEL, gaps.unseen_alarms)):
        raised += [columns.levels[column].equals(code(level)).doubles() for column in np.flatnonzero(alarms).tolist()]
    return columns.graph.beside(raised).across("Max")


def _strangeness(strangeness: Strangeness, columns: Columns) -> Value:
    views = strangeness.views
    rarities = [columns.zeros]
    squashed = None
    if columns.x is not None:
        squashed = _squash(views.squash, columns.x)
        rarities.append(_tails(views.tails, squashed, columns.x.then("IsNaN")))
    for column, (codes, count) in enumerate(zip(columns.levels, columns.level_counts, strict=True)):
        rarities.append(codes.look_up(views.rarities.of(column, np.append(np.arange(count + 1), UNSEEN_LEVEL))))
    rarest = columns.graph.beside(rarities).across("Max")
    points = _axes(views.axes, len(views.squash.centres), squashed, columns)
    alone = _scale(strangeness.alone, rarest)
    together = _scale(strangeness.together, _distances(views.mixtures, points))
    return _scale(strangeness.overall, _either(alone, together))


def _squash(squash: Squash, x: Value) -> Value:
    """0 for a null. Runtimes lack asinh for doubles."""
    offsets = x.then("IsNaN").choose(0, (x - squash.centres) / squash.widths)
    sizes = offsets.then("Abs").then("Min", FARTHEST)
    return offsets.then("Sign") * (sizes + (sizes * sizes + 1).then("Sqrt")).then("Log")


def _tails(tails: Tails, squashed: Value, null: Value) -> Value:
    low = squashed * tails.slopes[0] + tails.intercepts[0]
    high = squashed * tails.slopes[1] + tails.intercepts[1]
    return null.choose(tails.nulls, low.then("Max", high))


def _axes(axes: Axes, p: int, squashed: Value | None, columns: Columns) -> Value:
    """(n, d + 1): with the constant axis."""
    parts = [squashed.columns(axes.numbers)] if squashed is not None and len(axes.numbers) else []
    for feature, level in zip(axes.flag_features, axes.flag_codes, strict=True):
        if columns.x is not None and feature < p:
            parts.append(columns.x.columns([feature]).then("IsNaN").doubles())
        else:
            parts.append(columns.levels[feature - p].equals(code(level)).doubles())
    return columns.graph.beside([*parts, columns.zeros + 1]) * np.append(axes.gains, 1)


def _distances(mixtures: Mixtures, points: Value) -> Value:
    first, second = pairs(mixtures.means.shape[2])
    products = points.columns(first) * points.columns(second)
    costs = [(products @ part.T).across("Min") for part in np.split(mixtures.coefficients, len(mixtures.means))]
    return points.graph.beside(costs).then("Sqrt").across("Mean")


def _scale(scale: Scale, scores: Value) -> Value:
    decades_past = (scores - scale.knots[-1]).then("Max", 0) / scale.decade
    surprises = (decades_past / BEND + 1).then("Log") * BEND + scale.surprises[0]
    if len(scale.knots) == 1:
        return surprises
    climbed = ((scores - scale.knots[:-1]) / np.diff(scale.knots)).clip(0, 1)
    return surprises + (climbed * np.diff(scale.surprises)).across("Sum")


def _either(first: Value, second: Value) -> Value:
    lesser_share = ((first - second).then("Abs") * -LN10).then("Exp")
    return first.then("Max", second) + (lesser_share + 1).then("Log") / LN10
