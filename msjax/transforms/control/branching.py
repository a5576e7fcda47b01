"""Branches on a tensor's value, staged into `lax.cond` and `lax.switch`."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import jax.numpy as jnp
from jax import lax

from msjax.base.boxes import Number, Value, aval_of, unbox
from msjax.base.errors import Unstageable, user_place
from msjax.core.failure import fail_if
from msjax.core.numbers import StagedNumber
from msjax.core.state import current, is_known, read
from msjax.core.tensor import Tensor, wrap
from msjax.transforms.control.joining import (
    Slot,
    Unjoinable,
    conform,
    join,
    slots_in,
    substitute,
    tensors_in,
    written_aval,
)
from msjax.transforms.control.trees import RESULT, RETURNED
from msjax.transforms.control.variables import UNBOUND, UNSET, Names, Variables
from msjax.transforms.program import active_scope, commit, explained, stage, traceable

DEEPEST_RECURSION = 6  # times that one branch or loop on a tensor may be nested within itself
_open = threading.local()


class Raised(BaseException):
    """The code being staged has reached a `raise`, on a path that only some values take."""


@contextlib.contextmanager
def staging() -> Iterator[None]:
    """The tracing of a branch or a loop's body."""
    places = vars(_open).setdefault("places", [])
    if places.count(place := user_place()) >= DEEPEST_RECURSION:
        raise Unstageable("a function calls itself until a tensor's value ends the recursion")
    places.append(place)
    compilation = active_scope().compilation
    compilation.stages_control = True
    try:
        yield
    except Exception as error:  # the user's `except` must not take it for one that every path raises
        raise explained(error, compilation) from error
    finally:
        places.pop()


def _is_true(value: Value) -> Number:
    return Number((value.array if isinstance(value, Number) else unbox(value)).reshape(()) != 0)


def unfolded_truth(value: Any) -> bool | Tensor:
    """Return `bool(value)`, or for a traced Tensor a Tensor that will hold it."""
    if not isinstance(value, Tensor) or value.size != 1 or current.scope is None:
        return bool(value)
    held = read(value)
    if isinstance(held, Number) and held.dtype == bool:
        return value
    result = _is_true(held)
    if is_known(value):
        current.scope.compilation.derive(result, _is_true, [held])
    return wrap(result)


def truth(value: Any) -> bool | Tensor:
    """Return `bool(value)` if that is known now, and otherwise a Tensor that will hold it."""
    return bool(value) if not isinstance(value, Tensor) or is_known(value) else unfolded_truth(value)


class _Arm:
    """One branch, staged: its program, and the result and variables that it left."""

    def __init__(self, branch: Callable[[], Any], variables: Variables) -> None:
        before = variables.get()
        self.values: list[Any] = [UNSET] * (len(before) + 1)
        self.raises = False
        self._made: dict[Tensor, int] = {}

        def body() -> list[Tensor]:
            try:
                self.values = [branch(), *variables.get()]
            except Raised:
                self.raises = True
                fail_if(True)
            made = (t for t in tensors_in(self.values, variables.existing) if t._scope is current.scope)
            self._made = {tensor: i for i, tensor in enumerate(dict.fromkeys(made))}
            return list(self._made)

        try:
            self.program = stage(body, conditional=True)
        finally:
            variables.set(before)
            variables.check()

    def made(self, value: Any) -> bool:
        return isinstance(value, Tensor) and value in self._made

    def prepared(self, n: int, slots: Sequence[Slot], likes: dict[Tensor, Any]) -> Callable[[], Any]:
        """Return this arm as a function for `lax`, which gives a value for each Slot and each written tensor."""
        versions = [slot.versions[n] for slot in slots]
        outer = [tensor for tensor in (*versions, *likes) if isinstance(tensor, Tensor) and not self.made(tensor)]
        values = self.program.values({tensor: read(tensor) for tensor in outer})

        def run() -> Any:
            outputs, written = self.program(values)
            after: dict[Tensor, Value] = values | written | dict(zip(self._made, outputs, strict=True))
            joined = [
                conform(after[v] if isinstance(v, Tensor) else v, s.like) for v, s in zip(versions, slots, strict=True)
            ]
            return joined, [conform(after[tensor], like) for tensor, like in likes.items()]

        return run


def _forget_dead(arms: Sequence[_Arm], names: Sequence[str], is_guard: bool) -> None:
    """Mark the variables that no later statement can read on the path through an arm."""
    for arm in arms:
        flags = {name: arm.values[i + 1] is True for i, name in enumerate(names)}
        jumped = is_guard or any(value for name, value in flags.items() if name.startswith("_ms_skip"))
        for i, name in enumerate(names):
            if (flags.get(RETURNED) and not name.startswith("_ms_")) or (jumped and arm.values[i + 1] is UNBOUND):
                arm.values[i + 1] = UNSET


def _stage_branches(selector: Any, branches: Sequence[Callable[[], Any]], variables: Variables, is_guard: bool) -> Any:
    with staging():
        arms = [_Arm(branch, variables) for branch in branches]
    if all(arm.raises for arm in arms):
        raise Raised if active_scope().conditional else Unstageable("every branch raises an exception")
    _forget_dead(arms, variables.names, is_guard)
    kept, templates = variables.existing, []
    for i, versions in enumerate(zip(*(arm.values for arm in arms), strict=True)):
        name = variables.names[i - 1] if 0 < i <= len(variables.names) else None
        try:
            templates.append(join(versions, kept, lambda tensor: not any(arm.made(tensor) for arm in arms)))
        except Unjoinable as problem:
            if name in (None, RESULT):
                subject = "a list or dict" if i > len(variables.names) else "the result"
                raise Unstageable(f"{subject} is {problem}, depending on a tensor's value") from None
            templates.append(UNBOUND)  # which matters only if it is read again
            active_scope().compilation.dropped[name] = f"'{name}' is {problem}, depending on a tensor's value"

    slots = slots_in(templates, kept)
    likes = {
        tensor: written_aval(
            [aval_of(read(tensor)), *(a.program.writes[tensor] for a in arms if tensor in a.program.writes)]
        )
        for arm in arms
        for tensor in arm.program.writes
    }
    functions = [arm.prepared(n, slots, likes) for n, arm in enumerate(arms)]
    joined, written = lax.cond(selector, *functions) if selector.dtype == bool else lax.switch(selector, functions)
    commit(dict(zip(likes, written, strict=True)))
    tensors = {slot: joined_tensor(wrap(value), slot.versions) for slot, value in zip(slots, joined, strict=True)}
    values = substitute(templates, kept, tensors.__getitem__)
    variables.set(values[1:])
    variables.freeze_copies(values, *(arm.values for arm in arms))
    return values[0]


def joined_tensor(tensor: Tensor, versions: Iterable[Any]) -> Tensor:
    """Note which tensors a joined one stands for."""
    if not isinstance(tensor, StagedNumber):
        tensors = (x for x in versions if isinstance(x, Tensor) and not isinstance(x, StagedNumber))
        active_scope().compilation.choices.add(tensor, tensors)
    return tensor


def if_(
    test: Any,
    then: Callable[[], Any],
    otherwise: Callable[[], Any],
    names: Names,
    is_guard: bool = False,
    *,
    reaching: Callable[..., Any] | None = None,
) -> Any:
    """Run one of two functions, or stage both. `reaching` is a further function whose variables they change."""
    decided = truth(test)
    if isinstance(decided, bool):
        return then() if decided else otherwise()
    variables = Variables([then, otherwise, *([reaching] if reaching else [])], names)
    return _stage_branches(unbox(read(decided)), [then, otherwise], variables, is_guard)


def either(test: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
    return if_(test, then, otherwise, Names())


def not_(value: Any) -> bool | Tensor:
    decided = truth(value)
    return not decided if isinstance(decided, bool) else wrap(Number(~unbox(read(decided))))


def and_(first: Any, second: Callable[[], Any], as_truth: bool) -> Any:
    if not as_truth or not isinstance(first, Tensor):
        return either(first, second, lambda: first)
    return either(first, lambda: unfolded_truth(second()), lambda: False)


def or_(first: Any, second: Callable[[], Any], as_truth: bool) -> Any:
    if not as_truth or not isinstance(first, Tensor):
        return either(first, lambda: first, second)
    return either(first, lambda: True, lambda: unfolded_truth(second()))


def choose(options: Sequence[Any], index: Tensor) -> Any:
    """Return `options[index]`. While tracing, a choice among functions is a function that runs the chosen one."""
    if current.scope is None or is_known(index) or index.size != 1 or index.is_floating_point() or not options:
        return options[index.__index__()]
    if current.scope.compilation.optional_scans and isinstance(index._value, Number):
        raise Unstageable("a loop that picks from a list by its counter is better unrolled")
    position = unbox(read(index)).reshape(()).astype(jnp.int32)
    fail_if((position < -len(options)) | (position >= len(options)))
    position %= len(options)

    def switch(branches: Sequence[Callable[[], Any]]) -> Any:
        return _stage_branches(position, branches, Variables([lambda: branches], Names()), False)

    if all(map(callable, options)):
        return lambda *args, **kwargs: switch([functools.partial(traceable(f), *args, **kwargs) for f in options])
    return switch([lambda option=option: option for option in options])
