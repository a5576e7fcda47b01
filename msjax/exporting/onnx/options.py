"""The options of an export to ONNX, which are those of `mindspore.onnx.export`."""

from __future__ import annotations

import contextlib
import importlib
from collections.abc import Iterator
from typing import Any

from msjax.base.checks import check_axis, check_bool, check_type
from msjax.base.errors import bad_value, named
from msjax.exporting.files import Files
from msjax.exporting.open_sizes import Sizes, as_variable
from msjax.exporting.tracing import input_shapes, trace, unique
from msjax.nn.cell.cell import Cell


@contextlib.contextmanager
def _predicting(net: Any) -> Iterator[None]:
    """As in MindSpore, a Cell is written to ONNX as it predicts. Each of its Cells then gets its own mode back."""
    modes = [(cell, cell.training) for _, cell in net.cells_and_names()] if isinstance(net, Cell) else []
    if not any(mode for _, mode in modes):
        yield
        return
    try:
        net.set_train(False)
        yield
    finally:
        for cell, mode in modes:
            cell.set_train(mode)


def _names(option: str, names: Any) -> list[str]:
    if not isinstance(names, (list, tuple, type(None))) or not all(isinstance(x, str) and x for x in names or ()):
        raise bad_value(f"'{option}' must be a list of names, but got {names!r:.80}.")
    return list(names or ())


def _opened(shapes: dict[str, Sizes], dynamic_axes: Any, outputs: list[str]) -> list[Sizes]:
    """Return the inputs' shapes with a name for each chosen axis. An output's sizes follow from those."""
    if not isinstance(dynamic_axes, dict):
        raise bad_value(f"'dynamic_axes' must be a dict, as {{'x': {{0: 'batch'}}}}, but got {dynamic_axes!r:.80}.")
    opened, symbols = {name: list(shape) for name, shape in shapes.items()}, dict[str, str]()
    for name, axes in dynamic_axes.items():
        if name not in opened and name not in outputs:
            raise bad_value(f"'dynamic_axes' names {name!r}, but the inputs are {list(opened)}. Set 'input_names'.")
        for axis in check_type("dynamic_axes", axes, dict, list, tuple) if name in opened else ():
            label = str(axes[axis] if isinstance(axes, dict) else f"{name}_{axis}")
            if label not in symbols:
                symbols[label] = unique(as_variable(label), symbols.values())
            opened[name][check_axis(axis, len(opened[name]), "dynamic_axes")] = symbols[label]
    return list(map(tuple, opened.values()))


def files(
    net: Any,
    inputs: tuple[Any, ...],
    path: str,
    *,
    input_names: Any = None,
    output_names: Any = None,
    export_params: bool = True,
    keep_initializers_as_inputs: bool = False,
    dynamic_axes: Any = None,
) -> Files:
    try:
        model = importlib.import_module("msjax.exporting.onnx.model")
    except ModuleNotFoundError as error:
        raise named(
            ModuleNotFoundError, f"ONNX needs {error.name}. In msjax's folder, run: pip install '.[onnx]'"
        ) from error
    given, outputs, shapes = (
        _names("input_names", input_names),
        _names("output_names", output_names),
        input_shapes(net, inputs),
    )
    if len(given) > len(shapes):
        raise bad_value(f"'input_names' has {len(given)} names, but the network has {len(shapes)} inputs.")
    if len(renamed := dict(zip([*given, *list(shapes)[len(given) :]], shapes.values(), strict=True))) < len(shapes):
        raise bad_value(f"'input_names' is {given}, which gives two inputs one name.")
    stores = check_bool("export_params", export_params)
    lists = check_bool("keep_initializers_as_inputs", keep_initializers_as_inputs) or not stores
    with _predicting(net):
        network = trace(net, inputs, _opened(renamed, dynamic_axes or {}, outputs))
    return model.files(network, path, given, outputs, stores, lists)
