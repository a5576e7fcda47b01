"""Ending a process that has waited too long for others. Nothing can interrupt a thread that is inside a collective."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator

import jax

from msjax.runtime import process_groups
from msjax.runtime.process_groups import Ranks, number_from
from msjax.runtime.processes import liveness

LONGEST_WAIT = 1800  # seconds, after which Gloo gives up by itself
_waits: dict[int, tuple[float, int, Ranks]] = {}  # for each thread: since when, for how long at most, and for whom
_told: dict[Callable[[], str], str] = {}  # whom each way of looking found last


def patience() -> int:
    """Return the seconds for which a process waits for the others at a collective, or at its exit."""
    seconds = number_from("MSJAX_COLLECTIVE_TIMEOUT", default=LONGEST_WAIT)
    if not 1 <= seconds <= LONGEST_WAIT:
        raise ValueError(
            f"MSJAX_COLLECTIVE_TIMEOUT={seconds} is out of range. Set it from 1 to {LONGEST_WAIT} seconds."
        )
    return seconds


def _lost_while_waiting() -> str:
    waits = any(time.monotonic() - since > liveness.timeout() / 12 for since, _, _ in list(_waits.values()))
    return liveness.lost() if waits else ""


def _name_the_lost(find: Callable[[], str]) -> None:
    """Say if a rank has gone silent, before `jax.distributed` ends the job for that, half a timeout later or more."""
    seconds = liveness.timeout()
    while True:
        time.sleep(seconds / 12)
        if (lost := find()) and lost not in list(_told.values()):
            print(
                f"Rank {process_groups.joined.rank} hears nothing from {lost}. If that is lost, the job ends within "
                f"{seconds} s, and can be started again from its last checkpoint.",
                file=sys.stderr,
                flush=True,
            )
        _told[find] = lost


def lost_touch(ranks: Ranks, error: Exception) -> RuntimeError:
    """Return the error for a collective that broke off."""
    lost = liveness.lost() or f"one of the ranks {list(ranks)}"
    return RuntimeError(f"Rank {process_groups.joined.rank} has lost touch with {lost}, which has died. {error}")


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
    for find in (liveness.lost_coordinator, _lost_while_waiting):
        threading.Thread(target=_name_the_lost, args=[find], name="msjax lookout", daemon=True).start()


@contextlib.contextmanager
def waiting_for(ranks: Ranks) -> Iterator[None]:
    """End the process if the block takes longer than `patience` allows, and name a rank that dies during it."""
    _start()
    _waits[threading.get_ident()] = time.monotonic(), patience(), ranks
    try:
        yield
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if "Gloo" not in str(error) and "NCCL" not in str(error):
            raise
        raise lost_touch(ranks, error) from None
    finally:
        del _waits[threading.get_ident()]
