"""WaitedDSCallback, by which a pipeline follows the training that it feeds."""

from __future__ import annotations

import threading
from typing import Any

from msjax.dataset import config
from msjax.dataset.callbacks import CallbackParam, DSCallback
from msjax.train.callback.base import Callback

__all__ = ["WaitedDSCallback"]


class WaitedDSCallback(Callback, DSCallback):
    """Subclass this, and pass one object both as `callbacks` of `map` and to `Model.train`.

    `step_size` is the number of the map's rows in one step of training, which is usually the batch size.
    """

    _waits = True

    def __init__(self, step_size: int = 1) -> None:
        DSCallback.__init__(self, step_size)
        self.step_event, self.epoch_event = threading.Event(), threading.Event()
        self.step_run_context: Any = None
        self.epoch_run_context: Any = None
        self.training_ended = False

    def sync_epoch_begin(self, train_run_context: Any, ds_run_context: CallbackParam) -> None:
        """Called before each epoch's rows but the first, once the last epoch has been trained."""

    def sync_step_begin(self, train_run_context: Any, ds_run_context: CallbackParam) -> None:
        """Called before each step's rows but the first, once the last step has been trained."""

    def begin(self, run_context: Any) -> None:
        self.training_ended = False
        self.step_event.clear()
        self.epoch_event.clear()

    def epoch_end(self, run_context: Any) -> None:
        self.epoch_run_context = run_context
        self.epoch_event.set()

    def step_end(self, run_context: Any) -> None:
        self.step_run_context = run_context
        self.step_event.set()

    def end(self, run_context: Any) -> None:
        self.training_ended = True
        self.epoch_end(run_context)
        self.step_end(run_context)

    def _waited(self, event: threading.Event, what: str) -> bool:
        """Wait for the end of a step or an epoch, and return whether training goes on."""
        if not self.training_ended and not event.wait(seconds := config.get_callback_timeout()):
            raise RuntimeError(
                f"no {what} of training ended within {seconds} s. Give this callback to Model.train too, without sink "
                f"mode, and check that step_size={self.step_size} is the number of rows in a step."
            )
        event.clear()
        return not self.training_ended

    def _defines(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(WaitedDSCallback, method)

    def ds_epoch_begin(self, ds_run_context: CallbackParam) -> None:
        is_wanted = ds_run_context.cur_epoch_num > 1 and self._defines("sync_epoch_begin")
        if is_wanted and self._waited(self.epoch_event, "epoch"):
            self.sync_epoch_begin(self.epoch_run_context, ds_run_context)

    def ds_step_begin(self, ds_run_context: CallbackParam) -> None:
        is_wanted = ds_run_context.cur_step_num > 1 and self._defines("sync_step_begin")
        if is_wanted and self._waited(self.step_event, "step"):
            self.sync_step_begin(self.step_run_context, ds_run_context)
