"""What every view of the guard offers. A view gives each row one score, which is higher for a stranger row."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from brood_spark.core.records import Json
from brood_spark.core.rows import Rows
from brood_spark.guard.scale import Scale
from brood_spark.inputs.graph_values import GraphFeatures, Value


@dataclass(frozen=True)
class ViewRows:
    """The distinct rows of one class that a view is fitted to."""

    rows: Rows  # with their `copies`
    squashed: np.ndarray  # (n, p): their numbers, after the squash
    held_out: Rows  # rows that will set the scale; they show how common unseen levels are
    attention: np.ndarray  # (p + c,): 1 for a feature of mean importance, and 0 for one that is left out
    seed: int


class View(ABC):
    """A subclass is listed in `registry.py`. Its rows are squashed numbers (n, p) and level codes (n, c)."""

    kind: ClassVar[str]  # its name in a stored model

    @classmethod
    @abstractmethod
    def fit(cls, training: ViewRows) -> Self: ...

    @property
    def width(self) -> int:
        """The most values that scoring holds for one row, beyond its features."""
        return 0

    @abstractmethod
    def scores(self, squashed: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """Scores each row, (n,)."""

    @abstractmethod
    def surprises_by_feature(self, squashed: np.ndarray, levels: np.ndarray, scale: Scale) -> np.ndarray:
        """Tells how surprising each feature makes each row, (n, p + c), on this view's `scale`."""

    @abstractmethod
    def onnx(self, squashed: Value | None, features: GraphFeatures) -> Value:
        """Scores each row in a graph, (n, 1). `squashed` is 0 for a null, and None without numeric features."""

    @abstractmethod
    def stored(self) -> Json: ...

    @classmethod
    @abstractmethod
    def restored(cls, stored: Json) -> Self: ...
