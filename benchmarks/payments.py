"""Four million payments on Spark, beside xgboost.spark and beside a plain copy.

The table's generator and the xgboost.spark script lie in `tools/`, beside the folder of the public tables.
"""

import json
from pathlib import Path
from statistics import median

import pandas as pd
from sklearn.metrics import average_precision_score, log_loss

import brood_spark
from benchmarks.data import Data
from benchmarks.measure import header, row, timed
from benchmarks.on_spark import apart, session
from benchmarks.serving import run_python

ON_SPARK = ("--master", "local[2]", "--overwrite")
TURNS = 3


def _table(data: Data) -> Path:
    folder = data.work / "payments-log"
    if not folder.exists():
        run_python(data.public.parent / "tools" / "payments_log.py", folder, 4)
    return folder


def against_xgboost_spark(data: Data) -> None:
    """Times `train` and `predict` from start to exit, on local files, by turns with the peer."""
    table = _table(data)
    peer = data.public.parent / "tools" / "spark_xgboost.py"
    model, peer_model, scores = (data.work / name for name in ("payments-model", "peer-model", "scores"))
    roles = ("--label", "label", "--id", "payment_id", "--time", "paid_at", "--exclude", "card")
    commands = {
        "train": ((*roles, "--output", model), (table, peer_model)),
        "predict": (("--model", model, "--output", scores), (table, peer_model, data.work / "peer-scores")),
    }
    header("Command", "Ours, s", "xgboost.spark, s", "Ratio of the medians")
    for command, (options, arguments) in commands.items():
        own_command = ("-m", "brood_spark", command, "--input", table, *options, *ON_SPARK)
        ours = []
        theirs = []
        for _ in range(TURNS):
            ours.append(round(timed(run_python, *own_command).seconds, 1))
            theirs.append(round(timed(run_python, peer, command, *arguments).seconds, 1))
        row(command, ours, theirs, f"{median(ours) / median(theirs):.2f}×")
    report = json.loads((model / "report.json").read_text())
    print(f"\nOur test AP is {report['metrics']['test']['ap']:.4f}. Steps: {report['timings']}")


def _on_a_dataframe(data: Data, table: Path) -> None:
    with session(data, python_reads=False) as engine:
        frame = engine.spark.read.parquet(str(table))
        folder = str(data.work / "written")
        first_copy, warm_copy = (timed(frame.write.parquet, folder, "overwrite").seconds for _ in range(2))
        roles = {"id": "payment_id", "exclude": "card"}
        work = {
            "smote": lambda: brood_spark.resample(frame, "label", "smote", **roles),
            "brood": lambda: brood_spark.resample(frame, "label", "brood", **roles),
            "smote, without an id": lambda: brood_spark.resample(frame, "label", "smote", exclude=[*roles.values()]),
        }
        header(
            "Written out", "Seconds", f"Over the first copy, {first_copy:.1f} s", f"Over the second, {warm_copy:.1f} s"
        )

        def shown(name: str, seconds: float) -> None:
            row(name, seconds, f"{seconds / first_copy:.1f}×", f"{seconds / warm_copy:.1f}×")

        for name, make in work.items():
            shown(name, timed(lambda make=make: make().write.parquet(folder, "overwrite")).seconds)
        training = timed(brood_spark.train, frame, "label", time="paid_at", **roles)
        shown("train", training.seconds)
        shown("predict", timed(lambda: training.result.predict(frame).write.parquet(folder, "overwrite")).seconds)


def on_a_dataframe(data: Data) -> None:
    """Resamples a caller's DataFrame, trains on it and scores it. Its rows pass through the JVM, as a cluster's do."""
    apart(_on_a_dataframe, data, _table(data))


def cost_of_the_draw(data: Data) -> None:
    """Trains the default model with and without the case-control draw, and scores a fifth that neither has seen."""
    header("Table", "Negatives for each positive", "AP", "Log loss", "Seconds")
    for name in ("cards", "give_me_some_credit"):
        table = pd.read_parquet(data.public / "large" / f"{name}.parquet")
        test = table[::5]
        for negatives in (0, 12):
            options = {"train": {"negatives_per_positive": negatives}}
            training = timed(brood_spark.train, table.drop(test.index), "label", **options)
            probability = training.result.predict(test).probability
            figures = (f"{metric(test.label, probability):.5f}" for metric in (average_precision_score, log_loss))
            row(name, negatives or "All", *figures, training.seconds)


BENCHMARKS = {benchmark.__name__: benchmark for benchmark in (against_xgboost_spark, on_a_dataframe, cost_of_the_draw)}
