"""The settings that say how a transformer is cut over devices, recomputed, and divided into experts."""

from __future__ import annotations

import dataclasses
from typing import Any, TypeVar

from msjax.base.checks import check_bool, check_float, check_int, check_type
from msjax.base.errors import bad_value
from msjax.runtime import parallel_context

__all__ = [
    "EmbeddingOpParallelConfig", "MoEConfig", "MoEParallelConfig", "OpParallelConfig", "TransformerOpParallelConfig",
    "TransformerRecomputeConfig", "default_dpmp_config", "default_embedding_parallel_config", "default_moe_config",
    "default_moeparallel_config", "default_transformer_config", "default_transformer_recompute_config",
]  # fmt: skip

_C = TypeVar("_C", bound="_Config")
_COUNTS = {
    "data_parallel", "model_parallel", "expert_parallel", "pipeline_stage", "micro_batch_num",
    "gradient_aggregation_group",
}  # fmt: skip
_FLAGS = {
    "vocab_emb_dp", "optimizer_shard", "recompute", "parallel_optimizer_comm_recompute", "mp_comm_recompute",
    "recompute_slice_activation",
}  # fmt: skip
_CONTEXT_OPTIONS = {"pipeline_stage": "pipeline_stages", "optimizer_shard": "enable_parallel_optimizer"}


class _Config:
    """Settings that are checked whenever they are assigned."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _COUNTS:
            check_int(name, value, 1)
        elif name in _FLAGS:
            check_bool(name, value)
        super().__setattr__(name, value)

    def _seen_as(self, kind: type[_C]) -> _C:
        """Return a config of another class over the same settings, so that a change to either reaches both."""
        view = object.__new__(kind)
        object.__setattr__(view, "__dict__", vars(self))
        return view


@dataclasses.dataclass(eq=False)
class OpParallelConfig(_Config):
    """Into how many parts a layer cuts the batch (`data_parallel`) and its weights (`model_parallel`)."""

    data_parallel: int = 1
    model_parallel: int = 1


@dataclasses.dataclass(eq=False)
class MoEParallelConfig(_Config):
    """`OpParallelConfig` for a mixture of experts. `expert_parallel` of the batch's parts each hold other experts."""

    data_parallel: int = 1
    model_parallel: int = 1
    expert_parallel: int = 1

    @property
    def dpmp(self) -> OpParallelConfig:
        return self._seen_as(OpParallelConfig)


@dataclasses.dataclass(eq=False)
class EmbeddingOpParallelConfig(_Config):
    """`OpParallelConfig` for `VocabEmbedding`. With `vocab_emb_dp` every device holds the whole table."""

    data_parallel: int = 1
    model_parallel: int = 1
    vocab_emb_dp: bool = True

    @property
    def dp_mp_config(self) -> OpParallelConfig:
        return self._seen_as(OpParallelConfig)


@dataclasses.dataclass(eq=False)
class TransformerRecomputeConfig(_Config):
    """Whether each layer of a stack gets `Cell.recompute`, and the options of that call."""

    recompute: bool = False
    parallel_optimizer_comm_recompute: bool = False
    mp_comm_recompute: bool = True
    recompute_slice_activation: bool = False


default_transformer_recompute_config = TransformerRecomputeConfig()


@dataclasses.dataclass(eq=False)
class TransformerOpParallelConfig(_Config):
    """All the settings of a stack of layers. Its properties give the parts that single layers take.

    As in MindSpore, `pipeline_stage` and `optimizer_shard` also set the options `pipeline_stages` and
    `enable_parallel_optimizer` of `set_auto_parallel_context`.
    """

    data_parallel: int = 1
    model_parallel: int = 1
    expert_parallel: int = 1
    pipeline_stage: int = 1
    micro_batch_num: int = 1
    recompute: TransformerRecomputeConfig | bool = default_transformer_recompute_config
    optimizer_shard: bool = False
    gradient_aggregation_group: int = 4
    vocab_emb_dp: bool = True

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "recompute":
            vars(self)[name] = check_type(name, value, TransformerRecomputeConfig, bool)
            return
        super().__setattr__(name, value)
        if name in _CONTEXT_OPTIONS:
            parallel_context.set_auto_parallel_context(**{_CONTEXT_OPTIONS[name]: value})

    @property
    def dp_mp_config(self) -> OpParallelConfig:
        return self._seen_as(OpParallelConfig)

    @property
    def embedding_dp_mp_config(self) -> EmbeddingOpParallelConfig:
        return self._seen_as(EmbeddingOpParallelConfig)

    @property
    def moe_parallel_config(self) -> MoEParallelConfig:
        return self._seen_as(MoEParallelConfig)


class MoEConfig:
    """The settings of `MoE`. A layer with one expert has a plain `FeedForward`.

    Args:
        capacity_factor: An expert takes at most this many times its even share of the tokens. At least 1.
        aux_loss_factor: The weight, below 1, of the loss that spreads the tokens evenly.
        num_experts_chosen: How many experts each token goes to.
        expert_group_size: A hint for MindSpore's planner, which has no effect.
    """

    def __init__(
        self, expert_num: int = 1, capacity_factor: float = 1.1, aux_loss_factor: float = 0.05,
        num_experts_chosen: int = 1, expert_group_size: int | None = None,
    ) -> None:  # fmt: skip
        self.expert_num = check_int("expert_num", expert_num, 1)
        self.capacity_factor = check_float("capacity_factor", capacity_factor, 1)
        self.aux_loss_factor = check_float("aux_loss_factor", aux_loss_factor, 0, 1, "()")
        self.num_experts_chosen = check_int("num_experts_chosen", num_experts_chosen, 1, expert_num)
        self.expert_group_size = (
            None if expert_group_size is None else check_int("expert_group_size", expert_group_size, 1)
        )


default_dpmp_config = OpParallelConfig()
default_moeparallel_config = MoEParallelConfig()
default_embedding_parallel_config = EmbeddingOpParallelConfig()
default_moe_config = MoEConfig()
with parallel_context.overriding({}):  # importing this module must leave the program's options alone
    default_transformer_config = TransformerOpParallelConfig()


def check_parts(name: str, parts: int, **sizes: int) -> None:
    """Require each size to be cut evenly into `parts`, which is the value of the setting `name`."""
    for size_name, size in sizes.items():
        if size % parts:
            raise bad_value(f"{size_name}={size} must be a multiple of {name}={parts}.")


def _check_config(config: Any) -> None:
    """Require a config to agree with `set_auto_parallel_context`, and to fit the job's devices."""
    stages = parallel_context.get_auto_parallel_context("pipeline_stages")
    if isinstance(config, TransformerOpParallelConfig) and config.pipeline_stage != stages:
        raise bad_value(
            f"the config has pipeline_stage={config.pipeline_stage}, but set_auto_parallel_context has "
            f"pipeline_stages={stages}. Make them equal."
        )
    devices = parallel_context.get_auto_parallel_context("device_num")
    if parallel_context.is_automatic() and config.data_parallel * config.model_parallel * stages > devices:
        raise bad_value(
            f"data_parallel={config.data_parallel}, model_parallel={config.model_parallel} and {stages} stage(s) need "
            f"more than the job's {devices} device(s)."
        )


def _check_moe_config(moe_config: Any = None, parallel_config: Any = None) -> None:
    """Require the experts, and the parts of the batch, to be shared evenly."""
    if check_type("moe_config", moe_config, MoEConfig).expert_num > 1:
        check_type("parallel_config", parallel_config, MoEParallelConfig, TransformerOpParallelConfig)
        sizes = {"expert_num": moe_config.expert_num, "data_parallel": parallel_config.data_parallel}
        check_parts("expert_parallel", parallel_config.expert_parallel, **sizes)
