"""The guard's view of each column alone: how rare a row's rarest value is."""

import functools
from dataclasses import dataclass
from typing import Self

import numpy as np

from brood_spark.core.records import Json
from brood_spark.core.rows import UNSEEN_LEVEL, Rows
from brood_spark.guard.scale import Scale
from brood_spark.guard.summaries import FEWEST, common_levels, sorted_values, varies
from brood_spark.guard.view import View, ViewRows
from brood_spark.inputs.graph_values import GraphFeatures, Value, beside

CODES_PER_COLUMN = 1 << 32
EDGE_SHARE = 0.002  # a tail's line goes through the mean of this share of the values,
INNER_SHARE = 0.05  # and through the mean of this share
SHORTEST_DECADE = 0.1  # in standard deviations of the squashed values
CONSTANT_SLOPE = 0.5  # of the tails of a column that did not vary


@dataclass(frozen=True)
class Tails:
    """How rare a number is, in decades: the higher of two lines over its squashed value, one for each tail."""

    slopes: np.ndarray  # (2, p)
    intercepts: np.ndarray  # (2, p)
    nulls: np.ndarray  # (p,): the surprise of a null

    def __call__(self, squashed: np.ndarray) -> np.ndarray:
        low = squashed * self.slopes[0] + self.intercepts[0]
        high = squashed * self.slopes[1] + self.intercepts[1]
        return np.where(np.isnan(squashed), self.nulls, np.maximum(low, high))

    def onnx(self, squashed: Value, null: Value) -> Value:
        low = squashed * self.slopes[0] + self.intercepts[0]
        high = squashed * self.slopes[1] + self.intercepts[1]
        return null.choose(self.nulls, low.then("Max", high))


def level_keys(column: int, codes: np.ndarray) -> np.ndarray:
    """Numbers each pair of a categorical column and a level in it. They sort by column, then by code."""
    return column * CODES_PER_COLUMN + (codes.astype(np.int64) - UNSEEN_LEVEL)


@dataclass(frozen=True)
class Rarities:
    """How rare a level is, in decades. The common levels are listed, and the others of a column share one figure."""

    keys: np.ndarray  # (k,): sorted `level_keys`, with at least one for each column
    listed: np.ndarray  # (k,)
    others: np.ndarray  # (c,)

    def __call__(self, levels: np.ndarray) -> np.ndarray:
        return self.of(np.arange(len(self.others)), levels)

    @functools.cached_property
    def _by_code(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A flat table of the surprises by code, with the start and the last place of each column in it."""
        columns, places = np.divmod(self.keys, CODES_PER_COLUMN)
        lasts = np.zeros(len(self.others), np.int64)
        np.maximum.at(lasts, columns, places + 1)
        starts = np.cumsum(lasts + 1) - (lasts + 1)
        surprises = np.repeat(self.others, lasts + 1)
        surprises[starts[columns] + places] = self.listed
        return surprises, starts, lasts

    def of(self, columns: np.ndarray | int, codes: np.ndarray) -> np.ndarray:
        surprises, starts, lasts = self._by_code
        return surprises[starts[columns] + np.minimum(codes - UNSEEN_LEVEL, lasts[columns])]


@dataclass(frozen=True)
class RarestValue(View):
    kind = "rarest_value"

    tails: Tails
    rarities: Rarities

    @classmethod
    def fit(cls, training: ViewRows) -> Self:
        p = training.squashed.shape[1]
        return cls(
            fit_tails(training.squashed, training.rows.copies, training.attention[:p]),
            fit_rarities(training.rows, training.held_out, training.attention[p:]),
        )

    def _by_feature(self, squashed: np.ndarray, levels: np.ndarray) -> np.ndarray:
        if not levels.shape[1]:
            return self.tails(squashed)
        return np.hstack([self.tails(squashed), self.rarities(levels)])

    def scores(self, squashed: np.ndarray, levels: np.ndarray) -> np.ndarray:
        return self._by_feature(squashed, levels).max(axis=1, initial=0)

    def surprises_by_feature(self, squashed: np.ndarray, levels: np.ndarray, scale: Scale) -> np.ndarray:
        return scale(self._by_feature(squashed, levels))

    def onnx(self, squashed: Value | None, features: GraphFeatures) -> Value:
        by_feature = [features.zeros]
        if squashed is not None and features.x is not None:
            by_feature.append(self.tails.onnx(squashed, features.x.then("IsNaN")))
        for column, codes in enumerate(features.levels):
            by_feature.append(codes.look_up(self.rarities.of(column, features.every_code(column))))
        return beside(by_feature).across("Max")

    def stored(self) -> Json:
        tails = self.tails
        rarities = self.rarities
        return {
            "tails": {"slopes": tails.slopes, "intercepts": tails.intercepts, "nulls": tails.nulls},
            "rarities": {"keys": rarities.keys, "listed": rarities.listed, "others": rarities.others},
        }

    @classmethod
    def restored(cls, stored: Json) -> Self:
        tails = stored["tails"]
        rarities = stored["rarities"]
        return cls(
            Tails(tails["slopes"], tails["intercepts"], tails["nulls"]),
            Rarities(rarities["keys"], rarities["listed"], rarities["others"]),
        )


def _surprise(count: np.ndarray | float, total: float) -> np.ndarray:
    """Computes -log10 of a share. A count below five is not kept: it is taken as one."""
    return -np.log10(np.where(np.less(count, FEWEST), 1, count) / max(total, 1))


def fit_tails(squashed: np.ndarray, copies: np.ndarray, attention: np.ndarray) -> Tails:
    """Fits both tails of each number. Its `attention` divides a value's share; with none, nothing surprises."""
    slopes = np.zeros((2, squashed.shape[1]))
    intercepts = np.zeros((2, squashed.shape[1]))
    null_surprises = np.zeros(squashed.shape[1])
    varying = varies(squashed, copies)
    for column in np.flatnonzero(attention):
        bonus = np.log10(attention[column])
        null_surprises[column] = _surprise(copies @ np.isnan(squashed[:, column]), copies.sum()) + bonus
        values = sorted_values(squashed[:, column], copies)
        if varying[column]:
            low_slope, low_intercept = _upper_tail(-values[::-1])
            high_slope, high_intercept = _upper_tail(values)
            slopes[:, column] = -low_slope, high_slope
            intercepts[:, column] = low_intercept + bonus, high_intercept + bonus
        elif len(values) >= FEWEST:
            slopes[:, column] = -CONSTANT_SLOPE, CONSTANT_SLOPE
        else:  # all but empty: it is a value that surprises
            intercepts[:, column] = _surprise(0, copies.sum())
    return Tails(slopes, intercepts, null_surprises)


def _upper_tail(rising: np.ndarray) -> tuple[float, float]:
    """Fits the slope and intercept of the surprise, as if the tail were exponential."""
    count = len(rising)
    edge_rows = max(FEWEST, round(EDGE_SHARE * count))
    edge = rising[-edge_rows:].mean()
    inner = rising[-max(3 * edge_rows, round(INNER_SHARE * count)) :].mean()
    edge_surprise, inner_surprise = _surprise(count - np.searchsorted(rising, [edge - 1e-9, inner - 1e-9]), count)
    spread = rising.std()
    if edge_surprise > inner_surprise:
        decade = max((edge - inner) / (edge_surprise - inner_surprise), SHORTEST_DECADE * spread)
    else:  # the top values are tied, so the line comes from the centre
        decade = max(edge / max(edge_surprise, 1), spread)
    decade = max(decade, 1e-9)
    return 1 / decade, edge_surprise - edge / decade


def fit_rarities(training: Rows, held_out: Rows, attention: np.ndarray) -> Rarities:
    """Rates a level by the share of rows whose level is no commoner, and an unseen one by the held-out rows."""
    unseen = _surprise(held_out.copies @ (held_out.levels == UNSEEN_LEVEL), held_out.copies.sum())
    keys = [np.empty(0, np.int64)]
    listed = [np.empty(0)]
    others = np.zeros(len(attention))
    total = training.copies.sum()
    for column, weight in enumerate(attention):
        codes, counts = common_levels(training.levels[:, column], training.copies)
        unlisted = total - counts.sum()
        no_commoner = unlisted + (counts[:, None] >= counts) @ counts
        surprises = np.append(_surprise(no_commoner, total), unseen[column])
        keys.append(level_keys(column, np.append(codes, UNSEEN_LEVEL)))
        if weight:
            listed.append(surprises + np.log10(weight))
            others[column] = _surprise(unlisted, total) + np.log10(weight)
        else:
            listed.append(np.zeros(len(surprises)))
    order = np.argsort(np.concatenate(keys))
    return Rarities(np.concatenate(keys)[order], np.concatenate(listed)[order], others)
