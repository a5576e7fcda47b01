"""Adam and AdamW as PyTorch defines them."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import Array

from msjax.core.dispatch import kernel
from msjax.core.parameter import Parameter, ParameterTuple
from msjax.core.tensor import Tensor
from msjax.mint.optim.optimizer import NO_STATE, CompiledOptimizer, Share, grown
from msjax.ops.optim.adam_updates import adamw_rule, amsgrad_rule
from msjax.ops.optim.update_rule import UpdateRule

__all__ = ["Adam", "AdamW", "FusedAdamW"]


@kernel()
def _corrected(
    step: Array, lr: Array, beta1: Array, beta2: Array, eps: Array, decay: Array, *, corrects_eps: bool
) -> tuple[Array, Array, Array]:
    """Return the rate, epsilon and decay with which the rules, which correct no bias, take the corrected step."""
    step = step.reshape(()).astype(lr.dtype)
    root = jnp.sqrt(1 - beta2**step)
    gain = root / (1 - beta1**step)
    return lr * gain, eps * root if corrects_eps else eps, decay / gain


@UpdateRule
def _decayed_amsgrad_rule(
    var: Array, m: Array, v: Array, vhat: Array, grad: Array, lr: Array, beta1: Array, beta2: Array, eps: Array,
    decay: Array | None,
) -> tuple[Array, ...]:  # fmt: skip
    decayed = var if decay is None else var - lr * decay * var
    return amsgrad_rule.function(decayed, m, v, vhat, grad, lr, beta1, beta2, eps)


class Adam(CompiledOptimizer):
    """Adam with both moments corrected for their bias. `amsgrad` divides by the largest second moment so far."""

    exp_avg = exp_avg_sq = max_exp_avg_sq = NO_STATE
    _first_step: Any = (0.0,)  # what `state_step` starts as
    _corrects_eps = True
    _always_keeps_maximum = False

    def __init__(
        self, params: Any, lr: Any = 1e-3, betas: tuple[float, float] = (0.9, 0.999), eps: float = 1e-8,
        weight_decay: float = 0.0, amsgrad: bool = False, *, maximize: bool = False,
    ) -> None:  # fmt: skip
        defaults = {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay, "amsgrad": amsgrad}
        super().__init__(params, defaults | {"maximize": maximize})
        self.state_step = Parameter(Tensor(self._first_step), "state_step")

    def _add_state(self, params: ParameterTuple) -> None:
        self.exp_avg = grown(self.exp_avg, params.clone("exp_avg", "zeros"))
        self.exp_avg_sq = grown(self.exp_avg_sq, params.clone("exp_avg_sq", "zeros"))
        if self._always_keeps_maximum or any(group["amsgrad"] for group in self.param_groups):
            lacking = ParameterTuple(self.parameters[len(self.max_exp_avg_sq) :])
            self.max_exp_avg_sq = grown(self.max_exp_avg_sq, lacking.clone("max_exp_avg_sq", "zeros"))

    def _advance(self) -> Tensor:
        return self.state_step.set_data(self.state_step + 1) - Tensor(self._first_step)

    def _update(self, share: Share, step: Tensor) -> None:
        group = share.group
        beta1, beta2, *others = group.operands("betas", "eps", "weight_decay")
        lr, eps, decay = _corrected(step, share.lr, beta1, beta2, *others, corrects_eps=self._corrects_eps)
        settings = lr, beta1, beta2, eps, decay if self._decoupled and group.is_on("weight_decay") else None
        if group.is_on("amsgrad"):
            for row in share.rows(self.exp_avg, self.exp_avg_sq, self.max_exp_avg_sq):
                _decayed_amsgrad_rule(*row, *settings)
        else:
            for row in share.rows(self.exp_avg, self.exp_avg_sq):
                adamw_rule(*row, *settings)


class AdamW(Adam):
    """`Adam` whose weight decay shrinks the Parameters directly, and stays out of the moments."""

    _decoupled = True
    _first_step: Any = (-1.0,)

    def __init__(
        self, params: Any, lr: Any = 1e-3, betas: tuple[float, float] = (0.9, 0.999), eps: float = 1e-8,
        weight_decay: float = 1e-2, amsgrad: bool = False, *, maximize: bool = False,
    ) -> None:  # fmt: skip
        super().__init__(params, lr, betas, eps, weight_decay, amsgrad, maximize=maximize)


FusedAdamW = AdamW
