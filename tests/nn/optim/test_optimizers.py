"""Optimizers, against the NumPy updates of the operator records."""

import numpy as np
import pytest

import msjax as ms
from msjax import Parameter, Tensor, nn, ops
from tests.ops.records.optim import adam_updates, adaptive_updates, momentum_updates

START = np.array([[1.0, -0.5], [0.25, 2.0]])
GRADIENTS = np.random.default_rng(0).standard_normal((3, 2, 2))


def weight(name="w", values=(1.0,)):
    return Parameter(Tensor(values, ms.float32), name)


def step(optimizer, *gradients):
    optimizer(tuple(Tensor(g, ms.float32) for g in gradients))
    return [p.asnumpy() for p in optimizer.parameters]


def adam(t, g, w, m=0, v=0):
    return adam_updates.adam(w, m, v, 0.9**t, 0.999**t, 0.1, 0.9, 0.999, 1e-8, g)


def asgd(t, g, w):
    rate = 0.1 / (1 + 0.5 * 0.1 * (t - 1)) ** 0.75
    return [w * (1 - 0.5 * rate) - rate * g]


def rprop(t, g, w, previous=0, size=0.1):
    size = size * np.choose(np.sign(g * previous).astype(int) + 1, [0.5, 1, 1.2])
    g = g * (g * previous >= 0)
    return w - np.sign(g) * size, g, size


def adafactor(t, g, w, m=0, rows=0, columns=0, v=0):
    return adaptive_updates.adafactor(
        (1e-30, 1e-3), 1, 0.9, 1 - t**-0.8, 0.5, 0.01, g, w, m, rows, columns, v, enabled=True
    )


def lars(t, g, w, m=0):
    return momentum_updates.momentum(
        w, m, 9.0, momentum_updates.lars(w, g / 2, (w**2).sum(), (g**2).sum() / 4, 0.5, 9.0), 0.9
    )


# How to make each, its step from (count, gradient, weight, *state), and the names of its state.
CASES = {
    "Momentum": (
        lambda p: nn.Momentum(p, 0.1, 0.9, 0.5, 4.0, True),
        lambda t, g, w, m=0: momentum_updates.momentum(w, m, 0.1, g / 4 + w / 2, 0.9, True),
        "momentum moments.w",
    ),
    "SGD": (
        lambda p: nn.SGD(p, 0.1, 0.9, 0.5),
        lambda t, g, w, m=0, first=np.True_: momentum_updates.sgd(w, g, 0.1, m, 0.9, first, 0.5),
        "momentum accum.w stat.w",
    ),
    "Adam": (lambda p: nn.Adam(p, 0.1), adam, "beta1_power beta2_power moment1.w moment2.w"),
    "LazyAdam": (lambda p: nn.LazyAdam(p, 0.1), adam, "beta1_power beta2_power moment1.w moment2.w"),
    "amsgrad": (
        lambda p: nn.Adam(p, 0.1, beta2=0.5, use_amsgrad=True),
        lambda t, g, w, m=0, v=0, peak=0: adam_updates.amsgrad(w, m, v, peak, 0.9**t, 0.5**t, 0.1, 0.9, 0.5, 1e-8, g),
        "beta1_power beta2_power moment1.w moment2.w vhat.w",
    ),
    "AdaMax": (
        lambda p: nn.AdaMax(p, 0.1),
        lambda t, g, w, m=0, v=0: adam_updates.adamax(w, m, v, 0.9**t, 0.1, 0.9, 0.999, 1e-8, g),
        "beta1_power moment1.w moment2.w",
    ),
    "AdamWeightDecay": (
        lambda p: nn.AdamWeightDecay(p, 0.01, weight_decay=0.5),
        lambda t, g, w, m=0, v=0: adam_updates.adamw(w, m, v, 0.01, 0.9, 0.999, 1e-6, 0.5, g),
        "adam_m.w adam_v.w",
    ),
    "Lamb": (
        lambda p: nn.Lamb(p, 0.1, weight_decay=0.5),
        lambda t, g, w, m=0, v=0: adam_updates.lamb(w, m, v, 0.1, 0.9, 0.999, 1e-6, 0.5, t, g),
        "lamb_m.w lamb_v.w",
    ),
    "Adagrad": (
        lambda p: nn.Adagrad(p, learning_rate=0.1),
        lambda t, g, w, v=0.1: adaptive_updates.adagrad(w, v, 0.1, g),
        "accum.w",
    ),
    "ProximalAdagrad": (
        lambda p: nn.ProximalAdagrad(p, 0.2, 0.1, 0.3, 0.4),
        lambda t, g, w, v=0.2: adaptive_updates.proximal_adagrad(w, v, 0.1, 0.3, 0.4, g),
        "accum.w",
    ),
    "Adadelta": (
        nn.Adadelta,
        lambda t, g, w, v=0, u=0: adaptive_updates.adadelta(w, v, u, 1, 0.9, 1e-6, g),
        "accum.w accum_update.w",
    ),
    "RMSProp": (
        nn.RMSProp,
        lambda t, g, w, v=1, m=0: adaptive_updates.rmsprop(w, v, m, 0.1, g, 0.9, 0, 1e-10),
        "mean_square.w moment.w",
    ),
    "centered": (
        lambda p: nn.RMSProp(p, momentum=0.5, centered=True),
        lambda t, g, w, mean=0, v=1, m=0: adaptive_updates.centered(w, mean, v, m, g, 0.1, 0.9, 0.5, 1e-10),
        "mean_grad.w mean_square.w moment.w",
    ),
    "FTRL": (
        lambda p: nn.FTRL(p, learning_rate=0.5, l1=0.1),
        lambda t, g, w, v=0.1, z=0: adaptive_updates.ftrl(w, v, z, g, 0.5, 0.1, 0, -0.5),
        "moments.w linear.w",
    ),
    "ASGD": (lambda p: nn.ASGD(p, lambd=0.5), asgd, "mu_w eta_w ax_.w"),
    "Rprop": (nn.Rprop, rprop, "prev.w step_size.w"),
    "AdaFactor": (
        lambda p: nn.AdaFactor(p, weight_decay=0.5),
        adafactor,
        "exp_avg.w exp_avg_sq_row_w exp_avg_sq_col_w exp_avg_sq_w afactor_step",
    ),
    "LARS": (lambda p: nn.LARS(nn.Momentum(p, 9.0, 0.9, 0.5, 2.0)), lars, "fake_lr momentum moments.w"),
}


@pytest.mark.parametrize("name", CASES)
def test_three_steps_and_the_names_of_the_state(name):
    make, update, names = CASES[name]
    optimizer, state = make([weight(values=START)]), [START]
    for count, gradient in enumerate(GRADIENTS, 1):
        state = update(count, gradient, *state)
        np.testing.assert_allclose(step(optimizer, gradient)[0], state[0], 2e-5, 2e-5)
    assert sorted(p.name for p in optimizer.get_parameters()) == sorted(f"w global_step learning_rate {names}".split())
    assert optimizer.global_step.tolist() == [3]


def test_asgd_averages_from_t0():
    optimizer = nn.ASGD([weight()], t0=0.0)
    trail = [step(optimizer, [g])[0] for g in (1, -3, 2, 5)]
    np.testing.assert_allclose(optimizer.ax[0].asnumpy(), np.mean(trail[1:], 0), 1e-6)


def test_groups_have_their_own_settings_and_order():
    a, b, c = weight("a"), weight("b"), weight("gamma")
    groups = [{"params": [c], "lr": [1.0, 2.0]}, {"params": [a, b], "weight_decay": 0.5}, {"order_params": [a, c, b]}]
    optimizer = nn.SGD(groups, 0.1, weight_decay=0.25)
    np.testing.assert_allclose(step(optimizer, [1], [2], [3]), [[0.85], [-1.25], [0.65]], 1e-6)
    np.testing.assert_allclose([rate.item() for rate in optimizer.get_lr()], [0.1, 2, 0.1])
    assert optimizer.get_lr_parameter(c).name == "learning_rate_group_0"


def test_a_list_of_rates_holds_its_last():
    optimizer = nn.SGD([weight()], [1.0, 0.5])
    assert [step(optimizer, [1])[0].item() for _ in range(3)] == [0, -0.5, -1]


def test_cells_give_the_rate_and_the_decay():
    class Rising(nn.Cell):
        def construct(self, global_step):
            return (global_step + 1) * 0.25

    optimizer = nn.Momentum([weight()], Rising(), 0.0, Rising(), loss_scale=8.0)
    assert [step(optimizer, [0])[0].item() for _ in range(2)] == [15 / 16, 15 / 16 * 0.75]


def test_a_new_rate_reaches_the_compiled_step():
    optimizer = nn.SGD([weight()], 1.0)
    step(optimizer, [1])
    ops.assign(optimizer.learning_rate, 3.0)
    assert step(optimizer, [1])[0] == -3


def test_centralization(rng):
    wide, narrow = rng.standard_normal((2, 16, 2)), rng.standard_normal((2, 3))
    group = {"params": [weight("a", 0 * wide), weight("b", 0 * narrow)], "grad_centralization": True}
    found = step(nn.SGD([group], 1.0), wide, narrow)
    np.testing.assert_allclose(found[0], wide.mean((1, 2), keepdims=True) - wide, atol=1e-6)
    np.testing.assert_allclose(found[1], -narrow, atol=1e-6)


def test_decay_spares_gamma_and_beta():
    assert step(nn.SGD([weight("bias"), weight("bn.gamma")], 1.0, weight_decay=0.5), [0], [0]) == [0.5, 1]


def test_differences_of_1_8(v1):
    assert step(nn.SGD([weight("bn.gamma")], 1.0, weight_decay=0.5), [0]) == [0.5]
    assert nn.Adam([weight()]).beta1_power.shape == (1,)
    optimizer = nn.SGD([weight()], [1.0, 2.0, 3.0])
    step(optimizer, [0])
    assert [optimizer.get_lr().item() for _ in range(2)] == [2, 3]
    assert len(ops.ApplyAdagradDA()(weight(), weight(), weight(), Tensor([1.0]), 0.1, 0.0, 0.0, 1)) == 3


def test_a_subclass_uses_the_helpers(mode):
    class Plain(nn.Optimizer):
        def construct(self, gradients):
            for parameter, gradient in zip(self.parameters, self.scale_grad(self.decay_weight(gradients)), strict=True):
                ops.assign_sub(parameter, self.get_lr() * gradient)

    assert step(Plain(0.5, [weight()], 0.5, 4.0), [4]) == [0.25]


def test_each_piece_of_state_keeps_its_dtype():
    half, m, v = Parameter(Tensor([1.0], ms.float16)), weight(values=[0.0]), weight(values=[0.0])
    ops.AdamWeightDecay()(half, m, v, 0.1, 0.9, 0.5, 1e-8, 0.0, Tensor([2**-14], ms.float16))
    assert (half.dtype, v.dtype, v.item()) == (ms.float16, ms.float32, 2**-29)


@pytest.mark.parametrize(
    ("make", "error", "words"),
    [
        (lambda w: nn.SGD([]), ValueError, "empty"),
        (lambda w: nn.SGD([Tensor([1.0])]), TypeError, "Parameter"),
        (lambda w: nn.SGD([w], -1.0), ValueError, "learning_rate"),
        (lambda w: nn.SGD([w], nesterov=True), ValueError, "needs momentum"),
        (lambda w: nn.SGD([{"params": [w], "rate": 1}]), KeyError, "rate"),
        (lambda w: nn.SGD([{"params": [w]}, {"params": [w]}]), RuntimeError, "twice"),
        (lambda w: nn.SGD([{"params": [w]}, {"order_params": [weight("x")]}]), ValueError, "order_params"),
        (lambda w: step(nn.SGD([w]), [1], [2]), ValueError, "2 gradients"),
        (lambda w: step(nn.SGD([w]), [1, 2]), ValueError, "shape"),
        (lambda w: ops.SparseApplyAdagrad(0.1)(w, weight(), Tensor([1.0]), Tensor([1])), IndexError, "indices"),
    ],
)
def test_bad_arguments_change_nothing(make, error, words):
    w = weight()
    with pytest.raises(error, match=words):
        make(w)
    assert w.item() == 1


def test_a_setting_changed_between_steps_applies_to_the_next(mode):
    optimizer = nn.Momentum([weight(values=[0.0])], 1.0, 0.5)
    step(optimizer, [1.0])
    optimizer.use_nesterov = True
    assert step(optimizer, [1.0]) == [-1 - (1 + 0.5 * 1.5)]


def test_a_setting_of_lars_changed_between_steps_applies_to_the_next(mode):
    optimizer = nn.LARS(nn.SGD([weight(values=[8.0])], 1.0), 0.0, 0.5)
    assert step(optimizer, [1.0]) == [4.0]
    optimizer.coefficient = 0.25
    assert step(optimizer, [1.0]) == [3.0]
