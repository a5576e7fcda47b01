import numpy as np

import msjax as ms
from msjax import ops
from tests.ops.opinfo import SPECIAL, Sample, Spelling, method, primitive, randn
from tests.ops.records.array.shapes import M, V, X, moved
from tests.ops.records.reductions.sorting import counted

COUNTED = np.array([1, 4, 1, 0])
SORTED = np.array([[1.0, 3.0, 3.0, 7.0], [0.0, 2.0, 4.0, 6.0]])
SOUGHT = np.array([[3.0, 9.0, 0.0], [4.0, 5.0, -1.0]])


def searchsorted(sequence, values, right=False, sorter=None):
    side = "right" if right else "left"
    if sequence.ndim == 1:
        return np.searchsorted(sequence, values, side, sorter)
    return np.stack([np.searchsorted(a, b, side) for a, b in zip(sequence, values, strict=True)])


RECORDS = [
    counted(
        ops.searchsorted,
        searchsorted,
        [
            Sample(SORTED, SOUGHT),
            Sample(SORTED[0], SOUGHT, right=True),
            Sample(V, np.append(SPECIAL, V[1]), sorter=np.argsort(V)),
        ],
        ms.int64,
        primitive(ops.SearchSorted, "right"),
    ),
    counted(method("searchsorted"), np.searchsorted, [Sample(SORTED[0], 3, "right")], ms.int32),
    counted(primitive(ops.LowerBound), searchsorted, [Sample(SORTED, SOUGHT)], ms.int32),
    counted(primitive(ops.UpperBound), lambda a, b: searchsorted(a, b, True), [Sample(SORTED, SOUGHT)], ms.int32),
    counted(
        ops.bucketize,
        lambda x, boundaries, right=False: np.digitize(x, boundaries, not right),
        [Sample(SOUGHT, [0.0, 3.5, 4.0]), Sample(SOUGHT, [0.0, 3.5, 4.0], right=True)],
        ms.int32,
        Spelling(ops.Bucketize, lambda x, edges, right: ops.Bucketize(edges)(x), lambda x, edges, right=False: right),
    ),
    moved(
        ops.bincount,
        np.bincount,
        [Sample(COUNTED, randn(4)), Sample(COUNTED, None, 7), Sample(COUNTED[:0], None, 2)],
        method("bincount"),
        dtypes=(ms.float32,),
        compiles=False,
    ),
    moved(
        primitive(ops.Bincount),
        lambda x, size, w: np.bincount(x, w if w.size else None)[:size],
        [Sample(COUNTED, 3, 3 * randn(4)), Sample(COUNTED, 3, randn(0))],
    ),
    counted(
        ops.histc,
        lambda x, bins, min=0, max=0: np.histogram(x, bins, (min, max) if min < max else None)[0],
        [Sample(3 * X, bins=4, min=-2.0, max=2.0), Sample(M, bins=5), Sample(SPECIAL, bins=3, min=0, max=1.5)],
        None,
        primitive(ops.Histogram, "bins", "min", "max"),
        method("histc"),
    ),
    counted(
        primitive(ops.HistogramFixedWidth, "nbins"),
        lambda x, ends, nbins: np.histogram(x.clip(*ends), nbins, ends)[0],
        [Sample(3 * X, np.array([-2.0, 2.0]), nbins=4)],
        ms.int32,
    ),
]
