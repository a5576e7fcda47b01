"""Building the nodes of an ONNX graph from a network's steps."""

from __future__ import annotations

import collections
import functools
import itertools
import math
from collections.abc import Callable, Iterable, MutableMapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx_ir as ir

from msjax.base.checks import is_open
from msjax.base.dtypes import is_float
from msjax.exporting.matching import compact
from msjax.exporting.open_sizes import evaluate
from msjax.exporting.steps import Graph, Step, Value
from msjax.exporting.tracing import unique

_SMALL = 64  # elements of a constant that is stored once, however often it is made


class NoRule(Exception):
    """ONNX cannot hold this form of a primitive. The text says which form."""


class Held(NamedTuple):
    """An array that broadcasts to a step's value. It is expanded only for a step that needs that."""

    array: ir.Value
    shape: tuple[Any, ...]


# `rule(builder, result, *inputs, **parameters)` returns an ONNX value or a Held, or a list where `result` is one.
RULES: dict[str, Callable[..., Any]] = {}
# These are tried first, on the whole step. Each may write it together with the steps before it, or return None.
PATTERNS: dict[str, list[Callable[[Builder, Step], Any]]] = collections.defaultdict(list)
_MANY_RESULTS = {"split", "top_k", "cond", "while", "scan"}


def rule(names: str) -> Callable[[Any], Any]:
    def register(write: Any) -> Any:
        RULES.update(dict.fromkeys(names.split(), write))
        return write

    return register


def pattern(names: str) -> Callable[[Any], Any]:
    def register(write: Any) -> Any:
        for name in names.split():
            PATTERNS[name].append(write)
        return write

    return register


def element_type(dtype: Any) -> ir.DataType:
    if not isinstance(dtype, np.dtype) or dtype.kind == "c" or not (dtype.kind in "biu" or is_float(dtype)):
        raise NoRule(f"in {dtype}")
    return ir.DataType.from_numpy(dtype)


def working_type(dtype: Any) -> np.dtype:
    """Return the dtype in which to compute. Runtimes have most operators only for the signed 32- and 64-bit ones."""
    if is_float(dtype):
        return np.dtype(np.float32) if dtype.name == "bfloat16" else dtype
    if dtype == np.uint64:
        raise NoRule("in uint64")
    return np.dtype(np.int64 if dtype in (np.uint32, np.int64) else np.int32)


class Builder:
    """The nodes of one graph. That of a branch or a loop sees the values of the graphs around it."""

    def __init__(self, taken: Iterable[str] = (), parent: Builder | None = None) -> None:
        self.nodes: list[ir.Node] = []
        self._held: MutableMapping[Value, Held] = collections.ChainMap({}, parent._held if parent else {})
        self._made: MutableMapping[Any, Any] = collections.ChainMap({}, parent._made if parent else {})
        # The rest is shared by all the graphs of a model.
        self.arrays: dict[ir.Value, np.ndarray] = parent.arrays if parent else {}
        self.variables: dict[str, ir.Value] = parent.variables if parent else {}  # of the open sizes
        self.fixed: set[Value] = parent.fixed if parent else set()  # the results that follow from weights alone
        self.notes: dict[Value, Any] = parent.notes if parent else {}  # what a pattern knows of a result
        self._stored: dict[Any, ir.Value] = parent._stored if parent else {}
        self._taken: set[str] = parent._taken if parent else set(taken)
        self._numbers: Any = parent._numbers if parent else itertools.count()

    def child(self) -> Builder:
        return Builder(parent=self)

    def _fresh(self, stem: str) -> ir.Value:
        return ir.Value(name=unique(f"{stem}_{next(self._numbers)}", self._taken))

    def declare(self, like: Any, name: str | None = None) -> ir.Value:
        """Return an input with the shape and dtype of `like`."""
        return describe(self._fresh("state") if name is None else ir.Value(name=name), like)

    def bind(self, value: Value, array: ir.Value) -> None:
        self._held[value] = Held(array, value.shape)

    def ops(self, kind: str, inputs: Sequence[Any], count: int, **attributes: Any) -> list[ir.Value]:
        """Add a node with `count` results. An input may be an ONNX value, a step's value, an array or None."""
        given = [self.array(x) if x is not None else None for x in inputs]
        key = kind, *given, count, repr(attributes) if kind not in ("If", "Loop") else object()
        if key not in self._made:
            outputs = self._made[key] = [self._fresh(kind) for _ in range(count)]
            self.nodes.append(ir.node(kind, given, attributes, outputs=outputs, name=outputs[0].name))
        return self._made[key]

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> ir.Value:
        return self.ops(kind, inputs, 1, **attributes)[0]

    def constant(self, array: Any, name: str | None = None) -> ir.Value:
        array = np.asarray(array)
        element_type(array.dtype)
        key = name or ((array.shape, array.dtype, array.tobytes()) if array.size <= _SMALL else object())
        if key not in self._stored:
            self._stored[key] = self._fresh("constant") if name is None else ir.Value(name=name)
            self.arrays[self._stored[key]] = array
        return self._stored[key]

    def held(self, value: Value) -> Held:
        if value not in self._held:
            assert value.array is not None, "a step's inputs are made before it"
            array = compact(value.array) if value.is_constant and value.array.size <= 2**16 else value.array
            stored = array.reshape(()) if value.is_constant and array.size == 1 else array
            self._stored[value] = self._stored.get(value) or self.constant(stored, value.name)
            self._held[value] = Held(self._stored[value], stored.shape)
        return self._held[value]

    def array(self, value: Any) -> ir.Value:
        """Return the ONNX value of a step's value in its whole shape, or of a constant."""
        if isinstance(value, ir.Value):
            return value
        if not isinstance(value, Value):
            return self.constant(value)
        if value.is_constant and math.prod(value.shape) <= _SMALL:
            return self.constant(value.array)
        array, shape = self.held(value)
        if math.prod(shape) == math.prod(value.shape):
            return array if shape == value.shape else self.reshape(array, value.shape)
        wide = working_type(value.dtype) if value.dtype.name == "bfloat16" else value.dtype
        expanded = self.op("Expand", self.cast(array, value.dtype, wide), self.sizes(value.shape))
        return self.cast(expanded, wide, value.dtype)

    def cast(self, array: Any, old: Any, new: Any) -> ir.Value:
        return self.array(array) if old == new else self.op("Cast", array, to=element_type(np.dtype(new)))

    def empty(self, like: Value) -> ir.Value:
        return self.op("Expand", np.zeros((), like.dtype), self.sizes(like.shape))

    def widened(self, x: Value) -> ir.Value:
        return self.cast(x, x.dtype, working_type(x.dtype))

    def narrowed(self, array: ir.Value, result: Value) -> ir.Value:
        return self.cast(array, working_type(result.dtype), result.dtype)

    def is_fixed(self, value: Value) -> bool:
        """Whether a runtime can work the value out when it loads the file."""
        return value.array is not None or value in self.fixed

    def size(self, size: Any) -> ir.Value:
        """Return a size as an Int64 of rank 0."""
        return self.array(evaluate(size, self.variables, _Integers(self)) if is_open(size) else np.int64(size))

    def sizes(self, sizes: Iterable[Any]) -> ir.Value:
        """Return sizes as a vector of Int64."""
        if not is_open(*(sizes := list(sizes))):
            return self.constant(np.array(sizes, np.int64))
        parts = [self.op("Unsqueeze", self.size(x), self.sizes([0])) if is_open(x) else self.sizes([x]) for x in sizes]
        return self.op("Concat", *parts, axis=0)

    def reshape(self, array: Any, shape: Sequence[Any]) -> ir.Value:
        if sum(map(is_open, shape)) == 1 and 0 not in shape:
            return self.op("Reshape", array, self.sizes(-1 if is_open(size) else size for size in shape))
        return self.op("Reshape", array, self.sizes(shape), **{"allowzero": 1} if 0 in shape else {})

    def transpose(self, array: Any, order: Sequence[int]) -> ir.Value:
        order = list(map(int, order))
        return self.array(array) if order == sorted(order) else self.op("Transpose", array, perm=order)

    def write(self, graph: Graph, inputs: Sequence[ir.Value]) -> list[ir.Value]:
        """Add the nodes of a graph's steps, and return its results."""
        for value, array in zip(graph.inputs, inputs, strict=True):
            self.bind(value, array)
        for step in graph.steps:
            try:
                results = self._write(step)
            except NoRule as error:
                raise step.refused("ONNX", str(error)) from None
            for value, result in zip(step.outputs, results, strict=True):
                self._held[value] = result if isinstance(result, Held) else Held(result, value.shape)
            if step.inputs and not step.bodies() and all(map(self.is_fixed, step.inputs)):
                self.fixed.update(x for x in step.outputs if not is_open(*x.shape))
        return list(map(self.array, graph.outputs))

    def _write(self, step: Step) -> list[Any]:
        for value in (*step.inputs, *step.outputs):
            element_type(value.dtype)
        if step.primitive not in RULES:
            raise NoRule
        if all(0 in x.shape for x in step.outputs):  # runtimes disagree on empty arrays
            return list(map(self.empty, step.outputs))
        if step.primitive in _MANY_RESULTS:
            return RULES[step.primitive](self, step.outputs, *step.inputs, **step.params)
        found = next(filter(None, (write(self, step) for write in PATTERNS[step.primitive])), None)
        return [found or RULES[step.primitive](self, step.outputs[0], *step.inputs, **step.params)]

    def graph(self, name: str, inputs: Sequence[ir.Value], results: Sequence[Any], likes: Sequence[Any]) -> ir.Graph:
        """Return the graph of the nodes that `results` need. Each result becomes a value of its own."""
        outputs = [describe(self._fresh("result"), like) for like in likes]
        for result, output in zip(results, outputs, strict=True):
            self.nodes.append(ir.node("Identity", [self.array(result)], outputs=[output], name=output.name))
        needed: set[ir.Value | None] = set(outputs)
        kept = []
        for node in reversed(self.nodes):
            if not needed.isdisjoint(node.outputs):
                needed.update(values_read(node))
                kept.append(node)
        return ir.Graph(inputs, outputs, nodes=kept[::-1], name=name)


def describe(value: ir.Value, like: Any) -> ir.Value:
    value.type = ir.TensorType(element_type(np.dtype(like.dtype)))
    value.shape = ir.Shape([str(size) if is_open(size) else int(size) for size in like.shape])
    return value


def values_read(node: ir.Node) -> list[ir.Value | None]:
    bodies = [x.as_graph() for x in node.attributes.values() if x.type == ir.AttributeType.GRAPH]
    return [*node.inputs, *(value for body in bodies for inner in body for value in values_read(inner))]


class _Integers:
    """NumPy's functions of two integers, as nodes."""

    def __init__(self, builder: Builder) -> None:
        def apply(kind: str, *operands: Any) -> ir.Value:
            return builder.op(kind, *(x if isinstance(x, ir.Value) else np.int64(x) for x in operands))

        self.add, self.subtract, self.multiply, self.mod, self.maximum, self.minimum, self._divide = (
            functools.partial(apply, kind) for kind in ("Add", "Sub", "Mul", "Mod", "Max", "Min", "Div")
        )

    def floor_divide(self, a: Any, b: Any) -> ir.Value:
        return self._divide(self.subtract(a, self.mod(a, b)), b)
