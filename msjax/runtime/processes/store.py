"""Meeting through the job's coordinator. Unlike a collective, this may be done from any thread and in any order."""

from __future__ import annotations

import collections
import contextlib
import functools
import itertools
import json
from collections.abc import Callable, Iterator

import jax
import jax.numpy as jnp
import numpy as np

from msjax.base.jax_internals import coordinator
from msjax.runtime import process_groups
from msjax.runtime.processes.watchdog import patience, waiting_for

_PIECE_BYTES = 1 << 24
_POLL_MILLISECONDS = 2000
_counts: dict[tuple[int, int, str], Iterator[int]] = collections.defaultdict(itertools.count)


def failures(event: str, failed: bool) -> list[int]:
    """Wait until every rank has reported on an event, whose name is used once, and return those that `failed`."""
    client = coordinator()
    if failed:
        client.key_value_set(f"msjax/{event}/{process_groups.joined.rank}", "failed")
    try:
        with waiting_for(tuple(range(process_groups.joined.size))):
            client.wait_at_barrier(f"msjax/{event}", 1000 * patience())
    except jax.errors.JaxRuntimeError as error:
        raise RuntimeError(f"Not every rank has finished {event}: {error}") from None
    return sorted(int(key.rpartition("/")[2]) for key, _ in client.key_value_dir_get(f"msjax/{event}/"))


def _next_key(source: int, target: int, channel: str) -> str:
    return f"msjax/{source} to {target}/{channel}/{next(_counts[source, target, channel])}"


def post(target: int, channel: str, array: np.ndarray) -> None:
    """Leave an array for another rank, which takes those of one channel in order. This does not wait for it."""
    key, data = _next_key(process_groups.joined.rank, target, channel), np.ascontiguousarray(array).reshape(-1)
    pieces = np.array_split(data.view(np.uint8), array.nbytes // _PIECE_BYTES + 1)
    for i in reversed(range(len(pieces))):  # the first piece says that all have arrived
        head = b"" if i else json.dumps([array.dtype.name, array.shape, len(pieces)]).encode() + b"\n"
        coordinator().key_value_set_bytes(f"{key}.{i}", head + pieces[i].tobytes())


def expect(source: int, channel: str) -> Callable[[], np.ndarray]:
    """Claim the next array from another rank, and return the function that waits for it."""
    key = _next_key(source, process_groups.joined.rank, channel)

    def collect() -> np.ndarray:
        head, _, first = _take(f"{key}.0", source).partition(b"\n")
        dtype, shape, count = json.loads(head)
        data = b"".join([first, *(_take(f"{key}.{i}", source) for i in range(1, count))])
        return np.frombuffer(data, jnp.dtype(dtype)).reshape(shape)

    return functools.cache(collect)


def _take(key: str, source: int) -> bytes:
    client, has_left = coordinator(), False
    with waiting_for((source,)):
        while True:
            try:
                data = client.blocking_key_value_get_bytes(key, _POLL_MILLISECONDS)
                break
            except jax.errors.JaxRuntimeError as error:
                if has_left or "DEADLINE_EXCEEDED" not in str(error):
                    why = "has finished without sending it" if has_left else f"cannot be reached: {error}"
                    mine = process_groups.joined.rank
                    raise RuntimeError(f"Rank {mine} waits for a message, but rank {source} {why}.") from None
                has_left = bool(client.key_value_dir_get(f"msjax/left/{source}/"))
    client.key_value_delete(key)
    return data


def say_farewell() -> None:
    """Tell any rank that waits for a message from this one that no more will come."""
    with contextlib.suppress(jax.errors.JaxRuntimeError):
        coordinator().key_value_set(f"msjax/left/{process_groups.joined.rank}/at", "exit")
