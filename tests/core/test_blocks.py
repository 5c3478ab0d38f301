"""Statistics that must not depend on how a table is cut, and the Spark engine's operations."""

import operator
import pickle
import statistics
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from brood_spark.core import ranks
from brood_spark.core.hashing import Draws, mix
from brood_spark.core.moments import Moments
from brood_spark.core.reductions import Reduction
from brood_spark.core.rows import Rows, row_key
from brood_spark.core.survey import sample
from brood_spark.engines.local import Local, Streamed
from brood_spark.engines.spark.blocks import SparkBlocks
from brood_spark.sampling import cells
from brood_spark.sampling.cells import Cells
from brood_spark.sampling.table import Table


@given(st.lists(st.floats(-1e100, 1e100), min_size=2, max_size=30), st.integers(0, 30))
def test_the_mean_is_correctly_rounded_however_it_is_split(values, cut):
    x, rows = np.array(values)[:, None], np.arange(len(values))
    merged = Moments.of(x, rows[cut:]) + Moments.of(x, rows[:cut])
    assert merged.mean()[0] == float(sum(map(Fraction, values)) / len(values))
    assert merged.deviation() == Moments.of(x, rows).deviation()


def test_moments_of_a_full_block_carry_past_64_bits_and_skip_nulls():
    x = 1e9 + np.random.default_rng(0).normal(size=(1 << 16, 2))
    x[:, 1] *= -1
    x[::7, 1] = np.nan
    found = Moments.of(x, np.arange(len(x)))
    for k, values in enumerate(column[~np.isnan(column)].tolist() for column in x.T):
        assert (found.count[k], found.low[k], found.high[k]) == (len(values), min(values), max(values))
        assert found.mean()[k] == statistics.mean(values)
        assert found.deviation()[k] == np.sqrt(statistics.pvariance(values))


def test_the_sums_are_exact_for_doubles_of_every_size():
    random = np.random.default_rng(0)
    any_bits = random.integers(-(2**63), 2**63, 1100).view(float)
    x = np.column_stack(
        [
            np.where(np.isfinite(any_bits), any_bits, np.nan),
            random.normal(size=1100) * 10.0 ** random.integers(-12, 12, 1100),
            random.integers(-9, 9, 1100) * 5e-324,
            np.full(1100, -np.finfo(float).max),
            np.zeros(1100),
        ]
    )
    found = Moments.of(x, np.arange(len(x)))
    for k, column in enumerate(x.T):
        values = [Fraction(value) for value in column[~np.isnan(column)]]
        assert (found.count[k], found.low[k], found.high[k]) == (len(values), min(values), max(values))
        assert Fraction(found.total[k], 2**1075) == sum(values)
        assert Fraction(found.squares[k], 2**2150) == sum(value**2 for value in values)


def test_moments_of_more_rows_than_a_sum_of_squares_holds():
    x = np.full((5_000_000, 1), 2 - 2.0**-52)
    x[::2] *= -1
    assert Moments.of(x, np.arange(len(x))).deviation()[0] == pytest.approx(2)


def test_quantiles_are_exact_in_bounded_memory(monkeypatch):
    monkeypatch.setattr(ranks, "MOST_PIVOTS", 16)
    values = np.random.default_rng(0).standard_cauchy(20_000).round(2)
    found = ranks.quantiles(Local(np.array_split(values, 7)), lambda block: [block], [20_000], [0, 0.123, 0.5, 1])
    np.testing.assert_allclose(found[0], np.quantile(values, [0, 0.123, 0.5, 1]), rtol=1e-15)


def test_the_row_key_sees_values_nulls_and_the_label():
    x = np.array([[0.0, 1], [-0.0, 1], [1, 0], [np.nan, 1], [-np.nan, 1], [0, 1]])
    keys = row_key(x, np.array([0, 0, 0, 0, 0, 1]))
    assert [keys.tolist().index(key) for key in keys] == [0, 0, 2, 3, 3, 5]


def test_draws_follow_their_distributions():
    draws = Draws(np.arange(20_000))
    assert stats.kstest(draws.normal(2).ravel(), "norm").pvalue > 0.01
    assert stats.kstest(draws.dirichlet(np.tile([0.3, 2.0], (20_000, 1)))[:, 0], "beta", (0.3, 2)).pvalue > 0.01
    np.testing.assert_allclose(draws.dirichlet(np.full((20_000, 3), 1e-90)).sum(axis=1), 1)


@pytest.mark.parametrize("unusual", [None, "origin", "score", "copies"])
def test_pickled_rows_come_back_whole_and_their_usual_values_take_no_space(unusual):
    rows = Rows.real(np.arange(1000.0)[:, None], np.zeros(1000, int), np.arange(1000)).but(time=np.arange(1000.0))
    if unusual:
        getattr(rows, unusual)[7] = 2
    for name, array in vars(pickle.loads(pickle.dumps(rows))).items():
        np.testing.assert_array_equal(array, getattr(rows, name), strict=True)
    saved = len(pickle.dumps(vars(rows))) - len(pickle.dumps(rows))
    assert saved >= (9 if unusual else 17) * 1000


@pytest.mark.parametrize("spread", [1, 1e-7, 0])
def test_cells_are_balanced_on_piles(spread):
    random = np.random.default_rng(0)
    x = np.vstack([random.normal(size=(100, 3)), spread * random.normal(size=(30_000, 3))])
    rows = Rows.real(x, np.zeros(len(x), int), np.arange(len(x)), levels=np.arange(len(x), dtype=np.int32)[:, None])
    table = Table.of_floats(Local([rows]), [0], 3)
    sizes = [len(cell.rows) for cell in Cells.of(table.rows, table.space, len(x), 2000).blocks.collect()]
    assert sum(sizes) == len(x)
    assert 1000 < min(sizes) <= max(sizes) <= 2000


def test_unshuffled_cells_hold_every_row_and_none_is_too_large():
    x = np.random.default_rng(0).integers(0, 20, (1000, 2)).astype(float)
    table = Table.of_floats(Local([Rows.real(x, np.zeros(len(x), int), np.arange(len(x)))]), [0], 2)
    found = [cell.rows for cell in cells.unshuffled_cells(table.rows, table.space, 300).collect()]
    assert [rows.copies.sum() for rows in found] == [300, 300, 300, 100]
    assert sorted(row for rows in found for row in rows.x.repeat(rows.copies, axis=0).tolist()) == sorted(x.tolist())


def test_the_sample_that_places_the_cuts_is_no_larger_for_a_wide_table(monkeypatch):
    collected = []
    monkeypatch.setattr(cells, "sample", lambda *given: collected.append(sample(*given)) or collected[-1])
    for width in (20, 200):
        x = np.random.default_rng(0).normal(size=(12_000, width))
        table = Table.of_floats(Local([Rows.real(x, np.zeros(len(x), int), np.arange(len(x)))]), [0], width)
        Cells.of(table.rows, table.space, len(x), 400, table.survey.distinct)
    assert [rows.x.shape[1] for rows in collected] == [12, 12]


def test_spark_shuffles_large_items_in_rank_order_one_part_to_a_task(engine):
    def received(part, values):
        from pyspark import TaskContext

        return [(part, TaskContext.get().partitionId(), [(int(value[0]), len(value)) for value in values])]

    tables = SparkBlocks.of_frame(engine, engine.spark.range(0, 60, 1, 11), lambda batches: batches)
    items = tables.flat_map(lambda table: [(i % 10, -i, np.full(50_000, i)) for i in table["id"].to_pylist()])
    parts = items.shuffle(10, received)
    assert sorted(parts.collect()) == [(p, p, [(i, 50_000) for i in range(50 + p, -1, -10)]) for p in range(10)]
    assert parts.map(lambda part: part[0]).reduce(int.__add__) == 45


@pytest.mark.parametrize("sampled", [[], [3.0], [-9.0, 99.0], list(range(40))], ids=len)
def test_quantiles_are_exact_whatever_sample_they_start_from(sampled):
    values = np.random.default_rng(0).integers(0, 40, 999) + np.resize([0, 0.5, 0], 999)
    shares = [0, 0.1, 0.5, 0.9, 1]
    found = ranks.quantiles(
        Local(np.split(values, 9)), lambda block: [block], [999], shares, [np.array(sampled, float)]
    )
    np.testing.assert_allclose(found[0], np.quantile(values, shares))


def test_many_values_hash_as_single_ones_do():
    values = np.random.default_rng(0).integers(-(2**63), 2**63, (1500, 2))
    np.testing.assert_array_equal(mix(7, *values.T), [mix(7, *pair)[0] for pair in values])
    np.testing.assert_array_equal(mix(values.T)[1], [mix(value)[0] for value in values[:, 1]])


def test_rebalancing_spreads_one_tasks_items_over_all(engine):
    lopsided = engine.spread(range(2), lambda number: range(10) if number else ())
    by_task = lopsided.rebalanced().by_task(lambda items: [list(items)]).collect()
    assert sorted(map(sorted, by_task)) == [[0, 2, 4, 6, 8], [1, 3, 5, 7, 9]]


@pytest.mark.parametrize(("encryption", "files"), [("false", 5), ("TRUE", 0)])
def test_items_kept_for_many_passes_are_made_once_and_leave_no_file_behind(engine, monkeypatch, encryption, files):
    from pyspark import SparkFiles

    properties = {"spark.master": "local[2]", "spark.io.encryption.enabled": encryption}
    monkeypatch.setattr(engine, "setting", properties.get)
    scratch = Path(SparkFiles.getRootDirectory())
    before = set(scratch.rglob("*"))
    with engine.scope():
        kept = engine.spread(range(5), lambda _: [np.random.default_rng().random(1000)]).keep_for_many_passes()
        first = kept.collect()
        doubled_in_place = kept.map(lambda values: np.multiply(values, 2, out=values)).collect()
        np.testing.assert_array_equal(doubled_in_place, np.multiply(first, 2))
        np.testing.assert_array_equal(kept.collect(), first)
        assert sum(path.is_file() for path in set(scratch.rglob("*")) - before) == files
    assert set(scratch.rglob("*")) == before


def test_two_reductions_share_one_pass():
    read = []
    blocks = Streamed(lambda: (read.append(number) or number for number in (3, 1, 2)))
    total = Reduction(lambda number: number, operator.add).after(lambda number: 10 * number)
    assert total.beside(Reduction(lambda number: number, min)).over(blocks) == (60, 1)
    assert read == [3, 1, 2]
