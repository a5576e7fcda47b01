"""Joining tensors, and cutting one into pieces."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from msjax.base import dtypes, versions
from msjax.base.checks import check_axis, check_int, check_ints, check_rank, check_type, plain
from msjax.base.errors import bad_value
from msjax.base.promotion import COMMON, MOVE
from msjax.core.dispatch import kernel, stack_along
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.core.views import as_view, strided
from msjax.ops.array.shapes import atleast_1d, atleast_2d, atleast_3d, reshape

__all__ = [
    "concat", "cat", "Concat", "ParallelConcat", "ConcatOffset", "stack", "Stack", "Pack",
    "hstack", "vstack", "row_stack", "dstack", "column_stack",
    "unstack", "unbind", "Unstack", "Unpack", "split", "Split", "SplitV", "chunk",
    "tensor_split", "hsplit", "vsplit", "dsplit",
]  # fmt: skip


def check_tensors(tensors: Any, name: str = "tensors") -> Sequence[Tensor]:
    """Require a tuple or list that is not empty."""
    if not check_type(name, tensors, tuple, list):
        raise bad_value(f"'{name}' must hold at least one tensor, but is empty.")
    return tensors


def _joining_axis(shapes: Sequence[tuple[int, ...]], axis: int) -> int:
    first = shapes[0]
    axis = check_axis(axis, len(first))
    for shape in shapes:
        if not shape:
            raise bad_value("tensors of rank 0 have no axis to join along. Use stack.")
        if len(shape) != len(first) or shape[:axis] + shape[axis + 1 :] != first[:axis] + first[axis + 1 :]:
            raise bad_value(f"the shapes must agree except on axis {axis}, but got {first} and {shape}.")
    return axis


@kernel(COMMON)
def _concat(*tensors: Array, axis: int) -> Array:
    # An empty vector joins anything, so that a result can be grown from one.
    tensors = tuple(x for x in tensors if x.shape != (0,)) or tensors
    return jnp.concatenate(tensors, _joining_axis([x.shape for x in tensors], axis))


def concat(tensors: Sequence[Tensor], axis: int = 0) -> Tensor:
    """Join tensors along an axis that they have. `cat` is the same function.

    Args:
        tensors: A tuple or list of Tensors whose shapes are equal but along `axis`.
        axis: The axis whose sizes add up. A negative one counts from the last.

    >>> ops.concat([ops.ones((2, 3)), ops.ones((2, 1))], axis=1).shape
    (2, 4)
    """
    return _concat(*check_tensors(tensors), axis=axis if type(axis) is int else check_int("axis", plain(axis)))


cat = concat


class Concat(Primitive):
    """Operator form of `concat`. It is built with the axis, and called with the tuple or list of Tensors.

    >>> ops.Concat(axis=1)((ops.ones((2, 3)), ops.ones((2, 1)))).shape
    (2, 4)
    """

    @prim_attr_register
    def __init__(self, axis: int = 0) -> None:
        self.axis = check_int("axis", axis)

    def __call__(self, tensors: Sequence[Tensor]) -> Tensor:
        return concat(tensors, self.axis)


class ParallelConcat(Primitive):
    """Join tensors whose first axis has size 1 along that axis."""

    def __call__(self, values: Sequence[Tensor]) -> Tensor:
        if any(x.shape[:1] != (1,) for x in check_tensors(values, "values")):
            raise bad_value(f"every first axis must have size 1, but the shapes are {[x.shape for x in values]}.")
        return concat(values)


class ConcatOffset(Primitive):
    """Where each input starts in the result of `concat`: a row of coordinates for each."""

    @prim_attr_register
    def __init__(self, N: int = 2, axis: int = 0) -> None:
        self.N, self.axis = check_int("N", N, 1), check_int("axis", axis)

    def __call__(self, tensors: Sequence[Tensor]) -> Tensor:
        shapes = [x.shape for x in check_tensors(tensors)]
        axis = _joining_axis(shapes, self.axis)
        starts = itertools.accumulate((shape[axis] for shape in shapes[:-1]), initial=0)
        return Tensor([[start * (i == axis) for i in range(len(shapes[0]))] for start in starts], dtypes.int64)


def stack(tensors: Sequence[Tensor], axis: int = 0) -> Tensor:
    """Join tensors of one shape along a new axis.

    Args:
        tensors: A tuple or list of Tensors.
        axis: Where the result has the new axis, of size `len(tensors)`. With -1 it is the last.

    >>> ops.stack([Tensor([1, 2]), Tensor([3, 4])], axis=1).tolist()
    [[1, 3], [2, 4]]
    """
    return stack_along(*check_tensors(tensors), axis=check_int("axis", plain(axis)))


class Stack(Primitive):
    """Operator form of `stack`. It is built with the axis, and called with the tuple or list of Tensors.

    >>> ops.Stack()([ops.ones(3), ops.ones(3)]).shape
    (2, 3)
    """

    @prim_attr_register
    def __init__(self, axis: int = 0) -> None:
        self.axis = check_int("axis", axis)

    def __call__(self, tensors: Sequence[Tensor]) -> Tensor:
        return stack(tensors, self.axis)


Pack = Stack


def hstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join along axis 1, or vectors end to end."""
    tensors = atleast_1d(check_tensors(tensors))
    return concat(tensors, 0 if tensors[0].ndim == 1 else 1)


def vstack(inputs: Sequence[Tensor]) -> Tensor:
    """Join along axis 0, with vectors as rows."""
    return concat(atleast_2d(check_tensors(inputs, "inputs")))


def row_stack(tensors: Sequence[Tensor]) -> Tensor:
    """Join along axis 0, with vectors as rows."""
    return vstack(tensors)


def dstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join along axis 2, after `atleast_3d`."""
    return concat(atleast_3d(check_tensors(tensors)), 2)


def column_stack(tensors: Sequence[Tensor]) -> Tensor:
    """Join along axis 1, with vectors as columns."""
    return concat([reshape(x, (x.size, 1)) if x.ndim < 2 else x for x in atleast_1d(check_tensors(tensors))], 1)


def _extent(x: Tensor, axis: Any) -> tuple[int, int]:
    """Return an axis counted from the front, and its size."""
    check_rank("input", check_type("input", x, Tensor), at_least=1)
    axis = check_axis(axis, x.ndim)
    return axis, x.shape[axis]


@kernel(MOVE)
def _unstack(x: Array, *, axis: int) -> tuple[Array, ...]:
    return jnp.unstack(x, axis=axis)


@strided(lambda array, _, axis, index: np.moveaxis(array, axis, 0)[index, ...])
@kernel(MOVE)
def _layer(x: Array, *, axis: int, index: int) -> Array:
    return lax.index_in_dim(x, index, axis, keepdims=False)


def unstack(input_x: Tensor, axis: int = 0) -> tuple[Tensor, ...]:
    """Return the slices along `axis`, without that axis, as views."""
    axis, size = _extent(input_x, axis)
    layers = _unstack(input_x, axis=axis) if size else ()
    return tuple(as_view(layer, _layer, input_x, axis=axis, index=i) for i, layer in enumerate(layers))


def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    """Return the slices along `dim`, as `unstack` does."""
    return unstack(input, dim)


class Unstack(Primitive):
    """Operator form of `unstack`. `num`, if given, must be the number of slices."""

    @prim_attr_register
    def __init__(self, axis: int = 0, num: int | None = None) -> None:
        self.axis, self.num = check_int("axis", axis), None if num is None else check_int("num", num, 0)

    def __call__(self, input_x: Tensor) -> tuple[Tensor, ...]:
        if self.num not in (None, _extent(input_x, self.axis)[1]):
            raise bad_value(f"'num' is {self.num}, which is not the size of axis {self.axis} of {input_x.shape}.")
        return unstack(input_x, self.axis)


Unpack = Unstack


@strided(lambda array, _, axis, span: array[(slice(None),) * axis + (slice(*span),)])
@kernel(MOVE)
def _piece(x: Array, *, axis: int, span: tuple[int, int]) -> Array:
    return lax.slice_in_dim(x, *span, axis=axis)


@kernel(MOVE)
def _pieces(x: Array, *, axis: int, spans: tuple[tuple[int, int], ...]) -> tuple[Array, ...]:
    sizes = [stop - start for start, stop in spans]
    if sum(sizes) == x.shape[axis]:  # the gradient of lax.split is one concatenation, not a sum of paddings
        return tuple(lax.split(x, sizes, axis))
    return tuple(_piece.function(x, axis=axis, span=span) for span in spans)


def _cut(x: Tensor, axis: int, cuts: Iterable[int]) -> tuple[Tensor, ...]:
    """Return views of the pieces between `cuts`, which act as the bounds of Python slices."""
    whole = range(x.shape[axis])
    parts = [whole[start:stop] for start, stop in itertools.pairwise([0, *cuts, len(whole)])]
    spans = tuple((part.start, part.start + len(part)) for part in parts)
    pieces = _pieces(x, axis=axis, spans=spans)
    return tuple(as_view(piece, _piece, x, axis=axis, span=span) for piece, span in zip(pieces, spans, strict=True))


def split_evenly(x: Tensor, axis: int, count: int) -> tuple[Tensor, ...]:
    """Cut into `count` pieces of one size."""
    axis, size = _extent(x, axis)
    if size % check_int("output_num", count, 1):
        raise bad_value(f"axis {axis} of shape {x.shape} cannot be cut into {count} equal pieces.")
    return _cut(x, axis, (i * size // count for i in range(1, count)))


def split_by_size(x: Tensor, sizes: Any, axis: int) -> tuple[Tensor, ...]:
    """Cut into pieces of the listed sizes, or of one size with a shorter piece last."""
    axis, size = _extent(x, axis)
    if not isinstance(sizes := plain(sizes), tuple):
        return _cut(x, axis, range(check_int("split_size_or_sections", sizes, 1), size, sizes))
    if sum(check_ints("split_size_or_sections", sizes, low=0)) != size:
        raise bad_value(f"the sizes {sizes} must add up to {size}, the size of axis {axis}.")
    return _cut(x, axis, itertools.accumulate(sizes[:-1]))


def split(
    tensor: Tensor, split_size_or_sections: Any = None, axis: int | None = None, *, output_num: int | None = None
) -> tuple[Tensor, ...]:
    """Cut along `axis` (by default 0) into views of one size, or of the listed sizes.

    1.8's form is `split(x, axis, output_num)`. It is meant where `output_num` is named, where the second argument
    is missing, or is not positive and a count follows, and before 2.0.
    """
    second = plain(split_size_or_sections)
    if second is None:
        return split_evenly(tensor, axis or 0, 1 if output_num is None else output_num)
    if output_num is not None:
        return split_evenly(tensor, second, output_num)
    if isinstance(second, int) and ((second <= 0 and axis is not None and axis > 0) or versions.before("split")):
        return split_evenly(tensor, second, 1 if axis is None else axis)
    return split_by_size(tensor, second, 0 if axis is None else axis)


class Split(Primitive):
    """Cut a Tensor into a tuple of pieces of one size.

    Args:
        axis: The axis to cut. A negative one counts from the last.
        output_num: The number of pieces, which must divide that axis. The function `split` takes their size instead.

    >>> [piece.shape for piece in ops.Split(axis=1, output_num=2)(ops.ones((4, 6)))]
    [(4, 3), (4, 3)]
    """

    @prim_attr_register
    def __init__(self, axis: int = 0, output_num: int = 1) -> None:
        self.axis, self.output_num = check_int("axis", axis), check_int("output_num", output_num, 1)

    def __call__(self, input_x: Tensor) -> tuple[Tensor, ...]:
        return split_evenly(input_x, self.axis, self.output_num)


class SplitV(Primitive):
    """Cut into pieces of the listed sizes. One may be -1, for the rest."""

    @prim_attr_register
    def __init__(self, size_splits: Any, split_dim: int, num_split: int) -> None:
        self.size_splits = check_ints("size_splits", size_splits, check_int("num_split", num_split, 1), -1)
        self.split_dim = check_int("split_dim", split_dim)

    def __call__(self, input_x: Tensor) -> tuple[Tensor, ...]:
        rest = _extent(input_x, self.split_dim)[1] - sum(self.size_splits) - 1
        return split_by_size(input_x, [rest if n == -1 else n for n in self.size_splits], self.split_dim)


def chunk(input: Tensor, chunks: int, axis: int = 0) -> tuple[Tensor, ...]:
    """Cut into at most `chunks` views of one size, with a shorter one last."""
    size = _extent(input, axis)[1]
    step = -(-size // check_int("chunks", chunks, 1))
    return split_by_size(input, step or (0,) * chunks, axis)


def tensor_split(input: Tensor, indices_or_sections: Any, axis: int = 0) -> tuple[Tensor, ...]:
    """Cut at the listed positions, or into a number of views whose sizes differ by at most one."""
    axis, size = _extent(input, axis)
    if isinstance(given := plain(indices_or_sections), tuple):
        return _cut(input, axis, check_ints("indices_or_sections", given))
    step, longer = divmod(size, check_int("indices_or_sections", given, 1))
    return _cut(input, axis, (i * step + min(i, longer) for i in range(1, given)))


def hsplit(input: Tensor, indices_or_sections: Any) -> tuple[Tensor, ...]:
    """Return `tensor_split` along axis 1."""
    return tensor_split(input, indices_or_sections, 1)


def vsplit(input: Tensor, indices_or_sections: Any) -> tuple[Tensor, ...]:
    """Return `tensor_split` along axis 0."""
    return tensor_split(input, indices_or_sections, 0)


def dsplit(input: Tensor, indices_or_sections: Any) -> tuple[Tensor, ...]:
    """Return `tensor_split` along axis 2."""
    return tensor_split(input, indices_or_sections, 2)
