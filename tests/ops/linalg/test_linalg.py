import numpy as np
import pytest

import msjax as ms
from msjax import nn, ops

X = np.array([[3, -4], [5, 12]], np.float32)


def test_norm_takes_the_keywords_of_1_8():
    np.testing.assert_allclose(ops.norm(ms.Tensor(X), axis=1).asnumpy(), [5, 13], 1e-6)
    np.testing.assert_allclose(ms.Tensor(X).norm(0, p=1, keep_dims=True).asnumpy(), [[8, 16]])
    with pytest.raises(ValueError, match="cannot be mixed"):
        ops.norm(ms.Tensor(X), 2, axis=1)


def test_norm_takes_the_axis_first_in_1_8(v1):
    np.testing.assert_allclose(ops.norm(ms.Tensor(X), 0, 1).asnumpy(), [8, 16])


def test_layers():
    np.testing.assert_allclose(nn.Norm(1, True)(ms.Tensor(X)).asnumpy(), [[5], [13]], 1e-6)
    np.testing.assert_allclose(nn.MatDet()(ms.Tensor(X)).asnumpy(), 56, 1e-6)
    np.testing.assert_allclose(nn.MatInverse()(ms.Tensor(X)).asnumpy(), np.linalg.inv(X), 1e-6)


def test_the_gradient_of_cholesky_is_symmetric():
    a = (X @ X.T).astype(np.float64)
    steps = [1e-6 * (unit + unit.T) / 2 for unit in np.eye(4).reshape(4, 2, 2)]
    slopes = [(np.linalg.cholesky(a + h) - np.linalg.cholesky(a - h)).sum() / 2e-6 for h in steps]
    np.testing.assert_allclose(ms.grad(ops.cholesky)(ms.Tensor(a)).asnumpy().ravel(), slopes, 1e-5)


def test_the_two_norm_of_small_integers_is_rounded_once():
    x = np.array([[4, 4, 9, 1, 3], [2, 1, 3, 6, 7]], np.float32)
    np.testing.assert_array_equal(ops.norm(ms.Tensor(x), dim=0).asnumpy(), np.sqrt((x * x).sum(0)))


def test_a_ridge_penalty_shrinks_the_solution():
    found = ops.Lstsq(l2_regularizer=2.0)(ms.Tensor(X), ms.Tensor(X))
    np.testing.assert_allclose(found.asnumpy(), np.linalg.solve(X.T @ X + 2 * np.eye(2), X.T @ X), atol=1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ops.det(ops.ones((2, 3))), "square matrix"),
        (lambda: ops.norm(ops.ones((2, 2, 2)), 1), "needs two axes"),
        (lambda: ops.matrix_solve(ms.Tensor(X), ops.ones((3, 1))), "right side"),
        (lambda: ops.cdist(ops.ones((2, 1)), ops.ones((2, 3))), "one length"),
        (lambda: ops.lu_unpack(ms.Tensor(X), ms.Tensor([0, 1])), "from 1 to 2"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
