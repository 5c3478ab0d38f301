"""Models that are trained on an event log, in every way of scoring."""

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.metrics import average_precision_score

import brood_spark
from brood_spark.errors import InputError
from brood_spark.evaluation.delayed import delayed_cuts
from brood_spark.model.onnx import to_onnx
from brood_spark.model.storage import files_of

LOG = brood_spark.example_log(12_000)
PAST, LATER = LOG[:9000], LOG[9000:]
DELAY = pd.Timedelta("3D")
TREES = {"n_estimators": 40, "learning_rate": 0.3}
OPTIONS = {"id": "payment_id", "time": "paid_at", "entity": ["card", "shop"], "label_delay": "3d"}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("log") / "model"
    brood_spark.train(PAST, "fraud", **OPTIONS, train={"trials": 2}, xgboost=TREES, output=folder)
    return brood_spark.load_model(folder)


@pytest.fixture(scope="module")
def scored(model):
    return model.predict(LATER, history=LOG)


def test_the_past_helps_and_later_rows_are_neither_novel_nor_drift(model, scored):
    raw = brood_spark.train(PAST, "fraud", "none", id="payment_id", time="paid_at", xgboost=TREES)
    precisions = [average_precision_score(LATER.fraud, rows.probability) for rows in (scored, raw.predict(LATER))]
    assert precisions[0] > precisions[1] + 0.15
    assert "--entity card" in " ".join(raw.report["notes"])
    assert list(scored)[: LOG.shape[1] + 1] == [*LOG, "probability"]
    assert scored._novel[LATER.fraud == 0].mean() < 0.02
    report = model.evaluate(LATER, history=LOG)
    assert report["metrics"]["all"]["ap"] == pytest.approx(precisions[0])
    # A count over 30 days would drift far if the reference held the warm-up. The few shops' counts move by chance.
    assert max(index for name, index in report["drift"]["features"].items() if name.startswith("card_count_")) < 0.1


def test_the_model_stores_no_entity_and_its_test_waits_for_the_labels(model):
    assert not {"card", "shop"} & set(model.features)
    assert f'"{LOG.card[0]}"'.encode() not in files_of(model.model)["model.json"]
    train, valid, test = (model.report["split"][part] for part in ("train", "valid", "test"))
    assert pd.Timestamp(valid["last"]) + DELAY < pd.Timestamp(test["first"])
    assert pd.Timestamp(test["last"]) + DELAY <= PAST.paid_at.max()
    sizes = np.array([part["rows"] for part in (train, valid, test)])
    np.testing.assert_allclose(sizes / sizes.sum(), [0.6, 0.2, 0.2], atol=0.02)


def test_young_labels_do_not_reach_the_model():
    young = PAST.paid_at > PAST.paid_at.max() - DELAY
    one, other = (
        brood_spark.train(log, "fraud", "none", **OPTIONS, xgboost=TREES)
        for log in (PAST, PAST.assign(fraud=PAST.fraud.mask(young, 1 - PAST.fraud)))
    )
    assert files_of(one.model) == files_of(other.model)


@pytest.mark.parametrize("seed", range(4))
def test_no_score_moves_with_later_rows_or_labels_that_were_not_in(model, scored, seed):
    random = np.random.default_rng(seed)
    first = random.integers(len(LATER) - 500)
    batch = LATER[first : first + random.integers(1, 150)]
    after = LOG.paid_at > batch.paid_at.max()
    young = LOG.paid_at >= batch.paid_at.max() - DELAY
    changed = LOG.assign(
        amount=LOG.amount.mask(after, 1e9),
        card=LOG.card.mask(after, batch.card.iloc[0]),
        fraud=LOG.fraud.mask(young, random.integers(2, size=len(LOG))),
    )
    again = model.predict(batch.assign(fraud=1), history=changed.sample(frac=0.999999, random_state=seed))
    pd.testing.assert_series_equal(again.probability, scored.probability[batch.index])


def test_a_stream_reasons_and_onnx_agree_with_the_batch(model, scored):
    stream = model.stream(PAST.assign(fraud=PAST.fraud.where(PAST.index < 8500)))
    for payment_id, label in zip(PAST.payment_id[8500:], PAST.fraud[8500:], strict=True):
        assert stream.set_label(payment_id, label)
    rows = LATER[:100]
    singly = [stream.predict_one(row) for row in rows.drop(columns="fraud").to_dict("records")]
    np.testing.assert_array_equal([one["probability"] for one in singly], scored.probability[:100])
    np.testing.assert_allclose([one["_priority"] for one in singly], scored._priority[:100])
    parts = model.explain(rows, history=LOG)
    np.testing.assert_allclose(special.expit(parts.sum(axis=1)), scored.probability[:100], atol=1e-6)
    assert set(model.report["history_columns"]) <= set(parts)
    session = pytest.importorskip("onnxruntime").InferenceSession(to_onnx(model.model))
    probability, _ = session.run(None, model.onnx_inputs(rows, history=LOG))
    np.testing.assert_allclose(probability, scored.probability[:100], atol=1e-5)


def test_a_missing_past_is_refused_unless_it_is_accepted(model):
    for history in (None, LOG[:4000], LOG.drop(columns="amount")):
        with pytest.raises(InputError, match="history"):
            model.predict(LATER, history=history)
    assert len(model.predict(LATER[:50], accept_drift=True)) == 50
    with pytest.raises(InputError, match="stream"):
        model.predict_one(LATER.iloc[0].to_dict())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"time": None}, "needs `time`"),
        ({"label_delay": "soon"}, "cannot be 'soon'"),
        ({"label_delay": "35d"}, "too short"),
    ],
)
def test_options_that_cannot_work_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        brood_spark.train(PAST, "fraud", **OPTIONS | options)


def test_the_cuts_leave_the_shares_among_the_rows_outside_the_gaps():
    assert delayed_cuts(np.arange(1200.0), [0.6, 0.2, 0.2], 100) == [700, 1000]


def test_the_commands_agree_with_python(any_cli, model, scored, tmp_path):
    model.save(tmp_path / "model")
    LOG.to_parquet(log := tmp_path / "log.parquet", coerce_timestamps="us")
    LATER[-500:].to_csv(today := tmp_path / "today.csv", index=False)
    options = {"model": tmp_path / "model", "input": today, "history": log}
    any_cli("predict", **options, output=tmp_path / "scores")
    written = pd.read_parquet(tmp_path / "scores" / "data").sort_values("payment_id")
    assert list(written) == list(scored)
    np.testing.assert_allclose(written.probability, scored.probability[-500:])
    report = any_cli("evaluate", **options, output=tmp_path / "check").report
    assert report["metrics"]["all"]["ap"] == pytest.approx(average_precision_score(written.fraud, written.probability))


def test_spark_trains_and_scores_as_memory_does(to_spark):
    options = OPTIONS | {"history": {"windows": ["7d"]}, "xgboost": TREES}
    log = LOG[:6000].astype({"paid_at": "datetime64[us]"})
    in_memory, on_spark = (brood_spark.train(rows, "fraud", "none", **options) for rows in (log, to_spark(log)))
    expected = in_memory.predict(log[-200:], history=log).probability
    scored = on_spark.predict(to_spark(log[-200:]), history=to_spark(log)).toPandas().sort_values("payment_id")
    np.testing.assert_allclose(scored.probability, expected)
    parts = on_spark.explain(to_spark(log[-200:]), history=to_spark(log)).toPandas().set_index("payment_id")
    np.testing.assert_allclose(special.expit(parts.sort_index().sum(axis=1)), expected, atol=1e-6)


def test_resample_keeps_every_label_and_compare_is_a_rolling_backtest():
    rows = brood_spark.resample(PAST, "fraud", "smote", **OPTIONS, history={"windows": ["7d"]})
    real = rows[rows._origin == "real"]
    expected = brood_spark.add_history(PAST, "fraud", **OPTIONS, history={"windows": ["7d"]})
    pd.testing.assert_frame_equal(real[list(expected)], expected, check_dtype=False)
    report = brood_spark.compare(
        LOG, "fraud", ["weights"], **OPTIONS, compare={"folds": 3}, xgboost={"n_estimators": 5}
    )
    sizes = [(score["train_rows"], score["test_rows"]) for score in report["scores"] if score["method"] == "none"]
    assert [round(train / test) for train, test in sizes] == [1, 2, 3]
