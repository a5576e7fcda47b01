"""The part of `mindspore.boost` that gathers gradients over several batches for one update."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from msjax import ops
from msjax.base.checks import check_int
from msjax.core.parameter import Parameter
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.transforms.control.statements import either

__all__ = ["GradientAccumulation", "gradient_accumulation_op", "gradient_clear_op"]


def gradient_accumulation_op(accumulation_step: int, cumulative_grad: Tensor, grad: Tensor) -> Tensor:
    """Add one batch's share to a mean gradient, in place."""
    return ops.assign_add(cumulative_grad, grad / accumulation_step)


def gradient_clear_op(cumulative_grad: Tensor) -> Tensor:
    """Set a mean gradient to zero, in place."""
    return ops.assign(cumulative_grad, ops.zeros_like(cumulative_grad))


class GradientAccumulation(Cell):
    """Takes a loss and its gradients, and returns the loss. Every so many calls, `optimizer` gets their mean."""

    def __init__(self, max_accumulation_step: int, optimizer: Any) -> None:
        super().__init__(auto_prefix=False)
        self._max_accumulation_step = check_int("max_accumulation_step", max_accumulation_step, 1)
        self.optimizer, self.weights, self.hyper_map = optimizer, optimizer.parameters, ops.HyperMap()
        self._grad_accumulation = self.weights.clone("grad_accumulation", "zeros")
        self._accumulation_step = Parameter(0, "accumulation_step")

    def _update(self) -> None:
        self.optimizer(self._grad_accumulation)
        self.hyper_map(gradient_clear_op, self._grad_accumulation)
        self._accumulation_step.set_data(0)

    def construct(self, loss: Any, grads: Sequence[Tensor]) -> Any:
        self.hyper_map(
            ops.partial(gradient_accumulation_op, self._max_accumulation_step), self._grad_accumulation, grads
        )
        ops.assign_add(self._accumulation_step, 1)
        either(self._accumulation_step >= self._max_accumulation_step, lambda: self._update(), lambda: None)
        return loss
