"""What a Tensor can hold: a JAX array, or one of two boxes that exist only inside transforms.

Kernels never see a box. The dispatcher opens them, and boxes the results again.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, TypeAlias

import jax
import numpy as np
from jax import Array

from msjax.base.dtypes import is_inexact, is_integer
from msjax.base.jax_internals import Tracer
from msjax.base.wide_types import wide, widest_float


@jax.tree_util.register_dataclass
@dataclass(slots=True, eq=False)
class Number:
    """A Python number whose value is known only at run time, such as a loop counter. It promotes as a scalar does."""

    array: Array
    mixed: bool = field(default=False, metadata={"static": True})  # whether it is a bool, int or float varies too

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.float32) if is_inexact(self.array.dtype) else self.array.dtype


@jax.tree_util.register_dataclass
@dataclass(slots=True, eq=False)
class Shadowed:
    """Integers that are being differentiated. JAX has no integer gradients, so a float copy carries them."""

    array: Array
    shadow: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    @property
    def dtype(self) -> np.dtype:
        return self.array.dtype


Value: TypeAlias = Array | Number | Shadowed


_converted = wide(jax.lax.convert_element_type)


def unbox(value: Any) -> Any:
    """Return the plain array, in the dtype that the Tensor reports."""
    if isinstance(value, Number):
        return _converted(value.array, value.dtype)
    return value.array if isinstance(value, Shadowed) else value


def differentiable(value: Value) -> Value:
    """Return `value` in a form that can carry a gradient, if its dtype allows one."""
    if isinstance(value, Shadowed):
        return value
    array = unbox(value)
    return Shadowed(array, _converted(array, widest_float())) if is_integer(array.dtype) else array


def carrier(value: Any) -> Array | None:
    """Return the array in `value` that carries gradients, if there is one."""
    if (kind := type(value)) is Shadowed:
        return value.shadow
    array = value.array if kind is Number else value
    return array if (dtype := getattr(array, "dtype", None)) is not None and is_inexact(dtype) else None


def with_carrier(value: Value, array: Array) -> Value:
    """Return `value` with `array` in place of its carrier."""
    if isinstance(value, Shadowed):
        return Shadowed(value.array, array)
    return Number(array, value.mixed) if isinstance(value, Number) else array


@jax.custom_jvp
def _with_tangent(value: Array, source: Array) -> Array:
    return value


@_with_tangent.defjvp
def _with_tangent_jvp(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> tuple[Array, Array]:
    return _with_tangent(*primals), tangents[1]


@jax.jit  # so that it is traced and differentiated once for each shape, rather than at each write to a Parameter
def with_tangent(value: Array, source: Array) -> Array:
    """Return `value`, with the derivative of `source`."""
    return _with_tangent(value, source)


def aval_of(value: Value) -> Any:
    """Return the shapes and dtypes of `value`, in the same boxes."""
    return jax.tree.map(lambda array: jax.ShapeDtypeStruct(array.shape, array.dtype), value)


def signature(value: Any) -> tuple[Any, ...]:
    """Return all that a trace can learn of `value`, as a cache key."""
    if type(value) in (Number, Shadowed):
        return value.shape, value.dtype, type(value)
    return value.shape, value.dtype


def is_traced(value: Any) -> bool:
    return type(value) is not np.ndarray and any(isinstance(array, Tracer) for array in jax.tree.leaves(value))
