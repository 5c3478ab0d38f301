"""The speed of the history columns: in memory beside polars, on Spark beside a copy, and in a stream."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

import brood_spark
from benchmarks.data import FILE_ROWS, Data
from benchmarks.measure import header, row, timed
from benchmarks.on_spark import MEMORY, apart, run, session
from brood_spark.core.settings import validated
from brood_spark.history.adding import log_with_history
from brood_spark.history.choosing import choose_plan
from brood_spark.history.plan import HistoryPlan
from brood_spark.tables.frames import arrow_source
from brood_spark.workflows import history

ENTITIES = ["card", "merchant"]
WINDOWS = ["1d", "7d", "30d"]
LOG = {"time": "paid_at", "entity": ENTITIES, "id": "payment_id", "label": "label", "label_delay": "7d"}
UNLABELLED = LOG | {
    "label_delay": None,
    "history": {"windows": WINDOWS, "numbers": ["amount"], "categoricals": ["channel"]},
}
DAYS = 180


def payments(data: Data, millions: int) -> Path:
    """Writes a log of 24 columns, with 50 rows for each card. The busiest of its merchants has 18% of the rows."""
    folder = data.work / f"payments-{millions}M"
    folder.mkdir(parents=True, exist_ok=True)
    files = millions * 10**6 // FILE_ROWS
    for part in range(files):
        if not (path := folder / f"{part:04}.parquet").exists():
            _payments_part(part, files).to_parquet(path, index=False)
    return folder


def _payments_part(part: int, files: int) -> pd.DataFrame:
    random = np.random.default_rng([2, part])
    ids = part * FILE_ROWS + np.arange(FILE_ROWS)
    merchant = random.zipf(1.2, FILE_ROWS) % 20_000
    levels = {
        "card": random.integers(files * FILE_ROWS // 50, size=FILE_ROWS),
        "merchant": merchant,
        "category": merchant % 200,
        "country": random.zipf(1.8, FILE_ROWS) % 60,
        "channel": random.integers(4, size=FILE_ROWS),
    }
    return pd.DataFrame(
        {
            "payment_id": ids,
            "paid_at": np.datetime64("2026-01-01", "us") + (ids * DAYS * 86_400 // (files * FILE_ROWS)) * 10**6,
            "amount": random.lognormal(3.3, 0.85, FILE_ROWS).round(2),
            **{name: np.char.add(name[:2], codes.astype(str)) for name, codes in levels.items()},
            **{f"x{i}": random.normal(size=FILE_ROWS).round(5) for i in range(16)},
            "label": (random.random(FILE_ROWS) < 0.005).astype(int),
        }
    )


def _plan(table: pa.Table, settings: dict[str, Any]) -> HistoryPlan:
    plan = choose_plan(arrow_source(table), validated(settings))
    assert plan is not None
    return plan


def history_in_memory(data: Data) -> None:
    """Counts and mean amounts over three windows, by card and merchant. Ours includes choosing the plan."""
    table = pq.read_table(payments(data, 4), columns=["paid_at", *ENTITIES, "amount"])
    frame = polars.DataFrame(table).with_columns(one=1)
    expressions = {}
    for entity in ENTITIES:
        for window in WINDOWS:
            count = polars.col("one").rolling_sum_by("paid_at", window, closed="left")
            mean = polars.col("amount").rolling_mean_by("paid_at", window, closed="left")
            expressions[f"{entity}_count_{window}"] = count.over(entity).fill_null(0)
            expressions[f"{entity}_mean_amount_{window}"] = mean.over(entity)

    def ours() -> pa.Table:
        settings = {"time": "paid_at", "entity": ENTITIES, "history": {"windows": WINDOWS, "numbers": ["amount"]}}
        plan = _plan(table, settings).only(expressions)
        return pa.concat_tables(log_with_history(plan, arrow_source(table)).batches().collect())

    own = timed(ours, runs=3)
    peer = timed(lambda: frame.select(**expressions), runs=3)
    for name in expressions:
        np.testing.assert_allclose(own.result[name].to_numpy(), peer.result[name].to_numpy(), rtol=1e-6)
    header("Rows", "Columns", "Ours, s", "polars, s", "Ratio")
    row(f"{len(table):,}", len(expressions), own.seconds, peer.seconds, f"{own.seconds / peer.seconds:.2f}×")


def _on_spark(data: Data, path: Path, settings: dict[str, Any], with_copy: bool) -> dict[str, Any]:
    with session(data) as engine:
        report = run(history, engine, data, str(path), settings)
        if with_copy:
            writer = engine.spark.read.parquet(str(data.work / "output" / "data")).write.mode("overwrite")
            report["copy"] = timed(writer.parquet, str(data.work / "copy")).seconds
        return report


def history_on_spark(data: Data) -> None:
    """The `history` command with its default columns, beside Spark's copy of its output."""
    report = apart(_on_spark, data, payments(data, 4), LOG, True)
    header("Rows", "Added columns", "`history`, s", "Copy, s", "Ratio", *MEMORY)
    ratio = f"{report['seconds'] / report['copy']:.2f}×"
    row("4,000,000", len(report["history_columns"]), report["seconds"], report["copy"], ratio, *report["memory"])


def history_of_forty_million(data: Data) -> None:
    """The command on four and on forty million rows, in a 6 GB heap, with the columns of one number."""
    header("Rows", "Added columns", "`history`, s", "Over the first", *MEMORY)
    reports = [apart(_on_spark, data, payments(data, millions), UNLABELLED, False) for millions in (4, 40)]
    for report in reports:
        growth = f"{report['seconds'] / reports[0]['seconds']:.1f}×"
        row(f"{report['rows']['real']:,}", len(report["history_columns"]), report["seconds"], growth, *report["memory"])


def history_stream(data: Data) -> None:
    """A stream's `predict_one` beside that of a model without history, and its memory over a million rows."""
    table = pq.read_table(payments(data, 2))
    roles = {"id": "payment_id", "time": "paid_at"}
    past = table[:1_000_000]
    plain = brood_spark.train(past, "label", exclude=["card"], **roles)
    stream = brood_spark.train(past, "label", entity=ENTITIES, label_delay="7d", **roles).stream(past)
    header("Rows streamed", "Without history, ms", "Stream, ms", "Busiest merchant, ms", "Worst ratio", "Memory, MB")
    for start in range(1_000_000, 2_000_000, 200_000):
        timed_rows = table[start : start + 2000].to_pylist()
        without, streamed = (_milliseconds(scorer.predict_one, timed_rows) for scorer in (plain, stream))
        busiest = streamed[[event["merchant"] == "me1" for event in timed_rows]].mean()
        for batch in table[start + 2000 : start + 200_000].to_batches(2000):
            for event in batch.to_pylist():
                stream._past.observe(event)  # only this keeps anything, and scoring them all would take long
        ratio = f"{max(streamed.mean(), busiest) / without.mean():.2f}×"
        row(
            f"{start - 800_000:,}",
            without.mean(),
            streamed.mean(),
            busiest,
            ratio,
            psutil.Process().memory_info().rss >> 20,
        )


def _milliseconds(score: Callable[[dict[str, Any]], object], events: list[dict[str, Any]]) -> np.ndarray:
    """Times each call, by this thread's own clock. The first one unpacks the trees, and counts as the second."""
    seconds = []
    for event in events:
        started = time.thread_time()
        score(event)
        seconds.append(time.thread_time() - started)
    return 1000 * np.array([seconds[1], *seconds[1:]])


BENCHMARKS = {benchmark.__name__: benchmark for benchmark in (history_in_memory, history_on_spark)}
LONG = {benchmark.__name__: benchmark for benchmark in (history_of_forty_million, history_stream)}
