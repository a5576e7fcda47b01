"""Cells that wrap a network with its loss, its gradient or a training step."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from msjax import ops
from msjax.base import dtypes
from msjax.base.checks import check_bool, check_number, check_type
from msjax.base.errors import bad_type
from msjax.core.parameter import Parameter, ParameterTuple
from msjax.core.state import current
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.nn.training.distributed import DistributedGradReducer, broadcast_if_asked
from msjax.runtime.parallel_context import get_auto_parallel_context, reduces_gradients, replicas
from msjax.transforms.autodiff.grad import Differentiated
from msjax.transforms.structure import map_tensors

__all__ = [
    "WithLossCell", "WithEvalCell", "WithGradCell", "ForwardValueAndGrad", "TrainOneStepCell", "ParameterUpdate",
    "Jvp", "Vjp", "VirtualDatasetCellTriple",
]  # fmt: skip


class WithLossCell(Cell):
    """Takes data and a label, and returns the loss."""

    def __init__(self, backbone: Cell, loss_fn: Callable[..., Any]) -> None:
        super().__init__(auto_prefix=False)
        self._backbone, self._loss_fn = backbone, loss_fn

    @property
    def backbone_network(self) -> Cell:
        return self._backbone

    def construct(self, data: Any, label: Any) -> Any:
        return self._loss_fn(self._backbone(data), label)


class WithEvalCell(Cell):
    """Takes data and a label, and returns (loss, outputs, label), with `add_cast_fp32` in float32."""

    def __init__(self, network: Cell, loss_fn: Callable[..., Any], add_cast_fp32: bool = False) -> None:
        super().__init__(auto_prefix=False)
        self._network, self._loss_fn = network, loss_fn
        self.add_cast_fp32 = check_bool("add_cast_fp32", add_cast_fp32)

    def construct(self, data: Any, label: Any) -> tuple[Any, Any, Any]:
        outputs = self._network(data)
        if self.add_cast_fp32:
            outputs, label = ops.mixed_precision_cast(dtypes.float32, (outputs, label))
        return self._loss_fn(outputs, label), outputs, label


class WithGradCell(Cell):
    """Returns the gradients of a network's trainable Parameters, for `sens` as the gradient of its loss."""

    def __init__(self, network: Cell, loss_fn: Callable[..., Any] | None = None, sens: Any = None) -> None:
        super().__init__(auto_prefix=False)
        self.network, self.loss_fn, self.sens = network, loss_fn, sens
        self.weights = ParameterTuple(network.trainable_params())
        self.network_with_loss = (network if loss_fn is None else WithLossCell(network, loss_fn)).set_train()
        self.grad = ops.GradOperation(get_by_list=True, sens_param=sens is not None)

    def construct(self, *inputs: Any) -> Any:
        sens = () if self.sens is None else (self.sens,)
        return self.grad(self.network_with_loss, self.weights)(*inputs, *sens)


class ForwardValueAndGrad(Cell):
    """Returns a network's output and the gradients that `ops.GradOperation` would, from one forward pass."""

    def __init__(
        self,
        network: Any,
        weights: Any = None,
        get_all: bool = False,
        get_by_list: bool = False,
        sens_param: bool = False,
    ) -> None:
        super().__init__(auto_prefix=False)
        if not callable(network):
            raise bad_type(f"'network' must be a Cell or a function, but got {network!r:.80}.")
        self.grad = ops.GradOperation(get_all, get_by_list, sens_param)
        self.network = network
        self.weights = check_type("weights", weights, ParameterTuple) if get_by_list else weights

    def construct(self, *inputs: Any) -> tuple[Any, Any]:
        return self.grad.with_value(self.network, self.weights)(*inputs)


class TrainOneStepCell(Cell):
    """Takes a batch, updates the optimizer's Parameters once, and returns the loss from before the update.

    Under data parallelism it reduces the gradients over the processes first.

    Args:
        network: A Cell from the batch to the loss, such as a `WithLossCell`.
        optimizer: An optimizer of that network's Parameters.
        sens: A number that scales the gradients. None is 1.
        return_grad: Whether to return the loss and a dict from each Parameter's name to its gradient.

    >>> net = nn.Dense(1, 1, weight_init="zeros", has_bias=False)
    >>> step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), nn.SGD(net.trainable_params(), 0.25))
    >>> [float(step(Tensor([[1.0]]), Tensor([[2.0]]))) for _ in range(3)]
    [4.0, 1.0, 0.25]
    """

    _unwatched = Cell._unwatched | {"_is_new"}
    _is_new = True  # a checkpoint may still be loaded on one rank, so Parameters are broadcast at the first call

    def __init__(self, network: Cell, optimizer: Any, sens: float | None = None, return_grad: bool = False) -> None:
        super().__init__(auto_prefix=False)
        self.network, self.optimizer = network, optimizer
        self.weights = optimizer.parameters
        self.sens = 1.0 if sens is None else check_number("sens", sens)
        self.return_grad = check_bool("return_grad", return_grad)
        # Subclasses that write their own step use these.
        self.grad = ops.GradOperation(get_by_list=True, sens_param=True)
        self.grad_no_sens = ops.GradOperation(get_by_list=True)
        self.parallel_mode, self.sense_flag = get_auto_parallel_context("parallel_mode"), sens is not None
        self.mean, self.degree = get_auto_parallel_context("gradients_mean"), replicas()
        self.reducer_flag = reduces_gradients()
        self.grad_reducer: Callable[..., Any] = (
            DistributedGradReducer(self.weights, self.mean, self.degree)
            if self.reducer_flag and not getattr(optimizer, "reduces_gradients", False)
            else ops.identity
        )

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._is_new and current.scope is None:
            vars(self)["_is_new"] = False
            broadcast_if_asked(self.get_parameters())
        return super().__call__(*args, **kwargs)

    def construct(self, *inputs: Any) -> Any:
        run = Differentiated(self.network, inputs, {}, (), self.weights, False)
        grads = self.grad_reducer(run.gradients(map_tensors(lambda _: self.sens, run.output))[1])
        output = run.output
        del run  # its tape holds the weights, which could then not be updated in place
        self.optimizer(grads)
        if self.return_grad:
            return output, {weight.name: grad for weight, grad in zip(self.weights, grads, strict=True)}
        return output


class _VirtualDatasetCell(Cell):
    """Calls `backbone`. In MindSpore it marks where automatic parallelism splits the data."""

    def __init__(self, backbone: Cell) -> None:
        super().__init__(auto_prefix=False)
        self._backbone = backbone

    def construct(self, *inputs: Any) -> Any:
        return self._backbone(*inputs)


VirtualDatasetCellTriple = _VirtualDatasetCell


class ParameterUpdate(Cell):
    """Writes its input into a Parameter, and returns the input."""

    def __init__(self, param: Parameter) -> None:
        super().__init__(auto_prefix=False)
        self._param = check_type("param", param, Parameter)

    def construct(self, x: Tensor) -> Tensor:
        ops.assign(self._param, x)
        return x


class Jvp(Cell):
    """Layer form of `ops.jvp`: takes the inputs, then their tangent or a tuple of them."""

    def __init__(self, fn: Callable[..., Any]) -> None:
        super().__init__()
        self.fn = fn

    def construct(self, *args: Any) -> tuple[Any, ...]:
        return ops.jvp(self.fn, args[:-1], args[-1])


class Vjp(Cell):
    """Takes the inputs of `fn`, then the gradient of its output. Returns the output and the inputs' gradients."""

    def __init__(self, fn: Callable[..., Any]) -> None:
        super().__init__()
        self.fn = fn

    def construct(self, *args: Any) -> tuple[Any, Any]:
        return ops.vjp(self.fn, args[:-1], v=args[-1])
