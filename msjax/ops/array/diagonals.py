"""Diagonals, bands and triangles."""

from __future__ import annotations

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from msjax.base import dtypes
from msjax.base.checks import (
    check_axes,
    check_bool,
    check_choice,
    check_int,
    check_ints,
    check_rank,
    check_shape,
    check_type,
)
from msjax.base.errors import bad_value
from msjax.base.promotion import ARITHMETIC, MOVE
from msjax.core.aliases import DTypeLike
from msjax.core.dispatch import kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.core.views import strided, view
from msjax.ops.array.masking import INTO_FIRST, check_integers
from msjax.ops.array.sizes import check_size
from msjax.ops.array.unique import check_index_dtype

__all__ = [
    "tril", "Tril", "triu", "Triu", "matrix_band_part", "MatrixBandPart",
    "tril_indices", "TrilIndices", "triu_indices", "TriuIndices",
    "diagonal", "trace", "Trace", "diagonal_scatter", "diag_embed", "diagflat", "diag", "Diag", "DiagPart",
    "FillDiagonal",
    "matrix_diag", "MatrixDiagV3", "matrix_diag_part", "MatrixDiagPartV3", "matrix_set_diag", "MatrixSetDiagV3",
]  # fmt: skip

_ALIGNMENTS = ("RIGHT_LEFT", "LEFT_RIGHT", "LEFT_LEFT", "RIGHT_RIGHT")


def _integer(name: str, value: Any) -> int:
    return check_ints(name, value, 1)[0]


@kernel(MOVE, raw=("low", "high"))
def _band(x: Array, low: Array | None, high: Array | None) -> Array:
    """Keep the diagonals from `low` to `high`. None is no bound."""
    check_rank("input", x, at_least=2)
    rows, columns = jnp.arange(x.shape[-2], dtype=jnp.int32)[:, None], jnp.arange(x.shape[-1], dtype=jnp.int32)
    if low is not None:
        x = jnp.where(columns - rows >= low, x, jnp.zeros_like(x))
    return x if high is None else jnp.where(columns - rows <= high, x, jnp.zeros_like(x))


def tril(input: Tensor, diagonal: int = 0) -> Tensor:
    """Zero what lies above the given diagonal of the last two axes. Diagonal 1 is the first above the main one."""
    return _band(input, None, _integer("diagonal", diagonal))


def triu(input: Tensor, diagonal: int = 0) -> Tensor:
    """Zero what lies below the given diagonal of the last two axes."""
    return _band(input, _integer("diagonal", diagonal), None)


class _Triangle(Primitive):
    @prim_attr_register
    def __init__(self, diagonal: int = 0) -> None:
        self.diagonal = check_int("diagonal", diagonal)


class Tril(_Triangle):
    """Operator form of `tril`."""

    def __call__(self, input: Tensor) -> Tensor:
        return tril(input, self.diagonal)


class Triu(_Triangle):
    """Operator form of `triu`."""

    def __call__(self, input: Tensor) -> Tensor:
        return triu(input, self.diagonal)


@kernel(MOVE, raw=("lower", "upper"))
def _band_part(x: Array, lower: Array, upper: Array) -> Array:
    check_integers("lower", lower)
    check_integers("upper", upper)
    check_rank("x", x, at_least=2)
    return _band.function(x, -jnp.where(lower < 0, x.shape[-2], lower), jnp.where(upper < 0, x.shape[-1], upper))


def matrix_band_part(x: Tensor, lower: Any, upper: Any) -> Tensor:
    """Keep the main diagonal, `lower` below it and `upper` above it. A negative count keeps all on that side."""
    return _band_part(x, lower, upper)


class MatrixBandPart(Primitive):
    """Operator form of `matrix_band_part`."""

    def __call__(self, x: Tensor, lower: Any, upper: Any) -> Tensor:
        return matrix_band_part(x, lower, upper)


def _triangle_indices(row: int, col: int, offset: int, dtype: Any, lower: bool) -> Tensor:
    check_size((check_int("row", row, 0), check_int("col", col, 0)))
    rows = np.arange(row)
    edges = np.clip(rows + check_int("offset", offset) + lower, 0, col)
    starts, counts = (0, edges) if lower else (edges, col - edges)
    columns = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts - starts, counts)
    return Tensor(np.stack([np.repeat(rows, counts), columns]), check_index_dtype("dtype", dtype))


def tril_indices(row: int, col: int, offset: int = 0, *, dtype: DTypeLike = dtypes.int64) -> Tensor:
    """Return the rows, and under them the columns, of the elements that `tril` keeps in a `row` by `col` matrix."""
    return _triangle_indices(row, col, offset, dtype, lower=True)


def triu_indices(row: int, col: int, offset: int = 0, *, dtype: DTypeLike = dtypes.int64) -> Tensor:
    """Return the rows, and under them the columns, of the elements that `triu` keeps in a `row` by `col` matrix."""
    return _triangle_indices(row, col, offset, dtype, lower=False)


class _TriangleIndices(Primitive):
    @prim_attr_register
    def __init__(self, row: int, col: int, offset: int = 0, dtype: Any = dtypes.int32) -> None:
        self.row, self.col, self.offset = (
            check_int("row", row, 0),
            check_int("col", col, 0),
            check_int("offset", offset),
        )
        self.dtype = check_index_dtype("dtype", dtype)


class TrilIndices(_TriangleIndices):
    """Operator form of `tril_indices`."""

    def __call__(self) -> Tensor:
        return tril_indices(self.row, self.col, self.offset, dtype=self.dtype)


class TriuIndices(_TriangleIndices):
    """Operator form of `triu_indices`."""

    def __call__(self) -> Tensor:
        return triu_indices(self.row, self.col, self.offset, dtype=self.dtype)


def _plane(axes: tuple[int, int], rank: int) -> tuple[int, ...]:
    if rank < 2:
        raise bad_value(f"a diagonal needs a tensor of rank 2 or more, but got rank {rank}.")
    return check_axes(axes, rank, "dim1, dim2")


def _length(rows: Any, columns: Any, offset: Any) -> Any:
    return np.maximum(np.minimum(rows + np.minimum(offset, 0), columns - np.maximum(offset, 0)), 0)


def _places(rows: int, columns: int, offset: int) -> tuple[Any, Array, Array]:
    steps = jnp.arange(int(_length(rows, columns, offset)), dtype=jnp.int32)
    return ..., steps + max(-offset, 0), steps + max(offset, 0)


@strided(lambda array, _, offset, axes: array.diagonal(offset, *axes))
@kernel(MOVE)
def _diagonal(x: Array, *, offset: int, axes: tuple[int, int]) -> Array:
    x = jnp.moveaxis(x, _plane(axes, x.ndim), (-2, -1))
    return x[_places(x.shape[-2], x.shape[-1], offset)]


def diagonal(input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """Return a view without the axes `dim1` and `dim2`, and with one of their diagonals as the last axis."""
    return view(_diagonal, input, offset=check_int("offset", offset), axes=(dim1, dim2))


@kernel(ARITHMETIC)
def diagonal_sum(x: Array, *, offset: int, axes: tuple[int, int]) -> Array:
    """Sum a diagonal, in the dtype of `x`."""
    return _diagonal.function(x, offset=offset, axes=axes).sum(-1, x.dtype)


def trace(input: Tensor) -> Tensor:
    """Return the sum of a matrix's main diagonal."""
    check_rank("input", check_type("input", input, Tensor), 2)
    return diagonal_sum(input, offset=0, axes=(0, 1))


class Trace(Primitive):
    """Operator form of `trace`."""

    def __call__(self, input: Tensor) -> Tensor:
        return trace(input)


@kernel(INTO_FIRST)
def _set_diagonal(x: Array, source: Array, *, offset: int, axes: tuple[int, int]) -> Array:
    plane = _plane(axes, x.ndim)
    x = jnp.moveaxis(x, plane, (-2, -1))
    places = _places(x.shape[-2], x.shape[-1], offset)
    check_shape("the diagonal", source, (*x.shape[:-2], places[1].size))
    return jnp.moveaxis(x.at[places].set(source, unique_indices=True), (-2, -1), plane)


def diagonal_scatter(input: Tensor, src: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """Return a copy with `src` in the places that `diagonal` reads."""
    return _set_diagonal(input, src, offset=check_int("offset", offset), axes=(dim1, dim2))


@kernel(MOVE)
def _diag_embed(x: Array, *, offset: int, axes: tuple[int, int]) -> Array:
    check_rank("input", x, at_least=1)
    side = x.shape[-1] + abs(offset)
    blank = jnp.zeros(check_size((*x.shape[:-1], side, side)), x.dtype)
    matrices = _set_diagonal.function(blank, x, offset=offset, axes=(-2, -1))
    return jnp.moveaxis(matrices, (-2, -1), _plane(axes, x.ndim + 1))


def diag_embed(input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """Turn each vector along the last axis into a square matrix over `dim1` and `dim2` that has it as a diagonal."""
    return _diag_embed(input, offset=check_int("offset", offset), axes=(dim1, dim2))


def diagflat(input: Tensor, offset: int = 0) -> Tensor:
    """Return the square matrix that has the flattened input as a diagonal."""
    return diag_embed(check_type("input", input, Tensor).reshape(-1), offset)


def diag(input: Tensor) -> Tensor:
    """Return a tensor of twice the rank, with `input[i]` at `[i, i]` for every full index `i`, and zeros elsewhere."""
    check_rank("input", check_type("input", input, Tensor), at_least=1)
    return diagflat(input).reshape(input.shape * 2)


class Diag(Primitive):
    """Operator form of `diag`."""

    def __call__(self, input: Tensor) -> Tensor:
        return diag(input)


class DiagPart(Primitive):
    """Undo `diag`."""

    def __call__(self, input_x: Tensor) -> Tensor:
        half = check_type("input_x", input_x, Tensor).shape[: input_x.ndim // 2]
        if not half or input_x.shape != half * 2:
            raise bad_value(f"the two halves of the shape must be equal, but it is {input_x.shape}.")
        return _diagonal(input_x.reshape(math.prod(half), math.prod(half)), offset=0, axes=(0, 1)).reshape(half)


@kernel(INTO_FIRST)
def _fill_diagonal(x: Array, value: Array, *, wrap: bool) -> Array:
    check_rank("input", x, at_least=2)
    if x.ndim > 2 and len(set(x.shape)) > 1:
        raise bad_value(f"beyond rank 2, all axes must be equally long, but the shape is {x.shape}.")
    step = sum(x.shape[1] ** power for power in range(x.ndim))
    return x.ravel().at[: x.size if wrap else min(x.shape) * step : step].set(value).reshape(x.shape)


class FillDiagonal(Primitive):
    """Return a copy with one value on the main diagonal. With `wrap`, it starts again down a tall matrix."""

    @prim_attr_register
    def __init__(self, fill_value: float, wrap: bool = False) -> None:
        self.fill_value, self.wrap = check_type("fill_value", fill_value, float, int, bool), check_bool("wrap", wrap)

    def __call__(self, input_x: Tensor) -> Tensor:
        return _fill_diagonal(input_x, self.fill_value, wrap=self.wrap)


def _band_of(k: Any) -> tuple[int, int]:
    offsets = check_ints("k", k)
    if len(offsets) not in (1, 2) or offsets[0] > offsets[-1]:
        raise bad_value(f"'k' must be one diagonal, or a lowest and a highest, but is {offsets}.")
    return offsets[0], offsets[-1]


def _packing(rows: int, columns: int, band: tuple[int, int], align: str) -> tuple[Array, Array, Array]:
    """Return the row and the column of each slot in the packed form of a band, and whether it is in use."""
    low, high = band
    if not all(offset == 0 or -rows < offset < columns for offset in band):
        raise bad_value(f"the diagonals {low} to {high} do not all lie within a {rows} by {columns} matrix.")
    offsets = np.arange(high, low - 1, -1)[:, None]
    lengths = _length(rows, columns, offsets)
    above, below = (side == "RIGHT" for side in align.split("_"))
    steps = jnp.arange(lengths.max()) - np.where(np.where(offsets > 0, above, below), lengths.max() - lengths, 0)
    places = steps + np.maximum(-offsets, 0), steps + np.maximum(offsets, 0), (steps >= 0) & (steps < lengths)
    return places if low < high else (places[0][0], places[1][0], places[2][0])


@kernel(INTO_FIRST)
def _matrix_diag_part(x: Array, padding: Array, *, band: tuple[int, int], align: str) -> Array:
    check_rank("x", x, at_least=2)
    rows, columns, used = _packing(x.shape[-2], x.shape[-1], band, align)
    return jnp.where(used, x.at[..., rows, columns].get(mode="clip"), padding.reshape(()))


@kernel(INTO_FIRST)
def _matrix_set_diag(x: Array, packed: Array, *, band: tuple[int, int], align: str) -> Array:
    check_rank("x", x, at_least=2)
    rows, columns, used = _packing(x.shape[-2], x.shape[-1], band, align)
    check_shape("the diagonals", packed, x.shape[:-2] + used.shape)
    return x.at[..., jnp.where(used, rows, x.shape[-2]), columns].set(packed, mode="drop")


@kernel(INTO_FIRST)
def _matrix_diag(packed: Array, padding: Array, *, band: tuple[int, int], size: tuple[int, int], align: str) -> Array:
    own = 1 if band[0] == band[1] else 2
    check_rank("x", packed, at_least=own)
    least = packed.shape[-1] - min(band[1], 0), packed.shape[-1] + max(band[0], 0)
    rows, columns = (
        max(least) if size == (-1, -1) else low if n == -1 else n for n, low in zip(size, least, strict=True)
    )
    if min(rows - least[0], columns - least[1]) != 0:
        raise bad_value(f"these diagonals need a matrix of at least {least}, and one side exact, not {rows, columns}.")
    blank = jnp.full(check_size((*packed.shape[:-own], rows, columns)), padding.reshape(()), packed.dtype)
    return _matrix_set_diag.function(blank, packed, band=band, align=align)


def matrix_diag(
    x: Tensor, k: Any = 0, num_rows: Any = -1, num_cols: Any = -1, padding_value: Any = 0, align: str = "RIGHT_LEFT"
) -> Tensor:
    """Make matrices from diagonal `k`, or from the band `k[0]` to `k[1]` packed as `matrix_diag_part` packs it."""
    size = _integer("num_rows", num_rows), _integer("num_cols", num_cols)
    return _matrix_diag(x, padding_value, band=_band_of(k), size=size, align=check_choice("align", align, _ALIGNMENTS))


def matrix_diag_part(x: Tensor, k: Any = 0, padding_value: Any = 0, align: str = "RIGHT_LEFT") -> Tensor:
    """Return diagonal `k` of each matrix, or the band `k[0]` to `k[1]` as rows from the highest diagonal down.

    `align` names the side to which short diagonals keep: first those above the main one, then those below.
    """
    return _matrix_diag_part(x, padding_value, band=_band_of(k), align=check_choice("align", align, _ALIGNMENTS))


def matrix_set_diag(x: Tensor, diagonal: Tensor, k: Any = 0, align: str = "RIGHT_LEFT") -> Tensor:
    """Return a copy with new values in the places that `matrix_diag_part` reads."""
    return _matrix_set_diag(x, diagonal, band=_band_of(k), align=check_choice("align", align, _ALIGNMENTS))


class _Aligned(Primitive):
    @prim_attr_register
    def __init__(self, align: str = "RIGHT_LEFT") -> None:
        self.align = check_choice("align", align, _ALIGNMENTS)


class MatrixDiagV3(_Aligned):
    """Operator form of `matrix_diag`."""

    def __call__(self, x: Tensor, k: Any, num_rows: Any, num_cols: Any, padding_value: Any) -> Tensor:
        return matrix_diag(x, k, num_rows, num_cols, padding_value, self.align)


class MatrixDiagPartV3(_Aligned):
    """Operator form of `matrix_diag_part`."""

    def __call__(self, x: Tensor, k: Any, padding_value: Any) -> Tensor:
        return matrix_diag_part(x, k, padding_value, self.align)


class MatrixSetDiagV3(_Aligned):
    """Operator form of `matrix_set_diag`."""

    def __call__(self, x: Tensor, diagonal: Tensor, k: Any) -> Tensor:
        return matrix_set_diag(x, diagonal, k, self.align)
