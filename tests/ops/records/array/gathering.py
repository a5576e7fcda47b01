import operator

import numpy as np

from msjax import ops
from tests.ops.opinfo import Sample, Spelling, method, primitive, randn
from tests.ops.records.array.masking import PLACES, ROWS
from tests.ops.records.array.shapes import SCALAR, M, X, moved

ALONG = np.array([[3, 0], [1, 1]])
MERGES = {
    "update": lambda old, new: new,
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "max": np.maximum,
    "min": np.minimum,
}


def merged(x, places, updates, how):
    for place, update in zip(places, updates, strict=True):
        x[place] = MERGES[how](x[place], update)
    return x


def into_elements(x, axis, index, source, how):
    source = np.broadcast_to(source, index.shape) if np.ndim(source) == 0 else source
    own = list(np.ndindex(index.shape))
    return merged(x, [(*p[:axis], index[p], *p[axis:][1:]) for p in own], [source[p] for p in own], how)


def gather(x, indices, axis, batch_dims=0):
    if batch_dims:
        return np.stack([gather(a, b, axis - 1, batch_dims - 1) for a, b in zip(x, indices, strict=True)])
    return np.take(x, indices, axis)


def gather_d_grad(x, index, grad, dim):
    return into_elements(np.zeros_like(x), dim, index, grad, "add")


RECORDS = [
    moved(
        ops.gather,
        gather,
        [Sample(X, PLACES, -1), Sample(X, ALONG, 2, batch_dims=1), Sample(M, np.array(1), 0), Sample(M, ROWS[:0], 1)],
        primitive(ops.Gather, "batch_dims"),
        primitive(ops.SparseGatherV2, "batch_dims"),
        method("gather"),
    ),
    moved(ops.index_select, lambda x, axis, index: x.take(index, axis), [Sample(M, -1, ROWS)], method("index_select")),
    moved(ops.take, np.take, [Sample(M, PLACES)], method("take")),
    moved(
        method("take"),
        np.ndarray.take,
        [Sample(M, np.array([9, -6]), 1, mode="wrap"), Sample(M, np.array([9, 1]), 0, mode="clip")],
    ),
    moved(
        method("choose"),
        lambda i, choices, mode: np.choose(i, choices, mode=mode),
        [Sample(np.array([2, -1, 5, 0]), M, "wrap"), Sample(np.array([2, -1, 5, 0]), [M, SCALAR], "clip")],
    ),
    moved(
        ops.gather_d,
        lambda x, dim, index: np.take_along_axis(x[:2], index, dim),
        [Sample(M, -1, ALONG)],
        ops.gather_elements,
        primitive(ops.GatherD),
        method("gather"),
        method("gather_elements"),
    ),
    moved(
        primitive(ops.GatherDGradV2, "dim"),
        gather_d_grad,
        [Sample(M, ALONG, 3 * randn(2, 2), dim=1)],
        Spelling(ops.GatherDGrad, lambda x, *rest, dim: ops.GatherDGrad(dim, x.shape)(*rest)),
    ),
    moved(
        ops.gather_nd,
        lambda x, indices: x[tuple(indices.T)],
        [Sample(X, PLACES), Sample(M, np.array([1, 2]))],
        primitive(ops.GatherNd),
        method("gather_nd"),
    ),
    moved(
        primitive(ops.EmbeddingLookup),
        lambda x, i, offset: np.stack([x[1], 0 * x[0], 0 * x[0]]),
        [Sample(M, np.array([5, 3, 7]), 4)],
    ),
    moved(ops.embedding, lambda i, weight: weight[i], [Sample(PLACES, M)]),
]
