"""Flags on functions, which are hints to MindSpore's compiler."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from msjax.base.errors import unsupported

__all__ = ["add_flags"]


def add_flags(fn: Callable[..., Any] | None = None, **flags: Any) -> Any:
    """Record flags such as `has_effect` on a function, as a decorator with or without `fn`. They have no effect."""
    if any(flags.get(name) for name in ("fp16", "bf16", "fp32")):
        raise unsupported("a precision as a function's flag. Call to_float on a Cell")

    def mark(function: Callable[..., Any]) -> Callable[..., Any]:
        vars(getattr(function, "__func__", function)).setdefault("_func_graph_flags", {}).update(flags)
        return function

    return mark if fn is None else mark(fn)
