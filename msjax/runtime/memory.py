"""Keeping freed memory in the process, and limiting what it takes of a GPU.

XLA takes a program's scratch space from `malloc` at every call. glibc gives large blocks back to the kernel as soon as
they are freed, so every step would fault all its pages in again, which can take as long as the arithmetic.
"""

from __future__ import annotations

import contextlib
import ctypes
import gc
import os
import platform
from collections.abc import Iterator

import jax

RESERVE = 1 << 30  # bytes
_LARGE = 32 << 20  # the most to which glibc raises its own threshold for mapping a block
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4  # from glibc's malloc.h


def run_on_calling_thread() -> None:
    """Have JAX run CPU programs on the thread that calls them. It reads this when its backend starts.

    Scratch space then comes from the main heap and is free again before the next call asks for it. Handed to
    another thread, it lands in a heap that keeps no block over 64 MB, and is cut into pieces that no call can reuse.
    """
    if "JAX_CPU_ENABLE_ASYNC_DISPATCH" not in os.environ:
        jax.config.update("jax_cpu_enable_async_dispatch", False)


def keep_freed_memory() -> None:
    """Leave one hole of `RESERVE` bytes in glibc's heap, unless the C library is another or the user has tuned it.

    glibc serves a block of any size from a hole that it fits, and a hole's pages stay once they have been touched. A
    large block that does not fit is mapped, and goes back when it is freed. So the heap never grows for one.
    """
    tuned = "glibc.malloc" in os.environ.get("GLIBC_TUNABLES", "") or any(n.startswith("MALLOC_") for n in os.environ)
    if tuned or platform.libc_ver()[0] != "glibc":
        return
    libc = ctypes.CDLL(None)
    libc.malloc.restype = ctypes.c_void_p
    libc.mallopt(_MMAP_THRESHOLD, _LARGE)
    libc.mallopt(_TRIM_THRESHOLD, 2 * _LARGE)
    libc.mallopt(_MMAP_MAX, 0)
    hole = libc.malloc(RESERVE)
    libc.malloc(_LARGE)  # never touched or freed: it parts the hole from the top of the heap, which is trimmed
    libc.mallopt(_MMAP_MAX, 65536)  # glibc's default
    libc.free(ctypes.c_void_p(hole))


def return_freed_memory() -> None:
    """Give the kernel back all the pages that glibc holds unused."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _largest_gpu() -> int:
    """Return the bytes of the largest NVIDIA GPU, or 0. JAX can tell only once it has taken its share."""
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return 0
    device, size, sizes = ctypes.c_int(), ctypes.c_size_t(), [0]
    cuda.cuInit(0)
    while cuda.cuDeviceGet(ctypes.byref(device), len(sizes) - 1) == 0:
        cuda.cuDeviceTotalMem_v2(ctypes.byref(size), device)
        sizes.append(size.value)
    return max(sizes)


def limit_gpus(most: int) -> None:
    """Have JAX take memory as it is needed, up to `most` bytes of each GPU. It reads this when its backend starts."""
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    if total := _largest_gpu():
        os.environ.pop("XLA_CLIENT_MEM_FRACTION", None)  # JAX refuses to have both of its names set
        os.environ["XLA_PYTHON_CLIENT_MEM_FRACTION"] = str(min(most / total, 1))


@contextlib.contextmanager
def no_collections() -> Iterator[None]:
    """Tracing makes so many objects that the garbage collector would search the whole process, and in vain."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
