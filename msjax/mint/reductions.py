"""Reductions and running totals. Totals of integers and counts are int64."""

from __future__ import annotations

from collections.abc import Sequence

from msjax import ops
from msjax.base import dtypes
from msjax.base.checks import check_int, check_type
from msjax.base.dtypes import Type
from msjax.base.errors import bad_type
from msjax.core.casting import astype
from msjax.core.tensor import Tensor

__all__ = [
    "sum", "nansum", "prod", "mean", "all", "any", "count_nonzero", "bincount", "trace", "cumsum", "cumprod", "diff",
    "var_mean", "std_mean", "var", "std",
]  # fmt: skip

Dims = int | Sequence[int] | None


def _total_dtype(x: Tensor, dtype: Type | None) -> Type | None:
    """None stands for the input's own."""
    if dtype is not None or dtypes.is_inexact(check_type("input", x, Tensor)._value.dtype):
        return dtype
    return dtypes.int64


def sum(input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: Type | None = None) -> Tensor:
    """Return the sum over `dim`, after a cast to `dtype`."""
    return ops.sum(input, dim, keepdim, dtype=_total_dtype(input, dtype))


def nansum(input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: Type | None = None) -> Tensor:
    """Return `sum`, with NaN counted as zero."""
    return ops.nansum(input, dim, keepdim, dtype=_total_dtype(input, dtype))


def prod(input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: Type | None = None) -> Tensor:
    """Return the product over `dim`, after a cast to `dtype`."""
    return ops.prod(input, dim, keepdim, _total_dtype(input, dtype))


def mean(input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: Type | None = None) -> Tensor:
    """Return the mean over `dim`, after a cast to `dtype`. That of nothing is NaN."""
    x = check_type("input", input, Tensor) if dtype is None else astype(input, dtype)
    if not (x.is_floating_point() or x.is_complex()):
        raise bad_type(f"the mean must be floating point, but would have dtype {x.dtype}. Pass a float as 'dtype'.")
    return ops.mean(x, dim, keepdim)


def all(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """Return whether every element over `dim` is nonzero."""
    return ops.all(input, dim, keepdim)


def any(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """Return whether some element over `dim` is nonzero."""
    return ops.any(input, dim, keepdim)


def count_nonzero(input: Tensor, dim: Dims = None) -> Tensor:
    """Return how many elements over `dim` are nonzero."""
    return ops.count_nonzero(input, () if dim is None else dim, dtype=dtypes.int64)


def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """Count each integer, or total its weights: in float32 if they are float32, else in float64."""
    if weights is None:
        return astype(ops.bincount(input, ops.ones_like(input, dtype=dtypes.float64), minlength), dtypes.int64)
    single = check_type("weights", weights, Tensor).dtype is dtypes.float32
    return ops.bincount(input, weights if single else astype(weights, dtypes.float64), minlength)


def trace(input: Tensor) -> Tensor:
    """Return the sum of a matrix's diagonal."""
    return ops.trace(astype(input, _total_dtype(input, None) or input.dtype))


def cumsum(input: Tensor, dim: int, dtype: Type | None = None) -> Tensor:
    """Return the running sum along `dim`, after a cast to `dtype`."""
    return ops.cumsum(input, dim, _total_dtype(input, dtype))


def cumprod(input: Tensor, dim: int, dtype: Type | None = None) -> Tensor:
    """Return the running product along `dim`, after a cast to `dtype`."""
    return ops.cumprod(input, dim, _total_dtype(input, dtype))


def diff(
    input: Tensor, n: int = 1, dim: int = -1, prepend: Tensor | None = None, append: Tensor | None = None
) -> Tensor:
    """Return the differences of neighbours along `dim`, taken `n` times."""
    return ops.diff(input, n, dim, prepend, append)


def var_mean(input: Tensor, dim: Dims = None, *, correction: int = 1, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    """Return the variance, with `n - correction` as its divisor, and the mean."""
    return ops.var_mean(input, dim, check_int("correction", correction), keepdim)


def std_mean(input: Tensor, dim: Dims = None, *, correction: int = 1, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    """Return `var_mean` with the root of the variance."""
    return ops.std_mean(input, dim, check_int("correction", correction), keepdim)


def var(input: Tensor, dim: Dims = None, *, correction: int = 1, keepdim: bool = False) -> Tensor:
    """Return the variance. Unlike in `ops`, it is unbiased by default."""
    return var_mean(input, dim, correction=correction, keepdim=keepdim)[0]


def std(input: Tensor, dim: Dims = None, *, correction: int = 1, keepdim: bool = False) -> Tensor:
    """Return the root of `var`."""
    return std_mean(input, dim, correction=correction, keepdim=keepdim)[0]
