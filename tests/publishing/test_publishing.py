"""An output is the earlier result, whole, or the new one, whole."""

import itertools
import json
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

from brood_spark.core.settings import Settings
from brood_spark.engines.files import ArrowFiles
from brood_spark.engines.local import LocalEngine
from brood_spark.errors import InputError
from brood_spark.publishing import workspace
from brood_spark.publishing.output import AlreadyDone, Output
from tests.data import ROOT, blobs, files_in, frame_of

PART = "part-00000-5bc78b45-d2fd-4baf-8355-ea0ea4a734c{}-c000.snappy.parquet"  # the digit tells the Spark job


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


def test_a_dead_run_expires_where_a_folders_time_is_always_now(tmp_path, monkeypatch):
    def as_on_s3(files, path, stat=ArrowFiles.stat):
        entry = stat(files, path)
        return entry._replace(modified=time.time()) if entry and entry.folder else entry

    (dead := tmp_path / ".out.brood-spark" / "dead").mkdir(parents=True)
    for name, text in {"owner": '[["another machine"], 1]', "heartbeat": "", "claim": ""}.items():
        (dead / name).write_text(text)
    monkeypatch.setattr(ArrowFiles, "stat", as_on_s3)
    monkeypatch.setattr(workspace.time, "sleep", Mock(side_effect=TimeoutError))
    with pytest.raises(TimeoutError):  # it waits while the other run may be alive
        publish(tmp_path / "out", "new")
    for path in dead.iterdir():
        os.utime(path, (0, time.time() - workspace.DEAD_SECONDS - 5))
    publish(tmp_path / "out", "new")
    assert (whole(tmp_path / "out"), dead.exists()) == ("new", False)


@pytest.mark.parametrize("added", ["model/approval.txt", "data/audit/.notes", f"data/{PART.format(1)}"])
def test_files_that_users_added_are_never_deleted(tmp_path, added):
    publish(folder := tmp_path / "out", "old")
    (folder / added).parent.mkdir(exist_ok=True)
    (folder / added).write_text("signed")
    before = files_in(tmp_path)
    with pytest.raises(AlreadyDone):
        publish(folder, "old", overwrite=False)
    with pytest.raises(InputError, match=f"holds {added}, which"):
        publish(folder, "new")
    assert files_in(tmp_path) == before
    (folder / added).rename(folder / "model" / ".DS_Store")
    publish(folder, "new")
    assert whole(folder) == "new"


def test_a_file_that_is_added_during_the_run_is_kept(tmp_path):
    publish(folder := tmp_path / "out", "old")
    output = Output(LocalEngine(), Settings(output=str(folder), overwrite=True))
    with output.claimed("new"), pytest.raises(InputError, match="model/late"):
        (folder / "model" / "late").touch()
        output.publish({"report.json": b"{}"})
    assert (whole(folder), (folder / "model" / "late").exists()) == ("old", True)


@pytest.mark.parametrize(
    "added", ["model/approval.txt", "model/trees-9.ubj", "data/a.parquet", f"data/{PART.format(2)}"]
)
def test_a_result_without_a_manifest_is_known_by_its_names(tmp_path, added):
    folder = shutil.copytree(ROOT / "tests" / "stored" / "model-v1", tmp_path / "out")
    (folder / "data").mkdir()
    for name in ("_SUCCESS", "._SUCCESS.crc", PART.format(1), f".{PART.format(1)}.crc"):
        (folder / "data" / name).touch()
    (folder / added).touch()
    with pytest.raises(InputError, match="did not write"):
        publish(folder, "new")
    (folder / added).unlink()
    publish(folder, "new")
    assert whole(folder) == "new"


@pytest.fixture
def job(tmp_path):
    (tmp_path / "in").mkdir()
    frame_of(*blobs()).to_parquet(tmp_path / "in" / "a.parquet")
    return {"input": tmp_path / "in", "label": "label", "method": "weights", "output": tmp_path / "new" / "out"}


def test_refusals_change_nothing_on_disk(cli, spark, job, tmp_path):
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

    with monkeypatch.context() as patch:
        patch.setattr(Output, "publish", lambda *_: 1 / 0)
        assert cli("resample", **job, overwrite=True).status == 1
    assert files_in(tmp_path / "new") == before
    assert cli("resample", **job, overwrite=True).status == 0
    assert (pd.read_parquet(job["output"] / "data").x0 == 0).sum() == 1
    (job["output"] / "notes.txt").write_text("mine")
    assert "notes.txt" in cli("resample", **job, overwrite=True).error


def test_a_file_system_that_is_not_the_default(cli, spark, job, tmp_path):
    spark.conf.set("fs.viewfs.mounttable.lake.link./all", tmp_path.as_uri())
    lake = {"input": "viewfs://lake/all/in", "output": "viewfs://lake/all/model"}
    try:
        assert cli("train", "xgboost.n_estimators=3", **job | lake).status == 0
        assert cli("predict", **lake | {"model": lake["output"], "output": "viewfs://lake/all/scored"}).status == 0
    finally:
        spark.conf.unset("fs.viewfs.mounttable.lake.link./all")
    assert len(pd.read_parquet(tmp_path / "scored" / "data")) == 400


@pytest.mark.parametrize("lost", ["data/one", "model/a"])
def test_a_result_that_lost_a_file_is_made_again(tmp_path, lost):
    publish(tmp_path / "out", "one", overwrite=False)
    (tmp_path / "out" / lost).unlink()
    publish(tmp_path / "out", "one", overwrite=False)
    assert whole(tmp_path / "out") == "one"
    with pytest.raises(AlreadyDone):
        publish(tmp_path / "out", "one", overwrite=False)


def test_an_output_that_only_the_driver_sees_is_refused_before_the_work(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(LocalEngine, "check_shared", Mock(side_effect=InputError("absent")))
    frame_of(*blobs(200)).to_parquet(tmp_path / "a.parquet")
    refused = cli("resample", input=tmp_path / "a.parquet", label="label", output=tmp_path / "out")
    assert (refused.status, "driver's own disk" in refused.error) == (2, True)
    assert [path.name for path in tmp_path.iterdir()] == ["a.parquet"]
