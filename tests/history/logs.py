"""Awkward logs, and their history columns by the definition, row by row and in exact fractions."""

import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa

from brood_spark.core.settings import validated
from brood_spark.engines.local import LocalEngine
from brood_spark.history.choosing import choose_plan
from brood_spark.tables.containers import container_of
from brood_spark.tables.source import Source

HOUR = 3600 * 10**6
WINDOWS = {"1h": HOUR, "5h": 5 * HOUR, "1d": 24 * HOUR}
DELAY = 3 * HOUR
HISTORY = {"windows": list(WINDOWS), "numbers": ["amount"], "categoricals": ["kind"]}
OPTIONS = {"id": "id", "time": "at", "entity": ["card", "shop"], "label_delay": "3h", "history": HISTORY}
EXTREMES = [1.7e308, 1.7e308, -1.7e308, 1e18, -1e18, 1e-30, 2.0**53, 0.0, -0.0, np.inf, np.nan]


def awkward_log(seed, rows=150, hours=100):
    """Generates a log in order of time, whose rows tie and lie on the windows' edges.

    Most times are whole hours, or a microsecond off.
    """
    random = np.random.default_rng(seed)
    micros = np.sort(random.integers(hours, size=rows) * HOUR + random.choice([0, 0, 0, 1, -1], rows))
    amount = np.where(random.random(rows) < 0.1 * (seed % 3), random.choice(EXTREMES, rows), random.normal(9, 9, rows))
    return pd.DataFrame(
        {
            "id": np.arange(rows),
            "at": pd.Timestamp("2026-03-01") + pd.to_timedelta(micros, unit="us"),
            "card": random.choice(["a1", "b2", "c3", "d4", None], rows, p=[0.6, 0.2, 0.1, 0.05, 0.05]),
            "shop": random.choice([1, 2, 3, 4, 5, np.nan], rows),
            "kind": random.choice(["x", "y", "z", None], rows),
            "amount": amount,
            "y": random.choice([0, 1, np.nan], rows, p=[0.5, 0.4, 0.1]),
        }
    )


def source_of(frame, rows=None):
    """Offers a frame as a `Source`, in batches of `rows` rows."""
    if rows is None:
        return container_of(frame).source()
    table = pa.Table.from_pandas(frame, preserve_index=False)
    parts = [table[start : start + rows] for start in range(0, len(table), rows)]
    engine = LocalEngine()
    return Source(engine, table.schema, lambda names: engine.spread(parts, lambda part: [part.select(names)]))


def plan_of(log, **options):
    return choose_plan(source_of(log), validated({"label": "y", **OPTIONS, **options}))


def frame_of(source):
    return pa.concat_tables(source.batches().collect()).to_pandas()


def assert_same(made, expected, names):
    """Bit for bit, and matched by id."""
    pd.testing.assert_frame_equal(
        made.set_index("id").sort_index()[names].astype(float),
        expected.set_index("id").sort_index()[names].astype(float),
        check_exact=True,
    )


def brute_force(log):
    rows = log.assign(at=log["at"].dt.as_unit("us").astype("int64"), amount=log.amount.mask(np.isinf(log.amount)))
    rows = rows.astype(object).where(rows.notna(), None).to_dict("records")
    return pd.DataFrame([{"id": row["id"], **_of(row, rows, "card"), **_of(row, rows, "shop")} for row in rows])


def _of(row, rows, entity):
    if row[entity] is None:
        return {}
    now = row["at"]
    own = [other for other in rows if other[entity] == row[entity]]
    columns = {}
    for name, width in WINDOWS.items():
        past = [other for other in own if now - width <= other["at"] < now]
        known = [other for other in own if now - DELAY - width <= other["at"] < now - DELAY]
        positives, negatives = ([other["at"] for other in known if other["y"] == label] for label in (1, 0))
        amounts = [other["amount"] for other in past if other["amount"] is not None]
        # The nearest double to the exact sum, over the count. The halvings keep a sum of huge values finite.
        mean = float(sum(map(Fraction, amounts)) / 1024) / len(amounts) * 1024 if amounts else None
        ratio = row["amount"] / mean if mean and row["amount"] is not None else math.inf
        columns |= {
            f"{entity}_count_{name}": len(past),
            f"{entity}_mean_amount_{name}": mean,
            f"amount_over_{entity}_mean_{name}": ratio if math.isfinite(ratio) else None,
            f"{entity}_max_amount_{name}": max(amounts, default=None),
            f"{entity}_positives_{name}": len(positives),
            f"{entity}_positive_share_{name}": len(positives) / len(positives + negatives)
            if positives + negatives
            else None,
        }
    for suffix, times, pick in (
        ("last", [other["at"] for other in past], max),
        ("first", [other["at"] for other in past], min),
        ("last_positive", positives, max),
        ("first_positive", positives, min),
        ("last_negative", negatives, max),
    ):
        columns[f"{entity}_seconds_since_{suffix}"] = (now - pick(times)) / 1e6 if times else None
    columns[f"{entity}_positive_streak_1d"] = sum(time > max(negatives, default=0) for time in positives)
    for column in {"card", "shop", "kind"} - {entity}:
        values = [other[column] for other in past if other[column] is not None]
        columns[f"{entity}_same_{column}_1d"] = values.count(row[column])
        columns[f"{entity}_distinct_{column}_1d"] = len(set(values))
    return columns
