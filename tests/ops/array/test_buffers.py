import collections

import numpy as np
import pytest

import msjax as ms
from msjax import Parameter, Tensor, ops
from tests.ops.opinfo import covers

LAYOUT = [(2,)], [ms.int64]


def empty(capacity):
    return (
        [Parameter(np.zeros((capacity, 2), np.int64))],
        Parameter(Tensor(0, ms.int32)),
        Parameter(Tensor(0, ms.int32)),
    )


@covers(ops.BufferAppend, ops.BufferGetItem)
@pytest.mark.parametrize("wrap", [lambda f: f, ms.jit], ids=["eager", "compiled"])
def test_a_buffer_keeps_the_newest_experiences_in_order(wrap):
    (data, count, head), truth = empty(3), collections.deque(maxlen=3)
    append = wrap(lambda x: ops.BufferAppend(3, *LAYOUT)(data, [x], count, head))
    get = wrap(lambda index: ops.BufferGetItem(3, *LAYOUT)(data, count, head, index))
    for new in ([1, 2], [[3, 4], [5, 6]], [[7, 8], [9, 10]], [11, 12]):
        truth.extend(np.atleast_2d(new).tolist())
        assert int(append(Tensor(new))) == len(truth)
        assert [get(Tensor(i))[0].tolist() for i in range(-len(truth), len(truth))] == list(truth) * 2


@covers(ops.BufferSample)
def test_samples_come_from_the_filled_rows():
    data, count, head = empty(9)
    with pytest.raises(ValueError, match="at least 1 to draw"):
        ops.BufferSample(9, 1, *LAYOUT)(data, count, head)
    rows = [[1, 2], [3, 4], [5, 6]]
    ops.BufferAppend(9, *LAYOUT)(data, [Tensor(rows)], count, head)
    assert np.unique(ops.BufferSample(9, 99, *LAYOUT)(data, count, head)[0].asnumpy(), axis=0).tolist() == rows
    assert sorted(ops.BufferSample(9, 3, *LAYOUT, 1, True)(data, count, head)[0].tolist()) == rows
    with pytest.raises(IndexError, match=r"\[-count, count\)"):
        ops.BufferGetItem(9, *LAYOUT)(data, count, head, 3)


@covers(ops.UpdateCache)
def test_update_cache_skips_indices_outside_the_limit():
    cache = Parameter(np.zeros((4, 1), np.int64))
    ops.UpdateCache()(cache, Tensor([-1, 1, 3]), Tensor([[5], [6], [7]]), 3)
    assert cache.tolist() == [[0], [6], [0], [0]]
