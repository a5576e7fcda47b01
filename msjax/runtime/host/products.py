"""Matrix products on several cores.

BLAS's own threads spin while they wait, for each other and for the next call. Beside XLA's threads or a data worker,
that made a step twenty times slower. So BLAS gets one thread for each part, and those threads sleep when they wait.
"""

from __future__ import annotations

import functools
import os
import threading
from typing import Any

import numpy as np
import threadpoolctl

from msjax.base.host_arrays import aligned
from msjax.runtime.host.threads import in_parts

SMALL = 1 << 18  # multiplications, for which BLAS uses one thread anyway
_PART = 1 << 23  # multiplications that are worth waking a thread for
_READ = 8  # multiplications that take as long as reading an element from memory
_lock = threading.Lock()


@functools.cache
def _libraries() -> list[Any]:
    return threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


def product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return `a @ b`, for matrices with the same leading axes, on as many cores as BLAS is set to use."""
    with _lock:
        counts = [library.get_num_threads() for library in _libraries()]
        try:
            for library in _libraries():
                library.set_num_threads(1)
            work = a.size * b.shape[-1] + (a.size + b.size) * _READ
            return _in_parts(a, b, min(min(counts, default=1), work // _PART))
        finally:
            for library, count in zip(_libraries(), counts, strict=True):
                library.set_num_threads(count)


def _in_parts(a: np.ndarray, b: np.ndarray, count: int) -> np.ndarray:
    result = aligned((*a.shape[:-1], b.shape[-1]), a.dtype)
    if count < 2:
        return np.matmul(a, b, result)
    batch = max(range(a.ndim - 2), key=a.shape.__getitem__, default=None)
    axis = batch if batch is not None and a.shape[batch] >= count else a.ndim - 1 - (a.shape[-2] >= b.shape[-1])

    def multiply(rows: slice) -> None:
        span = (slice(None),) * axis + (rows,)
        np.matmul(a if axis == a.ndim - 1 else a[span], b if axis == a.ndim - 2 else b[span], result[span])

    in_parts(multiply, result.shape[axis], count)
    return result
