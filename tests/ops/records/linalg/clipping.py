import numpy as np

import msjax as ms
from msjax import ops
from tests.ops.opinfo import (
    REALS,
    SPECIAL,
    OpInfo,
    Sample,
    Spelling,
    method,
    primitive,
    randn,
)
from tests.ops.pointwise import EMPTY, forms
from tests.ops.records.elementwise.comparison import A, B, C


def clamp(x, min=None, max=None):
    return np.clip(x, min, max)


def shrunk(arrays, limit, p=2, margin=0):
    norm = np.linalg.norm(np.concatenate([x.ravel() for x in arrays]), p)
    return [x * min(1, limit / (norm + margin)) for x in arrays]


def renorm(x, p, axis, maxnorm):
    return np.stack([shrunk([row], maxnorm, p)[0] for row in np.moveaxis(x, axis, 0)], axis)


RECORDS = [
    OpInfo(
        ops.clamp,
        clamp,
        [
            Sample(3 * A, B[0] - 2, C + 1),
            Sample(SPECIAL, max=1),
            Sample(SPECIAL, SPECIAL[:, None]),
            Sample(np.array([-1.0, 0, 1, 2]), 0, 1, grad=[0, 1, 1, 0]),
        ],
        REALS,
        forms("clamp clip"),
    ),
    OpInfo(
        ops.clip_by_value,
        lambda x, low, high=None: (
            [np.clip(item, low, high) for item in x] if isinstance(x, list) else np.clip(x, low, high)
        ),
        [
            Sample(3 * A, B[0] - 2, C + 1),
            Sample([A, SPECIAL], 0.5),
            Sample(np.array([-1.0, 0, 1, 2]), 0, 1, grad=[0, 0.5, 0.5, 0]),
        ],
        REALS,
    ),
    OpInfo(
        ops.clip_by_norm,
        lambda x, limit, p=2: shrunk(x, limit, p, 1e-6),
        [Sample([A, B[0]], 0.7), Sample([A, B[0]], 100), Sample([A], 0.5, np.inf)],
    ),
    OpInfo(
        ops.clip_by_global_norm,
        shrunk,
        [
            Sample([A, B[0], np.array(2.0)], 0.7),
            Sample([0 * A, EMPTY], 1.0),
            Sample([1e30 * A], 1.0, dtypes=[ms.float32]),
        ],
    ),
    OpInfo(
        primitive(ops.ClipByNorm, "axis"),
        lambda x, limit, axis: renorm(x, 2, 0, limit),
        [Sample(A, np.array(1.25), axis=-1)],
        result=ms.float32,
        differentiable=False,
    ),
    OpInfo(
        ops.renorm,
        renorm,
        [Sample(randn(2, 3, 2), p=2, axis=-2, maxnorm=1.5), Sample(A[0], p=1, axis=0, maxnorm=0.5)],
        spellings=[method("renorm"), Spelling(ops.Renorm, lambda x, p, axis, maxnorm: ops.Renorm(p, axis, maxnorm)(x))],
    ),
    OpInfo(
        primitive(ops.ScaleGrad),
        lambda gradients, scale: [gradient * scale for gradient in gradients],
        [Sample((randn(2, 3), randn(2)), np.array(4, np.float32))],
    ),
]
