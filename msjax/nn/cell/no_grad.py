"""Switching gradients off for a while, inside a function that is being differentiated."""

from __future__ import annotations

import contextlib
import threading
from typing import Self

from msjax.base.checks import check_bool
from msjax.base.errors import Unstageable
from msjax.core.state import current
from msjax.core.tape import Tape


class _Pause(Tape):
    """Stands in for a tape. It is newer than every slot, so it follows only a gradient that begins after it.

    Whatever ends the paused gradient puts back the tape from before, and so ends the pause too.
    """

    def __init__(self, paused: Tape) -> None:
        super().__init__()
        self.paused = paused


class _Outside(threading.local):
    enabled = True  # the answer while no gradient is being taken


_outside = _Outside()


def unpaused() -> Tape | None:
    """Return the tape of the gradient that is being taken, paused or not."""
    return current.tape.paused if isinstance(current.tape, _Pause) else current.tape


def is_grad_enabled() -> bool:
    if current.scope is not None and current.scope.differentiated:
        return True
    return _outside.enabled if current.tape is None else not isinstance(current.tape, _Pause)


def set_grad_enabled(flag: bool) -> None:
    """Say whether what runs from now on carries a gradient."""
    if not check_bool("flag", flag) and current.scope is not None and current.scope.differentiated:
        raise Unstageable("gradients are switched off inside a gradient, where only ops.stop_gradient can be compiled")
    if (tape := unpaused()) is not None:
        current.tape = tape if flag else _Pause(tape)
    elif current.scope is None or not current.scope.differentiated:
        _outside.enabled = flag


class _no_grad(contextlib.ContextDecorator):
    """A block, or a decorator, whose results carry no gradient."""

    def _recreate_cm(self) -> Self:
        """Give each call of a decorated function a state of its own, as it may recur or run in several threads."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __enter__(self) -> None:
        self.prev_state, self._tape = _outside.enabled, current.tape
        set_grad_enabled(False)

    def __exit__(self, *exception: object) -> None:
        _outside.enabled, current.tape = self.prev_state, self._tape
