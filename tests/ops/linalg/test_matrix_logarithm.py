import numpy as np
import pytest

import msjax as ms
from msjax import Tensor, ops
from tests.ops.opinfo import covers, randn


@covers(ops.MatrixLogarithm)
@pytest.mark.parametrize("wrap", [lambda function: function, ms.jit])
def test_it_undoes_the_exponential_and_so_does_its_gradient(wrap):
    x, weights = (Tensor(0.3 * randn(2, 3, 3, seed=i) + 0.3j * randn(2, 3, 3, seed=i + 2)) for i in range(2))
    log = ops.MatrixLogarithm()
    np.testing.assert_allclose(wrap(lambda x: log(ops.matrix_exp(x)))(x).asnumpy(), x.asnumpy(), atol=1e-10)
    grad = wrap(ms.grad(lambda x: ops.real(log(ops.matrix_exp(x)) * weights)))(x)
    np.testing.assert_allclose(grad.asnumpy(), weights.asnumpy().conj(), atol=1e-9)
    with pytest.raises(TypeError, match="complex"):
        log(ops.eye(2))
