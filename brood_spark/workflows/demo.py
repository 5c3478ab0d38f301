"""`demo`: a made-up table of card payments is resampled and trained on, and then a new kind of fraud arrives."""

import tempfile
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from brood_spark.core.records import Json
from brood_spark.core.settings import Settings, changed
from brood_spark.engines.base import Engine
from brood_spark.inputs.reading import NumberReader
from brood_spark.model.batch_scorer import BatchScorer
from brood_spark.publishing.results import Result
from brood_spark.workflows import resample, train
from brood_spark.workflows.example import example_payments

NEW_FRAUDS = 60
ALERT_SHARE = 0.02


@dataclass(frozen=True)
class Queue:
    alerts: int
    known: int
    new: int
    caught: dict[str, tuple[int, int]]  # of the known and of the new kind, by what ordered the queue
    named: str | None


class Shown(NamedTuple):
    reports: dict[str, Json]  # by their folders
    queue: Queue


def run(engine: Engine, settings: Settings) -> Shown:
    root = settings.output or "brood-demo"
    with tempfile.TemporaryDirectory() as folder:
        example_payments(seed=settings.seed).to_parquet(path := f"{folder}/payments.parquet")
        shared = changed(settings, {"input": f"file:{path}", "label": "fraud", "id": "payment_id", "overwrite": True})
        sampler = None if settings.method == "auto" else settings.method
        reports = {
            f"{root}/resampled": resample.run(
                engine, changed(shared, {"output": f"{root}/resampled", "method": sampler})
            ),
            f"{root}/trained": train.run(engine, changed(shared, {"output": f"{root}/trained"})),
        }
        train.run(engine, changed(shared, {"output": f"{root}/plain", "method": "none", "guard.enabled": False}))
    return Shown(reports, _queue(engine, root, settings.seed))


def next_month(seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Generates payments with card testing (small payments, far too many a day), and flags those rows."""
    table = example_payments(seed=seed + 1)
    random = np.random.default_rng(seed)
    calm = table.index[(table.fraud == 0) & table.card_present & (table.amount < 20)]
    new = table.index.isin(random.choice(calm, NEW_FRAUDS, replace=False))
    table.loc[new, "payments_today"] = random.integers(20, 60, NEW_FRAUDS)
    return table, new


def _queue(engine: Engine, root: str, seed: int) -> Queue:
    table, new = next_month(seed)
    known = table.fraud.to_numpy() == 1
    alerts = int(ALERT_SHARE * len(table))
    rows = pa.Table.from_pandas(table)
    plain, ours = (
        BatchScorer(Result.at(engine, f"{root}/{name}").model(), NumberReader({}, {})).added(rows)[0]
        for name in ("plain", "trained")
    )
    prefix = ours.column_names[0].removesuffix("probability")
    orders = {"plain XGBoost, by probability": plain[0], "this model, by probability": ours[0]}
    named = None
    if f"{prefix}_priority" in ours.column_names:
        orders["this model, by _priority"] = ours[f"{prefix}_priority"]
        firsts = Counter(columns[0] for columns in ours[f"{prefix}_novel_columns"].filter(new).to_pylist() if columns)
        named = max(firsts, key=firsts.__getitem__, default=None)
    tops = {name: np.argsort(-scores.to_numpy(), kind="stable")[:alerts] for name, scores in orders.items()}
    caught = {name: (int(known[top].sum()), int(new[top].sum())) for name, top in tops.items()}
    return Queue(alerts, int(known.sum()), NEW_FRAUDS, caught, named)
