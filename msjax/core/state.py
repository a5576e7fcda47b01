"""Reading and writing what Tensors hold: the one mechanism under every transform.

Eagerly, a read is the Tensor's array and a write rebinds it. While a function is traced there is a `Scope`.
A Tensor from outside it is then never touched: its first read gives a placeholder, which becomes an input
of the traced program, and its writes go to the scope, and become outputs. So no weight is baked into a
program, and a trace that fails leaves nothing behind.
"""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import jax

from msjax.base.boxes import Number, Shadowed, Value, carrier, graft, is_traced, signature, unbox
from msjax.base.errors import Unstageable, culprit
from msjax.base.jax_internals import empty_like, eval_context, set_current_trace

if TYPE_CHECKING:
    from msjax.core.tape import Tape
    from msjax.core.tensor import Tensor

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
    interpreting = False  # a function that should be compiled is running eagerly instead
    idle = True  # none of the above is set. One look at this is quicker than five


current = _Current()

# Held while state is read or replaced, and so while a compiled call may have given away the memory of its arrays.
lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)

# Rises whenever something changes that a compiled program may have assumed. While it stands, no guard is checked.
epoch = 0


def invalidate() -> None:
    global epoch
    epoch += 1


@contextlib.contextmanager
def setting(**values: Any) -> Iterator[None]:
    """Change fields of `current` for the length of a block."""
    before = {name: getattr(current, name) for name in values}
    try:
        _change(values)
        yield
    finally:
        _change(before)


def _change(values: dict[str, Any]) -> None:
    vars(current).update(values, idle=False)
    if current.scope is None and current.tape is None and current.undo is None and current.precision is None:
        current.idle = not current.interpreting


@dataclass(eq=False)
class _Recipe:
    """How a traced value follows from values that were known when tracing began."""

    value: Value  # held so that its id stays unique
    function: Callable[..., Any]
    inputs: Sequence[Any]


@dataclass(eq=False)
class Compilation:
    """What all the scopes of one compiled call share."""

    failed: Tensor  # state that turns true when the program reaches a `raise`
    echo: Tensor  # state that passes through every print, and is false while work is being repeated
    rewrite: Callable[[Any], Any] | None = None  # set once control flow on tensors has been met
    watched: dict[tuple[int, str], tuple[object, Any]] = field(default_factory=dict)
    folded: dict[Tensor, Value] = field(default_factory=dict)
    assumed: list[Tensor] = field(default_factory=list)  # each tensor whose value was used in Python, in any scope
    dropped: dict[str, str] = field(default_factory=dict)  # why a variable has no value after a branch or loop
    interrupted: bool = False  # the trace was told to stop, even if a bare `except` then let it go on
    optional_scans: int = 0  # loops being staged that could be unrolled instead
    in_backward: bool = False  # the user's backward function is being traced
    calls_back: bool = False  # the program runs Python, which may raise
    recipes: dict[int, _Recipe] = field(default_factory=dict)
    _known: dict[int, Any] = field(default_factory=dict)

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
        self._outer_trace = outer_trace

    def declare(self, tensor: Tensor, like: Any) -> Value:
        """Make `tensor` an input with the shapes and dtypes of `like`.

        The placeholder belongs to a trace just outside this one, so JAX hands it back as a closed-over constant.
        """
        with set_current_trace(self._outer_trace):
            self.reads[tensor] = jax.tree.map(empty_like, like)
        return self.reads[tensor]

    def read(self, tensor: Tensor) -> Value:
        if tensor._scope is self:
            return tensor._value
        for seen in (self.writes, self.reads):
            if tensor in seen:
                return seen[tensor]
        if self.parent is None and tensor._scope is not None and is_traced(tensor._value):
            raise Unstageable("a tensor computed in one branch or loop is kept in an object outside it")
        source = tensor._value if self.parent is None else self.parent.read(tensor)
        value = self.declare(tensor, source)
        if not tensor._is_state and self.compilation.is_constant(source):
            self.compilation.derive(value, self._folding(tensor), [source])
        return value

    def _folding(self, tensor: Tensor) -> Callable[[Value], Value]:
        def assume_unchanged(source: Value) -> Value:
            self.compilation.assumed.append(tensor)
            if self.parent is None:
                self.compilation.folded[tensor] = source
            return source

        return assume_unchanged

    def write(self, tensor: Tensor, value: Value) -> None:
        if tensor._is_choice:
            raise Unstageable("it writes in place to a tensor that was picked by a branch or loop")
        if tensor._scope is self:
            tensor._value = value
            return
        old = self.read(tensor)
        if (old.shape, old.dtype) != (value.shape, value.dtype):
            raise Unstageable("it changes the shape or dtype of a tensor in place")
        self.writes[tensor] = value


def watch(owner: object, attribute: str) -> None:
    """Make the program being traced, if any, valid only while an attribute keeps its present value."""
    if (scope := current.scope) is not None:
        scope.compilation.watched.setdefault((id(owner), attribute), (owner, getattr(owner, attribute)))


def read(tensor: Tensor) -> Value:
    """Return what `tensor` holds here and now. The caller may keep it."""
    if tensor._view is not None:
        return tensor._view.read(tensor)
    if (scope := current.scope) is not None:
        return scope.read(tensor)
    if not tensor._is_state:
        return tensor._value
    with lock:
        tensor._owned = False
        return tensor._value


def write(tensor: Tensor, source: Tensor) -> None:
    """Put the value of `source` into `tensor`, in place.

    Gradients follow the new value, except in a Parameter. As in MindSpore, that is a leaf: every read of it,
    before or after a write, counts towards its own gradient.
    """
    if tensor._view is not None:
        tensor._view.write(tensor, source)
        return
    value, scope = read(source), current.scope
    if tensor._is_state:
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
    if signature(value) != signature(tensor._value):
        invalidate()
    rebind(tensor, value)


def rebind(tensor: Tensor, value: Any) -> None:
    """Give a Tensor that already exists another array, outside any trace."""
    with lock:
        tensor._owned, tensor._value = False, value


def _as_leaf(value: Any, old: Value, scope: Scope | None) -> Value:
    source = carrier(old)
    if source is None or (old.shape, old.dtype) != (value.shape, value.dtype):
        return value
    traced = scope is not None and scope.differentiated
    if source is old:
        return graft(value, source) if traced else value
    shadow = value.astype(source.dtype)
    return Shadowed(value, graft(shadow, source) if traced else shadow)


@contextlib.contextmanager
def transaction() -> Iterator[None]:
    """Undo the eager writes of a block if it raises."""
    outer = current.undo
    undo: dict[Tensor, Value] = {}
    try:
        with setting(undo=undo):
            yield
    except BaseException:
        for tensor, value in undo.items():
            rebind(tensor, value)
        raise
    if outer is not None:
        outer.update(undo | outer)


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
            scope.compilation.interrupted = True
            raise Unstageable(f"{_asker(purpose)} needs the value of a tensor")
        value = scope.compilation.fold(value)
    elif tensor._scope is not None and is_traced(value):
        raise RuntimeError(f"Cannot run {purpose}: {LEAKED}")
    if type(value) is not Number:
        return unbox(value)
    with eval_context():  # opening that box casts, which a trace would otherwise take up
        return unbox(value)
