"""Optimizers that follow the gradient or its momentum."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array

from msjax import ops
from msjax.base import versions
from msjax.base.checks import check_bool, check_float, check_number, check_type
from msjax.base.errors import bad_value
from msjax.base.promotion import LIKE_FIRST
from msjax.core.dispatch import kernel
from msjax.core.parameter import Parameter, ParameterTuple
from msjax.core.state import watch, write
from msjax.nn.layers.held_operator import held_operator, operator, replaced
from msjax.nn.optim.optimizer import CompiledOptimizer, Decay, Optimizer, Params, Rate, Tensors, scalar
from msjax.ops.optim.momentum_updates import lars_gradient, momentum_rule, sgd_rule
from msjax.ops.optim.update_rule import UpdateRule
from msjax.transforms.jit import jit

__all__ = ["Momentum", "SGD", "ASGD", "Rprop", "LARS"]


class Momentum(CompiledOptimizer):
    """Optimizer form of `ops.ApplyMomentum`: `v = momentum * v + gradient`, then `weight -= learning_rate * v`.

    It is called as `Adam` is, and `params`, `learning_rate`, `weight_decay` and `loss_scale` mean what they do there.

    Args:
        momentum: A float that is not negative, typically 0.9.
        use_nesterov: Whether to step along `gradient + momentum * v`.

    >>> weight = ms.Parameter(Tensor([4.0]), name="weight")
    >>> optimizer = nn.Momentum([weight], learning_rate=1.0, momentum=0.5)
    >>> for _ in range(2):
    ...     _ = optimizer((Tensor([1.0]),))
    >>> weight.tolist()
    [1.5]
    """

    opt = held_operator(lambda self: ops.ApplyMomentum(self.use_nesterov))

    def __init__(
        self, params: Params, learning_rate: Rate, momentum: float,
        weight_decay: Decay = 0.0, loss_scale: float = 1.0, use_nesterov: bool = False,
    ) -> None:  # fmt: skip
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.momentum = Parameter(scalar(check_float("momentum", momentum, 0)), "momentum")
        self.use_nesterov = check_bool("use_nesterov", use_nesterov)
        self.params = self.parameters
        self.moments = self._state("moments")

    def _update(self, gradients: Tensors, rates: Tensors, decays: Any) -> None:
        for *state, grad, rate in zip(self.parameters, self.moments, gradients, rates, strict=True):
            if replaced(self, "opt"):
                operator(self, "opt")(*state, rate, grad, self.momentum)
            else:
                momentum_rule(*state, grad, rate, self.momentum, nesterov=self.use_nesterov)


class SGD(CompiledOptimizer):
    """Optimizer form of `ops.SGD`. Before 2.2 the weight decay spares no Parameter.

    It is called as `Adam` is, and `params`, `learning_rate`, `weight_decay` and `loss_scale` mean what they do there.

    Args:
        momentum: With 0 it steps along the gradient, and otherwise along
            `v = momentum * v + (1 - dampening) * gradient`.
        dampening: A number that is not negative. The first step ignores it.
        nesterov: Whether to step along `gradient + momentum * v`. It needs momentum, and no dampening.

    >>> weight = ms.Parameter(Tensor([1.0, 2.0]), name="weight")
    >>> _ = nn.SGD([weight], learning_rate=0.5)((Tensor([1.0, -1.0]),))
    >>> weight.tolist()
    [0.5, 2.5]
    """

    def __init__(
        self, params: Params, learning_rate: Rate = 0.1, momentum: float = 0.0, dampening: float = 0.0,
        weight_decay: Decay = 0.0, nesterov: bool = False, loss_scale: float = 1.0,
    ) -> None:  # fmt: skip
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.momentum = Parameter(scalar(check_number("momentum", momentum, 0)), "momentum")
        self.dampening, self.nesterov = float(check_number("dampening", dampening, 0)), check_bool("nesterov", nesterov)
        if nesterov and (dampening or not momentum):
            raise bad_value(f"'nesterov' needs momentum and no dampening, but they are {momentum} and {dampening}.")
        if versions.before("sgd_decay") and not self.is_group:
            self.decay_flags = (True,) * self.param_length
        self.accum, self.stat = self._state("accum"), self._state("stat", "ones")

    @held_operator
    def opt(self) -> tuple[ops.SGD, ...]:
        """An operator for each Parameter, which applies its weight decay."""
        decays = (0.0 if decay is None else float(decay) / self.loss_scale for decay in self._decays())
        return tuple(ops.SGD(self.dampening, decay, self.nesterov) for decay in decays)

    @property
    def _decoupled(self) -> bool:  # type: ignore[override]
        return replaced(self, "opt")

    def _update(self, gradients: Tensors, rates: Tensors, decays: Any) -> None:
        rows = zip(self.parameters, self.accum, self.stat, gradients, rates, strict=True)
        for i, (weight, accum, stat, grad, rate) in enumerate(rows):
            if replaced(self, "opt"):
                update = self.opt[i] if isinstance(self.opt, (tuple, list)) else self.opt
                update(weight, grad, rate, accum, self.momentum, stat)
            else:
                sgd_rule(weight, accum, stat, grad, rate, self.momentum, self.dampening, nesterov=self.nesterov)


@kernel(LIKE_FIRST)
def _asgd_schedule(
    eta: Array, lr: Array, step: Array, lambd: Array, alpha: Array, t0: Array
) -> tuple[Array, Array, Array]:
    """Return this step's rate, and the rate and the averaging weight for the next."""
    step = step.reshape(())
    return jnp.where(step == 1, lr, eta), lr / (1 + lambd * lr * step) ** alpha, 1 / jnp.maximum(1, step - t0)


@UpdateRule
def _asgd_rule(var: Array, average: Array, grad: Array, eta: Array, mu: Array, lambd: Array) -> tuple[Array, ...]:
    var = var * (1 - lambd * eta) - eta * grad
    return var, (1 - mu) * average + mu * var


class ASGD(CompiledOptimizer):
    """Gradient descent with a falling rate, which keeps in `ax` the mean of the Parameters from step `t0` on."""

    def __init__(
        self, params: Params, learning_rate: Rate = 0.1, lambd: float = 1e-4, alpha: float = 0.75, t0: float = 1e6,
        weight_decay: Decay = 0.0,
    ) -> None:  # fmt: skip
        super().__init__(learning_rate, params, weight_decay)
        self.lambd, self.alpha = check_float("lambd", lambd), check_float("alpha", alpha)
        self.t0 = check_float("t0", t0)
        self.mu = ParameterTuple(Parameter(scalar(1), f"mu_{p.name}") for p in self.parameters)
        self.eta = ParameterTuple(Parameter(scalar(0), f"eta_{p.name}") for p in self.parameters)
        self.ax = self._state("ax_")

    def _update(self, gradients: Tensors, rates: Tensors, decays: Any) -> None:
        for *operands, lr, eta, mu in zip(self.parameters, self.ax, gradients, rates, self.eta, self.mu, strict=True):
            now, next_eta, next_mu = _asgd_schedule(eta, lr, self.global_step, self.lambd, self.alpha, self.t0)
            _asgd_rule(*operands, now, mu, self.lambd)
            write(eta, next_eta)
            write(mu, next_mu)


@UpdateRule
def _rprop_rule(
    var: Array, previous: Array, size: Array, grad: Array, lr: Array, step: Array,
    shrink: Array, grow: Array, smallest: Array, largest: Array,
) -> tuple[Array, ...]:  # fmt: skip
    agreement = jnp.sign(grad) * jnp.sign(previous)
    factor = jnp.where(agreement > 0, grow, jnp.where(agreement < 0, shrink, 1))
    size = jnp.clip(jnp.where(step == 1, lr, size) * factor, smallest, largest)
    grad = jnp.where(agreement < 0, 0, grad)
    return var - jnp.sign(grad) * size, grad, size


def _pair(name: str, value: Any) -> tuple[float, float]:
    if len(check_type(name, value, tuple)) != 2:
        raise bad_value(f"'{name}' must be two numbers, but got {value}.")
    return check_number(name, value[0]), check_number(name, value[1], value[0])


class Rprop(CompiledOptimizer):
    """Step against the gradient's sign. Each element's step grows while that sign holds, and shrinks when it turns."""

    def __init__(
        self, params: Params, learning_rate: Rate = 0.1, etas: tuple[float, float] = (0.5, 1.2),
        step_sizes: tuple[float, float] = (1e-6, 50.0), weight_decay: Decay = 0.0,
    ) -> None:  # fmt: skip
        super().__init__(learning_rate, params, weight_decay)
        self.etas, self.step_sizes = etas, step_sizes
        self.etaminus, self.etaplus = _pair("etas", etas)
        if not 0 < self.etaminus < 1 < self.etaplus:
            raise bad_value(f"'etas' must be a factor in (0, 1) and one above 1, but got {etas}.")
        self.step_size_min, self.step_size_max = _pair("step_sizes", step_sizes)
        self.prev, self.step_size = self._state("prev"), self._state("step_size")

    def _update(self, gradients: Tensors, rates: Tensors, decays: Any) -> None:
        settings = (self.etaminus, self.etaplus, self.step_size_min, self.step_size_max)
        for operands in zip(self.parameters, self.prev, self.step_size, gradients, rates, strict=True):
            _rprop_rule(*operands, self.global_step, *settings)


def _not_bias_or_layer_norm(parameter: Parameter) -> bool:
    return "LayerNorm" not in parameter.name and "bias" not in parameter.name


class LARS(Optimizer):
    """Wrap an optimizer, and give it the gradients of `ops.LARSUpdate` for the Parameters that `lars_filter` picks.

    The weight decay and the loss scale move here from that optimizer, so the other Parameters are not decayed.
    """

    def __init__(
        self, optimizer: Optimizer, epsilon: float = 1e-5, coefficient: float = 0.001, use_clip: bool = False,
        lars_filter: Callable[[Parameter], bool] = _not_bias_or_layer_norm,
    ) -> None:  # fmt: skip
        super().__init__(0.0, check_type("optimizer", optimizer, Optimizer).parameters, 0.0, optimizer.loss_scale)
        self.epsilon, self.coefficient = check_float("epsilon", epsilon), check_float("coefficient", coefficient)
        self.use_clip = check_bool("use_clip", use_clip)
        self.lars_flag = tuple(map(lars_filter, self.parameters))
        self.is_group, self.weight_decay = optimizer.is_group, optimizer.weight_decay
        self.decay_flags, self.exec_weight_decay = optimizer.decay_flags, optimizer.exec_weight_decay
        optimizer.exec_weight_decay = optimizer.need_scale = False
        self.opt, self.global_step = optimizer, optimizer.global_step
        self.learning_rate.name = "fake_lr"  # MindSpore's name for a rate that is never used

    @jit
    def construct(self, gradients: Tensors) -> Any:
        watch(self)
        rates = (
            self._for_each(self.opt._rates(), self.opt.is_group_lr) if self.use_clip else self._for_each(None, False)
        )
        decays = [0.0 if decay is None else decay / self.loss_scale for decay in self._decays()]
        rows = zip(self.lars_flag, self.scale_grad(gradients), self.parameters, decays, rates, strict=True)
        return self.opt(
            tuple(
                lars_gradient(grad, *rest, self.epsilon, self.coefficient) if flag else grad
                for flag, grad, *rest in rows
            )
        )
