"""The guard in ONNX. Each function here mirrors the `__call__` or the method of the same name in `guard*.py`."""

from dataclasses import replace

import numpy as np

from brood_spark.core.rows import NULL_LEVEL, UNSEEN_LEVEL
from brood_spark.guard.detector import UNLIKE_POSITIVES, Gaps, Guard, Strangeness
from brood_spark.guard.scale import BEND, LN10, Scale
from brood_spark.guard.views import FARTHEST, Axes, Mixtures, Squash, Tails, pairs
from brood_spark.inputs.onnx_graph import Columns, Value, beside, code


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
    return replace(columns, x=x, levels=levels)


def _alarmed(gaps: Gaps, columns: Columns) -> Value:
    """(n, 1): 1 or 0."""
    p = len(gaps.medians)
    raised = [columns.zeros]
    if columns.x is not None:
        raised.append((columns.x.then("IsNaN") & gaps.null_alarms[:p]).doubles())
    for level, alarms in ((NULL_LEVEL, gaps.null_alarms[p:]), (UNSEEN_LEVEL, gaps.unseen_alarms)):
        raised += [columns.levels[column].equals(code(level)).doubles() for column in np.flatnonzero(alarms).tolist()]
    return beside(raised).across("Max")


def _strangeness(strangeness: Strangeness, columns: Columns) -> Value:
    views = strangeness.views
    rarities = [columns.zeros]
    squashed = None
    if columns.x is not None:
        squashed = _squash(views.squash, columns.x)
        rarities.append(_tails(views.tails, squashed, columns.x.then("IsNaN")))
    for column, codes in enumerate(columns.levels):
        rarities.append(codes.look_up(views.rarities.of(column, columns.every_code(column))))
    rarest = beside(rarities).across("Max")
    points = _axes(views.axes, len(views.squash.centres), squashed, columns)
    alone = _scale(strangeness.alone, rarest)
    together = _scale(strangeness.together, _distances(views.mixtures, points))
    return _scale(strangeness.overall, _either(alone, together))


def _squash(squash: Squash, x: Value) -> Value:
    """0 for a null."""
    return ((x - squash.centres) / squash.widths).clip(-FARTHEST, FARTHEST).asinh().or_else(0)


def _tails(tails: Tails, squashed: Value, null: Value) -> Value:
    low = squashed * tails.slopes[0] + tails.intercepts[0]
    high = squashed * tails.slopes[1] + tails.intercepts[1]
    return null.choose(tails.nulls, low.then("Max", high))


def _axes(axes: Axes, p: int, squashed: Value | None, columns: Columns) -> Value:
    """(n, d + 1): with the constant axis."""
    parts = [squashed.columns(axes.numbers)] if squashed is not None and len(axes.numbers) else []
    for feature, level in zip(axes.flag_features, axes.flag_codes, strict=True):
        if feature < p:
            parts.append(columns.number(feature).then("IsNaN").doubles())
        else:
            parts.append(columns.levels[feature - p].equals(code(level)).doubles())
    return beside([*parts, columns.zeros + 1]) * np.append(axes.gains, 1)


def _distances(mixtures: Mixtures, points: Value) -> Value:
    first, second = pairs(mixtures.means.shape[2])
    products = points.columns(first) * points.columns(second)
    costs = [(products @ part.T).across("Min") for part in np.split(mixtures.coefficients, len(mixtures.means))]
    return beside(costs).then("Sqrt").across("Mean")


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
