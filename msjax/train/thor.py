"""`mindspore.train.train_thor`: a Model that renews THOR's factors only every so many steps."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from msjax.base.errors import bad_type
from msjax.nn.cell.cell import Cell
from msjax.nn.layers.thor import ConvertNetUtils, ThorLayer
from msjax.nn.optim.thor import ThorGpu
from msjax.nn.training.wrappers import TrainOneStepCell
from msjax.runtime import context
from msjax.train.model import Model

__all__ = ["ConvertModelUtils", "ConvertNetUtils", "ModelThor"]


class _Alternating(Cell):
    """A training step that renews the factors once in `frequency` updates. Its attributes can be read here too."""

    _until_renewal: int

    def __init__(self, step: Cell, optimizer: ThorGpu) -> None:
        super().__init__(auto_prefix=False)
        self._step, self.optimizer = step, optimizer
        self._switched = [cell for _, cell in step.cells_and_names() if isinstance(cell, (ThorLayer, ThorGpu))]
        self._switch(False)
        vars(self)["_until_renewal"] = 0

    def _switch(self, renews: bool) -> None:
        for cell in self._switched:
            cell.thor = renews

    def _renew(self, *inputs: Any) -> Any:
        """Run eagerly, since a compiled backward pass cannot write to Parameters."""
        mode = context.options["mode"]
        self._switch(True)
        try:
            context.options["mode"] = context.PYNATIVE_MODE
            return self._step(*inputs)
        finally:
            context.options["mode"] = mode
            self._switch(False)

    def __call__(self, *inputs: Any) -> Any:
        if self._until_renewal:
            vars(self)["_until_renewal"] -= 1
            return self._step(*inputs)
        before = int(self.optimizer.cov_step)
        outputs = self._renew(*inputs)
        if int(self.optimizer.cov_step) > before:  # or the step overflowed, and inverted nothing
            vars(self)["_until_renewal"] = self.optimizer.frequency - 1
        return outputs

    def construct(self, *inputs: Any) -> Any:
        return self._step(*inputs)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            return super().__getattr__(name) if name.startswith("_") else getattr(self._step, name)


class ModelThor(Model):
    """A Model for the optimizer `thor`, which is given here or is that of a `TrainOneStepCell` as the network."""

    def _build_train_network(self) -> Cell:
        optimizer = getattr(self._network, "optimizer", None) if self._optimizer is None else self._optimizer
        if not isinstance(optimizer, ThorGpu):
            raise bad_type(f"the optimizer must come from `thor`, but is {type(optimizer).__name__}.")
        return _Alternating(super()._build_train_network(), optimizer)


class ConvertModelUtils:
    """Scripts pass every Model through this, whatever their optimizer."""

    @staticmethod
    def convert_to_thor_model(
        model: Model, network: Cell, loss_fn: Any = None, optimizer: Any = None, metrics: Any = None,
        amp_level: str = "O0", loss_scale_manager: Any = None, keep_batchnorm_fp32: bool = False,
    ) -> Model:  # fmt: skip
        """Return a `ModelThor` of these arguments if `optimizer` comes from `thor`, and otherwise `model`."""
        if not isinstance(optimizer, ThorGpu):
            return model
        if isinstance(network, TrainOneStepCell):
            return ModelThor(network)
        options = {"loss_scale_manager": loss_scale_manager, "keep_batchnorm_fp32": keep_batchnorm_fp32}
        return ModelThor(network, loss_fn, optimizer, metrics, amp_level=amp_level, **options)
