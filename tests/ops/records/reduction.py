import numpy as np
from scipy import integrate, special

import msjax as ms
from msjax import ops
from tests.ops.opinfo import REALS, OpInfo, Sample, Spelling, method, primitive, randn, uniform
from tests.ops.pointwise import EMPTY, forms

X = 3 * randn(2, 3, 4)
HOLES = np.where(X > 2, np.nan, X)
TIES = np.array([[1.0, 3, 3, 1], [2, np.nan, 5, np.nan]])
# The arguments go by position, since their names differ from one spelling to the next.
AXES = [Sample(X, (0, -1), False), Sample(X, None, True), Sample(np.array(2.0), 0, False)]
AND_EMPTY = [*AXES, Sample(EMPTY, 0, False)]
AXIS = [Sample(X, -2, False), Sample(TIES, 1, True)]
SCANS = [Sample(X / 2, -2), Sample(np.array(2.0), 0), Sample(EMPTY, 0)]
SPREADS = [
    Sample(X, (0, -1), 1, False),
    Sample(X, None, 0, True),
    Sample(1e3 + X[0, 0], 0, 2, False, dtypes=[ms.float32]),
]
TRUTHS = [Sample(X > 0, -1, False), Sample(X > -9, None, True), Sample(EMPTY, 0, False), Sample(TIES - 1, 1, False)]


def over(function):
    return lambda x, axis, keep: function(x, axis=axis if x.ndim else None, keepdims=keep)


def reducer(cls):
    return Spelling(cls, lambda x, axis, keep: cls(keep)(x, () if axis is None else axis))


def plain(function):
    return Spelling(function, lambda x, axis, keep: function(x, axis), lambda x, axis, keep: not keep)


def wide(dtype):
    return dtype if isinstance(dtype, ms.Float) else ms.int64


def pair(value, index):
    return lambda x, axis, keep: (value(x, axis, keepdims=keep), index(x, axis, keepdims=keep))


def pair_forms(cls, name):
    return [Spelling(cls, lambda x, axis, keep: cls(axis, keep)(x)[::-1]), *forms(f"{name} arg{name}_with_value")]


def position(cls, dtype):
    return Spelling(cls, lambda x, axis, keep: cls(axis, dtype)(x), lambda x, axis, keep: axis and not keep)


def spread(function):
    return lambda x, axis, ddof, keep: function(x, axis, ddof=ddof, keepdims=keep)


def with_mean(function):
    return lambda x, axis, ddof, keep: (spread(function)(x, axis, ddof, keep), x.mean(axis, keepdims=keep))


def scan(total):
    """Each result from its own slice, by the reduction `total`."""

    def line(row, exclusive, reverse):
        return [total(row[i + exclusive :] if reverse else row[: i + 1 - exclusive]) for i in range(len(row))]

    def reference(x, axis, exclusive=False, reverse=False):
        return np.apply_along_axis(line, axis, x, exclusive, reverse) if x.ndim and x.size else x

    return reference


def scanner(cls, total):
    samples = [
        Sample(X / 2, 1, reverse=True),
        Sample(X[0], -1, exclusive=True),
        Sample(X[0], 0, exclusive=True, reverse=True),
    ]
    return OpInfo(primitive(cls, "exclusive", "reverse"), scan(total), samples)


def running(op, cls, value, index, dtype):
    def reference(x, axis):
        return scan(value)(x, axis), scan(lambda row: len(row) - 1 - index(row[::-1]))(x, axis)

    spellings = [method(op.__name__), Spelling(cls, lambda x, axis: cls(axis)(x))]
    return OpInfo(op, reference, [Sample(X, -2), Sample(TIES, 1)], REALS, spellings, (None, dtype))


def limited(initial):
    return Sample(X, 1, keepdims=True, initial=initial, where=X[0] > -1)


def extreme(function):
    return lambda x, axis, keepdims=False, **limits: function(x, axis if x.ndim else None, keepdims=keepdims, **limits)


def no_limits(*args, **limits):
    return not limits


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
    OpInfo(ops.cumsum, scan(np.sum), SCANS, REALS[:6], forms("cumsum")),
    scanner(ops.CumSum, np.sum),
    OpInfo(ops.cumprod, scan(np.prod), SCANS, REALS, forms("cumprod"), wide),
    scanner(ops.CumProd, np.prod),
    OpInfo(
        ops.logcumsumexp,
        scan(np.logaddexp.reduce),
        [*SCANS, Sample(np.array([-np.inf, 1e3, 1e3]), 0)],
        spellings=forms("logcumsumexp"),
    ),
    scanner(ops.CumulativeLogsumexp, np.logaddexp.reduce),
    running(ops.cummax, ops.Cummax, np.max, np.argmax, ms.int64),
    running(ops.cummin, ops.Cummin, np.min, np.argmin, ms.int32),
    OpInfo(
        ops.diff, np.diff, [Sample(X, 2, 1, X[:, :1], X[:, 1:]), Sample(X[0]), Sample(X[0], 9)], REALS, forms("diff")
    ),
    OpInfo(
        ops.trapz,
        lambda y, x=None, dx=1, dim=-1: integrate.trapezoid(y, x, dx, dim),
        [Sample(X, uniform(0, 1, 3), dim=1), Sample(X, X[::-1], dim=0), Sample(X[0], dx=0.5)],
    ),
]
