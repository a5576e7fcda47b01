import numpy as np
import pytest

import msjax as ms
from msjax import Tensor, nn, ops
from tests.ops.opinfo import randn


@pytest.mark.parametrize(("time", "partner"), [(1, None), (1, 0), (0, 1)])
def test_time_distributed(time, partner):
    x = randn(2, 3, 4)
    found = nn.TimeDistributed(ops.Softmax(), time, partner)(Tensor(x))
    np.testing.assert_allclose(found.asnumpy(), np.exp(x) / np.exp(x).sum(2, keepdims=True))


def test_time_distributed_refuses_a_layer_that_changes_the_folded_axis():
    with pytest.raises(ValueError, match="must keep axis 0"):
        nn.TimeDistributed(ops.ReduceSum(), 1, 0)(Tensor(randn(2, 3, 4)))


def test_tensor_array():
    array = nn.TensorArray(ms.int32, ())
    array.write(Tensor(2), 7)
    assert (array.stack().tolist(), int(array.size()), int(array.read(1))) == ([0, 0, 7], 3, 0)
    array.clear()
    assert array.stack().shape == (0,)
    array.close()
    with pytest.raises(RuntimeError, match="closed"):
        array.read(0)


def test_a_tensor_array_of_fixed_size():
    array = nn.TensorArray(ms.int32, (1,), False, 2)
    array.write(0, [5])
    assert array.stack().tolist() == [[5], [0]]
    with pytest.raises(IndexError, match=r"\[0, 2\)"):
        array.write(2, [5])
