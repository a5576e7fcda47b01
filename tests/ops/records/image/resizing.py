import numpy as np

from msjax import ops
from tests.ops.opinfo import REALS, OpInfo, Sample, Spelling, primitive, randn
from tests.ops.windowed import pullback

LINE, IMAGE, VOLUME = randn(1, 2, 4), randn(1, 2, 3, 4), randn(1, 1, 2, 3, 2)


def keys(distance, a=-0.75):
    d = np.abs(distance)
    return np.select([d < 1, d < 2], [(a + 2) * d**3 - (a + 3) * d**2 + 1, a * (d**3 - 5 * d**2 + 8 * d - 4)])


def resized(x, size, mode, grid):
    """Multiply each axis by a matrix with one row of weights for each output element."""
    for axis, m in enumerate(size, 2):
        n, steps = x.shape[axis], np.arange(m)
        at = {"corners": np.linspace(0, n - 1, m), "half": (steps + 0.5) * n / m - 0.5, "first": steps * n / m}[grid]
        if mode == "nearest":
            matrix = np.eye(n)[np.floor(at + 0.5 * (grid != "first")).astype(int)]
        elif mode == "linear":
            matrix = np.stack([np.interp(at, np.arange(n), row) for row in np.eye(n)], 1)
        elif grid == "half":
            matrix = keys(np.rint(at * 1024)[:, None] / 1024 - np.arange(n), -0.5)
            matrix /= matrix.sum(1, keepdims=True)
        else:
            wide = np.arange(-2, n + 2)
            matrix = keys(np.rint(at * 1024)[:, None] / 1024 - wide) @ np.eye(n)[wide.clip(0, n - 1)]
        x = np.moveaxis(np.tensordot(matrix, x, (1, axis)), 0, axis)
    return x


def interpolate(x, size=None, scale_factor=None, mode="nearest", align_corners=None):
    if mode == "area":
        return x.reshape(1, 2, -1, 2).mean(-1)
    size = size or [int(n * scale_factor) for n in x.shape[2:]]
    kind = next(kind for kind in ("nearest", "linear", "cubic") if kind in mode)
    return resized(x, size, kind, "corners" if align_corners else "first" if mode == "nearest" else "half")


def resizer(x, size, mode, grid, forward, backward, **options):
    """Records for Primitives and their gradients, each a class and a function of it and the arrays."""

    def spellings(calls):
        return [Spelling(cls, lambda *arrays, cls=cls, call=call: call(cls, *arrays)) for cls, call in calls.items()]

    def truth(x):
        return resized(x, size, mode, grid)

    (first, *rest), (first_grad, *rest_grad) = spellings(forward), spellings(backward)
    return [
        OpInfo(first, truth, [Sample(x)], spellings=rest, **options),
        OpInfo(
            first_grad,
            lambda x, dy: pullback(truth, x, dy),
            [Sample(x, randn(*x.shape[:2], *size))],
            spellings=rest_grad,
            differentiable=False,
        ),
    ]


RECORDS = [
    OpInfo(
        ops.interpolate,
        interpolate,
        [
            Sample(IMAGE, (5, 3), mode="bilinear"),
            Sample(IMAGE, scale_factor=2.0),
            Sample(LINE, (7,), mode="nearest-exact"),
            Sample(LINE, (2,), mode="area"),
            Sample(IMAGE, (2, 7), mode="bicubic"),
            Sample(VOLUME, (3, 1, 4), mode="trilinear", align_corners=True),
        ],
    ),
    *resizer(
        LINE,
        (7,),
        "linear",
        "corners",
        {ops.ResizeLinear1D: lambda op, x: op()(x, (7,))},
        {ops.ResizeLinear1DGrad: lambda op, x, dy: op()(dy, x)},
    ),
    *resizer(
        IMAGE,
        (5, 3),
        "linear",
        "first",
        {ops.ResizeBilinearV2: lambda op, x: op()(x, (5, 3)), ops.ResizeBilinear: lambda op, x: op((5, 3))(x)},
        {ops.ResizeBilinearGrad: lambda op, x, dy: op()(dy, x)},
    ),
    *resizer(
        IMAGE,
        (5, 3),
        "cubic",
        "first",
        {ops.ResizeBicubic: lambda op, x: op()(x, (5, 3))},
        {ops.ResizeBicubicGrad: lambda op, x, dy: op()(dy, x)},
    ),
    *resizer(
        9 * IMAGE,
        (5, 3),
        "nearest",
        "corners",
        {
            ops.ResizeNearestNeighborV2: lambda op, x: op(True)(x, (5, 3)),
            ops.ResizeNearestNeighbor: lambda op, x: op((5, 3), True)(x),
        },
        dict.fromkeys(
            [ops.ResizeNearestNeighborGrad, ops.ResizeNearestNeighborV2Grad], lambda op, x, dy: op(True)(dy, (3, 4))
        ),
        dtypes=REALS,
    ),
    *resizer(
        VOLUME,
        (4, 2, 3),
        "nearest",
        "first",
        {ops.UpsampleNearest3D: lambda op, x: op()(x, (4, 2, 3))},
        {ops.UpsampleNearest3DGrad: lambda op, x, dy: op()(dy, x.shape, (4, 2, 3))},
    ),
    *resizer(
        VOLUME,
        (4, 2, 3),
        "linear",
        "half",
        {ops.UpsampleTrilinear3D: lambda op, x: op()(x, (4, 2, 3))},
        {ops.UpsampleTrilinear3DGrad: lambda op, x, dy: op()(dy, x.shape, (4, 2, 3))},
    ),
    OpInfo(
        primitive(ops.ResizeArea),
        lambda x, size: x.repeat(3, 1).repeat(2, 2).reshape(1, 3, 2, 2, 3, 4).mean((2, 4)),
        [Sample(IMAGE, (3, 2))],
    ),
]
