"""`DatasetCache`: rows that are kept in this process's memory after the first epoch."""

from __future__ import annotations

import threading
import weakref
from typing import Any

import numpy as np

from msjax.base.checks import check_bool, check_int
from msjax.base.errors import warn_once
from msjax.dataset import randomness
from msjax.dataset.rows import PipelineError, Row, size_in_bytes
from msjax.dataset.streams import Step, Stream


class DatasetCache:
    """Given to a source or to `map`, it keeps the rows that the pipeline has made by that point.

    Samplers and shuffling work as without it. It needs no server, and processes share nothing. `size` is the most
    megabytes to keep, or 0 for no limit. Rows that do not fit are made again, whatever `spilling` says.
    """

    def __init__(
        self, session_id: int, size: int = 0, spilling: bool = False, hostname: str | None = None,
        port: int | None = None, num_connections: int | None = None, prefetch_size: int | None = None,
    ) -> None:  # fmt: skip
        self.session_id, self.size = check_int("session_id", session_id, 0), check_int("size", size, 0)
        self.spilling = check_bool("spilling", spilling)
        self._rows: weakref.WeakKeyDictionary[Any, dict[Any, Row]] = weakref.WeakKeyDictionary()
        self._bytes, self._lock = 0, threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return DatasetCache, (self.session_id, self.size, self.spilling)

    def _keep(self, rows: dict[Any, Row], key: Any, row: Row) -> None:
        size = size_in_bytes(row)
        with self._lock:
            if key not in rows and (not self.size or self._bytes + size <= self.size << 20):
                rows[key], self._bytes = _copied(row), self._bytes + size

    def _around(self, stream: Stream, stage: object) -> Stream:
        """Join the steps into one, which remembers its row for each index or record of the source."""
        steps = stream.steps
        if any(step.kind != "builtin" for step in steps):
            warn_once("DatasetCache keeps nothing that follows a Python function, which may differ at each epoch.")
            return stream
        rows = self._rows.setdefault(stage, {})

        def remembered(item: Any) -> Row:
            keyed = isinstance(item, (int, str, bytes))
            if keyed and item in rows:
                return _copied(rows[item])
            row = item
            for step in steps:
                row = step.apply(row)
            if randomness.current.started is randomness.current.key:
                raise PipelineError("a cache would repeat one draw of a random transform. Cache before that transform.")
            if keyed:
                self._keep(rows, item, row)
            return row

        name, workers = ", ".join(step.name for step in steps), max(step.workers for step in steps)
        return Stream(stream.items, (Step(name, remembered, steps[-1].depth, workers, stage=stage),))


def _copied(row: Row) -> Row:
    return [np.array(value) for value in row]
