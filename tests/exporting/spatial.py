"""Networks whose shape code must take an open height and width."""

import numpy as np

import msjax as ms
from msjax import nn, ops


class Pyramid(nn.Cell):
    """Its halves fit only if the height and the width are multiples of 4."""

    def __init__(self):
        super().__init__()
        self.down, self.up = nn.Conv2d(2, 2, 3, 2), nn.Conv2dTranspose(2, 2, 2, 2)

    def construct(self, x):
        low = self.up(self.down(self.down(x)))
        return ops.concat((x, ops.interpolate(low, scale_factor=2.0)), 1)


def _resized(**options):
    return lambda x: ops.interpolate(x, **options)


SPATIAL = {
    "same": lambda: nn.SequentialCell(nn.Conv2d(2, 3, 3, 2), nn.Conv2d(3, 2, 1, 2), nn.Conv2d(2, 2, 2, 3)),
    "valid": lambda: nn.SequentialCell(nn.Conv2d(2, 4, 3, 1, "valid", dilation=2, group=2), nn.MaxPool2d(2, 2)),
    "padded": lambda: nn.Conv2d(2, 2, (3, 2), 2, "pad", (1, 2, 1, 0), has_bias=True),
    "transposed": lambda: nn.SequentialCell(nn.Conv2dTranspose(2, 3, 3, 2), nn.Conv2dTranspose(3, 2, 4, 2, "pad", 1)),
    "pools": lambda: nn.SequentialCell(nn.MaxPool2d(3, 2, "same"), nn.AvgPool2d(3, 2, "same")),
    "ceil": lambda: (
        lambda x: (
            ops.max_pool2d(x, 2, 2, 1, ceil_mode=True),
            ops.avg_pool2d(x, 3, 2, 1, ceil_mode=True, count_include_pad=False),
        )
    ),
    "indices": lambda: lambda x: ops.max_pool2d(x, 2, return_indices=True),
    "adaptive": lambda: (
        lambda x: (
            ops.adaptive_avg_pool2d(x, 1),
            ops.adaptive_avg_pool2d(x, (3, None)),
            ops.adaptive_max_pool2d(x, (2, 4)),
        )
    ),
    "nearest": lambda: _resized(scale_factor=1.5),
    "bilinear": lambda: _resized(size=(7, 20), mode="bilinear"),
    "corners": lambda: lambda x: ops.interpolate(ops.max_pool2d(x, 2), x.shape[2:], None, "bilinear", True),
    "bicubic": lambda: _resized(scale_factor=2.0, mode="bicubic"),
    "padding": lambda: lambda x: (ops.pad(x, (1, 2, -1, 0)), ops.pad(x, (2, 1, 0, 3), "reflect")),
    "patches": lambda: (
        lambda x: (
            ops.unfold(x, 3, 1, 1, 2),
            nn.Unfold((1, 2, 2, 1), (1, 2, 2, 1), (1, 1, 1, 1), "same")(x),
        )
    ),
}
OPEN_IMAGE = ms.Tensor(shape=[None, 2, None, None], dtype=ms.float32)


def images(*shapes):
    return [ms.Tensor(np.random.default_rng(0).standard_normal(shape), ms.float32) for shape in shapes]


def assert_same(found, wanted, tolerance=1e-5):
    found, wanted = (x if isinstance(x, (tuple, list)) else [x] for x in (found, wanted))
    for one, other in zip(found, wanted, strict=True):
        np.testing.assert_allclose(np.asarray(one), other.asnumpy(), tolerance, tolerance, strict=True)
