"""Rows: lists with a NumPy array, or a dict, for each column. A pipeline owns its arrays, and may write to them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from msjax.base import versions
from msjax.base.checks import check_type
from msjax.base.errors import bad_value
from msjax.core.tensor import Tensor

Row = list[Any]

HIDDEN = "_meta-"  # iterators leave out a column whose name begins so, until it is renamed

_ALIGNMENT = 64  # XLA's CPU backend takes over an array so aligned, and copies any other
_WORTH_ALIGNING = 1 << 18


class PipelineError(RuntimeError):
    """A row could not be made."""


class FileRow(list[Any]):
    """A row that remembers its file, for the errors of later stages."""

    path: str


def column_names(name: str, value: Any) -> list[str]:
    """Require one name or a list of distinct names, and return a list."""
    names = [value] if isinstance(value, str) else list(check_type(name, value, str, list, tuple))
    if not names or not all(check_type(name, item, str) for item in names) or len(set(names)) < len(names):
        raise bad_value(f"'{name}' must hold one or more names, none empty or repeated, but got {value!r}.")
    return names


def positions(stage: str, wanted: Sequence[str], columns: Sequence[str]) -> list[int]:
    """Return where each of `wanted` is among `columns`."""
    for name in wanted:
        if name not in columns:
            raise PipelineError(f"{stage} needs the column {name!r}, but the columns are {list(columns)}.")
    return [columns.index(name) for name in wanted]


def distinct(stage: str, columns: list[str]) -> list[str]:
    if len(set(columns)) < len(columns):
        raise PipelineError(f"{stage} would give two columns one name: {columns}. Rename one of them first.")
    return columns


def as_column(value: Any) -> Any:
    """Return the pipeline's own copy of what a user's code gave, which may be a buffer that it uses again."""
    if isinstance(value, dict):
        return {key: item.copy() if isinstance(item, np.ndarray) else item for key, item in value.items()}
    array = value.asnumpy() if isinstance(value, Tensor) else np.array(value)
    if array.dtype.kind == "O":
        raise TypeError(f"a column must be numbers, strings, an array or a dict, but got {value!r:.80}.")
    return array


def as_shown(value: Any) -> Any:
    """Return a column as users' code gets it. In 1.x, strings come as UTF-8 bytes."""
    is_text = type(value) is np.ndarray and value.dtype.kind == "U"
    return np.asarray(np.char.encode(value, "utf-8")) if is_text and versions.before("numpy_strings") else value


def size_in_bytes(value: Any) -> int:
    if isinstance(value, (list, dict)):
        return sum(map(size_in_bytes, value.values() if isinstance(value, dict) else value))
    return getattr(value, "nbytes", 0)


def stack(name: str, values: Sequence[Any]) -> Any:
    """Join one column of several rows along a new first axis."""
    first = values[0]
    if any(isinstance(value, dict) for value in values):
        if not all(isinstance(value, dict) and value.keys() == first.keys() for value in values):
            raise PipelineError(f"Cannot batch column {name!r}: its rows must all be dicts with the same keys.")
        return {key: _stack_entries(f"{name}.{key}", [value[key] for value in values]) for key in first}
    shape, dtype = first.shape, first.dtype
    for value in values:
        if value.shape != shape:
            raise PipelineError(
                f"Cannot batch column {name!r}: one row has shape {shape} and another {value.shape}. "
                "Resize the rows in a map, or use padded_batch."
            )
        if value.dtype != dtype and not same_type(value, first):
            raise PipelineError(
                f"Cannot batch column {name!r}: one row is {dtype} and another {value.dtype}. Cast them to one type."
            )
    if dtype.kind in "US":
        is_mixed = any(value.dtype.kind != dtype.kind for value in values)
        return np.array(list(map(as_shown, values)) if is_mixed else values)
    if first.nbytes * len(values) < _WORTH_ALIGNING:
        return np.array(values)
    batch = _aligned((len(values), *shape), dtype)
    for place, value in enumerate(values):
        batch[place] = value
    return batch


def same_type(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether two arrays have one dtype. The lengths of strings do not count, and in 1.x bytes are strings."""
    if one.dtype.kind in "US" and other.dtype.kind in "US":
        return one.dtype.kind == other.dtype.kind or versions.before("numpy_strings")
    return one.dtype == other.dtype


def _stack_entries(name: str, values: list[Any]) -> Any:
    """Stack what a dict holds under one key. Objects that are no data stay a list."""
    try:
        columns = [as_column(value) for value in values]
    except TypeError:
        return values
    return stack(name, columns)


def _aligned(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    size = math.prod(shape) * dtype.itemsize
    block = np.empty(size + _ALIGNMENT, np.uint8)
    start = -block.ctypes.data % _ALIGNMENT
    return block[start : start + size].view(dtype).reshape(shape)
