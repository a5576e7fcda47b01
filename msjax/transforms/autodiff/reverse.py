"""Reverse mode with state: `jax.vjp` of a staged program while tracing, and the tape otherwise."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from msjax.base.boxes import Shadowed, Value, carrier, differentiable, unbox, with_carrier, with_tangent
from msjax.base.checks import broadcasts_to
from msjax.base.errors import bad_value
from msjax.base.wide_types import widest_int
from msjax.core.dispatch import Operation
from msjax.core.row_gradients import gathered, has_rows, packed, unpacked
from msjax.core.state import current, read, rebind, setting, write
from msjax.core.tape import Tape, pull_back
from msjax.core.tensor import Tensor, alias, wrap
from msjax.transforms.autodiff.taps import Tap
from msjax.transforms.program import active_scope, commit, stage, stand_in
from msjax.transforms.structure import flatten, map_tensors


class Recording(NamedTuple):
    """A function that has run, and can now be differentiated."""

    output: Any
    aux: Any
    # From a cotangent for each Tensor in `output` (None for ones) to a gradient for each input, then each weight.
    pullback: Callable[[Sequence[Any]], list[Tensor]]


def fit_cotangent(value: Value, cotangent: Any, *, broadcasts: bool = True) -> Array:
    """Return a user's cotangent, or ones, in the shape and dtype of what carries the gradient of `value`."""
    like = carrier(value)
    assert like is not None
    given = jnp.asarray(
        1 if cotangent is None else cotangent.shadow if isinstance(cotangent, Shadowed) else unbox(cotangent)
    )
    if given.size == like.size and (given.size == 1 or min(given.ndim, like.ndim) == 1):
        given = given.reshape(like.shape)
    elif broadcasts and broadcasts_to(like.shape, given.shape):  # the value was broadcast, so its copies add up
        sizes = (1,) * (given.ndim - like.ndim) + like.shape
        given = given.sum([axis for axis, size in enumerate(sizes) if size == 1]).reshape(like.shape)
    elif given.size != 1 and given.shape != like.shape and not (broadcasts and broadcasts_to(given.shape, like.shape)):
        raise bad_value(f"a gradient of shape {given.shape} was given for a value of shape {like.shape}.")
    return jnp.broadcast_to((given.reshape(()) if given.size == 1 else given).astype(like.dtype), like.shape)


def as_gradient(value: Value, cotangent: Array | None, *, nested: bool) -> Value:
    """Return a cotangent, or zeros, in the dtype of `value`. An enclosing gradient can go on through it."""
    if cotangent is None:
        return jnp.zeros(value.shape, value.dtype)
    wraps = value.dtype.kind == "u" and value.dtype.itemsize < 8  # a negative float would become 0
    result = (cotangent.astype(widest_int()) if wraps else cotangent).astype(value.dtype)
    if nested and isinstance(value, Shadowed):
        return Shadowed(result, with_tangent(result.astype(cotangent.dtype), cotangent))
    return result


fitted = Operation(fit_cotangent, ["broadcasts"])
gradient_for = Operation(as_gradient, ["nested"])
_sum = Operation(jnp.add)
_conjugate = Operation(jnp.conjugate)


def _add(first: Any, second: Any) -> Tensor:
    if has_rows(first) and has_rows(second):
        return gathered([(x.rows, x.values_of_rows) for x in (first, second)], first)
    return _sum(first, second)


def conjugated(tensor: Tensor) -> Tensor:
    """Turn a cotangent of JAX's into a gradient of MindSpore's, or back. For complex numbers they are conjugates."""
    return _conjugate(tensor) if not has_rows(tensor) and tensor._value.dtype.kind == "c" else tensor


def is_nested() -> bool:
    """Whether a derivative may be taken of what is computed here."""
    return current.tape is not None if current.scope is None else current.scope.differentiated


def record(
    function: Callable[[list[Tensor]], tuple[Any, Any]], inputs: Sequence[Tensor], weights: Sequence[Tensor] = ()
) -> Recording:
    """Run `function(inputs)`, which returns an output to differentiate and an auxiliary one.

    An input is differentiated only where it is reached as that argument, and a weight however it is reached.
    """
    return (_on_tape if current.scope is None else _staged)(function, inputs, weights)


def _arguments(inputs: Sequence[Tensor], weights: Sequence[Tensor], twin: Callable[[Tensor], Tensor]) -> list[Tensor]:
    """Return what the function is given. A Parameter goes as itself, unless it is among the weights too."""
    also_weights = set(weights) if inputs else ()
    return [tensor if tensor._is_state and tensor not in also_weights else twin(tensor) for tensor in inputs]


def _on_tape(function: Callable[..., Any], inputs: Sequence[Tensor], weights: Sequence[Tensor]) -> Recording:
    nested = current.tape is not None
    tape = current.tape or Tape()
    arguments = _arguments(inputs, weights, alias)
    sources = [*arguments, *weights]
    plain = [tensor for tensor in sources if not isinstance(tensor._value, Shadowed)]
    for tensor in dict.fromkeys(sources):
        rebind(tensor, differentiable(read(tensor)))
        tape.record([tensor._slot], [tensor], lambda cotangents, _: cotangents)  # the link to an enclosing gradient
    starts = [alias(tensor) for tensor in sources]
    first = len(tape.nodes)
    try:
        output, aux = setting(tape=tape).run(function, arguments)
        ends = setting(tape=tape).run(lambda: [alias(tensor) for tensor in flatten(output)[0]])
    finally:
        changed = [tensor._value is not start._value for tensor, start in zip(arguments, starts, strict=False)]
        for tensor in plain:
            rebind(tensor, unbox(tensor._value))
    for original, argument, written in zip(inputs, arguments, changed, strict=True):
        if written and argument is not original:
            write(original, argument)
    nodes, slots = tape.nodes[first:], [start._slot for start in starts]

    def pullback(cotangents: Sequence[Any]) -> list[Tensor]:
        live = [pair for pair in zip(ends, cotangents, strict=True) if carrier(pair[0]._value) is not None]
        seeds = [(end._slot, conjugated(fitted(end, seed, broadcasts=False))) for end, seed in live]
        found = {slot: conjugated(total) for slot, total in pull_back(nodes, seeds, slots, _add).items()}
        finish = functools.partial(gradient_for, nested=is_nested())
        return [
            (unpacked(packed(found[slot])) if has_rows(found[slot]) else alias(found[slot]))
            if slot in found and not isinstance(start._value, Shadowed)
            else finish(start, found.get(slot))
            for start, slot in zip(starts, slots, strict=True)
        ]

    if not nested:
        output, aux = map_tensors(_unshadowed, (output, aux))
    return Recording(output, aux, pullback)


def _unshadowed(tensor: Tensor) -> Tensor:
    return wrap(unbox(read(tensor))) if isinstance(tensor._value, Shadowed) else tensor


class Differentiable:
    """A function staged so that JAX can differentiate it with respect to `primals`."""

    def __init__(self, function: Callable[..., Any], inputs: Sequence[Tensor], weights: Sequence[Tensor]) -> None:
        arguments = _arguments(inputs, weights, lambda tensor: stand_in(differentiable(read(tensor))))
        self.sources = [*arguments, *weights]
        self._originals = dict(zip(self.sources, [*inputs, *weights], strict=True))
        self.start = {tensor: differentiable(read(original)) for tensor, original in self._originals.items()}
        self.taps = {weight: Tap(weight, self.start[weight]) for weight in weights}

        def tapped() -> tuple[Any, ...]:
            active_scope().taps = self.taps
            return *function(arguments), tuple(tuple(tap.rows) for tap in self.taps.values())

        self.program = stage(tapped, self.start, differentiated=True)
        twins: dict[Tensor, Value] = {}
        for tap in self.taps.values():
            self.start |= tap.zeros()
            twins |= tap.constants()
        self._values = self.program.values(self.start | twins)
        self.positions = {tensor: i for i, tensor in enumerate(self.start)}
        self.primals: dict[int, Any] = {
            i: carrier(value) for i, value in enumerate(self.start.values()) if carrier(value) is not None
        }
        # How many of the program's outputs belong to the first of the function's two results.
        self.count = len(flatten(self.program.result(self.program.outputs)[0])[0])

    def __call__(self, primals: dict[int, Any]) -> tuple[Any, Any]:
        """Return the carrier of each differentiated output, then all the outputs and the written values."""
        moved = {t: with_carrier(v, primals[i]) for i, (t, v) in enumerate(self.start.items()) if i in primals}
        outputs, written = self.program(self._values | moved)
        return [carrier(value) for value in outputs[: self.count]], (outputs, list(written.values()))

    def finish(self, outputs: list[Value], written: list[Value]) -> tuple[Any, Any]:
        """Carry out the writes, and return the function's two results."""
        keep = (lambda value: value) if is_nested() else unbox
        commit({self._originals.get(t, t): keep(v) for t, v in zip(self.program.writes, written, strict=True)})
        output, aux, rows = self.program.result(keep(x) if isinstance(x, Shadowed) else x for x in outputs)
        self._rows = dict(zip(self.taps, rows, strict=True))
        return output, aux

    def gradient(self, source: Tensor, found: dict[int, Array]) -> Tensor:
        """Return the gradient of an input or weight, from the cotangents of `primals`."""
        start = self.start[source]
        dense = conjugated(wrap(as_gradient(start, found.get(self.positions[source]), nested=is_nested())))
        if not self._rows.get(source):
            return dense
        cotangents = [wrap(found[self.positions[nudge]]) for nudge in self.taps[source].nudges]
        sparse = gathered(list(zip(self._rows[source], cotangents, strict=True)), start)
        return _sum(dense, sparse) if source in self.program.reads else sparse


def _staged(function: Callable[..., Any], inputs: Sequence[Tensor], weights: Sequence[Tensor]) -> Recording:
    staged = Differentiable(function, inputs, weights)
    _, pull, (outputs, written) = jax.vjp(staged, staged.primals, has_aux=True)

    def pullback(cotangents: Sequence[Any]) -> list[Tensor]:
        pairs = zip(outputs[: staged.count], cotangents, strict=True)
        (found,) = pull(
            [
                None if carrier(value) is None else conjugated(fitted(wrap(value), seed, broadcasts=False))._value
                for value, seed in pairs
            ]
        )
        return [staged.gradient(source, found) for source in staged.sources]

    return Recording(*staged.finish(outputs, written), pullback)
