"""The auto-parallel context: how processes share the work, and options for MindSpore's own planner."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

from msjax.base.checks import check_choice, check_int, check_type
from msjax.base.errors import bad_value, unsupported
from msjax.runtime import process_groups

__all__ = ["ParallelMode", "set_auto_parallel_context", "get_auto_parallel_context", "reset_auto_parallel_context"]


class ParallelMode:
    """The values of the option `parallel_mode` of `set_auto_parallel_context`. Each is a string.

    Attributes:
        STAND_ALONE: Each process trains on its own.
        DATA_PARALLEL: Each process has the whole network and its own data, and training steps add up their gradients.
        HYBRID_PARALLEL: The same, but for Parameters marked `layerwise_parallel`, whose gradients stay as they are.
        SEMI_AUTO_PARALLEL: Tensors are cut over the devices as the calls of `shard` say.
        AUTO_PARALLEL: The same. XLA decides what `shard` leaves open.

    >>> ms.ParallelMode.DATA_PARALLEL
    'data_parallel'
    """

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
    "enable_alltoall": False,
    "force_fp32_communication": False,
    "gradient_fp32_sync": True,
    "group_ckpt_save_file": "",
    "loss_repeated_mean": True,
    "optimizer_weight_shard_aggregated_save": False,
    "pipeline_segments": 1,
    "auto_pipeline": False,
    "pipeline_config": {},
    "pipeline_interleave": False,
    "pipeline_scheduler": "1f1b",
    "pipeline_result_broadcast": False,
    "search_mode": "recursive_programming",
    "sharding_propagation": False,
}
# These would change what a program computes, holds or writes, so only the default is accepted.
_FIXED: dict[str, Any] = {
    "dump_device_local_norm": False,
    "dump_local_norm": False,
    "dump_local_norm_path": "",
}
_DEFAULTS: dict[str, Any] = {
    "parallel_mode": ParallelMode.STAND_ALONE,
    "device_num": 1,
    "global_rank": 0,
    "gradients_mean": False,
    "parameter_broadcast": False,
    "dataset_strategy": "data_parallel",
    "full_batch": False,
    "optimizer_weight_shard_size": -1,
    "parallel_optimizer_config": {},
    "strategy_ckpt_config": {},
    "strategy_ckpt_load_file": "",
    "strategy_ckpt_save_file": "",
    "enable_parallel_optimizer": False,
    "grad_accumulation_step": 1,
    "pipeline_stages": 1,
    **NO_EFFECT,
    **_FIXED,
}

chosen: dict[str, Any] = {}
layout_listeners: list[Callable[[Any], None]] = []  # rooms above this one, told of the state of each sharded program


def _checked(name: str, value: Any) -> Any:
    if name not in _DEFAULTS:
        raise bad_value(f"{name!r} is not an option. The options are {', '.join(sorted(_DEFAULTS))}.")
    if name == "parallel_mode":
        return check_choice(name, value, ParallelMode.MODE_LIST)
    if name in ("device_num", "global_rank", "pipeline_stages", "grad_accumulation_step"):
        return check_int(name, value, int(name != "global_rank"))
    if name == "dataset_strategy" and isinstance(value, str):
        return check_choice(name, value, ("data_parallel", "full_batch"))
    check_type(name, value, *((str, tuple) if name == "dataset_strategy" else (type(_DEFAULTS[name]),)))
    if name in _FIXED and value != _FIXED[name]:
        raise unsupported(f"the option {name}={value!r}")
    return value


def set_auto_parallel_context(**kwargs: Any) -> None:
    """Set how the processes of a job share the work. If one option is wrong, none is set.

    Call it before the network is built. Options of MindSpore's own planner, such as `all_reduce_fusion_config` and
    `search_mode`, are stored and change nothing.

    Args:
        parallel_mode: One of the strings of `ParallelMode`.
        gradients_mean: Whether the processes' gradients are averaged. By default they are summed.
        device_num: The number of processes, by default the job's.
        global_rank: This process's position among them, by default the job's.
        parameter_broadcast: Whether training starts by copying the Parameters of rank 0 to the others.
        full_batch: Under the automatic modes, whether each process feeds the whole batch, and not its own share.
        enable_parallel_optimizer: Whether large weights and their optimizer's state are cut over the processes.

    >>> ms.set_auto_parallel_context(parallel_mode=ms.ParallelMode.DATA_PARALLEL, gradients_mean=True)
    >>> ms.get_auto_parallel_context("parallel_mode")
    'data_parallel'
    """
    checked = {name: _checked(name, value) for name, value in kwargs.items()}
    if "dataset_strategy" in checked:  # the two options are spellings of one choice, and the later holds
        checked["full_batch"] = checked["dataset_strategy"] == "full_batch"
    elif "full_batch" in checked and not isinstance(chosen.get("dataset_strategy"), tuple):
        checked["dataset_strategy"] = "full_batch" if checked["full_batch"] else "data_parallel"
    chosen.update(checked)


@contextlib.contextmanager
def overriding(options: dict[str, Any]) -> Iterator[None]:
    """Set options for a block."""
    before = dict(chosen)
    try:
        set_auto_parallel_context(**options)
        yield
    finally:
        chosen.clear()
        chosen.update(before)


def get_auto_parallel_context(attr_key: str) -> Any:
    """Return one option. Once a parallel mode is set, `device_num` and `global_rank` default to the job's.

    Args:
        attr_key: The name of any option of `set_auto_parallel_context`.

    >>> ms.get_auto_parallel_context("device_num")
    1
    """
    if check_choice("attr_key", attr_key, _DEFAULTS) in chosen:
        return chosen[attr_key]
    if attr_key in ("device_num", "global_rank") and (reduces_gradients() or is_automatic()):
        return process_groups.joined.size if attr_key == "device_num" else process_groups.joined.rank
    return copy.copy(_DEFAULTS[attr_key])


def reset_auto_parallel_context() -> None:
    """Give every option of `set_auto_parallel_context` its default.

    >>> ms.set_auto_parallel_context(gradients_mean=True)
    >>> ms.reset_auto_parallel_context()
    >>> ms.get_auto_parallel_context("gradients_mean")
    False
    """
    chosen.clear()


def reduces_gradients() -> bool:
    """Whether each process trains on its own part of the batch."""
    return chosen.get("parallel_mode") in (ParallelMode.DATA_PARALLEL, ParallelMode.HYBRID_PARALLEL)


def is_automatic() -> bool:
    """Whether the mode is one in which a compiled call is written for the whole batch and the whole weights."""
    return chosen.get("parallel_mode") in (ParallelMode.SEMI_AUTO_PARALLEL, ParallelMode.AUTO_PARALLEL)


def cuts_over_job() -> bool:
    """Whether a compiled call is one program over the devices of all the ranks."""
    return process_groups.joined.size > 1 and is_automatic()


def _optimizer_option(name: str, default: int) -> int:
    return check_int(name, get_auto_parallel_context("parallel_optimizer_config").get(name, default), -1)


def cut_threshold() -> int:
    """Return the bytes up to which a weight is cut only if a strategy says so."""
    return 1024 * _optimizer_option("parallel_optimizer_threshold", 64)


def optimizer_group_size() -> int:
    """Return the most ranks over which `enable_parallel_optimizer` cuts a weight, or -1 for no limit."""
    return _optimizer_option("optimizer_weight_shard_size", get_auto_parallel_context("optimizer_weight_shard_size"))


def stage_size() -> int:
    """Return the number of ranks in each stage of the pipeline."""
    size, stages = _job_size(), get_auto_parallel_context("pipeline_stages")
    if size % stages:
        raise bad_value(f"pipeline_stages={stages} does not divide the job's {size} process(es).")
    return size // stages


def batch_strategy() -> int | tuple[Any, ...]:
    """Return the number of parts in which the ranks are given a batch's rows, or a strategy for each input."""
    if not is_automatic() or chosen.get("full_batch"):
        return 1
    return strategy if isinstance(strategy := chosen.get("dataset_strategy"), tuple) else stage_size()


def strategy_file(purpose: str) -> str:
    """Return the path of the file of layouts to "save" or to "load", or an empty string."""
    named = get_auto_parallel_context("strategy_ckpt_config").get(f"{purpose}_file")
    return named or get_auto_parallel_context(f"strategy_ckpt_{purpose}_file")


def replicas() -> int:
    """Return the number of processes that each train a copy of one network."""
    if not reduces_gradients():
        return 1
    if chosen.get("full_batch"):
        raise RuntimeError("full_batch would give each process the whole batch. Unset it, and shard the data.")
    return _job_size()


def _job_size() -> int:
    size, claimed = len(process_groups.members()), get_auto_parallel_context("device_num")
    if claimed != size:
        raise bad_value(
            f"device_num={claimed}, but the job has {size} process(es). Start {claimed} with msrun and call init(), "
            "or pass device_num=get_group_size()."
        )
    return size
