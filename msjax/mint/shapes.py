"""Reshaping, joining, splitting and repeating."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from msjax import ops
from msjax.base.checks import check_axes, check_axis, check_int, check_type
from msjax.base.errors import bad_value
from msjax.core.tensor import Tensor
from msjax.ops.array.joining import split_by_size

__all__ = [
    "flatten", "squeeze", "permute", "transpose", "cat", "concat", "stack", "split", "chunk", "repeat_interleave",
]  # fmt: skip


def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Merge the axes from `start_dim` to `end_dim`, by default all of them."""
    start = check_axis(start_dim, check_type("input", input, Tensor).ndim, "start_dim")
    return ops.flatten(input, start_dim=start, end_dim=end_dim)


def squeeze(input: Tensor, dim: int | Sequence[int] | None = None) -> Tensor:
    """Drop the axes of size 1 among `dim`, by default all. An axis of another size stays."""
    axes = check_axes(dim, check_type("input", input, Tensor).ndim, "dim")
    return ops.reshape(input, tuple(size for axis, size in enumerate(input.shape) if size != 1 or axis not in axes))


def permute(input: Tensor, dims: Sequence[int]) -> Tensor:
    """Put the axes in the order `dims`."""
    return ops.permute(input, dims)


def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """Swap two axes."""
    return ops.swapaxes(input, dim0, dim1)


def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join tensors along an axis that they have."""
    return ops.concat(tensors, dim)


concat = cat


def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join tensors along a new axis."""
    return ops.stack(tensors, dim)


def split(tensor: Tensor, split_size_or_sections: int | Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    """Cut `tensor` into pieces of one size, of which the last may be short, or of the sizes listed."""
    return split_by_size(tensor, split_size_or_sections, dim)


def chunk(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """Cut `input` into at most `chunks` pieces of one size, of which the last may be short."""
    return ops.chunk(input, chunks, dim)


def repeat_interleave(input: Tensor, repeats: Any, dim: int | None = None, *, output_size: int | None = None) -> Tensor:
    """Repeat each slice along `dim`, or each element. `output_size` must be the length that results."""
    result = ops.repeat_interleave(input, repeats, dim)
    if output_size is not None and check_int("output_size", output_size) != result.shape[dim or 0]:
        raise bad_value(f"'output_size' is {output_size}, but the repeats add up to {result.shape[dim or 0]}.")
    return result
