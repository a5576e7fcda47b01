"""Tensor methods for activations."""

from __future__ import annotations

from typing import TYPE_CHECKING

import msjax

if TYPE_CHECKING:
    from msjax.core.aliases import DTypeLike
    from msjax.core.tensor import Tensor


class ActivationMethods:
    def tanh(self: Tensor) -> Tensor:
        return msjax.ops.tanh(self)

    def tanh_(self: Tensor) -> Tensor:
        return msjax.ops.tanh_(self)

    def sigmoid(self: Tensor) -> Tensor:
        return msjax.ops.sigmoid(self)

    def sigmoid_(self: Tensor) -> Tensor:
        return msjax.ops.inplace_sigmoid(self)

    def relu(self: Tensor) -> Tensor:
        return msjax.ops.relu(self)

    def relu_(self: Tensor) -> Tensor:
        return msjax.ops.relu_(self)

    def softmax(self: Tensor, axis: int, dtype: DTypeLike | None = None) -> Tensor:
        return msjax.ops.softmax(self, axis, dtype=dtype)

    def hardshrink(self: Tensor, lambd: float = 0.5) -> Tensor:
        return msjax.ops.hardshrink(self, lambd)

    def soft_shrink(self: Tensor, lambd: float = 0.5) -> Tensor:
        return msjax.ops.softshrink(self, lambd)
