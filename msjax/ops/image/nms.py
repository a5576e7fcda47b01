"""Greedy choice of the best boxes that do not overlap. The result's length depends on values, so it runs in NumPy."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from msjax.base import dtypes
from msjax.base.checks import check_int, check_number, check_rank, check_shape, check_type, plain
from msjax.core.primitive import Primitive
from msjax.core.tensor import Tensor

__all__ = ["NonMaxSuppressionV3", "NonMaxSuppressionWithOverlaps"]


def _values(name: str, tensor: Tensor, rank: int) -> np.ndarray:
    check_rank(name, check_type(name, tensor, Tensor), rank)
    return tensor.asnumpy().astype(np.float64 if tensor.dtype == dtypes.float64 else np.float32)


def _select(scores: np.ndarray, floor: Any, limit: int, hides: Callable[[int, np.ndarray], np.ndarray]) -> Tensor:
    """Keep the best box that scores above `floor`, drop the others that it `hides`, and repeat up to `limit` times."""
    waiting = np.argsort(-scores, kind="stable")
    waiting = waiting[scores[waiting] > check_number("score_threshold", plain(floor))]
    kept: list[int] = []
    while waiting.size and len(kept) < limit:
        kept.append(waiting[0])
        waiting = waiting[1:][~hides(waiting[0], waiting[1:])]
    return Tensor(np.array(kept, np.int32))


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
        low, high = np.minimum(corners[:, :2], corners[:, 2:]), np.maximum(corners[:, :2], corners[:, 2:])
        areas = (high - low).prod(1)

        def hides(best: int, others: np.ndarray) -> np.ndarray:
            shared = (np.minimum(high[best], high[others]) - np.maximum(low[best], low[others])).clip(0).prod(1)
            return shared / np.where(shared > 0, areas[best] + areas[others] - shared, 1) > threshold

        return _select(merits, score_threshold, check_int("max_output_size", plain(max_output_size)), hides)


class NonMaxSuppressionWithOverlaps(Primitive):
    """As `NonMaxSuppressionV3`, but a kept box `j` drops box `i` where `overlaps[i, j]` reaches the threshold."""

    def __call__(
        self, overlaps: Tensor, scores: Tensor, max_output_size: Any, overlap_threshold: Any, score_threshold: Any
    ) -> Tensor:
        table, merits = _values("overlaps", overlaps, 2), _values("scores", scores, 1)
        check_shape("overlaps", table, merits.shape * 2)
        threshold = check_number("overlap_threshold", plain(overlap_threshold))
        limit = check_int("max_output_size", plain(max_output_size), 0)
        return _select(merits, score_threshold, limit, lambda best, others: table[others, best] >= threshold)
