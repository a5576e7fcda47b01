"""Powers, roots, exponentials and logarithms."""

from __future__ import annotations

import jax.numpy as jnp
from jax import Array, lax

from msjax.base import dtypes
from msjax.base.promotion import ARITHMETIC, FLOAT
from msjax.base.wide_types import widest_float, widest_int
from msjax.core.aliases import TensorLike
from msjax.core.casting import astype
from msjax.core.dispatch import as_tensor, kernel
from msjax.core.primitive import Primitive
from msjax.core.tensor import Tensor
from msjax.runtime import devices

__all__ = [
    "pow", "pows", "tensor_pow", "Pow", "float_power", "square", "Square", "sqrt", "Sqrt", "SqrtGrad", "rsqrt", "Rsqrt",
    "RsqrtGrad", "exp", "tensor_exp", "Exp", "exp2", "expm1", "tensor_expm1", "Expm1", "ldexp", "log", "Log", "log2",
    "log10", "log1p", "Log1p", "logaddexp", "logaddexp2", "xlogy", "Xlogy",
]  # fmt: skip

# A Python int exponent up to this is compiled in, as multiplications. Larger ones share one kernel.
_LARGEST_STATIC_EXPONENT = 8


@kernel(ARITHMETIC, autocast="float32")
def _integer_pow(x: Array, *, exponent: int) -> Array:
    return lax.integer_pow(x.astype(widest_int()) if x.dtype == bool else x, exponent)


@kernel(ARITHMETIC, autocast="float32")
def _pow(x: Array, y: Array) -> Array:
    if not jnp.issubdtype(x.dtype, jnp.signedinteger):
        return jnp.power(x, y)
    # A negative power of an integer truncates to 0, unless the base is 1 or -1.
    return jnp.where((y < 0) & (jnp.abs(x) != 1), 0, jnp.power(x, jnp.abs(y)))


def pow(input: TensorLike, exponent: TensorLike) -> Tensor:
    """Return `input ** exponent`. Integers give integers."""
    if type(exponent) is int and 0 <= exponent <= _LARGEST_STATIC_EXPONENT:
        return _integer_pow(input, exponent=exponent)
    return _pow(input, exponent)


pows = tensor_pow = pow


class Pow(Primitive):
    """Operator form of `pow`."""

    def __call__(self, input: TensorLike, exponent: TensorLike) -> Tensor:
        return pow(input, exponent)


def float_power(input: TensorLike, exponent: TensorLike) -> Tensor:
    """Return `input ** exponent` in float64, or in complex128 if either is complex."""
    is_complex = any(as_tensor(x).is_complex() for x in (input, exponent))
    dtype = dtypes.complex128 if is_complex else dtypes.float64
    return _pow(astype(input, dtype), astype(exponent, dtype))


@kernel(ARITHMETIC)
def _square(x: Array) -> Array:
    return x if x.dtype == bool else jnp.square(x)


def square(input: Tensor) -> Tensor:
    """Return `input * input`."""
    return _square(input)


class Square(Primitive):
    """Operator form of `square`."""

    def __call__(self, input: Tensor) -> Tensor:
        return square(input)


def square_root(x: Array) -> Array:
    """Return the square root, rounded once. A GPU's own float32 root can miss that of a perfect square."""
    return (
        jnp.sqrt(x) if devices.is_cpu or x.dtype != jnp.float32 else jnp.sqrt(x.astype(widest_float())).astype(x.dtype)
    )


@kernel(FLOAT, reuses=True)
def _sqrt(x: Array) -> Array:
    return square_root(x)


def sqrt(x: Tensor) -> Tensor:
    """Return the square root of each element, in the same shape. That of a negative real number is NaN.

    >>> ops.sqrt(Tensor([4.0, -1.0])).tolist()
    [2.0, nan]
    """
    return _sqrt(x)


class Sqrt(Primitive):
    """Operator form of `sqrt`.

    >>> ops.Sqrt()(Tensor([9.0])).tolist()
    [3.0]
    """

    def __call__(self, x: Tensor) -> Tensor:
        return sqrt(x)


@kernel(FLOAT)
def _sqrt_grad(y: Array, dy: Array) -> Array:
    return dy / (2 * jnp.conj(y))


class SqrtGrad(Primitive):
    """The gradient of `sqrt`, from its output `y`."""

    def __call__(self, y: Tensor, dy: Tensor) -> Tensor:
        return _sqrt_grad(y, dy)


@kernel(FLOAT, autocast="float32", reuses=True)
def _rsqrt(x: Array) -> Array:
    return lax.rsqrt(x)


def rsqrt(input: Tensor) -> Tensor:
    """Return `1 / sqrt(input)`."""
    return _rsqrt(input)


class Rsqrt(Primitive):
    """Operator form of `rsqrt`."""

    def __call__(self, input: Tensor) -> Tensor:
        return rsqrt(input)


@kernel(FLOAT)
def _rsqrt_grad(y: Array, dy: Array) -> Array:
    return -0.5 * dy * jnp.conj(y) ** 3


class RsqrtGrad(Primitive):
    """The gradient of `rsqrt`, from its output `y`."""

    def __call__(self, y: Tensor, dy: Tensor) -> Tensor:
        return _rsqrt_grad(y, dy)


@kernel(FLOAT, autocast="float32", reuses=True)
def _exp(x: Array) -> Array:
    return jnp.exp(x)


def exp(input: Tensor) -> Tensor:
    """Return `e ** input` for each element, in the same shape. Integers give float32.

    >>> round(float(ops.exp(Tensor(1))), 3)
    2.718
    """
    return _exp(input)


tensor_exp = exp


class Exp(Primitive):
    """Operator form of `exp`.

    >>> ops.Exp()(Tensor([0.0])).tolist()
    [1.0]
    """

    def __call__(self, input: Tensor) -> Tensor:
        return exp(input)


@kernel(FLOAT)
def _exp2(x: Array) -> Array:
    return jnp.power(2, x)


def exp2(input: Tensor) -> Tensor:
    """Return `2 ** input`, exactly for whole numbers."""
    return _exp2(input)


@kernel(FLOAT, autocast="float32", reuses=True)
def _expm1(x: Array) -> Array:
    return jnp.expm1(x)


def expm1(input: Tensor) -> Tensor:
    """Return `exp(input) - 1`, precise near 0."""
    return _expm1(input)


tensor_expm1 = expm1


class Expm1(Primitive):
    """Operator form of `expm1`."""

    def __call__(self, input: Tensor) -> Tensor:
        return expm1(input)


@kernel(FLOAT)
def _ldexp(x: Array, y: Array) -> Array:
    # In two steps, since `2 ** y` may overflow where the product does not.
    half = jnp.trunc(jnp.nan_to_num(lax.stop_gradient(y).real) / 2).astype(y.dtype)
    return x * jnp.power(2, half) * jnp.power(2, y - half)


def ldexp(x: TensorLike, other: TensorLike) -> Tensor:
    """Return `x * 2 ** other`."""
    return _ldexp(x, other)


@kernel(FLOAT, autocast="float32")
def _log(x: Array) -> Array:
    return jnp.log(x)


def log(input: Tensor) -> Tensor:
    """Return the natural logarithm of each element, in the same shape.

    >>> ops.log(Tensor([1.0, 0.0, -1.0])).tolist()
    [0.0, -inf, nan]
    """
    return _log(input)


class Log(Primitive):
    """Operator form of `log`.

    >>> ops.Log()(Tensor([1.0])).tolist()
    [0.0]
    """

    def __call__(self, input: Tensor) -> Tensor:
        return log(input)


@kernel(FLOAT, autocast="float32")
def _log2(x: Array) -> Array:
    return jnp.log2(x)


def log2(input: Tensor) -> Tensor:
    """Return the logarithm to base 2."""
    return _log2(input)


@kernel(FLOAT, autocast="float32")
def _log10(x: Array) -> Array:
    return jnp.log10(x)


def log10(input: Tensor) -> Tensor:
    """Return the logarithm to base 10."""
    return _log10(input)


@kernel(FLOAT, autocast="float32")
def _log1p(x: Array) -> Array:
    return jnp.log1p(x)


def log1p(input: Tensor) -> Tensor:
    """Return `log(1 + input)`, precise near 0."""
    return _log1p(input)


class Log1p(Primitive):
    """Operator form of `log1p`."""

    def __call__(self, input: Tensor) -> Tensor:
        return log1p(input)


@kernel(FLOAT)
def _logaddexp(x: Array, y: Array) -> Array:
    return jnp.logaddexp(x, y)


def logaddexp(input: TensorLike, other: TensorLike) -> Tensor:
    """Return `log(exp(input) + exp(other))`, without overflow."""
    return _logaddexp(input, other)


@kernel(FLOAT)
def _logaddexp2(x: Array, y: Array) -> Array:
    return jnp.logaddexp2(x, y)


def logaddexp2(input: TensorLike, other: TensorLike) -> Tensor:
    """Return `log2(2**input + 2**other)`, without overflow."""
    return _logaddexp2(input, other)


@kernel(FLOAT)
def _xlogy(x: Array, y: Array) -> Array:
    return x * jnp.log(jnp.where((x == 0) & ((y.real <= 0) | jnp.isinf(y)), 1, y))


def xlogy(input: TensorLike, other: TensorLike) -> Tensor:
    """Return `input * log(other)`, which is 0 where `input` is 0 and `other` is not NaN."""
    return _xlogy(input, other)


class Xlogy(Primitive):
    """Operator form of `xlogy`."""

    def __call__(self, input: TensorLike, other: TensorLike) -> Tensor:
        return xlogy(input, other)
