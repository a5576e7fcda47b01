"""Casts, copies, and conversions between tensors and Python values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from msjax.base import dtypes
from msjax.base.checks import check_type
from msjax.base.errors import bad_value
from msjax.core.aliases import DTypeLike, TensorLike
from msjax.core.casting import astype
from msjax.core.dispatch import as_tensor
from msjax.core.primitive import Primitive
from msjax.core.tensor import Tensor, alias
from msjax.ops.array.joining import stack

__all__ = [
    "cast", "Cast", "scalar_cast", "ScalarCast", "scalar_to_tensor", "ScalarToTensor",
    "scalar_to_array", "ScalarToArray", "tuple_to_array", "TupleToArray", "TensorToTuple",
    "identity", "deepcopy", "Identity", "IdentityN", "GpuConvertToDynamicShape", "ErrorOnDynamicShapeInput",
    "move_to", "MoveTo", "type_as",
]  # fmt: skip


def cast(input: TensorLike, dtype: DTypeLike) -> Tensor:
    """Return a Tensor or number in `dtype`. Floats are truncated towards zero, and integers wrap.

    Args:
        input: A Tensor of any shape, which the result keeps, or a number.
        dtype: A dtype such as `mindspore.float16`.

    >>> ops.cast(Tensor([1.9, -1.9]), ms.int32).tolist()
    [1, -1]
    """
    return astype(input, dtype)


class Cast(Primitive):
    """Operator form of `cast`.

    >>> ops.Cast()(Tensor([1, 2]), ms.float32).tolist()
    [1.0, 2.0]
    """

    def __call__(self, input_x: TensorLike, dtype: DTypeLike) -> Tensor:
        return cast(input_x, dtype)


def type_as(input: Tensor, other: Tensor) -> Tensor:
    """Return `input` in the dtype of `other`."""
    return check_type("input", input, Tensor).type_as(check_type("other", other, Tensor))


def scalar_cast(input_x: Any, input_y: dtypes.Type) -> Any:
    """Return a number, or a tensor of one element, as the Python type that the dtype `input_y` belongs to."""
    return dtypes.dtype_to_pytype(input_y)(input_x)


class ScalarCast(Primitive):
    """Operator form of `scalar_cast`."""

    def __call__(self, input_x: Any, input_y: dtypes.Type) -> Any:
        return scalar_cast(input_x, input_y)


def scalar_to_tensor(input_x: Any, dtype: DTypeLike = dtypes.float32) -> Tensor:
    """Return a number as a Tensor of rank 0."""
    return cast(input_x, dtype)


class ScalarToTensor(Primitive):
    """Operator form of `scalar_to_tensor`."""

    def __call__(self, x: Any, dtype: DTypeLike = dtypes.float32) -> Tensor:
        return scalar_to_tensor(x, dtype)


def _narrow_dtype(number: Any) -> dtypes.Type:
    dtype = as_tensor(number).dtype
    return {dtypes.int64: dtypes.int32, dtypes.float64: dtypes.float32}.get(dtype, dtype)


def scalar_to_array(input_x: Any) -> Tensor:
    """Return a number as an int32 or float32 Tensor of rank 0."""
    return cast(input_x, _narrow_dtype(input_x))


class ScalarToArray(Primitive):
    """Operator form of `scalar_to_array`."""

    def __call__(self, input_x: Any) -> Tensor:
        return scalar_to_array(input_x)


def tuple_to_array(input_x: Sequence[Any]) -> Tensor:
    """Return a tuple of numbers as an int32 or float32 vector.

    Args:
        input_x: A tuple, list or range of at least one number. The result has the shape `(len(input_x),)`.

    >>> x = ops.tuple_to_array((1, 2, 3))
    >>> x.shape, x.dtype
    ((3,), mindspore.int32)
    """
    if not check_type("input_x", input_x, tuple, list, range):
        raise bad_value("'input_x' must hold at least one number, but is empty.")
    joined = stack(input_x) if any(isinstance(x, Tensor) for x in input_x) else Tensor(input_x)
    return cast(joined, _narrow_dtype(joined))


class TupleToArray(Primitive):
    """Operator form of `tuple_to_array`."""

    def __call__(self, input_x: Sequence[Any]) -> Tensor:
        return tuple_to_array(input_x)


class TensorToTuple(Primitive):
    """Return the elements of a tensor as a tuple of Python numbers."""

    def __call__(self, x: Tensor) -> tuple[Any, ...]:
        return tuple(check_type("x", x, Tensor).asnumpy().ravel().tolist())


def identity(x: Any) -> Any:
    """Return the present value of a Tensor, through which gradients pass. Anything else comes back as it is."""
    return alias(x) if isinstance(x, Tensor) else x


def deepcopy(input_x: Tensor) -> Tensor:
    """Return a copy, through which gradients pass."""
    return alias(check_type("input_x", input_x, Tensor))


class Identity(Primitive):
    """Operator form of `deepcopy`."""

    def __call__(self, input_x: Tensor) -> Tensor:
        return deepcopy(input_x)


class IdentityN(Primitive):
    """Return copies of several tensors."""

    def __call__(self, x: Sequence[Tensor]) -> tuple[Tensor, ...]:
        return tuple(map(deepcopy, check_type("x", x, tuple, list)))


class GpuConvertToDynamicShape(Identity):
    """Return a copy. In MindSpore it hides the shape from the compiler; msjax compiles for each shape that it meets."""


class ErrorOnDynamicShapeInput(Identity):
    """Return a copy of a tensor whose shape is known, as that of every tensor with data is."""

    def __call__(self, input_x: Tensor) -> Tensor:
        if -1 in check_type("input_x", input_x, Tensor).shape:
            raise bad_value(f"the shape must be known, but is {input_x.shape}.")
        return deepcopy(input_x)


def move_to(input: Tensor, to: str = "CPU", blocking: bool = True) -> Tensor:
    """Return a copy on the device that `to` names."""
    return check_type("input", input, Tensor).move_to(to, blocking)


class MoveTo(Primitive):
    """Operator form of `move_to`."""

    def __call__(self, input: Tensor, to: str = "CPU", blocking: bool = True) -> Tensor:
        return move_to(input, to, blocking)
