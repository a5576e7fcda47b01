"""Rounding, and other steps between floating-point values."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from msjax.base import dtypes
from msjax.base.checks import (
    check_int,
    check_type,
)
from msjax.base.dtypes import is_inexact
from msjax.base.promotion import ARITHMETIC, COMMON, LIKE_FIRST, Rule
from msjax.base.wide_types import widest_int
from msjax.core.aliases import TensorLike
from msjax.core.dispatch import kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor

__all__ = [
    "floor", "Floor", "ceil", "Ceil", "trunc", "Trunc", "frac", "round", "Round", "Rint", "nextafter", "NextAfter",
    "nan_to_num", "NanToNum",
]  # fmt: skip


@kernel(COMMON)
def _floor(x: Array) -> Array:
    return jnp.floor(x)


def floor(input: Tensor) -> Tensor:
    """Round down."""
    return _floor(input)


class Floor(Primitive):
    """Operator form of `floor`."""

    def __call__(self, input: Tensor) -> Tensor:
        return floor(input)


@kernel(COMMON)
def _ceil(x: Array) -> Array:
    return jnp.ceil(x)


def ceil(input: Tensor) -> Tensor:
    """Round up."""
    return _ceil(input)


class Ceil(Primitive):
    """Operator form of `ceil`."""

    def __call__(self, input: Tensor) -> Tensor:
        return ceil(input)


@kernel(COMMON)
def _trunc(x: Array) -> Array:
    return jnp.trunc(x)


def trunc(input: Tensor) -> Tensor:
    """Round towards 0."""
    return _trunc(input)


class Trunc(Primitive):
    """Operator form of `trunc`."""

    def __call__(self, input: Tensor) -> Tensor:
        return trunc(input)


@kernel(ARITHMETIC)
def _frac(x: Array) -> Array:
    return x - jnp.trunc(x)


def frac(x: Tensor) -> Tensor:
    """Return the fractional part, which has the sign of `x`."""
    return _frac(x)


@kernel(ARITHMETIC)
def _round(x: Array, *, decimals: int) -> Array:
    if is_inexact(x.dtype):
        rounded = jnp.round(x, decimals)
        # Where scaling by the power of 10 overflows, `x` has no digits that far right.
        return jnp.where(jnp.isfinite(rounded), rounded, lax.stop_gradient(x)) if decimals > 0 else rounded
    if decimals >= 0:
        return x
    step = 10**-decimals
    if step > jnp.iinfo(widest_int()).max:
        return jnp.zeros_like(x)
    steps, rest = jnp.divmod(x if x.dtype == np.uint64 else x.astype(widest_int()), step)
    up = (rest > step // 2) | ((rest == step // 2) & (steps % 2 == 1))
    return ((steps + up) * step).astype(x.dtype)


def round(input: Tensor, *, decimals: int = 0) -> Tensor:
    """Round to `decimals` places, which may be negative. Halves go to the even neighbour."""
    return _round(input, decimals=check_int("decimals", decimals))


class Round(Primitive):
    """Operator form of `round`."""

    def __call__(self, input: Tensor, decimals: int = 0) -> Tensor:
        return round(input, decimals=decimals)


Rint = Round


@jax.custom_jvp
def _neighbour(x: Array, y: Array) -> Array:
    return jnp.nextafter(x, y)


@_neighbour.defjvp
def _neighbour_jvp(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> tuple[Array, Array]:
    # JAX has no rule. The result follows `x`.
    result = _neighbour(*primals)
    return result, jnp.broadcast_to(tangents[0], result.shape)


@kernel(Rule(floating=True))
def _nextafter(x: Array, y: Array) -> Array:
    return _neighbour(x, y)


def nextafter(input: TensorLike, other: TensorLike) -> Tensor:
    """Return the next value of the dtype after `input`, in the direction of `other`."""
    return _nextafter(input, other)


class NextAfter(Primitive):
    """Operator form of `nextafter`."""

    def __call__(self, input: TensorLike, other: TensorLike) -> Tensor:
        return nextafter(input, other)


@kernel(LIKE_FIRST)
def _nan_to_num(x: Array, nan: Array, posinf: Array, neginf: Array) -> Array:
    def finite(part: Array) -> Array:
        return jnp.select(
            [jnp.isnan(part), part == jnp.inf, part == -jnp.inf], [nan.real, posinf.real, neginf.real], part
        )

    return lax.complex(finite(x.real), finite(x.imag)) if jnp.iscomplexobj(x) else finite(x)


def nan_to_num(
    input: Tensor, nan: float | None = None, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    """Replace NaN and the infinities, by default with 0 and the dtype's largest and smallest numbers."""
    dtype = dtypes.to_numpy(check_type("input", input, Tensor).dtype)
    largest = float(jnp.finfo(dtype).max) if is_inexact(dtype) else 0
    return _nan_to_num(
        input, 0 if nan is None else nan, largest if posinf is None else posinf, -largest if neginf is None else neginf
    )


class NanToNum(Primitive):
    """Operator form of `nan_to_num`."""

    @prim_attr_register
    def __init__(self, nan: float | None = None, posinf: float | None = None, neginf: float | None = None) -> None:
        self.nan, self.posinf, self.neginf = nan, posinf, neginf

    def __call__(self, input: Tensor) -> Tensor:
        return nan_to_num(input, self.nan, self.posinf, self.neginf)
