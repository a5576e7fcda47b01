"""Polynomials, as vectors of coefficients from the highest power down."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from msjax import ops
from msjax.base.checks import check_int, check_rank
from msjax.base.errors import bad_value
from msjax.base.promotion import ARITHMETIC, FLOAT
from msjax.core.aliases import ArrayLike
from msjax.core.dispatch import kernel
from msjax.core.tensor import Tensor
from msjax.numpy.arguments import operands, to_tensor
from msjax.numpy.calculus import convolve

__all__ = ["polyadd", "polysub", "polymul", "polyval", "polyder", "polyint"]


def _coefficients(name: str, data: Any) -> Tensor:
    check_rank(name, p := to_tensor(data), 0, 1)
    return p if p.ndim else ops.ravel(p)


def _aligned(a1: Any, a2: Any) -> list[Tensor]:
    pair = _coefficients("a1", a1), _coefficients("a2", a2)
    length = max(p.size for p in pair)
    return [p if p.size == length else ops.pad(p, (length - p.size, 0)) for p in pair]


def polyadd(a1: ArrayLike, a2: ArrayLike) -> Tensor:
    """Return the sum of two polynomials."""
    return ops.add(*_aligned(a1, a2))


def polysub(a1: ArrayLike, a2: ArrayLike) -> Tensor:
    """Return the difference of two polynomials."""
    return ops.sub(*_aligned(a1, a2))


def polymul(a1: ArrayLike, a2: ArrayLike) -> Tensor:
    """Return the product of two polynomials."""
    return convolve(_coefficients("a1", a1), _coefficients("a2", a2))


@kernel(ARITHMETIC)
def _polyval(p: Array, x: Array) -> Array:
    return lax.scan(lambda value, coefficient: (value * x + coefficient, None), jnp.zeros_like(x), p)[0]


def polyval(p: Any, x: ArrayLike) -> Tensor:
    """Evaluate a polynomial at each element of `x`."""
    return _polyval(*operands(_coefficients("p", p), x))


@kernel(ARITHMETIC)
def _polyder(p: Array, *, order: int) -> Array:
    for _ in range(min(order, p.size)):
        p = p[:-1] * jnp.arange(p.size - 1, 0, -1, p.dtype)
    return p


def polyder(p: Any, m: int = 1) -> Tensor:
    """Return the `m`-th derivative of a polynomial."""
    return _polyder(_coefficients("p", p), order=check_int("m", m, 0))


@kernel(FLOAT)
def _polyint(p: Array, constants: Array, *, order: int) -> Array:
    if constants.ndim > 1 or (constants.size != 1 and constants.size < order):
        raise bad_value(f"'k' must be one constant or {order}, but has shape {constants.shape}.")
    for i in range(order):
        p = jnp.append(p / jnp.arange(p.size, 0, -1).astype(p.dtype), constants.ravel()[i % constants.size])
    return p


def polyint(p: Any, m: int = 1, k: Any = None) -> Tensor:
    """Integrate a polynomial `m` times, with the constants `k` in that order."""
    return _polyint(*operands(_coefficients("p", p), 0 if k is None else k), order=check_int("m", m, 0))
