"""What rewritten code calls to assign, where a graph's meaning is not eager code's."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

from msjax.base import versions
from msjax.base.errors import Unstageable
from msjax.core.guards import Watched
from msjax.core.numbers import StagedNumber
from msjax.core.parameter import Parameter
from msjax.core.state import current, is_known, touch, write
from msjax.core.tensor import Tensor, alias
from msjax.transforms.control.branching import choose
from msjax.transforms.control.reads import attribute, guard_attribute, is_users
from msjax.transforms.control.safety import require_safe_type
from msjax.transforms.program import traceable
from msjax.transforms.structure import flatten

_IN_PLACE = ("iadd", "isub", "imul", "itruediv", "ifloordiv")


def is_unknown(value: Any) -> bool:
    return isinstance(value, Tensor) and current.scope is not None and not is_known(value)


def check_key(key: Any) -> None:
    """Refuse to look up a number that only the running program knows."""
    if current.scope is not None and any(isinstance(part, StagedNumber) for part in flatten(key)[0]):
        raise Unstageable("a number that depends on a tensor is the key of a dict or set")


def _protocol(owner: Any, name: str) -> Callable[..., Any] | None:
    """Return the user's own method for an operator, rewritten."""
    return traceable(method) if is_users(method := getattr(type(owner), f"__{name}__", None)) else None


def item(container: Any, index: Any) -> Any:
    """Return `container[index]`."""
    if isinstance(container, (tuple, list)) and is_unknown(index):
        return choose(container, index)
    if method := _protocol(container, "getitem"):
        return method(container, index)
    if not isinstance(container, (Tensor, Watched)):
        check_key(index)
    return container[index]


def changing(value: Any) -> Any:
    """Return an object that is about to be changed in place, if that is allowed here."""
    require_safe_type(value)
    touch(value)
    return value


def _with_item(container: Any, indices: Sequence[Any], value: Any, copies: bool) -> Any:
    """Assign through a chain of indices, and return what takes the place of `container`."""
    index, *rest = indices
    is_tensor = isinstance(container, Tensor)
    if rest:
        inner = item(container, index)
        value = _with_item(inner, rest, value, copies and (is_tensor or type(container) in (list, dict)))
        if value is inner and not is_tensor:
            return container
    if is_tensor and copies and not container._is_state and not hasattr(container, "_parameter"):
        container = alias(container)
    if method := _protocol(container, "setitem"):
        method(container, index, value)
        return container
    if not is_tensor:
        check_key(index)
        changing(container)
    container[index] = value
    return container


class Item:
    """The target `root[i][j]`. In a graph, assigning to a tensor's item through a local name only rebinds that name.

    `holder` is a function whose one free variable is that name, if there is one.
    """

    def __init__(self, root: Any, holder: Any, *indices: Any) -> None:
        self._root, self._holder, self._indices = root, holder, indices

    def _get(self) -> Any:
        value = self._root
        for index in self._indices:
            value = item(value, index)
        touch(value)  # by an augmented assignment
        return value

    def _set(self, value: Any) -> None:
        root = _with_item(self._root, self._indices, value, self._holder is not None)
        if root is not self._root:
            self._holder.__closure__[0].cell_contents = root

    value = property(_get, _set)


def assignable(owner: Any, name: str) -> Any:
    """Return the object whose attribute is about to be assigned, once that attribute is guarded."""
    if not (isinstance(owner, Watched) and isinstance(vars(owner).get(name), Parameter)):
        guard_attribute(owner, name)
        touch(owner)
    return owner


def augmented(name: str, target: Any, operand: Any) -> Any:
    """Return what `target += operand` binds. Since MindSpore 2.8, a graph does that to a tensor in place."""
    if method := _protocol(target, name):
        return method(target, operand)
    if not isinstance(target, Tensor):
        if hasattr(type(target), f"__{name}__"):
            changing(target)
        return getattr(operator, name)(target, operand)
    result = getattr(operator, name)(target, operand)
    if (
        name not in _IN_PLACE
        or versions.before("graph_in_place")
        or isinstance(target, StagedNumber)
        or not isinstance(result, Tensor)
    ):
        return result
    if (result.shape, result.dtype) != (target.shape, target.dtype):
        return result
    write(target, result, follows=True)
    return target


class Attribute:
    """The target of `owner.name += operand`, with the value that it had before the operand was worked out."""

    def __init__(self, owner: Any, name: str) -> None:
        self._owner, self._name, self._value = owner, name, attribute(owner, name)

    def augment(self, operation: str, operand: Any) -> None:
        if isinstance(self._value, Parameter):  # which stays a leaf, as when a value is assigned to it
            value = getattr(operator, operation)(self._value, operand)
        else:
            value = augmented(operation, self._value, operand)
        setattr(assignable(self._owner, self._name), self._name, value)
