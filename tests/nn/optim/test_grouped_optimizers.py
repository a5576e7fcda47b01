"""`experimental.optim` and `mint.optim`, against their published formulas in NumPy."""

import copy
from types import SimpleNamespace

import numpy as np
import pytest

import msjax as ms
from msjax import mint
from msjax.experimental import optim
from msjax.experimental.optim import lr_scheduler as lr

GRADS = np.random.default_rng(0).normal(size=(8, 3)) / np.arange(1, 9)[:, None] ** 2
LR, EPS, DECAY, B1, B2 = 0.1, 0.05, 0.2, 0.8, 0.9
ADAM = {"betas": (B1, B2), "eps": EPS}


def moments(s, g):
    s.m, s.v = B1 * s.m + (1 - B1) * g, B2 * s.v + (1 - B2) * g * g
    return s.m / (1 - B1**s.t), s.v / (1 - B2**s.t)


def adam(s, g):
    m, v = moments(s, g)
    return m / (np.sqrt(v) + EPS)


def early_eps(s, g):
    m, v = moments(s, g)
    return m / (np.sqrt(v) + EPS / np.sqrt(1 - B2**s.t))


def amsgrad(s, g):
    m, _ = moments(s, g)
    s.u = np.maximum(s.u, s.v)
    return m / (np.sqrt(s.u / (1 - B2**s.t)) + EPS)


def adamax(s, g):
    s.u = np.maximum(B2 * s.u, abs(g) + EPS)
    return moments(s, g)[0] / s.u


def nadam(s, g):
    mu = B1 * (1 - 0.5 * 0.96 ** (np.arange(1, s.t + 2) * 4e-3))
    v = moments(s, g)[1]
    return ((1 - mu[-2]) * g / (1 - mu[:-1].prod()) + mu[-1] * s.m / (1 - mu.prod())) / (np.sqrt(v) + EPS)


def radam(s, g):
    limit = 2 / (1 - B2) - 1
    rho = limit - 2 * s.t * B2**s.t / (1 - B2**s.t)
    if rho <= 5:
        return moments(s, g)[0]
    return early_eps(s, g) * np.sqrt((rho - 4) * (rho - 2) * limit / ((limit - 4) * (limit - 2) * rho))


def sgd(s, g):
    s.m = g if s.t == 1 else B1 * s.m + 0.7 * g
    return s.m


def adagrad(s, g):
    s.v += g * g
    return g / (np.sqrt(s.v + 0.3) + EPS) / (1 + 0.5 * (s.t - 1))


def adadelta(s, g):
    moments(s, g)
    step = g * np.sqrt((s.u + EPS) / (s.v + EPS))
    s.u = B2 * s.u + (1 - B2) * step**2
    return step


def rmsprop(s, g):
    s.m, s.v = B2 * s.m + (1 - B2) * g, B2 * s.v + (1 - B2) * g * g
    s.u = B1 * s.u + g / (np.sqrt(s.v - s.m**2) + EPS)
    return s.u


def rprop(s, g):
    s.u = (s.u if s.t > 1 else 1) * np.select([g * s.m > 0, g * s.m < 0], [1.2, 0.5], 1)
    s.m = np.where(g * s.m < 0, 0, g)
    return np.sign(s.m) * s.u


@pytest.mark.parametrize(
    ("kind", "settings", "direction"),
    [
        (mint.optim.Adam, ADAM | {"weight_decay": DECAY}, lambda s, g: adam(s, g + DECAY * s.w)),
        (mint.optim.AdamW, ADAM | {"weight_decay": DECAY}, lambda s, g: adam(s, g) + DECAY * s.w),
        (optim.AdamW, ADAM | {"weight_decay": DECAY, "amsgrad": True}, lambda s, g: amsgrad(s, g) + DECAY * s.w),
        (optim.Adam, ADAM | {"maximize": True}, lambda s, g: early_eps(s, -g)),
        (optim.Adamax, ADAM, adamax),
        (optim.NAdam, ADAM, nadam),
        (optim.RAdam, ADAM, radam),
        (optim.SGD, {"momentum": B1, "dampening": 0.3}, sgd),
        (mint.optim.SGD, {"momentum": B1, "dampening": 0.3}, sgd),
        (optim.Adagrad, {"lr_decay": 0.5, "initial_accumulator_value": 0.3, "eps": EPS}, adagrad),
        (optim.Adadelta, {"rho": B2, "eps": EPS}, adadelta),
        (optim.RMSprop, {"alpha": B2, "eps": EPS, "momentum": B1, "centered": True}, rmsprop),
        (optim.ASGD, {"lambd": 0.5}, lambda s, g: (g + 0.5 * s.w) / (1 + 0.5 * LR * (s.t - 1)) ** 0.75),
        (optim.Rprop, {}, rprop),
    ],
)
def test_eight_steps(kind, settings, direction):
    w, s = ms.Parameter([1.0, 2.0, 3.0], "w"), SimpleNamespace(w=np.arange(1.0, 4), m=0, v=0, u=0)
    optimizer = kind([w], LR, **settings)
    for s.t, grad in enumerate(GRADS, 1):
        optimizer((ms.Tensor(grad, ms.float32),))
        s.w = s.w - LR * direction(s, grad)
    np.testing.assert_allclose(w.asnumpy(), s.w, rtol=1e-5)


def plain(rate=1.0):
    return optim.SGD([ms.Parameter(0.0, "w")], rate)


def test_new_settings_reach_a_compiled_step_without_compiling():
    optimizer = optim.SGD([ms.Parameter(0.0, "w")], 1.0, weight_decay=1.0)
    scheduler, group = lr.ExponentialLR(optimizer, 0.5), optimizer.param_groups[0]
    step = ms.jit(lambda grad: optimizer((grad,)))

    def moved():
        step(ms.Tensor(1.0))
        return optimizer.parameters[0].item()

    optimizer.parameters[0].set_data(1.0)
    scheduler.step()
    assert moved() == 0
    scheduler.step()
    assert moved() == -0.25
    group.update(lr=2.0, weight_decay=8.0)
    assert (moved(), step.programs.compilations) == (1.75, 1)
    group["weight_decay"] = 0.0
    assert moved() == -0.25


def test_a_group_can_join_later_and_a_copy_is_its_own():
    a, b, one = ms.Parameter(0.0, "a"), ms.Parameter(0.0, "b"), ms.Tensor(1.0)
    optimizer = optim.SGD([a], 1.0, momentum=0.5)
    optimizer((one,))
    optimizer.add_param_group({"params": b, "lr": 4.0})
    twin = copy.deepcopy(optimizer)
    twin.param_groups[1]["lr"] = 8.0
    optimizer((one, one)), twin((one, one))
    assert [p.item() for p in (a, b, *twin.parameters)] == [-2.5, -4, -2.5, -8]
    with pytest.raises(ValueError, match="'a' is listed twice"):
        optimizer.add_param_group({"params": [a]})
    with pytest.raises(ValueError, match="betas"):
        optim.Adam([{"params": [a], "betas": (0.9, 1.0)}])
    assert len(optimizer.param_groups) == 2


E = np.arange(9)


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda o: lr.StepLR(o, 3, 0.5), 0.5 ** (E // 3)),
        (lambda o: lr.MultiStepLR(o, [2, 5, 5], 0.5), np.repeat([1, 0.5, 0.125], [2, 3, 4])),
        (lambda o: lr.ConstantLR(o, 0.0, 2), E >= 2),
        (lambda o: lr.LinearLR(o, 0.2, 1.0, 4), np.minimum(0.2 + E / 5, 1)),
        (lambda o: lr.PolynomialLR(o, 4, 2.0), np.maximum(1 - E / 4, 0) ** 2),
        (lambda o: lr.LambdaLR(o, lambda epoch: 1 / (1 + epoch)), 1 / (1 + E)),
        (lambda o: lr.CosineAnnealingLR(o, 3, 0.2), 0.6 + 0.4 * np.cos(np.pi * E / 3)),
        (lambda o: lr.CosineAnnealingWarmRestarts(o, 1, 3), [1, 1, 0.75, 0.25, *(np.cos(np.pi * E[:5] / 18) ** 2)]),
        (lambda o: lr.CyclicLR(o, 1.0, 3.0, 1, 2, "triangular2"), [1, 3, 2, 1, 2, 1.5, 1, 1.5, 1.25]),
    ],
)
def test_schedules_by_steps_and_by_epoch(make, expected):
    scheduler, rates = make(plain()), []
    for _ in E:
        rates.append(scheduler.get_last_lr()[0].item())
        scheduler.step()
    np.testing.assert_allclose(rates, expected, atol=1e-6)
    scheduler.step(4)
    assert scheduler.get_last_lr()[0].item() == pytest.approx(float(expected[4]), abs=1e-6)


@pytest.mark.parametrize("wrap", [lambda f: f, ms.jit], ids=["eager", "compiled"])
def test_schedulers_that_choose(wrap):
    first, second = plain(), plain()
    parts = [lr.ConstantLR(first, 0.25, 5), lr.MultiplicativeLR(first, lambda _: 0.5), lr.StepLR(first, 1, 0.125)]
    sequence = lr.SequentialLR(first, parts, [2, 4])
    plateau = lr.ReduceLROnPlateau(second, factor=0.5, patience=0, cooldown=1, min_lr=0.375)
    step, rates = wrap(lambda metric: (sequence.step(), plateau.step(metric))), []
    for metric in (2.0, 2.0, 2.0, 1.0, 1.0):
        step(ms.Tensor(metric))
        rates.append((first.lrs[0].item(), second.lrs[0].item()))
    assert rates == [(0.25, 1), (0.25, 0.5), (0.125, 0.5), (1, 0.5), (0.125, 0.375)]
