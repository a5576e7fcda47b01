import numpy as np
from scipy import special

import msjax as ms
from msjax import ops
from tests.ops.opinfo import REALS, OpInfo, Sample, Spelling, method, primitive, randn
from tests.ops.pointwise import EMPTY, forms

X = 3 * randn(2, 3, 4)
HOLES = np.where(X > 2, np.nan, X)
TIES = np.array([[1.0, 3, 3, 1], [2, np.nan, 5, np.nan]])
# The arguments go by position, since their names differ from one spelling to the next.
AXES = [Sample(X, (0, -1), False), Sample(X, None, True), Sample(np.array(2.0), 0, False)]
AND_EMPTY = [*AXES, Sample(EMPTY, 0, False)]
TRUTHS = [Sample(X > 0, -1, False), Sample(X > -9, None, True), Sample(EMPTY, 0, False), Sample(TIES - 1, 1, False)]


def over(function):
    return lambda x, axis, keep: function(x, axis=axis if x.ndim else None, keepdims=keep)


def reducer(cls):
    return Spelling(cls, lambda x, axis, keep: cls(keep)(x, () if axis is None else axis))


def plain(function):
    return Spelling(function, lambda x, axis, keep: function(x, axis), lambda x, axis, keep: not keep)


def wide(dtype):
    return dtype if isinstance(dtype, ms.Float) else ms.int64


RECORDS = [
    OpInfo(ops.sum, over(np.sum), AND_EMPTY, REALS, forms("sum"), wide),
    OpInfo(reducer(ops.ReduceSum), over(np.sum), AXES[:2], REALS, [plain(ops.reduce_sum)]),
    OpInfo(ops.nansum, over(np.nansum), [Sample(HOLES, -1, False), *AXES[1:]], REALS, forms("nansum")),
    OpInfo(ops.prod, over(np.prod), [Sample(X, -2, False), *AND_EMPTY[1:]], REALS, forms("prod"), wide),
    OpInfo(
        reducer(ops.ReduceProd),
        over(np.prod),
        [Sample(X, (0,), False), Sample(np.array([0.0, 2, 3]), 0, True, grad=[6, 0, 0])],
        REALS,
        [plain(ops.reduce_prod)],
    ),
    OpInfo(ops.mean, over(np.mean), AND_EMPTY, REALS, [reducer(ops.ReduceMean), method("mean")]),
    OpInfo(ops.nanmean, over(np.nanmean), [Sample(HOLES, -1, False), *AXES[1:]], spellings=forms("nanmean")),
    OpInfo(
        ops.all,
        over(np.all),
        TRUTHS,
        spellings=[reducer(ops.ReduceAll), method("all")],
        result=ms.bool_,
        differentiable=False,
    ),
    OpInfo(
        ops.any,
        over(np.any),
        TRUTHS,
        spellings=[reducer(ops.ReduceAny), method("any")],
        result=ms.bool_,
        differentiable=False,
    ),
    OpInfo(
        ops.count_nonzero,
        over(np.count_nonzero),
        TRUTHS,
        spellings=forms("count_nonzero"),
        result=ms.int32,
        differentiable=False,
    ),
    OpInfo(
        primitive(ops.CountNonZero, "dims"),
        lambda x, dims: np.count_nonzero(x, dims),
        [Sample(TIES - 1, dims=(-1,))],
        result=ms.int64,
        differentiable=False,
    ),
    OpInfo(
        ops.logsumexp,
        over(special.logsumexp),
        [*AXES, Sample(np.array([[1e3, 1e3], [-np.inf, -np.inf], [np.inf, 0]]), 1, False)],
        spellings=forms("logsumexp"),
    ),
]
