"""A `lax.while_loop` that can be differentiated in both modes, to any order, whatever its trip count.

Its derivative is one linear primitive. Run forwards, that is a loop of `jax.jvp` steps. Transposed, it is a loop
of `jax.vjp` steps, last to first, which recomputes each step's input from a fixed number of checkpoints.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero

from msjax.base.dtypes import is_inexact
from msjax.base.jax_internals import Primitive, ShapedArray, ad, batching, mlir

CHECKPOINTS = 32  # copies of the loop's state that the backward pass keeps; enough for 2**31 steps

_Arrays = list[Array]
_Step = Callable[[_Arrays, _Arrays], _Arrays]

# Its operands are `count` fixed arrays, then those that it is linear in. `forward` and `backward` take both lists.
_linear_p = Primitive("msjax_loop_derivative")
_linear_p.multiple_results = True


def _apply(*operands: Array, forward: _Step, count: int, **_: Any) -> _Arrays:
    return forward(list(operands[:count]), list(operands[count:]))


def _transpose(cotangents: Sequence[Any], *operands: Any, backward: _Step, count: int, **_: Any) -> list[Any]:
    found = backward(list(operands[:count]), [ad.instantiate_zeros(cotangent) for cotangent in cotangents])
    return [None] * count + [
        g if ad.is_undefined_primal(x) else None for g, x in zip(found, operands[count:], strict=True)
    ]


def _differentiate(primals: Sequence[Any], tangents: Sequence[Any], **parameters: Any) -> tuple[Any, Any]:
    return jax.jvp(functools.partial(_apply, **parameters), list(primals), [ad.instantiate_zeros(t) for t in tangents])


def _batch(
    operands: Sequence[Array], axes: Sequence[Any], *, forward: _Step, backward: _Step, count: int, results: Any
) -> Any:
    size = next(x.shape[axis] for x, axis in zip(operands, axes, strict=True) if axis is not None)
    fixed = [None if axis is None else 0 for axis in axes[:count]]
    moved = [
        jnp.moveaxis(x, axis, 0) if axis is not None else x if i < count else jnp.broadcast_to(x, (size, *x.shape))
        for i, (x, axis) in enumerate(zip(operands, axes, strict=True))
    ]
    forward, backward = (jax.vmap(f, (fixed, 0), axis_size=size) for f in (forward, backward))
    results = tuple(((size, *shape), dtype) for shape, dtype in results)
    return _linear_p.bind(*moved, forward=forward, backward=backward, count=count, results=results), [0] * len(results)


_linear_p.def_impl(_apply)
_linear_p.def_abstract_eval(lambda *_, results, **__: [ShapedArray(*result) for result in results])
mlir.register_lowering(_linear_p, mlir.lower_fun(_apply, multiple_results=True))
ad.primitive_transposes[_linear_p] = _transpose
ad.primitive_jvps[_linear_p] = _differentiate
batching.primitive_batchers[_linear_p] = _batch


def while_loop(
    proceeds: Callable[[Any], Any],
    step: Callable[[Any, Any], Any],
    shared: Any,
    state: Any,
    quietly: Callable[[Any], Any] = lambda state: state,
) -> Any:
    """Run `state = step(shared, state)` while `proceeds(state)`. Neither function may close over a tracer.

    `quietly` changes the first state for the runs that a derivative repeats, and must not change its numbers.
    """
    constants, shared_tree = jax.tree.flatten(shared)
    first, tree = jax.tree.flatten(state)

    @jax.jit  # so that the derivative's loops share one trace of the body
    def flat_step(constants: _Arrays, carry: _Arrays) -> _Arrays:
        return jax.tree.leaves(step(jax.tree.unflatten(shared_tree, constants), jax.tree.unflatten(tree, carry)))

    def flat_proceeds(carry: _Arrays) -> Any:
        return proceeds(jax.tree.unflatten(tree, carry))

    @jax.custom_jvp
    def loop(constants: _Arrays, carry: _Arrays) -> _Arrays:
        return lax.while_loop(flat_proceeds, functools.partial(flat_step, constants), carry)

    def rule(primals: tuple[_Arrays, _Arrays], tangents: tuple[list[Any], list[Any]]) -> tuple[_Arrays, list[Any]]:
        constants, carry = jax.tree.map(jnp.asarray, primals)
        trips, last = while_loop(
            lambda counted: flat_proceeds(counted[1]),
            lambda constants, counted: (counted[0] + 1, flat_step(constants, counted[1])),
            constants,
            (jnp.zeros((), jnp.int32), carry),
        )
        moving = [
            i for i, t in enumerate(tangents[0]) if is_inexact(constants[i].dtype) and not isinstance(t, SymbolicZero)
        ]
        floats = [i for i, x in enumerate(carry) if is_inexact(x.dtype)]
        derivative = _Derivative(flat_step, len(constants), moving, floats)
        seeds = [tangents[0][i] for i in moving]
        seeds += [
            jnp.zeros_like(carry[i]) if isinstance(tangents[1][i], SymbolicZero) else tangents[1][i] for i in floats
        ]
        fixed = [trips, *constants, *jax.tree.leaves(quietly(jax.tree.unflatten(tree, carry)))]
        results = tuple((carry[i].shape, carry[i].dtype) for i in floats)
        found = _linear_p.bind(
            *fixed, *seeds, forward=derivative.forward, backward=derivative.backward, count=len(fixed), results=results
        )
        return last, _replaced([np.zeros(x.shape, jax.dtypes.float0) for x in carry], floats, found)

    loop.defjvp(rule, symbolic_zeros=True)
    return jax.tree.unflatten(tree, loop(constants, first))


def _replaced(arrays: Sequence[Any], positions: Sequence[int], values: Sequence[Any]) -> list[Any]:
    return list((dict(enumerate(arrays)) | dict(zip(positions, values, strict=True))).values())


class _Derivative:
    """The linear map from the tangents of the `moving` constants and of the state's `floats` to the result's."""

    def __init__(self, step: _Step, count: int, moving: list[int], floats: list[int]) -> None:
        self._step, self._count, self._moving, self._floats = step, count, moving, floats

    def _split(self, fixed: _Arrays) -> tuple[Array, _Arrays, _Arrays]:
        trips, *arrays = map(jnp.asarray, fixed)
        return trips, arrays[: self._count], arrays[self._count :]

    def _around(self, constants: _Arrays, carry: _Arrays) -> tuple[Callable[..., Any], tuple[_Arrays, _Arrays]]:
        """Return one step as a function of what is differentiated, and the point to differentiate it at."""

        def step(moving: _Arrays, floats: _Arrays) -> tuple[_Arrays, _Arrays]:
            following = self._step(_replaced(constants, self._moving, moving), _replaced(carry, self._floats, floats))
            return [following[i] for i in self._floats], following

        return step, ([constants[i] for i in self._moving], [carry[i] for i in self._floats])

    def forward(self, fixed: _Arrays, seeds: _Arrays) -> _Arrays:
        trips, constants, first = self._split(fixed)

        def advance(shared: tuple[_Arrays, _Arrays], state: tuple[Array, _Arrays, _Arrays]) -> Any:
            left, carry, tangents = state
            step, point = self._around(shared[0], carry)
            _, tangents, carry = jax.jvp(step, point, (shared[1], tangents), has_aux=True)
            return left - 1, carry, tangents

        shared, state = (constants, seeds[: len(self._moving)]), (trips, first, seeds[len(self._moving) :])
        return while_loop(lambda state: state[0] > 0, advance, shared, state)[2]

    def backward(self, fixed: _Arrays, cotangents: _Arrays) -> _Arrays:
        trips, constants, first = self._split(fixed)

        def advance(constants: _Arrays, walk: Any) -> Any:
            """Take one step towards `goal`, and keep the result if a checkpoint is due."""
            goal, now, carry, top, marks, stack = walk
            now, carry = now + 1, self._step(constants, carry)
            due = now == marks[top] + _hop(goal - marks[top], CHECKPOINTS - 1 - top)
            stack = [lax.dynamic_update_index_in_dim(kept, x, top + 1, 0) for kept, x in zip(stack, carry, strict=True)]
            return goal, now, carry, top + due, marks.at[top + 1].set(now), stack

        def undo(constants: _Arrays, state: Any) -> Any:
            """Recompute the input of the last step that is left, and pull the cotangents back through that step."""
            left, top, marks, stack, totals, cotangents = state
            walk = (left - 1, marks[top], [kept[top] for kept in stack], top, marks, stack)
            goal, _, carry, top, marks, stack = while_loop(lambda walk: walk[1] < walk[0], advance, constants, walk)
            step, point = self._around(constants, carry)
            parts, cotangents = jax.vjp(step, *point, has_aux=True)[1](cotangents)
            totals = [total + part for total, part in zip(totals, parts, strict=True)]
            return goal, top - (marks[top] == goal), marks, stack, totals, cotangents

        stack = [jnp.broadcast_to(x, (CHECKPOINTS, *x.shape)) for x in first]
        totals = [jnp.zeros_like(constants[i]) for i in self._moving]
        state = (trips, jnp.zeros((), jnp.int32), jnp.zeros(CHECKPOINTS, jnp.int32), stack, totals, cotangents)
        *_, totals, cotangents = while_loop(lambda state: state[0] > 0, undo, constants, state)
        return totals + cotangents


def _hop(distance: Array, free: Array) -> Array:
    """Return how far ahead the next checkpoint goes.

    Halving the distance needs one free place for each of its bits. The places to spare are spread evenly.
    """
    parts = jnp.maximum(free - (32 - lax.clz(distance)), 2)
    return jnp.where(distance <= free, 1, (distance + parts - 1) // parts)
