import numpy as np
import pytest

import msjax as ms
from msjax import Tensor, ops


@pytest.mark.parametrize("weight_dtype", [np.int32, np.float16, np.float64])
def test_batch_norm_has_a_gradient_whatever_dtype_its_weights_have(weight_dtype):
    x, seed = np.random.default_rng(0).normal(size=(2, 6, 3)).astype(np.float32)
    gamma, beta = np.array([[1, 2, 3], [0, 1, 2]], weight_dtype)
    weights = Tensor(gamma), Tensor(beta)
    found = ms.grad(lambda x: ops.batch_norm(x, None, None, *weights, True) * Tensor(seed))(Tensor(x))
    scale = (x.var(0) + 1e-5) ** -0.5
    z = (x - x.mean(0)) * scale
    expected = gamma * scale * (seed - seed.mean(0) - z * (seed * z).mean(0))
    np.testing.assert_allclose(found.asnumpy(), expected, rtol=1e-4, atol=1e-5)
