"""What an eager gradient keeps of a sum, a rectifier and long attention."""

import weakref

import numpy as np

import msjax as ms
from msjax import Tensor, nn, ops


def test_the_operands_of_a_sum_and_of_a_rectifier_are_let_go():
    kept = []

    def loss(x):
        total = (doubled := x * 2) + x
        result, operands = ops.relu(total), [weakref.ref(doubled._value), weakref.ref(total._value)]
        del doubled, total
        kept.extend(operand() for operand in operands)
        return result.sum()

    np.testing.assert_array_equal(ms.grad(loss)(Tensor([-1.0, 0.0, 2.0])).asnumpy(), [0, 0, 3])
    assert kept == [None, None]


def test_a_write_to_one_terms_gradient_spares_the_other():
    class Doubling(nn.Cell):
        def construct(self, x):
            return x * 1

        def bprop(self, x, out, dout):
            return (dout.mul_(2),)

    gradients = ms.grad(lambda x, y: (x * 1 + Doubling()(y)).sum(), (0, 1))(Tensor([1.0]), Tensor([1.0]))
    assert list(map(float, gradients)) == [1, 2]


def test_second_derivatives_go_through_both():
    second = ms.grad(lambda x: ms.grad(lambda x: (ops.relu(x + x) ** 3).sum())(x).sum())(Tensor([-1.0, 2.0]))
    np.testing.assert_allclose(second.asnumpy(), [0, 96])


def test_long_attention_has_the_gradient_of_its_formula():
    x = Tensor(np.random.default_rng(0).standard_normal((128, 2, 32, 64), np.float32))
    found = ms.grad(lambda x: (ops.scaled_dot_product_attention(x, x * 0.5, x) ** 2).sum())(x)
    expected = ms.grad(lambda x: ((ops.softmax(x @ x.mT / 16, -1) @ x) ** 2).sum())(x)
    np.testing.assert_allclose(found.asnumpy(), expected.asnumpy(), atol=2e-4)
