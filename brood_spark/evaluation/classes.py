"""The metrics of a model of many classes: each class's against the rest, their means, and the confusion matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.settings.fields import Label
from brood_spark.evaluation.metrics import Scored, measure
from brood_spark.model.pipeline import Pipeline, Prediction


class ClassScores(NamedTuple):
    actual: np.ndarray  # (n,): class numbers
    predicted: np.ndarray
    probabilities: np.ndarray  # (n, classes)
    weights: np.ndarray

    @staticmethod
    def of(model: Pipeline, prediction: Prediction, actual: np.ndarray, weights: np.ndarray) -> "ClassScores | None":
        """Takes the rows whose `actual` class is not -1. Returns None for a model of two classes."""
        if prediction.by_class is None:
            return None
        _, predicted = model.decide(prediction, None)
        return ClassScores(*(array[actual >= 0] for array in (actual, predicted, prediction.by_class, weights)))


@dataclass(frozen=True)
class OneClass:
    rows: float
    ap: float
    roc_auc: float
    precision: float
    recall: float


@dataclass(frozen=True)
class ClassMetrics:
    classes: dict[str, OneClass]
    mean_ap: float  # over the classes that have rows
    mean_roc_auc: float
    log_loss: float
    accuracy: float
    confusion: np.ndarray  # by actual class, then by predicted class

    @staticmethod
    def of(scores: Blocks[ClassScores | None], labels: Sequence[Label]) -> "ClassMetrics":
        """Measures the scores of a model of many classes, whose `labels` these are."""
        blocks = scores.flat_map(lambda block: [block] if block else [])
        count = len(labels)

        def sums(block: ClassScores) -> np.ndarray:
            of_actual = block.probabilities[np.arange(len(block.actual)), block.actual]
            cells = np.bincount(block.actual * count + block.predicted, block.weights, count * count)
            return np.append(cells, -block.weights @ np.log(np.maximum(of_actual, 1e-15)))

        *cells, loss = blocks.map(sums).reduce(np.add)
        confusion = np.reshape(cells, (count, count))

        def of_class(number: int) -> OneClass:
            against_rest = blocks.map(
                lambda block: Scored(block.actual == number, block.probabilities[:, number], block.weights)
            )
            metrics = measure(against_rest).metrics
            right = confusion[number, number]
            rows = confusion[number].sum()
            precision = right / (confusion[:, number].sum() or np.inf)
            return OneClass(rows, metrics.ap, metrics.roc_auc, precision, right / (rows or np.nan))

        each = list(map(of_class, range(count)))
        present = [one for one in each if one.rows]
        return ClassMetrics(
            classes=dict(zip(map(str, labels), each, strict=True)),
            mean_ap=float(np.mean([one.ap for one in present])),
            mean_roc_auc=float(np.mean([one.roc_auc for one in present])),
            log_loss=loss / confusion.sum(),
            accuracy=np.trace(confusion) / confusion.sum(),
            confusion=confusion,
        )
