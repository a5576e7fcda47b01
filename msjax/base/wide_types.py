"""JAX's 64-bit types, which are on inside msjax's own calls and nowhere else.

MindSpore has real int64 and float64. JAX can run a 32-bit part inside a 64-bit transform, but not the reverse. So a
call from outside all transforms turns them on for its thread, and one from inside a caller's transform leaves them.
"""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import jax
import numpy as np

from msjax.base.errors import bad_value
from msjax.base.jax_internals import UNSET_X64, Tracer, get_x64, is_top_level, set_x64

_P = ParamSpec("_P")
_R = TypeVar("_R")

_REFUSED = "JAX_ENABLE_X64" in os.environ and not jax.enable_x64.value


class _Caller(threading.local):
    x64: bool | None = None  # the setting that an enclosing `wide` call found


_caller = _Caller()


def may_widen() -> bool:
    """Whether nothing has yet settled the width of this thread's types."""
    return get_x64() is UNSET_X64 and not _REFUSED and is_top_level()


def is_wide() -> bool:
    """Whether Int64 and Float64 have 64 bits here."""
    return jax.enable_x64.value or may_widen()


def callers_x64() -> bool:
    """Return the setting that JAX code has outside msjax."""
    return jax.enable_x64.value if _caller.x64 is None else _caller.x64


def wide(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Decorate a function that computes with JAX outside a kernel."""

    @functools.wraps(function)
    def _widened(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        if not may_widen():
            return function(*args, **kwargs)
        try:
            _caller.x64 = jax.enable_x64.value
            set_x64(True)
            return function(*args, **kwargs)
        finally:
            _caller.x64 = None
            set_x64(UNSET_X64)

    return _widened


def available(dtype: Any) -> np.dtype:
    """Return `dtype`, or its 32-bit form where types are narrow."""
    return np.dtype(dtype if may_widen() or jax.enable_x64.value else jax.dtypes.canonicalize_dtype(dtype))


def widest_int() -> np.dtype:
    return available(np.int64)


def widest_float() -> np.dtype:
    return available(np.float64)


def narrowed(array: Any) -> Any:
    """Return an array in a dtype that JAX can compute with under its present setting. Other values stay."""
    if not isinstance(array, (jax.Array, np.ndarray)):
        return array
    dtype: Any = jax.dtypes.canonicalize_dtype(array.dtype, allow_extended_dtype=True)
    if dtype == array.dtype:
        return array
    if isinstance(array, Tracer):
        return array.astype(dtype)
    whole = np.asarray(array)
    if whole.dtype.kind in "iu" and (lost := whole[whole.astype(dtype) != whole]).size:
        raise bad_value(f"{lost[0]} does not fit in {dtype}, JAX's widest integer here. Turn on jax_enable_x64.")
    return jax.numpy.asarray(whole.astype(dtype))
