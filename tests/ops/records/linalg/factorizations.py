import numpy as np
from scipy import linalg

import msjax as ms
from msjax import ops
from tests.ops.opinfo import Sample, Spelling, method, primitive, randn
from tests.ops.records.linalg.norms import DEFINITE, LOWER, SQUARE, TALL, record

LU, SWAPS = linalg.lu_factor(SQUARE[0][[1, 2, 0]])
(PACKED, TAU), _ = linalg.qr(TALL, mode="raw")


def permutation(pivots):
    p = np.eye(len(pivots))
    for i, j in enumerate(pivots - 1):
        p[:, [i, j]] = p[:, [j, i]]
    return p


def reflections(packed, tau):
    q = np.eye(len(packed))
    for vector, scale in zip((np.tril(packed, -1) + np.eye(*packed.shape)).T, tau, strict=True):
        q = q - scale * np.outer(q @ vector, vector)
    return q


def ormqr(packed, tau, other, left=True, transpose=False):
    q = reflections(packed, tau).T if transpose else reflections(packed, tau)
    return q @ other if left else other @ q


def recomposed(operator, svd):
    """The signs of singular vectors are free, so compare the values and the product."""

    def call(x):
        s, u, v = svd(x)
        return s, ops.matmul(u * s, v.T)

    return Spelling(operator, call)


def eigenpairs(operator, eig):
    """The order and phase of eigenvectors are free, so compare the matrix that they rebuild."""

    def call(x):
        values, vectors = eig(x)
        return ops.real(ops.matmul(vectors * values, ops.inverse(vectors)))

    return Spelling(operator, call)


def sorted_values(function):
    return Spelling(function, lambda x: ops.sort(ops.real(function(x)))[0])


RECORDS = [
    record(
        ops.cholesky,
        lambda x, upper=False: linalg.cholesky(x, not upper),
        [Sample(DEFINITE), Sample(np.triu(DEFINITE), upper=True)],
        primitive(ops.Cholesky, "upper"),
        method("cholesky"),
        differentiable=False,
    ),
    record(
        ops.cholesky_solve,
        lambda b, c, upper=False: linalg.cho_solve((c, not upper), b),
        [Sample(randn(3, 2), LOWER), Sample(randn(3, 2), LOWER.T, upper=True)],
        primitive(ops.CholeskySolve, "upper"),
        method("cholesky_solve"),
    ),
    record(
        ops.cholesky_inverse,
        lambda c: linalg.cho_solve((c, True), np.eye(3)),
        [Sample(LOWER)],
        primitive(ops.CholeskyInverse),
        method("cholesky_inverse"),
    ),
    record(
        ops.lu_solve,
        lambda b, lu, pivots: linalg.lu_solve((lu, pivots - 1), b),
        [Sample(randn(3, 2), LU, SWAPS + 1)],
        primitive(ops.LuSolve),
        method("lu_solve"),
    ),
    record(
        ops.lu_unpack,
        lambda lu, pivots: (permutation(pivots), np.tril(lu, -1) + np.eye(3), np.triu(lu)),
        [Sample(LU, SWAPS + 1)],
        primitive(ops.LuUnpack),
    ),
    record(ops.qr, lambda x: tuple(np.linalg.qr(x)), [Sample(TALL)], primitive(ops.Qr), method("qr")),
    record(
        ops.geqrf,
        lambda x: linalg.qr(x, mode="raw")[0],
        [Sample(TALL)],
        primitive(ops.Geqrf),
        method("geqrf"),
        differentiable=False,
    ),
    record(
        ops.orgqr,
        lambda packed, tau: reflections(packed, tau)[:, :3],
        [Sample(PACKED, TAU)],
        primitive(ops.Orgqr),
        method("orgqr"),
    ),
    record(
        ops.ormqr,
        ormqr,
        [
            Sample(PACKED, TAU, randn(4, 2)),
            Sample(PACKED, TAU, randn(2, 4), left=False, transpose=True),
            Sample(PACKED, TAU, randn(2, 4), left=False),
        ],
        primitive(ops.Ormqr, "left", "transpose"),
        method("ormqr"),
    ),
    record(
        recomposed(ops.svd, ops.svd),
        lambda x: (linalg.svdvals(x), x),
        [Sample(TALL), Sample(TALL.T)],
        recomposed(ops.Svd, ops.Svd()),
        recomposed(ms.Tensor.svd, ms.Tensor.svd),
    ),
    record(
        eigenpairs(ops.eig, ops.eig),
        lambda x: x,
        [Sample(randn(3, 3))],
        eigenpairs(ops.Eig, ops.Eig(True)),
        differentiable=False,
    ),
    record(
        sorted_values(ops.eigvals),
        lambda x: np.sort(np.linalg.eigvals(x).real),
        [Sample(DEFINITE)],
        sorted_values(ms.Tensor.eigvals),
    ),
]
