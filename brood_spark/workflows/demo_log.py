"""`demo --log`: a made-up event log is trained on, with and without each card's and shop's past."""

import tempfile
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from brood_spark.core.records import Json
from brood_spark.core.settings import Settings, changed
from brood_spark.engines.base import Engine
from brood_spark.workflows import evaluate, train
from brood_spark.workflows.example_log import example_log

LATER = pd.Timedelta("21D")
PAST = {"entity": ["card", "shop"], "label_delay": "3d"}


class LogDemo(NamedTuple):
    folder: str  # of the model with history
    report: Json
    precisions: dict[str, float]  # each model's average precision on the last three weeks


def run(engine: Engine, settings: Settings) -> LogDemo:
    root = settings.output or "brood-demo"
    log = example_log(seed=settings.seed)
    is_later = log.paid_at > log.paid_at.max() - LATER
    with tempfile.TemporaryDirectory() as folder:
        paths = {}
        for name, rows in (("log", log), ("past", log[~is_later]), ("later", log[is_later])):
            rows.to_parquet(path := Path(folder, f"{name}.parquet"), index=False, coerce_timestamps="us")
            paths[name] = path.as_uri()

        def tested(name: str, training: Json, scoring: Json) -> tuple[Json, float]:
            roles = {"input": paths["past"], "label": "fraud", "id": "payment_id", "time": "paid_at"}
            model = f"{root}/{name}"
            report = train.run(engine, changed(settings, roles | training | {"output": model, "overwrite": True}))
            places = {"input": paths["later"], "model": model, "output": f"{model}-later", "overwrite": True}
            return report, evaluate.run(engine, changed(Settings(), places | scoring))["metrics"]["all"]["ap"]

        _, raw = tested("raw", {"method": "none"}, {})
        report, with_history = tested("with-history", PAST, {"history.log": paths["log"]})
    precisions = {"Plain XGBoost on the log's own columns": raw, "This model, with history": with_history}
    return LogDemo(f"{root}/with-history", report, precisions)
