import numpy as np

import msjax as ms
from msjax import ops
from tests.ops.opinfo import FLOATS, OpInfo, Sample, primitive, randn

LABELS, PREDICTIONS = np.array([0, 1, 1, 2, 1]), np.array([1, 2, 2, 2, 0])


def confusion(labels, predictions, weights=None, *, num_classes, dtype="int32"):
    return np.histogram2d(labels, predictions, [np.arange(num_classes + 1)] * 2, weights=weights)[0]


def ragged(starts, limits, deltas, Tsplits):
    rows = list(map(np.arange, *np.atleast_1d(starts, limits, deltas)))
    return np.cumsum([0, *map(len, rows)]), np.concatenate(rows)


RECORDS = [
    OpInfo(
        primitive(ops.UnravelIndex),
        lambda indices, dims: np.stack(np.unravel_index(indices, dims)),
        [Sample(np.array([0, 7, 23]), np.array([2, 3, 4])), Sample(np.array(5), np.array([6]))],
        dtypes=(ms.int64,),
        differentiable=False,
    ),
    OpInfo(
        primitive(ops.ConfusionMatrix, "num_classes", "dtype"),
        confusion,
        [
            Sample(LABELS, PREDICTIONS, randn(5), num_classes=3, dtype="float64"),
            Sample(LABELS, PREDICTIONS, num_classes=4, dtype="float64"),
        ],
        dtypes=(ms.float64,),
    ),
    OpInfo(
        primitive(ops.RaggedRange, "Tsplits"),
        ragged,
        [
            Sample(np.array([2.0, 5, 8, 4]), np.array([3.0, 1, 12, -1]), np.array([1.0, 1, 3, -2]), Tsplits=ms.int64),
            Sample(np.array(0.5), np.array(1.3), np.array(0.25), Tsplits=ms.int64, dtypes=FLOATS),
        ],
        dtypes=(ms.float32, ms.float64, ms.int32, ms.int64),
        result=lambda dtype: (ms.int64, dtype),
        differentiable=False,
        compiles=False,
    ),
]
