import numpy as np

import msjax as ms
from msjax import ops
from tests.ops.opinfo import COMPLEX, REALS, OpInfo, Sample, method, primitive, uniform
from tests.ops.pointwise import EMPTY, binary, forms, unary
from tests.ops.records.elementwise.complex_numbers import PART, Z

NUMBERS = (*REALS, ms.complex64)
A, B, C = (uniform(1, 5, 2, 3, seed=seed) for seed in range(3))
SHAPES = [Sample(EMPTY, np.array(2.0)), Sample(np.array(3.0), 2)]


RECORDS = [
    binary(ops.add, np.add, ops.Add, "add", more=SHAPES, dtypes=NUMBERS),
    binary(ops.sub, np.subtract, ops.Sub, "sub", dtypes=NUMBERS),
    binary(ops.mul, np.multiply, ops.Mul, "mul multiply", dtypes=NUMBERS),
    OpInfo(ops.subtract, lambda x, y, alpha: x - alpha * y, [Sample(A, B, alpha=2)], REALS, forms("subtract")),
    OpInfo(method("add"), lambda x, y, alpha: x + alpha * y, [Sample(A, B, alpha=2)], REALS),
    binary(ops.MulNoNan, lambda x, y: np.where(y == 0, 0, x * y), dtypes=REALS),
    binary(ops.SquaredDifference, lambda x, y: np.abs(x - y) ** 2, first=(-4, 4), dtypes=NUMBERS),
    OpInfo(ops.addn, sum, [Sample([A, B, C]), Sample((np.array(2.0),))], REALS, forms(ops.AddN)),
    OpInfo(
        ops.addcmul,
        lambda x, a, b, v: x + v * a * b,
        [Sample(A, B, C[0], np.array([2.0])), Sample(A, B, C, 3)],
        REALS,
        forms(ops.Addcmul, "addcmul"),
    ),
    OpInfo(
        ops.addcdiv,
        lambda x, a, b, v: x + v * a / b,
        [Sample(A, B, C[0], np.array([2.0])), Sample(A, B, C, 0.5)],
        spellings=forms(ops.Addcdiv, "addcdiv"),
    ),
    OpInfo(
        ops.lerp,
        lambda x, y, w: x + w * (y - x),
        [Sample(A, B, C[0] / 5), Sample(A, B, 0.25)],
        spellings=forms(ops.Lerp, "lerp"),
    ),
    unary(ops.neg, np.negative, ops.Neg, "neg", more=[Sample(EMPTY), Sample(np.array(2.0))], dtypes=NUMBERS),
    unary(ops.positive, np.positive, "positive"),
    unary(
        ops.abs,
        np.abs,
        ops.Abs,
        "abs",
        more=[Sample(np.array([-2.0, 0, 0, 1, 3]), grad=[-1, 0, 0, 1, 1])],
        dtypes=REALS,
    ),
    OpInfo(primitive(ops.AbsGrad), lambda x, dy: np.sign(x) * dy, [Sample(A - 3, B), Sample(0 * A, B)]),
    unary(ops.sign, lambda x: np.nan_to_num(np.sign(x)), ops.Sign, "sign", dtypes=NUMBERS),
    binary(ops.copysign, np.copysign, "copysign", second=(-3, 3), edges=[-0.0, 0, -np.inf, 2, -1]),
    binary(ops.heaviside, np.heaviside, ops.Heaviside, "heaviside", dtypes=REALS),
    binary(ops.hypot, np.hypot, ops.Hypot, "hypot", edges=[np.nan, np.inf, 0, 3, 1e30]),
    OpInfo(primitive(ops.ComplexAbs), np.abs, Z, COMPLEX, result=PART),
    OpInfo(ops.sgn, lambda z: z / np.abs(z), Z, COMPLEX, forms("sgn")),
]
