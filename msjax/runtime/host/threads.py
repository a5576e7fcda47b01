"""Sharing one call of NumPy's between the cores, on threads that sleep when they wait."""

from __future__ import annotations

import functools
import itertools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

_PART = 1 << 17  # elements of a loop without vector instructions, which are worth waking a thread for


@functools.cache
def _helpers(process: int) -> ThreadPoolExecutor:
    """A forked process needs threads of its own."""
    return ThreadPoolExecutor(os.cpu_count(), "msjax-host", functools.partial(np.seterr, all="ignore"))


def in_parts(work: Callable[[slice], object], length: int, count: int) -> None:
    """Call `work` on `count` slices that cover `length`."""
    first, *others = itertools.starmap(slice, itertools.pairwise(length * i // count for i in range(count + 1)))
    started = [_helpers(os.getpid()).submit(work, part) for part in others]
    work(first)
    for future, part in zip(started, others, strict=True):
        work(part) if future.cancel() else future.result()  # where no core was free, this one does the part


def parts_for(size: int, length: int) -> int:
    """Return how many threads a slow loop over `size` elements is worth, where it can be cut in `length` places."""
    if size < 2 * _PART:
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(size // _PART, length, cores)
