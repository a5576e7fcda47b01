import numpy as np

from msjax import ops
from tests.ops.opinfo import OpInfo, Sample, Spelling, State, randn, uniform

W, M = State(randn(3, 2)), State(randn(3, 2, seed=1) / 4)
V, U = State(uniform(0.5, 1, 3, 2)), State(uniform(0.5, 1, 3, 2, seed=1))
G, ROWS = randn(3, 2, seed=2), np.array([2, 0, 2], np.int32)


def mix(old, new, decay):
    return old + (1 - decay) * (new - old)


def momentum(w, m, lr, g, decay, use_nesterov=False, gradient_scale=1):
    m = decay * m + g * gradient_scale
    return w - lr * (g * gradient_scale + decay * m if use_nesterov else m), m


def keras(w, m, lr, g, decay, use_nesterov=False):
    w, m = momentum(w, -m, 1, lr * g, decay, use_nesterov)
    return w, -m


def sgd(w, g, lr, m, decay, stat, dampening=0.0, weight_decay=0.0, nesterov=False):
    g = g + weight_decay * w
    if not decay:
        return w - lr * g, m, stat
    m = g if stat.all() else decay * m + (1 - dampening) * g
    return w - lr * (g + decay * m if nesterov else m), m, 0 * stat


def proximal(w, lr, l1, l2, g):
    return [(w - lr * g - np.clip(w - lr * g, -lr * l1, lr * l1)) / (1 + lr * l2)]


def signed(scale):
    return lambda w, m, lr, base, decay, beta, g: (
        w - lr * g * scale(base, decay * np.sign(g * mix(m, g, beta))),
        mix(m, g, beta),
    )


def lars(w, g, w_squares, g_squares, decay, lr, use_clip=False):
    rate = 0.001 * w_squares**0.5 / (g_squares**0.5 + decay * w_squares**0.5 + 1e-5) if w_squares else 1
    return (g + decay * w) * (min(rate / lr, 1) if use_clip else rate)


def built(cls):
    return Spelling(cls, lambda *args, **attributes: cls(**attributes)(*args))


def record(cls, reference, *samples):
    return OpInfo(built(cls), reference, list(samples), differentiable=False)  # a Parameter is a leaf


def update(cls, reference, *samples, returned=None):
    def outputs_and_state(*args, **attributes):
        state = list(reference(*args, **attributes))
        return state[:returned] + state

    return record(cls, outputs_and_state, *samples)


RECORDS = [
    update(
        ops.ApplyMomentum,
        momentum,
        Sample(W, M, 0.1, G, 0.9),
        Sample(W, M, np.array([0.1]), G, 0.9, use_nesterov=True, gradient_scale=0.5),
        returned=1,
    ),
    update(
        ops.FusedWeightScaleApplyMomentum,
        lambda decay, scale, w, m, lr, g, carried: momentum(w, m, lr, (g + decay * w) * scale, carried),
        Sample(0.2, 0.5, W, M, 0.1, G, 0.9),
        returned=1,
    ),
    update(ops.ApplyKerasMomentum, keras, Sample(W, M, 0.1, G, 0.9), Sample(W, M, 0.1, G, 0.9, use_nesterov=True)),
    update(
        ops.SGD,
        sgd,
        Sample(W, G, 0.1, M, 0.9, State(np.zeros((3, 2))), dampening=0.5),
        Sample(W, G, 0.1, M, 0.9, V, weight_decay=0.1, nesterov=True),
        Sample(W, G, 0.1, M, 0.0, V),
        returned=1,
    ),
    update(
        ops.ApplyGradientDescent,
        lambda w, lr, g: [w - lr * g],
        Sample(W, 0.1, G),
        Sample(State(np.array(1.0)), 0.1, np.array(2.0)),
    ),
    update(ops.ApplyProximalGradientDescent, proximal, Sample(W, 0.5, 1.0, 0.2, G)),
    update(ops.ApplyAddSign, signed(np.add), Sample(W, V, 0.1, 1.0, 0.5, 0.9, G)),
    update(ops.ApplyPowerSign, signed(lambda base, x: np.exp(base * x)), Sample(W, V, 0.1, 2.0, 0.5, 0.9, G)),
    record(
        ops.LARSUpdate,
        lars,
        Sample(W.array, G, 4.0, 9.0, 0.1, 0.5),
        Sample(W.array, G, 0.0, 9.0, 0.1, 2.0, use_clip=True),
    ),
]
