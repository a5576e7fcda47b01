"""Forward mode, and the Jacobians and Taylor series that are built from the two modes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from msjax.base.boxes import carrier
from msjax.base.checks import check_bool, check_int, check_type
from msjax.base.dtypes import float32
from msjax.base.errors import bad_type, bad_value
from msjax.base.promotion import ARITHMETIC, MOVE
from msjax.core.casting import astype
from msjax.core.dispatch import kernel, stack_along
from msjax.core.state import current
from msjax.core.tensor import Tensor, wrap
from msjax.transforms.autodiff.grad import Differentiated, check_in_range, checked_positions, split_aux
from msjax.transforms.autodiff.reverse import Differentiable, as_gradient, fitted, gradient_for, is_nested, record
from msjax.transforms.compiled import Transformed
from msjax.transforms.program import traceable
from msjax.transforms.structure import flatten, map_tensors, unflatten
from msjax.transforms.vmap import vmap


def _push_forward(
    function: Callable[[list[Tensor]], tuple[Any, Any]], inputs: Sequence[Tensor], tangents: Sequence[Any]
) -> tuple[Any, Any, Any]:
    """Return the output of `function(inputs)`, its tangent, and the auxiliary output."""
    if current.scope is None:
        # The eager fallback. A pullback is linear, so its own pullback is the forward derivative.
        output, aux, pullback = record(function, inputs)
        leaves, structure = flatten(output)
        zeros = [gradient_for(leaf, None, nested=False) for leaf in leaves]
        transposed = record(lambda seeds: (pullback(seeds), None), zeros)
        return output, unflatten(structure, transposed.pullback(tangents)), aux
    staged = Differentiable(function, inputs, ())
    seeds = {i: jnp.zeros_like(primal) for i, primal in staged.primals.items()}
    for source, tangent in zip(staged.sources, tangents, strict=True):
        if (i := staged.positions[source]) in seeds:
            seeds[i] = seeds[i] + fitted(wrap(staged.start[source]), tangent)._value
    _, found, (outputs, written) = jax.jvp(staged, (staged.primals,), (seeds,), has_aux=True)
    output, aux = staged.finish(outputs, written)
    pairs = zip(outputs, found, strict=False)
    results = [
        wrap(as_gradient(value, None if carrier(value) is None else t, nested=is_nested())) for value, t in pairs
    ]
    return output, unflatten(flatten(output)[1], results), aux


def _as_tuple(name: str, value: Any) -> tuple[Any, ...]:
    return (value,) if isinstance(check_type(name, value, Tensor, tuple, list), Tensor) else tuple(value)


def _one_or_all(items: Sequence[Any]) -> Any:
    return items[0] if len(items) == 1 else tuple(items)


def _jvp(fn: Callable[..., Any], args: Sequence[Any], v: Sequence[Any], has_aux: bool = False) -> tuple[Any, Any, Any]:
    inputs, structure = flatten(tuple(args))
    tangents = flatten(tuple(v))[0]
    if len(inputs) != len(tangents):
        raise bad_type(f"'v' must have a tangent for each of the {len(inputs)} inputs, but has {len(tangents)}.")
    return _push_forward(
        lambda given: split_aux(traceable(fn)(*unflatten(structure, given)), has_aux), inputs, tangents
    )


class _Staged(Transformed):
    """`rule(fn, *settings, *args)`, compiled in either mode, as MindSpore's forward transforms are."""

    def __call__(self, *args: Any) -> Any:
        rule, *settings = self._settings
        return self._compiled(lambda *given: rule(self.function, *settings, *given), args, {})


def _jvp_rule(fn: Callable[..., Any], has_aux: bool, args: Sequence[Any], v: Sequence[Any]) -> tuple[Any, ...]:
    output, tangent, aux = _jvp(fn, args, v, has_aux)
    return (output, tangent, _one_or_all(aux)) if has_aux else (output, tangent)


def jvp(fn: Callable[..., Any], inputs: Any, v: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """Return `fn(*inputs)` and its derivative in the direction `v`; with `has_aux`, then the other outputs."""
    return _Staged(fn, _jvp_rule, check_bool("has_aux", has_aux))(_as_tuple("inputs", inputs), _as_tuple("v", v))


def linearize(fn: Callable[..., Any], inputs: Any) -> tuple[Any, Callable[[Any], Any]]:
    """Return `fn(*inputs)`, and a function from tangents of the inputs to the tangent of the output.

    `fn` runs once, here. The function is the transpose of its pullback.
    """
    args = _as_tuple("inputs", inputs)
    tensors, structure = flatten(args)
    output, _, pullback = record(lambda given: (traceable(fn)(*unflatten(structure, given)), None), tensors)
    leaves, shape = flatten(output)
    transposed = record(lambda seeds: (pullback(seeds), None), [gradient_for(x, None, nested=False) for x in leaves])

    def push(v: Any) -> Any:
        tangents = flatten(_as_tuple("v", v))[0]
        if len(tangents) != len(tensors):
            raise bad_type(f"'v' must have a tangent for each of the {len(tensors)} inputs, but has {len(tangents)}.")
        return unflatten(shape, transposed.pullback(tangents))

    return output, push


@kernel()
def _basis(*tensors: Array) -> tuple[Array, ...]:
    """Return for each tensor its part of the unit vectors of the space that they span together."""
    total, starts = sum(x.size for x in tensors), [sum(x.size for x in tensors[:i]) for i in range(len(tensors))]
    return tuple(
        jnp.eye(total, x.size, -start, x.dtype).reshape(total, *x.shape)
        for x, start in zip(tensors, starts, strict=True)
    )


@kernel(MOVE)
def _block(rows: Array, *, start: int, shape: tuple[int, ...], last: bool) -> Array:
    """Return the rows that belong to one tensor of `shape`, with that shape first or last."""
    part = rows[start : start + math.prod(shape)]
    return jnp.moveaxis(part, 0, -1).reshape(rows.shape[1:] + shape) if last else part.reshape(shape + rows.shape[1:])


def _jacobian_rule(fn: Callable[..., Any], forward: bool, positions: tuple[int, ...], has_aux: bool, *args: Any) -> Any:
    check_in_range(positions, args)
    inputs = [check_type("the input", args[i], Tensor) for i in positions]
    run = Differentiated(fn, args, {}, positions, (), has_aux)
    outputs, structure = flatten(run.output)

    def pull(*seeds: Tensor) -> Any:
        return run.gradients(unflatten(structure, seeds))[0]

    if forward:
        zeros = [gradient_for(x, None, nested=False) for x in outputs]
        push = record(lambda seeds: (pull(*seeds), None), zeros).pullback
    spanned = inputs if forward else outputs
    rows = vmap(lambda *seeds: push(seeds) if forward else pull(*seeds))(*_basis(*spanned))
    starts = [sum(x.size for x in spanned[:k]) for k in range(len(spanned))]
    blocks = [
        [_block(r, start=s, shape=x.shape, last=forward) for r in rows] for x, s in zip(spanned, starts, strict=True)
    ]
    by_output = zip(*blocks, strict=True) if forward else blocks
    found = _one_or_all([_one_or_all(row) for row in by_output])
    return (found, _one_or_all(run.aux)) if has_aux else found


def jacfwd(fn: Callable[..., Any], grad_position: Any = 0, has_aux: bool = False) -> Callable[..., Any]:
    """Return a function that gives the Jacobian of `fn`, one column at a time: for few inputs and many outputs.

    Each block has the shape of its output followed by that of its input. Several outputs give a tuple with an item for
    each, and several inputs make each item a tuple.
    """
    return _Staged(fn, _jacobian_rule, True, checked_positions(grad_position), check_bool("has_aux", has_aux))


def jacrev(fn: Callable[..., Any], grad_position: Any = 0, has_aux: bool = False) -> Callable[..., Any]:
    """Like `jacfwd`, one row at a time: for many inputs and few outputs."""
    return _Staged(fn, _jacobian_rule, False, checked_positions(grad_position), check_bool("has_aux", has_aux))


@kernel(ARITHMETIC)
def _polynomial(t: Array, x: Array, derivatives: Array) -> Array:
    """Return the curve through `x` that has the given derivatives at t = 0."""
    total = jnp.zeros_like(x)
    for k in range(len(derivatives), 0, -1):
        total = (total + derivatives[k - 1]) * t / k
    return x + total


def _jet_rule(fn: Callable[..., Any], primals: tuple[Tensor, ...], series: tuple[Tensor, ...]) -> tuple[Any, Any]:
    """Differentiate `fn` along a curve, by nesting forward mode once for each order."""

    def value(t: Tensor) -> list[Any]:
        return [
            traceable(fn)(*(astype(_polynomial(t, *pair), pair[0].dtype) for pair in zip(primals, series, strict=True)))
        ]

    def one_more(lower: Callable[[Tensor], list[Any]]) -> Callable[[Tensor], list[Any]]:
        def higher(t: Tensor) -> list[Any]:
            values, slopes, _ = _jvp(lower, [t], [Tensor(1, t.dtype)])
            return [*values, slopes[-1]]

        return higher

    along: Callable[[Tensor], list[Any]] = value
    for _ in range(len(series[0])):
        along = one_more(along)
    output, *orders = along(Tensor(0, primals[0].dtype))
    columns = zip(*(flatten(order)[0] for order in orders), strict=True)
    return output, unflatten(flatten(output)[1], (stack_along(*column, axis=0) for column in columns))


def _floats(name: str, value: Any) -> tuple[Tensor, ...]:
    tensors = [check_type(name, item, Tensor) for item in _as_tuple(name, value)]
    return tuple(x if x.is_floating_point() else astype(x, float32) for x in tensors)


def jet(fn: Callable[..., Any], primals: Any, series: Any) -> tuple[Any, Any]:
    """Return `fn(*primals)` and its derivatives of order 1 to n, given those of the inputs along axis 0 of `series`."""
    points, curves = _floats("primals", primals), _floats("series", series)
    orders = {curve.shape[:1] for curve in curves}
    if [x.shape for x in points] != [curve.shape[1:] for curve in curves] or len(orders) != 1 or orders & {(), (0,)}:
        raise bad_value(
            f"each of 'series' must have shape (order, *shape of its primal), but the primals have shapes "
            f"{[x.shape for x in points]} and the series {[curve.shape for curve in curves]}."
        )
    return _Staged(fn, _jet_rule)(points, curves)


@kernel()
def _unit_speed(x: Array, *, order: int) -> Array:
    return jnp.zeros((order, *x.shape), x.dtype).at[0].set(1)


def derivative(fn: Callable[..., Any], primals: Any, order: int) -> tuple[Any, Any]:
    """Return `fn(*primals)` and its derivative of one order, with every input moving at unit speed."""
    points = _floats("primals", primals)
    output, orders = jet(fn, points, [_unit_speed(x, order=check_int("order", order, 1)) for x in points])
    return output, map_tensors(lambda stacked: stacked[-1], orders)
