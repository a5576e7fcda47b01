"""An optimizer's `params` argument: plain Parameters, or groups with settings of their own."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from msjax.base.checks import check_bool, check_type
from msjax.base.errors import bad_type, bad_value, named
from msjax.core.parameter import Parameter

_KEYS = ("params", "lr", "weight_decay", "grad_centralization", "order_params")


class Member(NamedTuple):
    """A Parameter, with the position and the settings of its group."""

    parameter: Parameter
    group: int
    settings: dict[str, Any]


def listed(name: str, items: Any) -> list[Any]:
    """Require something to iterate over that is not empty."""
    if items is not None and (not isinstance(items, Iterable) or isinstance(items, (Parameter, dict))):
        raise bad_type(f"'{name}' must be a list, but got {type(items).__name__}.")
    found = [] if items is None else list(items)
    if not found:
        raise bad_value(f"'{name}' is empty, so there is nothing to optimize.")
    return found


def members(groups: list[Any]) -> list[Member]:
    """Return the Parameters of all groups, in the order of `order_params` if a group gives it."""
    found: dict[Parameter, Member] = {}
    order: list[Parameter] = []
    for position, group in enumerate(groups):
        if unknown := [key for key in check_type("group", group, dict) if key not in _KEYS]:
            raise named(KeyError, f"the keys of a group must be among {list(_KEYS)}, but got {unknown}.")
        if "order_params" in group:
            if len(group) > 1:
                raise bad_value(f"'order_params' must have a group to itself, but its group has {list(group)}.")
            order = list(group["order_params"])
            continue
        check_bool("grad_centralization", group.get("grad_centralization", False))
        for parameter in listed("params", group.get("params")):
            if check_type("params", parameter, Parameter) in found:
                raise named(RuntimeError, f"'{parameter.name}' is listed twice. Put each Parameter in one group.")
            found[parameter] = Member(parameter, position, group)
    if order and (len(order) != len(found) or set(order) != set(found)):
        odd = [parameter.name for parameter in set(order) ^ set(found)]
        raise bad_value(f"'order_params' must list each Parameter of the groups once, but they differ in {odd}.")
    return [found[parameter] for parameter in order or found]
