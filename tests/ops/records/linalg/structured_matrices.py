import numpy as np
from scipy import linalg

import msjax as ms
from msjax import ops
from tests.ops.opinfo import REALS, OpInfo, Sample, primitive, randn

SOLVED = (ms.float32, ms.float64)
SQUARES = randn(2, 3, 3) + 4 * np.eye(3)


def tridiagonal(above, main, below, rhs):
    size = rhs.shape[-2]
    return (above.mT * np.eye(size, k=1) + main.mT * np.eye(size) + below.mT * np.eye(size, k=-1)) @ rhs


def triangular_solve(matrix, rhs, lower=True, adjoint=False):
    triangle = np.tril(matrix) if lower else np.triu(matrix)
    return np.linalg.solve(triangle.mT if adjoint else triangle, rhs)


RECORDS = [
    OpInfo(
        ops.block_diag,
        linalg.block_diag,
        [Sample(3 * randn(2, 3), 3 * randn(2), np.array(7.0)), Sample(randn(2, 0), randn(1, 2))],
        dtypes=REALS,
    ),
    OpInfo(
        primitive(ops.TridiagonalMatMul),
        tridiagonal,
        [
            Sample(*(randn(2, 1, 4, seed=seed) for seed in range(3)), randn(2, 4, 3)),
            Sample(*(randn(1, 1, seed=seed) for seed in range(3)), randn(1, 2)),
        ],
    ),
    OpInfo(
        primitive(ops.MatrixTriangularSolve, "lower", "adjoint"),
        triangular_solve,
        [Sample(SQUARES, randn(2, 3, 2)), Sample(SQUARES, randn(3, 3), lower=False, adjoint=True)],
        dtypes=SOLVED,
    ),
]
