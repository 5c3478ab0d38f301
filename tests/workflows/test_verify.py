"""`verify` passes what `resample` wrote, and catches each way of spoiling it."""

import json
import shutil
from decimal import Decimal

import numpy as np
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


def narrow_types():
    table = mixed().assign(cents=[Decimal(i % 97) / 100 for i in range(330)], row=range(330))
    return table.assign(amount=(table.amount + 40 * (table.label == "late")).astype("float32"))


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("random", []),
        ("rose", []),
        ("smote", ["id=row"]),
        ("adasyn", ["features.encoding=woe", "group=visits"]),
        ("fcrp_smote", []),
        ("undersample+smote+brood", ["undersample.ratio=0.3"]),
        ("smote+ncr", []),
        ("kmeans_smote", ["features.encoding=woe", "group=visits", "oversample.k=2"]),
        ("repeated_enn", []),
        ("instance_hardness+all_knn", ["undersample.ratio=0.2"]),
    ],
)
def test_true_rows_of_other_methods_pass(cli, tmp_path, method, settings):
    narrow_types().to_parquet(tmp_path / "in.parquet")
    paths = {"input": tmp_path / "in.parquet", "output": tmp_path / "out"}
    assert cli("resample", "oversample.ratio=0.6", *settings, method=method, label="label", **paths).status == 0
    checked = cli(f"verify {tmp_path / 'out'}", "verify.queries=40")
    assert checked.status == 0, checked.out
    assert all(f"\n{step}: " in checked.out for step in method.split("+"))


def test_a_row_toward_a_wrong_neighbour_fails(cli, tmp_path):
    X, y = blobs()
    frame_of(X, y).assign(row=range(400)).to_parquet(tmp_path / "in.parquet")
    cli("resample", method="smote", input=tmp_path / "in.parquet", label="label", id="row", output=tmp_path / "out")

    def astray(table):
        last = table.index[table["_origin"] == "smote"][0]
        parent = X[table["_parent"][last]]
        farthest = X[np.linalg.norm(X[y == 1] - parent, axis=1).argmax()]
        table.loc[last, ["x0", "x1", "x2"]] = (parent + farthest) / 2
        return table

    rewrite(tmp_path / "out", astray)
    checked = cli(f"verify {tmp_path / 'out'}")
    assert (checked.status, "1 smote rows that do not follow" in checked.out) == (1, True)


@pytest.mark.parametrize(("distance", "status"), [(0, 1), (100, 0)])
def test_seeds_may_lie_off_the_border_only_in_a_class_that_has_none(cli, tmp_path, distance, status):
    X, y = blobs()
    X[np.flatnonzero(y)[:-3]] += 100
    X[np.flatnonzero(y)[-3:]] += distance
    frame_of(X, y).to_parquet(tmp_path / "in.parquet")
    cli("resample", method="smote", input=tmp_path / "in.parquet", label="label", output=tmp_path / "out")
    report = tmp_path / "out" / "report.json"
    report.write_text(report.read_text().replace('"smote"', '"adasyn"'))
    rewrite(tmp_path / "out", lambda table: table.replace({"_origin": {"smote": "adasyn"}}))
    checked = cli(f"verify {tmp_path / 'out'}")
    assert (checked.status, "not on the border" in checked.out) == (status, bool(status)), checked.out


def test_dropped_rows_are_checked_against_the_input(any_cli, tmp_path):
    table = frame_of(*blobs())
    table.to_parquet(tmp_path / "in.parquet")
    any_cli("resample", method="enn", input=tmp_path / "in.parquet", label="label", output=tmp_path / "out")
    verify = f"verify {tmp_path / 'out'}"
    (tmp_path / "in.parquet").rename(tmp_path / "moved.parquet")
    assert "--set input=" in any_cli(verify).error
    assert any_cli(verify, f"input={tmp_path / 'moved.parquet'}").status == 0


def test_a_swapped_row_fails_and_a_changed_input_is_named(cli, tmp_path):
    table = frame_of(*blobs())
    table.to_parquet(tmp_path / "in.parquet")
    cli("resample", method="tomek", input=tmp_path / "in.parquet", label="label", output=tmp_path / "out")
    rewrite(tmp_path / "out", lambda rows: pd.concat([rows[1:], rows[1:2]]))
    checked = cli(f"verify {tmp_path / 'out'}")
    assert (checked.status, "1 rows missing that the method gives" in checked.out) == (1, True)
    table[1:].to_parquet(tmp_path / "in.parquet")
    assert "has changed" in cli(f"verify {tmp_path / 'out'}").error
