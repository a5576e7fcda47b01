"""Joining arrays, and cutting one into pieces."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from msjax import ops
from msjax.base.checks import check_int, plain
from msjax.core.aliases import ArrayLike
from msjax.core.tensor import Tensor
from msjax.numpy.arguments import to_tensor, to_tensors
from msjax.ops.array.joining import split_evenly

__all__ = [
    "concatenate", "append", "stack", "vstack", "hstack", "dstack", "column_stack", "array_split", "split", "vsplit",
    "hsplit", "dsplit",
]  # fmt: skip


def concatenate(arrays: Any, axis: int | None = 0) -> Tensor:
    """Join along an existing axis, or flattened if `axis` is None."""
    parts = to_tensors("arrays", arrays)
    return ops.concat([ops.ravel(x) for x in parts]) if axis is None else ops.concat(parts, axis)


def append(arr: ArrayLike, values: ArrayLike, axis: int | None = None) -> Tensor:
    """`concatenate` for two arrays, which by default are flattened."""
    return concatenate((arr, values), axis)


def stack(arrays: Any, axis: int = 0) -> Tensor:
    """Join along a new axis."""
    return ops.stack(to_tensors("arrays", arrays), axis)


def _stacked(join: Callable[[list[Tensor]], Tensor], arrays: Any) -> Tensor:
    """As in MindSpore, a lone Tensor counts as already stacked."""
    return arrays if isinstance(arrays, Tensor) else join(to_tensors("tup", arrays))


def vstack(tup: Any) -> Tensor:
    """Join along axis 0, with vectors as rows."""
    return _stacked(ops.vstack, tup)


def hstack(tup: Any) -> Tensor:
    """Join along axis 1, or vectors end to end."""
    return _stacked(ops.hstack, tup)


def dstack(tup: Any) -> Tensor:
    """Join along axis 2, after `atleast_3d`."""
    return _stacked(ops.dstack, tup)


def column_stack(tup: Any) -> Tensor:
    """Join along axis 1, with vectors as columns."""
    return _stacked(ops.column_stack, tup)


def array_split(x: ArrayLike, indices_or_sections: Any, axis: int = 0) -> tuple[Tensor, ...]:
    """Cut at the listed indices, or into so many pieces, of which the first may be one longer."""
    return ops.tensor_split(to_tensor(x), indices_or_sections, axis)


def split(x: ArrayLike, indices_or_sections: Any, axis: int = 0) -> tuple[Tensor, ...]:
    """Cut at the listed indices, or into so many equal pieces."""
    cuts = plain(indices_or_sections)
    if isinstance(cuts, tuple):
        return array_split(x, cuts, axis)
    return split_evenly(to_tensor(x), axis, check_int("indices_or_sections", cuts, 1))


def vsplit(x: ArrayLike, indices_or_sections: Any) -> tuple[Tensor, ...]:
    """`split` along axis 0."""
    return split(x, indices_or_sections, 0)


def hsplit(x: ArrayLike, indices_or_sections: Any) -> tuple[Tensor, ...]:
    """`split` along axis 1, or along a vector."""
    x = to_tensor(x)
    return split(x, indices_or_sections, int(x.ndim > 1))


def dsplit(x: ArrayLike, indices_or_sections: Any) -> tuple[Tensor, ...]:
    """`split` along axis 2."""
    return split(x, indices_or_sections, 2)
