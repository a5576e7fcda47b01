import numpy as np
import pytest
from scipy import special

from msjax import Tensor, nn
from tests.ops.opinfo import randn

X, Y = np.array([0.5, 3.0, 1e6], np.float32), np.array([2.0, 1.5, 0.25], np.float32)


@pytest.mark.parametrize(
    ("layer", "truth", "inputs"),
    [
        (nn.LGamma, special.gammaln, [X]),
        (nn.DiGamma, special.digamma, [X]),
        (nn.IGamma, special.gammainc, [Y, X]),
        (nn.LBeta, special.betaln, [X, Y]),
        (lambda: nn.L1Regularizer(0.5), lambda x: abs(x).sum() / 2, [-Y]),
    ],
)
def test_formula(layer, truth, inputs):
    found = layer()(*map(Tensor, inputs)).asnumpy()
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, truth(*(x.astype(float) for x in inputs)), 2e-5)


@pytest.mark.parametrize("height", [1, 3])
def test_image_gradients(height):
    x = randn(1, 2, height, 4)
    for axis, found in enumerate(nn.ImageGradients()(Tensor(x)), 2):
        np.testing.assert_allclose(found.asnumpy(), np.diff(x, axis=axis, append=x.take([-1], axis)))
