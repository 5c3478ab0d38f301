"""Drop-in oversamplers. A class names its method; its further parameters are `oversample` settings."""

import dataclasses
import warnings
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from imblearn.over_sampling.base import BaseOverSampler
from imblearn.utils import check_target_type
from sklearn.utils import check_consistent_length, column_or_1d

from brood_spark.core.settings import Oversample, validated
from brood_spark.sampling.methods import resample
from brood_spark.sklearn.inputs import Inputs, checked, seed_of, stacked

_DEFAULT = Oversample()
_SETTINGS = {"k_neighbors": "k", "n_neighbors": "k", "m_neighbors": "danger_k", "variant": "dirichlet"}
_parameters = dataclasses.dataclass(eq=False, repr=False, kw_only=True)


@_parameters
class _Oversampler(BaseOverSampler):
    """`sampling_strategy` is imbalanced-learn's. With the same seed, the rows are those that Spark gives."""

    _method: ClassVar[str]
    sampling_strategy: Any = "auto"
    random_state: Any = None
    cell_rows: int | None = None

    def _check_X_y(self, X: Any, y: Any) -> tuple[Any, np.ndarray, bool]:
        flat = np.ndim(y) == 1  # it cannot be one-hot, so spare it a second search for its classes
        y, one_hot = (column_or_1d(y), False) if flat else check_target_type(y, indicate_one_vs_all=True)
        X = checked(self, X)
        check_consistent_length(X, y)
        return X, y, one_hot

    def _fit_resample(self, X: Any, y: np.ndarray) -> tuple[Any, np.ndarray]:
        (label, classes), inputs = pd.factorize(y, sort=True), Inputs.of(X)
        data = inputs.dataset(X, label, classes.tolist(), None)
        own = {name: value for name, value in self.get_params().items() if name not in _Oversampler.__annotations__}
        added = [self.sampling_strategy_.get(label, 0) for label in classes]
        settings = validated(
            {f"oversample.{_SETTINGS.get(name, name)}": value for name, value in own.items()},
            {"method": self._method, "seed": seed_of(self.random_state), "engine.cell_rows": self.cell_rows},
            {"oversample.counts": dict(zip(data.classes, (data.counts + added).tolist(), strict=True))},
        )
        made = resample(dataclasses.replace(data.prepared(data.rows, None)[1], sampled=False), settings)
        for note in made.notes if made.rows else ():
            warnings.warn(note, stacklevel=2)
        blocks = made.rows.collect() if made.rows else []
        parts = [inputs.restored(X, rows, keep_types=True) for rows in blocks]
        return stacked(X, parts), np.concatenate([y, *(classes[rows.label] for rows in blocks)])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.allow_nan = False, True
        return tags


@_parameters
class RandomOverSampler(_Oversampler):
    """Copies of seed rows."""

    _method = "random"


@_parameters
class ROSE(_Oversampler):
    """Seeds plus Gaussian noise of the class's rule-of-thumb widths."""

    _method = "rose"
    shrinkage: float = _DEFAULT.shrinkage


@_parameters
class SMOTE(_Oversampler):
    """Points between a seed and one of its neighbours."""

    _method = "smote"
    k_neighbors: int = _DEFAULT.k


@_parameters
class ADASYN(_Oversampler):
    """SMOTE, with more rows from the seeds that other classes surround."""

    _method = "adasyn"
    n_neighbors: int = _DEFAULT.k


@_parameters
class BorderlineSMOTE(SMOTE):
    """SMOTE from the seeds on the border alone."""

    _method = "borderline_smote"
    m_neighbors: int = _DEFAULT.danger_k


@_parameters
class DistanceSMOTE(SMOTE):
    """The mean of a seed's neighbours, weighted by their closeness to the class's median."""

    _method = "distance_smote"


@_parameters
class DirichletSMOTE(SMOTE):
    """As DistanceSMOTE, with weights drawn from a Dirichlet distribution."""

    _method = "dirichlet_smote"
    variant: str = _DEFAULT.dirichlet
    m: float = _DEFAULT.m


@_parameters
class FCRPSMOTE(SMOTE):
    """As DistanceSMOTE, with weights from a finite Chinese restaurant process."""

    _method = "fcrp_smote"
    a: float = _DEFAULT.a
    customers: int = _DEFAULT.customers


@_parameters
class BGMMSMOTE(SMOTE):
    """Neighbours weighted by their share in the median's component of a Bayesian Gaussian mixture."""

    _method = "bgmm_smote"
    prior: str = _DEFAULT.prior
    components: int = _DEFAULT.components
