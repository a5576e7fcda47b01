"""The Python state that a branch or loop body can reach."""

from __future__ import annotations

import collections
import contextlib
import functools
import gc
from collections.abc import Callable, Iterable, Iterator, Mapping, MappingView, Sequence
from types import BuiltinMethodType, CellType, FunctionType, MethodType
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from msjax.base.errors import SideEffect, Unstageable
from msjax.core.guards import CONTAINERS, Guards, is_iterator, items_in, refill, same
from msjax.core.tensor import Tensor
from msjax.transforms.control.source import is_rewritten
from msjax.transforms.program import active_scope
from msjax.transforms.structure import opened

UNSET: Any = type("Unset", (), {})()  # a value that nothing will read, so that any other can stand for it
UNBOUND: Any = type("Unbound", (), {})()  # the variable does not exist


Existing: TypeAlias = Mapping[int, Any]


class Names(NamedTuple):
    """What the source says of the variables that a statement may assign."""

    assigned: tuple[str, ...] = ()
    used_elsewhere: tuple[str, ...] = ()  # those of them that are read outside the statement
    outside: tuple[str, ...] = ()  # declared `global` or `nonlocal`


class Variables:
    """The variables that some nested functions assign, then the contents of each list, dict and set they can reach.

    All else that they can reach must stay as it is, which `check` requires.
    """

    def __init__(self, functions: Iterable[Callable[..., Any]], names: Names) -> None:
        if names.outside:
            raise Unstageable(f"it assigns to the global or nonlocal variable '{names.outside[0]}' on a tensor's value")
        cells: dict[str, CellType] = {}
        for function in functions:
            cells |= zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        self.names = list(names.assigned)
        self._cells = [cells[name] for name in self.names]
        self._guards, self._frozen = active_scope().compilation.guards, Guards()
        self._changes = self._outer_changes()
        self._containers: list[Any] = []
        reached: dict[int, Any] = {id(cell): cell for cell in self._cells}
        self.existing = collections.ChainMap(reached, self._guards.outer)  # objects that go by identity
        pending = [*cells.values(), *map(_contents, self._cells)]
        while pending:
            if id(value := pending.pop()) not in self.existing and not isinstance(value, (Tensor, int, float, str)):
                if not isinstance(value, tuple):
                    reached[id(value)] = value
                pending += self._take_in(value)

    def _take_in(self, value: Any) -> Iterable[Any]:
        """Keep watch over an object, and return what can be reached through it."""
        if isinstance(value, CellType):
            self._frozen.slot(value, "cell_contents", "a variable of another function")
            return [_contents(value)]
        if isinstance(value, FunctionType):
            return [*(value.__closure__ or ()), value.__defaults__] if is_rewritten(value) or _is_ours(value) else ()
        if isinstance(value, (MethodType, BuiltinMethodType, functools.partial, MappingView, slice)):
            return gc.get_referents(value)
        if is_iterator(value):
            raise Unstageable(f"it uses a {type(value).__name__}, an iterator, depending on a tensor's value")
        found: list[Any] = []
        if isinstance(value, (list, dict, set)):
            self._containers.append(value)
        elif isinstance(value, (np.ndarray, *CONTAINERS)):
            self._frozen.contents(value)
        if isinstance(value, (tuple, *CONTAINERS)):
            found += dict.values(value) if isinstance(value, dict) else value
        if id(value) in self._guards.made:
            slots = [name for base in type(value).__mro__ for name in vars(base).get("__slots__", ())]
            found += [self._frozen.attribute(value, name) for name in slots]
            found += self._frozen.fields(value) if getattr(value, "__dict__", value) is not value else ()
        return found

    def _outer_changes(self) -> tuple[Any, ...]:
        return tuple((guard.described, now) for guard, now in self._guards.changes())

    def check(self) -> None:
        """Raise if the functions have changed anything that cannot be joined."""
        if (changed := self._frozen.change()) is not None:
            self._frozen.restore(everything=True)
            raise Unstageable(f"it changes {changed}, depending on a tensor's value")
        if not same(changes := self._outer_changes(), self._changes):
            raise SideEffect(f"it changes {(changes or self._changes)[-1][0]} outside it")

    def get(self) -> list[Any]:
        copies = [frozenset(c) if isinstance(c, set) else _plain(c)(items_in(c)) for c in self._containers]
        return [*map(_contents, self._cells), *copies]

    def set(self, values: Sequence[Any]) -> None:
        for cell, value in zip(self._cells, values, strict=False):
            if value is UNBOUND:
                del cell.cell_contents
            else:
                cell.cell_contents = value
        for container, contents in zip(self._containers, values[len(self._cells) :], strict=True):
            refill(container, items_in(contents))

    def freeze_copies(self, joined: Sequence[Any], *paths: Sequence[Any]) -> None:
        """A joined container is a new one. Where it stands for one that has other names, none of them may change."""
        pairs = [list(_paired(joined, path, self.existing)) for path in paths]
        for found in pairs:
            counts = collections.Counter(id(version) for _, version in found)
            for new, version in found:
                if id(version) in self.existing or counts[id(version)] > 1:
                    for container in (new, version) if id(version) in self.existing else (new,):
                        is_plain = isinstance(container, CONTAINERS)
                        self._guards.contents(container) if is_plain else self._guards.fields(container)


def _plain(container: Any) -> Any:
    return dict if isinstance(container, dict) else list


def _is_ours(function: FunctionType) -> bool:
    return function.__globals__.get("__package__") == __package__


def _paired(joined: Iterable[Any], versions: Iterable[Any], existing: Existing) -> Iterator[tuple[Any, Any]]:
    for new, version in zip(joined, versions, strict=False):
        if new is not version and id(new) not in existing and (inner := opened(new)) and (other := opened(version)):
            if not isinstance(new, tuple):
                yield new, version
            yield from _paired(inner[1], other[1], existing)


def _contents(cell: CellType) -> Any:
    with contextlib.suppress(ValueError):
        return cell.cell_contents
    return UNBOUND
