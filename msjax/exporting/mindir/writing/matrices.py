"""Rules for products, factorizations and Fourier transforms."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import jax
from jax import lax

from msjax.exporting.mindir.writing.builder import Builder, NoRule, Term, rule, working_type
from msjax.exporting.steps import Value


@rule("dot_general")
def _product(b: Builder, result: Value, x: Value, y: Value, *, dimension_numbers: Any, **_: Any) -> Term:
    if 0 in x.shape:
        return b.constant(result.dtype.type(0))
    (summed_x, summed_y), (batch_x, batch_y) = dimension_numbers

    def matrices(z: Value, batch: Sequence[int], summed: Sequence[int], is_left: bool) -> tuple[Term, bool, Any]:
        """Return an operand as matrices, whether they are transposed, and the number of rows or columns."""
        free = [axis for axis in range(z.ndim) if axis not in (*batch, *summed)]
        groups = [free, summed] if is_left else [summed, free]
        is_turned = bool(free and summed) and groups[0][0] > groups[1][0]
        groups = groups[::-1] if is_turned else groups
        term = b.transpose(b.cast(z, working_type(result.dtype)), [*batch, *groups[0], *groups[1]])
        sizes = [math.prod(z.shape[axis] for axis in group) for group in (*[batch] * bool(batch), *groups)]
        return b.reshape(term, sizes), is_turned, math.prod(z.shape[axis] for axis in free)

    left, turns_left, rows = matrices(x, batch_x, summed_x, True)
    right, turns_right, columns = matrices(y, batch_y, summed_y, False)
    inputs, shape = [left, right, turns_left, turns_right], (*left.shape[:-2], rows, columns)
    return b.reshape(b.op("BatchMatMul" if batch_x else "MatMul", inputs, shape), result.shape)


@rule("fft")
def _fourier(b: Builder, result: Value, x: Value, *, fft_type: Any, fft_lengths: Any) -> Term:
    axes = tuple(range(x.ndim - len(fft_lengths), x.ndim))
    return b.op(f"{lax.FftType(fft_type).name}N", [x, tuple(fft_lengths), axes, 0], result.shape, result.dtype)


def _turned(b: Builder, x: Any) -> Term:
    return b.transpose(x, [*range(x.ndim - 2), x.ndim - 1, x.ndim - 2])


def _real(b: Builder, x: Value) -> Term:
    if x.dtype.kind == "c":
        raise NoRule(f"in {x.dtype}")
    return b.widened(x)


@rule("cholesky")
def _cholesky(b: Builder, result: Value, x: Value) -> Term:
    return b.op("Cholesky", [_real(b, x), False], x.shape)


@rule("qr")
def _qr(
    b: Builder, results: list[Value], x: Value, *, full_matrices: bool, pivoting: bool = False, **_: Any
) -> list[Term]:
    if pivoting:
        raise NoRule("with pivoting")
    return b.many("Qr", [x, full_matrices], results)


@rule("svd")
def _svd(b: Builder, results: list[Value], x: Value, *, full_matrices: bool, compute_uv: bool, **_: Any) -> list[Term]:
    """MindSpore gives the right factor transposed, and without the factors a number for each."""
    if not compute_uv:
        return b.many("Svd", [_real(b, x), False, False], [*results, *[jax.ShapeDtypeStruct((1,), x.dtype)] * 2])[:1]
    right = jax.ShapeDtypeStruct((*x.shape[:-2], *results[2].shape[:-3:-1]), x.dtype)
    values, left, turned = b.many("Svd", [_real(b, x), full_matrices, True], [*results[:2], right])
    return [values, left, _turned(b, turned)]
