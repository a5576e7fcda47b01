"""The base classes of transforms: two for users to subclass, and one for those that msjax provides."""

from __future__ import annotations

import enum
import sys
from typing import Any, TypeVar

import numpy as np

from msjax.core.tensor import Tensor
from msjax.dataset.recording import Recorded

_T = TypeVar("_T")


class Implementation(enum.IntEnum):
    """Whether MindSpore runs a transform in C++, on arrays, or in Python. None stands for both."""

    C = 0
    PY = 1


class BadInput(RuntimeError):
    """A kernel cannot take its input. The transform that called it adds its own name."""


def is_pil(img: Any) -> bool:
    """Whether `img` is a Pillow image."""
    return isinstance(img, getattr(sys.modules.get("PIL.Image"), "Image", ()))


def not_random(func: _T) -> _T:
    """Mark a function as drawing no random numbers."""
    func.random = False  # type: ignore[attr-defined]
    return func


def as_array(value: Any) -> np.ndarray:
    """Return a column as a NumPy array, without copying one that already is."""
    array = value.asnumpy() if isinstance(value, Tensor) else np.asarray(value)
    if array.dtype.kind == "O":
        raise TypeError(f"A transform needs an array, a number or text, but got {value!r:.80}.")
    return array


class PyTensorOperation:
    """Base of a transform written in Python. A subclass defines `__call__` or `_execute_py`."""

    implementation: Implementation | None = None

    def __call__(self, *columns: Any) -> Any:
        return self._execute_py(*columns)

    def _execute_py(self, *columns: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define __call__ or _execute_py.")


class TensorOperation(PyTensorOperation):
    """Base of every transform: a callable that takes one argument for each column.

    A subclass may instead define `parse`, which returns the transform to run unless `implementation` is PY.
    """

    def __call__(self, *columns: Any) -> Any:
        if hasattr(self, "parse") and self.implementation != Implementation.PY:
            return self.parse()(*columns)
        return super().__call__(*columns)

    def device(self, device_target: str = "CPU") -> TensorOperation:
        """Return this transform. It runs on the host, whichever device is named."""
        if device_target not in ("CPU", "Ascend"):
            raise ValueError(f"'device_target' must be 'CPU' or 'Ascend', but got {device_target!r}.")
        return self


class BuiltIn(TensorOperation, Recorded):
    """A transform that keeps no state between calls, so that threads can share it."""

    implementation: Implementation | None = Implementation.C
    releases_gil = True

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # Nothing is known of the code in a user's subclass.
        if not cls.__module__.startswith("msjax.") and "releases_gil" not in vars(cls):
            cls.releases_gil = False

    def __call__(self, *columns: Any) -> Any:
        try:
            return self._apply(*[column if type(column) is np.ndarray else as_array(column) for column in columns])
        except BadInput as error:
            raise self._failure(error) from None

    def _apply(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define __call__.")

    def _failure(self, reason: object) -> RuntimeError:
        return RuntimeError(f"For '{type(self).__name__}', {reason}")
