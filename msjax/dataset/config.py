"""`mindspore.dataset.config`: the seed and the defaults of every pipeline."""

from __future__ import annotations

import enum
import json
import os
import random
from pathlib import Path
from typing import Any

import numpy as np

from msjax.base.checks import check_bool, check_choice, check_int, check_type
from msjax.base.errors import unsupported
from msjax.dataset import randomness

_DEFAULT_SEED = 5489
_LARGEST = 2**31 - 1
_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

_settings: dict[str, Any] = {
    "prefetch_size": 16,
    "num_parallel_workers": min(8, _CORES),
    "debug_mode": False,
    "error_samples_mode": 0,
    # The rest tune MindSpore's own runtime. They are kept only to be read back.
    "numa_enable": False,
    "monitor_sampling_interval": 1000,
    "auto_num_workers": False,
    "callback_timeout": 60,
    "enable_autotune": False,
    "autotune_interval": 0,
    "enable_shared_mem": True,
    "auto_offload": False,
    "enable_watchdog": True,
    "multiprocessing_timeout_interval": 300,
    "dynamic_shape": False,
    "fast_recovery": True,
    "iterator_mode": {"do_copy": False, "parallel_convert": False},
    "multiprocessing_start_method": "fork",
}


class ErrorSamplesMode(enum.IntEnum):
    """What becomes of a row whose `map` fails. RETURN raises the error, and REPLACE gives a good row in its place."""

    RETURN = 0
    REPLACE = 1
    SKIP = 2


def set_seed(seed: int) -> None:
    """Make shuffles and random transforms repeat. This seeds `random` and `numpy.random` too."""
    seed = check_int("seed", seed, 0, 2**32 - 1)
    randomness.reseed(seed)
    random.seed(seed)
    np.random.seed(seed)


def get_seed() -> int:
    """Return the seed, or MindSpore's 5489 if none is set."""
    return _DEFAULT_SEED if randomness.seed is None else randomness.seed


def set_prefetch_size(size: int) -> None:
    """Set how many finished rows an iterator may hold ready."""
    _settings["prefetch_size"] = check_int("size", size, 1, _LARGEST)


def get_prefetch_size() -> int:
    return _settings["prefetch_size"]


def set_num_parallel_workers(num: int) -> None:
    """Set the number of workers of each stage that names none."""
    _settings["num_parallel_workers"] = check_int("num", num, 1, _LARGEST)


def get_num_parallel_workers() -> int:
    return _settings["num_parallel_workers"]


def set_debug_mode(debug_mode_flag: bool, debug_hook_list: list[Any] | None = None) -> None:
    """Run pipelines in the caller's thread, with no workers and no prefetching, so that a debugger can follow."""
    if debug_hook_list:
        raise unsupported("debug hooks")
    _settings["debug_mode"] = check_bool("debug_mode_flag", debug_mode_flag)


def get_debug_mode() -> bool:
    return _settings["debug_mode"]


def set_error_samples_mode(error_samples_mode: ErrorSamplesMode) -> None:
    _settings["error_samples_mode"] = check_type("error_samples_mode", error_samples_mode, ErrorSamplesMode)


def get_error_samples_mode() -> ErrorSamplesMode:
    return ErrorSamplesMode(_settings["error_samples_mode"])


def load(file: str) -> None:
    """Take the seed, the number of workers and the prefetch size from a JSON file of MindSpore's."""
    values = json.loads(Path(file).read_text(encoding="utf-8-sig"))
    if "numParallelWorkers" in values:
        set_num_parallel_workers(values["numParallelWorkers"])
    if "opConnectorSize" in values:
        set_prefetch_size(values["opConnectorSize"])
    if values.get("seed", _DEFAULT_SEED) != _DEFAULT_SEED:
        set_seed(values["seed"])


def set_enable_autotune(enable: bool, filepath_prefix: str | None = None) -> None:
    if enable and filepath_prefix is not None:
        raise unsupported("saving a tuned pipeline to 'filepath_prefix'")
    _settings["enable_autotune"] = check_bool("enable", enable)


def get_enable_autotune() -> bool:
    return _settings["enable_autotune"]


def set_iterator_mode(do_copy: bool = False, parallel_convert: bool = False) -> None:
    _settings["iterator_mode"] = {
        "do_copy": check_bool("do_copy", do_copy),
        "parallel_convert": check_bool("parallel_convert", parallel_convert),
    }


def get_iterator_mode() -> dict[str, bool]:
    return dict(_settings["iterator_mode"])


def set_multiprocessing_start_method(start_method: str = "fork") -> None:
    """Choose "fork", or "spawn" to forbid forking. The work of processes is then done by one thread."""
    _settings["multiprocessing_start_method"] = check_choice("start_method", start_method, ("fork", "spawn"))


def get_multiprocessing_start_method() -> str:
    return _settings["multiprocessing_start_method"]


def set_numa_enable(numa_enable: bool) -> None:
    _settings["numa_enable"] = check_bool("numa_enable", numa_enable)


def get_numa_enable() -> bool:
    return _settings["numa_enable"]


def set_monitor_sampling_interval(interval: int) -> None:
    _settings["monitor_sampling_interval"] = check_int("interval", interval, 1, _LARGEST)


def get_monitor_sampling_interval() -> int:
    return _settings["monitor_sampling_interval"]


def set_auto_num_workers(enable: bool) -> None:
    _settings["auto_num_workers"] = check_bool("enable", enable)


def get_auto_num_workers() -> bool:
    return _settings["auto_num_workers"]


def set_callback_timeout(timeout: int) -> None:
    _settings["callback_timeout"] = check_int("timeout", timeout, 1, _LARGEST)


def get_callback_timeout() -> int:
    return _settings["callback_timeout"]


def set_autotune_interval(interval: int) -> None:
    _settings["autotune_interval"] = check_int("interval", interval, 0, _LARGEST)


def get_autotune_interval() -> int:
    return _settings["autotune_interval"]


def set_enable_shared_mem(enable: bool) -> None:
    _settings["enable_shared_mem"] = check_bool("enable", enable)


def get_enable_shared_mem() -> bool:
    return _settings["enable_shared_mem"]


def set_auto_offload(offload: bool) -> None:
    _settings["auto_offload"] = check_bool("offload", offload)


def get_auto_offload() -> bool:
    return _settings["auto_offload"]


def set_enable_watchdog(enable: bool) -> None:
    _settings["enable_watchdog"] = check_bool("enable", enable)


def get_enable_watchdog() -> bool:
    return _settings["enable_watchdog"]


def set_multiprocessing_timeout_interval(interval: int) -> None:
    _settings["multiprocessing_timeout_interval"] = check_int("interval", interval, 1, _LARGEST)


def get_multiprocessing_timeout_interval() -> int:
    return _settings["multiprocessing_timeout_interval"]


def set_dynamic_shape(is_dynamic: bool) -> None:
    _settings["dynamic_shape"] = check_bool("is_dynamic", is_dynamic)


def get_dynamic_shape() -> bool:
    return _settings["dynamic_shape"]


def set_fast_recovery(fast_recovery: bool) -> None:
    _settings["fast_recovery"] = check_bool("fast_recovery", fast_recovery)


def get_fast_recovery() -> bool:
    return _settings["fast_recovery"]
