"""What holds for the stored model, on fresh rows from the same source as its latest training rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

import brood_spark
from brood_spark.errors import InputError
from tests.data import payments

BUDGET = 0.05
RATE = 0.02
QUICK = {"n_estimators": 60, "learning_rate": 0.3}
OVERFITTED = {"n_estimators": 60, "learning_rate": 0.3, "max_depth": 9, "early_stopping_rounds": 0}
METHODS = ["auto", "none", "smote", "undersample", "weights", "brood"]
SPLITS = [{"time": "day"}, {}, {"group": "customer"}, {"time": "day", "group": "customer"}, {"split_column": "part"}]


def generated(n, seed, changes_at, weighted):
    """Payments in which, from row `changes_at`, a channel opens, a fee steps up and nulls that mean fraud appear."""
    random = np.random.default_rng(seed)
    table = payments(n, seed)
    late = np.arange(n) >= changes_at
    gone = late & (random.random(n) < 0.06)
    return table.assign(
        day=np.arange(n) * 200 // n,
        customer=np.arange(n) // 3,
        part=random.choice(["train", "valid", "test"], n, p=[0.5, 0.4, 0.1]),
        weight=random.integers(1, 4, n) if weighted else 1,
        channel=np.where(late & (random.random(n) < 0.4), "app", random.choice(["web", "shop"], n)),
        fee=random.normal(10 + 50 * late, 1),
        noise=table.noise.mask(gone),
        label=np.where(gone, random.random(n) < 0.8, table.label),
    )


@pytest.mark.parametrize("seed", range(12))
def test_the_promises_hold_for_varied_methods_splits_and_weights(seed, tmp_path):
    method = METHODS[seed % len(METHODS)]
    split = SPLITS[seed % len(SPLITS)]
    weighted = seed % 4 == 1
    trees = {"none": OVERFITTED, "weights": QUICK | {"scale_pos_weight": 5}}.get(method, QUICK)
    table = generated(16_000, seed, [12_000, 13_200][seed % 2] if "time" in split else 0, weighted)
    trained = brood_spark.train(
        table,
        "label",
        method,
        **split,
        weight="weight",
        exclude=sorted({"day", "customer", "part"} - {*split.values()}),
        train={"alert_budget": BUDGET, "trials": 3},
        guard={"rate": RATE},
        xgboost=trees,
        output=tmp_path / "model",
    )
    model = brood_spark.load_model(tmp_path / "model")
    fresh = generated(8000, 100 + seed, 0, False)
    scored = model.predict(fresh)

    assert scored.probability.mean() == pytest.approx(fresh.label.mean(), rel=0.2)
    assert (scored.prediction == 1).mean() == pytest.approx(BUDGET, rel=0.4)
    assert RATE / 2.5 < scored._novel[fresh.label == 0].mean() < 2 * RATE
    assert model.evaluate(fresh)["drift"]["score"] < 0.1
    assert scored._novel[(fresh.channel == "app") & (fresh.label == 0)].mean() < 3 * RATE
    assert scored.probability[fresh.noise.isna()].mean() > 0.5  # a null that was replaced would score about 0.1

    pd.testing.assert_frame_equal(trained.predict(fresh[:500]), scored[:500])
    for number in [*range(5), *np.flatnonzero(fresh.noise.isna())[:3], *np.flatnonzero(scored._novel)[:3]]:
        one = model.predict_one(fresh.iloc[number].to_dict())
        assert one.pop("_novel_columns") == list(scored._novel_columns[number])
        assert one == pytest.approx(scored.loc[number, list(one)].to_dict())


def test_a_change_that_is_over_stays_watched_and_a_counter_does_not():
    table = generated(6000, 0, 4200, False).assign(counter=lambda rows: rows.index * 0.37)
    model = brood_spark.train(table, "label", "none", time="day", exclude=["customer", "part", "weight"], xgboost=QUICK)
    assert model.report["guard"]["left_out"] == ["counter"]
    later = generated(150, 1, 0, False).assign(counter=9000.0)
    assert model.predict(later)._novel.mean() < 0.1
    for odd in ({"fee": 500.0}, {"channel": "phone"}):
        assert model.predict(later.assign(**odd))._novel.all()


def test_scores_of_few_values_do_not_drift_after_the_refit():
    def rows(n, seed):
        random = np.random.default_rng(seed)
        x = random.normal(size=(n, 2))
        return pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "label": (x[:, 0] > 1.7) & (random.random(n) < 0.9)})

    for options in ({"method": "none"}, {"train": {"trials": 2}}):
        model = brood_spark.train(rows(3000, 0), "label", **options)
        assert model.evaluate(rows(5000, 1))["drift"]["score"] < 0.1


def test_the_mean_probability_follows_a_share_that_rose_in_the_latest_rows():
    random = np.random.default_rng(0)
    table = payments(8000).assign(day=np.arange(8000) // 40)
    latest = table.day >= 160
    table["label"] |= latest & (random.random(8000) < 0.1)
    model = brood_spark.train(table, "label", "none", time="day", xgboost=QUICK)
    assert model.predict(payments(seed=1)).probability.mean() == pytest.approx(table.label[latest].mean(), rel=0.15)


def test_a_table_of_few_patterns_is_learnt_in_any_row_order():
    def rows(n, seed):
        random = np.random.default_rng(seed)
        code = random.integers(40, size=n)
        chance = np.linspace(0.01, 0.4, 40)[code]
        return pd.DataFrame({"code": np.char.add("m", code.astype(str)), "label": random.random(n) < chance}), chance

    table, _ = rows(6000, 0)
    later, chance = rows(6000, 1)
    one, other = (brood_spark.train(ordered, "label", "none", xgboost=QUICK) for ordered in (table, table[::-1]))
    probability = one.predict(later).probability
    assert roc_auc_score(later.label, probability) > roc_auc_score(later.label, chance) - 0.02
    assert one.report["split"]["test"]["rows"] == 1200
    pd.testing.assert_series_equal(other.predict(later).probability, probability)


def test_an_id_whose_frauds_come_in_bursts_does_no_harm():
    table = payments(9000).assign(
        day=np.arange(9000) // 90, terminal_id=np.random.default_rng(0).integers(600, size=9000)
    )
    table.loc[table.label == 1, "terminal_id"] = table.day * 6  # one terminal takes each day's frauds
    past, later = table[table.day < 80], table[table.day >= 80]
    with_id, without = (
        average_precision_score(
            later.label,
            brood_spark.train(past, "label", "none", time="day", exclude=exclude, xgboost=QUICK)
            .predict(later)
            .probability,
        )
        for exclude in ([], ["terminal_id"])
    )
    assert with_id > 0.85 * without


def test_there_is_no_winner_on_rows_that_either_model_learnt_from():
    table = payments(9000)
    weak = brood_spark.train(table[:3000].assign(amount=1.0, code="m1"), "label", "none", xgboost=QUICK)
    strong = brood_spark.train(table[:6000], "label", "none", xgboost=QUICK)
    assert strong.evaluate(table[6000:], against=weak)["verdict"]["outcome"] == "better"
    for first, second, name in ((strong, weak, "This model"), (weak, strong, "The other model")):
        report = first.evaluate(table[5500:], against=second)
        assert report["verdict"]["outcome"] == "no clear difference"
        assert report["notes"][0].startswith(f"{name} learnt from some of these rows")


def test_new_rows_of_a_coarse_table_are_not_taken_for_learnt_ones():
    def rows(n, seed):
        return payments(n, seed).drop(columns="noise").round({"amount": -1, "age": -1})

    strong = brood_spark.train(rows(5000, 0), "label", "none", xgboost=QUICK)
    weak = brood_spark.train(rows(5000, 0)[["age", "label"]], "label", "none", xgboost=QUICK)
    assert strong.evaluate(rows(5000, 1), against=weak)["verdict"]["outcome"] == "better"


@pytest.mark.parametrize("channels", [("web", "atm"), (1, 2)], ids=["level", "number"])
def test_rows_that_never_had_a_feature_are_no_broken_feed(channels):
    random = np.random.default_rng(0)
    cash = random.random(6000) < 0.06
    device = np.where(cash | (random.random(6000) < 0.02), np.nan, random.normal(size=6000))
    table = payments(6000).assign(channel=np.array(channels)[cash.astype(int)], device=device)
    model = brood_spark.train(table, "label", "none", xgboost=QUICK)
    assert len(model.predict(table[cash])) == cash.sum() > 200
    with pytest.raises(InputError, match="'device' is null or unseen"):
        model.predict(table.assign(device=np.nan))
