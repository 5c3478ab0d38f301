"""`demo`: a made-up table of card payments, resampled and then trained on."""

import tempfile

import numpy as np
import pandas as pd

from brood_spark.core.settings import Settings, changed
from brood_spark.engines.spark.engine import SparkEngine as Engine
from brood_spark.workflows import resample, train
from brood_spark.workflows.job import Report


def payments(rows: int = 20_000, seed: int = 0) -> pd.DataFrame:
    """Mixed types, nulls and 1% fraud."""
    random = np.random.default_rng(seed)
    fraud = random.permutation(rows) < rows // 100
    channel = np.where(random.random(rows) < 0.25 + 0.5 * fraud, "online", random.choice(["chip", "tap"], rows))
    table = pd.DataFrame(
        {
            "payment_id": np.arange(rows),
            "amount": random.lognormal(3.2 + 1.1 * fraud, 0.9).round(2),
            "km_from_home": random.lognormal(1.5 + 1.6 * fraud, 1.1).round(1),
            "hour": np.rint(random.normal(14 + 9 * fraud, 4.5)).astype(int) % 24,
            "payments_today": random.poisson(1.5 + 1.5 * fraud),
            "account_days": random.gamma(2.0, 500 - 280 * fraud).round(),
            "channel": channel,
            "merchant": random.choice(["food", "fuel", "travel", "gadgets", "clothes"], rows),
            "card_present": channel != "online",
            "fraud": fraud.astype(int),
        }
    )
    return table.assign(**{name: table[name].mask(random.random(rows) < 0.05) for name in ("km_from_home", "merchant")})


def run(engine: Engine, settings: Settings) -> dict[str, Report]:
    """The reports, by their folders."""
    with tempfile.TemporaryDirectory() as folder:
        payments(seed=settings.seed).to_parquet(path := f"{folder}/payments.parquet")
        shared = {"input": f"file:{path}", "label": "fraud", "id": "payment_id", "overwrite": True}
        outputs = {
            f"{settings.output or 'brood-demo'}/{name}": step
            for name, step in (("resampled", resample), ("trained", train))
        }
        return {
            output: step.run(engine, changed(settings, shared | {"output": output})) for output, step in outputs.items()
        }
