"""`mindspore.parallel`: the private readers of the auto-parallel context, and the options of MindSpore's planner."""

from __future__ import annotations

from typing import Any

from msjax.base.checks import check_choice, check_type
from msjax.runtime import parallel_context
from msjax.runtime.parallel_context import get_auto_parallel_context, set_auto_parallel_context


class _PlannerOptions:
    """Options that are checked and stored. XLA plans for itself, so they change nothing."""

    def __init__(self, **defaults: Any) -> None:
        self._defaults, self._chosen = defaults, dict(defaults)

    def set(self, **kwargs: Any) -> None:
        """Set options by name."""
        for name, value in kwargs.items():
            kind = type(self._defaults[check_choice("the option", name, self._defaults)])
            check_type(name, value, *((float, int) if kind is float else (kind,)))
        self._chosen.update(kwargs)

    def get(self, attr_key: str) -> Any:
        """Return one option."""
        return self._chosen[check_choice("attr_key", attr_key, self._defaults)]

    def reset(self) -> None:
        """Give every option its default."""
        self._chosen = dict(self._defaults)


_algorithm = _PlannerOptions(
    fully_use_devices=False,
    elementwise_op_strategy_follow=False,
    enable_algo_approxi=False,
    algo_approxi_epsilon=0.1,
    tensor_slice_align_enable=False,
    tensor_slice_align_size=16,
)
_costs = _PlannerOptions(
    device_memory_capacity=16.0 * 2**30,
    costmodel_alpha=1.0,
    costmodel_beta=400.0,
    costmodel_gamma=0.001,
    costmodel_communi_threshold=2048.0,
    costmodel_communi_const=3072.0,
    costmodel_communi_bias=1024.0,
    run_phase=0,
    multi_subgraphs=False,
    rp_matmul_mem_coef=0.1,
    costmodel_allreduce_fusion_algorithm=0,
    costmodel_allreduce_fusion_times=0,
    costmodel_allreduce_fusion_tail_percent=0.1,
    costmodel_allreduce_fusion_tail_time=0.1,
    costmodel_allreduce_fusion_allreduce_inherent_time=0.1,
    costmodel_allreduce_fusion_allreduce_bandwidth=0.1,
    costmodel_allreduce_fusion_computation_time_parameter=0.1,
)
set_algo_parameters, get_algo_parameters, reset_algo_parameters = _algorithm.set, _algorithm.get, _algorithm.reset
set_cost_model_context, get_cost_model_context, reset_cost_model_context = _costs.set, _costs.get, _costs.reset


def _get_parallel_mode() -> str:
    return get_auto_parallel_context("parallel_mode")


def _get_device_num() -> int:
    return get_auto_parallel_context("device_num")


def _get_global_rank() -> int:
    return get_auto_parallel_context("global_rank")


def _get_gradients_mean() -> bool:
    return get_auto_parallel_context("gradients_mean")


def _get_parameter_broadcast() -> bool:
    return get_auto_parallel_context("parameter_broadcast")


def _get_full_batch() -> bool:
    return get_auto_parallel_context("full_batch")


def _get_pipeline_stages() -> int:
    return get_auto_parallel_context("pipeline_stages")


def _get_enable_parallel_optimizer() -> bool:
    return get_auto_parallel_context("enable_parallel_optimizer")


def _is_sharding_propagation() -> bool:
    modes = map(get_auto_parallel_context, ("search_mode", "auto_parallel_search_mode"))
    return get_auto_parallel_context("sharding_propagation") or "sharding_propagation" in modes


def _is_in_auto_parallel_mode() -> bool:
    return _get_parallel_mode() in ("semi_auto_parallel", "auto_parallel")


def _set_multi_subgraphs(multi_subgraph: bool = True) -> None:
    _costs.set(multi_subgraphs=multi_subgraph)


def _set_rp_matmul_mem_coef(coef: float) -> None:
    _costs.set(rp_matmul_mem_coef=coef)


class _AutoParallelContext:
    """The auto-parallel context as an object."""

    get_parallel_mode = staticmethod(_get_parallel_mode)
    get_device_num = staticmethod(_get_device_num)
    get_global_rank = staticmethod(_get_global_rank)
    get_gradients_mean = staticmethod(_get_gradients_mean)
    get_parameter_broadcast = staticmethod(_get_parameter_broadcast)
    get_full_batch = staticmethod(_get_full_batch)
    get_pipeline_stages = staticmethod(_get_pipeline_stages)
    get_enable_parallel_optimizer = staticmethod(_get_enable_parallel_optimizer)

    def get_device_num_is_set(self) -> bool:
        return "device_num" in parallel_context.chosen

    def set_all_reduce_fusion_split_indices(self, indices: list[int], group: str = "") -> None:
        set_auto_parallel_context(all_reduce_fusion_config=indices)

    def get_all_reduce_fusion_split_indices(self, group: str = "") -> list[int]:
        return get_auto_parallel_context("all_reduce_fusion_config")


def auto_parallel_context() -> _AutoParallelContext:
    """Return the auto-parallel context as an object."""
    return _AutoParallelContext()
