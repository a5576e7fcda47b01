"""Optimizers that divide each element's step by the size of its past gradients."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import Array

from msjax.base.checks import check_number
from msjax.core.parameter import ParameterTuple
from msjax.core.tensor import Tensor
from msjax.mint.optim.optimizer import NO_STATE, CompiledOptimizer, CountingOptimizer, Share, grown
from msjax.ops.optim.adaptive_updates import adadelta_rule, adagrad_rule
from msjax.ops.optim.update_rule import UpdateRule

__all__ = ["Adadelta", "Adagrad", "RMSprop"]


class Adadelta(CompiledOptimizer):
    """Optimizer form of `ops.ApplyAdadelta`."""

    accum = accum_update = NO_STATE

    def __init__(
        self, params: Any, lr: Any = 1.0, rho: float = 0.9, eps: float = 1e-6, weight_decay: float = 0.0, *,
        maximize: bool = False,
    ) -> None:  # fmt: skip
        super().__init__(params, {"lr": lr, "rho": rho, "eps": eps, "weight_decay": weight_decay, "maximize": maximize})

    def _check(self, settings: dict[str, Any]) -> None:
        super()._check(settings)
        check_number("rho", settings["rho"], 0, 1)

    def _add_state(self, params: ParameterTuple) -> None:
        self.accum = grown(self.accum, params.clone("accum", "zeros"))
        self.accum_update = grown(self.accum_update, params.clone("accum_update", "zeros"))

    def _update(self, share: Share, step: None) -> None:
        for row in share.rows(self.accum, self.accum_update):
            adadelta_rule(*row, share.lr, *share.group.operands("rho", "eps"))


class Adagrad(CountingOptimizer):
    """Optimizer form of `ops.ApplyAdagradV2`, with the rate divided by `1 + lr_decay * steps taken`."""

    accum = NO_STATE

    def __init__(
        self, params: Any, lr: Any = 1e-2, lr_decay: float = 0.0, weight_decay: float = 0.0,
        initial_accumulator_value: float = 0.0, eps: float = 1e-10, *, maximize: bool = False,
    ) -> None:  # fmt: skip
        defaults = {"lr": lr, "lr_decay": lr_decay, "eps": eps, "weight_decay": weight_decay, "maximize": maximize}
        super().__init__(params, defaults | {"initial_accumulator_value": initial_accumulator_value})

    def _add_state(self, params: ParameterTuple) -> None:
        first = {p: group["initial_accumulator_value"] for group in self.param_groups for p in group["params"]}
        self.accum = grown(self.accum, [ParameterTuple([p]).clone("accum", first[p])[0] for p in params])

    def _update(self, share: Share, step: Tensor) -> None:
        lr_decay, eps = share.group.operands("lr_decay", "eps")
        lr = share.lr / (1 + (step - 1) * lr_decay)
        for row in share.rows(self.accum):
            adagrad_rule(*row, lr, eps, update_slots=True)


@UpdateRule
def _rmsprop_rule(
    var: Array, mean: Array, square: Array, moment: Array, grad: Array, lr: Array, alpha: Array, eps: Array,
    momentum: Array, *, centered: bool, moving: bool,
) -> tuple[Array, ...]:  # fmt: skip
    square = alpha * square + (1 - alpha) * grad * grad
    mean = alpha * mean + (1 - alpha) * grad if centered else mean
    # Rounding can take the variance of a steady gradient below 0.
    step = grad / (jnp.sqrt(jnp.maximum(square - mean * mean, 0) if centered else square) + eps)
    moment = momentum * moment + step if moving else moment
    return var - lr * (moment if moving else step), mean, square, moment


class RMSprop(CompiledOptimizer):
    """Divide by the root of a fading mean square, or with `centered` of a variance. `eps` is outside the root."""

    mean_grad = mean_square = moment = NO_STATE

    def __init__(
        self, params: Any, lr: Any = 1e-2, alpha: float = 0.99, eps: float = 1e-8, weight_decay: float = 0.0,
        momentum: float = 0.0, centered: bool = False, maximize: bool = False,
    ) -> None:  # fmt: skip
        defaults = {"lr": lr, "momentum": momentum, "alpha": alpha, "eps": eps, "centered": centered}
        super().__init__(params, defaults | {"weight_decay": weight_decay, "maximize": maximize})

    def _add_state(self, params: ParameterTuple) -> None:
        self.mean_grad = grown(self.mean_grad, params.clone("mean_grad", "zeros"))
        self.mean_square = grown(self.mean_square, params.clone("mean_square", "zeros"))
        self.moment = grown(self.moment, params.clone("moment", "zeros"))

    def _update(self, share: Share, step: None) -> None:
        settings = share.lr, *share.group.operands("alpha", "eps", "momentum")
        for row in share.rows(self.mean_grad, self.mean_square, self.moment):
            _rmsprop_rule(*row, *settings, centered=share.group.is_on("centered"), moving=share.group.is_on("momentum"))
