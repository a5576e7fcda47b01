import numpy as np
from scipy.spatial import distance

import msjax as ms
from msjax import ops
from tests.ops.opinfo import OpInfo, Sample, method, primitive, randn
from tests.ops.records.linalg.structured_matrices import SOLVED

WIDE = (ms.float32, ms.float64)
SQUARE, TALL = randn(2, 3, 3) + 4 * np.eye(3), randn(4, 3)
DEFINITE = TALL.T @ TALL + np.eye(3)
LOWER = np.linalg.cholesky(DEFINITE)


def norm(x, ord=None, dim=None, keepdim=False):
    return np.linalg.norm(x, ord, dim, keepdim)


def cdist(x1, x2, p=2.0):
    return np.linalg.norm(x1[..., None, :] - x2[..., None, :, :], p, -1)


def cdist_grad(dy, x1, x2, distances, p):
    steps = 1e-6 * np.eye(x1.shape[1])
    return np.stack([(dy * (cdist(x1 + h, x2, p) - cdist(x1 - h, x2, p))).sum(1) / 2e-6 for h in steps], 1)


def record(op, reference, samples, *spellings, **options):
    return OpInfo(op, reference, samples, WIDE, list(spellings), **options)


RECORDS = [
    OpInfo(
        ops.norm,
        norm,
        [
            Sample(randn(2, 3, 4)),
            Sample(TALL, 1),
            Sample(TALL, 3, -1, True),
            Sample(TALL, "nuc"),
            Sample(np.array([1e30, 1e30]), dtypes=WIDE),
            Sample(np.zeros(2), grad=[0, 0]),
        ],
        spellings=[method("norm")],
    ),
    OpInfo(
        ops.vector_norm,
        lambda x, ord=2, axis=None: np.linalg.vector_norm(x, ord=ord, axis=axis),
        [Sample(SQUARE, 3, (0, -1)), Sample(np.array([1, np.nan]), np.inf), Sample(np.empty((0, 2)), 2, 0)],
    ),
    record(ops.matrix_norm, norm, [Sample(SQUARE, 2, (1, 2)), Sample(SQUARE, -np.inf, (2, 0), True), Sample(TALL, -2)]),
    record(ops.cond, np.linalg.cond, [Sample(SQUARE), Sample(SQUARE, "fro"), Sample(np.zeros((2, 2)), 1)]),
    OpInfo(ops.dist, lambda x, y, p=2: norm((x - y).ravel(), p), [Sample(TALL, randn(3)), Sample(TALL, randn(3), 1)]),
    OpInfo(
        ops.cdist,
        cdist,
        [Sample(SQUARE, randn(2, 4, 3)), Sample(TALL, TALL, p=np.inf), Sample(TALL, TALL, p=0.0)],
        spellings=[primitive(ops.Cdist, "p")],
    ),
    record(
        primitive(ops.CdistGrad, "p"),
        cdist_grad,
        [Sample(randn(4, 3, seed=1), TALL, LOWER, cdist(TALL, LOWER, p), p=p) for p in (3.0, 1.0)],
        differentiable=False,
    ),
    OpInfo(
        ops.pdist,
        lambda x, p=2.0: distance.pdist(x, "minkowski", p=p),
        [Sample(TALL), Sample(TALL, p=1.0)],
        spellings=[primitive(ops.Pdist, "p")],
    ),
    OpInfo(
        primitive(ops.NuclearNorm, "dim", "keepdim"),
        lambda x, dim=None, keepdim=False: np.linalg.norm(x, "nuc", dim and tuple(dim), keepdim),
        [Sample(randn(3, 2)), Sample(randn(3, 2, 4), dim=[2, 0], keepdim=True)],
        dtypes=SOLVED,
    ),
]
