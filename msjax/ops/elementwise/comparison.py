"""Comparisons and predicates."""

from __future__ import annotations

import jax.numpy as jnp
from jax import Array

from msjax.base import versions
from msjax.base.checks import (
    check_bool,
    check_float,
    check_number,
    check_shape,
)
from msjax.base.promotion import ARITHMETIC, AS_IS, COMMON, FLOAT, Rule
from msjax.core.aliases import TensorLike
from msjax.core.dispatch import kernel
from msjax.core.failure import refuse_if
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.ops.elementwise.python_ints import compared

__all__ = [
    "equal", "eq", "Equal", "not_equal", "ne", "NotEqual", "less", "lt", "tensor_lt", "Less", "less_equal", "le",
    "tensor_le", "LessEqual", "greater", "gt", "tensor_gt", "Greater", "greater_equal", "ge", "tensor_ge",
    "GreaterEqual", "EqualCount", "isclose", "IsClose", "approximate_equal", "ApproximateEqual", "isnan", "IsNan",
    "isinf", "IsInf", "isposinf", "isneginf", "isfinite", "IsFinite", "isreal", "signbit", "FloatStatus",
    "CheckNumerics",
]  # fmt: skip


@kernel(COMMON)
def _equal(x: Array, y: Array) -> Array:
    return jnp.equal(x, y)


def equal(input: TensorLike, other: TensorLike) -> Tensor:
    """Return `input == other` elementwise.

    Each operand is a Tensor or a number. The result has bools, in the shape to which they broadcast.

    >>> ops.equal(Tensor([1, 2]), 2).tolist()
    [False, True]
    """
    return _equal(*compared(input, other))


eq = equal


class Equal(Primitive):
    """Operator form of `equal`.

    >>> ops.Equal()(Tensor([1, 2]), Tensor([1, 3])).tolist()
    [True, False]
    """

    def __call__(self, input: TensorLike, other: TensorLike) -> Tensor:
        return equal(input, other)


@kernel(COMMON)
def _not_equal(x: Array, y: Array) -> Array:
    return jnp.not_equal(x, y)


def not_equal(input: TensorLike, other: TensorLike) -> Tensor:
    """Return `input != other` elementwise."""
    return _not_equal(*compared(input, other))


ne = not_equal


class NotEqual(Primitive):
    """Operator form of `not_equal`."""

    def __call__(self, input: TensorLike, other: TensorLike) -> Tensor:
        return not_equal(input, other)


@kernel(COMMON)
def _less(x: Array, y: Array) -> Array:
    return jnp.less(x, y)


def less(input: TensorLike, other: TensorLike) -> Tensor:
    """Return `input < other` elementwise."""
    return _less(*compared(input, other))


lt = tensor_lt = less


class Less(Primitive):
    """Operator form of `less`."""

    def __call__(self, input: TensorLike, other: TensorLike) -> Tensor:
        return less(input, other)


@kernel(COMMON)
def _less_equal(x: Array, y: Array) -> Array:
    return jnp.less_equal(x, y)


def less_equal(input: TensorLike, other: TensorLike) -> Tensor:
    """Return `input <= other` elementwise."""
    return _less_equal(*compared(input, other))


le = tensor_le = less_equal


class LessEqual(Primitive):
    """Operator form of `less_equal`."""

    def __call__(self, input: TensorLike, other: TensorLike) -> Tensor:
        return less_equal(input, other)


@kernel(COMMON)
def _greater(x: Array, y: Array) -> Array:
    return jnp.greater(x, y)


def greater(input: TensorLike, other: TensorLike) -> Tensor:
    """Return `input > other` elementwise.

    Each operand is a Tensor or a number. The result has bools, in the shape to which they broadcast.

    >>> ops.greater(Tensor([1, 2]), 1).tolist()
    [False, True]
    """
    return _greater(*compared(input, other))


gt = tensor_gt = greater


class Greater(Primitive):
    """Operator form of `greater`.

    >>> ops.Greater()(Tensor([1, 5]), Tensor([3, 3])).tolist()
    [False, True]
    """

    def __call__(self, input: TensorLike, other: TensorLike) -> Tensor:
        return greater(input, other)


@kernel(COMMON)
def _greater_equal(x: Array, y: Array) -> Array:
    return jnp.greater_equal(x, y)


def greater_equal(input: TensorLike, other: TensorLike) -> Tensor:
    """Return `input >= other` elementwise."""
    return _greater_equal(*compared(input, other))


ge = tensor_ge = greater_equal


class GreaterEqual(Primitive):
    """Operator form of `greater_equal`."""

    def __call__(self, input: TensorLike, other: TensorLike) -> Tensor:
        return greater_equal(input, other)


@kernel(Rule(widen=True, integer_gradients=False))
def _equal_count(x: Array, y: Array) -> Array:
    check_shape("y", y, x.shape)
    return (x == y).sum().reshape(1).astype(x.dtype)


class EqualCount(Primitive):
    """The number of equal elements, with shape (1,) and in the inputs' dtype."""

    def __call__(self, x: Tensor, y: Tensor) -> Tensor:
        return _equal_count(x, y)


@kernel(ARITHMETIC, raw=("rtol", "atol"))
def _isclose(x: Array, y: Array, rtol: Array, atol: Array, *, equal_nan: bool) -> Array:
    return jnp.isclose(x, y, rtol, atol, equal_nan)


def isclose(input: Tensor, other: Tensor, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False) -> Tensor:
    """Return `abs(input - other) <= atol + rtol * abs(other)`. An infinity is close only to itself."""
    rtol, atol = check_number("rtol", rtol, 0), check_number("atol", atol, 0)
    return _isclose(*compared(input, other), rtol, atol, equal_nan=check_bool("equal_nan", equal_nan))


class IsClose(Primitive):
    """Operator form of `isclose`. `equal_nan` defaults to False, but before 2.5 to True."""

    @prim_attr_register
    def __init__(self, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool | None = None) -> None:
        self.rtol, self.atol = check_number("rtol", rtol, 0), check_number("atol", atol, 0)
        self.equal_nan = versions.before("equal_nan") if equal_nan is None else check_bool("equal_nan", equal_nan)

    def __call__(self, input: Tensor, other: Tensor) -> Tensor:
        return isclose(input, other, self.rtol, self.atol, self.equal_nan)


@kernel(FLOAT)
def _approximate_equal(x: Array, y: Array, tolerance: Array) -> Array:
    check_shape("y", y, x.shape)
    return jnp.abs(x - y) < tolerance.real


def approximate_equal(x: Tensor, y: Tensor, tolerance: float = 1e-05) -> Tensor:
    """Return `abs(x - y) < tolerance`, for tensors of one shape."""
    return _approximate_equal(x, y, check_float("tolerance", tolerance))


class ApproximateEqual(Primitive):
    """Operator form of `approximate_equal`."""

    @prim_attr_register
    def __init__(self, tolerance: float = 1e-05) -> None:
        self.tolerance = check_float("tolerance", tolerance)

    def __call__(self, x: Tensor, y: Tensor) -> Tensor:
        return approximate_equal(x, y, self.tolerance)


@kernel(AS_IS)
def _isnan(x: Array) -> Array:
    return jnp.isnan(x)


def isnan(input: Tensor) -> Tensor:
    """Return where `input` is NaN."""
    return _isnan(input)


class IsNan(Primitive):
    """Operator form of `isnan`."""

    def __call__(self, input: Tensor) -> Tensor:
        return isnan(input)


@kernel(AS_IS)
def _isinf(x: Array) -> Array:
    return jnp.isinf(x)


def isinf(input: Tensor) -> Tensor:
    """Return where `input` is infinite."""
    return _isinf(input)


class IsInf(Primitive):
    """Operator form of `isinf`."""

    def __call__(self, input: Tensor) -> Tensor:
        return isinf(input)


@kernel(AS_IS)
def _isposinf(x: Array) -> Array:
    return jnp.isposinf(x)


def isposinf(input: Tensor) -> Tensor:
    """Return where `input` is positive infinity."""
    return _isposinf(input)


@kernel(AS_IS)
def _isneginf(x: Array) -> Array:
    return jnp.isneginf(x)


def isneginf(input: Tensor) -> Tensor:
    """Return where `input` is negative infinity."""
    return _isneginf(input)


@kernel(AS_IS)
def _isfinite(x: Array) -> Array:
    return jnp.isfinite(x)


def isfinite(input: Tensor) -> Tensor:
    """Return where `input` is neither infinite nor NaN."""
    return _isfinite(input)


class IsFinite(Primitive):
    """Operator form of `isfinite`."""

    def __call__(self, input: Tensor) -> Tensor:
        return isfinite(input)


@kernel(AS_IS)
def _isreal(x: Array) -> Array:
    return jnp.isreal(x)


def isreal(input: Tensor) -> Tensor:
    """Return where the imaginary part is 0."""
    return _isreal(input)


@kernel(AS_IS)
def _signbit(x: Array) -> Array:
    return jnp.signbit(x)


def signbit(input: Tensor) -> Tensor:
    """Return where the sign bit is set, as it is in -0.0."""
    return _signbit(input)


@kernel(AS_IS)
def _float_status(x: Array) -> Array:
    return (~jnp.isfinite(x)).any().reshape(1).astype(jnp.float32)


class FloatStatus(Primitive):
    """Float32 `[1]` if any element is infinite or NaN, and otherwise `[0]`."""

    def __call__(self, x: Tensor) -> Tensor:
        return _float_status(x)


class CheckNumerics(Primitive):
    """The input itself, or a ValueError if it holds an infinity or NaN."""

    def __call__(self, x: Tensor) -> Tensor:
        refuse_if(_float_status(x) != 0, ValueError, f"the input of shape {x.shape} holds an infinity or NaN.")
        return x
