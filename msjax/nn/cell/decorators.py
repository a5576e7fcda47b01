"""Decorators and blocks that say how a network is built or run."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any


def lazy_inline(fn: Callable[..., Any] | None = None, attrs: Any = None, policy: Any = None) -> Any:
    """Return the `__init__` that it decorates. MindSpore's compiler takes it as leave to share a Cell's graph."""
    return lazy_inline if fn is None else fn


def cell_attr_register(fn: Callable[..., Any] | None = None, attrs: Any = None) -> Any:
    """The older form of `lazy_inline`."""
    return lazy_inline(fn)


def no_inline(fn: Callable[..., Any] | None = None) -> Any:
    """Return the function that it decorates. XLA decides what to inline."""
    return lazy_inline(fn)


@contextlib.contextmanager
def no_init_parameters() -> Iterator[None]:
    """A block in which MindSpore puts off drawing first values. Here they are drawn all the same."""
    yield
