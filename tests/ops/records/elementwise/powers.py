import numpy as np
from scipy import special

import msjax as ms
from msjax import ops
from tests.ops.opinfo import FLOATS, REALS, Sample
from tests.ops.pointwise import EMPTY, binary, gradient, unary

POSITIVE = {"within": (0.2, 4)}
BOTH = (*FLOATS, ms.complex64)


def power(x, y):
    return np.trunc(x.astype(float) ** y) if x.dtype.kind in "iu" else x**y


RECORDS = [
    binary(
        ops.pow,
        power,
        ops.Pow,
        "pow",
        first=(1, 3),
        second=(-2, 4),
        dtypes=REALS,
        more=[
            Sample(np.array([-2.0, 0, 3]), 2, grad=[-4, 0, 6]),
            Sample(np.array([-2.0, 0, 3]), 0, grad=[0, 0, 0]),
            Sample(np.array([-1.0, 1, 2]), -3, dtypes=[ms.int32]),
        ],
    ),
    binary(ops.float_power, np.float_power, "float_power", first=(1, 3), result=ms.float64),
    unary(ops.square, np.square, ops.Square, "square", dtypes=REALS),
    unary(ops.sqrt, np.sqrt, ops.Sqrt, "sqrt", dtypes=BOTH, **POSITIVE),
    gradient(ops.SqrtGrad, np.sqrt, inverse=np.square, **POSITIVE),
    unary(ops.rsqrt, lambda x: 1 / np.sqrt(x), ops.Rsqrt, "rsqrt", **POSITIVE),
    gradient(ops.RsqrtGrad, lambda x: 1 / np.sqrt(x), inverse=lambda y: y**-2, **POSITIVE),
    unary(ops.exp, np.exp, ops.Exp, "exp", more=[Sample(EMPTY), Sample(np.array(0.5))], dtypes=BOTH),
    unary(ops.exp2, np.exp2),
    unary(ops.expm1, np.expm1, ops.Expm1, "expm1"),
    binary(
        ops.ldexp,
        lambda x, y: x * 2**y,
        "ldexp",
        edges=None,
        more=[Sample(np.array([1e-30, 1, 1]), np.array([200, np.inf, -np.inf]), dtypes=[ms.float32])],
    ),
    unary(ops.log, np.log, ops.Log, "log", dtypes=BOTH, **POSITIVE),
    unary(ops.log2, np.log2, "log2", **POSITIVE),
    unary(ops.log10, np.log10, "log10", **POSITIVE),
    unary(ops.log1p, np.log1p, ops.Log1p, "log1p", **POSITIVE),
    binary(ops.logaddexp, np.logaddexp, "logaddexp", edges=[np.nan, np.inf, -np.inf, 0, 1000]),
    binary(ops.logaddexp2, np.logaddexp2, "logaddexp2", edges=[np.nan, np.inf, -np.inf, 0, 1000]),
    binary(ops.xlogy, special.xlogy, ops.Xlogy, "xlogy"),
]
