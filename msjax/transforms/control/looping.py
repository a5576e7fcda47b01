"""Loops on a tensor's value, staged into `lax.while_loop` and `lax.scan`."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sized
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from msjax.base.boxes import Number, Value, aval_of, unbox
from msjax.base.errors import SideEffect, Unstageable
from msjax.base.wide_types import widest_int
from msjax.core.choices import SHARED_WRITE
from msjax.core.failure import fail_if
from msjax.core.numbers import StagedNumber
from msjax.core.state import current, is_known, read
from msjax.core.tensor import Tensor, wrap
from msjax.transforms.control.branching import (
    Raised,
    and_,
    if_,
    joined_tensor,
    not_,
    staging,
    truth,
    unfolded_truth,
)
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
from msjax.transforms.control.trees import RESULT
from msjax.transforms.control.variables import UNBOUND, UNSET, Existing, Names, Variables
from msjax.transforms.control.while_loop import while_loop
from msjax.transforms.program import active_scope, commit, stage, stand_in

LONGEST_UNROLLED = 32  # a loop over more rows or numbers than this becomes a `lax.scan`, where it can
_LONGEST_EXACT = 256  # up to this length, a loop is unrolled rather than leave a Python number unknown
_MOST_ATTEMPTS = 8  # traces of a body in search of the shapes and dtypes that it keeps
_MOST_GUARDED = 1000  # items of an iterator with no length, once a tensor decides when the loop stops


class _Loop:
    """A loop body, staged as a step from the values that it carries to their successors.

    The body is traced with its variables as they are. Whichever change become unknowns, and it is traced again
    until nothing more does. `extra` are inputs that the caller supplies at each step.
    """

    def __init__(self, body: Callable[[], Any], variables: Variables, names: Names, extra: dict[Tensor, Any]) -> None:
        self._variables, self._kept = variables, variables.existing
        self._start = variables.get()
        self._templates = list(self._start)
        self._lost: set[int] = set()  # variables that keep no one shape
        self._state: dict[Tensor, Any] = {}
        self._stale = set(active_scope().compilation.choices.stale)
        for i, name in enumerate(variables.names):
            if self._start[i] is UNBOUND and name in names.used_elsewhere:
                self._start[i] = self._templates[i] = UNSET
            elif self._start[i] is UNBOUND:
                self._lost.add(i)
        before, folded = variables.get(), active_scope().compilation.assumed
        already = len(folded)
        try:
            with staging():
                settled = any(self._attempt(body, extra) for _ in range(_MOST_ATTEMPTS))
        finally:
            variables.set(before)
            variables.check()
        if not settled:
            raise Unstageable("the variables of a loop on a tensor keep changing their shape or dtype")
        if not self._state.keys().isdisjoint(folded[already:]):
            raise Unstageable("a loop changes a tensor in place, and also uses its value in Python")
        self._slots = slots_in(self._templates, self._kept)
        self._given = [*self._carried.values(), *self._state]
        carried = {*self._given, *extra}
        self._shared = [tensor for tensor in self._program.reads if tensor not in carried]
        self._outdated = self._written_origins()
        self._names = names

    def _origins(self, slot: Slot) -> list[Any]:
        """Return all that a carried variable may hold, if it can take over the tensor of another."""
        end, carried = slot.versions[-1], set(self._carried.values())
        others = [other for other in self._slots if isinstance(end, Tensor) and end in carried]
        own = list(self._carried.values())[self._slots.index(slot)]
        versions = (
            x for s in (others if end is not own and others else [slot]) for x in (s.versions[0], s.versions[-1])
        )
        return [x for x in versions if isinstance(x, Tensor) and x not in carried]

    def _written_origins(self) -> set[Tensor]:
        """Return the tensors that a write in place to a carried variable would reach, which nothing may read again."""
        choices = active_scope().compilation.choices
        written = [s for s, t in self._carried.items() if t in self._program.writes or t in choices.stale]
        origins: set[Tensor] = set()
        for old in written:
            slot = self._slots[list(self._carried).index(old)]
            mine = choices.origins(*self._origins(slot)) - set(self._carried.values())
            others = [x for s in self._slots if s is not slot for x in (s.versions[0], s.versions[-1])]
            if mine & choices.origins(*(x for x in others if isinstance(x, Tensor)), *self._shared, *self._state):
                raise Unstageable(SHARED_WRITE)
            origins |= mine
        return origins

    def _attempt(self, body: Callable[[], Any], extra: dict[Tensor, Any]) -> bool:
        self._carried = {slot: stand_in(slot.like) for slot in slots_in(self._templates, self._kept)}
        for tensor in self._carried.values():
            tensor._scope = current.scope
        active_scope().compilation.choices.stale = set(self._stale)
        self._assign(self._carried)
        ends: list[Any] = []

        def step() -> list[Tensor]:
            ends[:] = [body(), *self._variables.get()]
            self._made = list(dict.fromkeys(tensors_in(ends, self._kept)))
            return self._made

        inputs = {tensor: slot.like for slot, tensor in self._carried.items()} | self._state | extra
        self._program = stage(step, inputs, conditional=True)
        self._variables.check()
        self._result, *values = self._ends = ends
        state = {
            tensor: written_aval([self._before(tensor), like])
            for tensor, like in self._program.writes.items()
            if tensor in self._state or tensor not in inputs
        }
        templates = [self._joined(i, value) for i, value in enumerate(values)]
        # A tensor that is first seen to be written needs no new trace, unless its boxes change.
        boxes_hold = all(type(like) is type(self._before(t)) for t, like in state.items())
        settled = boxes_hold and _avals(templates, self._kept) == _avals(self._templates, self._kept)
        self._templates, self._state = templates, state
        return settled

    def _before(self, tensor: Tensor) -> Any:
        return self._state[tensor] if tensor in self._state else aval_of(read(tensor))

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
            if end is UNBOUND:
                raise Unjoinable("set or unset")
            return join([self._start[i], self._templates[i], end], self._kept, is_outer, True)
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
    def needs_a_step(self) -> bool:
        """Whether a variable is right only once a step has run: it is unset, or a number that becomes a tensor."""
        firsts = [(slot.versions[0], math.prod(slot.like.shape)) for slot in self._slots]
        unset = [
            start is UNSET and name != RESULT for start, name in zip(self._start, self._variables.names, strict=False)
        ]
        return any(unset) or any(isinstance(first, (int, float)) and size != 1 for first, size in firsts)

    def require_plain(self, count: int) -> None:
        """Refuse a scan of `count` steps that would leave a variable less than it is after Python's own loop."""
        numbers = {
            slot for slot, x in self._carried.items() if isinstance(x, StagedNumber) and x in self._program.reads
        }
        before = slots_in(self._templates, self._kept)
        read_numbers = {new for new, old in zip(before, self._carried, strict=True) if old in numbers}
        for i, (template, name) in enumerate(itertools.zip_longest(self._templates, self._variables.names)):
            if name is None or (name in self._names.used_elsewhere and not name.startswith("_ms_")):
                is_unknown = count <= _LONGEST_EXACT and not read_numbers.isdisjoint(slots_in(template, self._kept))
                if is_unknown or i in self._lost:
                    raise Unstageable("a loop that leaves a Python value is better unrolled")

    def finish(self, carry: list[Value]) -> None:
        commit(dict(zip(self._state, carry[len(self._slots) :], strict=True)))
        if self._outdated:
            active_scope().compilation.choices.outdate(self._outdated)
        values = zip(self._slots, carry, strict=False)
        self._assign({slot: joined_tensor(wrap(value), self._origins(slot)) for slot, value in values})
        self._variables.freeze_copies(self._variables.get()[: len(self._variables.names)], self._start, self._ends[1:])

    def _assign(self, tensors: dict[Slot, Tensor]) -> None:
        pairs = itertools.zip_longest(
            substitute(self._templates, self._kept, tensors.__getitem__), self._variables.names
        )
        self._variables.set([UNBOUND if value is UNSET and name != RESULT else value for value, name in pairs])


def _avals(templates: list[Any], kept: Existing) -> Any:
    """Return what a trace can tell of the variables: which exist, and the aval in each Slot."""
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
    failed, refused, prints = map(loop.position, (compilation.failed, compilation.refused, compilation.prints))

    def step(shared: list[Value], state: tuple[Any, list[Value]]) -> tuple[Any, list[Value]]:
        again, following = loop.step(shared, state[1], {})
        again = jnp.asarray(unbox(again), bool) & (refused is None or following[refused][0] == 0)  # type: ignore[index]
        return again if failed is None else again & ~following[failed], following  # type: ignore[operator]

    def quietly(state: tuple[Any, list[Value]]) -> tuple[Any, list[Value]]:
        return state[0], [jnp.zeros((), bool) if i == prints else value for i, value in enumerate(state[1])]

    # After an error the values mean nothing, and might never end the loop.
    proceed = first & ~unbox(read(compilation.failed)) & (unbox(read(compilation.refused))[0] == 0)
    loop.finish(while_loop(lambda state: state[0], step, shared, (proceed, carry), quietly)[1])
    if loop.needs_a_step and not (is_known(go) and go):
        fail_if(~first)


def _succeeds(attempt: Callable[[], None]) -> bool:
    """Try to stage a loop that Python could run instead. A failure leaves no trace."""
    compilation = active_scope().compilation
    before = compilation.stop, compilation.stages_control, set(compilation.choices.stale)
    try:
        attempt()
    except SideEffect:
        raise
    except (Unstageable, Raised, Exception):
        compilation.stop, compilation.stages_control, compilation.choices.stale = before
        return False
    return True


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
            stage_it = functools.partial(lambda go: _stage_while(go, step, Variables([test, body], names), names), go)
            if decided is not True:
                return stage_it()
            if _succeeds(stage_it):
                return None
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
        remains = (read(stop) - read(counter)) * jnp.sign(read(stride)) > 0
        halted = stopped()
        return wrap(Number(remains & jnp.logical_not(unbox(read(halted)) if isinstance(halted, Tensor) else halted)))

    def step() -> Tensor:
        body(wrap(Number(read(counter))))
        commit({counter: read(counter) + read(stride)})
        return proceeds()

    _stage_while(proceeds(), step, Variables([body], names), names)


def _guarded(body: Callable[[Any], None], item: Any, names: Names, stopped: Callable[[], Any]) -> None:
    if_(stopped(), lambda: None, lambda: body(item), names, True, reaching=body)


def _scan(items: Tensor | range, body: Callable[[Any], None], names: Names, stopped: Callable[[], Any]) -> None:
    rows = read(items) if isinstance(items, Tensor) else Number(jnp.arange(items.start, items.stop, items.step))
    item = stand_in(jax.tree.map(lambda array: jax.ShapeDtypeStruct(array.shape[1:], array.dtype), rows))
    item._scope = current.scope
    if isinstance(item, StagedNumber) and isinstance(items, range):
        item._bounds = min(items[0], items[-1]), max(items[0], items[-1])
    compilation = active_scope().compilation
    compilation.optional_scans += 1
    try:
        step = functools.partial(_guarded, body, item, names, stopped)
        loop = _Loop(step, Variables([body], names), names, {item: item._value})
    finally:
        compilation.optional_scans -= 1
    loop.require_plain(len(items))
    shared, carry = loop.start()
    if isinstance(items, Tensor) and loop.position(items) is not None:
        raise Unstageable("a loop writes to the tensor that it runs over")
    loop.finish(lax.scan(lambda state, row: (loop.step(shared, state, {item: row})[1], None), carry, rows)[0])


def for_(items: Any, body: Callable[[Any], None], names: Names, stopped: Callable[[], Any]) -> None:
    if isinstance(items, TensorRange):
        return _for_range(items, body, names, stopped)
    # The body may need its item as a Python value, or build a list, so unrolling is always at hand.
    if isinstance(items, (Tensor, range)) and len(items) > LONGEST_UNROLLED:
        # A range's last step is Python's, so that what follows from the counter alone ends as a Python value.
        scanned, rest = (items[:-1], items[-1:]) if isinstance(items, range) else (items, ())
        if _succeeds(functools.partial(_scan, scanned, body, names, stopped)):
            items = rest
    guarded = 0
    for item in items:
        _guarded(body, item, names, stopped)
        if stopped() is True:
            break
        guarded += isinstance(stopped(), Tensor)
        if guarded > _MOST_GUARDED and not isinstance(items, Sized):
            raise Unstageable(f"a tensor decides when a loop stops, and its iterator has over {_MOST_GUARDED} items")
