import itertools

import numpy as np

import msjax as ms
from msjax import ops
from tests.ops.opinfo import SPECIAL, Sample, Spelling, method, primitive, randn
from tests.ops.records.array.shapes import EMPTY, M, moved
from tests.ops.records.reductions.histograms import SOUGHT

REPEATS = np.array([5.0, 5.0, 1.0, 5.0, 3.0, 3.0])


def unique(x):
    values = list(dict.fromkeys(x.ravel().tolist()))
    return np.array(values), np.reshape([values.index(v) for v in x.ravel()], x.shape)


def runs(x, *wanted, dim=None):
    groups = [(key, len(list(run))) for key, run in itertools.groupby(x.tolist())]
    counts = np.array([count for _, count in groups])
    return np.array([key for key, _ in groups]), np.repeat(range(len(counts)), counts), counts


def by_value(op, reference, samples, result, *spellings):
    return moved(op, reference, samples, *spellings, result=result, differentiable=False, compiles=False)


RECORDS = [
    by_value(
        ops.unique,
        unique,
        [Sample(REPEATS), Sample(REPEATS.reshape(2, 3)), Sample(randn(0))],
        (None, ms.int32),
        primitive(ops.Unique),
    ),
    by_value(
        method("unique"),
        lambda x, dim, **wanted: np.unique(x, axis=dim, **wanted),
        [
            Sample(REPEATS, dim=None, return_inverse=True, return_counts=True),
            Sample(M[[2, 0, 2]].T, dim=1, return_inverse=True, return_counts=True),
        ],
        (None, ms.int64, ms.int64),
    ),
    by_value(
        ops.unique_with_pad,
        lambda x, pad: (np.append(unique(x)[0], [pad] * 3), unique(x)[1]),
        [Sample(REPEATS, 9)],
        (None, ms.int32),
        primitive(ops.UniqueWithPad),
        method("unique_with_pad"),
    ),
    by_value(
        ops.unique_consecutive,
        runs,
        [Sample(REPEATS, True, True), Sample(M[[0, 0, 1]], True, True, dim=0)],
        (None, ms.int64, ms.int64),
        method("unique_consecutive"),
        Spelling(ops.UniqueConsecutive, lambda x, *wanted, dim=None: ops.UniqueConsecutive(*wanted, dim)(x)),
    ),
    by_value(
        primitive(ops.ListDiff),
        lambda x, y: (x[x != 5], np.flatnonzero(x != 5)),
        [Sample(REPEATS, np.array([5.0, 8.0]))],
        (None, ms.int32),
    ),
    by_value(
        ops.nonzero,
        np.argwhere,
        [Sample(SOUGHT), Sample(SPECIAL), Sample(EMPTY)],
        ms.int64,
        ops.argwhere,
        primitive(ops.NonZero),
        method("nonzero"),
        method("argwhere"),
    ),
]
