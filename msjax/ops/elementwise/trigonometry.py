"""Trigonometric and hyperbolic functions. Integers give float32."""

from __future__ import annotations

import math

import jax.numpy as jnp
from jax import Array, lax

from msjax.base.promotion import FLOAT
from msjax.core.aliases import TensorLike
from msjax.core.dispatch import kernel
from msjax.core.primitive import Primitive
from msjax.core.tensor import Tensor

__all__ = [
    "sin", "Sin", "cos", "Cos", "tan", "Tan", "asin", "arcsin", "Asin", "AsinGrad", "acos", "arccos", "ACos",
    "ACosGrad", "atan", "arctan", "Atan", "AtanGrad", "atan2", "arctan2", "Atan2", "sinh", "Sinh", "cosh", "Cosh",
    "asinh", "arcsinh", "Asinh", "AsinhGrad", "acosh", "arccosh", "Acosh", "AcoshGrad", "atanh", "arctanh", "Atanh",
    "sinc", "Sinc", "deg2rad", "rad2deg",
]  # fmt: skip


@kernel(FLOAT)
def _sin(x: Array) -> Array:
    return jnp.sin(x)


def sin(input: Tensor) -> Tensor:
    """Return the sine."""
    return _sin(input)


class Sin(Primitive):
    """Operator form of `sin`."""

    def __call__(self, input: Tensor) -> Tensor:
        return sin(input)


@kernel(FLOAT)
def _cos(x: Array) -> Array:
    return jnp.cos(x)


def cos(input: Tensor) -> Tensor:
    """Return the cosine."""
    return _cos(input)


class Cos(Primitive):
    """Operator form of `cos`."""

    def __call__(self, input: Tensor) -> Tensor:
        return cos(input)


@kernel(FLOAT, autocast="float32")
def _tan(x: Array) -> Array:
    return jnp.tan(x)


def tan(input: Tensor) -> Tensor:
    """Return the tangent."""
    return _tan(input)


class Tan(Primitive):
    """Operator form of `tan`."""

    def __call__(self, input: Tensor) -> Tensor:
        return tan(input)


@kernel(FLOAT, autocast="float32")
def _asin(x: Array) -> Array:
    return jnp.arcsin(x)


def asin(input: Tensor) -> Tensor:
    """Return the inverse sine."""
    return _asin(input)


def arcsin(x: Tensor) -> Tensor:
    """`asin`, under another parameter name."""
    return asin(x)


class Asin(Primitive):
    """Operator form of `asin`."""

    def __call__(self, input: Tensor) -> Tensor:
        return asin(input)


@kernel(FLOAT)
def _asin_grad(x: Array, dy: Array) -> Array:
    return dy * jnp.conj(lax.rsqrt((1 - x) * (1 + x)))


class AsinGrad(Primitive):
    """The gradient of `asin` at `x`."""

    def __call__(self, x: Tensor, dy: Tensor) -> Tensor:
        return _asin_grad(x, dy)


@kernel(FLOAT, autocast="float32")
def _acos(x: Array) -> Array:
    return jnp.arccos(x)


def acos(input: Tensor) -> Tensor:
    """Return the inverse cosine."""
    return _acos(input)


arccos = acos


class ACos(Primitive):
    """Operator form of `acos`."""

    def __call__(self, input: Tensor) -> Tensor:
        return acos(input)


@kernel(FLOAT)
def _acos_grad(x: Array, dy: Array) -> Array:
    return -_asin_grad.function(x, dy)


class ACosGrad(Primitive):
    """The gradient of `acos` at `x`."""

    def __call__(self, x: Tensor, dy: Tensor) -> Tensor:
        return _acos_grad(x, dy)


@kernel(FLOAT)
def _atan(x: Array) -> Array:
    return jnp.arctan(x)


def atan(input: Tensor) -> Tensor:
    """Return the inverse tangent."""
    return _atan(input)


arctan = atan


class Atan(Primitive):
    """Operator form of `atan`."""

    def __call__(self, input: Tensor) -> Tensor:
        return atan(input)


@kernel(FLOAT)
def _atan_grad(x: Array, dy: Array) -> Array:
    return dy / jnp.conj(1 + x * x)


class AtanGrad(Primitive):
    """The gradient of `atan` at `x`."""

    def __call__(self, x: Tensor, dy: Tensor) -> Tensor:
        return _atan_grad(x, dy)


@kernel(FLOAT)
def _atan2(x: Array, y: Array) -> Array:
    return jnp.arctan2(x, y)


def atan2(input: TensorLike, other: TensorLike) -> Tensor:
    """Return the angle of the point whose ordinate is `input` and whose abscissa is `other`."""
    return _atan2(input, other)


arctan2 = atan2


class Atan2(Primitive):
    """Operator form of `atan2`."""

    def __call__(self, input: TensorLike, other: TensorLike) -> Tensor:
        return atan2(input, other)


@kernel(FLOAT, autocast="float32")
def _sinh(x: Array) -> Array:
    return jnp.sinh(x)


def sinh(input: Tensor) -> Tensor:
    """Return the hyperbolic sine."""
    return _sinh(input)


class Sinh(Primitive):
    """Operator form of `sinh`."""

    def __call__(self, input: Tensor) -> Tensor:
        return sinh(input)


@kernel(FLOAT, autocast="float32")
def _cosh(x: Array) -> Array:
    return jnp.cosh(x)


def cosh(input: Tensor) -> Tensor:
    """Return the hyperbolic cosine."""
    return _cosh(input)


class Cosh(Primitive):
    """Operator form of `cosh`."""

    def __call__(self, input: Tensor) -> Tensor:
        return cosh(input)


@kernel(FLOAT)
def _asinh(x: Array) -> Array:
    return jnp.arcsinh(x)


def asinh(input: Tensor) -> Tensor:
    """Return the inverse hyperbolic sine."""
    return _asinh(input)


arcsinh = asinh


class Asinh(Primitive):
    """Operator form of `asinh`."""

    def __call__(self, input: Tensor) -> Tensor:
        return asinh(input)


@kernel(FLOAT)
def _asinh_grad(y: Array, dy: Array) -> Array:
    return dy / jnp.conj(jnp.cosh(y))


class AsinhGrad(Primitive):
    """The gradient of `asinh`, from its output `y`."""

    def __call__(self, y: Tensor, dy: Tensor) -> Tensor:
        return _asinh_grad(y, dy)


@kernel(FLOAT)
def _acosh(x: Array) -> Array:
    return jnp.arccosh(x)


def acosh(input: Tensor) -> Tensor:
    """Return the inverse hyperbolic cosine."""
    return _acosh(input)


arccosh = acosh


class Acosh(Primitive):
    """Operator form of `acosh`."""

    def __call__(self, input: Tensor) -> Tensor:
        return acosh(input)


@kernel(FLOAT)
def _acosh_grad(y: Array, dy: Array) -> Array:
    return dy / jnp.conj(jnp.sinh(y))


class AcoshGrad(Primitive):
    """The gradient of `acosh`, from its output `y`."""

    def __call__(self, y: Tensor, dy: Tensor) -> Tensor:
        return _acosh_grad(y, dy)


@kernel(FLOAT)
def _atanh(x: Array) -> Array:
    return jnp.arctanh(x)


def atanh(input: Tensor) -> Tensor:
    """Return the inverse hyperbolic tangent."""
    return _atanh(input)


arctanh = atanh


class Atanh(Primitive):
    """Operator form of `atanh`."""

    def __call__(self, input: Tensor) -> Tensor:
        return atanh(input)


@kernel(FLOAT)
def _sinc(x: Array) -> Array:
    return jnp.where(jnp.isinf(x), jnp.nan, jnp.sinc(x))  # as in MindSpore; JAX 0.12 gives the limit, 0


def sinc(input: Tensor) -> Tensor:
    """Return `sin(pi * x) / (pi * x)`, which is 1 at 0."""
    return _sinc(input)


class Sinc(Primitive):
    """Operator form of `sinc`."""

    def __call__(self, input: Tensor) -> Tensor:
        return sinc(input)


@kernel(FLOAT)
def _deg2rad(x: Array) -> Array:
    return x * (math.pi / 180)


def deg2rad(x: Tensor) -> Tensor:
    """Return degrees in radians."""
    return _deg2rad(x)


@kernel(FLOAT)
def _rad2deg(x: Array) -> Array:
    return x * (180 / math.pi)


def rad2deg(x: Tensor) -> Tensor:
    """Return radians in degrees."""
    return _rad2deg(x)
