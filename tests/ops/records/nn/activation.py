import numpy as np
from scipy import special

import msjax as ms
from msjax import ops
from tests.ops.opinfo import FLOATS, SPECIAL, OpInfo, Sample, Spelling, State, method, primitive, randn, uniform


def gelu(x, approximate="none"):
    if approximate == "none":
        return x * special.ndtr(x)
    return x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))) / 2


def gelu_grad(dy, x, y):
    return dy * gelu(x + 1e-20j, "tanh").imag * 1e20  # a complex step


def softplus(x, beta=1, threshold=20):
    return np.where(beta * x > threshold, x, np.logaddexp(0, beta * x) / beta)


def elu(x, alpha=1.0):
    return np.where(x > 0, x, alpha * np.expm1(x))


def selu(x):
    return SELU_SCALE * elu(x, SELU_ALPHA)


def silu(x):
    return x * special.expit(x)


def fast_gelu(x):
    return x * np.exp(0.851 * (x - abs(x))) / (1 + np.exp(-1.702 * abs(x)))


def gated(combine):
    return lambda x, axis=-1: combine(*np.split(x, 2, axis))


def glu_grad(dy, x, axis):
    value, gate = np.split(x, 2, axis)
    return np.concatenate([dy * special.expit(gate), dy * value * slope(special.expit, gate)], axis)


def slope(function, x):
    """A five-point difference."""
    return (8 * (function(x + 1e-3) - function(x - 1e-3)) - function(x + 2e-3) + function(x - 2e-3)) / 12e-3


def smooth(function, reference, *spellings, more=()):
    samples = [Sample(randn(3, 4)), Sample(np.array([np.nan, np.inf, -200.0, 200.0])), *more]
    return OpInfo(function, reference, samples, spellings=list(spellings))


def gradient(cls, forward):
    return OpInfo(primitive(cls), lambda dy, x: dy * slope(forward, x), [Sample(randn(3, 4, seed=1), randn(3, 4))])


def from_output(cls, reference):
    return OpInfo(primitive(cls), reference, [Sample(randn(3, 4, seed=1), uniform(-0.9, 0.9, 3, 4))])


SELU_ALPHA, SELU_SCALE = 1.6732632423543772848, 1.0507009873554804934


RECORDS = [
    OpInfo(
        ops.tanh,
        np.tanh,
        [Sample(randn(3, 4)), Sample(np.array(0.5)), Sample(np.empty((0, 3))), Sample(SPECIAL)],
        dtypes=(*FLOATS, ms.complex64),
        spellings=[primitive(ops.Tanh), method("tanh")],
    ),
    OpInfo(
        primitive(ops.TanhGrad), lambda y, dy: dy * (1 - y * y), [Sample(np.tanh(randn(3, 4)), randn(3, 4, seed=1))]
    ),
    OpInfo(
        ops.gelu,
        gelu,
        [
            Sample(randn(3, 4), approximate="tanh"),
            Sample(randn(3, 4)),
            Sample(np.array(-0.5)),
            Sample(np.empty((0, 3)), approximate="tanh"),
            Sample(np.array([-1e30, 0.0, 1e30]), approximate="tanh", grad=[0, 0.5, 1], dtypes=[ms.float32]),
        ],
        spellings=[Spelling(ops.GeLU, lambda x, approximate: ops.GeLU()(x), lambda x, approximate=None: approximate)],
    ),
    OpInfo(primitive(ops.GeLUGrad), gelu_grad, [Sample(randn(3, 4), randn(3, 4, seed=1), randn(3, 4, seed=2))]),
    smooth(ops.sigmoid, special.expit, primitive(ops.Sigmoid), method("sigmoid"), more=[Sample(np.array(0.5))]),
    OpInfo(
        ops.inplace_sigmoid,
        lambda x: [special.expit(x)] * 2,
        [Sample(State(randn(3)))],
        spellings=[method("sigmoid_")],
        differentiable=False,
    ),
    from_output(ops.SigmoidGrad, lambda y, dy: dy * y * (1 - y)),
    smooth(ops.logsigmoid, special.log_expit),
    smooth(ops.tanhshrink, lambda x: x - np.tanh(x)),
    smooth(ops.silu, silu, primitive(ops.SiLU), more=[Sample(np.empty((0, 2)))]),
    gradient(ops.SiLUGrad, silu),
    OpInfo(
        ops.fast_gelu,
        fast_gelu,
        [Sample(randn(3, 4)), Sample(np.array([np.nan, -200.0, 200.0]))],
        spellings=[primitive(ops.FastGeLU)],
    ),
    gradient(ops.FastGeLUGrad, fast_gelu),
    smooth(ops.softplus, softplus, more=[Sample(randn(5), 2, 1)]),
    smooth(primitive(ops.Softplus), lambda x: np.logaddexp(0, x)),
    gradient(ops.SoftplusGrad, softplus),
    OpInfo(ops.softsign, lambda x: x / (1 + abs(x)), [Sample(randn(3, 4))], spellings=[primitive(ops.Softsign)]),
    smooth(ops.mish, lambda x: x * np.tanh(np.logaddexp(0, x)), primitive(ops.Mish)),
    smooth(
        ops.elu, elu, primitive(ops.Elu, "alpha"), more=[Sample(np.array([-1.0, 1e3]), alpha=2.0, grad=[2 / np.e, 1])]
    ),
    from_output(ops.EluGrad, lambda dy, y: dy * slope(elu, np.where(y > 0, y, np.log1p(y)))),
    smooth(ops.selu, selu, primitive(ops.SeLU)),
    from_output(ops.SeluGrad, lambda dy, y: dy * np.where(y > 0, SELU_SCALE, y + SELU_SCALE * SELU_ALPHA)),
    smooth(
        ops.celu,
        lambda x, alpha=1.0: np.maximum(x, 0) + np.minimum(0, alpha * np.expm1(x / alpha)),
        primitive(ops.CeLU, "alpha"),
        more=[Sample(randn(5), alpha=0.5)],
    ),
    OpInfo(
        ops.glu,
        gated(lambda a, b: a * special.expit(b)),
        [Sample(randn(3, 4)), Sample(randn(2, 3), axis=-2)],
        spellings=[primitive(ops.GLU, "axis")],
    ),
    OpInfo(primitive(ops.GluGrad, "axis"), glu_grad, [Sample(randn(3, 2), randn(3, 4), axis=1)]),
    OpInfo(ops.swiglu, gated(lambda a, b: silu(a) * b), [Sample(randn(3, 4)), Sample(randn(2, 3), 0)]),
]
