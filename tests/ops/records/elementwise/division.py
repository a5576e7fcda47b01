import numpy as np

import msjax as ms
from msjax import ops
from tests.ops.opinfo import INTEGERS, REALS, SPECIAL, OpInfo, Sample
from tests.ops.pointwise import binary, forms, gradient, unary
from tests.ops.records.elementwise.arithmetic import NUMBERS, A, B

SIGNED = [7, -7, 2, -2, 3]
INTS = np.array(SIGNED, np.int32)
ROUNDED = {"dtypes": REALS, "edges": SIGNED}


def exact(dtype):
    return dtype if isinstance(dtype, (ms.Float, ms.Complex)) else ms.float32


def whole(function):
    return lambda x, y: function(x / y) if x.dtype.kind in "iu" else x / y


def divide(x, y, rounding_mode=None):
    return {None: np.asarray, "floor": np.floor, "trunc": np.trunc}[rounding_mode](x / y)


RECORDS = [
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
]
