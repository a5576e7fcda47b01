"""Grids of coordinates, and conversion between flat and full indices."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from msjax import ops
from msjax.base import dtypes
from msjax.base.checks import check_bool, check_choice, check_ints, check_number, check_rank, check_type, plain
from msjax.base.errors import bad_value
from msjax.base.promotion import MOVE
from msjax.base.wide_types import widest_int
from msjax.core.aliases import Axes, DTypeLike, Shape
from msjax.core.dispatch import kernel
from msjax.core.tensor import Tensor
from msjax.numpy.arguments import to_tensor, to_tensors
from msjax.numpy.ranges import arange, linspace
from msjax.ops.array.gathering import bounded
from msjax.ops.array.masking import check_integers
from msjax.ops.array.sizes import check_size

__all__ = ["meshgrid", "indices", "ix_", "mgrid", "ogrid", "unravel_index", "ravel_multi_index"]


@kernel(MOVE)
def _meshgrid(*axes: Array, sparse: bool, indexing: str) -> tuple[Array, ...]:
    check_size(1 if sparse else axis.size for axis in axes)
    return tuple(jnp.meshgrid(*map(jnp.ravel, axes), sparse=sparse, indexing=indexing))


def meshgrid(*xi: Any, sparse: bool = False, indexing: str = "xy") -> list[Tensor]:
    """Return each coordinate over the grid that the inputs span. Each keeps its dtype; `sparse` ones only broadcast."""
    sparse, indexing = check_bool("sparse", sparse), check_choice("indexing", indexing, ("xy", "ij"))
    return list(_meshgrid(*map(to_tensor, xi), sparse=sparse, indexing=indexing))


def indices(dimensions: Sequence[int], dtype: DTypeLike = dtypes.int32, sparse: bool = False) -> list[Tensor]:
    """Return the index along each axis of an array whose shape is `dimensions`."""
    sizes = check_ints("dimensions", check_type("dimensions", dimensions, tuple, list), low=0)
    return meshgrid(
        *(arange(size, dtype=dtype) for size in (sizes if sparse else check_size(sizes))), sparse=sparse, indexing="ij"
    )


def ix_(*args: Any) -> tuple[Tensor, ...]:
    """Shape vectors of indices, or masks, so that together they index their cross product."""
    vectors = [to_tensor(x) for x in args]
    for x in vectors:
        check_rank("args", x, 1)
    places = (ops.nonzero(x) if x.dtype is dtypes.bool_ else x for x in vectors)
    return tuple(meshgrid(*places, sparse=True, indexing="ij"))


def _points(span: Any) -> Tensor:
    start = check_type("the index", span, slice).start or 0
    if isinstance(span.step, complex):
        return linspace(start, span.stop, int(abs(span.step)))
    return arange(start, check_number("the end of the slice", plain(span.stop)), span.step)


class _Grid:
    """Makes a grid when indexed with slices. A step such as `5j` is a number of points, the end included."""

    def __init__(self, sparse: bool) -> None:
        self.sparse = sparse

    def __getitem__(self, spans: Any) -> Any:
        axes = [_points(span) for span in (spans if isinstance(spans, tuple) else (spans,))]
        if len(axes) == 1:
            return axes[0]
        grids = meshgrid(*axes, sparse=self.sparse, indexing="ij")
        return grids if self.sparse else ops.stack(grids)


mgrid = _Grid(sparse=False)
ogrid = _Grid(sparse=True)


def _slowest_first(items: Sequence[Any], order: str) -> Sequence[Any]:
    return items if check_choice("order", order, ("C", "F")) == "C" else items[::-1]


@kernel()
def _unravel(flat: Array, *, shape: tuple[int, ...]) -> tuple[Array, ...]:
    check_integers("indices", flat)
    dtype = jnp.promote_types(flat.dtype, jnp.int32) if flat.dtype != np.uint64 else widest_int()
    return tuple(index.astype(dtype) for index in jnp.unravel_index(flat.astype(widest_int()), shape))


def unravel_index(indices: Any, shape: Shape, order: str = "C") -> tuple[Tensor, ...]:
    """Return the index along each axis for flat indices, which are clipped to the size of `shape`."""
    sizes = _slowest_first(check_ints("shape", shape, low=1), order)
    return tuple(_slowest_first(_unravel(to_tensor(indices), shape=sizes), order))


@kernel()
def _ravel(*places: Array, shape: tuple[int, ...]) -> Array:
    dtype = jnp.int32 if math.prod(shape) < 2**31 else widest_int()
    flat = jnp.zeros((), dtype)
    for place, size in zip(places, shape, strict=True):
        flat = flat * size + place.astype(dtype)
    return flat


def ravel_multi_index(multi_index: Any, dims: Axes, mode: str = "clip", order: str = "C") -> Tensor:
    """Return the flat indices for an index along each axis. One out of range is clipped, wrapped or refused."""
    places, sizes = to_tensors("multi_index", multi_index), check_ints("dims", dims, low=1)
    if len(places) != len(sizes):
        raise bad_value(f"'multi_index' must have an item for each of the sizes {sizes}, but has {len(places)}.")
    places = [bounded(place, size, mode) for place, size in zip(places, sizes, strict=True)]
    return _ravel(*_slowest_first(places, order), shape=_slowest_first(sizes, order))
