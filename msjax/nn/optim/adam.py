"""Adam and the optimizers that keep its two moments."""

from __future__ import annotations

from typing import Any

from msjax import ops
from msjax.base import versions
from msjax.base.checks import check_bool, check_float
from msjax.base.errors import bad_value, named
from msjax.core.parameter import Parameter
from msjax.core.row_gradients import is_row_sparse
from msjax.core.tensor import Tensor
from msjax.nn.layers.held_operator import held_operator, operator, replaced
from msjax.nn.optim.optimizer import CompiledOptimizer, Decay, Params, Rate, Tensors, scalar
from msjax.ops.optim.adam_updates import adam_rule, adamax_rule, adamw_rule, amsgrad_rule, corrected_rate, lamb_rule

__all__ = ["Adam", "LazyAdam", "AdamOffload", "AdaMax", "AdamWeightDecay", "Lamb"]


def _constants(beta1: float, beta2: float, eps: float) -> tuple[Tensor, Tensor, Tensor]:
    return (
        scalar(check_float("beta1", beta1, 0, 1, "()")),
        scalar(check_float("beta2", beta2, 0, 1, "()")),
        scalar(check_float("eps", eps, 0, ends="()")),
    )


class Adam(CompiledOptimizer):
    """Optimizer form of `ops.Adam`: each step is a running mean of the gradient over the root of one of its square.

    Call it with a gradient for each of `parameters`, in their order and shapes. It updates them in place.

    Args:
        params: A list of Parameters, or of groups: dicts with "params", and optionally their own "lr" and
            "weight_decay".
        learning_rate: A number, a list or vector with a rate for each step, or a schedule: a Cell that takes the step.
        beta1: The weight of the old mean of the gradient, between 0 and 1.
        beta2: The weight of the old mean of its square, between 0 and 1.
        eps: Added to the root, before the correction of its bias.
        use_locking: It has no effect.
        use_nesterov: Whether the mean of the gradient looks one step ahead.
        weight_decay: This times the Parameter is added to its gradient; `AdamWeightDecay` keeps the two apart. It is a
            number or a schedule. Without groups, names with "gamma" or "beta" in them are spared.
        loss_scale: The gradients are divided by it. Leave it at 1, but for a `FixedLossScaleManager` without
            `drop_overflow_update`.
        use_amsgrad: Whether to divide by the largest mean square so far.
        kwargs: `use_lazy` makes it `LazyAdam`, and `use_offload` changes no result.

    >>> weight = ms.Parameter(Tensor([1.0]), name="weight")
    >>> optimizer = nn.Adam([weight], learning_rate=0.1)
    >>> _ = optimizer((Tensor([5.0]),))
    >>> round(float(weight), 4)
    0.9
    """

    _powers_are_vectors = _is_lazy = False

    def __init__(
        self, params: Params, learning_rate: Rate = 1e-3, beta1: float = 0.9, beta2: float = 0.999, eps: float = 1e-8,
        use_locking: bool = False, use_nesterov: bool = False, weight_decay: Decay = 0.0, loss_scale: float = 1.0,
        use_amsgrad: bool = False, **kwargs: bool,
    ) -> None:  # fmt: skip
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.use_lazy = check_bool("use_lazy", kwargs.pop("use_lazy", False))
        self.use_offload = check_bool("use_offload", kwargs.pop("use_offload", False))
        if kwargs:
            raise named(KeyError, f"{list(kwargs)} are not options. The further ones are 'use_lazy' and 'use_offload'.")
        self.use_locking = check_bool("use_locking", use_locking)
        self.use_nesterov = check_bool("use_nesterov", use_nesterov)
        self.use_amsgrad = check_bool("use_amsgrad", use_amsgrad)
        if self.use_lazy + self.use_offload + use_amsgrad > 1:
            raise bad_value("at most one of 'use_lazy', 'use_offload' and 'use_amsgrad' can be set.")
        self.beta1, self.beta2, self.eps = _constants(beta1, beta2, eps)
        one = scalar([1] if versions.before("adam_powers") or self._powers_are_vectors else 1)
        self.beta1_power, self.beta2_power = Parameter(one, "beta1_power"), Parameter(one, "beta2_power")
        self.moment1, self.moment2 = self._state("moment1"), self._state("moment2")
        if use_amsgrad:
            self.vhat = self._state("vhat")

    @held_operator
    def opt(self) -> Any:
        if self.use_amsgrad:
            return ops.ApplyAdamWithAmsgradV2(self.use_locking)
        return ops.Adam(self.use_locking, self.use_nesterov)

    def _update(self, gradients: Tensors, rates: Tensors, decays: Any) -> None:
        power1 = ops.assign(self.beta1_power, self.beta1_power * self.beta1)
        power2 = ops.assign(self.beta2_power, self.beta2_power * self.beta2)
        corrected = {rate: corrected_rate(rate, power1, power2) for rate in dict.fromkeys(rates)}
        for i, state in enumerate(zip(self.parameters, self.moment1, self.moment2, strict=True)):
            operands = (gradients[i], corrected[rates[i]], self.beta1, self.beta2, self.eps)
            largest = [self.vhat[i]] if self.use_amsgrad else []
            if (self.use_lazy or self._is_lazy) and is_row_sparse(state[0]):
                adam_rule.lazily(*state, *operands, nesterov=self.use_nesterov)
            elif replaced(self, "opt"):
                operator(self, "opt")(*state, *largest, power1, power2, rates[i], *operands[2:], gradients[i])
            elif self.use_amsgrad:
                amsgrad_rule(*state, *largest, *operands)
            else:
                adam_rule(*state, *operands, nesterov=self.use_nesterov)


class LazyAdam(Adam):
    """`Adam` that leaves a row of a sparse `EmbeddingLookup`, and its moments, alone when the batch does not use it."""

    _powers_are_vectors = _is_lazy = True

    def __init__(
        self, params: Params, learning_rate: Rate = 1e-3, beta1: float = 0.9, beta2: float = 0.999, eps: float = 1e-8,
        use_locking: bool = False, use_nesterov: bool = False, weight_decay: Decay = 0.0, loss_scale: float = 1.0,
    ) -> None:  # fmt: skip
        super().__init__(params, learning_rate, beta1, beta2, eps, use_locking, use_nesterov, weight_decay, loss_scale)


class AdamOffload(LazyAdam):
    """`Adam`. MindSpore keeps its moments on the host; here they stay beside the Parameters."""

    _is_lazy = False


class AdaMax(CompiledOptimizer):
    """Optimizer form of `ops.ApplyAdaMax`."""

    opt = held_operator(lambda _: ops.ApplyAdaMax())

    def __init__(
        self, params: Params, learning_rate: Rate = 1e-3, beta1: float = 0.9, beta2: float = 0.999, eps: float = 1e-8,
        weight_decay: Decay = 0.0, loss_scale: float = 1.0,
    ) -> None:  # fmt: skip
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.beta1, self.beta2, self.eps = _constants(beta1, beta2, eps)
        self.beta1_power = Parameter(scalar([1]), "beta1_power")
        self.moment1, self.moment2 = self._state("moment1"), self._state("moment2")

    def _update(self, gradients: Tensors, rates: Tensors, decays: Any) -> None:
        power = ops.assign(self.beta1_power, self.beta1_power * self.beta1)
        settings = self.beta1, self.beta2, self.eps
        for *state, grad, rate in zip(self.parameters, self.moment1, self.moment2, gradients, rates, strict=True):
            if replaced(self, "opt"):
                operator(self, "opt")(*state, power, rate, *settings, grad)
            else:
                adamax_rule(*state, grad, rate, power, *settings)


class AdamWeightDecay(CompiledOptimizer):
    """Optimizer form of `ops.AdamWeightDecay`."""

    fused_opt = held_operator(lambda _: ops.AdamWeightDecay())

    _decoupled = True

    def __init__(
        self, params: Params, learning_rate: Rate = 1e-3, beta1: float = 0.9, beta2: float = 0.999, eps: float = 1e-6,
        weight_decay: Decay = 0.0,
    ) -> None:  # fmt: skip
        super().__init__(learning_rate, params, weight_decay)
        self.beta1, self.beta2, self.eps = _constants(beta1, beta2, eps)
        self.moments1, self.moments2 = self._state("adam_m"), self._state("adam_v")

    def _update(self, gradients: Tensors, rates: Tensors, decays: Any) -> None:
        states, settings = (self.parameters, self.moments1, self.moments2), (self.beta1, self.beta2, self.eps)
        for *state, grad, rate, decay in zip(*states, gradients, rates, decays, strict=True):
            if replaced(self, "fused_opt"):
                operator(self, "fused_opt")(*state, rate, *settings, 0.0 if decay is None else decay, grad)
            else:
                adamw_rule(*state, grad, rate, *settings, decay)


class Lamb(CompiledOptimizer):
    """Optimizer form of `ops.Lamb`."""

    _decoupled = True

    def __init__(
        self, params: Params, learning_rate: Rate, beta1: float = 0.9, beta2: float = 0.999, eps: float = 1e-6,
        weight_decay: Decay = 0.0,
    ) -> None:  # fmt: skip
        super().__init__(learning_rate, params, weight_decay)
        self.beta1, self.beta2, self.eps = _constants(beta1, beta2, eps)
        self.params = self.parameters
        self.moments1, self.moments2 = self._state("lamb_m"), self._state("lamb_v")

    def _update(self, gradients: Tensors, rates: Tensors, decays: Any) -> None:
        for *operands, decay in zip(
            self.parameters, self.moments1, self.moments2, gradients, rates, decays, strict=True
        ):
            lamb_rule(*operands, self.beta1, self.beta2, self.eps, decay, self.global_step)
