import numpy as np

from msjax import ops
from tests.ops.opinfo import REALS, OpInfo, Sample, Spelling, randn, uniform
from tests.ops.windowed import conv, conv_transpose, pullback


def forward(cls):
    def call(x, w, stride=1, pad_mode="valid", padding=0, dilation=1, groups=1):
        return cls(len(w), w.shape[2:], 1, pad_mode, padding, stride, dilation, groups)(x, w)

    return Spelling(cls, call, lambda *args, **_: len(args) == 2)


def depthwise(x, w, **settings):
    planes = [conv(x[:, c : c + 1], w[:, c : c + 1], **settings) for c in range(x.shape[1])]
    return np.concatenate(planes, 1)


def gradient(cls, wrt, call, rank=2, reference=conv, weight=(4, 2)):
    """The record of a Backprop primitive. `call` puts the arguments in its order."""
    settings = {"stride": 2 if rank == 2 else (1, 2, 1), "pad_mode": "same"}
    x, w = randn(2, 2, *[3] * rank), randn(*weight, *[2] * rank)

    def truth(x, w, dy):
        if wrt == "x":
            return pullback(lambda v: reference(v, w, **settings), x, dy)
        return pullback(lambda v: reference(x, v, **settings), w, dy)

    sample = Sample(x, w, randn(*reference(x, w, **settings).shape))
    return OpInfo(
        Spelling(cls, lambda *inputs: call(cls(len(w), 2, **settings), *inputs)), truth, [sample], differentiable=False
    )


RECORDS = [
    OpInfo(
        ops.conv1d, conv, [Sample(uniform(0, 1, 2, 2, 7), uniform(0, 1, 3, 2, 2), uniform(0, 1, 3), 2, "pad", 1, 2)]
    ),
    OpInfo(
        ops.conv2d,
        conv,
        [
            Sample(2 * randn(2, 4, 5, 4), randn(6, 2, 3, 2), stride=2, pad_mode="same", groups=2),
            Sample(randn(1, 2, 5, 4), randn(3, 2, 2, 2), pad_mode="pad", padding=(1, 0, 0, 2), dilation=(2, 1)),
            Sample(randn(0, 2, 3, 3), randn(3, 2, 2, 2), randn(3)),
        ],
        dtypes=REALS,
        spellings=[forward(ops.Conv2D)],
    ),
    OpInfo(
        ops.conv3d,
        conv,
        [Sample(randn(1, 2, 3, 4, 3), randn(2, 2, 2, 2, 1), pad_mode="pad", padding=(1, 0, 1))],
        spellings=[forward(ops.Conv3D)],
    ),
    OpInfo(
        ops.conv_transpose2d,
        conv_transpose,
        [
            Sample(randn(2, 4, 3, 2), randn(4, 3, 3, 2), None, 2, (1, 0), 1, 2),
            Sample(randn(1, 2, 3, 2), randn(2, 1, 2, 2), randn(1), output_padding=2, dilation=3),
        ],
    ),
    OpInfo(
        ops.conv3d_transpose,
        lambda x, w, mode, padding, stride: conv_transpose(x, w, None, stride, padding),
        [Sample(randn(1, 2, 2, 3, 2), randn(2, 3, 2, 2, 3), "pad", 1, 2)],
        spellings=[
            Spelling(ops.Conv3DTranspose, lambda x, w, *rest: ops.Conv3DTranspose(2, 3, (2, 2, 3), 1, *rest)(x, w))
        ],
    ),
    OpInfo(
        Spelling(ops.DepthwiseConv2dNative, lambda x, w: ops.DepthwiseConv2dNative(3, 2)(x, w)),
        depthwise,
        [Sample(randn(1, 2, 3, 3), randn(3, 2, 2, 2))],
    ),
    gradient(ops.Conv2DBackpropInput, "x", lambda op, x, w, dy: op(dy, w, x.shape)),
    gradient(ops.Conv2DTranspose, "x", lambda op, x, w, dy: op(dy, w, x.shape)),
    gradient(ops.Conv2DBackpropFilter, "w", lambda op, x, w, dy: op(dy, x, w.shape)),
    gradient(ops.Conv3DBackpropInput, "x", lambda op, x, w, dy: op(w, dy, x.shape), 3),
    gradient(ops.Conv3DBackpropFilter, "w", lambda op, x, w, dy: op(x, dy, w.shape), 3),
    gradient(
        ops.DepthwiseConv2dNativeBackpropInput, "x", lambda op, x, w, dy: op(x.shape, w, dy), 2, depthwise, (3, 2)
    ),
    gradient(
        ops.DepthwiseConv2dNativeBackpropFilter, "w", lambda op, x, w, dy: op(x, w.shape, dy), 2, depthwise, (3, 2)
    ),
]
