import numpy as np

import msjax as ms
from msjax import ops
from tests.ops.opinfo import COMPLEX, INTEGERS, REALS, SPECIAL, OpInfo, Sample, Spelling, method, primitive, randn
from tests.ops.pointwise import EMPTY, binary, forms, unary

TEST = {"result": ms.bool_, "differentiable": False}
BITS = {"dtypes": INTEGERS, "edges": None}
A, B, C, D = (randn(2, 3, seed=seed) for seed in range(4))
NEAR = Sample(A, A + np.array([0, 0.05, 1]), rtol=0.0, atol=0.1)
TIE = Sample(np.array([[3.0], [1]]), np.array([3.0]), grad=[[0.5], [0]])


def extreme_grad(wins):
    return lambda x, y, dout: (dout * wins(x, y), (dout * wins(y, x)).sum(0))


def extreme_grad_grad(wins):
    return lambda x, y, dx, dy: (0 * x, 0 * y, np.where(wins(x, y), dx, dy))


def clamp(x, min=None, max=None):
    return np.clip(x, min, max)


def shrunk(arrays, limit, p=2, margin=0):
    norm = np.linalg.norm(np.concatenate([x.ravel() for x in arrays]), p)
    return [x * min(1, limit / (norm + margin)) for x in arrays]


def renorm(x, p, axis, maxnorm):
    return np.stack([shrunk([row], maxnorm, p)[0] for row in np.moveaxis(x, axis, 0)], axis)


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
    binary(ops.logical_and, np.logical_and, ops.LogicalAnd, "logical_and", **TEST),
    binary(ops.logical_or, np.logical_or, ops.LogicalOr, "logical_or", **TEST),
    binary(ops.logical_xor, np.logical_xor, ops.LogicalXor, "logical_xor", **TEST),
    unary(ops.logical_not, np.logical_not, ops.LogicalNot, "logical_not", **TEST),
    binary(ops.bitwise_and, np.bitwise_and, ops.BitwiseAnd, "bitwise_and", **BITS),
    binary(ops.bitwise_or, np.bitwise_or, ops.BitwiseOr, "bitwise_or", **BITS),
    binary(ops.bitwise_xor, np.bitwise_xor, ops.BitwiseXor, "bitwise_xor", **BITS),
    binary(ops.bitwise_left_shift, np.left_shift, ops.LeftShift, "bitwise_left_shift", **BITS),
    binary(ops.bitwise_right_shift, np.right_shift, ops.RightShift, "bitwise_right_shift", **BITS),
    unary(ops.invert, np.invert, ops.Invert, "invert", edges=[0, 1, 2, 100, 127], dtypes=INTEGERS),
    unary(
        ops.population_count,
        lambda x: np.unpackbits(x[:, None].view(np.uint8), 1).sum(1),
        ops.PopulationCount,
        edges=[0, 1, 2, 100, 127],
        dtypes=INTEGERS,
        result=ms.uint8,
    ),
    OpInfo(
        primitive(ops.CompareAndBitpack),
        lambda x, t: np.packbits(x > t, -1),
        [Sample(randn(2, 16), np.array(0.25))],
        result=ms.uint8,
        differentiable=False,
    ),
    binary(ops.maximum, np.maximum, ops.Maximum, "maximum", more=[TIE], dtypes=REALS),
    binary(ops.minimum, np.minimum, ops.Minimum, "minimum", dtypes=REALS),
    binary(ops.fmax, np.fmax, ops.Fmax, "fmax"),
    binary(ops.fmin, np.fmin, ops.Fmin, "fmin"),
    OpInfo(primitive(ops.MaximumGrad), extreme_grad(np.greater), [Sample(A, B[0], C)]),
    OpInfo(primitive(ops.MinimumGrad), extreme_grad(np.less), [Sample(A, B[0], C)]),
    OpInfo(primitive(ops.MaximumGradGrad), extreme_grad_grad(np.greater), [Sample(A, B[0], C, D[0])]),
    OpInfo(primitive(ops.MinimumGradGrad), extreme_grad_grad(np.less), [Sample(A, B[0], C, D[0])]),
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
]
