"""The ratio or the difference of two numbers, which trees can only approach by many splits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from brood_spark.core.records import Json
from brood_spark.encoders.column import LARGEST, Column, TrainingRows
from brood_spark.inputs.graph_values import GraphFeatures, Value
from brood_spark.tables.schema import Features


@dataclass(frozen=True)
class Arithmetic(Column):
    """One number less another, or divided by it. A division by 0 gives a null."""

    kind = "arithmetic"
    is_searched = True

    first: int  # a place among the numeric features; SHAP values count toward it
    operator: Literal["-", "/"]
    second: int

    @classmethod
    def derive(cls, training: TrainingRows) -> Sequence[Column]:
        from brood_spark.encoders.arithmetic_search import helpful_arithmetic  # scoring does without its imports

        return helpful_arithmetic(training, cls)

    def values(self, features: Features, folds: np.ndarray | None) -> np.ndarray:
        first = features.x[:, self.first]
        second = features.x[:, self.second]
        with np.errstate(over="ignore"):
            result = first - second if self.operator == "-" else first / np.where(second == 0, np.nan, second)
        return np.minimum(np.maximum(result, -LARGEST), LARGEST)

    def feature(self, numeric_count: int) -> int:
        return self.first

    def onnx(self, features: GraphFeatures) -> Value:
        first = features.number(self.first)
        second = features.number(self.second)
        result = first - second if self.operator == "-" else first / second.equals(0).choose(np.nan, second)
        return result.clip(-LARGEST, LARGEST)

    def stored(self) -> Json:
        return {"name": self.name, "first": self.first, "operator": self.operator, "second": self.second}

    @classmethod
    def restored(cls, stored: Json) -> Self:
        return cls(stored["name"], stored["first"], stored["operator"], stored["second"])
