"""Callbacks that print or keep the loss, the metrics and the time."""

from __future__ import annotations

import math
import time
from typing import Any

import jax

from msjax.base.checks import check_bool, check_int
from msjax.core.tensor import Tensor
from msjax.train.callback.base import Callback, RunContext, mean_loss
from msjax.transforms.structure import flatten

__all__ = ["LossMonitor", "TimeMonitor", "History"]


class LossMonitor(Callback):
    """Prints the loss every `per_print_times` steps, or for 0 never. A loss that is not finite is a ValueError.

    The loss is the mean of the step's first output. Under `fit` it prints the metrics too.

    >>> data = ms.dataset.NumpySlicesDataset(np.ones((4, 1), np.float32))
    >>> ms.Model(nn.ReLU()).train(1, data, callbacks=ms.train.LossMonitor(2))
    epoch: 1 step: 2, loss is 1.0
    epoch: 1 step: 4, loss is 1.0
    """

    def __init__(self, per_print_times: int = 1) -> None:
        self._per_print_times = check_int("per_print_times", per_print_times, 0)
        self._last_print_time = 0

    def step_end(self, run_context: RunContext) -> None:
        state = run_context.original_args()
        loss = mean_loss(state.net_outputs)
        epoch, step = state.get("cur_epoch_num", 1), (state.cur_step_num - 1) % state.batch_num + 1
        # A step with a loss scale also returns whether it overflowed, and recovers from that by itself.
        if isinstance(loss, float) and not math.isfinite(loss) and isinstance(state.net_outputs, Tensor):
            raise ValueError(f"The loss is {loss} at epoch {epoch}, step {step}. Check the data, or lower the rate.")
        if state.cur_step_num <= self._last_print_time:  # a new run has begun
            self._last_print_time = 0
        if 0 < self._per_print_times <= state.cur_step_num - self._last_print_time:
            self._last_print_time = state.cur_step_num
            print(f"epoch: {epoch} step: {step}, loss is {loss}", flush=True)

    def on_train_epoch_end(self, run_context: RunContext) -> None:
        state = run_context.original_args()
        if metrics := state.get("metrics"):
            print(f"Eval result: epoch {state.cur_epoch_num}, metrics: {metrics}", flush=True)


class TimeMonitor(Callback):
    """Prints the time of each epoch and of its average step; with `data_time`, that between steps too.

    Args:
        data_size: The steps in an epoch. It is used only where the run does not give that number, as `Model` does.
        data_time: Whether to print how long a step waited for its data, on average.

    >>> data = ms.dataset.NumpySlicesDataset(np.ones((4, 1), np.float32))
    >>> ms.Model(nn.ReLU()).train(1, data, callbacks=ms.train.TimeMonitor())
    Train epoch time: ... ms, per step time: ... ms
    """

    def __init__(self, data_size: int | None = None, data_time: bool = False) -> None:
        self.data_size, self.data_time = data_size, check_bool("data_time", data_time)
        self.epoch_time = self.data_time_start = time.time()
        self.data_time_sum = 0.0
        self._starts: dict[str, float] = {}  # by mode, since `fit` evaluates inside an epoch of training

    def epoch_begin(self, run_context: RunContext) -> None:
        mode = run_context.original_args().get("mode", "")
        self.epoch_time = self._starts[mode] = time.time()
        if mode != "eval":
            self.data_time_start, self.data_time_sum = self.epoch_time, 0.0

    def on_train_step_begin(self, run_context: RunContext) -> None:
        self.data_time_sum += time.time() - self.data_time_start
        self.step_begin(run_context)

    def on_train_step_end(self, run_context: RunContext) -> None:
        self.step_end(run_context)
        self.data_time_start = time.time()

    def epoch_end(self, run_context: RunContext) -> None:
        state = run_context.original_args()
        jax.block_until_ready([tensor._value for tensor in flatten(state.get("net_outputs"))[0]])
        mode = state.get("mode", "")
        spent = 1000 * (time.time() - self._starts.get(mode, self.epoch_time))
        steps = check_int("data_size", state.get("batch_num") or self.data_size, 1)
        line = f"{mode.title()} epoch time: {spent:5.3f} ms, per step time: {spent / steps:5.3f} ms"
        if self.data_time and mode != "eval":
            helper = state.get("dataset_helper") if state.get("dataset_sink_mode") else None
            waited = self.data_time_sum if helper is None else helper.waited
            line += f" (data time: {1000 * waited / steps:5.3f} ms)"
        print(line, flush=True)


class History(Callback):
    """Keeps, in `history`, each epoch's last loss as "net_output" and its metrics by name."""

    def __init__(self) -> None:
        self.history: dict[str, list[Any]] = {}
        self.epoch: dict[str, list[int]] = {"epoch": []}

    def begin(self, run_context: RunContext) -> None:
        self.epoch = {"epoch": []}

    def epoch_end(self, run_context: RunContext) -> None:
        state = run_context.original_args()
        self.epoch["epoch"].append(state.get("cur_epoch_num", 1))
        for name, value in {"net_output": mean_loss(state.net_outputs), **(state.get("metrics") or {})}.items():
            self.history.setdefault(name, []).append(value)
