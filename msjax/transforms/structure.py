"""Python values as a list of Tensors plus a hashable description of everything else.

JAX's pytrees will not do: they sort a dict's keys, and they copy a Tensor, whose identity is its state.
"""

from __future__ import annotations

import collections
import copy
import dataclasses
import operator
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from msjax.core.guards import refill
from msjax.core.tensor import Tensor


class Static:
    """A value that is no leaf. Two are equal when a trace could not tell them apart."""

    __slots__ = ("_key", "value")

    def __init__(self, value: Any) -> None:
        self.value = value
        self._key: Any
        if isinstance(value, (np.ndarray, np.generic)) or (isinstance(value, Tensor) and value.const_arg):
            array = np.asarray(value)
            self._key = type(value), array.shape, array.dtype, array.tobytes()
        elif isinstance(value, (float, slice)):
            self._key = type(value), repr(value)
        elif isinstance(value, Tensor) or not isinstance(value, Hashable):
            self._key = id(value)
        else:
            self._key = type(value), value

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Static) and self._key == other._key


class Layout(NamedTuple):
    """All of a tuple, list, dict or dataclass but its children, which are its items and then its attributes."""

    kind: Any
    keys: tuple[Any, ...] | None
    size: int
    attributes: tuple[tuple[str, int], ...] = ()  # each with the position of its child, which may be an item
    is_own_dict: bool = False  # its items are its attributes
    factory: Any = None  # of a defaultdict

    def build(self, children: Sequence[Any]) -> Any:
        """Make such a container, without running a subclass's constructor."""
        kind, items = self.kind, children[: self.size]
        if kind is tuple or kind is list:
            return kind(items)
        base = next(base for base in kind.__mro__ if base.__module__ in ("builtins", "collections", "os", "time"))
        result = tuple.__new__(kind, items) if issubclass(kind, tuple) else base.__new__(kind)
        if self.is_own_dict:
            object.__setattr__(result, "__dict__", result)
        if self.factory is not None:
            result.default_factory = self.factory
        self.fill(result, children)
        return result

    def fill(self, container: Any, children: Sequence[Any]) -> None:
        """Make these the contents of a container."""
        if isinstance(container, (list, dict)):
            refill(container, children[: self.size] if self.keys is None else zip(self.keys, children, strict=False))
        if not self.is_own_dict and type(container).__dictoffset__:
            refill(vars(container), [(name, children[i]) for name, i in self.attributes])


class Container(NamedTuple):
    layout: Layout
    children: tuple[Any, ...]


class Again(NamedTuple):
    """An object that has been met before, by its place among those."""

    position: int


Structure: TypeAlias = Static | Container | Again | None  # None stands for a leaf


def is_tensor(value: Any) -> bool:
    return isinstance(value, Tensor)


def opened(value: Any) -> tuple[Layout, Sequence[Any]] | None:
    """Return the layout and the children of a tuple, list, dict or dataclass, and None for anything else."""
    kind = type(value)
    if kind is tuple or kind is list:
        return Layout(kind, None, len(value)), tuple(value)
    keys = None
    if isinstance(value, dict):
        base: Any = collections.OrderedDict if isinstance(value, collections.OrderedDict) else dict
        keys, children = tuple(base.keys(value)), list(base.values(value))
    elif isinstance(value, (tuple, list)):
        children = list(value)
    elif dataclasses.is_dataclass(kind) and kind.__dictoffset__:
        children = []
    else:
        return None
    size, fields = len(children), vars(value) if kind.__dictoffset__ else {}
    places, attributes = {id(child): i for i, child in enumerate(children if fields else ())}, []
    for name, held in () if fields is value else fields.items():
        attributes.append((name, places.get(id(held), len(children))))
        children += [] if id(held) in places else [held]
    factory = value.default_factory if isinstance(value, collections.defaultdict) else None
    return Layout(kind, keys, size, tuple(attributes), fields is value, factory), children


def flatten(
    value: Any, is_leaf: Callable[[Any], bool] = is_tensor, met: list[Any] | None = None
) -> tuple[list[Any], Structure]:
    """With `met`, the objects in that list keep their identity, and each mutable container is added to it."""
    leaves: list[Any] = []
    places = None if met is None else {id(item): i for i, item in enumerate(met)}
    return leaves, _visit(value, is_leaf, leaves, met, places)


def unflatten(structure: Structure, leaves: Iterable[Any], met: list[Any] | None = None) -> Any:
    return _build(structure, iter(leaves), met)


# These two are not closures. A recursive one is a reference cycle, which would keep large arrays alive.
def _visit(node: Any, is_leaf: Callable[[Any], bool], leaves: list[Any], met: Any, places: Any) -> Structure:
    if places and id(node) in places:
        return Again(places[id(node)])
    if is_leaf(node):
        leaves.append(node)
        return None
    if (found := opened(node)) is None:
        return Static(node)
    children = tuple([_visit(child, is_leaf, leaves, met, places) for child in found[1]])
    if met is not None and not isinstance(node, tuple):
        places[id(node)] = len(met)
        met.append(node)
    return Container(found[0], children)


def _build(node: Structure, leaves: Iterator[Any], met: Any) -> Any:
    if node is None:
        return next(leaves)
    if isinstance(node, Static):
        return copy.copy(node.value) if isinstance(node.value, np.ndarray) else node.value
    if isinstance(node, Again):
        return met[node.position]
    result = node.layout.build([_build(child, leaves, met) for child in node.children])
    if met is not None and not isinstance(result, tuple):
        met.append(result)
    return result


def statics(structure: Structure) -> Iterator[Any]:
    if isinstance(structure, Static):
        yield structure.value
    elif isinstance(structure, Container):
        for child in structure.children:
            yield from statics(child)


def map_tensors(
    function: Callable[[Any], Any],
    value: Any,
    is_leaf: Callable[[Any], bool] = is_tensor,
    copies: dict[int, tuple[Any, Any]] | None = None,
) -> Any:
    """Replace the leaves. A container in which none changes stays itself. `copies` gets each pair of old and new."""
    if copies and id(value) in copies:
        return copies[id(value)][1]
    result = value
    if is_leaf(value):
        result = function(value)
    elif (found := opened(value)) is not None:
        children = [map_tensors(function, child, is_leaf, copies) for child in found[1]]
        result = value if all(map(operator.is_, children, found[1])) else found[0].build(children)
    if copies is not None and result is not value:
        copies[id(value)] = value, result
    return result


def has_changed(container: Any, before: Any) -> bool:
    """Whether a container differs from what `opened` gave for it."""
    now: Any = opened(container)
    return now[0] != before[0] or not all(map(operator.is_, now[1], before[1]))


def call_with_tensors(
    replace: Callable[[Tensor], Any], function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Any:
    """Call `function` with other Tensors in its arguments. What it does to their containers reaches the caller's."""
    copies: dict[int, tuple[Any, Any]] = {}
    given = [map_tensors(replace, arg, copies=copies) for arg in args]
    named = {name: map_tensors(replace, arg, copies=copies) for name, arg in kwargs.items()}
    with carried_back(copies.values()):
        return function(*given, **named)


class carried_back:
    """After a block, repeats in the first of each pair of containers what was done to the second, its copy."""

    def __init__(self, pairs: Iterable[tuple[Any, Any]]) -> None:
        pairs = list(pairs)
        self._originals = {id(new): old for old, new in pairs}
        self._watched = [(old, new, found) for old, new in pairs if type(new) is not tuple and (found := opened(new))]

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        for old, new, before in self._watched:
            if has_changed(new, before) and (now := opened(new)):
                now[0].fill(old, [self._originals.get(id(child), child) for child in now[1]])
