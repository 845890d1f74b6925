import numba
import numpy as np
import pytest

from chasefil._util.lanes import LANES, lesser, load, padded, store, total


@numba.njit
def _combine(rows, sums):
    for i in range(0, rows.shape[1], LANES):
        value = 2 - lesser(load(rows, 0, i), 0.5) * load(rows, 1, i)
        value += 0.25
        store(rows, 2, i, value)
        store(rows, 3, i, 7)
        sums[i // LANES] = total(value)


@pytest.mark.parametrize("kind", ["f4", "f8"])
def test_lanes_compute_as_numpy_does(kind):
    rows = np.random.default_rng(0).normal(size=(4, padded(LANES + 1))).astype(kind)
    expected, sums = 2.25 - np.minimum(rows[0], 0.5) * rows[1], np.zeros(2)
    _combine(rows, sums)
    tolerance = 16 * np.finfo(kind).eps
    np.testing.assert_allclose(rows[2:], [expected, np.full(2 * LANES, 7)], atol=tolerance)
    np.testing.assert_allclose(sums, expected.reshape(2, LANES).sum(1), rtol=tolerance)
