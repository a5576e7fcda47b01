"""Loops on a tensor's value, staged into `lax.while_loop` and `lax.scan`."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator, Sized
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from msjax.base.boxes import Number, Value, outline, unbox
from msjax.base.errors import Unstageable
from msjax.base.wide_types import widest_int
from msjax.core.failure import fail_if
from msjax.core.state import current, is_known, read
from msjax.core.tensor import LONGEST_UNROLLED, Tensor, wrap
from msjax.transforms.control.branching import (
    Raised,
    and_,
    bounded_recursion,
    if_,
    joined_tensor,
    not_,
    truth,
    unfolded_truth,
)
from msjax.transforms.control.syntax import RESULT
from msjax.transforms.control.variables import (
    UNBOUND,
    UNSET,
    Names,
    Slot,
    Unjoinable,
    Variables,
    conform,
    join,
    slots_in,
    substitute,
    tensors_in,
    written_outline,
)
from msjax.transforms.control.while_loop import while_loop
from msjax.transforms.program import active_scope, commit, stage, stand_in

_MOST_ATTEMPTS = 8  # traces of a body in search of the shapes and dtypes that it keeps
_MOST_GUARDED = 1000  # items of an iterator with no length, once a tensor decides when the loop stops


class _Loop:
    """A loop body, staged as a step from the values that it carries to their successors.

    The body is traced with its variables as they are. Whichever change become unknowns, and it is traced again
    until nothing more does. `extra` are inputs that the caller supplies at each step.
    """

    def __init__(self, body: Callable[[], Any], variables: Variables, names: Names, extra: dict[Tensor, Any]) -> None:
        self._variables, self._kept = variables, variables.containers
        self._start = variables.get()
        self._templates = list(self._start)
        self._lost: set[int] = set()  # variables that keep no one shape
        self._state: dict[Tensor, Any] = {}
        for i, name in enumerate(variables.names):
            if self._start[i] is UNBOUND and name in names.used_elsewhere:
                self._start[i] = self._templates[i] = UNSET
            elif self._start[i] is UNBOUND:
                self._lost.add(i)
        before, folded = variables.get(), active_scope().compilation.assumed
        already = len(folded)
        try:
            with bounded_recursion():
                settled = any(self._attempt(body, extra) for _ in range(_MOST_ATTEMPTS))
        finally:
            variables.set(before)
        if not settled:
            raise Unstageable("the variables of a loop on a tensor keep changing their shape or dtype")
        if not self._state.keys().isdisjoint(folded[already:]):
            raise Unstageable("a loop changes a tensor in place, and also uses its value in Python")
        self._slots = slots_in(self._templates, self._kept)
        self._given = [*self._carried.values(), *self._state]
        carried = {*self._given, *extra}
        self._shared = [tensor for tensor in self._program.reads if tensor not in carried]

    def _attempt(self, body: Callable[[], Any], extra: dict[Tensor, Any]) -> bool:
        self._carried = {
            slot: joined_tensor(stand_in(slot.like), slot) for slot in slots_in(self._templates, self._kept)
        }
        self._assign(self._carried)
        ends: list[Any] = []

        def step() -> list[Tensor]:
            ends[:] = [body(), *self._variables.get()]
            self._made = list(dict.fromkeys(tensors_in(ends, self._kept)))
            return self._made

        inputs = {tensor: slot.like for slot, tensor in self._carried.items()} | self._state | extra
        self._program = stage(step, inputs, conditional=True)
        self._result, *values = ends
        state = {
            tensor: written_outline([self._before(tensor), like])
            for tensor, like in self._program.writes.items()
            if tensor in self._state or tensor not in inputs
        }
        templates = [self._joined(i, value) for i, value in enumerate(values)]
        # A tensor that is first seen to be written needs no new trace, unless its boxes change.
        boxes_hold = all(type(like) is type(self._before(t)) for t, like in state.items())
        settled = boxes_hold and _outlines(templates, self._kept) == _outlines(self._templates, self._kept)
        self._templates, self._state = templates, state
        return settled

    def _before(self, tensor: Tensor) -> Any:
        return self._state[tensor] if tensor in self._state else outline(read(tensor))

    def _joined(self, i: int, end: Any) -> Any:
        """Join a variable's value before the loop, all that it has been seen to be, and its value after a step."""
        if i in self._lost:
            return UNBOUND
        name = self._variables.names[i] if i < len(self._variables.names) else None
        scope, inner = current.scope, set(self._carried.values())

        def is_outer(tensor: Tensor) -> bool:
            made_here = tensor._scope is not None and tensor._scope.parent is scope
            return tensor not in inner and not made_here

        try:
            return join(
                [self._start[i], self._templates[i], UNSET if end is UNBOUND else end], self._kept, is_outer, True
            )
        except Unjoinable as problem:
            if name in (None, RESULT):
                subject = "a list or dict" if name is None else "the result"
                raise Unstageable(f"{subject} is {problem}, depending on how often a loop runs") from None
            self._lost.add(i)
            active_scope().compilation.dropped[name] = f"'{name}' is {problem}, depending on how often a loop runs"
            return UNBOUND

    def start(self) -> tuple[list[Value], list[Value]]:
        """Return what the steps share, and what the first one is given."""
        firsts = [
            conform(read(v) if isinstance(v := slot.versions[0], Tensor) else v, slot.like) for slot in self._slots
        ]
        return [read(t) for t in self._shared], firsts + [conform(read(t), like) for t, like in self._state.items()]

    def step(self, shared: list[Value], carry: list[Value], extra: dict[Tensor, Value]) -> tuple[Any, list[Value]]:
        """Return the body's result, and what the next step is given."""
        outputs, written = self._program(
            dict(zip((*self._shared, *self._given), (*shared, *carry), strict=True)) | extra
        )
        made = dict(zip(self._made, outputs, strict=True))

        def value_of(version: Any) -> Any:
            return made[version] if isinstance(version, Tensor) else version

        following = [conform(value_of(slot.versions[-1]), slot.like) for slot in self._slots]
        return value_of(self._result), following + [conform(written[t], like) for t, like in self._state.items()]

    def position(self, tensor: Tensor) -> int | None:
        """Return where a written tensor is in the carry."""
        return next((i for i, given in enumerate(self._given) if given is tensor), None)

    @property
    def spreads_a_number(self) -> bool:
        """Whether a number starts a variable that is then a larger tensor, which is right only once a step has run."""
        return any(
            isinstance(slot.versions[0], (int, float)) and math.prod(slot.like.shape) != 1 for slot in self._slots
        )

    def finish(self, carry: list[Value]) -> None:
        commit(dict(zip(self._state, carry[len(self._slots) :], strict=True)))
        self._assign({slot: joined_tensor(wrap(value), slot) for slot, value in zip(self._slots, carry, strict=False)})

    def _assign(self, tensors: dict[Slot, Tensor]) -> None:
        pairs = itertools.zip_longest(
            substitute(self._templates, self._kept, tensors.__getitem__), self._variables.names
        )
        self._variables.set([UNBOUND if value is UNSET and name != RESULT else value for value, name in pairs])


def _outlines(templates: list[Any], kept: dict[int, Any]) -> Any:
    """Return what a trace can tell of the variables: which exist, and the outline in each Slot."""
    return [
        (template is UNBOUND, template is UNSET, [jax.tree.flatten(slot.like) for slot in slots_in(template, kept)])
        for template in templates
    ]


def _stage_while(go: Tensor, body: Callable[[], Any], variables: Variables, names: Names) -> None:
    """Stage `while go: go = body()`."""
    first = unbox(read(go))
    try:
        loop = _Loop(body, variables, names, {})
    except Raised:
        fail_if(first)
        return
    shared, carry = loop.start()
    compilation = active_scope().compilation
    failed, echo = loop.position(compilation.failed), loop.position(compilation.echo)

    def step(shared: list[Value], state: tuple[Any, list[Value]]) -> tuple[Any, list[Value]]:
        again, following = loop.step(shared, state[1], {})
        again = jnp.asarray(unbox(again), bool)
        return again if failed is None else again & ~following[failed], following  # type: ignore[operator]

    def quietly(state: tuple[Any, list[Value]]) -> tuple[Any, list[Value]]:
        return state[0], [jnp.zeros((), bool) if i == echo else value for i, value in enumerate(state[1])]

    # After a `raise` the values mean nothing, and might never end the loop.
    proceed = first & ~unbox(read(compilation.failed))
    loop.finish(while_loop(lambda state: state[0], step, shared, (proceed, carry), quietly)[1])
    if loop.spreads_a_number and not (is_known(go) and go):
        fail_if(~first)


def while_(test: Callable[[], Any], body: Callable[[], None], names: Names, stopped: Callable[[], Any]) -> None:
    def proceeds() -> bool | Tensor:
        return unfolded_truth(and_(not_(stopped()), test, True))

    def step() -> bool | Tensor:
        body()
        return proceeds()

    go, refusals = proceeds(), 0
    while (decided := truth(go)) is not False:
        # A condition on constants is staged too, rather than unrolled. Where that fails, the first step may
        # settle the shapes; failing that, Python can still run the whole loop.
        if isinstance(go, Tensor) and (decided is not True or refusals < 2):
            try:
                return _stage_while(go, step, Variables([test, body], names), names)
            except (Unstageable, Exception):
                if decided is not True:
                    raise
                refusals += 1
        go = step()


class TensorRange:
    """`range` with bounds that are known only at run time."""

    def __init__(self, *bounds: Any) -> None:
        for bound in bounds:
            if isinstance(bound, Tensor) and (bound.size != 1 or bound.is_floating_point()):
                bound.__index__()  # which explains the error
        arrays = [unbox(read(b)) if isinstance(b, Tensor) else b.__index__() for b in bounds]
        given = [jnp.asarray(array, widest_int()).reshape(()) for array in arrays]
        self.start, self.stop, self.step = (0, *given, 1) if len(given) == 1 else (*given, 1)[:3]
        if len(bounds) == 3 and (isinstance(bounds[2], Tensor) or not bounds[2]):
            fail_if(self.step == 0)

    def __iter__(self) -> Iterator[Any]:
        raise Unstageable("a range with a tensor as a bound is used other than in a `for` statement")

    __len__ = __reversed__ = __iter__


def _for_range(items: TensorRange, body: Callable[[Any], None], names: Names, stopped: Callable[[], Any]) -> None:
    stop, stride = (wrap(jnp.asarray(bound, widest_int())) for bound in (items.stop, items.step))
    counter = wrap(jnp.asarray(items.start, widest_int()))

    def proceeds() -> Tensor:
        remains = (read(stop) - read(counter)) * jnp.sign(read(stride)) > 0  # type: ignore[operator,arg-type]
        halted = stopped()
        return wrap(Number(remains & jnp.logical_not(unbox(read(halted)) if isinstance(halted, Tensor) else halted)))

    def step() -> Tensor:
        body(wrap(Number(read(counter))))  # type: ignore[arg-type]
        commit({counter: read(counter) + read(stride)})  # type: ignore[operator]
        return proceeds()

    _stage_while(proceeds(), step, Variables([body], names), names)


def _guarded(body: Callable[[Any], None], item: Any, names: Names, stopped: Callable[[], Any]) -> None:
    if_(stopped(), lambda: None, lambda: body(item), names, True, reaching=body)


def _scan(items: Tensor | range, body: Callable[[Any], None], names: Names, stopped: Callable[[], Any]) -> None:
    rows = read(items) if isinstance(items, Tensor) else Number(jnp.arange(items.start, items.stop, items.step))
    item = stand_in(jax.tree.map(lambda array: jax.ShapeDtypeStruct(array.shape[1:], array.dtype), rows))
    item._is_choice = True  # a write to it would not reach the tensor that it is a row of
    extra = {item: item._value}
    loop = _Loop(lambda: _guarded(body, item, names, stopped), Variables([body], names), names, extra)
    shared, carry = loop.start()
    if isinstance(items, Tensor) and loop.position(items) is not None:
        raise Unstageable("a loop writes to the tensor that it runs over")
    loop.finish(lax.scan(lambda state, row: (loop.step(shared, state, {item: row})[1], None), carry, rows)[0])


def for_(items: Any, body: Callable[[Any], None], names: Names, stopped: Callable[[], Any]) -> None:
    if isinstance(items, TensorRange):
        return _for_range(items, body, names, stopped)
    if isinstance(items, (Tensor, range)) and current.scope is not None and len(items) > LONGEST_UNROLLED:
        # The body may need its item as a Python value, or build a list, so unrolling is always at hand.
        compilation = current.scope.compilation
        compilation.optional_scans += 1
        try:
            with contextlib.suppress(Unstageable, Raised, Exception):
                return _scan(items, body, names, stopped)
        finally:
            compilation.optional_scans -= 1
    guarded = 0
    for item in items:
        _guarded(body, item, names, stopped)
        if stopped() is True:
            break
        guarded += isinstance(stopped(), Tensor)
        if guarded > _MOST_GUARDED and not isinstance(items, Sized):
            raise Unstageable(f"a tensor decides when a loop stops, and its iterator has over {_MOST_GUARDED} items")
