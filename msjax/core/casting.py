"""Changing a tensor's dtype, and cutting its gradient. Both act on boxes, so they are not kernels."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from msjax.base.boxes import Number, Shadowed, Value, is_traced, with_tangent
from msjax.base.dtypes import from_numpy, is_inexact, is_integer, to_numpy
from msjax.base.wide_types import widest_float
from msjax.core.dispatch import Operation
from msjax.core.state import read
from msjax.core.tensor import Tensor, wrap


def _convert(value: Value, *, dtype: np.dtype) -> Value:
    array = value.array if isinstance(value, (Number, Shadowed)) else value
    if isinstance(value, Shadowed) and is_inexact(dtype):
        return value.shadow.astype(dtype)
    if dtype == np.bool_:
        return array != 0
    result = (array if dtype.kind == "c" else jnp.real(array)).astype(dtype)
    if isinstance(value, Shadowed) and is_integer(dtype):
        return Shadowed(result, with_tangent(result.astype(widest_float()), value.shadow))
    return result


_cast = Operation(_convert, ["dtype"])
_stop = Operation(lambda value: lax.stop_gradient(value.array if isinstance(value, Shadowed) else value))


def astype(x: Any, dtype: Any) -> Tensor:
    """Return `x`, a Tensor or Python data, in `dtype`. A Tensor that has that dtype comes back as it is."""
    wanted = to_numpy(dtype)
    if not isinstance(x, Tensor):
        return Tensor(x, from_numpy(wanted))
    return x if x._value.dtype == wanted and not isinstance(x._value, Number) else _cast(x, dtype=wanted)


def detach(x: Tensor) -> Tensor:
    """Return the value of `x` with no gradient."""
    value = read(x)
    if not isinstance(value, (Shadowed, Number)) and not is_traced(value):
        return wrap(value)
    result = _stop(x)
    result._slot = 0
    return result
