"""Extremes, sorting and distinct values. Every index is int64."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from msjax import ops
from msjax.base import dtypes
from msjax.base.checks import check_bool, check_int, check_type
from msjax.base.errors import bad_type
from msjax.core.aliases import Axes
from msjax.core.casting import astype
from msjax.core.tensor import Tensor
from msjax.mint.elementwise import maximum, minimum
from msjax.ops.array.unique import distinct, distinct_integers
from msjax.ops.reductions.extrema import position_of, value_and_index
from msjax.ops.reductions.sorting import kth_value, sort_kernel, top_few

__all__ = [
    "amax", "amin", "max", "min", "argmax", "argmin", "cummax", "cummin", "sort", "argsort", "topk", "kthvalue",
    "median", "unique",
]  # fmt: skip


def _with_int64(pair: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    return pair[0], astype(pair[1], dtypes.int64)


def amax(input: Tensor, dim: int | Sequence[int] = (), keepdim: bool = False) -> Tensor:
    """Return the largest element over `dim`."""
    return ops.amax(input, dim, keepdim)


def amin(input: Tensor, dim: int | Sequence[int] = (), keepdim: bool = False) -> Tensor:
    """Return the smallest element over `dim`."""
    return ops.amin(input, dim, keepdim)


def _extreme(x: Tensor, dim: Any, keepdim: bool, other: Tensor | None, *, largest: bool) -> Any:
    if other is None and isinstance(dim, Tensor):
        dim, other = None, dim
    if other is not None:
        if dim is not None or keepdim:
            raise bad_type(f"'other' cannot be combined with dim={dim} and keepdim={keepdim}. Pass one or the other.")
        return (maximum if largest else minimum)(x, other)
    if dim is None:
        return (amax if largest else amin)(x, (), keepdim)
    return _with_int64(value_and_index(x, check_int("dim", dim), keepdim, largest=largest))


def max(input: Tensor, dim: Axes | None = None, keepdim: bool = False, *, other: Tensor | None = None) -> Any:
    """Return the largest element, or (values, indices) along `dim`, or for a second tensor `maximum`."""
    return _extreme(input, dim, keepdim, other, largest=True)


def min(input: Tensor, dim: Axes | None = None, keepdim: bool = False, *, other: Tensor | None = None) -> Any:
    """Return the smallest element, or (values, indices) along `dim`, or for a second tensor `minimum`."""
    return _extreme(input, dim, keepdim, other, largest=False)


def _position(x: Tensor, dim: int | None, keepdim: bool, *, largest: bool) -> Tensor:
    axis, keep = dim if dim is None else check_int("dim", dim), check_bool("keepdim", keepdim)
    index = position_of(x, axis=axis, keep_dims=keep, largest=largest, dtype=dtypes.int64)
    return index.reshape((1,) * x.ndim) if keep and dim is None else index


def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """Return the index of the first largest element along `dim`, or in the flattened tensor."""
    return _position(input, dim, keepdim, largest=True)


def argmin(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """Return the index of the first smallest element along `dim`, or in the flattened tensor."""
    return _position(input, dim, keepdim, largest=False)


def cummax(input: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """Return the running maximum along `dim`, and where it was last seen."""
    return _with_int64(ops.cummax(input, dim))


def cummin(input: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """Return the running minimum along `dim`, and where it was last seen."""
    return _with_int64(ops.cummin(input, dim))


def sort(input: Tensor, *, dim: int = -1, descending: bool = False, stable: bool = False) -> tuple[Tensor, Tensor]:
    """Return the sorted values and their indices. The order is stable even where `stable` does not ask for it."""
    check_bool("stable", stable)
    return sort_kernel(input, axis=check_int("dim", dim), descending=check_bool("descending", descending), wide=True)


def argsort(input: Tensor, dim: int = -1, descending: bool = False, stable: bool = False) -> Tensor:
    """Return the indices of `sort`."""
    return sort(input, dim=dim, descending=descending, stable=stable)[1]


def topk(input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> tuple[Tensor, Tensor]:
    """Return the `k` largest or smallest elements along `dim`, and their indices."""
    return top_few(input, k, dim, largest, sorted, True)


def kthvalue(input: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    """Return the `k`th smallest element along `dim`, counting from 1, and its index."""
    return kth_value(input, k=check_int("k", k), axis=check_int("dim", dim), keep=check_bool("keepdim", keepdim))


def median(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """Return the lower median of all the elements, or (values, indices) along `dim`."""
    if dim is not None:
        return ops.median(input, dim, keepdim)
    value = ops.median(ops.ravel(input))[0]
    return value.reshape((1,) * input.ndim) if check_bool("keepdim", keepdim) else value


def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """Return the distinct elements or slices, and on request where each input went and how often each occurs."""
    wanted = check_bool("return_inverse", return_inverse), check_bool("return_counts", return_counts)
    if (
        sorted is True
        and dim is None
        and not any(wanted)
        and dtypes.is_integer(check_type("input", input, Tensor)._value.dtype)
    ):
        return distinct_integers(input)
    values, *extras = distinct(input, check_bool("sorted", sorted), dim)
    chosen = [Tensor(extra, dtypes.int64) for extra, want in zip(extras, wanted, strict=True) if want]
    return (values, *chosen) if chosen else values
