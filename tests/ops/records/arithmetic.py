import numpy as np

import msjax as ms
from msjax import ops
from tests.ops.opinfo import INTEGERS, REALS, SPECIAL, OpInfo, Sample, method, primitive, randn, uniform
from tests.ops.pointwise import EMPTY, binary, forms, gradient, unary

NUMBERS = (*REALS, ms.complex64)
A, B, C = (uniform(1, 5, 2, 3, seed=seed) for seed in range(3))
SIGNED = [7, -7, 2, -2, 3]
INTS = np.array(SIGNED, np.int32)
SHAPES = [Sample(EMPTY, np.array(2.0)), Sample(np.array(3.0), 2)]
ROUNDED = {"dtypes": REALS, "edges": SIGNED}


def exact(dtype):
    return dtype if isinstance(dtype, (ms.Float, ms.Complex)) else ms.float32


def whole(function):
    return lambda x, y: function(x / y) if x.dtype.kind in "iu" else x / y


def divide(x, y, rounding_mode=None):
    return {None: np.asarray, "floor": np.floor, "trunc": np.trunc}[rounding_mode](x / y)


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
    binary(ops.div, np.divide, ops.Div, ops.true_divide, "div true_divide", dtypes=NUMBERS, result=exact),
    OpInfo(ops.div, divide, [Sample(A - 3, B / 4 + 1, rounding_mode=mode) for mode in ("floor", "trunc")], REALS),
    binary(ops.tensor_div, whole(np.trunc), ops.RealDiv, dtypes=REALS),
    binary(
        ops.floor_divide,
        np.floor_divide,
        ops.FloorDiv,
        "floor_divide",
        more=[Sample(SPECIAL[[0, 3, 4], None], SPECIAL)],
        **ROUNDED,
    ),
    binary(ops.truncate_div, lambda x, y: np.trunc(x / y), ops.TruncateDiv, **ROUNDED),
    binary(ops.remainder, np.remainder, ops.FloorMod, "remainder", dtypes=REALS),
    binary(ops.fmod, np.fmod, ops.Mod, "fmod", dtypes=REALS),
    binary(ops.DivNoNan, lambda x, y: np.where(y == 0, 0, x / y)),
    binary(ops.xdivy, lambda x, y: np.where((x == 0) & (y == 0), 0, x / y), ops.Xdivy, "xdivy"),
    unary(ops.reciprocal, lambda x: 1 / x, ops.Reciprocal, "reciprocal", within=(1, 4), dtypes=NUMBERS, result=exact),
    unary(ops.inv, lambda x: 1 / x, ops.Inv, "inv", within=(1, 4), dtypes=REALS),
    gradient(ops.ReciprocalGrad, np.reciprocal, inverse=np.reciprocal),
    OpInfo(ops.gcd, np.gcd, [Sample(6.0 * INTS[:, None], 4.0 * (INTS - 2))], INTEGERS, forms(ops.Gcd, "gcd")),
    OpInfo(ops.lcm, np.lcm, [Sample(1.0 * INTS[:, None], INTS - 2.0)], INTEGERS, forms(ops.Lcm, "lcm")),
    unary(ops.floor, np.floor, ops.Floor, "floor", dtypes=REALS),
    unary(ops.ceil, np.ceil, ops.Ceil, "ceil"),
    unary(ops.trunc, np.trunc, ops.Trunc, "trunc"),
    unary(ops.frac, lambda x: np.fmod(x, 1), "frac"),
    unary(
        ops.round,
        np.round,
        ops.Round,
        "round",
        edges=[0.5, 1.5, -2.5, np.nan, np.inf],
        dtypes=REALS,
        more=[
            Sample(randn(5), decimals=2, dtypes=[ms.float32]),
            Sample(np.array([15.0, 25, -15, -26, 4]), decimals=-1, dtypes=[ms.int32]),
        ],
    ),
    binary(ops.nextafter, np.nextafter, ops.NextAfter, "nextafter", edges=None),
    OpInfo(
        ops.nan_to_num,
        lambda x, **given: np.nan_to_num(x.astype(np.float32) if not given else x, **given),
        [Sample(np.append(SPECIAL, -2), nan=1.0, posinf=2.0, neginf=-3.0), Sample(SPECIAL, dtypes=[ms.float32])],
        spellings=[primitive(ops.NanToNum, "nan", "posinf", "neginf"), method("nan_to_num")],
    ),
]
