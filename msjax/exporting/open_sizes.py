"""Open sizes: finding what a network needs of them, and computing with JAX's expressions for them.

A trace with open sizes fails where JAX cannot prove that shapes fit: a mask must be as long as its tokens, a window
needs a least size, and a pyramid of features a multiple of its stride. The error names the sizes, which suggests what
to assume in the next trace. A guess cannot give a wrong program, since each trace proves itself under its assumptions.
"""

from __future__ import annotations

import ast
import contextlib
import dataclasses
import keyword
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np

Sizes = tuple[int | str, ...]  # a shape, with a name for each open size
_T = TypeVar("_T")

_MOST_TRACES = 48
_LARGEST_MULTIPLE = 1024
_TYPICAL = 224  # where a network treats small and large sizes differently, the range with this one is tried first
_OPERATORS = {ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply"}
_FUNCTIONS = {"floordiv": "floor_divide", "mod": "mod", "max": "maximum", "min": "minimum"}
_COMPARISON = re.compile(r"comparison '(.*?)' ([<>]=?) '(.*?)' is inconclusive")


class Range(NamedTuple):
    low: int = 1
    high: int | None = None
    multiple: int = 1  # JAX's variable of the same name stands for the size divided by this
    is_chosen: bool = False  # smaller sizes work too, in another way

    def of_variable(self) -> tuple[int, int | None]:
        return -(-self.low // self.multiple), self.high and self.high // self.multiple


@dataclasses.dataclass(frozen=True)
class Assumptions:
    shapes: tuple[Sizes, ...]  # of the inputs
    ranges: dict[str, Range] = dataclasses.field(default_factory=dict)
    facts: tuple[str, ...] = ()  # true of every size in its range, though JAX cannot prove them

    @property
    def names(self) -> dict[str, int]:
        """The open sizes, each with its axis."""
        return {size: axis for shape in self.shapes for axis, size in enumerate(shape) if isinstance(size, str)}

    def range_of(self, name: str) -> Range:
        return self.ranges.get(name, Range())

    def symbolic_shapes(self) -> list[tuple[Any, ...]]:
        bounds = {name: limits.of_variable() for name, limits in self.ranges.items()}
        constraints = [f"{name} >= {low}" for name, (low, _) in bounds.items() if low > 1]
        constraints += [f"{name} <= {high}" for name, (_, high) in bounds.items() if high is not None]
        scope = jax.export.SymbolicScope([*constraints, *self.facts])
        texts = {name: f"{self.range_of(name).multiple}*{name}" for name in self.names}
        specs = (", ".join(texts[x] if isinstance(x, str) else str(x) for x in shape) for shape in self.shapes)
        return [tuple(jax.export.symbolic_shape(spec, scope=scope)) for spec in specs]

    def surprises(self) -> str:
        """Describe the limits that an ordinary input may break."""
        limits = [f"{name} is a multiple of {x.multiple}" for name, x in self.ranges.items() if x.multiple > 1]
        limits += [f"{name} is at most {x.high}" for name, x in self.ranges.items() if x.high is not None]
        limits += [f"{name} is at least {x.low}" for name, x in self.ranges.items() if x.is_chosen]
        return " and ".join(limits)

    def described(self) -> str:
        lows = [f"{name} is at least {x.low}" for name, x in self.ranges.items() if x.low > 1 and not x.is_chosen]
        shapes = " and ".join(f"[{', '.join(map(str, shape))}]" for shape in self.shapes)
        limits = " and ".join(filter(None, [*lows, self.surprises()]))
        return f"the shapes {shapes}{limits and ', where '}{limits}"

    def limited(self, name: str, **limits: Any) -> Assumptions:
        return dataclasses.replace(self, ranges=self.ranges | {name: self.range_of(name)._replace(**limits)})


def as_variable(label: str) -> str:
    """Return a name that can stand in an expression for a size."""
    word = re.sub(r"\W", "_", label, flags=re.ASCII)
    return word if word[:1].isalpha() and not keyword.iskeyword(word) and word not in _FUNCTIONS else f"size_{word}"


def evaluate(size: Any, variables: Mapping[str, Any], library: Any = np) -> Any:
    """Compute a symbolic size from its variables, with a library that has NumPy's functions of two integers."""

    def value(node: ast.expr) -> Any:
        match node:
            case ast.Constant(int(number)):
                return number
            case ast.Name(name):
                return variables[name]
            case ast.UnaryOp(ast.USub(), operand):
                return library.subtract(0, value(operand))
            case ast.BinOp(base, ast.Pow(), ast.Constant(int(power))):
                lower = base if power == 2 else ast.BinOp(base, ast.Pow(), ast.Constant(power - 1))
                return library.multiply(value(base), value(lower))
            case ast.BinOp(left, operator, right):
                return getattr(library, _OPERATORS[type(operator)])(value(left), value(right))
            case ast.Call(ast.Name(name), [left, right]):
                return getattr(library, _FUNCTIONS[name])(value(left), value(right))
        raise ValueError(f"'{size}' is no expression for a size.")

    return value(ast.parse(str(size).replace("^", "**"), mode="eval").body)


def search(assumed: Assumptions, attempt: Callable[[Assumptions], _T]) -> tuple[_T, Assumptions]:
    """Return the first attempt that succeeds and its assumptions, or raise the first error that suggested nothing."""
    pending, tried, errors = [assumed], list[Assumptions](), []
    while pending and len(tried) < _MOST_TRACES:
        tried.append(assumed := pending.pop())
        try:
            return attempt(assumed), _with_choices(assumed, attempt)
        except Exception as error:
            guesses = [guess for guess in _guesses(assumed, str(error)) if guess not in tried]
            errors.append((bool(guesses), error))
            pending += reversed(guesses)
    raise min(errors, key=lambda entry: entry[0])[1]


def _with_choices(assumed: Assumptions, attempt: Callable[[Assumptions], Any]) -> Assumptions:
    """Mark each least size below which the network would work too, as with `if length > 1`."""
    for name, limits in assumed.ranges.items():
        if below := (limits.of_variable()[0] - 1) * limits.multiple:
            with contextlib.suppress(Exception):
                attempt(dataclasses.replace(assumed.limited(name, low=below, high=below), facts=()))
                assumed = assumed.limited(name, is_chosen=True)
    return assumed


def _named_in(text: str, assumed: Assumptions) -> list[str]:
    words = set(re.findall(r"\w+", text))
    return [name for name in assumed.names if name in words]


def _guesses(assumed: Assumptions, error: str) -> Iterator[Assumptions]:
    if found := _COMPARISON.search(error):
        left, operator, right = found.groups()
        yield from _sides(assumed, *((left, right) if operator in (">=", "<") else (right, left)))
    elif shared := _shared(assumed, _named_in(error, assumed)):
        yield shared
    elif calls := list(_calls(error)):
        for function, left, right in [call for call in calls if call[0] in ("min", "max")][:1]:
            yield from _sides(assumed, *((right, left) if function == "min" else (left, right)))
        yield from _multiples(assumed, calls)
    elif shared := _shared(assumed, list(assumed.names)):
        yield shared


def _shared(assumed: Assumptions, names: list[str]) -> Assumptions | None:
    """Make one size of those among `names` that are at the same axis of different inputs."""
    first = {assumed.names[name]: name for name in reversed(names)}
    joined: dict[int | str, int | str] = {name: first[assumed.names[name]] for name in names}
    shapes = tuple(tuple(joined.get(size, size) for size in shape) for shape in assumed.shapes)
    return None if shapes == assumed.shapes else Assumptions(shapes)


def _calls(text: str) -> Iterator[tuple[str, str, str]]:
    """Yield the function and the operands of each innermost call in the expressions of a message."""
    for found in re.finditer(r"\b(floordiv|mod|min|max)\(([^(),]+), ([^(),]+)\)", text):
        yield found[1], found[2], found[3]


def _multiples(assumed: Assumptions, calls: list[tuple[str, str, str]]) -> Iterator[Assumptions]:
    """Make each size that is divided a multiple of its divisor."""
    divisors = {
        name: int(right)
        for function, left, right in calls
        if function in ("floordiv", "mod") and right.isdigit()
        for name in _named_in(left, assumed)
    }
    for name, divisor in divisors.items():
        assumed = assumed.limited(name, multiple=assumed.range_of(name).multiple * divisor)
    if divisors and all(x.multiple <= min(x.high or x.multiple, _LARGEST_MULTIPLE) for x in assumed.ranges.values()):
        yield dataclasses.replace(assumed, facts=())


def _sides(assumed: Assumptions, left: str, right: str) -> Iterator[Assumptions]:
    """Yield the ranges of a size in which `left >= right` has one answer."""
    if len(names := _named_in(f"{left} {right}", assumed)) != 1:
        yield from filter(None, [_shared(assumed, names)])
        return
    name, limits = names[0], assumed.range_of(names[0])
    low, high = limits.of_variable()
    values = np.arange(low, (high or 2**20) + 1)
    holds = np.broadcast_to(evaluate(left, {name: values}) >= evaluate(right, {name: values}), values.shape)
    changes = np.flatnonzero(holds[1:] != holds[:-1])
    if not changes.size:
        fact = f"{left} >= {right}" if holds[0] else f"{left} + 1 <= {right}"
        if fact not in assumed.facts:
            yield dataclasses.replace(assumed, facts=(*assumed.facts, fact))
    elif changes.size == 1:
        last = int(values[changes[0]]) * limits.multiple
        sides = [assumed.limited(name, low=last + 1), assumed.limited(name, high=last)]
        yield from sides if last < _TYPICAL else reversed(sides)
    else:
        yield from _multiples(assumed, list(_calls(f"{left} {right}")))
