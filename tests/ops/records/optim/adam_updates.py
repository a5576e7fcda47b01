import numpy as np

from msjax import ops
from tests.ops.opinfo import Sample, State
from tests.ops.records.optim.momentum_updates import ROWS, G, M, U, V, W, mix, record, update

ADAM = (0.81, 0.9, 0.1, 0.9, 0.95, 1e-2)  # the two powers, the rate, the two betas, epsilon


def adam(w, m, v, power1, power2, lr, beta1, beta2, eps, g, use_nesterov=False):
    m, v = mix(m, g, beta1), mix(v, g**2, beta2)
    return (
        w - lr * (1 - power2) ** 0.5 / (1 - power1) * (mix(m, g, beta1) if use_nesterov else m) / (v**0.5 + eps),
        m,
        v,
    )


def amsgrad(w, m, v, peak, power1, power2, lr, beta1, beta2, eps, g):
    m, v = mix(m, g, beta1), mix(v, g**2, beta2)
    peak = np.maximum(peak, v)
    return w - lr * (1 - power2) ** 0.5 / (1 - power1) * m / (peak**0.5 + eps), m, v, peak


def adamax(w, m, v, power, lr, beta1, beta2, eps, g):
    m, v = mix(m, g, beta1), np.maximum(beta2 * v, abs(g))
    return w - lr / (1 - power) * m / (v + eps), m, v


def adamw(w, m, v, lr, beta1, beta2, eps, decay, g, norm=1):
    m, v = mix(m, g / norm, beta1), mix(v, (g / norm) ** 2, beta2)
    return w - lr * (m / (v**0.5 + eps) + decay * w), m, v


def lamb_direction(w, m, v, beta1, beta2, eps, decay, step, g):
    m, v = mix(m, g, beta1), mix(v, g**2, beta2)
    return m / (1 - beta1**step) / ((v / (1 - beta2**step)) ** 0.5 + eps) + decay * w, m, v


def lamb(w, m, v, lr, *rest):
    direction, m, v = lamb_direction(w, m, v, *rest)
    return w - lr * min(np.linalg.norm(w) / np.linalg.norm(direction) or 1, 10) * direction, m, v


def lamb_first_half(g, v, m, w, beta1, sub1, beta2, sub2, eps, step, flag, decay):
    direction, m, v = lamb_direction(w, m, v, beta1, beta2, eps, flag * decay, step, g)
    return direction, v, m, v, m


def summed(g, rows):
    return np.array([g[rows == row].sum(0) for row in range(3)])


def sparse(dense, count):
    """The dense update with the summed gradient, undone outside the rows."""

    def reference(*args, **attributes):
        new = dense(*args[:-2], summed(*args[-2:]), **attributes)
        return [
            np.where(np.isin(range(3), args[-1])[:, None], x, old) for x, old in zip(new, args[:count], strict=True)
        ]

    return reference


RECORDS = [
    update(ops.Adam, adam, Sample(W, M, V, *ADAM, G), Sample(W, M, V, *ADAM, G, use_nesterov=True)),
    record(ops.AdamNoUpdateParam, lambda *args: adam(0, *args), Sample(M, V, *ADAM, G)),
    update(ops.FusedSparseAdam, lambda *args: adam(*args[:-2], summed(*args[-2:])), Sample(W, M, V, *ADAM, G, ROWS)),
    update(
        ops.FusedSparseLazyAdam,
        sparse(adam, 3),
        Sample(W, M, V, *ADAM, G, ROWS),
        Sample(W, M, V, *ADAM, G[:0], ROWS[:0]),
    ),
    update(ops.ApplyAdamWithAmsgradV2, amsgrad, Sample(W, M, V, U, *ADAM, G)),
    update(
        ops.ApplyAdamWithAmsgrad,
        lambda *args: amsgrad(*args[:-1], 0.9, 0.999, 1e-8, args[-1]),
        Sample(W, M, V, U, *ADAM[:3], G),
    ),
    update(ops.ApplyAdaMax, adamax, Sample(W, M, V, 0.81, *ADAM[2:], G)),
    update(ops.AdamWeightDecay, adamw, Sample(W, M, V, *ADAM[2:], 0.3, G)),
    update(ops.FusedCastAdamWeightDecay, adamw, Sample(W, M, V, *ADAM[2:], 0.3, G, 2.0)),
    update(
        ops.Lamb,
        lamb,
        Sample(W, M, V, *ADAM[2:], 0.3, 2, G),
        Sample(State(100 * G), M, V, *ADAM[2:], 0.0, 2, G),
        returned=1,
    ),
    record(
        ops.LambApplyOptimizerAssign, lamb_first_half, Sample(G, V, M, W.array, 0.9, 0.1, 0.8, 0.2, 1e-2, 2.0, 1.0, 0.3)
    ),
    update(ops.LambApplyWeightAssign, lambda a, b, lr, g, w: [w - lr * a / b * g], Sample(2.0, 3.0, 0.1, G, W)),
]
