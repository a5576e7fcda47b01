"""Strategies on 8 virtual devices: what each device holds, and the values against NumPy."""

import jax
import mindspore as ms
import numpy as np
import pytest
from mindspore import Tensor, nn, ops
from numpy.testing import assert_allclose

rng = np.random.default_rng(0)
A, B = rng.standard_normal((8, 4)).astype(np.float32), rng.standard_normal((4, 8)).astype(np.float32)


def held(tensor):
    """Return the shape that each device holds, and the number of distinct pieces."""
    shards = tensor._value.addressable_shards
    assert len(shards) == 8
    return shards[0].data.shape, len({str(shard.index) for shard in shards})


def close(got, wanted):
    assert_allclose(got.asnumpy(), wanted, rtol=1e-5, atol=1e-5)


class Product(nn.Cell):
    def __init__(self):
        super().__init__()
        self.weight = ms.Parameter(Tensor(B), "weight")
        self.matmul = ops.MatMul()

    def construct(self, x):
        return self.matmul(x, self.weight)


assert jax.local_device_count() == 8
for mode in (ms.PYNATIVE_MODE, ms.GRAPH_MODE):
    ms.set_context(mode=mode)
    ms.set_auto_parallel_context(parallel_mode="semi_auto_parallel", device_num=8)
    by_operator, by_cell, plain = Product(), Product(), Product()
    by_operator.matmul.shard(((2, 1), (1, 4)), ((2, 4),))
    by_cell.shard(((2, 1),), ((2, 4),), {"weight": (1, 4)})
    for net in (by_operator, by_cell):
        y = net(Tensor(A))
        close(y, A @ B)
        assert (held(y), held(net.weight)) == (((4, 2), 8), ((4, 2), 4))
        dx, (dw,) = ms.grad(net, 0, net.trainable_params())(Tensor(A))
        close(dx, np.ones((8, 8)) @ B.T)
        close(dw, A.T @ np.ones((8, 8)))
        step = nn.TrainOneStepCell(net, nn.SGD(net.trainable_params(), 0.1))
        step(Tensor(A)), step(Tensor(A))
        close(net.weight, B - 0.2 * A.T @ np.ones((8, 8)))
        assert held(net.weight) == ((4, 2), 4)
    assert len(plain(Tensor(A)).__jax_array__().devices()) == 1

layout = ms.Layout((2, 2, 2), ("dp", "sp", "mp"))
for function in (relu := ms.shard(ops.relu, (layout(("dp", "sp"), "mp"),)), ms.jit(lambda x: relu(x))):
    y = function(Tensor(A))
    close(y, np.maximum(A, 0))
    assert held(y) == ((2, 2), 8)
close(y := ops.Reshard((layout("dp", "None"),), (layout("sp", "mp"),), None)(Tensor(A)), A)
assert held(y) == ((4, 2), 4)
assert held(ops.Mul().shard(((4, 1), ()))(Tensor(A), 2.0)) == ((2, 4), 4)
ops.Assign().shard(((8, 1), (8, 1)))(target := ops.zeros((8, 4)), Tensor(A))
close(target, A)

for strategy, message in ((((1, 8),), "cannot be cut"), (((8,),), "cannot be cut"), (((2, 1), (2, 1)), "2 strategies")):
    with pytest.raises(ValueError, match=message):
        ops.ReLU().shard(strategy)(Tensor(A))
with pytest.raises(ValueError, match="among 8 devices"):
    ops.ReLU().shard(((3,),))(ops.ones(3))
print("passed")
