"""Undersamplers and cleaners: their cost on Spark, and what they do to a model's quality."""

from pathlib import Path

import numpy as np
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


def _islands(seed: int, wrong: int, share: float) -> pd.DataFrame:
    """Returns 10,000 rows, 3% of them positives on three islands.

    A `share` of the training and validation rows of the class `wrong` have the other label.
    """
    random = np.random.default_rng(seed)
    label = (random.random(10_000) < 0.03).astype(int)
    centres = random.normal(size=(3, 6))
    centres *= 3.5 / np.linalg.norm(centres, axis=1, keepdims=True)
    X = random.normal(size=(len(label), 6))
    X[label == 1] = 0.7 * X[label == 1] + centres[random.integers(3, size=label.sum())]
    part = np.resize(["train", "train", "valid", "test", "test"], len(label))
    flipped = (part != "test") & (label == wrong) & (random.random(len(label)) < share)
    return pd.DataFrame(X).add_prefix("x").assign(label=label ^ flipped, part=part)


def wrong_labels(data: Data) -> None:
    """Compares the methods that are meant for label noise, by their mean AP on ten generated tables of each kind."""
    methods = ["none", "enn", "repeated_enn", "all_knn", "instance_hardness", "smote", "kmeans_smote"]
    kinds = {"True labels": (1, 0.0), "Half the positives missed": (1, 0.5), "2% of negatives flagged": (0, 0.02)}
    settings = {
        "label": "label",
        "split_column": "part",
        "methods": methods,
        "undersample.ratio": 0.05,
        "oversample.ratio": 0.5,
        "oversample.clusters": 50,
        "output": data.work / "wrong_labels",
        "overwrite": True,
    }
    data.work.mkdir(parents=True, exist_ok=True)
    header("Training labels", *(f"`{method}`" for method in methods))
    for kind, noise in kinds.items():
        paths = [str(data.work / f"islands-{seed}.parquet") for seed in range(10)]
        for seed, path in enumerate(paths):
            _islands(seed, *noise).to_parquet(path)
        scores = pd.DataFrame(compare.run(LocalEngine(), validated(settings, {"input": paths}))["scores"])
        ap = scores.pivot_table("ap", "input", "method")
        wins = ap.gt(ap["none"], axis=0).sum()
        row(kind, ap["none"].mean(), *(f"{ap[method].mean():.3f} ({wins[method]})" for method in methods[1:]))


BENCHMARKS = {benchmark.__name__: benchmark for benchmark in (undersample_ten_million, smote_enn_ten_million)}
BENCHMARKS |= drop_in.BENCHMARKS
QUALITY = {"undersamplers": undersamplers, "wrong_labels": wrong_labels}
