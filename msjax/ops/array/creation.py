"""Making tensors: constants, sequences and grids."""

from __future__ import annotations

import builtins
import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from msjax.base import dtypes, versions
from msjax.base.checks import (
    check_bool,
    check_choice,
    check_int,
    check_ints,
    check_number,
    check_rank,
    check_type,
    is_open,
    plain,
)
from msjax.base.dtypes import is_float, is_inexact, to_numpy
from msjax.base.errors import bad_type, bad_value
from msjax.base.promotion import ARITHMETIC, COMMON, MOVE, promote_types
from msjax.base.wide_types import widest_float, widest_int
from msjax.core.aliases import DTypeLike, Shape, TensorLike
from msjax.core.dispatch import as_tensor, kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.ops.array.joining import check_tensors, stack
from msjax.ops.array.sizes import check_size

__all__ = [
    "full", "full_like", "fill", "Fill", "FillV2", "fills", "Fills", "zeros", "Zeros", "zeros_like", "ZerosLike",
    "ones", "Ones", "ones_like", "OnesLike", "eps", "Eps", "eye", "Eye",
    "arange", "range", "Range", "tensor_range", "linspace", "LinSpace", "logspace", "LogSpace",
    "meshgrid", "Meshgrid", "cartesian_prod", "combinations", "vander",
]  # fmt: skip


def _converted(value: Array, dtype: np.dtype) -> Array:
    return value != 0 if dtype == np.bool_ else (value if dtype.kind == "c" else jnp.real(value)).astype(dtype)


@kernel(raw="value")  # so that a Python float keeps all its digits for float64
def _full(value: Array, *, shape: tuple[int, ...], dtype: np.dtype) -> Array:
    if value.size != 1:
        raise bad_value(f"the value must be one number, but has shape {value.shape}.")
    return jnp.full(check_size(shape), _converted(value.reshape(()), dtype), dtype)


def _dtype_of(value: Any) -> np.dtype:
    natural = {bool: np.bool_, int: np.int64, float: np.float32}.get(type(value))
    return to_numpy(natural or as_tensor(value).dtype)


def full(size: Shape, fill_value: Any, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return a tensor filled with one value, by default in that value's dtype."""
    wanted = _dtype_of(fill_value) if dtype is None else to_numpy(dtype)
    return _full(fill_value, shape=check_ints("size", size, low=0), dtype=wanted)


def full_like(input: Tensor, fill_value: Any, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return a tensor filled with one value, with the shape and by default the dtype of `input`."""
    input = as_tensor(input)
    return full(input.shape, fill_value, dtype=input.dtype if dtype is None else dtype)


def fill(type: DTypeLike, shape: Shape, value: TensorLike) -> Tensor:
    """Return `full(shape, value, dtype=type)`.

    Args:
        type: The dtype of the result.
        shape: A tuple of sizes.
        value: A number, or a Tensor of one.

    >>> ops.fill(ms.float32, (1, 2), 7).tolist()
    [[7.0, 7.0]]
    """
    return full(shape, value, dtype=to_numpy(type))


class Fill(Primitive):
    """Operator form of `fill`.

    >>> ops.Fill()(ms.int32, (2,), 7).tolist()
    [7, 7]
    """

    def __call__(self, dtype: DTypeLike, dims: Shape, x: TensorLike) -> Tensor:
        return fill(dtype, dims, x)


class FillV2(Primitive):
    """Operator form of `full`."""

    def __call__(self, shape: Shape, value: Any) -> Tensor:
        return full(shape, value)


def fills(x: Tensor, value: Any) -> Tensor:
    """Return `full_like(x, value)`."""
    return full_like(check_type("x", x, Tensor), value)


class Fills(Primitive):
    """Operator form of `fills`."""

    def __call__(self, x: Tensor, value: Any) -> Tensor:
        return fills(x, value)


def zeros(size: Shape, dtype: DTypeLike | None = None) -> Tensor:
    """Return zeros, by default float32.

    Args:
        size: The shape: one int, or a tuple, list or Tensor of them.
        dtype: A dtype such as `mindspore.int32`, or None.

    >>> ops.zeros((1, 2)).tolist()
    [[0.0, 0.0]]
    """
    return full(size, 0, dtype=dtypes.float32 if dtype is None else dtype)


class Zeros(Primitive):
    """Operator form of `zeros`.

    >>> ops.Zeros()((2,), ms.int32).tolist()
    [0, 0]
    """

    def __call__(self, size: Shape, dtype: DTypeLike | None = None) -> Tensor:
        return zeros(size, dtype)


def zeros_like(input: Tensor, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return zeros with the shape and by default the dtype of `input`.

    >>> ops.zeros_like(Tensor([[4, 5]])).tolist()
    [[0, 0]]
    """
    return full_like(input, 0, dtype=dtype)


class ZerosLike(Primitive):
    """Operator form of `zeros_like`.

    >>> ops.ZerosLike()(Tensor([4.0, 5.0])).tolist()
    [0.0, 0.0]
    """

    def __call__(self, x: Tensor) -> Tensor:
        return zeros_like(x)


def ones(shape: Shape, dtype: DTypeLike | None = None) -> Tensor:
    """Return ones, by default float32.

    Args:
        shape: One int, or a tuple, list or Tensor of them.
        dtype: A dtype such as `mindspore.int32`, or None.

    >>> ops.ones((1, 2), ms.int32).tolist()
    [[1, 1]]
    """
    return full(shape, 1, dtype=dtypes.float32 if dtype is None else dtype)


class Ones(Primitive):
    """Operator form of `ones`."""

    def __call__(self, shape: Shape, dtype: DTypeLike | None = None) -> Tensor:
        return ones(shape, dtype)


def ones_like(input: Tensor, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return ones with the shape and by default the dtype of `input`."""
    return full_like(input, 1, dtype=dtype)


class OnesLike(Primitive):
    """Operator form of `ones_like`."""

    def __call__(self, x: Tensor) -> Tensor:
        return ones_like(x)


def eps(x: Tensor) -> Tensor:
    """Return a tensor like `x`, filled with the gap between 1 and the next number of its dtype."""
    if not check_type("x", x, Tensor).is_floating_point():
        raise bad_type(f"'x' must be floating point, but has dtype {x.dtype}.")
    return full_like(x, float(jnp.finfo(to_numpy(x.dtype)).eps))


class Eps(Primitive):
    """Operator form of `eps`."""

    def __call__(self, x: Tensor) -> Tensor:
        return eps(x)


@kernel()
def _eye(*, n: int, m: int, dtype: np.dtype) -> Array:
    check_size((n, m))
    return jnp.eye(n, m, dtype=dtype)


def eye(n: int, m: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
    """Return an `n` by `m` matrix with ones on the diagonal, by default square and float32."""
    n, m = check_int("n", plain(n), 0), check_int("m", plain(n if m is None else m), 0)
    return _eye(n=n, m=m, dtype=to_numpy(dtypes.float32 if dtype is None else dtype))


class Eye(Primitive):
    """Operator form of `eye`."""

    def __call__(self, n: int, m: int, dtype: DTypeLike) -> Tensor:
        return eye(n, m, dtype)


@kernel(raw=("start", "step"))
def _progression(start: Array, step: Array, *, count: int, dtype: np.dtype) -> Array:
    check_size([count])
    wide = widest_float() if is_float(start.dtype) or is_float(step.dtype) else widest_int()
    return (start.astype(wide) + step.astype(wide) * jnp.arange(count, dtype=wide)).astype(dtype)


def _count(start: float, end: float, step: float, bounds: tuple[Any, Any, Any]) -> int:
    """Count the elements, but not a last one that differs from `end` only by the rounding of float32 bounds."""
    count = math.ceil((end - start) / step)
    if not any(isinstance(x, Tensor) and x.dtype == dtypes.float32 for x in bounds):
        return count
    rounding = 2**-24 * (abs(start) + abs(end) + abs(end - start))
    return count - (count > 1 and abs(end - start - (count - 1) * step) <= min(rounding, abs(step) / 2))


def _open_sequence(bounds: tuple[Any, Any, Any], dtype: Any) -> Tensor:
    """Count between sizes that an export leaves open."""
    start, end, step = (check_int(name, plain(x)) for name, x in zip(("start", "end", "step"), bounds, strict=True))
    if step == 0:
        raise bad_value(f"the step must not be 0, but the bounds are {bounds}.")
    first, stride = (Tensor(jnp.asarray(x)) if is_open(x) else x for x in (start, step))
    count = check_int("the count of elements", -((start - end) // step), 0)
    return _progression(first, stride, count=count, dtype=to_numpy(dtypes.int64 if dtype is None else dtype))


def _sequence(bounds: tuple[Any, Any, Any], dtype: Any, longest: int | None = None) -> Tensor:
    if is_open(*bounds):
        return _open_sequence(bounds, dtype)
    start, end, step = (
        check_number(name, plain(x.reshape(()) if isinstance(x, Tensor) else x))
        for name, x in zip(("start", "end", "step"), bounds, strict=True)
    )
    if step == 0 or not all(map(math.isfinite, (start, end, step))):
        raise bad_value(f"the bounds must be finite and the step not 0, but got {start}, {end} and {step}.")
    if (end - start) * step < 0:
        raise bad_value(f"a step of {step} leads away from {end}, starting at {start}. Change its sign.")
    whole = all(isinstance(x, int) for x in (start, end, step))
    count = int(-((start - end) // step)) if whole else _count(start, end, step, bounds)
    if longest is not None and count > longest:
        raise bad_value(f"the result has {count} elements, but 'maxlen' is {longest}. Raise it.")
    wanted = functools.reduce(promote_types, map(_dtype_of, bounds)) if dtype is None else to_numpy(dtype)
    return _progression(start, step, count=count, dtype=wanted)


def arange(
    start: Any = 0,
    end: Any = None,
    step: Any = 1,
    *,
    dtype: DTypeLike | None = None,
    stop: Any = None,
    rtype: Any = None,
) -> Tensor:
    """Count from `start` to just before `end`: int64 from ints, float32 from floats. 1.8 says `stop` and `rtype`."""
    end, dtype = stop if end is None else end, rtype if dtype is None else dtype
    bounds = (0, start, step) if end is None else (start, end, step)
    if dtype is None and versions.before("arange_dtype") and all(isinstance(x, int) or is_open(x) for x in bounds):
        dtype = dtypes.int32
    return _sequence(bounds, dtype)


def range(start: Any, end: Any, step: Any, maxlen: int = 1000000) -> Tensor:
    """Return `arange(start, end, step)`, which may have at most `maxlen` elements."""
    return _sequence((start, end, step), None, check_int("maxlen", maxlen, 1))


class Range(Primitive):
    """Operator form of `range`."""

    @prim_attr_register
    def __init__(self, maxlen: int = 1000000) -> None:
        self.maxlen = check_int("maxlen", maxlen, 1)

    def __call__(self, start: Any, end: Any, step: Any) -> Tensor:
        return range(start, end, step, self.maxlen)


tensor_range = Range()


@kernel(raw=("start", "end", "base"))
def _spaced(start: Array, end: Array, base: Array | None, *, steps: int, dtype: np.dtype) -> Array:
    check_size((*jnp.broadcast_shapes(start.shape, end.shape), steps))
    wide = jnp.result_type(start, end, widest_float())
    points = jnp.linspace(start.astype(wide), end.astype(wide), steps, axis=-1, dtype=wide)
    return _converted(points if base is None else base.astype(wide) ** points, dtype)


def linspace(start: Any, end: Any, steps: int) -> Tensor:
    """Return `steps` evenly spaced values from `start` to `end`, both included, along a new last axis."""
    dtype = promote_types(_dtype_of(start), _dtype_of(end))
    dtype = dtype if is_inexact(dtype) else np.dtype(np.float32)
    return _spaced(start, end, None, steps=check_int("steps", plain(steps), 1), dtype=dtype)


class LinSpace(Primitive):
    """Operator form of `linspace`."""

    def __call__(self, start: Any, stop: Any, num: int) -> Tensor:
        return linspace(start, stop, num)


def logspace(start: Any, end: Any, steps: int, base: float = 10, *, dtype: DTypeLike = dtypes.float32) -> Tensor:
    """Return `base ** linspace(start, end, steps)`."""
    return _spaced(start, end, check_number("base", base), steps=check_int("steps", steps, 0), dtype=to_numpy(dtype))


class LogSpace(Primitive):
    """Operator form of `logspace`."""

    @prim_attr_register
    def __init__(self, steps: int = 10, base: float = 10, dtype: DTypeLike = dtypes.float32) -> None:
        self.steps, self.base, self.dtype = check_int("steps", steps, 0), check_number("base", base), dtype

    def __call__(self, start: Any, end: Any) -> Tensor:
        return logspace(start, end, self.steps, self.base, dtype=self.dtype)


@kernel(COMMON)
def _meshgrid(*inputs: Array, indexing: str) -> tuple[Array, ...]:
    for x in inputs:
        check_rank("inputs", x, 0, 1)
    check_size(x.size for x in inputs)
    return tuple(jnp.meshgrid(*map(jnp.ravel, inputs), indexing=indexing))


def meshgrid(*inputs: Any, indexing: str = "xy") -> tuple[Tensor, ...]:
    """Return each vector spread over the grid that they span. "xy" exchanges the first two axes, "ij" does not."""
    if inputs and isinstance(inputs[0], (tuple, list)):  # 1.8's form, meshgrid(inputs, indexing)
        inputs, indexing = tuple(inputs[0]), inputs[1] if len(inputs) > 1 else indexing
    return _meshgrid(*check_tensors(inputs, "inputs"), indexing=check_choice("indexing", indexing, ("xy", "ij")))


class Meshgrid(Primitive):
    """Operator form of `meshgrid`."""

    @prim_attr_register
    def __init__(self, indexing: str = "xy") -> None:
        self.indexing = check_choice("indexing", indexing, ("xy", "ij"))

    def __call__(self, inputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
        return meshgrid(*check_tensors(inputs, "inputs"), indexing=self.indexing)


def cartesian_prod(*inputs: Tensor) -> Tensor:
    """Return a row for each way to take one element from every vector."""
    return stack(meshgrid(*inputs, indexing="ij"), -1).reshape(-1, len(inputs))


@kernel(MOVE)
def _combinations(x: Array, *, r: int, with_replacement: bool) -> Array:
    check_rank("input", x, 1)
    check_size((math.comb(max(x.size + (r - 1) * with_replacement, 0), r), r))
    choose = itertools.combinations_with_replacement if with_replacement else itertools.combinations
    positions = np.fromiter(itertools.chain.from_iterable(choose(builtins.range(x.size), r)), np.int32)
    return x[positions.reshape(-1, r)] if r else x[:0]


def combinations(input: Tensor, r: int = 2, with_replacement: bool = False) -> Tensor:
    """Return a row for each choice of `r` elements of a vector."""
    return _combinations(
        input, r=check_int("r", r, 0), with_replacement=check_bool("with_replacement", with_replacement)
    )


@kernel(ARITHMETIC)
def vander_kernel(x: Array, *, columns: int | None) -> Array:
    check_rank("x", x, 1)
    check_size((x.size, columns or x.size))
    factors = jnp.where(jnp.arange(columns or x.size) == 0, 1, x[:, None])
    return jnp.cumprod(factors, 1, x.dtype)[:, ::-1]


def vander(x: Tensor, N: int | None = None) -> Tensor:
    """Return the powers of a vector from `N - 1` down to 0 as columns, by default as many as it has elements.

    Integers give Int64.
    """
    x = as_tensor(x)
    x = x if x.is_floating_point() or x.is_complex() else x.astype(dtypes.int64)
    return vander_kernel(x, columns=None if N is None else check_int("N", N, 1))
