"""Running the functions of a MindIR file on Tensors. Under a trace, its branches and loops are staged."""

from __future__ import annotations

import collections
import itertools
import math
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from msjax.base.dtypes import is_float, is_inexact, to_numpy
from msjax.base.errors import Unstageable
from msjax.core.dispatch import as_tensor
from msjax.core.numbers import StagedNumber
from msjax.core.parameter import Parameter
from msjax.core.state import current
from msjax.core.tensor import Tensor, alias
from msjax.exporting.mindir import operators
from msjax.exporting.mindir.functions import CALL, DEEPEST, Function, Node, reachable
from msjax.exporting.mindir.schema import NOTE
from msjax.exporting.mindir.values import Declared, Monad, shown, text
from msjax.nn.layers.graph_cell import LoadedGraph
from msjax.ops.array.creation import zeros
from msjax.transforms.control.branching import choose, either, truth
from msjax.transforms.control.looping import while_
from msjax.transforms.control.variables import UNSET, Names
from msjax.transforms.structure import flatten, opened

_ERRORS = (NotImplementedError, IndexError, TypeError, RuntimeError, ValueError)
_MOST_JUMPS = 100_000  # calls that follow one another outside any loop, which takes functions that are passed around
_MOST_ROUNDS = 1000  # of a loop that is unrolled, because it counts with numbers
_CULPRIT = re.compile(r"^For '\w+', ")  # which would be a function of this file
_STATE = Names(("state",), ("state",))


class _Closure:
    """A function with its first arguments. With no function, it gives its argument back."""

    def __init__(self, function: Function | None, arguments: tuple[Any, ...]) -> None:
        self.function, self.arguments = function, arguments


class _Choice:
    """The function that a value known only at run time picks. True picks the first of two."""

    def __init__(self, selector: Any, options: Sequence[Any], is_index: bool, arguments: tuple[Any, ...] = ()) -> None:
        self.selector, self.options, self.is_index, self.arguments = selector, tuple(options), is_index, arguments


class _Loop:
    """A loop in progress, with the ways in which a round can end.

    A round's outcome is the number of a target, then the arguments of each target, UNSET for all but that one.
    The first target is the loop's first function, and None stands for returning a result.
    """

    def __init__(self, targets: Sequence[bytes | None], outer: _Loop | None) -> None:
        self.targets = tuple(targets)
        self.headers: frozenset[Any] = frozenset({targets[0], *(outer.headers if outer else ())})

    def outcome(self, target: bytes | None, payload: Any) -> tuple[Any, ...]:
        return self.targets.index(target), *(payload if x == target else UNSET for x in self.targets)


class FuncGraph(LoadedGraph):
    """What `load` makes of a MindIR file."""

    def __init__(
        self,
        path: Path,
        main: bytes,
        functions: Mapping[bytes, Function],
        constants: Mapping[bytes, Any],
        weights: Mapping[bytes, Parameter],
        inputs: Mapping[bytes, Any],
        is_ours: bool,
    ) -> None:
        self.path, self.main, self.functions, self.constants = path, main, functions, constants
        self._keys, self.weights = tuple(weights), tuple(weights.values())
        self._inputs = {text(name.removeprefix(main + b":")): declared for name, declared in inputs.items()}
        self._is_ours = is_ours
        self.successors = {name: function.successors for name, function in functions.items()}
        self.predecessors = collections.defaultdict(list)
        for name, function in functions.items():
            for successor in function.successors:
                self.predecessors[successor].append(name)

    def __repr__(self) -> str:
        return f"FuncGraph({str(self.path)!r})"

    def examples(self) -> dict[str, Any]:
        """Return by name an input of each shape and dtype that the file declares, with which to export it again."""
        return {name: _example(declared, name, self.path) for name, declared in self._inputs.items()}

    def run(self, weights: Sequence[Parameter], inputs: Sequence[Any]) -> Any:
        if self._is_ours:  # which has an input for each Tensor in a container
            inputs = flatten(tuple(inputs), lambda value: opened(value) is None)[0]
        if len(inputs) != len(self._inputs):
            raise TypeError(f"'{self.path}' takes the inputs {list(self._inputs)}, but got {len(inputs)}.")
        given = [
            self._taken(name, declared, x) for (name, declared), x in zip(self._inputs.items(), inputs, strict=True)
        ]
        shared = {name: alias(x) if isinstance(x, Tensor) else x for name, x in self.constants.items()}
        shared |= zip(self._keys, weights, strict=True)
        as_declared = all(map(_fits, self._inputs.values(), given)) and all(
            x.shape == y.shape for x, y in zip(weights, self.weights, strict=True)
        )
        result = _Run(self, shared, as_declared).call(_Closure(self.functions[self.main], ()), tuple(given), None, 0)
        return self._given_back(result, 0)

    def _taken(self, name: str, declared: Any, value: Any) -> Any:
        if not isinstance(declared, Declared):
            return value
        if not _same_kind(value := as_tensor(value), declared):
            raise TypeError(f"'{self.path}' takes {declared} as '{name}', but got {value.dtype}{list(value.shape)}.")
        # MindSpore runs its own files at any size that their operators allow. Ours hold sizes in many more places.
        if self._is_ours and not declared.allows(value.shape):
            raise ValueError(
                f"'{self.path}' takes {declared} as '{name}', but got shape {value.shape}. "
                "To leave a size open, export with Tensor(shape=[None, ...], dtype=...)."
            )
        return value

    def _given_back(self, result: Any, depth: int) -> Any:
        if isinstance(result, (_Closure, _Choice, Monad)) or depth > DEEPEST:
            raise ValueError(f"'{self.path}' is damaged: its result is not made of tensors and numbers.")
        if isinstance(result, dict):
            return {key: self._given_back(item, depth + 1) for key, item in result.items()}
        if isinstance(result, (tuple, list)):
            return type(result)(self._given_back(item, depth + 1) for item in result)
        return alias(result) if isinstance(result, Parameter) else result


def _example(declared: Any, name: str, path: Path) -> Any:
    if declared is None:
        raise ValueError(f"the input '{name}' of '{path}' is not a tensor, so it needs an example.")
    if not isinstance(declared, Declared):
        return tuple(_example(item, name, path) for item in declared)
    shape = None if declared.shape == (-2,) else [None if size < 0 else size for size in declared.shape]
    if shape is None or None in shape:
        return Tensor(shape=shape, dtype=declared.dtype)
    return zeros(declared.shape, declared.dtype)


def _same_kind(value: Tensor, declared: Declared) -> bool:
    """Mixed precision gives floats of another width."""
    return value.dtype == declared.dtype or (value.is_floating_point() and is_float(to_numpy(declared.dtype)))


def _fits(declared: Any, value: Any) -> bool:
    return isinstance(declared, Declared) and declared.allows(value.shape)


class _Run:
    def __init__(self, graph: FuncGraph, shared: Mapping[bytes, Any], as_declared: bool) -> None:
        self._graph, self._shared, self._as_declared = graph, shared, as_declared

    def _damaged(self, problem: str) -> ValueError:
        return ValueError(f"'{self._graph.path}' is damaged: {problem}.")

    def call(self, callee: Any, arguments: tuple[Any, ...], loop: _Loop | None, depth: int) -> Any:
        """Return the result of a call, or inside a loop the outcome of the round."""
        if depth > DEEPEST:
            raise RecursionError(f"The calls in '{self._graph.path}' nest more than {DEEPEST} deep.")
        for _ in range(_MOST_JUMPS):
            if not isinstance(callee, (_Closure, _Choice)):
                raise self._damaged(f"it calls {callee!r:.80}, which is no function")
            arguments = (*callee.arguments, *arguments)
            if isinstance(callee, _Choice):
                if callee.is_index or not isinstance(decided := truth(callee.selector), bool):
                    return self._branch(callee, arguments, loop, depth + 1)
                callee = callee.options[not decided]
            elif (function := callee.function) is None:
                return arguments[0] if loop is None else loop.outcome(None, arguments)
            elif loop is not None and function.name in loop.targets:
                return loop.outcome(function.name, arguments)
            elif (inner := self._loop_at(function.name, loop)) is not None:
                callee, arguments = self._repeat(function, arguments, inner, depth + 1)
            else:
                callee, arguments = self._evaluate(function, arguments, depth)
        raise self._damaged("its calls never end")

    def _branch(self, choice: _Choice, arguments: tuple[Any, ...], loop: _Loop | None, depth: int) -> Any:
        def arm(option: Any) -> Callable[[], Any]:
            return lambda: self.call(option, arguments, loop, depth)

        arms = [arm(option) for option in choice.options]
        return choose(arms, choice.selector)() if choice.is_index else either(choice.selector, *arms)

    def _loop_at(self, name: bytes, outer: _Loop | None) -> _Loop | None:
        """Return the loop that begins at a function, if it can lead back to itself within a round of `outer`."""
        successors, avoided = self._graph.successors, outer.headers if outer else ()
        if not self._graph.predecessors.get(name) or name not in (
            ahead := reachable(successors[name], successors, avoided)
        ):
            return None
        members = ahead & reachable([name], self._graph.predecessors, avoided)
        exits = sorted({x for member in members for x in successors[member]} - members)
        return _Loop([name, *exits, None], outer)

    def _repeat(self, function: Function, arguments: tuple[Any, ...], loop: _Loop, depth: int) -> tuple[Any, Any]:
        """Run a loop, and return the call that follows it as `_evaluate` does."""
        state, rounds = loop.outcome(function.name, arguments), itertools.count().__next__

        def round_() -> None:
            nonlocal state
            if current.scope is not None and rounds() > _MOST_ROUNDS:
                raise Unstageable(f"a loop in '{self._graph.path}' counts more than {_MOST_ROUNDS} rounds")
            state = self.call(*self._evaluate(function, state[1], depth), loop, depth)

        while_(lambda: state[0] == 0, round_, _STATE, lambda: False)
        number, _, *payloads = state
        ends = [
            (i, _Closure(None if target is None else self._graph.functions[target], payload))
            for i, (target, payload) in enumerate(zip(loop.targets[1:], payloads, strict=True), 1)
            if payload is not UNSET and (isinstance(number, Tensor) or number == i)
        ]
        if not ends:
            raise self._damaged(f"the loop {shown(function.name)} never ends")
        callee: Any = ends[-1][1]
        for i, end in ends[:-1]:
            callee = _Choice(number == i, (end, callee), False)
        return callee, ()

    def _evaluate(self, function: Function, arguments: tuple[Any, ...], depth: int) -> tuple[Any, tuple[Any, ...]]:
        """Run a function up to its last call, and return the callee and the arguments of that."""
        names = (*function.captured, *function.parameters)
        if len(names) != len(arguments):
            raise self._damaged(f"{shown(function.name)} takes {len(names)} arguments, but gets {len(arguments)}")
        frame = dict(zip(names, arguments, strict=True))
        last_uses = {name: node.name for node in function.nodes for name in self._needs(node.inputs)}
        last_uses |= dict.fromkeys(self._needs([function.result]), b"")

        def value(name: bytes) -> Any:
            if (named := self._graph.functions.get(name)) is not None:
                return _Closure(named, tuple(frame[x] for x in named.captured))
            return frame[name] if name in frame else self._shared[name]

        for node in function.nodes:
            inputs = [value(name) for name in node.inputs]
            for name in self._needs(node.inputs):  # so that an eager run frees what it is done with
                if last_uses[name] == node.name:
                    frame.pop(name, None)
            if node.operator != CALL:
                frame[node.name] = self._apply(node, inputs)
            elif node is function.nodes[-1] and function.ends_in_call:
                return inputs[0], tuple(inputs[1:])
            else:
                frame[node.name] = self.call(inputs[0], tuple(inputs[1:]), None, depth + 1)
        return _Closure(None, ()), (value(function.result),)

    def _needs(self, names: Sequence[bytes]) -> list[bytes]:
        functions = self._graph.functions
        return [x for name in names for x in (functions[name].captured if name in functions else (name,))]

    def _apply(self, node: Node, inputs: list[Any]) -> Any:
        try:
            if node.operator in CONTROL:
                return CONTROL[node.operator](*inputs)
            operands = [x for x in inputs if x is not Monad.TOKEN]
            return self._conformed(operators.table()[node.operator](node, operands), node.declared)
        except Exception as error:
            if node.operator == "raise":
                raise
            kind = next((kind for kind in _ERRORS if isinstance(error, kind)), ValueError)
            reason = f"{node.attributes.get(NOTE, '')} {_CULPRIT.sub('', str(error))}".lstrip()
            raise kind(f"The operator '{node.operator}' in '{self._graph.path}' failed. {reason}") from error

    def _conformed(self, result: Any, declared: Any) -> Any:
        """A false size shows here, before anything is computed from it."""
        if isinstance(declared, Declared):
            is_known = self._as_declared and isinstance(result, Tensor) and min(declared.shape, default=0) >= 0
            if is_known and isinstance(result.size, int) and result.size != math.prod(declared.shape):
                raise ValueError(f"Its result has shape {result.shape}, but the file declares {declared}.")
        elif isinstance(result, tuple) and isinstance(declared, tuple) and len(result) == len(declared):
            return tuple(map(_converted, result, declared))
        return _converted(result, declared)


def _converted(result: Any, declared: Any) -> Any:
    """The dtype of an index or of a sum of integers depends on the release that wrote the file."""
    if not isinstance(declared, Declared) or not isinstance(result, Tensor) or isinstance(result, StagedNumber):
        return result
    is_kept = result.dtype == declared.dtype or (is_inexact(result.dtype.numpy) and is_inexact(declared.dtype.numpy))
    return result if is_kept else result.astype(declared.dtype)


def _partial(callee: Any, *arguments: Any) -> Any:
    if isinstance(callee, _Choice):
        return _Choice(callee.selector, callee.options, callee.is_index, (*callee.arguments, *arguments))
    return _Closure(callee.function, (*callee.arguments, *arguments))


def _switch(condition: Any, first: Any, second: Any) -> Any:
    if isinstance(condition, Tensor) and condition.size != 1:
        raise ValueError(f"Its condition has shape {condition.shape}.")
    if isinstance(first, (_Closure, _Choice)):
        return _Choice(condition, (first, second), False)
    return either(condition, lambda: first, lambda: second)


CONTROL: dict[str, Callable[..., Any]] = {
    "Partial": _partial,
    "Switch": _switch,
    "switch_layer": lambda index, options: _Choice(as_tensor(index), options, True),
}
