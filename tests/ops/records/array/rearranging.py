import numpy as np

import msjax as ms
from msjax import ops
from tests.ops.opinfo import Sample, Spelling, method, primitive
from tests.ops.records.array.shapes import EMPTY, M, X, moved


def reverse_sequence(x, lengths, seq_dim, batch_dim=0):
    for item, length in zip(np.moveaxis(x, (batch_dim, seq_dim), (0, 1)), lengths, strict=True):
        item[:length] = item[:length][::-1].copy()
    return x


RECORDS = [
    moved(
        ops.tile,
        np.tile,
        [Sample(M, (2, 1, 2)), Sample(M, (0,))],
        primitive(ops.Tile),
        method("tile"),
        method("repeat", lambda x, counts: len(counts) > 1),
    ),
    moved(
        ops.repeat_interleave,
        np.repeat,
        [Sample(M, [1, 0, 2], 0), Sample(M, 2, None), Sample(M, 2, -1)],
        method("repeat_interleave"),
        Spelling(ops.repeat_elements, ops.repeat_elements, lambda x, n, axis: axis == -1),
    ),
    moved(
        ops.flip,
        np.flip,
        [Sample(X, axis) for axis in ([0, -1], ())],
        ops.reverse,
        method("flip"),
        method("reverse"),
        Spelling(ops.ReverseV2, lambda x, axis: ops.ReverseV2(axis)(x)),
    ),
    moved(ops.fliplr, np.fliplr, [Sample(X)], method("fliplr")),
    moved(ops.flipud, np.flipud, [Sample(X)], method("flipud")),
    moved(ops.rot90, np.rot90, [Sample(X, 1, (2, 1)), Sample(M, -1, (0, -1))], method("rot90")),
    moved(
        ops.reverse_sequence,
        reverse_sequence,
        [Sample(X, np.array([3, 0, 2, 1]), seq_dim=1, batch_dim=-1), Sample(M, np.array([4, 1, 2]), seq_dim=1)],
        primitive(ops.ReverseSequence, "seq_dim", "batch_dim"),
        method("reverse_sequence"),
    ),
    moved(
        ops.roll,
        lambda x, shifts, dims=None: np.roll(x, shifts, dims),
        [Sample(M, shifts=(1, -5), dims=(0, -1)), Sample(M, shifts=5), Sample(EMPTY, shifts=1, dims=0)],
        primitive(ops.Roll, "shifts", "dims"),
        method("roll"),
    ),
    moved(
        primitive(ops.InvertPermutation),
        np.argsort,
        [Sample(np.array([2, 0, 3, 1]))],
        result=ms.int64,
        static=(0,),
        compiles=False,
    ),
]
