"""The fitted learners, and their weighted sum in log-odds."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import xgboost as xgb
from scipy import special

from brood_spark.core.threads import thread_count
from brood_spark.encoders.encoder import Encoder
from brood_spark.learners.trees.nodes import Nodes
from brood_spark.learners.trees.shapley import TreeShap
from brood_spark.learners.trees.walk import Walk
from brood_spark.tables.schema import Features

LINEAR_REACH = 3.0  # a linear model's inputs are cut off here, so that it does not extrapolate without end


class Learner(Protocol):
    def margins(self, matrix: np.ndarray) -> np.ndarray:
        """(n,): log-odds."""


@dataclass(frozen=True)
class Trees:
    raw: bytes  # XGBoost's UBJSON

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return Trees, (self.raw,)

    @functools.cached_property
    def booster(self) -> xgb.Booster:
        return xgb.Booster({"nthread": thread_count()}, model_file=bytearray(self.raw))

    def margins(self, matrix: np.ndarray) -> np.ndarray:
        return tree_margins(self.booster, matrix)

    @functools.cached_property
    def _nodes(self) -> Nodes:
        return Nodes.of(self.booster)

    @functools.cached_property
    def walk(self) -> Walk:
        return Walk(self._nodes)

    @functools.cached_property
    def _shap(self) -> TreeShap:
        return TreeShap(self._nodes)

    def contributions(self, matrix: np.ndarray) -> np.ndarray:
        """(n, columns + 1): exact TreeSHAP values, and last the base value."""
        return self._shap.contributions(matrix)


def tree_margins(booster: xgb.Booster, matrix: np.ndarray) -> np.ndarray:
    if not len(matrix):
        return np.empty(0)
    return booster.inplace_predict(matrix, predict_type="margin", validate_features=False).astype(float)


@dataclass(frozen=True)
class Linear:
    """Logistic regression on asinh((x - centre) / scale), cut off at ±`LINEAR_REACH`. Arrays are (columns,)."""

    centre: np.ndarray
    scale: np.ndarray
    slopes: np.ndarray
    if_null: np.ndarray  # what a null adds, in place of its slope's term
    means: np.ndarray  # of each column's term over the training rows
    intercept: float

    def squashed(self, matrix: np.ndarray) -> np.ndarray:
        return np.arcsinh((matrix - self.centre) / self.scale).clip(-LINEAR_REACH, LINEAR_REACH)

    def terms(self, matrix: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(matrix), self.if_null, self.squashed(matrix) * self.slopes)

    def margins(self, matrix: np.ndarray) -> np.ndarray:
        return self.terms(matrix).sum(axis=1) + self.intercept

    def contributions(self, matrix: np.ndarray) -> np.ndarray:
        """As for trees. The terms add up, so each one's Shapley value is its distance from its mean."""
        return np.column_stack(
            [self.terms(matrix) - self.means, np.full(len(matrix), self.intercept + self.means.sum())]
        )


@dataclass(frozen=True)
class Member:
    encoder: Encoder
    learner: Learner
    shift: float = 0.0  # added to the margin, to undo resampling or class weights
    weight: float = 1.0


@dataclass(frozen=True)
class Ensemble:
    members: tuple[Member, ...]
    shift: float = 0.0
    in_log_odds: bool = True  # format 1 takes the weighted mean of probabilities instead

    def _matrices(self, features: Features) -> Iterator[tuple[Member, np.ndarray]]:
        """Members next to each other may share their encoder."""
        last = None
        for member in self.members:
            if member.encoder is not last:
                matrix = member.encoder.matrix_of(features)
                last = member.encoder
            yield member, matrix

    def margins(self, features: Features) -> np.ndarray:
        return self._summed(features, lambda learner, matrix: learner.margins(matrix))

    def margins_of_one(self, features: Features) -> np.ndarray:
        """The same for a single row. It is quicker from the second call on."""

        def walked(learner: Learner, matrix: np.ndarray) -> np.ndarray:
            return np.array([learner.walk.margin(matrix[0])]) if isinstance(learner, Trees) else learner.margins(matrix)

        return self._summed(features, walked)

    def _summed(self, features: Features, margins_of: Callable[[Learner, np.ndarray], np.ndarray]) -> np.ndarray:
        total = np.zeros(len(features.x))
        for member, matrix in self._matrices(features):
            margins = margins_of(member.learner, matrix) + member.shift
            total += member.weight * (margins if self.in_log_odds else special.expit(margins))
        return total + self.shift if self.in_log_odds else special.logit(np.minimum(total, 1))

    def contributions(self, features: Features) -> np.ndarray:
        """(n, p + c + 1): what each feature adds to the margin, and last the base value."""
        total = np.zeros((len(features.x), features.x.shape[1] + features.levels.shape[1] + 1))
        total[:, -1] = self.shift + sum(member.weight * member.shift for member in self.members)
        for member, matrix in self._matrices(features) if len(total) else ():
            assert isinstance(member.learner, Trees | Linear)
            found = member.weight * member.learner.contributions(matrix)
            for column, feature in enumerate([*member.encoder.matrix_features(), -1]):
                total[:, feature] += found[:, column]
        return total
