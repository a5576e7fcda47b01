import jax
import numpy as np

import msjax as ms
from msjax import ops
from tests.ops.opinfo import SPECIAL, Sample, State, method, primitive, randn, uniform
from tests.ops.records.array.gathering import merged
from tests.ops.records.array.masking import PLACES, ROWS, in_place, put
from tests.ops.records.array.shapes import M, X, moved

NUMBERS = (ms.float32, ms.float16, ms.int32)


def into_rows(x, indices, updates, how):
    return merged(x, indices.ravel(), updates.reshape(indices.size, *x.shape[1:]), how)


def into_places(x, indices, updates, how):
    return merged(x, map(tuple, indices), updates, how)


def scatters(how, rows, places, copy):
    """The records of one way to merge: into rows and at coordinates in place, and into a copy."""
    nonzero = uniform(1, 3, 3, 4)
    options = {"dtypes": NUMBERS}
    is_settled = how != "update" or jax.default_backend() == "cpu"  # on a GPU, any of the updates to a place may win
    lines, spots = (ROWS, PLACES) if is_settled else (np.arange(len(ROWS)), np.array([[1, 2], [0, 0], [1, 0]]))
    special = [Sample(SPECIAL, np.array([[0], [3], [1]]), np.array([1.0, np.nan, 2.0]))]
    # A write to a Parameter is not differentiated, so the record of the copy checks the gradient.
    in_place = options | {"differentiable": False, "dtypes": (ms.float32,)}
    return [
        moved(
            rows[0], lambda *a: [into_rows(*a, how)] * 2, [Sample(State(9 * M), lines, nonzero)], *rows[1:], **in_place
        ),
        moved(
            places[0],
            lambda *a: [into_places(*a, how)] * 2,
            [Sample(State(9 * X), spots, nonzero)],
            *places[1:],
            **in_place,
        ),
        moved(
            copy[0], lambda *a: into_places(*a, how), [Sample(9 * X, spots, nonzero), *special], *copy[1:], **options
        ),
    ]


RECORDS = [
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
]
