"""Sampler stages. Their Params are the settings of the same names."""

from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

from pyspark.ml import Transformer
from pyspark.ml.param import Param, Params
from pyspark.ml.param.shared import HasFeaturesCol, HasInputCols, HasLabelCol
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable
from pyspark.sql import DataFrame

from brood_spark import api
from brood_spark.core.settings.loading import FIELDS
from brood_spark.errors import InputError, nearest
from brood_spark.ml.vectors import through_columns
from brood_spark.tables.roles import require

S = TypeVar("S", bound=type["Sampler"])


def _plain(value: Any) -> Any:
    """Params are saved as JSON."""
    return value.tolist() if hasattr(value, "tolist") else value


def _takes(*keys: str) -> Callable[[S], S]:
    """Adds a Param, a getter and a setter for each setting."""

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
    """Adds artificial rows, from `inputCols` if that is set and from `featuresCol` if not.

    In a Pipeline, a sampler would run at prediction too. Wrap it in ResampledClassifier instead.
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

    def _transform(self, dataset: DataFrame) -> DataFrame:
        settings = {key: self.getOrDefault(key.rpartition(".")[2]) for key in self._keys}
        label, named = self.getLabelCol(), self.isSet(self.inputCols)
        require(
            dataset.columns,
            self.getInputCols() if named else [self.getFeaturesCol()],
            "inputCols" if named else "featuresCol",
        )

        def resample(frame: DataFrame, features: list[str], categorical: list[str]) -> DataFrame:
            used = {label, *features, *categorical}
            columns = {
                "exclude": [name for name in frame.columns if name not in used],
                "features.categorical": categorical,
            }
            return api.resample(frame, label, self.method(), **settings | columns)

        if named:
            return resample(dataset, self.getInputCols(), settings["features.categorical"])
        return through_columns(dataset, self.getFeaturesCol(), resample)


@_takes("oversample.ratio", "oversample.counts")
class ClassWeights(Sampler):
    """Adds no rows: raises the smaller classes' `_weight`."""

    _method = "weights"


@_takes("oversample.ratio", "oversample.counts")
class RandomOverSampler(Sampler):
    _method = "random"


@_takes("oversample.ratio", "oversample.counts", "oversample.shrinkage")
class ROSE(Sampler):
    _method = "rose"


@_takes("oversample.ratio", "oversample.counts", "oversample.k")
class SMOTE(Sampler):
    _method = "smote"


class ADASYN(SMOTE):
    _method = "adasyn"


@_takes("oversample.danger_k")
class BorderlineSMOTE(SMOTE):
    _method = "borderline_smote"


class DistanceSMOTE(SMOTE):
    _method = "distance_smote"


@_takes("oversample.dirichlet", "oversample.m")
class DirichletSMOTE(SMOTE):
    _method = "dirichlet_smote"


@_takes("oversample.a", "oversample.customers")
class FCRPSMOTE(SMOTE):
    _method = "fcrp_smote"


@_takes("oversample.prior", "oversample.components")
class BGMMSMOTE(SMOTE):
    _method = "bgmm_smote"


@_takes(*(key for key in FIELDS if key.startswith("brood.")), "oversample.ratio")
class BROOD(Sampler):
    """A sample's label is null, and `_target` holds what to train toward."""

    oversampler: Param[str] = Param(Params._dummy(), "oversampler", "A method that runs first at `ratio`, such as rose")

    def method(self) -> str:
        return (
            f"{self.getOrDefault(self.oversampler)}+brood"
            if self.isSet(self.oversampler) and self.getOrDefault(self.oversampler)
            else "brood"
        )
