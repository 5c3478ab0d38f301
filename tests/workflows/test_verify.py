"""`verify` passes what `resample` wrote, and catches each way of spoiling it."""

import json
import shutil

import pandas as pd
import pytest

from tests.data import blobs, frame_of, mixed


def rewrite(folder, change, recount=False):
    table = change(pd.read_parquet(folder / "data"))
    shutil.rmtree(folder / "data")
    (folder / "data").mkdir()
    table.to_parquet(folder / "data" / "part.parquet", index=False)
    if recount:
        report = json.loads((folder / "report.json").read_text())
        report["rows"]["brood"] = int((table["_origin"] == "brood").sum())
        (folder / "report.json").write_text(json.dumps(report))


@pytest.mark.parametrize(
    "settings",
    [
        ["method=rose+brood", "brood.width=knn", "features.encoding=woe", "engine.cell_rows=150", "group=visits"],
        ["brood.width=class_rot", "brood.local_labels=true", "brood.query=all", "brood.max_samples=300"],
    ],
)
def test_a_true_output_passes(cli, tmp_path, settings):
    mixed().assign(size=blobs(330)[0][:, 0]).to_parquet(tmp_path / "in.parquet")
    made = cli("resample", *settings, input=tmp_path / "in.parquet", label="label", output=tmp_path / "out")
    assert made.report["rows"]["brood"] > 50
    checked = cli(f"verify {tmp_path / 'out'}")
    assert checked.status == 0, checked.out


def test_spoilt_outputs_fail(cli, tmp_path):
    frame_of(*blobs()).to_parquet(tmp_path / "in.parquet")
    cli("resample", input=tmp_path / "in.parquet", label="label", output=tmp_path / "true")

    def moved(table):
        table.loc[table.index[table["_origin"] == "brood"][0], "x0"] += 1e-3
        return table

    def one_less(table):
        return table.drop(table.index[table["_origin"] == "brood"][0])

    for name, change, recount, fault in [
        ("moved", moved, False, "1 samples that are no query's candidate"),
        ("emptied", lambda table: table[table["_origin"] == "real"], False, "brood rows more or fewer"),
        ("hidden", one_less, True, "1 samples missing"),
    ]:
        rewrite(shutil.copytree(tmp_path / "true", tmp_path / name), change, recount)
        checked = cli(f"verify {tmp_path / name}")
        assert (checked.status, fault in checked.out) == (1, True), checked.out
    (tmp_path / "true" / "_SUCCESS").unlink()
    assert "_SUCCESS" in cli(f"verify {tmp_path / 'true'}").error
