import numpy as np

from msjax import ops
from tests.ops.opinfo import Sample, State, uniform
from tests.ops.records.optim.adam_updates import sparse
from tests.ops.records.optim.momentum_updates import ROWS, G, M, U, V, W, mix, proximal, update


def adagrad(w, v, lr, g, epsilon=0.0, update_slots=True):
    v = v + update_slots * g**2
    return w - lr * np.nan_to_num(g / (v**0.5 + epsilon)), v


def dual_averaging(w, m, v, g, lr, l1, l2, step):
    m, v = m + g, v + g**2
    return -lr * (m - np.clip(m, -l1 * step, l1 * step)) / (l2 * step * lr + v**0.5), m, v


def proximal_adagrad(w, v, lr, l1, l2, g):
    return *proximal(w, lr / (v + g**2) ** 0.5, l1, l2, g), v + g**2


def adadelta(w, v, u, lr, rho, eps, g):
    v = mix(v, g**2, rho)
    step = g * ((u + eps) / (v + eps)) ** 0.5
    return w - lr * step, v, mix(u, step**2, rho)


def rmsprop(w, v, m, lr, g, decay, carried, eps):
    v = mix(v, g**2, decay)
    m = carried * m + lr * g / (v + eps) ** 0.5
    return w - m, v, m


def centered(w, mean, v, m, g, lr, decay, carried, eps):
    mean = mix(mean, g, decay)
    w, v, m = rmsprop(w, v, m, lr, g, decay, carried, eps - mean**2)
    return w, mean, v, m


def ftrl(w, v, z, g, lr, l1, l2, lr_power, l2_shrinkage=0):
    old, new = v**-lr_power / lr, (v + g**2) ** -lr_power / lr
    z = z + g + 2 * l2_shrinkage * w - (new - old) * w
    return (np.clip(z, -l1, l1) - z) / (new + 2 * l2), v + g**2, z


def adafactor(eps, clip, beta1, beta2, decay, lr, g, w, m, rows, columns, v, norm=1, **enabled):
    g = g / norm
    lr *= max(eps[1], np.mean(w**2) ** 0.5) if enabled else 1
    if w.ndim == 2:
        rows, columns = mix(rows, np.mean(g**2 + eps[0], 1), beta2), mix(columns, np.mean(g**2 + eps[0], 0), beta2)
        step = g / (np.outer(rows, columns) / rows.mean()) ** 0.5
    else:
        v = mix(v, g**2 + eps[0], beta2)
        step = g / v**0.5
    step *= lr / max(1, np.mean(step**2) ** 0.5 / clip)
    if enabled:
        m = mix(m, step, beta1)
        step = m + lr * decay * w
    return w - step, m, rows, columns, v


FTRL = {"lr": 0.5, "l1": 0.4, "l2": 0.1, "lr_power": -0.4}
FACTOR = ((1e-3, 1e-3), 0.5, 0.9, 0.8, 0.1, 0.3)
ENABLED = {"enable_scale_parameter": True, "enable_first_moment": True, "enable_weight_decay": True}
PAIR, TRIPLE = State(uniform(0.5, 1, 2)), State(uniform(0.5, 1, 3))


RECORDS = [
    update(ops.ApplyAdagrad, adagrad, Sample(W, V, 0.1, G), Sample(W, State(0 * G), 0.1, 0 * G)),
    update(ops.ApplyAdagradV2, adagrad, Sample(W, V, 0.1, G, epsilon=0.1, update_slots=False)),
    update(ops.SparseApplyAdagrad, sparse(lambda w, v, g, lr: adagrad(w, v, lr, g), 2), Sample(W, V, G, ROWS, lr=0.1)),
    update(
        ops.SparseApplyAdagradV2,
        sparse(lambda w, v, g, lr, epsilon: adagrad(w, v, lr, g, epsilon), 2),
        Sample(W, V, G, ROWS, lr=0.1, epsilon=0.2),
    ),
    update(ops.ApplyAdagradDA, dual_averaging, Sample(W, M, V, G, 0.1, 0.2, 0.3, 2), returned=1),
    update(ops.ApplyProximalAdagrad, proximal_adagrad, Sample(W, V, 0.5, 1.0, 0.2, G)),
    update(ops.SparseApplyProximalAdagrad, sparse(proximal_adagrad, 2), Sample(W, V, 0.5, 1.0, 0.2, G, ROWS)),
    update(ops.ApplyAdadelta, adadelta, Sample(W, V, U, 0.5, 0.9, 1e-2, G)),
    update(
        ops.SparseApplyAdadelta,
        sparse(lambda *args, epsilon: adadelta(*args[:-1], epsilon, args[-1]), 3),
        Sample(W, V, U, 0.5, 0.9, G, ROWS, epsilon=1e-2),
    ),
    update(ops.ApplyRMSProp, rmsprop, Sample(W, V, M, 0.1, G, 0.9, 0.5, 1e-2), returned=1),
    update(ops.ApplyCenteredRMSProp, centered, Sample(W, M, V, U, G, 0.1, 0.9, 0.5, 1e-2), returned=1),
    update(
        ops.SparseApplyRMSProp,
        sparse(lambda *args, **named: rmsprop(*args, *map(named.get, ("rho", "momentum", "epsilon"))), 3),
        Sample(W, V, M, 0.1, G, ROWS, rho=0.9, momentum=0.5, epsilon=1e-2),
    ),
    update(ops.ApplyFtrl, ftrl, Sample(W, V, M, G, *FTRL.values()), returned=1),
    update(ops.SparseApplyFtrl, sparse(ftrl, 3), Sample(W, V, M, G, ROWS, **FTRL)),
    update(ops.SparseApplyFtrlV2, sparse(ftrl, 3), Sample(W, V, M, G, ROWS, l2_shrinkage=0.3, **FTRL)),
    update(ops.FusedAdaFactor, adafactor, Sample(*FACTOR, G, W, M, TRIPLE, PAIR, V, **ENABLED), returned=1),
    update(
        ops.FusedAdaFactorWithGlobalNorm,
        adafactor,
        Sample(*FACTOR, G[0], State(G[1]), M, TRIPLE, U, PAIR, 2.0),
        returned=1,
    ),
]
