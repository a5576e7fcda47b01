import numpy as np

import msjax as ms
from msjax import ops
from tests.ops.opinfo import INTEGERS, OpInfo, Sample, primitive, randn
from tests.ops.pointwise import binary, unary
from tests.ops.records.elementwise.comparison import TEST

BITS = {"dtypes": INTEGERS, "edges": None}


RECORDS = [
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
]
