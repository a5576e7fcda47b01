"""Smooth elementwise activations."""

from __future__ import annotations

import math

import jax
import jax.numpy as jnp
from jax import Array, lax

from msjax.base.checks import check_axis, check_choice, check_int, check_number
from msjax.base.errors import bad_value
from msjax.base.promotion import FLOAT, FLOAT_ONLY
from msjax.core.dispatch import gradient_kernel, kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.state import write
from msjax.core.tensor import Tensor

__all__ = [
    "tanh", "tanh_", "Tanh", "TanhGrad", "tanhshrink",
    "gelu", "GeLU", "Gelu", "GeLUGrad", "fast_gelu", "FastGeLU", "FastGelu", "FastGeLUGrad",
    "sigmoid", "inplace_sigmoid", "Sigmoid", "SigmoidGrad", "logsigmoid", "silu", "SiLU", "SiLUGrad",
    "softplus", "Softplus", "SoftplusGrad", "softsign", "Softsign", "mish", "Mish",
    "elu", "Elu", "EluGrad", "selu", "SeLU", "SeluGrad", "celu", "CeLU",
    "glu", "GLU", "GluGrad", "swiglu",
]  # fmt: skip

# The constants with which `selu` keeps a mean of 0 and a variance of 1.
_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805


@kernel(FLOAT, reuses=True)
def _tanh(x: Array) -> Array:
    return jnp.tanh(x)


@kernel(FLOAT)
def _tanh_grad(y: Array, dy: Array) -> Array:
    return dy * jnp.conj((1 - y) * (1 + y))


def tanh(input: Tensor) -> Tensor:
    """Return the hyperbolic tangent of each element, in the same shape. Integers give float32.

    >>> ops.tanh(Tensor([-20, 0])).tolist()
    [-1.0, 0.0]
    """
    return _tanh(input)


def tanh_(input: Tensor) -> Tensor:
    """Apply `tanh` in place."""
    write(input, _tanh(input).astype(input.dtype))
    return input


class Tanh(Primitive):
    """Operator form of `tanh`."""

    def __call__(self, input: Tensor) -> Tensor:
        return tanh(input)


class TanhGrad(Primitive):
    """The gradient of `tanh`, from its output `y` and that output's gradient."""

    def __call__(self, y: Tensor, dy: Tensor) -> Tensor:
        return _tanh_grad(y, dy)


def _gelu_gate(x: Array) -> Array:
    return (1 + jnp.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2


@jax.custom_jvp
def _tanh_gelu(x: Array) -> Array:
    return x * _gelu_gate(x)


@_tanh_gelu.defjvp
def _tanh_gelu_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    # One slope is all that the backward pass keeps. Beyond 30 the gate is 0 or 1, and the bound keeps 0 * inf out.
    (x,), (dx,) = primals, tangents
    gate, bounded = _gelu_gate(x), jnp.clip(x, -30, 30)
    rise = math.sqrt(8 / math.pi) * (1 + 3 * 0.044715 * bounded**2)
    return x * gate, (gate + bounded * gate * (1 - gate) * rise) * dx


@kernel(FLOAT_ONLY)
def _gelu(x: Array, *, approximate: bool) -> Array:
    if not approximate:
        return x * lax.erfc(-x / math.sqrt(2)) / 2
    return _tanh_gelu(x)


_gelu_grad = gradient_kernel(_gelu)


def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """Return `x` times the normal distribution function at `x`: exactly, or by the "tanh" formula."""
    return _gelu(input, approximate=check_choice("approximate", approximate, ("none", "tanh")) == "tanh")


class GeLU(Primitive):
    """Operator form of `gelu` with the tanh formula."""

    def __call__(self, x: Tensor) -> Tensor:
        return gelu(x, "tanh")


Gelu = GeLU


class GeLUGrad(Primitive):
    """The gradient of `GeLU` at `x`. The output `y` is part of the signature, but is not needed."""

    def __call__(self, dy: Tensor, x: Tensor, y: Tensor) -> Tensor:
        return _gelu_grad(dy, x, approximate=True)


@kernel(FLOAT)
def _tanhshrink(x: Array) -> Array:
    return x - jnp.tanh(x)


def tanhshrink(input: Tensor) -> Tensor:
    """Return `x - tanh(x)`."""
    return _tanhshrink(input)


@kernel(FLOAT, reuses=True)
def _sigmoid(x: Array) -> Array:
    return lax.logistic(x)


@kernel(FLOAT)
def _sigmoid_grad(y: Array, dy: Array) -> Array:
    return dy * jnp.conj(y * (1 - y))


def sigmoid(input: Tensor) -> Tensor:
    """Return `1 / (1 + exp(-x))` for each element, in the same shape. Integers give float32.

    >>> ops.sigmoid(Tensor([0, 100])).tolist()
    [0.5, 1.0]
    """
    return _sigmoid(input)


def inplace_sigmoid(input: Tensor) -> Tensor:
    """In-place form of `sigmoid`."""
    write(input, _sigmoid(input).astype(input.dtype))
    return input


class Sigmoid(Primitive):
    """Operator form of `sigmoid`.

    >>> ops.Sigmoid()(Tensor([0.0])).tolist()
    [0.5]
    """

    def __call__(self, input: Tensor) -> Tensor:
        return sigmoid(input)


class SigmoidGrad(Primitive):
    """The gradient of `sigmoid`, from its output `y` and that output's gradient."""

    def __call__(self, y: Tensor, dy: Tensor) -> Tensor:
        return _sigmoid_grad(y, dy)


@kernel(FLOAT_ONLY)
def _logsigmoid(x: Array) -> Array:
    return jax.nn.log_sigmoid(x)


def logsigmoid(x: Tensor) -> Tensor:
    """Return `log(sigmoid(x))`, without underflow."""
    return _logsigmoid(x)


@kernel(FLOAT_ONLY)
def _silu(x: Array) -> Array:
    return x * lax.logistic(x)


@kernel(FLOAT_ONLY)
def _fast_gelu(x: Array) -> Array:
    return x * lax.logistic(1.702 * x)


_silu_grad = gradient_kernel(_silu)
_fast_gelu_grad = gradient_kernel(_fast_gelu)


def silu(input: Tensor) -> Tensor:
    """Return `x * sigmoid(x)`."""
    return _silu(input)


class SiLU(Primitive):
    """Operator form of `silu`."""

    def __call__(self, input: Tensor) -> Tensor:
        return silu(input)


class SiLUGrad(Primitive):
    """The gradient of `silu` at `x`."""

    def __call__(self, dout: Tensor, x: Tensor) -> Tensor:
        return _silu_grad(dout, x)


def fast_gelu(x: Tensor) -> Tensor:
    """Return `x * sigmoid(1.702 * x)`, which is close to `gelu`."""
    return _fast_gelu(x)


class FastGeLU(Primitive):
    """Operator form of `fast_gelu`."""

    def __call__(self, x: Tensor) -> Tensor:
        return fast_gelu(x)


FastGelu = FastGeLU


class FastGeLUGrad(Primitive):
    """The gradient of `fast_gelu` at `x`."""

    def __call__(self, dy: Tensor, x: Tensor) -> Tensor:
        return _fast_gelu_grad(dy, x)


@kernel(FLOAT_ONLY, autocast="float32")
def _softplus(x: Array, beta: Array | None = None, limit: Array | None = None) -> Array:
    if beta is None or limit is None:
        return jax.nn.softplus(x)
    return jnp.where(beta * x > limit, x, jax.nn.softplus(beta * x) / beta)


_softplus_grad = gradient_kernel(_softplus)


def softplus(input: Tensor, beta: float = 1, threshold: float = 20) -> Tensor:
    """Return `log(1 + exp(beta * x)) / beta`, or `x` itself where `beta * x` exceeds `threshold`."""
    return _softplus(input, check_number("beta", beta), check_number("threshold", threshold))


class Softplus(Primitive):
    """Operator form of `softplus`, with a `beta` of 1 and no threshold."""

    def __call__(self, input_x: Tensor) -> Tensor:
        return _softplus(input_x)


class SoftplusGrad(Primitive):
    """The gradient of `Softplus` at `x`."""

    def __call__(self, dout: Tensor, x: Tensor) -> Tensor:
        return _softplus_grad(dout, x)


@kernel(FLOAT_ONLY)
def _softsign(x: Array) -> Array:
    return x / (1 + jnp.abs(x))


def softsign(x: Tensor) -> Tensor:
    """Return `x / (1 + |x|)`."""
    return _softsign(x)


class Softsign(Primitive):
    """Operator form of `softsign`."""

    def __call__(self, input_x: Tensor) -> Tensor:
        return softsign(input_x)


@kernel(FLOAT_ONLY)
def _mish(x: Array) -> Array:
    return x * jnp.tanh(jax.nn.softplus(x))


def mish(x: Tensor) -> Tensor:
    """Return `x * tanh(softplus(x))`."""
    return _mish(x)


class Mish(Primitive):
    """Operator form of `mish`."""

    def __call__(self, x: Tensor) -> Tensor:
        return mish(x)


@kernel(FLOAT_ONLY)
def _elu(x: Array, alpha: Array | float, scale: Array | float = 1, steepness: Array | float = 1) -> Array:
    return scale * jnp.where(x > 0, x, alpha * jnp.expm1(steepness * jnp.where(x > 0, 0, x)))


@kernel(FLOAT_ONLY)
def _elu_grad(dy: Array, y: Array, alpha: Array, scale: Array) -> Array:
    return dy * jnp.where(y > 0, scale, y + alpha * scale)


def elu(input_x: Tensor, alpha: float = 1.0) -> Tensor:
    """Return `x` where it is positive and `alpha * (exp(x) - 1)` elsewhere."""
    return _elu(input_x, check_number("alpha", alpha))


def selu(input_x: Tensor) -> Tensor:
    """Return `1.0507 * elu(x, 1.6733)`."""
    return _elu(input_x, _SELU_ALPHA, _SELU_SCALE)


def celu(x: Tensor, alpha: float = 1.0) -> Tensor:
    """Return `x` where it is positive and `alpha * (exp(x / alpha) - 1)` elsewhere."""
    if check_number("alpha", alpha) == 0:
        raise bad_value("'alpha' must not be 0, since it divides the input.")
    return _elu(x, alpha, 1, 1 / alpha)


class Elu(Primitive):
    """Operator form of `elu`."""

    @prim_attr_register
    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = check_number("alpha", alpha)

    def __call__(self, input_x: Tensor) -> Tensor:
        return elu(input_x, self.alpha)


class EluGrad(Primitive):
    """The gradient of `elu` with an `alpha` of 1, from its output."""

    def __call__(self, dout: Tensor, out: Tensor) -> Tensor:
        return _elu_grad(dout, out, 1, 1)


class SeLU(Primitive):
    """Operator form of `selu`."""

    def __call__(self, input_x: Tensor) -> Tensor:
        return selu(input_x)


class SeluGrad(Primitive):
    """The gradient of `selu`, from its output."""

    def __call__(self, gradient: Tensor, result: Tensor) -> Tensor:
        return _elu_grad(gradient, result, _SELU_ALPHA, _SELU_SCALE)


class CeLU(Primitive):
    """Operator form of `celu`."""

    @prim_attr_register
    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = check_number("alpha", alpha)

    def __call__(self, x: Tensor) -> Tensor:
        return celu(x, self.alpha)


def _halves(x: Array, axis: int) -> list[Array]:
    axis = check_axis(axis, x.ndim)
    if not x.ndim or x.shape[axis] % 2:
        raise bad_value(f"the input is cut in two along axis {axis}, which must be even, but its shape is {x.shape}.")
    return jnp.split(x, 2, axis)


@kernel(FLOAT_ONLY)
def _glu(x: Array, *, axis: int) -> Array:
    value, gate = _halves(x, axis)
    return value * lax.logistic(gate)


@kernel(FLOAT_ONLY)
def _swiglu(x: Array, *, axis: int) -> Array:
    gate, value = _halves(x, axis)
    return _silu.function(gate) * value


_glu_grad = gradient_kernel(_glu)


def glu(x: Tensor, axis: int = -1) -> Tensor:
    """Return `a * sigmoid(b)` for the two halves of `x` along `axis`."""
    return _glu(x, axis=check_int("axis", axis))


def swiglu(input: Tensor, dim: int = -1) -> Tensor:
    """Return `silu(a) * b` for the two halves of `input` along `dim`."""
    return _swiglu(input, axis=check_int("dim", dim))


class GLU(Primitive):
    """Operator form of `glu`."""

    @prim_attr_register
    def __init__(self, axis: int = -1) -> None:
        self.axis = check_int("axis", axis)

    def __call__(self, x: Tensor) -> Tensor:
        return glu(x, self.axis)


class GluGrad(Primitive):
    """The gradient of `glu` at `x`."""

    @prim_attr_register
    def __init__(self, axis: int) -> None:
        self.axis = check_int("axis", axis)

    def __call__(self, grads: Tensor, x: Tensor) -> Tensor:
        return _glu_grad(grads, x, axis=self.axis)
