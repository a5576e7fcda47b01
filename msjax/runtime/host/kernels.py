"""A kernel as functions over NumPy, each written from one trace, and the choice between those and XLA.

Shapes and dtypes alone make that choice, never the clock or a count of calls: the two differ in the last bit, and a
seeded run must repeat exactly.
"""

from __future__ import annotations

import contextvars
import gc
import itertools
import threading
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from msjax.base.jax_internals import eval_context, plain_jaxpr
from msjax.base.wide_types import available, wide
from msjax.runtime.host import arrays, blocks, elementwise, indexed, random_bits, reductions, sorting, spectral, windows
from msjax.runtime.host.sizes import Sizes
from msjax.runtime.host.writer import COMPILE, NoRule, Value, Writer, count_of
from msjax.runtime.memory import no_collections

_WITH_RULES = arrays, elementwise, indexed, random_bits, reductions, sorting, spectral, windows

MOST_COST = 12_000_000  # passes of an addition over one element; a few milliseconds
_BLOCKS_FROM = 5  # passes over each element, from which one fused loop is quicker
_ROW_STEP = 32  # each width of rows takes a compilation, so only multiples of this run in blocks
_LARGEST_IN_BLOCKS = 1 << 22  # elements, from which a compilation for the shape is soon repaid
_MOST_TRACES = 24  # kept for one combination of dtypes, ranks and attributes
_MOST_KEYS = 256  # such combinations, for one kernel
_BUFFER = 1024  # elements. NumPy copies broadcast rows into a buffer that holds several, which slows wide ones
# Attributes that hold sizes. Leaving them open is right for any attribute, and pays for these.
SIZED = frozenset({"shape", "size", "sizes", "span", "spans", "plan", "length", "count", "num"})
_NUMBERS = {bool: np.bool_, int: np.int64, float: np.float64, complex: np.complex128}


class _Quiet(threading.local):
    """Runs a function with NumPy's warnings off, for less than `np.errstate` costs."""

    def __init__(self) -> None:
        with np.errstate(all="ignore"):
            np.setbufsize(_BUFFER)
            self.run = contextvars.copy_context().run


quiet = _Quiet()


def opened(value: Any, sizes: list[int]) -> Any:
    """Return an attribute with `int` for each size in it, and add those to `sizes`."""
    if type(value) is tuple:
        return tuple([opened(item, sizes) for item in value])
    if type(value) is int and value > 1:
        sizes.append(value)
        return int
    return value


def closed(value: Any, sizes: Any) -> Any:
    """Undo `opened`, from an iterator of sizes."""
    return tuple([closed(x, sizes) for x in value]) if type(value) is tuple else next(sizes) if value is int else value


class HostKernel:
    """`function(sizes, *operands, **attributes)` is the kernel, given the sizes taken out of its attributes."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        # By dtypes, ranks and attributes. Each gives the results, COMPILE, or None for shapes that it does not serve.
        self.traces: dict[Any, list[Callable[..., Any]]] = {}

    def add(self, key: Any, arguments: Sequence[Any], count: int, attributes: dict[str, Any]) -> Callable[..., Any]:
        """Trace for `count` operands, which the sizes follow in `arguments`."""
        with no_collections():
            trace = self._trace(arguments[:count], arguments[count:], attributes)
            gc.collect(0)  # JAX leaves exceptions in cycles, whose frames would keep the caller's arrays
        kept = self.traces.pop(key, [])[: _MOST_TRACES - 1]
        for oldest in list(self.traces)[: 1 - _MOST_KEYS]:
            self.traces.pop(oldest, None)
        self.traces[key] = [trace, *kept]
        return trace

    @wide
    def _trace(self, operands: Sequence[Any], sizes: Sequence[int], attributes: dict[str, Any]) -> Callable[..., Any]:
        try:
            return self._written(Sizes(), operands, sizes, attributes)
        except Exception:  # the kernel needs its sizes as numbers; if the input is at fault, this raises too
            pass
        return self._written(_Fixed(), operands, sizes, attributes)

    def _written(self, open_: Sizes, operands: Sequence[Any], sizes: Sequence[int], attributes: dict[str, Any]) -> Any:
        writer, inputs, likes, head = Writer(), [], [], []
        variables = [f"s{i}" for i in range(len(sizes))]
        for i, operand in enumerate(operands):
            if isinstance(operand, np.ndarray):
                names = [f"a{i}_{axis}" for axis in range(operand.ndim)]
                head += [f"{', '.join(names)}, = a{i}.shape"] if names else []
                variables += names
                shape = tuple(map(open_.of, names, operand.shape))
                likes.append(jax.ShapeDtypeStruct(shape, available(operand.dtype)))
                inputs.append(Value(f"a{i}", shape, likes[-1].dtype, shape))
            else:
                likes.append(operand)
                if operand is not None:
                    inputs.append(Value(f"a{i}", (), available(_NUMBERS[type(operand)]), (), is_number=True))
        given = [open_.of(f"s{i}", size) for i, size in enumerate(sizes)]
        try:
            with eval_context():
                jaxpr, shapes = plain_jaxpr(lambda *values: self._function(given, *values, **attributes), likes)
            body = _body(writer, jaxpr, inputs, type(shapes) is tuple, variables)
        except NoRule:
            body = [f"return {writer.name(COMPILE)}"]
        finally:
            open_.is_open = False
        parameters = ", ".join([*(f"a{i}" for i in range(len(operands))), *(f"s{i}" for i in range(len(sizes)))])
        lines = [*head, f"if not ({' and '.join(open_.conditions) or True}): return None", *body]
        exec("\n ".join([f"def kernel({parameters}):", *lines]), writer.names)
        return writer.names["kernel"]


class _Fixed(Sizes):
    def of(self, name: str, value: int) -> int:
        self.require(f"{name} == {value}")
        return value


def _body(writer: Writer, jaxpr: Any, inputs: list[Value], many: bool, sizes: list[str]) -> list[str]:
    equations, results = writer.flatten(jaxpr, inputs)
    in_blocks = blocks.plan(equations, inputs, results, writer.names)
    texts = writer.write(equations, results)
    cost, compile_ = " + ".join(f"{count} * {passes}" for count, passes in writer.costs.items()), writer.name(COMPILE)
    choice = [f"if {cost} > {MOST_COST}: return {compile_}"] if cost else []
    if in_blocks and (passes := writer.costs.get(count := count_of(in_blocks.shape), 0)):
        call = writer.call(in_blocks, in_blocks.leading, in_blocks.sizes, *in_blocks.inputs)
        if width := in_blocks.shape[len(in_blocks.leading) :]:
            fits = f"{count} >= {blocks.SIZES[0]} and {count_of(width)} % {_ROW_STEP} == 0"
        else:
            choice = [f"if {count} >= {_LARGEST_IN_BLOCKS}: return {compile_}"] if passes > 1 else []
            fits = f"{count} >= {blocks.SIZES[-1]}"
        if passes >= _BLOCKS_FROM:
            choice.append(f"if {fits}: return {f'tuple({call})' if many else f'{call}[0]'}")
    returned = "".join(itertools.chain("(", (f"{text}, " for text in texts), ")")) if many else texts[0]
    lines = [*writer.lines, f"return {returned}"]
    return [*choice, *writer.prelude(sizes, lines), *lines]
