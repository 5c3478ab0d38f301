"""`resample` on Spark: the same rows as in memory, in the columns that the interface promises."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from chispa import assert_df_equality

import brood_spark
from brood_spark.core.progress import Timings
from brood_spark.core.settings import validated
from brood_spark.engines.spark.blocks import SparkBlocks
from brood_spark.errors import InputError
from brood_spark.sklearn import BROOD
from brood_spark.tables import parents
from brood_spark.tables.describe import describe
from brood_spark.tables.spark.frames import frame_source, to_frame
from brood_spark.workflows.resample import augment
from tests.data import blobs, frame_of, in_order, mixed, sorted_rows
from tests.sampling.test_oversamplers import VARIANTS
from tests.sampling.test_undersamplers import training_rows

ADDED = ["_origin", "_parent", "_class", "_target", "_weight"]


@pytest.mark.parametrize(("partitions", "cell_rows"), [(1, None), (3, 150), (17, 45)])
def test_partitions_and_cells_do_not_show(to_spark, partitions, cell_rows):
    X, y = blobs(400, 4)
    X[::9, 0], X[200:230] = np.nan, X[:30]
    table = to_spark(frame_of(X, y).sample(frac=1, random_state=partitions)).repartition(partitions)
    found = brood_spark.resample(table, "label", engine={"cell_rows": cell_rows}).where("_origin = 'brood'").toPandas()
    assert len(found) > 100
    np.testing.assert_array_equal(sorted_rows(found.iloc[:, :4].to_numpy()), sorted_rows(BROOD().sample(X, y).X))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("number", "sampler"), list(enumerate(VARIANTS)), ids=str)
def test_every_oversampler_gives_the_rows_that_it_gives_in_memory(to_spark, number, sampler):
    table, params = mixed(), sampler.get_params()
    settings = {"ratio": 1, "dirichlet": params.get("variant"), "m": params.get("m"), "prior": params.get("prior")}
    settings["k"] = params.get("k_neighbors")
    settings["borderline"] = 2 if params.get("kind") == "borderline-2" else None
    result = brood_spark.resample(
        to_spark(table).repartition(1 + number % 3),
        "label",
        sampler._method,
        oversample={key: value for key, value in settings.items() if value},
        engine={"cell_rows": 150 if sampler._method in ("adasyn", "borderline_smote") else 25 + number},
    )
    X, y = sampler.fit_resample(table.iloc[:, :-1], table.label)
    pd.testing.assert_frame_equal(in_order(result.toPandas()[table.columns]), in_order(X.assign(label=y)))


@pytest.fixture
def awkward(spark):
    X, y = blobs(120, 2, 0.2)
    rows = [
        (2**60 + i, a if i != 5 else float("inf"), int(10 * b), Decimal(i % 7) / 4, 7, "pq"[i % 2], 2**62 + i % 3,
         datetime.date(2024, 1, 1 + i % 28), {"k": [i]}, None, None if i == 119 else ("no", "yes")[label])
        for i, ((a, b), label) in enumerate(zip(X.tolist(), y, strict=True))
    ]  # fmt: skip
    schema = (
        "id long, `a.b` double, `n``x` int, price decimal(5,2), same short, `é [c]` string, shop long, day date, "
        "tags map<string,array<int>>, empty double, label string"
    )
    return spark.createDataFrame(rows, schema)


def test_the_augmented_table(awkward):
    result = brood_spark.resample(
        awkward, "label", "rose+brood", id="id", oversample={"ratio": 0.5}, brood={"c_ood_1": 2, "beta_t": 0.3}
    )
    assert result.columns == awkward.columns + ADDED
    assert dict(result.dtypes) | dict(awkward.dtypes) != dict(result.dtypes)
    assert [dict(result.dtypes)[name] for name in ("n`x", "price", "shop")] == ["double", "double", "bigint"]
    rows, before = result.collect(), {row.id: row for row in awkward.collect()}
    by_origin = {origin: [row for row in rows if row._origin == origin] for origin in ("real", "rose", "brood")}
    assert sorted(tuple(row)[:11] for row in by_origin["real"]) == sorted(map(tuple, before.values()))
    assert len(by_origin["rose"]) == 47 - 24
    assert {(row.label, row._class, row._target, row._weight) for row in by_origin["rose"]} == {("yes", "yes", 1, 1)}
    assert {(row.label, row._class, row._target, row._weight) for row in by_origin["brood"]} == {
        (None, "yes", 2 * (24 / 119), 0.3)
    }
    assert {(row._class, row._target) for row in by_origin["real"]} == {("yes", 1), ("no", 0), (None, None)}
    for row in by_origin["rose"] + by_origin["brood"]:
        assert row.id is None
        assert all(row[name] == before[row._parent][name] for name in ("same", "é [c]", "shop", "day", "tags"))
    assert all(np.isfinite(row["a.b"]) for row in by_origin["brood"])


def test_oversamplers_keep_types_and_parents_are_row_keys(awkward):
    table = awkward.drop("tags")
    result = brood_spark.resample(table, "label", "smote", oversample={"counts": {"yes": 30}}).cache()
    assert_df_equality(result.where("_origin = 'real'").drop(*ADDED).sort("id"), table.sort("id"), ignore_nullable=True)
    keys = {row._parent for row in result.where("_origin = 'real' AND label = 'yes'").collect()}
    assert [row._parent in keys for row in result.where("_origin = 'smote'").collect()] == [True] * 6
    result.unpersist()


def test_only_training_rows_are_resampled_or_weighted(to_spark):
    table = frame_of(*blobs()).assign(part=["train", "train", "valid", "test"] * 100)
    result = brood_spark.resample(to_spark(table), "label", split_column="part").where("_origin = 'brood'").toPandas()
    training = table[table.part == "train"]
    expected = BROOD().sample(training.iloc[:, :3].to_numpy(), training.label).X
    np.testing.assert_array_equal(sorted_rows(result.iloc[:, :3].to_numpy()), sorted_rows(expected))
    weighted = brood_spark.resample(to_spark(table), "label", "weights", split_column="part", oversample={"ratio": 0.5})
    totals = weighted.toPandas().groupby(["part", "label"])["_weight"].sum()
    assert (totals["train", 1], totals["test", 1]) == (pytest.approx(88), 12)


def test_categoricals_alone_take_weights_of_evidence(to_spark):
    result = brood_spark.resample(to_spark(mixed()[["town", "member", "label"]]), "label").toPandas()
    assert list(result.columns[3:5]) == ["town_woe", "member_woe"]
    assert set(result["_class"][result["_origin"] == "brood"]) == {"late", "lost"}
    assert result["_target"].isna().all()


def test_the_callers_session_is_left_as_it_was(spark, to_spark):
    table, before = to_spark(frame_of(*blobs())), spark.sql("SET").collect()
    cached = spark.sparkContext._jsc.getPersistentRDDs().size()
    assert brood_spark.resample(table, "label", "smote").count() == 400 + 22
    assert spark.sql("SET").collect() == before
    assert spark.sparkContext._jsc.getPersistentRDDs().size() == cached


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("id % 2 AS label, 1 AS x, current_date() AS day", "no usable feature"),
        ("id % 2 AS label, rand(1) AS _origin", "'_origin' clashes"),
        ("id % 2 AS label, rand(1) AS x, rand(2) AS X", "twice"),
        ("id % 2 AS label, cast(id / 7d AS decimal(30, 20)) + 1e-20BD AS fine", "'fine'.*double cannot"),
        ("id % 2 AS label, id * 1e200 AS huge", "'huge'.*beyond"),
        ("id AS label, rand(1) AS x", "over 1,000 classes"),
        ("int(id > 100) AS label, rand(1) AS x", "`positive` 0"),
        ("id % 2 AS label, rand(1) AS x, 'x' || (id % 3) AS c, 0 AS c_woe", "'c_woe' clashes"),
    ],
)
def test_refusals(spark, sql, cause):
    with pytest.raises(InputError, match=cause):
        brood_spark.resample(spark.sql(f"SELECT {sql} FROM range(1100)"), "label", features={"encoding": "woe"})


def test_a_condition_on_many_columns_does_not_stall_the_optimiser(to_spark):
    table = to_spark(frame_of(*blobs(400, 70))).dropna()
    result = brood_spark.resample(table, "label", "random", exclude=table.columns[:35], oversample={"ratio": 1})
    assert result.where("_target = 1").dropna().count() == 352


def test_the_write_reads_the_cached_samples(engine, to_spark):
    source = frame_source(engine, to_spark(frame_of(*blobs())))
    result = augment(source, describe(source, validated({"label": "label", "method": "brood"})), Timings(), cached=True)
    plan = to_frame(result.tables, result.schema)._jdf.queryExecution().optimizedPlan()
    assert [plan.collectLeaves().apply(i).nodeName() for i in range(2)] == ["LogicalRelation", "InMemoryRelation"]


def test_every_shuffle_sends_the_same_bytes_again(to_spark, monkeypatch):
    """After a lost executor, Spark 4 compares checksums."""
    shuffled, repeats = SparkBlocks._shuffled, []

    def twice(blocks, parts):
        first, again = (blocks._packed(np.arange(parts)).collect() for _ in range(2))
        repeats.append(first == again)
        return shuffled(blocks, parts)

    monkeypatch.setattr(SparkBlocks, "_shuffled", twice)
    brood_spark.resample(to_spark(frame_of(*blobs(200))), "label", "smote+brood", engine={"cell_rows": 150})
    assert len(repeats) > 1
    assert all(repeats)


def as_pandas(frame):
    return frame if isinstance(frame, pd.DataFrame) else frame.toPandas()


@pytest.mark.parametrize("method", ["undersample+smote+enn", "hard_negatives+random+tomek", "near_miss+ncr"])
def test_the_table_holds_the_rows_that_a_chain_keeps(any_frame, method):
    table = mixed()
    table.amount = table.amount.round(-1) + 40 * (table.label == "late")
    settings = {"undersample": {"ratio": 0.3}, "oversample": {"ratio": 0.7}}
    expected = training_rows(table.drop(columns="label"), table.label, method, **settings)
    given = any_frame(table.assign(note=np.arange(len(table))))
    found = as_pandas(
        brood_spark.resample(given, "label", method, exclude=["note"], engine={"cell_rows": 120}, **settings)
    )
    assert sorted(found["_parent"]) == sorted(expected.parent)
    assert set(found["_origin"]) == {"real", *({"smote", "random"} & set(method.split("+")))}
    real = found[found["_origin"] == "real"]
    assert len(real) == (expected.origin == 0).sum() == real.note.nunique()
    assert (real.visits.to_numpy() == table.visits[real.note].to_numpy()).all()


def test_only_training_rows_are_dropped_and_the_report_counts_them(cli, tmp_path):
    X, y = blobs(1000, 2, 0.02)
    table = frame_of(X.round(), np.where(y, "a", "b")).assign(part=["train", "test"] * 500)
    table.loc[998, "label"] = None
    table.to_parquet(tmp_path / "in.parquet")
    paths = {"input": tmp_path / "in.parquet", "output": tmp_path / "out"}
    report = cli("resample", method="undersample", label="label", split_column="part", **paths).report
    found = pd.read_parquet(tmp_path / "out" / "data")
    assert found.groupby(["part", "label"]).size().tolist() == [10, 490, 10, 100]
    assert found.label.isna().sum() == 1
    assert (found["_weight"] == 1).all()
    assert (report["rows"], report["dropped"]) == ({"real": 611}, {"undersample": {"a": 0, "b": 389}})
    assert 10 / 100 * np.exp(report["log_odds_shift"]) == pytest.approx(10 / 489)


def test_random_copies_are_exact(any_frame):
    table = frame_of(*blobs(100, 2)).assign(shop=2**62 + np.arange(100) % 7)
    table.loc[:5, "x0"] = -np.inf
    found = as_pandas(brood_spark.resample(any_frame(table), "label", "random", oversample={"ratio": 1}))
    assert len(found) == 176
    pd.testing.assert_frame_equal(in_order(found[table.columns].drop_duplicates()), in_order(table))


def test_one_hot_columns_stay_one_hot(any_frame):
    table = pd.get_dummies(mixed().drop(columns="member"), columns=["town"]).assign(day=lambda rows: rows.visits % 3)
    table = pd.get_dummies(table, columns=["day"], dtype=float)
    found = as_pandas(brood_spark.resample(any_frame(table), "label", "dirichlet_smote", oversample={"ratio": 1}))
    assert set(found.filter(like="town_").sum(axis=1)) == {0, 1}
    assert (found.filter(like="day_").max(axis=1) == 1).all()
    assert (found.filter(like="day_").sum(axis=1) == 1).all()


@pytest.mark.parametrize("method", ["smote", "brood", "weights", "random"])
@pytest.mark.parametrize("labels", [(0, 1), ("no", " yes"), (False, True)], ids=str)
def test_real_rows_that_stay_in_the_jvm_equal_those_from_memory(to_spark, method, labels):
    X, y = blobs(300, 2)
    label = pd.Series([None if row == 17 else labels[number] for row, number in enumerate(y)]).convert_dtypes()
    table = pd.DataFrame(
        {
            "id": np.arange(300) * 3,
            "a.b": np.where(np.arange(300) == 15, np.inf, X[:, 0]),
            "whole": (10 * X[:, 1]).astype("int32"),
            "weight": np.arange(300) % 4 + 1,
            "note`s": [f"note {row}" for row in range(300)],
            "label": label,
        }
    )
    options = {"id": "id", "weight": "weight", "exclude": "note`s", "positive": labels[1]}
    result = brood_spark.resample(to_spark(table), "label", method, where="id >= 30", **options)
    real_part = result._jdf.queryExecution().optimizedPlan().toString().split("\n+- ")[-1]
    assert "MapInArrow" not in real_part
    expected = to_spark(brood_spark.resample(table[table.id >= 30], "label", method, **options))
    assert_df_equality(
        result.toDF(*"abcdefghijk"), expected.toDF(*"abcdefghijk"), ignore_row_order=True, ignore_nullable=True
    )


def test_few_artificial_rows_need_no_second_reading_of_the_table(to_spark):
    table = to_spark(frame_of(*blobs()).reset_index())
    for method in ("smote", "brood"):
        plan = brood_spark.resample(table, "label", method, id="index", engine={"cell_rows": 100})._jdf.queryExecution()
        assert plan.optimizedPlan().toString().count("parquet") == 1


@pytest.mark.parametrize("limit", ["BROADCAST_BYTES", "BROADCAST_PARENTS", "LISTED_PARENTS"])
def test_every_way_to_the_parents_gives_the_same_rows(monkeypatch, limit):
    table = frame_of(*blobs()).reset_index()
    expected = brood_spark.resample(table, "label", "smote+brood", id="index")
    assert set(expected._parent) <= set(table["index"])
    monkeypatch.setattr(parents, limit, 0)
    pd.testing.assert_frame_equal(
        in_order(brood_spark.resample(table, "label", "smote+brood", id="index")), in_order(expected)
    )
