"""Questions about a tensor's shape and dtype."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp

from msjax.base import dtypes
from msjax.base.checks import check_shape, check_type, is_open
from msjax.base.errors import bad_type
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor, is_tensor

__all__ = [
    "shape", "Shape", "shape_", "dyn_shape", "TensorShape", "DynamicShape", "rank", "Rank", "size", "numel", "Size",
    "dtype", "DType", "is_tensor", "is_floating_point", "is_complex", "is_nonzero",
    "SameTypeShape", "same_type_shape", "IsInstance", "isinstance_", "IsSubClass", "issubclass_",
]  # fmt: skip


def shape(input_x: Tensor) -> tuple[int, ...]:
    """Return a Tensor's shape as a tuple of ints, which is empty for a scalar.

    >>> ops.shape(ops.ones((2, 3)))
    (2, 3)
    """
    return check_type("input_x", input_x, Tensor).shape


class Shape(Primitive):
    """Operator form of `shape`.

    >>> ops.Shape()(ops.ones((2, 3)))
    (2, 3)
    """

    def __call__(self, x: Tensor) -> tuple[int, ...]:
        return shape(x)


shape_ = Shape()


def dyn_shape(input_x: Tensor) -> Tensor:
    """Return the shape as an int64 vector."""
    sizes = shape(input_x)
    return Tensor(jnp.stack(list(map(jnp.asarray, sizes))) if is_open(*sizes) else sizes, dtypes.int64)


class TensorShape(Primitive):
    """Operator form of `dyn_shape`."""

    def __call__(self, input_x: Tensor) -> Tensor:
        return dyn_shape(input_x)


class DynamicShape(TensorShape):
    """The older name of `TensorShape`. `dtype` is a type code that MindSpore stores and never reads."""

    @prim_attr_register
    def __init__(self, dtype: int = 9) -> None:
        self.dtype = dtype


def rank(input_x: Tensor) -> int:
    """Return the number of axes."""
    return len(shape(input_x))


class Rank(Primitive):
    """Operator form of `rank`."""

    def __call__(self, x: Tensor) -> int:
        return rank(x)


def size(input_x: Tensor) -> int:
    """Return the number of elements."""
    return check_type("input_x", input_x, Tensor).size


def numel(input: Tensor) -> int:
    """Return the number of elements."""
    return size(input)


class Size(Primitive):
    """Operator form of `size`."""

    def __call__(self, input_x: Tensor) -> int:
        return size(input_x)


class DType(Primitive):
    """Return the dtype of a tensor, dense or sparse. `ops.dtype` is an instance.

    >>> ops.DType()(Tensor([1.0])), ops.dtype(Tensor([1]))
    (mindspore.float32, mindspore.int64)
    """

    def __call__(self, x: Any) -> dtypes.Type:
        found = getattr(x, "dtype", None)
        if not isinstance(found, dtypes.Type):
            raise bad_type(f"the input must be a Tensor, but got {x!r:.80} of type {type(x).__name__}.")
        return found


dtype = DType()


def is_floating_point(input: Tensor) -> bool:
    """Whether the dtype is a real floating-point one."""
    return check_type("input", input, Tensor).is_floating_point()


def is_complex(input: Tensor) -> bool:
    """Whether the dtype is complex."""
    return check_type("input", input, Tensor).is_complex()


def is_nonzero(input: Tensor) -> bool:
    """Whether the only element of a tensor is other than zero."""
    return bool(check_type("input", input, Tensor).reshape(()))


class SameTypeShape(Primitive):
    """Return the first tensor, once the second is known to have its dtype and shape."""

    def __call__(self, input_x: Tensor, input_y: Tensor) -> Tensor:
        if dtype(input_x) != dtype(input_y):
            raise bad_type(f"the dtypes must agree, but are {input_x.dtype} and {input_y.dtype}.")
        check_shape("input_y", input_y, input_x.shape)
        return input_x


same_type_shape = SameTypeShape()


class IsSubClass(Primitive):
    """Whether a MindSpore type is another, or belongs to that family."""

    def __call__(self, sub_type: dtypes.Type, type_: dtypes.Type) -> bool:
        return dtypes.issubclass_(
            check_type("sub_type", sub_type, dtypes.Type), check_type("type_", type_, dtypes.Type)
        )


issubclass_ = IsSubClass()


class IsInstance(Primitive):
    """Whether a value has a MindSpore type, or one of that family."""

    def __call__(self, inst: Any, type_: dtypes.Type) -> bool:
        return issubclass_(dtypes.get_py_obj_dtype(inst), type_)


isinstance_ = IsInstance()
