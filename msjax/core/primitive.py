"""Primitive: an operator as an object that holds its attributes."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeVar, cast

from msjax.base.checks import check_bool, check_choice
from msjax.core.guards import Watched
from msjax.core.sharding import Plan, honour_plans
from msjax.runtime.devices import TARGETS

_F = TypeVar("_F", bound=Callable[..., None])


class Primitive(Watched):
    """The base of operators such as `ops.Conv2D`. A subclass stores attributes and defines `__call__`."""

    _unwatched = frozenset({"name", "attrs"})
    _init_attrs: tuple[str, ...] = ()
    _plan: Plan | None = None

    def __init__(self, name: str | None = None) -> None:
        if name is not None:
            self.name = name

    @functools.cached_property
    def name(self) -> str:
        return type(self).__name__

    @functools.cached_property
    def attrs(self) -> dict[str, Any]:
        return {}

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(
            f"The operator '{self.name}' has no Python body, and msjax cannot run vendor kernels. "
            "Define __call__ on it in terms of other operators."
        )

    def add_prim_attr(self, name: str, value: Any) -> Self:
        """Set an attribute. An operator reads its own attributes at each call."""
        self.attrs[name] = vars(self)[name] = value
        return self

    def del_prim_attr(self, name: str) -> Self:
        if name in self.attrs:
            del self.attrs[name], vars(self)[name]
        return self

    def get_attr_dict(self) -> dict[str, Any]:
        return dict(self.attrs)

    def init_prim_io_names(self, inputs: Sequence[str], outputs: Sequence[str]) -> None:
        self.add_prim_attr("input_names", inputs).add_prim_attr("output_names", outputs)

    def set_prim_instance_name(self, instance_name: str) -> Self:
        self.instance_name = instance_name
        return self

    def set_device(self, device_target: str) -> Self:
        """Record a placement. It has no effect: every kernel runs on every device."""
        return self.add_prim_attr("primitive_target", check_choice("device_target", device_target, TARGETS))

    def recompute(self, mode: bool = True) -> Self:
        """Record the hint. It has no effect on one operator, whose result XLA keeps or recomputes as it sees fit."""
        return self.add_prim_attr("recompute", check_bool("mode", mode))

    def shard(self, in_strategy: Any = None, out_strategy: Any = None) -> Self:
        """Cut the inputs and outputs over the devices, by a strategy or Layout for each."""
        self._plan = Plan(in_strategy, out_strategy, operator=type(self).__name__)
        honour_plans(type(self))
        return self.add_prim_attr("in_strategy", in_strategy).add_prim_attr("out_strategy", out_strategy)

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={getattr(self, name)}" for name in self._init_attrs)
        return f"Prim[{self.name}]<{shown}>" if shown else f"Prim[{self.name}]"


def prim_attr_register(fn: _F) -> _F:
    """Decorate a Primitive's `__init__`, so that each argument is an attribute before the body runs."""
    signature = functools.cache(lambda: inspect.signature(fn))

    @functools.wraps(fn)
    def _registering(self: Primitive, *args: Any, **kwargs: Any) -> None:
        try:
            bound = signature().bind(self, *args, **kwargs)
        except TypeError as error:
            raise TypeError(f"For '{type(self).__name__}', {error}.") from None
        bound.apply_defaults()
        _, *arguments = bound.arguments.items()
        self._init_attrs = tuple(name for name, _ in arguments)
        for name, value in arguments:
            self.add_prim_attr(name, value)
        fn(self, *args, **kwargs)

    return cast(_F, _registering)
