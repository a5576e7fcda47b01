"""What a trace assumed of the Python objects that it read.

While the guards hold, the program is what a new trace would give. They also show whether the trace itself changed
something outside it, and can put that back.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import io
import itertools
import operator
from collections.abc import Callable, Hashable, Iterable, Iterator
from types import FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from msjax.base.boxes import signature
from msjax.base.errors import Unstageable, is_library

MISSING: Any = type("Missing", (), {})()
CONTAINERS = (list, dict, set, collections.deque, bytearray)
_VALUES = (int, float, complex, str, bytes, frozenset, range, np.generic, MethodType)
# Methods that Python calls by itself, and that so read an object's attributes unseen.
_PROTOCOLS = frozenset(
    f"__{name}__"
    for name in (
        *("getattr", "getattribute", "iter", "len", "contains", "bool", "int", "float", "index", "eq", "lt", "gt"),
        *(side + name for name in ("add", "sub", "mul", "truediv", "matmul", "pow") for side in ("", "r")),
    )
)
_aval = operator.attrgetter("_value.aval")


class Watched:
    """An object whose attributes msjax's own code reads, so that all of them are guarded, and the Watched they hold."""

    _unwatched: frozenset[str] = frozenset()  # caches, and what is guarded only where it is read
    _watched_containers: tuple[str, ...] = ()


class _Guard(NamedTuple):
    described: str
    read: Callable[[], Any]
    value: Any
    restore: Callable[[Any], Any]
    holder: int  # the id of the object that it looks into


def same(first: Any, second: Any) -> bool:
    """Whether no code could tell two values apart, other than by `is`."""
    if first is second or type(first) is not type(second):
        return first is second
    if isinstance(first, tuple):
        return len(first) == len(second) and all(map(same, first, second))
    return isinstance(first, _VALUES) and bool(first == second) and (first != 0 or repr(first) == repr(second))


def items_in(container: Any) -> tuple[Any, ...]:
    """Return what a container holds: for a dict, its pairs."""
    return tuple(_base(container).items(container) if isinstance(container, dict) else container)


def refill(container: Any, items: Iterable[Any]) -> None:
    """Undo `items_in`, in place and without a subclass's own methods."""
    base, items = _base(container), tuple(items)
    base.clear(container)
    if isinstance(container, dict):
        for key, value in items:
            base.__setitem__(container, key, value)
    else:
        (base.update if isinstance(container, set) else base.extend)(container, items)


def _base(container: Any) -> Any:
    return next(kind for kind in (collections.OrderedDict, *CONTAINERS) if isinstance(container, kind))


def is_iterator(value: Any) -> bool:
    return isinstance(value, Iterator) and not isinstance(value, io.IOBase)


@functools.lru_cache(1024)
def _has_protocols(kind: Any) -> bool:
    own = (base for base in kind.__mro__ if not is_library(base.__module__))
    return any(isinstance(vars(base).get(name), FunctionType) for base in own for name in _PROTOCOLS)


def _stored(owner: Any, name: str) -> Any:
    with contextlib.suppress(ValueError):  # an empty cell of a closure
        return getattr(owner, name, MISSING)
    return MISSING


def _store(owner: Any, name: str, value: Any) -> None:
    base: Any = type if isinstance(owner, type) else object
    base.__delattr__(owner, name) if value is MISSING else base.__setattr__(owner, name, value)


class Guards:
    """The guards of one trace. All that it reads is taken to be from outside, except the objects in `made`."""

    def __init__(self) -> None:
        self.made: dict[int, Any] = {}
        self.outer: dict[int, Any] = {}
        self._touched: set[int] = set()
        self._guards: dict[Hashable, _Guard] = {}
        # The quick check runs no Python: it compares by identity what these functions of C give.
        self._readers: list[Callable[[], Iterable[Any]]] = []
        self._getters: list[Callable[[], Any]] = []
        self._tensors: list[Any] = []
        self._signatures: list[_Guard] = []
        self._arrays: list[_Guard] = []
        self._seen: tuple[list[Any], Any] | None = None

    def _add(self, key: Any, described: str, read: Callable[[], Any], restore: Callable[[Any], Any]) -> bool:
        if is_new := key not in self._guards:
            holder = key if isinstance(key, int) else key[0]
            self._guards[key], self._seen = _Guard(described, read, read(), restore, holder), None
        return is_new

    def entry(self, mapping: dict[str, Any], name: str, described: str) -> None:
        """Guard one key of a dict, such as a module's variables."""

        def restore(value: Any) -> None:
            mapping.pop(name) if value is MISSING else mapping.update({name: value})

        read = functools.partial(mapping.get, name, MISSING)
        if self._add((id(mapping), name), described, read, restore):
            self._getters.append(read)

    def slot(self, owner: Any, name: str, described: str) -> None:
        """Guard what `getattr` gives, which must be a stored value."""
        read = functools.partial(_stored, owner, name)
        if self._add((id(owner), name), described, read, functools.partial(_store, owner, name)):
            self._getters.append(read)

    def attribute(self, owner: Any, name: str) -> Any:
        """Guard an attribute where it is stored, or its absence. Return what is stored, which no property has made."""
        kind = owner if isinstance(owner, type) else type(owner)
        described = f"the attribute '{name}' of {(owner if isinstance(owner, ModuleType) else kind).__name__}"
        if owner is not kind and isinstance(fields := getattr(owner, "__dict__", None), dict):
            if (id(owner), None) not in self._guards or name in getattr(type(owner), "_unwatched", ()):
                self.entry(fields, name, described)
            if name in fields:
                return fields[name]
        found = next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), MISSING)
        if isinstance(found, MemberDescriptorType) and owner is not kind:
            if is_library(kind.__module__) or kind.__module__ == "builtins":
                return MISSING
            self.slot(owner, name, described)
            return _stored(owner, name)
        if (isinstance(found, FunctionType) or not hasattr(type(found), "__get__")) and not is_library(kind.__module__):
            self.slot(kind, name, described)
        return found

    def contents(self, container: Any) -> None:
        """Guard the items of a container or a NumPy array, but not what those hold."""
        key, described = id(container), f"a {type(container).__name__}"
        if isinstance(container, np.ndarray):
            before = container.copy()

            def restore(_: bytes) -> None:
                container[...] = before

            if self._add(key, described, container.tobytes, restore):
                self._arrays.append(self._guards[key])
        elif self._add(key, described, functools.partial(items_in, container), functools.partial(refill, container)):
            self._follow(container)

    def _follow(self, container: Any) -> None:
        base = _base(container)
        methods = (base.keys, base.values) if isinstance(container, dict) else (base.__iter__,)
        self._readers += [*(functools.partial(method, container) for method in methods), (MISSING,).__iter__]

    def fields(self, owner: Any) -> list[Any]:
        """Guard all the attributes of an object, but not what those hold. Return them."""
        fields, ignored = vars(owner), getattr(owner, "_unwatched", ()) if isinstance(owner, Watched) else ()

        def read() -> tuple[Any, ...]:
            return tuple([item for item in fields.items() if item[0] not in ignored])

        def restore(items: tuple[Any, ...]) -> None:
            refill(fields, [*items, *(item for item in fields.items() if item[0] in ignored)])

        if self._add((id(owner), None), f"an attribute of {type(owner).__name__}", read, restore):
            self._follow(fields)
        return [value for _, value in read()]

    def signature(self, tensor: Any) -> None:
        """Guard the shape and dtype of a Tensor."""
        if self._add(id(tensor), "the shape or dtype of a tensor", lambda: signature(tensor._value)[:2], id):
            self._tensors.append(tensor)
            self._signatures.append(self._guards[id(tensor)])

    def enter(self, value: Any) -> None:
        """Note that a value comes from outside the trace, and guard all that Python can read of it unseen."""
        pending = [value]
        while pending:
            value = pending.pop()
            if value is None or isinstance(value, _VALUES) or id(value) in self.outer or id(value) in self.made:
                continue
            if is_iterator(value):
                raise Unstageable(f"it uses a {type(value).__name__} from outside, an iterator that each call advances")
            self.outer[id(value)] = value
            if isinstance(value, (np.ndarray, *CONTAINERS)):
                self.contents(value)
            if isinstance(value, (tuple, *CONTAINERS)):
                pending += dict.values(value) if isinstance(value, dict) else value
            elif isinstance(value, Watched):
                pending += [held for held in self.fields(value) if isinstance(held, Watched)]
                pending += [vars(value).get(name) for name in value._watched_containers]
            elif isinstance(value, functools.partial):
                pending += [value.args, tuple(value.keywords.values())]
            elif _has_protocols(value.__class__) and isinstance(getattr(value, "__dict__", None), dict):
                pending += self.fields(value)

    def changes(self) -> list[tuple[_Guard, Any]]:
        """Return each guard that fails, with the value that it finds."""
        objects = [
            *itertools.chain.from_iterable(map(operator.call, self._readers)),
            *map(operator.call, self._getters),
        ]
        avals = None
        with contextlib.suppress(AttributeError):  # a box has none, nor has an array on the host
            avals = [*map(_aval, self._tensors)]
        suspects: Iterable[_Guard] = self._guards.values()
        seen = self._seen
        if seen and len(objects) == len(seen[0]) and all(map(operator.is_, objects, seen[0])):
            suspects = self._arrays if avals is not None and avals == seen[1] else self._arrays + self._signatures
        failed = [(guard, now) for guard in suspects if not same(now := guard.read(), guard.value)]
        if not failed:
            self._seen = objects, avals
        return failed

    def change(self) -> str | None:
        """Describe something that has changed, if anything has."""
        return next((guard.described for guard, _ in self.changes()), None)

    def touch(self, *values: Any) -> None:
        """Note that the trace may be about to change these objects."""
        for value in values:
            self._touched |= {id(value), id(getattr(value, "__dict__", value))}
            if isinstance(value, Watched):
                self.touch(*(vars(value).get(name) for name in value._watched_containers))
            elif isinstance(value, np.ndarray):
                arrays = (x for x in self.outer.values() if isinstance(x, np.ndarray))
                self._touched |= {id(x) for x in arrays if np.may_share_memory(x, value)}

    def restore(self, everything: bool = False) -> None:
        """Put back what has changed in the objects that were touched. Any other change is another thread's."""
        for guard, _ in reversed(self.changes()):
            if everything or guard.holder in self._touched:
                guard.restore(guard.value)

    def close(self) -> None:
        """Let go of what only the trace needed."""
        self.made, self.outer = {}, {}
