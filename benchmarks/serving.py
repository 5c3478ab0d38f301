"""Small jobs from start to exit, and scoring, each beside what a user would write with XGBoost alone."""

import functools
import subprocess
import sys
import timeit
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import xgboost

import brood_spark
from benchmarks.data import Data
from benchmarks.measure import header, peaks, row, timed
from brood_spark.learners.trees.predictor import Trees
from brood_spark.model.ensemble import Member
from brood_spark.tables.schema import Features

SCRIPT = """
import sys, pandas, xgboost
table = pandas.read_csv(sys.argv[1], sep=";")
label = table.pop("y") == "yes"
xgboost.XGBClassifier().fit(pandas.get_dummies(table), label)
"""


def run_python(*arguments: object) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def start_to_exit(data: Data) -> None:
    """The best of three, so that the kernels are cached."""
    path = data.public / "raw" / "bank_marketing.csv"
    options = ["--input", path, "--label", "y", "--method", "smote", "--output", data.work / "bank", "--overwrite"]
    ours = timed(run_python, "-m", "brood_spark", "train", *options, runs=3).seconds
    script = timed(run_python, "-c", SCRIPT, path, runs=3).seconds
    header("bank_marketing.csv", "`train --method smote`, s", "pandas and `XGBClassifier()`, s", "Ratio")
    row("From start to exit", ours, script, f"{ours / script:.2f}×")


def one_row(data: Data) -> None:
    """Means over 100 different rows, as the best of five rounds."""
    peer_name = "`predict_proba` on a one-row DataFrame, ms"
    header("A default model of", "Members", "`predict_one`, ms", peer_name, "With three reasons, ms", "Over none")
    tables = {
        "The demo's table": brood_spark.example_payments()
        .drop(columns="payment_id")
        .rename(columns={"fraud": "label"}),
        "card_fraud": pd.read_parquet(data.public / "paper" / "card_fraud.parquet").filter(regex="^(?!split_)"),
        "give_me_some_credit": pd.read_parquet(data.public / "large" / "give_me_some_credit.parquet"),
    }
    for name, table in tables.items():
        model = brood_spark.train(table, "label")
        features = table[model.features]
        features = features.astype(dict.fromkeys(features.select_dtypes([object, "string"]), "category"))
        peer = xgboost.XGBClassifier(enable_categorical=True).fit(features, table.label)
        records = table[:100].to_dict("records")
        ours = _milliseconds(model.predict_one, records)
        theirs = _milliseconds(peer.predict_proba, [features[number : number + 1] for number in range(100)])
        explained = _milliseconds(functools.partial(model.predict_one, reasons=3), records)
        row(name, len(model.model.ensemble.members), ours, theirs, explained, f"{explained / ours:.1f}×")


def _milliseconds(call: Callable[[Any], object], rows: Sequence[object]) -> float:
    return min(timeit.repeat(lambda: list(map(call, rows)), number=1, repeat=5)) * 1000 / len(rows)


def reasons(data: Data) -> None:
    """The command on a small and a large file, with the default model of the demo's table."""
    brood_spark.train(brood_spark.example_payments(), "fraud", output=data.work / "payments", overwrite=True)
    header("Rows", "`--reasons`", "Seconds", "Rows a second", "Peak memory, MB")
    for rows, count in ((150_000, 3), (450_000, 3), (450_000, 0)):
        brood_spark.example_payments(rows, seed=1).to_parquet(path := data.work / "payments.parquet")
        options = ["--model", data.work / "payments", "--input", path, "--output", data.work / "scores", "--overwrite"]
        with peaks() as peak:
            seconds = timed(run_python, "-m", "brood_spark", "predict", *options, "--reasons", count).seconds
        row(f"{rows:,}", count, seconds, f"{np.round(rows / seconds, -2):,.0f}", peak["worker"])


def tree_shap(data: Data) -> None:
    """Our TreeSHAP beside XGBoost's, on the trees of the demo's default model."""
    table = brood_spark.example_payments()
    model = brood_spark.train(table, "fraud").model
    header("Rows", "Ours, ms", "`pred_contribs`, ms", "Ratio")
    for rows in (1, 8192):
        features = model.schema.features(pa.Table.from_pandas(table[:rows]))
        members = [member for member in model.ensemble.members if isinstance(member.predictor, Trees)]
        ours, theirs = sum(_explaining_seconds(member, features) for member in members) * 1000
        row(rows, ours, theirs, f"{ours / theirs:.2f}×")


def _explaining_seconds(member: Member, features: Features) -> np.ndarray:
    matrix = member.encoder.matrix_of(features)
    given = xgboost.DMatrix(matrix, feature_types=member.encoder.matrix_types(), enable_categorical=True)
    trees = member.predictor
    calls = (lambda: trees.contributions(matrix), lambda: trees.booster.predict(given, pred_contribs=True))
    return np.array([min(timeit.repeat(call, number=1, repeat=3)) for call in calls])


BENCHMARKS = {benchmark.__name__: benchmark for benchmark in (start_to_exit, one_row, reasons, tree_shap)}
