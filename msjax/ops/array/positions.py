"""Coordinates of flat indices, counts of pairs of indices, and ranges of unequal lengths."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from msjax.base import dtypes
from msjax.base.checks import check_choice, check_int, check_range, check_rank, check_shape, check_type
from msjax.base.errors import bad_type, bad_value
from msjax.base.promotion import INTEGER
from msjax.core.dispatch import kernel
from msjax.core.indexing import check_indices
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.ops.array.sizes import check_size
from msjax.ops.value_checks import check_values, inspected

__all__ = ["UnravelIndex", "ConfusionMatrix", "RaggedRange"]

_COUNT_DTYPES = ("int8", "uint8", "int32", "int64", "float16", "float32", "float64")


@kernel(INTEGER)
def _unravel(indices: Array, dims: Array) -> Array:
    check_rank("indices", indices, 0, 1)
    check_rank("dims", dims, 1)
    check_range("the length of dims", len(dims), 1)
    coordinates = []
    for size in dims[:0:-1]:
        indices, coordinate = jnp.divmod(indices, size)
        coordinates.append(coordinate)
    return jnp.stack([indices, *coordinates[::-1]])


class UnravelIndex(Primitive):
    """Return the coordinates in shape `dims` of row-major flat `indices`, with a row for each axis."""

    def __call__(self, indices: Tensor, dims: Tensor) -> Tensor:
        coordinates = _unravel(check_type("indices", indices, Tensor), check_type("dims", dims, Tensor))
        check_values("dims", dims, lambda size: size > 0, "positive")
        flat, sizes = inspected(indices, dims)
        count = sizes.prod()
        shown = "the product of 'dims'" if isinstance(count, Tensor) else count
        check_values("indices", flat, lambda index: (index >= 0) & (index < count), f"in [0, {shown})")
        return coordinates


@kernel()
def _count_pairs(labels: Array, predictions: Array, weights: Array | None, *, size: int, dtype: str) -> Array:
    check_rank("labels", labels, 1)
    check_shape("predictions", predictions, labels.shape)
    if weights is not None:
        check_shape("weights", weights, labels.shape)
    counts = jnp.zeros(
        check_size((size, size)), "float32" if dtype == "float16" else dtype
    )  # float16 stops counting at 2048
    amounts = 1 if weights is None else weights.astype(counts.dtype)
    return counts.at[labels, predictions].add(amounts, mode="drop", wrap_negative_indices=False).astype(dtype)


class ConfusionMatrix(Primitive):
    """Count each pair of label (the row) and prediction (the column), or add up its `weights`, cast to `dtype`."""

    @prim_attr_register
    def __init__(self, num_classes: int, dtype: str = "int32") -> None:
        self.num_classes = check_int("num_classes", num_classes, 1)
        self.dtype = check_choice("dtype", dtype, _COUNT_DTYPES)

    def __call__(self, labels: Tensor, predictions: Tensor, weights: Tensor | None = None) -> Tensor:
        for name, classes in (("labels", labels), ("predictions", predictions)):
            check_indices(check_type(name, classes, Tensor), self.num_classes, name, negative=False)
        return _count_pairs(labels, predictions, weights, size=self.num_classes, dtype=self.dtype)


class RaggedRange(Primitive):
    """Join a range for each start, limit and step. Return the offsets at which they begin and end, and the values."""

    @prim_attr_register
    def __init__(self, Tsplits: Any) -> None:
        if Tsplits not in (dtypes.int32, dtypes.int64):
            raise bad_type(f"'Tsplits' must be int32 or int64, but got {Tsplits}.")
        self.Tsplits = Tsplits

    def __call__(self, starts: Tensor, limits: Tensor, deltas: Tensor) -> tuple[Tensor, Tensor]:
        for name, bounds in (("starts", starts), ("limits", limits), ("deltas", deltas)):
            check_rank(name, check_type(name, bounds, Tensor), 0, 1)
            check_shape(name, bounds, starts.shape)
            if bounds.dtype != starts.dtype or bounds.is_complex():
                raise bad_type(f"the inputs must have one real dtype, but have {starts.dtype} and {bounds.dtype}.")
        start, limit, step = (x.asnumpy().reshape(-1) for x in (starts, limits, deltas))
        if not (np.isfinite([start, limit, step]).all() and step.all()):
            raise bad_value(f"the inputs must be finite and no step 0, but got {start}, {limit} and {step}.")
        if starts.is_floating_point():
            counts = np.ceil((limit - start) / step).astype(np.float64).clip(0)
        else:  # Python's ints, since the distance may not fit the dtype
            counts = np.maximum(-((start.astype(object) - limit.astype(object)) // step.astype(object)), 0)
        check_range("the number of values", counts.sum(), high=np.iinfo(dtypes.to_numpy(self.Tsplits)).max)
        counts = counts.astype(np.int64)
        splits, rows = np.append(0, counts.cumsum()), np.repeat(np.arange(len(counts)), counts)
        values = start[rows] + (np.arange(len(rows)) - splits[rows]) * step[rows]
        return Tensor(splits, self.Tsplits), Tensor(values, starts.dtype)
