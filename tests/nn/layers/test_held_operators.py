"""A subclass that calls the operators of its base layer, as published models do, gets the base layer's result."""

import numpy as np
import pytest

from msjax import Tensor, nn, ops


def conv1d(self, x):
    return self.squeeze(self.bias_add(self.conv2d(self.expand_dims(x, 2), self.weight), self.bias))


def conv2d(self, x):
    return self.bias_add(self.conv2d(x, self.weight), self.bias)


def conv3d(self, x):
    return self.bias_add(self.conv3d(x, self.weight), self.bias)


def conv2d_transpose(self, x):
    return self.bias_add(self.conv2d_transpose(x, self.weight, (2, 6, 10, 10)), self.bias)


def dense(self, x):
    return self.bias_add(self.matmul(self.reshape(x, (-1, self.shape_op(x)[-1])), self.weight), self.bias)


def layer_norm(self, x):
    return self.layer_norm(x, self.gamma, self.beta)[0]


def batch_norm(self, x):
    normalize = self.bn_train if self.use_batch_statistics else self.bn_infer
    return normalize(x, self.gamma, self.beta, self.moving_mean, self.moving_variance)[0]


CASES = [
    (lambda: nn.Conv1d(4, 6, 3, 2, "pad", 2, has_bias=True), conv1d, (2, 4, 5)),
    (lambda: nn.Conv2d(4, 6, 3, 2, "pad", (1, 2, 0, 1), 2, 2, True), conv2d, (2, 4, 5, 5)),
    (lambda: nn.Conv2d(4, 6, 3, has_bias=True, data_format="NHWC"), conv2d, (2, 5, 5, 4)),
    (lambda: nn.Conv3d(4, 6, 2, has_bias=True), conv3d, (2, 4, 3, 3, 3)),
    (lambda: nn.Conv2dTranspose(4, 6, 3, 2, has_bias=True), conv2d_transpose, (2, 4, 5, 5)),
    (lambda: nn.Dense(4, 3), dense, (2, 4)),
    (lambda: nn.LayerNorm((3, 4), 1, 1, epsilon=0.1), layer_norm, (2, 3, 4)),
    (lambda: nn.BatchNorm2d(4, 0.1, use_batch_statistics=True), batch_norm, (2, 4, 3, 3)),
    (lambda: nn.BatchNorm2d(4, 0.1, use_batch_statistics=False), batch_norm, (2, 4, 3, 3)),
]


@pytest.mark.parametrize(("build", "construct", "shape"), CASES)
def test_the_operators_compute_the_layer(build, construct, shape, rng):
    layer, x = build(), Tensor(rng.standard_normal(shape, np.float32))
    np.testing.assert_allclose(construct(layer, x).asnumpy(), layer(x).asnumpy(), atol=1e-5)


def test_a_subclass_may_assign_an_operator_of_its_own():
    layer, operator = nn.Dense(2, 2), ops.BatchMatMul()
    layer.matmul = operator
    assert layer.matmul is operator
