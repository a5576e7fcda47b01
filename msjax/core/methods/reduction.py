"""Tensor methods that reduce or scan. Most take MindSpore's `axis` keywords and PyTorch's `dim` keywords alike."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import msjax
from msjax.base import dtypes, versions
from msjax.base.checks import check_ints
from msjax.base.errors import bad_type, bad_value
from msjax.core.state import current

if TYPE_CHECKING:
    import msjax.ops.reductions.extrema
    from msjax.core.aliases import Axes, DTypeLike
    from msjax.core.tensor import Tensor


def either(axis: Any, dim: Any) -> Any:
    """Return whichever of the two names for the axes was given."""
    if axis is not None and dim is not None:
        raise bad_type(f"'axis' and 'dim' mean the same, but got both {axis} and {dim}. Pass only one.")
    return axis if dim is None else dim


def _ddof(ddof: int | None, correction: int | None, dim: Any, keepdim: bool | None) -> int:
    """The keywords `dim`, `correction` and `keepdim` choose the form that is unbiased by default."""
    if ddof is not None and correction is not None:
        raise bad_type(f"'ddof' and 'correction' mean the same, but got both {ddof} and {correction}. Pass only one.")
    given = ddof if correction is None else correction
    return int(dim is not None or keepdim is not None) if given is None else given


def _wants_indices(dim: Any, keepdims: bool | None, initial: Any) -> bool:
    """One axis by position, with none of NumPy's keywords, chooses the form with indices. It came in 2.5."""
    return isinstance(dim, int) and keepdims is None and initial is None and not versions.before("max_method")


class ReductionMethods:
    def sum(
        self: Tensor,
        axis: Any = None,
        dtype: Any = None,
        keepdims: bool = False,
        initial: Any = None,
        *,
        dim: Any = None,
        keepdim: bool = False,
    ) -> Tensor:
        """Return the sum, plus `initial`. A bool in second place is `keepdim`."""
        if isinstance(dtype, bool):
            dtype, keepdim = None, dtype
        total = msjax.ops.sum(self, either(axis, dim), bool(keepdims or keepdim), dtype=dtype)
        return total if initial is None else (total + initial).astype(total.dtype)

    def sum_to_size(self: Tensor, *size: Any) -> Tensor:
        """Sum over the axes along which a tensor of shape `size` would broadcast to this one."""
        shape = check_ints("size", size[0] if len(size) == 1 else size)
        padded = (1,) * (self.ndim - len(shape)) + shape
        if len(padded) != self.ndim or any(n not in (1, m) for n, m in zip(padded, self.shape, strict=True)):
            raise bad_value(f"'size' must broadcast to the shape {self.shape}, but got {shape}.")
        axes = tuple(i for i in range(self.ndim) if padded[i] != self.shape[i])
        return (self.sum(axes, keepdims=True) if axes else self).reshape(shape)

    def mean(
        self: Tensor,
        axis: Axes | None = None,
        keep_dims: bool = False,
        *,
        dim: Axes | None = None,
        keepdim: bool = False,
        dtype: DTypeLike | None = None,
    ) -> Tensor:
        return msjax.ops.mean(self if dtype is None else self.astype(dtype), either(axis, dim), keep_dims or keepdim)

    def nansum(
        self: Tensor,
        axis: Any = None,
        keepdims: bool = False,
        *,
        dim: Any = None,
        keepdim: bool = False,
        dtype: Any = None,
    ) -> Tensor:
        return msjax.ops.nansum(self, either(axis, dim), keepdims or keepdim, dtype=dtype)

    def nanmean(self: Tensor, axis: Any = None, keepdims: bool = False, *, dtype: Any = None) -> Tensor:
        return msjax.ops.nanmean(self, axis, keepdims, dtype=dtype)

    def prod(
        self: Tensor,
        axis: Any = None,
        keep_dims: bool = False,
        dtype: Any = None,
        *,
        dim: Any = None,
        keepdim: bool = False,
    ) -> Tensor:
        return msjax.ops.prod(self, either(axis, dim), keep_dims or keepdim, dtype)

    def all(
        self: Tensor,
        axis: Axes | None = None,
        keep_dims: bool = False,
        *,
        dim: Axes | None = None,
        keepdim: bool = False,
    ) -> Tensor:
        return msjax.ops.all(self, either(axis, dim), keep_dims or keepdim)

    def any(
        self: Tensor,
        axis: Axes | None = None,
        keep_dims: bool = False,
        *,
        dim: Axes | None = None,
        keepdim: bool = False,
    ) -> Tensor:
        return msjax.ops.any(self, either(axis, dim), keep_dims or keepdim)

    def count_nonzero(
        self: Tensor, axis: Any = None, keep_dims: bool = False, dtype: Any = None, *, dim: Any = None
    ) -> Tensor:
        return msjax.ops.count_nonzero(self, either(axis, dim), keep_dims, dtype or dtypes.int32)

    def logsumexp(
        self: Tensor,
        dim: Axes | None = None,
        keepdim: bool = False,
        *,
        axis: Axes | None = None,
        keepdims: bool = False,
    ) -> Tensor:
        return msjax.ops.logsumexp(self, either(axis, dim), keepdims or keepdim)

    def var(
        self: Tensor,
        axis: Axes | None = None,
        ddof: int | None = None,
        keepdims: bool = False,
        *,
        dim: Axes | None = None,
        correction: int | None = None,
        keepdim: bool | None = None,
    ) -> Tensor:
        return msjax.ops.var_mean(
            self, either(axis, dim), _ddof(ddof, correction, dim, keepdim), bool(keepdims or keepdim)
        )[0]

    def std(
        self: Tensor,
        axis: Axes | None = None,
        ddof: int | None = None,
        keepdims: bool = False,
        *,
        dim: Axes | None = None,
        correction: int | None = None,
        keepdim: bool | None = None,
    ) -> Tensor:
        return msjax.ops.std_mean(
            self, either(axis, dim), _ddof(ddof, correction, dim, keepdim), bool(keepdims or keepdim)
        )[0]

    def cov(self: Tensor, *, correction: int = 1, fweights: Any = None, aweights: Any = None) -> Tensor:
        return msjax.ops.cov(self, correction=correction, fweights=fweights, aweights=aweights)

    def max(
        self: Tensor,
        along: Any = None,
        keeps: bool = False,
        /,
        initial: Any = None,
        where: Any = True,
        *,
        dim: Axes | None = None,
        keepdim: bool | None = None,
        axis: Axes | None = None,
        keepdims: bool | None = None,
        return_indices: bool = False,
    ) -> Any:
        """Return the largest values: with their indices in the form `x.max(dim=1)`, and alone in `x.max(axis=1)`.

        `x.max(1)` is the first form eagerly, and the second in a graph.
        """
        may_pair = current.graph is None or dim is not None or keepdim is not None
        dim, keepdim = either(dim, along), keepdim or keeps
        if return_indices or (may_pair and _wants_indices(dim, keepdims, initial)):
            return msjax.ops.reductions.extrema.value_and_index(
                self, either(axis, dim), keepdims or keepdim, initial, where, largest=True
            )
        return msjax.ops.amax(self, either(axis, dim), keepdims or keepdim, initial=initial, where=where)

    def argmax_with_value(self: Tensor, axis: int | None = 0, keep_dims: bool = False) -> tuple[Tensor, Tensor]:
        """Return the largest values and their indices, or in 1.x the indices first."""
        return msjax.ops.max(self, axis, keep_dims)

    def amax(
        self: Tensor, axis: Axes | None = None, keepdims: bool = False, *, initial: Any = None, where: Any = None
    ) -> Tensor:
        return msjax.ops.amax(self, axis, keepdims, initial=initial, where=where)

    def min(
        self: Tensor,
        along: Any = None,
        keeps: bool = False,
        /,
        initial: Any = None,
        where: Any = True,
        *,
        dim: Axes | None = None,
        keepdim: bool | None = None,
        axis: Axes | None = None,
        keepdims: bool | None = None,
        return_indices: bool = False,
    ) -> Any:
        """Return the smallest values: with their indices in the form `x.min(dim=1)`, and alone in `x.min(axis=1)`.

        `x.min(1)` is the first form eagerly, and the second in a graph.
        """
        may_pair = current.graph is None or dim is not None or keepdim is not None
        dim, keepdim = either(dim, along), keepdim or keeps
        if return_indices or (may_pair and _wants_indices(dim, keepdims, initial)):
            return msjax.ops.reductions.extrema.value_and_index(
                self, either(axis, dim), keepdims or keepdim, initial, where, largest=False
            )
        return msjax.ops.amin(self, either(axis, dim), keepdims or keepdim, initial=initial, where=where)

    def argmin_with_value(self: Tensor, axis: int | None = 0, keep_dims: bool = False) -> tuple[Tensor, Tensor]:
        """Return the smallest values and their indices, or in 1.x the indices first."""
        return msjax.ops.min(self, axis, keep_dims)

    def arg_min_with_value(self: Tensor, axis: int = 0, keep_dims: bool = False) -> tuple[Tensor, Tensor]:
        """Return the indices of the smallest values, and those values. This name is 1.8's."""
        return msjax.ops.min(self, axis, keep_dims=keep_dims)

    def amin(
        self: Tensor, axis: Axes | None = None, keepdims: bool = False, *, initial: Any = None, where: Any = None
    ) -> Tensor:
        return msjax.ops.amin(self, axis, keepdims, initial=initial, where=where)

    def argmax(
        self: Tensor,
        axis: Axes | None = None,
        keepdims: bool = False,
        *,
        dim: Axes | None = None,
        keepdim: bool = False,
    ) -> Tensor:
        return msjax.ops.argmax(self, either(axis, dim), keepdims or keepdim)

    def argmin(
        self: Tensor,
        axis: Axes | None = None,
        keepdims: bool = False,
        *,
        dim: Axes | None = None,
        keepdim: bool = False,
    ) -> Tensor:
        axis = either(axis, dim)
        if axis is None:  # the method flattens in every release, unlike the function
            return msjax.ops.argmin(self.reshape(-1), 0)
        return msjax.ops.argmin(self, axis, keepdims or keepdim)

    def aminmax(self: Tensor, *, axis: int | None = 0, keepdims: bool = False) -> tuple[Tensor, Tensor]:
        return msjax.ops.aminmax(self, axis=axis, keepdims=keepdims)

    def ptp(self: Tensor, axis: Axes | None = None, keepdims: bool = False) -> Tensor:
        """Return the largest value less the smallest."""
        return self.amax(axis, keepdims) - self.amin(axis, keepdims)

    def cumsum(self: Tensor, axis: int | None = None, dtype: Any = None, *, dim: int | None = None) -> Tensor:
        """Return the running sum, by default of the flattened tensor. Narrow integers are summed as Int32."""
        axis = either(axis, dim)
        if dtype is None and self.itemsize < 4 and not self.is_floating_point():
            dtype = dtypes.int32
        return msjax.ops.cumsum(self.reshape(-1), 0, dtype) if axis is None else msjax.ops.cumsum(self, axis, dtype)

    def cummax(self: Tensor, axis: int) -> tuple[Tensor, Tensor]:
        return msjax.ops.cummax(self, axis)

    def cummin(self: Tensor, axis: int) -> tuple[Tensor, Tensor]:
        return msjax.ops.cummin(self, axis)

    def cumprod(self: Tensor, dim: int, dtype: Any = None) -> Tensor:
        return msjax.ops.cumprod(self, dim, dtype)

    def logcumsumexp(self: Tensor, axis: int) -> Tensor:
        return msjax.ops.logcumsumexp(self, axis)

    def diff(self: Tensor, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Tensor:
        return msjax.ops.diff(self, n, axis, prepend, append)
