import numpy as np

import msjax as ms
from msjax import ops
from tests.ops.opinfo import OpInfo, Sample, Spelling, State, primitive, randn, uniform
from tests.ops.windowed import pullbacks


def instance_norm_grad(dy, x, gamma, mean, variance, epsilon):
    deviation = np.sqrt(x.var(2, keepdims=True) + epsilon)
    unit = (x - x.mean(2, keepdims=True)) / deviation
    inner = dy - dy.mean(2, keepdims=True) - unit * (dy * unit).mean(2, keepdims=True)
    return gamma[:, None] * inner / deviation, (dy * unit).sum((0, 2)), dy.sum((0, 2))


SAMPLES = randn(2, 3, 4)

X, DY, GAMMA, BETA = randn(3, 2, 2), randn(3, 2, 2, seed=1), randn(2), randn(2, seed=1)
MEAN, VARIANCE = randn(2, seed=2), uniform(0.5, 2, 2)
SINGLE = (ms.float32,)  # for records whose saved statistics, or whose sum, would be rounded on the way in


def with_statistics(*pattern):
    """The dtypes of outputs, where True marks a statistic, which is at least float32."""
    return lambda dtype: [ms.float32 if wide and dtype is not ms.float64 else None for wide in pattern]


def standardized(x, axes, eps):
    centered = x - x.mean(axes, keepdims=True)
    return centered / np.sqrt((centered**2).mean(axes, keepdims=True) + eps)


def batch_norm(x, mean, variance, gamma, beta, training=False, momentum=0.1, eps=1e-5):
    if not training:
        return ((x - mean[:, None]) / np.sqrt(variance[:, None] + eps)) * gamma[:, None] + beta[:, None]
    y = standardized(x, (0, 2), eps) * gamma[:, None] + beta[:, None]
    return y, mean + momentum * (x.mean((0, 2)) - mean), variance + momentum * (x.var((0, 2), ddof=1) - variance)


def batch_norm_in_halves(x, mean, variance, gamma, beta, training, momentum):
    return ops.BNTrainingUpdate(factor=momentum)(x, *ops.BNTrainingReduce()(x), gamma, beta, mean, variance)[0]


def instance_norm(x, gamma, beta, mean, variance):
    y = standardized(x, 2, 1e-5) * gamma[:, None] + beta[:, None]
    running = 0.9 * mean + 0.1 * x.mean((0, 2)), 0.9 * variance + 0.1 * x.var(2, ddof=1).mean(0)
    return y, x.mean(2).ravel(), x.var(2).ravel(), *running


def norm_grad(axes, others, eps):
    """The closed form of the gradients for the input, scale and bias."""

    def gradients(x, dy, gamma):
        unit, scaled = standardized(x, axes, eps), dy * np.expand_dims(gamma, others)
        spread = np.sqrt(((x - x.mean(axes, keepdims=True)) ** 2).mean(axes, keepdims=True) + eps)
        dx = (scaled - scaled.mean(axes, keepdims=True) - unit * (scaled * unit).mean(axes, keepdims=True)) / spread
        return dx, (dy * unit).sum(others), dy.sum(others)

    return gradients


def second_order(first):
    def gradients(x, dy, gamma, *seeds):
        return pullbacks(
            lambda *a: sum((g * s).sum() for g, s in zip(first(*a), seeds, strict=True)), (x, dy, gamma), 1
        )

    return gradients


def batch_statistics(x):
    return ops.BatchNorm(True)(x, *(ms.Tensor([1, 1], x.dtype) for _ in range(4)))[3:]


def gradient(cls, call, reference, *arrays):
    return OpInfo(Spelling(cls, call), reference, [Sample(*arrays)], dtypes=SINGLE, differentiable=False)


BATCH_GRAD, LAYER_GRAD = norm_grad((0, 2), (0, 2), 1e-5), norm_grad((1, 2), (0, 1), 1e-12)


RECORDS = [
    OpInfo(
        primitive(ops.InstanceNormGrad, "epsilon"),
        instance_norm_grad,
        [
            Sample(
                randn(2, 3, 4, seed=1), SAMPLES, randn(3), SAMPLES.mean(2).ravel(), SAMPLES.var(2).ravel(), epsilon=0.01
            )
        ],
    ),
    OpInfo(
        ops.batch_norm,
        batch_norm,
        [Sample(X, MEAN, VARIANCE, GAMMA, BETA)],
        spellings=[Spelling(ops.BatchNorm, lambda x, m, v, g, b: ops.BatchNorm()(x, g, b, m, v)[0])],
    ),
    OpInfo(
        Spelling(
            ops.BatchNorm,
            lambda x, m, v, g, b, training, momentum: ops.BatchNorm(True, 1e-5, momentum)(x, g, b, m, v)[0],
        ),
        batch_norm,
        [Sample(X, State(MEAN), State(VARIANCE), GAMMA, BETA, True, 0.25)],
        spellings=[
            ops.batch_norm,
            Spelling(ops.BNTrainingReduce, batch_norm_in_halves),
            Spelling(ops.BNTrainingUpdate, batch_norm_in_halves),
        ],
        differentiable=(3, 4),
    ),
    OpInfo(
        Spelling(ops.batch_norm, lambda x, gamma, beta: ops.batch_norm(x, None, None, gamma, beta, True)),
        lambda x, gamma, beta: batch_norm(x, MEAN, VARIANCE, gamma, beta, True)[0],
        [Sample(X, GAMMA, BETA)],
    ),
    OpInfo(
        primitive(ops.InstanceNorm),
        instance_norm,
        [Sample(randn(3, 2, 4), GAMMA, BETA, State(MEAN), State(VARIANCE))],
        result=with_statistics(0, 1, 1, 0, 0),
        differentiable=(1, 2),
    ),
    gradient(
        ops.BatchNormGrad,
        lambda x, dy, g: ops.BatchNormGrad(True)(dy, x, g, *batch_statistics(x), g),
        BATCH_GRAD,
        X,
        DY,
        GAMMA,
    ),
    gradient(
        ops.BatchNormGradGrad,
        lambda x, dy, g, *seeds: ops.BatchNormGradGrad(True)(x, dy, g, *batch_statistics(x), *seeds),
        second_order(BATCH_GRAD),
        X,
        DY,
        GAMMA,
        X * DY,
        BETA,
        MEAN,
    ),
]
