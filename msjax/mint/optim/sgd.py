"""Gradient descent with momentum as PyTorch defines it."""

from __future__ import annotations

from typing import Any

from jax import Array

from msjax.base.errors import bad_value
from msjax.core.parameter import ParameterTuple
from msjax.core.tensor import Tensor
from msjax.mint.optim.optimizer import NO_STATE, CompiledOptimizer, CountingOptimizer, Share, grown
from msjax.ops.optim.momentum_updates import sgd_rule
from msjax.ops.optim.update_rule import UpdateRule

__all__ = ["SGD"]


@UpdateRule
def _counted_sgd_rule(
    var: Array, accum: Array, grad: Array, step: Array, lr: Array, momentum: Array, dampening: Array, *, nesterov: bool
) -> tuple[Array, ...]:
    return sgd_rule.function(var, accum, step == 1, grad, lr, momentum, dampening, nesterov=nesterov)[:2]


class SGDArguments(CompiledOptimizer):
    """What this SGD and that of `experimental.optim` both take. They differ in the state that they keep."""

    def __init__(
        self, params: Any, lr: Any, momentum: float = 0, dampening: float = 0, weight_decay: float = 0,
        nesterov: bool = False, *, maximize: bool = False,
    ) -> None:  # fmt: skip
        defaults = {"lr": lr, "momentum": momentum, "dampening": dampening, "weight_decay": weight_decay}
        super().__init__(params, defaults | {"nesterov": nesterov, "maximize": maximize})

    def _check(self, settings: dict[str, Any]) -> None:
        super()._check(settings)
        momentum, dampening = settings["momentum"], settings["dampening"]
        if settings["nesterov"] and (not momentum or dampening):
            raise bad_value(
                f"'nesterov' needs momentum above 0 and no dampening, but they are {momentum} and {dampening}."
            )


class SGD(SGDArguments, CountingOptimizer):
    """Step along a running sum of gradients, which the first step starts without `dampening`."""

    momentum_buf = NO_STATE

    def _add_state(self, params: ParameterTuple) -> None:
        self.momentum_buf = grown(self.momentum_buf, params.clone("momentum_buf", "zeros"))

    def _update(self, share: Share, step: Tensor) -> None:
        settings = step, share.lr, *share.group.operands("momentum", "dampening")
        for row in share.rows(self.momentum_buf):
            _counted_sgd_rule(*row, *settings, nesterov=share.group.is_on("nesterov"))
