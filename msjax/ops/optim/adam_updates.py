"""Optimizer updates that keep Adam's two moments. Each writes its state in place, and returns it."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import Array

from msjax.base.checks import check_bool, check_float, check_shape, check_type
from msjax.base.promotion import FLOAT, LIKE_FIRST
from msjax.core.aliases import TensorLike
from msjax.core.dispatch import kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.state import write
from msjax.core.tensor import Tensor
from msjax.ops.optim.update_rule import Locking, LockingNesterov, UpdateRule, check_rows

__all__ = [
    "Adam", "AdamNoUpdateParam", "ApplyAdamWithAmsgrad", "ApplyAdamWithAmsgradV2", "ApplyAdaMax",
    "AdamWeightDecay", "FusedCastAdamWeightDecay", "FusedSparseAdam", "FusedSparseLazyAdam",
    "Lamb", "LambApplyOptimizerAssign", "LambApplyWeightAssign",
]  # fmt: skip

_LARGEST_TRUST = 10  # of the ratio by which LAMB scales a layer's step


def moments(m: Array, v: Array, grad: Array, beta1: Array, beta2: Array) -> tuple[Array, Array]:
    """Return the running means of the gradient and of its square, one step on."""
    return beta1 * m + (1 - beta1) * grad, beta2 * v + (1 - beta2) * grad * grad


@kernel(FLOAT)
def corrected_rate(lr: Array, beta1_power: Array, beta2_power: Array) -> Array:
    """Fold the correction for moments that start at 0 into the rate."""
    return lr * jnp.sqrt(1 - beta2_power) / (1 - beta1_power)


@UpdateRule
def adam_rule(
    var: Array, m: Array, v: Array, grad: Array, lr: Array, beta1: Array, beta2: Array, eps: Array, *, nesterov: bool
) -> tuple[Array, ...]:
    m, v = moments(m, v, grad, beta1, beta2)
    return var - lr * (beta1 * m + (1 - beta1) * grad if nesterov else m) / (jnp.sqrt(v) + eps), m, v


@UpdateRule
def amsgrad_rule(
    var: Array, m: Array, v: Array, vhat: Array, grad: Array, lr: Array, beta1: Array, beta2: Array, eps: Array
) -> tuple[Array, ...]:
    m, v = moments(m, v, grad, beta1, beta2)
    vhat = jnp.maximum(vhat, v)
    return var - lr * m / (jnp.sqrt(vhat) + eps), m, v, vhat


class Adam(LockingNesterov):
    """Take one step of Adam. `epsilon` is added to the root of the uncorrected second moment."""

    def __call__(
        self, var: Tensor, m: Tensor, v: Tensor, beta1_power: TensorLike, beta2_power: TensorLike,
        lr: TensorLike, beta1: TensorLike, beta2: TensorLike, epsilon: TensorLike, gradient: Tensor,
    ) -> tuple[Tensor, ...]:  # fmt: skip
        rate = corrected_rate(lr, beta1_power, beta2_power)
        return adam_rule(var, m, v, gradient, rate, beta1, beta2, epsilon, nesterov=self.use_nesterov)


class ApplyAdamWithAmsgradV2(Locking):
    """Take one step of Adam that divides by the largest second moment so far, `vhat`."""

    def __call__(
        self, var: Tensor, m: Tensor, v: Tensor, vhat: Tensor, beta1_power: TensorLike, beta2_power: TensorLike,
        lr: TensorLike, beta1: TensorLike, beta2: TensorLike, epsilon: TensorLike, grad: Tensor,
    ) -> tuple[Tensor, ...]:  # fmt: skip
        return amsgrad_rule(var, m, v, vhat, grad, corrected_rate(lr, beta1_power, beta2_power), beta1, beta2, epsilon)


class ApplyAdamWithAmsgrad(Primitive):
    """`ApplyAdamWithAmsgradV2` with its constants as attributes."""

    @prim_attr_register
    def __init__(
        self, beta1: float = 0.9, beta2: float = 0.999, epsilon: float = 1e-8, use_locking: bool = False
    ) -> None:
        self.beta1, self.beta2 = check_float("beta1", beta1), check_float("beta2", beta2)
        self.epsilon, self.use_locking = check_float("epsilon", epsilon), check_bool("use_locking", use_locking)

    def __call__(
        self,
        var: Tensor,
        m: Tensor,
        v: Tensor,
        vhat: Tensor,
        beta1_power: TensorLike,
        beta2_power: TensorLike,
        lr: TensorLike,
        grad: Tensor,
    ) -> tuple[Tensor, ...]:
        rate = corrected_rate(lr, beta1_power, beta2_power)
        return amsgrad_rule(var, m, v, vhat, grad, rate, self.beta1, self.beta2, self.epsilon)


@kernel(LIKE_FIRST)
def _zeros_like(x: Array) -> Array:
    return jnp.zeros_like(x)


class AdamNoUpdateParam(LockingNesterov):
    """Update the moments as `Adam` does, and return what it would add to the Parameter."""

    def __call__(
        self, m: Tensor, v: Tensor, beta1_power: TensorLike, beta2_power: TensorLike,
        lr: TensorLike, beta1: TensorLike, beta2: TensorLike, epsilon: TensorLike, gradient: Tensor,
    ) -> Tensor:  # fmt: skip
        rate = corrected_rate(lr, beta1_power, beta2_power)
        return adam_rule(
            _zeros_like(gradient), m, v, gradient, rate, beta1, beta2, epsilon, nesterov=self.use_nesterov
        )[0]


@kernel(LIKE_FIRST, raw="indices")
def _densified(var: Array, grad: Array, indices: Array) -> Array:
    check_shape("gradient", grad, indices.shape + var.shape[1:])
    return jnp.zeros_like(var).at[indices].add(grad, mode="drop", wrap_negative_indices=False)


class FusedSparseAdam(LockingNesterov):
    """`Adam` with a gradient that is 0 outside the rows at `indices`. The other rows still follow their momentum."""

    def __call__(
        self, var: Tensor, m: Tensor, v: Tensor, beta1_power: TensorLike, beta2_power: TensorLike,
        lr: TensorLike, beta1: TensorLike, beta2: TensorLike, epsilon: TensorLike, gradient: Tensor, indices: Tensor,
    ) -> tuple[Tensor, ...]:  # fmt: skip
        check_rows(indices, var)
        check_type("gradient", gradient, Tensor)
        dense, rate = _densified(var, gradient, indices), corrected_rate(lr, beta1_power, beta2_power)
        return adam_rule(var, m, v, dense, rate, beta1, beta2, epsilon, nesterov=self.use_nesterov)


class FusedSparseLazyAdam(LockingNesterov):
    """`Adam` on the rows at `indices` alone."""

    def __call__(
        self, var: Tensor, m: Tensor, v: Tensor, beta1_power: TensorLike, beta2_power: TensorLike,
        lr: TensorLike, beta1: TensorLike, beta2: TensorLike, epsilon: TensorLike, gradient: Tensor, indices: Tensor,
    ) -> tuple[Tensor, ...]:  # fmt: skip
        rate = corrected_rate(lr, beta1_power, beta2_power)
        return adam_rule.on_rows(indices, var, m, v, gradient, rate, beta1, beta2, epsilon, nesterov=self.use_nesterov)


@UpdateRule
def adamax_rule(
    var: Array, m: Array, v: Array, grad: Array, lr: Array, beta1_power: Array, beta1: Array, beta2: Array, eps: Array
) -> tuple[Array, ...]:
    m, v = beta1 * m + (1 - beta1) * grad, jnp.maximum(beta2 * v, jnp.abs(grad))
    return var - lr / (1 - beta1_power) * m / (v + eps), m, v


class ApplyAdaMax(Primitive):
    """Take one step of Adam that divides by a decaying maximum of the gradient's magnitude."""

    def __call__(
        self, var: Tensor, m: Tensor, v: Tensor, beta1_power: TensorLike,
        lr: TensorLike, beta1: TensorLike, beta2: TensorLike, epsilon: TensorLike, grad: Tensor,
    ) -> tuple[Tensor, ...]:  # fmt: skip
        return adamax_rule(var, m, v, grad, lr, beta1_power, beta1, beta2, epsilon)


@UpdateRule
def adamw_rule(
    var: Array, m: Array, v: Array, grad: Array, lr: Array, beta1: Array, beta2: Array, eps: Array,
    decay: Array | None, norm: Array | None = None,
) -> tuple[Array, ...]:  # fmt: skip
    grad = grad if norm is None else grad / norm
    decayed = var if decay is None else var - lr * decay * var
    return adam_rule.function(decayed, m, v, grad, lr, beta1, beta2, eps, nesterov=False)


class AdamWeightDecay(Locking):
    """Take one step of Adam with no correction of the moments, and a weight decay that bypasses them."""

    def __call__(
        self,
        var: Tensor,
        m: Tensor,
        v: Tensor,
        lr: TensorLike,
        beta1: TensorLike,
        beta2: TensorLike,
        epsilon: TensorLike,
        decay: TensorLike,
        gradient: Tensor,
    ) -> tuple[Tensor, ...]:
        return adamw_rule(var, m, v, gradient, lr, beta1, beta2, epsilon, decay)


class FusedCastAdamWeightDecay(Locking):
    """`AdamWeightDecay` on the gradient divided by `global_norm`."""

    def __call__(
        self, var: Tensor, m: Tensor, v: Tensor, lr: TensorLike, beta1: TensorLike, beta2: TensorLike,
        epsilon: TensorLike, decay: TensorLike, gradient: Tensor, global_norm: Any = None,
    ) -> tuple[Tensor, ...]:  # fmt: skip
        return adamw_rule(var, m, v, gradient, lr, beta1, beta2, epsilon, decay, global_norm)


def _lamb_direction(m: Array, v: Array, beta1: Array, beta2: Array, eps: Array, step: Array) -> Array:
    return m / (1 - beta1**step) / (jnp.sqrt(v / (1 - beta2**step)) + eps)


def _trust(weight_norm: Array, update_norm: Array) -> Array:
    return jnp.where((weight_norm == 0) | (update_norm == 0), 1, weight_norm / update_norm)


@UpdateRule
def lamb_rule(
    var: Array, m: Array, v: Array, grad: Array, lr: Array, beta1: Array, beta2: Array, eps: Array,
    decay: Array | None, step: Array,
) -> tuple[Array, ...]:  # fmt: skip
    m, v = moments(m, v, grad, beta1, beta2)
    update = _lamb_direction(m, v, beta1, beta2, eps, step) + (0 if decay is None else decay * var)
    trust = _trust(jnp.linalg.vector_norm(var), jnp.linalg.vector_norm(update))
    return var - lr * jnp.minimum(trust, _LARGEST_TRUST) * update, m, v


class Lamb(Primitive):
    """Take one step of Adam, rescaled to the norm of `var`, by a factor of at most 10. Steps count from 1."""

    def __call__(
        self, var: Tensor, m: Tensor, v: Tensor, lr: TensorLike, beta1: TensorLike, beta2: TensorLike,
        epsilon: TensorLike, decay: TensorLike, global_step: Any, gradient: Tensor,
    ) -> Tensor:  # fmt: skip
        return lamb_rule(var, m, v, gradient, lr, beta1, beta2, epsilon, decay, global_step)[0]


@kernel(LIKE_FIRST)
def _lamb_moments(v: Array, m: Array, grad: Array, var: Array, *scalars: Array) -> tuple[Array, ...]:
    beta1, sub1, beta2, sub2, eps, step, use_decay, decay = (x.reshape(()) for x in scalars)
    for name, array in (("m", m), ("gradient", grad), ("var", var)):
        check_shape(name, array, v.shape)
    m, v = beta1 * m + sub1 * grad, beta2 * v + sub2 * grad * grad
    return _lamb_direction(m, v, beta1, beta2, eps, step) + use_decay * decay * var, v, m


class LambApplyOptimizerAssign(Primitive):
    """The first half of `Lamb`: update the moments, and return the direction, `v` and `m`."""

    def __call__(
        self, gradient: Tensor, v: Tensor, m: Tensor, var: Tensor, beta1: TensorLike, sub1: Any, beta2: TensorLike,
        sub2: Any, epsilon: TensorLike, steps: Any, decay_flag: Any, weight_decay: TensorLike,
    ) -> tuple[Tensor, ...]:  # fmt: skip
        results = _lamb_moments(v, m, gradient, var, beta1, sub1, beta2, sub2, epsilon, steps, decay_flag, weight_decay)
        write(v, results[1])
        write(m, results[2].astype(m.dtype))
        return results


@UpdateRule
def _trusted_rule(var: Array, grad: Array, lr: Array, w_norm: Array, g_norm: Array) -> tuple[Array, ...]:
    return (var - lr * _trust(w_norm, g_norm) * grad,)


class LambApplyWeightAssign(Primitive):
    """The second half of `Lamb`: subtract `update`, scaled by the rate and the ratio of the norms."""

    def __call__(self, w_norm: Any, g_norm: Any, lr: TensorLike, update: Tensor, var: Tensor) -> Tensor:
        return _trusted_rule(var, update, lr, w_norm, g_norm)[0]
