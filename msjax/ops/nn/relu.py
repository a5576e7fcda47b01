"""Activations made of pieces: the rectifiers, the hard forms and the shrinks. NaN passes through each."""

from __future__ import annotations

import functools

import jax
import jax.numpy as jnp
from jax import Array

from msjax.base.checks import check_bool, check_number, check_rank, check_shape
from msjax.base.errors import bad_value
from msjax.base.promotion import COMMON, FLOAT, FLOAT_ONLY, LIKE_FIRST
from msjax.core.dispatch import gradient_kernel, kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.random import key_of, next_key
from msjax.core.residuals import RectifierKernel
from msjax.core.state import write
from msjax.core.tensor import Tensor
from msjax.ops.elementwise.python_ints import as_bound

__all__ = [
    "relu", "relu_", "ReLU", "ReluGrad", "ReLUV2", "ReluGradV2", "relu6", "ReLU6", "ReLU6Grad",
    "leaky_relu", "rrelu", "prelu", "PReLU", "PReLUGrad", "threshold", "hardtanh",
    "hardsigmoid", "HSigmoid", "HSigmoidGrad", "hardswish", "HSwish", "HSwishGrad",
    "hardshrink", "HShrink", "HShrinkGrad", "softshrink", "soft_shrink", "SoftShrink", "SoftShrinkGrad",
]  # fmt: skip


@functools.partial(RectifierKernel, rule=COMMON, raw=())
def _relu(x: Array) -> Array:
    return jax.nn.relu(x).astype(x.dtype)


@kernel(LIKE_FIRST, raw="x")
def _relu_grad(dy: Array, x: Array) -> Array:
    return jnp.where(x > 0, dy, 0)


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """Return `max(x, 0)`, whose slope at 0 is 0.

    Args:
        input: A Tensor of any shape, which the result keeps.
        inplace: Whether to write the result into `input`.

    >>> ops.relu(Tensor([-1.0, 2.0])).tolist()
    [0.0, 2.0]
    """
    return relu_(input) if check_bool("inplace", inplace) else _relu(input)


def relu_(input: Tensor) -> Tensor:
    """In-place form of `relu`."""
    write(input, _relu(input))
    return input


class ReLU(Primitive):
    """Operator form of `relu`.

    >>> ops.ReLU()(Tensor([-1.0, 2.0])).tolist()
    [0.0, 2.0]
    """

    def __call__(self, input: Tensor) -> Tensor:
        return _relu(input)


class ReluGrad(Primitive):
    """The gradient of `relu`, from its input or its output."""

    def __call__(self, y_backprop: Tensor, x: Tensor) -> Tensor:
        return _relu_grad(y_backprop, x)


@kernel()
def _positive_mask(x: Array) -> Array:
    return (x > 0).astype(jnp.uint8)


class ReLUV2(Primitive):
    """Operator form of `relu` that also returns the mask for `ReluGradV2`: one byte for each element."""

    def __call__(self, input_x: Tensor) -> tuple[Tensor, Tensor]:
        return _relu(input_x), _positive_mask(input_x)


class ReluGradV2(Primitive):
    """The gradient of `ReLUV2`, from its mask."""

    def __call__(self, gradients: Tensor, mask: Tensor) -> Tensor:
        check_shape("mask", mask, gradients.shape)
        return _relu_grad(gradients, mask)


def _clipped(x: Array, low: Array | int, high: Array | int) -> Array:
    """Clip with a slope of 0 on the bounds, where `jnp.clip` has a half."""
    return jnp.where(x <= low, low, jnp.where(x >= high, high, x))


@kernel(LIKE_FIRST)
def _hardtanh(x: Array, low: Array, high: Array) -> Array:
    return _clipped(x, low, high)


def hardtanh(input: Tensor, min_val: float = -1.0, max_val: float = 1.0) -> Tensor:
    """Clip to `[min_val, max_val]`, with a slope of 0 on the bounds."""
    low, high = check_number("min_val", min_val), check_number("max_val", max_val, min_val)
    return _hardtanh(input, as_bound(low, input, lower=True), as_bound(high, input, lower=False))


@kernel(COMMON)
def _relu6(x: Array) -> Array:
    return jnp.where(x > 6, 6, _relu.function(x))


_relu6_grad = gradient_kernel(_relu6)


def relu6(x: Tensor) -> Tensor:
    """Clip to `[0, 6]`. The slope is 0 at 0, and 1 at 6."""
    return _relu6(x)


class ReLU6(Primitive):
    """Operator form of `relu6`."""

    def __call__(self, x: Tensor) -> Tensor:
        return relu6(x)


class ReLU6Grad(Primitive):
    """The gradient of `relu6` at `x`."""

    def __call__(self, y_backprop: Tensor, x: Tensor) -> Tensor:
        return _relu6_grad(y_backprop, x)


@kernel(FLOAT)
def _leaky_relu(x: Array, slope: Array) -> Array:
    return jnp.where(x > 0, x, slope * x)


def leaky_relu(input: Tensor, alpha: float = 0.2) -> Tensor:
    """Return `x` where it is positive and `alpha * x` elsewhere."""
    return _leaky_relu(input, check_number("alpha", alpha))


@kernel(FLOAT_ONLY, raw="key")
def _rrelu(x: Array, lower: Array, upper: Array, key: Array) -> Array:
    return _leaky_relu.function(x, jax.random.uniform(key_of(key), x.shape, x.dtype, lower, upper))


def rrelu(input: Tensor, lower: float = 1 / 8, upper: float = 1 / 3) -> Tensor:
    """Return `leaky_relu` with a slope for each element drawn uniformly from `[lower, upper]`."""
    return _rrelu(input, check_number("lower", lower), check_number("upper", upper, lower), next_key())


@kernel(FLOAT_ONLY, autocast="half")
def _prelu(x: Array, weight: Array) -> Array:
    check_rank("weight", weight, 0, 1)
    channels = x.shape[1] if x.ndim > 1 else 1
    if weight.size not in (1, channels):
        raise bad_value(f"'weight' must have 1 or {channels} slopes for shape {x.shape}, but has {weight.size}.")
    return _leaky_relu.function(x, weight.reshape((-1,) + (1,) * (x.ndim - 2) if x.ndim > 1 else ()))


_prelu_grad = gradient_kernel(_prelu, (0, 1))


def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """Return `x` where it is positive and `weight * x` elsewhere, with one slope, or one for each of axis 1."""
    return _prelu(input, weight)


class PReLU(Primitive):
    """Operator form of `prelu`."""

    def __call__(self, x: Tensor, weight: Tensor) -> Tensor:
        return prelu(x, weight)


class PReLUGrad(Primitive):
    """The gradients of `prelu` for its input and its weight."""

    def __call__(self, dy: Tensor, x: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        return _prelu_grad(dy, x, weight)


@kernel(LIKE_FIRST)
def _threshold(x: Array, limit: Array, value: Array) -> Array:
    return jnp.where(x <= limit, value, x)


def threshold(input: Tensor, thr: float, value: float) -> Tensor:
    """Return `x` where it exceeds `thr`, and `value` elsewhere."""
    return _threshold(input, check_number("thr", thr), check_number("value", value))


@kernel(FLOAT)
def _hardsigmoid(x: Array) -> Array:
    return _clipped(x + 3, 0, 6) / 6


@kernel(FLOAT)
def _hardswish(x: Array) -> Array:
    return jnp.where(x <= -3, 0, x) * _hardsigmoid.function(x)


_hardsigmoid_grad = gradient_kernel(_hardsigmoid)
_hardswish_grad = gradient_kernel(_hardswish)


def hardsigmoid(input: Tensor) -> Tensor:
    """Return `relu6(x + 3) / 6`."""
    return _hardsigmoid(input)


def hardswish(input: Tensor) -> Tensor:
    """Return `x * hardsigmoid(x)`."""
    return _hardswish(input)


class HSigmoid(Primitive):
    """Operator form of `hardsigmoid`."""

    def __call__(self, input: Tensor) -> Tensor:
        return hardsigmoid(input)


class HSigmoidGrad(Primitive):
    """The gradient of `hardsigmoid` at `input_x`."""

    def __call__(self, grads: Tensor, input_x: Tensor) -> Tensor:
        return _hardsigmoid_grad(grads, input_x)


class HSwish(Primitive):
    """Operator form of `hardswish`."""

    def __call__(self, input: Tensor) -> Tensor:
        return hardswish(input)


class HSwishGrad(Primitive):
    """The gradient of `hardswish` at `x`."""

    def __call__(self, y_grad: Tensor, x: Tensor) -> Tensor:
        return _hardswish_grad(y_grad, x)


@kernel(FLOAT)
def _hardshrink(x: Array, lambd: Array) -> Array:
    return jnp.where(jnp.abs(x) <= lambd, 0, x)


@kernel(FLOAT)
def _softshrink(x: Array, lambd: Array) -> Array:
    return jnp.where(jnp.abs(x) <= lambd, 0, x - jnp.sign(x) * lambd)


_shrink_grad = gradient_kernel(_hardshrink)  # both shrinks have the same slope


def hardshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """Return 0 within `[-lambd, lambd]`, and `x` outside."""
    return _hardshrink(input, check_number("lambd", lambd))


def softshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """Move `x` towards 0 by `lambd`, and no further than 0."""
    return _softshrink(input, check_number("lambd", lambd, 0))


soft_shrink = softshrink


class _Shrink(Primitive):
    @prim_attr_register
    def __init__(self, lambd: float = 0.5) -> None:
        self.lambd = check_number("lambd", lambd)


class HShrink(_Shrink):
    """Operator form of `hardshrink`."""

    def __call__(self, input: Tensor) -> Tensor:
        return hardshrink(input, self.lambd)


class HShrinkGrad(_Shrink):
    """The gradient of `hardshrink` at `features`."""

    def __call__(self, gradients: Tensor, features: Tensor) -> Tensor:
        return _shrink_grad(gradients, features, self.lambd)


class SoftShrink(_Shrink):
    """Operator form of `softshrink`."""

    def __call__(self, input: Tensor) -> Tensor:
        return softshrink(input, self.lambd)


class SoftShrinkGrad(_Shrink):
    """The gradient of `softshrink` at `input_x`."""

    def __call__(self, input_grad: Tensor, input_x: Tensor) -> Tensor:
        return _shrink_grad(input_grad, input_x, self.lambd)
