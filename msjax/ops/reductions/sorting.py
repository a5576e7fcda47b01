"""Sorting and order statistics. Sorts are stable in both directions, and NaN counts as the largest value."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from msjax.base import dtypes
from msjax.base.checks import check_axis, check_bool, check_int, check_ints, check_rank, check_shape, check_type
from msjax.base.errors import bad_type, bad_value
from msjax.base.promotion import FLOAT, MOVE
from msjax.base.wide_types import widest_int
from msjax.core.dispatch import kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.ops.array.masking import check_integers
from msjax.ops.value_checks import check_values

__all__ = [
    "sort", "Sort", "argsort", "msort", "topk", "top_k", "TopK", "intopk", "InTopK", "NthElement",
    "median", "nanmedian", "Median", "quantile", "nanquantile", "Quantile",
]  # fmt: skip


def _lines(x: Array, axis: int) -> tuple[Array, int]:
    """Return `x` with `axis` last, and where that axis was. A scalar is a line of one."""
    if x.dtype.kind == "c":
        raise bad_type("complex numbers have no order. Take their real part or their magnitude first.")
    axis = check_axis(axis, x.ndim)
    return jnp.moveaxis(jnp.atleast_1d(x), axis, -1), axis


def _order(lines: Array, descending: bool = False) -> Array:
    return jnp.argsort(lax.stop_gradient(lines), axis=-1, descending=descending, dtype=jnp.int32)


def _picked(x: Array, lines: Array, indices: Array, axis: int, keep: bool = True) -> tuple[Array, Array]:
    """Return the elements of `lines` at `indices`, and the indices, with the last axis back at `axis` or dropped."""
    values = jnp.take_along_axis(lines, indices, -1, mode="promise_in_bounds")
    if keep and x.ndim:
        return jnp.moveaxis(values, -1, axis), jnp.moveaxis(indices, -1, axis)
    return values.squeeze(-1), indices.squeeze(-1)


@kernel(MOVE, reuses=True)
def sort_kernel(x: Array, *, axis: int, descending: bool, wide: bool = False) -> tuple[Array, Array]:
    """The indices are int32, or if `wide`, int64."""
    lines, axis = _lines(x, axis)
    return _picked(x, lines, _order(lines, descending).astype(widest_int() if wide else jnp.int32), axis)


def sort(input_x: Tensor, axis: int = -1, descending: bool = False) -> tuple[Tensor, Tensor]:
    """Return the values in order along `axis`, and their int32 indices."""
    return sort_kernel(input_x, axis=check_int("axis", axis), descending=check_bool("descending", descending))


class Sort(Primitive):
    """Operator form of `sort`."""

    @prim_attr_register
    def __init__(self, axis: int = -1, descending: bool = False) -> None:
        self.axis, self.descending = check_int("axis", axis), check_bool("descending", descending)

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return sort(x, self.axis, self.descending)


def argsort(input: Tensor, axis: int = -1, descending: bool = False) -> Tensor:
    """Return the indices of `sort`."""
    return sort(input, axis, descending)[1]


def msort(input: Tensor) -> Tensor:
    """Return the values in order along the first axis."""
    return sort(input, 0)[0]


def _keys(x: Array, largest: bool) -> Array:
    """Return keys for `lax.top_k`, which orders floats by their bits: a NaN by its sign, and -0.0 before 0.0."""
    if not dtypes.is_float(x.dtype):
        return (x if largest else ~x).astype(jnp.uint8 if x.dtype == np.bool_ else x.dtype)
    signed = lax.stop_gradient(x if largest else -x)
    return jnp.where(jnp.isnan(x), np.nan if largest else -np.nan, jnp.where(x == 0, 0, signed))


@kernel(MOVE, reuses=True)
def _topk(x: Array, *, k: int, axis: int, largest: bool, ordered: bool, wide: bool) -> tuple[Array, Array]:
    lines, axis = _lines(x, axis)
    check_int("k", k, 0, lines.shape[-1])
    if k == lines.shape[-1] and not ordered:
        order = lax.broadcasted_iota(jnp.int32, lines.shape, lines.ndim - 1)
    else:
        order = lax.top_k(_keys(lines, largest), k)[1]
    return _picked(x, lines, order.astype(widest_int()) if wide else order, axis)


def top_few(x: Tensor, k: Any, dim: int | None, largest: bool, ordered: bool, wide: bool) -> tuple[Tensor, Tensor]:
    """`topk`, with int64 indices if `wide`."""
    largest, ordered = check_bool("largest", largest), check_bool("sorted", ordered)
    axis = -1 if dim is None else check_int("dim", dim)
    return _topk(x, k=check_ints("k", k, 1)[0], axis=axis, largest=largest, ordered=ordered, wide=wide)


def topk(
    input: Tensor, k: Any, dim: int | None = None, largest: bool = True, sorted: bool = True
) -> tuple[Tensor, Tensor]:
    """Return the `k` largest or smallest values along `dim`, by default the last, and their int32 indices.

    Without `sorted`, a whole axis keeps its order, and a part of one comes sorted all the same.
    """
    return top_few(input, k, dim, largest, sorted, False)


def top_k(input_x: Tensor, k: Any, sorted: bool = True) -> tuple[Tensor, Tensor]:
    """Return `topk` along the last axis."""
    return topk(input_x, k, sorted=sorted)


class TopK(Primitive):
    """Operator form of `top_k`."""

    @prim_attr_register
    def __init__(self, sorted: bool = True) -> None:
        self.sorted = check_bool("sorted", sorted)

    def __call__(self, input_x: Tensor, k: Any) -> tuple[Tensor, Tensor]:
        return top_k(input_x, k, self.sorted)


@kernel()
def _intopk(scores: Array, targets: Array, *, k: int) -> Array:
    check_rank("x1", scores, 2)
    check_integers("x2", targets)
    check_shape("x2", targets, scores.shape[:1])
    own = jnp.take_along_axis(scores, targets[:, None], 1, mode="clip")
    valid = (targets >= 0) & (targets < scores.shape[1]) & jnp.isfinite(own[:, 0])
    return valid & ((scores > own).sum(1) < k)


def intopk(x1: Tensor, x2: Tensor, k: int) -> Tensor:
    """For each row of scores, whether fewer than `k` beat that of the target in `x2`, which must be finite."""
    return _intopk(x1, x2, k=check_int("k", k))


class InTopK(Primitive):
    """Operator form of `intopk`."""

    @prim_attr_register
    def __init__(self, k: int) -> None:
        self.k = check_int("k", k)

    def __call__(self, x1: Tensor, x2: Tensor) -> Tensor:
        return intopk(x1, x2, self.k)


@kernel(MOVE)
def kth_value(x: Array, *, k: int, axis: int, keep: bool, descending: bool = False) -> tuple[Array, Array]:
    """Return the `k`th value in order along `axis`, counted from 1, and its int64 index."""
    lines, axis = _lines(x, axis)
    check_int("k", k, 1, lines.shape[-1])
    return _picked(x, lines, _order(lines, descending)[..., k - 1 : k].astype(widest_int()), axis, keep)


class NthElement(Primitive):
    """Return the value that has `n` smaller ones along the last axis, or with `reverse`, `n` larger ones."""

    @prim_attr_register
    def __init__(self, reverse: bool = False) -> None:
        self.reverse = check_bool("reverse", reverse)

    def __call__(self, input: Tensor, n: Any) -> Tensor:
        return kth_value(input, k=check_ints("n", n, 1, 0)[0] + 1, axis=-1, keep=False, descending=self.reverse)[0]


@kernel(MOVE)
def _median(x: Array, *, axis: int, keep: bool, ignore_nan: bool) -> tuple[Array, Array]:
    lines, axis = _lines(x, axis)
    if lines.shape[-1] == 0:
        raise bad_value(f"axis {axis} of shape {x.shape} is empty, so no element is its median.")
    numbers = (~jnp.isnan(lines)).sum(-1, keepdims=True)
    middle = jnp.maximum(numbers - 1, 0) // 2
    place = middle if ignore_nan else jnp.where(numbers < lines.shape[-1], numbers, middle)  # the first NaN
    return _picked(x, lines, jnp.take_along_axis(_order(lines), place, -1).astype(widest_int()), axis, keep)


def median(input: Tensor, axis: int = -1, keepdims: bool = False) -> tuple[Tensor, Tensor]:
    """Return the middle value along `axis`, the lower of two, and its int64 index. Any NaN makes it NaN."""
    return _median(input, axis=check_int("axis", axis), keep=check_bool("keepdims", keepdims), ignore_nan=False)


def nanmedian(input: Tensor, axis: int = -1, keepdims: bool = False) -> tuple[Tensor, Tensor]:
    """Return `median` of the values that are not NaN."""
    return _median(input, axis=check_int("axis", axis), keep=check_bool("keepdims", keepdims), ignore_nan=True)


class Median(Primitive):
    """Operator form of `median` and `nanmedian`. With `global_median` there is no axis, and the index is always 0."""

    @prim_attr_register
    def __init__(
        self, global_median: bool = False, axis: int = 0, keep_dims: bool = False, ignore_nan: bool = False
    ) -> None:
        self.global_median, self.axis = check_bool("global_median", global_median), check_int("axis", axis)
        self.keep_dims, self.ignore_nan = check_bool("keep_dims", keep_dims), check_bool("ignore_nan", ignore_nan)
        if global_median and (axis or keep_dims):
            raise bad_value(f"a global median needs axis=0 and keep_dims=False, but got {axis} and {keep_dims}.")

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor]:
        source = check_type("x", x, Tensor).reshape(-1) if self.global_median else x
        values, indices = _median(source, axis=self.axis, keep=self.keep_dims, ignore_nan=self.ignore_nan)
        return values, indices.fill(0) if self.global_median else indices


@kernel(FLOAT, raw="q")
def _quantile(x: Array, q: Array, *, axis: int | None, keep: bool, ignore_nan: bool) -> Array:
    check_rank("q", q, 0, 1)
    if x.size == 0:
        raise bad_value(f"a tensor of shape {x.shape} has no elements, and so no quantiles.")
    axis = None if axis is None or x.ndim == 0 else check_axis(axis, x.ndim)
    find = jnp.nanquantile if ignore_nan else jnp.quantile
    return find(x, q.astype(x.dtype), axis, keepdims=keep).astype(x.dtype)


def _quantiles(x: Tensor, q: Any, axis: int | None, keep: bool, ignore_nan: bool) -> Tensor:
    check_values("q", q, lambda share: (share >= 0) & (share <= 1), "in [0, 1]")
    return _quantile(x, q, axis=axis, keep=check_bool("keepdims", keep), ignore_nan=ignore_nan)


def quantile(input: Tensor, q: Any, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """Return quantiles along `axis`, or of everything, interpolated linearly. A vector `q` adds a first axis."""
    return _quantiles(input, q, axis, keepdims, ignore_nan=False)


def nanquantile(input: Tensor, q: Any, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """Return `quantile` of the values that are not NaN."""
    return _quantiles(input, q, axis, keepdims, ignore_nan=True)


class Quantile(Primitive):
    """Operator form of `quantile` and `nanquantile`."""

    @prim_attr_register
    def __init__(self, dim: int | None = None, keep_dims: bool = False, ignore_nan: bool = False) -> None:
        self.dim, self.keep_dims = None if dim is None else check_int("dim", dim), check_bool("keep_dims", keep_dims)
        self.ignore_nan = check_bool("ignore_nan", ignore_nan)

    def __call__(self, input: Tensor, q: Any) -> Tensor:
        return _quantiles(input, q, self.dim, self.keep_dims, self.ignore_nan)
