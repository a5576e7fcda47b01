"""Turning an ordinary network into a Bayesian one."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from msjax.base.checks import check_choice, check_number
from msjax.base.errors import unsupported
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.nn.cell.container import _Container
from msjax.nn.layers.convolution import Conv2d
from msjax.nn.layers.linear import Dense
from msjax.nn.probability.bnn_layers import ConvReparam, DenseLocalReparam, DenseReparam, WithBNNLossCell
from msjax.nn.training.wrappers import TrainOneStepCell

__all__ = ["TransformToBNN"]

_Arguments: TypeAlias = Callable[[Any], dict[str, Any]]


def places(network: Cell) -> Iterator[tuple[Cell, str, Any]]:
    """Yield each Cell below `network` with its parent and its name there, depth first."""
    for name, cell in list(network._cells.items()):
        if cell is not None:
            yield network, name, cell
            yield from places(cell)


def replace(parent: Cell, name: str, cell: Cell) -> None:
    if isinstance(parent, _Container):
        parent._put(name, cell)
    else:
        setattr(parent, name, cell)


def _dense_arguments(layer: Dense) -> dict[str, Any]:
    return {name: getattr(layer, name) for name in ("in_channels", "out_channels", "has_bias", "activation")}


def _conv_arguments(layer: Conv2d) -> dict[str, Any]:
    if layer.data_format != "NCHW":
        raise unsupported(f"a Bayesian convolution in the format {layer.data_format}")
    names = "in_channels out_channels kernel_size stride pad_mode padding dilation group has_bias"
    return {name: getattr(layer, name) for name in names.split()}


def _settings(optimizer: Any) -> dict[str, Any]:
    """Read back the arguments that an optimizer was made with, all but its Parameters."""
    if optimizer.is_group:
        raise unsupported("rebuilding an optimizer that has groups of Parameters")
    settings = {}
    for name, parameter in list(inspect.signature(type(optimizer)).parameters.items())[1:]:
        if parameter.kind is parameter.VAR_KEYWORD:
            continue
        value = getattr(optimizer, name, None)
        if not isinstance(value, (Tensor, Cell, int, float)) or (name == "weight_decay" and isinstance(value, Cell)):
            raise unsupported(f"reading '{name}' back from a {type(optimizer).__name__}")
        settings[name] = value.item() if isinstance(value, Tensor) else value
    if "weight_decay" in settings:
        settings["weight_decay"] /= optimizer.loss_scale
    return settings


class TransformToBNN:
    """Replaces layers of a `TrainOneStepCell`'s network in place, with new weights, and builds a new training step."""

    def __init__(self, trainable_dnn: TrainOneStepCell, dnn_factor: float = 1, bnn_factor: float = 1) -> None:
        self.dnn_factor = check_number("dnn_factor", dnn_factor, 0)
        self.bnn_factor = check_number("bnn_factor", bnn_factor, 0)
        self.optimizer, self._sens = trainable_dnn.optimizer, trainable_dnn.sens
        with_loss: Any = trainable_dnn.network
        self.backbone, self.loss_fn = with_loss.backbone_network, with_loss._loss_fn

    def transform_to_bnn_model(
        self, get_dense_args: _Arguments = _dense_arguments, get_conv_args: _Arguments = _conv_arguments,
        add_dense_args: dict[str, Any] | None = None, add_conv_args: dict[str, Any] | None = None,
    ) -> TrainOneStepCell:  # fmt: skip
        """Replace every Dense and Conv2d. `get_*` read a new layer's arguments from the old; `add_*` give more."""
        return self._transform({
            Dense: lambda old: DenseReparam(**get_dense_args(old), **(add_dense_args or {})),
            Conv2d: lambda old: ConvReparam(**get_conv_args(old), **(add_conv_args or {})),
        })  # fmt: skip

    def transform_to_bnn_layer(
        self, dnn_layer_type: type[Cell], bnn_layer_type: type[Cell], get_args: _Arguments | None = None,
        add_args: dict[str, Any] | None = None,
    ) -> TrainOneStepCell:  # fmt: skip
        """Replace the layers of one type, Dense or Conv2d."""
        dense = check_choice("dnn_layer_type", dnn_layer_type, (Dense, Conv2d)) is Dense
        check_choice("bnn_layer_type", bnn_layer_type, (DenseReparam, DenseLocalReparam) if dense else (ConvReparam,))
        read: _Arguments = get_args or (_dense_arguments if dense else _conv_arguments)
        return self._transform({dnn_layer_type: lambda old: bnn_layer_type(**read(old), **(add_args or {}))})

    def _transform(self, makers: dict[type[Cell], Callable[[Cell], Cell]]) -> TrainOneStepCell:
        settings, found = _settings(self.optimizer), list(places(self.backbone))
        new = {old: make(old) for *_, old in found for kind, make in makers.items() if isinstance(old, kind)}
        for parent, name, old in found:
            if old in new:
                replace(parent, name, new[old])
        self.backbone.update_parameters_name()
        network = WithBNNLossCell(self.backbone, self.loss_fn, self.dnn_factor, self.bnn_factor)
        return TrainOneStepCell(network, type(self.optimizer)(self.backbone.trainable_params(), **settings), self._sens)
