"""The Python state that a branch or loop body can change, and the joining of its versions into one."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Sequence
from types import CellType
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from msjax.base.boxes import Number, Shadowed, Value, differentiable, outline, unbox
from msjax.base.dtypes import from_numpy
from msjax.base.errors import Unstageable
from msjax.base.promotion import is_scalar, result_dtype
from msjax.base.wide_types import widest_float, widest_int
from msjax.core.tensor import Tensor
from msjax.transforms.structure import Static, items_of, rebuild

UNSET: Any = type("Unset", (), {})()  # a value that nothing will read, so that any other can stand for it
UNBOUND: Any = type("Unbound", (), {})()  # the variable does not exist


class Names(NamedTuple):
    """What the source says of the variables that a statement may assign."""

    assigned: tuple[str, ...] = ()
    used_elsewhere: tuple[str, ...] = ()  # those of them that are read outside the statement
    outside: tuple[str, ...] = ()  # declared `global` or `nonlocal`


class Variables:
    """The variables that some nested functions assign, then the contents of each list, dict and set they can reach."""

    def __init__(self, functions: Iterable[Callable[..., Any]], names: Names) -> None:
        if names.outside:
            raise Unstageable(f"it assigns to the global or nonlocal variable '{names.outside[0]}' on a tensor's value")
        cells: dict[str, CellType] = {}
        for function in functions:
            cells |= zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        self.names = list(names.assigned)
        self._cells = [cells[name] for name in self.names]
        self.containers: dict[int, Any] = {}
        pending = [_contents(cell) for cell in cells.values()]
        while pending:
            value = pending.pop()
            if isinstance(value, (tuple, list, dict, set)) and id(value) not in self.containers:
                pending += value.values() if isinstance(value, dict) else value
                if not isinstance(value, tuple):
                    self.containers[id(value)] = value

    def get(self) -> list[Any]:
        copies = [
            dict(c) if isinstance(c, dict) else frozenset(c) if isinstance(c, set) else list(c)
            for c in self.containers.values()
        ]
        return [*map(_contents, self._cells), *copies]

    def set(self, values: Sequence[Any]) -> None:
        for cell, value in zip(self._cells, values, strict=False):
            if value is UNBOUND:
                del cell.cell_contents
            else:
                cell.cell_contents = value
        for container, contents in zip(self.containers.values(), values[len(self._cells) :], strict=True):
            container.clear()
            (container.extend if isinstance(container, list) else container.update)(contents)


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
        return max(likes, key=lambda like: "bif".index(like.dtype.kind))
    first = tensors[0]
    fits = len(tensors) == len(likes) or (
        result_dtype(*likes) == first.dtype and (broadcast or np.prod(first.shape) == 1)
    )
    if not fits or any((like.shape, like.dtype) != (first.shape, first.dtype) for like in tensors):
        return None
    return next((like for like in tensors if isinstance(like, Shadowed)), first)


def join(
    versions: Sequence[Any], kept: dict[int, Any], is_outer: Callable[[Tensor], bool], broadcast: bool = False
) -> Any:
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
    elif (opened := items_of(first)) is None:
        if all(items_of(value) is None and Static(value) == Static(first) for value in live):
            return first
    elif all(_layout(value) == _layout(first) for value in live):
        count = len(list(opened[1]))
        rows = [[UNSET] * count if value is UNSET else items_of(value)[1] for value in versions]  # type: ignore[index]
        return rebuild(type(first), opened[0], [join(c, kept, is_outer, broadcast) for c in zip(*rows, strict=True)])
    raise Unjoinable(" or ".join(map(_described, live)))


def _layout(value: Any) -> Any:
    opened = items_of(value)
    return opened and (type(value), opened[0], len(list(opened[1])))


def substitute(template: Any, kept: dict[int, Any], replace: Callable[[Slot], Any]) -> Any:
    """Return a joined value with something else in each Slot."""
    if isinstance(template, Slot):
        return replace(template)
    if id(template) in kept or (opened := items_of(template)) is None:
        return template
    return rebuild(type(template), opened[0], [substitute(item, kept, replace) for item in opened[1]])


def slots_in(template: Any, kept: dict[int, Any]) -> list[Slot]:
    found: list[Slot] = []
    substitute(template, kept, found.append)
    return found


def tensors_in(value: Any, kept: dict[int, Any]) -> list[Tensor]:
    if isinstance(value, Tensor):
        return [value]
    opened = None if id(value) in kept else items_of(value)
    return [tensor for item in (opened[1] if opened else ()) for tensor in tensors_in(item, kept)]


def conform(value: Any, like: Any) -> Value:
    """Return a value, a Python number or UNSET in the boxes, shape and dtype of `like`."""
    if value is UNSET:
        return jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), like)
    if isinstance(value, Shadowed) and isinstance(like, Shadowed):
        return value
    array = value.array if isinstance(value, Number) else unbox(value)
    if isinstance(like, Number):
        return Number(jnp.full((), array, like.array.dtype))
    array = jnp.broadcast_to(jax.lax.convert_element_type(array, like.dtype), like.shape)
    return differentiable(array) if isinstance(like, Shadowed) else array


def written_outline(likes: Sequence[Any]) -> Any:
    """Return the outline that serves every value that one tensor may hold in place."""
    return next((like for like in likes if isinstance(like, Shadowed)), likes[-1])
