import math
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import brood_spark
from brood_spark.core.settings import Csv
from brood_spark.history import exchange, kernels
from brood_spark.history.adding import batch_with_history, log_with_history
from brood_spark.history.events import Events, Piece, level_keys
from brood_spark.history.reading import LogReader
from tests.history.logs import OPTIONS, assert_same, awkward_log, brute_force, frame_of, plan_of, source_of


@pytest.mark.parametrize("seed", range(9))
def test_the_columns_equal_a_brute_force_in_any_order_and_batches(seed):
    log = awkward_log(seed)
    plan = plan_of(log)
    shuffled = log.sample(frac=1, random_state=seed)
    made = frame_of(log_with_history(plan, source_of(shuffled, 1 + 7 * seed)))
    expected = brute_force(log)
    assert set(plan.names) == set(expected) - {"id"}
    assert made.id.tolist() == shuffled.id.tolist()
    assert_same(made, expected, plan.names)


@pytest.mark.parametrize(("seed", "parts", "wave_rows"), [(0, 1, 8), (1, 3, 4), (2, 7, 20), (4, 5, 1000), (5, 2, 40)])
def test_shuffles_and_waves_change_nothing(seed, parts, wave_rows):
    log = awkward_log(seed)
    plan = plan_of(log)
    source = source_of(log.sample(frac=1, random_state=0) if seed % 2 else log, 25)
    reader = LogReader.of(plan, source, Csv())
    pieces = source.batches().map(lambda batch: pickle.loads(pickle.dumps(Piece(Events.of(reader, batch), batch))))
    tables = exchange.Exchange(plan, parts, wave_rows).with_columns(pieces).collect()
    assert_same(pa.concat_tables(tables).to_pandas(), brute_force(log), plan.names)


def test_a_task_holds_little_of_a_busy_entity(monkeypatch):
    log = awkward_log(0, rows=20_000, hours=5000).sample(frac=1, random_state=0)
    plan = plan_of(log, entity=["card"])
    source = source_of(log, 2000)
    reader = LogReader.of(plan, source, Csv())
    sizes = []
    compute = exchange.entity_columns
    monkeypatch.setattr(exchange, "entity_columns", lambda *given: sizes.append(len(given[2])) or compute(*given))
    pieces = source.batches().map(lambda batch: Piece(Events.of(reader, batch), batch))
    assert sum(map(len, exchange.Exchange(plan, 20, 1000).with_columns(pieces).collect())) == len(log)
    assert max(sizes) < 3500 < (log.card == "a1").sum() / 3
    assert sum(sizes) < 1.2 * len(log)


def test_a_window_sum_is_the_nearest_double_to_the_exact_one():
    random = np.random.default_rng(0)
    for spread in (3, 60, 900):
        values = random.integers(-3, 4, 3000) * 2.0 ** random.integers(-spread, spread, 3000)
        values = np.where(random.random(3000) < 0.2, values * random.random(3000), values)
        stops = np.arange(1, 3001)
        starts = np.maximum.accumulate(np.maximum(stops - random.integers(1, 40, 3000), 0))
        means = np.empty(3000)
        kernels.window_means(values, starts, stops, np.empty(kernels.MOST_PARTS), means)
        assert means.tolist() == [math.fsum(values[a:b]) / (b - a) for a, b in zip(starts, stops, strict=True)]


@pytest.mark.parametrize("seed", range(3))
def test_later_rows_and_labels_that_were_not_in_change_nothing(seed):
    log = awkward_log(seed)
    plan = plan_of(log)
    now = log["at"].iloc[100]
    batch = log[log["at"] == now].drop(columns="y")
    altered = log.assign(
        y=log.y.mask(log["at"] >= now - pd.Timedelta("3h"), 1), amount=log.amount.mask(log["at"] > now, 1e300)
    )
    made = frame_of(batch_with_history(plan, source_of(batch), source_of(altered)))
    assert_same(made, brute_force(log).iloc[batch.index], plan.names)


def test_ids_match_however_they_are_spelt():
    text = pa.array([" 7", "7.0", "é", "TRUE", "", "NA", None, "007", "1.5", "gone"])
    same = pa.array(["7", "7", "e\u0301", "1", None, None, None, "007", "1.5", None])
    assert level_keys(text, ["gone"]).tolist() == level_keys(same).tolist()
    assert level_keys(pa.array([7.0, np.nan, 1.5])).tolist() == level_keys(text)[[0, 4, 8]].tolist()
    assert level_keys(pa.array([7, None, 1])).tolist() == level_keys(text)[[0, 4, 3]].tolist()
    assert len(set(level_keys(pa.array([2**60, 2**60 + 1, 7]))) | set(level_keys(pa.array(["007"])))) == 4


@pytest.mark.parametrize(
    ("times", "window"),
    [
        ([0.1, 0.2, 0.3, 0.4], "0.1"),
        ([10**18, 10**18 + 1, 10**18 + 2, 10**18 + 3], 1),
        (["28.02.2026", "01.03.2026", "02.03.2026", "03.03.2026"], "24h"),
        ([f"2026-01-01T0{hour}:00:00.000001+01:00" for hour in range(4)], "60min"),
        (pd.date_range("2026-03-29", periods=4, freq="h", tz="Europe/Paris"), "1h"),
        (pd.date_range("2026-01-01", periods=4).date, "1d"),
    ],
)
def test_a_window_holds_its_oldest_instant_for_every_kind_of_time(times, window):
    log = pd.DataFrame({"at": times, "card": "a"})
    made = brood_spark.add_history(log, time="at", entity="card", history={"windows": [window]})
    assert made[f"card_count_{window}"].tolist() == [0, 1, 1, 1]


def test_add_history_keeps_the_callers_kind_of_table():
    log = awkward_log(1).astype({"kind": "category"}).set_axis([7] * 150)
    expected = brute_force(log)
    names = list(expected)[1:]
    made = brood_spark.add_history(log, "y", **OPTIONS)
    pd.testing.assert_frame_equal(made[list(log)], log)
    assert_same(made, expected, names)
    polars = pytest.importorskip("polars")
    for table in (pa.Table.from_pandas(log, preserve_index=False), polars.from_pandas(log)):
        made = brood_spark.add_history(table, "y", **OPTIONS)
        assert type(made) is type(table)
        assert_same(made.to_pandas(), expected, names)


def test_young_labels_become_null_on_request():
    log = awkward_log(0)
    hidden = frame_of(log_with_history(plan_of(log, entity=[], history={}), source_of(log), hide_young_labels=True))
    pd.testing.assert_series_equal(hidden.y, log.y.mask(log["at"] > log["at"].max() - pd.Timedelta("3h")))
    options = OPTIONS | {"history": OPTIONS["history"] | {"as_of": "2026-03-03 03:00"}}
    made = brood_spark.add_history(log, "y", **options)
    then = log.assign(y=log.y.mask(log["at"] > "2026-03-03"))
    pd.testing.assert_series_equal(made.y, then.y)
    assert_same(made, brute_force(then), ["card_positives_1d", "shop_positive_share_5h"])


def test_a_subset_of_the_columns_keeps_their_values():
    log = awkward_log(2)
    names = ["card_same_shop_1d", "shop_count_1h"]
    plan = plan_of(log).only(names)
    assert (plan.inputs, plan.label) == (["at", "card", "shop"], None)
    assert_same(frame_of(log_with_history(plan, source_of(log[["id", *plan.inputs]]))), brute_force(log), names)


def test_spark_gives_the_same_columns(to_spark, monkeypatch):
    monkeypatch.setattr(exchange, "WAVE_VALUES", 6000)
    log = awkward_log(2, rows=300)
    plan = plan_of(log)
    expected = brute_force(log)
    frame = to_spark(log.assign(at=log["at"].dt.as_unit("us"))).repartition(3)
    assert_same(brood_spark.add_history(frame, "y", **OPTIONS).toPandas(), expected, plan.names)
    batch = source_of(frame.where("id >= 200").drop("y"))
    with batch.engine.scope():
        assert_same(frame_of(batch_with_history(plan, batch, source_of(frame))), expected[200:], plan.names)
