"""The drift bins show a change in each kind of column, and stay quiet without one."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import brood_spark
from brood_spark.model.bins import Bins, stability_index
from brood_spark.model.drift import has_drifted
from brood_spark.tables.schema import Features
from tests.data import ROOT, payments

TRAINING_ROWS = 6000


def zipf(random, n, levels):
    shares = 1 / np.arange(1, levels + 1)
    return random.choice(levels, n, p=shares / shares.sum())


def columns(n, seed):
    """One column of each kind. `visitor` and `session` bring new values in every batch."""
    random = np.random.default_rng(seed)
    levels = {
        "town": random.integers(300, size=n),
        "shop": zipf(random, n, 3000),
        "customer": random.integers(5000, size=n),
        "visitor": np.where(random.random(n) < 0.5, 0, random.integers(10**9, size=n)),
        "session": seed * 10**6 + np.arange(n) // 4,
    }
    return payments(n, seed).assign(
        verified=(random.random(n) < 0.95).astype(int),
        blocked=(random.random(n) < 0.03).astype(int),
        late=random.geometric(0.6, n) * (random.random(n) < 0.08),
        refund=random.lognormal(size=n) * (random.random(n) < 0.04),
        limit=np.where(random.random(n) < 0.93, 500, random.uniform(0, 1000, n)),
        income=random.lognormal(size=n),
        **{name: np.char.add("v", values.astype(str)) for name, values in levels.items()},
    )


@pytest.fixture(scope="module")
def model():
    table = columns(TRAINING_ROWS, 0).assign(account=lambda rows: rows.session)
    options = {"group": "account", "guard": {"enabled": False}, "xgboost": {"n_estimators": 3}}
    categorical = ["town", "shop", "customer", "visitor", "session"]
    return brood_spark.train(table, "label", "none", features={"categorical": categorical}, **options)


def drift_of(model, rows):
    return model.evaluate(rows.assign(label=None))["drift"]


@pytest.mark.parametrize(("rows", "seed"), [(1000, 1), (1000, 2), (1000, 3), (10_000, 4), (TRAINING_ROWS, 0)])
def test_unchanged_columns_of_every_kind_are_quiet(model, rows, seed):
    drift = drift_of(model, columns(rows, seed))
    assert len(drift["features"]) == 15
    assert {name: index for name, index in drift["features"].items() if index >= 0.1} == {}


def test_a_change_in_every_kind_of_column_shows(model):
    rows = columns(4000, 1)
    lots = np.random.default_rng(2).random(len(rows))
    fresh = pd.Series(np.char.add("new", np.arange(len(rows)).astype(str)))
    changed = {
        "verified": (lots < 0.4).astype(int),
        "blocked": (lots < 0.3).astype(int),
        "late": rows.late * 10,
        "refund": rows.refund * 100,
        "limit": rows.limit.mask(lots < 0.4, 499),
        "income": rows.income.mask(rows.income > rows.income.quantile(0.95), rows.income * 10),
        "town": rows.town.mask(lots < 0.4, fresh),
        "shop": rows.shop.mask(lots < 0.4, fresh),
        "customer": rows.customer.mask(lots < 0.4, columns(TRAINING_ROWS, 0).customer[0]),
        "visitor": rows.visitor.mask(lots < 0.6, fresh),
        "session": rows.session.mask(lots < 0.2),
    }
    drift = drift_of(model, rows.assign(**changed))
    assert {name: drift["features"][name] for name in changed if drift["features"][name] <= 0.25} == {}
    assert set(drift["drifted"]) == set(changed)


@pytest.mark.parametrize("towns", [[7], range(30), range(150)], ids=["one", "a tenth", "half"])
def test_rows_that_move_among_known_rare_levels_show(model, towns):
    rows = columns(4000, 1)
    moved = np.char.add("v", np.random.default_rng(2).choice(towns, len(rows)).astype(str))
    assert drift_of(model, rows.assign(town=moved))["features"]["town"] > 0.25


def test_ids_that_come_and_go_at_a_steady_rate_are_quiet_under_a_time_split():
    def log(first_day, days):
        random = np.random.default_rng(first_day)
        day = first_day + np.arange(days * 60) // 60
        lasting, passing = (day * rate + random.integers(0, 10 * rate, len(day)) for rate in (3, 40))
        ids = {"card": np.char.add("c", lasting.astype(str)), "device": np.char.add("d", passing.astype(str))}
        return payments(len(day), first_day).assign(day=day, **ids)

    options = {"features": {"categorical": ["card", "device"]}, "xgboost": {"n_estimators": 3}}
    model = brood_spark.train(log(0, 200), "label", "none", time="day", **options)
    drift = drift_of(model, log(200, 20))
    assert max(drift["features"]["card"], drift["features"]["device"]) < 0.1


def test_a_flags_index_is_the_divergence_of_its_two_shares():
    before, now = (Features((np.arange(1000.0)[:, None] < ones) * 1.0, np.empty((1000, 0), int)) for ones in (950, 400))
    bins = Bins.fit(before)
    expected = stats.entropy([5, 95], [60, 40]) + stats.entropy([60, 40], [5, 95])
    assert stability_index(bins.counts(before)[0], bins.counts(now)[0]) == pytest.approx(expected)


def test_a_shift_is_named_where_scipys_g_test_confirms_it():
    expected = np.array([400, 300, 200, 100])
    named = []
    for scale in range(1, 12):
        observed = scale * np.array([2, 3, 2, 3])
        confirmed = stats.chi2_contingency([expected, observed], lambda_="log-likelihood").pvalue < 1e-4
        named.append(has_drifted(expected, observed))
        assert named[-1] == confirmed
    assert not named[0] and named[-1]
    assert not has_drifted(10**6 * expected, 10**6 * np.array([380, 310, 200, 110]))


def test_format_2_keeps_its_drift_figures_when_saved_again(tmp_path):
    """The figures are those that the release which wrote the model gives."""
    stored = ROOT / "tests" / "stored" / "model-v2"
    rows = pd.read_csv(stored.with_suffix(".csv")).iloc[:, :4]
    brood_spark.load_model(stored).save(tmp_path / "again")
    for folder in (stored, tmp_path / "again"):
        drift = brood_spark.load_model(folder).evaluate(rows)["drift"]
        assert drift["features"] | {"score": drift["score"]} == pytest.approx(
            {"amount": 2.847742987, "account_days": 2.318979069, "shop": 0.135598946, "score": 3.985028797}
        )
