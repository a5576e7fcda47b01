"""`mindspore.hal` and `mindspore.runtime`."""

from __future__ import annotations

import gc
from typing import NamedTuple

import jax

from msjax.base.checks import check_choice, check_int
from msjax.base.errors import bad_value
from msjax.compat.executor import _pynative_executor
from msjax.runtime import devices
from msjax.runtime.context import get_context, set_context

__all__ = [
    "is_available", "device_count", "get_device_name", "synchronize", "memory_allocated", "max_memory_allocated",
    "set_memory", "launch_blocking", "dispatch_threads_num", "empty_cache",
]  # fmt: skip


def _devices(target: str | None) -> list[jax.Device]:
    """Return the devices of one kind, by default the kind in use."""
    in_use = devices.current()
    target = devices.target_of(in_use) if target is None else check_choice("device_target", target, devices.TARGETS)
    found = jax.local_devices(backend="cpu" if target == "CPU" else None)
    return [device for device in found if devices.target_of(device) == target]


def is_available(device_target: str) -> bool:
    """Whether JAX has a device of this kind."""
    return bool(_devices(device_target))


def device_count(device_target: str | None = None) -> int:
    return len(_devices(device_target))


class DeviceInfo(NamedTuple):
    device_target: str
    device_id: int


def get_current_device() -> DeviceInfo:
    return DeviceInfo(get_context("device_target"), get_context("device_id"))


def get_device_name(device_id: int, device_target: str | None = None) -> str:
    found = _devices(device_target)
    if check_int("device_id", device_id, 0) >= len(found):
        raise bad_value(f"'device_id' is {device_id}, but there are {len(found)} such devices.")
    return str(found[device_id].device_kind)


def synchronize() -> None:
    """Wait for the work that has been dispatched."""
    _pynative_executor.sync()


def _memory(statistic: str, device_target: str | None) -> int:
    found = _devices(device_target)
    device = devices.current() if devices.current() in found else next(iter(found), None)
    statistics = device and device.memory_stats()
    if not statistics:
        raise RuntimeError(
            f"JAX keeps no memory statistics for {device_target or get_context('device_target')}. Ask on a GPU."
        )
    return int(statistics[statistic])


def memory_allocated(device_target: str | None = None) -> int:
    """Return the bytes that arrays hold on the accelerator."""
    return _memory("bytes_in_use", device_target)


def max_memory_allocated(device_target: str | None = None) -> int:
    return _memory("peak_bytes_in_use", device_target)


def empty_cache() -> None:
    """Free the Tensors that only cycles hold. JAX keeps its pool of a GPU's memory."""
    gc.collect()


def set_memory(
    init_size: str = "2GB",
    increase_size: str = "2GB",
    max_size: str = "1024GB",
    optimize_level: str = "O0",
    huge_page_reserve_size: str = "0GB",
) -> None:
    """Limit the memory taken of a GPU to `max_size`. The other options tune MindSpore's own pool."""
    set_context(mempool_block_size=increase_size, max_device_memory=max_size, memory_optimize_level=optimize_level)


def launch_blocking() -> None:
    """Store `pynative_synchronize`. An error already comes at the line that caused it."""
    set_context(pynative_synchronize=True)


def dispatch_threads_num(threads_num: int) -> None:
    """Store `inter_op_parallel_num`, which changes nothing."""
    set_context(inter_op_parallel_num=check_int("threads_num", threads_num, 1))
