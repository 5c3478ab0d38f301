"""What the pages and the terminal tell a reviewer."""

import html
import json
import re
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

import brood_spark
from brood_spark.report import Evidence, words
from brood_spark.report.page import page
from tests.data import ROOT, payments

MARKUP = "<script>alert(1)</script> $x^$ `{{7*7}}`"


def text_of(page):
    return " ".join(html.unescape(re.sub(r"<style>.*?</style>|<[^>]*>", " ", page, flags=re.DOTALL)).split())


def log(n, seed):
    random = np.random.default_rng(seed)
    table = payments(n, seed)
    return table.assign(
        code=table.code.replace("m3", MARKUP),
        late=random.geometric(0.5, n) * (random.random(n) < 0.004),
        day=np.arange(n) // 20,
        customer=np.arange(n) // 5 + random.integers(40, size=n),
    ).rename(columns={"age": MARKUP})


@pytest.fixture(scope="module")
def table():
    return log(4000, 0).assign(label=lambda rows: rows.label.mask(rows.index % 100 == 0))


@pytest.fixture(scope="module")
def folder(table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report") / "model"
    brood_spark.train(
        table,
        "label",
        "none",
        time="day",
        group="customer",
        split={"gap": 3},
        features={"increasing": ["amount", "late"], "decreasing": [MARKUP]},
        cost={"miss": "amount", "alert": 8},
        xgboost={"n_estimators": 25, "learning_rate": 0.3, "max_depth": 3},
        output=folder,
    )
    return folder


def test_the_training_page_says_what_it_is_about_and_its_rows_add_up(table, folder):
    report = brood_spark.load_model(folder).report
    text = text_of((folder / "report.html").read_text())
    top = text.partition("Performance on the test rows")[0]
    assert abs(datetime.now(UTC) - datetime.fromisoformat(report["created"])).days == 0
    for fact in ("Training report: label", report["created"][:10], str(folder), "only rise with 'amount', 'late'"):
        assert fact in top
    assert "A missed positive costs the row's 'amount', and an alert costs 8." in top
    assert f"Total 4,000 {table.label.sum():.0f}" in top
    split = report["split"]
    gap_days = [int(split[part]["first"]) - back for part in ("valid", "test") for back in (1, 2, 3)]
    assert split["unused"]["gap"]["rows"] == table.label[table.day.isin(gap_days)].count()
    assert split["unused"]["group"]["rows"] > 0
    assert f"top k = {split['test']['positives']} rows" in text


def test_constrained_features_show_their_direction_and_their_curves_follow_it(folder):
    report = brood_spark.load_model(folder).report
    assert [report["direction"][name] for name in ("amount", "late", MARKUP)] == ["raises", "raises", "lowers"]
    curves = {curve["feature"]: curve for curve in report["responses"]}
    steps = np.diff(curves["amount"]["probability"])
    assert steps.min() >= 0 < steps.max()
    assert curves["code"]["values"][np.argmax(curves["code"]["probability"])] == MARKUP


def test_a_curve_is_the_mean_probability_with_the_feature_set():
    rows = payments(1000).assign(part=np.tile(["train"] * 7 + ["valid"] * 2 + ["test"], 100))
    model = brood_spark.train(rows, "label", "none", split_column="part", xgboost={"n_estimators": 10})
    test_rows = rows[rows.part == "test"]
    assert len(model.report["responses"]) == 4
    for curve in model.report["responses"]:
        scored = [model.predict(test_rows.assign(**{curve["feature"]: value})) for value in curve["values"]]
        assert curve["probability"] == pytest.approx([own.probability.mean() for own in scored])


def test_the_summary_names_the_periods_that_drifted_and_users_text_stays_text(cli, folder, tmp_path):
    rows = log(9000, 1).assign(at=pd.date_range("2026-01-01", "2026-09-30", 9000).floor("s"))
    quiet = brood_spark.load_model(folder).evaluate(rows, segment="at")
    assert "No feature moved" in " ".join(words.findings(quiet))

    rows.loc[rows["at"] >= "2026-08-01", "amount"] *= 1.6
    rows.to_parquet(tmp_path / "in.parquet")
    options = {"model": folder, "input": tmp_path / "in.parquet", "output": tmp_path / "out"}
    done = cli("evaluate --segment at --segment code", **options)
    assert done.status == 0, done.error
    assert max(done.report["drift"]["features"].values()) < 0.1
    assert "No feature moved" not in done.out
    assert re.findall(r"'(2026-\d\d)' \('amount'", done.out) == ["2026-08", "2026-09"]

    pages = [(place / "report.html").read_text() for place in (folder, tmp_path / "out")]
    assert all("<script" not in own and MARKUP in text_of(own) for own in pages)
    top = text_of(pages[1]).partition("Performance on the labelled rows")[0]
    assert all(fact in top for fact in ("in.parquet", str(folder), "only rise with 'amount'", "an alert costs 8"))
    assert pages[1].count("<img") == 3 + 2 * 2


@pytest.mark.parametrize("name", ["model-v1", "model-v2"])
def test_the_reports_of_earlier_releases_render(name):
    report = json.loads((ROOT / "tests" / "stored" / name / "report.json").read_text())
    text = text_of(page(report, Evidence()))
    assert words.headline(report) in text and f"{report['metrics']['test']['ap']:.4f}" in text
