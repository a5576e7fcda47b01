"""Elementwise sums, products and signs."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from msjax.base.checks import (
    check_type,
)
from msjax.base.dtypes import is_float
from msjax.base.errors import bad_value
from msjax.base.promotion import ARITHMETIC, COMMON, FLOAT, FLOAT_ONLY
from msjax.core.aliases import TensorLike
from msjax.core.dispatch import kernel
from msjax.core.primitive import Primitive
from msjax.core.residuals import SumKernel
from msjax.core.tensor import Tensor

__all__ = [
    "add", "tensor_add", "Add", "TensorAdd", "AddV2", "sub", "tensor_sub", "Sub", "mul", "multiply", "tensor_mul",
    "tensor_muls", "Mul", "subtract", "MulNoNan", "SquaredDifference", "addn", "accumulate_n", "AddN", "AccumulateNV2",
    "addcmul", "Addcmul", "addcdiv", "Addcdiv", "lerp", "Lerp", "LerpScalar", "neg", "negative", "Neg", "positive",
    "abs", "absolute", "Abs", "ComplexAbs", "AbsGrad", "sign", "sgn", "Sign", "copysign", "heaviside", "Heaviside",
    "hypot", "Hypot",
]  # fmt: skip


@functools.partial(SumKernel, rule=ARITHMETIC, raw=())
def _add(x: Array, y: Array) -> Array:
    return jnp.add(x, y)


def add(input: TensorLike, other: TensorLike) -> Tensor:
    """Return the sum, broadcast and promoted.

    Each operand is a Tensor or a number. The shapes broadcast as in NumPy. Any float dtype beats any integer one, and
    a Python number does not widen a Tensor of its own kind.

    >>> ops.add(Tensor([[10], [20]]), Tensor([0.5, 1.5])).tolist()
    [[10.5, 11.5], [20.5, 21.5]]
    """
    return _add(input, other)


tensor_add = add


class Add(Primitive):
    """Operator form of `add`.

    >>> ops.Add()(Tensor([1, 2]), 10).tolist()
    [11, 12]
    """

    def __call__(self, input: TensorLike, other: TensorLike) -> Tensor:
        return add(input, other)


TensorAdd = AddV2 = Add


@kernel(ARITHMETIC)
def _sub(x: Array, y: Array) -> Array:
    return jnp.logical_xor(x, y) if x.dtype == bool else x - y


def sub(input: TensorLike, other: TensorLike) -> Tensor:
    """Return the difference, broadcast and promoted."""
    return _sub(input, other)


tensor_sub = sub


class Sub(Primitive):
    """Operator form of `sub`."""

    def __call__(self, input: TensorLike, other: TensorLike) -> Tensor:
        return sub(input, other)


@kernel(ARITHMETIC)
def _mul(x: Array, y: Array) -> Array:
    return jnp.multiply(x, y)


def mul(input: TensorLike, other: TensorLike) -> Tensor:
    """Return the elementwise product of Tensors or numbers, broadcast and promoted as in `add`.

    >>> ops.mul(Tensor([1, 2]), 0.5).tolist()
    [0.5, 1.0]
    """
    return _mul(input, other)


multiply = tensor_mul = tensor_muls = mul


class Mul(Primitive):
    """Operator form of `mul`.

    >>> ops.Mul()(Tensor([1, 2]), Tensor([3, 4])).tolist()
    [3, 8]
    """

    def __call__(self, input: TensorLike, other: TensorLike) -> Tensor:
        return mul(input, other)


def subtract(input: TensorLike, other: TensorLike, *, alpha: TensorLike = 1) -> Tensor:
    """Return `input - alpha * other`."""
    is_one = isinstance(alpha, int) and alpha == 1
    return _sub(input, other) if is_one else _addcmul(input, other, -1, alpha)


@kernel(ARITHMETIC)
def _mul_no_nan(x: Array, y: Array) -> Array:
    return jnp.where((y == 0) & ~jnp.isfinite(x), 0, x) * y


class MulNoNan(Primitive):
    """The product, which is 0 where `y` is 0 even if `x` is infinite or NaN."""

    def __call__(self, x: TensorLike, y: TensorLike) -> Tensor:
        return _mul_no_nan(x, y)


@kernel(COMMON)
def _squared_difference(x: Array, y: Array) -> Array:
    return jnp.conj(x - y) * (x - y)


class SquaredDifference(Primitive):
    """The squared magnitude of `x - y`."""

    def __call__(self, x: TensorLike, y: TensorLike) -> Tensor:
        return _squared_difference(x, y)


@kernel(ARITHMETIC)
def _addn(*terms: Array) -> Array:
    if len({term.shape for term in terms}) > 1:
        raise bad_value(f"the tensors must have one shape, but have {[term.shape for term in terms]}.")
    return functools.reduce(jnp.add, terms)


def addn(x: Sequence[Tensor]) -> Tensor:
    """Return the sum of a list of tensors of one shape."""
    if not check_type("x", x, tuple, list):
        raise bad_value("'x' is empty. Pass at least one tensor.")
    return _addn(*x)


accumulate_n = addn


class AddN(Primitive):
    """Operator form of `addn`."""

    def __call__(self, x: Sequence[Tensor]) -> Tensor:
        return addn(x)


AccumulateNV2 = AddN


@kernel(ARITHMETIC)
def _addcmul(x: Array, first: Array, second: Array, value: Array) -> Array:
    return x + value * first * second


def addcmul(input: Tensor, tensor1: TensorLike, tensor2: TensorLike, value: Any = 1) -> Tensor:
    """Return `input + value * tensor1 * tensor2`."""
    return _addcmul(input, tensor1, tensor2, value)


class Addcmul(Primitive):
    """Operator form of `addcmul`."""

    def __call__(self, input: Any, tensor1: Any, tensor2: Any, value: Any) -> Tensor:
        return addcmul(input, tensor1, tensor2, value)


@kernel(FLOAT)
def _addcdiv(x: Array, first: Array, second: Array, value: Array) -> Array:
    return x + value * (first / second)


def addcdiv(input: Tensor, tensor1: Tensor, tensor2: Tensor, value: Any = 1) -> Tensor:
    """Return `input + value * tensor1 / tensor2`."""
    return _addcdiv(input, tensor1, tensor2, value)


class Addcdiv(Primitive):
    """Operator form of `addcdiv`."""

    def __call__(self, input: Any, tensor1: Any, tensor2: Any, value: Any) -> Tensor:
        return addcdiv(input, tensor1, tensor2, value)


@kernel(FLOAT_ONLY)
def _lerp(start: Array, end: Array, weight: Array) -> Array:
    # Measuring from the nearer end makes both ends exact.
    return jnp.where(jnp.abs(weight) < 0.5, start + weight * (end - start), end - (1 - weight) * (end - start))


def lerp(input: TensorLike, end: TensorLike, weight: Any) -> Tensor:
    """Return `input + weight * (end - input)`."""
    return _lerp(input, end, weight)


class Lerp(Primitive):
    """Operator form of `lerp`."""

    def __call__(self, input: TensorLike, end: TensorLike, weight: Any) -> Tensor:
        return lerp(input, end, weight)


LerpScalar = Lerp


@kernel(COMMON)
def _neg(x: Array) -> Array:
    return jnp.negative(x)


def neg(input: Tensor) -> Tensor:
    """Return `-input`."""
    return _neg(input)


negative = neg


class Neg(Primitive):
    """Operator form of `neg`."""

    def __call__(self, input: Tensor) -> Tensor:
        return neg(input)


@kernel(COMMON)
def _positive(x: Array) -> Array:
    return x


def positive(input: Tensor) -> Tensor:
    """Return `+input`."""
    return _positive(input)


@jax.custom_jvp
def _real_abs(x: Array) -> Array:
    return jnp.abs(x)


@_real_abs.defjvp
def _real_abs_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    # MindSpore's slope at 0 is 0, and JAX's is 1.
    (x,), (dx,) = primals, tangents
    return _real_abs(x), jnp.sign(x) * dx


@kernel(COMMON)
def _abs(x: Array) -> Array:
    return _real_abs(x) if is_float(x.dtype) else jnp.abs(x)


def abs(input: Tensor) -> Tensor:
    """Return the magnitude, which is real for complex numbers."""
    return _abs(input)


absolute = abs


class Abs(Primitive):
    """Operator form of `abs`."""

    def __call__(self, input: Tensor) -> Tensor:
        return abs(input)


ComplexAbs = Abs


@kernel(ARITHMETIC)
def _abs_grad(x: Array, dy: Array) -> Array:
    return dy * jnp.sign(x)


class AbsGrad(Primitive):
    """The gradient of `abs` at `x`."""

    def __call__(self, x: Tensor, dy: Tensor) -> Tensor:
        return _abs_grad(x, dy)


@kernel(COMMON)
def _sign(x: Array) -> Array:
    if jnp.iscomplexobj(x):
        return x / jnp.where(x == 0, 1, jnp.abs(x))
    return x if x.dtype == bool else jnp.where((x == 0) | jnp.isnan(x), jnp.zeros_like(x), jnp.sign(x))


def sign(input: Tensor) -> Tensor:
    """Return -1, 0 or 1, or `z / abs(z)` for complex numbers. NaN gives 0."""
    return _sign(input)


sgn = sign


class Sign(Primitive):
    """Operator form of `sign`."""

    def __call__(self, input: Tensor) -> Tensor:
        return sign(input)


@kernel(FLOAT)
def _copysign(x: Array, y: Array) -> Array:
    return jnp.copysign(x, y)


def copysign(x: TensorLike, other: TensorLike) -> Tensor:
    """Return the magnitude of `x` with the sign of `other`."""
    return _copysign(x, other)


@kernel(COMMON)
def _heaviside(x: Array, y: Array) -> Array:
    return jnp.where(x == 0, y, jnp.where(jnp.isnan(x), x, (x > 0).astype(x.dtype)))


def heaviside(input: TensorLike, values: Any) -> Tensor:
    """Return 0 where `input` is negative, `values` where it is 0, and 1 where it is positive."""
    return _heaviside(input, values)


class Heaviside(Primitive):
    """Operator form of `heaviside`."""

    def __call__(self, input: TensorLike, values: Any) -> Tensor:
        return heaviside(input, values)


@kernel(FLOAT)
def _hypot(x: Array, y: Array) -> Array:
    return jnp.hypot(x, y)


def hypot(input: TensorLike, other: TensorLike) -> Tensor:
    """Return `sqrt(input**2 + other**2)`, without overflow."""
    return _hypot(input, other)


class Hypot(Primitive):
    """Operator form of `hypot`."""

    def __call__(self, input: TensorLike, other: TensorLike) -> Tensor:
        return hypot(input, other)
