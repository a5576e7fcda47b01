import numpy as np

import msjax as ms
from msjax import ops
from tests.ops.opinfo import COMPLEX, REALS, SPECIAL, OpInfo, Sample, method, primitive, randn
from tests.ops.pointwise import EMPTY, binary, forms, unary

TEST = {"result": ms.bool_, "differentiable": False}
A, B, C, D = (randn(2, 3, seed=seed) for seed in range(4))
NEAR = Sample(A, A + np.array([0, 0.05, 1]), rtol=0.0, atol=0.1)


RECORDS = [
    binary(ops.equal, np.equal, ops.Equal, "equal", more=[Sample(EMPTY, 1)], dtypes=REALS, **TEST),
    binary(ops.not_equal, np.not_equal, ops.NotEqual, "not_equal", **TEST),
    binary(ops.less, np.less, ops.Less, "less", **TEST),
    binary(ops.less_equal, np.less_equal, ops.LessEqual, "less_equal", **TEST),
    binary(ops.greater, np.greater, ops.Greater, "greater", **TEST),
    binary(ops.greater_equal, np.greater_equal, ops.GreaterEqual, "greater_equal", **TEST),
    OpInfo(
        primitive(ops.EqualCount),
        lambda x, y: [np.array([(x == y).sum()])],
        [Sample(A, np.abs(A))],
        REALS,
        differentiable=False,
    ),
    OpInfo(
        ops.isclose,
        np.isclose,
        [NEAR, Sample(SPECIAL[:, None], SPECIAL), Sample(SPECIAL, SPECIAL, equal_nan=True)],
        REALS,
        [primitive(ops.IsClose, "rtol", "atol", "equal_nan"), method("isclose")],
        **TEST,
    ),
    OpInfo(
        ops.approximate_equal,
        lambda x, y, tolerance: np.abs(x - y) < tolerance,
        [Sample(*NEAR.args, tolerance=0.1)],
        spellings=[primitive(ops.ApproximateEqual, "tolerance"), method("approximate_equal")],
        **TEST,
    ),
    unary(ops.isnan, np.isnan, ops.IsNan, "isnan", dtypes=REALS, **TEST),
    unary(ops.isinf, np.isinf, ops.IsInf, "isinf", **TEST),
    unary(ops.isposinf, np.isposinf, "isposinf", **TEST),
    unary(ops.isneginf, np.isneginf, "isneginf", **TEST),
    unary(ops.isfinite, np.isfinite, ops.IsFinite, "isfinite", **TEST),
    OpInfo(ops.isreal, np.isreal, [Sample(np.array([1, 1j, 2 + 3j]))], COMPLEX, forms("isreal"), **TEST),
    unary(ops.signbit, np.signbit, "signbit", edges=[-0.0, 0, -np.inf, np.inf, -1], dtypes=REALS, **TEST),
    unary(ops.FloatStatus, lambda x: np.array([1.0 - np.isfinite(x).all()]), result=ms.float32, differentiable=False),
    OpInfo(primitive(ops.CheckNumerics), np.asarray, [Sample(A)], compiles=False),
]
