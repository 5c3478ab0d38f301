"""The guard as a scikit-learn estimator."""

import numbers
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from brood_spark.core.blocks import Blocks
from brood_spark.core.hashing import mix, unit
from brood_spark.core.labels import positive_class
from brood_spark.core.rows import Rows
from brood_spark.errors import InputError
from brood_spark.guard.fitting import fit_detector
from brood_spark.inputs.holdout import Holdout
from brood_spark.sklearn.base import RandomState
from brood_spark.sklearn.inputs import Inputs, checked, seed_of
from brood_spark.tables.schema import Features


class Guard(BaseEstimator):
    """Tells how unlike the training rows a row is: extreme values, odd combinations, unseen levels and new nulls.

    It takes arrays and frames, with nulls. In a frame, text, categories and booleans are categoricals, and dates are
    ignored. The methods are those of scikit-learn's outlier detectors, but they are for new rows: fewer than `rate`
    of the rows that it learned from are novel.

    Parameters
    ----------
    rate : float, default=0.005
        The share of ordinary rows to call novel, as `guard.rate`. Above 0, and at most 0.5.
    validation_fraction : float, default=0.25
        The share of the rows that is held out to set the scale.
    shuffle : bool, default=True
        Holds out rows at random. If false it holds out the last rows, so that in a table in time order a column that
        grows with time is found and left out.
    pos_label : object, optional
        Rows with this value in `y` are not ordinary, and are not learned from. By default it is 1, true or yes where
        `y` is such a pair, and else the rarer value; with more classes, all but the largest. Without `y`, all rows
        are ordinary.
    random_state : int, RandomState or None, default=0
        Seeds the held-out rows and the mixtures.

    Attributes
    ----------
    guard_ : brood_spark.guard.detector.NoveltyDetector
        What `train` stores in a model.
    offset_ : float
        `score_samples` is below this for a novel row: log10 of `rate`.
    left_out_ : list
        The columns that made the held-out rows novel, by name or by place.
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from brood_spark.sklearn.guard import Guard
    >>> random = np.random.default_rng(0)
    >>> rows = pd.DataFrame({"amount": random.lognormal(3, 0.5, 2000), "age": random.uniform(18, 80, 2000)})
    >>> guard = Guard().fit(rows)
    >>> later = pd.DataFrame({"amount": [20.0, 50_000.0], "age": [40.0, 40.0]})
    >>> guard.predict(later).tolist()
    [1, -1]
    >>> guard.novel_columns(later)
    [[], ['amount']]
    """

    def __init__(
        self,
        rate: float = 0.005,
        *,
        validation_fraction: float = 0.25,
        shuffle: bool = True,
        pos_label: object = None,
        random_state: RandomState = 0,
    ) -> None:
        self.rate = rate
        self.validation_fraction = validation_fraction
        self.shuffle = shuffle
        self.pos_label = pos_label
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learns what the ordinary rows look like."""
        for name, most in (("rate", 0.5), ("validation_fraction", 0.9)):
            share = getattr(self, name)
            if not isinstance(share, numbers.Real) or not 0 < float(share) <= most:
                raise InputError(f"{name} must be a number above 0 and at most {most}, not {share!r}.")
        table = checked(self, X)
        if not len(table):
            raise InputError("X has no rows.")
        positive = np.zeros(len(table), bool)
        if y is not None:
            check_consistent_length(table, y)
            positive = self._positives(column_or_1d(y))
        seed = seed_of(self.random_state)
        draws = unit(mix(seed, np.arange(len(table)))) if self.shuffle else np.linspace(1, 0, len(table))
        held_out = draws <= self.validation_fraction

        self.inputs_ = Inputs.of(table[~held_out])
        rows = self.inputs_.rows(table, positive)
        holdout = Holdout.of_part(lambda block: held_out[block.source])
        level_counts = [len(levels) for levels in self.inputs_.schema.levels]
        self.guard_, _ = fit_detector(rows, holdout, lambda block: ~holdout.holds(block), level_counts, self.rate, seed)
        self.offset_ = -self.guard_.cut
        self.left_out_ = [self._column(feature) for feature in self.guard_.left_out]
        return self

    def novelty(self, X: ArrayLike) -> np.ndarray:
        """Computes -log10 of the share of ordinary rows that look at least as strange: 2 is one in a hundred."""
        novelties = self._rows(X).map(lambda block: self.guard_.novelty(Features.of(block)))
        return np.concatenate([np.empty(0), *novelties.collect()])

    def novel_columns(self, X: ArrayLike) -> list[list[str | int]]:
        """Lists up to three columns that make each row novel, the strongest first; none if it is not novel."""
        named: list[list[str | int]] = []
        for block in self._rows(X).collect():
            values = Features.of(block)
            features = self.guard_.novel_columns(values, self.guard_.novelty(values) > self.guard_.cut)
            named += [[self._column(feature) for feature in row if feature >= 0] for row in features.tolist()]
        return named

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """Returns the negative of `novelty`: lower is stranger, as for scikit-learn's detectors."""
        return -self.novelty(X)

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Returns a score that is negative for a novel row."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Returns -1 for a novel row, and 1 for an ordinary one."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def _positives(self, y: np.ndarray) -> np.ndarray:
        """Flags the rows that are not ordinary."""
        numbers, classes = pd.factorize(y, sort=True)
        if len(classes) < 2:
            return np.zeros(len(y), bool)
        counts = np.bincount(numbers[numbers >= 0])
        positive = positive_class(classes.tolist(), counts, self.pos_label, "pos_label")
        return (numbers != counts.argmax()) & (numbers >= 0) if positive is None else numbers == positive

    def _rows(self, X: ArrayLike) -> Blocks[Rows]:
        check_is_fitted(self)
        table = checked(self, X, reset=False)
        return self.inputs_.rows(table, np.zeros(len(table)))

    def _column(self, feature: int) -> str | int:
        place = int(self.inputs_.schema.names[feature])
        return str(self.feature_names_in_[place]) if hasattr(self, "feature_names_in_") else place

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
