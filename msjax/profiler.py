"""`mindspore.profiler` on `jax.profiler`. The traces are for TensorBoard, XProf or Perfetto."""

from __future__ import annotations

import atexit
import os
from collections.abc import Callable, Iterable
from enum import Enum
from typing import Any, Self

import jax

from msjax.base.checks import check_bool, check_int
from msjax.base.errors import bad_type
from msjax.base.files import make_private_folder
from msjax.core.dispatch import Operation
from msjax.runtime import devices

__all__ = [
    "Profiler", "profile", "schedule", "tensorboard_trace_handler", "ProfilerAction", "ProfilerActivity",
    "ProfilerLevel",
]  # fmt: skip

# These choose among the reports of MindSpore's own profiler. JAX's trace always holds the same things.
_NO_EFFECT = frozenset({
    "activities", "aic_metrics", "aicore_metrics", "ascend_job_id", "data_process", "data_simplification", "hbm_ddr",
    "host_stack", "is_detail", "is_show_op_path", "l2_cache", "mstx", "op_time", "optypes_not_deal",
    "optypes_to_deal", "parallel_strategy", "pcie", "profile_communication", "profile_framework", "profile_memory",
    "profiler_level", "record_shapes", "subgraph", "sync_enable", "timeline_limit",
})  # fmt: skip
_DEFAULT_FOLDER = "./data"


class ProfilerActivity(Enum):
    NPU = "NPU"
    GPU = "GPU"
    CPU = "CPU"


class ProfilerLevel(Enum):
    LevelNone = "LevelNone"
    Level0 = "Level0"
    Level1 = "Level1"
    Level2 = "Level2"


class ProfilerAction(Enum):
    NONE = 0
    WARM_UP = 1
    RECORD = 2
    RECORD_AND_SAVE = 3


class schedule:
    """After `skip_first` steps, cycles of `wait`, `warmup` and `active` steps: `repeat` of them, or with 0 no end."""

    def __init__(self, *, wait: int, active: int, warmup: int = 0, repeat: int = 0, skip_first: int = 0) -> None:
        self.wait, self.warmup = check_int("wait", wait, 0), check_int("warmup", warmup, 0)
        self.active, self.repeat = check_int("active", active, 1), check_int("repeat", repeat, 0)
        self.skip_first = check_int("skip_first", skip_first, 0)

    def __call__(self, step: int) -> ProfilerAction:
        length = self.wait + self.warmup + self.active
        cycle, place = divmod(check_int("step", step, 0) - self.skip_first, length)
        if cycle < 0 or 0 < self.repeat <= cycle or place < self.wait:
            return ProfilerAction.NONE
        if place < length - self.active:
            return ProfilerAction.WARM_UP
        return ProfilerAction.RECORD_AND_SAVE if place == length - 1 else ProfilerAction.RECORD


class tensorboard_trace_handler:
    """An `on_trace_ready` that names the folder of the traces. JAX writes them complete, so it has no more to do."""

    def __init__(
        self,
        dir_name: str | None = None,
        worker_name: str | None = None,
        analyse_flag: bool = True,
        async_mode: bool = False,
    ) -> None:
        self.folder = os.path.join(dir_name or _DEFAULT_FOLDER, worker_name or "")

    def __call__(self, profiler: Profiler) -> None:
        print(f"The trace is in {os.path.join(profiler.output_path, 'plugins', 'profile')}")


class Profiler:
    """Record what the devices run, from its construction or `start` until `stop`, `analyse` or the program's end.

    The trace opens in TensorBoard, XProf or Perfetto.

    Args:
        output_path: The folder under which `plugins/profile` gets the trace. None is `./data`.
        start_profile: Whether to start at once, or wait for `start`.
        with_stack: Whether to record Python's calls too.
        schedule: A function from the count of calls of `step` to a `ProfilerAction`, such as `profiler.schedule` makes.
        on_trace_ready: A function to call with this Profiler once a trace is written.
        kwargs: Options that choose among MindSpore's own reports, such as `profile_memory`. They change nothing.

    >>> import os
    >>> profiler = ms.Profiler(output_path="trace")
    >>> y = ops.ones(3) * 2
    >>> profiler.analyse()
    >>> len(os.listdir("trace/plugins/profile"))
    1
    """

    def __init__(
        self,
        *,
        output_path: str | os.PathLike[str] | None = None,
        start_profile: bool = True,
        with_stack: bool = False,
        schedule: Callable[[int], ProfilerAction] | None = None,
        on_trace_ready: Callable[[Profiler], Any] | None = None,
        **kwargs: Any,
    ) -> None:
        if unknown := sorted(kwargs.keys() - _NO_EFFECT):
            raise bad_type(
                f"{unknown} are not options. Those that change the trace are output_path, "
                "start_profile, with_stack, schedule and on_trace_ready."
            )
        handled = on_trace_ready.folder if isinstance(on_trace_ready, tensorboard_trace_handler) else None
        self.output_path = os.path.abspath(handled or output_path or _DEFAULT_FOLDER)
        self.step_num = 0
        self._schedule = schedule or (lambda step: ProfilerAction.RECORD)
        self._with_stack, self._on_trace_ready = check_bool("with_stack", with_stack), on_trace_ready
        self._started = self._recording = False
        if check_bool("start_profile", start_profile):
            self.start()

    def start(self) -> None:
        self._started = True
        if self._schedule(self.step_num) in (ProfilerAction.RECORD, ProfilerAction.RECORD_AND_SAVE):
            self._record()

    def step(self) -> None:
        """End a step of the schedule."""
        if not self._started:
            return
        ended, self.step_num = self._schedule(self.step_num), self.step_num + 1
        if ended is ProfilerAction.RECORD_AND_SAVE or self._schedule(self.step_num) is ProfilerAction.NONE:
            self._save()
        self.start()

    def stop(self) -> None:
        """Stop, and write the trace."""
        self._started = False
        self._save()

    def analyse(self, *, pretty: bool = False, mode: str = "sync") -> None:
        """Stop, and write the trace. It needs no analysis before it is viewed."""
        self.stop()

    def _record(self) -> None:
        if self._recording:
            return
        make_private_folder(os.path.join(self.output_path, "plugins", "profile"))
        devices.settle()
        options = jax.profiler.ProfileOptions()
        options.python_tracer_level = int(self._with_stack)
        jax.profiler.start_trace(self.output_path, profiler_options=options)
        self._recording = Operation.is_profiled = True
        atexit.register(self.stop)

    def _save(self) -> None:
        if not self._recording:
            return
        self._recording = Operation.is_profiled = False
        atexit.unregister(self.stop)
        try:
            jax.block_until_ready(jax.live_arrays())
        finally:
            jax.profiler.stop_trace()
        if self._on_trace_ready is not None:
            self._on_trace_ready(self)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()


class profile(Profiler):
    """A Profiler with the arguments of MindSpore 2.6 and later."""

    def __init__(
        self,
        activities: Iterable[ProfilerActivity] | None = None,
        with_stack: bool = False,
        profile_memory: bool = False,
        data_process: bool = False,
        parallel_strategy: bool = False,
        start_profile: bool = True,
        hbm_ddr: bool = False,
        pcie: bool = False,
        sync_enable: bool = True,
        record_shapes: bool = False,
        schedule: Callable[[int], ProfilerAction] | None = None,
        on_trace_ready: Callable[[Profiler], Any] | None = None,
        experimental_config: None = None,
    ) -> None:
        super().__init__(
            start_profile=start_profile, with_stack=with_stack, schedule=schedule, on_trace_ready=on_trace_ready
        )
