"""Callbacks that change the learning rate or end the run."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from msjax import log
from msjax.base.checks import check_bool, check_choice, check_float, check_int, check_number, check_type
from msjax.core.parameter import Parameter
from msjax.core.tensor import Tensor
from msjax.ops.collectives import AllReduce
from msjax.runtime.parallel_context import replicas
from msjax.train.callback.base import Callback, RunContext, mean_loss

__all__ = ["LearningRateScheduler", "EarlyStopping", "ReduceLROnPlateau"]

_BETTER_WHEN_LOWER = (
    "loss", "eval_loss", "mae", "mse", "perplexity", "hausdorff_distance", "mean_surface_distance",
    "root_mean_square_distance",
)  # fmt: skip


def _fixed_rate(callback: Callback, state: Any) -> Parameter:
    rate = getattr(state.get("optimizer"), "learning_rate", None)
    if not isinstance(rate, Parameter):
        raise ValueError(
            f"{type(callback).__name__} needs the Model's optimizer to have one fixed learning rate, with no schedule "
            f"and no rates by group, but it has {rate!r:.80}."
        )
    return rate


class LearningRateScheduler(Callback):
    """After each step, sets the learning rate to `learning_rate_function(rate, step)`."""

    def __init__(self, learning_rate_function: Callable[[float, int], float]) -> None:
        self.learning_rate_function = learning_rate_function

    def step_end(self, run_context: RunContext) -> None:
        state = run_context.original_args()
        rate = _fixed_rate(self, state)
        old = float(str(rate.asnumpy()))  # the shortest decimal, so that a rate of 0.1 equals 0.1
        if (new := float(self.learning_rate_function(old, state.cur_step_num))) != old:
            rate.set_data(new)


class _Watching(Callback):
    """Follows one number from epoch to epoch: "loss", "eval_loss" or a metric."""

    def __init__(self, monitor: str, mode: str, min_delta: float, patience: int, verbose: bool) -> None:
        self.monitor = check_type("monitor", monitor, str)
        self.mode = check_choice("mode", mode, ("auto", "min", "max"))
        self.min_delta = abs(check_number("min_delta", min_delta))
        self.patience, self.verbose = check_int("patience", patience, 0), check_bool("verbose", verbose)
        self._sign = -1 if mode == "min" or (mode == "auto" and monitor in _BETTER_WHEN_LOWER) else 1
        self._restart()

    def _restart(self) -> None:
        self.wait, self.best = 0, -self._sign * math.inf

    def on_train_begin(self, run_context: RunContext) -> None:
        self._restart()

    def is_improvement(self, value: float, reference: float) -> bool:
        return self._sign * (value - reference) > self.min_delta

    def _get_monitor_value(self, cb_params: Any) -> float | None:
        results = cb_params.get("eval_results", {})
        value = mean_loss(cb_params.get("net_outputs")) if self.monitor == "loss" else results.get(self.monitor)
        if value is None:
            log.warning("%s has no '%s' this epoch, only %s.", type(self).__name__, self.monitor, ["loss", *results])
            return None
        if np.size(value) != 1:
            raise ValueError(f"{type(self).__name__} follows one number, but '{self.monitor}' is {value!r:.80}.")
        number = float(np.asarray(value).item())
        # Every process must take the same decision, so each follows the mean over them all.
        return float(AllReduce()(Tensor(np.float64(number)))) / replicas() if replicas() > 1 else number


class EarlyStopping(_Watching):
    """Ends training after `patience` epochs in which `monitor` has not bettered both its best and `baseline`."""

    def __init__(
        self,
        monitor: str = "eval_loss",
        min_delta: float = 0,
        patience: int = 0,
        verbose: bool = False,
        mode: str = "auto",
        baseline: float | None = None,
        restore_best_weights: bool = False,
    ) -> None:
        super().__init__(monitor, mode, min_delta, patience, verbose)
        self.baseline = None if baseline is None else check_number("baseline", baseline)
        self.restore_best_weights = check_bool("restore_best_weights", restore_best_weights)

    def _restart(self) -> None:
        super()._restart()
        self.stopped_epoch = 0
        self._best_weights: dict[Parameter, Tensor] = {}

    def on_train_epoch_end(self, run_context: RunContext) -> None:
        state = run_context.original_args()
        if (value := self._get_monitor_value(state)) is None:
            return
        improved = self.is_improvement(value, self.best)
        if self.restore_best_weights and (improved or not self._best_weights):
            self._best_weights = {parameter: parameter.value() for parameter in state.train_network.get_parameters()}
        if improved:
            self.best = value
        enough = improved and (self.baseline is None or self.is_improvement(value, self.baseline))
        self.wait = 0 if enough else self.wait + 1
        if self.wait >= max(self.patience, 1):
            self.stopped_epoch = state.cur_epoch_num
            run_context.request_stop()
            if self.verbose and self._best_weights:
                print("Going back to the weights of the best epoch.")
            for parameter, best in self._best_weights.items():
                parameter.set_data(best)

    def on_train_end(self, run_context: RunContext) -> None:
        if self.verbose and self.stopped_epoch:
            print(f"Epoch {self.stopped_epoch:05d}: early stopping")


class ReduceLROnPlateau(_Watching):
    """Multiplies the learning rate by `factor` after `patience` epochs with no gain, then rests for `cooldown`."""

    def __init__(
        self,
        monitor: str = "eval_loss",
        factor: float = 0.1,
        patience: int = 10,
        verbose: bool = False,
        mode: str = "auto",
        min_delta: float = 1e-4,
        cooldown: int = 0,
        min_lr: float = 0,
    ) -> None:
        super().__init__(monitor, mode, min_delta, patience, verbose)
        self.factor = check_float("factor", factor, 0, 1, "()")
        self.cooldown, self.min_lr = check_int("cooldown", cooldown, 0), check_number("min_lr", min_lr)

    def _restart(self) -> None:
        super()._restart()
        self.cooldown_counter = 0

    def on_train_epoch_end(self, run_context: RunContext) -> None:
        state = run_context.original_args()
        rate = _fixed_rate(self, state)
        if (value := self._get_monitor_value(state)) is None:
            return
        self.cooldown_counter = max(self.cooldown_counter - 1, 0)
        if self.is_improvement(value, self.best):
            self.best, self.wait = value, 0
        elif not self.cooldown_counter:
            self.wait += 1
            if self.wait >= self.patience:
                self.cooldown_counter, self.wait = self.cooldown, 0
                self._lower(rate, state.cur_epoch_num)

    def _lower(self, rate: Parameter, epoch: int) -> None:
        if rate.asnumpy() > np.float32(self.min_lr):
            lowered = max(float(rate) * self.factor, self.min_lr)
            rate.set_data(lowered)
            if self.verbose:
                print(f"Epoch {epoch:05d}: the learning rate is now {lowered:g}.")
