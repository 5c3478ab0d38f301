"""Weights, constraints, costs, the refit, suspects and the guard's place in `train`."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

import brood_spark
from brood_spark.errors import InputError
from brood_spark.learners.capacity import Capacity
from brood_spark.model.storage import files_of
from tests.data import payments

QUICK = {"n_estimators": 25, "learning_rate": 0.3, "max_depth": 3}
TABLE = payments()
PARTS = ["train", "train", "train", "valid", "test"] * 600


def trained(table=TABLE, method="none", **settings):
    return brood_spark.train(table, "label", method, **{"xgboost": QUICK, **settings})


@pytest.mark.parametrize("method", ["smote", "auto"])
def test_a_level_that_only_test_rows_hold_changes_nothing(method):
    table = TABLE.assign(at=np.arange(3000))
    settings = {"time": "at", "train": {"refit": False, "trials": 3}}
    one, other = (
        trained(given, method, **settings)
        for given in (table, table.assign(code=table.code.mask(table["at"] == 2999, "a")))
    )
    assert files_of(one.model) == files_of(other.model)


@pytest.mark.parametrize("encoding", ["native", "paper"])
def test_a_large_offset_keeps_its_signal(encoding):
    tables = [TABLE.assign(part=PARTS, amount=TABLE.amount.round() + offset) for offset in (0, 4e11)]
    plain, moved = (
        trained(table, split_column="part", features={"encoding": encoding}, guard={"enabled": False}).predict(table)
        for table in tables
    )
    np.testing.assert_allclose(moved.probability, plain.probability, atol=1e-6)


def test_the_guard_sees_past_a_large_offset():
    table = TABLE.assign(part=PARTS, amount=TABLE.amount.round() + 4e11)
    model = trained(table, split_column="part")
    ordinary = table[(table.part == "test") & (table.label == 0)]
    assert model.predict(ordinary)["_novel"].mean() < 0.02
    assert model.predict(ordinary.assign(amount=4e11 + 1000 * TABLE.amount.max()))["_novel"].all()


def test_weights_count_in_training_the_share_and_the_metrics():
    whole = payments(12_000)
    kept = whole[(whole.label == 1) | (whole.index % 4 == 0)]
    table = kept.assign(w=np.where(kept.label == 1, 1e-6, 4e-6), part=np.resize(PARTS, len(kept)))
    model = trained(table, "smote", weight="w", split_column="part", oversample={"ratio": 1})
    assert model.predict(whole).probability.mean() == pytest.approx(whole.label.mean(), rel=0.15)
    training, test = table[table.part == "train"], model.predict(table[table.part == "test"])
    assert model.report["positive_share"] == pytest.approx(np.average(training.label, weights=training.w))
    assert model.report["metrics"]["test"]["ap"] == pytest.approx(
        average_precision_score(test.label, test.probability, sample_weight=test.w)
    )
    assert "w" not in model.features


def test_an_artificial_row_takes_its_parents_weight():
    table = pd.concat([TABLE[:500]] * 2, ignore_index=True).assign(id=range(1000), w=np.arange(1000) % 7 + 1.0)
    rows = brood_spark.resample(table, "label", "smote+brood", id="id", weight="w", brood={"beta_t": 0.5})
    assert set(rows["_origin"]) == {"real", "smote", "brood"}
    np.testing.assert_array_equal(
        rows["_weight"], table.w[rows["_parent"].astype(int)].to_numpy() * np.where(rows["_origin"] == "brood", 0.5, 1)
    )


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("auto", {"features": {"increasing": ["noise"], "decreasing": ["age"]}}),
        ("rose+brood", {"features": {"increasing": ["noise"], "decreasing": ["age"], "encoding": "woe"}}),
        ("none", {"xgboost": QUICK | {"monotone_constraints": "(0,0,-1,1,0)"}}),
        ("none", {"xgboost": QUICK | {"monotone_constraints": {"noise": 1, "age": -1}}}),
    ],
)
def test_constraints_hold_on_the_users_columns(method, settings):
    table = TABLE[:1500].assign(shop=[f"s{i % 60}" for i in range(1500)])
    model = trained(table.assign(age=table.age + np.arange(1500) % 60), method, **settings)
    assert model.report["guard"]["prudence"] == "off"
    for name, sign in (("noise", 1), ("age", -1)):
        rows = table.iloc[np.arange(12).repeat(80)].assign(**{name: np.tile(np.sinh(np.linspace(-6, 6, 80)), 12)})
        assert (sign * np.diff(model.predict(rows).probability.to_numpy().reshape(12, 80)) >= -1e-9).all()


def test_interaction_constraints_name_the_users_columns():
    model = trained(
        xgboost=QUICK | {"interaction_constraints": [["code", "age"], ["amount"], ["noise"]]}, guard={"enabled": False}
    )
    assert model.explain(TABLE[:50].assign(amount=60.0)).amount.std() < 1e-6


@pytest.mark.parametrize(
    ("change", "settings", "cause"),
    [
        ({"w": -1.0}, {"weight": "w"}, "'w' holds weights"),
        ({"w": [None, 1.0] * 1500}, {"weight": "w"}, "'w' holds weights"),
        ({"w": 1.0 - TABLE.label}, {"weight": "w"}, "rows of weight 0"),
        ({"c": [None, 1.0] * 1500}, {"cost": {"miss": "c", "alert": 1}}, "'c' holds costs"),
        ({}, {"cost": {"miss": 5}}, "Give both"),
        ({}, {"features": {"increasing": ["code"]}}, "'code', a categorical"),
        ({}, {"features": {"increasing": ["amont"]}}, "nearest is 'amount'"),
        ({}, {"features": {"increasing": ["age"], "decreasing": ["age"]}}, "cannot both"),
        ({}, {"features": {"increasing": ["age"]}, "guard": {"prudence": "floor"}}, "would break"),
        ({}, {"xgboost": {"monotone_constraints": [1, 0]}}, "each of the 4 features"),
        ({"Probability": TABLE.noise}, {}, "'Probability' clashes.*prefix"),
    ],
)
def test_bad_input_is_refused(change, settings, cause):
    with pytest.raises(InputError, match=cause):
        trained(TABLE.assign(**change), **settings)


def test_a_prefix_lets_a_scored_table_be_trained_on_and_scored_again():
    scored = trained().predict(TABLE).drop(columns="_novel_columns")
    assert list(trained(scored, predict={"prefix": "b_"}).predict(scored).columns[-6:-3]) == [
        "b_probability",
        "b_prediction",
        "b__novelty",
    ]


def test_costs_choose_the_alerts_and_price_the_test_rows():
    table = TABLE.assign(part=PARTS)
    model = trained(table, split_column="part", cost={"miss": "amount", "alert": 8})
    rows = model.predict(table)
    assert ((rows.prediction == 1) == (rows.probability * rows.amount > 8)).all()
    alerts = rows[(rows.part == "test") & (rows.prediction == 1)]
    assert model.report["metrics"]["test"]["money_saved"] == pytest.approx((alerts.label * alerts.amount - 8).sum())
    with pytest.raises(InputError, match="'amount' holds costs"):
        model.predict(table.assign(amount=table.amount.mask(table.index == 0)))


def test_the_refit_learns_from_the_latest_rows_and_leaves_the_figures_alone():
    late = (TABLE.index >= 2400) & (TABLE.index % 4 == 0)
    table = TABLE.assign(
        at=pd.date_range("2026-01-01", periods=3000, freq="h"),
        code=TABLE.code.mask(late, "new"),
        label=TABLE.label | late,
    )
    refitted, tested = (trained(table, time="at", train={"refit": refit}) for refit in (None, False))
    assert (
        refitted.predict(table[late][:100]).probability.mean()
        > 0.8
        > 0.3
        > tested.predict(table[late][:100]).probability.mean()
    )
    assert (refitted.report["refit"], refitted.report["metrics"]) == (True, tested.report["metrics"])
    assert refitted.report["thresholds"] == tested.report["thresholds"]
    assert refitted.report["threshold"] == refitted.model.threshold
    assert [refitted.report["split"]["test"][end] for end in ("first", "last")] == ["2026-04-11", "2026-05-05 23:00:00"]


def test_suspects():
    random = np.random.default_rng(0)
    table = TABLE.assign(
        refund=TABLE.amount * TABLE.label,
        closed=np.where(TABLE.label == 1, np.nan, random.normal(size=3000)),
        status=np.where(TABLE.label == 1, "lost", random.choice(["a", "b"], 3000)),
        customer_id=random.integers(0, 400, 3000),
        town=random.choice([f"t{i}" for i in range(50)], 3000),
    )
    suspects = trained(table).report["suspects"]
    assert set(suspects) == {"refund", "closed", "status", "customer_id"} and "--group" in suspects["customer_id"]
    assert trained(table.drop(columns=["refund", "closed", "status"]), group="customer_id").report["suspects"] == {}


def test_importances_are_the_mean_absolute_contributions_and_have_a_direction():
    model = trained(train={"refit": False})
    sizes = model.explain(TABLE)[model.features].abs().mean()
    assert model.report["importance"] == pytest.approx((sizes / sizes.sum()).to_dict(), abs=0.04)
    assert [model.report["direction"][name] for name in ("amount", "age")] == ["raises", "lowers"]


@pytest.mark.parametrize("prudence", ["floor", "both", "off"])
def test_what_a_novel_rows_probability_becomes(prudence):
    model, bare = (trained(guard=guard) for guard in ({"prudence": prudence, "c": 2}, {"enabled": False}))
    odd = TABLE[:300].assign(noise=50.0)
    floor = 2 * model.report["positive_share"]
    trees = bare.predict(odd).probability
    expected = {"floor": np.maximum(trees, floor), "both": np.full(300, floor), "off": trees}[prudence]
    np.testing.assert_allclose(model.predict(odd).probability, expected)
    push = next(push for push in model.report["pushes"] if push["feature"] == "amount")
    assert push["novel_share"][-1] == 1 and push["novel_share"][4] < 0.1


def test_rows_that_cannot_fit_in_one_worker_are_refused_early(monkeypatch):
    monkeypatch.setattr(Capacity, "of", lambda engine, slots: Capacity(5, 10_000))
    with pytest.raises(InputError, match=r"spark\.dynamicAllocation\.enabled=false"):
        trained(engine={"workers": 1})


def test_under_dynamic_allocation_the_one_worker_has_its_executors_cores(engine, monkeypatch):
    cluster = {"spark.dynamicAllocation.enabled": "true", "spark.executor.cores": "5"}
    own = engine.setting
    monkeypatch.setattr(engine, "setting", lambda key, default="": cluster.get(key) or own(key, default))
    assert Capacity.of(engine, 40).threads == 5


def test_one_machine_has_one_worker_with_all_its_cores(engine):
    capacity = Capacity.of(engine, 2)
    assert (capacity.workers(10**7, 2, None), capacity.threads) == (1, 2)
    assert Capacity(machines=3).workers(10**7, 12, None) == 12


def test_spark_trains_the_same_model(to_spark):
    table = TABLE[:1000].assign(w=np.arange(1000) % 3 + 1.0, shop=[f"s{i % 90}" for i in range(1000)])
    settings = {
        "weight": "w",
        "group": "shop",
        "cost": {"miss": "amount", "alert": 8},
        "features": {"decreasing": ["age"]},
    }
    here, there = (trained(given, "smote", **settings) for given in (table, to_spark(table).repartition(3)))
    assert files_of(here.model) == files_of(there.model)
    assert (here.report["engine"], there.report["engine"]) == ("local", "spark")
    assert there.report["metrics"]["test"] == pytest.approx(here.report["metrics"]["test"])
    found = there.predict(to_spark(table[:50]), reasons=2).toPandas()
    pd.testing.assert_frame_equal(found.iloc[:, :-3], here.predict(table[:50], reasons=2).iloc[:, :-3])
    pd.testing.assert_frame_equal(there.explain(to_spark(table[:50])).toPandas(), here.explain(table[:50]))
