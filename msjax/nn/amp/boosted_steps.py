"""The training steps of `mindspore.boost`: plain steps, one for each set of Parameters that trains at a time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from msjax import ops
from msjax.base import dtypes
from msjax.core.parameter import Parameter
from msjax.core.state import current, write
from msjax.core.tensor import Tensor
from msjax.nn.amp.loss_scale import TrainOneStepWithLossScaleCell
from msjax.nn.cell.cell import Cell
from msjax.nn.cell.container import CellList
from msjax.nn.training.accumulation import GradientAccumulation
from msjax.nn.training.adasum import AdaSumByDeltaWeightWrapCell, can_pair
from msjax.nn.training.boost_options import BoostOptions
from msjax.nn.training.distributed import DistributedGradReducer
from msjax.nn.training.wrappers import TrainOneStepCell
from msjax.runtime.parallel_context import replicas

__all__ = ["BoostTrainOneStepCell", "BoostTrainOneStepWithLossScaleCell", "freeze_cell"]


class _Accumulating(GradientAccumulation):
    """Takes gradients alone, so that it can stand for its optimizer."""

    def __init__(self, steps: int, optimizer: Any, prefix: str) -> None:
        super().__init__(steps, optimizer)
        self.parameters, self.reduces_gradients = self.weights, getattr(optimizer, "reduces_gradients", False)
        for state in (*self._grad_accumulation, self._accumulation_step):
            state.name = prefix + state.name

    def construct(self, grads: Sequence[Tensor]) -> None:  # type: ignore[override]
        super().construct(None, grads)


def _accumulating(optimizers: Sequence[Any], steps: int) -> list[Any]:
    prefixes = [f"boost_{i}" for i in range(len(optimizers))] if len(optimizers) > 1 else [""]
    return [_Accumulating(steps, one, p) if steps > 1 else one for one, p in zip(optimizers, prefixes, strict=True)]


def freeze_cell(
    reducer_flag: bool, network: Cell, optimizer: Any, sens: float, grad: Any, use_grad_accumulation: bool,
    mean: bool | None = None, degree: int | None = None, max_accumulation_step: int = 1,
) -> tuple[TrainOneStepCell, ...]:  # fmt: skip
    """Return a training step for each optimizer of a `FreezeOpt`. With `reducer_flag` it reduces the gradients."""
    optimizers = _accumulating(optimizer.opts, max_accumulation_step if use_grad_accumulation else 1)
    steps = tuple(TrainOneStepCell(network, one, sens) for one in optimizers)
    for step in steps:
        step.grad_reducer = DistributedGradReducer(step.weights, mean, degree) if reducer_flag else ops.identity
    return steps


class BoostTrainOneStepCell(TrainOneStepCell):
    """A `TrainOneStepCell` that also freezes, accumulates and sums adaptively, as the last `AutoBoost` asks.

    With a `FreezeOpt`, each call takes the gradients of one of its sets of Parameters only.
    """

    def __init__(self, network: Cell, optimizer: Any, sens: float | None = None) -> None:
        super().__init__(network, optimizer, sens)
        self.freeze_nets = CellList([TrainOneStepCell(network, one, sens) for one in self._set_up()], auto_prefix=False)

    def _set_up(self) -> list[Any]:
        """Return what takes the gradients of each set of Parameters."""
        options, self.freeze = BoostOptions.latest, hasattr(self.optimizer, "opts")
        optimizers = list(self.optimizer.opts) if self.freeze else [self.optimizer]
        self.enable_adasum = getattr(self.optimizer, "adasum", False) and can_pair(replicas(), options.device_number)
        if self.enable_adasum:
            optimizers = [AdaSumByDeltaWeightWrapCell(one, device_number=options.device_number) for one in optimizers]
        self.use_grad_accumulation = options.boost_config["grad_accumulation"] and options.grad_accumulation_step > 1
        self.max_accumulation_step = options.grad_accumulation_step if self.use_grad_accumulation else 1
        strategy = getattr(self.optimizer, "train_strategy", None)
        self.train_strategy = Tensor(list(range(len(optimizers))), dtypes.int32) if strategy is None else strategy
        self.step = Parameter(Tensor(0, dtypes.int32), "step", requires_grad=False)
        return _accumulating(optimizers, self.max_accumulation_step)

    def gradient_freeze_process(self, *inputs: Any) -> Any:
        """Take the step of the set whose turn it is."""
        turn = self.step % len(self.train_strategy)
        outputs = self.freeze_nets[self.train_strategy[turn]](*inputs)
        write(self.step, turn + 1)
        return outputs

    def construct(self, *inputs: Any) -> Any:
        return self.gradient_freeze_process(*inputs) if self.freeze else self.freeze_nets[0](*inputs)

    def compile_and_run(self, *args: Any, **kwargs: Any) -> Any:
        """Choose the set on the host, so that its step is a program of its own, compiled when first needed."""
        is_plain = type(self).construct is BoostTrainOneStepCell.construct and not self._hooks
        if not (self.freeze and is_plain and current.scope is None):
            return super().compile_and_run(*args, **kwargs)
        strategy = self.train_strategy.asnumpy()
        turn = int(self.step) % len(strategy)
        outputs = self.freeze_nets[int(strategy[turn])].compile_and_run(*args, **kwargs)
        self.step.set_data(turn + 1)
        return outputs


class BoostTrainOneStepWithLossScaleCell(BoostTrainOneStepCell, TrainOneStepWithLossScaleCell):
    """A `BoostTrainOneStepCell` that scales the loss as `TrainOneStepWithLossScaleCell` does, with its results."""

    def __init__(self, network: Cell, optimizer: Any, scale_sense: Cell | Tensor) -> None:
        TrainOneStepWithLossScaleCell.__init__(self, network, optimizer, scale_sense)
        steps = [TrainOneStepWithLossScaleCell(network, one, scale_sense) for one in self._set_up()]
        for step in steps:
            step.scale_sense = self.scale_sense
        self.freeze_nets = CellList(steps, auto_prefix=False)
