import itertools

import numpy as np

import msjax as ms
from msjax import ops
from tests.ops.opinfo import OpInfo, Sample, Spelling, method, primitive, randn
from tests.ops.records.array.shapes import EMPTY, SCALAR, M, V, moved


def made(op, reference, samples, result, *spellings, **options):
    return moved(op, reference, samples, *spellings, dtypes=(ms.float32,), result=result, **options)


RECORDS = [
    made(ops.full, np.full, [Sample((2, 3), 1.5), Sample((), np.array(2.0))], ms.float32, primitive(ops.FillV2)),
    made(
        ops.fill,
        lambda dtype, shape, value: np.full(shape, value),
        [Sample(ms.float64, (2,), 0.1)],
        ms.float64,
        primitive(ops.Fill),
    ),
    moved(
        ops.full_like,
        np.full_like,
        [Sample(M, 3), Sample(EMPTY, 1)],
        ops.fills,
        primitive(ops.Fills),
        method("fill"),
        Spelling(ms.Tensor.new_full, lambda x, value: x.new_full(x.shape, value)),
    ),
    made(ops.zeros, np.zeros, [Sample((2, 3)), Sample(0)], ms.float32, primitive(ops.Zeros)),
    made(ops.ones, lambda shape, dtype: np.ones(shape), [Sample([2], ms.bool_)], ms.bool_, primitive(ops.Ones)),
    moved(
        ops.zeros_like,
        np.zeros_like,
        [Sample(M)],
        primitive(ops.ZerosLike),
        Spelling(ms.Tensor.new_zeros, lambda x: x.new_zeros(x.shape)),
    ),
    moved(
        ops.ones_like,
        np.ones_like,
        [Sample(M)],
        primitive(ops.OnesLike),
        Spelling(ms.Tensor.new_ones, lambda x: x.new_ones(x.shape)),
    ),
    made(ops.eps, lambda x: np.full_like(x, 2.0**-23), [Sample(V)], None, primitive(ops.Eps)),
    made(
        ops.eye,
        lambda n, m, dtype: np.eye(n, m),
        [Sample(2, 3, ms.int8), Sample(2, None, ms.int8)],
        ms.int8,
        primitive(ops.Eye),
    ),
    made(ops.arange, np.arange, [Sample(5), Sample(7, -2, -3), Sample(2, 2), Sample(2**60, 2**60 + 3)], ms.int64),
    made(
        ops.range,
        np.arange,
        [Sample(0.5, 2, 0.4), Sample(np.array(1.0), np.array(0.0), np.array(-0.25))],
        ms.float32,
        primitive(ops.Range),
    ),
    made(
        ops.linspace,
        lambda a, b, n: np.linspace(a, b, n, axis=-1),
        [Sample(randn(2), randn(2, seed=1), 4), Sample(1, 10, 1)],
        ms.float32,
        primitive(ops.LinSpace),
    ),
    made(
        ops.logspace,
        lambda a, b, steps, base: np.logspace(a, b, steps, base=base),
        [Sample(SCALAR, np.array(-2.0), steps=4, base=3)],
        ms.float32,
        primitive(ops.LogSpace, "steps", "base"),
        differentiable=False,
    ),
    moved(
        ops.meshgrid,
        np.meshgrid,
        [Sample(V, randn(2), randn(3)), Sample(V, randn(2), indexing="ij")],
        Spelling(ops.Meshgrid, lambda *xs, **how: ops.Meshgrid(**how)(xs)),
    ),
    moved(ops.cartesian_prod, lambda *xs: np.array(list(itertools.product(*xs))), [Sample(V, randn(2))]),
    moved(
        ops.combinations,
        lambda x, r, again: np.array(
            list((itertools.combinations_with_replacement if again else itertools.combinations)(x, r))
        ),
        [Sample(V, 3, False), Sample(V, 2, True)],
    ),
    OpInfo(ops.vander, np.vander, [Sample(np.array([0.0, 1.5, -2.0])), Sample(V, 2)]),
    OpInfo(
        ops.vander,
        lambda x, n: np.vander(x.astype(int), n),
        [Sample(np.array([100.0]), 3)],
        (ms.int8,),
        result=ms.int64,
    ),
]
