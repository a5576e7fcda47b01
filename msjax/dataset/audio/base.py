"""The base of the transforms of sound, and the checks that they share."""

from __future__ import annotations

from typing import Any

import numpy as np

from msjax.base.checks import check_int, check_number
from msjax.base.errors import bad_value
from msjax.dataset.transforms.base import BadInput, BuiltIn

LARGEST = 2**31 - 1
_MOST_ELEMENTS = 2**30


def check_count(name: str, value: Any, low: int = 1) -> int:
    return check_int(name, value, low, LARGEST)


def check_real(name: str, value: Any, low: float = -(2**24), high: float = 2**24, ends: str = "[]") -> float:
    """Require a number, by default within the range in which float32 holds every int."""
    return check_number(name, value, low, high, ends)


def check_rate(value: Any) -> int:
    if check_count("sample_rate", value, -LARGEST - 1) == 0:
        raise bad_value("'sample_rate' must not be 0.")
    return value


def check_room(elements: float) -> None:
    if elements > _MOST_ELEMENTS:
        raise BadInput(f"the result would have {elements:.3g} elements, over the limit of 2**30. Check the settings.")


def from_pairs(pairs: np.ndarray) -> np.ndarray:
    return pairs[..., 0] + 1j * pairs[..., 1]


def to_pairs(numbers: np.ndarray) -> np.ndarray:
    return np.stack([numbers.real, numbers.imag], -1)


class AudioTensorOperation(BuiltIn):
    """A transform of one array, whose last axes are `_axes`. It works in float64 if given that, and else in float32."""

    _axes: tuple[str, ...] = ("time",)
    _floats_only = False  # such a transform also keeps float16

    def _compute(self, x: np.ndarray) -> Any:
        """Return the result, without writing to `x`."""
        raise NotImplementedError(f"{type(self).__name__} must define __call__.")

    def _apply(self, x: np.ndarray) -> Any:
        if x.dtype.kind not in ("f" if self._floats_only else "biuf"):
            raise BadInput(
                f"the input must hold {'floats' if self._floats_only else 'real numbers'}, but is {x.dtype}."
            )
        if x.ndim < len(self._axes) or not x.size or (self._axes[-1:] == ("2",) and x.shape[-1] != 2):
            raise BadInput(f"the input must have shape (..., {', '.join(self._axes)}) and data, but has {x.shape}.")
        working = np.float64 if x.dtype == np.float64 else np.float32
        result = self._compute(x.astype(working, copy=False))
        if isinstance(result, tuple):
            return result
        result = np.asarray(result)
        return (
            result.astype(x.dtype if self._floats_only else working, "C", copy=False)
            if result.dtype.kind == "f"
            else result
        )
