import math

import numpy as np

import msjax as ms
from msjax import ops
from tests.ops.opinfo import OpInfo, Sample, primitive, randn, uniform

WIDE = (ms.float32, ms.float64)


def boxes(count, seed=0):
    corners = uniform(0, 6, count, 2, seed=seed)
    return np.hstack([corners, corners + uniform(3, 9, count, 2, seed=seed + 9)])


def overlap(a, b, edge, mode="iou"):
    shared = math.prod(max(min(a[i + 2], b[i + 2]) - max(a[i], b[i]) + edge, 0) for i in (0, 1))
    first, second = ((box[2] - box[0] + edge) * (box[3] - box[1] + edge) for box in (a, b))
    return shared / (first + second - shared if mode == "iou" else second)


def iou(anchors, truths, mode="iou"):
    return np.array([[overlap(anchor, truth, 1, mode) for anchor in anchors] for truth in truths])


def nms(rows, iou_threshold):
    rows, kept = rows[np.argsort(-rows[:, 4])], []
    for row in rows:
        kept.append(all(overlap(row, other, 0) <= iou_threshold for other in rows[: len(kept)][np.array(kept, bool)]))
    return rows, np.arange(len(rows)), np.array(kept, bool)


def encode(anchors, truths, means=0, stds=1):
    size, true_size = (box[:, 2:] - box[:, :2] + 1 for box in (anchors, truths))
    shift = truths[:, :2] + true_size / 2 - anchors[:, :2] - size / 2
    return (np.hstack([shift / size, np.log(true_size / size)]) - means) / stds


def decode(anchors, deltas, max_shape):
    size = anchors[:, 2:] - anchors[:, :2] + 1
    new_size = size * np.clip(np.exp(deltas[:, 2:]), 0.016, 1 / 0.016)
    corner = anchors[:, :2] + size * (0.5 + deltas[:, :2]) - new_size / 2
    return np.clip(np.hstack([corner, corner + new_size - 1]), 0, np.tile(max_shape[::-1], 2) - 1)


RECORDS = [
    OpInfo(
        ops.iou,
        iou,
        [Sample(boxes(3), boxes(2)), Sample(boxes(3), boxes(2), mode="iof")],
        spellings=[primitive(ops.IOU, "mode")],
    ),
    OpInfo(
        primitive(ops.NMSWithMask, "iou_threshold"),
        nms,
        [Sample(np.hstack([boxes(n), randn(n, 1)]), iou_threshold=0.3) for n in (12, 0)],
        WIDE,
        result=(None, ms.int32, ms.bool_),
    ),
    OpInfo(
        ops.check_valid,
        lambda b, image: (b >= 0).all(1) & (b[:, 2] <= 11) & (b[:, 3] <= 8),
        [Sample(boxes(9) - 1, np.array([6, 8, 1.5]))],
        WIDE,
        [primitive(ops.CheckValid)],
        ms.bool_,
        differentiable=False,
    ),
    OpInfo(
        ops.bounding_box_encode,
        encode,
        [Sample(boxes(3), boxes(3, 1), means=(0.1, 0.2, 0.3, 0.4), stds=(1.0, 2.0, 3.0, 4.0))],
        spellings=[primitive(ops.BoundingBoxEncode, "means", "stds")],
    ),
    OpInfo(
        ops.bounding_box_decode,
        decode,
        [
            Sample(boxes(3), randn(3, 4), max_shape=(9, 14)),
            Sample(boxes(3), np.full((3, 4), 0.2) * [1, 1, 50, -50], max_shape=(900, 900)),
        ],
        spellings=[primitive(ops.BoundingBoxDecode, "max_shape")],
    ),
]
