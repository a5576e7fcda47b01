"""Iterators: they run a pipeline an epoch at a time, in a thread that keeps rows ready ahead of the caller."""

from __future__ import annotations

import _thread
import contextlib
import itertools
import os
import threading
import weakref
from collections.abc import Callable, Iterator
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from msjax.base import versions
from msjax.base.checks import check_bool, check_int
from msjax.base.errors import bad_value
from msjax.core.tensor import Tensor, wrap
from msjax.dataset import config
from msjax.dataset.rows import HIDDEN, Row, as_shown, size_in_bytes
from msjax.dataset.streams import Pass, Pools, Run, Stopped, failure, new_seed
from msjax.runtime import devices

if TYPE_CHECKING:
    from msjax.dataset.base import Dataset

_READY_BYTES = 256 << 20
_PATIENCE = 5.0  # seconds to wait for a thread that is stuck in a user's code

ITERATORS_LIST: list[weakref.ref[TupleIterator]] = []  # those that are alive


def _forget(reference: weakref.ref[TupleIterator]) -> None:
    with contextlib.suppress(ValueError):  # a program may have cleared the list
        ITERATORS_LIST.remove(reference)


def _cleanup() -> None:
    """Stop every iterator, and with them all workers."""
    for reference in list(ITERATORS_LIST):
        if (iterator := reference()) is not None:
            iterator.stop()


class _Epoch:
    """The rows of one epoch. It does not refer to its iterator, so that dropping the iterator can close it.

    Users' code runs in the epoch's thread from the first row on, where a bare `except` cannot catch a Ctrl-C.
    """

    def __init__(self, run: Run, rows: Iterator[Row], last: bool) -> None:
        self.run, self.rows, self.last = run, rows, last
        self.thread: threading.Thread | None = None
        # A SimpleQueue may be used from a finalizer, which can run at any moment. A Queue may not.
        self.ready: SimpleQueue[Row | BaseException | None] = SimpleQueue()
        self.room: SimpleQueue[None] = SimpleQueue()

    def next(self) -> Row | None:
        if not self.run.parallel:
            return next(self.rows, None)
        if self.thread is None:
            self.thread = threading.Thread(target=self._fill, name="msjax-dataset", daemon=True)
            self.thread.start()
        row = self.ready.get()
        if isinstance(row, BaseException):
            raise row
        self.room.put(None)
        return row

    def _fill(self) -> None:
        ending: BaseException | None = None
        try:
            ahead = 0
            for count, row in enumerate(self.rows, 1):
                ahead = ahead or min(config.get_prefetch_size(), max(2, _READY_BYTES // max(size_in_bytes(row), 1024)))
                self.ready.put(row)
                if count >= ahead:
                    self.room.get()
                if self.run.stopped:
                    break
        except Stopped:
            pass
        except SystemExit as error:
            ending = failure("The pipeline", error)
        except BaseException as error:
            ending = error
        try:
            self._finish()
        finally:
            self.ready.put(ending)

    def _finish(self) -> None:
        self.run.close()
        self.rows = iter(())
        if self.last:
            self.run.pools.close()

    def close(self) -> None:
        if self.thread is None:
            self._finish()
            return
        self.run.stopped = True
        self.room.put(None)
        if self.thread.is_alive() and self.thread is not threading.current_thread():
            self.thread.join(_PATIENCE)


class _Work:
    """What an iterator has under way, which must end when the iterator is dropped."""

    def __init__(self) -> None:
        self.epoch: _Epoch | None = None
        self.pools, self._process = Pools(), os.getpid()

    def end_epoch(self) -> None:
        epoch, self.epoch = self.epoch, None
        if epoch is not None and os.getpid() == self._process:
            epoch.close()

    def end(self) -> None:
        """End the worker processes too. Another epoch would fork new ones."""
        pools, self.pools = self.pools, Pools()
        try:
            self.end_epoch()
        finally:
            if os.getpid() == self._process:
                pools.close()

    def finalize(self) -> None:
        try:
            self.end()
        except KeyboardInterrupt:  # Python drops what a finalizer raises, so press it again once this has returned
            threading.Timer(0.05, _thread.interrupt_main).start()


def _to_numpy(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _entry(item, _to_numpy) for key, item in value.items()}
    return as_shown(np.asarray(value, order="C"))


def _to_tensor(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _entry(item, _to_tensor) for key, item in value.items()}
    if value.dtype.kind in "US":
        return wrap(value) if versions.before("string_columns") else value
    # The pipeline owns the array, so it needs no copy of the kind that Tensor() makes.
    return wrap(devices.hold(value)) if value.dtype.kind in "biuf" and value.dtype.isnative else Tensor(value)


def _entry(value: Any, convert: Callable[[Any], Any]) -> Any:
    """Convert what a dict holds, if that is data."""
    if isinstance(value, (np.ndarray, np.generic, int, float, str, bytes)) and np.asarray(value).dtype.kind != "O":
        return convert(np.asarray(value))
    if type(value) in (list, tuple):
        return type(value)(_entry(item, convert) for item in value)
    return convert(value) if isinstance(value, dict) else value


def _converted(dataset: Dataset, at: Pass, skip: int, convert: Callable[[Any], Any]) -> Iterator[Row]:
    stream = dataset._stream(at)
    if skip:
        stream = stream.reorderable(at)
        stream = stream._replace(items=itertools.islice(stream.items, skip, None))
    for _, row in stream.finished(at):
        yield [convert(value) for value in row]
    for ending in at.run.endings:
        ending()


class TupleIterator:
    """Yields each row as a list of columns. Each `for` over it runs to the end of one epoch."""

    def __init__(
        self,
        dataset: Dataset,
        columns: list[str] | None = None,
        num_epochs: int = -1,
        output_numpy: bool = False,
        do_copy: bool = False,
    ) -> None:
        if check_int("num_epochs", num_epochs, -1) == 0:
            raise bad_value("'num_epochs' must be positive, or -1 for no limit, but got 0.")
        if columns is None and any(name.startswith(HIDDEN) for name in dataset.get_col_names()):
            columns = [name for name in dataset.get_col_names() if not name.startswith(HIDDEN)]
        self._dataset = dataset if columns is None else dataset.project(columns)
        self._names = self._dataset.get_col_names()
        self._num_epochs, self._seed = num_epochs, new_seed()
        self._convert = _to_numpy if check_bool("output_numpy", output_numpy) else _to_tensor
        self._work, self._kept = _Work(), dict[object, Any]()
        weakref.finalize(self, self._work.finalize)
        ITERATORS_LIST.append(weakref.ref(self, _forget))
        self._number, self._skip, self._released = 0, 0, False
        for gate, rows in dataset._gates():
            gate._restart(rows)
        if dataset.get_init_step():
            self._reset(dataset.get_init_step(), dataset.get_dataset_size())

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        epoch = self._work.epoch or self._begin()
        try:
            row = epoch.next()
        except BaseException:  # Ctrl-C too. The next call begins the next epoch.
            self._work.end()
            raise
        if row is None:
            self._work.end_epoch()
            raise StopIteration
        return row

    def get_next(self) -> Any:
        """1.0's spelling of `next`."""
        return next(self)

    def get_col_names(self) -> list[str]:
        return list(self._names)

    def stop(self) -> None:
        """End the workers, and give no more rows."""
        self._work.end()
        self._released = True

    release = terminate = stop

    def _begin(self) -> _Epoch:
        if self._released:
            raise RuntimeError("This iterator has been stopped. Create another one.")
        if 0 < self._num_epochs <= self._number:
            raise RuntimeError(
                f"This iterator has given all of its num_epochs={self._num_epochs} epochs. "
                "Raise num_epochs, or create another iterator."
            )
        run = Run(self._seed, self._work.pools)
        run.parallel = run.parallel and not self._dataset._waits()  # workers would read ahead, and wait for ever
        run.epoch, run.kept = self._number, self._kept
        rows = _converted(self._dataset, Pass(run, self._number), self._skip, self._convert)
        self._number, self._skip = self._number + 1, 0
        self._work.epoch = epoch = _Epoch(run, rows, last=self._number == self._num_epochs)
        return epoch

    def _reset(self, step: int, dataset_size: int) -> None:
        """Go on as if `step` rows had been taken, over epochs of `dataset_size` rows."""
        self._work.end()
        self._number, self._skip = divmod(step, max(dataset_size, 1))


class DictIterator(TupleIterator):
    """Yields each row as a dict from the names of the columns."""

    def __init__(
        self, dataset: Dataset, num_epochs: int = -1, output_numpy: bool = False, do_copy: bool = False
    ) -> None:
        super().__init__(dataset, None, num_epochs, output_numpy, do_copy)

    def __next__(self) -> Any:
        return dict(zip(self._names, super().__next__(), strict=True))
