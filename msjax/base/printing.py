"""Tensors as text, laid out as MindSpore lays them out."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from msjax.base.dtypes import from_numpy

_EDGE = 3  # items kept at each end of a long axis
_LONGEST_VECTOR = 1000
_NUMBERS_A_LINE = {"f": 12, "c": 12}


def tensor_str(array: np.ndarray) -> str:
    return str(_printable(array))


def tensor_repr(array: np.ndarray, in_graph: bool = False) -> str:
    """A graph prints no commas between the values, and no space before them."""
    if in_graph:
        head, _, values = tensor_repr(array).partition("value=")
        return f"{head}value={values.removeprefix(' ').replace(',', '')}"
    head = f"Tensor(shape={list(array.shape)}, dtype={from_numpy(array.dtype)}, value="
    array = _printable(array)
    if array.size == 0:
        return head + ("\n)" if array.ndim > 1 else " [])")
    if array.ndim == 0:
        item = array.item()
        return f"{head} {item:g})" if array.dtype.kind in "fc" else f"{head} {item})"
    return head + ("\n" if array.ndim > 1 else " ") + _nested(array, _formatter(array), 1, array.ndim == 1) + ")"


def _printable(array: np.ndarray) -> np.ndarray:
    return array.astype(np.float32) if array.dtype.kind == "V" else array  # NumPy cannot format bfloat16


def _formatter(array: np.ndarray) -> Callable[[Any], str]:
    if array.dtype.kind == "f":
        width, digits = (11, 4) if array.dtype == np.float16 else (15, 8)
        return lambda x: f"{float(x):{width}.{digits}e}"
    if array.dtype.kind == "c":
        return lambda x: f"{complex(x):g}"
    if array.dtype.kind == "b":
        return lambda x: f"{x!s:>5}"
    if array.dtype.kind in "iu":
        widest = max(len(str(array.min())), len(str(array.max())))
        return lambda x: f"{x:>{widest}}"
    return str


def _nested(array: np.ndarray, show: Callable[[Any], str], depth: int, vector: bool) -> str:
    cut = len(array) > (_LONGEST_VECTOR if vector else 2 * _EDGE)
    parts = [array[:_EDGE], array[-_EDGE:]] if cut else [array]
    if array.ndim > 1:
        indent = "\n" + " " * depth
        blocks = [f",{indent}".join(_nested(row, show, depth + 1, False) for row in part) for part in parts]
        return "[" + f",{indent}...{indent}".join(blocks) + "]"
    count = _NUMBERS_A_LINE.get(array.dtype.kind, 24)
    lines = [[", ".join(map(show, part[i : i + count])) for i in range(0, len(part), count)] for part in parts]
    return "[" + " ... ".join(", \n ".join(part) for part in lines) + "]"
