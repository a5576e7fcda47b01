"""`mindspore.ops.operations`: the Primitives of `mindspore.ops`, and a few that only this path offers.

>>> from mindspore.ops import operations as P
>>> P.MatMul is ops.MatMul
True
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from msjax import ops
from msjax.base import dtypes
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor

__all__ = [
    "ListToTensor", "SequenceAddN", "TensorToList", "TensorToScalar", "TensorToTuple", "TopTypeof", "TupleToTensor",
    "ConvertToDynamic", "identity",
]  # fmt: skip

identity = ops.Identity


class TensorToScalar(Primitive):
    """Return the one element of a tensor as a number."""

    def __call__(self, x: Tensor) -> Any:
        return ops.array_to_scalar(x)


class TensorToList(Primitive):
    """Return the elements of a vector as numbers."""

    def __call__(self, x: Tensor) -> Sequence[Any]:
        return x.reshape(-1).tolist()


class TensorToTuple(TensorToList):
    """`TensorToList`, as a tuple."""

    def __call__(self, x: Tensor) -> Sequence[Any]:
        return tuple(super().__call__(x))


class TupleToTensor(Primitive):
    """Return a sequence of numbers as a vector."""

    def __call__(self, input_tuple: Sequence[Any], dtype: dtypes.Type | None = None) -> Tensor:
        return Tensor(list(input_tuple), dtype)


class ListToTensor(TupleToTensor):
    """The same as `TupleToTensor`."""


class SequenceAddN(ops.AddN):
    """The same as `AddN`."""


class TopTypeof(Primitive):
    """Operator form of `typeof`."""

    def __call__(self, x: Any) -> dtypes.Type:
        return ops.typeof(x)


class ConvertToDynamic(ops.Identity):
    """Return a copy. In MindSpore it hides the shape or the rank from the compiler."""

    @prim_attr_register
    def __init__(self, is_dynamic_rank: bool = False) -> None:
        self.is_dynamic_rank = is_dynamic_rank
