"""Differences, integrals, interpolation and convolution of sampled functions."""

from __future__ import annotations

import math
from typing import Any

import jax.numpy as jnp
from jax import Array

from msjax import ops
from msjax.base.checks import (
    check_axes,
    check_axis,
    check_choice,
    check_int,
    check_number,
    check_rank,
    check_shape,
    plain,
)
from msjax.base.dtypes import is_inexact
from msjax.base.errors import bad_type, bad_value
from msjax.base.promotion import ARITHMETIC, FLOAT
from msjax.base.wide_types import widest_float
from msjax.core.aliases import ArrayLike, Axes
from msjax.core.dispatch import kernel
from msjax.core.tensor import Tensor
from msjax.numpy.arguments import floating, operands, to_tensor
from msjax.runtime.precision import precision

__all__ = ["diff", "ediff1d", "gradient", "trapz", "interp", "unwrap", "convolve", "correlate"]


def diff(a: ArrayLike, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Tensor:
    """Return the `n`-th differences along `axis`, after `prepend` and `append` are joined on."""
    a = to_tensor(a)
    return ops.diff(a, n, axis, *(None if end is None else operands(a, end)[1] for end in (prepend, append)))


def ediff1d(ary: ArrayLike, to_end: Any = None, to_begin: Any = None) -> Tensor:
    """Return the differences of the flattened array, between `to_begin` and `to_end`."""
    steps = ops.diff(ops.ravel(to_tensor(ary)))
    return ops.concat([ops.ravel(to_tensor(x, steps.dtype)) for x in (to_begin, steps, to_end) if x is not None])


@kernel(FLOAT)
def _derivative(f: Array, spacing: Array, *, axis: int, edge_order: int) -> Array:
    f = jnp.moveaxis(f, axis, -1)
    if (count := f.shape[-1]) <= edge_order:
        raise bad_value(f"edge_order={edge_order} needs {edge_order + 1} samples, but axis {axis} has {count}.")
    if spacing.ndim:
        check_shape("the coordinates", spacing, (count,))
    steps = jnp.diff(spacing) if spacing.ndim else jnp.full(count - 1, spacing)
    slopes = jnp.diff(f) / steps
    inner = (steps[1:] * slopes[..., :-1] + steps[:-1] * slopes[..., 1:]) / (steps[:-1] + steps[1:])
    first, last = slopes[..., :1], slopes[..., -1:]
    if edge_order == 2:  # a parabola's chord has the mean of the slopes at its ends
        first, last = 2 * first - inner[..., :1], 2 * last - inner[..., -1:]
    return jnp.moveaxis(jnp.concatenate([first, inner, last], -1), -1, axis)


def gradient(f: Any, *varargs: Any, axis: Axes | None = None, edge_order: int = 1) -> Any:
    """Return the central differences along one axis, or a list for several. `varargs` are steps or coordinates."""
    f, edge_order = floating(f), check_int("edge_order", edge_order, 1, 2)
    axes = check_axes(axis, f.ndim)
    spacings = varargs if len(varargs) > 1 else (varargs or (1,)) * len(axes)
    if len(spacings) != len(axes):
        raise bad_type(f"there must be one spacing, or one for each of {len(axes)} axes, but got {len(spacings)}.")
    results = [
        _derivative(*operands(f, spacing), axis=i, edge_order=edge_order)
        for i, spacing in zip(axes, spacings, strict=True)
    ]
    return results[0] if len(results) == 1 else results


def trapz(y: ArrayLike, x: ArrayLike | None = None, dx: float = 1.0, axis: int = -1) -> Tensor:
    """Integrate by the trapezoid rule, with samples at `x` or `dx` apart."""
    return ops.trapz(to_tensor(y), None if x is None else to_tensor(x), dx=plain(dx), dim=axis)


@kernel(FLOAT)
def _interp(x: Array, xp: Array, fp: Array, left: Array | None, right: Array | None) -> Array:
    check_rank("xp", xp, 1)
    check_shape("fp", fp, xp.shape)
    if not xp.size:
        raise bad_value("'xp' is empty. Pass at least one sample.")
    return jnp.interp(x.real, xp.real, fp, left, right)


def interp(x: ArrayLike, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Tensor:
    """Interpolate linearly between the values `fp` at the rising points `xp`. Beyond them lie `left` and `right`."""
    return _interp(to_tensor(x), to_tensor(xp), to_tensor(fp), left, right)


@kernel(FLOAT)
def _unwrap(phase: Array, discont: Array, *, axis: int) -> Array:
    check_rank("p", phase, at_least=1)
    return jnp.unwrap(phase, discont, check_axis(axis, phase.ndim))


def unwrap(p: Any, discont: float = math.pi, axis: int = -1) -> Tensor:
    """Add whole turns to a phase in radians, so as to remove jumps larger than `discont` and than pi."""
    return _unwrap(to_tensor(p), check_number("discont", discont), axis=axis)


@kernel(ARITHMETIC)
def _slide(a: Array, v: Array, *, mode: str, flipped: bool) -> Array:
    for name, x in (("a", a), ("v", v)):
        if x.ndim > 1 or not x.size:
            raise bad_value(f"'{name}' must be a vector that is not empty, but has shape {x.shape}.")
    mode = check_choice("mode", mode, ("full", "same", "valid"))
    wide = a.dtype if is_inexact(a.dtype) else widest_float()  # JAX would round int32 to float32
    slide = jnp.convolve if flipped else jnp.correlate
    return slide(a.ravel().astype(wide), v.ravel().astype(wide), mode, precision=precision("exact")).astype(a.dtype)


def convolve(a: ArrayLike, v: ArrayLike, mode: str = "full") -> Tensor:
    """Return the convolution of two vectors: in "full", as long as the longer ("same"), or where "valid"."""
    return _slide(to_tensor(a), to_tensor(v), mode=mode, flipped=True)


def correlate(a: ArrayLike, v: ArrayLike, mode: str = "valid") -> Tensor:
    """Return the products of `a` with the conjugate of `v` slid along it, in `convolve`'s modes."""
    return _slide(floating(a), to_tensor(v), mode=mode, flipped=False)
