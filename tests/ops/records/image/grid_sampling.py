import numpy as np
from scipy import ndimage

import msjax as ms
from msjax import ops
from tests.ops.opinfo import OpInfo, Sample, Spelling, primitive, randn, uniform
from tests.ops.records.image.resizing import IMAGE, VOLUME, keys


def read(image, places, order=1, mode="grid-constant"):
    return np.stack([ndimage.map_coordinates(plane, places, order=order, mode=mode) for plane in image])


def grid_sample(x, grid, mode="bilinear", padding_mode="zeros", align_corners=False):
    lengths = np.array(x.shape[:1:-1])
    places = np.moveaxis((grid + 1) * (lengths - align_corners) / 2 - 0.5 * (not align_corners), -1, 1)[:, ::-1]
    if mode == "bicubic":
        rows, columns = (keys(places[:, i, ..., None] - np.arange(x.shape[2 + i])) for i in (0, 1))
        return np.einsum("nchw,nijh,nijw->ncij", x, rows, columns)
    edge = {"zeros": "grid-constant", "border": "nearest", "reflection": "mirror" if align_corners else "reflect"}
    return np.stack([read(*pair, int(mode == "bilinear"), edge[padding_mode]) for pair in zip(x, places, strict=True)])


def differences(function, inputs, dy):
    """Central differences, which are exact for a function that is linear between whole places."""

    def slope(i, step):
        ahead, behind = (function(*inputs[:i], inputs[i] + s, *inputs[i + 1 :]) for s in (step, -step))
        return ((ahead - behind) * dy).sum() / 2e-4

    return [
        np.reshape([slope(i, step.reshape(x.shape)) for step in 1e-4 * np.eye(x.size)], x.shape)
        for i, x in enumerate(inputs)
    ]


def affine_grid(theta, size, align_corners=False):
    axes = [np.linspace(-1, 1, n) * (1 if align_corners else (n - 1) / n) for n in size[2:]]
    points = np.stack([*np.meshgrid(*axes, indexing="ij")[::-1], np.ones(size[2:])], -1)
    return np.einsum("nij,...j->n...i", theta, points)


def crop_and_resize(images, boxes, which, size, method="bilinear", extrapolation_value=0.0):
    crops, last = [], np.array(images.shape[1:3]) - 1
    for box, n in zip(boxes, which, strict=True):
        places = np.stack(
            np.meshgrid(*(np.linspace(box[i], box[i + 2], size[i]) * last[i] for i in (0, 1)), indexing="ij")
        )
        inside = ((places >= 0) & (places <= last[:, None, None])).all(0)
        crops.append(
            np.where(
                inside, read(np.moveaxis(images[n], -1, 0), places, int(method == "bilinear")), extrapolation_value
            )
        )
    return np.moveaxis(crops, 1, -1)


def deformed(x, offsets, groups=2):
    """2 by 2 taps with a stride of 1 and no padding."""
    right, down, mask = offsets.reshape(3, groups, 2, 2, *offsets.shape[2:])
    result = np.zeros((groups, x.shape[1] // groups, offsets.shape[2], 2, offsets.shape[3], 2))
    for at in np.ndindex(mask.shape):
        g, i, j, row, column = at
        values = read(np.split(x[0], groups)[g], [[row + i + down[at]], [column + j + right[at]]])
        result[g, :, row, i, column, j] = values[:, 0] * mask[at]
    return result.reshape(*x.shape[:2], 2 * offsets.shape[2], -1)


GRID, OFFSETS = uniform(-1.6, 1.6, 1, 3, 3, 2), randn(1, 24, 2, 3)
DEFORMABLE = {"strides": (1, 1, 1, 1), "pads": (0, 0, 0, 0), "deformable_groups": 2}
BOXES = np.array([[0.1, 0.2, 0.95, 0.7], [0.8, -0.3, 0.15, 1.2]])


RECORDS = [
    OpInfo(
        ops.grid_sample,
        grid_sample,
        [
            Sample(IMAGE, GRID),
            Sample(IMAGE, GRID, "nearest", "border"),
            Sample(IMAGE, 2 * GRID, "bilinear", "reflection", True),
            Sample(IMAGE, GRID, "bicubic"),
            Sample(VOLUME, uniform(-2, 2, 1, 2, 2, 2, 3), "bilinear", "reflection"),
        ],
        spellings=[
            Spelling(
                ops.GridSampler2D, lambda x, grid, *rest: ops.GridSampler2D(*rest)(x, grid), lambda x, *_: x.ndim == 4
            ),
            Spelling(
                ops.GridSampler3D, lambda x, grid, *rest: ops.GridSampler3D(*rest)(x, grid), lambda x, *_: x.ndim == 5
            ),
        ],
    ),
    OpInfo(
        primitive(ops.GridSampler2DGrad),
        lambda dy, *inputs: differences(grid_sample, inputs, dy),
        [Sample(randn(1, 2, 3, 3), IMAGE, GRID)],
        spellings=[primitive(ops.GridSampler3DGrad)],
        differentiable=False,
    ),
    OpInfo(
        ops.affine_grid,
        affine_grid,
        [Sample(randn(2, 2, 3), (2, 1, 3, 4)), Sample(randn(1, 3, 4), (1, 1, 2, 3, 2), align_corners=True)],
        spellings=[primitive(ops.AffineGrid, "align_corners")],
    ),
    OpInfo(
        ops.crop_and_resize,
        crop_and_resize,
        [
            Sample(randn(2, 4, 5, 2), BOXES, np.array([1, 0]), (2, 4), extrapolation_value=2.0),
            Sample(randn(2, 4, 5, 2), BOXES, np.array([1, 1]), (3, 2), method="nearest"),
        ],
        spellings=[primitive(ops.CropAndResize, "method", "extrapolation_value")],
        result=ms.float32,
    ),
    OpInfo(
        Spelling(
            ops.DeformableOffsets, lambda x, offsets: ops.DeformableOffsets(ksize=(2, 2), **DEFORMABLE)(x, offsets)
        ),
        deformed,
        [Sample(IMAGE, OFFSETS)],
    ),
    OpInfo(
        Spelling(
            ops.DeformableOffsetsGrad,
            lambda *arrays: ops.DeformableOffsetsGrad(kernel_size=(2, 2), **DEFORMABLE)(*arrays),
        ),
        lambda dy, *inputs: differences(deformed, inputs, dy),
        [Sample(randn(1, 2, 4, 6), IMAGE, OFFSETS)],
        dtypes=(ms.float32,),
        differentiable=False,
    ),
    OpInfo(
        ops.deformable_conv2d,
        lambda x, w, offsets, *_: np.einsum("ncaibj,ocij->noab", deformed(x, offsets, 1).reshape(1, 2, 2, 2, 3, 2), w),
        [Sample(IMAGE, randn(3, 2, 2, 2), OFFSETS[:, :12], (2, 2), (1, 1, 1, 1), (0, 0, 0, 0))],
    ),
]
