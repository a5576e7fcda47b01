"""Building the functions of a MindIR graph from a network's steps."""

from __future__ import annotations

import collections
import itertools
import math
from collections.abc import Callable, Iterable, MutableMapping, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from msjax.base.checks import is_open
from msjax.base.dtypes import from_numpy, is_float
from msjax.exporting.matching import compact
from msjax.exporting.mindir.functions import CALL, Function, Node
from msjax.exporting.mindir.schema import TYPE_IDS, Kind
from msjax.exporting.mindir.values import Declared, Monad
from msjax.exporting.open_sizes import evaluate
from msjax.exporting.steps import Graph, Step, Value

_SMALL = 64  # elements of a constant that is stored once, however often it is made
_TYPE_IDS = {dtype.numpy: number for number, dtype in TYPE_IDS.items()}
_SIZE_OPERATORS = {
    "add": "ScalarAdd", "subtract": "ScalarSub", "multiply": "ScalarMul", "floor_divide": "ScalarFloorDiv",
    "mod": "ScalarMod", "maximum": "ScalarMax", "minimum": "ScalarMin",
}  # fmt: skip


class NoRule(Exception):
    """MindSpore cannot run this form of a primitive. The text says which form."""


@dataclass(frozen=True, eq=False)
class Term:
    """A value of the graph. `declared` is a Declared, a sequence of such, a set of functions' names, or a Kind."""

    name: bytes
    declared: Any
    shape: tuple[Any, ...] = ()  # of a tensor. It may only broadcast to that of the step's value
    dtype: Any = None
    made: tuple[Any, ...] = (None,)  # the operator and its inputs

    @property
    def ndim(self) -> int:
        return len(self.shape)


# `rule(builder, result, *inputs, **parameters)` returns a Term, which is then cast to the result's dtype. For
# the primitives with many results, it takes and returns lists.
RULES: dict[str, Callable[..., Any]] = {}
# These are tried first, on the whole step. Each may write it together with the steps before it, or return None.
PATTERNS: dict[str, Callable[[Builder, Step], Term | None]] = {}
_MANY_RESULTS = {"split", "top_k", "qr", "svd", "cond", "while", "scan"}


def rule(names: str) -> Callable[[Any], Any]:
    def register(write: Any) -> Any:
        RULES.update(dict.fromkeys(names.split(), write))
        return write

    return register


def type_id(dtype: Any) -> int:
    if dtype not in _TYPE_IDS:
        raise NoRule(f"in {dtype}")
    return _TYPE_IDS[dtype]


def declare(shape: Sequence[Any], dtype: Any) -> Declared:
    type_id(dtype)
    return Declared(from_numpy(dtype), tuple(-1 if is_open(size) else int(size) for size in shape))


def held_type(dtype: Any) -> np.dtype:
    """On a CPU, MindSpore can only cast BFloat16. So inside a graph, such values are held rounded in Float32."""
    return np.dtype(np.float32 if np.dtype(dtype).name == "bfloat16" else dtype)


def _declare_all(likes: Sequence[Any]) -> tuple[Declared, ...]:
    return tuple(declare(x.shape, held_type(x.dtype)) for x in likes)


def working_type(dtype: np.dtype) -> np.dtype:
    """Return the dtype in which to compute. On a CPU, MindSpore has many operators only for the wide signed ones."""
    if is_float(dtype) or dtype.kind == "c":
        return dtype if dtype.itemsize > 2 else np.dtype(np.float32)
    if dtype == np.uint64:
        raise NoRule("in uint64")
    return np.dtype(np.int64 if dtype in (np.uint32, np.int64) else np.int32)


def _key(value: Any) -> Any:
    if isinstance(value, (np.ndarray, np.generic)):
        return (value.shape, value.dtype, value.tobytes()) if value.size <= _SMALL else object()
    return tuple(map(_key, value)) if isinstance(value, tuple) else (type(value), value)


class Module:
    """What the functions of one graph share."""

    def __init__(self) -> None:
        self.functions: dict[bytes, Function] = {}
        self.constants: dict[bytes, Any] = {}
        self.declared: dict[bytes, Any] = {}  # of every value
        self.stored: dict[Any, Term] = {}
        self.fixed: dict[Value, Term] = {}  # the weights and constants
        self.variables: dict[str, Term] = {}  # of the open sizes
        self._numbers = itertools.count()

    def name(self, stem: str) -> bytes:
        """With no colon, it differs from the name of every weight and input."""
        return f"{stem}_{next(self._numbers)}".encode()


class Builder:
    """The nodes of one function. That of a branch or a loop sees the values of the functions around it."""

    def __init__(self, module: Module, stem: str, parent: Builder | None = None) -> None:
        self.module = module
        self.function = Function(module.name(stem), (), [], b"")
        module.functions[self.function.name] = self.function
        self.reference = Term(self.function.name, frozenset([self.function.name]))
        self._held: MutableMapping[Value, Term] = collections.ChainMap({}, parent._held if parent else module.fixed)
        self._made: MutableMapping[Any, Term] = collections.ChainMap({}, parent._made if parent else {})

    def child(self, stem: str) -> Builder:
        return Builder(self.module, stem, self)

    def parameter(self, like: Any, name: str | None = None) -> Term:
        own = self.function.name + b":" + (self.module.name("state") if name is None else name.encode())
        self.function.parameters += (own,)
        self.module.declared[own] = declared = declare(like.shape, like.dtype)
        return Term(own, declared, tuple(like.shape), like.dtype)

    def finish(self, result: Term) -> None:
        self.function.result = result.name

    def node(self, operator: str, inputs: Sequence[Any], declared: Any, like: Any = None, **attributes: Any) -> Term:
        """Add a node. An input is a Term, a step's value, an array, or a plain value in which sizes may be open."""
        given = tuple(map(self.term, inputs))
        key = operator, given, _key(tuple(attributes.items()))
        if key not in self._made:
            name = self.module.name("node")
            self.function.nodes.append(Node(name, operator, attributes, tuple(x.name for x in given), declared))
            self.module.declared[name] = declared
            shape, dtype = like or ((), None)
            self._made[key] = Term(name, declared, shape, dtype, (operator, *given))
        return self._made[key]

    def op(
        self, operator: str, inputs: Sequence[Any], shape: Sequence[Any], dtype: Any = None, **attributes: Any
    ) -> Term:
        """Add a node that gives a tensor, by default of its first input's dtype."""
        dtype = self.term(inputs[0]).dtype if dtype is None else np.dtype(dtype)
        return self.node(operator, inputs, declare(shape, dtype), (tuple(shape), dtype), **attributes)

    def tuple_of(self, items: Iterable[Any], operator: str = "MakeTuple") -> Term:
        terms = list(map(self.term, items))
        return self.node(operator, terms, (tuple if operator == "MakeTuple" else list)(x.declared for x in terms))

    def items(self, whole: Term, likes: Sequence[Any]) -> list[Term]:
        return [self.op("TupleGetItem", [whole, i], x.shape, held_type(x.dtype)) for i, x in enumerate(likes)]

    def many(self, operator: str, inputs: Sequence[Any], likes: Sequence[Any], **attributes: Any) -> list[Term]:
        """Add a node that gives a tuple of tensors."""
        return self.items(self.node(operator, inputs, _declare_all(likes), **attributes), likes)

    def call(self, callee: Term, arguments: Sequence[Any], likes: Sequence[Any]) -> Term:
        return self.node(CALL, [callee, *arguments], _declare_all(likes))

    def constant(self, value: Any) -> Term:
        if isinstance(value, (np.ndarray, np.generic)):
            value = value.astype(held_type(value.dtype), copy=False)
        if (key := _key(value)) not in self.module.stored:
            name, is_array = self.module.name("constant"), isinstance(value, (np.ndarray, np.generic))
            self.module.constants[name] = np.asarray(value) if is_array else value
            if is_array:
                term = Term(name, declare(value.shape, value.dtype), value.shape, value.dtype)
            else:
                term = Term(name, {Monad: Kind.UMONAD, type(None): Kind.NONE}.get(type(value), Kind.SCALAR))
            self.module.stored[key], self.module.declared[name] = term, term.declared
        return self.module.stored[key]

    def held(self, value: Value) -> Term:
        """Return a tensor that broadcasts to a step's value."""
        if value not in self._held:
            assert value.array is not None, "a step's inputs are made before it"
            array = compact(value.array) if value.array.size <= 2**16 else value.array
            self.module.fixed[value] = self.constant(array.reshape(()) if array.size == 1 else array)
        return self._held[value]

    def term(self, value: Any) -> Term:
        if isinstance(value, Term):
            return value
        if isinstance(value, Value):
            is_small = value.is_constant and math.prod(value.shape) <= _SMALL
            return self.constant(value.array) if is_small else self.broadcast(self.held(value), value.shape)
        if isinstance(value, (tuple, list)):
            return self.tuple_of(value) if is_open(*value) else self.constant(tuple(map(int, value)))
        if not is_open(value):
            return self.constant(value)
        operators = {
            name: lambda *pair, operator=operator: self.node(operator, pair, Kind.SCALAR)
            for name, operator in _SIZE_OPERATORS.items()
        }
        return self.term(evaluate(value, self.module.variables, SimpleNamespace(**operators)))

    def broadcast(self, x: Term, shape: Sequence[Any]) -> Term:
        if math.prod(x.shape) == math.prod(shape) != 0 or x.shape == tuple(shape):
            return self.reshape(x, shape)
        if 0 in shape:  # which `BroadcastTo` refuses
            return self.op("Zeros", [tuple(shape), type_id(x.dtype)], shape, x.dtype)
        return self.op("BroadcastTo", [x, tuple(shape)], shape)

    def converted(self, x: Term, dtype: Any) -> Term:
        """Cast at the edge of the graph, where a tensor has its own dtype."""
        if x.made[0] == "Cast" and x.made[1].dtype == dtype and np.can_cast(dtype, x.dtype) and x.dtype.itemsize == 4:
            return x.made[1]
        return x if x.dtype == dtype else self.op("Cast", [x, type_id(np.dtype(dtype))], x.shape, dtype)

    def cast(self, x: Any, dtype: Any) -> Term:
        x = self.term(x)
        if x.name in self.module.constants and x.ndim == 0 and np.can_cast(x.dtype, dtype):
            return self.constant(self.module.constants[x.name].astype(dtype))
        return self.converted(self.converted(x, dtype), held_type(dtype))

    def widened(self, x: Any) -> Term:
        return self.cast(x, working_type(x.dtype))

    def reshape(self, x: Any, shape: Sequence[Any]) -> Term:
        x, shape = self.term(x), tuple(shape)
        if x.made[0] == "Reshape":
            x = x.made[1]
        if x.shape == shape:
            return x
        is_implied = sum(map(is_open, shape)) == 1 and 0 not in shape
        return self.op("Reshape", [x, tuple(-1 if is_implied and is_open(n) else n for n in shape)], shape)

    def transpose(self, x: Any, order: Sequence[int]) -> Term:
        x, order = self.term(x), list(map(int, order))
        if x.made[0] == "Transpose":
            x, order = x.made[1], [self.module.constants[x.made[2].name][axis] for axis in order]
        shape = [x.shape[axis] for axis in order]
        moved = [axis for axis in order if x.shape[axis] != 1]
        return self.reshape(x, shape) if moved == sorted(moved) else self.op("Transpose", [x, order], shape)

    def write(self, graph: Graph, inputs: Sequence[Term]) -> list[Term]:
        """Add the nodes of a graph's steps, and return its results."""
        self._held.update(zip(graph.inputs, inputs, strict=True))
        for step in graph.steps:
            try:
                self._held.update(zip(step.outputs, self._write(step), strict=True))
            except NoRule as error:
                raise step.refused("MindIR", str(error)) from None
        return list(map(self.term, graph.outputs))

    def _write(self, step: Step) -> list[Term]:
        for value in (*step.inputs, *step.outputs):
            type_id(value.dtype)
        if step.primitive not in RULES:
            raise NoRule
        if all(0 in x.shape for x in step.outputs):  # many of MindSpore's operators refuse empty tensors
            return [self.constant(np.zeros((), x.dtype)) for x in step.outputs]
        if step.primitive in _MANY_RESULTS:
            return RULES[step.primitive](self, step.outputs, *step.inputs, **step.params)
        found = PATTERNS[step.primitive](self, step) if step.primitive in PATTERNS else None
        result = found or RULES[step.primitive](self, step.outputs[0], *step.inputs, **step.params)
        return [self.cast(result, step.outputs[0].dtype)]
