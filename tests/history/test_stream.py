import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from brood_spark.errors import InputError
from brood_spark.history.stream import HistoryStream
from tests.history.logs import assert_same, awkward_log, brute_force, plan_of, source_of


def observed(stream, rows):
    return pd.DataFrame([{"id": row["id"], **stream.observe(row)} for row in rows.to_dict("records")])


@pytest.mark.parametrize("seed", range(6))
def test_a_stream_equals_a_brute_force_with_labels_set_later(seed):
    log = awkward_log(seed, rows=400)
    plan = plan_of(log)
    stream = HistoryStream(plan, source_of(log[:150]))
    made = []
    for row in log[150:].to_dict("records"):
        label = row.pop("y")
        made.append({"id": row["id"], **stream.observe(row)})
        assert stream.set_label(f"{row['id']}.0", 1) and stream.set_label(row["id"], label)
    assert_same(pd.DataFrame(made), brute_force(log)[150:], plan.names)


@pytest.mark.parametrize("seed", range(3))
def test_a_late_row_sees_the_rows_that_arrived_and_were_older(seed):
    log = awkward_log(seed, rows=300, hours=80)
    plan = plan_of(log)
    late = log[100:].iloc[np.argsort(np.arange(200) + np.random.default_rng(seed).integers(12, size=200))]
    made = observed(HistoryStream(plan, source_of(log[:100])), late)
    for place in range(9, 200, 38):
        arrived = pd.concat([log[:100], late[: place + 1]])
        assert_same(made[place : place + 1], brute_force(arrived)[-1:], plan.names)


@pytest.mark.parametrize("id", ["id", None])
def test_a_row_of_the_log_counts_once(id):
    log = awkward_log(1, rows=300)
    plan = plan_of(log, id=id)
    made = observed(HistoryStream(plan, source_of(log[:200])), log[190:])
    assert_same(made, brute_force(log)[190:], plan.names)


def test_a_row_that_is_sent_again_replaces_its_copy():
    log = awkward_log(0, rows=300)
    plan = plan_of(log)
    stream = HistoryStream(plan, source_of(log[:200]))
    made = []
    for row in log[200:].to_dict("records"):
        stream.observe(row | {"amount": 1e99, "card": "a1", "at": row["at"] - pd.Timedelta("1min")})
        stream.observe(row | {"id": -1}, remember=False)
        made.append({"id": row["id"], **stream.observe(row)})
    assert_same(pd.DataFrame(made), brute_force(log)[200:], plan.names)


def test_a_stream_forgets_but_one_wrong_date_does_not_empty_it():
    log = awkward_log(0, rows=3000, hours=1500)
    log = log.assign(shop=log.id // 4)
    plan = plan_of(log)
    stream = HistoryStream(plan, source_of(log[:100]))
    observed(stream, log[100:2900])
    stream.observe({**log.iloc[0], "id": -1, "at": "2099-01-01"})
    assert_same(observed(stream, log[2900:]), brute_force(log[2700:])[200:], plan.names)
    assert len(stream) < 170
    assert not stream.set_label(5, 1)
    with pytest.raises(InputError, match="too old"):
        stream.observe(log.iloc[2000].to_dict())


def test_threads_lose_no_row():
    log = awkward_log(0, rows=600, hours=6)
    plan = plan_of(log)
    stream = HistoryStream(plan, None, accept_drift=True)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(stream.observe, log.to_dict("records")))
    finally:
        sys.setswitchinterval(interval)
    assert_same(observed(stream, log[-20:]), brute_force(log)[-20:], plan.names)


def test_a_missing_past_and_bad_rows_are_refused():
    log = awkward_log(0, rows=400)
    plan = plan_of(log)
    row = log.iloc[300].to_dict()
    with pytest.raises(InputError, match="no history"):
        HistoryStream(plan, None)
    for history, message in ((log[:100], "history is stale"), (log[270:300], "history starts too late")):
        with pytest.raises(InputError, match=message):
            HistoryStream(plan, source_of(history)).observe(row)
    stream = HistoryStream(plan, source_of(log[:300]))
    held = len(stream)
    for name, value in (("at", None), ("at", "soon"), ("amount", "much"), ("y", "maybe")):
        with pytest.raises(InputError, match=repr(name)):
            stream.observe(row | {name: value})
    assert len(stream) == held


def test_a_service_loads_no_heavy_library():
    script = "import sys, brood_spark.history.stream; print({'pyspark', 'matplotlib', 'numba'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"
