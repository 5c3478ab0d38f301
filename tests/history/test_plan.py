import doctest
import json
import pickle

import numpy as np
import pandas as pd
import pytest

import brood_spark
from brood_spark.api import history as api
from brood_spark.core.settings import validated
from brood_spark.errors import InputError
from brood_spark.history.candidates import suggested_entities
from brood_spark.history.choosing import choose_plan
from brood_spark.history.clock import duration_in_units
from brood_spark.history.plan import HistoryPlan
from brood_spark.history.timeline import Timeline
from brood_spark.tables.profile import Wanted, profiled
from brood_spark.workflows import example_log
from tests.history.logs import assert_same, awkward_log, brute_force, plan_of, source_of

LOG = awkward_log(0)


def test_a_plan_is_stored_as_json_without_any_entity():
    plan = plan_of(LOG)
    text = json.dumps(plan.stored())
    assert HistoryPlan.restored(json.loads(text)) == plan == pickle.loads(pickle.dumps(plan))
    assert "a1" not in text
    assert plan.sentences["shop_positives_5h"] == (
        "The number of positives among the labelled rows of the same shop in the 5h that ended 3h before this row."
    )


@pytest.mark.parametrize(
    ("times", "windows"),
    [
        (pd.date_range("2026-01-01", periods=5000, freq="30min"), "1h 1d 7d 30d"),
        (pd.date_range("2026-01-01", periods=1000), "1d 7d 30d 90d 365d"),
        (pd.date_range("2026-01-01", periods=26), "1d 7d"),
        (pd.date_range("2026-01-01", periods=600, freq="min"), "1min 10min 1h"),
        (pd.date_range("2026-01-01", periods=5000, freq="5min").insert(0, pd.Timestamp(0)), "1h 1d 7d"),
        (np.arange(744), "3 30 100 300"),
        (np.arange(2), "1"),
    ],
)
def test_the_default_windows_suit_the_span_and_the_resolution(times, windows):
    plan = choose_plan(source_of(pd.DataFrame({"at": times, "card": 1})), validated({"time": "at", "entity": "card"}))
    assert [window.name for window in plan.windows] == windows.split()


def test_the_default_numbers_and_categoricals_follow_the_ranking():
    log = brood_spark.example_log(1000)
    log = log.assign(
        fixed=1, a=log.amount + 1, b=log.amount + 2, c=log.amount + 3, till=log.shop, note=log.index.map(hex)
    )
    settings = validated({"time": "paid_at", "entity": "card", "label": "fraud", "exclude": ["a"]})
    plan = choose_plan(source_of(log), settings)
    assert (plan.numbers, plan.keys) == (["amount", "b", "c"], ["card", "shop", "country"])
    plan = choose_plan(source_of(log), settings, ["fraud", "c", "a", "note", "channel"])
    assert (plan.numbers, plan.keys) == (["c", "amount", "b"], ["card", "channel", "shop"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": None}, "--entity needs --time"),
        ({"entity": ["crad"]}, "The nearest is 'card'"),
        ({"entity": ["y"]}, "leak"),
        ({"history": {"numbers": ["y"]}}, "leak"),
        ({"history": {"numbers": ["at"]}}, "--time column"),
        ({"entity": []}, "needs --entity"),
        ({"label_delay": "7"}, "--label-delay cannot be '7'"),
        ({"label_delay": "-1d"}, "--label-delay cannot be"),
        ({"label_delay": "1m"}, "--label-delay cannot be"),
        ({"label_delay": "30d"}, "too short"),
        ({"history": {"windows": ["0d"]}}, "longer than zero"),
        ({"history": {"windows": ["99999999999d"]}}, "far longer"),
        ({"history": {"as_of": "lately"}}, "history.as_of cannot be"),
        ({"time": "id"}, "in its units"),
        ({"time": "kind", "history": {}}, "cannot be read as times"),
        ({"time": "shop", "entity": ["card"], "label_delay": "1", "history": {}}, "holds nulls"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        plan_of(LOG, **options)


def test_a_column_that_would_be_overwritten_is_refused():
    with pytest.raises(InputError, match="card_count_1h"):
        plan_of(LOG.assign(card_count_1h=1))


def test_a_delay_is_parsed_into_the_time_columns_units():
    assert [duration_in_units(text, "stored") for text in ("7d", "36 hours", "2w", "0")] == [7, 1.5, 14, 0]
    assert duration_in_units("2.5", "number") == 2.5


def test_a_timeline_is_the_same_however_the_times_are_cut():
    random = np.random.default_rng(0)
    times = (random.lognormal(20, 3, 30_000) * random.choice([-1, 1], 30_000)).astype(np.int64)
    whole = Timeline.of(times)
    merged = sum(map(Timeline.of, np.array_split(np.sort(times), 9)[::-1]), Timeline.of(times[:0]))
    np.testing.assert_equal(vars(merged), vars(whole))
    assert whole.gaps.max() == np.diff(np.sort(times)).max()


def test_columns_that_look_like_entities_are_suggested():
    log = brood_spark.example_log(5000)
    log = log.assign(terminal_id=log.index % 40, day=log.paid_at.dt.strftime("%Y-%m-%d"), card_limit=log.amount)
    settings = validated({"time": "paid_at", "label": "fraud"})
    source = source_of(log)
    assert suggested_entities(source, profiled(source, Wanted(), None), settings) == ["card", "shop", "terminal_id"]


def test_the_command_writes_the_columns(cli, tmp_path):
    LOG.to_csv(path := tmp_path / "log.csv", index=False)
    options = {"input": path, "time": "at", "label": "y", "label_delay": "3h", "output": tmp_path / "out"}
    settings = ("history.windows=1h,5h,1d", "history.numbers=amount")
    run = cli("history --entity card --entity shop", *settings, **options)
    expected = brute_force(LOG)
    assert "Added 56 columns to 150 rows" in run.out
    assert set(run.report["history_columns"]) == set(expected) - {"id"}
    assert_same(pd.read_parquet(tmp_path / "out" / "data"), expected, list(expected)[1:])
    assert "already done" in cli("history --entity card --entity shop", *settings, **options).out
    assert "--entity is missing" in cli("history", **options).error


@pytest.mark.parametrize("module", [api, example_log])
def test_the_examples_run(module):
    assert doctest.testmod(module).failed == 0
