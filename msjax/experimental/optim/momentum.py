"""Gradient descent with momentum, with averaging, and by signs."""

from __future__ import annotations

from typing import Any

from msjax.base.checks import check_number
from msjax.core.parameter import Parameter, ParameterTuple
from msjax.core.state import write
from msjax.core.tensor import Tensor
from msjax.mint.optim.optimizer import NO_STATE, CountingOptimizer, Share, check_pair, grown
from msjax.mint.optim.sgd import SGDArguments
from msjax.nn.optim.momentum import _asgd_rule, _asgd_schedule, _rprop_rule
from msjax.ops.optim.momentum_updates import sgd_rule

__all__ = ["SGD", "ASGD", "Rprop"]


class SGD(SGDArguments):
    """Optimizer form of `ops.SGD`."""

    accum = stat = NO_STATE

    def _add_state(self, params: ParameterTuple) -> None:
        self.accum = grown(self.accum, params.clone("accum", "zeros"))
        self.stat = grown(self.stat, params.clone("stat", "ones"))

    def _update(self, share: Share, step: None) -> None:
        settings = share.lr, *share.group.operands("momentum", "dampening")
        for row in share.rows(self.accum, self.stat):
            sgd_rule(*row, *settings, nesterov=share.group.is_on("nesterov"))


class ASGD(CountingOptimizer):
    """`nn.ASGD` with PyTorch's arguments."""

    mu = eta = ax = NO_STATE

    def __init__(
        self, params: Any, lr: Any = 1e-2, lambd: float = 1e-4, alpha: float = 0.75, t0: float = 1e6,
        weight_decay: float = 0.0, maximize: bool = False,
    ) -> None:  # fmt: skip
        defaults = {"lr": lr, "lambd": lambd, "alpha": alpha, "t0": t0}
        super().__init__(params, defaults | {"weight_decay": weight_decay, "maximize": maximize})

    def _add_state(self, params: ParameterTuple) -> None:
        self.mu = grown(self.mu, [Parameter(1.0, f"mu_{p.name}") for p in params])
        self.eta = grown(self.eta, [Parameter(0.0, f"eta_{p.name}") for p in params])
        self.ax = grown(self.ax, params.clone("ax", "zeros"))

    def _update(self, share: Share, step: Tensor) -> None:
        lambd, alpha, t0 = share.group.operands("lambd", "alpha", "t0")
        for var, average, eta, mu, grad in share.rows(self.ax, self.eta, self.mu):
            now, next_eta, next_mu = _asgd_schedule(eta, share.lr, step, lambd, alpha, t0)
            _asgd_rule(var, average, grad, now, mu, lambd)
            write(eta, next_eta)
            write(mu, next_mu.astype(mu.dtype))


class Rprop(CountingOptimizer):
    """`nn.Rprop` with PyTorch's arguments."""

    prev = step_size = NO_STATE

    def __init__(
        self, params: Any, lr: Any = 1e-2, etas: tuple[float, float] = (0.5, 1.2),
        step_sizes: tuple[float, float] = (1e-6, 50), *, maximize: bool = False,
    ) -> None:  # fmt: skip
        super().__init__(params, {"lr": lr, "etas": etas, "step_sizes": step_sizes, "maximize": maximize})

    def _check(self, settings: dict[str, Any]) -> None:
        super()._check(settings)
        check_pair("step_sizes", settings["step_sizes"], 0)
        check_pair("etas", settings["etas"])
        check_number("etas[0]", settings["etas"][0], 0, 1, "()")
        check_number("etas[1]", settings["etas"][1], 1, ends="()")

    def _add_state(self, params: ParameterTuple) -> None:
        self.prev = grown(self.prev, params.clone("prev", "zeros"))
        # The first step fills these in. Parameters that join after it start from their group's rate.
        late = len(self.step_size) > 0 and self.step_t.item() > 0
        self.step_size = grown(self.step_size, params.clone("step_size", self.lrs[-1].item() if late else "zeros"))

    def _update(self, share: Share, step: Tensor) -> None:
        for row in share.rows(self.prev, self.step_size):
            _rprop_rule(*row, share.lr, step, *share.group.operands("etas", "step_sizes"))
