"""Equal rows are copies of one record, or different records."""

from dataclasses import replace

import numpy as np
import pytest

from brood_spark.core.rows import Rows
from brood_spark.core.settings import validated
from brood_spark.engines.local import Local
from brood_spark.evaluation.splits import TEST, TRAIN, one_split
from brood_spark.inputs.records import with_records
from brood_spark.search.draws import Draw
from tests.data import blobs
from tests.learners.test_models import dataset


def without_ids(X, y, parts=1, order=slice(None)):
    data = dataset(X[order], y[order])
    rows = Rows.concat(data.rows.collect()).but(source=np.zeros(len(y), np.int64))
    return replace(data, rows=Local(rows[part] for part in np.array_split(np.arange(len(y)), parts)))


def parts_by_pattern(data):
    rows = Rows.concat(data.rows.collect())
    parts = one_split(data, validated()).parts(rows)
    return [set(rows.content[parts == part]) for part in (TRAIN, TEST)]


def test_copies_of_a_record_stay_on_one_side():
    X, y = blobs(600)
    train, test = parts_by_pattern(with_records(without_ids(X.repeat(3, axis=0), y.repeat(3))))
    assert not train & test


def test_rows_of_coarse_features_are_dealt_one_by_one_under_any_partitioning():
    random = np.random.default_rng(0)
    X, y = random.integers(5, size=(3000, 2)).astype(float), (random.random(3000) < 0.1).astype(int)
    one, other = with_records(without_ids(X, y)), with_records(without_ids(X, y, 7, random.permutation(3000)))
    train, test = parts_by_pattern(one)
    assert len(train) == len(test) == 25
    records = [sorted(Rows.concat(data.rows.collect()).record) for data in (one, other)]
    assert records[0] == records[1] and len(set(records[0])) == 3000


def test_a_draw_keeps_its_share_of_a_pattern_that_is_all_negative():
    X, y = blobs(8000, share=0.02)
    X[4000:] = 0
    data = with_records(without_ids(X, y, 3))
    draw = Draw.of(data.counts, 2000, 0)
    drawn = Rows.concat(draw.dataset(data).rows.collect())
    assert (drawn.x == 0).all(axis=1).sum() == pytest.approx(4000 * draw.rates[0], rel=0.1)
