import numpy as np

import msjax as ms
from msjax import ops
from tests.ops.opinfo import OpInfo, Sample, Spelling, primitive, uniform
from tests.ops.pointwise import forms
from tests.ops.records.reductions.reduction import AXES, TIES, X, reducer

SPREADS = [
    Sample(X, (0, -1), 1, False),
    Sample(X, None, 0, True),
    Sample(1e3 + X[0, 0], 0, 2, False, dtypes=[ms.float32]),
]


def spread(function):
    return lambda x, axis, ddof, keep: function(x, axis, ddof=ddof, keepdims=keep)


def with_mean(function):
    return lambda x, axis, ddof, keep: (spread(function)(x, axis, ddof, keep), x.mean(axis, keepdims=keep))


RECORDS = [
    OpInfo(ops.var, spread(np.var), SPREADS, spellings=forms("var")),
    OpInfo(
        ops.std, spread(np.std), [*SPREADS, Sample(np.ones(3), 0, 0, False, grad=[0, 0, 0])], spellings=forms("std")
    ),
    OpInfo(ops.var_mean, with_mean(np.var), SPREADS[:2]),
    OpInfo(
        ops.std_mean,
        with_mean(np.std),
        SPREADS[:2],
        spellings=[Spelling(ops.ReduceStd, lambda x, axis, ddof, keep: ops.ReduceStd(axis or (), bool(ddof), keep)(x))],
    ),
    OpInfo(primitive(ops.Centralization), lambda x, axis: x - x.mean(axis, keepdims=True), [Sample(X, (0, -1))]),
    OpInfo(
        ops.cov,
        lambda x, correction=1, **weights: np.cov(x, ddof=correction, **weights),
        [Sample(X[0], fweights=np.array([1, 2, 3, 1]), aweights=uniform(1, 2, 4)), Sample(X[0, 0], correction=0)],
        spellings=forms("cov"),
    ),
    OpInfo(primitive(ops.SquareSumAll), lambda x, y: ((x * x).sum(), (y * y).sum()), [Sample(X[0], X[1])]),
    OpInfo(
        primitive(ops.LpNorm, "axis", "p", "keep_dims"),
        lambda x, axis, p, keep_dims=False: np.linalg.norm(x, p, axis, keep_dims),
        [
            Sample(X, axis=-1, p=3),
            Sample(TIES[:1] - 1, axis=1, p=0, keep_dims=True),
            Sample(1e30 * X[0], axis=0, p=2, dtypes=[ms.float32]),
        ],
    ),
    OpInfo(reducer(ops.EuclideanNorm), lambda x, axis, keep: np.sqrt((x * x).sum(axis, keepdims=keep)), AXES[:2]),
]
