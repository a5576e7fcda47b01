import numpy as np
from scipy import linalg

from msjax import ops
from tests.ops.opinfo import OpInfo, Sample, method, primitive, randn
from tests.ops.records.linalg.norms import LOWER, SQUARE, TALL, record
from tests.ops.records.linalg.structured_matrices import SOLVED


def least_squares(matrix, rhs, ridge, fast=True):
    if fast and ridge:
        return np.linalg.solve(matrix.mT @ matrix + ridge * np.eye(matrix.shape[-1]), matrix.mT @ rhs)
    return np.linalg.lstsq(matrix, rhs)[0]


RECORDS = [
    record(
        ops.det,
        np.linalg.det,
        [Sample(SQUARE), Sample(np.ones((4, 4))), Sample(np.empty((0, 0)))],
        primitive(ops.MatrixDeterminant),
        method("det"),
        method("matrix_determinant"),
    ),
    record(primitive(ops.DetTriangle), lambda x: np.linalg.det(np.tril(x)), [Sample(LOWER)]),
    record(
        ops.slogdet,
        lambda x: tuple(np.linalg.slogdet(x)),
        [Sample(-SQUARE), Sample(np.ones((2, 2)))],
        primitive(ops.LogMatrixDeterminant),
        method("slogdet"),
        method("log_matrix_determinant"),
    ),
    record(
        ops.logdet,
        lambda x: np.log(np.linalg.det(x)),
        [Sample(SQUARE), Sample(-SQUARE), Sample(1e30 * LOWER)],
        method("logdet"),
    ),
    record(ops.inverse, np.linalg.inv, [Sample(SQUARE)], primitive(ops.MatrixInverse), method("inverse")),
    record(
        ops.pinv, lambda x, atol=None: linalg.pinv(x, atol=atol), [Sample(TALL), Sample(np.diag([4.0, 0.25]), atol=0.5)]
    ),
    record(
        ops.matrix_power,
        np.linalg.matrix_power,
        [Sample(SQUARE, n=3), Sample(SQUARE, n=-2), Sample(SQUARE, n=0)],
        primitive(ops.MatrixPower, "n"),
        method("matrix_power"),
    ),
    record(ops.matrix_exp, linalg.expm, [Sample(randn(3, 3))], primitive(ops.MatrixExp)),
    record(
        ops.matrix_solve,
        lambda a, b, adjoint=False: np.linalg.solve(a.mT if adjoint else a, b),
        [Sample(SQUARE, randn(2, 3, 2)), Sample(SQUARE, randn(3, 1), adjoint=True)],
        primitive(ops.MatrixSolve, "adjoint"),
    ),
    record(
        ops.solve_triangular,
        linalg.solve_triangular,
        [Sample(SQUARE[0], randn(3, 2)), Sample(SQUARE[0], randn(3), "T", True, True)],
    ),
    record(
        ops.lstsq,
        lambda a, b: np.linalg.lstsq(a, b)[0],
        [Sample(TALL, randn(4, 2)), Sample(TALL.T, randn(3, 2))],
        primitive(ops.Lstsq),
        method("lstsq"),
    ),
    OpInfo(
        primitive(ops.MatrixSolveLs, "fast"),
        least_squares,
        [
            Sample(randn(2, 4, 3), randn(2, 4, 2), np.array(0.5)),
            Sample(randn(2, 4), randn(2, 1), np.array(0.0)),
            Sample(randn(4, 2), randn(4, 1), np.array(4.0), fast=False),
        ],
        dtypes=SOLVED,
    ),
]
