"""`AutoParallel`, which keeps the options of sharded training with one network."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

from msjax.base.checks import check_bool, check_choice, check_int, check_type
from msjax.base.errors import bad_type, named
from msjax.core.state import current
from msjax.nn.cell.cell import Cell
from msjax.runtime import parallel_context
from msjax.transforms.program import traceable

__all__ = ["AutoParallel"]

_MODES = {"semi_auto": "semi_auto_parallel"} | dict.fromkeys(
    ("sharding_propagation", "recursive_programming"), "auto_parallel"
)


class AutoParallel(Cell):
    """Runs a Cell or function compiled, as one program over all the ranks. Its methods set options for it alone."""

    _unwatched = Cell._unwatched | {"_options"}

    def __init__(self, network: Callable[..., Any], parallel_mode: str = "semi_auto") -> None:
        super().__init__(auto_prefix=False)
        if not callable(network):
            raise bad_type(f"'network' must be a Cell or a function, but got {network!r:.80}.")
        self.network = network
        self._options: dict[str, Any] = {"parallel_mode": _MODES[check_choice("parallel_mode", parallel_mode, _MODES)]}

    def _set(self, **options: Any) -> None:
        with parallel_context.overriding(options):  # which checks them
            self._options |= options

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if (current.graph or current.tape) is not None and not parallel_context.is_automatic():
            raise named(RuntimeError, "it must be outermost. Wrap the whole training step in it, or give it to Model.")
        with options_of(self):
            return self.compile_and_run(*args, **kwargs)

    def compile(self, *args: Any, **kwargs: Any) -> None:
        with options_of(self):
            super().compile(*args, **kwargs)

    def construct(self, *args: Any, **kwargs: Any) -> Any:
        return traceable(self.network)(*args, **kwargs)

    def dataset_strategy(self, config: str | tuple[Any, ...]) -> None:
        """Say how the ranks' inputs are cut: "data_parallel", "full_batch", or a strategy for each."""
        self._set(dataset_strategy=config)

    def hsdp(self, shard_size: int = -1, threshold: int = 64, optimizer_level: str = "level1") -> None:
        """Cut weights above `threshold` KB, and their state, over at most `shard_size` ranks, at any level."""
        check_choice("optimizer_level", optimizer_level, ("level1", "level2", "level3"))
        config = {"parallel_optimizer_threshold": threshold, "optimizer_weight_shard_size": shard_size}
        self._set(enable_parallel_optimizer=True, parallel_optimizer_config=config)

    def pipeline(
        self, stages: int = 1, output_broadcast: bool = False, interleave: bool = False, scheduler: str = "1f1b"
    ) -> None:
        """Set `pipeline_stages`. Every rank gets the output, and the schedule has no effect."""
        check_bool("output_broadcast", output_broadcast)
        self._set(
            pipeline_stages=check_int("stages", stages, 1), pipeline_interleave=interleave, pipeline_scheduler=scheduler
        )

    def get_pipeline_stages(self) -> int:
        return self._options.get("pipeline_stages", 1)

    def save_param_strategy_file(self, file_path: str) -> None:
        """Have the layout of each Parameter written to a file, once it is known."""
        self._set(strategy_ckpt_save_file=file_path)

    def load_param_strategy_file(self, file_path: str) -> None:
        """Name the strategy file that `load_distributed_checkpoint` takes by default."""
        self._set(strategy_ckpt_load_file=file_path)

    def _plan(self, setting: Any = None) -> None:
        """Take an option of MindSpore's planner or its messages. It has no effect, since XLA plans for itself."""
        check_type("the option", setting, str, dict, type(None))

    comm_fusion = set_group_ckpt_save_file = save_operator_strategy_file = load_operator_strategy_file = _plan
    transformer_opt = no_init_parameters_in_compile = disable_strategy_file_only_for_trainable_params = _plan
    enable_fp32_communication = enable_gradients_mean = disable_gradient_fp32_sync = disable_loss_repeated_mean = _plan


def options_of(network: Any) -> contextlib.AbstractContextManager[None]:
    """Return a block in which a network's own options hold, if it has any."""
    return (
        parallel_context.overriding(network._options) if isinstance(network, AutoParallel) else contextlib.nullcontext()
    )
