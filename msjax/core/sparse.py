"""Sparse tensors. Each is a dataclass of Tensors and a shape, which the transforms carry as they do a tuple."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import msjax
from msjax.base import dtypes
from msjax.base.checks import check_ints, check_rank, check_shape, check_type
from msjax.base.errors import bad_type, bad_value
from msjax.core.tensor import Tensor

if TYPE_CHECKING:
    import msjax.ops.sparse.formats


def _positions(name: str, value: Any, rank: int) -> Tensor:
    check_rank(name, check_type(name, value, Tensor), rank)
    if not isinstance(value.dtype, (dtypes.Int, dtypes.UInt)):
        raise bad_type(f"'{name}' must be integers, but has dtype {value.dtype}. Cast it first.")
    return value.detach()  # integers have gradients elsewhere, but positions have none


def _sizes(shape: Any, least_rank: int) -> tuple[int, ...]:
    sizes = check_ints("shape", check_type("shape", shape, tuple, list), low=0)
    if len(sizes) < least_rank:
        raise bad_value(f"'shape' must have at least {least_rank} sizes, but got {shape}.")
    return sizes


def _parts_of(source: Any, kind: type, *others: Any) -> tuple[Any, ...]:
    if any(other is not None for other in others):
        raise bad_type(f"got both a {kind.__name__} to copy and the parts of a new one. Pass only one of the two.")
    return tuple(vars(check_type("the tensor to copy", source, kind)).values())


class SparseBase:
    """What the formats share. Positions that are not stored hold 0, and repeated ones add up."""

    values: Tensor
    shape: tuple[int, ...]

    @property
    def dtype(self) -> dtypes.Type:
        return self.values.dtype

    @property
    def size(self) -> int:
        """The number of stored elements."""
        return self.values.size

    @property
    def itemsize(self) -> int:
        return self.values.itemsize

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def with_values(self, values: Tensor) -> Self:
        """Return a tensor that stores `values` at the same positions."""
        check_shape("values", values, self.values.shape)
        result = copy.copy(self)
        result.values = values
        return result

    def to_tuple(self) -> tuple[Any, ...]:
        """Return the constructor's arguments."""
        return tuple(vars(self).values())

    def astype(self, dtype: dtypes.Type) -> Self:
        return self.with_values(self.values.astype(dtype))

    def abs(self) -> Self:
        return self.with_values(self.values.abs())

    def __neg__(self) -> Self:
        return self.with_values(-self.values)

    def __repr__(self) -> str:
        parts = ", ".join(f"{name}={part!r}" for name, part in vars(self).items() if name != "shape")
        return f"{type(self).__name__}(shape={list(self.shape)}, dtype={self.dtype}, {parts})"


@dataclass(eq=False, init=False, repr=False)
class COOTensor(SparseBase):
    """A tensor of `shape` that holds `values[i]` at the coordinates `indices[i]`."""

    indices: Tensor
    values: Tensor
    shape: tuple[int, ...]

    def __init__(self, indices: Any = None, values: Any = None, shape: Any = None, coo_tensor: Any = None) -> None:
        if coo_tensor is not None:
            indices, values, shape = _parts_of(coo_tensor, COOTensor, indices, values, shape)
        self.indices = _positions("indices", indices, 2)
        self.values = check_type("values", values, Tensor)
        self.shape = _sizes(shape, 1)
        check_rank("values", values, 1)
        check_shape("indices", indices, (len(values), self.ndim))

    def to_dense(self) -> Tensor:
        return self + msjax.ops.zeros(self.shape, self.dtype)

    def to_csr(self) -> CSRTensor:
        return msjax.ops.sparse.formats.coo_to_csr(self)

    def coalesce(self) -> COOTensor:
        """Return the same tensor with sorted coordinates, each stored once."""
        return COOTensor(*msjax.ops.sparse.formats.merged(self.indices, self.values), self.shape)

    def add(self, other: COOTensor, thresh: Tensor) -> COOTensor:
        return msjax.ops.coo_add(self, other, thresh)

    def _facing(self, other: Tensor) -> Tensor:
        check_shape("other", check_type("other", other, Tensor), self.shape)
        return msjax.ops.gather_nd(other, self.indices)

    def __add__(self, other: Any) -> Any:
        if isinstance(other, COOTensor):
            return msjax.ops.coo_add(self, other, 0)
        return msjax.ops.SparseTensorDenseAdd()(self.indices, self.values, self.shape, other)

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __mul__(self, other: Tensor) -> Self:
        return self.with_values(self.values * self._facing(other))

    def __truediv__(self, other: Tensor) -> Self:
        return self.with_values(self.values / self._facing(other))


class SparseTensor(COOTensor):
    """The older name of `COOTensor`."""

    @property
    def dense_shape(self) -> tuple[int, ...]:
        return self.shape


@dataclass(eq=False, init=False, repr=False)
class CSRTensor(SparseBase):
    """A matrix whose row `r` holds `values[i]` in column `indices[i]`, for `indptr[r] <= i < indptr[r + 1]`.

    Any axes of `shape` after the second are dense, and are those of each value.
    """

    indptr: Tensor
    indices: Tensor
    values: Tensor
    shape: tuple[int, ...]

    def __init__(
        self, indptr: Any = None, indices: Any = None, values: Any = None, shape: Any = None, csr_tensor: Any = None
    ) -> None:
        if csr_tensor is not None:
            indptr, indices, values, shape = _parts_of(csr_tensor, CSRTensor, indptr, indices, values, shape)
        self.indptr, self.indices = _positions("indptr", indptr, 1), _positions("indices", indices, 1)
        self.values = check_type("values", values, Tensor)
        self.shape = _sizes(shape, 2)
        check_shape("indptr", indptr, (self.shape[0] + 1,))
        check_shape("values", values, (len(indices), *self.shape[2:]))

    def to_dense(self) -> Tensor:
        return msjax.ops.csr_to_dense(self)

    def to_coo(self) -> COOTensor:
        return msjax.ops.csr_to_coo(self)

    def mv(self, dense_vector: Tensor) -> Tensor:
        return msjax.ops.csr_mv(self, dense_vector)

    def mm(self, matrix: Any) -> Any:
        """Multiply by a matrix. The product is sparse if `matrix` is."""
        return msjax.ops.csr_mm(self, matrix) if isinstance(matrix, CSRTensor) else self.mv(matrix)

    def sum(self, axis: int) -> Tensor:
        return msjax.ops.csr_reduce_sum(self, axis)

    def add(self, b: CSRTensor, alpha: Any, beta: Any) -> CSRTensor:
        return msjax.ops.csr_add(self, b, alpha, beta)

    def __add__(self, other: CSRTensor) -> CSRTensor:
        return self.add(other, 1, 1)

    def __sub__(self, other: CSRTensor) -> CSRTensor:
        return self.add(other, 1, -1)

    def __mul__(self, other: Any) -> CSRTensor:
        return msjax.ops.csr_mul(self, other)

    __rmul__ = __mul__

    def __truediv__(self, other: Any) -> CSRTensor:
        return msjax.ops.csr_div(self, other)


@dataclass(eq=False, init=False, repr=False)
class RowTensor(SparseBase):
    """A tensor of `shape` whose row `indices[i]` is `values[i]`."""

    indices: Tensor
    values: Tensor
    shape: tuple[int, ...]

    def __init__(self, indices: Any = None, values: Any = None, shape: Any = None, row_tensor: Any = None) -> None:
        if row_tensor is not None:
            indices, values, shape = _parts_of(row_tensor, RowTensor, indices, values, shape)
        self.indices = _positions("indices", indices, 1)
        self.values = check_type("values", values, Tensor)
        self.shape = _sizes(shape, 1)
        check_shape("values", values, (len(indices), *self.shape[1:]))

    @property
    def dense_shape(self) -> tuple[int, ...]:
        return self.shape
