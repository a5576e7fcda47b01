import numpy as np

import msjax as ms
from msjax import ops
from tests.ops.opinfo import Sample, primitive
from tests.ops.records.array.cast import asked
from tests.ops.records.array.creation import made
from tests.ops.records.array.shapes import M

RECORDS = [
    asked(ops.shape, np.shape, primitive(ops.Shape)),
    asked(ops.rank, np.ndim, primitive(ops.Rank)),
    asked(ops.size, np.size, ops.numel, primitive(ops.Size)),
    made(
        ops.dyn_shape,
        lambda x: np.array(x.shape),
        [Sample(M)],
        ms.int64,
        primitive(ops.TensorShape),
        primitive(ops.DynamicShape),
        differentiable=False,
    ),
]
