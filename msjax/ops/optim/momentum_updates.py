"""Optimizer updates that follow the gradient or its momentum. Each writes its state in place, and returns it."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import Array

from msjax.base.checks import check_bool, check_float, check_shape
from msjax.base.errors import bad_value
from msjax.base.promotion import LIKE_FIRST
from msjax.core.aliases import TensorLike
from msjax.core.dispatch import kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.ops.optim.update_rule import LockingNesterov, UpdateRule

__all__ = [
    "ApplyGradientDescent", "ApplyProximalGradientDescent", "SGD", "LARSUpdate",
    "ApplyMomentum", "FusedWeightScaleApplyMomentum", "ApplyKerasMomentum", "ApplyAddSign", "ApplyPowerSign",
]  # fmt: skip


@UpdateRule
def momentum_rule(
    var: Array, accum: Array, grad: Array, lr: Array, momentum: Array, scale: Array | None = None, *, nesterov: bool
) -> tuple[Array, ...]:
    grad = grad if scale is None else grad * scale
    accum = accum * momentum + grad
    return var - lr * (grad + momentum * accum if nesterov else accum), accum


class ApplyMomentum(Primitive):
    """Add the gradient to a decaying sum, and step along that sum."""

    @prim_attr_register
    def __init__(self, use_nesterov: bool = False, use_locking: bool = False, gradient_scale: float = 1.0) -> None:
        self.use_nesterov = check_bool("use_nesterov", use_nesterov)
        self.use_locking = check_bool("use_locking", use_locking)
        self.gradient_scale = check_float("gradient_scale", gradient_scale)

    def __call__(
        self, variable: Tensor, accumulation: Tensor, learning_rate: TensorLike, gradient: Tensor, momentum: TensorLike
    ) -> Tensor:
        scale = None if self.gradient_scale == 1 else self.gradient_scale
        operands = (variable, accumulation, gradient, learning_rate, momentum, scale)
        return momentum_rule(*operands, nesterov=self.use_nesterov)[0]


@UpdateRule
def _decayed_momentum_rule(
    var: Array, accum: Array, grad: Array, lr: Array, momentum: Array, scale: Array, decay: Array
) -> tuple[Array, ...]:
    return momentum_rule.function(var, accum, grad + decay * var, lr, momentum, scale, nesterov=False)


class FusedWeightScaleApplyMomentum(Primitive):
    """`ApplyMomentum` on the gradient `(gradient + weight_decay * variable) * loss_scale`."""

    def __call__(
        self, weight_decay: TensorLike, loss_scale: Any, variable: Tensor, accumulation: Tensor,
        learning_rate: TensorLike, gradient: Tensor, momentum: TensorLike,
    ) -> Tensor:  # fmt: skip
        return _decayed_momentum_rule(
            variable, accumulation, gradient, learning_rate, momentum, loss_scale, weight_decay
        )[0]


@UpdateRule
def _keras_momentum_rule(
    var: Array, accum: Array, grad: Array, lr: Array, momentum: Array, *, nesterov: bool
) -> tuple[Array, ...]:
    accum = accum * momentum - lr * grad
    return var + (accum * momentum - lr * grad if nesterov else accum), accum


class ApplyKerasMomentum(LockingNesterov):
    """As `ApplyMomentum`, but the sum is of steps, which include the rate."""

    def __call__(
        self, var: Tensor, accum: Tensor, lr: TensorLike, grad: Tensor, momentum: TensorLike
    ) -> tuple[Tensor, ...]:
        return _keras_momentum_rule(var, accum, grad, lr, momentum, nesterov=self.use_nesterov)


@UpdateRule
def sgd_rule(
    var: Array, accum: Array, stat: Array, grad: Array, lr: Array, momentum: Array, dampening: Array,
    decay: Array | None = None, *, nesterov: bool,
) -> tuple[Array, ...]:  # fmt: skip
    grad = grad if decay is None else grad + decay * var
    moving = momentum > 0
    summed = jnp.where(stat > 0, grad, accum * momentum + (1 - dampening) * grad)
    step = jnp.where(moving, grad + momentum * summed if nesterov else summed, grad)
    return var - lr * step, jnp.where(moving, summed, accum), jnp.where(moving, 0, stat)


class SGD(Primitive):
    """Take a step with dampened momentum. Where `stat` is positive this is the first step, which is not dampened."""

    @prim_attr_register
    def __init__(self, dampening: float = 0.0, weight_decay: float = 0.0, nesterov: bool = False) -> None:
        self.dampening, self.nesterov = check_float("dampening", dampening, 0), check_bool("nesterov", nesterov)
        self.weight_decay = check_float("weight_decay", weight_decay, 0)
        if nesterov and dampening:
            raise bad_value(f"'nesterov' needs a 'dampening' of 0, but got {dampening}.")

    def __call__(
        self,
        parameters: Tensor,
        gradient: Tensor,
        learning_rate: TensorLike,
        accum: Tensor,
        momentum: TensorLike,
        stat: Tensor,
    ) -> Tensor:
        scalars = (learning_rate, momentum, self.dampening, self.weight_decay or None)
        return sgd_rule(parameters, accum, stat, gradient, *scalars, nesterov=self.nesterov)[0]


@UpdateRule
def _descent_rule(var: Array, grad: Array, lr: Array) -> tuple[Array, ...]:
    return (var - lr * grad,)


class ApplyGradientDescent(Primitive):
    """Subtract `alpha * delta`."""

    def __call__(self, var: Tensor, alpha: TensorLike, delta: Tensor) -> Tensor:
        return _descent_rule(var, delta, alpha)[0]


@UpdateRule
def proximal_rule(var: Array, grad: Array, lr: Array, l1: Array, l2: Array) -> tuple[Array, ...]:
    moved = var - lr * grad
    return (jnp.sign(moved) * jnp.maximum(jnp.abs(moved) - lr * jnp.maximum(l1, 0), 0) / (1 + lr * l2),)


class ApplyProximalGradientDescent(Primitive):
    """Subtract `alpha * delta`, then shrink the result by the two penalties."""

    def __call__(self, var: Tensor, alpha: TensorLike, l1: TensorLike, l2: TensorLike, delta: Tensor) -> Tensor:
        return proximal_rule(var, delta, alpha, l1, l2)[0]


@UpdateRule
def _sign_rule(
    var: Array, m: Array, grad: Array, lr: Array, base: Array, sign_decay: Array, beta: Array, *, power: bool
) -> tuple[Array, ...]:
    m = beta * m + (1 - beta) * grad
    agreement = sign_decay * jnp.sign(grad) * jnp.sign(m)
    return var - lr * (jnp.exp(base * agreement) if power else base + agreement) * grad, m


class ApplyAddSign(Primitive):
    """Scale the step by `alpha + sign_decay` where the gradient agrees with its mean `m`, and by their difference."""

    def __call__(
        self, var: Tensor, m: Tensor, lr: TensorLike, alpha: TensorLike, sign_decay: Any, beta: TensorLike, grad: Tensor
    ) -> tuple[Tensor, ...]:
        return _sign_rule(var, m, grad, lr, alpha, sign_decay, beta, power=False)


class ApplyPowerSign(Primitive):
    """Multiply the step by `exp(logbase * sign_decay)` where the gradient agrees with its mean `m`, and else divide."""

    def __call__(
        self, var: Tensor, m: Tensor, lr: TensorLike, logbase: Any, sign_decay: Any, beta: TensorLike, grad: Tensor
    ) -> tuple[Tensor, ...]:
        return _sign_rule(var, m, grad, lr, logbase, sign_decay, beta, power=True)


@kernel(LIKE_FIRST)
def lars_gradient(
    grad: Array, weight: Array, decay: Array, lr: Array | None, epsilon: Array, coefficient: Array, *squares: Array
) -> Array:
    """`squares` are the sums of squares of weight and gradient, if known. With `lr`, the local rate stays below it."""
    check_shape("gradient", grad, weight.shape)
    weight_norm, grad_norm = (jnp.sqrt(x.sum()) for x in squares or (weight * weight, grad * grad))
    decay = decay.reshape(())
    trust = coefficient * weight_norm / (grad_norm + decay * weight_norm + epsilon)
    trust = jnp.where((weight_norm == 0) | (grad_norm == 0), 1, trust)
    return (grad + decay * weight) * (trust if lr is None else jnp.minimum(trust / lr.reshape(()), 1))


class LARSUpdate(Primitive):
    """Return the decayed gradient scaled by the ratio of the norms, which are given as sums of squares."""

    @prim_attr_register
    def __init__(self, epsilon: float = 1e-5, hyperpara: float = 0.001, use_clip: bool = False) -> None:
        self.epsilon, self.hyperpara = check_float("epsilon", epsilon), check_float("hyperpara", hyperpara)
        self.use_clip = check_bool("use_clip", use_clip)

    def __call__(
        self,
        weight: Tensor,
        gradient: Tensor,
        norm_weight: Any,
        norm_gradient: Any,
        weight_decay: TensorLike,
        learning_rate: TensorLike,
    ) -> Tensor:
        settings = (learning_rate if self.use_clip else None, self.epsilon, self.hyperpara)
        return lars_gradient(gradient, weight, weight_decay, *settings, norm_weight, norm_gradient)
