"""Compiled calls: the cache of programs, what makes one stale, and the eager fallback."""

from __future__ import annotations

import contextlib
import copy
import functools
import inspect
from collections import OrderedDict
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any, ClassVar, NamedTuple

import jax
import numpy as np

from msjax.base.boxes import signature
from msjax.base.errors import SideEffect, Unstageable, warn_once
from msjax.base.jax_internals import Tracer
from msjax.base.versions import is_set
from msjax.base.wide_types import callers_x64, is_wide, wide
from msjax.core.guards import CONTAINERS, MISSING, Guards
from msjax.core.state import current, transaction
from msjax.core.tensor import Tensor
from msjax.runtime import precision
from msjax.runtime.memory import no_collections
from msjax.runtime.process_groups import is_launched
from msjax.transforms.executable import Executable, RunEagerly
from msjax.transforms.graphs import call_as_graph, new_compilation, run_eagerly, stage_graph
from msjax.transforms.mutable import MutableFloat, MutableInt, number_tensor
from msjax.transforms.notice import compiling
from msjax.transforms.program import stand_in, traceable
from msjax.transforms.structure import Static, Structure, flatten, has_changed, map_tensors, opened, statics, unflatten

MOST_PROGRAMS = 64  # kept for one function; the least recently used goes first
_WARN_AT = 12  # compilations of one function


def _is_argument(value: Any) -> bool:
    """Whether a value is an input of the program. A Parameter goes by identity instead, as do strings."""
    if isinstance(value, Tensor):
        return not (value._is_state or value.const_arg or value._gradient_hooks or value._value.dtype.kind in "US")
    return isinstance(value, (MutableInt, MutableFloat, jax.Array))


def _as_argument(leaf: Any) -> Tensor:
    return leaf if isinstance(leaf, Tensor) else Tensor(leaf) if isinstance(leaf, jax.Array) else number_tensor(leaf)


@functools.cache
def _all_tensors(count: int) -> Structure:
    return flatten(((None,) * count, ()), lambda value: value is None)[1]


@functools.cache
def _is_tracer(kind: type) -> bool:
    return issubclass(kind, Tracer)


class _Entry(NamedTuple):
    """An executable, or the decision to run eagerly, with all that was assumed in making it."""

    executable: Executable | None
    guards: Guards
    outer: Sequence[Any] = ()  # objects from outside that the result may hold
    made: Collection[int] = ()  # the ids of other objects in the result, such as sets, which each call must make anew


class _Call(NamedTuple):
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    key: tuple[Any, ...]
    arguments: list[Tensor]  # the inputs of the program
    containers: list[Any]  # the mutable ones among the arguments


def _described_call(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Call:
    containers: list[Any] = []
    if not kwargs and all(type(arg) is Tensor and _is_argument(arg) for arg in args):
        arguments, structure = list(args), _all_tensors(len(args))  # the usual call needs no walk
    else:
        leaves, structure = flatten((args, tuple(kwargs.items())), _is_argument, containers)
        arguments = [_as_argument(leaf) for leaf in leaves]
    values = [tensor._value for tensor in arguments]
    differentiated = current.tape is not None or any(map(_is_tracer, map(type, values)))
    settings = current.precision, is_wide(), callers_x64(), precision.switches, current.portable
    key = structure, tuple(map(signature, values)), differentiated, *settings
    return _Call(function, args, kwargs, key, arguments, containers)


class Programs:
    """The programs compiled from one function."""

    in_job: ClassVar[type[Programs]]  # the subclass for a process that is one of several, which `sharded` gives
    _executable: type[Executable] = Executable

    def __init__(self, owner: Any, method: Any = None) -> None:
        self._described = getattr(owner, "construct", owner) if method is None else method.__get__(owner)
        self.name: str = getattr(method or owner, "__name__", type(owner).__name__)
        self.compilations = 0
        self._entries: OrderedDict[Hashable, list[_Entry]] = OrderedDict()
        self._unsettled: Hashable = None  # the key of the last call, if that changed what its own trace had assumed

    def call(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Run `function` compiled. Inside a graph it becomes part of that."""
        if current.graph is not None:
            return traceable(function)(*args, **kwargs)
        call = _described_call(function, args, kwargs)
        entry, changed = self._find(call.key)
        if entry is not None:
            return self._run(entry, call)
        self._count(call.key, changed)
        with no_collections(), compiling(self.name):
            entry, problem = self._compile(call)
            if problem is None:
                self._remember(call.key, entry)
                return self._run(entry, call)
        return transaction().run(self._fall_back, entry, problem, call)

    @staticmethod
    def _run(entry: _Entry, call: _Call) -> Any:
        if entry.executable is not None:
            try:
                outputs = entry.executable.run(call.arguments)
            except RunEagerly:
                pass  # and so Python raises the user's own exception, with real values in its message
            else:
                met = [*call.containers, *call.arguments, *entry.outer]
                result, changes = unflatten(entry.executable.structure, outputs, met)
                for container, layout, children in changes:
                    layout.value.fill(container, children)
                if not entry.made:
                    return result
                kept = {id(value): value for value in entry.outer}
                return map_tensors(lambda x: copy.deepcopy(x, kept), result, lambda x: id(x) in entry.made)
        return run_eagerly(call.function, call.args, call.kwargs)

    def prepare(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        """Trace `function` for these arguments, without running it."""
        call = _described_call(function, args, kwargs)
        if self._find(call.key)[0] is None:
            entry, problem = self._compile(call)
            if problem is None:
                self._remember(call.key, entry)
            elif problem.__cause__ is not None:
                raise problem.__cause__
            elif not isinstance(problem, SideEffect):
                self._report(problem)

    def _find(self, key: Hashable) -> tuple[_Entry | None, str | None]:
        changed = None
        for entry in self._entries.get(key, ()):
            if (changed := entry.guards.change()) is None:
                if len(self._entries) > 1:
                    self._entries.move_to_end(key)
                return entry, None
        return None, changed

    def _remember(self, key: Hashable, entry: _Entry) -> None:
        self._unsettled = None
        if entry.executable is not None and entry.executable.single_use:
            return
        self._entries.setdefault(key, []).insert(0, entry)
        self._entries.move_to_end(key)
        if sum(map(len, self._entries.values())) > MOST_PROGRAMS:
            oldest = next(iter(self._entries))
            self._entries[oldest].pop()
            if not self._entries[oldest]:
                del self._entries[oldest]

    def _count(self, key: tuple[Any, ...], changed: str | None) -> None:
        self.compilations += 1
        if self.compilations == _WARN_AT and self._entries:
            cause = changed or _changed_argument(self._described, next(reversed(self._entries)), key)
            warn_once(
                f"'{self.name}' has been compiled {_WARN_AT} times, because {cause} keeps changing. Keep shapes "
                "fixed, and pass a number that changes as a Tensor or through mindspore.mutable.",
                key=(id(self), "recompiles"),
            )

    @wide
    def _compile(self, call: _Call) -> tuple[_Entry, Unstageable | None]:
        compilation, stand_ins = new_compilation(), [stand_in(tensor._value) for tensor in call.arguments]
        guards, (structure, _, differentiated, *_) = compilation.guards, call.key
        met: list[Any] = []
        outer: list[Any] = []
        made: set[int] = set()

        def body() -> Any:
            args, named = unflatten(structure, stand_ins, met)
            copies = [(container, opened(container)) for container in met]
            guards.made.update({id(value): value for value in (*met, *stand_ins)})
            guards.enter(tuple(statics(flatten((args, named), _is_argument)[1])))
            result = call_as_graph(call.function, args, dict(named))
            now = [(container, opened(container)) for container, before in copies if has_changed(container, before)]
            others = statics(flatten(result)[1])
            fresh = (x for x in others if id(x) in guards.made or isinstance(x, CONTAINERS))
            made.update(id(value) for value in fresh if id(value) not in guards.outer)
            outer.extend(
                value for value in guards.outer.values() if made or isinstance(value, np.ndarray) or opened(value)
            )
            met.extend([*stand_ins, *outer])
            return result, tuple((container, Static(found[0]), tuple(found[1])) for container, found in now if found)

        inputs = {tensor: tensor._value for tensor in stand_ins}
        try:
            program = stage_graph(body, inputs, compilation, differentiated=differentiated, met=met)
        except Unstageable as problem:
            return _Entry(None, guards), problem
        return _Entry(self._executable(program, stand_ins, compilation, self.name), guards, outer, made), None

    def _fall_back(self, entry: _Entry, problem: Unstageable, call: _Call) -> Any:
        """Run eagerly. A call that changes what it reads may be filling a cache, so it gets a second trace."""
        may_settle = self._unsettled != call.key
        reports_first = problem.__cause__ is None and not (may_settle and isinstance(problem, SideEffect))
        if reports_first:
            self._report(problem)
        result = run_eagerly(call.function, call.args, call.kwargs)
        changed = entry.guards.change() is not None
        if changed and may_settle:
            self._unsettled = call.key
            return result
        if not reports_first:
            self._report(problem)
        self._remember(call.key, _Entry(None, Guards()) if changed else entry)
        return result

    def _report(self, problem: Unstageable) -> None:
        place = problem.place
        message = f"'{self.name}' cannot be compiled: at {place[0]}, line {place[1]}, {problem.reason}."
        if is_set("MSJAX_STRICT_GRAPH"):
            raise RuntimeError(f"{message} Unset MSJAX_STRICT_GRAPH to let it run eagerly.")
        warn_once(f"{message} It runs eagerly instead, with the same result.", key=place, place=place)


def _changed_argument(function: Callable[..., Any], before: Any, after: Any) -> str:
    def described(key: tuple[Any, ...]) -> dict[Any, Any]:
        args, named = unflatten(key[0], map(repr, key[1]), [])
        return {name: flatten(value)[1] for name, value in (*enumerate(args), *named)}

    old, new = described(before), described(after)
    name = next((name for name in new if old.get(name, MISSING) != new[name]), None)
    if isinstance(name, int):
        with contextlib.suppress(TypeError, ValueError, IndexError):
            parameter = list(inspect.signature(function).parameters.values())[name]
            name = name if parameter.kind is parameter.VAR_POSITIONAL else parameter.name
    return "the set of arguments" if name is None else f"the argument {name!r}"


class _Caches(dict[Hashable, Programs]):
    """The caches of one object, kept on the object so that they go when it does. A copy of it starts afresh."""

    owner_id = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()


def programs_of(owner: Any, method: Any = None, transforms: Hashable = None) -> Programs:
    """Return the cache for a function, Cell or method under `transforms`, so that a new `grad(net)` finds it."""
    try:
        if (caches := owner.__dict__["_programs"]).owner_id == id(owner):
            return caches[method, transforms]
    except (AttributeError, KeyError):
        pass
    kind = Programs.in_job if is_launched() else Programs
    if isinstance(owner, type) or (fields := getattr(owner, "__dict__", None)) is None:
        return kind(owner, method)
    tag, caches = (method, transforms), fields.get("_programs")
    if caches is None or caches.owner_id != id(owner):
        caches = fields["_programs"] = _Caches()
        caches.owner_id = id(owner)
    if tag not in caches:
        if len(caches) >= MOST_PROGRAMS:
            del caches[next(iter(caches))]
        caches[tag] = kind(owner, method)
    return caches[tag]


class Transformed:
    """A function made from another by a transform. Equal transforms of one function share their programs."""

    def __init__(self, function: Callable[..., Any], *settings: Any) -> None:
        if not callable(function):
            raise TypeError(f"A transform needs a function or a Cell, but got {function!r:.80}.")
        self.function, self._settings = function, settings
        self.__name__ = getattr(function, "__name__", type(function).__name__)
        self._cache: Programs | None = None

    def _origin(self) -> tuple[Any, Any, Any]:
        function: Any = self.function
        if isinstance(function, Transformed):
            owner, method, inner = function._origin()
        elif inspect.ismethod(function):
            owner, method, inner = function.__self__, function.__func__, None
        else:
            owner, method, inner = function, None, None
        return owner, method, (type(self), flatten(self._settings, lambda _: False)[1], inner)

    @property
    def programs(self) -> Programs:
        if self._cache is None:
            self._cache = programs_of(*self._origin())
        return self._cache

    def _compiled(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if current.graph is not None:
            return traceable(function)(*args, **kwargs)
        return self.programs.call(function, args, kwargs)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_cache": None}
