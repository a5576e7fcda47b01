import numpy as np

import msjax as ms
from msjax import ops
from tests.ops.opinfo import OpInfo, Sample, Spelling, method, primitive
from tests.ops.records.array.shapes import EMPTY, SCALAR, M, V, X, moved

TIES = np.array([2.0, 1.0, 2.0, 0.0, -0.0, 1.0])
NANS = np.array([[1.0, -np.nan, 3.0, -np.inf, np.nan], [4.0, 2.0, np.inf, 3.0, 1.0]])


def sort(x, axis=-1, descending=False):
    def order(line):
        return sorted(range(len(line)), key=lambda i: (np.isnan(line[i]), np.nan_to_num(line[i])), reverse=descending)

    if x.ndim == 0 or x.size == 0:
        return x, np.zeros(x.shape, int)
    indices = np.apply_along_axis(order, axis, x)
    return np.take_along_axis(x, indices, axis), indices


def topk(x, k, dim=-1, largest=True):
    return [part.take(range(k), dim) for part in sort(x, dim, largest)]


def median(x, axis=-1, keepdims=False, skip=False):
    def middle(line):
        numbers = np.argsort(line)[: (~np.isnan(line)).sum()]
        return [numbers[(len(numbers) - 1) // 2] if skip or len(numbers) == len(line) else np.isnan(line).argmax()]

    indices = np.apply_along_axis(middle, axis, x)
    return [part if keepdims else part.squeeze(axis) for part in (np.take_along_axis(x, indices, axis), indices)]


def quantile(find):
    return lambda x, q, axis=None, keepdims=False: find(x, q, axis, keepdims=keepdims)


def quantile_operator(ignore_nan):
    return Spelling(
        ops.Quantile, lambda x, q, axis=None, keepdims=False: ops.Quantile(axis, keepdims, ignore_nan)(x, q)
    )


def median_operator(ignore_nan):
    return Spelling(ops.Median, lambda x, axis=-1, keepdims=False: ops.Median(False, axis, keepdims, ignore_nan)(x))


def counted(op, reference, samples, result, *spellings, **options):
    return moved(op, reference, samples, *spellings, result=result, differentiable=False, **options)


RECORDS = [
    moved(
        ops.sort,
        sort,
        [
            Sample(3 * X, axis=1),
            Sample(TIES, descending=True),
            Sample(NANS),
            Sample(NANS, descending=True),
            Sample(SCALAR),
            Sample(EMPTY),
        ],
        primitive(ops.Sort, "axis", "descending"),
        method("sort"),
        result=(None, ms.int32),
    ),
    counted(ops.argsort, lambda x, axis: sort(x, axis)[1], [Sample(3 * X, 1)], ms.int32, method("argsort")),
    moved(ops.msort, lambda x: np.sort(x, 0), [Sample(M)], method("msort")),
    moved(
        ops.topk,
        topk,
        [Sample(3 * X, 2, 1, False), Sample(TIES, 5), Sample(NANS, 3), Sample(NANS, 4, -1, False)],
        method("topk"),
        result=(None, ms.int32),
        dtypes=(ms.float32, ms.float16, ms.int32),
    ),
    moved(
        ops.top_k, topk, [Sample(3 * M, 2), Sample(M, 0)], primitive(ops.TopK), method("top_k"), result=(None, ms.int32)
    ),
    counted(
        ops.intopk,
        lambda x, targets, k: (x > x[range(3), targets, None]).sum(1) < k,
        [Sample(3 * M, np.array([0, 3, 1]), k=2)],
        ms.bool_,
        primitive(ops.InTopK, "k"),
    ),
    moved(
        method("kthvalue"),
        lambda x, k, dim: [part.take(k - 1, dim) for part in sort(x, dim)],
        [Sample(X, 2, 1)],
        result=(None, ms.int64),
    ),
    moved(
        primitive(ops.NthElement, "reverse"),
        lambda x, n, reverse: sort(x, -1, reverse)[0][..., n],
        [Sample(M, 1, reverse=True)],
    ),
    moved(
        ops.median,
        median,
        [Sample(X), Sample(M, 0, True), Sample(NANS)],
        method("median"),
        median_operator(False),
        result=(None, ms.int64),
        dtypes=(ms.float32,),
    ),
    moved(
        ops.nanmedian,
        lambda *a: median(*a, skip=True),
        [Sample(M), Sample(NANS)],
        method("nanmedian"),
        median_operator(True),
        result=(None, ms.int64),
        dtypes=(ms.float32,),
    ),
    OpInfo(
        ops.quantile,
        quantile(np.quantile),
        [Sample(X, 0.3, 1, True), Sample(M, np.array([0.0, 0.75, 1.0])), Sample(np.append(V, np.nan), 0.5)],
        spellings=[method("quantile"), quantile_operator(False)],
    ),
    OpInfo(
        ops.nanquantile,
        quantile(np.nanquantile),
        [Sample(M, 0.3, -1), Sample(np.append(V, np.nan), 0.4)],
        spellings=[method("nanquantile"), quantile_operator(True)],
    ),
]
