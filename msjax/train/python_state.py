"""The Python state that a network's own code can reach, so that compiling it can be kept from changing what it does.

A compiled program runs its Python once. That is the same as running it at every step only while the code neither
changes nor depends on anything that changes outside Tensors. So this follows the names that the user's code mentions,
from each Cell's `construct` through attributes, globals and closures, and notes what each holds.
"""

from __future__ import annotations

import collections
import dis
import functools
import inspect
import io
import itertools
import logging
import operator
import random
import sys
import types
from collections.abc import Iterator, MutableMapping
from typing import Any, NamedTuple

import numpy as np

from msjax.core.errors import is_library
from msjax.core.tensor import Tensor
from msjax.nn.cell import Cell

_ABSENT = object()
_MOST_ITEMS = 100_000  # of variables and elements together; past it, comparing them would cost more than it saves
# Using one of these is an effect, or gives a new answer each time.
_CHANGING_OBJECTS = (
    io.IOBase, logging.Logger, random.Random, np.random.RandomState, np.random.Generator, Iterator, bytearray,
)  # fmt: skip
_CHANGING_MODULES = ("msjax.log", "mindspore.log", "numpy.random")
_CHANGING_NAMES = frozenset({"print", "open", "input", "setattr", "delattr", "globals", "vars", "exec", "eval"})
_STEADY_MODULES = frozenset({
    "abc", "builtins", "cmath", "collections", "contextlib", "copy", "dataclasses", "enum", "functools", "itertools",
    "math", "_functools", "_operator", "numbers", "operator", "re", "string", "types", "typing", "warnings",
})  # fmt: skip


class _Names(NamedTuple):
    """The names in a function's code: all of them, its globals, and the attributes that it assigns."""

    used: frozenset[str]
    globals: frozenset[str]
    assigned: frozenset[str]


_ENTRIES = _Names(frozenset({"construct", "bprop", "__call__", "__getattr__"}), frozenset(), frozenset())


@functools.lru_cache(1024)
def _names(code: types.CodeType) -> _Names:
    steps = [(step.opname, step.argval) for step in dis.get_instructions(code)]
    texts = {value for value in code.co_consts if isinstance(value, str) and value.isidentifier()}  # for `getattr`
    found = _Names(
        frozenset({*code.co_names, *texts}),
        frozenset(name for kind, name in steps if kind.endswith("_GLOBAL") or kind == "IMPORT_NAME"),
        frozenset(name for kind, name in steps if kind == "STORE_ATTR"),
    )
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            found = _Names(*map(operator.or_, found, _names(inner)))
    return found


def _is_users(module: str | None) -> bool:
    root = (module or "").partition(".")[0]
    return root == "__main__" or not (is_library(root) or root == "mindspore" or root in sys.stdlib_module_names)


def _is_changing(module: str | None) -> bool:
    root = (module or "").partition(".")[0]
    outside = root in sys.stdlib_module_names and root not in _STEADY_MODULES and root != "__main__"
    return outside or (module or "").startswith(_CHANGING_MODULES)


def _items(container: Any) -> list[Any]:
    return [*container, *container.values()] if isinstance(container, dict) else list(container)


def _contents(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return _ABSENT


class PythonState:
    """What the code of `network` can reach, as it is now."""

    def __init__(self, network: Cell) -> None:
        self.unrepeatable = False  # the code uses print, files, clocks, hooks or Python's or NumPy's random numbers
        self._variables: dict[tuple[int, str], tuple[Any, str, Any]] = {}
        self._closed: list[tuple[types.CellType, Any]] = []
        self._containers: dict[int, tuple[Any, list[Any]]] = {}
        self._arrays: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        self._seen: dict[tuple[int, int], Any] = {}
        self._size = 0
        self._pending: list[tuple[Any, _Names]] = [(network, _ENTRIES)]
        while self._pending and not self.unrepeatable:
            value, names = self._pending.pop()
            if (id(value), id(names)) not in self._seen:
                self._seen[id(value), id(names)] = value, names
                self._visit(value, names)
            self.unrepeatable |= self._size > _MOST_ITEMS
        self._seen.clear()

    def changed(self) -> bool:
        return not (
            all(space.get(name, _ABSENT) is value for space, name, value in self._variables.values())
            and all(_contents(cell) is value for cell, value in self._closed)
            and all(self._holds(container, items) for container, items in self._containers.values())
            and all(array.tobytes() == copy.tobytes() for array, copy in self._arrays.values())
        )

    @staticmethod
    def _holds(container: Any, items: list[Any]) -> bool:
        return all(itertools.starmap(operator.is_, itertools.zip_longest(_items(container), items, fillvalue=_ABSENT)))

    def restore(self) -> None:
        """Undo what a trace did, so that the eager run that follows does it for the first time."""
        for space, name, value in self._variables.values():
            if space.get(name, _ABSENT) is not value and isinstance(space, MutableMapping):
                space.pop(name) if value is _ABSENT else space.update({name: value})
        for cell, value in self._closed:
            if _contents(cell) is not value and value is not _ABSENT:
                cell.cell_contents = value
        for container, items in self._containers.values():
            if not self._holds(container, items):
                container.clear()
                if isinstance(container, dict):
                    for key, value in zip(items, items[len(items) // 2 :], strict=False):
                        container[key] = value
                else:
                    (container.update if isinstance(container, set) else container.extend)(items)
        for array, copy in self._arrays.values():
            if array.flags.writeable:
                array[...] = copy

    def _note(self, space: Any, name: str, names: _Names) -> None:
        value = space.get(name, _ABSENT)
        self._size += (id(space), name) not in self._variables
        self._variables[id(space), name] = space, name, value
        self._pending.append((value, names))

    def _visit(self, value: Any, names: _Names) -> None:
        if value is _ABSENT or value is None or isinstance(value, (int, float, str)):
            return
        if isinstance(value, Tensor):
            self.unrepeatable |= bool(value._gradient_hooks)
        elif isinstance(value, _CHANGING_OBJECTS):
            self.unrepeatable = True
        elif isinstance(value, np.ndarray):
            self._size += value.size // 64
            self._arrays[id(value)] = value, value.copy() if self._size <= _MOST_ITEMS else value
        elif isinstance(value, (tuple, frozenset, list, dict, set, collections.deque)):
            items = _items(value)
            self._size += len(items)
            if not isinstance(value, (tuple, frozenset)):
                self._containers[id(value)] = value, items
            self._pending += [(item, names) for item in items]
        elif isinstance(value, types.ModuleType):
            self._visit_module(value, names)
        elif isinstance(value, functools.partial):
            inner = _names(value.func.__code__) if inspect.isfunction(value.func) else names
            self._pending += [(part, inner) for part in (value.func, value.args, value.keywords)]
        elif inspect.isroutine(value) and not inspect.isfunction(value):
            self._visit_method(getattr(value, "__func__", value), getattr(value, "__self__", None), names)
        elif inspect.isfunction(value):
            self._visit_function(value)
        else:
            self._visit_object(value, names)

    def _visit_module(self, module: types.ModuleType, names: _Names) -> None:
        self.unrepeatable |= _is_changing(module.__name__)
        if _is_users(module.__name__):
            for name in (names.used & vars(module).keys()) | names.assigned:
                self._note(vars(module), name, names)
        elif module is np:
            self.unrepeatable |= not names.used.isdisjoint(("random", "save", "load"))
        elif module.__name__ in ("msjax", "mindspore"):
            self.unrepeatable |= "log" in names.used and not names.used.isdisjoint(("info", "warning", "error"))

    def _visit_method(self, function: Any, owner: Any, names: _Names) -> None:
        if inspect.isfunction(function):
            self._pending += [(function, names), (owner, _names(function.__code__))]
        else:
            self.unrepeatable |= _is_changing(getattr(function, "__module__", None))
            self._pending.append((owner, names))

    def _visit_function(self, function: types.FunctionType) -> None:
        module = function.__globals__.get("__name__")
        if not _is_users(module):
            self.unrepeatable |= _is_changing(module)
            self._pending.append((getattr(function, "__wrapped__", None), _names(function.__code__)))
            return
        names = _names(function.__code__)
        self.unrepeatable |= "__dict__" in names.used or not _CHANGING_NAMES.isdisjoint(names.globals)
        for name in names.globals:
            self._note(function.__globals__, name, names)
            if name not in function.__globals__:  # a module that the function imports for itself
                self._pending.append((sys.modules.get(name), names))
        for cell in function.__closure__ or ():
            self._closed.append((cell, _contents(cell)))
            self._pending.append((_contents(cell), names))
        self._pending.append((function.__defaults__, names))

    def _visit_object(self, value: Any, names: _Names) -> None:
        kind = value if isinstance(value, type) else type(value)
        self.unrepeatable |= _is_changing(kind.__module__) and kind.__module__ not in ("argparse", "pathlib")
        space = getattr(value, "__dict__", {})
        if isinstance(value, Cell):
            self.unrepeatable |= bool(value._hooks)
            # msjax's own code, which is not followed, may call any Cell or function held here.
            self._pending += [(item, _ENTRIES) for item in (*space.values(), *value._cells.values()) if callable(item)]
        elif not _is_users(kind.__module__):
            self._pending.append((space.get("__wrapped__"), names))
        for name in (names.used & space.keys()) | (names.assigned if space or _is_users(kind.__module__) else set()):
            self._note(space, name, names)
        for base in kind.__mro__:
            if _is_users(base.__module__):
                for name in (names.used | _ENTRIES.used) & vars(base).keys():
                    self._visit_member(value, base, name, names)

    def _visit_member(self, owner: Any, base: type, name: str, names: _Names) -> None:
        member = vars(base)[name]
        inner: Any = member.fget if isinstance(member, property) else getattr(member, "__func__", member)
        function = inspect.unwrap(inner)
        if inspect.isfunction(function):
            self._pending.append((member, names))
            self._visit_method(function, owner, names)
        else:
            self._note(vars(base), name, names)
