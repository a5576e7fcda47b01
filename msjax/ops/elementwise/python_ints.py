"""Python ints beside a tensor whose dtype may not hold them.

Promotion casts a number to the tensor's dtype, which turns 256 into 0 beside UInt8. An operator that compares takes the
number for what it is instead.
"""

from __future__ import annotations

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from msjax.base import dtypes
from msjax.base.promotion import is_scalar
from msjax.core.aliases import TensorLike
from msjax.core.dispatch import kernel
from msjax.core.state import current
from msjax.core.tensor import Tensor
from msjax.ops.value_checks import refuse

_INTS = (int, np.integer)
_LARGEST = 2**63 - 1  # that a kernel takes as a number


def _is_staged(value: Any) -> bool:
    """Whether this is a Python int that is known only when a compiled program runs."""
    return isinstance(value, Tensor) and is_scalar(value._value) and dtypes.is_integer(value._value.dtype)


def _integer_dtype(x: Any) -> np.dtype | None:
    is_integer = isinstance(x, Tensor) and isinstance(x.dtype, (dtypes.Int, dtypes.UInt)) and not _is_staged(x)
    return x._value.dtype if is_integer else None


@kernel(raw="number")
def _saturated(number: Array, *, dtype: np.dtype) -> Array:
    limits, own = np.iinfo(dtype), np.iinfo(number.dtype)
    return jnp.clip(number, max(limits.min, own.min), min(limits.max, own.max)).astype(dtype)


def _exact(value: Any, x: Any) -> Any:
    if isinstance(value, _INTS):
        if 0 <= (number := int(value)) <= 127:
            return value
        if (dtype := _integer_dtype(x)) is None:
            return value if abs(number) <= _LARGEST else float(number)
        if (limits := np.iinfo(dtype)).min <= number <= limits.max:
            return value if number <= _LARGEST else np.array(number, dtype)
        if dtype.itemsize < 8 and abs(number) <= _LARGEST:
            return np.array(number, np.int64)
        return math.inf if number > 0 else -math.inf
    if _is_staged(value) and (dtype := _integer_dtype(x)) is not None and dtype.itemsize < 8:
        return _saturated(value, dtype=dtypes.int64)
    return value


def compared(x: TensorLike, y: TensorLike) -> tuple[Any, Any]:
    """Return two operands in forms that compare as their values do."""
    if isinstance(y, _INTS) or isinstance(x, _INTS) or current.scope is not None:
        return _exact(x, y), _exact(y, x)
    return x, y


def as_bound(value: Any, x: Any, *, lower: bool) -> Any:
    """Return a lower or an upper bound on `x` within its dtype. One that would take every result out of it raises."""
    if isinstance(value, _INTS):
        if 0 <= (value := int(value) if isinstance(value, np.integer) else value) <= 127:
            return value
    elif current.scope is None or not _is_staged(value):
        return value
    if (dtype := _integer_dtype(x)) is None:
        return value
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    shown = "" if isinstance(value, Tensor) else f", but is {value}"
    if lower:
        refuse(value > high, f"a lower bound on {x.dtype} must be at most {high}{shown}. Cast the tensor first.")
    else:
        refuse(value < low, f"an upper bound on {x.dtype} must be at least {low}{shown}. Cast the tensor first.")
    return _saturated(value, dtype=dtype) if isinstance(value, Tensor) else _exact(min(max(value, low), high), x)


def bounding(x: TensorLike, y: TensorLike, *, lower: bool) -> tuple[Any, Any]:
    """Return two operands, either of which may be a bound on the other."""
    if isinstance(y, _INTS) or isinstance(x, _INTS) or current.scope is not None:
        return as_bound(x, y, lower=lower), as_bound(y, x, lower=lower)
    return x, y
