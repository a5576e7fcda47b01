"""The auto-parallel context: how processes share the work, and options for MindSpore's own planner."""

from __future__ import annotations

import copy
from typing import Any, ClassVar

from msjax.base.checks import check_choice, check_int, check_type
from msjax.base.errors import bad_value, unsupported
from msjax.runtime import process_groups

__all__ = ["ParallelMode", "set_auto_parallel_context", "get_auto_parallel_context", "reset_auto_parallel_context"]


class ParallelMode:
    """The values of the option `parallel_mode`."""

    STAND_ALONE = "stand_alone"
    DATA_PARALLEL = "data_parallel"
    HYBRID_PARALLEL = "hybrid_parallel"
    SEMI_AUTO_PARALLEL = "semi_auto_parallel"
    AUTO_PARALLEL = "auto_parallel"
    MODE_LIST: ClassVar[list[str]] = [STAND_ALONE, DATA_PARALLEL, HYBRID_PARALLEL, SEMI_AUTO_PARALLEL, AUTO_PARALLEL]


# These steer MindSpore's planner and its fusion of messages. They are stored, with these defaults, and change nothing.
NO_EFFECT: dict[str, Any] = {
    "all_reduce_fusion_config": [],
    "auto_parallel_search_mode": "recursive_programming",
    "comm_fusion": {},
    "communi_parallel_mode": "all_group_parallel",
    "dataset_strategy": "data_parallel",
    "enable_alltoall": False,
    "force_fp32_communication": False,
    "full_batch": False,
    "gradient_fp32_sync": True,
    "group_ckpt_save_file": "",
    "loss_repeated_mean": True,
    "optimizer_weight_shard_aggregated_save": False,
    "optimizer_weight_shard_size": -1,
    "parallel_optimizer_config": {},
    "pipeline_config": {},
    "pipeline_interleave": False,
    "pipeline_scheduler": "1f1b",
    "pipeline_result_broadcast": False,
    "search_mode": "recursive_programming",
    "sharding_propagation": False,
    "strategy_ckpt_config": {},
    "strategy_ckpt_load_file": "",
    "strategy_ckpt_save_file": "",
}
# These would change what a program computes, holds or writes, so only the default is accepted.
_FIXED: dict[str, Any] = {
    "auto_pipeline": False,
    "dump_device_local_norm": False,
    "dump_local_norm": False,
    "dump_local_norm_path": "",
    "enable_parallel_optimizer": False,
    "grad_accumulation_step": 1,
    "pipeline_segments": 1,
    "pipeline_stages": 1,
}
_DEFAULTS: dict[str, Any] = {
    "parallel_mode": ParallelMode.STAND_ALONE,
    "device_num": 1,
    "global_rank": 0,
    "gradients_mean": False,
    "parameter_broadcast": False,
    **NO_EFFECT,
    **_FIXED,
}

chosen: dict[str, Any] = {}


def _checked(name: str, value: Any) -> Any:
    if name not in _DEFAULTS:
        raise bad_value(f"{name!r} is not an option. The options are {', '.join(sorted(_DEFAULTS))}.")
    if name == "parallel_mode":
        return check_mode(check_choice(name, value, ParallelMode.MODE_LIST), process_groups.joined.size)
    if name in ("device_num", "global_rank"):
        return check_int(name, value, int(name == "device_num"))
    check_type(name, value, *((str, tuple) if name == "dataset_strategy" else (type(_DEFAULTS[name]),)))
    if name in _FIXED and value != _FIXED[name]:
        raise unsupported(f"the option {name}={value!r}")
    return value


def check_mode(mode: str, processes: int) -> str:
    """Refuse a mode in which MindSpore would split operators among several processes."""
    if processes > 1 and mode in (ParallelMode.SEMI_AUTO_PARALLEL, ParallelMode.AUTO_PARALLEL):
        raise unsupported(f"parallel_mode={mode!r} across processes; use 'data_parallel', or `shard` in one process")
    return mode


def set_auto_parallel_context(**kwargs: Any) -> None:
    """Set options by name, such as `parallel_mode` and `gradients_mean`. If one is wrong, none is set."""
    chosen.update({name: _checked(name, value) for name, value in kwargs.items()})


def get_auto_parallel_context(attr_key: str) -> Any:
    """Return one option. Once a parallel mode is set, `device_num` and `global_rank` default to the job's."""
    if check_choice("attr_key", attr_key, _DEFAULTS) in chosen:
        return chosen[attr_key]
    if attr_key in ("device_num", "global_rank") and reduces_gradients():
        return process_groups.joined.size if attr_key == "device_num" else process_groups.joined.rank
    return copy.copy(_DEFAULTS[attr_key])


def reset_auto_parallel_context() -> None:
    """Give every option its default."""
    chosen.clear()


def reduces_gradients() -> bool:
    """Whether each process trains on its own part of the batch."""
    return chosen.get("parallel_mode") in (ParallelMode.DATA_PARALLEL, ParallelMode.HYBRID_PARALLEL)


def replicas() -> int:
    """Return the number of processes that train one network together."""
    if not reduces_gradients():
        return 1
    if chosen.get("full_batch") or chosen.get("dataset_strategy") == "full_batch":
        raise RuntimeError("full_batch would give each process the whole batch. Unset it, and shard the data.")
    size, claimed = len(process_groups.members()), get_auto_parallel_context("device_num")
    if claimed != size:
        raise bad_value(
            f"device_num={claimed}, but the job has {size} process(es). Start {claimed} with msrun and call init(), "
            "or pass device_num=get_group_size()."
        )
    return size
