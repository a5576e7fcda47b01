"""The executor, `_no_grad` and `_Function`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import msjax as ms
from msjax import Parameter, Tensor, nn, ops
from msjax.compat.executor import _pynative_executor as executor
from msjax.compat.function import _Function, custom_vjp
from msjax.compat.native import ParamInfo
from msjax.core.state import current

BOTH = pytest.mark.parametrize("wrap", [lambda f: f, ms.jit], ids=["eager", "compiled"])


def by_hand(function, weights, *args, get_all=False):
    executor.set_grad_flag(True)
    executor.new_graph(function, *args)
    executor.end_graph(function, function(*args), *args)
    return executor.grad(function, ops.GradOperation(get_all, True), weights, None, *args)


def test_a_graph_recorded_by_hand_gives_the_gradients_of_inputs_and_weights():
    net, x = nn.Dense(2, 1), Tensor([[1.0, 2.0], [3.0, 5.0]])
    unused = net.bias.clone()
    (dx,), (dw, db, zero) = by_hand(lambda x: 2 * net(x), [net.weight, net.bias, unused], x, get_all=True)
    assert (dw.tolist(), db.tolist(), zero.tolist()) == ([[8, 14]], [4], [0])
    assert_allclose(dx.asnumpy(), np.tile(2 * net.weight.asnumpy(), (2, 1)))
    assert current.tape is None


def test_a_tensor_with_a_param_info_is_a_weight_through_updates():
    class Weight(Tensor):
        def __init__(self, data):
            super().__init__(data)
            self.param_info = ParamInfo()

    w = Weight(Tensor([3.0]))
    for expected in (6, 3):
        assert float(by_hand(lambda: w * w, [w])[0]) == expected
        ops.assign(w, w / 2)


def test_a_weight_that_was_not_followed_is_refused():
    plain = Tensor([1.0])
    with pytest.raises(ValueError, match="neither a Parameter nor an argument"):
        by_hand(lambda: plain * 2, [plain])


def test_a_graph_that_an_exception_left_open_is_dropped():
    w = Parameter(Tensor(2.0))
    with pytest.raises(ZeroDivisionError):
        by_hand(lambda: 1 / 0, [w])
    assert float(by_hand(lambda: w**3, [w])[0]) == 12
    assert current.tape is None


def test_gradients_can_be_switched_off_and_a_new_one_taken_meanwhile():
    def f(x):
        assert executor.grad_flag()
        executor.set_enable_grad(False)
        assert not executor.enable_grad() and not executor.grad_flag()
        slope = ms.grad(lambda y: y * y)(x)
        executor.set_enable_grad(True)
        return x * slope

    assert float(ms.grad(f)(Tensor(3.0))) == 6


def test_a_switch_that_is_left_off_ends_with_its_gradient():
    ms.grad(lambda x: (executor.set_enable_grad(False), x)[1])(Tensor(1.0))
    assert executor.enable_grad() and current.tape is None


def test_no_grad_decorates_a_function_that_recurs():
    @ms._no_grad()
    def power(x, n):
        return x if n == 1 else x * power(x, n - 1)

    assert float(ms.grad(lambda x: power(x, 3) * x)(Tensor(2.0))) == 8
    assert executor.enable_grad()


class Scaled(_Function):
    @staticmethod
    def forward(ctx, x, factor, y):
        ctx.save_for_backward(x + 1, None)
        ctx.factor, ctx.y = factor, y * 1
        flag = x * 1
        ctx.mark_non_differentiable(flag)
        return x * y * factor, flag

    @staticmethod
    def backward(ctx, dout, dflag):
        return dout * ctx.saved_tensors[0] * ctx.factor + dflag, None, dout * ctx.y


@BOTH
def test_a_function_keeps_its_context_for_its_own_backward(wrap):
    value, gradients = wrap(ms.value_and_grad(lambda x, y: sum(Scaled.apply(x, 10, y)), (0, 1)))(
        Tensor(2.0), Tensor(5.0)
    )
    assert [float(x) for x in (value, *gradients)] == [102, 30, 5]


def test_a_function_may_set_its_context_up_apart():
    class Cubed(_Function):
        @staticmethod
        def forward(x, n=3):
            return x**n

        @staticmethod
        def setup_context(ctx, inputs, output):
            ctx.n = inputs[1]

        @staticmethod
        def backward(ctx, dout):
            return dout * ctx.n, None

    assert float(ms.grad(lambda x: Cubed.apply(x))(Tensor(7.0))) == 3


@BOTH
def test_a_dirty_input_is_differentiated_by_backward(wrap):
    class Bumped(_Function):
        @staticmethod
        def forward(ctx, x):
            ctx.mark_dirty(x.add_(1))
            return x

        @staticmethod
        def backward(ctx, dout):
            return dout * 7

    def function(x):
        y = x * 2
        Bumped.apply(y)
        return y * y

    assert [float(x) for x in wrap(ms.value_and_grad(function))(Tensor(1.0))] == [9, 84]


def test_an_unused_output_may_have_no_gradient():
    class Pair(_Function):
        @staticmethod
        def forward(ctx, x):
            ctx.set_materialize_grads(False)
            return x * 2, x * 3

        @staticmethod
        def backward(ctx, first, second):
            return first * (5 if second is None else 0)

    assert float(ms.grad(lambda x: Pair.apply(x)[0])(Tensor(1.0))) == 5


@BOTH
def test_custom_vjp_gives_a_function_a_bprop(wrap):
    product = custom_vjp(lambda x, y: x * y)
    product.defbwd(lambda x, y, out, dout: (dout * out, dout * 7))
    assert [float(x) for x in wrap(ms.grad(product, (0, 1)))(Tensor(2.0), Tensor(3.0))] == [6, 7]
