"""The Python state that a branch or loop body can change, and the joining of its versions into one."""

from __future__ import annotations

import collections
import contextlib
import functools
import gc
from collections.abc import Callable, Iterable, Iterator, Mapping, MappingView, Sequence
from types import BuiltinMethodType, CellType, FunctionType, MethodType
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from msjax.base.boxes import Number, Shadowed, Value, differentiable, outline, unbox
from msjax.base.dtypes import from_numpy
from msjax.base.errors import SideEffect, Unstageable
from msjax.base.promotion import is_scalar, result_dtype
from msjax.base.wide_types import widest_float, widest_int
from msjax.core.guards import CONTAINERS, Guards, is_iterator, items_in, refill, same
from msjax.core.tensor import Tensor
from msjax.transforms.control.source import is_rewritten
from msjax.transforms.program import active_scope
from msjax.transforms.structure import Static, opened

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
            self._frozen.restore()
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


class Unjoinable(Exception):
    """The versions of a value cannot be one value of a compiled program."""


class Slot:
    """A place in a joined value that is known only at run time: its outline, and what each version has there."""

    def __init__(self, like: Any, versions: Sequence[Any]) -> None:
        self.like, self.versions = like, versions


def _outline_of(value: Any) -> Any:
    if isinstance(value, (Slot, Tensor)):
        return value.like if isinstance(value, Slot) else outline(value._value)
    dtype = np.bool_ if isinstance(value, bool) else widest_int() if isinstance(value, int) else widest_float()
    return Number(jax.ShapeDtypeStruct((), dtype))  # type: ignore[arg-type]


def _described(value: Any) -> str:
    if isinstance(value, (Slot, Tensor)):
        like = _outline_of(value)
        return f"{from_numpy(like.dtype)}{list(like.shape)}"
    return f"a {type(value).__name__} of {len(value)}" if isinstance(value, (tuple, list, dict)) else f"{value!r:.40}"


def _common_outline(versions: Sequence[Any], broadcast: bool) -> Any:
    likes = [_outline_of(value) for value in versions]
    tensors = [like for like in likes if not is_scalar(like)]
    if not tensors:
        widest = max(likes, key=lambda like: "bif".index(like.dtype.kind))
        return Number(widest.array, any(like.mixed or like.dtype.kind != widest.dtype.kind for like in likes))
    first = tensors[0]
    fits = len(tensors) == len(likes) or (
        result_dtype(*likes) == first.dtype and (broadcast or np.prod(first.shape) == 1)
    )
    if not fits or any((like.shape, like.dtype) != (first.shape, first.dtype) for like in tensors):
        return None
    return next((like for like in tensors if isinstance(like, Shadowed)), first)


def join(versions: Sequence[Any], kept: Existing, is_outer: Callable[[Tensor], bool], broadcast: bool = False) -> Any:
    """Return one value for all `versions`, with a Slot wherever they differ.

    The containers in `kept` existed before, and go by identity. A number joins a tensor of one element, or with
    `broadcast` any tensor.
    """
    live = [value for value in versions if value is not UNSET]
    if not live:
        return UNSET
    first = live[0]
    if all(isinstance(value, (Slot, Tensor, bool, int, float)) for value in live):
        if isinstance(first, Tensor) and all(value is first for value in live) and is_outer(first):
            return first
        if not any(isinstance(value, (Slot, Tensor)) for value in live) and len(set(map(Static, live))) == 1:
            return first
        if (like := _common_outline(live, broadcast)) is not None:
            return Slot(like, versions)
    elif id(first) in kept and all(value is first for value in live):
        return first
    elif (found := opened(first)) is None:
        is_copy = isinstance(first, np.ndarray) and any(id(value) in kept for value in live)
        if not is_copy and all(opened(value) is None and Static(value) == Static(first) for value in live):
            return first
    elif all((opened(value) or [None])[0] == found[0] for value in live):
        rows = [[UNSET] * len(found[1]) if value is UNSET else opened(value)[1] for value in versions]  # type: ignore[index]
        return found[0].build([join(column, kept, is_outer, broadcast) for column in zip(*rows, strict=True)])
    raise Unjoinable(" or ".join(map(_described, live)))


def substitute(template: Any, kept: Existing, replace: Callable[[Slot], Any]) -> Any:
    """Return a joined value with something else in each Slot."""
    if isinstance(template, Slot):
        return replace(template)
    if id(template) in kept or (found := opened(template)) is None:
        return template
    return found[0].build([substitute(item, kept, replace) for item in found[1]])


def slots_in(template: Any, kept: Existing) -> list[Slot]:
    found: list[Slot] = []
    substitute(template, kept, found.append)
    return found


def tensors_in(value: Any, kept: Existing) -> list[Tensor]:
    if isinstance(value, Tensor):
        return [value]
    found = None if id(value) in kept else opened(value)
    return [tensor for item in (found[1] if found else ()) for tensor in tensors_in(item, kept)]


def conform(value: Any, like: Any) -> Value:
    """Return a value, a Python number or UNSET in the boxes, shape and dtype of `like`."""
    if value is UNSET:
        return jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), like)
    if isinstance(value, Shadowed) and isinstance(like, Shadowed):
        return value
    array = value.array if isinstance(value, Number) else unbox(value)
    if isinstance(like, Number):
        return Number(jnp.full((), array, like.array.dtype), like.mixed)
    array = jnp.broadcast_to(jax.lax.convert_element_type(array, like.dtype), like.shape)
    return differentiable(array) if isinstance(like, Shadowed) else array


def written_outline(likes: Sequence[Any]) -> Any:
    """Return the outline that serves every value that one tensor may hold in place."""
    return next((like for like in likes if isinstance(like, Shadowed)), likes[-1])
