"""Objects as rows of binary pieces."""

import weakref

import numpy as np

from brood_spark.engines.spark.packing import pack, rows_of, unpack


def test_arrays_of_any_layout_come_back_and_are_let_go():
    numbers = np.arange(600_000.0).reshape(-1, 30)
    values = [numbers.copy(), np.asfortranarray(numbers), numbers[::3, 1:], numbers[:0], numbers[:2].astype("S24")] * 3
    batches = list(pack(((0, 0, value) for value in values), np.zeros(1, int), 0))
    assert len(batches) > 1
    for (_, found), value in zip(unpack(rows_of(batches)), values, strict=True):
        np.testing.assert_array_equal(found, value)
    first = weakref.ref(values[0])
    del values
    assert first() is None
