"""The default `train` on labels of many classes."""

import time

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, log_loss

import brood_spark
from benchmarks.data import FILE_ROWS, Data
from benchmarks.measure import header, row
from benchmarks.on_spark import MEMORY, apart, once


def many_classes(data: Data) -> None:
    """Trains on each table's training rows. CatBoost's figures, for the same rows, come from `peers.csv`."""
    folder = data.public / "many_classes"
    peers = pd.read_csv(folder / "peers.csv").query("peer == 'catboost'")
    header("Table", "Mean AP", "CatBoost's", "Log loss", "CatBoost's", "CPU s", "CatBoost's")
    brood_spark.train(brood_spark.example_payments(2000), "fraud")  # loads the libraries and the kernels
    figures = []
    for peer in peers.itertuples():
        table = pd.read_parquet(folder / f"{peer.set}.parquet")
        is_test = table.pop("split") == "test"
        labels = table.label[is_test]
        classes = sorted(labels.unique())
        started = time.process_time()
        scored = brood_spark.train(table[~is_test], "label").predict(table[is_test])
        seconds = time.process_time() - started
        probabilities = scored[[f"probability_{label}" for label in classes]].to_numpy()
        precision = average_precision_score(labels.to_numpy()[:, None] == np.array(classes), probabilities)
        figures.append([precision, peer.ap, log_loss(labels, probabilities), peer.loss, seconds, peer.seconds])
        row(peer.set, *figures[-1])
    row("**Mean**", *np.mean(figures, axis=0))


def many_classes_on_spark(data: Data) -> None:
    """Four million generated rows of 20 features, in five classes of which the largest has 98.5%."""
    centres = np.random.default_rng(0).normal(0, 0.4, (5, 20))
    for part in range(4_000_000 // FILE_ROWS):
        random = np.random.default_rng([3, part])
        labels = random.choice(5, FILE_ROWS, p=[0.985, 0.007, 0.004, 0.003, 0.001])
        path = data.written("five-classes", random.normal(centres[labels]), labels, part)
    report = apart(once, "train", data, path, {})
    ours, plain = (report["class_metrics"][model]["mean_ap"] for model in ("test", "baseline"))
    header("Seconds", *MEMORY, "Mean AP", "Plain XGBoost's", "Steps, s")
    row(report["seconds"], *report["memory"], ours, plain, report["timings"])


QUALITY = {"many_classes": many_classes}
LONG = {"many_classes_on_spark": many_classes_on_spark}
