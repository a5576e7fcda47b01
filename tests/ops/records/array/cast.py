import numpy as np

import msjax as ms
from msjax import ops
from tests.ops.opinfo import OpInfo, Sample, Spelling, primitive, randn
from tests.ops.records.array.creation import made
from tests.ops.records.array.shapes import SCALAR, M


def asked(op, reference, *spellings):
    return made(op, reference, [Sample(M), Sample(SCALAR)], None, *spellings, differentiable=False, compiles=False)


RECORDS = [
    made(
        ops.cast,
        lambda x, dtype: np.trunc(x),
        [Sample(3 * M, ms.int32)],
        ms.int32,
        primitive(ops.Cast),
        differentiable=False,
    ),
    made(ops.scalar_to_tensor, np.array, [Sample(2.5)], ms.float32, primitive(ops.ScalarToTensor)),
    made(ops.scalar_to_array, np.array, [Sample(2)], ms.int32, primitive(ops.ScalarToArray)),
    made(ops.tuple_to_array, np.array, [Sample((1, 2))], ms.int32, primitive(ops.TupleToArray)),
    made(
        ops.scalar_cast,
        lambda x, dtype: int(x),
        [Sample(-2.7, ms.int32)],
        None,
        primitive(ops.ScalarCast),
        compiles=False,
    ),
    made(
        ops.deepcopy,
        np.copy,
        [Sample(M)],
        None,
        ops.identity,
        ops.move_to,
        primitive(ops.MoveTo),
        primitive(ops.Identity),
        primitive(ops.GpuConvertToDynamicShape),
        primitive(ops.ErrorOnDynamicShapeInput),
        Spelling(ops.IdentityN, lambda x: ops.IdentityN()([x])),
        Spelling(ops.SameTypeShape, lambda x: ops.SameTypeShape()(x, x + 1)),
    ),
    asked(primitive(ops.TensorToTuple), lambda x: tuple(x.ravel())),
    OpInfo(
        ops.cast,
        lambda x, dtype: np.trunc(x),
        [Sample(3 * randn(5), ms.int32)],
        spellings=[primitive(ops.Cast), ms.Tensor.astype],
        result=ms.int32,
        differentiable=False,
    ),
]
