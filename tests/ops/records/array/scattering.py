import numpy as np

import msjax as ms
from msjax import ops
from tests.ops.opinfo import Sample, Spelling, method, primitive, randn
from tests.ops.records.array.gathering import ALONG, into_elements, merged
from tests.ops.records.array.masking import MASK, PLACES, ROWS, in_place, put
from tests.ops.records.array.scatter_updates import into_places
from tests.ops.records.array.shapes import SCALAR, M, X, moved


def by_rows(cls):
    return Spelling(cls, lambda x, v, indices: cls(indices)(x, v))


RECORDS = [
    moved(
        ops.scatter_nd,
        lambda i, u, shape: into_places(np.zeros(shape), i, u, "add"),
        [Sample(PLACES, M, (2, 3, 4)), Sample(PLACES[:0], randn(0), (2, 2))],
        primitive(ops.ScatterNd),
    ),
    moved(
        primitive(ops.SparseToDense),
        lambda i, u, shape: into_places(np.zeros(shape), i, u, "update"),
        [Sample(PLACES[:2], randn(2), (2, 3))],
    ),
    moved(
        ops.tensor_scatter_elements,
        lambda x, i, u, axis, reduction: into_elements(x, axis, i, u, reduction.replace("none", "update")),
        [
            Sample(M, ALONG, np.array([[2.0, 0.0], [0.0, 3.0]]), axis=1, reduction="mul"),
            Sample(M, ALONG, randn(2, 2), axis=-1, reduction="add"),
            Sample(X[0].T, ALONG, randn(2, 2), axis=0, reduction="none"),
        ],
        primitive(ops.TensorScatterElements, "axis", "reduction"),
        Spelling(
            ops.ScatterAddWithAxis,
            lambda *a, axis, reduction: ops.ScatterAddWithAxis(axis)(*a),
            lambda *a, axis, reduction: reduction == "add",
        ),
    ),
    moved(
        ops.scatter,
        lambda *a: into_elements(*a, "update"),
        [Sample(M, 1, ALONG[:1], randn(2, 3)), Sample(M, -1, ALONG, 7)],
        method("scatter"),
        in_place("scatter_"),
    ),
    moved(
        method("scatter_add"),
        lambda *a: into_elements(*a, "add"),
        [Sample(M, 1, ALONG, randn(2, 2))],
        in_place("scatter_add_"),
    ),
    moved(
        ops.index_fill,
        lambda x, axis, i, value: put(x, np.s_[:, i], value),
        [Sample(M, -1, ROWS, SCALAR), Sample(M, 1, ROWS, 2)],
        primitive(ops.IndexFill),
        method("index_fill"),
        in_place("index_fill_"),
    ),
    moved(
        method("index_put"),
        lambda x, i, v, accumulate: (np.add.at(x, tuple(i), v), x)[1] if accumulate else put(x, tuple(i), v),
        [Sample(M, [ROWS, np.array([1])], randn(3), True), Sample(M, [MASK], SCALAR, False)],
        in_place("index_put_"),
        Spelling(ops.IndexPut, lambda x, i, v, a: ops.IndexPut(int(a))(x, v, i)),
    ),
    moved(
        in_place("put_"),
        lambda x, i, v: put(x.ravel(), i, v).reshape(x.shape),
        [Sample(M, np.array([7, -1]), randn(2))],
        compiles=False,
        differentiable=False,
    ),
    moved(
        in_place("index_copy_"),
        lambda x, dim, i, v: put(x, np.s_[:, i], v),
        [Sample(M, 1, ROWS[:2], randn(3, 2))],
        compiles=False,
        differentiable=False,
    ),
    moved(
        primitive(ops.DynamicStitch),
        lambda i, data: np.stack([data[1][1], 0 * data[0], data[0], data[1][0]]),
        [Sample([np.array(2), np.array([3, 0])], [randn(2), randn(2, 2)])],
        compiles=False,
    ),
    moved(
        ops.inplace_update,
        lambda x, v, i: put(x, list(i), v),
        [Sample(M, randn(2, 4), (2, 0))],
        by_rows(ops.InplaceUpdate),
        method("inplace_update"),
        Spelling(ops.InplaceUpdateV2, lambda x, v, i: ops.InplaceUpdateV2()(x, ms.Tensor(i), v)),
    ),
    moved(
        ops.inplace_add,
        lambda x, v, i: merged(x, i, v, "add"),
        [Sample(M, randn(2, 4), (2, 2))],
        by_rows(ops.InplaceAdd),
    ),
    moved(
        ops.inplace_sub, lambda x, v, i: merged(x, [i], v, "sub"), [Sample(M, randn(1, 4), 1)], by_rows(ops.InplaceSub)
    ),
]
