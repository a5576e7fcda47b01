"""A function of Tensors as a pure one of arrays, for JAX's own transforms and for export."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from msjax.base.boxes import unbox
from msjax.base.errors import Unstageable
from msjax.core.failure import poisoned
from msjax.core.guards import Guards
from msjax.core.random import KeyState
from msjax.core.state import setting
from msjax.core.tensor import Tensor
from msjax.transforms.graphs import call_as_graph, new_compilation, stage_graph
from msjax.transforms.program import stand_in
from msjax.transforms.structure import Structure, statics, unflatten


class Outcome(NamedTuple):
    result: Any  # the function's own containers, with arrays for Tensors
    written: dict[Tensor, Array]
    failed: Any  # whether a `raise` was reached, if the function has one that depends on values
    refused: Any  # the record of a bad index or other value, which has also spoilt the result
    guards: Guards


def run_pure(
    function: Callable[..., Any],
    structure: Structure,
    arrays: Sequence[Array],
    state: Mapping[Tensor, Array],
    draw_key: Callable[[int], Array],
) -> Outcome:
    """Call `function` on the `(args, kwargs)` that `structure` makes of `arrays`, and change no Tensor.

    Each Tensor in `state` holds the array given for it, and any other its own. `draw_key` gives the words of
    each random stream that is used, by number.
    """
    stand_ins = [stand_in(array) for array in arrays]
    inputs = {**state, **dict(zip(stand_ins, arrays, strict=True))}

    def body() -> Any:
        args, kwargs = unflatten(structure, stand_ins)
        compilation.guards.enter(tuple(statics(structure)))
        return call_as_graph(function, args, kwargs)

    compilation = new_compilation()

    def run() -> Outcome:
        try:
            program = stage_graph(body, inputs, compilation, differentiated=True, may_change=True)
        except Unstageable as problem:
            file, line = problem.place
            message = f"The network cannot become a JAX function: at {file}, line {line}, {problem.reason}."
            raise problem.__cause__ or RuntimeError(message) from None
        flags = compilation.flags()
        streams = [tensor for tensor in program.reads if isinstance(tensor, KeyState)]
        keys = {stream: draw_key(number) for number, stream in enumerate(streams)}
        for tensor in program.reads - {*inputs, *flags, *keys}:
            compilation.guards.entry(vars(tensor), "_value", "a tensor")
        outputs, written = program(program.values(inputs | flags | keys))
        private, refused = {*flags, *keys, *stand_ins}, written.get(compilation.refused)
        kept = {tensor: unbox(value) for tensor, value in written.items() if tensor not in private}
        results = [unbox(value) if refused is None else poisoned(unbox(value), refused) for value in outputs]
        result = unflatten(program.structure, results)
        return Outcome(result, kept, written.get(compilation.failed), refused, compilation.guards)

    return setting(scope=None, tape=None).run(run)


def is_array(value: Any) -> bool:
    return isinstance(value, (Tensor, jax.Array, np.ndarray))
