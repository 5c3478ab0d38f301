"""Sampler stages. Their Params are the settings of the same names."""

from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

from pyspark.ml import Transformer
from pyspark.ml.param import Param, Params
from pyspark.ml.param.shared import HasFeaturesCol, HasInputCols, HasLabelCol
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable
from pyspark.sql import DataFrame

from brood_spark.api import functions as api
from brood_spark.core.settings.loading import FIELDS
from brood_spark.errors import InputError, nearest
from brood_spark.ml.vectors import reassembled, through_columns
from brood_spark.tables.source import require

S = TypeVar("S", bound=type["Sampler"])


def _plain(value: Any) -> Any:
    """Converts NumPy values to Python's, because Params are saved as JSON."""
    return value.tolist() if hasattr(value, "tolist") else value


def _takes(*keys: str) -> Callable[[S], S]:
    """Returns a class decorator that adds a Param, a getter and a setter for each setting."""

    def decorate(stage: S) -> S:
        for key in keys:
            name = key.rpartition(".")[2]
            title = name.title().replace("_", "")
            setattr(stage, name, Param(Params._dummy(), name, FIELDS[key].metadata["description"], _plain))
            setattr(stage, f"get{title}", lambda self, name=name: self.getOrDefault(name))
            setattr(stage, f"set{title}", lambda self, value, name=name: self._set(**{name: value}))
        stage._keys = (*stage._keys, *keys)
        return stage

    return decorate


@_takes("seed", "positive", "id", "features.categorical", "engine.cell_rows")
class Sampler(Transformer, HasFeaturesCol, HasInputCols, HasLabelCol, DefaultParamsReadable, DefaultParamsWritable):
    """Adds or drops rows, and adds `_origin`, `_parent`, `_class`, `_target` and `_weight`.

    In a Pipeline, a sampler would run at prediction too. Wrap it in ResampledClassifier instead.

    Parameters
    ----------
    featuresCol : str, default="features"
        A Vector or array column.
    inputCols : list of str, optional
        The feature columns, in place of `featuresCol`. A Vector that was assembled from them is kept in step.
    labelCol : str, default="label"
    seed, positive, id, categorical, cell_rows
        The settings of these names. Each stage adds its method's own: see `explainParams()`.

    Examples
    --------
    >>> rows = spark.createDataFrame([(float(x), int(x > 7)) for x in range(10)], "x double, label int")
    >>> SMOTE(inputCols=["x"], ratio=1).transform(rows).count()
    16
    """

    _method: ClassVar[str]
    _keys: ClassVar[tuple[str, ...]] = ()

    def __init__(self, **params: Any) -> None:
        super().__init__()
        defaults = {
            key: dict[str, int]() if FIELDS[key].default_factory is dict else FIELDS[key].default for key in self._keys
        }
        self._setDefault(**{key.rpartition(".")[2]: value for key, value in defaults.items()})
        self.setParams(**params)

    def setParams(self, **params: Any) -> "Sampler":
        known = [param.name for param in self.params]
        for name in params.keys() - known:
            raise InputError(f"{type(self).__name__} has no Param {name!r}. {nearest(name, known)}")
        return self._set(**params)

    def setFeaturesCol(self, value: str) -> "Sampler":
        return self._set(featuresCol=value)

    def setInputCols(self, value: list[str]) -> "Sampler":
        return self._set(inputCols=value)

    def setLabelCol(self, value: str) -> "Sampler":
        return self._set(labelCol=value)

    def method(self) -> str:
        return self._method

    def chosen_settings(self) -> dict[str, Any]:
        """Returns the Params' values, by their settings' full names."""
        return {key: self.getOrDefault(key.rpartition(".")[2]) for key in self._keys}

    def _transform(self, dataset: DataFrame) -> DataFrame:
        settings = self.chosen_settings()
        label = self.getLabelCol()

        def resample(frame: DataFrame, features: list[str], categorical: list[str]) -> DataFrame:
            floats = [name for name, kind in frame.dtypes if kind in ("float", "double")]
            used = {label, *features, *categorical}
            columns: dict[str, Any] = {
                "exclude": [name for name in frame.columns if name not in used],
                "features.categorical": categorical,
                # Floats that were chosen as features stay so, even if they look like row numbers.
                "features.numeric": [name for name in floats if name in features and name not in categorical],
            }
            return api.resample(frame, label, self.method(), **settings | columns)

        if not self.isSet(self.inputCols):
            require(dataset.columns, [self.getFeaturesCol()], "featuresCol")
            return through_columns(dataset, self.getFeaturesCol(), resample)
        require(dataset.columns, self.getInputCols(), "inputCols")
        result = resample(dataset, self.getInputCols(), settings["features.categorical"])
        return reassembled(result, self.getInputCols())


@_takes("oversample.ratio", "oversample.counts")
class ClassWeights(Sampler):
    """Adds no rows: raises the smaller classes' `_weight`."""

    _method = "weights"


@_takes("oversample.ratio", "oversample.counts")
class RandomOverSampler(Sampler):
    """Adds random copies of the smaller classes' rows."""

    _method = "random"


@_takes("oversample.ratio", "oversample.counts", "oversample.shrinkage")
class ROSE(Sampler):
    """Adds copies of the smaller classes' rows with Gaussian noise."""

    _method = "rose"


@_takes("oversample.ratio", "oversample.counts", "oversample.k")
class SMOTE(Sampler):
    """Adds points between a seed row and one of its `k` nearest neighbours."""

    _method = "smote"


class ADASYN(SMOTE):
    """Runs SMOTE, with more rows from the seed rows that other classes surround."""

    _method = "adasyn"


@_takes("oversample.danger_k", "oversample.borderline")
class BorderlineSMOTE(SMOTE):
    """Runs SMOTE only from the seed rows on the border between classes."""

    _method = "borderline_smote"


@_takes("oversample.clusters", "oversample.cluster_share", "oversample.density_exponent")
class KMeansSMOTE(SMOTE):
    """Runs SMOTE within the k-means clusters that a class dominates, with more rows for the sparser ones."""

    _method = "kmeans_smote"


class DistanceSMOTE(SMOTE):
    """Adds the mean of a seed's neighbours, weighted by their closeness to the class's median."""

    _method = "distance_smote"


@_takes("oversample.dirichlet", "oversample.m")
class DirichletSMOTE(SMOTE):
    """As DistanceSMOTE, with weights drawn from a Dirichlet distribution."""

    _method = "dirichlet_smote"


@_takes("oversample.a", "oversample.customers")
class FCRPSMOTE(SMOTE):
    """As DistanceSMOTE, with weights from a finite Chinese restaurant process."""

    _method = "fcrp_smote"


@_takes("oversample.prior", "oversample.components")
class BGMMSMOTE(SMOTE):
    """Adds means of neighbours, weighted by their share in the median's component of a Bayesian Gaussian mixture."""

    _method = "bgmm_smote"


@_takes("undersample.ratio", "undersample.counts")
class RandomUnderSampler(Sampler):
    """Keeps a random draw from the larger classes. It raises a classifier's probabilities of the smallest."""

    _method = "undersample"


@_takes("undersample.ratio", "undersample.counts")
class HardNegatives(Sampler):
    """Keeps a draw from the larger classes that favours the rows which a pilot model scores as rare."""

    _method = "hard_negatives"


@_takes("undersample.ratio", "undersample.counts", "undersample.folds")
class InstanceHardnessThreshold(Sampler):
    """Keeps the rows of the larger classes that a pilot model, out of fold, is surest of."""

    _method = "instance_hardness"


@_takes(*(f"undersample.{name}" for name in ("ratio", "counts", "k", "version", "shortlist_k")))
class NearMiss(Sampler):
    """Keeps rows by their mean distance to `k` rows of the smallest class."""

    _method = "near_miss"


@_takes("undersample.classes")
class TomekLinks(Sampler):
    """Drops the rows that form a pair of mutual nearest neighbours with a row of another class."""

    _method = "tomek"


@_takes("undersample.classes", "undersample.k", "undersample.vote")
class EditedNearestNeighbours(Sampler):
    """Keeps the rows whose `k` nearest rows share their class."""

    _method = "enn"


@_takes("undersample.rounds")
class RepeatedEditedNearestNeighbours(EditedNearestNeighbours):
    """Runs edited nearest neighbours until it drops no more rows."""

    _method = "repeated_enn"


class AllKNN(EditedNearestNeighbours):
    """Runs edited nearest neighbours with 1, 2, … `k` neighbours."""

    _method = "all_knn"


@_takes("undersample.classes", "undersample.k", "undersample.threshold")
class NeighbourhoodCleaningRule(Sampler):
    """Runs edited nearest neighbours by vote, and also drops the neighbours of misclassified rare rows."""

    _method = "ncr"


@_takes(*(key for key in FIELDS if key.startswith("brood.")), "oversample.ratio")
class BROOD(Sampler):
    """Adds samples on the edge of the data. Their label is null, and `_target` holds what to train toward."""

    oversampler: Param[str] = Param(Params._dummy(), "oversampler", "A method that runs first at `ratio`, such as rose")

    def method(self) -> str:
        first = self.isSet(self.oversampler) and self.getOrDefault(self.oversampler)
        return f"{first}+brood" if first else "brood"


class Chain(Sampler):
    """Runs any method or chain, by its name.

    Parameters
    ----------
    steps : str
        Such as "smote+enn" or "undersample+smote+brood".
    settings : dict
        The steps' settings by their full names, such as {"oversample.ratio": 0.5}.
    """

    steps: Param[str] = Param(Params._dummy(), "steps", "Methods joined by +")
    settings: Param[dict[str, Any]] = Param(Params._dummy(), "settings", "The steps' settings, by their full names")

    def __init__(self, steps: str = "none", **params: Any) -> None:
        super().__init__(steps=steps, **{"settings": {}} | params)

    def method(self) -> str:
        return self.getOrDefault(self.steps)

    def chosen_settings(self) -> dict[str, Any]:
        return super().chosen_settings() | self.getOrDefault(self.settings)
