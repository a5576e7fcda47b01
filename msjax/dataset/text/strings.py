"""Conversions between text, bytes and numbers."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from msjax.base import dtypes
from msjax.base.checks import check_type
from msjax.base.errors import bad_type
from msjax.dataset.transforms.base import BadInput, BuiltIn


def to_str(array: np.ndarray, encoding: str = "utf8") -> np.ndarray:
    """Decode an array of bytes. One of str is returned as it is."""
    return array if check_type("array", array, np.ndarray).dtype.kind == "U" else np.char.decode(array, encoding)


def to_bytes(array: np.ndarray, encoding: str = "utf8") -> np.ndarray:
    """Encode an array of str. One of bytes is returned as it is."""
    return array if check_type("array", array, np.ndarray).dtype.kind == "S" else np.char.encode(array, encoding)


def texts(array: np.ndarray) -> list[str]:
    """Return the strings of a column, flattened."""
    if array.dtype.kind not in "US":
        raise BadInput(f"the input must be text, but is {array.dtype}.")
    return to_str(array).ravel().tolist()


def number_type(data_type: dtypes.Type) -> dtypes.Type:
    if np.dtype(check_type("data_type", data_type, dtypes.Type).numpy).kind not in "iuf":
        raise bad_type(f"'data_type' must be a type of int or float, but got {data_type}.")
    return data_type


def fitted(numbers: Sequence[float], data_type: dtypes.Type) -> np.ndarray:
    """Return an array of `data_type`, which must have room for every number."""
    try:
        with np.errstate(over="raise"):
            return np.array(numbers, data_type.numpy)
    except (OverflowError, FloatingPointError):
        raise BadInput(f"{data_type} cannot hold {min(numbers)} to {max(numbers)}. Use a wider type.") from None


class ToNumber(BuiltIn):
    """Read each string as a number. For a type of int, what follows a decimal point is dropped."""

    releases_gil = False

    def __init__(self, data_type: dtypes.Type) -> None:
        self.data_type = number_type(data_type)

    def _number(self, text: str) -> float:
        try:
            if np.dtype(self.data_type.numpy).kind == "f":
                if math.isinf(number := float(text)) and "inf" not in text.lower():
                    raise OverflowError
                return number
            return int(text) if text.strip().lstrip("+-").isdecimal() else int(float(text))
        except (ValueError, OverflowError):
            raise BadInput(f"{text!r:.80} is not a number of type {self.data_type}.") from None

    def _apply(self, array: np.ndarray) -> np.ndarray:
        return fitted(list(map(self._number, texts(array))), self.data_type).reshape(array.shape)
