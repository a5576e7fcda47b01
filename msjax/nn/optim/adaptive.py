"""Optimizers that divide by accumulated squares of the gradient."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from msjax import ops
from msjax.base import dtypes
from msjax.base.checks import check_bool, check_float, check_number, check_type
from msjax.base.errors import bad_value
from msjax.base.promotion import LIKE_FIRST
from msjax.core.dispatch import kernel
from msjax.core.parameter import Parameter, ParameterTuple
from msjax.core.row_gradients import is_row_sparse
from msjax.core.tensor import Tensor
from msjax.nn.layers.held_operator import held_operator, operator, replaced
from msjax.nn.optim.optimizer import CompiledOptimizer, Decay, Params, Rate, Tensors, scalar
from msjax.ops.optim import adaptive_updates as rules

__all__ = ["Adagrad", "ProximalAdagrad", "Adadelta", "RMSProp", "FTRL", "AdaFactor"]


class Adagrad(CompiledOptimizer):
    """Optimizer form of `ops.ApplyAdagrad`. The sums start at `accum`."""

    opt = held_operator(lambda self: ops.ApplyAdagrad(self.update_slots))

    def __init__(
        self, params: Params, accum: float = 0.1, learning_rate: Rate = 0.001, update_slots: bool = True,
        loss_scale: float = 1.0, weight_decay: Decay = 0.0,
    ) -> None:  # fmt: skip
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.update_slots = check_bool("update_slots", update_slots)
        self.initial_accum = check_float("accum", accum, 0)
        self.accum = self._state("accum", self.initial_accum)

    def _update(self, gradients: Tensors, rates: Tensors, decays: Any) -> None:
        for *state, grad, rate in zip(self.parameters, self.accum, gradients, rates, strict=True):
            if replaced(self, "opt"):
                operator(self, "opt")(*state, rate, grad)
            else:
                rules.adagrad_rule(*state, grad, rate, 0.0, update_slots=self.update_slots)


class ProximalAdagrad(CompiledOptimizer):
    """Optimizer form of `ops.ApplyProximalAdagrad`. The sums start at `accum`."""

    opt = held_operator(lambda self: ops.ApplyProximalAdagrad(self.use_locking))

    def __init__(
        self, params: Params, accum: float = 0.1, learning_rate: Rate = 0.001, l1: float = 0.0, l2: float = 0.0,
        use_locking: bool = False, loss_scale: float = 1.0, weight_decay: Decay = 0.0,
    ) -> None:  # fmt: skip
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.l1, self.l2 = scalar(check_float("l1", l1, 0)), scalar(check_float("l2", l2, 0))
        self.use_locking = check_bool("use_locking", use_locking)
        self.initial_accum = check_float("accum", accum, 0)
        self.accum = self._state("accum", self.initial_accum)

    def _update(self, gradients: Tensors, rates: Tensors, decays: Any) -> None:
        for *state, grad, rate in zip(self.parameters, self.accum, gradients, rates, strict=True):
            if is_row_sparse(state[0]):
                rules.proximal_adagrad_rule.lazily(*state, grad, rate, self.l1, self.l2)
            elif replaced(self, "opt"):
                operator(self, "opt")(*state, rate, self.l1, self.l2, grad)
            else:
                rules.proximal_adagrad_rule(*state, grad, rate, self.l1, self.l2)


class Adadelta(CompiledOptimizer):
    """Optimizer form of `ops.ApplyAdadelta`."""

    opt = held_operator(lambda _: ops.ApplyAdadelta())

    def __init__(
        self, params: Params, learning_rate: Rate = 1.0, rho: float = 0.9, epsilon: float = 1e-6,
        loss_scale: float = 1.0, weight_decay: Decay = 0.0,
    ) -> None:  # fmt: skip
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.rho, self.epsilon = check_float("rho", rho, 0, 1), check_float("epsilon", epsilon, 0)
        self.accum, self.accum_update = self._state("accum"), self._state("accum_update")

    def _update(self, gradients: Tensors, rates: Tensors, decays: Any) -> None:
        for *state, grad, rate in zip(self.parameters, self.accum, self.accum_update, gradients, rates, strict=True):
            if replaced(self, "opt"):
                operator(self, "opt")(*state, rate, self.rho, self.epsilon, grad)
            else:
                rules.adadelta_rule(*state, grad, rate, self.rho, self.epsilon)


class RMSProp(CompiledOptimizer):
    """Optimizer form of `ops.ApplyRMSProp` or `ops.ApplyCenteredRMSProp`. The mean square starts at 1."""

    opt = held_operator(lambda self: ops.ApplyCenteredRMSProp() if self.centered else ops.ApplyRMSProp())

    def __init__(
        self, params: Params, learning_rate: Rate = 0.1, decay: float = 0.9, momentum: float = 0.0,
        epsilon: float = 1e-10, use_locking: bool = False, centered: bool = False, loss_scale: float = 1.0,
        weight_decay: Decay = 0.0,
    ) -> None:  # fmt: skip
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.decay, self.momentum = check_float("decay", decay, 0), check_float("momentum", momentum, 0)
        self.epsilon = check_float("epsilon", epsilon, 0, ends="()")
        self.use_locking, self.centered = check_bool("use_locking", use_locking), check_bool("centered", centered)
        if centered:
            self.mg = self._state("mean_grad")
        self.ms, self.moment = self._state("mean_square", "ones"), self._state("moment")

    def _update(self, gradients: Tensors, rates: Tensors, decays: Any) -> None:
        rule, means = (rules.centered_rmsprop_rule, [self.mg]) if self.centered else (rules.rmsprop_rule, [])
        settings = self.decay, self.momentum, self.epsilon
        for *state, grad, rate in zip(self.parameters, *means, self.ms, self.moment, gradients, rates, strict=True):
            if replaced(self, "opt"):
                operator(self, "opt")(*state, *((grad, rate) if self.centered else (rate, grad)), *settings)
            else:
                rule(*state, grad, rate, *settings)


class FTRL(CompiledOptimizer):
    """Optimizer form of `ops.ApplyFtrl`. Its rate is one fixed number, and its weight decay spares no Parameter."""

    opt = held_operator(lambda self: ops.ApplyFtrl(self.use_locking))

    def __init__(
        self, params: Params, initial_accum: float = 0.1, learning_rate: float = 0.001, lr_power: float = -0.5,
        l1: float = 0.0, l2: float = 0.0, use_locking: bool = False, loss_scale: float = 1.0, weight_decay: Decay = 0.0,
    ) -> None:  # fmt: skip
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        if self.dynamic_lr or self.is_group_lr:
            raise bad_value("'learning_rate' must be one number for all steps and groups.")
        self.lr = check_number("learning_rate", learning_rate, 0, ends="()")
        self.l1, self.l2 = check_float("l1", l1, 0), check_float("l2", l2, 0)
        self.lr_power, self.use_locking = (
            check_float("lr_power", lr_power, high=0),
            check_bool("use_locking", use_locking),
        )
        if not self.is_group:
            self.decay_flags = (True,) * self.param_length
        self.initial_accum = check_float("initial_accum", initial_accum, 0)
        self.moments = self._state("moments", self.initial_accum)
        self.linear = self._state("linear")

    def _update(self, gradients: Tensors, rates: Tensors, decays: Any) -> None:
        for *state, grad, rate in zip(self.parameters, self.moments, self.linear, gradients, rates, strict=True):
            if is_row_sparse(state[0]):
                rules.ftrl_rule.lazily(*state, grad, rate, self.l1, self.l2, self.lr_power)
            elif replaced(self, "opt"):
                operator(self, "opt")(*state, grad, rate, self.l1, self.l2, self.lr_power)
            else:
                rules.ftrl_rule(*state, grad, rate, self.l1, self.l2, self.lr_power)


@kernel(LIKE_FIRST)
def _adafactor_schedule(step: Array, decay_rate: Array, *, warmup: bool) -> tuple[Array, Array]:
    """Return the relative rate, and the decay of the second moment."""
    return jnp.minimum(1e-6 * step if warmup else 0.01, 1 / jnp.sqrt(step)), 1 - step**-decay_rate


def _zeros(prefix: str, parameter: Parameter, shape: tuple[int, ...], dtype: Any = None) -> Parameter:
    return Parameter(Tensor(np.zeros(shape), dtype or parameter.dtype), f"{prefix}_{parameter.name}")


class AdaFactor(CompiledOptimizer):
    """Optimizer form of `ops.FusedAdaFactor`. With `relative_step` the rate follows from the step alone.

    The weight decay spares no Parameter. `compression` keeps the second moments of vectors in float16.
    """

    _decoupled = True

    def __init__(
        self, params: Any, learning_rate: Any = None, eps: tuple[float, float] = (1e-30, 1e-3),
        clip_threshold: float = 1.0, decay_rate: float = 0.8, beta1: float | None = 0.9, weight_decay: Any = 0.0,
        scale_parameter: bool = True, relative_step: bool = True, warmup_init: bool = False,
        compression: bool = False, loss_scale: float = 1.0,
    ) -> None:  # fmt: skip
        if (learning_rate is None) != check_bool("relative_step", relative_step):
            raise bad_value(
                f"give a 'learning_rate' or set 'relative_step', but they are {learning_rate} and {relative_step}."
            )
        if check_bool("warmup_init", warmup_init) and not relative_step:
            raise bad_value("'warmup_init' needs 'relative_step'.")
        super().__init__(0.0 if relative_step else learning_rate, params, weight_decay, loss_scale)
        if len(check_type("eps", eps, tuple, list)) != 2:
            raise bad_value(f"'eps' must be two numbers, but got {eps}.")
        self.eps = tuple(check_float("eps", value, 0) for value in eps)
        self.clip_threshold = check_float("clip_threshold", clip_threshold, 0)
        self.decay_rate, self.beta1 = (
            check_float("decay_rate", decay_rate, 0, 1),
            check_number("beta1", beta1 or 0, 0, 1),
        )
        self.relative_step, self.warmup_init = relative_step, warmup_init
        self.compression = check_bool("compression", compression)
        self.scale_parameter = check_bool("scale_parameter", scale_parameter) and not self.dynamic_lr
        if not self.is_group:
            self.decay_flags = (True,) * self.param_length
        self.fused_ada_factor = ops.FusedAdaFactor(self.scale_parameter, bool(beta1), self.exec_weight_decay)
        self.exp_avg = self._state("exp_avg") if beta1 else None
        self._make_second_moments()
        self.step = Parameter(scalar([0]), "afactor_step")

    def _make_second_moments(self) -> None:
        """As in MindSpore, the moments that a Parameter does not use are there too, with one element."""
        rows, columns, squares = [], [], []
        for p in self.parameters:
            factored, small = p.ndim > 1, dtypes.float16 if self.compression else None
            rows.append(_zeros("exp_avg_sq_row", p, p.shape[:-1] if factored else (1,)))
            columns.append(_zeros("exp_avg_sq_col", p, p.shape[:-2] + p.shape[-1:] if factored else (1,)))
            squares.append(_zeros("exp_avg_sq", p, (1,)) if factored else _zeros("exp_avg_sq", p, p.shape, small))
        self.exp_avg_sq_row, self.exp_avg_sq_col = ParameterTuple(rows), ParameterTuple(columns)
        self.exp_avg_sq = ParameterTuple(squares)

    def _update(self, gradients: Tensors, rates: Tensors, decays: Any) -> None:
        relative, beta2 = _adafactor_schedule(ops.assign_add(self.step, 1), self.decay_rate, warmup=self.warmup_init)
        means = self.exp_avg or [scalar(0)] * self.param_length
        state = (self.parameters, means, self.exp_avg_sq_row, self.exp_avg_sq_col, self.exp_avg_sq)
        for decay, rate, *operands in zip(decays, rates, gradients, *state, strict=True):
            settings = (
                self.eps,
                self.clip_threshold,
                self.beta1,
                beta2,
                0.0 if decay is None else decay / self.loss_scale,
            )
            self.fused_ada_factor(*settings, relative if self.relative_step else rate, *operands)
