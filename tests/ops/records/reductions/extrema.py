import numpy as np

import msjax as ms
from msjax import ops
from tests.ops.opinfo import REALS, OpInfo, Sample, Spelling, method
from tests.ops.pointwise import EMPTY, forms
from tests.ops.records.reductions.reduction import AXES, TIES, X, over, reducer

AXIS = [Sample(X, -2, False), Sample(TIES, 1, True)]


def pair(value, index):
    return lambda x, axis, keep: (value(x, axis, keepdims=keep), index(x, axis, keepdims=keep))


def pair_forms(cls, name):
    return [Spelling(cls, lambda x, axis, keep: cls(axis, keep)(x)[::-1]), *forms(f"{name} arg{name}_with_value")]


def position(cls, dtype):
    return Spelling(cls, lambda x, axis, keep: cls(axis, dtype)(x), lambda x, axis, keep: axis and not keep)


def limited(initial):
    return Sample(X, 1, keepdims=True, initial=initial, where=X[0] > -1)


def extreme(function):
    return lambda x, axis, keepdims=False, **limits: function(x, axis if x.ndim else None, keepdims=keepdims, **limits)


def no_limits(*args, **limits):
    return not limits


RECORDS = [
    OpInfo(
        ops.amax,
        extreme(np.max),
        [
            *AXES,
            limited(1),
            Sample(TIES, 1, False),
            Sample(EMPTY, 0, initial=2),
            Sample(TIES[0], 0, False, grad=[0, 0.5, 0.5, 0]),
        ],
        REALS,
        [method("amax"), Spelling(ops.ReduceMax, reducer(ops.ReduceMax).call, no_limits)],
    ),
    OpInfo(
        ops.amin,
        extreme(np.min),
        [AXES[0], limited(1), Sample(TIES, 1, False)],
        REALS,
        [method("amin"), Spelling(ops.ReduceMin, reducer(ops.ReduceMin).call, no_limits)],
    ),
    OpInfo(
        ops.aminmax,
        lambda x, axis=0, **keep: (np.nanmin(x, axis, **keep), np.nanmax(x, axis, **keep)),
        [Sample(X), Sample(TIES, axis=None, keepdims=True)],
        spellings=forms("aminmax"),
    ),
    OpInfo(method("ptp"), over(np.ptp), AXES[:2]),
    OpInfo(
        ops.argmax,
        over(np.argmax),
        [*AXIS, Sample(X, None, False), AXES[2]],
        REALS,
        [position(ops.Argmax, ms.int64), method("argmax")],
        ms.int64,
        False,
    ),
    OpInfo(
        ops.argmin,
        over(np.argmin),
        [*AXIS, Sample(X, None, False)],
        REALS,
        [position(ops.Argmin, ms.int32), method("argmin")],
        ms.int32,
        False,
    ),
    OpInfo(
        ops.max,
        pair(np.max, np.argmax),
        [*AXIS, Sample(TIES[0], 0, False, grad=[0, 1, 0, 0])],
        REALS,
        pair_forms(ops.ArgMaxWithValue, "max"),
        (None, ms.int64),
    ),
    OpInfo(ops.min, pair(np.min, np.argmin), AXIS, REALS, pair_forms(ops.ArgMinWithValue, "min"), (None, ms.int64)),
    OpInfo(method("sum_to_size"), lambda x, size: x.sum((0, 2)).reshape(size), [Sample(X, (3, 1))]),
]
