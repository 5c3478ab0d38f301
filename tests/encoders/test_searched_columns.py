"""Combinations of levels, and ratios and differences: those that help are found, and are honest, bounded and stored."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.metrics import roc_auc_score

import brood_spark
from brood_spark.core.rows import Rows
from brood_spark.encoders import combinations
from brood_spark.encoders.fitting import encoded_table
from brood_spark.encoders.screening import Residuals
from brood_spark.engines.local import Local
from brood_spark.model.onnx import to_onnx
from brood_spark.search import choosing
from brood_spark.tables.schema import Features
from tests.learners.test_models import dataset

OPTIONS = {"train": {"trials": 1}, "xgboost": {"n_estimators": 40, "learning_rate": 0.3}, "guard": {"c": 0}}
SEARCHED = ["combination", "arithmetic"]


def requests(n, seed=0):
    """Some pairs of a role and a numbered system are risky, and so is a debt just above the income."""
    random = np.random.default_rng(seed)
    role, system = random.integers(20, size=(2, n))
    income = random.lognormal(8, 2, n)
    burden = random.lognormal(0, 0.1, n)
    odds = -4.5 + 5 * ((role + 7 * system) % 10 == 0) + 4 * (burden > 1.12)
    table = pd.DataFrame(
        {
            "role": np.char.add("r", role.astype(str)),
            "system": 10**11 + 977.0 * system,
            "income": income,
            "debt": income * burden,
            "city": random.choice(list("abcdefgh"), n),
            "noise": random.normal(size=n),
        }
    )
    return table.assign(label=random.random(n) < special.expit(odds)), odds


def fitted(table, blocks=1, lag=None, grouped=False, derived=SEARCHED, **fields):
    """The encoder, and the matrix that a learner gets for the table's rows."""
    data = replace(dataset(table.drop(columns="label"), table.label.astype(int)), label_lag=lag)
    numeric = list(table.select_dtypes("number"))
    categorical = list(table.select_dtypes(exclude=["number", bool]))
    data = replace(data, schema=replace(data.schema, numeric=numeric, categorical=categorical))
    rows = Rows.concat(data.rows.collect()).but(**fields)
    parts = np.array_split(np.random.default_rng(blocks).permutation(len(rows)), blocks)
    encoder, _ = encoded_table(data, Local([rows[part] for part in parts]), "native", derived, grouped=grouped)
    matrix = encoder.matrix(encoder.encode(rows, training=True), training=True)
    names = [*data.schema.numeric, *(column.name for column in encoder.after_sampling)]
    return encoder, pd.DataFrame(matrix, columns=names), rows


def searched(encoder):
    return [column for column in encoder.after_sampling if column.is_searched]


def column_of(encoder, features, statistic):
    """The column that combines just these features."""
    (column,) = (
        column
        for column in searched(encoder)
        if column.name.endswith(statistic) and set(column.name.removesuffix(statistic).split(" × ")) == features
    )
    return column


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("searched") / "model"
    brood_spark.train(requests(5000)[0], "label", output=path, **OPTIONS)
    return path


@pytest.mark.parametrize("cell_count", [4, 500])
def test_the_score_is_about_standard_normal_where_the_cells_tell_nothing(cell_count):
    random = np.random.default_rng(0)
    draws = [Residuals((random.random(3000) < 0.2) - 0.2, np.full(3000, 0.16)) for _ in range(500)]
    scores = [residuals.z_score(random.integers(cell_count, size=3000)) for residuals in draws]
    assert abs(np.mean(scores)) < 0.2 and 0.8 < np.std(scores) < 1.2 and max(scores) < 4


@pytest.mark.parametrize("bagged_rows", [choosing.BAGGED_ROWS, 0], ids=["small", "large"])
def test_a_pair_and_a_ratio_are_found(monkeypatch, bagged_rows):
    monkeypatch.setattr(choosing, "BAGGED_ROWS", bagged_rows)
    later, odds = requests(3000, 1)
    scores = brood_spark.train(requests(5000)[0], "label", **OPTIONS).predict(later).probability
    assert roc_auc_score(later.label, scores) > roc_auc_score(later.label, odds) - 0.03


def test_a_triple_is_found_where_no_pair_says_anything():
    random = np.random.default_rng(0)
    codes = random.integers(5, size=(4, 3000))
    table = pd.DataFrame(np.char.add("v", codes.T.astype(str)), columns=list("abcd"))
    label = random.random(3000) < np.where(codes[:3].sum(axis=0) % 5 == 0, 0.6, 0.02)
    encoder, matrix, _ = fitted(table.assign(label=label))
    assert roc_auc_score(label, matrix[column_of(encoder, {"a", "b", "c"}, "_woe").name]) > 0.85


def test_a_difference_is_found_among_many_numbers():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(3000, 60))).add_prefix("x")
    gap = random.normal(0, 0.02, 3000)
    table = table.assign(x59=table.x31 + gap, label=gap > 0.025)
    assert {"x59 - x31", "x31 - x59"} & {column.name for column in searched(fitted(table)[0])}


def test_nothing_is_added_where_nothing_helps():
    table = requests(4000)[0]
    assert not searched(fitted(table.assign(label=table.noise > 1))[0])


def test_counts_equal_those_of_pandas_and_an_unseen_pair_is_neutral():
    table = requests(3000)[0]
    encoder, _, rows = fitted(table)
    counts = column_of(encoder, {"role", "system"}, "_count").values(Features.of(rows), None)
    np.testing.assert_array_equal(counts, table.groupby(["role", "system"]).label.transform("size"))
    unseen = Features(rows.x, np.full_like(rows.levels, -1))
    assert not column_of(encoder, {"role", "system"}, "_woe").values(unseen, None).any()


def test_no_partitioning_changes_the_columns():
    table = requests(3000)[0]
    pd.testing.assert_frame_equal(fitted(table)[1], fitted(table, blocks=7)[1], check_exact=True)


def test_a_training_row_is_not_shown_its_own_label():
    table = requests(4000)[0]
    encoder, matrix, rows = fitted(table)
    column = column_of(encoder, {"role", "system"}, "_woe")
    harmless = ((table.role.str[1:].astype(int) + 7 * (table.system - 10**11) / 977) % 10 != 0).to_numpy()
    assert roc_auc_score(table.label[harmless], column.values(Features.of(rows), None)[harmless]) > 0.7
    assert roc_auc_score(table.label[harmless], matrix[column.name][harmless]) < 0.55


def test_with_a_time_a_row_is_shown_no_label_that_was_still_unknown():
    table = requests(4000)[0]
    day = np.random.default_rng(1).integers(50, size=4000).astype(float)
    changed = table.assign(label=table.label ^ ((day >= 30) & (table.role == "r3")))
    columns = []
    for version in (table, changed):
        encoder, matrix, _ = fitted(version, lag=7, time=day)
        columns.append(matrix[column_of(encoder, {"role", "system"}, "_woe").name])
    np.testing.assert_array_equal(columns[0][day <= 37], columns[1][day <= 37])
    assert (columns[0] != columns[1])[day > 45].any()


def test_a_pair_that_only_names_the_group_is_not_added():
    random = np.random.default_rng(0)
    customer = random.integers(400, size=4000)
    table = pd.DataFrame({"town": customer // 20, "job": customer % 20}).map("v{}".format)
    table = table.assign(amount=random.random(4000), label=(random.random(400) < 0.2)[customer])
    assert searched(fitted(table)[0])
    assert not searched(fitted(table, grouped=True, group=customer.astype(float))[0])


def test_a_large_level_has_one_weight_in_all_folds_for_auto_alone():
    random = np.random.default_rng(0)
    shop = np.where(random.random(3000) < 0.5, 0, random.integers(60, size=3000))
    table = pd.DataFrame({"shop": np.char.add("s", shop.astype(str)), "amount": random.random(3000)})
    table = table.assign(label=random.random(3000) < 0.1)
    weights = fitted(table, derived=["count"])[1].shop_woe
    assert weights[shop == 0].nunique() == 1 < weights[shop == 1].nunique()
    assert fitted(table, derived=[])[1].shop_woe[shop == 0].nunique() == 5


def test_columns_and_their_tables_are_bounded_however_many_pairs_help(monkeypatch):
    monkeypatch.setattr(combinations, "MOST_KEYS", 700)
    random = np.random.default_rng(0)
    kind = random.integers(1000, size=6000)
    table = pd.DataFrame(np.char.add("v", random.integers(60, size=(1000, 30)).astype(str))[kind]).add_prefix("c")
    table = table.assign(amount=random.random(6000), label=kind < 200)
    columns = searched(fitted(table)[0])
    assert len(columns) == 32 and max(len(column.known) for column in columns) == 700


def test_every_way_of_scoring_agrees_on_odd_values(folder):
    model = brood_spark.load_model(folder)
    kinds = {column.kind for member in model.model.ensemble.members for column in searched(member.encoder)}
    assert kinds == set(SEARCHED)
    table = requests(60, 2)[0]
    table.loc[:1, "role"] = [None, "new"]
    table.loc[2:7, "system"] = [np.nan, -3, 0.5, 1e300, np.inf, 10**11 + 0.25]
    table.loc[8:13, "income"] = [0, -0.0, np.nan, 1e-300, -5, 1e308]
    table.loc[11:16, "debt"] = [1e300, 0, -1e308, np.nan, 0, 1e-300]
    expected = model.predict(table, accept_drift=True).probability
    np.testing.assert_allclose([model.predict_one(row)["probability"] for row in table.to_dict("records")], expected)
    np.testing.assert_allclose(special.expit(model.explain(table).sum(axis=1)), expected, atol=1e-6)
    session = pytest.importorskip("onnxruntime").InferenceSession(to_onnx(model.model))
    np.testing.assert_allclose(session.run(None, model.onnx_inputs(table))[0], expected, atol=1e-5)


def test_reasons_go_to_the_columns_that_were_combined(folder):
    sizes = brood_spark.load_model(folder).explain(requests(300, 2)[0]).abs().mean()
    assert min(sizes.role + sizes.system, sizes.income + sizes.debt) > 2 * sizes.noise


def test_scoring_loads_no_numba(folder):
    row = requests(1)[0].drop(columns="label").to_dict("records")[0]
    code = f"import sys, brood_spark; brood_spark.load_model(sys.argv[1]).predict_one({row}); print(*sys.modules)"
    assert "numba" not in subprocess.check_output([sys.executable, "-c", code, folder], text=True).split()


def test_a_monotone_constraint_holds():
    table = requests(3000)[0]
    model = brood_spark.train(table, "label", features={"increasing": ["income", "system"]}, **OPTIONS)
    rows = table[:300]
    before = model.predict(rows).probability
    for raised in (rows.assign(income=rows.income * 1.2), rows.assign(system=rows.system + 977)):
        assert (model.predict(raised, accept_drift=True).probability >= before).all()


def test_features_that_may_not_interact_are_not_combined():
    table = requests(3000)[0].assign(system=lambda rows: rows.system.map("s{}".format))
    xgboost = OPTIONS["xgboost"] | {"interaction_constraints": [["role", "income"], ["system", "debt"]]}
    model = brood_spark.train(table, "label", **OPTIONS | {"xgboost": xgboost})
    assert not any(searched(member.encoder) for member in model.model.ensemble.members)


@pytest.mark.slow
def test_spark_fits_and_scores_the_same(to_spark, monkeypatch):
    monkeypatch.setattr(choosing, "BAGGED_ROWS", 0)
    table = requests(4000)[0]
    options = OPTIONS | {"engine": {"task_values": 0}}
    expected = brood_spark.train(table, "label", **options).predict(table).probability
    model = brood_spark.train(to_spark(table).repartition(3), "label", **options)
    assert any(searched(member.encoder) for member in model.model.ensemble.members)
    scored = model.predict(to_spark(table)).toPandas()
    np.testing.assert_allclose(scored.probability, expected, atol=1e-6)
