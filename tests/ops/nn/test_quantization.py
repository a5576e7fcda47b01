import numpy as np

import msjax as ms
from msjax import ops


def test_rounding_starts_after_the_delay_in_compiled_code_too():
    op, low, high = ops.FakeQuantPerLayer(2, quant_delay=2), ms.Tensor([0.0]), ms.Tensor([3.0])
    quantize = ms.jit(lambda x: op(x, low, high))
    assert [quantize(ms.Tensor([1.25])).item() for _ in range(3)] == [1.25, 1.25, 1.0]


def test_the_slope_is_one_inside_the_range_and_nan_passes():
    op, low, high = ops.FakeQuantPerLayer(2), ms.Tensor([0.0]), ms.Tensor([3.0])
    slopes = ms.grad(lambda x: op(x, low, high))(ms.Tensor([-1, 0, 1.25, 3, 4]))
    np.testing.assert_array_equal(slopes.asnumpy(), [0, 1, 1, 1, 0])
    np.testing.assert_array_equal(op(ms.Tensor([np.nan, np.inf]), low, high).asnumpy(), [np.nan, 3])


def test_the_gradient_takes_ranges_that_fit_only_the_first_axis_along_it():
    x, high = ops.ones((3, 2)), ms.Tensor([0.5, 2.0, 0.5])
    found = ops.FakeQuantPerChannelGrad()(x, x, ops.zeros(3), high)
    np.testing.assert_array_equal(found.asnumpy(), [[0, 0], [1, 1], [0, 0]])
