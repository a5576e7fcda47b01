"""Turning the functions of a graph into MindIR's messages."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from msjax.base.dtypes import from_numpy
from msjax.exporting.mindir.functions import CALL, Function, Node
from msjax.exporting.mindir.schema import DTYPES, PRODUCER, REFERENCE, Kind, messages
from msjax.exporting.mindir.values import Declared, Monad
from msjax.exporting.mindir.writing.builder import Module

_CODES = {dtype: code for code, dtype in reversed(DTYPES.items())}
_PRIMITIVE, _PRIMITIVE_FUNCTION = 1, 2
# MindSpore 2.10 has no table of inputs for these. Their settings are attributes, and those of the others are inputs.
_WITH_ATTRIBUTES = {
    "MakeTuple", "make_list", "TupleGetItem", "Load", "UpdateState", "Depend", "Partial", "Switch", "TensorMove",
    "Conv2D", "Conv3D", "Conv2DTranspose", "MaxPool", "MaxPool3D", "AvgPool3D", "PadV3", "Sort",
    "TensorScatterUpdate", "TensorScatterMul", "TensorScatterMin", "TensorScatterMax", "Mod", "Rint", "Lgamma",
    "Digamma", "BesselI0e", "BesselI1e", "Igamma", "Igammac", "Zeta", "BitwiseAnd", "BitwiseOr", "BitwiseXor",
    "Invert", "Polygamma", "IgammaGradA", "ComplexAbs", "Imag",
}  # fmt: skip


def describe(tensor: Any, declared: Declared) -> Any:
    tensor.dims.extend(declared.shape)
    tensor.data_type = _CODES[declared.dtype]
    return tensor


def _store(attribute: Any, value: Any, is_item: bool = False) -> None:
    if isinstance(value, tuple):
        attribute.type = Kind.TUPLE
        for item in value:
            _store(attribute.values.add(), item, True)
    elif isinstance(value, np.ndarray):
        attribute.type = Kind.TENSORS
        tensor = attribute.tensors.add(name=b"value0", raw_data=value.tobytes())
        describe(tensor, Declared(from_numpy(value.dtype), value.shape))
    elif isinstance(value, str):
        attribute.type, attribute.s = Kind.STRING, value.encode()
    elif value is None or value is Monad.TOKEN:
        attribute.type = Kind.NONE if value is None else Kind.UMONAD
    else:
        attribute.type = Kind.BOOL if isinstance(value, bool) else Kind.INT64
        if is_item:
            attribute.ints.append(int(value))
        else:
            attribute.i = int(value)


def _declare(attribute: Any, declared: Any) -> None:
    if isinstance(declared, Declared):
        attribute.type = Kind.TENSORS
        describe(attribute.tensors.add(), declared)
    elif isinstance(declared, (tuple, list)):
        attribute.type = Kind.TUPLE if isinstance(declared, tuple) else Kind.LIST
        for item in declared:
            _declare(attribute.values.add(), item)
    elif isinstance(declared, frozenset):
        attribute.type = Kind.FUNCTIONS if len(declared) > 1 else Kind.FUNCTION
        for name in sorted(declared):
            option = attribute.values.add(type=Kind.FUNCTION) if len(declared) > 1 else attribute
            option.s = name
    else:
        attribute.type = declared
        if declared == Kind.SCALAR:
            attribute.tensors.add(dims=[0], data_type=Kind.INT64)


def _declare_value(info: Any, declared: Any) -> None:
    if isinstance(declared, Declared):
        describe(info.tensor.add(), declared)
    else:
        _declare(info.attr_info, declared)
        info.attr_info.name = b"shape"


class Encoder:
    """A function takes what it uses of those around it as further parameters, before its own."""

    def __init__(self, module: Module) -> None:
        self._module, self._primitives, self._stored = module, dict[Any, bytes](), set[bytes]()
        self.model = messages()["Model"](
            ir_version=b"1.1", producer_name=PRODUCER, model_version=b"2.10.0", little_endian=True, mind_ir_version=3
        )
        for number, function in enumerate(module.functions.values()):
            self._function(self.model.functions.add() if number else self.model.graph, function)

    def _function(self, graph: Any, function: Function) -> None:
        graph.name = function.name
        local = {name: function.name + b":" + name for name in function.captured}

        def names(given: Sequence[bytes]) -> list[bytes]:
            found = []
            for name in given:
                if name in self._module.constants and name not in self._stored:
                    self._stored.add(name)
                    node = graph.node.add(name=name, output=[name], op_type=b"Constant")
                    _store(node.attribute.add(name=b"value"), self._module.constants[name])
                callee = self._module.functions.get(name)
                found += [local.get(x, x) for x in (name, *(callee.captured if callee else ()))]
            return found

        for name in (*function.captured, *function.parameters):
            _declare_value(graph.input.add(name=local.get(name, name)), self._module.declared[name])
        for node in function.nodes:
            inputs = names(node.inputs)
            operator = inputs.pop(0) if node.operator == CALL else self._primitive(node)
            scope = f"Default/{node.operator}-op{node.name.decode().rpartition('_')[2]}".encode()
            added = graph.node.add(name=node.name, output=[node.name], op_type=REFERENCE + operator, domain=scope)
            added.input.extend(inputs)
            _declare(added.attribute.add(name=b"shape"), node.declared)
        _declare_value(graph.output.add(name=names([function.result])[0]), self._module.declared[function.result])

    def _primitive(self, node: Node) -> bytes:
        if (key := (node.operator, repr(node.attributes))) not in self._primitives:
            name = self._primitives[key] = f"{node.operator}:{len(self._primitives)}".encode()
            kind = _PRIMITIVE if node.operator in _WITH_ATTRIBUTES else _PRIMITIVE_FUNCTION
            primitive = self.model.primitives.add(name=name, op_type=node.operator.encode(), prim_type=kind)
            for label, value in node.attributes.items():
                _store(primitive.attribute.add(name=label.encode()), value)
        return self._primitives[key]
