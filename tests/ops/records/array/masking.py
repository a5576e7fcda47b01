import operator

import numpy as np

import msjax as ms
from msjax import ops
from tests.ops.opinfo import Sample, Spelling, method, primitive, randn
from tests.ops.records.array.shapes import EMPTY, SCALAR, M, V, moved

MASK = randn(3, 4, seed=1) > 0
ROWS, PLACES = np.array([2, 0, 2]), np.array([[1, 2], [0, 2], [1, 2]])


def put(x, index, value):
    x[index] = value
    return x


def one_hot(indices, depth, on, off, axis=-1):
    return np.moveaxis(np.where(indices[..., None] == np.arange(depth), on, off), -1, axis)


def in_place(name):
    def call(x, *args, **kwargs):
        getattr(x, name)(*args, **kwargs)
        return x

    return Spelling(getattr(ms.Tensor, name), call)


RECORDS = [
    moved(
        ops.select,
        np.where,
        [Sample(MASK, M, randn(4)), Sample(MASK, M, 2), Sample(np.array(True), SCALAR, EMPTY)],
        primitive(ops.Select),
        Spelling(ms.Tensor.where, lambda c, x, y: x.where(c, y)),
        Spelling(ms.Tensor.select, lambda c, x, y: x.select(c, y)),
    ),
    moved(
        ops.masked_fill,
        lambda x, mask, value: np.where(mask, value, x),
        [Sample(M, MASK[0], SCALAR), Sample(M, MASK, -np.inf)],
        primitive(ops.MaskedFill),
        method("masked_fill"),
        in_place("masked_fill_"),
    ),
    moved(
        ops.masked_select,
        lambda x, mask: operator.getitem(*np.broadcast_arrays(x, mask)),
        [Sample(randn(3, 1), MASK), Sample(V, np.array(False))],
        primitive(ops.MaskedSelect),
        method("masked_select"),
        compiles=False,
    ),
    moved(
        primitive(ops.MaskedSelectGrad),
        lambda x, mask, dy: put(0 * x, mask, dy),
        [Sample(M, MASK, randn(MASK.sum()))],
        compiles=False,
    ),
    moved(
        primitive(ops.MaskedScatter),
        lambda x, mask, source: put(x, mask, source.ravel()[: mask.sum()]),
        [Sample(M, MASK, randn(2, 6))],
        method("masked_scatter"),
        in_place("masked_scatter_"),
    ),
    moved(
        ops.one_hot,
        one_hot,
        [Sample(PLACES, 2, SCALAR, np.array(-1.0), axis=1), Sample(np.array(1), 3, 1.0, 0.0)],
        primitive(ops.OneHot, "axis"),
    ),
    moved(
        ops.sequence_mask,
        lambda x, n=2: np.arange(n) < x[..., None],
        [Sample(PLACES, 3), Sample(ROWS)],
        dtypes=(ms.int64,),
        result=ms.bool_,
    ),
]
