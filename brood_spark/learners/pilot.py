"""The pilot models behind `hard_negatives` and `instance_hardness`: a few trees that score rows out of fold."""

from dataclasses import dataclass

import numpy as np
import xgboost as xgb

from brood_spark.core.hashing import mix
from brood_spark.core.rows import Rows
from brood_spark.core.settings import Settings, steps_of
from brood_spark.core.survey import lowest, sample_rows
from brood_spark.core.threads import in_threads
from brood_spark.encoders.encoder import Encoder
from brood_spark.sampling.table import Table
from brood_spark.sampling.undersample import Pilot

TREES = 30
PARAMETERS = {"max_depth": 4, "learning_rate": 0.3, "n_jobs": 1, "base_score": 0.5}
SUSPICION_FOLDS = 2
LEAST_CLASS_ROWS = 512  # in the sample, however many classes share it


@dataclass(frozen=True)
class _OutOfFold:
    """A classifier that scores no row with trees that saw it."""

    encoder: Encoder
    boosters: tuple[xgb.Booster, ...]  # for the rows of each fold, the one that was fitted to the others
    classes: int

    @staticmethod
    def of(table: Table, encoder: Encoder, targets: np.ndarray, folds: int) -> "_OutOfFold":
        """Fits trees to a bounded sample in which all targets weigh the same.

        `targets` (the table's classes,) gives each label the class that the trees learn for it.
        """
        classes = max(int(targets.max()) + 1, 2)
        size = max(2 * sample_rows(len(encoder.matrix_types())) // classes, LEAST_CLASS_ROWS)

        def drawn(rows: Rows) -> Rows:
            by_class = (rows[targets[rows.label] == target] for target in reversed(range(classes)))
            return Rows.concat(lowest(members, Rows.identity, size) for members in by_class)

        rows = table.rows.map(drawn).reduce(lambda a, b: drawn(Rows.concat([a, b])))
        target = targets[rows.label]
        sizes = np.maximum(np.bincount(target, minlength=classes), 1)
        weights = sizes[0] / sizes[target]
        matrix = encoder.matrix(rows, training=True)
        kinds = encoder.matrix_types()
        objective = (
            {"objective": "binary:logistic"} if classes == 2 else {"objective": "multi:softprob", "num_class": classes}
        )

        def fitted(unseen: int) -> xgb.Booster:
            seen = weights * (_folds_of(rows, folds) != unseen)
            data = xgb.DMatrix(matrix, target, weight=seen, feature_types=kinds, enable_categorical=True)
            with xgb.config_context(verbosity=0):
                return xgb.train({**PARAMETERS, **objective}, data, TREES)

        return _OutOfFold(encoder, tuple(in_threads(fitted, range(folds))), classes)

    def probabilities(self, rows: Rows, targets: np.ndarray) -> np.ndarray:
        """Returns each row's probability of the class that `targets` (n,) names for it."""
        probabilities = np.empty(len(rows))
        matrix = self.encoder.matrix(rows, training=True)
        folds = _folds_of(rows, len(self.boosters))
        for fold in np.unique(folds):
            members = np.flatnonzero(folds == fold)
            predicted = self.boosters[fold].inplace_predict(matrix[members]).astype(float)
            by_class = np.column_stack([1 - predicted, predicted]) if self.classes == 2 else predicted
            probabilities[members] = by_class[np.arange(len(members)), targets[members]]
        return probabilities


@dataclass(frozen=True)
class _Pilot:
    """Holds the models that a chain's steps need, and None for the other."""

    of_smallest: _OutOfFold | None
    of_every_class: _OutOfFold | None

    def __call__(self, rows: Rows) -> np.ndarray:
        assert self.of_smallest is not None
        return self.of_smallest.probabilities(rows, np.ones(len(rows), np.int64))

    def confidence(self, rows: Rows) -> np.ndarray:
        assert self.of_every_class is not None
        return self.of_every_class.probabilities(rows, rows.label)


def pilot_scores(table: Table, encoder: Encoder, settings: Settings) -> Pilot | None:
    """Fits what `resample` takes as its `pilot`. Returns None for a method that needs none."""
    steps = steps_of(settings.method)
    labels = np.arange(len(table.classes))
    of_smallest = of_every_class = None
    if "hard_negatives" in steps:
        of_smallest = _OutOfFold.of(table, encoder, (labels == table.smallest).astype(np.int64), SUSPICION_FOLDS)
    if "instance_hardness" in steps:
        of_every_class = _OutOfFold.of(table, encoder, labels, settings.undersample.folds)
    return _Pilot(of_smallest, of_every_class) if of_smallest or of_every_class else None


def unfitted_classifier() -> xgb.XGBClassifier:
    """Returns a scikit-learn classifier with the pilot's parameters."""
    return xgb.XGBClassifier(n_estimators=TREES, **PARAMETERS)


def _folds_of(rows: Rows, folds: int) -> np.ndarray:
    """Assigns folds by the features alone, so that equal rows cannot tell each other their labels."""
    return mix(rows.content, folds) % folds
