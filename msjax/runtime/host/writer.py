"""Writing a jaxpr as the body of a Python function, with a rule for each primitive."""

from __future__ import annotations

import collections
import functools
import itertools
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np

from msjax.base.jax_internals import ClosedJaxpr, JaxprEqn
from msjax.runtime.host.sizes import Size
from msjax.runtime.jaxprs import call_body, walk

COMPILE: Any = type("Compile", (), {})()  # the answer where XLA should run the call
_LARGEST_FOLDED = 1024  # elements of a constant that is worked out once, when the function is written
_LARGEST_REMEMBERED = 16384  # elements of the values that follow from the sizes alone, which later calls use again
NARROW, MANY_ROWS = 4, 512
_VARIABLE = re.compile(r"\bv\d+\b")


class NoRule(Exception):
    """The jaxpr holds something that only XLA can run."""


@dataclass(eq=False)
class Value:
    """A variable of the function. Its array may have size 1, or no axes at all, where its shape says more."""

    name: str
    shape: tuple[Any, ...]
    dtype: Any
    held: tuple[Any, ...]  # the array's own shape
    is_constant: bool = False
    is_fixed: bool = False  # it follows from the sizes alone
    is_scratch: bool = False  # nothing else shares its memory, so its last use may write over it
    is_number: bool = False  # a Python number
    counts_along: int | None = None  # the axis along which it is 0, 1, 2 and so on

    def __str__(self) -> str:
        return self.name

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def is_whole(self) -> bool:
        return str(self.held) == str(self.shape)


class Equation(NamedTuple):
    source: JaxprEqn
    inputs: list[Value]
    outputs: list[Value]


class Rule(NamedTuple):
    """`write(writer, result, *inputs, **parameters)` returns an expression, or a Value that is the result."""

    write: Callable[..., Any]
    broadcasts: bool  # it takes inputs that are not whole, and its result is whole only along their axes
    cost: float  # for each element, beyond what compiled code takes, in passes of an addition


class Ufunc(NamedTuple):
    """A call that can write into an array that is no longer needed."""

    function: Any
    arguments: Sequence[Any]


RULES: dict[str, Rule] = {}


def rule(names: str, *, broadcasts: bool = False, cost: float = 1) -> Callable[[Any], Any]:
    def register(write: Any) -> Any:
        RULES.update(dict.fromkeys(names.split(), Rule(write, broadcasts, cost)))
        return write

    return register


def is_key(dtype: Any) -> bool:
    """A random key is held as its two words, along a further axis."""
    return jax.dtypes.issubdtype(dtype, jax.dtypes.prng_key)


def is_one(size: Any) -> bool:
    return type(size) is int and size == 1


def filled(shape: tuple[int, ...], x: Any, dtype: Any) -> np.ndarray:
    """Return `x` broadcast into a new array. NumPy starts a loop for each row, so narrow ones go by columns."""
    result = np.empty(shape, dtype)
    if result.size > MANY_ROWS and shape[-1] <= NARROW and np.shape(x)[-1:] == (1,):
        for column in range(shape[-1]):
            result[..., column] = x[..., 0]
    else:
        result[...] = x
    return result


class Writer:
    def __init__(self) -> None:
        self.names: dict[str, Any] = {"asarray": np.asarray, "full": filled, "np": np}
        self.lines: list[str] = []
        self.costs: dict[str, float] = collections.defaultdict(float)  # by the expression for a count of elements
        self.needed: collections.Counter[Value] = collections.Counter()  # how often each value is used
        self._fixed: list[tuple[list[Value], str]] = []  # the lines that need only the sizes
        self._aliased: set[str] = set()  # names that several values share
        self._numbers = itertools.count()
        self._literals: dict[Any, Value] = {}

    def name(self, thing: Any) -> str:
        """Return a name by which the function can reach any object."""
        is_dispatcher = type(thing) is type(np.where)  # which first asks each argument for `__array_function__`
        self.names[name := f"c{next(self._numbers)}"] = thing.__wrapped__ if is_dispatcher else thing
        return name

    def call(self, function: Any, *arguments: Any) -> str:
        """Return the expression for a call. Values, sizes and tuples of sizes are written out."""
        return f"{self.name(function)}({', '.join(map(self._argument, arguments))})"

    def _argument(self, argument: Any) -> str:
        if isinstance(argument, (tuple, list)):
            return f"({''.join(f'{self._argument(item)}, ' for item in argument)})"
        is_text = isinstance(argument, (Value, Size, int, Expression)) or argument is None
        return str(argument) if is_text else self.name(argument)

    def variable(self, aval: Any) -> Value:
        return Value(f"v{next(self._numbers)}", tuple(aval.shape), aval.dtype, tuple(aval.shape))

    def fixed(self, function: Any, *sizes: Any, count: Any = 1) -> Value:
        """Return a variable for a call that needs only sizes, and gives `count` elements."""
        result = Value(f"v{next(self._numbers)}", (count,), None, (count,), is_fixed=True)
        self._assign([result], self.call(function, *sizes))
        return result

    def deferred(self, value: Value) -> Any:
        """Return the expression for a value in place of its line, if that is the last and nothing else needs it."""
        name, _, expression = "".join(self.lines[-1:]).partition(" = ")
        if name != value.name or self.needed[value] > 1 or name in self._aliased or "out=" in expression:
            return value
        self.lines.pop()
        return Expression(f"({expression})")

    def constant(self, array: Any, aval: Any) -> Value:
        if is_key(aval.dtype):
            raise NoRule
        array = np.asarray(array, aval.dtype)
        key = array.shape, array.dtype, array.tobytes()
        if key not in self._literals:
            self._literals[key] = Value(self.name(array), array.shape, array.dtype, array.shape, is_constant=True)
        return self._literals[key]

    def flatten(self, closed: ClosedJaxpr, inputs: Sequence[Value]) -> tuple[list[Equation], list[Value]]:
        """Return the equations that the results need, each once and with calls opened, and the results."""
        equations: list[Equation] = []
        known: dict[Any, list[Value]] = {}

        def evaluate(closed: ClosedJaxpr, operands: Sequence[Value]) -> list[Value]:
            jaxpr = closed.jaxpr
            constants = [self.constant(x, jax.typeof(x)) for x in closed.consts]
            results = walk(jaxpr, [*constants, *operands], apply)
            return list(map(settled, results, jaxpr.outvars))

        def settled(value: Any, atom: Any) -> Value:
            return value if isinstance(value, Value) else self.constant(value, atom.aval)

        def apply(equation: JaxprEqn, operands: list[Any]) -> Sequence[Value]:
            operands = list(map(settled, operands, equation.invars))
            if (body := call_body(equation)) is not None:
                return evaluate(body, operands)
            if equation.effects:
                raise NoRule
            if equation.primitive.name in ("optimization_barrier", "stop_gradient", "copy", "copy_p"):
                return operands
            key = equation.primitive, tuple(operands), repr(equation.params)
            if key not in known or any(map(callable, equation.params.values())):
                known[key] = [self.variable(atom.aval) for atom in equation.outvars]
                equations.append(Equation(equation, operands, known[key]))
            return known[key]

        results = evaluate(closed, inputs)
        return needed_for(equations, results), results

    def write(self, equations: Sequence[Equation], results: Sequence[Value]) -> list[str]:
        """Write the lines that compute `results`, and return the expression for each."""
        uses = collections.Counter(x for equation in equations for x in equation.inputs)
        uses.update(results)
        self.needed = uses.copy()
        for equation in equations:
            uses.subtract(equation.inputs)
            self._write(equation, [x for x in equation.inputs if not uses[x]])
        return [self._result(value) for value in results]

    def prelude(self, sizes: Sequence[str], rest: Sequence[str]) -> list[str]:
        """Return the line that gives the lines in `rest` their fixed values. Small ones are worked out once."""
        used = set(_VARIABLE.findall(" ".join(rest)))
        if not (wanted := [x for outputs, _ in self._fixed for x in outputs if x.name in used]):
            return []
        names, given = "".join(f"{x}, " for x in wanted), ", ".join(sizes)
        lines = [f"return {names}"]
        for outputs, line in reversed(self._fixed):
            if any(x.name in used for x in outputs):
                used.update(_VARIABLE.findall(line))
                lines.append(line)
        exec("\n ".join([f"def fixed({given}):", *reversed(lines)]), self.names)
        function = self.name(functools.lru_cache(4)(self.names["fixed"]))
        if count := " + ".join({count_of(x.held): None for x in wanted if not is_small(x.held)}):
            function = f"({function} if {count} <= {_LARGEST_REMEMBERED} else fixed)"
        return [f"{names}= {function}({given})"]

    def _result(self, value: Value) -> str:
        if is_key(value.dtype) or value.dtype == jax.dtypes.float0:
            raise NoRule
        if not value.is_whole:
            return f"full({value.shape}, {value}, {self.name(value.dtype)})"
        return str(value) if value.shape else f"asarray({value}, {self.name(value.dtype)})"

    def whole(self, value: Value) -> Value:
        """Return a value as an array of its full shape."""
        if value.is_whole and (value.shape or is_key(value.dtype)):
            return value
        result = self.variable(value)
        result.is_constant = value.is_constant and is_small(value.shape)
        result.counts_along = value.counts_along
        result.is_fixed, dtype = value.is_constant or value.is_fixed, self.name(value.dtype)
        self._assign(
            [result], f"full({value.shape}, {value}, {dtype})" if value.shape else f"asarray({value}, {dtype})"
        )
        return result

    def _write(self, equation: Equation, finished: list[Value]) -> None:
        source, inputs, outputs = equation
        if (found := RULES.get(source.primitive.name)) is None:
            raise NoRule
        result = outputs[0]
        if not found.broadcasts:
            inputs = [self.whole(x) for x in inputs]
        elif inputs and source.primitive.name != "broadcast_in_dim":
            columns = zip(*(x.held for x in inputs if x.held), strict=True)
            result.held = tuple(next((size for size in column if not is_one(size)), 1) for column in columns)
        parameters = {name: value for name, value in source.params.items() if not name.endswith("sharding")}
        written = found.write(self, outputs if source.primitive.multiple_results else result, *inputs, **parameters)
        if isinstance(written, Value):
            result.name, result.is_constant, result.is_number = written.name, written.is_constant, written.is_number
            result.is_fixed, written.is_scratch = written.is_fixed, False
            self._aliased.add(written.name)
            return
        for value in outputs:
            value.is_constant = all(x.is_constant for x in inputs) and all(is_small(x.held) for x in outputs)
            value.is_constant &= source.primitive.name != "msjax_size"
            value.is_fixed = all(x.is_constant or x.is_fixed for x in inputs)
        if not result.is_constant and (cost := getattr(written, "cost", found.cost)):
            largest = max((x.held for x in (*inputs, *outputs)), key=lambda shape: math.prod(map(_guess, shape)))
            self.costs[count_of(largest)] += cost
        if isinstance(written, Ufunc):
            spare = [x for x in finished if x.is_scratch and (x.dtype, str(x.held)) == (result.dtype, str(result.held))]
            written = self.call(written.function, *written.arguments)
            written = f"{written[:-1]}, out={spare[0]})" if spare else written
            result.is_scratch = bool(result.held) and not result.is_fixed
        else:  # the result may be a view of its inputs
            for value in () if isinstance(written, Fresh) else equation.inputs:
                value.is_scratch = False
            result.is_scratch = isinstance(written, Fresh) and bool(result.held) and not result.is_fixed
        self._assign(outputs, written, source.primitive.multiple_results)

    def _assign(self, outputs: Sequence[Value], expression: str, many: bool = False) -> None:
        line = f"{', '.join(map(str, outputs))}{',' * many} = {expression}"
        if outputs[0].is_constant:
            try:
                with np.errstate(all="ignore"):
                    exec(line, self.names)
                return
            except NameError:  # it needs an open size
                for value in outputs:
                    value.is_constant = False
        if outputs[0].is_fixed:
            self._fixed.append((list(outputs), line))
        else:
            self.lines.append(line)


class Fresh(str):
    """An expression for a new array, which shares no memory."""


class Expression(str):
    """Source text, as an argument of `Writer.call`."""


def needed_for(equations: Sequence[Equation], results: Sequence[Value]) -> list[Equation]:
    needed, kept = set(results), []
    for equation in reversed(equations):
        if not needed.isdisjoint(equation.outputs):
            needed.update(equation.inputs)
            kept.append(equation)
    return kept[::-1]


def count_of(shape: Sequence[Any]) -> Expression:
    return Expression(" * ".join(map(str, shape)) or "1")


def _guess(size: Any) -> int:
    return size.value if isinstance(size, Size) else size


def is_small(shape: tuple[Any, ...]) -> bool:
    return not any(isinstance(size, (Size, str)) for size in shape) and math.prod(shape) <= _LARGEST_FOLDED
