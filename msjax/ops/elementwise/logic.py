"""Logical and bitwise operators. On bools the two agree."""

from __future__ import annotations

import jax.numpy as jnp
from jax import Array, lax

from msjax.base.checks import (
    check_rank,
)
from msjax.base.errors import bad_value
from msjax.base.promotion import AS_IS, COMMON, INTEGER
from msjax.core.aliases import TensorLike
from msjax.core.dispatch import kernel
from msjax.core.primitive import Primitive
from msjax.core.tensor import Tensor

__all__ = [
    "logical_and", "LogicalAnd", "logical_or", "LogicalOr", "logical_xor", "LogicalXor", "logical_not", "LogicalNot",
    "bitwise_and", "BitwiseAnd", "bitwise_or", "BitwiseOr", "bitwise_xor", "BitwiseXor", "invert", "bitwise_not",
    "Invert", "bitwise_left_shift", "LeftShift", "bitwise_right_shift", "RightShift", "population_count",
    "PopulationCount", "CompareAndBitpack",
]  # fmt: skip


@kernel(AS_IS)
def _logical_and(x: Array, y: Array) -> Array:
    return jnp.logical_and(x, y)


def logical_and(input: TensorLike, other: TensorLike) -> Tensor:
    """Return where both are nonzero."""
    return _logical_and(input, other)


class LogicalAnd(Primitive):
    """Operator form of `logical_and`."""

    def __call__(self, x: TensorLike, y: TensorLike) -> Tensor:
        return logical_and(x, y)


@kernel(AS_IS)
def _logical_or(x: Array, y: Array) -> Array:
    return jnp.logical_or(x, y)


def logical_or(input: TensorLike, other: TensorLike) -> Tensor:
    """Return where either is nonzero."""
    return _logical_or(input, other)


class LogicalOr(Primitive):
    """Operator form of `logical_or`."""

    def __call__(self, x: TensorLike, y: TensorLike) -> Tensor:
        return logical_or(x, y)


@kernel(AS_IS)
def _logical_xor(x: Array, y: Array) -> Array:
    return jnp.logical_xor(x, y)


def logical_xor(input: TensorLike, other: TensorLike) -> Tensor:
    """Return where exactly one is nonzero."""
    return _logical_xor(input, other)


class LogicalXor(Primitive):
    """Operator form of `logical_xor`."""

    def __call__(self, input: TensorLike, other: TensorLike) -> Tensor:
        return logical_xor(input, other)


@kernel(AS_IS)
def _logical_not(x: Array) -> Array:
    return jnp.logical_not(x)


def logical_not(input: Tensor) -> Tensor:
    """Return where `input` is 0."""
    return _logical_not(input)


class LogicalNot(Primitive):
    """Operator form of `logical_not`."""

    def __call__(self, input: Tensor) -> Tensor:
        return logical_not(input)


@kernel(INTEGER)
def _bitwise_and(x: Array, y: Array) -> Array:
    return x & y


def bitwise_and(input: TensorLike, other: TensorLike) -> Tensor:
    """Return the bits that are set in both."""
    return _bitwise_and(input, other)


class BitwiseAnd(Primitive):
    """Operator form of `bitwise_and`."""

    def __call__(self, input: TensorLike, other: TensorLike) -> Tensor:
        return bitwise_and(input, other)


@kernel(INTEGER)
def _bitwise_or(x: Array, y: Array) -> Array:
    return x | y


def bitwise_or(input: TensorLike, other: TensorLike) -> Tensor:
    """Return the bits that are set in either."""
    return _bitwise_or(input, other)


class BitwiseOr(Primitive):
    """Operator form of `bitwise_or`."""

    def __call__(self, input: TensorLike, other: TensorLike) -> Tensor:
        return bitwise_or(input, other)


@kernel(INTEGER)
def _bitwise_xor(x: Array, y: Array) -> Array:
    return x ^ y


def bitwise_xor(input: TensorLike, other: TensorLike) -> Tensor:
    """Return the bits that are set in exactly one."""
    return _bitwise_xor(input, other)


class BitwiseXor(Primitive):
    """Operator form of `bitwise_xor`."""

    def __call__(self, input: TensorLike, other: TensorLike) -> Tensor:
        return bitwise_xor(input, other)


@kernel(INTEGER)
def _invert(x: Array) -> Array:
    return ~x


def invert(x: Tensor) -> Tensor:
    """Flip every bit."""
    return _invert(x)


bitwise_not = invert


class Invert(Primitive):
    """Operator form of `invert`."""

    def __call__(self, x: Tensor) -> Tensor:
        return invert(x)


@kernel(INTEGER)
def _bitwise_left_shift(x: Array, y: Array) -> Array:
    return jnp.left_shift(x, y)


def bitwise_left_shift(input: TensorLike, other: TensorLike) -> Tensor:
    """Return `input << other`. Bits that leave the dtype are lost."""
    return _bitwise_left_shift(input, other)


class LeftShift(Primitive):
    """Operator form of `bitwise_left_shift`."""

    def __call__(self, x1: TensorLike, x2: TensorLike) -> Tensor:
        return bitwise_left_shift(x1, x2)


@kernel(INTEGER)
def _bitwise_right_shift(x: Array, y: Array) -> Array:
    return jnp.right_shift(x, y)


def bitwise_right_shift(input: TensorLike, other: TensorLike) -> Tensor:
    """Return `input >> other`, keeping the sign."""
    return _bitwise_right_shift(input, other)


class RightShift(Primitive):
    """Operator form of `bitwise_right_shift`."""

    def __call__(self, input_x: TensorLike, input_y: TensorLike) -> Tensor:
        return bitwise_right_shift(input_x, input_y)


@kernel(INTEGER)
def _population_count(x: Array) -> Array:
    return (x if x.dtype == bool else lax.population_count(x)).astype(jnp.uint8)


def population_count(input_x: Tensor) -> Tensor:
    """Return the number of set bits, as uint8."""
    return _population_count(input_x)


class PopulationCount(Primitive):
    """Operator form of `population_count`."""

    def __call__(self, input_x: Tensor) -> Tensor:
        return population_count(input_x)


@kernel(COMMON)
def _compare_and_bitpack(x: Array, threshold: Array) -> Array:
    check_rank("threshold", threshold, 0)
    if not x.ndim or x.shape[-1] % 8:
        raise bad_value(f"the last axis of 'x' must be a multiple of 8, but the shape is {x.shape}.")
    return jnp.packbits(x if x.dtype == bool else x > threshold, axis=-1)


class CompareAndBitpack(Primitive):
    """The bits of `x > threshold`, eight to a uint8 along the last axis, highest first."""

    def __call__(self, x: Tensor, threshold: Tensor) -> Tensor:
        return _compare_and_bitpack(x, threshold)
