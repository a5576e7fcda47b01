import numpy as np

import msjax as ms
from msjax import ops
from tests.ops.opinfo import OpInfo, Sample, State, primitive, randn, uniform

WIDE = (ms.float32, ms.float64)
X, LOW, HIGH = randn(4, 3), np.array([-1.1, -0.4, 0.2]), np.array([0.9, 1.5, 1.0])
EARLY, LATE = np.array([0], np.int32), np.array([9], np.int32)
GRID = ("num_bits", "symmetric", "narrow_range")


def levels(low, high, num_bits, symmetric=False, narrow_range=False):
    """The levels of each channel in a column: evenly spaced, through zero, and as near to the range as can be."""
    low, high = (-np.maximum(-low, high), np.maximum(-low, high)) if symmetric else (low, high)
    steps = 2**num_bits - 1 - narrow_range
    scale = (high - low) / steps
    return (np.arange(steps + 1)[:, None] - np.clip(np.round(-low / scale), 0, steps)) * scale


def fake_quant(x, low, high, **grid):
    table = np.broadcast_to(levels(low, high, **grid)[:, None], (len(levels(low, high, **grid)), *x.shape))
    return np.take_along_axis(table, abs(table - x).argmin(0)[None], 0)[0]


def fake_quant_grad(dy, x, low, high, **grid):
    table = levels(low, high, **grid)
    return dy * ((x >= table[0]) & (x <= table[-1]))


def range_update(axis):
    def reference(x, low, high, ema=False, ema_decay=0.0):
        mixed = [ema_decay * old + (1 - ema_decay) * new for old, new in ((low, x.min(axis)), (high, x.max(axis)))]
        return np.minimum(mixed[0], 0), np.maximum(mixed[1], 0)

    return reference


def fold(x, mean, variance, step, freeze_bn):
    running = mean, np.sqrt(variance + 1e-5)
    if step >= freeze_bn:
        return np.zeros(3), np.ones(3), *running, mean, variance
    updated = 0.9 * mean + 0.1 * x.mean(0), 0.9 * variance + 0.1 * x.var(0, ddof=1)
    return x.mean(0), np.sqrt(x.var(0) + 1e-5), *running, *updated


def fold_grad(d_mean, d_std, x, mean, std, step, freeze_bn):
    return (step < freeze_bn) * (d_mean + d_std * (x - mean) / std) / len(x)


def fold2(x, beta, gamma, std, mean, running_std, running_mean, step, freeze_bn):
    std, mean = (std, mean) if step < freeze_bn else (running_std, running_mean)
    return (x * running_std - gamma * mean) / std + beta


def steps(*arguments):
    return [Sample(*arguments, step, freeze_bn=5) for step in (EARLY, LATE)]


def positive(count):
    return [uniform(1, 2, 3, seed=seed) for seed in range(count)]


def fixed(op, reference, samples):
    return OpInfo(op, reference, samples, WIDE, differentiable=False)


RECORDS = [
    fixed(
        primitive(ops.FakeQuantPerLayer, *GRID),
        fake_quant,
        [
            Sample(X, LOW[:1], HIGH[:1], num_bits=4),
            Sample(X, LOW[:1], HIGH[:1], num_bits=3, symmetric=True, narrow_range=True),
        ],
    ),
    fixed(primitive(ops.FakeQuantPerChannel, *GRID), fake_quant, [Sample(X, LOW, HIGH, num_bits=4)]),
    fixed(
        primitive(ops.FakeQuantPerLayerGrad, *GRID), fake_quant_grad, [Sample(X + 5, X, LOW[:1], HIGH[:1], num_bits=4)]
    ),
    fixed(primitive(ops.FakeQuantPerChannelGrad, *GRID), fake_quant_grad, [Sample(X + 5, X, LOW, HIGH, num_bits=4)]),
    fixed(primitive(ops.MinMaxUpdatePerLayer), range_update(None), [Sample(X + 9, LOW[:1], HIGH[:1])]),
    fixed(
        primitive(ops.MinMaxUpdatePerChannel, "ema", "ema_decay"),
        range_update(0),
        [Sample(X, LOW, HIGH, ema=True, ema_decay=0.75)],
    ),
    fixed(primitive(ops.BatchNormFold, "freeze_bn"), fold, steps(X, State(LOW), State(HIGH))),
    OpInfo(primitive(ops.BatchNormFoldGrad, "freeze_bn"), fold_grad, steps(LOW, HIGH, X, *positive(2)), WIDE),
    OpInfo(
        primitive(ops.BatchNormFold2, "freeze_bn"), fold2, steps(X, *positive(6)), WIDE, differentiable=(0, 1, 2, 3, 4)
    ),
    OpInfo(
        primitive(ops.CorrectionMul),
        lambda x, a, b: x * (a / b)[:, None],
        [Sample(X.T, *positive(2))],
        differentiable=(0, 1),
    ),
    fixed(
        primitive(ops.CorrectionMulGrad),
        lambda dy, x, a, b: (dy * (a / b)[:, None], (dy * x).sum(1) / b),
        [Sample(randn(3, 4), X.T, *positive(2))],
    ),
]
