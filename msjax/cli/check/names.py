"""Looking MindSpore's dotted names up in msjax, through the import hook that a program would use."""

from __future__ import annotations

import functools
import importlib
import inspect
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from msjax import compat
from msjax.compat.unavailable import is_unavailable

_OPAQUE = object()


@dataclass(frozen=True)
class Absent:
    """The shortest part of a path that msjax lacks."""

    path: str


@functools.cache
def module(path: str) -> ModuleType | Absent:
    """Return what `import path` would load."""
    compat.install()
    parent = path.rpartition(".")[0]
    if parent and isinstance(found := module(parent), Absent):
        return found
    try:
        return importlib.import_module(path)
    except ImportError:
        return Absent(path)


@functools.cache
def lookup(path: str) -> Any:
    """Return the value of a chain of attributes, or Absent. No property of an instance is run."""
    parent, _, name = path.rpartition(".")
    if not parent:
        return module(path)
    owner = lookup(parent)
    if isinstance(owner, Absent) or owner is _OPAQUE:
        return owner
    if isinstance(owner, (ModuleType, type)):
        found = getattr(owner, name, Absent(path))
        return Absent(path) if is_unavailable(found) else found
    if owner is None or hasattr(type(owner), "__getattr__"):
        return _OPAQUE
    return _OPAQUE if name in dir(owner) else Absent(path)


@functools.cache
def exported(path: str) -> frozenset[str]:
    """Return the names that `from path import *` binds."""
    return frozenset(getattr(module(path), "__all__", ()))


@functools.cache
def signature(path: str) -> inspect.Signature | None:
    """Return the signature of a callable. A function's wrapper may take more than it does, so that is what counts."""
    target = lookup(path)
    try:
        return inspect.signature(target, follow_wrapped=not inspect.isfunction(target))
    except (TypeError, ValueError):
        return None
