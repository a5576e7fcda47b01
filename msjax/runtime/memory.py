"""Keeping freed memory in the process.

XLA takes a program's scratch space from `malloc` at every call. glibc gives large blocks back to the kernel as soon as
they are freed, so every step would fault all its pages in again, which can take as long as the arithmetic.
"""

from __future__ import annotations

import ctypes
import os
import platform

import jax

LARGEST_KEPT = 1 << 30  # bytes: a larger block, or more free memory than this at the top of the heap, goes back
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def run_on_calling_thread() -> None:
    """Have JAX run CPU programs on the thread that calls them. It reads this when its backend starts.

    Scratch space then comes from the main heap and is free again before the next call asks for it. Handed to
    another thread, it lands in a heap that keeps no block over 64 MB, and is cut into pieces that no call can reuse.
    """
    if "JAX_CPU_ENABLE_ASYNC_DISPATCH" not in os.environ:
        jax.config.update("jax_cpu_enable_async_dispatch", False)


def keep_freed_memory() -> None:
    """Tune glibc's allocator, unless the C library is another or the user has tuned it."""
    tuned = "glibc.malloc" in os.environ.get("GLIBC_TUNABLES", "") or any(n.startswith("MALLOC_") for n in os.environ)
    if tuned or platform.libc_ver()[0] != "glibc":
        return
    mallopt = ctypes.CDLL(None).mallopt
    if mallopt(_MMAP_THRESHOLD, LARGEST_KEPT):  # refused before glibc 2.35
        mallopt(_TRIM_THRESHOLD, LARGEST_KEPT)


def return_freed_memory() -> None:
    """Give the kernel back all the pages that glibc holds unused."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
