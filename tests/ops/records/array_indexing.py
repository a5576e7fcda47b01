"""Masking, gathering, scattering, slicing and segments."""

import operator

import numpy as np

import msjax as ms
from msjax import ops
from tests.ops.opinfo import SPECIAL, OpInfo, Sample, Spelling, State, method, primitive, randn, uniform
from tests.ops.records.array_shapes import EMPTY, SCALAR, M, V, X, moved

MASK = randn(3, 4, seed=1) > 0
ROWS, PLACES = np.array([2, 0, 2]), np.array([[1, 2], [0, 2], [1, 2]])
ALONG = np.array([[3, 0], [1, 1]])
NUMBERS = (ms.float32, ms.float16, ms.int32)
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


def into_rows(x, indices, updates, how):
    return merged(x, indices.ravel(), updates.reshape(indices.size, *x.shape[1:]), how)


def into_places(x, indices, updates, how):
    return merged(x, map(tuple, indices), updates, how)


def into_elements(x, axis, index, source, how):
    source = np.broadcast_to(source, index.shape) if np.ndim(source) == 0 else source
    own = list(np.ndindex(index.shape))
    return merged(x, [(*p[:axis], index[p], *p[axis:][1:]) for p in own], [source[p] for p in own], how)


def put(x, index, value):
    x[index] = value
    return x


def scatters(how, rows, places, copy):
    """The records of one way to merge: into rows and at coordinates in place, and into a copy."""
    nonzero = uniform(1, 3, 3, 4)
    options = {"dtypes": NUMBERS}
    special = [Sample(SPECIAL, np.array([[0], [3], [1]]), np.array([1.0, np.nan, 2.0]))]
    # A write to a Parameter is not differentiated, so the record of the copy checks the gradient.
    in_place = options | {"differentiable": False, "dtypes": (ms.float32,)}
    return [
        moved(
            rows[0], lambda *a: [into_rows(*a, how)] * 2, [Sample(State(9 * M), ROWS, nonzero)], *rows[1:], **in_place
        ),
        moved(
            places[0],
            lambda *a: [into_places(*a, how)] * 2,
            [Sample(State(9 * X), PLACES, nonzero)],
            *places[1:],
            **in_place,
        ),
        moved(
            copy[0], lambda *a: into_places(*a, how), [Sample(9 * X, PLACES, nonzero), *special], *copy[1:], **options
        ),
    ]


def segments(reduce, empty):
    def reference(x, ids, count=None):
        groups = [x[ids == i] for i in range(ids.max() + 1 if count is None else count)]
        return np.array([reduce(g, axis=0) if len(g) else np.full(g.shape[1:], empty) for g in groups])

    return reference


def unsorted(function, cls, reduce, empty, *more):
    samples = [Sample(X, np.array([[2, -1, 0], [2, 2, 0]]), 4), Sample(SPECIAL, np.array([0, 1, 2, 0, 1]), 3)]
    return moved(function, segments(reduce, empty), samples, primitive(cls), *more, dtypes=(ms.float32,))


def in_order(cls, reduce, empty):
    return moved(
        primitive(cls),
        segments(reduce, empty),
        [Sample(3 * M, np.array([0, 0, 2]))],
        compiles=False,
        dtypes=(ms.float32,),
    )


def gather(x, indices, axis, batch_dims=0):
    if batch_dims:
        return np.stack([gather(a, b, axis - 1, batch_dims - 1) for a, b in zip(x, indices, strict=True)])
    return np.take(x, indices, axis)


def gather_d_grad(x, index, grad, dim):
    return into_elements(np.zeros_like(x), dim, index, grad, "add")


def one_hot(indices, depth, on, off, axis=-1):
    return np.moveaxis(np.where(indices[..., None] == np.arange(depth), on, off), -1, axis)


def by_rows(cls):
    return Spelling(cls, lambda x, v, indices: cls(indices)(x, v))


def in_place(name):
    def call(x, *args, **kwargs):
        getattr(x, name)(*args, **kwargs)
        return x

    return Spelling(getattr(ms.Tensor, name), call)


MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")
STRIDED = {
    (): np.s_[1:-9:-1, 0:3:2],
    ("begin_mask", "end_mask"): np.s_[:-9:-1, 0::2],
    ("ellipsis_mask", "shrink_axis_mask"): np.s_[..., 0],
    ("new_axis_mask",): np.s_[None, 0:3:2],
}
BOUNDS = (1, 0), (-9, 3), (-1, 2)
LARGEST = np.finfo(np.float32).max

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
    *scatters(
        "update",
        [ops.scatter_update, primitive(ops.ScatterUpdate)],
        [primitive(ops.ScatterNdUpdate)],
        [primitive(ops.TensorScatterUpdate)],
    ),
    *scatters(
        "add",
        [ops.scatter_add, primitive(ops.ScatterAdd)],
        [ops.scatter_nd_add, primitive(ops.ScatterNdAdd)],
        [
            ops.tensor_scatter_add,
            primitive(ops.TensorScatterAdd),
            method("scatter_add"),
            primitive(ops.ScatterNonAliasingAdd),
        ],
    ),
    *scatters(
        "sub",
        [ops.scatter_sub, primitive(ops.ScatterSub)],
        [ops.scatter_nd_sub, primitive(ops.ScatterNdSub)],
        [ops.tensor_scatter_sub, primitive(ops.TensorScatterSub), method("scatter_sub")],
    ),
    *scatters(
        "mul",
        [ops.scatter_mul, primitive(ops.ScatterMul)],
        [ops.scatter_nd_mul, primitive(ops.ScatterNdMul)],
        [ops.tensor_scatter_mul, primitive(ops.TensorScatterMul), method("scatter_mul")],
    ),
    *scatters(
        "div",
        [ops.scatter_div, primitive(ops.ScatterDiv)],
        [ops.scatter_nd_div, primitive(ops.ScatterNdDiv)],
        [ops.tensor_scatter_div, primitive(ops.TensorScatterDiv), method("scatter_div")],
    ),
    *scatters(
        "max",
        [ops.scatter_max, primitive(ops.ScatterMax)],
        [ops.scatter_nd_max, primitive(ops.ScatterNdMax)],
        [ops.tensor_scatter_max, primitive(ops.TensorScatterMax), method("scatter_max")],
    ),
    *scatters(
        "min",
        [ops.scatter_min, primitive(ops.ScatterMin)],
        [ops.scatter_nd_min, primitive(ops.ScatterNdMin)],
        [ops.tensor_scatter_min, primitive(ops.TensorScatterMin), method("scatter_min")],
    ),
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
        ops.index_add,
        lambda x, i, y, axis: [into_rows(x.T, i, y.T, "add").T] * 2,
        [Sample(State(M), ROWS, randn(3, 3), axis=-1)],
        primitive(ops.IndexAdd, "axis"),
        ops.inplace_index_add,
        primitive(ops.InplaceIndexAdd, "axis"),
        method("index_add"),
        differentiable=False,
    ),
    moved(
        method("index_add"),
        lambda x, dim, i, y, alpha: into_rows(x, i, alpha * y, "add"),
        [Sample(M, 0, ROWS, 2 * M, alpha=3)],
        in_place("index_add_"),
    ),
    moved(
        method("itemset"),
        lambda x, i, value: put(
            x.ravel(), np.arange(12).reshape(3, 4)[i] if isinstance(i, tuple) else i, value
        ).reshape(3, 4),
        [Sample(M, (1, 2), 7), Sample(M, 5, 7)],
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
    unsorted(ops.unsorted_segment_sum, ops.UnsortedSegmentSum, np.sum, 0),
    unsorted(ops.unsorted_segment_prod, ops.UnsortedSegmentProd, np.prod, 1, method("unsorted_segment_prod")),
    unsorted(ops.unsorted_segment_max, ops.UnsortedSegmentMax, np.max, -LARGEST, method("unsorted_segment_max")),
    unsorted(ops.unsorted_segment_min, ops.UnsortedSegmentMin, np.min, LARGEST, method("unsorted_segment_min")),
    in_order(ops.SegmentSum, np.sum, 0),
    in_order(ops.SegmentProd, np.prod, 1),
    in_order(ops.SegmentMax, np.max, 0),
    in_order(ops.SegmentMin, np.min, 0),
    in_order(ops.SegmentMean, np.mean, 0),
    OpInfo(
        ops.sparse_segment_mean,
        lambda x, i, ids: segments(np.mean, 0)(x[i], ids),
        [Sample(M, ROWS, np.array([0, 0, 2]))],
        spellings=[primitive(ops.SparseSegmentMean)],
        compiles=False,
    ),
    moved(ops.slice, lambda x, begin, size: x[1:, 1:3], [Sample(M, (1, -3), (-1, 2))], primitive(ops.Slice)),
    moved(
        primitive(ops.SliceGrad),
        lambda dy, x, begin, size: put(0 * x, np.s_[1:, 1:3], dy),
        [Sample(randn(2, 2), M, (1, 1), (-1, 2))],
    ),
    moved(ops.narrow, lambda x, axis, start, length: x[:, 1:3], [Sample(M, -1, -3, 2)], method("narrow")),
    moved(
        method("select"),
        lambda x, dim, i: x.take(i, dim),
        [Sample(X, 1, -1)],
        Spelling(ops.SelectView, lambda x, dim, i: ops.SelectView()(x, i, dim)),
    ),
    moved(
        ops.strided_slice,
        lambda x, *bounds, **masks: x[STRIDED[tuple(masks)]],
        [Sample(X, *BOUNDS, **dict(zip(masks, (1, 2), strict=False))) for masks in STRIDED],
        primitive(ops.StridedSlice, *MASKS),
    ),
    moved(
        primitive(ops.StridedSliceGrad),
        lambda dy, shape, *bounds: put(np.zeros(shape), STRIDED[()], dy),
        [Sample(randn(2, 2), (3, 4), *BOUNDS)],
    ),
    moved(
        primitive(ops.TensorCopySlices), lambda x, v, *bounds: put(x, STRIDED[()], v), [Sample(M, randn(2, 2), *BOUNDS)]
    ),
    moved(
        ops.slice_scatter,
        lambda x, v, axis, *bounds: put(x, np.s_[:, slice(*bounds)], v),
        [Sample(M, randn(3, 2), -1, 1, None, 2)],
        method("slice_scatter"),
    ),
    moved(
        ops.select_scatter,
        lambda x, v, axis, i: put(x, np.s_[:, i], v),
        [Sample(M, randn(3), 1, -2)],
        method("select_scatter"),
    ),
]
