import numpy as np

import msjax as ms
from msjax import ops
from tests.ops.opinfo import REALS, SPECIAL, OpInfo, Sample, State, method, primitive, randn

X = np.linspace(-6.9, 7.1, 12).reshape(3, 4) ** 3 / 40  # in every piece, and clear of the corners
DY = randn(3, 4)


def slopes(x, weight):
    return weight.reshape((-1,) + (1,) * (x.ndim - 2) if x.ndim > 1 else ())


def prelu_grad(dy, x, weight):
    others = tuple(axis for axis in range(x.ndim) if axis != 1 or weight.size == 1)
    return dy * np.where(x > 0, 1, slopes(x, weight)), (dy * np.minimum(x, 0)).sum(others).reshape(weight.shape)


def relu(x):
    return np.maximum(x, 0)


def hardsigmoid(x):
    return np.clip(x / 6 + 0.5, 0, 1)


def piecewise(function, reference, corners, grad, *spellings, more=(), **options):
    samples = [Sample(X), Sample(SPECIAL), Sample(np.array(corners, float), grad=grad), *more]
    return OpInfo(function, reference, samples, spellings=list(spellings), **options)


def gradient(cls, slope):
    return OpInfo(primitive(cls), lambda dy, x: dy * slope(x), [Sample(DY, X)])


RECORDS = [
    piecewise(
        ops.relu, relu, [0], [0], primitive(ops.ReLU), method("relu"), dtypes=REALS, more=[Sample(np.empty((0, 2)))]
    ),
    OpInfo(ops.relu_, lambda x: [relu(x)] * 2, [Sample(State(X))], spellings=[method("relu_")], differentiable=False),
    gradient(ops.ReluGrad, lambda x: x > 0),
    OpInfo(primitive(ops.ReLUV2), lambda x: (relu(x), x > 0), [Sample(X)], result=(None, ms.uint8)),
    OpInfo(primitive(ops.ReluGradV2), np.multiply, [Sample(DY, (X > 0).astype(np.uint8))]),
    piecewise(ops.relu6, lambda x: np.clip(x, 0, 6), [0, 6], [0, 1], primitive(ops.ReLU6)),
    gradient(ops.ReLU6Grad, lambda x: (x > 0) & (x < 6)),
    piecewise(
        ops.hardtanh, lambda x, low=-1, high=1: np.clip(x, low, high), [-1, 1], [0, 0], more=[Sample(X, -2, 0.5)]
    ),
    piecewise(ops.leaky_relu, lambda x, alpha=0.2: relu(x) - alpha * relu(-x), [0], [0.2], more=[Sample(X, 3.0)]),
    OpInfo(
        ops.threshold,
        lambda x, limit, value: np.where(x <= limit, value, x),
        [Sample(X, 1.0, 7), Sample(SPECIAL, 0, -1.0)],
    ),
    piecewise(ops.hardsigmoid, hardsigmoid, [-3, 3], [0, 0], primitive(ops.HSigmoid)),
    gradient(ops.HSigmoidGrad, lambda x: (abs(x) < 3) / 6),
    piecewise(
        ops.hardswish,
        lambda x: np.maximum(x, -3) * hardsigmoid(x),
        [-3, 3],
        [0, 1],
        primitive(ops.HSwish),
        more=[Sample(np.array([2e4]), dtypes=[ms.float16])],
    ),
    gradient(ops.HSwishGrad, lambda x: np.where(abs(x) < 3, x / 3 + 0.5, x > 0)),
    piecewise(
        ops.hardshrink,
        lambda x, lambd=0.5: x * ~(abs(x) <= lambd),
        [0.5],
        [0],
        primitive(ops.HShrink, "lambd"),
        method("hardshrink"),
        more=[Sample(X, lambd=2.0)],
    ),
    gradient(ops.HShrinkGrad, lambda x: abs(x) > 0.5),
    piecewise(
        ops.softshrink,
        lambda x, lambd=0.5: x - np.clip(x, -lambd, lambd),
        [0.5],
        [0],
        primitive(ops.SoftShrink, "lambd"),
        method("soft_shrink"),
        more=[Sample(X, lambd=2.0)],
    ),
    gradient(ops.SoftShrinkGrad, lambda x: abs(x) > 0.5),
    OpInfo(
        ops.prelu,
        lambda x, weight: np.where(x > 0, x, x * slopes(x, weight)),
        [
            Sample(randn(2, 3, 4), randn(3)),
            Sample(randn(5), np.array([0.25])),
            Sample(np.array(-2.0), np.array([0.25])),
            Sample(np.array([0.0]), np.array([0.25]), grad=[0.25]),
        ],
        spellings=[primitive(ops.PReLU)],
    ),
    OpInfo(
        primitive(ops.PReLUGrad),
        prelu_grad,
        [Sample(randn(2, 3, 4, seed=1), randn(2, 3, 4), randn(3)), Sample(randn(2, 3, seed=1), randn(2, 3), randn(1))],
    ),
]
