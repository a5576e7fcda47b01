"""Tensor methods that sort and search. `axis` and `keepdims` are the older names of `dim` and `keepdim`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import msjax
from msjax.base import dtypes
from msjax.base.checks import check_bool, check_int

if TYPE_CHECKING:
    import msjax.ops.reductions.sorting
    from msjax.core.tensor import Tensor


class SortingMethods:
    def sort(
        self: Tensor, dim: int = -1, descending: bool = False, stable: bool = False, *, axis: int | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return the sorted values and their indices. The sort is stable even where `stable` leaves that open."""
        check_bool("stable", stable)
        return msjax.ops.sort(self, dim if axis is None else axis, descending)

    def argsort(
        self: Tensor, axis: int = -1, descending: bool = False, stable: bool = False, *, dim: int | None = None
    ) -> Tensor:
        return self.sort(axis if dim is None else dim, descending, stable)[1]

    def msort(self: Tensor) -> Tensor:
        return msjax.ops.msort(self)

    def topk(
        self: Tensor, k: int, dim: int | None = -1, largest: bool = True, sorted: bool = True
    ) -> tuple[Tensor, Tensor]:
        return msjax.ops.topk(self, k, dim, largest, sorted)

    def top_k(self: Tensor, k: int, sorted: bool = True) -> tuple[Tensor, Tensor]:
        return msjax.ops.top_k(self, k, sorted)

    def kthvalue(self: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> tuple[Tensor, Tensor]:
        """Return the `k`th smallest value along `dim`, counted from 1, and its index."""
        return msjax.ops.reductions.sorting.kth_value(
            self, k=check_int("k", k), axis=dim, keep=check_bool("keepdim", keepdim)
        )

    def median(
        self: Tensor, axis: int = -1, keepdims: bool = False, *, dim: int | None = None, keepdim: bool = False
    ) -> tuple[Tensor, Tensor]:
        return msjax.ops.median(self, axis if dim is None else dim, keepdims or keepdim)

    def nanmedian(self: Tensor, axis: int = -1, keepdims: bool = False) -> tuple[Tensor, Tensor]:
        return msjax.ops.nanmedian(self, axis, keepdims)

    def quantile(self: Tensor, q: Any, axis: int | None = None, keepdims: bool = False) -> Tensor:
        return msjax.ops.quantile(self, q, axis, keepdims)

    def nanquantile(self: Tensor, q: Any, axis: int | None = None, keepdims: bool = False) -> Tensor:
        return msjax.ops.nanquantile(self, q, axis, keepdims)

    def searchsorted(self: Tensor, v: Any, side: str = "left", sorter: Any = None) -> Tensor:
        return msjax.ops.searchsorted(self, v, out_int32=True, side=side, sorter=sorter)

    def bincount(self: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
        return msjax.ops.bincount(self, weights, minlength)

    def histc(self: Tensor, bins: int = 100, min: float = 0, max: float = 0) -> Tensor:
        return msjax.ops.histc(self, bins, min, max)

    def nonzero(self: Tensor, *, as_tuple: bool = False) -> Any:
        return msjax.ops.nonzero(self, as_tuple=as_tuple)

    def argwhere(self: Tensor) -> Tensor:
        return msjax.ops.argwhere(self)

    def unique(
        self: Tensor,
        sorted: bool = True,
        return_inverse: bool = False,
        return_counts: bool = False,
        dim: int | None = None,
    ) -> Any:
        """Return the distinct elements, or slices along `dim`; then, if asked, each input's place and the counts."""
        values, inverse, counts = msjax.ops.array.unique.distinct(self, check_bool("sorted", sorted), dim)
        extras = [
            msjax.Tensor(x, dtypes.int64) for x, want in ((inverse, return_inverse), (counts, return_counts)) if want
        ]
        return (values, *extras) if extras else values

    def unique_consecutive(
        self: Tensor,
        return_inverse: bool = False,
        return_counts: bool = False,
        dim: int | None = None,
        *,
        return_idx: bool = False,
        axis: int | None = None,
    ) -> Any:
        return msjax.ops.unique_consecutive(self, return_inverse, return_counts, dim, return_idx=return_idx, axis=axis)

    def unique_with_pad(self: Tensor, pad_num: Any) -> tuple[Tensor, Tensor]:
        return msjax.ops.unique_with_pad(self, pad_num)
