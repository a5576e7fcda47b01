"""`mindspore.context`: the execution mode, the device, and options that tune MindSpore's own runtime.

In `PYNATIVE_MODE`, which is 1, each operator runs as Python reaches it. In `GRAPH_MODE`, which is 0, a call of a Cell
is compiled as a whole. `set_context` chooses between them.

>>> ms.context.GRAPH_MODE, ms.context.PYNATIVE_MODE
(0, 1)
"""

from __future__ import annotations

import re
from typing import Any

from msjax.base import versions
from msjax.base.checks import check_choice, check_int, check_type
from msjax.base.errors import bad_value, unsupported
from msjax.runtime import compile_cache, devices, precision
from msjax.runtime.parallel_context import ParallelMode as ParallelMode
from msjax.runtime.parallel_context import get_auto_parallel_context as get_auto_parallel_context
from msjax.runtime.parallel_context import reset_auto_parallel_context as reset_auto_parallel_context
from msjax.runtime.parallel_context import set_auto_parallel_context as set_auto_parallel_context

__all__ = [
    "GRAPH_MODE", "PYNATIVE_MODE", "STRICT", "COMPATIBLE", "LAX",
    "set_context", "get_context", "set_device", "set_recursion_limit",
]  # fmt: skip

GRAPH_MODE, PYNATIVE_MODE = 0, 1
STRICT, COMPATIBLE, LAX = 0, 1, 2

# These tune MindSpore's compiler and runtime. They are stored, with these defaults, and change nothing.
NO_EFFECT: dict[str, Any] = {
    "aoe_config": {},
    "aoe_tune_mode": "",
    "ascend_config": {},
    "auto_tune_mode": "NO_TUNE",
    "debug_level": 0,
    "disable_format_transform": False,
    "enable_auto_mixed_precision": False,
    "enable_dump": False,
    "enable_ge": False,
    "enable_graph_kernel": False,
    "enable_profiling": False,
    "enable_reduce_precision": True,
    "enable_sparse": False,
    "env_config_path": "",
    "exec_order": "bfs",
    "graph_kernel_flags": "",
    "inter_op_parallel_num": 0,
    "jit_config": {},
    "jit_enable_inplace_ops": False,
    "jit_level": "",
    "load_compile_cache": False,
    "max_call_depth": 1000,
    "memory_offload": "OFF",
    "memory_optimize_level": "O0",
    "mempool_block_size": "1GB",
    "op_timeout": 900,
    "profiling_options": "",
    "reserve_class_name_in_scope": True,
    "runtime_num_threads": 30,
    "save_dump_path": "",
    "save_graphs": False,
    "save_graphs_path": ".",
    "support_binary": False,
    "variable_memory_max_size": "0",
}
_TF32 = {"matmul_allow_tf32": False, "conv_allow_tf32": True}
# These would change what a program does, so only the default is accepted.
_FIXED: dict[str, Any] = {"precompile_only": False, "print_file_path": ""}

options: dict[str, Any] = {
    "mode": GRAPH_MODE if versions.before("default_mode") else PYNATIVE_MODE,
    "device_target": None,
    "device_id": devices.FIRST_ID,
    "grad_for_scalar": False,
    "check_bprop": False,
    "infer_boost": "off",
    "deterministic": "OFF",
    "gpu_config": {},
    "jit_syntax_level": LAX,
    "pynative_synchronize": False,
    "enable_compile_cache": None,
    "save_compile_cache": None,  # an older name of the same
    "compile_cache_path": "",
    "max_device_memory": "1024GB",
    **NO_EFFECT,
    **_FIXED,
}


def _checked(name: str, value: Any) -> Any:
    if name not in options:
        raise bad_value(f"{name!r} is not an option. The options are {', '.join(sorted(options))}.")
    if name == "mode":
        return check_choice(name, check_int(name, value), (GRAPH_MODE, PYNATIVE_MODE))
    if name == "device_target":
        return check_choice(name, "Ascend" if value == "Davinci" else value, devices.TARGETS)
    if name == "device_id":
        return check_int(name, value, 0)
    if name == "gpu_config":
        for switch in _TF32.keys() & check_type(name, value, dict):
            check_type(switch, value[switch], bool)
        return options[name] | value
    if name == "deterministic":
        return check_choice(name, value, ("ON", "OFF"))
    if name in ("enable_compile_cache", "save_compile_cache"):
        return check_type(name, value, bool, type(None))
    if name in _FIXED and value != _FIXED[name]:
        raise unsupported(f"the option {name}={value!r}")
    return check_type(name, value, *((bool, int) if name == "save_graphs" else (type(options[name]),)))


def _bytes(size: str) -> int:
    """Return a limit on memory, or 0 for none, which is what the default of 1024GB means."""
    if not (match := re.fullmatch(r"(\d+\.?\d*) ?([GM])B", size.upper())):
        raise bad_value(f"'max_device_memory' must be a size such as '3.5GB', but got {size!r}.")
    count = int(float(match[1]) * 2 ** (30 if match[2] == "G" else 20))
    return count if count < 1 << 40 else 0


def set_context(**kwargs: Any) -> None:
    """Set options by name. If one is wrong, none is set.

    Options of MindSpore's own compiler, such as `save_graphs` and `max_call_depth`, are stored and change nothing.

    Args:
        mode: `PYNATIVE_MODE` to run operators one by one, or `GRAPH_MODE` to compile each call of a Cell.
        device_target: "CPU", "GPU" or "Ascend". A device that is absent gives JAX's best one, and a warning.
        device_id: Which of those devices, from 0.
        max_device_memory: A size such as "8GB". Set it before the first Tensor.
        deterministic: "ON" or "OFF": whether a GPU must repeat its results bit for bit.
        pynative_synchronize: Whether to wait for each operator, so that its error is raised at its call.
        gpu_config: A dict that may have the bools "matmul_allow_tf32" and "conv_allow_tf32".
        enable_compile_cache: Whether compiled programs are kept on the disk, under `compile_cache_path`.

    >>> ms.set_context(mode=ms.GRAPH_MODE)
    >>> ms.get_context("mode") == ms.GRAPH_MODE
    True
    """
    changes = {name: _checked(name, value) for name, value in kwargs.items()}
    after = options | changes
    if "max_device_memory" in changes:
        devices.limit_memory(_bytes(after["max_device_memory"]))
    if any(name in changes for name in ("enable_compile_cache", "save_compile_cache", "compile_cache_path")):
        enabled = changes.get("enable_compile_cache", changes.get("save_compile_cache"))
        compile_cache.choose(enabled, after["compile_cache_path"])
    if "device_target" in changes or "device_id" in changes:
        devices.request(after["device_target"], after["device_id"])
    devices.must_repeat, devices.is_synchronous = after["deterministic"] == "ON", after["pynative_synchronize"]
    precision.allow_tf32(*(after["gpu_config"].get(name, default) for name, default in _TF32.items()))
    options.update(changes)


def get_context(attr_key: str) -> Any:
    """Return one option. `device_target` is the one that was asked for, or else the kind of device in use.

    Args:
        attr_key: The name of any option of `set_context`.

    >>> ms.set_context(max_call_depth=2000)
    >>> ms.get_context("max_call_depth")
    2000
    """
    check_choice("attr_key", attr_key, options)
    if attr_key == "device_target" and options[attr_key] is None:
        return devices.target_of(devices.current())
    return options[attr_key]


def _get_mode() -> int:
    return options["mode"]


def set_device(device_target: str, device_id: int | None = None) -> None:
    """Choose the device, as `set_context(device_target=..., device_id=...)` does."""
    set_context(device_target=device_target, device_id=devices.FIRST_ID if device_id is None else device_id)


def set_recursion_limit(recursion_limit: int = 1000) -> None:
    """Store `max_call_depth`. Python's own recursion limit is what bounds a traced function."""
    set_context(max_call_depth=check_int("recursion_limit", recursion_limit, 1))
