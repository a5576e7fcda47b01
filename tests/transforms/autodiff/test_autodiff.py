import itertools

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import msjax as ms
from msjax import Parameter, Tensor, nn, ops
from tests.ops.opinfo import covers


def lists(value):
    return (
        value.tolist()
        if isinstance(value, Tensor)
        else [lists(item) for item in value]
        if isinstance(value, tuple)
        else value
    )


class Affine(nn.Cell):
    def __init__(self):
        super().__init__()
        self.w, self.frozen = Parameter([2.0, 3.0], "w"), Parameter([1.0], "frozen", requires_grad=False)

    def construct(self, x, y):
        return self.w * x * y + self.frozen


X, Y = Tensor([1.0, 2.0]), Tensor([5.0, 7.0])
DX, DY, DW = [10, 21], [2, 6], [5, 14]


@covers(ops.GradOperation)
def test_grad_operation(mode):
    net = Affine()
    weights = ms.ParameterTuple(net.get_parameters())
    assert lists(ops.GradOperation()(net)(X, Y)) == DX
    assert lists(ops.GradOperation(get_all=True)(net)(X, Y)) == [DX, DY]
    assert lists(ops.GradOperation(get_by_list=True)(net, weights)(X, Y)) == [DW, [0]]
    every = ops.GradOperation(True, True, True)(net, weights)
    assert lists(every(X, Y, Tensor([1.0, 0.0]))) == [[[10, 0], [2, 0]], [[5, 0], [0]]]


@covers(ops.grad, ops.value_and_grad, ops.get_grad)
def test_positions_weights_aux_and_ids(mode):
    net = Affine()
    assert lists(ms.grad(net, (1,), net.w)(X, Y)) == [DY, DW]
    assert lists(ms.value_and_grad(lambda x: (x * x, x * 9), has_aux=True)(X)) == [[[1, 4], [9, 18]], [2, 4]]
    named = ms.grad(net, (0, 1), [net.w], return_ids=True)(X, Y)
    assert (lists(ms.get_grad(named, 1)), lists(ms.get_grad(named, net.w))) == (DY, DW)
    assert lists(ms.grad(net, 0, True)(X, Y, Tensor([0.0, 1.0]))) == [0, 21]  # 1.8's third argument


def test_an_argument_is_differentiated_only_as_that_argument(mode):
    assert lists(ms.grad(lambda x: x * X)(X)) == [1, 2]


def test_a_parameter_is_a_leaf_across_writes(mode):
    w = Parameter([2.0])

    def function(x):
        ops.assign(w, w * x * 10)
        return w * x

    assert lists(ms.grad(function, 0, w)(Tensor([3.0]))) == [[60], [3]]  # as MindSpore 2.10 gives
    assert w.item() == 60


def test_integers_have_exact_gradients(mode):
    n = Tensor([3, 2**40])
    assert lists(ms.value_and_grad(lambda n: n * 4097 + 1)(n)) == [[12292, 2**40 * 4097 + 1], [4097, 4097]]
    second = ms.grad(ms.grad(lambda n: n * n * n))(Tensor(3, ms.int32))
    assert (second.item(), second.dtype) == (18, ms.int32)
    assert lists(ms.grad(lambda x, i: x[i], (0, 1))(X, Tensor([1, 1]))) == [[0, 2], [0, 0]]


def test_the_eager_function_runs_once_on_real_values():
    seen = []
    slope = ms.grad(lambda x: seen.append(x.item()) or (x * x if x > 0 else -x))
    assert [slope(Tensor(v)).item() for v in (2.0, -2.0)] == [4, -1]
    assert seen == [2, -2]


@covers(ops.stop_gradient, ops.StopGradient)
def test_stop_gradient(mode):
    assert lists(ms.grad(lambda x: x * ops.stop_gradient(x) + ops.StopGradient()((x, x))[1])(Y)) == [5, 7]


def test_gradients_pass_through_views_and_assignment(mode):
    def function(x):
        y = x * 2
        y[1:][0] = x[0] * 5
        return y * Y

    assert lists(ms.grad(function)(X)) == [45, 0]


TRANSFORMS = {"jit": ms.jit, "grad": ms.grad, "vmap": ms.vmap, "jvp": lambda f: lambda x: ms.jvp(f, x, x * 0 + 1)[1]}


@pytest.mark.parametrize("names", list(itertools.permutations(TRANSFORMS, 3)), ids="-".join)
def test_transforms_compose_in_any_order_and_write_once(names):
    calls = Parameter(0.0)

    def function(x):
        ops.assign_add(calls, 1)
        return x**4

    for name in names:
        function = TRANSFORMS[name](function)
    order = ("grad" in names) + ("jvp" in names)
    assert_allclose(function(X).asnumpy(), [1, 4, 12][order] * X.asnumpy() ** (4 - order))
    assert calls.item() == 1


@covers(ops.vjp)
def test_vjp_in_both_versions(mode):
    output, pullback = ms.vjp(lambda x, y: x * y, X, Y)
    assert (lists(output), lists(pullback(Tensor([1.0, 0.0])))) == ([5, 14], [[5, 0], [1, 0]])
    assert lists(ops.vjp(lambda x: x * x, X, Y)) == lists(nn.Vjp(lambda x: x * x)(X, Y)) == [[1, 4], [10, 28]]


@covers(ops.jvp, ops.linearize)
def test_forward_mode():
    assert lists(ms.jvp(lambda x, y: (x * y, x), (X, Y), (Y, X), has_aux=True)) == [[5, 14], [26, 53], [1, 2]]
    assert lists(nn.Jvp(lambda x: x * x)(X, Y)) == [[1, 4], [10, 28]]
    assert lists(ops.linearize(lambda x: x * x, X)[1](Y)) == [10, 28]


def test_forward_mode_falls_back_to_the_tape(fallback_allowed):
    with pytest.warns(ms.MsjaxWarning, match="asnumpy"):
        assert lists(ms.jvp(lambda x: x * x * x.asnumpy().size, X, Y)[1]) == [20, 56]


@covers(ops.jacfwd, ops.jacrev)
@pytest.mark.parametrize("jacobian", [ms.jacfwd, ms.jacrev])
def test_jacobians(jacobian):
    blocks = jacobian(lambda x, y: (ops.ger(x, y[:1]), x.sum() * y), (0, 1))(X, Y)
    assert lists(blocks) == [[[[[5, 0]], [[0, 5]]], [[[1, 0]], [[2, 0]]]], [[[5, 5], [7, 7]], [[3, 0], [0, 3]]]]


@covers(ops.jet, ops.derivative)
def test_taylor_series():
    # The cube of 2 + t + 3 t**2 is 8 + 12 t + 42 t**2 + ...
    assert lists(ops.jet(lambda x: x**3, Tensor(2.0), Tensor([1.0, 6.0]))) == [8, [12, 84]]
    assert lists(ops.derivative(lambda x: x**4, X, 3)) == [[1, 16], [24, 48]]


class Odd(nn.Cell):
    def __init__(self):
        super().__init__()
        self.w = Parameter([3.0, 3.0], "w")

    def construct(self, x, y):
        return x * y * self.w

    def bprop(self, x, y, out, dout):
        return (dout * x * x, out + self.w), {self.w: dout * 100}


def test_bprop(mode):
    cell = Odd()
    assert lists(ms.grad(lambda x, y: cell(x, y) * 2, (0, 1), cell.w)(X, Y)) == [[[2, 8], [18, 45]], [200, 200]]
    assert lists(ms.grad(ms.grad(cell))(X, Y)) == [2, 4]
    assert lists(ms.vmap(ms.grad(cell), (0, None))(ops.stack([X, Y]), Y)) == [[1, 4], [25, 49]]


def test_bprop_holds_under_jax_grad():
    cell = Odd()
    assert jax.grad(lambda x: jax.numpy.sum(cell(x, Y)))(X).tolist() == [1, 4]


def test_bprop_must_give_a_gradient_for_each_input(mode):
    class Short(Affine):
        def bprop(self, x, y, out, dout):
            return (dout,)

    with pytest.raises(TypeError, match=r"Short\.bprop must return 2 gradients"):
        ms.grad(Short())(X, Y)


@covers(ops.InsertGradientOf, ops.HookBackward)
def test_operators_that_change_a_gradient(mode):
    clip, double = ops.InsertGradientOf(lambda g: ops.minimum(g, 6)), ops.HookBackward(lambda gs: gs[0] * 2)
    assert lists(ms.grad(lambda x: clip(double(x)) * Y)(X)) == [10, 12]


def test_cell_hooks(mode):
    cell = Affine()
    early = cell.register_forward_pre_hook(lambda _, args: (args[0] + 1, args[1]))
    cell.register_forward_hook(lambda _, args, out: out - 1)
    assert lists(cell(X, Y)) == [20, 63]
    early.remove()
    cell.register_backward_pre_hook(lambda _, of_output: of_output[0] * 2)
    cell.register_backward_hook(lambda _, of_inputs, of_output: (of_inputs[0] + of_output[0], of_inputs[1]))
    assert lists(ms.grad(cell, (0, 1), cell.w)(X, Y)) == [[[22, 44], [4, 12]], [10, 28]]


def test_backward_hooks_take_the_output_first_in_v1(v1):
    cell, seen = Affine(), []
    cell.register_backward_hook(lambda name, first, second: seen.extend([name[:7], lists(first), lists(second)]))
    ms.grad(cell, (0, 1))(X, Y)
    assert seen == ["Affine(", [[1, 1]], [DX, DY]]


def test_recomputing_repeats_the_same_dropout(mode):
    def gradient(recompute):
        ms.set_seed(0)
        net = nn.SequentialCell(nn.Dropout(p=0.5), nn.Tanh()).set_train()
        if recompute:
            net.recompute()
        return ms.grad(net)(Tensor(np.linspace(-1, 1, 32))).asnumpy()

    assert_allclose(gradient(True), gradient(False))
    assert lists(ms.grad(lambda x: ms.recompute(Affine(), x, Y))(X)) == DX


def test_train_one_step_cell_descends(mode):
    net = nn.Dense(2, 1, weight_init="zeros", has_bias=False)
    step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), nn.Momentum(net.trainable_params(), 0.05, 0.0))
    assert_allclose([step(X[None], Tensor([[1.0]])).item() for _ in range(3)], [1, 0.25, 0.0625], 1e-6)
    assert net.weight.name == "weight"


def test_a_parameter_that_is_both_an_input_and_a_weight_has_two_gradients(mode):
    w = Parameter([2.0])
    assert lists(ms.grad(lambda x: x * x * w, 0, w)(w)) == [[8], [4]]


def test_mutable_containers_have_gradients(mode):
    pair = ms.mutable({"a": X, "b": (Y,)})
    found = ops.GradOperation()(lambda p: p["a"] * p["b"][0])(pair)
    assert (lists(found["a"]), lists(found["b"])) == ([5, 7], [[1, 2]])


def test_a_plain_container_has_a_place_among_all_gradients_only_if_a_graph_made_it(mode):
    every = ops.GradOperation(get_all=True)(lambda pair, y: pair[0] * pair[1] * y)
    assert lists(every((X, X), Y)) == [[1, 4]]
    assert lists(ms.jit(lambda pair, y: every(pair, y))((X, X), Y)) == [[1, 4]]
    assert lists(ms.jit(lambda x, y: every((x, x), y))(X, Y)) == [[[5, 14], [5, 14]], [1, 4]]


def test_gradients_reach_a_sequence_that_meets_an_operator(mode):
    assert lists(ms.grad(lambda x, y: (x + (x, y)) * [[y[0], 2.0]], (0, 1))(X, Y)) == [[15, 6], [13, 2]]  # noqa: RUF005


def test_a_weight_frozen_during_the_forward_pass_gets_zeros():
    w, v = Parameter([2.0]), Parameter([3.0])

    def function():
        product, v.requires_grad = w * v, False
        return product

    assert lists(ms.grad(function, None, [w, v])()) == [[3], [0]]


def test_the_gradient_of_a_dict_is_a_tuple_in_v1(v1):
    every = ops.GradOperation(get_all=True)(lambda p, q: p["a"] * q[0])
    assert lists(every(ms.mutable({"a": X}), (Y,))) == [[[5, 7]]]


def test_hooks_on_tensors(mode):
    x, w = X.copy(), Parameter([1.0])

    def function(x):
        y = x * w
        y.register_hook(lambda g: g * 10)
        return y * Y

    slope = ms.grad(function, 0, w)
    handles = [x.register_hook(lambda g: g + 1), w.register_hook(lambda g: -g)]
    assert lists(slope(x)) == [[51, 71], [-190]]
    for handle in handles:
        handle.remove()
    assert lists(slope(x)) == [[50, 70], [190]]


def test_value_and_grad_takes_the_gradient_of_the_output():
    value, gradient = ms.value_and_grad(lambda x: x * x, sens_param=True)(ms.Tensor(3.0), ms.Tensor(10.0))
    assert (float(value), float(gradient)) == (9, 60)


def test_a_mutable_number_stays_a_number_under_a_gradient(mode):
    every = ops.GradOperation(get_all=True)(lambda x, k: x * k if isinstance(k, float) else x)
    of_x, *of_k = every(Tensor([1.0], ms.float16), ms.mutable(2.0))
    assert (of_x.tolist(), of_k) == ([2], [0.0] if ms.get_context("mode") == ms.GRAPH_MODE else [])


def test_a_bprop_that_gives_the_broadcast_shape_is_summed(mode):
    class Shift(nn.Cell):
        def construct(self, x, bias):
            return x + bias

        def bprop(self, x, bias, out, dout):
            return dout, dout

    assert ms.grad(Shift(), 1)(ops.ones((4, 2, 3)), ops.ones((2, 1))).tolist() == [[12], [12]]


def test_weights_default_eagerly_to_those_used_in_their_order_of_use(mode):
    class Net(nn.Cell):
        def __init__(self):
            super().__init__()
            self.late, self.idle, self.early = (ms.Parameter(Tensor(value)) for value in (3.0, 1.0, 7.0))

        def construct(self, x):
            return x * self.early * self.late

    found = ops.GradOperation(get_by_list=True)(Net())(Tensor(2.0))
    assert list(map(float, found)) == ([] if ms.get_context("mode") == ms.GRAPH_MODE else [6, 14])


@covers(ops.stop_gradient_)
def test_stopping_a_gradient_in_place(mode):
    w = Parameter([2.0])

    def function(x):
        square, scaled = x * x, x * w
        ops.stop_gradient_(square)
        ops.stop_gradient_(w)
        return square * x * w + scaled

    for _ in range(2):
        assert lists(ms.grad(function, 0, w)(X)) == [[4, 10], [3]]


def test_a_negative_gradient_of_unsigned_integers_wraps(mode):
    assert ms.grad(lambda x, y: x - y, 1)(Tensor([3], ms.uint8), Tensor([1], ms.uint8)).tolist() == [255]


def test_keyword_arguments_take_the_next_positions_in_the_order_of_the_call(mode):
    every = ops.GradOperation(get_all=True)(lambda x, y, z: (2 * x + 3 * y + 4 * z)[0])
    assert lists(every(X, z=Y, y=X + 1)) == [[2, 0], [4, 0], [3, 0]]
    assert lists(every(X, y=Y, z=X + 1)) == [[2, 0], [3, 0], [4, 0]]


def test_the_gradient_of_a_list_is_a_list(mode):
    found = ops.GradOperation()(lambda pair: pair[0] * pair[1])(ms.mutable([X, Y]))
    assert (type(found), lists(tuple(found))) == (list, [[5, 7], [1, 2]])


def test_a_complex_gradient_points_uphill(mode):
    z, w = Tensor([1 + 2j]), Tensor([3 + 1j])
    seen = ops.InsertGradientOf(lambda g: g * 1j)
    assert_allclose(ms.grad(lambda z: ops.real(z) ** 2 + ops.imag(z) ** 2)(z).asnumpy(), [2 + 4j])
    assert_allclose(ms.vjp(lambda z: z * w, z)[1](z)[0].asnumpy(), [(1 + 2j) * (3 - 1j)])
    assert_allclose(ms.grad(lambda z: seen(z) * w)(z).asnumpy(), [(3 - 1j) * 1j])
    assert_allclose(ms.grad(ms.jit(lambda z: z * w))(z).asnumpy(), [3 - 1j])
    assert_allclose(ms.jvp(lambda z: z * w, z, z)[1].asnumpy(), [(1 + 2j) * (3 + 1j)])
