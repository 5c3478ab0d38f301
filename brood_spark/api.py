"""The Python API on DataFrames. Keyword arguments are the settings: `seed=1`, `brood={"width": "knn"}`."""

from dataclasses import dataclass
from os import PathLike
from typing import Any, TypeVar

import pandas as pd
from pyspark.sql import DataFrame, SparkSession

from brood_spark.core.progress import Timings, log
from brood_spark.core.settings import Settings, validated
from brood_spark.engines.local import LocalEngine
from brood_spark.engines.spark.engine import SparkEngine as Engine
from brood_spark.engines.spark.preflight import check_executors
from brood_spark.errors import InputError
from brood_spark.publishing.output import Output
from brood_spark.publishing.results import Result, stored_report
from brood_spark.report import Evidence
from brood_spark.scoring.frames import score_pandas, score_spark
from brood_spark.scoring.model import Model
from brood_spark.tables.describe import describe
from brood_spark.tables.layout import Layout
from brood_spark.workflows import resample as resampling
from brood_spark.workflows import train as training
from brood_spark.workflows.job import rendered, report_of, with_directions_read

Frame = TypeVar("Frame", DataFrame, pd.DataFrame)


@dataclass(frozen=True)
class TrainedModel:
    model: Model
    report: dict[str, Any]  # as in report.json
    evidence: Evidence

    def predict(self, frame: Frame) -> Frame:
        """The Spark or pandas DataFrame, with `probability` and `prediction` added."""
        return score_pandas(self.model, frame) if isinstance(frame, pd.DataFrame) else score_spark(self.model, frame)

    transform = predict

    def save(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        """Writes the output folder of `brood-spark train`."""
        output = Output(_active_engine(), Settings(output=str(path), overwrite=overwrite))
        with output.claimed(""):
            output.publish(self.model.files() | rendered(self.report, self.evidence))

    def __repr__(self) -> str:
        return f"TrainedModel(label={self.model.label!r}, features={len(self.model.schema.names)})"


def resample(df: DataFrame, label: str, method: str = "brood", **settings: Any) -> DataFrame:
    """The table with artificial rows, and `_origin`, `_parent`, `_class`, `_target` and `_weight`.

    `df` is read more than once, so it must give the same rows each time. Nothing stays cached: write or
    cache the result if you use it twice.
    """
    engine = _engine_of(df)
    with engine.scope():
        own = resampling.with_method(validated(settings, {"label": label, "method": method}))
        result = resampling.augment(_layout(engine, df, own), Timings())
    for note in result.facts["notes"]:
        log.warning("%s", note)
    return result.frame


def train(df: DataFrame, label: str, method: str = "auto", **settings: Any) -> TrainedModel:
    """Splits, resamples the training rows, trains, and tests beside plain XGBoost."""
    engine, timings = _engine_of(df), Timings()
    with engine.scope():
        layout = _layout(engine, df, training.checked(engine, validated(settings, {"label": label, "method": method})))
        result = training.fit(layout, timings)
    return TrainedModel(result.model, report_of("train", layout.settings, result.facts, timings), result.evidence)


def load_model(path: str | PathLike[str]) -> TrainedModel:
    """From the output folder of `train`. Needs no Java, unless only Spark's connectors reach the path."""
    result = Result.at(_active_engine(), str(path))
    return TrainedModel(result.model(), stored_report(result.files, result.folder) or {}, Evidence())


def _engine_of(df: DataFrame) -> Engine:
    if isinstance(df, pd.DataFrame):
        raise InputError("This takes a Spark DataFrame. For pandas and NumPy, use brood_spark.sklearn.")
    return Engine(df.sparkSession)


def _layout(engine: Engine, df: DataFrame, settings: Settings) -> Layout:
    check_executors(engine)
    return describe(engine, df.where(settings.where) if settings.where else df, with_directions_read(engine, settings))


def _active_engine() -> Engine | None:
    spark = SparkSession.getActiveSession()
    return Engine(spark) if spark else LocalEngine()
