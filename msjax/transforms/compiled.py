"""Compiled calls: the cache of programs, what makes one stale, and the eager fallback."""

from __future__ import annotations

import contextlib
import dis
import functools
import gc
import inspect
import traceback
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from msjax.base.boxes import signature
from msjax.base.errors import NeedsRewrite, Unstageable, is_library, warn_once
from msjax.base.jax_internals import Tracer
from msjax.base.versions import is_set
from msjax.base.wide_types import wide
from msjax.core import state
from msjax.core.state import Compilation, current, setting, transaction, watch
from msjax.core.tensor import Tensor
from msjax.transforms.control.statements import callee
from msjax.transforms.executable import Executable, ReachedRaise
from msjax.transforms.mutable import MutableFloat, MutableInt, number_tensor
from msjax.transforms.program import Program, stage, stand_in, traceable
from msjax.transforms.structure import Structure, flatten, statics, unflatten

MOST_PROGRAMS = 64  # kept for one function; the least recently used goes first
_WARN_AT = 12  # compilations of one function
_UNBOUND = object()


def _is_argument(value: Any) -> bool:
    """Whether a value is an input of the program. A Parameter goes by identity instead, as do strings."""
    if isinstance(value, Tensor):
        return not (value._is_state or value.const_arg or value._gradient_hooks or type(value._value) is np.ndarray)
    return isinstance(value, (MutableInt, MutableFloat, jax.Array))


def _as_argument(leaf: Any) -> Tensor:
    return leaf if isinstance(leaf, Tensor) else Tensor(leaf) if isinstance(leaf, jax.Array) else number_tensor(leaf)


@functools.cache
def _all_tensors(count: int) -> Structure:
    return flatten(((None,) * count, {}), lambda value: value is None)[1]


@functools.cache
def _is_tracer(kind: type) -> bool:
    return issubclass(kind, Tracer)


def _free_variables(function: Any) -> Iterator[tuple[str, Callable[[], Any]]]:
    """Yield a reader for each variable that a plain function takes from its closure or its module."""
    if not inspect.isfunction(function):
        return

    def contents(cell: Any) -> Any:
        with contextlib.suppress(ValueError):
            return cell.cell_contents
        return _UNBOUND

    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        yield name, lambda cell=cell: contents(cell)  # type: ignore[misc]
    for name in {step.argval for step in dis.get_instructions(function) if step.opname == "LOAD_GLOBAL"}:
        if name in function.__globals__ and not inspect.ismodule(function.__globals__[name]):
            yield name, lambda name=name: function.__globals__.get(name, _UNBOUND)  # type: ignore[misc]


class _Entry:
    """An executable, or the decision to run eagerly, with all that was assumed in making it."""

    def __init__(self, executable: Executable | None, compilation: Compilation, owner: Any) -> None:
        self.executable = executable
        self._watched = [(item, name, value) for (_, name), (item, value) in compilation.watched.items()]
        self._outlines = [(tensor, signature(tensor._value)) for tensor in executable.state] if executable else []
        self._folded = list(compilation.folded.items())
        self._free = [(name, reader, reader()) for name, reader in _free_variables(owner)]
        self._epoch = -1

    def staleness(self) -> str | None:
        """Return what has changed since the trace, if anything has."""
        for name, reader, value in self._free:
            if reader() is not value:
                return f"the variable '{name}'"
        for tensor, value in self._folded:
            if tensor._value is not value:
                return "a tensor whose value is used in Python"
        if self._epoch != state.epoch or current.tape is not None:
            for item, name, value in self._watched:
                if getattr(item, name) != value:
                    return f"an attribute of {type(item).__name__}"
            if any(signature(tensor._value) != seen for tensor, seen in self._outlines):
                return "the shape or dtype of a Parameter"
            self._epoch = state.epoch if current.tape is None else -1
        return None


class Programs:
    """The programs compiled from one function."""

    def __init__(self, owner: Any, method: Any = None) -> None:
        self._owner = owner
        self._described = getattr(owner, "construct", owner) if method is None else method.__get__(owner)
        self.name: str = getattr(method or owner, "__name__", type(owner).__name__)
        self.compilations = 0
        self._entries: OrderedDict[Hashable, list[_Entry]] = OrderedDict()

    def call(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Run `function` compiled. Inside a trace it becomes part of the enclosing program."""
        if current.scope is not None or current.interpreting:
            return traceable(function)(*args, **kwargs)
        key, arguments = self._key(args, kwargs)
        entry, changed = self._find(key)
        if entry is None:
            self._count(key, changed)
            with _no_collections():
                entry, problem = self._compile(function, key, arguments)
                if problem is None:
                    self._remember(key, entry)
                    return self._run(entry, arguments, function, args, kwargs)
            result = self._fall_back(problem, function, args, kwargs)
            self._remember(key, entry)
            return result
        return self._run(entry, arguments, function, args, kwargs)

    @staticmethod
    def _run(
        entry: _Entry,
        arguments: Sequence[Tensor],
        function: Callable[..., Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> Any:
        if entry.executable is not None:
            try:
                return entry.executable.run(arguments)
            except ReachedRaise:
                pass  # run eagerly, Python raises the user's own exception, with real values in its message
        with setting(interpreting=True), transaction():
            return function(*args, **kwargs)

    def prepare(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        """Trace `function` for these arguments, without running it."""
        key, arguments = self._key(args, kwargs)
        if self._find(key)[0] is None:
            entry, problem = self._compile(function, key, arguments)
            if isinstance(problem, Exception):
                raise problem
            if isinstance(problem, Unstageable):
                self._report(problem.reason, problem.place)
            self._remember(key, entry)

    @staticmethod
    def _key(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[tuple[Any, ...], list[Tensor]]:
        if not kwargs and all(type(arg) is Tensor and _is_argument(arg) for arg in args):
            arguments, structure = list(args), _all_tensors(len(args))  # the usual call needs no walk
        else:
            leaves, structure = flatten((args, kwargs), _is_argument)
            arguments = [_as_argument(leaf) for leaf in leaves]
        values = [tensor._value for tensor in arguments]
        foreign, signatures = any(map(_is_tracer, map(type, values))), tuple(map(signature, values))
        return (structure, signatures, foreign or current.tape is not None, current.precision), arguments

    def _find(self, key: Hashable) -> tuple[_Entry | None, str | None]:
        changed = None
        for entry in self._entries.get(key, ()):
            if (changed := entry.staleness()) is None:
                if len(self._entries) > 1:
                    self._entries.move_to_end(key)
                return entry, None
        return None, changed

    def _remember(self, key: Hashable, entry: _Entry) -> None:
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
    def _compile(
        self, function: Callable[..., Any], key: tuple[Any, ...], arguments: Sequence[Tensor]
    ) -> tuple[_Entry, BaseException | None]:
        structure, _, differentiated, _ = key
        stand_ins = [stand_in(tensor._value) for tensor in arguments]

        def body() -> Any:
            for value in statics(structure):
                if hasattr(type(value), "_revision"):
                    watch(value, "_revision")
            args, kwargs = unflatten(structure, stand_ins)
            return traceable(function)(*args, **kwargs)

        program, compilation = stage_whole(body, {tensor: tensor._value for tensor in stand_ins}, differentiated)
        if isinstance(program, BaseException):
            return _Entry(None, compilation, self._owner), program
        return _Entry(Executable(program, stand_ins, compilation, self.name), compilation, self._owner), None

    def _fall_back(
        self, problem: BaseException, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        with setting(interpreting=True), transaction():
            if isinstance(problem, Unstageable):
                self._report(problem.reason, problem.place)
                return function(*args, **kwargs)
            result = function(*args, **kwargs)
            self._report(*_explained(problem))
            return result

    def _report(self, reason: str, place: tuple[str, int]) -> None:
        message = f"'{self.name}' cannot be compiled: at {place[0]}, line {place[1]}, {reason}."
        if is_set("MSJAX_STRICT_GRAPH"):
            raise RuntimeError(f"{message} Unset MSJAX_STRICT_GRAPH to let it run eagerly.")
        warn_once(f"{message} It runs eagerly instead, with the same result.", key=place, place=place)


def stage_whole(
    body: Callable[[], Any], inputs: dict[Tensor, Any], differentiated: bool
) -> tuple[Program | BaseException, Compilation]:
    """Trace `body` as it stands, and if that meets control flow on tensors, its rewrite.

    In place of the program comes the reason why there is none, if running eagerly may still work.
    """
    problem: BaseException
    for rewrite in (None, callee):
        compilation = Compilation(_flag(), _flag(), rewrite)
        flags = {flag: flag._value for flag in (compilation.failed, compilation.echo)}
        try:
            program = stage(body, inputs | flags, compilation=compilation, differentiated=differentiated)
        except NeedsRewrite as error:
            problem = error
            continue
        except Unstageable as error:
            problem = error
        except Exception as error:
            if rewrite is None:
                raise
            problem = error  # it may come of staging alone, and the eager run will tell
            if isinstance(error, NameError):
                lost = (why for name, why in compilation.dropped.items() if f"'{name}'" in str(problem))
                error.args = (next(lost, f"{error}, after a branch or loop on a tensor"),)
        else:
            if compilation.interrupted and rewrite is None:
                continue
            return program, compilation
        break
    return problem, compilation


@contextlib.contextmanager
def _no_collections() -> Iterator[None]:
    """Tracing makes so many objects that the garbage collector would search the whole process, and in vain."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _flag() -> Tensor:
    tensor = stand_in(jax.ShapeDtypeStruct((), np.bool_))
    tensor._is_state = True
    return tensor


def _explained(error: BaseException) -> tuple[str, tuple[str, int]]:
    frames = list(traceback.walk_tb(error.__traceback__))
    theirs = [(frame, line) for frame, line in frames if not is_library(frame.f_globals.get("__name__") or "")]
    frame, line = (theirs or frames)[-1]
    reason = str(error).rstrip(".")
    if not isinstance(error, NameError):
        reason = f"staging it raised {type(error).__name__}: {reason}"
    return reason, (frame.f_code.co_filename, line)


def _changed_argument(function: Callable[..., Any], before: Any, after: Any) -> str:
    def described(key: tuple[Any, ...]) -> dict[Any, Any]:
        args, kwargs = unflatten(key[0], map(repr, key[1]))
        return {name: flatten(value)[1] for name, value in (dict(enumerate(args)) | kwargs).items()}

    old, new = described(before), described(after)
    name = next((name for name in new if old.get(name, _UNBOUND) != new[name]), None)
    if isinstance(name, int):
        with contextlib.suppress(TypeError, ValueError, IndexError):
            parameter = list(inspect.signature(function).parameters.values())[name]
            name = name if parameter.kind is parameter.VAR_POSITIONAL else parameter.name
    return "the set of arguments" if name is None else f"the argument {name!r}"


class _Shelf(dict[Hashable, Programs]):
    """The caches of one object, kept on the object so that they go when it does. A copy of it starts afresh."""

    owner_id = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return _Shelf, ()


def programs_of(owner: Any, method: Any = None, transforms: Hashable = None) -> Programs:
    """Return the cache for a function, Cell or method under `transforms`, so that a new `grad(net)` finds it."""
    try:
        if (shelf := owner.__dict__["_programs"]).owner_id == id(owner):
            return shelf[method, transforms]
    except (AttributeError, KeyError):
        pass
    if isinstance(owner, type) or (fields := getattr(owner, "__dict__", None)) is None:
        return Programs(owner, method)
    tag, shelf = (method, transforms), fields.get("_programs")
    if shelf is None or shelf.owner_id != id(owner):
        shelf = fields["_programs"] = _Shelf()
        shelf.owner_id = id(owner)
    if tag not in shelf:
        if len(shelf) >= MOST_PROGRAMS:
            del shelf[next(iter(shelf))]
        shelf[tag] = Programs(owner, method)
    return shelf[tag]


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
        if current.scope is not None:
            return traceable(function)(*args, **kwargs)
        return self.programs.call(function, args, kwargs)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_cache": None}
