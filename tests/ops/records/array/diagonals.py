import numpy as np

import msjax as ms
from msjax import ops
from tests.ops.opinfo import SPECIAL, OpInfo, Sample, Spelling, method, primitive, randn
from tests.ops.records.array.masking import in_place, put
from tests.ops.records.array.shapes import EMPTY, SCALAR, M, V, X, moved

NAN = np.resize(SPECIAL, (3, 3))


def slots(shape, k, align):
    """Pairs of a place in a matrix and its slot in the packed band."""
    low, high = k
    longest = max(len(np.diagonal(np.empty(shape), d)) for d in range(low, high + 1))
    for d in range(low, high + 1):
        places = [(i, i + d) for i in range(shape[0]) if 0 <= i + d < shape[1]]
        start = longest - len(places) if align.split("_")[d < 0] == "RIGHT" else 0
        yield from ((place, (high - d, start + n)) for n, place in enumerate(places))


def diag_part(x, k, padding, align):
    if isinstance(k, int):
        return np.diagonal(x, k, -2, -1)
    pairs = list(slots(x.shape, k, align))
    out = np.full(np.max([slot for _, slot in pairs], 0) + 1, padding, float)
    for place, slot in pairs:
        out[slot] = x[place]
    return out


def set_diag(x, packed, k, align):
    for place, slot in slots(x.shape, k, align):
        x[place] = packed[slot]
    return x


def matrix_diag(packed, k, rows, columns, padding, align):
    if isinstance(k, int):
        return np.stack([np.diag(row, k) for row in packed])
    return set_diag(np.full((rows, columns), padding, float), packed, k, align)


def fill_diagonal(x, fill_value, wrap):
    np.fill_diagonal(x, fill_value, wrap)
    return x


def triangle_indices(function, cls, reference):
    built = Spelling(cls, lambda *sizes: cls(*sizes, ms.int64)())
    samples = [Sample(3, 4, 1), Sample(4, 2, -1), Sample(0, 2, 5)]
    return moved(function, lambda n, m, k: np.array(reference(n, k, m)), samples, built, dtypes=(ms.int64,))


RECORDS = [
    moved(
        ops.tril,
        lambda x, diagonal=0: np.tril(x, diagonal),
        [Sample(X, diagonal=1), Sample(NAN), Sample(EMPTY)],
        primitive(ops.Tril, "diagonal"),
        method("tril"),
    ),
    moved(
        ops.triu,
        lambda x, diagonal=0: np.triu(x, diagonal),
        [Sample(X, diagonal=-1), Sample(NAN)],
        primitive(ops.Triu, "diagonal"),
        method("triu"),
    ),
    moved(
        ops.matrix_band_part,
        lambda x, a, b: np.tril(np.triu(x, -a if a >= 0 else -9), b if b >= 0 else 9),
        [Sample(X, 1, 0), Sample(M, -1, np.array(1))],
        primitive(ops.MatrixBandPart),
    ),
    triangle_indices(ops.tril_indices, ops.TrilIndices, np.tril_indices),
    triangle_indices(ops.triu_indices, ops.TriuIndices, np.triu_indices),
    moved(ops.diagonal, np.diagonal, [Sample(X, 1, -1, 1), Sample(M), Sample(M, 7)], method("diagonal")),
    OpInfo(ops.trace, np.trace, [Sample(M), Sample(EMPTY)], spellings=[primitive(ops.Trace)]),
    moved(
        method("trace"),
        np.trace,
        [Sample(3 * X, -1, 2, 1)],
        result=lambda dtype: ms.int64 if dtype is ms.int32 else dtype,
    ),
    moved(
        ops.diagonal_scatter,
        lambda x, v, *where: put(x, np.s_[[1, 2], [0, 1]], v),
        [Sample(M, randn(2), 1, 1, 0)],
        method("diagonal_scatter"),
    ),
    moved(
        ops.diag_embed,
        lambda x, k, *axes: np.moveaxis(np.stack([np.diag(row, k) for row in x]), (1, 2), axes),
        [Sample(M, 1, 2, 0)],
    ),
    moved(ops.diagflat, np.diagflat, [Sample(randn(2, 2), -1), Sample(SCALAR)], method("diagflat")),
    moved(
        ops.diag,
        lambda x: np.diagflat(x).reshape(x.shape * 2),
        [Sample(V), Sample(randn(2, 3)), Sample(SPECIAL)],
        primitive(ops.Diag),
        method("diag"),
    ),
    moved(method("diag"), np.diag, [Sample(V, 1), Sample(M, -1)]),
    moved(primitive(ops.DiagPart), lambda x: np.einsum("ijij->ij", x), [Sample(randn(2, 3, 2, 3))]),
    moved(
        method("fill_diagonal"),
        fill_diagonal,
        [Sample(randn(7, 3), fill_value=5.0, wrap=wrap) for wrap in (True, False)]
        + [Sample(randn(2, 2, 2), fill_value=5.0, wrap=False), Sample(randn(2, 5), fill_value=5.0, wrap=True)],
        primitive(ops.FillDiagonal, "fill_value", "wrap"),
        in_place("fill_diagonal_"),
    ),
    moved(
        ops.matrix_diag_part,
        diag_part,
        [
            Sample(M, (-1, 2), 9, align="RIGHT_LEFT"),
            Sample(M, (-2, 3), 9, align="LEFT_RIGHT"),
            Sample(X, -1, 0, align="LEFT_LEFT"),
        ],
        primitive(ops.MatrixDiagPartV3, "align"),
    ),
    moved(
        ops.matrix_set_diag,
        set_diag,
        [Sample(M, randn(4, 3), (-1, 2), align="LEFT_RIGHT")],
        primitive(ops.MatrixSetDiagV3, "align"),
    ),
    moved(
        ops.matrix_diag,
        matrix_diag,
        [Sample(randn(4, 3), (-1, 2), 3, 4, 9, align="RIGHT_RIGHT"), Sample(M, 1, -1, -1, 0, align="RIGHT_LEFT")],
        primitive(ops.MatrixDiagV3, "align"),
    ),
]
