"""Errors and warnings that name the operator and point at the user's line."""

from __future__ import annotations

import dis
import functools
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from types import CodeType, FrameType, TracebackType
from typing import ParamSpec, TypeVar

_E = TypeVar("_E", bound=BaseException)
_P = ParamSpec("_P")
_R = TypeVar("_R")

_LIBRARIES = {"msjax", "mindspore", "jax", "jaxlib", "numpy", "contextlib", "functools", "copy"}
# A frame in one of these runs the caller's code, so what lies beyond it is not the operator at fault.
_BOUNDARIES = ("msjax.transforms", "msjax.compat", "msjax.cli")
_PLUMBING = (
    "msjax.base.checks",
    "msjax.core.dispatch",
    "msjax.base.errors",
    "msjax.base.versions",
    "msjax.core.primitive",
)
_warned: set[object] = set()


class MsjaxWarning(UserWarning):
    """The program runs correctly, but not in the way that it asked for."""


class Unstageable(BaseException):
    """The code being traced cannot become one compiled program. Users' `except Exception` does not catch it."""

    def __init__(self, reason: str, place: tuple[str, int] | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.place = place or user_place()


class SideEffect(Unstageable):
    """The code being traced changes a Python object from outside it, which a program could not do again."""


def _frames() -> Iterator[tuple[FrameType, str]]:
    frame: FrameType | None = sys._getframe(2)
    while frame is not None:
        yield frame, frame.f_globals.get("__name__") or ""
        frame = frame.f_back


def is_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES


def user_place() -> tuple[str, int]:
    """Return the file and line of the innermost frame that is the user's."""
    places = ((frame.f_code.co_filename, frame.f_lineno) for frame, module in _frames() if not is_library(module))
    return next(places, ("<unknown>", 0))


@functools.lru_cache(256)
def _keywords_at(code: CodeType, offset: int) -> frozenset[str]:
    """Python loads the names of a call's keywords as one constant, in the step before the call."""
    steps = (
        x for x in dis.get_instructions(code) if x.offset <= offset and x.opname not in ("PRECALL", "EXTENDED_ARG")
    )
    *_, load, call = steps
    return frozenset(code.co_consts[load.arg or 0] if load.opname == "KW_NAMES" or call.opname == "CALL_KW" else ())


def user_keywords() -> frozenset[str]:
    """Return the keywords written in the user's innermost call."""
    calls = (_keywords_at(frame.f_code, frame.f_lasti) for frame, module in _frames() if not is_library(module))
    return next(calls, frozenset())


def culprit() -> str | None:
    """Return the name of the operator, method or layer that the user called, read from the stack.

    It runs only once something has failed, so no check has to be told whose check it is.
    """
    name = None
    for frame, module in _frames():
        if not is_library(module) or (name and module.startswith(_BOUNDARIES)):
            break
        if not module.startswith("msjax") or module in _PLUMBING:
            continue
        function, owner = frame.f_code.co_name, frame.f_locals.get("self")
        if function == "construct":
            return type(owner).__name__
        if function in ("__init__", "__call__"):
            name = type(owner).__name__
        elif function.isidentifier() and not function.startswith("_"):
            name = function
    return name


def named(kind: type[_E], message: str) -> _E:
    """Return an exception whose message begins with the operator's name."""
    name = culprit()
    return kind(f"For '{name}', {message}" if name else message)


def bad_value(message: str) -> ValueError:
    """Return the error for a wrong value or shape."""
    return named(ValueError, message)


def bad_type(message: str) -> TypeError:
    """Return the error for a wrong type or dtype."""
    return named(TypeError, message)


def unsupported(feature: str) -> NotImplementedError:
    """Return the error for something that MindSpore offers and msjax does not."""
    return named(NotImplementedError, f"msjax does not implement {feature}.")


def hide_own_frames(error: BaseException) -> None:
    """Leave only the user's frames in the traceback of an error that is about the user's code, not msjax's own."""
    steps, step = [], error.__traceback__
    while step is not None:
        steps.append((step, is_library(step.tb_frame.f_globals.get("__name__") or "")))
        step = step.tb_next
    is_explained = bool(error.args) and isinstance(error.args[0], str) and error.args[0].startswith("For '")
    if steps and (is_explained or not steps[-1][1]) and not os.environ.get("MSJAX_FULL_TRACEBACK", "").strip("0"):
        kept = None
        for step, is_own in [*reversed(steps[1:]), (steps[0][0], False)]:
            kept = kept if is_own else TracebackType(kept, step.tb_frame, step.tb_lasti, step.tb_lineno)
        error.__traceback__ = kept


def hides_own_frames(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Decorate a call that runs the user's networks."""

    @functools.wraps(function)
    def _run(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        try:
            return function(*args, **kwargs)
        except Exception as error:
            hide_own_frames(error)
            raise

    return _run


def missing(name: str) -> str:
    """Return the message for a name that msjax lacks."""
    return f"msjax does not provide '{name}': either it is not implemented yet, or MindSpore has no such name."


def warn_once(message: str, key: object = None, place: tuple[str, int] | None = None) -> None:
    """Warn at the user's line, once a process for each `key` (by default, each message)."""
    key = key or message
    if key not in _warned:
        warnings.warn_explicit(message, MsjaxWarning, *(place or user_place()))
        _warned.add(key)
