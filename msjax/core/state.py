"""Reading and writing what Tensors hold: the one mechanism under every transform.

Eagerly, a read is the Tensor's array and a write rebinds it. While a function is traced there is a `Scope`.
A Tensor from outside it is then never touched: its first read gives a placeholder, which becomes an input
of the traced program, and its writes go to the scope, and become outputs. So no weight is baked into a
program, and a trace that fails leaves nothing behind.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

import jax
import numpy as np

from msjax.base.boxes import Number, Shadowed, Value, carrier, is_traced, signature, unbox, with_tangent
from msjax.base.errors import Unstageable, culprit
from msjax.base.host_arrays import Shared
from msjax.base.jax_internals import empty_like, eval_context, set_current_trace
from msjax.base.wide_types import widest_int
from msjax.core.choices import SHARED_WRITE, Choices
from msjax.core.guards import Guards
from msjax.runtime import devices

if TYPE_CHECKING:
    from msjax.core.tape import Tape
    from msjax.core.tensor import Tensor

_R = TypeVar("_R")

LEAKED = (
    "this Tensor was computed inside a compiled function and kept somewhere outside it, where it has no value. "
    "Return it from the function, or write it into a Parameter."
)
FOREIGN_WRITE = (
    "A Parameter or the random state is written inside one of JAX's own transforms, which cannot carry the write "
    "out. Use mindspore's jit, grad or vmap instead."
)


class _Current(threading.local):
    scope: Scope | None = None
    tape: Tape | None = None
    undo: dict[Tensor, Value] | None = None  # the values that eager writes replaced, inside `transaction`
    precision: Any = None  # the dtype in which operators take Parameters, inside a Cell that had `to_float`
    # Set while a graph is traced, or runs eagerly instead. It gives the form of a user's function to call there.
    graph: Callable[[Any], Any] | None = None
    portable = False  # the trace is for a file, so it may hold no kernel of one vendor
    pending: tuple[tuple[Any, Callable[[Any], None]], ...] = ()  # arrays still being computed, each with its check


current = _Current()

# Held while state is read or replaced, and so while a compiled call may have given away the memory of its arrays.
lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)


class setting:
    """Changes fields of `current` for one call, or for a `with` block. Only `run` is proof against Ctrl-C."""

    def __init__(self, **values: Any) -> None:
        self._values, self._before = values, {name: getattr(current, name) for name in values}

    def run(self, function: Callable[..., _R], /, *args: Any, **kwargs: Any) -> _R:
        fields = vars(current)
        try:
            fields.update(self._values)
            return function(*args, **kwargs)
        finally:
            fields.update(self._before)

    def __enter__(self) -> None:
        vars(current).update(self._values)

    def __exit__(self, *exception: object) -> None:
        vars(current).update(self._before)


@dataclass(eq=False)
class _Recipe:
    """How a traced value follows from values that were known when tracing began."""

    value: Value  # held so that its id stays unique
    function: Callable[..., Any]
    inputs: Sequence[Any]


@dataclass(eq=False)
class Compilation:
    """What all the scopes of one compiled call share."""

    failed: Tensor  # state that turns true when the call must be repeated eagerly, as after a `raise`
    refused: Tensor  # state that records an error which is raised after the call
    prints: Tensor  # state that passes through every print, and is false while work is being repeated
    guards: Guards = field(default_factory=Guards)
    choices: Choices = field(default_factory=Choices)
    assumed: list[Tensor] = field(default_factory=list)  # each tensor whose value was used in Python, in any scope
    dropped: dict[str, str] = field(default_factory=dict)  # why a variable has no value after a branch or loop
    stop: Unstageable | None = None  # why the trace was told to stop, even if a bare `except` then let it go on
    stages_control: bool = False  # a branch or loop has been staged
    catching: int = 0  # `try` blocks that the code is in
    optional_scans: int = 0  # loops being staged that could be unrolled instead
    in_backward: bool = False  # the user's backward function is being traced
    calls_back: bool = False  # the program runs Python, which may raise
    recipes: dict[int, _Recipe] = field(default_factory=dict)
    _known: dict[int, Any] = field(default_factory=dict)

    def flags(self, prints: bool = True) -> dict[Tensor, Any]:
        """Return the values with which the program's own state begins."""
        return {self.failed: np.False_, self.refused: np.zeros(2, widest_int()), self.prints: np.bool_(prints)}

    def is_constant(self, value: Any) -> bool:
        return id(value) in self.recipes or not is_traced(value)

    def derive(self, value: Value, function: Callable[..., Any], inputs: Sequence[Any]) -> None:
        self.recipes[id(value)] = _Recipe(value, function, inputs)

    def fold(self, value: Any) -> Any:
        """Compute a constant now. That is done on demand, so that no large constant is baked into a program."""
        pending = [value]
        with eval_context():
            while pending:
                recipe = self.recipes.get(id(pending[-1]))
                if recipe is None or id(recipe.value) in self._known:
                    pending.pop()
                elif needed := [x for x in recipe.inputs if id(x) in self.recipes and id(x) not in self._known]:
                    pending += needed
                else:
                    inputs = [self._known.get(id(x), x) for x in recipe.inputs]
                    self._known[id(recipe.value)] = recipe.function(*inputs)
        return self._known.get(id(value), value)


class Scope:
    """One function being traced: which Tensors from outside it has read, and which it has written."""

    def __init__(self, outer_trace: Any, compilation: Compilation, differentiated: bool, conditional: bool) -> None:
        self.parent = current.scope
        self.compilation = compilation
        # Whether a derivative may be taken through this code, and whether it runs only for some values.
        self.differentiated: bool = differentiated or (self.parent is not None and self.parent.differentiated)
        self.conditional: bool = conditional or (self.parent is not None and self.parent.conditional)
        self.reads: dict[Tensor, Value] = {}
        self.writes: dict[Tensor, Value] = {}
        self.taps: Mapping[Tensor, Callable[..., Tensor]] = {}  # for each weight differentiated here, its lookups
        self._outer_trace = outer_trace

    def declare(self, tensor: Tensor, like: Any) -> Value:
        """Make `tensor` an input with the shapes and dtypes of `like`.

        The placeholder belongs to a trace just outside this one, so JAX hands it back as a closed-over constant.
        """
        with set_current_trace(self._outer_trace):
            self.reads[tensor] = jax.tree.map(empty_like, like)
        return self.reads[tensor]

    def read(self, tensor: Tensor) -> Value:
        if tensor in self.compilation.choices.stale:
            raise Unstageable(SHARED_WRITE)
        if tensor._scope is self:
            return tensor._value
        for seen in (self.writes, self.reads):
            if tensor in seen:
                return seen[tensor]
        if self.parent is None and tensor._scope is not None and is_traced(tensor._value):
            raise Unstageable("a tensor computed in one branch or loop is kept in an object outside it")
        source = tensor._value if self.parent is None else self.parent.read(tensor)
        if self.parent is None:
            self.compilation.guards.signature(tensor)
        value = self.declare(tensor, source)
        if not tensor._is_state and self.compilation.is_constant(source):
            self.compilation.derive(value, self._folding(tensor), [source])
        return value

    def _folding(self, tensor: Tensor) -> Callable[[Value], Value]:
        def assume_unchanged(source: Value) -> Value:
            self.compilation.assumed.append(tensor)
            if self.parent is None:
                source = on_device(tensor)
                self.compilation.guards.entry(vars(tensor), "_value", "a tensor whose value is used in Python")
                if type(tensor._value) is Shared:
                    self.compilation.guards.contents(tensor._value)
            return source

        return assume_unchanged

    def write(self, tensor: Tensor, value: Value) -> None:
        self.compilation.choices.write(tensor)
        if tensor._scope is self:
            tensor._value = value
            return
        old = self.read(tensor)
        if (old.shape, old.dtype) != (value.shape, value.dtype):
            raise Unstageable("it changes the shape or dtype of a tensor in place")
        self.writes[tensor] = value


def watch(owner: object, attribute: str | None = None) -> None:
    """Make the program being traced, if any, valid only while an object, or one attribute of it, stays as it is."""
    if (scope := current.scope) is None or id(owner) in (guards := scope.compilation.guards).made:
        return
    if attribute is None:
        guards.enter(owner)
    elif hasattr(owner, "__dict__"):
        guards.entry(vars(owner), attribute, f"an attribute of {type(owner).__name__}")
    else:
        guards.slot(owner, attribute, f"an attribute of {type(owner).__name__}")


def touch(*values: Any) -> None:
    """Say that objects are about to change, so that a trace which fails can put them back."""
    if (scope := current.scope) is not None:
        scope.compilation.guards.touch(*values)


def read(tensor: Tensor) -> Any:
    """Return what `tensor` holds here and now. The caller may keep it."""
    if tensor._view is not None:
        return tensor._view.read(tensor)
    if (scope := current.scope) is not None:
        return scope.read(tensor)
    if not tensor._is_state:
        return value if type(value := tensor._value) is not Shared else np.array(value)
    with lock:
        return value if type(value := tensor._value) is not Shared else np.array(value)


def on_device(tensor: Tensor) -> Any:
    """Return the array of a tensor that a program reads at every call. One on the host is moved for good."""
    with lock:
        if type(tensor._value) is np.ndarray:
            tensor._value = devices.put(tensor._value)
        return devices.put(np.array(value)) if type(value := tensor._value) is Shared else value


def write(tensor: Tensor, source: Tensor, follows: bool = False) -> None:
    """Put the value of `source` into `tensor`, in place.

    Gradients follow the new value, except in a Parameter. As in MindSpore, that is a leaf: every read of it,
    before or after a write, counts towards its own gradient, unless the write `follows` its source.
    """
    if tensor._view is not None:
        tensor._view.write(tensor, source)
        return
    value, scope = read(source), current.scope
    if type(value) is Number:
        value = unbox(value)
    if tensor._is_state and not follows:
        value = _as_leaf(unbox(value), read(tensor), scope)
    elif scope is None:
        tensor._slot = source._slot
    if scope is not None:
        scope.write(tensor, value)
        return
    if tensor._is_state and is_traced(value) and not is_traced(tensor._value):
        raise RuntimeError(FOREIGN_WRITE)
    if current.undo is not None:
        current.undo.setdefault(tensor, read(tensor))
    rebind(tensor, value)


def rebind(tensor: Tensor, value: Any) -> None:
    """Give a Tensor that already exists another array, outside any trace."""
    with lock:
        if (old := tensor._value) is value:
            return
        if type(old) is Shared and signature(old) == signature(value) and not is_traced(value):
            old[...] = value
        elif (
            tensor._is_state and type(value) is np.ndarray
        ):  # in order, as when it is loaded, since sums depend on that
            tensor._owned, tensor._value = False, np.asarray(value, order="C")
        else:
            tensor._owned, tensor._value = False, value


def _as_leaf(value: Any, old: Value, scope: Scope | None) -> Value:
    source = carrier(old)
    if source is None or (old.shape, old.dtype) != (value.shape, value.dtype):
        return value
    traced = scope is not None and scope.differentiated
    if source is old:
        return with_tangent(value, source) if traced else value
    shadow = value.astype(source.dtype)
    return Shadowed(value, with_tangent(shadow, source) if traced else shadow)


class transaction(setting):
    """Undoes the eager writes of a call or a block, if it raises."""

    def __init__(self) -> None:
        self.replaced: dict[Tensor, Value] = {}
        super().__init__(undo=self.replaced)

    def run(self, function: Callable[..., _R], /, *args: Any, **kwargs: Any) -> _R:
        failed = True
        try:
            result, failed = super().run(function, *args, **kwargs), False
            return result
        finally:
            self._finish(failed)

    def __exit__(self, *exception: object) -> None:
        super().__exit__()
        self._finish(exception[0] is not None)

    def _finish(self, failed: bool) -> None:
        if failed:
            for tensor, value in self.replaced.items():
                rebind(tensor, value)
        elif (outer := current.undo) is not None:
            outer.update(self.replaced | outer)


def raise_pending(waits: bool = True) -> None:
    """Raise any error that this thread's compiled calls have recorded. Unless it `waits`, only of those that ended."""
    while current.pending and (waits or current.pending[0][0].is_ready()):
        (array, check), current.pending = current.pending[0], current.pending[1:]
        check(array)


def is_known(tensor: Tensor) -> bool:
    """Whether `tensor` has a value now, rather than only when a compiled program runs."""
    scope, value = current.scope, read(tensor)
    return not is_traced(value) if scope is None else scope.compilation.is_constant(value)


def _asker(purpose: str) -> str:
    """Name the operator that wants a value, where the user did not ask for it directly."""
    name = culprit()
    direct = name in (None, "concrete", "asnumpy", "tolist", "item", "getitem", "setitem")
    return purpose if direct else f"'{name}', for the shape of its result or for a setting,"


def concrete(tensor: Tensor, purpose: str) -> Any:
    """Return the array in `tensor` for use in Python, which `purpose` describes."""
    scope, value = current.scope, read(tensor)
    if scope is not None:
        if not scope.compilation.is_constant(value):
            scope.compilation.stop = Unstageable(f"{_asker(purpose)} needs the value of a tensor")
            raise scope.compilation.stop
        value = scope.compilation.fold(value)
    elif tensor._scope is not None and is_traced(value):
        raise RuntimeError(f"Cannot run {purpose}: {LEAKED}")
    elif current.pending:
        raise_pending()
    if type(value) is not Number:
        return unbox(value)
    with eval_context():  # opening that box casts, which a trace would otherwise take up
        return unbox(value)
