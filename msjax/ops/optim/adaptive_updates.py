"""Optimizer updates that divide by accumulated squares of the gradient. Each writes its state in place."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import Array

from msjax.base import versions
from msjax.base.checks import check_bool, check_float, check_shape, check_type
from msjax.base.errors import bad_value
from msjax.base.promotion import widened
from msjax.core.aliases import TensorLike
from msjax.core.dispatch import kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.state import write
from msjax.core.tensor import Tensor
from msjax.ops.optim.momentum_updates import proximal_rule
from msjax.ops.optim.update_rule import Locking, UpdateRule

__all__ = [
    "ApplyAdagrad", "ApplyAdagradV2", "SparseApplyAdagrad", "SparseApplyAdagradV2", "ApplyAdagradDA",
    "ApplyProximalAdagrad", "SparseApplyProximalAdagrad", "FusedSparseProximalAdagrad",
    "ApplyAdadelta", "SparseApplyAdadelta", "ApplyRMSProp", "ApplyCenteredRMSProp", "SparseApplyRMSProp",
    "ApplyFtrl", "SparseApplyFtrl", "SparseApplyFtrlV2", "FusedSparseFtrl",
    "FusedAdaFactor", "FusedAdaFactorWithGlobalNorm",
]  # fmt: skip

Tensors = tuple[Tensor, ...]
Arrays = tuple[Array, ...]


def _over(grad: Array, scale: Array) -> Array:
    """Divide, but leave a gradient of 0 as it is: an accumulator that starts at 0 would make it NaN."""
    return grad / jnp.where(grad == 0, 1, scale)


@UpdateRule
def adagrad_rule(var: Array, accum: Array, grad: Array, lr: Array, eps: Array, *, update_slots: bool) -> Arrays:
    accum = accum + grad * grad if update_slots else accum
    return var - lr * _over(grad, jnp.sqrt(accum) + eps), accum


class ApplyAdagrad(Primitive):
    """Divide the step by the root of the sum of squared gradients, which grows only with `update_slots`."""

    epsilon = 0.0

    @prim_attr_register
    def __init__(self, update_slots: bool = True) -> None:
        self.update_slots = check_bool("update_slots", update_slots)

    def __call__(self, var: Tensor, accum: Tensor, lr: TensorLike, grad: Tensor) -> Tensors:
        return adagrad_rule(var, accum, grad, lr, self.epsilon, update_slots=self.update_slots)


class ApplyAdagradV2(ApplyAdagrad):
    """`ApplyAdagrad` with `epsilon` added to the root."""

    @prim_attr_register
    def __init__(self, epsilon: float, update_slots: bool = True) -> None:
        self.epsilon, self.update_slots = check_float("epsilon", epsilon), check_bool("update_slots", update_slots)


class SparseApplyAdagrad(Primitive):
    """`ApplyAdagrad` on the rows at `indices`."""

    epsilon = 0.0

    @prim_attr_register
    def __init__(self, lr: float, update_slots: bool = True, use_locking: bool = False) -> None:
        self.lr, self.update_slots = check_float("lr", lr), check_bool("update_slots", update_slots)
        self.use_locking = check_bool("use_locking", use_locking)

    def __call__(self, var: Tensor, accum: Tensor, grad: Tensor, indices: Tensor) -> Tensors:
        return adagrad_rule.on_rows(indices, var, accum, grad, self.lr, self.epsilon, update_slots=self.update_slots)


class SparseApplyAdagradV2(SparseApplyAdagrad):
    """`ApplyAdagradV2` on the rows at `indices`."""

    @prim_attr_register
    def __init__(self, lr: float, epsilon: float, use_locking: bool = False, update_slots: bool = True) -> None:
        super().__init__(lr, update_slots, use_locking)
        self.epsilon = check_float("epsilon", epsilon)


@UpdateRule
def _dual_averaging_rule(
    var: Array, total: Array, squares: Array, grad: Array, lr: Array, l1: Array, l2: Array, step: Array
) -> Arrays:
    total, squares = total + grad, squares + grad * grad
    shrunk = jnp.sign(total) * jnp.maximum(jnp.abs(total) - jnp.maximum(l1, 0) * step, 0)
    return -lr * _over(shrunk, l2 * step * lr + jnp.sqrt(squares)), total, squares


class ApplyAdagradDA(Locking):
    """Set `var` from the sums of all gradients and their squares. It returns `var`, or before 2.3 all three."""

    def __call__(
        self, var: Tensor, gradient_accumulator: Tensor, gradient_squared_accumulator: Tensor,
        grad: Tensor, lr: TensorLike, l1: TensorLike, l2: TensorLike, global_step: Any,
    ) -> Any:  # fmt: skip
        state = _dual_averaging_rule(
            var, gradient_accumulator, gradient_squared_accumulator, grad, lr, l1, l2, global_step
        )
        return state if versions.before("adagrad_da") else state[0]


@UpdateRule
def proximal_adagrad_rule(var: Array, accum: Array, grad: Array, lr: Array, l1: Array, l2: Array) -> Arrays:
    accum = accum + grad * grad
    return *proximal_rule.function(var, grad, lr / jnp.sqrt(jnp.where(accum == 0, jnp.inf, accum)), l1, l2), accum


class ApplyProximalAdagrad(Locking):
    """`ApplyProximalGradientDescent` with Adagrad's rate for each element."""

    def __call__(
        self, var: Tensor, accum: Tensor, lr: TensorLike, l1: TensorLike, l2: TensorLike, grad: Tensor
    ) -> Tensors:
        return proximal_adagrad_rule(var, accum, grad, lr, l1, l2)


class SparseApplyProximalAdagrad(Locking):
    """`ApplyProximalAdagrad` on the rows at `indices`."""

    def __call__(
        self, var: Tensor, accum: Tensor, lr: TensorLike, l1: TensorLike, l2: TensorLike, grad: Tensor, indices: Tensor
    ) -> Tensors:
        return proximal_adagrad_rule.on_rows(indices, var, accum, grad, lr, l1, l2)


FusedSparseProximalAdagrad = SparseApplyProximalAdagrad


@UpdateRule
def adadelta_rule(var: Array, accum: Array, steps: Array, grad: Array, lr: Array, rho: Array, eps: Array) -> Arrays:
    accum = rho * accum + (1 - rho) * grad * grad
    update = jnp.sqrt(steps + eps) * grad / jnp.sqrt(accum + eps)
    return var - lr * update, accum, rho * steps + (1 - rho) * update * update


class ApplyAdadelta(Primitive):
    """Scale the gradient by the ratio of the running sizes of steps and of gradients."""

    def __call__(
        self,
        var: Tensor,
        accum: Tensor,
        accum_update: Tensor,
        lr: TensorLike,
        rho: TensorLike,
        epsilon: TensorLike,
        grad: Tensor,
    ) -> Tensors:
        return adadelta_rule(var, accum, accum_update, grad, lr, rho, epsilon)


class SparseApplyAdadelta(Primitive):
    """`ApplyAdadelta` on the rows at `indices`."""

    @prim_attr_register
    def __init__(self, epsilon: float, use_locking: bool = False) -> None:
        self.epsilon, self.use_locking = check_float("epsilon", epsilon, 0), check_bool("use_locking", use_locking)

    def __call__(
        self,
        var: Tensor,
        accum: Tensor,
        accum_update: Tensor,
        lr: TensorLike,
        rho: TensorLike,
        grad: Tensor,
        indices: Tensor,
    ) -> Tensors:
        return adadelta_rule.on_rows(indices, var, accum, accum_update, grad, lr, rho, self.epsilon)


@UpdateRule
def rmsprop_rule(
    var: Array, square: Array, moment: Array, grad: Array, lr: Array, decay: Array, momentum: Array, eps: Array
) -> Arrays:
    square = decay * square + (1 - decay) * grad * grad
    moment = momentum * moment + lr * grad / jnp.sqrt(square + eps)
    return var - moment, square, moment


@UpdateRule
def centered_rmsprop_rule(
    var: Array,
    mean: Array,
    square: Array,
    moment: Array,
    grad: Array,
    lr: Array,
    decay: Array,
    momentum: Array,
    eps: Array,
) -> Arrays:
    mean = decay * mean + (1 - decay) * grad
    square = decay * square + (1 - decay) * grad * grad
    variance = square - mean * mean + eps
    # Rounding can leave a steady gradient with no variance. As in MindSpore, such an element waits.
    stepped = momentum * moment + lr * grad / jnp.sqrt(variance)
    return jnp.where(variance <= 0, var, var - stepped), mean, square, jnp.where(variance <= 0, moment, stepped)


class ApplyRMSProp(Locking):
    """Divide the step by the root of a running mean square, with `epsilon` inside the root."""

    def __call__(
        self, var: Tensor, mean_square: Tensor, moment: Tensor, learning_rate: TensorLike, grad: Tensor,
        decay: TensorLike, momentum: TensorLike, epsilon: TensorLike,
    ) -> Tensor:  # fmt: skip
        return rmsprop_rule(var, mean_square, moment, grad, learning_rate, decay, momentum, epsilon)[0]


class ApplyCenteredRMSProp(Locking):
    """`ApplyRMSProp` with the running variance in place of the mean square."""

    def __call__(
        self, var: Tensor, mean_gradient: Tensor, mean_square: Tensor, moment: Tensor, grad: Tensor,
        learning_rate: TensorLike, decay: TensorLike, momentum: TensorLike, epsilon: TensorLike,
    ) -> Tensor:  # fmt: skip
        state = (var, mean_gradient, mean_square, moment)
        return centered_rmsprop_rule(*state, grad, learning_rate, decay, momentum, epsilon)[0]


class SparseApplyRMSProp(Primitive):
    """`ApplyRMSProp` on the rows at `indices`."""

    @prim_attr_register
    def __init__(self, rho: float, momentum: float, epsilon: float, use_locking: bool = False) -> None:
        self.rho, self.momentum = check_float("rho", rho, 0, 1), check_float("momentum", momentum, 0)
        self.epsilon = check_float("epsilon", epsilon, 0, ends="()")
        self.use_locking = check_bool("use_locking", use_locking)

    def __call__(self, var: Tensor, ms: Tensor, mom: Tensor, lr: TensorLike, grad: Tensor, indices: Tensor) -> Tensors:
        return rmsprop_rule.on_rows(indices, var, ms, mom, grad, lr, self.rho, self.momentum, self.epsilon)


@UpdateRule
def ftrl_rule(
    var: Array, accum: Array, linear: Array, grad: Array, lr: Array, l1: Array, l2: Array, lr_power: Array,
    shrinkage: Array | None = None,
) -> Arrays:  # fmt: skip
    grown = accum + grad * grad
    scale = grown**-lr_power
    pull = grad if shrinkage is None else grad + 2 * shrinkage * var
    linear = linear + pull - (scale - accum**-lr_power) / lr * var
    return jnp.where(jnp.abs(linear) <= l1, 0, (jnp.sign(linear) * l1 - linear) / (scale / lr + 2 * l2)), grown, linear


class ApplyFtrl(Locking):
    """Take one step of follow-the-regularized-leader."""

    def __call__(
        self, var: Tensor, accum: Tensor, linear: Tensor, grad: Tensor,
        lr: TensorLike = 0.001, l1: TensorLike = 0.0, l2: TensorLike = 0.0, lr_power: Any = -0.5,
    ) -> Tensor:  # fmt: skip
        return ftrl_rule(var, accum, linear, grad, lr, l1, l2, lr_power)[0]


class SparseApplyFtrl(Primitive):
    """`ApplyFtrl` on the rows at `indices`."""

    l2_shrinkage: float | None = None

    @prim_attr_register
    def __init__(self, lr: float, l1: float, l2: float, lr_power: float, use_locking: bool = False) -> None:
        self.lr, self.lr_power = check_float("lr", lr, 0, ends="()"), check_float("lr_power", lr_power, high=0)
        self.l1, self.l2 = check_float("l1", l1, 0), check_float("l2", l2, 0)
        self.use_locking = check_bool("use_locking", use_locking)

    def __call__(self, var: Tensor, accum: Tensor, linear: Tensor, grad: Tensor, indices: Tensor) -> Tensors:
        scalars = (self.lr, self.l1, self.l2, self.lr_power, self.l2_shrinkage)
        return ftrl_rule.on_rows(indices, var, accum, linear, grad, *scalars)


FusedSparseFtrl = SparseApplyFtrl


class SparseApplyFtrlV2(SparseApplyFtrl):
    """`SparseApplyFtrl` with a second L2 penalty, which joins the gradient."""

    @prim_attr_register
    def __init__(
        self, lr: float, l1: float, l2: float, l2_shrinkage: float, lr_power: float, use_locking: bool = False
    ) -> None:
        super().__init__(lr, l1, l2, lr_power, use_locking)
        self.l2_shrinkage = check_float("l2_shrinkage", l2_shrinkage)


def _rms(x: Array) -> Array:
    return jnp.sqrt(jnp.mean(x * x))


@kernel(raw="operands")
def _adafactor(*operands: Array, scaled: bool, first_moment: bool, decayed: bool) -> Arrays:
    dtype = widened(operands[0].dtype)
    var, mean, rows, columns, squares, grad, *scalars = (jnp.asarray(x, dtype) for x in operands)
    tiny, least_scale, clip, beta1, beta2, decay, lr, norm = (x.reshape(()) for x in scalars)
    check_shape("gradient", grad, var.shape)
    grad = grad / norm
    lr = lr * jnp.maximum(least_scale, _rms(var)) if scaled else lr
    square = grad * grad + tiny
    if var.ndim >= 2:
        check_shape("exp_avg_sq_row", rows, var.shape[:-1])
        check_shape("exp_avg_sq_col", columns, var.shape[:-2] + var.shape[-1:])
        rows = beta2 * rows + (1 - beta2) * square.mean(-1)
        columns = beta2 * columns + (1 - beta2) * square.mean(-2)
        update = grad / jnp.sqrt(rows / rows.mean(-1, keepdims=True))[..., None] / jnp.sqrt(columns)[..., None, :]
    else:
        check_shape("exp_avg_sq", squares, var.shape)
        squares = beta2 * squares + (1 - beta2) * square
        update = grad / jnp.sqrt(squares)
    update = lr * update / jnp.maximum(_rms(update) / clip, 1)
    if first_moment:
        check_shape("exp_avg", mean, var.shape)
        update = mean = beta1 * mean + (1 - beta1) * update
    var = (var * (1 - decay * lr) if decayed else var) - update
    return tuple(new.astype(old.dtype) for new, old in zip((var, mean, rows, columns, squares), operands, strict=False))


class FusedAdaFactor(Primitive):
    """Take one step of Adafactor, which keeps a matrix's second moment as the means of its rows and columns.

    `epsilon` is a pair: what is added to each square, and the least scale of a Parameter.
    """

    @prim_attr_register
    def __init__(
        self, enable_scale_parameter: bool = False, enable_first_moment: bool = False, enable_weight_decay: bool = False
    ) -> None:
        self.enable_scale_parameter = check_bool("enable_scale_parameter", enable_scale_parameter)
        self.enable_first_moment = check_bool("enable_first_moment", enable_first_moment)
        self.enable_weight_decay = check_bool("enable_weight_decay", enable_weight_decay)

    def __call__(
        self, epsilon: Any, clip_threshold: Any, beta1: Any, beta2: Any, weight_decay: Any, learning_rate: Any,
        gradient: Tensor, param: Tensor, exp_avg: Tensor, exp_avg_sq_row: Tensor, exp_avg_sq_col: Tensor,
        exp_avg_sq: Tensor, global_norm: Any = 1.0,
    ) -> Tensor:  # fmt: skip
        if len(epsilon) != 2:
            raise bad_value(f"'epsilon' must be two numbers, but got {epsilon}.")
        state = [check_type("param", x, Tensor) for x in (param, exp_avg, exp_avg_sq_row, exp_avg_sq_col, exp_avg_sq)]
        results = _adafactor(
            *state, gradient, *epsilon, clip_threshold, beta1, beta2, weight_decay, learning_rate, global_norm,
            scaled=self.enable_scale_parameter, first_moment=self.enable_first_moment, decayed=self.enable_weight_decay,
        )  # fmt: skip
        for target, result in zip(state, results, strict=True):
            write(target, result)
        return results[0]


class FusedAdaFactorWithGlobalNorm(FusedAdaFactor):
    """`FusedAdaFactor` on the gradient divided by its last input, `global_norm`."""
