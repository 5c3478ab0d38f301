"""The default `train` on raw event logs, by the protocol of docs/results.md."""

import pandas as pd
from sklearn.metrics import average_precision_score

import brood_spark
from benchmarks.data import Data
from benchmarks.measure import header, row, timed


def events(data: Data) -> None:
    """Trains on the oldest 70% of each log, and scores the rest with the whole log as the history."""
    header("Log", "The report's test AP", "The stored model's AP on later rows", "Novel negatives", "Seconds")
    delivered = []
    for task in pd.read_csv(data.public / "events" / "tasks.csv").itertuples():
        log = pd.read_parquet(data.public / "events" / f"{task.table}.parquet")
        is_later = log.pop("split") == "test"
        options = {"time": task.time, "entity": task.entities.split(), "label_delay": task.label_delay}
        training = timed(brood_spark.train, log[~is_later], "label", **options)
        scored = training.result.predict(log[is_later], history=log)
        delivered.append(average_precision_score(scored.label, scored.probability))
        promised = training.result.report["metrics"]["test"]["ap"]
        novel = scored["_novel"][scored.label == 0].mean()
        row(task.table, f"{promised:.3f}", f"{delivered[-1]:.3f}", f"{novel:.2%}", f"{training.seconds:.0f}")
    row("**Mean**", "", f"{sum(delivered) / len(delivered):.3f}", "", "")


def handbook(data: Data) -> None:
    """Follows the handbook: it trains on 25 to 31 July, waits a week, and tests on 8 to 14 August.

    The test leaves out the cards that are known to be compromised by then. One week is too short for a test with a
    week's delay, so the history columns come from `add_history`, and `train` gets that week's rows.
    """
    log = pd.read_parquet(data.public / "events" / "handbook_cards.parquet").drop(columns="split")
    entities = ["customer_id", "terminal_id"]
    table = brood_spark.add_history(log, "label", time="tx_datetime", entity=entities, label_delay="7d")
    day = table.tx_datetime.dt.floor("D")
    model = brood_spark.train(
        table[day.between("2018-07-25", "2018-07-31")], "label", time="tx_datetime", exclude=entities
    )
    first_frauds = day[(table.label == 1) & (day >= "2018-07-25")].groupby(table.customer_id).min()
    is_known = table.customer_id.map(first_frauds) < day - pd.Timedelta("7D")
    test = table[day.between("2018-08-08", "2018-08-14") & ~is_known]
    header("Test rows", "Frauds", "AP", "The handbook's best")
    precision = average_precision_score(test.label, model.predict(test).probability)
    row(f"{len(test):,}", int(test.label.sum()), f"{precision:.3f}", "0.658")


BENCHMARKS = {benchmark.__name__: benchmark for benchmark in (events, handbook)}
