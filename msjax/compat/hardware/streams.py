"""Streams and events. JAX runs a device's work in the order of the calls, so every stream shares that one queue."""

from __future__ import annotations

import itertools
import threading
import time
from typing import Any

import jax

from msjax.base.checks import check_bool, check_int, check_type
from msjax.base.errors import named
from msjax.compat.executor import _pynative_executor
from msjax.runtime.context import get_context

__all__ = ["Event", "Stream", "StreamCtx", "communication_stream", "current_stream", "default_stream", "set_cur_stream"]

_ids = itertools.count()


class _InOrder:
    def synchronize(self) -> None:
        """Wait for the work that has been dispatched."""
        _pynative_executor.sync()

    def query(self) -> bool:
        """Whether all the work that has been dispatched is done."""
        return all(array.is_ready() for array in jax.live_arrays())


class Stream(_InOrder):
    """A name for the device's queue. Nothing overtakes earlier work, so `priority` and waiting change nothing."""

    def __init__(self, priority: int = 0, *, stream: Stream | None = None, stream_id: int | None = None) -> None:
        check_int("priority", priority)
        stream_id = stream_id if stream is None else check_type("stream", stream, Stream).id
        self.id: int = next(_ids) if stream_id is None else check_int("stream_id", stream_id, 0)

    @property
    def device_id(self) -> int:
        return get_context("device_id")

    @property
    def device_name(self) -> str:
        return get_context("device_target")

    def stream_id(self) -> int:
        return self.id

    def record_event(self, event: Event | None = None) -> Event:
        """Record `event`, or a new one, and return it."""
        event = Event() if event is None else check_type("event", event, Event)
        event.record(self)
        return event

    def wait_event(self, event: Event) -> None:
        """Have later work follow an event, as it does already."""
        check_type("event", event, Event)

    def wait_stream(self, stream: Stream) -> None:
        """Have later work follow that of another stream, as it does already."""
        check_type("stream", stream, Stream)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Stream) and self.id == other.id

    def __hash__(self) -> int:
        return hash(self.id)

    def __repr__(self) -> str:
        return f"Stream(device_name={self.device_name}, device_id={self.device_id}, stream_id={self.id})"


class Event(_InOrder):
    """A point in the queue. With `enable_timing`, `record` waits for the work before it, to read the clock."""

    def __init__(self, enable_timing: bool = False, blocking: bool = False) -> None:
        self.enable_timing, self.blocking = check_bool("enable_timing", enable_timing), check_bool("blocking", blocking)
        self._time: float | None = None

    def record(self, stream: Stream | None = None) -> None:
        check_type("stream", stream, Stream, type(None))
        if self.enable_timing:
            self.synchronize()
            self._time = time.perf_counter()

    def wait(self, stream: Stream | None = None) -> None:
        """Have a stream's later work follow this event, as it does already."""
        check_type("stream", stream, Stream, type(None))

    def elapsed_time(self, end_event: Event) -> float:
        """Return the milliseconds from this event to another."""
        end = check_type("end_event", end_event, Event)._time
        if self._time is None or end is None:
            raise named(RuntimeError, "both events must have enable_timing=True, and have been recorded.")
        return (end - self._time) * 1000


_DEFAULT, _COMMUNICATION = Stream(), Stream()
_chosen = threading.local()


def default_stream() -> Stream:
    return _DEFAULT


def communication_stream() -> Stream:
    return _COMMUNICATION


def current_stream() -> Stream:
    """Return the stream that this thread has chosen."""
    return getattr(_chosen, "stream", _DEFAULT)


def set_cur_stream(stream: Stream | None) -> None:
    """Choose this thread's stream. None leaves it."""
    if stream is not None:
        _chosen.stream = check_type("stream", stream, Stream)


class StreamCtx:
    """Chooses a stream for the length of a `with` block."""

    def __init__(self, ctx_stream: Stream | None) -> None:
        self.stream = check_type("ctx_stream", ctx_stream, Stream, type(None))

    def __enter__(self) -> None:
        self.prev_stream = current_stream()
        set_cur_stream(self.stream)

    def __exit__(self, *error: Any) -> None:
        set_cur_stream(self.prev_stream)
