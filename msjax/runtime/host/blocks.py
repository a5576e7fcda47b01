"""Large elementwise kernels, compiled for blocks of a fixed size. XLA's fused loop then serves every shape."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from msjax.base.host_arrays import aligned
from msjax.base.wide_types import wide
from msjax.runtime.host.writer import RULES, Equation, Value
from msjax.runtime.jaxprs import bind

SIZES = (1 << 18, 1 << 15)  # elements; an array takes the largest that it fills


def shared_shape(equations: Sequence[Equation], inputs: Sequence[Value], results: Sequence[Value]) -> Any:
    """Return the one shape that a kernel has beside scalars, if it works element by element."""
    used = {x for equation in equations for x in equation.inputs}
    values = [*used, *results, *(x for equation in equations for x in equation.outputs)]
    shapes = {str(x.shape): x.shape for x in values if x.shape}
    for source, operands, _ in equations:
        name = source.primitive.name
        is_spread = name == "broadcast_in_dim" and operands[0].shape
        if is_spread or name == "msjax_size" or not (name in RULES and RULES[name].broadcasts):
            return None
    if len(shapes) != 1 or not all(x.shape for x in results) or any(x.is_constant and x.shape for x in values):
        return None
    return next(iter(shapes.values())) if any(x.shape for x in used.intersection(inputs)) else None


class Blocks:
    """Runs the equations on the arrays for `inputs`, which are those that they use."""

    def __init__(
        self, equations: Sequence[Equation], inputs: Sequence[Value], results: Sequence[Value], names: Any
    ) -> None:
        used = {x for equation in equations for x in equation.inputs}.union(results)
        self.inputs = [x for x in inputs if x in used]
        constants = {x: names[x.name] for x in used if x.is_constant}
        self._dtypes = [x.dtype for x in results]

        def run(*arrays: Any) -> list[Any]:
            size = max(map(jnp.size, arrays))
            values = constants | {x: jnp.asarray(a, x.dtype) for x, a in zip(self.inputs, arrays, strict=True)}
            for source, operands, outputs in equations:
                given = [values[x] for x in operands]
                if source.primitive.name == "broadcast_in_dim":
                    values[outputs[0]] = jnp.broadcast_to(given[0], size)
                else:
                    parameters = source.params | ({"sharding": None} if "sharding" in source.params else {})
                    values[outputs[0]] = jax.lax.optimization_barrier(bind(source, given, parameters)[0])
            return [values[x] for x in results]

        self._run = jax.jit(run)

    @wide
    def __call__(self, shape: tuple[int, ...], *arrays: Any) -> list[np.ndarray]:
        count = math.prod(shape)
        flat = [x.reshape(-1) if value.shape else x for x, value in zip(arrays, self.inputs, strict=True)]
        if count.bit_count() == 1:  # such sizes are few, so each can have a compilation, and needs no copy
            return [np.asarray(result).reshape(shape) for result in self._run(*flat)]
        results = [aligned((count,), dtype) for dtype in self._dtypes]
        start = 0
        while start < count:
            size = next((smaller for smaller in SIZES if smaller <= count - start), SIZES[-1])
            start = min(start, count - size)  # the last block overlaps the one before
            given = [x[start : start + size] if v.shape else x for x, v in zip(flat, self.inputs, strict=True)]
            for result, block in zip(results, self._run(*given), strict=True):
                result[start : start + size] = block
            start += size
        return [result.reshape(shape) for result in results]
