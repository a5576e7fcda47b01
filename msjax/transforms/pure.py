"""A function of Tensors as a pure one of arrays, for JAX's own transforms and for export."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from msjax.base.boxes import unbox
from msjax.base.errors import Unstageable
from msjax.core.random import KeyState
from msjax.core.state import setting
from msjax.core.tensor import Tensor
from msjax.transforms.compiled import stage_whole
from msjax.transforms.program import stand_in, traceable
from msjax.transforms.structure import Structure, unflatten


class Outcome(NamedTuple):
    result: Any  # the function's own containers, with arrays for Tensors
    written: dict[Tensor, Array]
    failed: Array | None  # whether a `raise` was reached, if the function has one that depends on values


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
        return traceable(function)(*args, **kwargs)

    with setting(scope=None, tape=None):
        program, compilation = stage_whole(body, inputs, differentiated=True)
        if isinstance(program, Unstageable):
            file, line = program.place
            raise RuntimeError(f"The network cannot become a JAX function: at {file}, line {line}, {program.reason}.")
        if isinstance(program, BaseException):
            raise program
        flags = {compilation.failed: np.False_, compilation.echo: np.True_}
        streams = [tensor for tensor in program.reads if isinstance(tensor, KeyState)]
        keys = {stream: draw_key(number) for number, stream in enumerate(streams)}
        outputs, written = program(program.values(inputs | flags | keys))
    private = {*flags, *keys, *stand_ins}
    kept = {tensor: unbox(value) for tensor, value in written.items() if tensor not in private}
    failed: Any = written.get(compilation.failed)
    return Outcome(unflatten(program.structure, map(unbox, outputs)), kept, failed)


def is_array(value: Any) -> bool:
    return isinstance(value, (Tensor, jax.Array, np.ndarray))
