"""The random streams of a pipeline. Each row has its own, so no result depends on which worker made it, or when."""

from __future__ import annotations

import random
import threading
from typing import Any

import numpy as np

from msjax.core.random import get_seed, seed_listeners

Key = tuple[int, int, int, int]  # seed, stage, pass, row


class _Current(threading.local):
    key: Key | None = None  # set by the pipeline around each piece of work
    started: Key | None = None
    stream: np.random.Generator | None = None


current = _Current()
seed = get_seed()
_outside = np.random.default_rng(seed)


def generator() -> np.random.Generator:
    """Return the stream of the row that this thread is working on, or a process-wide one outside a pipeline."""
    key = current.key
    if key is None:
        return _outside
    stream = current.stream
    if stream is None:
        stream = current.stream = np.random.Generator(np.random.Philox(0))
    if current.started is not key:
        # Philox counts, so moving it to a row's own range is far cheaper than seeding a new generator.
        state: Any = {
            "bit_generator": "Philox",
            "state": {"counter": (0, key[3], key[2] % 2**64, 0), "key": (key[0] % 2**64, key[1])},
            "buffer": (0, 0, 0, 0),
            "buffer_pos": 4,
            "has_uint32": 0,
            "uinteger": 0,
        }
        stream.bit_generator.state = state
        current.started = key
    return stream


def reseed(value: int | None) -> None:
    """Set the seed of later iterators, and restart the process-wide stream."""
    global seed, _outside
    seed, _outside = value, np.random.default_rng(value)


def fresh_seed() -> int:
    """Return a new number on each call. Under a seed, the series repeats."""
    return int(generator().integers(2**63))


def seed_globals(key: Key) -> None:
    """Restart `random` and `numpy.random` for one row."""
    number = hash(key) % 2**64
    random.seed(number)
    np.random.seed(divmod(number, 2**32))


def global_state() -> object:
    """Return a value that changes whenever anyone draws from `random` or `numpy.random`."""
    return random.getstate(), _flat(np.random.get_state(legacy=False))


def _flat(state: Any) -> object:
    if isinstance(state, dict):
        return [_flat(value) for value in state.values()]
    return state.tobytes() if isinstance(state, np.ndarray) else state


seed_listeners.append(reseed)
