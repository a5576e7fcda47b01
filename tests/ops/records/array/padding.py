import numpy as np

from msjax import ops
from tests.ops.opinfo import Sample, Spelling, primitive, randn
from tests.ops.records.array.shapes import EMPTY, M, X, moved

MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}
MARGINS = ((1, 2), (3, 0))


def pad(x, widths, mode, value=None):
    pairs = np.reshape(widths + (0, 0) * (x.ndim - len(widths) // 2), (-1, 2))[::-1]
    grown = np.pad(x, np.maximum(pairs, 0), MODES[mode], **({} if value is None else {"constant_values": value}))
    return grown[tuple(slice(max(-a, 0), b if b < 0 else None) for a, b in pairs)]


def pad_v3(x, widths, mode, value=None):
    return ops.PadV3(mode.replace("replicate", "edge"), False)(x, widths[::2] + widths[1::2], value)


def mirror_pad_grad(dy, paddings, mode):
    sources = np.pad(np.arange(12).reshape(3, 4), paddings, mode.lower())
    return np.bincount(sources.ravel(), dy.ravel()).reshape(3, 4)


RECORDS = [
    moved(
        ops.pad,
        pad,
        [
            Sample(X, (1, -1, 0, 2), "constant", 7),
            Sample(M, (3, -2), "reflect"),
            Sample(X, (5, 0, 1, 1), "replicate"),
            Sample(X, (1, 4), "circular"),
        ],
        Spelling(ops.PadV3, pad_v3),
    ),
    moved(
        primitive(ops.Pad, "paddings"),
        lambda x, paddings: np.pad(x, paddings),
        [Sample(M, paddings=MARGINS), Sample(EMPTY, paddings=MARGINS)],
        ops.pad,
    ),
    moved(
        ops.mirror_pad,
        lambda x, paddings, mode: np.pad(x, paddings, mode.lower()),
        [Sample(M, MARGINS, mode="REFLECT"), Sample(M, np.array(MARGINS), mode="SYMMETRIC")],
        primitive(ops.MirrorPad, "mode"),
    ),
    moved(primitive(ops.MirrorPadGrad, "mode"), mirror_pad_grad, [Sample(3 * randn(6, 7), MARGINS, mode="SYMMETRIC")]),
    moved(
        ops.padding,
        lambda x, pad_dim_size: np.pad(x, ((0, 0), (0, 2))),
        [Sample(randn(2, 1), pad_dim_size=3)],
        primitive(ops.Padding, "pad_dim_size"),
    ),
]
