import pandas as pd
import pytest

from brood_spark.core.settings import validated
from brood_spark.engines.local import LocalEngine
from brood_spark.errors import InputError
from brood_spark.history.adding import batch_with_history
from brood_spark.history.pruning import read_history
from tests.history.logs import assert_same, awkward_log, brute_force, frame_of, plan_of, source_of

LOG = awkward_log(3, rows=400)
EXPECTED = brute_force(LOG)


def scored(plan, batch, history, **options):
    past = None if history is None else source_of(history, 50)
    return frame_of(batch_with_history(plan, source_of(batch), past, **options))


@pytest.mark.parametrize("id", ["id", None])
@pytest.mark.parametrize("end", [300, 350, 400])
def test_a_row_in_both_the_batch_and_the_history_counts_once(id, end):
    plan = plan_of(LOG, id=id)
    respelt = LOG[:end].assign(id=LOG.id.map("{}.0".format), shop=LOG.shop.astype("Int64"), card=LOG.card + " ")
    batch = LOG[300:].assign(y=LOG.y.mask(LOG.id < end))
    assert_same(scored(plan, batch, respelt.sample(frac=1, random_state=0)), EXPECTED[300:], plan.names)


def test_equal_rows_are_paired_off_and_others_are_kept():
    plan = plan_of(LOG, id=None).only(["card_count_1h"])
    times = pd.to_datetime(["2026-03-01 10:00"] * 4 + ["2026-03-01 10:30"])
    log = pd.DataFrame({"at": times, "card": "a", "till": [1, 1, 1, 2, 1]})
    assert scored(plan, log[2:], log[:3], accept_drift=True).card_count_1h.tolist() == [0, 0, 4]


def test_an_id_that_names_an_entity_does_not_hide_its_earlier_rows():
    plan = plan_of(LOG, id="card")
    assert_same(scored(plan, LOG[300:], LOG), EXPECTED[300:], plan.names)


@pytest.mark.parametrize(
    ("history", "message"),
    [
        (None, "no history"),
        (LOG[:0], "history has no rows"),
        (LOG[:100], "history is stale"),
        (LOG[:260], "history is stale"),
        (pd.concat([LOG[:100], LOG[300:]]), "history is stale"),
        (LOG[250:], "history starts too late"),
        (LOG[320:], "history starts too late"),
        (pd.concat([LOG[:210], LOG[290:]]), "history has no rows between"),
        (LOG.drop(columns="amount"), "history lacks the column 'amount'"),
        (LOG.drop(columns="y"), "history lacks the column 'y'"),
        (LOG.drop(columns="at"), "history lacks the column 'at'"),
    ],
)
def test_a_missing_past_is_refused_unless_drift_is_accepted(history, message):
    plan = plan_of(LOG)
    with pytest.raises(InputError, match=message):
        scored(plan, LOG[300:], history)
    assert len(scored(plan, LOG[300:], history, accept_drift=True)) == 100


def test_a_history_need_not_start_before_the_training_log():
    plan = plan_of(LOG)
    for rows in (slice(0, 400), slice(20, 60)):
        assert_same(scored(plan, LOG[rows], LOG), EXPECTED[rows], plan.names)


def test_a_training_log_with_a_stray_old_row_is_its_own_history():
    log = awkward_log(0, rows=3000)
    log.loc[0, "at"] = pd.Timestamp("1970-01-01")
    plan = plan_of(log)
    assert_same(scored(plan, log[:50], log), brute_force(log[:50]), plan.names)


def test_a_label_that_arrived_since_does_not_make_another_row():
    plan = plan_of(LOG, id=None, label_delay=None)
    assert_same(scored(plan, LOG[300:].assign(y=0.0), LOG), EXPECTED[300:], plan.names)


def test_labels_that_training_never_saw_are_refused():
    with pytest.raises(InputError, match="know only"):
        scored(plan_of(LOG), LOG[300:], LOG.assign(y=LOG.y.map({0: "no", 1: "yes"})))


def test_files_that_no_window_reaches_are_not_read(tmp_path):
    plan = plan_of(LOG)
    for start in range(0, 400, 20):
        LOG[start : start + 20].to_parquet(tmp_path / f"{start:03}.parquet", coerce_timestamps="us")
    batch = source_of(LOG[300:320].drop(columns="y"))
    history = read_history(LocalEngine(), validated({"history.log": tmp_path}), plan, batch)
    assert 140 <= frame_of(history).id.min() < frame_of(history).id.max() < 340
    assert_same(frame_of(batch_with_history(plan, batch, history)), EXPECTED[300:320], plan.names)
    with pytest.raises(InputError, match="Check --history"):
        read_history(LocalEngine(), validated({"history.log": tmp_path / "none"}), plan, batch)


def test_a_history_in_a_csv_file_gives_the_same_columns(tmp_path):
    plan = plan_of(LOG)
    path = tmp_path / "log.csv"
    LOG.astype({"shop": "Int64", "y": "Int64"}).to_csv(path, sep=";", decimal=",", na_rep="NA", index=False)
    batch = source_of(LOG[300:].drop(columns="y"))
    history = read_history(LocalEngine(), validated({"history.log": path}), plan, batch)
    assert_same(frame_of(batch_with_history(plan, batch, history)), EXPECTED[300:], plan.names)


def test_a_spark_table_is_read_with_a_condition_on_its_time(engine, to_spark):
    log = awkward_log(3, rows=300, hours=300)
    plan = plan_of(log)
    frame = to_spark(log.assign(at=log["at"].dt.as_unit("us")))
    frame.createOrReplaceTempView("history_log")
    batch = source_of(frame.where("id >= 280"))
    ids = frame_of(read_history(engine, validated({"history.log": "table:history_log"}), plan, batch)).id
    assert set(log.id[log["at"] >= log["at"][280] - pd.Timedelta("27h")]) <= set(ids) <= set(range(150, 300))
