"""Quotients and remainders.

As in MindSpore, an integer divided by 0 saturates, as infinity does in a cast. It leaves 0.
"""

from __future__ import annotations

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero

from msjax.base import versions
from msjax.base.checks import (
    check_choice,
    is_open,
)
from msjax.base.dtypes import is_inexact, is_integer
from msjax.base.promotion import ARITHMETIC, FLOAT, INTEGER, is_scalar
from msjax.base.wide_types import widest_float
from msjax.core.aliases import TensorLike
from msjax.core.dispatch import as_tensor, kernel
from msjax.core.primitive import Primitive
from msjax.core.tensor import Tensor
from msjax.runtime import devices

__all__ = [
    "div", "divide", "Div", "true_divide", "tensor_div", "RealDiv", "floor_divide", "floor_div", "floordiv",
    "tensor_floordiv", "FloorDiv", "truncate_div", "TruncateDiv", "remainder", "floor_mod", "floormod", "tensor_mod",
    "FloorMod", "fmod", "truncate_mod", "Mod", "TruncateMod", "DivNoNan", "xdivy", "Xdivy", "reciprocal", "Reciprocal",
    "inv", "Inv", "ReciprocalGrad", "InvGrad", "gcd", "Gcd", "lcm", "Lcm",
]  # fmt: skip


@jax.custom_jvp
def _rounded_once(x: Array, y: Array) -> Array:
    if devices.is_cpu:
        return x / lax.optimization_barrier(jnp.broadcast_to(y, lax.broadcast_shapes(x.shape, y.shape)))
    if x.dtype == jnp.float32 and widest_float() != x.dtype:
        return (x.astype(widest_float()) / y.astype(widest_float())).astype(x.dtype)
    return x / jnp.where(jnp.isnan(x), x, y)


@functools.partial(_rounded_once.defjvp, symbolic_zeros=True)
def _rounded_once_jvp(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> tuple[Array, Array]:
    # The plain rule, so that the backward pass does not keep `x` for the select.
    (x, y), (dx, dy) = primals, tangents
    result = _rounded_once(x, y)
    if isinstance(dy, SymbolicZero):
        return result, dx / y
    return result, -result / y * dy if isinstance(dx, SymbolicZero) else dx / y - result / y * dy


def quotient(x: Array, y: Array | float) -> Array:
    """Return `x / y`, rounded once.

    XLA multiplies by the rounded reciprocal of a divisor that is constant or broadcast, so that 41 / 41 falls short
    of 1. A barrier hides the pattern. Off the CPU that would cost memory, so a select that changes no result does. A
    GPU's own float32 division is two units off at worst, so there it is done in float64.
    """
    divisor = jnp.asarray(y, x.dtype)
    repeats = is_open(divisor.size, x.size) or divisor.size < max(x.size, 2)
    return _rounded_once(x, divisor) if repeats or not devices.is_cpu else x / divisor


def _integer_quotient(x: Array, y: Array, *, floor: bool) -> Array:
    if x.dtype == bool:
        return x
    limits = jnp.iinfo(x.dtype)
    saturated = jnp.where(x > 0, x.dtype.type(limits.max), jnp.where(x < 0, x.dtype.type(limits.min), x))
    return jnp.where(y == 0, saturated, jnp.floor_divide(x, y) if floor else lax.div(*jnp.broadcast_arrays(x, y)))


@kernel(FLOAT)
def _div(x: Array, y: Array) -> Array:
    return quotient(x, y)


@kernel(ARITHMETIC)
def _tensor_div(x: Array, y: Array) -> Array:
    return quotient(x, y) if is_inexact(x.dtype) else _integer_quotient(x, y, floor=False)


def _has_tensor(*operands: Any) -> bool:
    """Whether there is more than Python's numbers, which a staged loop may have turned into Tensors."""
    return not all(is_scalar(getattr(operand, "_value", operand)) for operand in operands)


def _are_integers(*operands: Any) -> bool:
    return _has_tensor(*operands) and not any(is_inexact(as_tensor(x)._value.dtype) for x in operands)


def div(input: TensorLike, other: TensorLike, *, rounding_mode: str | None = None) -> Tensor:
    """Return the quotient: exact, or rounded by "floor" or "trunc". Integers give float32, but integers before 2.3."""
    if rounding_mode is None:
        truncates = versions.before("integer_division", lambda: _are_integers(input, other))
        return _tensor_div(input, other) if truncates and _has_tensor(input, other) else _div(input, other)
    floor = check_choice("rounding_mode", rounding_mode, (None, "floor", "trunc")) == "floor"
    return _floor_divide(input, other) if floor else _truncate_div(input, other)


divide = div


class Div(Primitive):
    """Operator form of `div`."""

    def __call__(self, input: TensorLike, other: TensorLike) -> Tensor:
        return div(input, other)


def true_divide(dividend: Any, divisor: Any) -> Tensor:
    """Return the exact quotient. Integers give float32."""
    return _div(dividend, divisor)


def tensor_div(x: TensorLike, y: TensorLike) -> Tensor:
    """Return the quotient in the operands' dtype, so that integers truncate."""
    return _tensor_div(x, y)


class RealDiv(Primitive):
    """Operator form of `tensor_div`."""

    def __call__(self, x: TensorLike, y: TensorLike) -> Tensor:
        return tensor_div(x, y)


@kernel(ARITHMETIC)
def _floor_divide(x: Array, y: Array) -> Array:
    if not is_inexact(x.dtype):
        return _integer_quotient(x, y, floor=True)
    x, y = lax.stop_gradient((x, y))
    return jnp.where((y == 0) | jnp.isinf(x), x / y, jnp.floor_divide(x, y))


def floor_divide(input: TensorLike, other: TensorLike) -> Tensor:
    """Return the quotient rounded down, as Python's `//` does."""
    return _floor_divide(input, other)


floordiv = tensor_floordiv = floor_divide


def floor_div(x: TensorLike, y: TensorLike) -> Tensor:
    """`floor_divide`, under older parameter names."""
    return floor_divide(x, y)


class FloorDiv(Primitive):
    """Operator form of `floor_divide`."""

    def __call__(self, input: TensorLike, other: TensorLike) -> Tensor:
        return floor_divide(input, other)


@kernel(ARITHMETIC)
def _truncate_div(x: Array, y: Array) -> Array:
    return jnp.trunc(quotient(x, y)) if is_inexact(x.dtype) else _integer_quotient(x, y, floor=False)


def truncate_div(x: TensorLike, y: TensorLike) -> Tensor:
    """Return the quotient rounded towards 0."""
    return _truncate_div(x, y)


class TruncateDiv(Primitive):
    """Operator form of `truncate_div`."""

    def __call__(self, x: TensorLike, y: TensorLike) -> Tensor:
        return truncate_div(x, y)


@kernel(ARITHMETIC)
def _remainder(x: Array, y: Array) -> Array:
    return jnp.remainder(x, y)


def remainder(input: TensorLike, other: TensorLike) -> Tensor:
    """Return the remainder with the sign of `other`, as Python's `%` does."""
    return _remainder(input, other)


floormod = tensor_mod = remainder


def floor_mod(x: TensorLike, y: TensorLike) -> Tensor:
    """`remainder`, under older parameter names."""
    return remainder(x, y)


class FloorMod(Primitive):
    """Operator form of `remainder`."""

    def __call__(self, x: TensorLike, y: TensorLike) -> Tensor:
        return remainder(x, y)


@kernel(ARITHMETIC)
def _fmod(x: Array, y: Array) -> Array:
    return jnp.fmod(x, y if is_inexact(y.dtype) else jnp.where(y == 0, 1, y))


def fmod(input: TensorLike, other: TensorLike) -> Tensor:
    """Return the remainder with the sign of `input`."""
    return _fmod(input, other)


def truncate_mod(x: TensorLike, y: TensorLike) -> Tensor:
    """`fmod`, under older parameter names."""
    return fmod(x, y)


class Mod(Primitive):
    """Operator form of `fmod`."""

    def __call__(self, x: TensorLike, y: TensorLike) -> Tensor:
        return fmod(x, y)


TruncateMod = Mod


@kernel(ARITHMETIC)
def _div_no_nan(x: Array, y: Array) -> Array:
    return jnp.where(y == 0, 0, _tensor_div.function(x, jnp.where(y == 0, 1, y)))


class DivNoNan(Primitive):
    """The quotient, which is 0 where `y` is 0."""

    def __call__(self, x: TensorLike, y: TensorLike) -> Tensor:
        return _div_no_nan(x, y)


@kernel(FLOAT)
def _xdivy(x: Array, y: Array) -> Array:
    return x / jnp.where((x == 0) & (y == 0), 1, y)


def xdivy(x: TensorLike, y: TensorLike) -> Tensor:
    """Return the quotient, which is 0 where both are 0."""
    return _xdivy(x, y)


class Xdivy(Primitive):
    """Operator form of `xdivy`."""

    def __call__(self, x: TensorLike, y: TensorLike) -> Tensor:
        return xdivy(x, y)


@kernel(FLOAT, autocast="float32")
def _reciprocal(x: Array) -> Array:
    return 1 / x


def reciprocal(input: Tensor) -> Tensor:
    """Return `1 / input`. Integers give float32, but integers before 2.0."""
    return _inv(input) if versions.before("reciprocal") else _reciprocal(input)


class Reciprocal(Primitive):
    """Operator form of `reciprocal`. Integers stay integers before 2.3."""

    def __call__(self, input: Tensor) -> Tensor:
        return _inv(input) if versions.before("integer_division") else _reciprocal(input)


@kernel(ARITHMETIC)
def _inv(x: Array) -> Array:
    if not is_integer(x.dtype):
        return 1 / x if is_inexact(x.dtype) else x
    return jnp.where(x == 0, jnp.iinfo(x.dtype).min, lax.div(jnp.ones_like(x), x))


def inv(x: Tensor) -> Tensor:
    """Return `1 / x` in the dtype of `x`. As in MindSpore, an integer 0 gives the smallest integer."""
    return _inv(x)


class Inv(Primitive):
    """Operator form of `inv`."""

    def __call__(self, x: Tensor) -> Tensor:
        return inv(x)


@kernel(ARITHMETIC)
def _reciprocal_grad(y: Array, dy: Array) -> Array:
    return -dy * jnp.conj(y * y)


class ReciprocalGrad(Primitive):
    """The gradient of `reciprocal`, from its output `y`."""

    def __call__(self, y: Tensor, dy: Tensor) -> Tensor:
        return _reciprocal_grad(y, dy)


InvGrad = ReciprocalGrad


def _magnitude(x: Array) -> Array:
    """Unsigned, since the most negative integer has no signed magnitude, and Euclid's loop would not end on it."""
    return jnp.abs(x).astype(f"uint{8 * x.dtype.itemsize}")


@kernel(INTEGER)
def _gcd(x: Array, y: Array) -> Array:
    return jnp.gcd(_magnitude(x), _magnitude(y)).astype(jnp.result_type(x, y))


def gcd(input: TensorLike, other: TensorLike) -> Tensor:
    """Return the greatest common divisor."""
    return _gcd(input, other)


class Gcd(Primitive):
    """Operator form of `gcd`."""

    def __call__(self, input: TensorLike, other: TensorLike) -> Tensor:
        return gcd(input, other)


@kernel(INTEGER)
def _lcm(x: Array, y: Array) -> Array:
    return jnp.lcm(_magnitude(x), _magnitude(y)).astype(jnp.result_type(x, y))


def lcm(input: TensorLike, other: TensorLike) -> Tensor:
    """Return the least common multiple."""
    return _lcm(input, other)


class Lcm(Primitive):
    """Operator form of `lcm`."""

    def __call__(self, input: TensorLike, other: TensorLike) -> Tensor:
        return lcm(input, other)
