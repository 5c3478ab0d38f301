"""The same work through each interface, on a small and a large part of a public table."""

from collections.abc import Callable
from typing import Any

import pandas as pd
import polars as pl
from pyspark.ml.feature import VectorAssembler

import brood_spark
from benchmarks.data import Data
from benchmarks.measure import header, row, timed
from benchmarks.on_spark import apart, session
from brood_spark import ml, sklearn


def _interfaces(data: Data) -> None:
    whole = pd.read_parquet(data.public / "large" / "cover.parquet").sample(frac=1, random_state=0)
    features = list(whole.columns.drop("label"))
    model = brood_spark.train(whole[:50_000], "label", "none")
    with session(data, python_reads=False) as engine:
        for table in (whole[:5000], whole):
            table.to_parquet(path := data.work / "cover.parquet", index=False)
            frame = engine.spark.read.parquet(str(path))
            vectors = VectorAssembler(inputCols=features, outputCol="features").transform(frame).drop(*features)
            header(
                f"{len(table):,} rows",
                "pandas, s",
                "polars, s",
                "Spark DataFrame, s",
                "pyspark.ml, s",
                "scikit-learn, s",
            )
            frames = (table, pl.from_pandas(table), frame)
            X, y = table[features], table.label
            for method, name in (("smote", "SMOTE"), ("brood", "BROOD")):
                by_frame = [_seconds(brood_spark.resample, each, "label", method) for each in frames]
                stage = _seconds(getattr(ml, name)(featuresCol="features").transform, vectors)
                sampler = (
                    sklearn.SMOTE(sampling_strategy=0.2).fit_resample if method == "smote" else sklearn.BROOD().sample
                )
                row(f"`{method}`", *by_frame, stage, _seconds(sampler, X, y))
            trained = [_seconds(brood_spark.train, each, "label", runs=1) for each in frames]
            row("`train`", *trained, "", _seconds(sklearn.AutoClassifier().fit, X, y, runs=1))
            row("`predict`", *(_seconds(model.predict, each) for each in frames), "", "")
            print()


def _seconds(work: Callable[..., Any], *arguments: Any, runs: int = 2) -> float:
    """Times a call. A Spark DataFrame that it returns is computed too."""

    def computed() -> None:
        result = work(*arguments)
        if hasattr(result, "sparkSession"):
            result.write.format("noop").mode("overwrite").save()

    return timed(computed, runs=runs).seconds


def interfaces(data: Data) -> None:
    apart(_interfaces, data)


BENCHMARKS = {"interfaces": interfaces}
