"""Tensor methods that reshape, join, repeat and make tensors. `axis` is the older name of each `dim`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import msjax
from msjax.base import dtypes, versions
from msjax.base.checks import check_ints, check_rank
from msjax.base.errors import bad_value

if TYPE_CHECKING:
    from msjax.core.aliases import Axes, DTypeLike, Shape
    from msjax.core.tensor import Tensor


def _sizes(given: tuple[Any, ...]) -> Any:
    """Return sizes or axes that came one by one, or together as the only argument."""
    return given[0] if len(given) == 1 else given


class ShapeMethods:
    @property
    def T(self: Tensor) -> Tensor:
        return msjax.ops.transpose(self, tuple(reversed(range(self.ndim))))

    @property
    def mT(self: Tensor) -> Tensor:
        return self.swapaxes(-1, -2) if self.ndim else self

    @property
    def H(self: Tensor) -> Tensor:
        check_rank("the tensor", self, 0, 2)
        return self.mH

    @property
    def mH(self: Tensor) -> Tensor:
        return msjax.ops.adjoint(self) if self.ndim else msjax.ops.ConjugateTranspose()(self, ())

    def reshape(self: Tensor, *sizes: Any, shape: Shape | None = None) -> Tensor:
        return msjax.ops.reshape(self, _sizes(sizes) if shape is None else shape)

    def view(self: Tensor, *shape: Any) -> Tensor:
        """Return a view with another shape, or given a dtype, a copy of the same bytes read as that dtype."""
        if len(shape) == 1 and isinstance(shape[0], dtypes.Type):
            return msjax.ops.array.shapes.reinterpret(self, dtype=shape[0])
        return msjax.ops.reshape(self, _sizes(shape))

    def view_as(self: Tensor, other: Tensor) -> Tensor:
        return msjax.ops.view_as(self, other)

    reshape_as = view_as

    def ravel(self: Tensor) -> Tensor:
        return msjax.ops.ravel(self)

    def flatten(self: Tensor, start_dim: Any = 0, end_dim: int = -1, *, order: str = "C") -> Tensor:
        """Merge axes, by default all. A string as the first argument is the order."""
        if isinstance(start_dim, str):
            start_dim, order = 0, start_dim
        return msjax.ops.array.shapes.flattened(self, order, start_dim, end_dim)

    def resize(self: Tensor, *new_shape: Any) -> Tensor:
        """Return the elements in another shape, cut short or followed by zeros."""
        return (
            msjax.ops.array.shapes.resize(self, shape=check_ints("new_shape", _sizes(new_shape), low=0))
            if new_shape
            else self
        )

    def squeeze(self: Tensor, *axes: Any, axis: Axes | None = None) -> Tensor:
        return msjax.ops.squeeze(self, _sizes(axes) if axis is None else axis)

    def unsqueeze(self: Tensor, dim: int) -> Tensor:
        return msjax.ops.expand_dims(self, dim)

    def expand_dims(self: Tensor, axis: int) -> Tensor:
        return msjax.ops.expand_dims(self, axis)

    def transpose(self: Tensor, *axes: Any, dim0: int | None = None, dim1: int | None = None) -> Tensor:
        """Reverse the axes, or put them in the given order. Two ints are axes to exchange, since 2.5."""
        axes += tuple(dim for dim in (dim0, dim1) if dim is not None)
        if len(axes) == 2 and not (self.ndim == 2 and versions.before("transpose", lambda: axes[0] % 2 == 0)):
            return self.swapaxes(*axes)
        return self.T if not axes or axes[0] is None else msjax.ops.transpose(self, _sizes(axes))

    def permute(self: Tensor, *dims: Any) -> Tensor:
        return msjax.ops.transpose(self, _sizes(dims))

    def swapaxes(self: Tensor, axis0: int, axis1: int) -> Tensor:
        return msjax.ops.swapaxes(self, axis0, axis1)

    def swapdims(self: Tensor, dim0: int, dim1: int) -> Tensor:
        return msjax.ops.swapaxes(self, dim0, dim1)

    def moveaxis(self: Tensor, source: Any, destination: Any) -> Tensor:
        return msjax.ops.moveaxis(self, source, destination)

    movedim = moveaxis

    def t(self: Tensor) -> Tensor:
        return msjax.ops.t(self)

    def adjoint(self: Tensor) -> Tensor:
        return msjax.ops.adjoint(self)

    def broadcast_to(self: Tensor, *sizes: Any, shape: Shape | None = None) -> Tensor:
        return msjax.ops.broadcast_to(self, _sizes(sizes) if shape is None else shape)

    def expand(self: Tensor, *size: Any) -> Tensor:
        return msjax.ops.broadcast_to(self, _sizes(size))

    def expand_as(self: Tensor, other: Any = None, *, x: Any = None) -> Tensor:
        return msjax.ops.expand_as(self, other if x is None else x)

    def storage_offset(self: Tensor) -> int:
        """Return the flat position of a view's first element in its base, and 0 for any other tensor."""
        if self._view is None or self.size == 0:
            return 0
        base = self._view.base
        return int(self._view.replay(msjax.ops.arange(base.size).reshape(base.shape)).ravel()[0])

    def split(
        self: Tensor,
        split_size: Any = None,
        dim: int | None = None,
        *,
        axis: int | None = None,
        split_size_or_sections: Any = None,
        output_num: int | None = None,
    ) -> tuple[Tensor, ...]:
        sizes = split_size if split_size_or_sections is None else split_size_or_sections
        return msjax.ops.split(self, sizes, dim if axis is None else axis, output_num=output_num)

    def chunk(self: Tensor, chunks: int, dim: int = 0, *, axis: int | None = None) -> tuple[Tensor, ...]:
        return msjax.ops.chunk(self, chunks, dim if axis is None else axis)

    def tensor_split(self: Tensor, indices_or_sections: Any, axis: int = 0) -> tuple[Tensor, ...]:
        return msjax.ops.tensor_split(self, indices_or_sections, axis)

    def hsplit(self: Tensor, indices_or_sections: Any) -> tuple[Tensor, ...]:
        return msjax.ops.hsplit(self, indices_or_sections)

    def vsplit(self: Tensor, indices_or_sections: Any) -> tuple[Tensor, ...]:
        return msjax.ops.vsplit(self, indices_or_sections)

    def dsplit(self: Tensor, indices_or_sections: Any) -> tuple[Tensor, ...]:
        return msjax.ops.dsplit(self, indices_or_sections)

    def unbind(self: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
        return msjax.ops.unstack(self, dim)

    def tile(self: Tensor, dims: Any = None, *more: int, reps: Any = None) -> Tensor:
        return msjax.ops.tile(self, (dims, *more) if more else dims, multiples=reps)

    def repeat(self: Tensor, *counts: Any, repeats: Any = None, axis: int | None = None) -> Tensor:
        """Tile, with a count for every axis. With `axis`, or before 2.6, repeat each element instead, as NumPy does.

        A count and an axis that cannot be a tiling have NumPy's meaning in every release.
        """
        counts = counts if repeats is None else (repeats,)
        has_axis = len(counts) == 2 and isinstance(counts[1], int) and -self.ndim <= counts[1] < self.ndim
        cannot_tile = axis is not None or (has_axis and (self.ndim > 2 or counts[1] < 0))
        if cannot_tile or versions.before("repeat", lambda: has_axis or len(counts) == 1):
            return msjax.ops.repeat_interleave(self, *counts, **({} if axis is None else {"axis": axis}))
        if len(wanted := check_ints("repeats", _sizes(counts), low=0)) < self.ndim:
            raise bad_value(
                f"shape {self.shape} needs {self.ndim} counts, but got {wanted}. See also repeat_interleave."
            )
        return msjax.ops.tile(self, wanted)

    def repeat_interleave(
        self: Tensor, repeats: Any, dim: int | None = None, *, output_size: int | None = None
    ) -> Tensor:
        result = msjax.ops.repeat_interleave(self, repeats, dim)
        if output_size not in (None, result.shape[dim or 0]):
            raise bad_value(f"'output_size' is {output_size}, but the repeats add up to {result.shape[dim or 0]}.")
        return result

    def flip(self: Tensor, dims: Axes) -> Tensor:
        return msjax.ops.flip(self, dims)

    def reverse(self: Tensor, axis: Axes) -> Tensor:
        return msjax.ops.flip(self, axis)

    def fliplr(self: Tensor) -> Tensor:
        return msjax.ops.fliplr(self)

    def flipud(self: Tensor) -> Tensor:
        return msjax.ops.flipud(self)

    def rot90(self: Tensor, k: int, dims: Axes) -> Tensor:
        return msjax.ops.rot90(self, k, dims)

    def roll(self: Tensor, shifts: Any, dims: Axes | None = None) -> Tensor:
        return msjax.ops.roll(self, shifts, dims)

    def reverse_sequence(self: Tensor, seq_lengths: Tensor, seq_dim: int = 0, batch_dim: int = 0) -> Tensor:
        return msjax.ops.reverse_sequence(self, seq_lengths, seq_dim, batch_dim)

    def fill(self: Tensor, value: Any) -> Tensor:
        return msjax.ops.fills(self, value)

    fills = fill

    def new_full(self: Tensor, size: Shape, fill_value: Any, *, dtype: DTypeLike | None = None) -> Tensor:
        return msjax.ops.full(size, fill_value, dtype=self.dtype if dtype is None else dtype)

    def new_zeros(self: Tensor, size: Shape, dtype: DTypeLike | None = None) -> Tensor:
        return self.new_full(size, 0, dtype=dtype)

    def new_ones(self: Tensor, size: Shape, dtype: DTypeLike | None = None) -> Tensor:
        return self.new_full(size, 1, dtype=dtype)

    def new_empty(self: Tensor, size: Shape, *, dtype: DTypeLike | None = None, device: str | None = None) -> Tensor:
        """Return zeros: JAX has no memory without values."""
        result = self.new_zeros(size, dtype)
        return result if device is None else result.move_to(device)
