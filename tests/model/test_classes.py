"""Models of many classes, and several positive labels."""

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn import metrics

import brood_spark
from brood_spark.errors import InputError
from brood_spark.model.onnx import to_onnx
from tests.data import payments

TREES = {"n_estimators": 30, "learning_rate": 0.3}
KINDS = ["fine", "refund", "stolen"]
COLUMNS = [f"probability_{kind}" for kind in KINDS]


def kinds(n, seed):
    table = payments(n, seed)
    return table.assign(label=np.select([table.noise > 1.7, table.label == 1], KINDS[1:], "fine"))


LATER = kinds(3000, 1)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kinds") / "model"
    brood_spark.train(kinds(3000, 0), "label", train={"trials": 2}, xgboost=TREES, output=folder)
    return brood_spark.load_model(folder)


def test_the_probabilities_add_up_and_the_prediction_is_the_likeliest(model):
    scored = model.predict(LATER)
    np.testing.assert_allclose(scored[COLUMNS].sum(axis=1), 1)
    np.testing.assert_allclose(scored.probability, 1 - scored.probability_fine)
    np.testing.assert_allclose(scored[COLUMNS].mean(), LATER.label.value_counts(normalize=True)[KINDS], rtol=0.2)
    assert list(scored.prediction) == [KINDS[best] for best in scored[COLUMNS].to_numpy().argmax(axis=1)]
    assert metrics.roc_auc_score(LATER.label, scored[COLUMNS], multi_class="ovr") > 0.88
    by_threshold = model.predict(LATER, threshold=0.1)
    assert (by_threshold.prediction != "fine").equals(scored.probability >= 0.1)


def test_one_row_reasons_and_onnx_agree_with_the_batch(model):
    rows = pd.concat([LATER[:150], LATER[:10].assign(age=900.0)], ignore_index=True)
    scored = model.predict(rows, reasons=1)
    for number in (0, 1, 155, *np.flatnonzero(rows.label == "refund")[:3]):
        one = model.predict_one(rows.iloc[number].to_dict(), reasons=1)
        assert list(one) == list(scored)[rows.shape[1] :]
        assert [one[name] for name in ("prediction", *COLUMNS)] == list(scored.loc[number, ["prediction", *COLUMNS]])
    assert {reasons[0]["feature"] for reasons in scored._reasons[scored.prediction == "refund"]} == {"noise"}
    np.testing.assert_allclose(special.expit(model.explain(rows).sum(axis=1)), scored.probability, atol=1e-6)
    session = pytest.importorskip("onnxruntime").InferenceSession(to_onnx(model.model))
    outputs = session.run(["probability", *COLUMNS], model.onnx_inputs(rows))
    np.testing.assert_allclose(outputs, scored[["probability", *COLUMNS]].T, atol=1e-5)


def test_evaluate_agrees_with_scikit_learn(model):
    scored = model.predict(LATER)
    report = model.evaluate(LATER)
    by_class = report["class_metrics"]["all"]
    precisions = [metrics.average_precision_score(LATER.label == kind, scored[f"probability_{kind}"]) for kind in KINDS]
    assert [by_class["classes"][kind]["ap"] for kind in KINDS] == pytest.approx(precisions)
    assert by_class["mean_ap"] == pytest.approx(np.mean(precisions))
    assert by_class["log_loss"] == pytest.approx(metrics.log_loss(LATER.label, scored[COLUMNS]))
    assert by_class["confusion"] == metrics.confusion_matrix(LATER.label, scored.prediction).tolist()
    assert report["metrics"]["all"]["roc_auc"] == pytest.approx(
        metrics.roc_auc_score(LATER.label != "fine", scored.probability)
    )
    assert report["drift"]["score"] < 0.1
    assert set(model.report["class_metrics"]) == {"test", "baseline"}


def test_numbered_classes_with_a_time_and_a_sampler_on_both_engines(any_cli, tmp_path):
    table = kinds(1500, 0).assign(label=lambda rows: rows.label.map({"fine": 7, "refund": 1, "stolen": 3}))
    table.assign(day=np.arange(1500) // 10).to_parquet(path := tmp_path / "rows.parquet")
    options = {"input": path, "label": "label", "time": "day", "method": "weights", "output": tmp_path / "model"}
    assert "Mean" in any_cli("train", "xgboost.n_estimators=10", "xgboost.eta=0.5", **options).out
    any_cli("predict", model=tmp_path / "model", input=path, output=tmp_path / "scores")
    scored = pd.read_parquet(tmp_path / "scores" / "data")
    assert (scored.prediction == scored.label).mean() > 0.85 and set(scored.prediction) == {1, 3, 7}
    np.testing.assert_allclose(scored.probability, scored.probability_1 + scored.probability_3)


def test_several_labels_may_be_positive(cli, tmp_path):
    kinds(2000, 0).to_csv(path := tmp_path / "rows.csv", index=False)
    cli(
        "train --positive refund --positive stolen", input=path, label="label", method="none", output=tmp_path / "model"
    )
    model = brood_spark.load_model(tmp_path / "model")
    scored = model.predict(LATER)
    assert set(scored.prediction) == {"fine", "refund or stolen"}
    expected = metrics.average_precision_score(LATER.label != "fine", scored.probability)
    assert model.evaluate(LATER)["metrics"]["all"]["ap"] == pytest.approx(expected) and expected > 0.6
    rows = brood_spark.resample(LATER, "label", "none", positive=KINDS[1:])
    assert rows._target.equals((rows.label != "fine").astype(float))


def test_the_floor_moves_a_novel_row_toward_the_rare_class_whichever_is_positive():
    table = payments().assign(label=lambda rows: rows.label.map({0: "ok", 1: "fraud"}))
    model = brood_spark.train(table, "label", "none", positive="ok", guard={"c": 3}, xgboost=TREES)
    calm = table.query("amount < 20 and age > 60 and code == 'm1'")
    ordinary, odd = model.predict(calm), model.predict(calm.assign(noise=50.0))
    assert ordinary._novel.mean() < 0.1 and odd._novel.all()
    np.testing.assert_allclose(odd.probability, 1 - 3 * (table.label == "fraud").mean())
    scored = model.predict(table)
    assert scored._priority[table.label == "fraud"].mean() > 2 * scored._priority[table.label == "ok"].mean()


@pytest.mark.parametrize(
    ("label", "options", "cause"),
    [
        (np.arange(3000) % 60, {}, "60 classes, and the limit is 50"),
        (np.arange(3000) % 7 / 4, {}, "looks continuous"),
        (np.minimum(np.arange(3000) // 1498, 2), {}, "class 2 has 4 rows"),
        (np.arange(3000) % 3, {"cost": {"miss": 9, "alert": 1}}, "cost.miss needs two classes"),
        (np.arange(3000) % 3, {"features": {"increasing": ["age"]}}, "features.increasing needs two classes"),
        (np.arange(3000) % 3, {"positive": [0, 1, 2]}, "leave at least one"),
    ],
)
def test_what_cannot_work_is_refused(label, options, cause):
    with pytest.raises(InputError, match=cause):
        brood_spark.train(payments().assign(label=label), "label", **options)
