"""`evaluate`, against scikit-learn and pandas."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import average_precision_score, recall_score, roc_auc_score

import brood_spark
from brood_spark.errors import InputError
from tests.data import payments

QUICK = {"n_estimators": 25, "learning_rate": 0.3, "max_depth": 3}


def later(days=90):
    table = payments(2000, seed=1).assign(
        customer=np.arange(2000) // 4, at=pd.Timestamp("2026-01-05") + pd.to_timedelta(np.arange(2000) % days, "D")
    )
    return table.assign(label=table.label.mask(table.index % 10 == 0), age=table.age + 10)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    table = payments().assign(customer=np.arange(3000) // 4)
    brood_spark.train(table, "label", "none", group="customer", xgboost=QUICK, output=folder / "good")
    brood_spark.train(
        table, "label", "none", exclude=["amount", "code", "customer"], xgboost=QUICK, output=folder / "blind"
    )
    return folder


def test_metrics_segments_drift_and_the_verdict(any_cli, folder, tmp_path):
    later().to_csv(tmp_path / "in.csv", index=False)
    options = {"model": folder / "good", "against": folder / "blind", "input": tmp_path / "in.csv"}
    report = any_cli("evaluate --segment code --segment at", **options, output=tmp_path / "out").report
    model = brood_spark.load_model(folder / "good")
    scored = model.predict(later())
    rows = scored.dropna(subset="label")
    assert (report["rows"]["real"], report["null_labels"]) == (2000, 200)
    assert report["metrics"]["all"]["ap"] == pytest.approx(average_precision_score(rows.label, rows.probability))
    assert report["metrics"]["all"]["recall"] == pytest.approx(recall_score(rows.label, rows.prediction))
    for code, segment in rows.groupby("code"):
        found = report["segments"]["code"][code]
        assert (found["rows"], found["ap"]) == pytest.approx(
            (len(segment), average_precision_score(segment.label, segment.probability))
        )
        own, others = scored[scored.code == code], scored[scored.code != code]
        assert (found["scored_rows"], found["alert_rate"], found["mean_probability"]) == pytest.approx(
            (len(own), own.prediction.mean(), own.probability.mean())
        )
        assert found["alert_rate_ratio"] == pytest.approx(own.prediction.mean() / others.prediction.mean())
        assert found["drift"]["features"] == pytest.approx(
            model.evaluate(later()[scored.code == code])["drift"]["features"]
        )
    for depth in report["queue"]:
        shared_by_ties = rows.groupby("_priority").label.transform("mean")
        top = rows._priority.nlargest(int(depth["alerts"])).index
        assert depth["by_priority"] == pytest.approx(shared_by_ties[top].sum())
    weeks = rows.groupby(rows["at"].dt.to_period("W").dt.start_time).label.count()
    assert {name: found["rows"] for name, found in report["segments"]["at"].items()} == {
        f"week of {day:%F}": size for day, size in weeks.items()
    }

    shares = [0.01, 0.05, *np.arange(1, 10) / 10, 0.95, 0.99]
    edges = [-np.inf, *payments().age.quantile(shares).unique(), np.inf]
    before, now = (
        pd.cut(table.age, edges).value_counts(sort=False, normalize=True).clip(1e-4) for table in (payments(), later())
    )
    assert report["drift"]["features"]["age"] == pytest.approx(
        stats.entropy(before, now) + stats.entropy(now, before), rel=1e-3
    )
    assert report["drift"]["features"]["amount"] < 0.03
    assert report["drift"]["novel_share"] == scored["_novel"].mean()
    assert report["verdict"]["outcome"] == "better" and "groups" in report["verdict"]["basis"]
    assert "By code" in (tmp_path / "out" / "report.html").read_text()


def test_days_months_and_rows_without_both_classes(folder):
    model = brood_spark.load_model(folder / "good")
    assert next(iter(model.evaluate(later(5), segment="at")["segments"]["at"])) == "2026-01-05"
    assert next(iter(model.evaluate(later(400), segment="at")["segments"]["at"])) == "2026-01"
    unlabelled = model.evaluate(later().assign(label=None))
    assert unlabelled["metrics"] is None and unlabelled["drift"]["features"]["age"] > 0.25
    honest = model.evaluate(later().assign(label=False), against=folder / "blind")
    assert (honest["metrics"]["all"]["ap"], honest["metrics"]["all"]["precision"], honest["verdict"]) == (None, 0, None)


def test_segments_have_drift_and_weighted_rates_without_any_label(folder):
    model = brood_spark.load_model(folder / "good")
    rows = later().assign(label=None, batch=[f"b{i // 180}" for i in range(2000)], w=np.arange(2000) % 3)
    segments = model.evaluate(rows, segment="batch", weight="w")["segments"]["batch"]
    assert list(segments) == [f"b{i}" for i in range(12)]
    first = model.predict(rows[:180])
    assert segments["b0"]["alert_rate"] == pytest.approx(np.average(first.prediction, weights=first.w))
    assert (segments["b0"]["rows"], segments["b0"]["ap"], segments["b0"]["drift"]["drifted"]) == (0, None, ["age"])
    assert segments["b11"]["drift"]["features"]["noise"] > 0.25 and "noise" not in segments["b11"]["drift"]["drifted"]


def test_a_column_of_scores_from_a_file(any_cli, folder, tmp_path):
    rows = later().assign(old=lambda rows: (300 + rows.amount).round().where(rows.label.notna()))
    rows.to_csv(tmp_path / "in.csv", index=False)
    options = {"model": folder / "good", "input": tmp_path / "in.csv", "output": tmp_path / "out"}
    done = any_cli("evaluate", "against_column=old", **options)
    rows = brood_spark.load_model(folder / "good").predict(rows).dropna(subset="label")
    rival, verdict = done.report["against"]["all"], done.report["verdict"]
    for key, metric, own in (("ap", average_precision_score, verdict), ("roc_auc", roc_auc_score, verdict["roc_auc"])):
        assert rival[f"{key}_low"] < rival[key] == pytest.approx(metric(rows.label, rows.old))
        assert own["gain"] == pytest.approx(metric(rows.label, rows.probability) - rival[key])
        assert own["outcome"] == "better"
    assert (rival["log_loss"], rival["precision"]) == (None, None)
    assert "better than the scores in 'old'" in done.out
    refused = any_cli("evaluate", "against_column=code", **options, overwrite=True)
    assert refused.status == 2 and "'code'" in refused.error


@pytest.mark.parametrize(
    "scale", [lambda p: 1e9 + p, lambda p: p**9, lambda p: np.log(p) - 50, lambda p: 1e6 / (1 - p)]
)
def test_only_the_order_of_a_columns_scores_counts(folder, scale):
    model = brood_spark.load_model(folder / "good")
    rows = later().dropna()
    old = scale(model.predict(rows).probability.astype(float))
    verdict = model.evaluate(rows.assign(old=old), against_column="old")["verdict"]
    assert (verdict["outcome"], verdict["gain"]) == ("no clear difference", pytest.approx(0, abs=1e-6))
    assert verdict["high"] - verdict["low"] < 0.03


def test_a_useless_column_loses_and_there_is_no_winner_on_learnt_rows(folder):
    model = brood_spark.load_model(folder / "good")
    assert model.evaluate(later().assign(old=1), against_column="old")["verdict"]["outcome"] == "better"
    verdict = model.evaluate(payments(), against_column="amount")["verdict"]
    assert verdict["low"] > 0 and verdict["outcome"] == verdict["roc_auc"]["outcome"] == "no clear difference"


def test_refusals(folder):
    model = brood_spark.load_model(folder / "good")
    for rows, options, cause in [
        (later().assign(label=[0, 2] * 1000), {}, "holds 2, which the model does not know"),
        (later().drop(columns="label"), {}, "`label` names the column 'label'"),
        (later(), {"segment": "amount"}, "at most 500 values"),
        (later().assign(w=-1), {"weight": "w"}, "'w' holds weights"),
        (later(), {"against_column": "old"}, "`against_column` names the column 'old'"),
        (later(), {"against_column": "label"}, "which is the label"),
        (later(), {"against_column": "at"}, "not numbers"),
        (later(), {"against_column": "amount", "against": folder / "blind"}, "not both"),
        (later().assign(old=[1, None, 2, np.inf] * 500), {"against_column": "old"}, "infinite in 1,000 of the 1,800"),
        (later().assign(old=None), {"against_column": "old"}, "null or infinite"),
        (later().assign(old=lambda rows: 850 - rows.amount), {"against_column": "old"}, "run the wrong way"),
    ]:
        with pytest.raises(InputError, match=cause):
            model.evaluate(rows, **options)
