import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from msjax import ops
from tests.ops.opinfo import REALS, OpInfo, Sample, primitive, randn


def dilate(x, heights, stride, dilation, pad_mode="SAME"):
    spans = [(size - 1) * dilation + 1 for size in heights.shape[1:]]
    if pad_mode == "SAME":
        totals = [max((n - 1) // stride * stride + span - n, 0) for n, span in zip(x.shape[2:], spans, strict=True)]
        x = np.pad(x * 1.0, [(0, 0), (0, 0), *((n // 2, n - n // 2) for n in totals)], constant_values=-np.inf)
    windows = sliding_window_view(x, spans, (2, 3))[:, :, ::stride, ::stride, ::dilation, ::dilation]
    return (windows + heights[:, None, None]).max((-2, -1))


RECORDS = [
    OpInfo(
        primitive(ops.Dilation2D, "stride", "dilation", "pad_mode"),
        dilate,
        [
            Sample(3 * randn(1, 2, 5, 4), 3 * randn(2, 2, 3), stride=2, dilation=1),
            Sample(randn(1, 2, 5, 4), randn(2, 2, 2), stride=1, dilation=2, pad_mode="valid"),
        ],
        REALS,
    )
]
