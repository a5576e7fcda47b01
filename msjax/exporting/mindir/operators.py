"""The table of operators that a MindIR file may hold, and how a node's inputs and attributes reach each one."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import jax.numpy as jnp

from msjax import ops
from msjax.base import dtypes
from msjax.base.dtypes import is_inexact
from msjax.core.primitive import Primitive
from msjax.core.tensor import Tensor, wrap
from msjax.exporting.mindir import mint_operators, python_operators
from msjax.exporting.mindir.functions import Node
from msjax.exporting.mindir.schema import CHOICES, PAD_MODES
from msjax.exporting.mindir.values import Declared
from msjax.ops.array.sizes import is_open

Operator = Callable[[Node, list[Any]], Any]
Settings = dict[str, Any]

# These families compute on tensors and do nothing else. The others call Python, or other processes.
_FAMILIES = [
    "array",
    "elementwise",
    "image",
    "linalg",
    "loss",
    "nn",
    "optim",
    "random",
    "reductions",
    "sparse",
    "spectral",
]
# The attribute in which MindSpore keeps an argument, where that has another name.
_STORED_AS = {
    "data_format": ("format",), "group": ("groups",), "stride": ("strides",), "dilation": ("dilations",),
    "kernel_size": ("ksize",), "transpose_a": ("transpose_x1", "adj_x1"), "transpose_b": ("transpose_x2", "adj_x2"),
    "reduction": ("reduce",),
}  # fmt: skip
# A number among the inputs of these is an operand, and never a size.
_TAKE_NUMBERS = (
    "Add", "AddScalar", "AddExt", "Sub", "SubScalar", "SubExt", "Mul", "Muls", "Div", "Divs", "RealDiv", "DivMods",
    "FloorDivScalar", "RemainderTensorScalar", "PowTensorScalar", "Maximum", "Minimum", "ClampScalar", "EqScalar",
    "LessScalar", "GreaterEqualScalar", "ScalarToTensor", "Cast",
)  # fmt: skip
# MindSpore's compiler may add "View" to the names of these. Here each gives a view anyway.
_WITH_VIEWS = (
    "Reshape", "View", "ViewAs", "ViewDtype", "FlattenExt", "Squeeze", "ExpandAs", "Slice", "Split", "TExt", "Meshgrid",
    "BroadcastToView", "ChunkView", "DiagonalView", "ExpandDimsView", "NarrowView", "SelectExtView", "SliceExtView",
    "SplitTensorView", "SplitWithSizeView", "TransposeView", "TransposeExtView", "UnstackExtView", "RealView",
    "ImagView",
)  # fmt: skip
_SCATTERS = {0: "none", 1: "add", 2: "mul", "multiply": "mul"}


@functools.cache
def _parameters(function: Callable[..., Any]) -> tuple[str, ...]:
    found = inspect.signature(function).parameters.values()
    return tuple(p.name for p in found if p.kind is p.POSITIONAL_OR_KEYWORD and p.name != "self")


def _decoded(name: str, value: Any) -> Any:
    return CHOICES[name].get(value, value) if name in CHOICES and type(value) is int else value


def _arguments(function: Callable[..., Any], inputs: list[Any]) -> list[Any]:
    names = _parameters(function)
    return [*map(_decoded, names, inputs), *inputs[len(names) :]]


def _settings(kind: type[Primitive], attributes: Mapping[str, Any]) -> dict[str, Any]:
    names = _parameters(kind.__init__) if kind.__init__ is not Primitive.__init__ else ()
    keys = {name: next((x for x in (name, *_STORED_AS.get(name, ())) if x in attributes), None) for name in names}
    return {name: attributes[key] for name, key in keys.items() if key is not None}


def _primitive(kind: type[Primitive], node: Node, inputs: list[Any]) -> Any:
    """A Primitive's arguments are attributes or, in most operators from 2.3, further inputs after its own."""
    count, settings = len(_parameters(kind.__call__)), _settings(kind, node.attributes)
    if count and len(inputs) > count:
        if len(inputs) - count > len(names := _parameters(kind.__init__)) or kind.__init__ is Primitive.__init__:
            raise TypeError(f"It has {len(inputs)} inputs, which is more than it takes.")
        inputs, settings = inputs[:count], settings | dict(zip(names, inputs[count:], strict=False))
    if (adjust := _ADJUSTMENTS.get(kind.__name__)) is not None:
        settings |= adjust(settings)
    return kind(**{name: _decoded(name, value) for name, value in settings.items()})(*_arguments(kind.__call__, inputs))


def _function(function: Callable[..., Any], node: Node, inputs: list[Any]) -> Any:
    return function(*_arguments(function, inputs))


def _cast(node: Node, inputs: list[Any]) -> Any:
    """An old file may have the dtype as an attribute."""
    dtype = inputs[1] if len(inputs) > 1 else node.attributes.get("dst_type", node.attributes.get("DstT"))
    return ops.Cast()(inputs[0], _decoded("dtype", dtype))


def _div(node: Node, inputs: list[Any]) -> Any:
    """Before 2.3, a quotient of integers was truncated."""
    x, y = inputs
    if isinstance(node.declared, Declared) and not is_inexact(node.declared.dtype.numpy):
        return ops.TruncateDiv()(x, y)
    is_exact = isinstance(x, Tensor) and not is_inexact(x.dtype.numpy) and isinstance(node.declared, Declared)
    return ops.Div()(x.astype(node.declared.dtype) if is_exact else x, y)


def _with_numbers(operator: Operator, node: Node, inputs: list[Any]) -> Any:
    return operator(node, list(map(python_operators.as_number, inputs)))


def _counting(operator: Operator, node: Node, inputs: list[Any]) -> Any:
    """Count up to an open size."""
    if not is_open(*inputs[:3]):
        return operator(node, inputs)
    return wrap(jnp.arange(inputs[0], inputs[1], inputs[2], node.declared.dtype.numpy))


def _lstm(node: Node, inputs: list[Any]) -> Any:
    """On a CPU, each layer and direction has one bias, which is the sum of the two."""
    lstm, (x, h, c, weights) = ops.LSTM(**_settings(ops.LSTM, node.attributes)), inputs
    gates, count = 4 * lstm.hidden_size, lstm.num_layers * lstm.num_directions
    later = (lstm.num_layers - 1) * lstm.num_directions * lstm.hidden_size
    matrices = gates * (lstm.num_directions * (lstm.input_size + later) + count * lstm.hidden_size)
    if lstm.has_bias and weights.size == matrices + count * gates:
        biases = weights.reshape(-1)[matrices:].reshape(count, gates)
        weights = ops.concat([weights.reshape(-1)[:matrices], ops.pad(biases, (0, gates)).reshape(-1)])
    return lstm(x, h, c, weights)


def _window(settings: Settings, channels_last: bool = False) -> Settings:
    """MindSpore stores a window's sizes with ones for the batch and the channels."""
    rank = 3 if "D" in settings.get("data_format", "") else 2
    axes = slice(1, -1) if channels_last else slice(2, None)
    names = settings.keys() & {"kernel_size", "ksize", "strides", "stride", "dilation", "pads"}
    return {name: x[axes] for name in names if isinstance(x := settings[name], tuple) and len(x) == rank + 2}


def _convolution(settings: Settings) -> Settings:
    """`pad_list` holds what "same" came to at the size of the export, or -1 where that was open."""
    if str(settings.get("pad_mode")).lower() == "pad":
        return _window(settings)
    return _window(settings) | {name: x for name, x in (("pad", 0), ("pad_list", None)) if name in settings}


def _pooling(settings: Settings) -> Settings:
    if str(settings.get("pad_mode")).lower() in ("same", "valid"):
        return {"ceil_mode": None, "pad_list": 0}
    return {"ceil_mode": bool(settings.get("ceil_mode")), "pad_mode": "pad"}


def _with_argmax(settings: Settings) -> Settings:
    """The result has the dtype that the node declares."""
    return _window(settings) | {"argmax_type": dtypes.int64}


def _unpooling(settings: Settings) -> Settings:
    return _window(settings, settings.get("data_format", "").endswith("C"))


_ADJUSTMENTS: dict[str, Callable[[Settings], Settings]] = {
    **dict.fromkeys(("Conv2D", "Conv2DTranspose", "Conv2DBackpropInput", "Conv2DBackpropFilter"), _convolution),
    **dict.fromkeys(("Conv3D", "Conv3DTranspose", "Conv3DBackpropInput", "Conv3DBackpropFilter"), _convolution),
    **dict.fromkeys(("MaxPoolWithArgmaxV2", "MaxPoolGradWithArgmaxV2", "MaxPool3DWithArgmax"), _with_argmax),
    **dict.fromkeys(("MaxUnpool2D", "MaxUnpool3D"), _unpooling),
    "MaxPool3D": _pooling,
    "MaxPoolWithArgmax": lambda settings: _window(settings, True),
    "ExtractImagePatches": lambda settings: {"padding": PAD_MODES.get(settings["padding"], settings["padding"])},
    "TensorScatterElements": lambda settings: {"reduction": _SCATTERS.get(x := settings.get("reduction", 0), x)},
}  # fmt: skip


@functools.cache
def table() -> dict[str, Operator]:
    rooms = tuple(f"msjax.ops.{family}." for family in _FAMILIES)
    kinds = {
        name: kind
        for name, kind in vars(ops).items()
        if isinstance(kind, type) and issubclass(kind, Primitive) and kind.__call__.__module__.startswith(rooms)
    }
    functions = mint_operators.FUNCTIONS | python_operators.FUNCTIONS
    found: dict[str, Operator] = {
        **{name: functools.partial(_primitive, kind) for name, kind in kinds.items()},
        **{name: functools.partial(_function, function) for name, function in functions.items()},
        "Cast": _cast,
        "Div": _div,
        "LSTM": _lstm,
        "ScalarCast": lambda node, inputs: ops.ScalarCast()(inputs[0], _decoded("dtype", inputs[1])),
    }
    found["Assert"] = functools.partial(_primitive, ops.Assert)
    found |= {f"{name}View": found[name] for name in _WITH_VIEWS}
    found |= {name: functools.partial(_with_numbers, found[name]) for name in _TAKE_NUMBERS}
    return found | {name: functools.partial(_counting, found[name]) for name in ("Range", "Arange")}
