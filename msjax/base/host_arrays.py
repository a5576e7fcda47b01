"""Python and NumPy data as arrays, with MindSpore's default dtypes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from msjax.base.dtypes import from_numpy, to_numpy
from msjax.base.errors import bad_type, bad_value
from msjax.base.wide_types import available

_PYTHON_DEFAULTS: dict[str, Any] = {"f": np.float32, "c": np.complex64}
_UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}
_ALIGNMENT, _WORTH_ALIGNING = 64, 1 << 16  # bytes


class Shared(np.ndarray):
    """A view of an array that the user holds too, and may change. Unlike any other, a read of it must copy."""


_PLAIN = frozenset(map(np.dtype, "?bhilBHILefdFD"))


def host_array(data: Any, dtype: np.dtype | None) -> np.ndarray:
    """Return a new NumPy array. NumPy's data keeps its dtype; Python's floats become float32."""
    if type(data) is np.ndarray and data.nbytes < _WORTH_ALIGNING and data.dtype in _PLAIN:
        natural = data.dtype if data.itemsize < 8 else available(data.dtype)
        if natural == data.dtype and (dtype is None or dtype == natural):
            return data.copy()
    if isinstance(data, (np.ndarray, np.generic)):
        array = np.array(data.tolist()) if data.dtype.kind == "T" else np.asarray(data)  # strings of any length
        natural = array.dtype.newbyteorder("=")
    elif isinstance(data, (bool, int, float, complex, str, list, tuple, range)):
        try:
            array = np.array(data)
        except ValueError:
            raise bad_type(f"the rows of the data differ in length: {data!r:.80}.") from None
        natural = np.dtype(np.int64 if array.dtype.kind == "i" else _PYTHON_DEFAULTS.get(array.dtype.kind, array.dtype))
    else:
        raise bad_type(f"the data must be a number, list, tuple, array or Tensor, but got {type(data).__name__}.")
    if array.dtype.kind == "O":
        raise bad_type(f"the data must be numbers that fit in 64 bits, or strings, but got {data!r:.80}.")
    if array.dtype.kind in "US":
        if dtype is not None and dtype.kind != "U":
            raise bad_type(f"strings cannot become {from_numpy(dtype)}. Convert {data!r:.80} to numbers first.")
        return array.copy()
    if dtype is not None and dtype.kind == "U":
        raise bad_value(f"only strings can have dtype String, but got {data!r:.80}.")
    result = aligned(array.shape, to_numpy(from_numpy(natural)) if dtype is None else dtype)
    with np.errstate(over="ignore", invalid="ignore"):
        np.copyto(result, array, "unsafe")
    return result


def is_below(indices: np.ndarray, size: int) -> bool:
    """Whether signed integers all lie in `[0, size)`, by one pass: as unsigned numbers, negative ones are large."""
    if not indices.size:
        return True
    unsigned = indices.view(_UNSIGNED[indices.itemsize])
    return (largest := unsigned.item(unsigned.argmax())) < size and largest < 1 << 8 * indices.itemsize - 1


def aligned(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Return an empty array whose memory XLA can use on a CPU as it lies. It copies one that starts anywhere else."""
    size = math.prod(shape) * dtype.itemsize
    if size < _WORTH_ALIGNING:
        return np.empty(shape, dtype)
    block = np.empty(size + _ALIGNMENT, np.uint8)
    start = -block.ctypes.data % _ALIGNMENT
    return block[start : start + size].view(dtype).reshape(shape)
