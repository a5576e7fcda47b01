"""What programs written for NumPy 1 rely on, and NumPy 2 has removed."""

from __future__ import annotations

from typing import Any

import numpy as np

from msjax.base import versions

_RENAMED = {
    "float_": "float64", "complex_": "complex128", "cfloat": "complex128", "singlecomplex": "complex64",
    "longfloat": "longdouble", "longcomplex": "clongdouble", "clongfloat": "clongdouble", "string_": "bytes_",
    "unicode_": "str_", "bool8": "bool_", "int0": "intp", "uint0": "uintp", "Inf": "inf", "Infinity": "inf",
    "infty": "inf", "PINF": "inf", "NaN": "nan", "NAN": "nan", "product": "prod", "cumproduct": "cumprod",
    "alltrue": "all", "sometrue": "any", "round_": "round", "row_stack": "vstack", "trapz": "trapezoid",
    "mat": "asmatrix",
}  # fmt: skip


def _asfarray(a: Any, dtype: Any = np.float64) -> np.ndarray:
    return np.asarray(a, dtype if np.issubdtype(dtype, np.inexact) else np.float64)


def _in1d(ar1: Any, ar2: Any, *args: Any, **kwargs: Any) -> np.ndarray:
    return np.isin(ar1, ar2, *args, **kwargs).ravel()


# For each of the two differences between releases, the names that it brings back.
NAMES: dict[str, dict[str, Any]] = {
    "numpy_aliases": {
        "float": float, "int": int, "complex": complex, "object": object, "str": str, "unicode": str,
        "asscalar": lambda a: a.item(),
    },
    "numpy_1": {
        **{old: getattr(np, new) for old, new in _RENAMED.items()},
        "NINF": -np.inf, "PZERO": 0.0, "NZERO": -0.0, "asfarray": _asfarray, "in1d": _in1d,
        "ComplexWarning": np.exceptions.ComplexWarning, "AxisError": np.exceptions.AxisError,
        "VisibleDeprecationWarning": np.exceptions.VisibleDeprecationWarning, "RankWarning": np.exceptions.RankWarning,
    },
}  # fmt: skip


def restore_names() -> None:
    """Give NumPy the names that it had for the chosen release. `dir` and `import *` do not show them."""
    names = {name: value for group in NAMES if versions.before(group) for name, value in NAMES[group].items()}
    if names:
        fallback = vars(np)["__getattr__"]
        vars(np)["__getattr__"] = lambda name: names[name] if name in names else fallback(name)


class _OneElement(np.ndarray):
    """An array of one element that `float`, `int` and `complex` accept whatever its rank, as in NumPy 1."""

    def _scalar(self) -> np.ndarray:
        return np.asarray(self).reshape(()) if self.size == 1 else np.asarray(self)

    def __float__(self) -> float:
        return float(self._scalar())

    def __int__(self) -> int:
        return int(self._scalar())

    def __complex__(self) -> complex:
        return complex(self._scalar())

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else convertible(np.asarray(array))

    def round(self, *args: Any, **kwargs: Any) -> Any:  # NumPy's own forgets the subclass
        return convertible(np.asarray(np.asarray(self).round(*args, **kwargs)))

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return np.asarray(self).__reduce_ex__(protocol)  # so that a pickle loads without msjax


def convertible(array: np.ndarray) -> np.ndarray:
    """Return the array, as one that converts to a Python number if it has one element."""
    return array.view(_OneElement) if array.size == 1 and array.ndim else array
