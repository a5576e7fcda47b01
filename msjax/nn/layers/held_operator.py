"""The operators that MindSpore's layers hold as attributes, which programs call, change and replace."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from msjax.core.primitive import Primitive
from msjax.transforms.program import traceable


class held_operator:
    """An attribute that is built from the layer's settings at each read, until the layer is given its own.

    That happens when the attribute is assigned, or when the operator is changed, as by `shard` or `add_prim_attr`.
    Until then the layer may compute the same result in a quicker way, with one kernel for all its operators.
    """

    def __init__(self, build: Callable[[Any], Any]) -> None:
        self._build = build

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, layer: Any, owner: type | None = None) -> Any:
        if layer is None:
            return self
        built = self._build(layer)
        if isinstance(built, Primitive):
            vars(built)["attrs"] = _Attributes(built.attrs, lambda: setattr(layer, self._name, built))
        return built


class _Attributes(dict[str, Any]):
    """An operator's `attrs`, which report a change. A copy of them does not."""

    def __init__(self, attrs: dict[str, Any], on_change: Callable[[], None]) -> None:
        super().__init__(attrs)
        self._on_change: Callable[[], None] | None = on_change

    def __setitem__(self, name: str, value: Any) -> None:
        super().__setitem__(name, value)
        if (report := self._on_change) is not None:
            self._on_change = None
            report()

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def replaced(layer: Any, *names: str) -> bool:
    """Whether the layer has been given any of these operators."""
    return not vars(layer).keys().isdisjoint(names)


def operator(layer: Any, name: str, otherwise: Callable[..., Any] | None = None) -> Callable[..., Any]:
    """Return the operator that the layer has been given, or else `otherwise`, or else the one for its settings."""
    if name in vars(layer):
        return traceable(vars(layer)[name])
    return otherwise or getattr(layer, name)
