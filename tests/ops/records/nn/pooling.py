import numpy as np

import msjax as ms
from msjax import ops
from tests.ops.opinfo import REALS, OpInfo, Sample, Spelling, primitive, randn, uniform
from tests.ops.windowed import pullback, windows

IMAGE, VOLUME = randn(2, 2, 5, 4), randn(1, 2, 3, 4, 3)
WINDOW = ("kernel_size", "strides", "pad_mode")


def taps(x, rank, *settings, fill):
    found = windows(x, rank, *settings, fill=fill)
    return found.reshape(*found.shape[:-rank], -1)


def numbered(x, start=2):
    return np.broadcast_to(np.arange(np.prod(x.shape[start:])).reshape(x.shape[start:]), x.shape)


def max_pool(x, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False, return_indices=False, start=2):
    rank, stride = x.ndim - 2, stride or kernel_size
    if ceil_mode:
        padding = (padding, padding + stride - 1) * rank
    values = taps(x + 0.0, rank, kernel_size, stride, padding, dilation, fill=-np.inf)
    places = taps(numbered(x, start), rank, kernel_size, stride, padding, dilation, fill=-1)
    best = values.argmax(-1, keepdims=True)
    found = [np.take_along_axis(a, best, -1)[..., 0] for a in (values, places)]
    return found if return_indices else found[0]


def avg_pool(x, kernel_size, stride=1, padding=0, ceil_mode=False, count_include_pad=True, divisor_override=0):
    rank, ones = x.ndim - 2, np.ones(x.shape)
    if padding != "same":
        pads = [(0, 0)] * 2 + [(padding, padding)] * rank
        x, ones = np.pad(x, pads), np.pad(ones, pads, constant_values=count_include_pad)
        padding = (0, (stride - 1) * ceil_mode) * rank
    total, count = (taps(a, rank, kernel_size, stride, padding, fill=0).sum(-1) for a in (x, ones))
    return total / (divisor_override or count)


def gradient(forward, x, calls):
    """The record of Grad primitives: `calls` maps each class to a function of it, `x` and the output's gradient."""
    first, *rest = (Spelling(cls, lambda x, dy, cls=cls, call=call: call(cls, x, dy)) for cls, call in calls.items())
    sample = Sample(x, randn(*forward(x).shape))
    return OpInfo(first, lambda x, dy: pullback(forward, x, dy), [sample], spellings=rest, differentiable=False)


def at_maxima(x, grad):
    places = max_pool(x, 2, 1, return_indices=True)[1]
    return np.take_along_axis(grad.reshape(*x.shape[:2], -1), places.reshape(*x.shape[:2], -1), -1).reshape(
        places.shape
    )


def lp_pool(x, p, size):
    return (taps(x, x.ndim - 2, size, size, fill=0) ** p).sum(-1) ** (1 / p)


RECORDS = [
    OpInfo(
        ops.max_pool2d,
        max_pool,
        [
            Sample(9 * IMAGE, 3, 2, 1),
            Sample(IMAGE, 2, 1, dilation=2),
            Sample(IMAGE, 2, ceil_mode=True),
            Sample(np.array([[[[1, np.nan, -np.inf, -np.inf]]]]), (1, 2)),
            Sample(np.ones((1, 1, 2, 2)), 2, grad=[[[[1, 0], [0, 0]]]]),
        ],
        dtypes=REALS,
    ),
    OpInfo(
        Spelling(ops.MaxPoolWithArgmaxV2, lambda x, *settings: ops.MaxPoolWithArgmaxV2(*settings)(x)),
        lambda *args: max_pool(*args, return_indices=True),
        [Sample(IMAGE, 2, 2, 1, (2, 1)), Sample(np.array([[[[1, np.nan, 2, 2, -np.inf, -np.inf]]]]), (1, 2))],
        result=(None, ms.int64),
    ),
    OpInfo(
        ops.max_pool3d,
        max_pool,
        [Sample(VOLUME, 2, 1, 1, return_indices=True)],
        result=(None, ms.int64),
        spellings=[Spelling(ops.MaxPool3DWithArgmax, lambda x, *rest, **_: ops.MaxPool3DWithArgmax(*rest)(x))],
    ),
    OpInfo(
        primitive(ops.MaxPool, *WINDOW),
        lambda x, kernel_size, strides, pad_mode: max_pool(x, kernel_size, strides, pad_mode),
        [Sample(IMAGE, kernel_size=(2, 3), strides=2, pad_mode="same")],
        spellings=[Spelling(ops.MaxPool3D, lambda x, **_: ops.MaxPool3D((1, 2, 3), 2, "same")(x[:, :, None])[:, :, 0])],
    ),
    OpInfo(
        primitive(ops.MaxPoolWithArgmax, *WINDOW),
        lambda x, kernel_size: max_pool(x, kernel_size, 1, return_indices=True, start=1),
        [Sample(IMAGE, kernel_size=2)],
        result=(None, ms.int32),
    ),
    gradient(
        lambda x: max_pool(x, 2, 1),
        IMAGE,
        {
            ops.MaxPoolGrad: lambda cls, x, dy: cls(2)(x, dy, dy),
            ops.MaxPoolGradWithArgmax: lambda cls, x, dy: cls(2)(x, dy, ops.MaxPoolWithArgmax(2)(x)[1]),
            ops.MaxPoolGradWithArgmaxV2: lambda cls, x, dy: cls(2, 1)(x, dy, ops.MaxPoolWithArgmaxV2(2, 1)(x)[1]),
            ops.AdaptiveMaxPool2DGrad: lambda cls, x, dy: cls()(dy, x, ops.AdaptiveMaxPool2D((4, 3))(x)[1]),
        },
    ),
    gradient(
        lambda x: max_pool(x, 2, 1),
        VOLUME,
        {
            ops.MaxPool3DGrad: lambda cls, x, dy: cls(2)(x, dy, dy),
            ops.MaxPool3DGradWithArgmax: lambda cls, x, dy: cls(2, 1, 0)(x, dy, ops.MaxPool3DWithArgmax(2, 1, 0)(x)[1]),
            ops.AdaptiveMaxPool3DGrad: lambda cls, x, dy: cls()(dy, x, ops.AdaptiveMaxPool3D()(x, (2, 3, 2))[1]),
        },
    ),
    OpInfo(
        Spelling(ops.MaxPoolGradGrad, lambda x, grad: ops.MaxPoolGradGrad(2)(x, x, grad)),
        at_maxima,
        [Sample(IMAGE, randn(*IMAGE.shape, seed=1))],
        spellings=[
            Spelling(
                ops.MaxPoolGradGradWithArgmax,
                lambda x, grad: ops.MaxPoolGradGradWithArgmax(2)(x, grad, ops.MaxPoolWithArgmax(2)(x)[1]),
            ),
            Spelling(
                ops.MaxPool3DGradGrad,
                lambda x, grad: ops.MaxPool3DGradGrad((1, 2, 2))(x[:, :, None], x, grad[:, :, None])[:, :, 0],
            ),
        ],
    ),
    OpInfo(ops.avg_pool1d, avg_pool, [Sample(randn(2, 2, 6), 3, 2, 1, True, False)]),
    OpInfo(
        ops.avg_pool2d,
        avg_pool,
        [Sample(IMAGE, 3, 2, 1, True), Sample(IMAGE, 2, divisor_override=3), Sample(IMAGE, 2, 2, "same")],
        spellings=[Spelling(ops.AvgPool, lambda x, *rest: ops.AvgPool(*rest)(x), lambda x, *rest, **_: "same" in rest)],
    ),
    OpInfo(
        ops.avg_pool3d,
        avg_pool,
        [Sample(VOLUME, 2, 1, 1, False, False)],
        spellings=[Spelling(ops.AvgPool3D, lambda x, k, s, *rest: ops.AvgPool3D(k, s, "pad", *rest)(x))],
    ),
    gradient(
        lambda x: avg_pool(x, 2),
        IMAGE,
        {
            ops.AvgPoolGrad: lambda cls, x, dy: cls(2)(x, dy, dy),
            ops.AdaptiveAvgPool2DGrad: lambda cls, x, dy: cls()(dy, x.shape),
        },
    ),
    gradient(
        lambda x: avg_pool(x, 2),
        VOLUME,
        {
            ops.AvgPool3DGrad: lambda cls, x, dy: cls(2)(x.shape, dy),
            ops.AdaptiveAvgPool3DGrad: lambda cls, x, dy: cls()(dy, x.shape),
        },
    ),
    OpInfo(ops.lp_pool1d, lp_pool, [Sample(uniform(0.5, 2, 2, 2, 6), 1.5, 3)]),
    OpInfo(
        ops.lp_pool2d, lp_pool, [Sample(IMAGE, 2, 2), Sample(np.zeros((1, 1, 2, 2)), 2, 2, grad=np.zeros((1, 1, 2, 2)))]
    ),
]
