"""The Primitives that take a sparse tensor as its coordinates, values and shape."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from msjax.base.checks import broadcasts_to, check_axis, check_int, check_ints, check_rank, check_shape
from msjax.base.errors import bad_value
from msjax.base.promotion import MOVE
from msjax.base.wide_types import widest_int
from msjax.core.aliases import Shape
from msjax.core.dispatch import as_tensor, kernel
from msjax.core.indexing import check_indices
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.sparse import COOTensor
from msjax.core.tensor import Tensor
from msjax.ops.array.creation import zeros_like
from msjax.ops.array.joining import concat, stack
from msjax.ops.elementwise.division import RealDiv
from msjax.ops.elementwise.minmax import maximum, minimum
from msjax.ops.sparse.arithmetic import SparseTensorDenseMatmul, coo_add, row_softmax
from msjax.ops.sparse.formats import coo_concat, merged, ordered

__all__ = [
    "SparseAdd", "SparseAddmm", "SparseConcat", "SparseDenseCwiseAdd", "SparseDenseCwiseDiv", "SparseDenseCwiseMul",
    "SparseFillEmptyRows", "SparseReorder", "SparseReshape", "SparseSlice", "SparseSoftmax", "SparseSparseMaximum",
    "SparseSparseMinimum", "SparseSplit",
]  # fmt: skip


def checked(indices: Tensor, values: Tensor, shape: Any) -> COOTensor:
    """Return the COOTensor with these parts, whose coordinates must be inside it."""
    x = COOTensor(indices, values, check_ints("shape", shape))
    for axis, size in enumerate(x.shape):
        check_indices(indices[:, axis], size, negative=False)
    return x


def _parts(x: COOTensor) -> tuple[Tensor, Tensor, Tensor]:
    return x.indices, x.values, Tensor(np.array(x.shape, np.int64))


@kernel(MOVE, raw="indices")
def _broadcast_at(dense: Array, indices: Array, *, shape: tuple[int, ...]) -> Array:
    if not broadcasts_to(dense.shape, shape):
        raise bad_value(f"'x2' must broadcast to the sparse shape {shape}, but has shape {dense.shape}.")
    dense = jnp.atleast_1d(dense)
    return dense[tuple(indices[:, axis] % dense.shape[axis] for axis in range(-dense.ndim, 0))]


class _WithDense(Primitive):
    _combine: Callable[[Tensor, Tensor], Tensor]

    def __call__(self, x1_indices: Tensor, x1_values: Tensor, x1_shape: Any, x2: Tensor) -> Tensor:
        shape = checked(x1_indices, x1_values, x1_shape).shape
        return self._combine(x1_values, _broadcast_at(x2, x1_indices, shape=shape))


class SparseDenseCwiseAdd(_WithDense):
    """Return each stored value plus the element of a broadcast dense tensor at its place."""

    _combine = staticmethod(lambda x, y: x + y)


class SparseDenseCwiseMul(_WithDense):
    """`SparseDenseCwiseAdd` that multiplies."""

    _combine = staticmethod(lambda x, y: x * y)


class SparseDenseCwiseDiv(_WithDense):
    """`SparseDenseCwiseAdd` that divides. Integers are truncated."""

    _combine = staticmethod(RealDiv())


class _Extremum(Primitive):
    _choose: Callable[[Tensor, Tensor], Tensor]

    def __call__(
        self, x1_indices: Tensor, x1_values: Tensor, x1_shape: Any, x2_indices: Tensor, x2_values: Tensor, x2_shape: Any
    ) -> tuple[Tensor, Tensor]:
        first = checked(x1_indices, x1_values, x1_shape)
        check_shape("x2", checked(x2_indices, x2_values, x2_shape), first.shape)
        sides = stack((x1_values, zeros_like(x1_values)), 1), stack((zeros_like(x2_values), x2_values), 1)
        indices, pairs = merged(concat((x1_indices, x2_indices)), concat(sides))
        return indices, self._choose(pairs[:, 0], pairs[:, 1])


class SparseSparseMaximum(_Extremum):
    """Return the coordinates that either tensor stores, and the larger value at each. An absent one is 0."""

    _choose = staticmethod(maximum)


class SparseSparseMinimum(_Extremum):
    """`SparseSparseMaximum` that takes the smaller value."""

    _choose = staticmethod(minimum)


class SparseAdd(Primitive):
    """Operator form of `coo_add`."""

    def __call__(
        self, x1_indices: Tensor, x1_values: Tensor, x1_shape: Any, x2_indices: Tensor, x2_values: Tensor,
        x2_shape: Any, thresh: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:  # fmt: skip
        first, second = checked(x1_indices, x1_values, x1_shape), checked(x2_indices, x2_values, x2_shape)
        return _parts(coo_add(first, second, thresh))


class SparseAddmm(Primitive):
    """Return the dense `alpha * x1 @ x2 + beta * x3`, for a sparse `x1`."""

    def __call__(
        self, x1_indices: Tensor, x1_values: Tensor, x1_shape: Any, x2: Tensor, x3: Tensor, alpha: Tensor, beta: Tensor
    ) -> Tensor:
        product = SparseTensorDenseMatmul()(x1_indices, x1_values, check_ints("x1_shape", x1_shape), x2)
        check_shape("x3", x3, product.shape)
        return alpha * product + beta * x3


class SparseConcat(Primitive):
    """Operator form of `coo_concat`, which takes a list of each part."""

    @prim_attr_register
    def __init__(self, concat_dim: int = 0) -> None:
        self.concat_dim = check_int("concat_dim", concat_dim)

    def __call__(
        self, sp_input_indices: Sequence[Tensor], sp_input_values: Sequence[Tensor], sp_input_shape: Sequence[Any]
    ) -> tuple[Tensor, Tensor, Tensor]:
        inputs = zip(sp_input_indices, sp_input_values, sp_input_shape, strict=True)
        return _parts(coo_concat([checked(*parts) for parts in inputs], self.concat_dim))


class SparseReorder(Primitive):
    """Return the coordinates and values in row-major order."""

    def __call__(self, indices: Tensor, values: Tensor, shape: Shape) -> tuple[Tensor, Tensor]:
        checked(indices, values, shape)
        return ordered(indices, values)


@kernel()
def _reshaped(indices: Array, *, old: tuple[int, ...], new: tuple[int, ...]) -> Array:
    flat = sum(indices[:, axis].astype(widest_int()) * math.prod(old[axis + 1 :]) for axis in range(len(old)))
    return jnp.stack([flat // math.prod(new[axis + 1 :]) % size for axis, size in enumerate(new)], 1)


class SparseReshape(Primitive):
    """Return the coordinates in another shape, one of whose sizes may be -1, and that shape."""

    def __call__(self, indices: Tensor, shape: Shape, new_shape: Shape) -> tuple[Tensor, Tensor]:
        check_rank("indices", indices, 2)
        old, asked = checked(indices, indices[:, 0], shape).shape, check_ints("new_shape", new_shape, low=-1)
        rest = math.prod(old) // max(1, abs(math.prod(asked)))
        new = tuple(rest if size == -1 else size for size in asked)
        if asked.count(-1) > 1 or math.prod(new) != math.prod(old):
            raise bad_value(f"a tensor of shape {old} cannot take the shape {asked}.")
        return _reshaped(indices, old=old, new=new), Tensor(np.array(new, np.int64))


def _window(x: COOTensor, start: Any, stop: Any) -> tuple[Tensor, Tensor, Tensor]:
    places, start, stop = x.indices.asnumpy(), np.asarray(start), np.minimum(stop, x.shape)
    kept = np.flatnonzero(((places >= start) & (places < stop)).all(1))
    return Tensor(places[kept] - start), x.values[Tensor(kept)], Tensor(np.maximum(stop - start, 0))


class SparseSlice(Primitive):
    """Return the coordinates, values and shape of the block of `size` at `start`, cut off at the tensor's edges."""

    def __call__(self, indices: Tensor, values: Tensor, shape: Shape, start: Any, size: Shape) -> tuple[Tensor, ...]:
        x = checked(indices, values, shape)
        start, size = check_ints("start", start, x.ndim, 0), check_ints("size", size, x.ndim, 0)
        return _window(x, start, np.add(start, np.minimum(size, x.shape)))


class SparseSplit(Primitive):
    """Cut a tensor into `num_split` along an axis, the larger first. Returns all coordinates, values, then shapes."""

    @prim_attr_register
    def __init__(self, num_split: int = 1) -> None:
        self.num_split = check_int("num_split", num_split, 1)

    def __call__(self, split_dim: Any, indices: Tensor, values: Tensor, shape: Shape) -> tuple[Tensor, ...]:
        x = checked(indices, values, shape)
        axis = check_axis(int(split_dim), x.ndim, "split_dim")
        size, extra = divmod(x.shape[axis], check_int("num_split", self.num_split, 1, x.shape[axis]))
        edges, along = [i * size + min(i, extra) for i in range(self.num_split + 1)], np.arange(x.ndim) == axis
        pieces = [_window(x, along * low, np.where(along, high, x.shape)) for low, high in itertools.pairwise(edges)]
        return tuple(piece[part] for part in range(3) for piece in pieces)


class SparseSoftmax(Primitive):
    """Return the softmax of the stored values along the last axis."""

    def __call__(self, indices: Tensor, values: Tensor, shape: Shape) -> Tensor:
        check_rank("the sparse tensor", checked(indices, values, shape), at_least=2)
        rows, which = np.unique(indices.asnumpy()[:, :-1], axis=0, return_inverse=True)
        return row_softmax(values, Tensor(which.reshape(-1, 1)), height=len(rows))


class SparseFillEmptyRows(Primitive):
    """Store a default at column 0 of each empty row of a matrix.

    Returns the coordinates and values by row, whether each row was empty, and the new position of each old value.
    """

    def __call__(self, indices: Tensor, values: Tensor, dense_shape: Any, default_value: Any) -> tuple[Tensor, ...]:
        check_rank("the sparse tensor", x := checked(indices, values, dense_shape), 2)
        places = indices.asnumpy()
        empty = np.bincount(places[:, 0], minlength=x.shape[0]) == 0
        places = np.concatenate([places, np.flatnonzero(empty)[:, None] * [1, 0]])
        order = np.argsort(places[:, 0], kind="stable")
        pool = concat((values, as_tensor(default_value).astype(values.dtype).reshape(1)))
        filled = pool[Tensor(np.minimum(order, len(values)))]
        return Tensor(places[order]), filled, Tensor(empty), Tensor(np.argsort(order)[: len(values)])
