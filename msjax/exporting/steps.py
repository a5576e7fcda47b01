"""A traced network as a flat list of JAX's primitives, from which the graph of another format is written.

Calls are opened, constants are folded, and what is repeated or not needed is left out. The bodies of branches and
loops are graphs too, which use the values around them directly:

    cond    inputs: the number of the branch. `branches`: graphs with no inputs
    while   inputs: the first state. `test` and `body`: graphs that take the state
    scan    inputs: the first state (`num_carry` values), then the arrays that are stepped through. `body`: a graph
"""

from __future__ import annotations

import collections
import math
import os
from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np

from msjax.base.checks import is_open
from msjax.base.errors import unsupported
from msjax.base.jax_internals import ClosedJaxpr, Jaxpr, JaxprEqn, eval_context, plain_jaxpr, scan_counts
from msjax.core.state import read
from msjax.exporting.tracing import Network
from msjax.runtime.jaxprs import bind, call_body, walk

_LARGEST_FOLDED = 4096  # elements of a constant that is worked out from smaller ones, and so makes the file larger
_IDENTITIES = {"optimization_barrier", "stop_gradient", "copy", "copy_p", "device_put", "name", "sharding_constraint"}
_LIBRARIES = tuple(os.path.dirname(path) + os.sep for path in (jax.__file__, os.path.dirname(__file__), np.__file__))

# A JAX function of a primitive's operands and parameters that computes the same another way, or gives NotImplemented.
# One for a whole call, such as a kernel, goes by "call:" and the name of its function.
Rewrite = Callable[..., Any]
# From the name, the inputs and the outputs of a call, the primitive and the parameters of one step that stands for it.
Recognizer = Callable[[str, list["Value"], list["Value"]], tuple[str, dict[str, Any]] | None]


@dataclass(eq=False)
class Value:
    shape: tuple[Any, ...]  # of ints and of JAX's symbolic sizes
    dtype: Any
    array: np.ndarray | None = None  # of a constant or a weight
    name: str | None = None  # of a weight or an input
    maker: Step | None = None

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def is_constant(self) -> bool:
        """A weight is not: it keeps its name and its place in the file."""
        return self.array is not None and self.name is None


@dataclass(eq=False)
class Step:
    primitive: str
    inputs: list[Value]
    outputs: list[Value]
    params: dict[str, Any]
    source: JaxprEqn  # the outermost call that it came from

    def bodies(self) -> list[Graph]:
        return [*self.params.get("branches", ()), *(x for x in self.params.values() if isinstance(x, Graph))]

    def refused(self, file_format: str, detail: str = "") -> NotImplementedError:
        """Return the error for a step that a format cannot hold, with its operator and the user's line."""
        frames: Any = self.source.source_info.traceback.frames if self.source.source_info.traceback else []
        lines = (x for x in frames if not x.file_name.startswith((*_LIBRARIES, "<frozen")))
        place = next((f" at {x.file_name}, line {x.line_num}" for x in lines), "")
        operator = self.source.params.get("name", self.primitive)
        what = f"JAX's {self.primitive!r}{detail and ' '}{detail}"
        return unsupported(f"writing {operator!r}{place} as {file_format}, since it needs {what}")


class Graph(NamedTuple):
    inputs: list[Value]
    steps: list[Step]
    outputs: list[Value]

    def values_read(self) -> Iterator[Value]:
        """Yield a value for each time that it is read, here or in a body."""
        yield from self.outputs
        for step in self.steps:
            yield from step.inputs
            for body in step.bodies():
                yield from body.values_read()


def flatten(network: Network, rewrites: Mapping[str, Rewrite], recognize: Recognizer = lambda *_: None) -> Graph:
    """Return a network's steps. A primitive that has a rewrite is replaced by the steps of that."""
    weights = [constant(read(weight), name) for name, weight in network.weights.items()]
    inputs = [Value(tuple(like.shape), like.dtype, name=name) for name, like in network.inputs.items()]
    return _Flattener(rewrites, recognize, {}).graph(network.jaxpr, weights, inputs)


def constant(array: Any, name: str | None = None) -> Value:
    array = np.asarray(array)
    return Value(array.shape, array.dtype, array, name)


def _like(aval: Any) -> Value:
    return Value(tuple(aval.shape), aval.dtype)


def _kind(aval: Any) -> tuple[Any, Any]:
    return aval.shape, aval.dtype


def _pruned(inputs: list[Value], steps: list[Step], outputs: list[Value]) -> Graph:
    """Leave out the steps that the outputs do not need, and what a scan would collect for nothing."""
    needed, kept = set(outputs), []
    for step in reversed(steps):
        if needed.isdisjoint(step.outputs) and not step.params.get("has_effects"):
            continue
        if step.primitive == "scan":
            body = step.params["body"]
            live = [i for i, x in enumerate(step.outputs) if i < step.params["num_carry"] or x in needed]
            step.params["body"] = _pruned(body.inputs, body.steps, [body.outputs[i] for i in live])
            step.outputs = [step.outputs[i] for i in live]
        needed.update(step.inputs, *(body.values_read() for body in step.bodies()))
        kept.append(step)
    return Graph(inputs, kept[::-1], outputs)


class _Flattener:
    def __init__(
        self, rewrites: Mapping[str, Rewrite], recognize: Recognizer, known: MutableMapping[Any, list[Value]]
    ) -> None:
        self._rewrites, self._known = rewrites, collections.ChainMap({}, known)
        self._recognize = recognize
        self._steps: list[Step] = []

    def graph(self, closed: ClosedJaxpr, outer: Sequence[Value], inputs: list[Value]) -> Graph:
        outputs = self._run(closed, [*outer, *inputs], None)
        return _pruned(inputs, self._steps, outputs)

    def _body(self, closed: ClosedJaxpr, outer: Sequence[Value]) -> Graph:
        inputs = [_like(x.aval) for x in closed.jaxpr.invars[len(outer) :]]
        return _Flattener(self._rewrites, self._recognize, self._known).graph(closed, outer, inputs)

    def _constant(self, array: Any, atom: Any) -> Value:
        if isinstance(array, Value):
            return array
        value = constant(np.asarray(array, atom.aval.dtype))
        if value.array is None or value.array.size > _LARGEST_FOLDED:
            return value
        return self._known.setdefault((value.shape, value.dtype, value.array.tobytes()), [value])[0]

    def _run(self, closed: ClosedJaxpr, operands: Sequence[Value], source: JaxprEqn | None) -> list[Value]:
        def apply(equation: JaxprEqn, given: list[Any]) -> Sequence[Value]:
            return self._apply(equation, list(map(self._constant, given, equation.invars)), source)

        constants = map(self._constant, closed.consts, closed.jaxpr.constvars)
        return list(map(self._constant, walk(closed.jaxpr, [*constants, *operands], apply), closed.jaxpr.outvars))

    def _apply(self, equation: JaxprEqn, inputs: list[Value], call: JaxprEqn | None) -> Sequence[Value]:
        name, source = equation.primitive.name, call or equation
        params = {key: value for key, value in equation.params.items() if not key.endswith("sharding")}
        if name in _IDENTITIES:
            return inputs
        if isinstance(body := params.get("jaxpr"), Jaxpr) and name in ("checkpoint", "remat2"):
            return self._run(ClosedJaxpr(body, getattr(body, "consts", ())), inputs, call)
        if name == "cond" and inputs[0].is_constant:
            return self._run(params["branches"][np.asarray(inputs[0].array).item()], inputs[1:], call)
        if name == "call_hi_primitive":  # one that JAX itself spells out before it compiles
            likes = [jax.ShapeDtypeStruct(x.shape, x.dtype) for x in inputs]
            with eval_context():
                closed = plain_jaxpr(lambda *arrays: bind(equation, arrays, equation.params), likes)[0]
            return self._run(closed, inputs, source)
        if (body := call_body(equation)) is not None:
            label = params.get("name", "")
            if found := self._recognize(label, inputs, [_like(x.aval) for x in equation.outvars]):
                return self._added(found[0], equation, inputs, found[1], source)
            return self._rewritten(f"call:{label}", equation, inputs, params, source) or self._run(body, inputs, source)
        key = name, tuple(inputs), repr(params) if not any(map(_is_code, params.values())) else object()
        if key not in self._known:
            self._known[key] = (
                self._folded(equation, inputs)
                or self._rewritten(name, equation, inputs, params, source)
                or self._added(name, equation, inputs, params, source)
            )
        return self._known[key]

    def _folded(self, equation: JaxprEqn, inputs: list[Value]) -> list[Value]:
        sizes = [math.prod(_like(x.aval).shape) for x in equation.outvars]
        if not all(x.is_constant for x in inputs) or equation.effects or equation.primitive.name == "dim_as_value":
            return []
        if is_open(*sizes, *jax.tree.leaves(list(equation.params.values()))):
            return []
        if sum(sizes) > max(_LARGEST_FOLDED, sum(math.prod(x.shape) for x in inputs)):
            return []
        with eval_context():
            results = bind(equation, [x.array for x in inputs], equation.params)
        return list(map(self._constant, results, equation.outvars))

    def _rewritten(self, name: str, equation: JaxprEqn, inputs: list[Value], params: Any, source: Any) -> list[Value]:
        if (rewrite := self._rewrites.get(name)) is None:
            return []

        def run(*arrays: Any) -> Any:
            result = rewrite(*arrays, **params)
            return () if result is NotImplemented else result

        closed = jax.make_jaxpr(run)(*(jax.ShapeDtypeStruct(x.shape, x.dtype) for x in inputs))
        found, wanted = ([_kind(x.aval) for x in y.outvars] for y in (closed.jaxpr, equation))
        return self._run(closed, inputs, source) if found == wanted else []  # a call's derivative has its name too

    def _added(self, name: str, equation: JaxprEqn, inputs: list[Value], params: Any, source: Any) -> list[Value]:
        if name == "cond":
            inputs, params = inputs[:1], {"branches": [self._body(x, inputs[1:]) for x in params["branches"]]}
        elif name == "while":
            first, second = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]
            test = self._body(params["cond_jaxpr"], inputs[:first])
            body = self._body(params["body_jaxpr"], inputs[first:second])
            inputs, params = inputs[second:], {"test": test, "body": body}
        elif name == "scan":
            fixed, carried = scan_counts(params)
            body = self._body(params["jaxpr"], inputs[:fixed])
            inputs = inputs[fixed:]
            params = {"body": body, "num_carry": carried, "length": params["length"], "reverse": params["reverse"]}
        if equation.effects:
            params["has_effects"] = True
        step = Step(name, inputs, [_like(x.aval) for x in equation.outvars], params, source)
        for value in step.outputs:
            value.maker = step
        self._steps.append(step)
        return step.outputs


def _is_code(parameter: Any) -> bool:
    """The text of these does not tell one from another, or takes long to make."""
    parts = parameter if isinstance(parameter, tuple) else (parameter,)
    return any(isinstance(x, (Jaxpr, ClosedJaxpr, np.ndarray)) or callable(x) for x in parts)
