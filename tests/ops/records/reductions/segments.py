import numpy as np

import msjax as ms
from msjax import ops
from tests.ops.opinfo import SPECIAL, OpInfo, Sample, method, primitive
from tests.ops.records.array.masking import ROWS
from tests.ops.records.array.shapes import M, X, moved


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


LARGEST = np.finfo(np.float32).max


RECORDS = [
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
]
