"""The exported graph in onnxruntime, against `predict`."""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xgboost

import brood_spark
from brood_spark.encoders.counts import LevelCount
from brood_spark.encoders.deviations import Deviation, Logs
from brood_spark.encoders.encoder import Encoder
from brood_spark.encoders.paper import NullEvidence
from brood_spark.errors import InputError
from brood_spark.learners.linear import Linear
from brood_spark.learners.trees.predictor import Trees
from brood_spark.model.ensemble import Ensemble, Member
from brood_spark.model.onnx import to_onnx
from tests.data import ROOT, shared

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

QUICK = {"n_estimators": 25, "learning_rate": 0.3}


def sales(n=1500, seed=0):
    random = np.random.default_rng(seed)
    product = random.integers(60, size=n)
    town = random.choice(np.array(["Ghent", "Liège", "Namur", "Mons", "Aalst", None]), n)
    price = random.normal(size=n)
    gapped = random.random(n) < 0.2
    return pd.DataFrame(
        {
            "t0": 4e11 + 100 * price,
            "amount": np.exp(product / 10 + price / 4).round(2),
            "income": np.where(gapped, np.nan, random.normal(size=n)),
            "town": town,
            "product": product.astype(str).astype(object) + "p",
            "member": random.random(n) < 0.5,
            "label": (price + np.isin(town, ["Liège", "Mons"]) + gapped + random.normal(size=n) > 2.3).astype(int),
        }
    )


def spoilt(trained, table):
    """With nulls, unseen levels and far numbers."""
    random = np.random.default_rng(0)
    schema = trained.model.schema
    table = table[schema.names].reset_index(drop=True)
    chance = 0.15 / len(schema.names)
    for name in schema.names:
        numeric = name in schema.numeric
        text = table[name].map(str, na_action="ignore").astype(object)
        table[name] = pd.to_numeric(table[name], errors="coerce").astype(float) if numeric else text
        for value in (np.nan, 1e300, -1e4, np.inf) if numeric else (None, "never seen", "N/A"):
            table.loc[random.random(len(table)) < chance, name] = value
    return table


def run(trained, table):
    exported = to_onnx(trained.model)
    onnx.checker.check_model(exported, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(exported, options)
    schema = trained.model.schema
    inputs = {name: table[[name]].to_numpy(float) for name in schema.numeric}
    inputs |= {name: table[[name]].fillna("").to_numpy(object) for name in schema.categorical}
    return dict(zip([output.name for output in session.get_outputs()], session.run(None, inputs), strict=True))


def assert_agrees(trained, table):
    table = spoilt(trained, table)
    expected = trained.predict(table, accept_drift=True)
    outputs = run(trained, table)
    assert len(outputs) == (2 if trained.model.guard else 1)
    for name, found in outputs.items():
        np.testing.assert_allclose(found, expected[name], atol=1e-5, rtol=0)


def changed(trained, **fields):
    return replace(trained, model=replace(trained.model, **fields))


@pytest.fixture(scope="module")
def plain():
    return brood_spark.train(sales(), "label", "none", xgboost=QUICK)


@pytest.mark.parametrize("encoding", ["woe", "paper"])
def test_encodings(encoding):
    trained = brood_spark.train(sales(), "label", "none", features={"encoding": encoding}, xgboost=QUICK)
    assert_agrees(trained, sales(seed=1))


@pytest.mark.parametrize("mode", ["floor", "both", "off"])
def test_prudence(plain, mode):
    assert_agrees(changed(plain, guard=replace(plain.model.guard, prudence=mode), prefix="new_"), sales(seed=1))


@pytest.mark.parametrize("names", [["amount"], ["town", "product"]])
def test_features_of_one_kind(names):
    assert_agrees(brood_spark.train(sales()[[*names, "label"]], "label", "none", xgboost=QUICK), sales(seed=1))


def test_every_kind_of_member_and_lookup(plain):
    """The lookups are shorter than the list of products, as they are for levels that a refit added."""
    random = np.random.default_rng(0)
    schema = plain.model.schema
    product = list(schema.categorical).index("product")
    values = np.append(random.normal(size=40), np.nan)
    late = (
        LevelCount("count", product, values),
        Deviation("deviation", product, values, logs=Logs((1,), (0.5,))),
        Deviation("ratio", product, values, logs=Logs((1, 2), (0.5, 0.1))),
    )
    gap = NullEvidence("gap", 2, np.array([0.0, 1.0]))
    encoder = Encoder("woe", np.array([False, True, True, True]), (gap,), late)
    linear = Linear(random.normal(size=6), 1 + random.random(6), *random.normal(size=(3, 6)), -2.0)
    data = xgboost.DMatrix(random.normal(size=(200, 6)), random.random(200) < 0.3)
    members = [Member(encoder, linear, 0.3, 0.4)]
    for params in ({"num_parallel_tree": 3}, {"booster": "dart", "rate_drop": 0.5}, {"gamma": 1000}):
        booster = xgboost.train({"objective": "binary:logistic", "nthread": 1, **params}, data, 4)
        members.append(Member(encoder, Trees(bytes(booster.save_raw("ubj"))), -0.1, 0.2))
    assert_agrees(changed(plain, ensemble=Ensemble(tuple(members), 0.5), guard=None), sales(seed=1))


def test_format_1():
    stored = ROOT / "tests" / "stored"
    assert_agrees(brood_spark.load_model(stored / "model-v1"), pd.read_csv(stored / "model-v1.csv"))


def test_spellings_of_one_level_score_alike(plain):
    table = (
        sales(1).iloc[[0] * 5].assign(member=["true", "True", "TRUE", "1", "1.0"], town=["", "NA", "null", "?", "NaN"])
    )
    novelty = run(plain, table)["_novelty"]
    np.testing.assert_allclose(novelty, plain.predict(table[:1])["_novelty"].item(), atol=1e-5)


@pytest.mark.parametrize("name", ["telco_churn", "card_fraud", "polish_bankruptcy"])
def test_public_tables(name):
    table = pd.read_parquet(shared(f"data/paper/{name}.parquet")).filter(regex="^(?!split_)")
    assert_agrees(brood_spark.train(table, "label", train={"trials": 3}, xgboost=QUICK), table[:1500])


def test_a_missing_extra_is_named(plain, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(InputError, match=r"brood-spark\[onnx\]"):
        to_onnx(plain.model)


def test_the_inputs_are_built_as_predict_reads_a_table(plain):
    table = sales(300, 1)
    table.loc[:9, "town"] = "Oslo"
    awkward = table.assign(
        town=(" " + table.town).astype("category"), income=table.income.astype("Float64"), amount=table.amount.map(str)
    )
    session = onnxruntime.InferenceSession(to_onnx(plain.model))
    probability, _ = session.run(None, plain.onnx_inputs(awkward))
    np.testing.assert_allclose(probability, plain.predict(table).probability, atol=1e-5)


def test_no_leaf_has_the_number_of_a_branch(plain):
    """onnxruntime 1.21 to 1.23 mistake a root for a leaf where its two children have the same number."""
    graph = onnx.load_from_string(to_onnx(plain.model)).graph
    (node,) = (node for node in graph.node if node.op_type == "TreeEnsemble")
    attributes = {attribute.name: np.array(attribute.ints) for attribute in node.attribute}
    for side in ("true", "false"):
        numbers = attributes[f"nodes_{side}nodeids"]
        assert numbers[attributes[f"nodes_{side}leafs"] == 1].min() >= len(numbers)
