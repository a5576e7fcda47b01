import os
import platform
import subprocess
import sys

import pytest

import msjax as ms
from msjax.runtime import devices, memory

PROGRAM = """
import mmap, resource, numpy as np, msjax as ms
ms.Tensor(1)
def resident():
    return int(open("/proc/self/statm").read().split()[1]) * mmap.PAGESIZE >> 20
def faults():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    np.ones(200 << 20, np.uint8)
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before
start = resident()
first, second = faults(), faults()
blocks = [np.ones(size, np.uint8) for _ in range(30) for size in (50 << 20, 100_000)][1::2]
print(first, second, resident() - start)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc is tuned")
def test_a_large_block_is_reused_and_no_more_than_the_reserve_is_kept():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, check=True)
    first, second, kept = map(int, done.stdout.split())
    assert second < first / 10
    assert kept <= 1024 + 10


def test_max_device_memory_becomes_jaxs_share_of_the_gpu(monkeypatch):
    monkeypatch.setattr(os, "environ", {**os.environ, "XLA_CLIENT_MEM_FRACTION": "0.9"})
    monkeypatch.setattr(memory, "_largest_gpu", lambda: 16 << 30)
    monkeypatch.setattr(devices, "keep_freed_memory", lambda: None)
    monkeypatch.setattr(devices, "_started", False)
    monkeypatch.setattr(devices, "_most_memory", 0)
    ms.set_context(max_device_memory="4GB")
    devices.settle()
    from jaxlib.xla_client import generate_pjrt_gpu_plugin_options

    options = generate_pjrt_gpu_plugin_options()
    assert (options["memory_fraction"], options["preallocate"]) == (0.25, False)


def test_a_limit_that_is_too_late_or_no_size_is_refused(monkeypatch):
    devices.settle()
    gpu = type("Gpu", (), {"memory_stats": lambda self: {"bytes_limit": 12 << 30}})()
    monkeypatch.setattr(devices, "current", lambda: gpu)
    with pytest.raises(RuntimeError, match="before the first Tensor"):
        ms.set_context(max_device_memory="4GB")
    with pytest.raises(ValueError, match="'plenty'"):
        ms.set_context(max_device_memory="plenty")
    assert ms.get_context("max_device_memory") == "1024GB"
