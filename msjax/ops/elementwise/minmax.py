"""The larger or smaller of two tensors, element by element."""

from __future__ import annotations

import jax.numpy as jnp
from jax import Array

from msjax.base import versions
from msjax.base.checks import (
    check_bool,
    check_shape,
)
from msjax.base.promotion import ARITHMETIC, AS_IS, COMMON
from msjax.core.aliases import TensorLike
from msjax.core.dispatch import gradient_kernel, kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.ops.elementwise.python_ints import bounding

__all__ = [
    "maximum", "minimum", "Maximum", "Minimum", "MaximumGrad", "MinimumGrad", "MaximumGradGrad", "MinimumGradGrad",
    "fmax", "Fmax", "fmin", "Fmin",
]  # fmt: skip


def _first_wins(x: Array, y: Array, *, largest: bool) -> Array:
    """Where 1.8 takes `x`. At a tie `maximum` takes its second input, and `minimum` its first."""
    return (x > y if largest else x <= y) | jnp.isnan(x)


@kernel(COMMON)
def pairwise_extreme(x: Array, y: Array, *, largest: bool, share_ties: bool) -> Array:
    if not share_ties:
        return jnp.where(_first_wins(x, y, largest=largest), x, y)
    return jnp.maximum(x, y) if largest else jnp.minimum(x, y)


_extreme_grad = gradient_kernel(pairwise_extreme, (0, 1))


@kernel(ARITHMETIC)
def _extreme_grad_grad(
    x: Array, y: Array, dx: Array, dy: Array, *, largest: bool, share_ties: bool
) -> tuple[Array, Array, Array]:
    check_shape("dx", dx, x.shape)
    check_shape("dy", dy, y.shape)
    chosen = jnp.where(_first_wins(x, y, largest=largest), dx, dy)
    if share_ties:
        chosen = jnp.where(x == y, (dx + dy) / 2, chosen).astype(x.dtype)
    return jnp.zeros_like(x), jnp.zeros_like(y), chosen


def maximum(input: TensorLike, other: TensorLike) -> Tensor:
    """Return the larger element, or NaN if either is. A tie shares the gradient, but in 1.x gives it to `other`."""
    return pairwise_extreme(
        *bounding(input, other, lower=True), largest=True, share_ties=not versions.before("tie_gradient")
    )


def minimum(input: TensorLike, other: TensorLike) -> Tensor:
    """Return the smaller element, or NaN if either is. A tie shares the gradient, but in 1.x gives it to `input`."""
    return pairwise_extreme(
        *bounding(input, other, lower=False), largest=False, share_ties=not versions.before("tie_gradient")
    )


class Maximum(Primitive):
    """Operator form of `maximum`."""

    def __call__(self, input: TensorLike, other: TensorLike) -> Tensor:
        return maximum(input, other)


class Minimum(Primitive):
    """Operator form of `minimum`."""

    def __call__(self, input: TensorLike, other: TensorLike) -> Tensor:
        return minimum(input, other)


class _ExtremeGrad(Primitive):
    _largest: bool

    @prim_attr_register
    def __init__(self, grad_x: bool = True, grad_y: bool = True) -> None:
        self.grad_x, self.grad_y = check_bool("grad_x", grad_x), check_bool("grad_y", grad_y)

    def _wanted(self, dx: Tensor, dy: Tensor) -> tuple[Tensor, Tensor]:
        return dx if self.grad_x else _zeros(dx), dy if self.grad_y else _zeros(dy)


@kernel(AS_IS)
def _zeros(x: Array) -> Array:
    return jnp.zeros_like(x)


class _FirstGrad(_ExtremeGrad):
    def __call__(self, x: Tensor, y: Tensor, dout: Tensor) -> tuple[Tensor, Tensor]:
        return self._wanted(
            *_extreme_grad(dout, x, y, largest=self._largest, share_ties=not versions.before("tie_gradient"))
        )


class _SecondGrad(_ExtremeGrad):
    def __call__(self, x: Tensor, y: Tensor, dx: Tensor, dy: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return _extreme_grad_grad(
            x, y, *self._wanted(dx, dy), largest=self._largest, share_ties=not versions.before("tie_gradient")
        )


class MaximumGrad(_FirstGrad):
    """The gradients of `maximum` for both inputs. One that is not asked for is 0."""

    _largest = True


class MinimumGrad(_FirstGrad):
    """The gradients of `minimum` for both inputs. One that is not asked for is 0."""

    _largest = False


class MaximumGradGrad(_SecondGrad):
    """The gradients of `MaximumGrad` for its three inputs."""

    _largest = True


class MinimumGradGrad(_SecondGrad):
    """The gradients of `MinimumGrad` for its three inputs."""

    _largest = False


@kernel(COMMON)
def _fmax(x: Array, y: Array) -> Array:
    return jnp.where((x >= y) | jnp.isnan(y), x, y)


def fmax(input: TensorLike, other: TensorLike) -> Tensor:
    """Return the larger element, passing over NaN unless both are."""
    return _fmax(*bounding(input, other, lower=True))


class Fmax(Primitive):
    """Operator form of `fmax`."""

    def __call__(self, input: TensorLike, other: TensorLike) -> Tensor:
        return fmax(input, other)


@kernel(COMMON)
def _fmin(x: Array, y: Array) -> Array:
    return jnp.where((x <= y) | jnp.isnan(y), x, y)


def fmin(input: TensorLike, other: TensorLike) -> Tensor:
    """Return the smaller element, passing over NaN unless both are."""
    return _fmin(*bounding(input, other, lower=False))


class Fmin(Primitive):
    """Operator form of `fmin`."""

    def __call__(self, input: TensorLike, other: TensorLike) -> Tensor:
        return fmin(input, other)
