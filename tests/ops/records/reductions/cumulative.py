import numpy as np
from scipy import integrate

import msjax as ms
from msjax import ops
from tests.ops.opinfo import REALS, OpInfo, Sample, Spelling, method, primitive, uniform
from tests.ops.pointwise import EMPTY, forms
from tests.ops.records.reductions.reduction import TIES, X, wide

SCANS = [Sample(X / 2, -2), Sample(np.array(2.0), 0), Sample(EMPTY, 0)]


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


RECORDS = [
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
