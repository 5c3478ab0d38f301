"""The commands on Spark in local mode. Each session runs in a new process, so that its peak memory is its own."""

import multiprocessing
import os
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import SparkSession
from pyspark.sql import functions as f
from scipy.spatial import cKDTree

from benchmarks.data import Data, generated
from benchmarks.in_memory import standardised
from benchmarks.measure import header, peaks, row, timed
from benchmarks.tasks import TaskLog
from brood_spark.core.settings import Settings, validated
from brood_spark.engines.spark.engine import SparkEngine as Engine
from brood_spark.engines.spark.session import local_properties
from brood_spark.sklearn import BROOD
from brood_spark.workflows import resample, train, verify

MEMORY = ("Driver, MB", "JVM, MB", "Largest worker, MB")


def apart(work: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


@contextmanager
def session(data: Data, cores: int = 2, python_reads: bool = True, **more: str) -> Iterator[Engine]:
    """Starts Spark as the commands do, but with a 6 GB heap, and runs one small job to warm it."""
    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    quiet = {"spark.ui.showConsoleProgress": "false", "spark.log.level": "ERROR", "spark.driver.memory": "6g"}
    spark = (
        SparkSession.builder.master(f"local[{cores}]")
        .config(map=local_properties(python_reads) | quiet | more)
        .getOrCreate()
    )
    engine = Engine(spark)
    run(resample, engine, data, data.written("small", *generated("latent", 30_000)))
    yield engine
    spark.stop()


def run(workflow: Any, engine: Engine, data: Data, path: str, settings: dict[str, Any] | None = None) -> dict[str, Any]:
    """The report, with `seconds` and peak `memory`."""
    own = validated(
        {"input": path, "label": "label", "output": str(data.work / "output"), "overwrite": True}, settings or {}
    )
    with engine.scope(), peaks() as peak:
        started = time.perf_counter()
        report = workflow.run(engine, own)
        return report | {
            "seconds": time.perf_counter() - started,
            "memory": [peak[kind] for kind in ("driver", "jvm", "worker")],
        }


def once(command: str, data: Data, path: str, settings: dict[str, Any]) -> dict[str, Any]:
    """Runs a command in a session of its own. The report also has `idle`, the share of its time without a task."""
    log = TaskLog(data.work)
    with session(data, **log.properties) as engine:
        started = time.time()
        report = run({"resample": resample, "train": train}[command], engine, data, path, settings)
    return report | {"idle": f"{log.idle_share(started, report['seconds']):.1%}"}


def _pinned(data: Data, path: str, cores: int) -> dict[str, float]:
    """Each step's best of two runs. Unpinned, the JVM and Python of local[1] would use a second core."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    with session(data, cores) as engine:
        return dict(pd.DataFrame([run(resample, engine, data, path)["timings"] for _ in range(2)]).min())


def _verified(data: Data) -> tuple[float, dict[str, int]]:
    with session(data) as engine:
        found = timed(verify.run, engine, str(data.work / "verified"), Settings())
    return found.seconds, {fault: count for fault, count in found.result.faults.items() if count}


def _overhead(data: Data) -> None:
    header(
        "1M × 30",
        "Spark, s",
        "In memory, s",
        "Read and write, s",
        "Allowed: 2 × memory + that",
        "Spark / allowed",
        "Same count",
        "Steps, s",
    )
    with session(data, python_reads=False) as engine:  # Spark makes the plain copy by itself
        for name in ("latent", "isotropic"):
            path = data.parquet(name, 1)
            copy = timed(
                lambda path=path: engine.spark.read.parquet(path).write.parquet(str(data.work / "copy"), "overwrite"),
                runs=2,
            )
            memory = timed(lambda X, y: len(BROOD().sample(X, y).X), *data.arrays(name), runs=2)
            report = min((run(resample, engine, data, path) for _ in range(2)), key=lambda own: own["seconds"])
            allowed = 2 * memory.seconds + copy.seconds
            row(
                name,
                report["seconds"],
                memory.seconds,
                copy.seconds,
                allowed,
                f"{report['seconds'] / allowed:.2f}×",
                report["rows"]["brood"] == memory.result,
                report["timings"],
            )


def overhead(data: Data) -> None:
    apart(_overhead, data)


def growth(data: Data) -> None:
    header("latent, max_samples = 100,000", "Seconds", *MEMORY)
    reports = [
        apart(once, "resample", data, data.parquet("latent", size), {"brood.max_samples": 100_000}) for size in (1, 10)
    ]
    for size, report in zip(("1M", "10M"), reports, strict=True):
        row(size, report["seconds"], *report["memory"])
    print(f"\nTen times the rows take {reports[1]['seconds'] / reports[0]['seconds']:.1f}× the time.")


def ten_million(data: Data) -> None:
    _resampled(data, 10, "verified")


def forty_million(data: Data) -> None:
    """Resamples ten million rows, and then forty million, which take 50 GB of disk."""
    small, large = (_resampled(data, millions, "output") for millions in (10, 40))
    print(f"Four times the rows take {large / small:.1f}× the time.")


def _resampled(data: Data, millions: int, output: str) -> float:
    report = apart(once, "resample", data, data.parquet("latent", millions), {"output": str(data.work / output)})
    header(f"latent, {millions}M × 30", "Seconds", "No task", *MEMORY, "Result")
    row("resample", report["seconds"], report["idle"], *report["memory"], f"{report['rows']} {report['timings']}")
    print()
    return report["seconds"]


def ten_million_verify(data: Data) -> None:
    """Of the output of `ten_million`."""
    seconds, faults = apart(_verified, data)
    print(f"verify: {seconds:.0f} s; {faults or 'passes'}")


def _trained(data: Data, millions: int, *variants: dict[str, Any]) -> None:
    figures = ("AP", "Log loss", "AP, plain", "Novel negatives")
    header(f"latent, {millions}M × 30", "Seconds", "No task", *MEMORY, *figures, "Steps, s")
    for settings in variants:
        report = apart(once, "train", data, data.parquet("latent", millions), settings)
        ours, plain = (report[model]["test"] for model in ("metrics", "baseline"))
        scores = [f"{score:.5f}" for score in (ours["ap"], ours["log_loss"], plain["ap"])]
        novel = f"{report['guard']['novel_test_negatives']:.2%}"
        row(settings, report["seconds"], report["idle"], *report["memory"], *scores, novel, report["timings"])


def ten_million_auto(data: Data) -> None:
    """Trains the default model, and for its test figures one without the case-control draw."""
    _trained(data, 10, {}, {"train.negatives_per_positive": 0, "train.refit": False})


def ten_million_brood(data: Data) -> None:
    _trained(data, 10, {"method": "brood"})


def hundred_million(data: Data) -> None:
    """Its table takes 24 GB of disk."""
    _trained(data, 100, {})


def cores(data: Data) -> None:
    header("isotropic, 1M × 30", "One core, s", "Two, s", "Faster")
    one, two = (apart(_pinned, data, data.parquet("isotropic", 1), count) for count in (1, 2))
    for step in ("fit", "sample", "write"):
        row(step, one[step], two[step], f"{one[step] / two[step]:.2f}×")


def _hard(data: Data) -> None:
    random = np.random.default_rng(0)
    X, y = generated("latent", 100_000, 10)
    tables = {
        "A million copies of one row": (
            np.vstack([X, np.tile(X[:1] + 1, (10**6, 1))]),
            np.append(y, np.arange(10**6) % 10 == 0),
        ),
        "100,000 rows within 1e-7": (
            np.vstack([X, 1 + random.uniform(0, 3e-8, (10**5, 10))]),
            np.append(y, np.arange(10**5) % 2),
        ),
        "500 features": generated("latent", 100_000, 500),
    }
    paths = {}
    for i, (name, (X, y)) in enumerate(tables.items()):
        for part in range(4):
            paths[name] = data.written(f"hard-{i}", X[part::4], y[part::4], part)
    del tables, X
    log = TaskLog(data.work)
    with session(data, **log.properties) as engine:
        spans = {}
        for name, path in paths.items():
            for method in ("brood", "adasyn"):
                spans[name, method] = (
                    time.time(),
                    run(resample, engine, data, path, {"method": method, "oversample.ratio": 0.5}),
                )
    header("Beside 100,000 rows of latent", "Method", "Seconds", *MEMORY, "Longest task, s", "Next in its stage, s")
    for (name, method), (started, report) in spans.items():
        own = log.tasks(started, report["seconds"]).sort_values("seconds", ascending=False)
        longest = own.seconds[own.stage == own.stage.iloc[0]].tolist()
        row(
            name,
            method,
            report["seconds"],
            *report["memory"],
            longest[0],
            longest[1] if len(longest) > 1 else "it is alone",
        )


def hard(data: Data) -> None:
    apart(_hard, data)


def _lsh(data: Data) -> None:
    from pyspark.ml.feature import BucketedRandomProjectionLSH
    from pyspark.ml.functions import array_to_vector
    from pyspark.sql import Window

    X, y = data.arrays("give_me_some_credit")
    rare = standardised(X)[y == 1]
    exact = cKDTree(rare).query(rare, 6)[0][:, -1]
    with session(data, python_reads=False) as engine:
        path = str(data.public / "large" / "give_me_some_credit.parquet")
        own = min(run(resample, engine, data, path, {"method": "smote"})["seconds"] for _ in range(2))
        frame = engine.spark.read.parquet(data.written("rare", rare, np.arange(len(rare))))
        frame = (
            frame.select(f.col("label").alias("id"), array_to_vector(f.array(*frame.columns[:-1])).alias("v"))
            .repartition(4)
            .cache()
        )

        def joined(length: float, tables: int) -> pd.DataFrame:
            model = BucketedRandomProjectionLSH(
                inputCol="v", outputCol="h", bucketLength=length, numHashTables=tables, seed=0
            ).fit(frame)
            pairs = model.approxSimilarityJoin(frame, frame, float("inf"), "d").selectExpr(
                "datasetA.id a", "datasetB.id b", "d"
            )
            return (
                pairs.where("a != b")
                .withColumn("n", f.row_number().over(Window.partitionBy("a").orderBy("d")))
                .where("n <= 5")
                .toPandas()
            )

        header("give_me_some_credit", "Seconds", "True neighbours found", "Ours is faster by")
        row("Our whole SMOTE job, from Parquet to Parquet", own, "100%", "")
        for length, tables in ((0.1, 1), (1.0, 1), (0.1, 3)):
            found = timed(joined, length, tables)
            share = (found.result.d <= exact[found.result.a] + 1e-9).sum() / (5 * len(rare))
            row(
                f"The LSH self-join alone, bucketLength {length}, {tables} tables",
                found.seconds,
                f"{share:.1%}",
                f"{found.seconds / own:.1f}×",
            )


def lsh(data: Data) -> None:
    apart(_lsh, data)


_TEN_MILLION = (ten_million, ten_million_verify, ten_million_auto, ten_million_brood)
BENCHMARKS = {benchmark.__name__: benchmark for benchmark in (overhead, cores, lsh, hard, growth, *_TEN_MILLION)}
LONG = {benchmark.__name__: benchmark for benchmark in (forty_million, hundred_million)}  # only when named
