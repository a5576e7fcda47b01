"""Scatters that update a Parameter or Tensor in place, and return its new value.

Indices behave as in `scattering`. `use_locking` changes nothing, since each update is one indivisible step anyway.
"""

from __future__ import annotations

from typing import Any

from msjax.base.checks import check_bool, check_int, check_rank, check_type
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.state import write
from msjax.core.tensor import Tensor
from msjax.ops.array.scattering import scatter_places, scatter_slices
from msjax.ops.value_checks import check_values, skips_bad_indices

__all__ = [
    "scatter_update", "ScatterUpdate", "ScatterNdUpdate", "scatter_nd_update",
    "scatter_add", "ScatterAdd", "scatter_nd_add", "ScatterNdAdd",
    "scatter_sub", "ScatterSub", "scatter_nd_sub", "ScatterNdSub",
    "scatter_mul", "ScatterMul", "scatter_nd_mul", "ScatterNdMul",
    "scatter_div", "ScatterDiv", "scatter_nd_div", "ScatterNdDiv",
    "scatter_max", "ScatterMax", "scatter_nd_max", "ScatterNdMax",
    "scatter_min", "ScatterMin", "scatter_nd_min", "ScatterNdMin",
    "index_add", "IndexAdd", "inplace_index_add", "InplaceIndexAdd",
]  # fmt: skip


def _stored(variable: Tensor, value: Tensor) -> Tensor:
    write(variable, value)
    return value


def _update_rows(x: Tensor, indices: Tensor, updates: Any, how: str) -> Tensor:
    checked = not skips_bad_indices()
    if how == "div" and checked:
        check_values("updates", updates, lambda divisor: divisor != 0, "other than 0")
    return _stored(x, scatter_slices(x, indices, updates, how, checked=checked, negative=False))


def _update_places(x: Tensor, indices: Tensor, updates: Any, how: str, use_locking: bool) -> Tensor:
    check_bool("use_locking", use_locking)
    return _stored(x, scatter_places(x, indices, updates, how))


class _Scatter(Primitive):
    _how: str

    @prim_attr_register
    def __init__(self, use_locking: bool = False) -> None:
        self.use_locking = check_bool("use_locking", use_locking)

    def __call__(self, input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        return _update_rows(input_x, indices, updates, self._how)


class _ScatterNd(_Scatter):
    def __call__(self, input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        return _update_places(input_x, indices, updates, self._how, self.use_locking)


def scatter_update(input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """Write `updates` into the rows `input_x[indices]`."""
    return _update_rows(input_x, indices, updates, "update")


class ScatterUpdate(_Scatter):
    """Operator form of `scatter_update`."""

    _how = "update"

    @prim_attr_register
    def __init__(self, use_locking: bool = True) -> None:
        self.use_locking = check_bool("use_locking", use_locking)


class ScatterNdUpdate(_ScatterNd, ScatterUpdate):
    """Write `updates` at the coordinates along the last axis of `indices`."""


scatter_nd_update = ScatterNdUpdate()


def scatter_add(input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """Add `updates` to the rows `input_x[indices]`."""
    return _update_rows(input_x, indices, updates, "add")


class ScatterAdd(_Scatter):
    """Operator form of `scatter_add`."""

    _how = "add"


def scatter_nd_add(input_x: Tensor, indices: Tensor, updates: Tensor, use_locking: bool = False) -> Tensor:
    """Add `updates` to the elements that `gather_nd` would read."""
    return _update_places(input_x, indices, updates, "add", use_locking)


class ScatterNdAdd(_ScatterNd):
    """Operator form of `scatter_nd_add`."""

    _how = "add"


def scatter_sub(input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """Subtract `updates` from the rows `input_x[indices]`."""
    return _update_rows(input_x, indices, updates, "sub")


class ScatterSub(_Scatter):
    """Operator form of `scatter_sub`."""

    _how = "sub"


def scatter_nd_sub(input_x: Tensor, indices: Tensor, updates: Tensor, use_locking: bool = False) -> Tensor:
    """Subtract `updates` from the elements that `gather_nd` would read."""
    return _update_places(input_x, indices, updates, "sub", use_locking)


class ScatterNdSub(_ScatterNd):
    """Operator form of `scatter_nd_sub`."""

    _how = "sub"


def scatter_mul(input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """Multiply the rows `input_x[indices]` by `updates`."""
    return _update_rows(input_x, indices, updates, "mul")


class ScatterMul(_Scatter):
    """Operator form of `scatter_mul`."""

    _how = "mul"


def scatter_nd_mul(input_x: Tensor, indices: Tensor, updates: Tensor, use_locking: bool = False) -> Tensor:
    """Multiply the elements that `gather_nd` would read by `updates`."""
    return _update_places(input_x, indices, updates, "mul", use_locking)


class ScatterNdMul(_ScatterNd):
    """Operator form of `scatter_nd_mul`."""

    _how = "mul"


def scatter_div(input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """Divide the rows `input_x[indices]` by `updates`."""
    return _update_rows(input_x, indices, updates, "div")


class ScatterDiv(_Scatter):
    """Operator form of `scatter_div`."""

    _how = "div"


def scatter_nd_div(input_x: Tensor, indices: Tensor, updates: Tensor, use_locking: bool = False) -> Tensor:
    """Divide the elements that `gather_nd` would read by `updates`."""
    return _update_places(input_x, indices, updates, "div", use_locking)


class ScatterNdDiv(_ScatterNd):
    """Operator form of `scatter_nd_div`."""

    _how = "div"


def scatter_max(input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """Raise the rows `input_x[indices]` to at least `updates`."""
    return _update_rows(input_x, indices, updates, "max")


class ScatterMax(_Scatter):
    """Operator form of `scatter_max`."""

    _how = "max"


def scatter_nd_max(input_x: Tensor, indices: Tensor, updates: Tensor, use_locking: bool = False) -> Tensor:
    """Raise the elements that `gather_nd` would read to at least `updates`."""
    return _update_places(input_x, indices, updates, "max", use_locking)


class ScatterNdMax(_ScatterNd):
    """Operator form of `scatter_nd_max`."""

    _how = "max"


def scatter_min(input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """Lower the rows `input_x[indices]` to at most `updates`."""
    return _update_rows(input_x, indices, updates, "min")


class ScatterMin(_Scatter):
    """Operator form of `scatter_min`."""

    _how = "min"


def scatter_nd_min(input_x: Tensor, indices: Tensor, updates: Tensor, use_locking: bool = False) -> Tensor:
    """Lower the elements that `gather_nd` would read to at most `updates`."""
    return _update_places(input_x, indices, updates, "min", use_locking)


class ScatterNdMin(_ScatterNd):
    """Operator form of `scatter_nd_min`."""

    _how = "min"


def index_add(
    x: Tensor, indices: Tensor, y: Tensor, axis: int, use_lock: bool = True, check_index_bound: bool = True
) -> Tensor:
    """Add `y` to the slices along `axis` that `indices` lists. Without the bound check, others are left out."""
    check_bool("use_lock", use_lock)
    check_rank("indices", check_type("indices", indices, Tensor), 1)
    checked = check_bool("check_index_bound", check_index_bound)
    return _stored(x, scatter_slices(x, indices, y, "add", axis, checked=checked, negative=False))


class IndexAdd(Primitive):
    """Operator form of `index_add`."""

    @prim_attr_register
    def __init__(self, axis: int, use_lock: bool = True, check_index_bound: bool = True) -> None:
        self.axis, self.use_lock = check_int("axis", axis), check_bool("use_lock", use_lock)
        self.check_index_bound = check_bool("check_index_bound", check_index_bound)

    def __call__(self, x: Tensor, indices: Tensor, y: Tensor) -> Tensor:
        return index_add(x, indices, y, self.axis, self.use_lock, self.check_index_bound)


def inplace_index_add(var: Tensor, indices: Tensor, updates: Tensor, axis: int) -> Tensor:
    """Return `index_add(var, indices, updates, axis)`."""
    return index_add(var, indices, updates, axis)


class InplaceIndexAdd(Primitive):
    """Operator form of `inplace_index_add`."""

    @prim_attr_register
    def __init__(self, axis: int) -> None:
        self.axis = check_int("axis", axis)

    def __call__(self, var: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        return index_add(var, indices, updates, self.axis)
