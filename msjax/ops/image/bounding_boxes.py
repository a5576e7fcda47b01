"""Boxes as rows of (x1, y1, x2, y2): overlap, suppression, and offsets from anchors."""

from __future__ import annotations

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from msjax.base.checks import check_choice, check_ints, check_number, check_shape, check_type
from msjax.base.errors import bad_value
from msjax.base.promotion import FLOAT, FLOAT_ONLY
from msjax.core.dispatch import kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor

__all__ = [
    "iou", "IOU", "NMSWithMask", "check_valid", "CheckValid",
    "bounding_box_encode", "BoundingBoxEncode", "bounding_box_decode", "BoundingBoxDecode",
]  # fmt: skip

_ZEROS, _ONES = (0.0, 0.0, 0.0, 0.0), (1.0, 1.0, 1.0, 1.0)

_PAIRS_AT_ONCE = 1 << 20  # of boxes. The gradient of `iou` keeps some twenty numbers for each pair


def check_rows(name: str, boxes: Array, width: int = 4) -> Array:
    if boxes.ndim != 2 or boxes.shape[1] != width:
        raise bad_value(f"'{name}' must have shape (n, {width}), but has shape {boxes.shape}.")
    return boxes


def _overlap(first: Array, second: Array, edge: int) -> tuple[Array, Array, Array]:
    """Return the shared area and the area of each box. `edge` is 1 where a box includes its last pixel."""
    width, height = (
        jnp.minimum(first[..., n + 2], second[..., n + 2]) - jnp.maximum(first[..., n], second[..., n]) + edge
        for n in range(2)
    )
    areas = [(box[..., 2] - box[..., 0] + edge) * (box[..., 3] - box[..., 1] + edge) for box in (first, second)]
    return jnp.maximum(width, 0) * jnp.maximum(height, 0), areas[0], areas[1]


@kernel(FLOAT_ONLY)
def _iou(anchors: Array, truths: Array, *, mode: str) -> Array:
    check_rows("anchor_boxes", anchors)
    check_rows("gt_boxes", truths)

    def ratios(boxes: Array) -> Array:
        shared, anchor, truth = _overlap(anchors, boxes[..., None, :], 1)
        return shared / ((anchor + truth - shared if mode == "iou" else truth) + 1e-10)

    if anchors.shape[0] * truths.shape[0] <= _PAIRS_AT_ONCE:
        return ratios(truths)
    return lax.map(jax.checkpoint(ratios), truths, batch_size=max(1, _PAIRS_AT_ONCE // len(anchors)))


def iou(anchor_boxes: Tensor, gt_boxes: Tensor, mode: str = "iou") -> Tensor:
    """Return the shared area over the union, or for "iof" over the true box, with a row for each true box."""
    return _iou(anchor_boxes, gt_boxes, mode=check_choice("mode", mode, ("iou", "iof")))


class IOU(Primitive):
    """Operator form of `iou`."""

    @prim_attr_register
    def __init__(self, mode: str = "iou") -> None:
        self.mode = check_choice("mode", mode, ("iou", "iof"))

    def __call__(self, anchor_boxes: Tensor, gt_boxes: Tensor) -> Tensor:
        return iou(anchor_boxes, gt_boxes, self.mode)


@kernel(FLOAT_ONLY)
def _nms(boxes: Array, *, threshold: float) -> tuple[Array, Array, Array]:
    boxes = boxes[jnp.argsort(-check_rows("bboxes", boxes, 5)[:, 4])]
    ranks, fixed = jnp.arange(len(boxes), dtype=jnp.int32), lax.stop_gradient(boxes)

    def suppress(kept: Array, row: tuple[Array, Array]) -> tuple[Array, None]:
        rank, box = row
        shared, first, second = _overlap(box, fixed, 0)
        return kept & ~(kept[rank] & (ranks > rank) & (shared / (first + second - shared) > threshold)), None

    kept = jnp.ones(len(boxes), bool)
    return boxes, ranks, lax.scan(suppress, kept, (ranks, fixed))[0] if len(boxes) else kept


class NMSWithMask(Primitive):
    """Sort boxes by their fifth column, a score. Return them, their ranks, and which no better kept box overlaps."""

    @prim_attr_register
    def __init__(self, iou_threshold: float = 0.5) -> None:
        self.iou_threshold = check_number("iou_threshold", iou_threshold)

    def __call__(self, bboxes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return _nms(bboxes, threshold=self.iou_threshold)


@kernel(FLOAT)
def _check_valid(boxes: Array, image: Array) -> Array:
    check_rows("bboxes", boxes)
    check_shape("img_metas", image, (3,))
    return ((boxes[:, :2] >= 0) & (boxes[:, 2:] <= image[1::-1] * image[2] - 1)).all(1)


def check_valid(bboxes: Tensor, img_metas: Tensor) -> Tensor:
    """Return whether each box lies inside an image given as (height, width, scale)."""
    return _check_valid(bboxes, img_metas)


class CheckValid(Primitive):
    """Operator form of `check_valid`."""

    def __call__(self, bboxes: Tensor, img_metas: Tensor) -> Tensor:
        return check_valid(bboxes, img_metas)


def _four(name: str, values: Any) -> tuple[float, ...]:
    if len(check_type(name, values, tuple, list)) != 4:
        raise bad_value(f"'{name}' must hold 4 numbers, but got {values}.")
    return tuple(check_number(name, value) for value in values)


def _centre_and_size(boxes: Array) -> tuple[Array, Array]:
    return (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2] + 1


@kernel(FLOAT_ONLY)
def _encode(anchors: Array, truths: Array, *, means: Any, stds: Any) -> Array:
    check_shape("groundtruth_box", truths, check_rows("anchor_box", anchors).shape)
    (centre, size), (true_centre, true_size) = _centre_and_size(anchors), _centre_and_size(truths)
    deltas = jnp.concatenate([(true_centre - centre) / size, jnp.log(true_size / size)], 1)
    return (deltas - jnp.array(means, deltas.dtype)) / jnp.array(stds, deltas.dtype)


def bounding_box_encode(anchor_box: Tensor, groundtruth_box: Tensor, means: Any = _ZEROS, stds: Any = _ONES) -> Tensor:
    """Return the standardised shift of the centre and logarithm of the growth from each anchor to its true box."""
    return _encode(anchor_box, groundtruth_box, means=_four("means", means), stds=_four("stds", stds))


class BoundingBoxEncode(Primitive):
    """Operator form of `bounding_box_encode`."""

    @prim_attr_register
    def __init__(self, means: Any = _ZEROS, stds: Any = _ONES) -> None:
        self.means, self.stds = _four("means", means), _four("stds", stds)

    def __call__(self, anchor_box: Tensor, groundtruth_box: Tensor) -> Tensor:
        return bounding_box_encode(anchor_box, groundtruth_box, self.means, self.stds)


@kernel(FLOAT_ONLY)
def _decode(anchors: Array, deltas: Array, *, image: Any, means: Any, stds: Any, limit: float) -> Array:
    check_shape("deltas", deltas, check_rows("anchor_box", anchors).shape)
    deltas = deltas * jnp.array(stds, deltas.dtype) + jnp.array(means, deltas.dtype)
    centre, size = _centre_and_size(anchors)
    centre, reach = centre + size * deltas[:, :2], (size * jnp.exp(jnp.clip(deltas[:, 2:], -limit, limit)) - 1) / 2
    return jnp.clip(jnp.concatenate([centre - reach, centre + reach], 1), 0, jnp.array(image[::-1] * 2, size.dtype) - 1)


def bounding_box_decode(
    anchor_box: Tensor,
    deltas: Tensor,
    max_shape: Any,
    means: Any = _ZEROS,
    stds: Any = _ONES,
    wh_ratio_clip: float = 0.016,
) -> Tensor:
    """Undo `bounding_box_encode`, limit the growth by `wh_ratio_clip`, and clip to an image of `max_shape`."""
    limit = abs(math.log(check_number("wh_ratio_clip", wh_ratio_clip, 0, ends="()")))
    image = check_ints("max_shape", max_shape, 2)
    return _decode(anchor_box, deltas, image=image, means=_four("means", means), stds=_four("stds", stds), limit=limit)


class BoundingBoxDecode(Primitive):
    """Operator form of `bounding_box_decode`."""

    @prim_attr_register
    def __init__(self, max_shape: Any, means: Any = _ZEROS, stds: Any = _ONES, wh_ratio_clip: float = 0.016) -> None:
        self.max_shape, self.wh_ratio_clip = check_ints("max_shape", max_shape, 2), wh_ratio_clip
        self.means, self.stds = _four("means", means), _four("stds", stds)

    def __call__(self, anchor_box: Tensor, deltas: Tensor) -> Tensor:
        return bounding_box_decode(anchor_box, deltas, self.max_shape, self.means, self.stds, self.wh_ratio_clip)
