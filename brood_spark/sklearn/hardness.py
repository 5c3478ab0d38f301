"""The drop-in undersampler that keeps the rows which a classifier is surest of."""

from typing import Any, ClassVar

import numpy as np
from imblearn.under_sampling.base import BaseUnderSampler
from sklearn.base import clone, is_classifier
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from brood_spark.core.settings import Undersample
from brood_spark.encoders.fitting import encoded_table
from brood_spark.errors import InputError
from brood_spark.sampling.undersample import instance_hardness
from brood_spark.sklearn.base import Labelled, RandomState, keywords
from brood_spark.sklearn.inputs import Inputs
from brood_spark.sklearn.undersamplers import Undersampler, by_class, staying_rows


@keywords
class InstanceHardnessThreshold(Undersampler, BaseUnderSampler):
    """Keeps the rows to whose own class a classifier, out of fold, gives the highest probability.

    Parameters
    ----------
    estimator : classifier with `predict_proba`, optional
        It is cross-validated on all rows. The default is the pilot model: 30 small trees on a sample.
    cv : int, default=5
        The folds.
    n_jobs : int, optional
        How many folds of `estimator` are fitted at once.
    {common}

    Attributes
    ----------
    estimator_ : classifier
        Unfitted, with the parameters that were used.
    {fitted}

    Examples
    --------
    >>> X = [[x] for x in range(100)]
    >>> X_new, y_new = InstanceHardnessThreshold().fit_resample(X, [0] * 80 + [1] * 20)
    >>> y_new.count(0), y_new.count(1)
    (20, 20)
    """

    _settings: ClassVar = {"cv": "undersample.folds"}
    estimator: Any = None
    random_state: RandomState = None
    cv: int = Undersample().folds
    n_jobs: int | None = None

    def _indices(self, data: Labelled) -> np.ndarray:
        from brood_spark.learners import pilot  # XGBoost is slow to import, and no other sampler needs it

        settings = self._settings_with({"method": "instance_hardness"})
        sizes = data.by_number(self.sampling_strategy_, data.counts)
        if self.estimator is not None:
            return self._by_estimator(data, sizes, settings.seed)
        self.estimator_ = pilot.unfitted_classifier()
        dataset = Inputs.of(data.matrix).dataset(data.matrix, data.label, data.classes, None)
        encoder, table = encoded_table(dataset, dataset.rows, None)
        scores = pilot.pilot_scores(table, encoder, settings)
        assert scores is not None
        return by_class(data, staying_rows(table, instance_hardness(table, sizes, settings.seed, scores.confidence)))

    def _by_estimator(self, data: Labelled, sizes: np.ndarray, seed: int) -> np.ndarray:
        """Returns the rows that the caller's classifier is surest of. Ties are drawn at random."""
        if not (hasattr(self.estimator, "predict_proba") and is_classifier(self.estimator)):
            raise InputError(f"estimator takes a classifier with predict_proba, and got {self.estimator!r}.")
        self.estimator_ = clone(self.estimator)
        seeded = [name for name in self.estimator_.get_params() if name.rpartition("__")[2] == "random_state"]
        self.estimator_.set_params(**dict.fromkeys(seeded, seed))
        folds = StratifiedKFold(self.cv, shuffle=True, random_state=seed)
        y = np.array(data.classes)[data.label]  # the caller's labels, which `class_weight` may name
        by_label = cross_val_predict(
            self.estimator_, data.matrix, y, cv=folds, n_jobs=self.n_jobs, method="predict_proba"
        )
        confidence = by_label[np.arange(len(y)), data.label]
        order = np.lexsort((np.random.default_rng(seed).random(len(y)), -confidence))
        return np.concatenate([np.sort(order[data.label[order] == label][:size]) for label, size in enumerate(sizes)])
