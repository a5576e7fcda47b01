import numpy as np

from msjax import ops
from tests.ops.opinfo import OpInfo, Sample, primitive, randn
from tests.ops.records.nn.batch_normalization import (
    BETA,
    DY,
    GAMMA,
    LAYER_GRAD,
    MEAN,
    SINGLE,
    X,
    gradient,
    second_order,
    standardized,
    with_statistics,
)
from tests.ops.windowed import pullback, pullbacks


def layer_statistics(x, gamma):
    return ops.LayerNorm(1, 2)(x, gamma, gamma)[:0:-1]


def rms_norm(x, gamma):
    rstd = ((x * x).mean(-1, keepdims=True) + 1e-6) ** -0.5
    return x * rstd * gamma, rstd


def l2_normalize(x, axis=0):
    squares = (x * x).sum(axis, keepdims=True)
    return x / np.sqrt(np.where(squares.real < 1e-4, 1e-4, squares))


def lrn(x, depth_radius=1, alpha=0.5):
    sums = [(x[:, max(c - depth_radius, 0) : c + depth_radius + 1] ** 2).sum(1) for c in range(x.shape[1])]
    return x / np.sqrt(1 + alpha * np.stack(sums, 1))


RECORDS = [
    OpInfo(
        ops.layer_norm,
        lambda x, shape, gamma=1, beta=0: standardized(x, tuple(range(-len(shape), 0)), 1e-5) * gamma + beta,
        [Sample(randn(2, 4), (4,), randn(4), randn(4, seed=1)), Sample(X, (2, 2)), Sample(randn(0, 3), (3,))],
    ),
    OpInfo(
        primitive(ops.LayerNorm, "begin_params_axis"),
        lambda x, g, b, **_: (
            standardized(x, (1, 2), 1e-7) * g + b,
            x.mean((1, 2), keepdims=True),
            x.var((1, 2), keepdims=True),
        ),
        [Sample(X, GAMMA, BETA, begin_params_axis=-1)],
        result=with_statistics(0, 1, 1),
    ),
    OpInfo(
        ops.add_layer_norm,
        lambda x, y, g, b: (
            standardized(x + y, 1, 1e-5) * g + b,
            (x + y).mean(1)[:, None],
            ((x + y).var(1)[:, None] + 1e-5) ** -0.5,
            x + y,
        ),
        [Sample(randn(2, 4), randn(2, 4, seed=1), randn(4), randn(4, seed=1))],
        dtypes=SINGLE,
    ),
    gradient(
        ops.LayerNormGrad,
        lambda x, dy, g: ops.LayerNormGrad(1, 2)(x, dy, *layer_statistics(x, g), g),
        LAYER_GRAD,
        X,
        DY,
        GAMMA,
    ),
    gradient(
        ops.LayerNormGradGrad,
        lambda x, dy, g, *seeds: ops.LayerNormGradGrad(1, 2)(x, dy, *layer_statistics(x, g), g, *seeds),
        second_order(LAYER_GRAD),
        X,
        DY,
        GAMMA,
        X * DY,
        BETA,
        MEAN,
    ),
    OpInfo(
        ops.group_norm,
        lambda x, groups, g, b: (
            standardized(x.reshape(2, groups, -1), 2, 1e-5).reshape(x.shape) * g[:, None] + b[:, None]
        ),
        [Sample(randn(2, 4, 3), 2, randn(4), randn(4, seed=1))],
    ),
    OpInfo(
        ops.rms_norm, rms_norm, [Sample(X, GAMMA)], result=with_statistics(0, 1), spellings=[primitive(ops.RmsNorm)]
    ),
    OpInfo(ops.add_rms_norm, lambda x, y, g: (*rms_norm(x + y, g), x + y), [Sample(X, DY, GAMMA)], dtypes=SINGLE),
    gradient(
        ops.RmsNormGrad,
        lambda x, dy, g: ops.RmsNormGrad()(dy, x, ops.rms_norm(x, g)[1], g),
        lambda x, dy, g: pullbacks(lambda *a: rms_norm(*a)[0], (x, g), dy),
        X,
        DY,
        GAMMA,
    ),
    OpInfo(
        primitive(ops.L2Normalize, "axis"),
        l2_normalize,
        [Sample(3 * X, axis=-1), Sample(np.array([0.003, 0.004])), Sample(np.array([3e30, 4e30]), dtypes=SINGLE)],
    ),
    gradient(
        ops.L2NormalizeGrad,
        lambda x, dy: ops.L2NormalizeGrad()(x, x, dy),
        lambda x, dy: pullback(l2_normalize, x, dy),
        X,
        DY,
    ),
    OpInfo(
        ops.lrn,
        lrn,
        [Sample(randn(1, 4, 2, 2), depth_radius=1, alpha=0.5)],
        spellings=[primitive(ops.LRN, "depth_radius", "alpha")],
    ),
    gradient(
        ops.LRNGrad,
        lambda x, dy: ops.LRNGrad(1, alpha=0.5)(dy, x, x),
        lambda x, dy: pullback(lrn, x, dy),
        X[None],
        DY[None],
    ),
]
