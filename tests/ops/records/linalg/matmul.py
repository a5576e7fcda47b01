import numpy as np

import msjax as ms
from msjax import ops
from tests.ops.opinfo import FLOATS, REALS, OpInfo, Sample, Spelling, method, primitive, randn, uniform


def of_ranks(*ranks):
    return lambda x, y: (x.ndim, y.ndim) == ranks


def scaled(name, product, *shapes):
    """Positive operands, since half precision rounds the product before the sum."""
    arrays = [uniform(1, 3, *shape) for shape in shapes]
    return OpInfo(
        getattr(ops, name),
        lambda x, a, b, beta=1, alpha=1: (beta * x if beta else 0) + alpha * product(a, b),
        [Sample(*arrays, beta=2, alpha=3), Sample(arrays[0] * np.nan, *arrays[1:], beta=0)],
        dtypes=REALS,
        spellings=[method(name)],
    )


RECORDS = [
    OpInfo(
        ops.ger,
        np.outer,
        [Sample(3 * randn(3), 3 * randn(4)), Sample(np.empty(0), randn(2))],
        dtypes=REALS,
        spellings=[primitive(ops.Ger), method("ger"), method("outer")],
    ),
    OpInfo(
        ops.matmul,
        np.matmul,
        [
            Sample(3 * randn(2, 1, 3, 4), 3 * randn(2, 4, 2)),
            Sample(randn(2, 3), randn(3)),
            Sample(randn(3), randn(3)),
            Sample(randn(2, 0), randn(0, 3)),
        ],
        dtypes=(*REALS, ms.complex64),
        spellings=[
            method("matmul"),
            Spelling(ops.mv, ops.mv, of_ranks(2, 1)),
            Spelling(ops.mm, ops.mm, of_ranks(2, 2)),
            method("mm", of_ranks(2, 2)),
            Spelling(ops.bmm, ops.bmm, of_ranks(4, 3)),
            method("bmm", of_ranks(4, 3)),
        ],
    ),
    OpInfo(
        primitive(ops.BatchMatMul, "transpose_a", "transpose_b"),
        lambda x, y, transpose_a=False, transpose_b=False: (x.mT if transpose_a else x) @ (y.mT if transpose_b else y),
        [Sample(randn(2, 4, 3), randn(2, 4, 2), transpose_a=True), Sample(randn(2, 3), randn(4, 3), transpose_b=True)],
        spellings=[primitive(ops.MatMul, "transpose_b", when=lambda x, y, **_: x.ndim == 2)],
    ),
    OpInfo(
        ops.dense,
        lambda x, w, b=0: x @ w.T + b,
        [Sample(randn(2, 2, 3), randn(4, 3), randn(4)), Sample(randn(3), randn(3, seed=1))],
        spellings=[primitive(ops.Dense)],
    ),
    OpInfo(
        ops.bidense,
        lambda x, y, w, b: np.einsum("ni,oij,nj->no", x, w, y) + b,
        [Sample(randn(2, 3), randn(2, 4), randn(5, 3, 4), randn(5))],
    ),
    OpInfo(
        ops.bias_add,
        lambda x, b: x + b[:, None],
        [Sample(randn(2, 3, 4), randn(3))],
        spellings=[primitive(ops.BiasAdd)],
    ),
    OpInfo(
        primitive(ops.BiasAddGrad, "data_format"),
        lambda dy, data_format="NCHW": dy.sum((0, 2, 3) if data_format == "NCHW" else (0, 1, 2)),
        [Sample(randn(2, 3, 2, 4)), Sample(randn(2, 3, 2, 4), data_format="NHWC")],
    ),
    OpInfo(ops.kron, np.kron, [Sample(randn(2, 3), randn(2)), Sample(np.array(2.0), randn(2))]),
    OpInfo(
        ops.cross,
        lambda x, y, dim=0: np.cross(x, y, axis=dim),
        [Sample(randn(3, 3), randn(3, 3, seed=1)), Sample(randn(2, 3), randn(1, 3), dim=-1)],
        spellings=[primitive(ops.Cross, "dim"), method("cross")],
    ),
    OpInfo(
        ops.vecdot,
        np.vecdot,
        [
            Sample(randn(2, 3), randn(3)),
            Sample(randn(2, 3) * (1 + 2j), randn(2, 3) + 1j, axis=0, dtypes=[ms.complex64]),
        ],
        dtypes=(*FLOATS, ms.complex64),
    ),
    scaled("addmm", np.matmul, (4,), (2, 3), (3, 4)),
    scaled("addmv", np.matmul, (2,), (2, 3), (3,)),
    scaled("addr", np.outer, (2, 3), (2,), (3,)),
    scaled("addbmm", lambda a, b: (a @ b).sum(0), (2, 4), (2, 2, 3), (2, 3, 4)),
    scaled("baddbmm", np.matmul, (2, 4), (2, 2, 3), (2, 3, 4)),
]
