"""Dropout's masks are a hash of each position, which must behave as independent draws do."""

import numpy as np
import pytest
from scipy import stats

import msjax as ms
from msjax import ops


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("p", [0.5, 0.1])
def test_no_place_call_or_neighbour_predicts_another(seed, p):
    ms.set_seed(seed)
    dropped = np.stack([ops.dropout(ops.ones((64, 256)), p).asnumpy() == 0 for _ in range(64)])
    z = (dropped - p) / np.sqrt(p * (1 - p))
    for axis in range(3):
        assert 0.9 < z.sum(axis).var() / z.shape[axis] < 1.1
        for lag in (1, 2, 3, 4, 8, 16, 32):
            assert abs((z * np.roll(z, lag, axis)).mean()) * z.size**0.5 < 5.5
    corners = z * np.roll(z, 1, 1) * np.roll(z, 1, 2) * np.roll(z, (1, 1), (1, 2))
    assert abs(corners.mean()) * z.size**0.5 < 5.5
    assert stats.binomtest(int(dropped.sum()), dropped.size, p).pvalue > 1e-4


def test_the_same_masks_compiled_and_eager():
    def twice(x):
        return ops.dropout(x, 0.3) + 2 * ops.dropout(x, 0.3)

    found = []
    for function in (twice, ms.jit(twice)):
        ms.set_seed(3)
        found.append([function(ops.ones((7, 33))).asnumpy() for _ in range(2)])
    np.testing.assert_allclose(*found, rtol=1e-6)
    assert not np.array_equal(*found[0])
