"""`evaluate`, against scikit-learn and pandas."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import average_precision_score, recall_score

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
    weeks = rows.groupby(rows["at"].dt.to_period("W").dt.start_time).size()
    assert {name: found["rows"] for name, found in report["segments"]["at"].items()} == {
        f"week of {day:%F}": size for day, size in weeks.items()
    }

    edges = [-np.inf, *payments().age.quantile(np.arange(1, 10) / 10), np.inf]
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


def test_refusals(folder):
    model = brood_spark.load_model(folder / "good")
    for rows, options, cause in [
        (later().assign(label=[0, 2] * 1000), {}, "holds 2, which the model does not know"),
        (later().drop(columns="label"), {}, "`label` names the column 'label'"),
        (later(), {"segment": "amount"}, "at most 500 values"),
        (later().assign(w=-1), {"weight": "w"}, "'w' holds weights"),
    ]:
        with pytest.raises(InputError, match=cause):
            model.evaluate(rows, **options)
