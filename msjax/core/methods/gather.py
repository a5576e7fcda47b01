"""Tensor methods that slice, gather, scatter and mask.

Several have two forms: one that starts with `dim`, and an older one that starts with a tensor of indices.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import msjax
from msjax.base import dtypes
from msjax.base.checks import check_bool, check_choice, check_int, check_rank
from msjax.base.errors import bad_value
from msjax.core.state import write

if TYPE_CHECKING:
    from msjax.core.aliases import Axes, DTypeLike, TensorLike
    from msjax.core.tensor import Tensor


def _one_slice(x: Tensor, dim: int, index: int) -> Tensor:
    return msjax.ops.SelectView()(x, index, dim)


def _starts_with_dim(given: tuple[Any, ...], named: dict[str, Any]) -> bool:
    return isinstance(given[0], int) if given else "dim" in named


def _updated(x: Tensor, value: Tensor) -> Tensor:
    if value.shape != x.shape:
        raise bad_value(f"the result has shape {value.shape}, so it cannot replace a tensor of shape {x.shape}.")
    write(x, value)
    return x


class GatherMethods:
    def narrow(
        self: Tensor, dim: Any = None, start: Any = None, length: Any = None, *, axis: int | None = None
    ) -> Tensor:
        return msjax.ops.narrow(self, dim if axis is None else axis, start, length)

    def select(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        """`select(dim, index)` is one slice, as a view. `select(condition, y)` is `where`."""
        if _starts_with_dim(args, kwargs):
            return _one_slice(self, *args, **kwargs)
        return self.where(*args, **kwargs)

    def slice_scatter(
        self: Tensor, src: Tensor, axis: int = 0, start: int | None = None, end: int | None = None, step: int = 1
    ) -> Tensor:
        return msjax.ops.slice_scatter(self, src, axis, start, end, step)

    def select_scatter(self: Tensor, src: Tensor, axis: int, index: int) -> Tensor:
        return msjax.ops.select_scatter(self, src, axis, index)

    def diagonal(self: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
        return msjax.ops.diagonal(self, offset, axis1, axis2)

    def diagonal_scatter(self: Tensor, src: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
        return msjax.ops.diagonal_scatter(self, src, offset, dim1, dim2)

    def trace(self: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: DTypeLike | None = None) -> Tensor:
        """Sum a diagonal. Integers and bools are summed as int64 by default."""
        dtype = dtype or (self.dtype if self.is_floating_point() or self.is_complex() else dtypes.int64)
        return msjax.ops.array.diagonals.diagonal_sum(
            self.to(dtype), offset=check_int("offset", offset), axes=(axis1, axis2)
        )

    def diag(self: Tensor, diagonal: int | None = None) -> Tensor:
        """Return `ops.diag`. Given a diagonal, read it from a matrix, or put a vector on it."""
        if diagonal is None:
            return msjax.ops.diag(self)
        check_rank("the tensor", self, 1, 2)
        return self.diagflat(diagonal) if self.ndim == 1 else self.diagonal(diagonal).copy()

    def diagflat(self: Tensor, offset: int = 0) -> Tensor:
        return msjax.ops.diagflat(self, offset)

    def fill_diagonal(self: Tensor, fill_value: float, wrap: bool = False) -> Tensor:
        return msjax.ops.FillDiagonal(fill_value, wrap)(self)

    def fill_diagonal_(self: Tensor, fill_value: float, wrap: bool = False) -> Tensor:
        return _updated(self, self.fill_diagonal(fill_value, wrap))

    def tril(self: Tensor, diagonal: int = 0) -> Tensor:
        return msjax.ops.tril(self, diagonal)

    def triu(self: Tensor, diagonal: int = 0) -> Tensor:
        return msjax.ops.triu(self, diagonal)

    def where(self: Tensor, condition: Tensor, y: TensorLike) -> Tensor:
        return msjax.ops.where(condition, self, y)

    def masked_fill(self: Tensor, mask: Tensor, value: Any) -> Tensor:
        return msjax.ops.masked_fill(self, mask, value)

    def masked_fill_(self: Tensor, mask: Tensor, value: Any) -> Tensor:
        return _updated(self, self.masked_fill(mask, value))

    def masked_select(self: Tensor, mask: Tensor) -> Tensor:
        return msjax.ops.masked_select(self, mask)

    def masked_scatter(self: Tensor, mask: Tensor, source: Tensor) -> Tensor:
        return msjax.ops.MaskedScatter()(self, mask, source)

    def masked_scatter_(self: Tensor, mask: Tensor, source: Tensor) -> Tensor:
        return _updated(self, self.masked_scatter(mask, source))

    def gather(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        """`gather(dim, index)` is `ops.gather_elements`, and `gather(input_indices, axis)` is `ops.gather`."""
        if _starts_with_dim(args, kwargs):
            return self.gather_elements(*args, **kwargs)
        return msjax.ops.gather(self, *args, **kwargs)

    def gather_elements(self: Tensor, dim: int, index: Tensor) -> Tensor:
        return msjax.ops.gather_elements(self, dim, index)

    def gather_nd(self: Tensor, indices: Tensor) -> Tensor:
        return msjax.ops.gather_nd(self, indices)

    def index_select(self: Tensor, axis: Any = None, index: Any = None, *, dim: int | None = None) -> Tensor:
        return msjax.ops.index_select(self, axis if dim is None else dim, index)

    def take(
        self: Tensor, indices: Any = None, axis: int | None = None, mode: str = "clip", *, index: Any = None
    ) -> Tensor:
        """Take slices along `axis`, or elements without one. A negative index counts from the end in every mode."""
        if index is not None:
            return msjax.ops.take(self, index)
        source, gathering = self.ravel() if axis is None else self, msjax.ops.array.gathering
        axis = gathering.axis_of(source, axis or 0)
        return gathering.gather_kernel(
            source, gathering.bounded(indices, source.shape[axis], mode, from_end=True), axis=axis
        )

    def choose(self: Tensor, choices: Any, mode: str = "clip") -> Tensor:
        """For each index in this tensor, take the element at its place in the choice that it names."""
        return msjax.ops.array.gathering.choose(self, choices, mode)

    def itemset(self: Tensor, *args: Any) -> Tensor:
        """Return a copy with the last argument at a flat or full index. A tensor of one element needs no index."""
        if not args or (len(args) == 1 and self.size != 1):
            raise bad_value(f"a tensor of shape {self.shape} needs an index and a value, but got {args}.")
        *place, value = args
        index = place[0] if len(place) == 1 else tuple(place) or 0
        if isinstance(index, tuple) and len(index) != self.ndim:
            raise bad_value(f"the index {index} must have one entry for each axis of shape {self.shape}.")
        result = (self if isinstance(index, tuple) else self.ravel()).copy()
        result[index] = value
        return result.reshape(self.shape).copy()

    def scatter(
        self: Tensor,
        dim: Axes | None = None,
        index: Any = None,
        src: Any = None,
        *,
        axis: int | None = None,
        value: Any = None,
        reduce: str | None = None,
    ) -> Tensor:
        """Return a copy with `src`, or `value`, at `index` along `dim`. `reduce` may be "add" or "multiply"."""
        how = {None: "update", "add": "add", "multiply": "mul"}[
            check_choice("reduce", reduce, (None, "add", "multiply"))
        ]
        source = src if value is None else value
        return msjax.ops.array.scattering.scatter_elements(self, dim if axis is None else axis, index, source, how)

    def scatter_(
        self: Tensor, dim: int, index: Tensor, src: Any = None, *, value: Any = None, reduce: str | None = None
    ) -> Tensor:
        return _updated(self, self.scatter(dim, index, src, value=value, reduce=reduce))

    def scatter_add(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        """Add at `(dim, index, src)` as `scatter` puts, or at `(indices, updates)` as `tensor_scatter_add` does."""
        if _starts_with_dim(args, kwargs):
            return self.scatter(*args, **kwargs, reduce="add")
        return msjax.ops.tensor_scatter_add(self, *args, **kwargs)

    def scatter_add_(self: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
        return self.scatter_(dim, index, src, reduce="add")

    def scatter_sub(self: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        return msjax.ops.tensor_scatter_sub(self, indices, updates)

    def scatter_mul(self: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        return msjax.ops.tensor_scatter_mul(self, indices, updates)

    def scatter_div(self: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        return msjax.ops.tensor_scatter_div(self, indices, updates)

    def scatter_max(self: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        return msjax.ops.tensor_scatter_max(self, indices, updates)

    def scatter_min(self: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        return msjax.ops.tensor_scatter_min(self, indices, updates)

    def index_add(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        """`index_add(dim, index, source, alpha=1)` gives a copy. `index_add(indices, y, axis)` is `ops.index_add`."""
        if _starts_with_dim(args, kwargs):
            return self.copy().index_add_(*args, **kwargs)
        return msjax.ops.index_add(self, *args, **kwargs)

    def index_add_(self: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: TensorLike = 1) -> Tensor:
        msjax.ops.index_add(self, index, source if alpha == 1 else source * alpha, dim)
        return self

    def index_copy_(self: Tensor, dim: int, index: Tensor, tensor: Tensor) -> Tensor:
        return _updated(self, msjax.ops.array.scattering.scatter_slices(self, index, tensor, "update", dim))

    def index_fill(self: Tensor, axis: Axes, index: Tensor, value: Any) -> Tensor:
        return msjax.ops.index_fill(self, axis, index, value)

    def index_fill_(self: Tensor, dim: int, index: Tensor, value: Any) -> Tensor:
        return _updated(self, self.index_fill(dim, index, value))

    def index_put(self: Tensor, indices: Sequence[Tensor], values: Any, accumulate: bool = False) -> Tensor:
        return msjax.ops.IndexPut(int(check_bool("accumulate", accumulate)))(self, values, indices)

    def index_put_(self: Tensor, indices: Sequence[Tensor], values: Any, accumulate: bool = False) -> Tensor:
        return _updated(self, self.index_put(indices, values, accumulate))

    def put_(self: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
        """Put or add `source` at positions in the flattened tensor."""
        return _updated(self, self.ravel().index_put([index.ravel()], source.ravel(), accumulate).reshape(self.shape))

    def inplace_update(self: Tensor, v: Tensor, indices: Any) -> Tensor:
        return msjax.ops.inplace_update(self, v, indices)

    def unsorted_segment_max(self: Tensor, segment_ids: Tensor, num_segments: Any) -> Tensor:
        return msjax.ops.unsorted_segment_max(self, segment_ids, num_segments)

    def unsorted_segment_min(self: Tensor, segment_ids: Tensor, num_segments: Any) -> Tensor:
        return msjax.ops.unsorted_segment_min(self, segment_ids, num_segments)

    def unsorted_segment_prod(self: Tensor, segment_ids: Tensor, num_segments: Any) -> Tensor:
        return msjax.ops.unsorted_segment_prod(self, segment_ids, num_segments)
