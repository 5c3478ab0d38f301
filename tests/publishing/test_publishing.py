"""An output is the earlier result, whole, or the new one, whole."""

import itertools
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from brood_spark.core.settings import Settings
from brood_spark.engines.files import ArrowFiles
from brood_spark.engines.local import LocalEngine
from brood_spark.errors import InputError
from brood_spark.publishing import workspace
from brood_spark.publishing.output import Output
from tests.data import blobs, files_in, frame_of


def publish(folder, text, overwrite=True):
    output = Output(LocalEngine(), Settings(output=str(folder), overwrite=overwrite))
    report = json.dumps({"product": "brood-spark", "fingerprint": text}).encode()
    with output.claimed(text):
        output.publish({"report.json": report, f"data/{text}": b"", "model/a": text.encode()})


def whole(folder):
    """Which run the folder holds; it must be one alone."""
    text = json.loads((folder / "report.json").read_text())["fingerprint"]
    assert [path.name for path in (folder / "data").iterdir()] == [text] == [(folder / "model" / "a").read_text()]
    assert (folder / "_SUCCESS").exists()
    return text


class Crash(BaseException):
    pass


@pytest.mark.parametrize("dies", [True, False], ids=["the process dies", "one call fails"])
def test_a_fault_at_any_step_loses_nothing(tmp_path, monkeypatch, dies):
    for step in itertools.count():
        publish(folder := tmp_path / str(step) / "out", "old")
        calls = itertools.count()

        def faulty(method, calls=calls, step=step):
            def call(*given):
                if (number := next(calls)) == step or (dies and number > step):
                    raise Crash
                return method(*given)

            return call

        with monkeypatch.context() as patch:
            for name in ("write", "move", "remove"):
                patch.setattr(ArrowFiles, name, faulty(getattr(ArrowFiles, name)))
            try:
                publish(folder, "new")
                break
            except Crash:
                pass
        if not dies or (folder / "_SUCCESS").exists():
            assert whole(folder) in ("old", "new")
        with monkeypatch.context() as patch:
            patch.setattr(workspace.psutil, "pid_exists", lambda pid: False)
            patch.setattr(workspace, "DEAD_SECONDS", 0)
            with pytest.raises(InputError, match="--overwrite"):
                publish(folder, "other", overwrite=False)
            assert whole(folder) in ("old", "new")
            publish(folder, "again")
        assert (whole(folder), [path.name for path in folder.parent.iterdir()]) == ("again", ["out"])
    assert step > 10


@pytest.mark.parametrize("overwrite", [True, False])
def test_runs_aimed_at_one_output_do_not_mix(tmp_path, overwrite):
    with ThreadPoolExecutor(4) as pool:
        runs = [pool.submit(publish, tmp_path / "out", f"run{i}", overwrite) for i in range(4)]
    winners = [
        f"run{i}" for i, run in enumerate(runs) if not isinstance(run.exception(), InputError) and run.result() is None
    ]
    assert whole(tmp_path / "out") in winners
    assert len(winners) == (4 if overwrite else 1)


@pytest.fixture
def job(tmp_path):
    (tmp_path / "in").mkdir()
    frame_of(*blobs()).to_parquet(tmp_path / "in" / "a.parquet")
    return {"input": tmp_path / "in", "label": "label", "method": "weights", "output": tmp_path / "new" / "out"}


def test_refusals_change_nothing_on_disk(cli, job, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "report.json").write_text("{}")
    (tmp_path / "link").symlink_to(tmp_path / "in")
    before = files_in(tmp_path)
    for change, cause in [
        ({"label": "lable"}, "'lable'.* 'label'"),
        ({"where": "label = 0"}, "one class"),
        ({"where": "label = 7"}, "no rows"),
        ({"where": "nonsense ="}, "--where"),
        (
            {"method": "smote", "where": f"label = 0 OR x0 > {np.sort(blobs()[0][:48, 0])[-2:].mean()}"},
            "one training row",
        ),
        ({"output": tmp_path / "mine"}, "did not write"),
        ({"output": tmp_path / "in" / "a.parquet" / "x", "input": tmp_path / "link" / "a.parquet"}, "overlaps"),
        ({"output": tmp_path / "link" / "out"}, "overlaps"),
        ({"output": tmp_path}, "overlaps"),
        ({"output": tmp_path / "mine" / "report.json" / "out"}, "Cannot write"),
        ({"output": "nowhere://bucket/out"}, "connector"),
    ]:
        refused = cli("resample", **job | change, overwrite=True)
        assert refused.status == 2 and pd.Series(refused.error).str.contains(cause).all(), refused
        assert len(refused.error.splitlines()) == 1
        assert files_in(tmp_path) == before


def test_a_retry_is_done_only_if_all_matches(cli, job, tmp_path, monkeypatch):
    cli("resample", **job)
    before, table = files_in(tmp_path / "new"), frame_of(*blobs())
    table[::-1].to_parquet(tmp_path / "in" / "a.parquet")
    retry = cli("resample", **job)
    assert (retry.status, "already done" in retry.out) == (0, True)
    assert cli("resample", **job, seed=1).status == 2
    with monkeypatch.context() as patch:
        patch.setattr("brood_spark.workflows.job.__version__", "9")
        assert cli("resample", **job).status == 2
    table.assign(x0=table.x0.mask(table.index == 7, 0)).to_parquet(tmp_path / "in" / "a.parquet")
    assert "--overwrite" in cli("resample", **job).error
    assert files_in(tmp_path / "new") == before

    def failing(self, frame):
        frame.selectExpr("*", "assert_true(x0 != 0) IS NULL AS ok").write.parquet(f"{self.work.staged}/data")

    with monkeypatch.context() as patch, pytest.raises(Exception, match="is not true"):
        patch.setattr(Output, "stage_data", failing)
        cli("resample", **job, overwrite=True)
    assert files_in(tmp_path / "new") == before
    assert cli("resample", **job, overwrite=True).status == 0
    assert (pd.read_parquet(job["output"] / "data").x0 == 0).sum() == 1
    (job["output"] / "notes.txt").write_text("mine")
    assert "notes.txt" in cli("resample", **job, overwrite=True).error


def test_output_tables(cli, spark, job):
    spark.range(3).write.saveAsTable("theirs")
    assert "did not write" in cli("resample", **job, output_table="theirs", overwrite=True).error
    cli("resample", **job, output_table="default.ours")
    shutil.rmtree(job["output"])
    assert "--overwrite" in cli("resample", **job, output_table="ours", where="x0 > 0").error
    cli("resample", **job, output_table="ours", where="x0 > 0", overwrite=True)
    assert spark.table("ours").count() == (blobs()[0][:, 0] > 0).sum()
    assert "is the input" in cli("resample", **job | {"input": "table:ours"}, output_table="ours", overwrite=True).error
    assert {own.name for own in spark.catalog.listTables() if not own.isTemporary} == {"ours", "theirs"}


def test_a_file_system_that_is_not_the_default(cli, spark, job, tmp_path):
    spark.conf.set("fs.viewfs.mounttable.lake.link./all", tmp_path.as_uri())
    lake = {"input": "viewfs://lake/all/in", "output": "viewfs://lake/all/model"}
    try:
        assert cli("train", "xgboost.n_estimators=3", **job | lake).status == 0
        assert cli("predict", **lake | {"model": lake["output"], "output": "viewfs://lake/all/scored"}).status == 0
    finally:
        spark.conf.unset("fs.viewfs.mounttable.lake.link./all")
    assert len(pd.read_parquet(tmp_path / "scored" / "data")) == 400
