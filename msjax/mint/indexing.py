"""Reading and writing elements by position or by mask."""

from __future__ import annotations

from typing import Any

from msjax import ops
from msjax.base.checks import check_int, check_rank, check_type, plain
from msjax.core.aliases import TensorLike
from msjax.core.indexing import check_indices
from msjax.core.tensor import Tensor
from msjax.mint.creation import clone
from msjax.ops.array.gathering import axis_of, gather_kernel
from msjax.ops.array.scattering import scatter_elements
from msjax.ops.array.slicing import on_axis

__all__ = [
    "select", "narrow", "index_select", "take", "gather", "scatter", "scatter_add", "index_add", "where", "diag",
]  # fmt: skip


def select(input: Tensor, dim: int, index: int) -> Tensor:
    """Return a view of the slice at `index` along `dim`, without that axis."""
    return input[on_axis(input, dim, check_int("index", plain(index)))]


def narrow(input: Tensor, dim: int, start: int, length: int) -> Tensor:
    """Return a view of `length` slices along `dim`, from `start`."""
    return ops.narrow(input, dim, start, length)


def _slices(x: Tensor, axis: int, index: Tensor) -> Tensor:
    check_indices(index, x.shape[axis], "index")
    return gather_kernel(x, index, axis=axis)


def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """Return the slices along `dim` that the vector `index` lists."""
    check_rank("index", check_type("index", index, Tensor), 0, 1)
    return _slices(input, axis_of(input, dim, "dim"), index.reshape(-1))


take = ops.take


gather = ops.gather_elements


def scatter(input: Tensor, dim: int, index: Tensor, src: Any) -> Tensor:
    """Return a copy with `src`, a tensor or a number, at the places that `gather` would read."""
    return scatter_elements(input, dim, index, src, "update")


def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """Return a copy with `src` added at the places that `gather` would read."""
    return scatter_elements(input, dim, index, src, "add")


def index_add(input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: TensorLike = 1) -> Tensor:
    """Return a copy with `alpha * source` added to the slices that `index` lists."""
    return clone(input).index_add_(dim, index, source, alpha=alpha)


def where(condition: Tensor, input: Any = None, other: Any = None) -> Any:
    """Choose `input` where `condition` holds, else `other`. With neither, return the indices where it holds."""
    if input is None and other is None:
        return ops.nonzero(condition, as_tuple=True)
    return ops.select(condition, input, other)


def diag(input: Tensor, diagonal: int = 0) -> Tensor:
    """Return the matrix with a vector on the given diagonal, or a copy of that diagonal of a matrix."""
    check_rank("input", check_type("input", input, Tensor), 1, 2)
    return ops.diagflat(input, diagonal) if input.ndim == 1 else clone(ops.diagonal(input, diagonal))
