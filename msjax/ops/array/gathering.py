"""Reading elements at given indices.

An index out of range is an IndexError. Compiled code raises it once it has run, and reads the nearest place meanwhile.
"""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from msjax.base import versions
from msjax.base.checks import (
    check_axis,
    check_bool,
    check_choice,
    check_int,
    check_ints,
    check_number,
    check_rank,
    check_type,
)
from msjax.base.errors import bad_value
from msjax.base.promotion import COMMON, FLOAT_ONLY, MOVE
from msjax.base.wide_types import widest_int
from msjax.core.aliases import Axes, Shape
from msjax.core.dispatch import as_tensor, gradient_kernel, kernel
from msjax.core.indexing import check_indices
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.row_gradients import look_up
from msjax.core.state import write
from msjax.core.tensor import Tensor
from msjax.ops.array.creation import zeros
from msjax.ops.array.joining import check_tensors, unstack
from msjax.ops.array.masking import check_integers
from msjax.ops.value_checks import inspected, skips_bad_indices

__all__ = [
    "gather", "Gather", "GatherV2", "SparseGatherV2", "index_select", "take",
    "gather_d", "gather_elements", "GatherD", "GatherDGrad", "GatherDGradV2", "gather_nd", "GatherNd",
    "EmbeddingLookup", "embedding",
]  # fmt: skip


def axis_of(x: Tensor, axis: Any, name: str = "axis") -> int:
    """Return an axis of `x` counted from the front. It may be given as a Tensor of one element."""
    if not (rank := len(check_type("input", x, Tensor)._value.shape)):
        check_rank("input", x, at_least=1)
    return check_axis(axis if type(axis) is int else check_ints(name, axis, 1)[0], rank, name)


def check_coordinates(indices: Tensor, shape: tuple[int, ...], *, bounds: bool = True) -> None:
    """Require vectors along the last axis of `indices` for the leading axes of `shape`: with `bounds`, within them."""
    check_rank("indices", check_type("indices", indices, Tensor), at_least=1)
    if indices.shape[-1] > len(shape):
        raise bad_value(f"'indices' gives {indices.shape[-1]} coordinates, too many for shape {shape}.")
    if bounds:
        (places,) = inspected(indices)
        for axis in range(indices.shape[-1]):
            check_indices(places[..., axis], shape[axis], f"indices[..., {axis}]", negative=False)


def coordinates(indices: Array) -> tuple[Array, ...]:
    """Return the index that reads the places listed along the last axis of `indices`."""
    check_integers("indices", indices)
    return jnp.unstack(indices.astype(widest_int()), axis=-1)


def check_along(index: Array, shape: tuple[int, ...], axis: int) -> None:
    """Require an index that gives the coordinate on `axis`, where each element's own place gives the others."""
    check_integers("index", index)
    if index.ndim != len(shape) or any(index.shape[i] > size for i, size in enumerate(shape) if i != axis):
        raise bad_value(f"'index' of shape {index.shape} must fit within shape {shape} on every axis but {axis}.")


def _read(x: Array, index: tuple[Any, ...], zero_outside: bool) -> Array:
    if zero_outside:
        return x.at[index].get(mode="fill", fill_value=0, wrap_negative_indices=False)
    return x.at[index].get(mode="clip")


def _reads_zeros() -> bool:
    return versions.before("gather_range") or skips_bad_indices()


@kernel(MOVE, raw="indices")
def gather_kernel(x: Array, indices: Array, *, axis: int, batch_dims: int = 0, zero_outside: bool = False) -> Array:
    """Take slices along `axis`. With `zero_outside`, an index that is negative or too large reads zeros."""
    check_integers("indices", indices)
    if not 0 <= batch_dims <= min(axis, indices.ndim) or x.shape[:batch_dims] != indices.shape[:batch_dims]:
        raise bad_value(
            f"'batch_dims' is {batch_dims}, but must count leading axes, before axis {axis}, "
            f"that the shapes {x.shape} and {indices.shape} share."
        )

    def take_slices(x: Array, indices: Array) -> Array:
        return _read(x, (slice(None),) * (axis - batch_dims) + (indices,), zero_outside)

    for _ in range(batch_dims):
        take_slices = jax.vmap(take_slices)
    return take_slices(x, indices if indices.dtype.itemsize >= 4 else indices.astype(jnp.int32))


def gather(input_params: Tensor, input_indices: Tensor, axis: Axes, batch_dims: int = 0) -> Tensor:
    """Take the slices at `input_indices` along `axis`. The first `batch_dims` axes of both run together.

    With `device_target="GPU"` or before 2.2, an index that is negative or too large reads zeros.
    """
    axis, indices = axis_of(input_params, axis), as_tensor(input_indices)
    batch_dims += indices.ndim if check_int("batch_dims", batch_dims) < 0 else 0
    if not (zero_outside := _reads_zeros()):
        check_indices(indices, input_params.shape[axis], "input_indices")
    return gather_kernel(input_params, indices, axis=axis, batch_dims=batch_dims, zero_outside=zero_outside)


class Gather(Primitive):
    """Operator form of `gather`."""

    @prim_attr_register
    def __init__(self, batch_dims: int = 0) -> None:
        self.batch_dims = check_int("batch_dims", batch_dims)

    def __call__(self, input_params: Tensor, input_indices: Tensor, axis: Axes) -> Tensor:
        return gather(input_params, input_indices, axis, self.batch_dims)


GatherV2 = Gather


class SparseGatherV2(Gather):
    """Operator form of `gather`. Along axis 0, a Parameter's gradient remembers its rows for the lazy optimizers."""

    def __call__(self, input_params: Tensor, input_indices: Tensor, axis: Axes) -> Tensor:
        if axis_of(input_params, axis) or self.batch_dims:
            return gather(input_params, input_indices, axis, self.batch_dims)
        indices = as_tensor(input_indices)
        rows = _rows_read(indices, 0, length=len(input_params), wraps=not _reads_zeros())
        return look_up(input_params, rows, lambda table: gather(table, indices, 0))


@kernel(raw=("indices", "offset"))
def _rows_read(indices: Array, offset: Array, *, length: int, wraps: bool) -> Array:
    check_integers("input_indices", indices)
    rows = indices.astype(widest_int()) - jnp.reshape(offset, ())
    return jnp.where(rows < 0, rows + length, rows) if wraps else rows


def index_select(input: Tensor, axis: int, index: Tensor) -> Tensor:
    """Take the slices along `axis` that a vector lists."""
    check_rank("index", check_type("index", index, Tensor), 0, 1)
    return gather(input, index if index.ndim else index.reshape(-1), axis)


def take(input: Tensor, index: Tensor) -> Tensor:
    """Take elements by their positions in the flattened input."""
    index = as_tensor(index)
    check_indices(index, check_type("input", input, Tensor).size, "index")
    return gather_kernel(input.reshape(-1), index, axis=0)


@kernel()
def _bounded(indices: Array, *, size: int, mode: str, from_end: bool) -> Array:
    check_integers("indices", indices)
    indices = indices.astype(widest_int())
    return indices % size if mode == "wrap" else jnp.clip(indices, -size if from_end else 0, size - 1)


def bounded(indices: Any, size: int, mode: str, from_end: bool = False) -> Tensor:
    """Bring indices within `size` by one of NumPy's modes: "clip", "wrap" or "raise". `from_end` allows negatives."""
    indices = as_tensor(indices)
    if check_choice("mode", mode, ("raise", "wrap", "clip")) == "raise" or size == 0:
        check_indices(indices, size, negative=from_end)
        return indices
    return _bounded(indices, size=size, mode=mode, from_end=from_end)


@kernel(COMMON, raw="indices")
def _choose(indices: Array, *choices: Array) -> Array:
    return jnp.choose(indices, choices, mode="clip")


def choose(indices: Tensor, choices: Any, mode: str) -> Tensor:
    """For each place, take the element of the choice that `indices` names. All are broadcast together."""
    options = unstack(choices) if isinstance(choices, Tensor) else check_tensors(choices, "choices")
    return _choose(bounded(indices, len(options), mode), *options)


@kernel(MOVE, raw="index")
def _gather_d(x: Array, index: Array, *, axis: int, inside: bool = False) -> Array:
    check_along(index, x.shape, axis)
    block = x[tuple(slice(None if i == axis else size) for i, size in enumerate(index.shape))]
    return jnp.take_along_axis(
        block, index, axis, mode="promise_in_bounds" if inside else "clip", wrap_negative_indices=not inside
    )


_gather_d_grad = gradient_kernel(_gather_d)


def gather_d(x: Tensor, dim: Axes, index: Tensor) -> Tensor:
    """Return a tensor shaped like `index`, in which `index` replaces each element's coordinate on `dim`."""
    axis = axis_of(x, dim, "dim")
    inside = check_indices(check_type("index", index, Tensor), x.shape[axis], "index")
    return _gather_d(x, index, axis=axis, inside=inside)


def gather_elements(input: Tensor, dim: Axes, index: Tensor) -> Tensor:
    """Return `gather_d(input, dim, index)`."""
    return gather_d(input, dim, index)


class GatherD(Primitive):
    """Operator form of `gather_d`."""

    def __call__(self, x: Tensor, dim: Axes, index: Tensor) -> Tensor:
        return gather_d(x, dim, index)


class GatherDGradV2(Primitive):
    """The gradient of `gather_d` for the input `x`."""

    @prim_attr_register
    def __init__(self, dim: int = 0) -> None:
        self.dim = check_int("dim", dim)

    def __call__(self, x: Tensor, index: Tensor, grad: Tensor) -> Tensor:
        return _gather_d_grad(grad, x, index, axis=axis_of(x, self.dim, "dim"))


class GatherDGrad(Primitive):
    """The gradient of `gather_d` for an input of the given shape."""

    @prim_attr_register
    def __init__(self, dim: int = 0, shape: Shape | None = None) -> None:
        self.dim, self.shape = check_int("dim", dim), check_ints("shape", shape, low=0)

    def __call__(self, index: Tensor, grad: Tensor) -> Tensor:
        return GatherDGradV2(self.dim)(zeros(self.shape, grad.dtype), index, grad)


@kernel(MOVE, raw="indices")
def _gather_nd(x: Array, indices: Array, *, zero_outside: bool) -> Array:
    check_rank("indices", indices, at_least=1)
    found = _read(x, coordinates(indices), zero_outside)
    return jnp.broadcast_to(found, indices.shape[:-1] + x.shape[indices.shape[-1] :])


def gather_nd(input_x: Tensor, indices: Tensor) -> Tensor:
    """Take the slices whose leading coordinates, none negative, lie along the last axis of `indices`.

    A place outside reads zeros where it does in `gather`.

    Args:
        input_x: A Tensor with at least `k` axes.
        indices: Integers of shape `(..., k)`.

    Returns:
        Shape `indices.shape[:-1] + input_x.shape[k:]`.

    >>> ops.gather_nd(Tensor([[1, 2], [3, 4]]), Tensor([[0, 1], [1, 0]])).tolist()
    [2, 3]
    """
    zero_outside = _reads_zeros()
    check_coordinates(indices, check_type("input_x", input_x, Tensor).shape, bounds=not zero_outside)
    return _gather_nd(input_x, indices, zero_outside=zero_outside)


class GatherNd(Primitive):
    """Operator form of `gather_nd`.

    >>> ops.GatherNd()(Tensor([[1, 2], [3, 4]]), Tensor([[1]])).tolist()
    [[3, 4]]
    """

    def __call__(self, input_x: Tensor, indices: Tensor) -> Tensor:
        return gather_nd(input_x, indices)


class EmbeddingLookup(Primitive):
    """Take the rows at `input_indices - offset`. One outside the table reads zeros, as suits a shard of a table.

    A Parameter's gradient remembers its rows for the lazy optimizers.
    """

    def __call__(self, input_params: Tensor, input_indices: Tensor, offset: Any) -> Tensor:
        check_rank("input_params", table := as_tensor(input_params), at_least=1)
        rows = _rows_read(input_indices, offset, length=len(table), wraps=False)
        return look_up(table, rows, lambda table: gather_kernel(table, rows, axis=0, zero_outside=True))


@jax.custom_jvp
def _with_slope(x: Array, slope: Array) -> Array:
    return x


# The padding row and the scaling by frequency change the gradient, and leave the value alone.
_with_slope.defjvp(lambda primals, tangents: (primals[0], tangents[0] * primals[1]))


@kernel(MOVE, raw="indices")
def _embedding(weight: Array, indices: Array, *, padding_idx: int | None, by_frequency: bool) -> Array:
    rows = gather_kernel.function(weight, indices, axis=0)
    if padding_idx is None and not by_frequency:
        return rows
    indices = indices.astype(widest_int()) % len(weight)
    slope = 1 / jnp.bincount(indices.ravel(), length=len(weight))[indices] if by_frequency else 1
    slope = jnp.where(indices == (-1 if padding_idx is None else padding_idx), 0, slope)
    return _with_slope(rows, slope[..., None].astype(rows.dtype))


@kernel(FLOAT_ONLY, raw=("indices", "max_norm"))
def _limit_rows(weight: Array, indices: Array, max_norm: Array, *, order: float) -> Array:
    rows = weight[indices]
    norms = jnp.linalg.vector_norm(rows, axis=-1, keepdims=True, ord=order)  # type: ignore[arg-type]
    scale = lax.stop_gradient(jnp.where(norms > max_norm, max_norm / (norms + 1e-7), 1))
    return weight.at[indices].set(rows * scale.astype(rows.dtype), mode="drop")


def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
) -> Tensor:
    """Take rows of `weight`. Row `padding_idx` gets no gradient; rows longer than `max_norm` shrink in place first."""
    check_rank("weight", check_type("weight", weight, Tensor), 2)
    rows = len(weight)
    check_indices(check_type("input", input, Tensor), rows, "input")
    if padding_idx is not None:
        padding_idx = check_int("padding_idx", padding_idx, -rows, rows - 1) % rows
    if max_norm is not None:
        order = check_number("norm_type", norm_type)
        write(weight, _limit_rows(weight, input, check_number("max_norm", max_norm, 0), order=order))
    by_frequency = check_bool("scale_grad_by_freq", scale_grad_by_freq)
    return _embedding(weight, input, padding_idx=padding_idx, by_frequency=by_frequency)
