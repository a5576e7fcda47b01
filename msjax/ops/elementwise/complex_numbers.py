"""Making complex numbers, and taking them apart."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from msjax.base.dtypes import is_float
from msjax.base.promotion import FLOAT, MOVE, Rule
from msjax.core.dispatch import kernel
from msjax.core.primitive import Primitive
from msjax.core.tensor import Tensor

__all__ = [
    "Complex", "polar", "Polar", "real", "Real", "imag", "Imag", "conj", "Conj", "angle", "Angle", "view_as_real",
]  # fmt: skip

_PARTS = Rule(widen=True, accepts=is_float, described="real floating point")


@kernel(_PARTS)
def _complex(real: Array, imag: Array) -> Array:
    return lax.complex(*jnp.broadcast_arrays(real, imag))


class Complex(Primitive):
    """The complex numbers with the given parts."""

    def __call__(self, real: Tensor, imag: Tensor) -> Tensor:
        return _complex(real, imag)


@kernel(_PARTS)
def _polar(x: Array, y: Array) -> Array:
    return lax.complex(x * jnp.cos(y), x * jnp.sin(y))


def polar(abs: Any, angle: Any) -> Tensor:
    """Return the complex numbers with the given magnitudes and angles."""
    return _polar(abs, angle)


class Polar(Primitive):
    """Operator form of `polar`."""

    def __call__(self, abs: Any, angle: Any) -> Tensor:
        return polar(abs, angle)


@kernel(MOVE)
def _real(x: Array) -> Array:
    return jnp.real(x)


def real(input: Tensor) -> Tensor:
    """Return the real part."""
    return _real(input)


class Real(Primitive):
    """Operator form of `real`."""

    def __call__(self, input: Tensor) -> Tensor:
        return real(input)


@kernel(MOVE)
def _imag(x: Array) -> Array:
    return jnp.imag(x)


def imag(input: Tensor) -> Tensor:
    """Return the imaginary part, which is 0 for real numbers."""
    return _imag(input)


class Imag(Primitive):
    """Operator form of `imag`."""

    def __call__(self, input: Tensor) -> Tensor:
        return imag(input)


@kernel(MOVE)
def _conj(x: Array) -> Array:
    return jnp.conj(x)


def conj(input: Tensor) -> Tensor:
    """Return the complex conjugate."""
    return _conj(input)


class Conj(Primitive):
    """Operator form of `conj`."""

    def __call__(self, input: Tensor) -> Tensor:
        return conj(input)


@kernel(FLOAT)
def _angle(x: Array) -> Array:
    return jnp.angle(x)


def angle(input: Tensor) -> Tensor:
    """Return the angle from the positive real axis, in radians."""
    return _angle(input)


class Angle(Primitive):
    """Operator form of `angle`."""

    def __call__(self, input: Tensor) -> Tensor:
        return angle(input)


@kernel(Rule(accepts=lambda dtype: dtype.kind == "c", described="complex"))
def _view_as_real(x: Array) -> Array:
    return jnp.stack([x.real, x.imag], -1)


def view_as_real(input: Tensor) -> Tensor:
    """Return a copy with the real and imaginary parts along a new last axis."""
    return _view_as_real(input)
