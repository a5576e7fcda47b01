"""A whole ONNX model, and its files."""

from __future__ import annotations

import functools
import os
from collections.abc import Sequence
from typing import Any, BinaryIO

import jax
import numpy as np
import onnx
import onnx_ir as ir

from msjax.base.checks import is_open
from msjax.base.errors import bad_value, unsupported
from msjax.base.protobuf import framed
from msjax.exporting.files import Files
from msjax.exporting.onnx import arrays, control, elementwise, patterns, windows
from msjax.exporting.onnx.builder import Builder, NoRule, element_type, values_read
from msjax.exporting.rewrites import functions, indexed
from msjax.exporting.rewrites import windows as window_rewrites
from msjax.exporting.steps import Value, flatten
from msjax.exporting.tracing import Network, unique

_WITH_RULES = arrays, control, elementwise, patterns, windows
_REWRITES = functions.REWRITES | indexed.REWRITES | window_rewrites.REWRITES

OPSET, IR_VERSION = 18, 8
LARGEST = 2**31 - 2**20  # bytes of one protobuf message
_LARGEST_INLINE = 1024  # bytes of an array that stays in the model, where the others are in a file of their own
_ALIGNMENT = 4096  # in that file, so that a runtime can map it
_GRAPH, _INITIALIZER, _RAW_DATA = 7, 5, 9  # the numbers of these fields in a model, a graph and a tensor


def _checked_inputs(b: Builder, network: Network, inputs: list[ir.Value]) -> list[ir.Value]:
    """Read the open sizes. Where the trace assumed more than ONNX can declare, make a wrong shape an error."""
    assumed, errors = network.assumed, []
    for array, shape in zip(inputs, assumed.shapes, strict=True):
        for axis, name in enumerate(shape):
            if not isinstance(name, str):
                continue
            size, limits = b.op("Gather", b.op("Shape", array), np.int64(axis)), assumed.range_of(name)
            if name not in b.variables and limits == type(limits)():
                b.variables[name] = size
                continue
            if name not in b.variables:
                low, high = (None if x is None else np.int64(x) for x in limits.of_variable())
                b.variables[name] = b.op("Clip", b.op("Div", size, np.int64(limits.multiple)), low, high)
            errors.append(b.op("Abs", b.op("Sub", size, b.op("Mul", b.variables[name], np.int64(limits.multiple)))))
    if not errors:
        return inputs
    # ONNX has no assertion, but an index out of range is an error, and its message has the node's name.
    zero = b.op("Gather", b.sizes([0]), functools.reduce(functools.partial(b.op, "Add"), errors))
    b.nodes[-1].name = f"The inputs must have {assumed.described()}"
    return [
        b.op("Reshape", array, b.op("Add", b.op("Shape", array), zero)) if is_open(*like.shape) else array
        for array, like in zip(inputs, network.inputs.values(), strict=True)
    ]


def _output_names(network: Network, given: Sequence[str], taken: list[str]) -> list[str]:
    """A result in a dict is named after its key."""
    paths = [path for path, _ in jax.tree.leaves_with_path(network.result)]
    if not paths:
        raise bad_value("the network returns no Tensor, and an ONNX model needs an output.")
    if len(given) > len(paths):
        raise bad_value(f"'output_names' has {len(given)} names, but the network has {len(paths)} outputs.")
    names = list(given)
    for path in paths[len(given) :]:
        key = getattr(path[-1], "key", None) if path else None
        names.append(unique(key if isinstance(key, str) and key else "output", {*taken, *names}))
    return names


def _resizing(name: str, inputs: list[Value], outputs: list[Value]) -> tuple[str, dict[str, Any]] | None:
    settings = windows.resizing(name, inputs[0], outputs[0]) if len(inputs) == len(outputs) == 1 else None
    return ("call:resize_image", settings) if settings else None


def files(
    network: Network,
    path: str,
    input_names: Sequence[str],
    output_names: Sequence[str],
    stores_weights: bool,
    lists_weights: bool,
) -> Files:
    """`lists_weights` makes each weight an input too, and without `stores_weights` it is nothing else."""
    input_names = [*input_names, *list(network.inputs)[len(input_names) :]]
    output_names = _output_names(network, output_names, [*input_names, *network.weights])
    names = [*input_names, *output_names, *network.weights]
    if twice := [name for name in (*input_names, *output_names) if names.count(name) > 1]:
        raise bad_value(f"two inputs, outputs or weights are named {twice[0]!r}. Give each a name of its own.")
    steps, b = flatten(network, _REWRITES, _resizing), Builder(names)
    try:
        inputs = list(map(b.declare, steps.inputs, input_names))
        graph = b.graph(network.name, inputs, b.write(steps, _checked_inputs(b, network, inputs)), steps.outputs)
    except NoRule as error:
        raise unsupported(f"an ONNX model with an input or an output {error}") from None
    for output, name in zip(graph.outputs, output_names, strict=True):
        output.name = name
    used = {value for node in graph for value in values_read(node)}
    stored = {str(value.name): array for value, array in b.arrays.items() if value in used}
    for name in [name for name in network.weights if name in stored and lists_weights]:
        graph.inputs.append(b.declare(stored[name] if stores_weights else stored.pop(name), name))
    graph.opset_imports[""] = OPSET
    model = ir.to_proto(ir.Model(graph, ir_version=IR_VERSION, producer_name="msjax"))
    return _laid_out(model, stored, path)


def _laid_out(model: onnx.ModelProto, stored: dict[str, np.ndarray], path: str) -> Files:
    """The weights go to the disk from where they are. Inside a protobuf message, each would be copied three times."""
    data = {name: np.ascontiguousarray(array).reshape(-1).view(np.uint8) for name, array in stored.items()}
    is_split = model.ByteSize() + sum(len(name) + len(x) + 128 for name, x in data.items()) > LARGEST
    graph, outside, end = [model.graph.SerializeToString()], {}, 0
    for name, array in stored.items():
        tensor = onnx.TensorProto(name=name, dims=array.shape, data_type=element_type(array.dtype))
        contents = framed(_RAW_DATA, [data[name]])
        if is_split and array.nbytes > _LARGEST_INLINE:
            offset = -(-end // _ALIGNMENT) * _ALIGNMENT
            outside[offset], end, contents = data[name], offset + array.nbytes, []
            tensor.data_location = onnx.TensorProto.EXTERNAL
            where = {"location": f"{os.path.basename(path)}.data", "offset": offset, "length": array.nbytes}
            for key, value in where.items():
                tensor.external_data.add(key=key, value=str(value))
        graph += framed(_INITIALIZER, [tensor.SerializeToString(), *contents])
    model.ClearField("graph")
    parts = [model.SerializeToString(), *framed(_GRAPH, graph)]

    def write_weights(file: BinaryIO) -> None:
        for offset, contents in outside.items():
            file.seek(offset)
            file.write(contents.data)

    written: Files = {path: lambda file: file.writelines(parts)}
    return written | {f"{path}.data": write_weights} if outside else written
