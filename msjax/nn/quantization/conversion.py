"""`mindspore.compression.quant`: converting a network to layers that simulate rounding."""

from __future__ import annotations

import collections
import enum
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from msjax import ops
from msjax.base.checks import check_bool, check_int, check_type
from msjax.base.errors import bad_value, unsupported
from msjax.core.primitive import Primitive
from msjax.core.state import transaction
from msjax.core.tensor import Tensor
from msjax.dtype import QuantDtype
from msjax.nn.cell.cell import Cell
from msjax.nn.layers.activation import HSigmoid, HSwish, LeakyReLU, ReLU, ReLU6, Sigmoid
from msjax.nn.layers.combined import Conv2dBnAct, DenseBnAct
from msjax.nn.quantization.convolutions import (
    NORM_PARAMETERS,
    Conv2dBnFoldQuant,
    Conv2dBnFoldQuantOneConv,
    Conv2dBnWithoutFoldQuant,
    Conv2dQuant,
)
from msjax.nn.quantization.layers import ActQuant, DenseQuant
from msjax.nn.quantization.observers import FakeQuantWithMinMaxObserver, create_quant_config

__all__ = [
    "OptimizeOption", "QuantizationAwareTraining", "create_quant_config", "load_nonquant_param_into_quant_net",
    "query_quant_layers",
]  # fmt: skip

_CONVERTED = Conv2dBnAct, DenseBnAct
_ROUNDED_OPERATORS = "Add", "Sub", "Mul", "RealDiv", "ReduceMean"
# For each activation that can be converted, whether its input is rounded too.
_ROUNDS_INPUT = {ReLU: False, ReLU6: False, Sigmoid: False, LeakyReLU: True, HSigmoid: True, HSwish: True}


class OptimizeOption(enum.Enum):
    """Whether ranges follow the values, or are trained."""

    QAT = "QAT"
    LEARNED_SCALE = "LEARNED_SCALE"

    def __str__(self) -> str:
        return self.value


class _Rounded(Cell):
    """An operator with its result rounded."""

    def __init__(self, subcell: Callable[..., Tensor], observer: Cell) -> None:
        super().__init__()
        self.subcell, self.fake_quant_act = subcell, observer

    def construct(self, *inputs: Any) -> Tensor:
        return self.fake_quant_act(self.subcell(*inputs))


def _listed(value: Any) -> Sequence[Any]:
    return value if isinstance(value, (tuple, list)) else (value,)


def _share(new: Cell, old: Cell, *names: str) -> None:
    for name in names:
        setattr(new, name, getattr(old, name))


class QuantizationAwareTraining:
    """Converts each `Conv2dBnAct` and `DenseBnAct`, and each attribute that is an Add, Sub, Mul, RealDiv or ReduceMean.

    Args:
        bn_fold: Whether a batch normalisation is folded into its convolution: by `Conv2dBnFoldQuantOneConv`, or
            without `one_conv_fold` by `Conv2dBnFoldQuant`, which takes `freeze_bn`.
        quant_delay: This and the next four are those of `create_quant_config`, or one value for both.

    >>> from mindspore.compression.quant import QuantizationAwareTraining
    >>> net = QuantizationAwareTraining().quantize(nn.SequentialCell(nn.DenseBnAct(3, 2, activation="relu")))
    >>> net[0].dense.cls_name, net[0].activation.cls_name
    ('DenseQuant', 'ActQuant')
    """

    def __init__(
        self, bn_fold: bool = True, freeze_bn: int = 10000000, quant_delay: Any = (0, 0),
        quant_dtype: Any = (QuantDtype.INT8, QuantDtype.INT8), per_channel: Any = (False, False),
        symmetric: Any = (False, False), narrow_range: Any = (False, False), optimize_option: Any = OptimizeOption.QAT,
        one_conv_fold: bool = True,
    ) -> None:  # fmt: skip
        self.optimize_option = [check_type("optimize_option", x, OptimizeOption) for x in _listed(optimize_option)]
        if OptimizeOption.LEARNED_SCALE in self.optimize_option:
            raise unsupported("converting a network with OptimizeOption.LEARNED_SCALE")
        self.bn_fold, self.one_conv_fold = check_bool("bn_fold", bn_fold), check_bool("one_conv_fold", one_conv_fold)
        self.freeze_bn, self.act_dtype = check_int("freeze_bn", freeze_bn, 0), _listed(quant_dtype)[-1]
        self.quant_config = create_quant_config(
            quant_delay=_listed(quant_delay), quant_dtype=_listed(quant_dtype), per_channel=_listed(per_channel),
            symmetric=_listed(symmetric), narrow_range=_listed(narrow_range),
        )  # fmt: skip
        for make in self.quant_config:
            make()  # so that a bad setting raises before a network is half converted

    def quantize(self, network: Cell) -> Cell:
        """Convert `network` in place, and return it. It keeps its Parameters, and gains those of the ranges."""
        cells = list(check_type("network", network, Cell).cells_and_names())
        for path, cell in cells:
            if isinstance(cell, _CONVERTED) and cell.has_act and type(cell.activation) not in _ROUNDS_INPUT:
                kinds = [kind.__name__ for kind in _ROUNDS_INPUT]
                raise bad_value(f"'{path}' has the activation {cell.activation}, but only {kinds} can be converted.")
        for path, cell in cells:
            prefix = f"{path}." if path else ""
            if isinstance(cell, _CONVERTED):
                self._convert_layer(cell)
                cell.set_train(cell.training).update_parameters_name(prefix)
            for name, value in list(vars(cell).items()):
                if isinstance(value, Primitive) and value.name in _ROUNDED_OPERATORS and not name.startswith("_"):
                    setattr(cell, name, rounded := self._rounded(value).set_train(cell.training))
                    rounded.update_parameters_name(f"{prefix}{name}.")
        network.update_cell_prefix()
        network.update_cell_type("quant")
        return network

    def _rounded(self, operator: Primitive) -> _Rounded:
        return _Rounded(operator, self.quant_config.activation(ema=True))

    def _convert_layer(self, cell: Any) -> None:
        name = "dense" if isinstance(cell, DenseBnAct) else "conv"
        old = getattr(cell, name)
        new = DenseQuant.from_float(old, self.quant_config) if name == "dense" else self._convolution(cell)
        _share(new, old, "weight", "bias")
        setattr(cell, name, new)
        if cell.has_act:
            before = _ROUNDS_INPUT[type(cell.activation)]
            cell.activation = ActQuant(
                cell.activation, before, fake_before=before, quant_config=self.quant_config, quant_dtype=self.act_dtype
            )
        elif cell.after_fake:
            cell.has_act, cell.activation = True, self._rounded(ops.Identity())

    def _convolution(self, cell: Conv2dBnAct) -> Cell:
        """Return the new convolution, which takes over the Cell's batch normalisation."""
        new: Cell
        if not cell.has_bn:
            return Conv2dQuant.from_float(cell.conv, self.quant_config)
        if not self.bn_fold:
            new = Conv2dBnWithoutFoldQuant.from_float(cell, self.quant_config)
        elif self.one_conv_fold:
            new = Conv2dBnFoldQuantOneConv.from_float(cell, self.quant_config)
        else:
            new = Conv2dBnFoldQuant.from_float(cell, self.quant_config, {"freeze_bn": self.freeze_bn})
        _share(getattr(new, "batchnorm", new), cell.batchnorm, *NORM_PARAMETERS)
        cell.has_bn, cell.batchnorm = False, None
        return new


def query_quant_layers(network: Cell) -> None:
    """Print the path and dtype of each `FakeQuantWithMinMaxObserver`."""
    for path, cell in check_type("network", network, Cell).cells_and_names():
        if isinstance(cell, FakeQuantWithMinMaxObserver):
            print(f"{path:60}\t{cell.quant_dtype}")


def load_nonquant_param_into_quant_net(
    quant_model: Cell, params_dict: Mapping[str, Tensor], quant_new_params: list[str] | None = None
) -> None:
    """Load the checkpoint of a network before its conversion, whose Parameters have other paths.

    Those with the same last word, such as "weight", are paired in order. The checkpoint may lack the ranges, and the
    words in `quant_new_params`, such as "step". If anything else is missing or does not fit, nothing is loaded.
    """
    new = check_type("quant_new_params", [] if quant_new_params is None else quant_new_params, list)
    waiting: dict[str, collections.deque[Tensor]] = collections.defaultdict(collections.deque)
    for name, value in params_dict.items():
        waiting[name.rpartition(".")[2]].append(value)
    with transaction():
        for name, parameter in quant_model.parameters_and_names():
            if values := waiting[word := name.rpartition(".")[2]]:
                if values[0].shape != parameter.shape:
                    raise bad_value(
                        f"'{name}' has shape {parameter.shape}, but the next '{word}' has {values[0].shape}."
                    )
                parameter.set_data(values.popleft())
            elif word not in ("minq", "maxq", "quant_max", *new):
                raise bad_value(f"the checkpoint has no '{word}' left for '{name}'. If it is new, list it as such.")
