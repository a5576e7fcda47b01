"""The Primitives that reduce chosen rows of a dense tensor by segment."""

from __future__ import annotations

from typing import Any

from msjax.base.checks import check_int, check_rank, check_shape
from msjax.core.indexing import check_indices
from msjax.core.primitive import Primitive
from msjax.core.tensor import Tensor
from msjax.ops.array.creation import ones
from msjax.ops.reductions.segments import unsorted_segment_sum

__all__ = [
    "SparseSegmentMeanWithNumSegments", "SparseSegmentSqrtN", "SparseSegmentSqrtNWithNumSegments", "SparseSegmentSum",
    "SparseSegmentSumWithNumSegments",
]  # fmt: skip


class _BySegment(Primitive):
    _power = 0.0  # each sum is divided by this power of its number of rows

    def __call__(self, x: Tensor, indices: Tensor, segment_ids: Tensor, num_segments: Any = None) -> Tensor:
        check_rank("indices", indices, 1)
        check_shape("segment_ids", segment_ids, indices.shape)
        count = segment_ids.asnumpy().max(initial=-1) + 1 if num_segments is None else num_segments
        count = check_int("num_segments", int(count), 0)
        check_indices(indices, len(x), negative=False)
        check_indices(segment_ids, count, "segment_ids", negative=False)
        sums = unsorted_segment_sum(x[indices], segment_ids, count)
        if not self._power:
            return sums
        sizes = unsorted_segment_sum(ones(indices.shape + (1,) * (x.ndim - 1), x.dtype), segment_ids, count)
        return sums / sizes.clamp(min=1) ** self._power


class SparseSegmentSum(_BySegment):
    """Add the rows `x[indices]` that share a segment. An empty segment gives zeros."""


class SparseSegmentSumWithNumSegments(_BySegment):
    """`SparseSegmentSum` with `num_segments` rows in its result."""


class SparseSegmentSqrtN(_BySegment):
    """`SparseSegmentSum`, divided by the root of each segment's size."""

    _power = 0.5


class SparseSegmentSqrtNWithNumSegments(SparseSegmentSqrtN):
    """`SparseSegmentSqrtN` with `num_segments` rows in its result."""


class SparseSegmentMeanWithNumSegments(_BySegment):
    """`SparseSegmentMean` with `num_segments` rows in its result."""

    _power = 1.0
