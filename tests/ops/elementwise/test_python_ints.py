"""A Python int that a tensor's dtype cannot hold still compares as a number."""

import operator

import numpy as np
import pytest

import msjax as ms
from msjax import Tensor, mint, ops
from msjax import numpy as mnp

COMPARISONS = (operator.lt, operator.le, operator.eq, operator.ne, operator.ge, operator.gt)
BYTES = Tensor(np.array([0, 3, 255], np.uint8))


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.int64, np.uint64])
def test_comparisons_agree_with_pythons(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    values = [low, 0, high - 1, high]
    x = Tensor(np.array(values, dtype))
    for compare in COMPARISONS:
        for number in (low - 1, low, high, high + 1, 2**70):
            assert compare(x, number).tolist() == [compare(value, number) for value in values]
    assert ops.less(high + 1, x).tolist() == [False] * 4


def test_bounds_beyond_the_dtype_leave_it_alone():
    for found in (
        BYTES.clamp(-1, 256),
        ops.clip_by_value(BYTES, -1, 256),
        ops.hardtanh(BYTES, -1, 256),
        ops.minimum(ops.maximum(BYTES, -1), 256),
        mint.minimum(np.int64(256), BYTES),
        ops.fmax(-1, BYTES),
    ):
        assert (found.dtype, found.tolist()) == (ms.uint8, [0, 3, 255])
    assert ops.amax(BYTES[:2], initial=-1).tolist() == mnp.amax(BYTES[:2], initial=-1).tolist() == 3


def test_a_bound_that_no_result_could_meet_is_refused():
    with pytest.raises(ValueError, match="at most 255, but is 256"):
        ops.maximum(BYTES, 256)
    with pytest.raises(ValueError, match="at least 0, but is -1"):
        BYTES.clamp(max=-1)


def test_searching_for_a_number():
    assert [ops.searchsorted(BYTES, n).tolist() for n in (-1, 256)] == [0, 3]
    assert 256 not in BYTES
    assert not mnp.isin(BYTES, [256, -1]).any()
    assert ops.isclose(BYTES, 256, atol=1).tolist() == [False, False, True]


def test_a_number_that_is_known_only_when_compiled_code_runs():
    below, limited = ms.jit(lambda x, n: (x < n, x.clamp(-n, n)))(BYTES, ms.mutable(256))
    assert below.tolist() == [True] * 3
    assert (limited.dtype, limited.tolist()) == (ms.uint8, [0, 3, 255])
