import numpy as np

from msjax import ops
from tests.ops.opinfo import OpInfo, Sample, Spelling, method, primitive, randn
from tests.ops.windowed import pullback, windows


def columns(x, kernel_size, dilation=1, padding=0, stride=1):
    taps = windows(x, 2, kernel_size, stride, padding, dilation).transpose(0, 1, 4, 5, 2, 3)
    return taps.reshape(len(x), -1, taps.shape[-2] * taps.shape[-1])


def fold(x, size, kernel_size, dilation, padding, stride):
    return pullback(lambda image: columns(image, kernel_size, dilation, padding, stride), np.zeros((1, 2, *size)), x)


def split_taps(function):
    return Spelling(function, lambda x, *settings: function(x.reshape(1, 2, 4, -1), *settings))


def tap_major(x, rank, *settings):
    taps = np.moveaxis(windows(x, rank, *settings), range(-rank, 0), range(1, rank + 1))
    return taps.reshape(len(x), -1, *taps.shape[-rank:])


RECORDS = [
    OpInfo(
        ops.unfold,
        columns,
        [Sample(randn(2, 2, 5, 4), (2, 3), (2, 1), 1, 2)],
        spellings=[
            method("unfold"),
            Spelling(ops.Im2Col, lambda x, k, d, p, s: ops.Im2Col(k, s, d, p)(x).reshape(2, 12, -1)),
        ],
    ),
    OpInfo(
        ops.fold,
        fold,
        [Sample(randn(1, 8, 15), (4, 4), 2, 1, 1, (2, 1))],
        spellings=[
            method("fold"),
            split_taps(ops.col2im),
            split_taps(method("col2im").call),
            Spelling(ops.Col2Im, lambda x, size, *rest: ops.Col2Im(*rest)(x.reshape(1, 2, 4, -1), size)),
        ],
    ),
    OpInfo(
        primitive(ops.ExtractImagePatches, "ksizes", "strides", "rates", "padding"),
        lambda x, ksizes, strides, rates, padding: tap_major(x, 2, ksizes[2:], strides[2:], padding, rates[2:]),
        [Sample(randn(1, 2, 4, 5), ksizes=(1, 1, 2, 3), strides=(1, 1, 1, 2), rates=(1, 1, 2, 1), padding="same")],
    ),
    OpInfo(
        primitive(ops.ExtractVolumePatches, "kernel_size", "strides", "padding"),
        lambda x, kernel_size, strides, padding: tap_major(x, 3, kernel_size, strides),
        [Sample(randn(1, 2, 3, 2, 3), kernel_size=2, strides=1, padding="VALID")],
    ),
]
