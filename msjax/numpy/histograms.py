"""Finding the bins of values, and counting them. As in MindSpore, counts are float32."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from msjax import ops
from msjax.base.checks import check_int, check_rank, check_shape, plain
from msjax.base.dtypes import is_inexact
from msjax.base.errors import bad_type, bad_value
from msjax.base.promotion import COMMON
from msjax.base.wide_types import widest_float, widest_int
from msjax.core.aliases import ArrayLike
from msjax.core.dispatch import kernel
from msjax.core.tensor import Tensor
from msjax.numpy.arguments import flag, to_tensor, to_tensors
from msjax.numpy.ranges import evenly_spaced
from msjax.ops.array.masking import check_integers
from msjax.ops.array.sizes import check_size
from msjax.ops.value_checks import inspected, refuse

__all__ = ["searchsorted", "digitize", "bincount", "histogram_bin_edges", "histogram", "histogram2d", "histogramdd"]


def searchsorted(a: ArrayLike, v: ArrayLike, side: str = "left", sorter: Any = None) -> Tensor:
    """Return the int32 places at which the values `v` would keep the vector `a` sorted."""
    check_rank("a", a := to_tensor(a), 1)
    return a.searchsorted(to_tensor(v), side, None if sorter is None else to_tensor(sorter))


@kernel(COMMON)
def _digitize(x: Array, bins: Array, *, right: bool) -> Array:
    return jnp.digitize(x, bins, right).astype(jnp.int32)


def _given_edges(bins: Any, either_way: bool = False) -> Tensor:
    check_rank("bins", edges := to_tensor(bins), 1)
    (values,) = inspected(edges)
    unsorted = ~(values[1:] >= values[:-1]).all()
    refuse(unsorted & ~(values[1:] <= values[:-1]).all() if either_way else unsorted, "'bins' must be sorted.")
    return edges


def digitize(x: ArrayLike, bins: Any, right: bool = False) -> Tensor:
    """Return the bin of each value, among rising or falling edges. `right` closes the bins on the right."""
    return _digitize(to_tensor(x), _given_edges(bins, either_way=True), right=flag("right", right))


def _count_dtype(weights: Array | None) -> Any:
    return jnp.float32 if weights is None else jnp.promote_types(weights.dtype, jnp.float32)


@kernel()
def _bincount(x: Array, weights: Array | None, *, length: int) -> Array:
    check_integers("x", x)
    if weights is not None:
        check_shape("weights", weights, x.shape)
        weights = weights.astype(_count_dtype(weights))
    check_size([length])
    return jnp.bincount(x.astype(widest_int()), weights, length=length).astype(_count_dtype(weights))


def bincount(x: ArrayLike, weights: ArrayLike | None = None, minlength: int = 0, length: int | None = None) -> Tensor:
    """Count or weigh each integer, negative ones as 0. `length` fixes the number of bins, so that the call compiles."""
    check_rank("x", x := to_tensor(x), 1)
    if length is None:
        length = max(int(x.asnumpy().max(initial=0)) + bool(x.size), check_int("minlength", minlength, 0))
    return _bincount(x, None if weights is None else to_tensor(weights), length=check_int("length", length, 0))


@kernel(raw=("low", "high"))
def _even_edges(x: Array, low: Array | None, high: Array | None, *, count: int) -> tuple[Array, Array]:
    """Return the edges to count by, and those to show. They differ for integers, which float32 may not hold."""
    if low is None or high is None:
        low, high = (x.min(), x.max()) if x.size else (jnp.zeros(()), jnp.ones(()))
    low, high = lax.stop_gradient((low.astype(widest_float()), high.astype(widest_float())))
    margin = (low == high) / 2
    edges = evenly_spaced(low - margin, high + margin, count + 1)[0]
    shown = edges.astype(jnp.promote_types(x.dtype, jnp.float32))
    return shown if is_inexact(x.dtype) else edges, shown


def _edges(x: Tensor, bins: Any, limits: Any) -> tuple[Tensor, Tensor]:
    if isinstance(bins, str):
        raise bad_type(f"'bins' must be a count or the edges, but got {bins!r}. MindSpore has no rules by name.")
    if (given := to_tensor(bins)).ndim:
        return (_given_edges(given),) * 2
    low = high = None
    if limits is not None:
        if np.shape(pair := plain(limits)) != (2,) or not -math.inf < pair[0] <= pair[1] < math.inf:
            raise bad_value(f"'range' must be a finite pair (low, high) in that order, but got {limits}.")
        low, high = pair
    edges = _even_edges(x, low, high, count=check_int("bins", plain(bins), 1))
    (shown,) = inspected(edges[1])
    refuse(~(abs(shown) < math.inf), "the data holds NaN or infinity, so it gives no range. Pass 'range'.")
    return edges


@kernel()
def _tally(weights: Array | None, *columns_and_edges: Array, density: bool) -> Array:
    wide = [lax.stop_gradient(x).astype(widest_float()) for x in columns_and_edges]
    columns, edges = wide[: len(wide) // 2], wide[len(wide) // 2 :]
    for column in columns:
        check_shape("each coordinate", column, columns[0].shape)
    if weights is not None:
        check_shape("weights", weights, columns[0].shape)
    amounts = None if weights is None else weights.ravel().astype(jnp.promote_types(weights.dtype, widest_float()))
    check_size(edge.size for edge in edges)
    points = jnp.stack([column.ravel() for column in columns], 1)
    return jnp.histogramdd(points, edges, weights=amounts, density=density)[0].astype(_count_dtype(weights))


def _histogram(
    columns: Sequence[Tensor], bins: Sequence[Any], ranges: Any, weights: Any, density: bool
) -> tuple[Tensor, list[Tensor]]:
    ranges = [None] * len(columns) if ranges is None else ranges
    for name, items in (("bins", bins), ("range", ranges)):
        if len(items) != len(columns):
            raise bad_value(f"'{name}' must have an item for each of {len(columns)} coordinates, but has {len(items)}.")
    exact, shown = zip(*map(_edges, columns, bins, ranges), strict=True)
    weights = None if weights is None else to_tensor(weights)
    return _tally(weights, *columns, *exact, density=flag("density", density)), list(shown)


def histogram_bin_edges(a: ArrayLike, bins: Any = 10, range: Any = None, weights: ArrayLike | None = None) -> Tensor:
    """Return the edges that `histogram` would use. They do not depend on the weights."""
    a = to_tensor(a)
    if weights is not None:
        check_shape("weights", to_tensor(weights), a.shape)
    return _edges(a, bins, range)[1]


def histogram(
    a: ArrayLike, bins: Any = 10, range: Any = None, weights: ArrayLike | None = None, density: bool = False
) -> tuple[Tensor, Tensor]:
    """Return the count in each bin, and the edges. `bins` is a count or the edges; the last bin is closed."""
    counts, (edges,) = _histogram([to_tensor(a)], [bins], [range], weights, density)
    return counts, edges


def _is_count(bins: Any) -> bool:
    return not isinstance(bins, (tuple, list)) and not getattr(bins, "ndim", 0)


def histogram2d(
    x: ArrayLike,
    y: ArrayLike,
    bins: Any = 10,
    range: Any = None,
    weights: ArrayLike | None = None,
    density: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the counts of points in a plane, and the edges on each axis. A pair of `bins` has one for each axis."""
    each = [bins] * 2 if _is_count(bins) or len(bins) != 2 else bins
    counts, (x_edges, y_edges) = _histogram([to_tensor(x), to_tensor(y)], each, range, weights, density)
    return counts, x_edges, y_edges


def histogramdd(
    sample: Any, bins: Any = 10, range: Any = None, weights: ArrayLike | None = None, density: bool = False
) -> tuple[Tensor, list[Tensor]]:
    """Return the counts of points, and the edges on each axis. `sample` has a point a row, or lists coordinates."""
    if isinstance(sample, (tuple, list)) and sample and not _is_count(sample[0]):
        columns = to_tensors("sample", sample)
    else:
        check_rank("sample", points := to_tensor(sample), 1, 2)
        columns = [points] if points.ndim == 1 else list(ops.unstack(points, 1))
    return _histogram(columns, [bins] * len(columns) if _is_count(bins) else bins, range, weights, density)
