"""Softmax and its logarithm."""

from __future__ import annotations

import functools

import jax
import jax.numpy as jnp
from jax import Array, lax

from msjax.base.checks import check_axes, check_axis, check_bool, check_int, check_ints, check_number, check_shape
from msjax.base.promotion import FLOAT_ONLY
from msjax.core.aliases import DTypeLike
from msjax.core.dispatch import kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.random import key_of, next_key
from msjax.core.tensor import Tensor

__all__ = [
    "softmax", "Softmax", "SoftmaxGrad", "softmin", "gumbel_softmax",
    "log_softmax", "LogSoftmax", "LogSoftmaxExt", "LogSoftmaxGrad",
]  # fmt: skip


# Both derivatives are written in terms of the output, which is then all that the backward pass keeps.
@functools.partial(jax.custom_jvp, nondiff_argnums=(1,))
def _probabilities(x: Array, axes: tuple[int, ...]) -> Array:
    return jax.nn.softmax(x, axes)


@_probabilities.defjvp
def _probabilities_jvp(axes: tuple[int, ...], primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    y = _probabilities(*primals, axes)
    return y, y * (tangents[0] - (y * tangents[0]).sum(axes, keepdims=True))


@functools.partial(jax.custom_jvp, nondiff_argnums=(1,))
def _log_probabilities(x: Array, axes: tuple[int, ...]) -> Array:
    return jax.nn.log_softmax(x, axes)


@_log_probabilities.defjvp
def _log_probabilities_jvp(axes: tuple[int, ...], primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    y = _log_probabilities(*primals, axes)
    return y, tangents[0] - (jnp.exp(y) * tangents[0]).sum(axes, keepdims=True)


@kernel(FLOAT_ONLY, autocast="float32", reuses=True)
def _softmax(x: Array, *, axis: int | tuple[int, ...], negate: bool = False) -> Array:
    return _probabilities(-x if negate else x, check_axes(axis, x.ndim))


@kernel(FLOAT_ONLY)
def _softmax_grad(y: Array, dy: Array) -> Array:
    check_shape("dy", dy, y.shape)
    return y * (dy - (y * dy).sum(-1, keepdims=True))


def softmax(input: Tensor, axis: int = -1, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return `exp(x) / sum(exp(x))` along `axis`, without overflow, after a cast to `dtype` if given.

    Args:
        input: Floats of any shape, which the result keeps.
        axis: The axis along which the result sums to 1. A negative one counts from the last.
        dtype: A float dtype, or None for the input's.

    >>> ops.softmax(Tensor([[1000.0, 1000.0]])).tolist()
    [[0.5, 0.5]]
    """
    return _softmax(input if dtype is None else input.astype(dtype), axis=check_int("axis", axis))


def softmin(x: Tensor, axis: int | tuple[int, ...] = -1, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return the `softmax` of `-x`."""
    return _softmax(x if dtype is None else x.astype(dtype), axis=check_ints("axis", axis), negate=True)


class Softmax(Primitive):
    """Operator form of `softmax`. It is built with an axis, or a tuple of axes that are normalized together.

    >>> ops.Softmax(axis=0)(ops.ones((2, 1))).tolist()
    [[0.5], [0.5]]
    """

    @prim_attr_register
    def __init__(self, axis: int | tuple[int, ...] = -1) -> None:
        self.axis = check_ints("axis", axis)

    def __call__(self, input: Tensor) -> Tensor:
        return _softmax(input, axis=self.axis)


class SoftmaxGrad(Primitive):
    """The gradient of `softmax` along the last axis, from its output and that output's gradient."""

    def __call__(self, y: Tensor, dy: Tensor) -> Tensor:
        return _softmax_grad(y, dy)


@kernel(FLOAT_ONLY, raw="key")
def _gumbel_softmax(logits: Array, tau: Array, key: Array, *, hard: bool, axis: int) -> Array:
    axis = check_axis(axis, logits.ndim, "dim")
    soft = _softmax.function((logits + jax.random.gumbel(key_of(key), logits.shape, logits.dtype)) / tau, axis=axis)
    if not hard:
        return soft
    return jax.nn.one_hot(soft.argmax(axis), soft.shape[axis], dtype=soft.dtype, axis=axis) + (
        soft - lax.stop_gradient(soft)
    )


def gumbel_softmax(logits: Tensor, tau: float = 1.0, hard: bool = False, dim: int = -1) -> Tensor:
    """Draw a relaxed one-hot sample at temperature `tau`. A `hard` one is one-hot, with the soft one's gradient."""
    tau = check_number("tau", tau, 0, ends="()")
    return _gumbel_softmax(logits, tau, next_key(), hard=check_bool("hard", hard), axis=check_int("dim", dim))


@kernel(FLOAT_ONLY, autocast="float32", reuses=True)
def _log_softmax(x: Array, *, axis: int) -> Array:
    return _log_probabilities(x, check_axes(axis, x.ndim))


@kernel(FLOAT_ONLY)
def _log_softmax_grad(y: Array, dy: Array, *, axis: int) -> Array:
    check_shape("grad", dy, y.shape)
    return dy - jnp.exp(y) * dy.sum(check_axes(axis, y.ndim), keepdims=True)


def log_softmax(logits: Tensor, axis: int = -1) -> Tensor:
    """Return `x - log(sum(exp(x)))` along `axis`, without overflow."""
    return _log_softmax(logits, axis=check_int("axis", axis))


class LogSoftmax(Primitive):
    """Operator form of `log_softmax`."""

    @prim_attr_register
    def __init__(self, axis: int = -1) -> None:
        self.axis = check_int("axis", axis)

    def __call__(self, logits: Tensor) -> Tensor:
        return log_softmax(logits, self.axis)


class LogSoftmaxExt(Primitive):
    """Operator form of `log_softmax` with a cast. Without `dim` it is axis 0 for ranks 0, 1 and 3, and otherwise 1."""

    def __call__(self, input: Tensor, dim: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
        axis = int(input.ndim not in (0, 1, 3)) if dim is None else dim
        return log_softmax(input if dtype is None else input.astype(dtype), axis)


class LogSoftmaxGrad(Primitive):
    """The gradient of `log_softmax`, from its output and that output's gradient."""

    @prim_attr_register
    def __init__(self, axis: int = -1) -> None:
        self.axis = check_int("axis", axis)

    def __call__(self, logits: Tensor, grad: Tensor) -> Tensor:
        return _log_softmax_grad(logits, grad, axis=self.axis)
