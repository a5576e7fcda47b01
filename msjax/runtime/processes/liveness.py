"""Finding which rank is lost, so that the others can name it.

`jax.distributed` ends a job in which a process has gone silent, by heartbeats that need no Python. The beats here
can be late in a process that is merely busy, so they decide nothing.
"""

from __future__ import annotations

import collections
import contextlib
import itertools
import socket
import threading
import weakref
from collections.abc import Callable

import jax

from msjax.base.jax_internals import coordinator
from msjax.runtime import process_groups
from msjax.runtime.process_groups import number_from

_FOLDER = "msjax/beats/"
_first_host = ""
_answered = 0  # beats of this rank's
_looks: collections.deque[int] = collections.deque(maxlen=3)  # that number, at the last calls of `lost_coordinator`
_stopped = threading.Event()
_threads: weakref.WeakSet[threading.Thread] = weakref.WeakSet()


def timeout() -> int:
    """Return the seconds for which a process may be silent before it counts as dead."""
    if (seconds := number_from("MS_NODE_TIMEOUT", default=60)) < 2:
        raise ValueError(f"MS_NODE_TIMEOUT={seconds} is too short. Set it to 2 seconds or more.")
    return seconds


def _period() -> float:
    return min(timeout() / 20, 1)


def _run(function: Callable[[], None]) -> threading.Thread:
    (thread := threading.Thread(target=function, name="msjax beats", daemon=True)).start()
    _threads.add(thread)
    return thread


def start(first_host: str) -> None:
    """Have this rank tell the coordinator, which runs at `first_host`, that it is alive."""
    global _first_host
    _first_host, client, period = first_host, coordinator(), _period()
    key, host = f"{_FOLDER}{process_groups.joined.rank}", socket.gethostname()

    def beat() -> None:
        global _answered
        with contextlib.suppress(jax.errors.JaxRuntimeError):
            for count in itertools.count(1):
                client.key_value_set(key, f"{count} {host}", allow_overwrite=True)
                _answered = count
                if _stopped.wait(period):
                    return

    _run(beat)


def stop() -> None:
    """End the beats. Python must not exit while a thread is inside a call to the coordinator."""
    _stopped.set()
    for thread in list(_threads):
        thread.join(_period())


def lost_coordinator() -> str:
    """Describe rank 0 if it has answered no beat since the call before last. Calls must be further apart than beats."""
    _looks.append(_answered)
    is_silent = _answered and _looks.count(_answered) == _looks.maxlen and not _stopped.is_set()
    return f"rank 0 at {_first_host}" if is_silent else ""


def lost() -> str:
    """Watch the beats for a moment, and describe the ranks that have none, or return an empty string."""
    samples: list[dict[str, str]] = []

    def sample() -> None:
        with contextlib.suppress(jax.errors.JaxRuntimeError):
            for pause in (0, 3 * _period()):
                if not _stopped.wait(pause):
                    samples.append(dict(coordinator().key_value_dir_get(_FOLDER)))

    _run(sample).join(3 * _period() + timeout() / 6)  # a call to a host that is gone never returns
    if len(samples) < 2:
        return "" if _stopped.is_set() else f"rank 0 at {_first_host}"
    silent = {int(key.rpartition("/")[2]): beat for key, beat in samples[0].items() if samples[1].get(key) == beat}
    silent.pop(process_groups.joined.rank, None)
    return ", ".join(f"rank {rank} on {silent[rank].partition(' ')[2]}" for rank in sorted(silent))
