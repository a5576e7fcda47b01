"""Distinct and non-zero elements. Their number depends on the values, so they are found on the host."""

from __future__ import annotations

from typing import Any

import numpy as np

from msjax.base import dtypes
from msjax.base.checks import check_axis, check_bool, check_rank, check_type
from msjax.base.errors import bad_type
from msjax.base.host_arrays import is_below
from msjax.core.dispatch import as_tensor
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.state import current
from msjax.core.tensor import Tensor, wrap
from msjax.ops.array.creation import full
from msjax.ops.array.gathering import gather_kernel
from msjax.ops.array.joining import concat
from msjax.runtime import devices

__all__ = [
    "unique", "Unique", "unique_with_pad", "UniqueWithPad", "unique_consecutive", "UniqueConsecutive", "ListDiff",
    "nonzero", "argwhere", "NonZero",
]  # fmt: skip


def _host(x: Tensor) -> np.ndarray:
    values = np.asarray(check_type("input", x, Tensor)._concrete("asnumpy()"))
    return values.astype(np.float32) if x.dtype is dtypes.bfloat16 else values


def _from_host(array: np.ndarray) -> Tensor:
    """Return a Tensor that holds a new array, with no further copy where that can be."""
    return wrap(devices.hold(array)) if current.scope is None else Tensor(array)


def check_index_dtype(name: str, dtype: Any) -> dtypes.Type:
    """Require int32 or int64."""
    if dtype not in (dtypes.int32, dtypes.int64):
        raise bad_type(f"'{name}' must be mindspore.int32 or mindspore.int64, but got {dtype!r}.")
    return dtype


def _along(x: Tensor, dim: int | None) -> tuple[Tensor, int]:
    check_type("input", x, Tensor)
    return (x.reshape(-1), 0) if dim is None or x.ndim == 0 else (x, check_axis(dim, x.ndim, "dim"))


def distinct(x: Tensor, ordered: bool, dim: int | None = None) -> tuple[Tensor, np.ndarray, np.ndarray]:
    """Return the distinct elements or slices, sorted or as first seen; the place of each input there; and counts."""
    source, axis = _along(x, dim)
    options: dict[str, Any] = {"axis": None if source.ndim == 1 else axis, "equal_nan": False}
    _, first, inverse, counts = np.unique(_host(source), True, True, True, **options)
    if not ordered:
        order = np.argsort(first)
        first, inverse, counts = first[order], np.argsort(order)[inverse], counts[order]
    return gather_kernel(source, first, axis=axis), inverse.reshape(x.shape if dim is None else -1), counts


def distinct_integers(x: Tensor) -> Tensor:
    """Return only the sorted distinct values, which takes no stable sort, and in a narrow range no sort at all."""
    values = _host(x).ravel()
    if values.dtype.kind == "i" and is_below(values, len(values)):
        seen = np.zeros(len(values), bool)
        seen[values] = True
        return _from_host(seen.nonzero()[0].astype(values.dtype, copy=False))
    values = np.sort(values)
    return _from_host(np.concatenate([values[:1], values[1:][values[1:] != values[:-1]]]))


def unique(input: Tensor) -> tuple[Tensor, Tensor]:
    """Return the distinct elements in the order first seen, and the place of each input element among them."""
    values, inverse, _ = distinct(input, ordered=False)
    return values, Tensor(inverse, dtypes.int64 if input.dtype is dtypes.int64 else dtypes.int32)


class Unique(Primitive):
    """Operator form of `unique`."""

    def __call__(self, input_x: Tensor) -> tuple[Tensor, Tensor]:
        return unique(input_x)


def unique_with_pad(x: Tensor, pad_num: Any) -> tuple[Tensor, Tensor]:
    """Return `unique` of a vector, with the distinct elements padded to its length by `pad_num`."""
    check_rank("x", check_type("x", x, Tensor), 1)
    values, inverse = unique(x)
    return concat([values, full(x.size - values.size, pad_num, dtype=x.dtype)]), inverse


class UniqueWithPad(Primitive):
    """Operator form of `unique_with_pad`."""

    def __call__(self, x: Tensor, pad_num: Any) -> tuple[Tensor, Tensor]:
        return unique_with_pad(x, pad_num)


def _runs(x: Tensor, dim: int | None) -> tuple[Tensor, Tensor, Tensor]:
    source, axis = _along(x, dim)
    slices = np.moveaxis(_host(source), axis, 0)
    starts = np.ones(len(slices), bool)
    starts[1:] = (slices[1:] != slices[:-1]).any(tuple(range(1, slices.ndim)))
    first, inverse = np.flatnonzero(starts), (np.cumsum(starts) - 1).reshape(x.shape if dim is None else -1)
    counts = np.diff(first, append=len(slices))
    return gather_kernel(source, first, axis=axis), Tensor(inverse, dtypes.int64), Tensor(counts, dtypes.int64)


def unique_consecutive(
    input: Tensor,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
    *,
    return_idx: bool = False,
    axis: int | None = None,
) -> Any:
    """Keep the first of each run of equal elements, or of equal slices along `dim`.

    The run that each input belongs to and the lengths of the runs follow if asked for. 1.8 says `return_idx`, `axis`.
    """
    wanted = (
        True,
        check_bool("return_inverse", return_inverse or return_idx),
        check_bool("return_counts", return_counts),
    )
    found = tuple(x for x, want in zip(_runs(input, dim if axis is None else axis), wanted, strict=True) if want)
    return found if len(found) > 1 else found[0]


class UniqueConsecutive(Primitive):
    """Operator form of `unique_consecutive`. It always gives three results; those not asked for are empty."""

    @prim_attr_register
    def __init__(
        self,
        return_inverse: bool = False,
        return_counts: bool = False,
        dim: int | None = None,
        *,
        return_idx: bool = False,
        axis: int | None = None,
    ) -> None:
        self.return_inverse = check_bool("return_inverse", return_inverse)
        self.return_counts = check_bool("return_counts", return_counts)
        self.return_idx, self.dim, self.axis = check_bool("return_idx", return_idx), dim, axis

    def __call__(self, input: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        values, inverse, counts = _runs(input, self.dim if self.axis is None else self.axis)
        nothing = Tensor([], dtypes.int64)
        inverse = inverse if self.return_inverse or self.return_idx else nothing
        return values, inverse, counts if self.return_counts else nothing


class ListDiff(Primitive):
    """Return the elements of the vector `x` that are not in `y`, in order, and their positions."""

    @prim_attr_register
    def __init__(self, out_idx: Any = dtypes.int32) -> None:
        self.out_idx = check_index_dtype("out_idx", out_idx)

    def __call__(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        check_rank("x", check_type("x", x, Tensor), 1)
        positions = Tensor(np.flatnonzero(~np.isin(_host(x), _host(as_tensor(y)))), self.out_idx)
        return gather_kernel(x, positions, axis=0), positions


def nonzero(input: Tensor, *, as_tuple: bool = False) -> Any:
    """Return the coordinates of the non-zero elements: a row for each, or with `as_tuple` a vector for each axis."""
    if check_bool("as_tuple", as_tuple):
        return tuple(Tensor(column, dtypes.int64) for column in np.nonzero(np.atleast_1d(_host(input))))
    values = _host(input)
    left = (values if values.dtype == bool else values != 0).ravel().nonzero()[0]
    places = np.empty((len(left), values.ndim), np.int64)
    for axis in range(values.ndim - 1, 0, -1):  # NumPy's own way tests each element in turn, and is many times slower
        above = left // values.shape[axis]
        np.subtract(left, above * values.shape[axis], out=places[:, axis])
        left = above
    places[:, :1] = left[:, None]
    return _from_host(places)


def argwhere(input: Tensor) -> Tensor:
    """Return the coordinates of the non-zero elements, a row for each."""
    return nonzero(input)


class NonZero(Primitive):
    """Operator form of `nonzero`."""

    def __call__(self, input: Tensor) -> Tensor:
        return nonzero(input)
