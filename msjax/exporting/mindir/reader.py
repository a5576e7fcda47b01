"""Reading a MindIR file into functions of allowed operators. A file is data: nothing in it is imported or executed."""

from __future__ import annotations

import collections
import contextlib
import functools
import io
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from msjax.base.dtypes import int32, int64, is_inexact
from msjax.base.errors import bad_value, unsupported
from msjax.core.parameter import Parameter
from msjax.exporting.mindir import operators, values
from msjax.exporting.mindir.functions import CALL, SEQUENCES, Function, Node, link
from msjax.exporting.mindir.interpreter import CONTROL, FuncGraph
from msjax.exporting.mindir.schema import FROZEN, PRODUCER, REFERENCE, messages
from msjax.exporting.mindir.values import Monad, shown, text
from msjax.runtime.memory import return_freed_memory
from msjax.train.checkpoint.contents import Damage
from msjax.train.checkpoint.encryption import Cipher, check_encryption

_LARGEST = 2**31  # bytes that protobuf can parse
_TOKEN = b"\0token"
_WITHOUT_EFFECT = (*SEQUENCES, "Load", "TupleGetItem", "TupleToTensor")
_SIZED = ("PadV3", "Reshape", "BroadcastTo", "DynamicBroadcastTo", "Tile", "StridedSlice", "ResizeBilinearV2")
_NORMS = ("BatchNorm", "BatchNormExt", "InstanceNorm")  # whose fourth and fifth inputs are statistics, not trained


def read(path: Path, cipher: Cipher | None) -> FuncGraph:
    try:
        reader = _Reader(path, cipher)
    except Damage as damage:
        if cipher is not None:
            raise bad_value(f"'dec_key' is not the key of '{path}', or the file is damaged: {damage}.") from None
        raise bad_value(f"'{path}' is damaged, or is no MindIR file: {damage}.") from None
    except NotImplementedError as error:
        raise NotImplementedError(f"{error} So it cannot load '{path}'.") from None
    return_freed_memory()  # the parsed file
    return reader.graph()


def _contents(path: Path, cipher: Cipher | None) -> bytes:
    with path.open("rb") as file:
        check_encryption(file, f"'{path}'", cipher)
        file.seek(0)
        return file.read() if cipher is None else cipher.decrypted(file)


def _opener(cipher: Cipher | None) -> values.Opener:
    """Return what opens a file of weights. An encrypted one is decrypted once, for all of them."""
    if cipher is None:
        return lambda path: path.open("rb")
    plain = functools.cache(lambda path: _contents(path, cipher))
    return lambda path: io.BytesIO(plain(path))


def _parse(path: Path, cipher: Cipher | None) -> Any:
    from google.protobuf.message import DecodeError

    if (size := path.stat().st_size) > _LARGEST:
        raise Damage(f"it has {size} bytes, and the format holds at most {_LARGEST}")
    try:
        model = messages()["Model"].FromString(_contents(path, cipher))
    except DecodeError:
        raise Damage("it does not parse") from None
    if not model.HasField("graph"):
        raise Damage("it holds no graph")
    if model.HasField("little_endian") and not model.little_endian:
        raise unsupported("big-endian MindIR")
    if model.graph.map_parameter:
        raise unsupported("MapParameter")
    return model


def _attributes(protos: Iterable[Any]) -> dict[str, Any]:
    """MindSpore's compiler leaves notes of many kinds on an operator. Those that it runs by are plain values."""
    found = {}
    for attribute in protos:
        with contextlib.suppress(Damage):
            found[text(attribute.name)] = values.value_of(attribute)
    return found


def _declared_input(info: Any) -> Any:
    return values.declared_tensor(info.tensor[0]) if info.tensor else values.declared(info.attr_info)


def _with_plain_sizes(nodes: list[Node]) -> Iterator[Node]:
    """Pass sizes as the numbers from which their tensors were made. A further export can then leave them open."""
    sizes: set[bytes] = set()
    sources: dict[bytes, bytes] = {}
    for node in nodes:
        first = node.inputs[0] if node.inputs else b""
        if node.operator == "Shape" or (node.operator == "TupleGetItem" and first in sizes):
            sizes.add(node.name)
        elif node.operator == "TupleToTensor" or (node.operator == "ScalarToTensor" and first in sizes):
            is_whole = node.declared is None or getattr(node.declared, "dtype", None) in (int32, int64)
            sources |= {node.name: first} if is_whole else {}
        elif node.operator == "TensorToScalar" and sources.get(first) in sizes:
            node = node._replace(operator="identity", inputs=(sources[first],))
        elif node.operator in _SIZED:
            node = node._replace(inputs=(*node.inputs[:1], *(sources.get(name, name) for name in node.inputs[1:])))
        yield node


class _Reader:
    """Takes all that it needs from the parsed file, so that this is freed before the weights become Tensors."""

    def __init__(self, path: Path, cipher: Cipher | None) -> None:
        model = _parse(path, cipher)
        return_freed_memory()  # the file's bytes, which would otherwise count as a third copy of the weights
        self._path, self._is_ours = path, model.producer_name == PRODUCER
        self._primitives = {x.name: (text(x.op_type), _attributes(x.attribute)) for x in model.primitives}
        self._constants: dict[bytes, Any] = {_TOKEN: Monad.TOKEN}
        self._names: set[bytes] = set()
        self._aliases: dict[bytes, bytes] = {}
        self._main, graphs = model.graph.name, (model.graph, *model.functions)
        self._inputs = {x.name: _declared_input(x) for x in model.graph.input}
        self._check_operators(graphs)
        self._functions = {self._new(graph.name): self._function(graph) for graph in graphs}
        self._arrays: dict[bytes, np.ndarray] = {}
        self._frozen = {x.name for x in model.graph.parameter if x.doc_string == FROZEN}
        self._read_weights(model.graph.parameter, _opener(cipher))
        self._simplify()
        link(self._main, self._functions, {*self._constants, *self._arrays})

    def _new(self, name: bytes) -> bytes:
        if name in self._names or name == _TOKEN:
            raise Damage(f"two values are named {shown(name)}")
        self._names.add(name)
        return name

    def _check_operators(self, graphs: Iterable[Any]) -> None:
        types = {node.op_type for graph in graphs for node in graph.node}
        used = {self._operator(x)[0] for x in types} - {CALL, "Constant", "Depend", "UpdateState", *CONTROL}
        if lacking := sorted(used - operators.table().keys()):
            names = ", ".join(f"{name!r:.60}" for name in lacking[:20])
            raise unsupported(f"reading the operator{'s' * (len(lacking) > 1)} {names} from MindIR")

    def _operator(self, op_type: bytes) -> tuple[str, Mapping[str, Any] | None]:
        """Before 1.7, a node had its operator's name and attributes itself."""
        if op_type.startswith(REFERENCE):
            return self._primitives.get(op_type.removeprefix(REFERENCE), (CALL, {}))
        return text(op_type), None

    def _read_weights(self, tensors: Iterable[Any], opener: values.Opener) -> None:
        """Weights that overlap would let a small file ask for any amount of memory."""
        path, ends = self._path.resolve(), dict[str, int]()
        for tensor in sorted(tensors, key=lambda x: (x.external_data.offset, x.external_data.length)):
            self._arrays[self._new(tensor.name)] = values.array_of(tensor, (path, opener))
            if tensor.HasField("external_data") and not tensor.HasField("raw_data"):
                where = tensor.external_data
                if where.offset < ends.get(source := os.path.realpath(path.parent / text(where.location)), 0):
                    raise Damage(f"{shown(tensor.name)} overlaps another weight")
                ends[source] = where.offset + where.length
        self._arrays = {tensor.name: self._arrays[tensor.name] for tensor in tensors}

    def _function(self, graph: Any) -> Function:
        if len(graph.output) != 1:
            raise Damage(f"the graph {shown(graph.name)} has {len(graph.output)} results")
        parameters = tuple(self._new(x.name) for x in graph.input)
        return Function(graph.name, parameters, list(self._nodes(graph)), graph.output[0].name)

    def _nodes(self, graph: Any) -> Iterator[Node]:
        for node in graph.node:
            if len(node.output) != 1:
                raise Damage(f"the node {shown(node.name)} has {len(node.output)} results")
            name, inputs = self._new(node.output[0]), tuple(node.input)
            operator, attributes = self._operator(node.op_type)
            if operator == "Constant":
                if not node.attribute:
                    raise Damage(f"the constant {shown(name)} has no value")
                self._constants[name] = values.value_of(node.attribute[0])
            elif operator == "UpdateState":
                self._aliases[name] = _TOKEN
            elif operator == "Depend" and inputs:
                self._aliases[name] = self._aliases.get(inputs[0], inputs[0])
            else:
                declared = next((values.declared(x) for x in node.attribute if x.name == b"shape"), None)
                inputs = (node.op_type.removeprefix(REFERENCE), *inputs) if operator == CALL else inputs
                yield Node(
                    name, operator, _attributes(node.attribute) if attributes is None else attributes, inputs, declared
                )

    def _simplify(self) -> None:
        """Leave out the nodes that only order side effects, so that a call whose result is returned comes last."""
        for function in self._functions.values():
            function.result = self._aliases.get(function.result, function.result)
            nodes = [
                x._replace(inputs=tuple(self._aliases.get(name, name) for name in x.inputs)) for x in function.nodes
            ]
            function.nodes = list(_with_plain_sizes(nodes))
        uses = collections.Counter(name for function in self._functions.values() for name in function.names_read())
        for function in self._functions.values():
            kept = []
            for node in reversed(function.nodes):
                if uses[node.name] or node.operator not in _WITHOUT_EFFECT:
                    kept.append(node)
                else:
                    uses.subtract(node.inputs)
            function.nodes = kept[::-1]

    def _statistics(self) -> set[bytes]:
        nodes = [node for function in self._functions.values() for node in function.nodes]
        loaded = {node.name: node.inputs[0] for node in nodes if node.operator == "Load" and node.inputs}
        return {loaded.get(name, name) for node in nodes if node.operator in _NORMS for name in node.inputs[3:5]}

    def graph(self) -> FuncGraph:
        """A weight's name in the file is its graph's name, a colon and its own."""
        weights, frozen = {}, self._frozen | self._statistics()
        for key in list(self._arrays):
            array = self._arrays.pop(key)
            name = text(key.removeprefix(self._main + b":"))
            weights[key] = Parameter(array, name, is_inexact(array.dtype) and key not in frozen)
        return FuncGraph(self._path, self._main, self._functions, self._constants, weights, self._inputs, self._is_ours)
