"""Adam and its relatives."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from msjax.base.wide_types import widest_float
from msjax.core.dispatch import kernel
from msjax.core.parameter import Parameter, ParameterTuple
from msjax.core.tensor import Tensor
from msjax.mint.optim import adam
from msjax.mint.optim.optimizer import NO_STATE, CountingOptimizer, Share, grown
from msjax.ops.optim.adam_updates import moments
from msjax.ops.optim.update_rule import UpdateRule

__all__ = ["Adam", "AdamW", "Adamax", "NAdam", "RAdam"]

Betas = tuple[float, float]


class Adam(adam.Adam):
    """`mint.optim.Adam`, but as in `nn.Adam`, `eps` joins the root of the second moment before that is corrected."""

    _first_step = np.int32(0)
    _corrects_eps = False
    _always_keeps_maximum = True


class AdamW(adam.AdamW):
    """`mint.optim.AdamW`, with the state that MindSpore's checkpoints of this class hold."""

    _first_step = np.int32(0)
    _always_keeps_maximum = True


class SpeedAdamW(adam.AdamW):
    """`mint.optim.AdamW`, with the count of steps that MindSpore's checkpoints of this class hold."""

    _first_step = (0.0,)


@UpdateRule
def _adamax_rule(
    var: Array, m: Array, peak: Array, grad: Array, step: Array, lr: Array, beta1: Array, beta2: Array, eps: Array
) -> tuple[Array, ...]:
    m, peak = beta1 * m + (1 - beta1) * grad, jnp.maximum(beta2 * peak, jnp.abs(grad) + eps)
    return var - lr / (1 - beta1**step) * m / peak, m, peak


class Adamax(CountingOptimizer):
    """Adam with a fading maximum of the gradients' sizes in place of the second moment."""

    exp_avg = exp_inf = NO_STATE

    def __init__(
        self, params: Any, lr: Any = 2e-3, betas: Betas = (0.9, 0.999), eps: float = 1e-8, weight_decay: float = 0.0,
        *, maximize: bool = False,
    ) -> None:  # fmt: skip
        super().__init__(
            params, {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay, "maximize": maximize}
        )

    def _add_state(self, params: ParameterTuple) -> None:
        self.exp_avg = grown(self.exp_avg, params.clone("exp_avg", "zeros"))
        self.exp_inf = grown(self.exp_inf, params.clone("exp_inf", "zeros"))

    def _update(self, share: Share, step: Tensor) -> None:
        for row in share.rows(self.exp_avg, self.exp_inf):
            _adamax_rule(*row, step, share.lr, *share.group.operands("betas", "eps"))


class _TwoMoments(CountingOptimizer):
    exp_avg = exp_avg_sq = NO_STATE

    def _add_state(self, params: ParameterTuple) -> None:
        self.exp_avg = grown(self.exp_avg, params.clone("exp_avg", "zeros"))
        self.exp_avg_sq = grown(self.exp_avg_sq, params.clone("exp_avg_sq", "zeros"))


@kernel()
def _nadam_shares(product: Array, step: Array, lr: Array, beta1: Array, decay: Array) -> tuple[Array, Array, Array]:
    """Return the product of the momenta so far, and the rates for the gradient and for the first moment."""
    now, ahead = (beta1 * (1 - 0.96 ** (n.astype(lr.dtype) * decay) / 2) for n in (step, step + 1))
    product = product * now
    return product, lr * (1 - now) / (1 - product), lr * ahead / (1 - product * ahead)


@UpdateRule
def _nadam_rule(
    var: Array, m: Array, v: Array, grad: Array, step: Array, grad_rate: Array, moment_rate: Array, beta1: Array,
    beta2: Array, eps: Array,
) -> tuple[Array, ...]:  # fmt: skip
    m, v = moments(m, v, grad, beta1, beta2)
    return var - (grad_rate * grad + moment_rate * m) / (jnp.sqrt(v / (1 - beta2**step)) + eps), m, v


class NAdam(_TwoMoments):
    """Adam that looks ahead along its momentum, which rises towards `betas[0]` at the pace `momentum_decay`."""

    mu_product = NO_STATE

    def __init__(
        self, params: Any, lr: Any = 2e-3, betas: Betas = (0.9, 0.999), eps: float = 1e-8, weight_decay: float = 0.0,
        momentum_decay: float = 4e-3,
    ) -> None:  # fmt: skip
        defaults = {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay}
        super().__init__(params, defaults | {"momentum_decay": momentum_decay})

    def _add_state(self, params: ParameterTuple) -> None:
        super()._add_state(params)
        self.mu_product = grown(self.mu_product, [Parameter(1.0, f"mu_product_{p.name}") for p in params])

    def _update(self, share: Share, step: Tensor) -> None:
        beta1, beta2, eps, decay = share.group.operands("betas", "eps", "momentum_decay")
        for row, product in zip(share.rows(self.exp_avg, self.exp_avg_sq), self.mu_product[share.span], strict=True):
            next_product, *rates = _nadam_shares(product, step, share.lr, beta1, decay)
            product.set_data(next_product)
            _nadam_rule(*row, step, *rates, beta1, beta2, eps)


@kernel()
def _rectified(step: Array, lr: Array, beta1: Array, beta2: Array) -> tuple[Array, Array]:
    """Return the rate, and whether the second moment is used yet. In float32 `length` would lose most of its digits."""
    step, beta1, beta2 = (x.astype(widest_float()) for x in (step, beta1, beta2))
    limit, correction = 2 / (1 - beta2) - 1, 1 - beta2**step
    length = limit - 2 * step * beta2**step / correction
    gain = jnp.sqrt(correction * (length - 4) * (length - 2) * limit / ((limit - 4) * (limit - 2) * length))
    return lr / (1 - beta1**step) * jnp.where(length > 5, gain, 1), length > 5


@UpdateRule
def _radam_rule(
    var: Array, m: Array, v: Array, grad: Array, lr: Array, adapts: Array, beta1: Array, beta2: Array, eps: Array
) -> tuple[Array, ...]:
    m, v = moments(m, v, grad, beta1, beta2)
    return var - lr * m / jnp.where(adapts > 0, jnp.sqrt(v) + eps, 1), m, v


class RAdam(_TwoMoments):
    """Adam that takes plain momentum steps at first, and then trusts the second moment as its variance falls."""

    def __init__(
        self, params: Any, lr: Any = 1e-3, betas: Betas = (0.9, 0.999), eps: float = 1e-8, weight_decay: float = 0.0
    ) -> None:
        super().__init__(params, {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay})

    def _update(self, share: Share, step: Tensor) -> None:
        beta1, beta2, eps = share.group.operands("betas", "eps")
        lr, adapts = _rectified(step, share.lr, beta1, beta2)
        for row in share.rows(self.exp_avg, self.exp_avg_sq):
            _radam_rule(*row, lr, adapts, beta1, beta2, eps)
