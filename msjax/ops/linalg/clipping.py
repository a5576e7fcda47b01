"""Limiting values and norms."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from msjax.base import dtypes
from msjax.base.checks import (
    check_axes,
    check_bool,
    check_int,
    check_ints,
    check_number,
    check_type,
)
from msjax.base.dtypes import is_inexact
from msjax.base.errors import bad_value
from msjax.base.promotion import AS_IS, COMMON, FLOAT_ONLY, LIKE_FIRST, widen
from msjax.core.aliases import Axes, TensorLike
from msjax.core.casting import astype
from msjax.core.dispatch import kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.ops.elementwise.minmax import maximum, minimum
from msjax.ops.elementwise.python_ints import as_bound
from msjax.ops.reductions.variance import p_norm
from msjax.ops.value_checks import check_values

__all__ = [
    "clamp", "clip", "clamp_", "clip_by_value", "clip_by_norm", "clip_by_global_norm", "ClipByNorm", "renorm", "Renorm",
    "ScaleGrad",
]  # fmt: skip


@kernel(COMMON)
def _clamp(x: Array, low: Array | None, high: Array | None) -> Array:
    # Selecting, rather than `maximum`, gives the slope of 1 on the bounds.
    if low is not None:
        x = jnp.where((x < low) | jnp.isnan(low), low, x)
    return x if high is None else jnp.where((x > high) | jnp.isnan(high), high, x)


def clamp(input: Tensor, min: Any = None, max: Any = None) -> Tensor:
    """Limit the values to `[min, max]`, promoting them with the bounds. If the bounds cross, `max` wins."""
    if min is None and max is None:
        raise bad_value("'min' and 'max' are both None. Pass at least one.")
    return _clamp(input, as_bound(min, input, lower=True), as_bound(max, input, lower=False))


clip = clamp


def clamp_(input: Tensor, min: Any = None, max: Any = None) -> Tensor:
    """Apply `clamp` in place."""
    return check_type("input", input, Tensor).clamp_(min, max)


def clip_by_value(x: Any, clip_value_min: TensorLike | None = None, clip_value_max: TensorLike | None = None) -> Any:
    """Limit the values of a tensor, or of each in a list or tuple. The bounds are cast to its dtype.

    Args:
        x: A Tensor, or a list or tuple of them, which gives the same kind of sequence.
        clip_value_min: A number, a Tensor that broadcasts with `x`, or None for no lower bound.
        clip_value_max: The same for the upper bound, which wins if they cross. At least one must be given.

    >>> ops.clip_by_value(Tensor([-3.0, 0.5, 3.0]), -1.0, 1.0).tolist()
    [-1.0, 0.5, 1.0]
    """
    if clip_value_min is None and clip_value_max is None:
        raise bad_value("'clip_value_min' and 'clip_value_max' are both None. Pass at least one.")
    if not isinstance(check_type("x", x, Tensor, tuple, list), Tensor):
        return type(x)(clip_by_value(item, clip_value_min, clip_value_max) for item in x)
    for limit, bound in ((maximum, clip_value_min), (minimum, clip_value_max)):
        if bound is not None:
            as_it_is = isinstance(bound, (int, float)) and x.is_floating_point()
            x = limit(x, bound if as_it_is else astype(as_bound(bound, x, lower=limit is maximum), x.dtype))
    return x


@kernel(AS_IS)
def _total_norm(*arrays: Array, p: float) -> Array:
    wide = [widen(x) if is_inexact(x.dtype) else x.astype(jnp.float32) for x in arrays]
    return p_norm(jnp.stack([p_norm(x.ravel(), p, (0,)) for x in wide]), p, (0,))


@kernel(AS_IS)
def _shrink(norm: Array, limit: Array, *arrays: Array, margin: float) -> tuple[Array, ...]:
    limit, norm = limit.astype(norm.dtype).reshape(()), norm + margin
    within = norm <= limit
    factor = jnp.where(within, 1, limit / jnp.where(within, 1, norm))
    return tuple((x * factor).astype(x.dtype if is_inexact(x.dtype) else factor.dtype) for x in arrays)


def _tensors(x: Any) -> Sequence[Tensor]:
    return [x] if isinstance(check_type("x", x, Tensor, tuple, list), Tensor) else x


def _limit(name: str, value: Any, ends: str) -> Any:
    """A Python float goes in as float64, so that it is not rounded before it meets float64 tensors."""
    return value if isinstance(value, Tensor) else Tensor(check_number(name, value, 0, ends=ends), dtypes.float64)


def clip_by_norm(x: Any, max_norm: Any, norm_type: float = 2.0, error_if_nonfinite: bool = False) -> Any:
    """Scale a tensor, or a list or tuple of them, so that the norm of all the elements is at most `max_norm`."""
    if not (tensors := _tensors(x)):
        return x
    norm = _total_norm(*tensors, p=check_number("norm_type", norm_type))
    if check_bool("error_if_nonfinite", error_if_nonfinite):
        check_values("norm", norm, lambda x: x < np.inf, "finite, unless error_if_nonfinite=False", RuntimeError)
    results = _shrink(norm, _limit("max_norm", max_norm, "[]"), *tensors, margin=1e-6)
    return results[0] if isinstance(x, Tensor) else list(results) if isinstance(x, list) else results


def clip_by_global_norm(x: Any, clip_norm: Any = 1.0, use_norm: None = None) -> Any:
    """Scale tensors so that the 2-norm of all their elements is at most `clip_norm`. A list gives a tuple."""
    if use_norm is not None:
        raise bad_value(f"'use_norm' must be None, as in MindSpore, but got {use_norm}.")
    if not (tensors := _tensors(x)):
        return ()
    results = _shrink(_total_norm(*tensors, p=2), _limit("clip_norm", clip_norm, "(]"), *tensors, margin=0.0)
    return results[0] if isinstance(x, Tensor) else results


@kernel(FLOAT_ONLY)
def _clip_slices(x: Array, limit: Array, *, p: float, axis: Any, across: bool = False) -> Array:
    """Limit the norms over `axis`, or with `across` over all the other axes."""
    axes = check_axes(axis, x.ndim)
    norm = p_norm(x, p, tuple(i for i in range(x.ndim) if (i in axes) != across), keep_dims=True)
    within = norm <= limit.real
    return x * jnp.where(within, 1, limit / jnp.where(within, 1, norm))


class ClipByNorm(Primitive):
    """The input in float32, scaled so that its 2-norms over `axis` are at most `clip_norm`."""

    @prim_attr_register
    def __init__(self, axis: Axes | None = None) -> None:
        self.axis = () if axis is None else check_ints("axis", axis)

    def __call__(self, x: Tensor, clip_norm: Tensor) -> Tensor:
        return _clip_slices(astype(x, dtypes.float32), astype(clip_norm, dtypes.float32), p=2, axis=self.axis)


def renorm(input: Tensor, p: float, axis: int, maxnorm: float) -> Tensor:
    """Scale each slice along `axis` so that its `p`-norm is at most `maxnorm`."""
    p, axis = check_number("p", p, 0, ends="(]"), check_int("axis", axis)
    return _clip_slices(input, check_number("maxnorm", maxnorm, 0), p=p, axis=axis, across=True)


class Renorm(Primitive):
    """Operator form of `renorm`."""

    @prim_attr_register
    def __init__(self, p: float, dim: int, maxnorm: float) -> None:
        self.p, self.dim = check_number("p", p, 0, ends="(]"), check_int("dim", dim)
        self.maxnorm = check_number("maxnorm", maxnorm, 0)

    def __call__(self, x: Tensor) -> Tensor:
        return renorm(x, self.p, self.dim, self.maxnorm)


@kernel(LIKE_FIRST)
def _scaled(gradient: Array, scale: Array) -> Array:
    return gradient * scale.reshape(())


class ScaleGrad(Primitive):
    """Multiply each gradient by one scale, and keep its dtype."""

    def __call__(self, gradients: Sequence[Tensor], scale: Tensor) -> tuple[Tensor, ...]:
        return tuple(_scaled(gradient, scale) for gradient in gradients)
