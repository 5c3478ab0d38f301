"""Tests that under `--time` no encoding shows a training row the labels of its own instant or of later ones."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from brood_spark.core.rows import Rows
from brood_spark.encoders.fitting import encoded_table
from brood_spark.engines.local import Local
from tests.learners.test_models import dataset

RANDOM = np.random.default_rng(0)
SHOP = RANDOM.integers(60, size=4000)
DAY = RANDOM.integers(50, size=4000).astype(float)
TABLE = pd.DataFrame({"shop": np.char.add("s", SHOP.astype(str)), "amount": RANDOM.lognormal(SHOP / 20, 0.2)})
LABEL = (RANDOM.random(4000) < np.where(SHOP < 10, 0.5, 0.05)).astype(int)


def matrix(label, encoding, lag):
    data = dataset(TABLE, label)
    rows = Rows.concat(data.rows.collect()).but(time=DAY)
    encoder, table = encoded_table(replace(data, label_lag=lag), Local([rows]), encoding, ["count", "deviation"])
    return encoder.matrix(Rows.concat(table.rows.collect()), training=True)


@pytest.mark.parametrize("lag", [0, 7])
@pytest.mark.parametrize("encoding", ["native", "woe", "paper"])
def test_changing_the_labels_from_one_day_on_changes_only_later_rows(encoding, lag):
    changed = np.where((DAY >= 30) & (SHOP == 55), 1 - LABEL, LABEL)
    before, after = matrix(LABEL, encoding, lag), matrix(changed, encoding, lag)
    np.testing.assert_array_equal(before[30 + lag >= DAY], after[30 + lag >= DAY])
    assert (before != after)[30 + lag < DAY].any()
