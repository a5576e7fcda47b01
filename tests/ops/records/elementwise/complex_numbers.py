import numpy as np

import msjax as ms
from msjax import ops
from tests.ops.opinfo import COMPLEX, OpInfo, Sample, randn
from tests.ops.pointwise import binary, forms

Z = [Sample(randn(2, 3) + 1j * randn(2, 3, seed=1))]
PART = {ms.complex64: ms.float32, ms.complex128: ms.float64}.get
WHOLE = {
    "dtypes": (ms.float32, ms.float64),
    "result": {ms.float32: ms.complex64, ms.float64: ms.complex128}.get,
    "edges": None,
    "differentiable": False,
}


RECORDS = [
    binary(ops.Complex, lambda x, y: x + 1j * y, **WHOLE),
    binary(ops.polar, lambda r, angle: r * np.exp(1j * angle), ops.Polar, **WHOLE),
    OpInfo(ops.real, np.real, Z, COMPLEX, forms(ops.Real, "real"), PART),
    OpInfo(ops.imag, np.imag, Z, COMPLEX, forms(ops.Imag, "imag"), PART),
    OpInfo(ops.conj, np.conj, Z, COMPLEX, forms(ops.Conj, "conj")),
    OpInfo(ops.angle, np.angle, Z, COMPLEX, forms(ops.Angle, "angle"), PART),
    OpInfo(ops.view_as_real, lambda z: z.view(float).reshape(*z.shape, 2), Z, COMPLEX, result=PART),
]
