"""What the guard catches, and what it costs, through `train` on pandas."""

from dataclasses import replace

import numpy as np
import pandas as pd
import xgboost
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score

import brood_spark
from benchmarks.data import Data
from benchmarks.measure import header, row, timed
from benchmarks.papers import published
from benchmarks.serving import run_python

FALSE_ALERTS = 0.01
RATE = 0.005
NO_GUARD = {"enabled": False}


def recalls(scores: np.ndarray, test: pd.DataFrame) -> tuple[float, float]:
    """Of the unseen kinds and of the known ones, at the score that 1% of the negatives exceed."""
    negative = test.label.to_numpy() == 0
    hidden = test.hidden.to_numpy() == 1
    caught = scores > np.quantile(scores[negative], 1 - FALSE_ALERTS)
    return caught[hidden].mean(), caught[~negative & ~hidden].mean()


def rivals(task: pd.DataFrame) -> dict[str, np.ndarray]:
    """The test rows' scores from XGBoost and from an isolation forest, as their own libraries give them."""
    X = pd.get_dummies(task.drop(columns=["label", "hidden", "split"]), dtype=float).to_numpy(float)
    y = task.label.to_numpy()
    train, valid, test = (task.split.to_numpy() == name for name in ("train", "valid", "test"))
    plain = xgboost.XGBClassifier(n_estimators=400, learning_rate=0.1, early_stopping_rounds=30)
    plain.fit(X[train], y[train], eval_set=[(X[valid], y[valid])], verbose=False)
    forest = IsolationForest(random_state=0).fit(X[train & (y == 0)])
    return {
        "Plain XGBoost": plain.predict(X[test], output_margin=True),
        "Isolation forest": -forest.score_samples(X[test]),
    }


def unseen_kinds(data: Data) -> None:
    results = {}
    for path in sorted((data.public / "unseen_kinds").glob("*.parquet")):
        task = pd.read_parquet(path)
        test = task[task.split == "test"]
        roles = {"label": "label", "split_column": "split", "exclude": ["hidden"]}
        default = brood_spark.train(task, **roles).predict(test)
        brood = brood_spark.train(task, method="brood", guard=NO_GUARD, **roles).predict(test)
        queues = {
            "`_priority`": default["_priority"],
            "`_novelty`": default["_novelty"],
            "`probability`": default["probability"],
            "BROOD alone": brood["probability"],
            **rivals(task),
        }
        results[path.stem] = [recalls(np.asarray(scores), test) for scores in queues.values()]
    results["**Mean**"] = np.mean(list(results.values()), axis=0)
    header("Recall of unseen / known kinds", *queues)
    for name, pairs in results.items():
        digits = 3 if name == "**Mean**" else 2
        row(name, *(f"{unseen:.{digits}f} / {known:.{digits}f}" for unseen, known in pairs))


def novel_share(data: Data) -> None:
    """On the last fifth of each class. The classifier only steers the guard's attention, so it is a plain one."""
    header("Table", "Order", "Test negatives", "Novel", "Times the rate")
    for name, order in (
        ("cards", "time"),
        ("cards", "random"),
        ("give_me_some_credit", "file"),
        ("give_me_some_credit", "random"),
        ("cover", "file"),
        ("cover", "random"),
    ):
        table = pd.read_parquet(data.public / "large" / f"{name}.parquet")
        if order == "time":
            table = table.sort_values("tx_datetime", kind="stable")
        elif order == "random":
            table = table.sample(frac=1, random_state=0)
        classes = table.groupby("label").label
        fifths = classes.cumcount() * 5 // classes.transform("size")
        table["split"] = np.array(["train", "train", "train", "valid", "test"])[fifths]
        model = brood_spark.train(table, "label", "none", split_column="split", guard={"rate": RATE})
        novel = model.predict(table[(table.split == "test") & (table.label == 0)], accept_drift=True)["_novel"]
        row(name, order, f"{len(novel):,}", f"{novel.mean():.2%}", f"{novel.mean() / RATE:.2f}")


def floor_cost(data: Data) -> None:
    header("Test AP, `split_0`", "Prudence `off`", "`floor`", "Cost")
    scores = []
    for path in published(data)[1]["imbalanced"]:
        table = pd.read_parquet(path).drop(columns=["split_1", "split_2", "split_3"])
        test = table[table.split_0 == "test"]
        floored = brood_spark.train(table, "label", positive=1, split_column="split_0")
        bare = replace(floored, model=replace(floored.model, guard=replace(floored.model.guard, prudence="off")))
        precisions = [average_precision_score(test.label, model.predict(test).probability) for model in (bare, floored)]
        scores.append([*precisions, precisions[0] - precisions[1]])
        row(path.stem, *(f"{score:.4f}" for score in scores[-1]))
    row("**Mean**", *(f"{score:.4f}" for score in np.mean(scores, axis=0)))


def guard_time(data: Data) -> None:
    path = data.public / "large" / "cards.parquet"
    table = pd.read_parquet(path)
    header("cards.parquet", "`train`, s", "`model.predict`, s", "The `predict` command, s")
    brood_spark.train(table[:20_000], "label", time="tx_datetime")  # compiles the kernels
    model = data.work / "cards"
    command = ["predict", "--model", model, "--input", path, "--output", data.work / "scores", "--overwrite"]
    seconds = []
    for name, guard in (("Without the guard", NO_GUARD), ("With it", {})):
        training = timed(
            brood_spark.train, table, "label", time="tx_datetime", guard=guard, output=model, overwrite=True
        )
        in_memory = timed(training.result.predict, table, runs=9)
        from_file = timed(run_python, "-m", "brood_spark", *command, runs=2)
        seconds.append([training.seconds, in_memory.seconds, from_file.seconds])
        row(name, *(f"{each:.2f}" for each in seconds[-1]))
    row("Added", *(f"{ratio - 1:+.0%}" for ratio in np.divide(seconds[1], seconds[0])))


BENCHMARKS = {benchmark.__name__: benchmark for benchmark in (unseen_kinds, novel_share, floor_cost, guard_time)}
