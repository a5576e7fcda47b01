"""Arrays whose axes are stored in another order, and the primitives that can work on them as they lie.

XLA's CPU convolution wants channels last. Left alone, XLA transposes before and after each one, and normalises and
pools in between with channels first, where it cannot use vector instructions.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array, lax

from msjax.base.jax_internals import set_xla_metadata

Order = tuple[int, ...]
SMALL = 4096  # an array of fewer elements stays in the first cache, where the order of its reads hardly matters


@jax.jit
def _fence(x: Array) -> Array:
    return x


def fenced(x: Array, fewest: int = SMALL) -> Array:
    """Return `x`, written out in memory. XLA removes an optimization barrier before it fuses loops, but not a call."""
    if np.size(x) < fewest:
        return x
    with set_xla_metadata(inlineable="false"):
        return _fence(x)


class Turned(NamedTuple):
    """A value held as `array`, whose axis `i` is the value's axis `order[i]`."""

    array: Array
    order: Order


jax.tree_util.register_pytree_node(Turned, lambda x: ([x.array], x.order), lambda order, held: Turned(held[0], order))


def turned(array: Array, order: Sequence[int]) -> Any:
    return array if list(order) == sorted(order) else Turned(array, tuple(order))


def laid_out(value: Any, order: Sequence[int]) -> Array:
    """Return the array whose axis `i` is the value's axis `order[i]`."""
    array, held = value if isinstance(value, Turned) else (value, tuple(range(len(order))))
    return lax.transpose(array, [held.index(axis) for axis in order])


def rearranged(value: Any, order: Sequence[int], alone: bool = True) -> Array:
    """As `laid_out`, in a loop of its own. Fused with others, a transpose makes all their reads strided.

    Unless it is to be `alone`, it may share that loop with what comes before, which suits a weight that is reversed.
    """
    array, held = value if isinstance(value, Turned) else (value, tuple(range(len(order))))
    if tuple(order) == held:
        return array
    return fenced(laid_out(Turned(fenced(array) if alone else array, held), order))


def upright(value: Any) -> Any:
    return rearranged(value, range(len(value.order))) if isinstance(value, Turned) else value


def picked(items: Sequence[Any], order: Order) -> tuple[Any, ...]:
    return tuple(items[axis] for axis in order)


def size_of(value: Any) -> int:
    return int(np.size(value.array if isinstance(value, Turned) else value))


def _common(operands: Sequence[Any]) -> tuple[Order, list[Any]] | None:
    """Lay the operands out as the largest turned one is, unless a plain one is larger still."""
    leader = max(operands, key=lambda x: (size_of(x), isinstance(x, Turned)))
    if not isinstance(leader, Turned):
        return None
    return leader.order, [laid_out(x, leader.order) if isinstance(x, Turned) or np.ndim(x) else x for x in operands]


def _elementwise(primitive: Any, operands: Sequence[Any], params: dict[str, Any]) -> Any:
    if (found := _common(operands)) is None:
        return None
    return Turned(primitive.bind(*found[1], **params), found[0])


def _concatenate(primitive: Any, operands: Sequence[Any], params: dict[str, Any]) -> Any:
    if (found := _common(operands)) is None:
        return None
    return Turned(lax.concatenate(found[1], found[0].index(params["dimension"])), found[0])


def _split(primitive: Any, operands: Sequence[Any], params: dict[str, Any]) -> Any:
    array, order = operands[0]
    return [Turned(piece, order) for piece in lax.split(array, params["sizes"], order.index(params["axis"]))]


def _reduce(primitive: Any, operands: Sequence[Any], params: dict[str, Any]) -> Any:
    (array, order), axes = operands[0], params["axes"]
    kept, held = [axis for axis in order if axis not in axes], tuple(sorted(map(order.index, axes)))
    return turned(primitive.bind(array, **params | {"axes": held}), [sorted(kept).index(axis) for axis in kept])


def _per_axis(*names: str) -> Rule:
    """Return the rule of a primitive whose parameters `names` each hold an item for every axis."""

    def rule(primitive: Any, operands: Sequence[Any], params: dict[str, Any]) -> Any:
        (array, order), *scalars = operands
        moved = {name: picked(params[name], order) for name in names if params[name] is not None}
        return Turned(primitive.bind(array, *scalars, **params | moved), order)

    return rule


# A rule takes a primitive, its operands and its parameters. It returns None to have the primitive run as it is.
Rule = Callable[[Any, Sequence[Any], dict[str, Any]], Any]

_ELEMENTWISE = (
    "abs add add_any and clamp convert_element_type copy div eq erf erfc exp expm1 ge gt integer_pow is_finite le log "
    "log1p logistic lt max min mul ne neg not or pow rsqrt select_n sign sqrt square stop_gradient sub tanh"
)
# By the primitive's name. These apply where an operand is turned.
RULES: dict[str, Rule] = {
    **dict.fromkeys(_ELEMENTWISE.split(), _elementwise),
    **dict.fromkeys(("reduce_sum", "reduce_max", "reduce_min"), _reduce),
    "concatenate": _concatenate,
    "split": _split,
    "optimization_barrier": lambda primitive, operands, params: lax.optimization_barrier(operands),
    "slice": _per_axis("start_indices", "limit_indices", "strides"),
    "pad": _per_axis("padding_config"),
    **dict.fromkeys(
        ("reduce_window_sum", "reduce_window_max"),
        _per_axis("window_dimensions", "window_strides", "padding", "base_dilation", "window_dilation"),
    ),
}
