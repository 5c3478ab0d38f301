"""The Python API: its examples, its containers and its words."""

import doctest
import subprocess
import sys

import pandas as pd
import pyarrow as pa
import pytest

import brood_spark
from brood_spark.api import functions, model
from brood_spark.core.settings import validated
from brood_spark.errors import InputError
from brood_spark.sklearn import classifier
from brood_spark.workflows import engines, example
from brood_spark.workflows.compare import entrants, grid_trials
from tests.data import ROOT, in_order, mixed, payments


@pytest.mark.parametrize("module", [functions, model, example, classifier], ids=lambda module: module.__name__)
def test_the_examples_in_the_docstrings(module):
    result = doctest.testmod(module)
    assert result.attempted and not result.failed


def test_dir_lists_what_users_call():
    assert {"train", "resample", "predict", "load_model"} <= set(dir(brood_spark)) and "importlib" not in dir(
        brood_spark
    )


def test_every_kind_of_table_gives_the_same_rows_in_its_own_kind():
    table = mixed().astype({"town": "category"}).assign(note=[f"n{i}" for i in range(330)])
    rows = brood_spark.resample(table, "label", "smote")
    pd.testing.assert_frame_equal(rows[table.columns][:330], table)
    plain = in_order(rows.astype({"town": object}))
    arrow = brood_spark.resample(pa.Table.from_pandas(table), "label", "smote")
    pd.testing.assert_frame_equal(in_order(arrow.to_pandas().astype({"town": object})), plain)
    polars = pytest.importorskip("polars")
    frame = brood_spark.resample(polars.from_pandas(table), "label", "smote")
    assert frame["town"].dtype == polars.Categorical
    pd.testing.assert_frame_equal(in_order(frame.to_pandas().astype({"town": object})), plain)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            {"split_column": "prat"},
            "`split_column` names the column 'prat', and the input has none. The nearest is 'part'.",
        ),
        ({"exclude": ["zzzz"]}, "`exclude` names the column 'zzzz', and the input has none."),
        ({"master": "yarn"}, "`train` has no use for the setting master. Leave it out."),
        (
            {"where": "age > 1"},
            "`where` is Spark SQL, and needs a Spark DataFrame. Filter the table before you pass it.",
        ),
    ],
)
def test_messages_name_pythons_arguments_and_suggest_only_what_is_close(settings, message):
    with pytest.raises(InputError) as refusal:
        brood_spark.train(payments(100).assign(part="train"), "label", **settings)
    assert str(refusal.value) == message


def test_output_is_honoured_or_refused_and_a_notebook_shows_text_as_text(tmp_path):
    table = payments(600).rename(columns={"age": "<script>age"})
    trained = brood_spark.train(table, "label", "none", output=tmp_path / "out")
    pd.testing.assert_frame_equal(brood_spark.predict(tmp_path / "out", table), trained.predict(table))
    assert "&amp;lt;script&amp;gt;age" in brood_spark.load_model(tmp_path / "out")._repr_html_()
    with pytest.raises(InputError, match="`overwrite`"):
        brood_spark.train(table, "label", "none", output=tmp_path / "out")
    with pytest.raises(InputError, match="no use for the setting output"):
        brood_spark.resample(table, "label", output=tmp_path / "rows")


@pytest.mark.parametrize(
    "change", [{"exclude": ["a"]}, {"split.test": 0.3}, {"group": "g"}, {"features.categorical": ["a"]}]
)
def test_a_variant_or_a_grid_may_not_change_the_table_or_its_folds(change):
    key = next(iter(change))
    with pytest.raises(InputError, match=f"'blind' changes {key}"):
        entrants(validated({"methods": ["blind"], "compare.variants": {"blind": {"method": "none", **change}}}))
    with pytest.raises(InputError, match=f"grid changes {key}"):
        list(grid_trials("none", validated({"compare.grid": {key: [change[key]]}})))


def test_which_engine_runs(tmp_path, monkeypatch):
    payments(1000).to_parquet(path := tmp_path / "in.parquet")
    assert not engines._needs_spark(validated({"output": tmp_path / "out"}), [str(path)])
    for settings in (
        {"master": "local"},
        {"where": "a"},
        {"read.a": "b"},
        {"output_table": "t"},
        {"output": "s3a://b/o"},
        {"format": "delta"},
    ):
        assert engines._needs_spark(validated(settings), [str(path)])
    monkeypatch.setattr("brood_spark.tables.reader.machine_memory", lambda: 100_000)
    assert engines._needs_spark(validated(), [str(path)])


def test_the_commands_need_no_java(tmp_path):
    payments(600).to_csv(tmp_path / "in.csv", index=False)
    command = [
        sys.executable,
        "-m",
        "brood_spark",
        "train",
        "--input",
        "in.csv",
        "--label",
        "label",
        "--method",
        "none",
    ]
    environment = {"PATH": "", "JAVA_HOME": str(tmp_path), "PYTHONPATH": str(ROOT), "HOME": str(tmp_path)}
    subprocess.run([*command, "--output", "out"], cwd=tmp_path, env=environment, check=True, capture_output=True)
    assert brood_spark.load_model(tmp_path / "out").report["engine"] == "local"
