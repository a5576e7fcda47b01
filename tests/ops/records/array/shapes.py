import numpy as np

import msjax as ms
from msjax import ops
from tests.ops.opinfo import OpInfo, Sample, Spelling, method, primitive, randn

X, M, V = randn(2, 3, 4), randn(3, 4), randn(5)
SCALAR, EMPTY = np.array(1.5), np.empty((0, 3))
Z = randn(2, 3) + 1j * randn(2, 3, seed=1)


def moved(op, reference, samples, *spellings, **options):
    """A record of an operator that does no arithmetic, so that one float and one integer dtype are enough."""
    return OpInfo(op, reference, samples, spellings=list(spellings), **{"dtypes": (ms.float32, ms.int32)} | options)


def prop(name):
    return Spelling(getattr(ms.Tensor, name).fget, lambda x: getattr(x, name))


def flatten(x, order="C", start_dim=1, end_dim=-1):
    x = x.T if order == "F" else x
    return x.reshape(*x.shape[:start_dim], -1, *x.shape[end_dim % x.ndim + 1 :]) if x.ndim > 1 else x.ravel()


RECORDS = [
    moved(
        ops.reshape,
        np.reshape,
        [Sample(X, (4, -1)), Sample(SCALAR, (1, 1)), Sample(EMPTY, (3, 0))],
        primitive(ops.Reshape),
        primitive(ops.FlattenGrad),
        method("reshape"),
        method("view"),
    ),
    moved(ops.view_as, lambda x, y: x.reshape(y.shape), [Sample(M, randn(6, 2))], method("view_as")),
    moved(ops.ravel, np.ravel, [Sample(X), Sample(SCALAR)], method("ravel"), method("flatten")),
    moved(
        ops.flatten,
        flatten,
        [Sample(X), Sample(X, "F", start_dim=0, end_dim=-2), Sample(V)],
        primitive(ops.Flatten, when=lambda x, *order, **axes: x.ndim > 1 and not order),
    ),
    moved(
        method("resize"),
        lambda x, shape: np.append(x, np.zeros(9))[: np.prod(shape)].reshape(shape),
        [Sample(M, (3, 5)), Sample(M, (2,))],
    ),
    moved(
        ops.squeeze,
        np.squeeze,
        [Sample(randn(1, 3, 1), axis=-1), Sample(randn(1, 3, 1)), Sample(SCALAR)],
        primitive(ops.Squeeze, "axis"),
        method("squeeze"),
    ),
    moved(
        ops.expand_dims,
        np.expand_dims,
        [Sample(M, -2), Sample(SCALAR, 0)],
        ops.unsqueeze,
        primitive(ops.ExpandDims),
        method("unsqueeze"),
        method("expand_dims"),
    ),
    moved(ops.atleast_1d, np.atleast_1d, [Sample(SCALAR)]),
    moved(ops.atleast_2d, lambda xs: np.atleast_2d(*xs), [Sample([SCALAR, V, X])]),
    moved(ops.atleast_3d, lambda xs: np.atleast_3d(*xs), [Sample([SCALAR, V, M])]),
    moved(
        ops.transpose,
        np.transpose,
        [Sample(X, (2, 0, -2)), Sample(SCALAR, ())],
        ops.permute,
        primitive(ops.Transpose),
        method("permute"),
        method("transpose"),
    ),
    moved(
        ops.swapaxes,
        np.swapaxes,
        [Sample(X, 0, -1)],
        ops.swapdims,
        primitive(ops.TransposeExtView),
        method("swapaxes"),
        method("swapdims"),
        method("transpose"),
    ),
    moved(ops.moveaxis, np.moveaxis, [Sample(X, (0, 1), (-1, 0)), Sample(X, 2, 0)], method("moveaxis")),
    moved(ops.t, np.transpose, [Sample(M), Sample(V), Sample(SCALAR)], method("t"), prop("T")),
    moved(prop("mT"), lambda x: x.mT, [Sample(X)]),
    moved(
        ops.adjoint,
        lambda x: x.conj().T,
        [Sample(Z)],
        method("adjoint"),
        prop("H"),
        prop("mH"),
        Spelling(ops.ConjugateTranspose, lambda x: ops.ConjugateTranspose()(x, (1, 0))),
        dtypes=(ms.complex64,),
    ),
    moved(
        ops.broadcast_to,
        lambda x, shape: np.broadcast_to(x, [3 if n == -1 else n for n in shape]),
        [Sample(randn(3, 1), shape=(2, -1, 4)), Sample(SCALAR, shape=(0, 2))],
        primitive(ops.BroadcastTo, "shape"),
        primitive(ops.DynamicBroadcastTo),
        method("broadcast_to"),
    ),
    moved(ops.expand, np.broadcast_to, [Sample(V, (2, 5))], method("expand")),
    moved(ops.expand_as, lambda x, y: x + 0 * y, [Sample(randn(3, 1), M)], method("expand_as")),
    moved(
        primitive(ops.DynamicBroadcastGradientArgs),
        lambda a, b: (np.array([1]), np.array([0, 2])),
        [Sample((4, 1, 3), (2, 1))],
        result=ms.int64,
    ),
]
