import numpy as np

from msjax import ops
from tests.ops.opinfo import REALS, OpInfo, Sample, primitive
from tests.ops.pointwise import binary
from tests.ops.records.elementwise.comparison import A, B, C, D

TIE = Sample(np.array([[3.0], [1]]), np.array([3.0]), grad=[[0.5], [0]])


def extreme_grad(wins):
    return lambda x, y, dout: (dout * wins(x, y), (dout * wins(y, x)).sum(0))


def extreme_grad_grad(wins):
    return lambda x, y, dx, dy: (0 * x, 0 * y, np.where(wins(x, y), dx, dy))


RECORDS = [
    binary(ops.maximum, np.maximum, ops.Maximum, "maximum", more=[TIE], dtypes=REALS),
    binary(ops.minimum, np.minimum, ops.Minimum, "minimum", dtypes=REALS),
    binary(ops.fmax, np.fmax, ops.Fmax, "fmax"),
    binary(ops.fmin, np.fmin, ops.Fmin, "fmin"),
    OpInfo(primitive(ops.MaximumGrad), extreme_grad(np.greater), [Sample(A, B[0], C)]),
    OpInfo(primitive(ops.MinimumGrad), extreme_grad(np.less), [Sample(A, B[0], C)]),
    OpInfo(primitive(ops.MaximumGradGrad), extreme_grad_grad(np.greater), [Sample(A, B[0], C, D[0])]),
    OpInfo(primitive(ops.MinimumGradGrad), extreme_grad_grad(np.less), [Sample(A, B[0], C, D[0])]),
]
