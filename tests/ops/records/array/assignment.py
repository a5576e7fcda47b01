import numpy as np

from msjax import ops
from tests.ops.opinfo import REALS, OpInfo, Sample, State, primitive, randn


def record(function, cls, update):
    return OpInfo(
        function,
        lambda variable, value: [np.broadcast_to(update(variable, value), variable.shape)] * 2,
        [Sample(State(9 + randn(2, 3)), 3 + randn(2, 3, seed=1)), Sample(State(9 + randn(2)), 2)],
        dtypes=REALS,
        spellings=[primitive(cls)],
        differentiable=False,  # a Parameter is a leaf: see tests/transforms
    )


RECORDS = [
    record(ops.assign, ops.Assign, lambda variable, value: value),
    record(ops.assign_add, ops.AssignAdd, np.add),
    record(ops.assign_sub, ops.AssignSub, np.subtract),
]
