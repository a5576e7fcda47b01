"""The stage that holds rows back until the training loop asks for them."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from typing import Any

from msjax.base.checks import check_int, check_type
from msjax.base.errors import warn_once
from msjax.dataset import config
from msjax.dataset.base import Dataset, check_callable
from msjax.dataset.mapping import SameSize
from msjax.dataset.streams import Item, Pass, Stream


class SyncWaitDataset(SameSize):
    """The result of `Dataset.sync_wait`. Its pipeline runs in the caller's thread, so no row is made ahead."""

    def __init__(
        self,
        input_dataset: Dataset,
        condition_name: str,
        num_batch: int = 1,
        callback: Callable[[Any], Any] | None = None,
    ) -> None:
        super().__init__(input_dataset)
        self.condition_name = check_type("condition_name", condition_name, str)
        self.num_batch = check_int("num_batch", num_batch, 1)
        self.callback = None if callback is None else check_callable("callback", callback)
        if any(gate.condition_name == condition_name for gate, _ in input_dataset._gates()):
            raise RuntimeError(f"The condition {condition_name!r} is already in this pipeline. Choose another name.")
        self._changed, self._allowed, self._disabled = threading.Condition(), 0, False

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_changed"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _changed=threading.Condition())

    def _gates(self, rows: int = 1) -> Iterator[tuple[SyncWaitDataset, int]]:
        yield self, rows
        yield from super()._gates(rows)

    def _waits(self) -> bool:
        return True

    def _restart(self, rows: int) -> None:
        self._allowed = self.num_batch * rows

    def _release(self, rows: int, data: Any) -> None:
        with self._changed:
            if self.callback is not None:
                self.callback(data)
            self._allowed += rows
            self._changed.notify_all()

    def _disable(self) -> None:
        with self._changed:
            self._disabled = True
            self._changed.notify_all()

    def _passed(self, item: Item) -> Item:
        with self._changed:
            if not self._changed.wait_for(lambda: self._allowed > 0 or self._disabled, config.get_callback_timeout()):
                warn_once(f"No sync_update({self.condition_name!r}) came in time, so its rows no longer wait for one.")
                self._disabled = True
            self._allowed -= 1
        return item

    def _stream(self, at: Pass) -> Stream:
        items = self.children[0]._stream(at).finished(at)
        return Stream(items if at.run.peeking else map(self._passed, items))
