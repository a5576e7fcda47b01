"""Evenly spaced sequences, and windows sampled on them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from msjax import ops
from msjax.base import dtypes
from msjax.base.checks import check_axis, check_bool, check_int, check_number, is_open, plain
from msjax.base.dtypes import is_inexact, is_integer
from msjax.base.wide_types import widest_float
from msjax.core.aliases import ArrayLike, DTypeLike
from msjax.core.dispatch import kernel
from msjax.core.tensor import Tensor
from msjax.numpy.arguments import host_data, to_dtype, to_tensor
from msjax.ops.array.sizes import check_size
from msjax.ops.elementwise.division import quotient
from msjax.ops.value_checks import check_values

__all__ = ["arange", "linspace", "logspace", "geomspace", "bartlett", "blackman", "hamming", "hanning"]


def arange(start: ArrayLike, stop: ArrayLike | None = None, step: Any = None, dtype: DTypeLike | None = None) -> Tensor:
    """Return the numbers from `start` up to `stop`, which is left out, or from 0 up to `start`.

    Args:
        start: A number, or a Tensor of one. So are `stop` and `step`.
        step: The spacing, by default 1. It may be negative.
        dtype: By default int32 if all three are ints, and otherwise float32. `ops.arange` makes int64.

    Returns:
        A vector of `ceil((stop - start) / step)` numbers, which is empty if that is not positive.

    >>> ms.numpy.arange(1, 7, 2).tolist()
    [1, 3, 5]
    """
    start, stop = (0, start) if stop is None else (start, stop)
    if is_open(start, stop):
        return ops.arange(
            start, stop, 1 if step is None else step, dtype=to_dtype(np.int32 if dtype is None else dtype)
        )
    start, stop = check_number("start", plain(start)), check_number("stop", plain(stop))
    step = 1 if step is None else check_number("step", plain(step))
    dtype = to_dtype(host_data([start, stop, step]).dtype if dtype is None else dtype)
    return ops.arange(start, start if (stop - start) * step < 0 else stop, step, dtype=dtype)


def evenly_spaced(start: Array, stop: Array, num: int, endpoint: bool = True) -> tuple[Array, Array]:
    """Return `num` points along a new first axis, with exact ends, and their step. Both have 64 bits."""
    wide = jnp.result_type(start, stop, widest_float())
    start, stop = jnp.broadcast_arrays(start.astype(wide), stop.astype(wide))
    check_size((num, *start.shape))
    if num - endpoint < 1:
        return jnp.broadcast_to(start, (num, *start.shape)), jnp.full_like(start, jnp.nan)
    step = quotient(stop - start, num - endpoint)
    counts = jnp.arange(num, dtype=widest_float()).reshape((num,) + (1,) * start.ndim)
    return jnp.where(counts == num - endpoint, stop, start + counts * step), step


def _placed(points: Array, axis: int, dtype: np.dtype) -> Array:
    return jnp.moveaxis(points, 0, check_axis(axis, points.ndim)).astype(dtype)


@kernel(raw=("start", "stop"))  # so that a Python float keeps all its digits
def _linspace(
    start: Array, stop: Array, *, num: int, endpoint: bool, axis: int, dtype: np.dtype
) -> tuple[Array, Array]:
    points, step = evenly_spaced(start, stop, num, endpoint)
    points = jnp.floor(points) if is_integer(dtype) else points
    return _placed(points, axis, dtype), step.astype(dtype if is_inexact(dtype) else jnp.float32)


@kernel(raw=("start", "stop", "base"))
def _logspace(start: Array, stop: Array, base: Array, *, num: int, endpoint: bool, axis: int, dtype: np.dtype) -> Array:
    return _placed(base ** evenly_spaced(start, stop, num, endpoint)[0], axis, dtype)


@kernel(raw=("start", "stop"))
def _geomspace(start: Array, stop: Array, *, num: int, endpoint: bool, axis: int, dtype: np.dtype) -> Array:
    wide = jnp.result_type(start, stop, widest_float())
    start, stop = start.astype(wide), stop.astype(wide)
    shares = evenly_spaced(jnp.zeros_like(start.real), jnp.ones_like(stop.real), num, endpoint)[0]
    points = jnp.where(shares == 1, stop, start * (stop / start) ** shares)
    if is_integer(dtype):  # a whole number that rounding left just short must not be truncated
        points = jnp.where(jnp.isclose(points, jnp.round(points), 1e-14, 0), jnp.round(points), points)
    return _placed(points, axis, dtype)


def _end(value: Any) -> Any:
    return value if isinstance(value, (int, float, complex, Tensor, np.ndarray)) else to_tensor(value, dtypes.float64)


def _sampling(num: int, endpoint: bool, dtype: Any, axis: int) -> dict[str, Any]:
    return {
        "num": check_int("num", num, 0),
        "endpoint": check_bool("endpoint", endpoint),
        "axis": check_int("axis", axis),
        "dtype": to_dtype(float if dtype is None else dtype),
    }


def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike | None = None,
    axis: int = 0,
) -> Any:
    """Return `num` evenly spaced points along a new `axis`, by default in float32, and with `retstep` their step."""
    points, step = _linspace(_end(start), _end(stop), **_sampling(num, endpoint, dtype, axis))
    return (points, step) if check_bool("retstep", retstep) else points


def logspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    base: float = 10.0,
    dtype: DTypeLike | None = None,
    axis: int = 0,
) -> Tensor:
    """Return `base ** linspace(start, stop, ...)`."""
    return _logspace(_end(start), _end(stop), check_number("base", base), **_sampling(num, endpoint, dtype, axis))


def geomspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    dtype: DTypeLike | None = None,
    axis: int = 0,
) -> Tensor:
    """Return `num` points from `start` to `stop`, each a constant multiple of the one before."""
    start, stop = _end(start), _end(stop)
    for name, end in (("start", start), ("stop", stop)):
        check_values(name, end, lambda x: x != 0, "other than 0, which a geometric sequence never reaches")
    return _geomspace(start, stop, **_sampling(num, endpoint, dtype, axis))


@kernel()
def _window(*, form: Callable[[int], Array], length: int) -> Array:
    check_size([length])
    return form(max(length, 0)).astype(jnp.float32)


def bartlett(M: int) -> Tensor:
    """Return the symmetric triangular window of `M` points."""
    return _window(form=jnp.bartlett, length=check_int("M", M))


def blackman(M: int) -> Tensor:
    """Return the symmetric Blackman window of `M` points."""
    return _window(form=jnp.blackman, length=check_int("M", M))


def hamming(M: int) -> Tensor:
    """Return the symmetric Hamming window of `M` points."""
    return _window(form=jnp.hamming, length=check_int("M", M))


def hanning(M: int) -> Tensor:
    """Return the symmetric Hann window of `M` points."""
    return _window(form=jnp.hanning, length=check_int("M", M))
