"""Finding the bin that each value falls in, and counting bins."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from msjax.base import dtypes
from msjax.base.checks import (
    check_bool,
    check_choice,
    check_int,
    check_ints,
    check_number,
    check_rank,
    check_shape,
    check_type,
)
from msjax.base.errors import bad_value
from msjax.base.promotion import COMMON, widen
from msjax.base.wide_types import widest_float, widest_int
from msjax.core.aliases import DTypeLike, Shape
from msjax.core.dispatch import kernel
from msjax.core.indexing import check_indices
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.ops.array.masking import check_integers
from msjax.ops.array.sizes import check_size
from msjax.ops.array.unique import check_index_dtype
from msjax.ops.elementwise.python_ints import compared
from msjax.ops.value_checks import check_interval, check_values, inspected, refuse

__all__ = [
    "searchsorted", "SearchSorted", "LowerBound", "UpperBound", "bucketize", "Bucketize",
    "bincount", "Bincount", "histc", "Histogram", "HistogramFixedWidth",
]  # fmt: skip


@kernel(COMMON, raw="sorter")
def _search(sequence: Array, values: Array, sorter: Array | None, *, right: bool, dtype: np.dtype) -> Array:
    check_rank("sorted_sequence", sequence, at_least=1)
    if sorter is not None:
        check_integers("sorter", sorter)
        check_shape("sorter", sorter, sequence.shape)
        sequence = jnp.take_along_axis(sequence, sorter, -1, mode="clip")
    if sequence.ndim > 1 and sequence.shape[:-1] != values.shape[:-1]:
        raise bad_value(f"the shapes {sequence.shape} and {values.shape} must agree except on the last axis.")
    find: Any = functools.partial(jnp.searchsorted, side="right" if right else "left")
    for _ in range(sequence.ndim - 1):
        find = jax.vmap(find)
    return find(sequence, values).astype(dtype)


def searchsorted(
    sorted_sequence: Tensor,
    values: Any,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """Return where each value would go along the last axis: before equal ones, or with `right` after them."""
    if check_choice("side", side, (None, "left", "right")) == "left" and right:
        raise bad_value("side='left' contradicts right=True. Pass only one of them.")
    if sorter is not None:
        check_indices(sorter, sorted_sequence.shape[-1], "sorter")
    dtype = dtypes.int32 if check_bool("out_int32", out_int32) else dtypes.int64
    right = check_bool("right", right) or side == "right"
    return _search(*compared(sorted_sequence, values), sorter, right=right, dtype=dtype)


class SearchSorted(Primitive):
    """Operator form of `searchsorted`. 1.8 has `out_int32` in the place of `dtype`."""

    @prim_attr_register
    def __init__(self, dtype: DTypeLike = dtypes.int64, right: bool = False, *, out_int32: bool = False) -> None:
        self.out_int32 = check_bool("out_int32", out_int32) or dtype is True
        self.dtype = dtypes.int64 if isinstance(dtype, bool) else check_index_dtype("dtype", dtype)
        self.right = check_bool("right", right)

    def __call__(self, sorted_sequence: Tensor, values: Tensor, sorter: Tensor | None = None) -> Tensor:
        narrow = self.out_int32 or self.dtype is dtypes.int32
        return searchsorted(sorted_sequence, values, out_int32=narrow, right=self.right, sorter=sorter)


class _Bound(Primitive):
    _right: bool

    @prim_attr_register
    def __init__(self, out_type: Any = dtypes.int32) -> None:
        self.out_type = check_index_dtype("out_type", out_type)

    def __call__(self, sorted_x: Tensor, values: Tensor) -> Tensor:
        check_rank("sorted_x", check_type("sorted_x", sorted_x, Tensor), 2)
        return _search(sorted_x, values, None, right=self._right, dtype=self.out_type)


class LowerBound(_Bound):
    """Operator form of `searchsorted` along the rows of a matrix."""

    _right = False


class UpperBound(_Bound):
    """Operator form of `searchsorted` with `right`, along the rows of a matrix."""

    _right = True


def bucketize(input: Tensor, boundaries: Any, *, right: bool = False) -> Tensor:
    """Return the number of sorted boundaries below each value, or with `right` not above it, as int32."""
    wide = check_type("input", input, Tensor).dtype in (dtypes.float64, dtypes.int32, dtypes.int64)
    edges = (
        boundaries if isinstance(boundaries, Tensor) else Tensor(boundaries, dtypes.float64 if wide else dtypes.float32)
    )
    check_rank("boundaries", edges, 1)
    (given,) = inspected(edges if isinstance(boundaries, Tensor) else boundaries)
    refuse(given[1:] < given[:-1], "'boundaries' must be sorted.")
    return searchsorted(edges, input, out_int32=True, right=right)


class Bucketize(Primitive):
    """Operator form of `bucketize` with `right`."""

    @prim_attr_register
    def __init__(self, boundaries: Sequence[float]) -> None:
        self.boundaries = [check_number("boundaries", x) for x in check_type("boundaries", boundaries, list, tuple)]

    def __call__(self, input: Tensor) -> Tensor:
        return bucketize(input, self.boundaries, right=True)


@kernel()
def _count(bins: Array, weights: Array | None, *, length: int, dtype: np.dtype) -> Array:
    """Total the weights in each bin. Bins from `length` on are left out."""
    check_integers("input", bins)
    if weights is not None:
        check_shape("weights", weights, bins.shape)
    amounts = jnp.ones(bins.shape, widest_int()) if weights is None else widen(weights)
    amounts = amounts.astype(jnp.result_type(amounts, dtype)) if weights is not None else amounts
    totals = jnp.zeros(check_size([length]), amounts.dtype).at[bins.astype(widest_int())]
    return totals.add(amounts, mode="drop", wrap_negative_indices=False).astype(dtype)


def _bins_needed(x: Tensor) -> int:
    values = x.asnumpy()
    if values.min(initial=0) < 0:
        raise bad_value(f"the values to count must not be negative, but got {values.min()}.")
    return int(values.max()) + 1 if values.size else 0


def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """Count each integer from 0 up in a vector, or total its weights, as float32; float64 weights keep their dtype."""
    check_rank("input", check_type("input", input, Tensor), 1)
    dtype = dtypes.float64 if weights is not None and weights.dtype is dtypes.float64 else dtypes.float32
    return _count(input, weights, length=max(_bins_needed(input), check_int("minlength", minlength, 0)), dtype=dtype)


class Bincount(Primitive):
    """Total the weights of each integer below `size`. Empty weights count as ones."""

    def __call__(self, array: Tensor, size: Shape, weights: Tensor) -> Tensor:
        check_values("array", check_type("array", array, Tensor), lambda x: x >= 0, "at least 0")
        length = check_ints("size", size, 1, 0)[0]
        return _count(array, weights if weights.size else None, length=length, dtype=weights.dtype)


@kernel(raw="bounds")
def _histogram(x: Array, bounds: Array | None, *, bins: int, keep_outside: bool, dtype: np.dtype) -> Array:
    check_size([bins])
    x = lax.stop_gradient(x).ravel().astype(widest_float())
    if bounds is None:
        low, high = jnp.nanmin(x, initial=math.inf), jnp.nanmax(x, initial=-math.inf)
        low, high = low - (low == high), high + (low == high)
    else:
        check_shape("range", bounds, (2,))
        low, high = lax.stop_gradient(bounds).astype(x.dtype)
    chosen = jnp.clip(jnp.floor((x - low) * bins / (high - low)), 0, bins - 1).astype(jnp.int32)
    counted = ~jnp.isnan(x) if keep_outside else (x >= low) & (x <= high)
    return _count.function(jnp.where(counted, chosen, bins), None, length=bins, dtype=dtype)


def histc(input: Tensor, bins: int = 100, min: float = 0.0, max: float = 0.0) -> Tensor:
    """Count the values in equal bins from `min` to `max`, or where those are equal, over the range of the data."""
    if check_number("min", min) > check_number("max", max):
        raise bad_value(f"'min' must not exceed 'max', but they are {min} and {max}.")
    bounds = None if min == max else np.array([min, max], np.float64)
    dtype = (
        dtypes.float32 if check_type("input", input, Tensor).dtype in (dtypes.float16, dtypes.bfloat16) else input.dtype
    )
    if bounds is None and input.is_floating_point():
        check_interval("input", input, lambda x: abs(x) < math.inf, "finite to give a range, unless 'min' and 'max' do")
    return _histogram(input, bounds, bins=check_int("bins", bins, 1), keep_outside=False, dtype=dtype)


class Histogram(Primitive):
    """Operator form of `histc`."""

    @prim_attr_register
    def __init__(self, bins: int = 100, min: float = 0.0, max: float = 0.0) -> None:
        self.bins, self.min, self.max = check_int("bins", bins, 1), check_number("min", min), check_number("max", max)

    def __call__(self, x: Tensor) -> Tensor:
        return histc(x, self.bins, self.min, self.max)


class HistogramFixedWidth(Primitive):
    """Count the values in equal bins over `range`. Those outside it go to the first or the last bin."""

    @prim_attr_register
    def __init__(self, nbins: int, dtype: str = "int32") -> None:
        self.nbins, self.dtype = check_int("nbins", nbins, 1), check_choice("dtype", dtype, ("int32", "int64"))

    def __call__(self, x: Tensor, range: Tensor) -> Tensor:
        check_shape("range", check_type("range", range, Tensor), (2,))
        (ends,) = inspected(range)
        refuse(~(ends[0] < ends[1]), "'range' must rise.")
        return _histogram(x, range, bins=self.nbins, keep_outside=True, dtype=dtypes.to_numpy(self.dtype))
