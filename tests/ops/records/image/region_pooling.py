import math

import numpy as np
from scipy import ndimage

from msjax import ops
from tests.ops.opinfo import OpInfo, Sample, primitive, randn
from tests.ops.records.image.bounding_boxes import WIDE

ROIS = np.array([[1, 1.3, 0.6, 8.2, 7.1], [0, -9.4, 2.2, 31.3, 3.1]])
GROUPED_ROIS = np.array([[[1, 0], [0.7, 4.2], [1.9, 0.1], [7.7, 30.0], [6.4, 0.3]]] * 2)
ALIGNMENT = {"pooled_height": 2, "pooled_width": 3, "spatial_scale": 0.5}
GROUPING = {"spatial_scale": 0.5, "group_size": 2, "output_dim": 2}


def roi_align(features, rois, pooled_height, pooled_width, spatial_scale, sample_num=2, roi_end_mode=1):
    bins = np.array([pooled_height, pooled_width])
    result = np.zeros((len(rois), features.shape[1], *bins))
    for r, c, *cell in np.ndindex(result.shape):
        image, start = features[int(rois[r, 0]), c], rois[r, [2, 1]] * spatial_scale
        extent = (rois[r, [4, 3]] + roi_end_mode) * spatial_scale - start
        step = (extent if roi_end_mode else np.maximum(extent, 1)) / bins
        counts = np.full(2, sample_num) if sample_num > 0 else np.ceil(step).astype(int)
        points = np.array([start + (cell + (np.array(at) + 0.5) / counts) * step for at in np.ndindex(*counts)])
        inside = ((points >= -1) & (points <= image.shape)).all(1)
        result[r, c, *cell] = (ndimage.map_coordinates(image, points.T, order=1, mode="nearest") * inside).mean()
    return result


def ps_roi_pool(features, rois, spatial_scale, group_size, output_dim):
    rois = rois.mT.reshape(-1, 5)
    result = np.zeros((len(rois), output_dim, group_size, group_size))
    for r, c, i, j in np.ndindex(result.shape):
        x1, y1, x2, y2 = np.round(rois[r, 1:] * spatial_scale)
        ys, xs = (np.linspace(a, max(b, a + 1), group_size + 1) for a, b in ((y1, y2), (x1, x2)))
        image = features[int(rois[r, 0]), (c * group_size + i) * group_size + j]
        part = image[int(ys[i]) : math.ceil(ys[i + 1]), int(xs[j]) : math.ceil(xs[j + 1])]
        result[r, c, i, j] = part.mean() if part.size else 0
    return result


def transposed(forward, shape, dy):
    """The gradient of a linear function, one element at a time."""
    return np.reshape([(forward(unit.reshape(shape)) * dy).sum() for unit in np.eye(math.prod(shape))], shape)


def roi_align_grad(dy, rois, xdiff_shape, **settings):
    return transposed(lambda x: roi_align(x, rois, **settings), xdiff_shape, dy)


def ps_roi_pool_grad(dy, rois, input_size, **settings):
    return transposed(lambda x: ps_roi_pool(x, rois, **settings), (2, 8, *input_size), dy)


RECORDS = [
    OpInfo(
        primitive(ops.ROIAlign, *ALIGNMENT, "sample_num", "roi_end_mode"),
        roi_align,
        [
            Sample(randn(2, 2, 4, 5), ROIS, **ALIGNMENT),
            Sample(randn(2, 2, 4, 5), ROIS, **ALIGNMENT, sample_num=-1, roi_end_mode=0),
        ],
        WIDE,
        differentiable=(0,),
        static=(1,),
    ),
    OpInfo(
        primitive(ops.ROIAlignGrad, "xdiff_shape", *ALIGNMENT, "sample_num"),
        roi_align_grad,
        [Sample(randn(2, 1, 2, 3), ROIS, xdiff_shape=(2, 1, 3, 3), **ALIGNMENT, sample_num=n) for n in (2, 0)],
        WIDE,
        differentiable=False,
        static=(1,),
    ),
    OpInfo(
        primitive(ops.PSROIPooling, *GROUPING),
        ps_roi_pool,
        [Sample(randn(2, 8, 4, 5), GROUPED_ROIS, **GROUPING)],
        WIDE,
        static=(1,),
    ),
    OpInfo(
        primitive(ops.PSROIPoolingGrad, "input_size", *GROUPING),
        ps_roi_pool_grad,
        [Sample(randn(4, 2, 2, 2), GROUPED_ROIS, input_size=(3, 3), **GROUPING)],
        WIDE,
        differentiable=False,
        static=(1,),
    ),
]
