"""Ending a process that has waited too long for others. Nothing can interrupt a thread that is inside a collective."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import threading
import time
from collections.abc import Iterator

from msjax.runtime import process_groups
from msjax.runtime.process_groups import Ranks, number_from

LONGEST_WAIT = 1800  # seconds, after which Gloo gives up by itself
_waits: dict[int, tuple[float, int, Ranks]] = {}  # for each thread: since when, for how long at most, and for whom


def patience() -> int:
    """Return the seconds for which a process waits for the others at a collective, or at its exit."""
    seconds = number_from("MSJAX_COLLECTIVE_TIMEOUT", default=LONGEST_WAIT)
    if not 1 <= seconds <= LONGEST_WAIT:
        raise ValueError(
            f"MSJAX_COLLECTIVE_TIMEOUT={seconds} is out of range. Set it from 1 to {LONGEST_WAIT} seconds."
        )
    return seconds


def _watch() -> None:
    while True:
        time.sleep(0.5)
        for since, seconds, ranks in list(_waits.values()):
            if time.monotonic() - since > seconds:
                mine = process_groups.joined.rank
                print(
                    f"Rank {mine} has waited {seconds} s for the ranks {[rank for rank in ranks if rank != mine]}, and "
                    "exits. One of them is stuck, or needs longer than MSJAX_COLLECTIVE_TIMEOUT allows.",
                    file=sys.stderr,
                    flush=True,
                )
                sys.stdout.flush()
                os._exit(1)


@functools.cache
def _start() -> None:
    threading.Thread(target=_watch, name="msjax watchdog", daemon=True).start()


@contextlib.contextmanager
def waiting_for(ranks: Ranks) -> Iterator[None]:
    """End the process if the block takes longer than `patience` allows."""
    _start()
    _waits[threading.get_ident()] = time.monotonic(), patience(), ranks
    try:
        yield
    finally:
        del _waits[threading.get_ident()]
