"""A whole MindIR model, and its files."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any, BinaryIO

import numpy as np

from msjax import log
from msjax.base.errors import bad_value, unsupported
from msjax.base.protobuf import framed
from msjax.core.state import read
from msjax.exporting.files import Files
from msjax.exporting.mindir.functions import capture
from msjax.exporting.mindir.schema import FROZEN, NOTE, Kind, messages
from msjax.exporting.mindir.values import Monad
from msjax.exporting.mindir.writing import arrays, control, elementwise, matrices, windows
from msjax.exporting.mindir.writing.builder import RULES, Builder, Module, NoRule, Term, declare
from msjax.exporting.mindir.writing.encoding import Encoder, describe
from msjax.exporting.open_sizes import Assumptions, Range
from msjax.exporting.rewrites import functions, indexed, systems
from msjax.exporting.rewrites import windows as window_rewrites
from msjax.exporting.steps import Graph, Value, constant, flatten
from msjax.exporting.tracing import Network, trace
from msjax.train.checkpoint.encryption import Cipher

_WITH_RULES = arrays, control, elementwise, matrices, windows
_REWRITES = {
    **{name: rewrite for name, rewrite in functions.REWRITES.items() if name not in RULES or name == "round"},
    **indexed.REWRITES,
    **systems.REWRITES,
    **window_rewrites.REWRITES,
    "conv_general_dilated": windows.plain_convolution,
}

LARGEST_TOGETHER = 2**30  # bytes of weights. Past it they go in a folder of their own, as in MindSpore
_LARGEST = 2**31 - 2**20  # bytes of one protobuf message
_ALIGNMENT = 64  # of each weight in its file, which begins with that many bytes whose first tells the byte order
_GRAPH, _PARAMETER, _RAW_DATA = 7, 3, 9  # the numbers of these fields in a model, a graph and a tensor


def _checked_inputs(b: Builder, assumed: Assumptions, inputs: list[Term]) -> list[Term]:
    """Read the open sizes. MindIR has no limits on those, so a `Reshape` makes an error of a shape that breaks one."""
    checked = []
    for x, names in zip(inputs, assumed.shapes, strict=True):
        sizes, is_limited = b.node("Shape", [x], (Kind.SCALAR,) * x.ndim), False
        for axis, name in enumerate(names):
            if not isinstance(name, str):
                continue
            limits = assumed.range_of(name)
            is_limited |= name in b.module.variables or limits != Range()
            size, (low, high) = b.node("TupleGetItem", [sizes, axis], Kind.SCALAR), limits.of_variable()
            for operator, number in (("ScalarFloorDiv", limits.multiple), ("ScalarMax", low), ("ScalarMin", high)):
                if number is not None and (number > 1 or operator == "ScalarMin"):
                    size = b.node(operator, [size, number], Kind.SCALAR)
            b.module.variables.setdefault(name, size)
        if is_limited:
            note = {NOTE: f"The inputs must have {assumed.described()}."}
            x = Term(b.op("Reshape", [x, x.shape], x.shape, **note).name, x.declared, x.shape, x.dtype)
        checked.append(x)
    return checked


def _result(b: Builder, like: Any, terms: list[Term]) -> Term:
    """As in MindSpore, a dict becomes the tuple of its values."""
    if isinstance(like, (tuple, list, dict)):
        items = [_result(b, x, terms) for x in (like.values() if isinstance(like, dict) else like)]
        return b.tuple_of(items, "make_list" if isinstance(like, list) else "MakeTuple")
    return b.constant(None) if like is None else terms[like]


def _apart(b: Builder, term: Term) -> Term:
    """In MindSpore a loaded weight, and any view of it, is the weight's own memory."""
    source = term
    while source.made[0] in ("Reshape", "Transpose", "StridedSlice", "BroadcastTo"):
        source = source.made[1]
    is_shared = source.made[0] in (None, "Load", "TupleGetItem")
    return b.op("TensorMove", [term], term.shape) if is_shared else term


def _prune(module: Module) -> None:
    """Leave out the nodes that no result needs. A function comes after the one that it is inside."""
    needed: set[bytes] = set()
    for function in reversed(module.functions.values()):
        needed.add(function.result)
        kept = []
        for node in reversed(function.nodes):
            if node.name in needed:
                needed.update(node.inputs)
                kept.append(node)
        function.nodes = kept[::-1]


def _module(network: Network, steps: Graph) -> tuple[Module, dict[bytes, Value]]:
    b = Builder(Module(), "graph")
    used = {x.name: x for x in steps.values_read() if x.array is not None and x.name is not None}
    weights, references, loads = {}, {}, []
    for name in [name for name in network.weights if name in used or name in network.written]:
        key = b.function.name + f":{name}".encode()
        x = weights[key] = used.get(name) or constant(read(network.weights[name]), name)
        references[name] = Term(key, declare(x.shape, x.dtype), x.shape, x.dtype)
        loads.append(b.op("Load", [references[name], Monad.TOKEN], x.shape))
        b.module.fixed[x] = b.cast(loads[-1], x.dtype)
    inputs = _checked_inputs(b, network.assumed, [b.cast(b.parameter(x, x.name), x.dtype) for x in steps.inputs])
    outputs = [
        b.converted(_apart(b, term), x.dtype) for term, x in zip(b.write(steps, inputs), steps.outputs, strict=True)
    ]
    result = _result(b, network.layout, outputs)
    if loads:  # the chain of states has MindSpore read the weights before anything writes them
        state = b.node(
            "UpdateState", [Monad.TOKEN, b.tuple_of([*loads, *outputs * bool(network.written)])], Kind.UMONAD
        )
        for name, value in zip(network.written, outputs[len(outputs) - len(network.written) :], strict=True):
            assigned = b.op("Assign", [references[name], value, state], value.shape, side_effect_mem=True)
            state = b.node("UpdateState", [state, assigned], Kind.UMONAD)
        result = b.node("Depend", [result, state], result.declared, side_effect_propagate=1)
    b.finish(result)
    _prune(b.module)
    capture(b.module.functions, {*b.module.constants, *weights})
    return b.module, weights


def files(net: Any, inputs: tuple[Any, ...], path: str, cipher: Cipher | None) -> Files:
    network = trace(net, inputs, may_write=True)
    try:
        module, weights = _module(network, flatten(network, _REWRITES))
    except NoRule as error:
        raise unsupported(f"a MindIR graph with an input, a weight or an output {error}") from None
    if (size := sum(x.nbytes for x in module.constants.values() if isinstance(x, np.ndarray))) > _LARGEST // 2:
        raise bad_value(f"the Tensors that are not Parameters take {size} bytes. Make the large ones Parameters.")
    tensors = {}
    for name, x in weights.items():
        tensor = describe(messages()["Tensor"](name=name, ref_key=str(x.name).encode()), declare(x.shape, x.dtype))
        if not network.weights[str(x.name)].requires_grad:
            tensor.doc_string = FROZEN
        tensors[name] = tensor, np.ascontiguousarray(x.array).reshape(-1).view(np.uint8)
    return _laid_out(Encoder(module).model, list(tensors.values()), path, cipher)


def _writer(parts: list[Any], cipher: Cipher | None) -> Callable[[BinaryIO], None]:
    return lambda file: file.writelines(parts if cipher is None else cipher.encrypted(parts))


def _laid_out(model: Any, weights: list[tuple[Any, np.ndarray]], path: str, cipher: Cipher | None) -> Files:
    """The weights go to the disk from where they are. Inside a protobuf message, each would be copied three times."""
    stem, size = path.removesuffix(".mindir"), sum(len(data) for _, data in weights)
    is_split = size > LARGEST_TOGETHER or size + model.ByteSize() > _LARGEST
    graph, end = [model.graph.SerializeToString()], _ALIGNMENT
    outside: list[Any] = [b"\1".ljust(_ALIGNMENT, b"\0")]
    for tensor, data in weights:
        contents = [] if is_split else framed(_RAW_DATA, [data])
        if is_split:
            where, gap = tensor.external_data, bytes(-len(data) % _ALIGNMENT)
            where.location = f"{os.path.basename(stem)}_variables/data_0".encode()
            where.offset, where.length = end, len(data)
            outside, end = [*outside, data, gap], end + len(data) + len(gap)
        graph += framed(_PARAMETER, [tensor.SerializeToString(), *contents])
    model.ClearField("graph")
    parts = [model.SerializeToString(), *framed(_GRAPH, graph)]
    if not is_split:
        return {path: _writer(parts, cipher)}
    log.warning("The weights take %d bytes, so they go in '%s_variables', beside '%s_graph.mindir'.", size, stem, stem)
    return {
        f"{stem}_graph.mindir": _writer(parts, cipher),
        os.path.join(f"{stem}_variables", "data_0"): _writer(outside, cipher),
    }
