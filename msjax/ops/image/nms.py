"""Greedy choice of the best boxes that do not overlap. The result's length depends on values, so it runs in NumPy."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from msjax.base import dtypes
from msjax.base.checks import check_bool, check_int, check_number, check_rank, check_shape, check_type, plain
from msjax.base.errors import bad_value
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.ops.array.sizes import check_size

__all__ = ["CombinedNonMaxSuppression", "NonMaxSuppressionV3", "NonMaxSuppressionWithOverlaps"]

_Hides = Callable[[int, np.ndarray], np.ndarray]


def _values(name: str, tensor: Tensor, rank: int) -> np.ndarray:
    check_rank(name, check_type(name, tensor, Tensor), rank)
    return tensor.asnumpy().astype(np.float64 if tensor.dtype == dtypes.float64 else np.float32)


def _select(scores: np.ndarray, floor: Any, limit: int, hides: _Hides) -> np.ndarray:
    """Keep the best box that scores above `floor`, drop the others that it `hides`, and repeat up to `limit` times."""
    waiting = np.argsort(-scores, kind="stable")
    waiting = waiting[scores[waiting] > check_number("score_threshold", plain(floor))]
    kept: list[int] = []
    while waiting.size and len(kept) < limit:
        kept.append(waiting[0])
        waiting = waiting[1:][~hides(waiting[0], waiting[1:])]
    return np.array(kept, np.int32)


def _by_iou(corners: np.ndarray, threshold: float) -> _Hides:
    low, high = np.minimum(corners[:, :2], corners[:, 2:]), np.maximum(corners[:, :2], corners[:, 2:])
    areas = (high - low).prod(1)

    def hides(best: int, others: np.ndarray) -> np.ndarray:
        shared = (np.minimum(high[best], high[others]) - np.maximum(low[best], low[others])).clip(0).prod(1)
        return shared / np.where(shared > 0, areas[best] + areas[others] - shared, 1) > threshold

    return hides


class NonMaxSuppressionV3(Primitive):
    """Return the indices of the boxes, best first, whose IoU with each better kept box is at most `iou_threshold`.

    A box is any two opposite corners.
    """

    def __call__(
        self, boxes: Tensor, scores: Tensor, max_output_size: Any, iou_threshold: Any, score_threshold: Any
    ) -> Tensor:
        corners, merits = _values("boxes", boxes, 2), _values("scores", scores, 1)
        check_shape("boxes", corners, (len(merits), 4))
        threshold = check_number("iou_threshold", plain(iou_threshold), 0, 1)
        limit = check_int("max_output_size", plain(max_output_size))
        return Tensor(_select(merits, score_threshold, limit, _by_iou(corners, threshold)))


class NonMaxSuppressionWithOverlaps(Primitive):
    """As `NonMaxSuppressionV3`, but a kept box `j` drops box `i` where `overlaps[i, j]` reaches the threshold."""

    def __call__(
        self, overlaps: Tensor, scores: Tensor, max_output_size: Any, overlap_threshold: Any, score_threshold: Any
    ) -> Tensor:
        table, merits = _values("overlaps", overlaps, 2), _values("scores", scores, 1)
        check_shape("overlaps", table, merits.shape * 2)
        threshold = check_number("overlap_threshold", plain(overlap_threshold))
        limit = check_int("max_output_size", plain(max_output_size), 0)
        return Tensor(_select(merits, score_threshold, limit, lambda best, others: table[others, best] >= threshold))


class CombinedNonMaxSuppression(Primitive):
    """`NonMaxSuppressionV3` for each class of each image, and then the best `max_total_size` of each image.

    `boxes` is `(N, boxes, 1 or classes, 4)`, and `scores` `(N, boxes, classes)`. It returns the boxes, scores and
    classes, padded with zeros, and each image's count. `clip_boxes` limits the corners to [0, 1], and `pad_per_class`
    pads no further than all the classes could fill.
    """

    @prim_attr_register
    def __init__(self, pad_per_class: bool = False, clip_boxes: bool = True) -> None:
        self.pad_per_class = check_bool("pad_per_class", pad_per_class)
        self.clip_boxes = check_bool("clip_boxes", clip_boxes)

    def __call__(
        self, boxes: Tensor, scores: Tensor, max_output_size_per_class: Any, max_total_size: Any, iou_threshold: Any,
        score_threshold: Any,
    ) -> tuple[Tensor, ...]:  # fmt: skip
        corners, merits = _values("boxes", boxes, 4), _values("scores", scores, 3)
        if corners.shape not in ((*merits.shape, 4), (*merits.shape[:2], 1, 4)):
            raise bad_value(f"'boxes' of shape {corners.shape} do not fit 'scores' of shape {merits.shape}.")
        corners, (batch, _, classes) = np.broadcast_to(corners, (*merits.shape, 4)), merits.shape
        each = check_int("max_output_size_per_class", plain(max_output_size_per_class), 1)
        total = check_int("max_total_size", plain(max_total_size), 1)
        total = min(total, each * classes) if self.pad_per_class else total
        threshold, floor = check_number("iou_threshold", plain(iou_threshold), 0, 1), plain(score_threshold)
        found, counts = np.zeros(check_size((batch, total, 6)), np.float32), np.zeros(batch, np.int32)
        for image in range(batch):
            rows = [
                (*corners[image, box, kind], merits[image, box, kind], kind)
                for kind in range(classes)
                for box in _select(merits[image, :, kind], floor, each, _by_iou(corners[image, :, kind], threshold))
            ]
            counts[image] = min(len(rows), total)
            found[image, : counts[image]] = np.reshape(sorted(rows, key=lambda row: -row[4])[:total], (-1, 6))
        kept = found[..., :4].clip(0, 1) if self.clip_boxes else found[..., :4]
        return Tensor(kept), Tensor(found[..., 4]), Tensor(found[..., 5]), Tensor(counts)
