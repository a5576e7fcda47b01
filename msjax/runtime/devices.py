"""The device that a program asks for, and the one that it gets."""

from __future__ import annotations

import os
from typing import Any

import jax
import numpy as np
from jax import Array

from msjax.base.errors import warn_once
from msjax.base.jax_internals import Tracer, eval_context, is_top_level
from msjax.base.versions import is_set
from msjax.base.wide_types import available, wide
from msjax.runtime import compile_cache, process_groups
from msjax.runtime.memory import keep_freed_memory, limit_gpus, run_on_calling_thread

TARGETS = ("CPU", "GPU", "Ascend")

FIRST_ID = int(text) if (text := os.environ.get("DEVICE_ID", "").strip()).isdecimal() else 0

_request: tuple[str | None, int] | None = (None, FIRST_ID) if FIRST_ID else None
_started = False
_most_memory = 0
is_cpu = tunes_for_cpu = False
is_synchronous = False
must_repeat = False  # a GPU may use no kernel whose sums come in an order of their own
uses_host = False  # eager kernels run over NumPy where that is quicker than compiling them


def request(target: str | None, index: int) -> None:
    """Ask for a device. The choice waits for the first array, so that asking starts no JAX backend."""
    global _request
    _request = target, index
    if _started or is_set("MSJAX_STRICT_DEVICE"):
        settle()


def limit_memory(most: int) -> None:
    """Limit the bytes taken of a GPU, or with 0 do not. That is possible only until the first array."""
    global _most_memory
    if _started and 0 < most < (current().memory_stats() or {}).get("bytes_limit", 0):
        raise RuntimeError("The GPU's pool of memory is made already. Set max_device_memory before the first Tensor.")
    _most_memory = most


def settle() -> None:
    """Make the requested device JAX's default, or the best one where it is absent."""
    global _request, _started, is_cpu, tunes_for_cpu, uses_host
    if _started and _request is None:
        return
    tunes = not is_set("MSJAX_NO_TUNING")
    if not _started:
        compile_cache.enable()
        if _most_memory:
            limit_gpus(_most_memory)
        if process_groups.is_launched() and not jax.distributed.is_initialized():
            os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # `init` will start the backend again
        if tunes:
            run_on_calling_thread()
            keep_freed_memory()
    request, _request, _started = _request, None, True
    if request is not None:
        _choose(*request)
    is_cpu = current().platform == "cpu"
    tunes_for_cpu = uses_host = tunes and is_cpu


def keep_to_host() -> bool:
    """In a forked process, where JAX's backend must not be used, run kernels over NumPy if the arrays are in reach."""
    global _request, _started, is_cpu, uses_host
    if not _started or is_cpu:
        _request, _started, is_cpu, uses_host = None, True, True, True
    return uses_host


def defers_checks() -> bool:
    """Whether an eager operator's check of its inputs' values is raised only once the device has done it."""
    return _started and not (is_cpu or is_synchronous)


def has_started() -> bool:
    return _started


def take_own_gpu(local_rank: int) -> None:
    """Hide from JAX all GPUs but this process's own, unless the user has picked them. Backends read this at start."""
    if "JAX_LOCAL_DEVICE_IDS" in os.environ:
        return
    for platform, variable in (("cuda", "CUDA_VISIBLE_DEVICES"), ("rocm", "HIP_VISIBLE_DEVICES")):
        only_one = variable in os.environ and "," not in os.environ[variable]
        jax.config.update(f"jax_{platform}_visible_devices", str(0 if only_one else local_rank))


def _choose(target: str | None, index: int) -> None:
    if jax.distributed.is_initialized() and process_groups.is_launched():
        index = 0  # a process of a job sees one GPU
    found = jax.local_devices(backend="cpu" if target == "CPU" else None)
    present = target in (None, "CPU") or found[0].platform == str(target).lower()
    numbered = index < len(found) or found[0].platform == "cpu"  # MindSpore ignores device_id on a CPU
    device = found[index if index < len(found) else 0]
    if not (present and numbered):
        absent = f"device_id={index}" if present else f"device_target={target!r}"
        if is_set("MSJAX_STRICT_DEVICE"):
            raise RuntimeError(f"{absent} is not available, and MSJAX_STRICT_DEVICE is set. JAX sees {found}.")
        warn_once(f"{absent} is not available here, so msjax runs on {describe(device)}.")
    jax.config.update("jax_default_device", None if device == jax.local_devices()[0] else device)


def current() -> jax.Device:
    """Return the device on which new tensors are made."""
    settle()
    return jax.config.values["jax_default_device"] or jax.local_devices()[0]


def target_of(device: jax.Device) -> str:
    """Return MindSpore's name for a device's kind."""
    return str(device.platform).upper()


def describe(device: jax.Device) -> str:
    return "the CPU" if device.platform == "cpu" else f"{target_of(device)} {device.id} ({device.device_kind})"


@wide
def put(array: np.ndarray) -> Array:
    """Move an array that nobody else holds to the device. The result is concrete even while tracing."""
    settle()
    with eval_context():
        return jax.device_put(array)


def hold(array: np.ndarray) -> Any:
    """Return what a new eager Tensor holds for an array that nobody else does: itself, where kernels can use it."""
    if not uses_host:
        settle()
    fits = array.itemsize < 8 or available(array.dtype) == array.dtype
    return array if uses_host and fits and is_top_level() else put(array)


def seen_from_host(value: Any) -> np.ndarray | None:
    """Return NumPy's view of an array that lies whole in the host's memory, and None for any other value."""
    if type(value) is np.ndarray:
        return value
    is_array = isinstance(value, Array) and not isinstance(value, Tracer)
    return np.asarray(value) if is_array and value.sharding.num_devices == 1 else None
