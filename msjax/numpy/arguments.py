"""How `mindspore.numpy` reads its arguments: Python's numbers are 32-bit, and dtypes may be names."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from msjax import ops
from msjax.base import dtypes
from msjax.base.checks import check_type
from msjax.base.dtypes import Type, from_numpy, is_inexact, to_numpy
from msjax.base.errors import bad_value
from msjax.core.aliases import DTypeLike
from msjax.core.casting import astype
from msjax.core.tensor import Tensor

_NUMBERS = (bool, int, float, complex)
_DEFAULTS: dict[Any, Type] = {
    int: dtypes.int32,
    float: dtypes.float32,
    complex: dtypes.complex64,
    "int": dtypes.int32,
    "uint": dtypes.uint32,
    "float": dtypes.float32,
    "complex": dtypes.complex64,
}
_NARROWER: dict[str, Any] = {"int64": np.int32, "float64": np.float32, "complex128": np.complex64}


def to_dtype(dtype: DTypeLike) -> Type:
    """Return the MindSpore dtype for one of its own, of NumPy's or of Python's, or for the name of one."""
    if isinstance(dtype, str) and len(dtype) > 1:  # the case of a one-letter code is its sign
        dtype = dtype.lower()
    if isinstance(dtype, (str, type)) and dtype in _DEFAULTS:
        return _DEFAULTS[dtype]
    return from_numpy(to_numpy(dtype))


def host_data(data: Any, narrow: bool = True) -> np.ndarray:
    """Return Python's numbers and lists as an array of 32 bits. Integers too large for that keep 64."""
    try:
        array = np.array(data)
    except ValueError:
        raise bad_value(f"the rows of the data must be equally long, but got {data!r:.80}.") from None
    if not narrow or array.dtype.name not in _NARROWER:
        return array
    with np.errstate(over="ignore"):
        narrowed = array.astype(_NARROWER[array.dtype.name])
    return array if array.dtype.kind == "i" and (narrowed != array).any() else narrowed


def _holds_tensor(data: Any) -> bool:
    return isinstance(data, Tensor) or (isinstance(data, (list, tuple)) and any(map(_holds_tensor, data)))


def to_tensor(data: Any, dtype: DTypeLike | None = None) -> Tensor:
    """Return `data` as a Tensor, itself if it is one of that dtype. Gradients reach the Tensors in a list."""
    if isinstance(data, Tensor):
        return cast(data, dtype)
    if _holds_tensor(data):
        return ops.stack([to_tensor(item, dtype) for item in data])
    if type(data) in _NUMBERS or isinstance(data, (list, tuple, range)):
        data = host_data(data, narrow=dtype is None)
    return Tensor(data, None if dtype is None else to_dtype(dtype))


def to_tensors(name: str, items: Any) -> list[Tensor]:
    """Return the items of a list or tuple, or the slices along a Tensor's first axis."""
    if isinstance(check_type(name, items, Tensor, tuple, list), Tensor):
        return list(ops.unstack(items))
    return [to_tensor(item) for item in items]


def cast(x: Tensor, dtype: Any) -> Tensor:
    """Return `x` in `dtype`, unless that is None."""
    return x if dtype is None else astype(x, to_dtype(dtype))


def floating(data: Any) -> Tensor:
    """Return `data` as a Tensor, in float32 if it is integer or bool."""
    x = to_tensor(data)
    return x if is_inexact(to_numpy(x.dtype)) else astype(x, dtypes.float32)


def operands(*values: Any) -> list[Any]:
    """Return Tensors. Beside a floating-point Tensor a number stays one, to keep its digits and widen nothing."""
    weak = any(isinstance(x, Tensor) and x.is_floating_point() for x in values)
    return [x if weak and type(x) in _NUMBERS else to_tensor(x) for x in values]


def pointwise(function: Callable[..., Tensor], *values: Any, dtype: Any) -> Tensor:
    """Apply an elementwise operator. As in MindSpore, `dtype` converts the result and not the operands."""
    return cast(function(*operands(*values)), dtype)


def flag(name: str, value: Any) -> bool:
    """Return the truth of a bool or an int."""
    return bool(check_type(name, value, bool, int))
