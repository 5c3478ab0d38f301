"""Undersamplers and cleaners: their cost on Spark, and what they do to a model's quality."""

from pathlib import Path

import pandas as pd

from benchmarks import drop_in
from benchmarks.data import Data
from benchmarks.measure import header, row, timed
from benchmarks.on_spark import MEMORY, apart, run, session
from benchmarks.papers import print_ranks, published
from brood_spark.core.settings import validated
from brood_spark.engines.local import LocalEngine
from brood_spark.workflows import compare, resample

METHODS = [
    "none",
    "undersample",
    "hard_negatives",
    "instance_hardness",
    "near_miss",
    "tomek",
    "enn",
    "repeated_enn",
    "all_knn",
    "ncr",
    "smote",
    "kmeans_smote",
    "smote+tomek",
    "smote+enn",
]


def _beside_a_copy(data: Data, path: str, method: str) -> None:
    with session(data) as engine:
        copy = timed(lambda: engine.spark.read.parquet(path).write.parquet(str(data.work / "copy"), "overwrite"))
        report = run(resample, engine, data, path, {"method": method})
    ratio = f"{report['seconds'] / copy.seconds:.2f}×"
    row(method, report["seconds"], copy.seconds, ratio, *report["memory"], f"{report['rows']} {report['timings']}")


def on_spark(data: Data, method: str, millions: int = 10) -> None:
    header(f"latent, {millions}M × 30, 6 GB heap", "Seconds", "A plain copy, s", "Ratio", *MEMORY, "Result")
    apart(_beside_a_copy, data, data.parquet("latent", millions), method)


def undersample_ten_million(data: Data) -> None:
    on_spark(data, "undersample")


def smote_enn_ten_million(data: Data) -> None:
    on_spark(data, "smote+enn")


def undersamplers(data: Data) -> None:
    """The paper's ten imbalanced sets and its four splits, with this library's defaults."""
    settings = {
        "label": "label",
        "positive": 1,
        "split_column": [f"split_{fold}" for fold in range(4)],
        "methods": METHODS,
        "undersample.ratio": 0.5,
        "oversample.ratio": 0.5,
    }
    paths = {
        "input": list(map(str, published(data)[1]["imbalanced"])),
        "output": data.work / "undersamplers",
    }
    report = compare.run(LocalEngine(), validated(settings, paths, {"overwrite": True}))
    scores = pd.DataFrame(report["scores"])
    scores["dataset"] = [Path(path).stem for path in scores["input"]]
    ap = scores.pivot_table("ap", "dataset", "method")
    gains = ap.sub(ap["none"], axis=0)
    means = scores.groupby("method")[["ap", "roc_auc", "log_loss"]].mean()
    ranks = pd.Series(report["ranks"]["xgboost"]["mean_ranks"])
    header("Method", "AP", "ROC AUC", "Log loss", "Mean rank", "Sets won, lost", "Largest gain", "Largest loss")
    for method in METHODS:
        gain = gains[method]
        extremes = (f"{gain[name]:+.3f} ({name})" for name in (gain.idxmax(), gain.idxmin()))
        row(
            f"`{method}`",
            *means.loc[method],
            f"{ranks[method]:.1f}",
            f"{(gain > 0).sum()}, {(gain < 0).sum()}",
            *extremes,
        )
    print_ranks(report, "xgboost")


BENCHMARKS = {benchmark.__name__: benchmark for benchmark in (undersample_ten_million, smote_enn_ten_million)}
BENCHMARKS |= drop_in.BENCHMARKS
QUALITY = {"undersamplers": undersamplers}
