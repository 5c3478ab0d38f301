"""What every learner and every fitted predictor offers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.records import Json
from brood_spark.encoders.encoder import Encoder
from brood_spark.inputs.graph_values import Value
from brood_spark.learners.constraints import Constraints
from brood_spark.learners.examples import Examples

if TYPE_CHECKING:
    from brood_spark.sampling.table import Table


class Predictor(ABC):
    """A fitted learner, which turns an encoder's matrix into log-odds."""

    @abstractmethod
    def margins(self, matrix: np.ndarray) -> np.ndarray:
        """Computes the log-odds of each row, (n,)."""

    def margins_of_one(self, matrix: np.ndarray) -> np.ndarray:
        """Computes the same for a single row, where a quicker way exists."""
        return self.margins(matrix)


class StoredPredictor(Predictor):
    """A predictor that can be part of a stored model."""

    kind: ClassVar[str]  # its name in a stored model

    @abstractmethod
    def contributions(self, matrix: np.ndarray) -> np.ndarray:
        """Computes exact SHAP values, (n, columns + 1), with the base value last."""

    def contributions_of_one(self, matrix: np.ndarray) -> np.ndarray:
        """Computes the same for a single row, where a quicker way exists."""
        return self.contributions(matrix)

    @abstractmethod
    def onnx(self, matrix: Value) -> Value:
        """Computes the log-odds in a graph, (n, 1)."""

    @abstractmethod
    def stored(self) -> Json:
        """Returns the stored form. A value of type `StoredFile` becomes a file of its own."""

    @classmethod
    @abstractmethod
    def restored(cls, stored: Json, columns: int) -> Self:
        """Rebuilds the predictor of a matrix with this many columns. Damage raises a ValueError or a KeyError."""


class WorkerRows(NamedTuple):
    """The rows that one worker trained on."""

    real: int
    oversampled: int
    brood: int


@dataclass(frozen=True)
class Task:
    """What a learner is fitted to."""

    examples: Blocks[Examples]  # the training rows, and the validation rows if the learner stops early
    rows: int  # how many are for training
    table: "Table"  # the real training rows, before any resampling
    encoder: Encoder
    constraints: Constraints
    seed: int
    start: float  # the probability that boosting starts from
    inflation: float  # the factor by which resampling or class weights raised the positive odds
    draw_shift: float  # added to the log-odds, it undoes a random undersampling
    calibrate: bool  # whether validation rows may set the shift instead
    workers: int = 1
    threads: int | None = None  # of a worker; None is its task's share
    deadline: float | None = None  # by `time.time`; no round but the first starts after it


class Fit(NamedTuple):
    predictor: Predictor
    shift: float  # added to the predictor's log-odds
    learner: "Learner"  # with what the validation rows chose, such as the rounds, for a fit without any
    workers: tuple[WorkerRows, ...] = ()


@dataclass(frozen=True)
class Conditions:
    """What a learner may adapt to when `auto` sets it up."""

    rows: int
    features: int
    constraints: Constraints
    xgboost: Mapping[str, Any] = field(default_factory=dict)  # the user's settings, which win


class Learner(ABC):
    """A way to fit a predictor, with its parameters as fields."""

    takes_categoricals: ClassVar[bool] = False  # else it gets their weights of evidence
    stops_early: ClassVar[bool] = False  # whether it gets validation rows

    @abstractmethod
    def fit(self, task: Task) -> Fit: ...


class AutoLearner(Learner):
    """A learner that `auto` can try. A subclass is listed in `registry.py`."""

    name: ClassVar[str]
    predictor: ClassVar[type[StoredPredictor]]

    @classmethod
    def for_auto(cls, conditions: Conditions, **parameters: Any) -> Self | None:
        """Sets the learner up with one recipe's parameters. Returns None if it cannot run under these conditions."""
        return cls(**parameters)

    def describe(self) -> str:
        """Names the learner and its main parameters, for the report."""
        return self.name

    def settled(self, fitted: Sequence[Self], longer: float) -> Self:
        """Combines what several folds chose, for a fit without validation rows that has `longer` times their rows."""
        return self


def settled_rounds(fitted: Sequence[int], longer: float, most: int) -> int:
    """Scales the folds' mean rounds by `longer`, up to the most that they were allowed."""
    return min(round(longer * float(np.mean(fitted))), most)
