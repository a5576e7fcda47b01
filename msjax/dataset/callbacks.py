"""The callbacks of `map`, which hear of each epoch and row that reaches it."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Iterator, Sequence
from typing import Any

from msjax.base.checks import check_int, check_type
from msjax.dataset.streams import Item, Layer, Pass, Step, failure

_EVENTS = ("ds_begin", "ds_epoch_begin", "ds_epoch_end", "ds_step_begin", "ds_step_end")


@dataclasses.dataclass(frozen=True)
class CallbackParam:
    """Where a `map` has got to. A step is one of its rows, and all count from 1."""

    cur_epoch_num: int = 0
    cur_step_num_in_epoch: int = 0
    cur_step_num: int = 0


class DSCallback:
    """Subclass this, and pass it as `callbacks` of `map`. The methods for steps are called for every `step_size` rows.

    >>> class Count(ms.dataset.DSCallback):
    ...     def ds_epoch_end(self, ds_run_context):
    ...         print(ds_run_context.cur_step_num)
    >>> rows = list(ms.dataset.NumpySlicesDataset([1, 2, 3]).map(abs, callbacks=Count()))
    3
    """

    step_size = 1
    _waits = False  # for the training loop, so that no row may be made ahead of it

    def __init__(self, step_size: int = 1) -> None:
        self.step_size = check_int("step_size", step_size, 1)

    def ds_begin(self, ds_run_context: CallbackParam) -> None:
        """Called before an iterator's first epoch."""

    def ds_epoch_begin(self, ds_run_context: CallbackParam) -> None:
        """Called before an epoch's first row."""

    def ds_epoch_end(self, ds_run_context: CallbackParam) -> None:
        """Called after an epoch's last row."""

    def ds_step_begin(self, ds_run_context: CallbackParam) -> None:
        """Called before the operations get a row."""

    def ds_step_end(self, ds_run_context: CallbackParam) -> None:
        """Called once they have made it."""


def check_callbacks(callbacks: Any) -> list[DSCallback]:
    listed = [] if callbacks is None else list(callbacks) if isinstance(callbacks, (list, tuple)) else [callbacks]
    for callback in listed:
        check_type("callbacks", callback, DSCallback)
        if all(inspect.getattr_static(callback, event) is vars(DSCallback)[event] for event in _EVENTS):
            raise AttributeError(f"{type(callback).__name__} would never be called. Define one of {_EVENTS}.")
    return listed


class Progress:
    """The counts of one `map` under one iterator. An epoch may hold several passes, if a `repeat` follows."""

    def __init__(self, callbacks: Sequence[DSCallback]) -> None:
        self._callbacks, self._place = callbacks, CallbackParam()
        self._tell("ds_begin")

    def _tell(self, event: str) -> None:
        for callback in self._callbacks:
            if "step" not in event or (self._place.cur_step_num_in_epoch - 1) % callback.step_size == 0:
                try:
                    getattr(callback, event)(self._place)
                except Exception as error:
                    raise failure(f"{type(callback).__name__}.{event}", error) from error

    def through(self, step: Step, items: Iterator[Item], at: Pass) -> Iterator[Item]:
        """Take rows through `step` one at a time, so that what a callback changes holds from the very next row."""
        if self._place.cur_epoch_num != at.run.epoch + 1:
            self._place = CallbackParam(at.run.epoch + 1, 0, self._place.cur_step_num)
            at.run.endings.append(lambda: self._tell("ds_epoch_end"))
            self._tell("ds_epoch_begin")
        return self._rows(Layer([step], at), items)

    def _rows(self, layer: Layer, items: Iterator[Item]) -> Iterator[Item]:
        for item in items:
            last = self._place
            self._place = CallbackParam(last.cur_epoch_num, last.cur_step_num_in_epoch + 1, last.cur_step_num + 1)
            self._tell("ds_step_begin")
            made = layer.one(item)
            self._tell("ds_step_end")
            yield made
