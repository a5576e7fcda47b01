import numpy as np

from msjax import ops
from tests.ops.opinfo import Sample, Spelling, method, primitive, randn
from tests.ops.records.array.masking import put
from tests.ops.records.array.shapes import M, X, moved

MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")
STRIDED = {
    (): np.s_[1:-9:-1, 0:3:2],
    ("begin_mask", "end_mask"): np.s_[:-9:-1, 0::2],
    ("ellipsis_mask", "shrink_axis_mask"): np.s_[..., 0],
    ("new_axis_mask",): np.s_[None, 0:3:2],
}
BOUNDS = (1, 0), (-9, 3), (-1, 2)


RECORDS = [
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
