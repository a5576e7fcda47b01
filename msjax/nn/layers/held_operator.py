"""The operators that MindSpore's layers hold as attributes, which users' subclasses call from `construct`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from msjax.core.primitive import Primitive


class held_operator:
    """Makes a method into an attribute that a subclass may still assign. The layer itself does not use it.

    It is built at each read, so that reading it inside a trace changes nothing on the layer.
    """

    def __init__(self, build: Callable[[Any], Primitive]) -> None:
        self._build = build

    def __get__(self, layer: Any, owner: type | None = None) -> Any:
        return self if layer is None else self._build(layer)
