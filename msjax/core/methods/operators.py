"""Python's operators on Tensors. There is no `__iadd__`: as in MindSpore, `x += 1` makes a new tensor."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jax
import numpy as np

import msjax

if TYPE_CHECKING:
    from msjax.core.aliases import TensorLike
    from msjax.core.tensor import Tensor


class OperatorMethods:
    def __add__(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.add(self, other)

    def __radd__(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.add(other, self)

    def __sub__(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.sub(self, other)

    def __rsub__(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.sub(other, self)

    def __mul__(self: Tensor, other: TensorLike) -> Tensor:
        if type(other) is msjax.CSRTensor:
            return NotImplemented
        return msjax.ops.mul(self, other)

    def __rmul__(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.mul(other, self)

    def __truediv__(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.div(self, other)

    def __rtruediv__(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.div(other, self)

    def __floordiv__(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.floor_divide(self, other)

    def __rfloordiv__(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.floor_divide(other, self)

    def __mod__(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.remainder(self, other)

    def __rmod__(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.remainder(other, self)

    def __pow__(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.pow(self, other)

    def __rpow__(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.pow(other, self)

    def __matmul__(self: Tensor, other: Any) -> Tensor:
        return msjax.ops.matmul(self, other)

    def __rmatmul__(self: Tensor, other: Any) -> Tensor:
        return msjax.ops.matmul(other, self)

    def __and__(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.bitwise_and(self, other)

    def __rand__(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.bitwise_and(other, self)

    def __or__(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.bitwise_or(self, other)

    def __ror__(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.bitwise_or(other, self)

    def __xor__(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.bitwise_xor(self, other)

    def __rxor__(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.bitwise_xor(other, self)

    def __lshift__(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.bitwise_left_shift(self, other)

    def __rlshift__(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.bitwise_left_shift(other, self)

    def __rshift__(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.bitwise_right_shift(self, other)

    def __rrshift__(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.bitwise_right_shift(other, self)

    def __lt__(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.less(self, other)

    def __le__(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.less_equal(self, other)

    def __gt__(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.greater(self, other)

    def __ge__(self: Tensor, other: TensorLike) -> Tensor:
        return msjax.ops.greater_equal(self, other)

    def __eq__(self: Tensor, other: Any) -> Any:
        return msjax.ops.equal(self, other) if _is_numeric(other) else False

    def __ne__(self: Tensor, other: Any) -> Any:
        return msjax.ops.not_equal(self, other) if _is_numeric(other) else True

    def __contains__(self: Tensor, element: Any) -> bool:
        return _is_numeric(element) and bool(msjax.ops.equal(self, element).any())

    def __neg__(self: Tensor) -> Tensor:
        return msjax.ops.neg(self)

    def __pos__(self: Tensor) -> Tensor:
        return self

    def __abs__(self: Tensor) -> Tensor:
        return msjax.ops.abs(self)

    def __invert__(self: Tensor) -> Tensor:
        return msjax.ops.logical_not(self)

    def __round__(self: Tensor, ndigits: int | None = None) -> Tensor:
        return msjax.ops.round(self, decimals=ndigits or 0)

    def __getitem__(self: Tensor, index: Any) -> Tensor:
        return msjax.core.indexing.getitem(self, index)

    def __setitem__(self: Tensor, index: Any, value: Any) -> None:
        msjax.core.indexing.setitem(self, index, value)


def _is_numeric(value: Any) -> bool:
    return isinstance(value, (OperatorMethods, int, float, complex, np.number, np.bool_, np.ndarray, jax.Array))
