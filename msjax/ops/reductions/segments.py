"""Reducing the rows that share a segment number."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from msjax.base import dtypes, versions
from msjax.base.checks import check_ints, check_rank, check_type
from msjax.base.errors import bad_value
from msjax.base.promotion import ARITHMETIC
from msjax.base.wide_types import widest_int
from msjax.core.dispatch import kernel
from msjax.core.primitive import Primitive
from msjax.core.tensor import Tensor
from msjax.ops.array.gathering import index_select
from msjax.ops.array.masking import check_integers
from msjax.ops.array.scattering import combine
from msjax.ops.array.sizes import check_size
from msjax.ops.value_checks import check_values, skips_bad_indices

__all__ = [
    "unsorted_segment_sum", "UnsortedSegmentSum", "unsorted_segment_prod", "UnsortedSegmentProd",
    "unsorted_segment_max", "UnsortedSegmentMax", "unsorted_segment_min", "UnsortedSegmentMin",
    "SegmentSum", "SegmentProd", "SegmentMax", "SegmentMin", "SegmentMean",
    "sparse_segment_mean", "SparseSegmentMean",
]  # fmt: skip


def _extreme(dtype: np.dtype, highest: bool, finite: bool) -> Any:
    if dtype == np.bool_:
        return highest
    if dtypes.is_float(dtype) and not finite:
        return np.inf if highest else -np.inf
    limits: Any = jnp.finfo(dtype) if dtypes.is_float(dtype) else jnp.iinfo(dtype)
    return limits.max if highest else limits.min


@kernel(ARITHMETIC, raw="ids")
def _segments(x: Array, ids: Array, *, count: int, how: str, limits_of: np.dtype | None) -> Array:
    """Reduce each segment. An empty one's maximum or minimum is a limit of `limits_of`, or without that 0."""
    check_integers("segment_ids", ids)
    if x.shape[: ids.ndim] != ids.shape:
        raise bad_value(f"the input's shape {x.shape} must start with that of 'segment_ids', {ids.shape}.")
    row = x.shape[ids.ndim :]
    rows, ids = x.reshape(ids.size, *row), ids.ravel().astype(widest_int())
    index = (jnp.where(ids < 0, count, ids),)
    start = _extreme(x.dtype, how == "min", finite=False) if how in ("max", "min") else int(how == "mul")
    result = combine(jnp.full(check_size((count, *row)), start, x.dtype), index, rows, "add" if how == "mean" else how)
    sizes = jnp.zeros(count, jnp.int32).at[index].add(1, mode="drop").reshape((count,) + (1,) * len(row))
    if how == "mean":
        return lax.div(result, jnp.broadcast_to(jnp.maximum(sizes, 1).astype(x.dtype), result.shape))
    if how in ("max", "min"):
        empty = 0 if limits_of is None else _extreme(limits_of, how == "min", finite=True)
        return jnp.where(sizes > 0, result, jnp.asarray(empty, x.dtype))
    return result


def _unsorted(x: Tensor, segment_ids: Tensor, num_segments: Any, how: str) -> Tensor:
    (count,) = check_ints("num_segments", num_segments, 1, 0)
    check_type("segment_ids", segment_ids, Tensor)
    result = _segments(x, segment_ids, count=count, how=how, limits_of=check_type("x", x, Tensor).dtype)
    if not (versions.before("segment_range") or skips_bad_indices()):
        check_values("segment_ids", segment_ids, lambda ids: ids < count, f"below 'num_segments', {count}", IndexError)
    return result


def unsorted_segment_sum(input_x: Tensor, segment_ids: Tensor, num_segments: Any) -> Tensor:
    """Sum the rows that share an id. A negative id leaves its row out, and an empty segment gives 0."""
    return _unsorted(input_x, segment_ids, num_segments, "add")


class UnsortedSegmentSum(Primitive):
    """Operator form of `unsorted_segment_sum`."""

    def __call__(self, input_x: Tensor, segment_ids: Tensor, num_segments: Any) -> Tensor:
        return unsorted_segment_sum(input_x, segment_ids, num_segments)


def unsorted_segment_prod(x: Tensor, segment_ids: Tensor, num_segments: Any) -> Tensor:
    """Multiply the rows that share an id. An empty segment gives 1."""
    return _unsorted(x, segment_ids, num_segments, "mul")


class UnsortedSegmentProd(Primitive):
    """Operator form of `unsorted_segment_prod`."""

    def __call__(self, input_x: Tensor, segment_ids: Tensor, num_segments: Any) -> Tensor:
        return unsorted_segment_prod(input_x, segment_ids, num_segments)


def unsorted_segment_max(x: Tensor, segment_ids: Tensor, num_segments: Any) -> Tensor:
    """Take the maximum of the rows that share an id. An empty segment gives the dtype's lowest finite value."""
    return _unsorted(x, segment_ids, num_segments, "max")


class UnsortedSegmentMax(Primitive):
    """Operator form of `unsorted_segment_max`."""

    def __call__(self, input_x: Tensor, segment_ids: Tensor, num_segments: Any) -> Tensor:
        return unsorted_segment_max(input_x, segment_ids, num_segments)


def unsorted_segment_min(x: Tensor, segment_ids: Tensor, num_segments: Any) -> Tensor:
    """Take the minimum of the rows that share an id. An empty segment gives the dtype's highest finite value."""
    return _unsorted(x, segment_ids, num_segments, "min")


class UnsortedSegmentMin(Primitive):
    """Operator form of `unsorted_segment_min`."""

    def __call__(self, input_x: Tensor, segment_ids: Tensor, num_segments: Any) -> Tensor:
        return unsorted_segment_min(input_x, segment_ids, num_segments)


def _sorted(x: Tensor, segment_ids: Tensor, how: str) -> Tensor:
    check_rank("segment_ids", check_type("segment_ids", segment_ids, Tensor), 1)
    ids = segment_ids.asnumpy()
    if (ids[:1] < 0).any() or (ids[1:] < ids[:-1]).any():
        raise bad_value(f"'segment_ids' must be sorted and not negative, but is {ids}. See the unsorted operators.")
    return _segments(x, segment_ids, count=int(ids[-1]) + 1 if ids.size else 0, how=how, limits_of=None)


class _Segment(Primitive):
    _how: str

    def __call__(self, input_x: Tensor, segment_ids: Tensor) -> Tensor:
        return _sorted(input_x, segment_ids, self._how)


class SegmentSum(_Segment):
    """Sum the rows of each segment, given sorted numbers. An empty segment gives 0."""

    _how = "add"


class SegmentProd(_Segment):
    """Multiply the rows of each segment, given sorted numbers. An empty segment gives 1."""

    _how = "mul"


class SegmentMax(_Segment):
    """Take the maximum of the rows of each segment, given sorted numbers. An empty segment gives 0."""

    _how = "max"


class SegmentMin(_Segment):
    """Take the minimum of the rows of each segment, given sorted numbers. An empty segment gives 0."""

    _how = "min"


class SegmentMean(_Segment):
    """Average the rows of each segment, given sorted numbers. An empty segment gives 0, and integers truncate."""

    _how = "mean"


def sparse_segment_mean(x: Tensor, indices: Tensor, segment_ids: Tensor) -> Tensor:
    """Return `SegmentMean` of the rows `x[indices]`."""
    return _sorted(index_select(x, 0, indices), segment_ids, "mean")


class SparseSegmentMean(Primitive):
    """Operator form of `sparse_segment_mean`."""

    def __call__(self, x: Tensor, indices: Tensor, segment_ids: Tensor) -> Tensor:
        return sparse_segment_mean(x, indices, segment_ids)
