"""Error functions, the gamma family and their relatives."""

from __future__ import annotations

import math
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from msjax.base.checks import (
    check_int,
    check_number,
    check_type,
)
from msjax.base.dtypes import is_integer
from msjax.base.errors import bad_type
from msjax.base.promotion import FLOAT
from msjax.core.aliases import TensorLike
from msjax.core.dispatch import gradient_kernel, kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.ops.value_checks import check_values

__all__ = [
    "erf", "Erf", "erfc", "Erfc", "erfinv", "Erfinv", "erfinv_", "lgamma", "Lgamma", "digamma", "Digamma", "polygamma",
    "Polygamma", "mvlgamma", "Mvlgamma", "igamma", "Igamma", "igammac", "Igammac", "IgammaGradA", "zeta", "Zeta",
    "Betainc", "logit", "Logit", "LogitGrad",
]  # fmt: skip


@kernel(FLOAT)
def _erf(x: Array) -> Array:
    return lax.erf(x)


def erf(input: Tensor) -> Tensor:
    """Return the error function."""
    return _erf(input)


class Erf(Primitive):
    """Operator form of `erf`."""

    def __call__(self, input: Tensor) -> Tensor:
        return erf(input)


@kernel(FLOAT)
def _erfc(x: Array) -> Array:
    return lax.erfc(x)


def erfc(input: Tensor) -> Tensor:
    """Return `1 - erf(input)`, precise for large values."""
    return _erfc(input)


class Erfc(Primitive):
    """Operator form of `erfc`."""

    def __call__(self, input: Tensor) -> Tensor:
        return erfc(input)


@kernel(FLOAT, autocast="float32")
def _erfinv(x: Array) -> Array:
    return lax.erf_inv(x)


def erfinv(input: Tensor) -> Tensor:
    """Return the inverse of the error function."""
    return _erfinv(input)


class Erfinv(Primitive):
    """Operator form of `erfinv`."""

    def __call__(self, input: Tensor) -> Tensor:
        return erfinv(input)


def erfinv_(input: Tensor) -> Tensor:
    """Apply `erfinv` in place."""
    return check_type("input", input, Tensor).erfinv_()


@kernel(FLOAT)
def _lgamma(x: Array) -> Array:
    return lax.lgamma(x)


def lgamma(input: Tensor) -> Tensor:
    """Return the logarithm of the magnitude of the gamma function."""
    return _lgamma(input)


class Lgamma(Primitive):
    """Operator form of `lgamma`."""

    def __call__(self, input: Tensor) -> Tensor:
        return lgamma(input)


@kernel(FLOAT)
def _digamma(x: Array) -> Array:
    return jnp.where(x == 0, -1 / lax.stop_gradient(x), lax.digamma(x))


def digamma(input: Tensor) -> Tensor:
    """Return the derivative of `lgamma`."""
    return _digamma(input)


class Digamma(Primitive):
    """Operator form of `digamma`."""

    def __call__(self, input: Tensor) -> Tensor:
        return digamma(input)


@kernel(FLOAT, raw="n")
def _polygamma(n: Array, x: Array) -> Array:
    if not is_integer(n.dtype):
        raise bad_type(f"the order 'n' must be an integer, but has dtype {n.dtype}.")
    return lax.polygamma(*jnp.broadcast_arrays(n.astype(x.dtype), x))


def polygamma(n: Tensor | int, input: Tensor) -> Tensor:
    """Return the `n`th derivative of `digamma`."""
    check_values("n", n, lambda order: order >= 0, "at least 0")
    return _polygamma(n, input)


class Polygamma(Primitive):
    """Operator form of `polygamma`."""

    def __call__(self, a: Any, x: Any) -> Tensor:
        return polygamma(a, x)


@kernel(FLOAT)
def _mvlgamma(x: Array, *, p: int) -> Array:
    terms = lax.lgamma(x[..., None] - jnp.arange(p, dtype=x.dtype) / 2)
    return terms.sum(-1) + p * (p - 1) / 4 * math.log(math.pi)


def mvlgamma(input: Tensor, p: int) -> Tensor:
    """Return the logarithm of the gamma function of dimension `p`. It needs `input > (p - 1) / 2`."""
    pole = (check_int("p", p, 1) - 1) / 2
    check_values("input", input, lambda x: x > pole, f"greater than (p - 1) / 2, which is {pole}")
    return _mvlgamma(input, p=p)


class Mvlgamma(Primitive):
    """Operator form of `mvlgamma`."""

    @prim_attr_register
    def __init__(self, p: int) -> None:
        self.p = check_int("p", p, 1)

    def __call__(self, x: Tensor) -> Tensor:
        return mvlgamma(x, self.p)


@kernel(FLOAT)
def _igamma(x: Array, y: Array) -> Array:
    return lax.igamma(*jnp.broadcast_arrays(x, y))


def igamma(input: TensorLike, other: TensorLike) -> Tensor:
    """Return the regularized lower incomplete gamma function of shape `input`, up to `other`."""
    return _igamma(input, other)


class Igamma(Primitive):
    """Operator form of `igamma`."""

    def __call__(self, a: Any, x: TensorLike) -> Tensor:
        return igamma(a, x)


@kernel(FLOAT)
def _igammac(x: Array, y: Array) -> Array:
    return lax.igammac(*jnp.broadcast_arrays(x, y))


def igammac(input: TensorLike, other: TensorLike) -> Tensor:
    """Return `1 - igamma(input, other)`, precise in the tail."""
    return _igammac(input, other)


class Igammac(Primitive):
    """Operator form of `igammac`."""

    def __call__(self, a: Any, x: TensorLike) -> Tensor:
        return igammac(a, x)


@kernel(FLOAT)
def _igammagrada(a: Array, x: Array) -> Array:
    return lax.igamma_grad_a(*jnp.broadcast_arrays(a, x))


class IgammaGradA(Primitive):
    """The derivative of `igamma` for its shape `a`."""

    def __call__(self, a: Tensor, x: Tensor) -> Tensor:
        return _igammagrada(a, x)


@kernel(FLOAT)
def _zeta(x: Array, y: Array) -> Array:
    from jax.scipy import special  # slow to import, and only this needs it

    return special.zeta(*jnp.broadcast_arrays(x, y))


def zeta(input: TensorLike, other: TensorLike) -> Tensor:
    """Return Hurwitz's zeta function: the sum of `(k + other) ** -input` over k from 0."""
    return _zeta(input, other)


class Zeta(Primitive):
    """Operator form of `zeta`."""

    def __call__(self, x: TensorLike, q: Any) -> Tensor:
        return zeta(x, q)


@kernel(FLOAT)
def _betainc(a: Array, b: Array, x: Array) -> Array:
    return lax.betainc(*jnp.broadcast_arrays(a, b, x))


class Betainc(Primitive):
    """The regularized incomplete beta function. Only `x` can be differentiated."""

    def __call__(self, a: Tensor, b: Tensor, x: Tensor) -> Tensor:
        return _betainc(a, b, x)


@kernel(FLOAT)
def _logit(x: Array, eps: Array | None) -> Array:
    if eps is not None:
        x = jnp.where(x < eps, eps, jnp.where(x > 1 - eps, 1 - eps, x))
    return jnp.log(x / (1 - x))


def logit(input: Tensor, eps: float | None = None) -> Tensor:
    """Return `log(x / (1 - x))`, after clamping to `[eps, 1 - eps]` unless `eps` is None or negative."""
    return _logit(input, None if eps is None or check_number("eps", eps) < 0 else eps)


class Logit(Primitive):
    """Operator form of `logit`."""

    @prim_attr_register
    def __init__(self, eps: float = -1.0) -> None:
        self.eps = check_number("eps", eps)

    def __call__(self, input: Tensor) -> Tensor:
        return logit(input, self.eps)


_logit_grad = gradient_kernel(_logit)


class LogitGrad(Primitive):
    """The gradient of `Logit`."""

    @prim_attr_register
    def __init__(self, eps: float = -1.0) -> None:
        self.eps = check_number("eps", eps)

    def __call__(self, grad: Tensor, input: Tensor) -> Tensor:
        return _logit_grad(grad, input, None if self.eps < 0 else self.eps)
