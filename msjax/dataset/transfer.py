"""The queue on the device that a pipeline fills by itself, and that `ops.GetNext` reads."""

from __future__ import annotations

import collections
import itertools
import threading
import uuid
import weakref
from typing import Any

from msjax.base.checks import check_bool, check_int, check_type
from msjax.base.errors import bad_value
from msjax.dataset import config
from msjax.dataset.base import Dataset
from msjax.dataset.iterators import TupleIterator
from msjax.dataset.mapping import SameSize
from msjax.dataset.rows import Row, size_in_bytes
from msjax.dataset.streams import Pass, Stream

_READY_BYTES = 256 << 20
_named: weakref.WeakValueDictionary[str, _Queue] = weakref.WeakValueDictionary()


class _Queue:
    """Rows as Tensors, and the thread that makes them. That thread never holds the dataset that owns this."""

    def __init__(self, rows: TupleIterator, epochs: int) -> None:
        self._ready, self._changed = collections.deque[Row](), threading.Condition()
        self._paused = self._closed = False
        self._ending: Exception | None = None
        threading.Thread(target=self._fill, args=(rows, epochs), name="msjax-device-queue", daemon=True).start()

    def _has_room(self) -> bool:
        held = len(self._ready)
        return not held or (held < config.get_prefetch_size() and held * size_in_bytes(self._ready[0]) < _READY_BYTES)

    def _put(self, row: Row) -> bool:
        with self._changed:
            self._ready.append(row)
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._closed or (not self._paused and self._has_room()))
            return not self._closed

    def _fill(self, rows: TupleIterator, epochs: int) -> None:
        ending: Exception = RuntimeError("The queue has given all its rows. Raise the num_epochs of send.")
        try:
            for _ in itertools.count() if epochs == -1 else range(epochs):
                if (first := next(rows, None)) is None or not all(map(self._put, itertools.chain([first], rows))):
                    break
        except Exception as error:
            ending = error
        rows.stop()
        with self._changed:
            self._ending = ending
            self._changed.notify_all()

    def next(self, remove: bool) -> Row:
        with self._changed:
            self._changed.wait_for(lambda: self._ready or self._ending or self._paused or self._closed)
            if self._closed or not self._ready:
                ending = None if self._closed else self._ending
                raise ending or RuntimeError("The queue has been stopped. Call continue_send, or send again.")
            self._changed.notify_all()
            return self._ready.popleft() if remove else self._ready[0]

    def pause(self, paused: bool) -> None:
        with self._changed:
            self._paused = paused
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()


def next_row(queue_name: str, remove: bool = True) -> Row:
    """Wait for the next row of a queue."""
    if (queue := _named.get(queue_name)) is None:
        raise RuntimeError(f"No queue is named {queue_name!r}. Call send() on the result of device_que(), and keep it.")
    return queue.next(remove)


class TransferDataset(SameSize):
    """The result of `Dataset.device_que`. Its queue lasts until `release`, or until this object is dropped."""

    _queue: _Queue | None = None

    def __init__(
        self,
        input_dataset: Dataset,
        send_epoch_end: bool = True,
        create_data_info_queue: bool = False,
        queue_name: str = "",
    ) -> None:
        super().__init__(input_dataset)
        check_bool("send_epoch_end", send_epoch_end)
        check_bool("create_data_info_queue", create_data_info_queue)
        self.queue_name = check_type("queue_name", queue_name, str) or str(uuid.uuid4())

    def _stream(self, at: Pass) -> Stream:
        return self.children[0]._stream(at)

    def send(self, num_epochs: int = -1) -> None:
        """Start filling the queue afresh, for `num_epochs` epochs or, with -1, without end."""
        rows = self.children[0].create_tuple_iterator(num_epochs=check_int("num_epochs", num_epochs, -1))
        if _named.get(self.queue_name, self._queue) is not self._queue:
            raise bad_value(f"another dataset is sending to the queue {self.queue_name!r}. Release that one first.")
        self.release()
        self._queue = _named[self.queue_name] = _Queue(rows, num_epochs)
        weakref.finalize(self, self._queue.close)

    def stop_send(self) -> None:
        """Add no more rows until `continue_send`."""
        if self._queue is not None:
            self._queue.pause(True)

    def continue_send(self) -> None:
        if self._queue is not None:
            self._queue.pause(False)

    def get_data_info(self) -> tuple[list[Any], list[list[int]]]:
        """Return the dtypes and the shapes in the next row."""
        row = next_row(self.queue_name, remove=False)
        return [column.dtype for column in row], [list(column.shape) for column in row]

    def release(self) -> None:
        """End the queue and the pipeline's workers."""
        if self._queue is not None:
            self._queue.close()
            self._queue = None
            _named.pop(self.queue_name, None)
