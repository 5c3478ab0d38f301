"""A DataFrame that gives other rows on a later pass."""

import random

import pytest

import brood_spark
from brood_spark.errors import InputError
from brood_spark.tables.containers import container_of
from tests.data import payments
from tests.tables.test_meaning import described


@pytest.fixture
def frame(to_spark):
    return to_spark(payments(300))


def chance():
    from pyspark.sql import functions

    return functions.udf(lambda: random.SystemRandom().random(), "double", useArrow=False)()


def test_a_changing_feature_is_refused_until_it_is_cached(frame):
    changing = frame.withColumn("luck", chance())
    with pytest.raises(InputError, match=r"other values of 'luck'.*cache"):
        described(changing)
    try:
        assert "luck" in described(changing.cache()).schema.numeric
    finally:
        changing.unpersist()


def test_a_changing_filter_is_refused(frame):
    with pytest.raises(InputError, match="read again"):
        described(frame.where(chance() < 0.5))


def test_a_changing_carried_column_stops_only_resample(frame):
    stamped = frame.selectExpr("*", "current_timestamp() AS loaded")
    assert described(stamped).facts.left_out == {"loaded": "changes with every reading"}
    with pytest.raises(InputError, match="other values of 'loaded'"):
        brood_spark.resample(stamped, "label", "smote")


def test_plain_files_need_no_second_look(frame, to_spark):
    wide = to_spark(payments(10).assign(**{f"x{i}": 1.0 for i in range(40)}))
    for steady in (frame.where("age > 30").selectExpr("*", "amount * 2 AS doubled"), wide):
        assert not container_of(steady).source().may_change
    for unsure in (frame.limit(5), frame.sample(0.5), frame.dropDuplicates(["age"]), wide.withColumn("z", chance())):
        assert container_of(unsure).source().may_change
