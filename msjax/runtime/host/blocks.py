"""Large kernels that treat each row alone, compiled for blocks of rows. XLA's fused loop then serves any number.

The rows are the leading axes, taken as one. In an elementwise kernel that is all of them, and a row is one element.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from msjax.base.host_arrays import aligned
from msjax.base.wide_types import wide
from msjax.runtime.host.writer import RULES, Equation, Value, is_one
from msjax.runtime.jaxprs import bind

SIZES = (1 << 18, 1 << 15)  # elements; an array takes the largest that it fills
_REDUCTIONS = frozenset({"reduce_sum", "reduce_max", "reduce_min", "reduce_or", "reduce_and"})
_SIZED = {"broadcast_in_dim": "shape", "reshape": "new_sizes", "msjax_size": "size"}  # the parameter that holds sizes


def _keeps_rows(equation: Equation, rowed: set[Value], leading: tuple[Any, ...]) -> bool | None:
    """Return whether the result has rows, or None if the equation mixes them or is of another kind."""
    (source, inputs, (result, *_)), rank = equation, len(leading)
    name, has_rows = source.primitive.name, not rowed.isdisjoint(inputs)
    fits = str(result.shape[:rank]) == str(leading)
    if name == "broadcast_in_dim":
        axes = source.params["broadcast_dimensions"]
        if has_rows:
            return True if fits and tuple(axes[:rank]) == tuple(range(rank)) else None
        return fits and all(is_one(size) for size, axis in zip(inputs[0].shape, axes, strict=True) if axis < rank)
    if name in _REDUCTIONS or name in ("reshape", "squeeze"):
        axes = source.params["axes" if name in _REDUCTIONS else "dimensions"]
        apart = axes is None if name == "reshape" else min(axes, default=rank) >= rank
        return has_rows if not has_rows or (fits and apart) else None
    if name not in RULES or not RULES[name].broadcasts:
        return None
    return has_rows if not has_rows or all(x in rowed or all(map(is_one, x.shape[:rank])) for x in inputs) else None


def _rowed(equations: Sequence[Equation], first: Sequence[Value], leading: tuple[Any, ...]) -> set[Value]:
    """Return the values that have rows, given the inputs that do. There are none unless each row stands alone."""
    rowed = set(first)
    for equation in equations:
        if (has_rows := _keeps_rows(equation, rowed, leading)) is None:
            return set()
        rowed.update(equation.outputs if has_rows else ())
    return rowed


def plan(equations: Sequence[Equation], inputs: Sequence[Value], results: Sequence[Value], names: Any) -> Blocks | None:
    """Return the kernel in blocks of its narrowest rows, if it has any."""
    used = {x for equation in equations for x in equation.inputs}.union(results)
    inputs = [x for x in inputs if x in used]
    shape = max((x.shape for x in inputs), key=lambda sizes: (len(sizes), -sum(map(is_one, sizes))), default=())
    for rank in range(len(shape), 0, -1):
        first = [x for x in inputs if x.ndim == len(shape) and str(x.shape[:rank]) == str(shape[:rank])]
        if (rowed := _rowed(equations, first, shape[:rank])).issuperset(results):
            constants = {x: names[x.name] for x in used if x.is_constant}
            found = Blocks(equations, inputs, results, constants, rowed, shape, rank)
            return found if rank < len(shape) or not any(found.sizes) else None  # or each size would compile
    return None


class Blocks:
    """Runs the equations on the arrays for `inputs`. A call gives the present values of `leading` and `sizes`."""

    def __init__(
        self, equations: Sequence[Equation], inputs: list[Value], results: Sequence[Value], constants: dict[Value, Any],
        rowed: set[Value], shape: tuple[Any, ...], rank: int,
    ) -> None:  # fmt: skip
        self.inputs, self.shape, self.leading = inputs, shape, shape[:rank]
        self._cut = [x in rowed for x in inputs]
        sized = {i: equation for i, equation in enumerate(equations) if equation.source.primitive.name in _SIZED}
        self.sizes = [
            source.params.get("size") or outputs[0].shape[rank * (outputs[0] in rowed) :]
            for source, _, outputs in sized.values()
        ]

        def run(sizes: tuple[Any, ...], *arrays: Any) -> list[Any]:
            rows = (*[1] * (rank - 1), len(arrays[self._cut.index(True)]))
            values, given = dict(constants), dict(zip(sized, sizes, strict=True))
            for x, array in zip(inputs, arrays, strict=True):
                values[x] = array.reshape(rows + array.shape[1:]) if x in rowed else jnp.asarray(array, x.dtype)
            for i, (source, operands, (result,)) in enumerate(equations):
                parameters = source.params | ({"sharding": None} if "sharding" in source.params else {})
                if (name := source.primitive.name) == "msjax_size":
                    found = jnp.asarray(given[i], result.dtype)
                else:
                    if i in given:
                        parameters[_SIZED[name]] = rows * (result in rowed) + given[i]
                    (found,) = bind(source, [values[x] for x in operands], parameters)
                values[result] = found if name == "broadcast_in_dim" else jax.lax.optimization_barrier(found)
            return [values[x].reshape(rows[-1], *values[x].shape[rank:]) for x in results]

        self._run = jax.jit(run, static_argnums=0)

    @wide
    def __call__(self, leading: tuple[int, ...], sizes: tuple[Any, ...], *arrays: Any) -> list[np.ndarray]:
        count, rank = math.prod(leading), len(leading)
        flat = [x.reshape(count, *x.shape[rank:]) if cut else x for x, cut in zip(arrays, self._cut, strict=True)]
        if count.bit_count() == 1:  # such counts are few, so each can have a compilation, and needs no copy
            return [np.asarray(x).reshape(leading + x.shape[1:]) for x in self._run(sizes, *flat)]
        width = max(x.size for x, cut in zip(flat, self._cut, strict=True) if cut) // count
        lengths, start = [max(size // width, 1) for size in SIZES], 0
        results: list[np.ndarray] = []
        while start < count:
            length = next((shorter for shorter in lengths if shorter <= count - start), lengths[-1])
            start = min(start, count - length)  # the last block overlaps the one before
            rows = slice(start, start + length)
            found = self._run(sizes, *[x[rows] if cut else x for x, cut in zip(flat, self._cut, strict=True)])
            results = results or [aligned((count, *x.shape[1:]), x.dtype) for x in found]
            for result, block in zip(results, found, strict=True):
                result[rows] = block
            start += length
        return [result.reshape(leading + result.shape[1:]) for result in results]
