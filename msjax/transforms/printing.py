"""Printing from compiled code."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import lax

from msjax.base.boxes import Number, unbox
from msjax.base.printing import tensor_repr, tensor_str
from msjax.core.state import current, read
from msjax.core.tensor import Tensor
from msjax.runtime.callbacks import call_back
from msjax.transforms.program import commit
from msjax.transforms.structure import flatten, unflatten


class Text(NamedTuple):
    """An f-string whose values are not known yet."""

    render: Callable[[tuple[Any, ...]], str]
    values: tuple[Any, ...]

    def __str__(self) -> str:
        return self.render(self.values)


class _Shown:
    """Prints as a Tensor does. A real one cannot be made inside a callback, where JAX must not be called."""

    def __init__(self, array: np.ndarray) -> None:
        self._array = array

    def __str__(self) -> str:
        return tensor_str(self._array)

    def __repr__(self) -> str:
        return tensor_repr(self._array)

    def in_graph(self) -> str:
        return tensor_repr(self._array, True)

    def __format__(self, spec: str) -> str:
        return format(self._array.item(), spec) if spec else str(self)


def on_host(function: Callable[..., None], *tensors: Tensor) -> None:
    """Call `function` on the tensors as NumPy arrays whenever the program being traced runs, in program order."""
    values = [read(tensor) for tensor in tensors]
    numbers = [isinstance(value, Number) for value in values]

    def callback(prints: Any, *arrays: Any) -> Any:
        if prints:
            given = (
                np.asarray(a).item() if number else np.asarray(a) for a, number in zip(arrays, numbers, strict=True)
            )
            function(*given)
        return prints

    assert current.scope is not None
    compilation = current.scope.compilation
    arrays = [lax.stop_gradient(value.array if isinstance(value, Number) else unbox(value)) for value in values]
    compilation.calls_back = True
    if compilation.in_backward:  # which cannot write state
        call_back(callback, None, True, *arrays)
    else:
        # The flag passes through each callback, which keeps them in order and keeps XLA from dropping them.
        like = jax.ShapeDtypeStruct((), np.bool_)
        prints = call_back(callback, like, read(compilation.prints), *arrays)
        commit({compilation.prints: prints})


def _line(value: Any) -> str:
    if isinstance(value, Tensor):
        return tensor_repr(value.asnumpy(), current.graph is not None)
    return value.in_graph() if isinstance(value, _Shown) else str(value)


def lines(values: Sequence[Any]) -> str:
    """Return each value on a line of its own, as MindSpore's Print lays them out."""
    return "\n".join(map(_line, values))


def graph_print(*args: Any, **options: Any) -> None:
    """`print` in a graph. As in MindSpore, it is Python's own only for values that a graph cannot hold."""
    is_native = all(isinstance(x, (Tensor, Text, str, int, float, tuple, list, type(None))) for x in args)
    staged_print(Text(lines, args)) if is_native and not options else staged_print(*args, **options)


def staged_print(*args: Any, **options: Any) -> None:
    """`print`, at every run of the program being traced, or at once if there is none."""
    if current.scope is None:
        print(*args, **options)
        return
    tensors, structure = flatten(args)

    def show(*values: Any) -> None:
        shown = (_Shown(value) if isinstance(value, np.ndarray) else value for value in values)
        print(*unflatten(structure, shown), **options)

    on_host(show, *tensors)
