import numpy as np

from msjax.ops.array import inner_arrays as inner
from tests.ops.opinfo import OpInfo, Sample, primitive, randn

EYES = np.tile(np.eye(2, 3, dtype=np.int8), (2, 1, 1))


RECORDS = [
    OpInfo(
        primitive(inner.Range, "start", "limit", "delta"),
        lambda x, start, limit, delta: start + x * delta,
        [Sample(np.arange(4.0), start=1.0, limit=8.0, delta=2.0)],
    ),
    OpInfo(primitive(inner.MatrixDiag), lambda x, eye: np.diag(x), [Sample(randn(3), np.eye(3, dtype=np.int8))]),
    OpInfo(primitive(inner.MatrixDiagPart), lambda x, eye: x.diagonal(0, 1, 2), [Sample(randn(2, 2, 3), EYES)]),
    OpInfo(
        primitive(inner.MatrixSetDiag),
        lambda x, diagonal, eye: np.where(eye, diagonal[..., None], x),
        [Sample(randn(2, 2, 3), randn(2, 2), EYES)],
    ),
]
