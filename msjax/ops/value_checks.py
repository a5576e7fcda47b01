"""Refusing an operator's inputs by their values, alike in eager and in compiled code.

A condition is written once, with the operators that arrays and Tensors share. Eagerly it is worked out in NumPy, which
compiles nothing and can show the wrong value. In a trace it becomes a part of the program, and on a GPU it runs there.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from msjax.base.dtypes import Int, UInt
from msjax.base.errors import named
from msjax.core.dispatch import kernel
from msjax.core.failure import is_deferred, refuse_if
from msjax.core.state import current, is_known
from msjax.core.tensor import Tensor
from msjax.runtime import context


def inspected(*values: Any) -> list[Any]:
    """Return the values to write a condition on: all as NumPy arrays if they can be read now, or else as they are."""
    if any(isinstance(x, Tensor) and (current.scope is not None or is_deferred(x) or not is_known(x)) for x in values):
        return list(values)
    return [x.asnumpy() if isinstance(x, Tensor) else np.asarray(x) for x in values]


def refuse(condition: Any, message: str, kind: type[Exception] = ValueError) -> None:
    """Raise if any element is true in a condition on what `inspected` gave."""
    if isinstance(condition, Tensor):
        refuse_if(condition, kind, message)
    elif np.any(condition):
        raise named(kind, message)


def check_values(
    name: str, value: Any, holds: Callable[[Any], Any], wanted: str, kind: type[Exception] = ValueError
) -> None:
    """Require `holds` of every element. `wanted` says what that means, after "must be"."""
    (values,) = inspected(value)
    if isinstance(values, Tensor) and isinstance(values.dtype, (Int, UInt)):  # a program records only an integer
        refuse_if(~holds(values), kind, f"'{name}' must be {wanted}, but holds {{value}}.", values)
    elif isinstance(values, Tensor):
        refuse_if(~holds(values), kind, f"'{name}' must be {wanted}, but holds a value that is not.")
    elif not (right := holds(values)).all():
        raise named(kind, f"'{name}' must be {wanted}, but holds {values[~right][0]}.")


@kernel()
def _ends(x: Array) -> Array:
    return lax.stop_gradient(jnp.stack([x.min(), x.max()]))


def check_interval(
    name: str, value: Any, holds: Callable[[Any], Any], wanted: str, kind: type[Exception] = ValueError
) -> None:
    """`check_values` for large data that must lie in an interval. It tests the least and the greatest, or a NaN."""
    (values,) = inspected(value)
    if values.size:
        ends = _ends(values) if isinstance(values, Tensor) else np.array([values.min(), values.max()])
        check_values(name, ends, holds, wanted, kind)


def skips_bad_indices() -> bool:
    """Whether the program asked for a GPU, where MindSpore's gathers read zeros outside and its scatters skip."""
    return context.options["device_target"] == "GPU"
