import numpy as np

from msjax import ops
from tests.ops.opinfo import OpInfo, Sample, Spelling, method, primitive, randn
from tests.ops.windowed import pullbacks

RECORDS = [
    OpInfo(
        ops.dot,
        np.dot,
        [Sample(randn(2, 3), randn(2, 3, 4)), Sample(randn(3), randn(3, seed=1))],
        spellings=[method("dot")],
    ),
    OpInfo(
        ops.inner,
        np.inner,
        [Sample(randn(2, 3), randn(4, 3)), Sample(np.array(2.0), randn(3))],
        spellings=[method("inner")],
    ),
    OpInfo(
        ops.tensor_dot,
        np.tensordot,
        [Sample(randn(2, 3, 4), randn(4, 2, 2), ((0, -1), (1, 0))), Sample(randn(2, 3, 4), randn(3, 4), 2)],
    ),
    OpInfo(
        ops.batch_dot,
        lambda x, y, axes=None: np.array(
            [np.atleast_1d(np.tensordot(a, b, (0, 0)) if axes else a.dot(b)) for a, b in zip(x, y, strict=True)]
        ),
        [
            Sample(randn(2, 3, 4), randn(2, 4, 2)),
            Sample(randn(2, 3), randn(2, 3, seed=1)),
            Sample(randn(2, 3, 4), randn(2, 3), 1),
        ],
    ),
    OpInfo(
        ops.einsum,
        np.einsum,
        [
            Sample("...ij,kj->...ki", randn(2, 3, 4), randn(2, 4)),
            Sample("ii", randn(3, 3)),
            Sample(randn(2, 3), [0, 30], randn(3, 4), [30, 2], [2, 0]),
        ],
        spellings=[Spelling(ops.Einsum, lambda text, *x: ops.Einsum(text)(x), lambda text, *_: isinstance(text, str))],
    ),
    OpInfo(
        primitive(ops.EinsumGrad, "equation"),
        lambda inputs, dy, equation: pullbacks(np.matmul, inputs, dy),
        [Sample((randn(2, 3), randn(3, 4)), randn(2, 4), equation="ij,jk->ik")],
        differentiable=False,
    ),
]
