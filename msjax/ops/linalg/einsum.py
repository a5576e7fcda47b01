"""Sums of products over chosen axes of tensors."""

from __future__ import annotations

import string
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from msjax.base.checks import check_axis, check_int, check_ints, check_rank, check_shape, check_type, plain
from msjax.base.errors import bad_value
from msjax.base.promotion import COMMON
from msjax.core.aliases import Axes
from msjax.core.dispatch import kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.runtime.precision import precision

__all__ = ["dot", "inner", "tensor_dot", "batch_dot", "einsum", "Einsum", "EinsumGrad"]

_LABELS = string.ascii_uppercase + string.ascii_lowercase


@kernel(COMMON, autocast="half")
def _contract(x: Array, y: Array, *, left: tuple[int, ...], right: tuple[int, ...], batched: bool = False) -> Array:
    left, right = (
        tuple(check_axis(i, x.ndim, "axes") for i in left),
        tuple(check_axis(i, y.ndim, "axes") for i in right),
    )
    batch = (0,) * batched
    if any(len(set(axes + batch)) != len(axes + batch) for axes in (left, right)):
        raise bad_value(
            f"'axes' must name no axis twice{', nor the batch axis' * batched}, but got {left} and {right}."
        )
    if [x.shape[i] for i in left + batch] != [y.shape[i] for i in right + batch]:
        raise bad_value(f"axes {batch + left} of shape {x.shape} must match axes {batch + right} of shape {y.shape}.")
    return lax.dot_general(x, y, ((left, right), (batch, batch)), precision=precision())


def _ranks(x: Tensor, y: Tensor) -> tuple[int, int]:
    return check_type("input", x, Tensor).ndim, check_type("other", y, Tensor).ndim


def dot(input: Tensor, other: Tensor) -> Tensor:
    """Sum products over the last axis of `input` and the last but one of `other`, or its only one."""
    if 0 in _ranks(input, other):
        raise bad_value(f"the inputs must have rank 1 or more, but have shapes {input.shape} and {other.shape}. Use *.")
    return _contract(input, other, left=(-1,), right=(max(other.ndim - 2, 0),))


def inner(input: Tensor, other: Tensor) -> Tensor:
    """Sum products over the last axis of each input. A rank-0 input scales the other."""
    axes = () if 0 in _ranks(input, other) else (-1,)
    return _contract(input, other, left=axes, right=axes)


def tensor_dot(x1: Tensor, x2: Tensor, axes: Any) -> Tensor:
    """Sum products over a pair of axes or lists of axes. An int n means the last n of `x1` and the first of `x2`."""
    axes = plain(axes)
    if not isinstance(axes, tuple):
        count = check_int("axes", axes, 0, min(_ranks(x1, x2)))
        axes = tuple(range(-count, 0)), tuple(range(count))
    if len(axes) != 2:
        raise bad_value(f"'axes' must be an int or a pair, one item for each input, but got {axes}.")
    return _contract(x1, x2, left=check_ints("axes", axes[0]), right=check_ints("axes", axes[1]))


def batch_dot(x1: Tensor, x2: Tensor, axes: Axes | None = None) -> Tensor:
    """Sum products over one axis of each sample, by default as `dot` does. The result has at least rank 2."""
    check_rank("x1", x1, at_least=2)
    check_rank("x2", x2, at_least=2)
    if not isinstance(axes, (int, tuple, list, type(None))):
        raise bad_value(f"'axes' must be an int, a pair of ints or None, but got {axes!r}.")
    left, right = (-1, max(x2.ndim - 2, 1)) if axes is None else check_ints("axes", axes, 2)
    result = _contract(x1, x2, left=(left,), right=(right,), batched=True)
    return result.reshape(len(result), 1) if result.ndim == 1 else result


@kernel(COMMON, autocast="half")
def _einsum(*operands: Array, equation: str) -> Array:
    return jnp.einsum(equation, *operands, precision=precision())


@kernel(COMMON)
def _einsum_grad(dout: Array, *operands: Array, equation: str) -> tuple[Array, ...]:
    out, pull = jax.vjp(lambda *inputs: _einsum.function(*inputs, equation=equation), *operands)
    check_shape("dout", dout, out.shape)
    return pull(dout)


def _subscripts(numbers: Sequence[Any]) -> str:
    return "".join("..." if n is Ellipsis else _LABELS[check_int("label", n, 0, len(_LABELS) - 1)] for n in numbers)


def einsum(equation: Any, *operands: Any) -> Tensor:
    """Sum products in Einstein's notation: an equation and Tensors, or each Tensor followed by a list of labels."""
    if isinstance(equation, Tensor):
        items: tuple[Any, ...] = (equation, *operands)
        output = "->" + _subscripts(items[-1]) if len(items) % 2 else ""
        equation, operands = ",".join(map(_subscripts, items[1::2])) + output, items[:-1:2]
    elif len(operands) == 1 and isinstance(operands[0], (tuple, list)):
        operands = tuple(operands[0])
    if not operands:
        raise bad_value(f"the equation {equation!r} has no operands. Pass one Tensor for each of its terms.")
    return _einsum(*operands, equation=check_type("equation", equation, str))


class _Equation(Primitive):
    @prim_attr_register
    def __init__(self, equation: str) -> None:
        self.equation = check_type("equation", equation, str)


class Einsum(_Equation):
    """Operator form of `einsum`, which takes the operands as one tuple."""

    def __call__(self, operands: Sequence[Tensor]) -> Tensor:
        return einsum(self.equation, *check_type("operands", operands, tuple, list))


class EinsumGrad(_Equation):
    """The gradients of `Einsum` for its operands. `dout` may come in a tuple."""

    def __call__(self, operands: Sequence[Tensor], dout: Any) -> tuple[Tensor, ...]:
        (dout,) = dout if isinstance(dout, (tuple, list)) else (dout,)
        return _einsum_grad(dout, *operands, equation=self.equation)
