"""The known answers, in memory and on Spark."""

from pathlib import Path

import numpy as np
import pytest

import brood_spark
from brood_spark.sampling import cells
from brood_spark.sklearn import BROOD
from tests import definition
from tests.data import SHARED, frame_of, sorted_rows

FILES = sorted([*(Path(__file__).parents[1] / "golden").glob("*.npz"), *SHARED.glob("golden/real_*.npz")])
CASES = [
    pytest.param(path, key, id=f"{path.stem}-{key}")
    for path in FILES
    for key in np.load(path).files
    if key.startswith(("kept", "local", "equal"))
]
if not any(path.stem.startswith("real") for path in FILES):
    CASES.append(
        pytest.param(None, None, marks=pytest.mark.skip("the real_* answers are in ../shared, which is not here"))
    )


def case(path, key):
    stored, (kind, order, width) = np.load(path), key.split("_", 2)
    score = np.full(len(stored["y"]), np.nan)
    score[stored[f"order_{order}"]] = -np.arange(len(stored[f"order_{order}"]))
    settings = {
        "width": width,
        "query": "all" if order == "all" else [1],
        "directions": stored["directions"],
        "local_labels": kind == "local",
        "equal_spacing": kind == "equal",
        "score_column": "score",
    }
    return stored, frame_of(stored["X"], stored["y"]).assign(score=score), settings


@pytest.mark.parametrize(("path", "key"), CASES)
@pytest.mark.parametrize("split", [False, True])
def test_in_memory(path, key, split):
    stored, frame, settings = case(path, key)
    sampler = BROOD(**settings, cell_rows=len(frame.iloc[:, :-1].drop_duplicates()) // 10 if split else None)
    samples = sampler.sample(frame.drop(columns="label"), frame.label)
    found = np.column_stack([samples.parents, samples.directions, samples.classes])
    np.testing.assert_array_equal(found[:, : stored[key].shape[1]], stored[key])
    assert sampler.report_["cells"] >= 8 if split else sampler.report_["cells"] == 1


@pytest.mark.parametrize(("path", "key"), CASES)
def test_on_spark(path, key, to_spark, monkeypatch):
    stored, frame, settings = case(path, key)
    counts, cut = [], cells.Cells.of
    monkeypatch.setattr(cells.Cells, "of", lambda *given: counts.append(cut(*given)) or counts[-1])
    rows = len(frame.drop_duplicates()) // 8
    table = to_spark(frame.assign(row=np.arange(len(frame))))
    result = brood_spark.resample(table, "label", id="row", brood=settings, engine={"cell_rows": rows})
    found = result.where("_origin = 'brood'").toPandas()
    assert counts[0].count >= 8

    X, y, expected = stored["X"], stored["y"], stored[key]
    widths, (row, direction) = definition.widths_of(X, y, settings["width"]), expected.T[:2]
    points = X[row] + (1.5 if settings["width"] == "knn" else 4) * widths[row] * stored["directions"][direction]
    labels = expected[:, 2] if settings["local_labels"] else y[row]
    wanted = np.column_stack([points, labels, row])
    np.testing.assert_allclose(
        sorted_rows(found[[*frame.columns[:-2], "_class", "_parent"]].to_numpy(float)), sorted_rows(wanted), atol=1e-9
    )
