import numpy as np

import msjax as ms
from msjax import ops
from tests.ops.opinfo import Sample, Spelling, method, primitive, randn
from tests.ops.records.array.shapes import EMPTY, SCALAR, M, V, X, moved


def by_size(x, sizes, axis=0):
    cuts = np.cumsum(sizes)[:-1] if isinstance(sizes, list) else range(sizes, x.shape[axis], sizes)
    return np.split(x, cuts, axis)


RECORDS = [
    moved(
        ops.concat,
        np.concatenate,
        [Sample([M, randn(3, 2)], axis=-1), Sample([EMPTY, randn(2, 3)])],
        primitive(ops.Concat, "axis"),
    ),
    moved(primitive(ops.ParallelConcat), np.concatenate, [Sample([randn(1, 2), randn(1, 2, seed=1)])]),
    moved(
        primitive(ops.ConcatOffset, "N", "axis"),
        lambda xs, N, axis: np.array([[0, 0], [0, 4]]),
        [Sample([M, randn(3, 2)], N=2, axis=-1)],
        result=ms.int64,
        differentiable=False,
    ),
    moved(ops.stack, np.stack, [Sample([M, 2 * M], axis=-1), Sample([SCALAR, SCALAR])], primitive(ops.Stack, "axis")),
    moved(ops.hstack, np.hstack, [Sample([M, randn(3, 1)]), Sample([V, SCALAR])]),
    moved(ops.vstack, np.vstack, [Sample([M, randn(4)])], ops.row_stack),
    moved(ops.dstack, np.dstack, [Sample([M, randn(3, 4, 2)])]),
    moved(ops.column_stack, np.column_stack, [Sample([M, randn(3)])]),
    moved(
        ops.unstack,
        lambda x, axis=0: list(np.moveaxis(x, axis, 0)),
        [Sample(X, axis=-2), Sample(V), Sample(EMPTY)],
        primitive(ops.Unstack, "axis"),
        Spelling(ops.unbind, ops.unbind, lambda x, axis=None: axis is None),
        method("unbind", lambda x, axis=None: axis is None),
    ),
    moved(
        ops.split,
        by_size,
        [Sample(M, 3, -1), Sample(V, [1, 0, 4], 0)],
        method("split"),
        Spelling(
            ops.SplitV, lambda x, sizes, axis: ops.SplitV([*sizes[:2], -1], axis, 3)(x), lambda x, sizes, axis: x is V
        ),
    ),
    moved(
        primitive(ops.Split, "axis", "output_num"),
        lambda x, axis, output_num: np.split(x, output_num, axis),
        [Sample(M, axis=1, output_num=2), Sample(EMPTY, axis=0, output_num=2)],
        ops.split,
        method("split"),
    ),
    moved(
        ops.chunk,
        lambda x, n, axis: by_size(x, -(-x.shape[axis] // n), axis),
        [Sample(V, 3, 0), Sample(M, 3, -1)],
        method("chunk"),
    ),
    moved(ops.tensor_split, np.array_split, [Sample(V, 3), Sample(M, [3, 1, -1, 9], 1)], method("tensor_split")),
    moved(ops.hsplit, np.hsplit, [Sample(M, 2)], method("hsplit")),
    moved(ops.vsplit, np.vsplit, [Sample(M, [1])], method("vsplit")),
    moved(ops.dsplit, np.dsplit, [Sample(X, 2)], method("dsplit")),
]
