"""Bessel functions of orders 0 and 1.

JAX has only the scaled I. J, Y and K are computed here in float64: by their power series for small arguments, and
from one integral for the rest, since J + iY is K on the imaginary axis.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from msjax.base.promotion import Rule
from msjax.base.wide_types import widest_float
from msjax.core.dispatch import kernel
from msjax.core.primitive import Primitive
from msjax.core.tensor import Tensor

__all__ = [
    "bessel_i0", "i0", "BesselI0", "bessel_i1", "BesselI1", "bessel_i0e", "BesselI0e", "bessel_i1e", "BesselI1e",
    "bessel_j0", "BesselJ0", "bessel_j1", "BesselJ1", "bessel_y0", "BesselY0", "bessel_y1", "BesselY1", "bessel_k0",
    "BesselK0", "bessel_k1", "BesselK1", "bessel_k0e", "BesselK0e", "bessel_k1e", "BesselK1e",
]  # fmt: skip

_REAL = Rule(widen=True, floating=True, accepts=lambda dtype: dtype.kind != "c", described="real")
_TERMS = 18  # of a series, which is used up to 4
_STEP, _NODES = 0.3, 22  # of the trapezoid rule


def _series(x: Array, order: int, sign: int) -> tuple[Array, Array]:
    """Return J (`sign` -1) or I (`sign` 1), and the sum with digamma weights that Y and K add to it."""

    def digamma(n: int) -> float:
        return math.fsum(1 / k for k in range(1, n)) - np.euler_gamma

    plain_sum = weighted_sum = jnp.zeros_like(x)
    q = sign * x * x / 4
    for k in reversed(range(_TERMS)):
        term = 1 / (math.factorial(k) * math.factorial(k + order))
        plain_sum = plain_sum * q + term
        weighted_sum = weighted_sum * q + term * (digamma(k + 1) + digamma(k + order + 1))
    return plain_sum * (x / 2) ** order, weighted_sum * (x / 2) ** order


def _integral(z: Array, order: int) -> Array:
    """Return `exp(z) K(z)`, from the integral of `exp(-u^2) u^2n (1 + u^2 / 2z)^(n - 1/2)` over the real line.

    The trapezoid rule reaches float64's precision once the branch points are 2 from that line: for real `z` from 2,
    and for imaginary `z` from 4.
    """
    inverse = 0.5 / z

    def add_node(i: Array, total: Array) -> Array:
        square = (_STEP * (i.astype(widest_float()) + 0.5)) ** 2
        root = jnp.sqrt(1 + square * inverse)
        return total + jnp.exp(-square) * (2 * square * root if order else 1 / root)

    return 2 * _STEP * jnp.sqrt(inverse) * lax.fori_loop(0, _NODES, add_node, jnp.zeros_like(z))


def _hankel(x: Array, order: int) -> Array:
    """Return J + iY, for `x` from 4."""
    value = 2 / math.pi * (-1j) ** (order + 1) * lax.complex(jnp.cos(x), jnp.sin(x)) * _integral(-1j * x, order)
    return jnp.where(x == jnp.inf, 0, value)


def _j(x: Array, order: int) -> Array:
    far = _hankel(jnp.abs(x), order).real * jnp.sign(x) ** order
    return jnp.where(jnp.abs(x) < 4, _series(x, order, -1)[0], far)


def _y(x: Array, order: int) -> Array:
    j, weighted = _series(x, order, -1)
    near = (2 * jnp.log(x / 2) * j - weighted - (2 / x if order else 0)) / math.pi
    return jnp.where(x == 0, -jnp.inf, jnp.where(x < 4, near, _hankel(x, order).imag))


def _scaled_k(x: Array, order: int) -> Array:
    i, weighted = _series(x, order, 1)
    near = (-1) ** order * (weighted / 2 - jnp.log(x / 2) * i) + (1 / x if order else 0)
    return jnp.where(x == 0, jnp.inf, jnp.where(x < 2, near * jnp.exp(x), _integral(x, order)))


def _times_exp(value: Array, exponent: Array) -> Array:
    """Return `value * exp(exponent)`, in two steps so that it overflows no sooner than the product does."""
    half = jnp.exp(exponent / 2)
    return value * half * half


def _i(x: Array, order: int) -> Array:
    scaled = lax.bessel_i1e(x) if order else lax.bessel_i0e(x)
    return jnp.where(jnp.isinf(x), x if order else jnp.inf, _times_exp(scaled, jnp.abs(x)))


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _bessel(kind: Callable[[Array, int], Array], order: int, x: Array) -> Array:
    return kind(x.astype(widest_float()), order).astype(x.dtype)


@_bessel.defjvp
def _bessel_jvp(
    kind: Callable[[Array, int], Array], order: int, primals: tuple[Array], tangents: tuple[Array]
) -> tuple[Array, Array]:
    # The recurrences between the orders are exact and cheap, where differentiating the branches gives NaN.
    (x,), (dx,) = primals, tangents
    value, other = _bessel(kind, order, x), _bessel(kind, 1 - order, x)
    if order:
        at_zero = 0.5 if kind in (_i, _j) else jnp.inf if kind is _y else -jnp.inf
        slope = (-other if kind is _scaled_k else other) - value / jnp.where(x == 0, 1, x)
    else:
        at_zero, slope = None, other if kind is _i else -other
    if kind is _scaled_k:
        slope = slope + jnp.where(x == 0, 0, value)
    return value, (slope if at_zero is None else jnp.where(x == 0, at_zero, slope)) * dx


@kernel(_REAL)
def _bessel_i0(x: Array) -> Array:
    return _bessel(_i, 0, x)


def bessel_i0(x: Tensor) -> Tensor:
    """Return the modified Bessel function of the first kind, of order 0."""
    return _bessel_i0(x)


def i0(input: Tensor) -> Tensor:
    """`bessel_i0`, under another parameter name."""
    return bessel_i0(input)


class BesselI0(Primitive):
    """Operator form of `bessel_i0`."""

    def __call__(self, x: Tensor) -> Tensor:
        return bessel_i0(x)


@kernel(_REAL)
def _bessel_i1(x: Array) -> Array:
    return _bessel(_i, 1, x)


def bessel_i1(x: Tensor) -> Tensor:
    """Return the modified Bessel function of the first kind, of order 1."""
    return _bessel_i1(x)


class BesselI1(Primitive):
    """Operator form of `bessel_i1`."""

    def __call__(self, x: Tensor) -> Tensor:
        return bessel_i1(x)


@kernel(_REAL)
def _bessel_i0e(x: Array) -> Array:
    return lax.bessel_i0e(x)


def bessel_i0e(x: Tensor) -> Tensor:
    """Return `exp(-abs(x)) * bessel_i0(x)`."""
    return _bessel_i0e(x)


class BesselI0e(Primitive):
    """Operator form of `bessel_i0e`."""

    def __call__(self, x: Tensor) -> Tensor:
        return bessel_i0e(x)


@kernel(_REAL)
def _bessel_i1e(x: Array) -> Array:
    return lax.bessel_i1e(x)


def bessel_i1e(x: Tensor) -> Tensor:
    """Return `exp(-abs(x)) * bessel_i1(x)`."""
    return _bessel_i1e(x)


class BesselI1e(Primitive):
    """Operator form of `bessel_i1e`."""

    def __call__(self, x: Tensor) -> Tensor:
        return bessel_i1e(x)


@kernel(_REAL)
def _bessel_j0(x: Array) -> Array:
    return _bessel(_j, 0, x)


def bessel_j0(x: Tensor) -> Tensor:
    """Return the Bessel function of the first kind, of order 0."""
    return _bessel_j0(x)


class BesselJ0(Primitive):
    """Operator form of `bessel_j0`."""

    def __call__(self, x: Tensor) -> Tensor:
        return bessel_j0(x)


@kernel(_REAL)
def _bessel_j1(x: Array) -> Array:
    return _bessel(_j, 1, x)


def bessel_j1(x: Tensor) -> Tensor:
    """Return the Bessel function of the first kind, of order 1."""
    return _bessel_j1(x)


class BesselJ1(Primitive):
    """Operator form of `bessel_j1`."""

    def __call__(self, x: Tensor) -> Tensor:
        return bessel_j1(x)


@kernel(_REAL)
def _bessel_y0(x: Array) -> Array:
    return _bessel(_y, 0, x)


def bessel_y0(x: Tensor) -> Tensor:
    """Return the Bessel function of the second kind, of order 0."""
    return _bessel_y0(x)


class BesselY0(Primitive):
    """Operator form of `bessel_y0`."""

    def __call__(self, x: Tensor) -> Tensor:
        return bessel_y0(x)


@kernel(_REAL)
def _bessel_y1(x: Array) -> Array:
    return _bessel(_y, 1, x)


def bessel_y1(x: Tensor) -> Tensor:
    """Return the Bessel function of the second kind, of order 1."""
    return _bessel_y1(x)


class BesselY1(Primitive):
    """Operator form of `bessel_y1`."""

    def __call__(self, x: Tensor) -> Tensor:
        return bessel_y1(x)


@kernel(_REAL)
def _bessel_k0(x: Array) -> Array:
    return _times_exp(_bessel(_scaled_k, 0, x), -x)


def bessel_k0(x: Tensor) -> Tensor:
    """Return the modified Bessel function of the second kind, of order 0."""
    return _bessel_k0(x)


class BesselK0(Primitive):
    """Operator form of `bessel_k0`."""

    def __call__(self, x: Tensor) -> Tensor:
        return bessel_k0(x)


@kernel(_REAL)
def _bessel_k1(x: Array) -> Array:
    return _times_exp(_bessel(_scaled_k, 1, x), -x)


def bessel_k1(x: Tensor) -> Tensor:
    """Return the modified Bessel function of the second kind, of order 1."""
    return _bessel_k1(x)


class BesselK1(Primitive):
    """Operator form of `bessel_k1`."""

    def __call__(self, x: Tensor) -> Tensor:
        return bessel_k1(x)


@kernel(_REAL)
def _bessel_k0e(x: Array) -> Array:
    return _bessel(_scaled_k, 0, x)


def bessel_k0e(x: Tensor) -> Tensor:
    """Return `exp(x) * bessel_k0(x)`."""
    return _bessel_k0e(x)


class BesselK0e(Primitive):
    """Operator form of `bessel_k0e`."""

    def __call__(self, x: Tensor) -> Tensor:
        return bessel_k0e(x)


@kernel(_REAL)
def _bessel_k1e(x: Array) -> Array:
    return _bessel(_scaled_k, 1, x)


def bessel_k1e(x: Tensor) -> Tensor:
    """Return `exp(x) * bessel_k1(x)`."""
    return _bessel_k1e(x)


class BesselK1e(Primitive):
    """Operator form of `bessel_k1e`."""

    def __call__(self, x: Tensor) -> Tensor:
        return bessel_k1e(x)
