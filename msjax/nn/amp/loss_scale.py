"""Loss scaling for `Model`: the training step that skips an overflow, its update Cells, and their managers."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import Array

from msjax import ops
from msjax.base import dtypes
from msjax.base.checks import check_bool, check_int, check_number, check_type
from msjax.base.errors import bad_value
from msjax.core.dispatch import kernel
from msjax.core.parameter import Parameter
from msjax.core.state import write
from msjax.core.tensor import Tensor
from msjax.nn.amp.loss_scalers import all_finite, rescale
from msjax.nn.cell.cell import Cell
from msjax.nn.training.wrappers import TrainOneStepCell
from msjax.runtime import context
from msjax.transforms.autodiff.grad import Differentiated
from msjax.transforms.control.statements import either
from msjax.transforms.structure import map_tensors

__all__ = ["DynamicLossScaleUpdateCell", "FixedLossScaleUpdateCell", "TrainOneStepWithLossScaleCell"]

# Users' training steps import these two, and map them over their gradients.
_grad_scale = ops.MultitypeFuncGraph("grad_scale")
_grad_overflow = ops.MultitypeFuncGraph("_grad_overflow")


@_grad_scale.register("Tensor", "Tensor")
def tensor_grad_scale(scale: Tensor, grad: Tensor) -> Tensor:
    """Return a gradient divided by the scale."""
    return rescale(scale, grad, divide=True)


@_grad_overflow.register("Tensor")
def _tensor_grad_overflow(grad: Tensor) -> Tensor:
    return ops.FloatStatus()(grad)


@kernel()
def _next_scale(
    scale: Array, overflow: Array, step: Array, changed_at: Array, factor: Array, window: Array, least: Array
) -> tuple[Array, Array, Array]:
    overflow, due = overflow.reshape(()).astype(bool), step - changed_at >= window
    grown = jnp.where(due & jnp.isfinite(scale * factor), scale * factor, scale)
    after = jnp.where(overflow, jnp.maximum(scale / factor, least), grown)
    return after.astype(scale.dtype), step + 1, jnp.where(overflow | due, step, changed_at)


@kernel()
def _seed(loss: Array, scale: Array) -> Array:
    return jnp.full_like(loss, scale.reshape(()))


class FixedLossScaleUpdateCell(Cell):
    """Takes the scale and the overflow flag, leaves the scale alone, and returns the flag."""

    def __init__(self, loss_scale_value: float) -> None:
        super().__init__()
        self.loss_scale_value = loss_scale_value

    def get_loss_scale(self) -> float:
        return self.loss_scale_value

    def construct(self, _: Tensor, overflow: Any) -> Any:
        return overflow


class DynamicLossScaleUpdateCell(Cell):
    """Takes the scale and the overflow flag, updates the scale in place, and returns the flag.

    An overflow divides it by `scale_factor`, down to 1, and `scale_window` steps without one multiply it.
    """

    minimum_loss_scale: Tensor | float = 1.0

    def __init__(self, loss_scale_value: float, scale_factor: float, scale_window: int) -> None:
        super().__init__()
        self.loss_scale_value = loss_scale_value
        self.scale_factor = Tensor(check_number("scale_factor", scale_factor, 0, ends="()"), dtypes.float32)
        self.scale_window = Tensor(check_number("scale_window", scale_window, 1), dtypes.int32)
        self.cur_iter = Parameter(Tensor(1, dtypes.int32), "current_iterator_step")
        self.last_overflow_iter = Parameter(Tensor(0, dtypes.int32), "last_overflow_iterator_step")

    def get_loss_scale(self) -> float:
        """Return the first scale. The present one is the training step's `scale_sense`."""
        return self.loss_scale_value

    def construct(self, loss_scale: Tensor, overflow: Any) -> Any:
        counters = (self.cur_iter, self.last_overflow_iter)
        settings = (self.scale_factor, self.scale_window, self.minimum_loss_scale)
        results = _next_scale(loss_scale, overflow, *counters, *settings)
        for target, result in zip((loss_scale, *counters), results, strict=True):
            write(target, result)
        return overflow


class TrainOneStepWithLossScaleCell(TrainOneStepCell):
    """A training step that scales the loss, and updates nothing if a gradient overflows.

    `scale_sense` is the scale, or a Cell that updates it. The result is (loss, overflow, the next step's scale).
    """

    use_graceful_exit = False

    def __init__(self, network: Cell, optimizer: Any, scale_sense: Cell | Tensor) -> None:
        super().__init__(network, optimizer)
        manager: Any = scale_sense if isinstance(check_type("scale_sense", scale_sense, Cell, Tensor), Cell) else None
        scale: Any = scale_sense if manager is None else Tensor(manager.get_loss_scale(), dtypes.float32)
        if scale.shape not in ((), (1,)):
            raise bad_value(f"'scale_sense' must have shape () or (1,), but has shape {scale.shape}.")
        self.loss_scaling_manager = manager
        self.scale_sense = Parameter(scale, "scale_sense")
        # Subclasses that write their own step use these.
        self.base, self.base0 = Tensor(1, dtypes.float32), Tensor(0, dtypes.int32)
        self.hyper_map, self.reduce_sum, self.reduce_all = ops.HyperMap(), ops.ReduceSum(), ops.ReduceAll()
        self.less_equal, self.equal, self.logic_not = ops.LessEqual(), ops.Equal(), ops.LogicalNot()
        self.is_distributed, self.allreduce = self.reducer_flag, ops.AllReduce()
        self.gpu_target = context.get_context("device_target") == "GPU"
        self.ascend_910a_target = self.ascend_910b_target = False

    def construct(self, *inputs: Any) -> tuple[Any, Tensor, Tensor]:
        run = Differentiated(self.network, inputs, {}, (), self.weights, False)
        status, scale = self.start_overflow_check(run.output, self.scale_sense)
        scaled = run.gradients(map_tensors(lambda loss: _seed(loss, scale), run.output))[1]
        grads = self.grad_reducer(rescale(scale, scaled, divide=True))
        overflow = self.get_overflow_status(status, grads)
        either(self.process_loss_scale(overflow), lambda: None, lambda: self._update(grads))
        return run.output, overflow, self.scale_sense.value()

    def _update(self, grads: Any) -> None:
        self.optimizer(grads)

    def set_sense_scale(self, sens: Tensor) -> None:
        """Set the scale, which a compiled step follows without compiling again."""
        self.scale_sense.set_data(check_type("sens", sens, Tensor).reshape(self.scale_sense.shape))

    def start_overflow_check(self, pre_cond: Any, compute_input: Any) -> tuple[Tensor, Any]:
        """Return a status and `compute_input`. There is nothing to clear, as overflow is read from the gradients."""
        return ops.zeros(8, dtypes.int32), compute_input

    def get_overflow_status(self, status: Any, compute_output: Any) -> Tensor:
        """Return whether any Tensor in `compute_output` holds an infinity or a NaN, in any process."""
        overflow = ~all_finite(compute_output)
        return self.allreduce(overflow) if self.is_distributed else overflow

    def process_loss_scale(self, overflow: Any) -> Any:
        """Let the update Cell, if there is one, set the next scale. Return whether to skip this step."""
        manager = self.loss_scaling_manager
        return overflow if manager is None else manager(self.scale_sense, overflow)


class LossScaleManager:
    """The base of the objects that tell `Model` how to scale the loss."""

    def get_loss_scale(self) -> float:
        """Return the scale."""
        raise NotImplementedError(f"{type(self).__name__} must define get_loss_scale().")

    def update_loss_scale(self, overflow: bool) -> None:
        """Take note, on the host, of whether a step overflowed."""

    def get_update_cell(self) -> Cell | None:
        """Return the Cell that updates the scale inside the step, or None if no step is ever to be skipped."""
        return None


class FixedLossScaleManager(LossScaleManager):
    """A constant factor on the loss, which keeps small float16 gradients from becoming zero. Give it to `Model`.

    Args:
        loss_scale: The factor, at least 1.
        drop_overflow_update: If True, the training step divides the gradients again, and skips the update when one is
            not finite. If False it does neither, so the optimizer must be given the same `loss_scale`.

    >>> manager = ms.FixedLossScaleManager(1024.0, drop_overflow_update=False)
    >>> net = nn.Dense(3, 2)
    >>> optimizer = nn.SGD(net.trainable_params(), loss_scale=manager.get_loss_scale())
    >>> model = ms.Model(net, nn.MSELoss(), optimizer, loss_scale_manager=manager)
    """

    def __init__(self, loss_scale: float = 128.0, drop_overflow_update: bool = True) -> None:
        self._loss_scale = check_number("loss_scale", loss_scale, 1)
        self._drop_overflow_update = check_bool("drop_overflow_update", drop_overflow_update)

    def get_loss_scale(self) -> float:
        return self._loss_scale

    def get_drop_overflow_update(self) -> bool:
        return self._drop_overflow_update

    def get_update_cell(self) -> Cell | None:
        return FixedLossScaleUpdateCell(self._loss_scale) if self._drop_overflow_update else None


class DynamicLossScaleManager(LossScaleManager):
    """A scale that follows `DynamicLossScaleUpdateCell`. More than 1,000 overflows in a row are an error."""

    def __init__(self, init_loss_scale: float = 2**24, scale_factor: float = 2, scale_window: int = 2000) -> None:
        self.loss_scale = check_number("init_loss_scale", init_loss_scale, 1)
        self.scale_factor = check_number("scale_factor", scale_factor, 0, ends="()")
        self.scale_window = check_int("scale_window", scale_window, 1)
        self.increase_ratio, self.decrease_ratio = scale_factor, 1 / scale_factor
        self.cur_iter, self.last_overflow_iter = 1, 0
        self.bad_step, self.bad_step_max = 0, 1000

    def get_loss_scale(self) -> float:
        return self.loss_scale

    def get_drop_overflow_update(self) -> bool:
        return True

    def update_loss_scale(self, overflow: bool) -> None:
        self.bad_step = self.bad_step + 1 if overflow else 0
        if self.bad_step:
            self.loss_scale, self.last_overflow_iter = max(self.loss_scale * self.decrease_ratio, 1), self.cur_iter
        elif (self.cur_iter - self.last_overflow_iter) % self.scale_window == 0:
            self.loss_scale *= self.increase_ratio
        self.cur_iter += 1
        if self.bad_step > self.bad_step_max:
            raise RuntimeError(
                f"The gradients have overflowed in {self.bad_step} steps in a row, with the loss scale now at "
                f"{self.loss_scale}. Look for NaN in the data, or keep more of the network in float32."
            )

    def get_update_cell(self) -> Cell:
        return DynamicLossScaleUpdateCell(self.loss_scale, self.scale_factor, self.scale_window)
