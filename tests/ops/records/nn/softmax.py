import numpy as np
from scipy import special

import msjax as ms
from msjax import ops
from tests.ops.opinfo import OpInfo, Sample, method, primitive, randn

RECORDS = [
    OpInfo(
        ops.log_softmax,
        lambda x, axis=-1: special.log_softmax(x, axis),
        [Sample(randn(3, 4)), Sample(randn(2, 3, 4), axis=-2), Sample(np.array([1e4, 0.0, -np.inf]))],
        spellings=[primitive(ops.LogSoftmax, "axis")],
    ),
    OpInfo(
        primitive(ops.LogSoftmaxGrad, "axis"),
        lambda y, dy, axis: dy - np.exp(y) * dy.sum(axis, keepdims=True),
        [Sample(special.log_softmax(randn(3, 4), 0), randn(3, 4, seed=1), axis=0)],
    ),
    OpInfo(
        primitive(ops.LogSoftmaxExt),
        lambda x, dim=0: special.log_softmax(x, dim),
        [Sample(randn(2, 3, 4)), Sample(randn(3, 4), -1)],
    ),
    OpInfo(
        ops.softmax,
        special.softmax,
        [Sample(randn(3, 4), axis=-1), Sample(randn(2, 3, 4), axis=-2), Sample(np.array([1e4, 0.0, -np.inf]), axis=0)],
        spellings=[primitive(ops.Softmax, "axis"), method("softmax")],
    ),
    OpInfo(
        primitive(ops.SoftmaxGrad),
        lambda y, dy: dy @ (np.diag(y) - np.outer(y, y)),
        [Sample(special.softmax(randn(4)), randn(4, seed=1))],
    ),
    OpInfo(
        ops.softmin,
        lambda x, axis, dtype: special.softmax(-x, axis),
        [Sample(randn(3, 4), 0, dtype=ms.float64)],
        result=ms.float64,
    ),
]
