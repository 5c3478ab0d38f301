"""The default `train` beside its peers on small tables, and beside `--method none` on a large one."""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score
from sklearn.model_selection import train_test_split

import brood_spark
from benchmarks.data import Data
from benchmarks.measure import header, row, timed
from benchmarks.papers import published


def _tasks(data: Data, group: str) -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame]]:
    """Each table's name, the three quarters of its rows that every tool gets, and the rest."""
    if group == "paper":
        for path in published(data)[1]["imbalanced"]:
            table = pd.read_parquet(path)
            rows = table.filter(regex="^(?!split_)")
            yield path.stem, rows[table.split_0 != "test"], rows[table.split_0 == "test"]
        return
    for path in sorted((data.public / group).glob("*.parquet")):
        table = pd.read_parquet(path)
        yield path.stem, *train_test_split(table, test_size=0.25, stratify=table.label, random_state=0)


def _peer(data: Data, peer: str, name: str, fitting: pd.DataFrame, test: pd.DataFrame) -> list[float]:
    """Its AP and seconds. With --work, finished figures are read back instead of rerun."""
    (folder := data.work / "peers").mkdir(parents=True, exist_ok=True)
    if not (result := folder / f"{name}-{peer}.json").exists():
        paths = [folder / "fitting.parquet", folder / "test.parquet"]
        for table, path in zip((fitting, test), paths, strict=True):
            table.to_parquet(path, index=False)
        command = [data.peers, "-I", Path(__file__).with_name("peers.py"), *paths, peer]
        result.write_text(subprocess.check_output(command, text=True).splitlines()[-1])
    return json.loads(result.read_text())


def _beside(data: Data, names: tuple[str, ...]) -> None:
    if not data.peers:
        raise SystemExit("This needs --peers: a Python with autogluon.tabular[lightgbm,catboost,xgboost].")
    brood_spark.train(brood_spark.example_payments(2000), "fraud")  # compiles the kernels
    for group in ("paper", "slides"):
        header(f"{group}: AP (seconds)", "`auto`", *names)
        results = []
        for name, fitting, test in _tasks(data, group):
            training = timed(brood_spark.train, fitting, "label", positive=1)
            ours = average_precision_score(test.label, training.result.predict(test, accept_drift=True).probability)
            theirs = [_peer(data, peer, f"{group}-{name}", fitting, test) for peer in names]
            results.append([[ours, training.seconds], *theirs])
            row(name, *(f"{ap:.3f} ({seconds:.0f})" for ap, seconds in results[-1]))
        row("**Mean**", *(f"{ap:.3f} ({seconds:.1f})" for ap, seconds in np.mean(results, axis=0)))


def peers(data: Data) -> None:
    _beside(data, ("XGBoost", "CatBoost"))


def autogluon(data: Data) -> None:
    """The same with AutoGluon, which takes a minute or two for each table."""
    _beside(data, ("XGBoost", "CatBoost", "AutoGluon"))


def cards(data: Data) -> None:
    table = pd.read_parquet(data.public / "large" / "cards.parquet")
    header("cards.parquet, by time", "Seconds", "Test AP", "Steps, s")
    for method in ("none", "auto"):
        training = timed(brood_spark.train, table, "label", method, time="tx_datetime")
        report = training.result.report
        row(f"`{method}`", training.seconds, report["metrics"]["test"]["ap"], report["timings"])


BENCHMARKS = {benchmark.__name__: benchmark for benchmark in (peers, autogluon, cards)}
