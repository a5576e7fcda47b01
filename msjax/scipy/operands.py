"""The checks and conversions that the functions of `mindspore.scipy` share."""

from __future__ import annotations

from typing import Any

from msjax.base import dtypes
from msjax.base.checks import check_bool, check_rank, check_type
from msjax.base.errors import bad_type, bad_value
from msjax.core.tensor import Tensor


def check_flags(**flags: Any) -> None:
    for name, value in flags.items():
        check_bool(name, value)


def check_absent(**arguments: Any) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise bad_value(f"'{name}' is not implemented, as in MindSpore. Leave it as None.")


def inexact(name: str, x: Tensor) -> Tensor:
    """Return `x` in a dtype that LAPACK has. Integers become Float64."""
    if check_type(name, x, Tensor).dtype in (dtypes.int32, dtypes.int64):
        return x.astype(dtypes.float64)
    if x.dtype not in (dtypes.float32, dtypes.float64, dtypes.complex64, dtypes.complex128):
        raise bad_type(f"'{name}' must have 32 or 64 bits a number, but has dtype {x.dtype}. Cast it to Float32.")
    return x


def square(name: str, x: Tensor) -> Tensor:
    check_rank(name, x := inexact(name, x), 2)
    if x.shape[0] != x.shape[1]:
        raise bad_value(f"'{name}' must be a square matrix, but has shape {x.shape}.")
    return x


def same_dtype(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    a, b = inexact("a", a), inexact("b", b)
    if a.dtype != b.dtype:
        raise bad_type(f"the two sides must have one dtype, but have {a.dtype} and {b.dtype}. Cast one of them.")
    return a, b


def system(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Check square matrices, and the vector or columns that each is to be solved for."""
    a, b = same_dtype(a, b)
    if a.ndim < 2 or a.shape[-1] != a.shape[-2] or a.shape[:-1] not in (b.shape, b.shape[:-1]):
        raise bad_value(
            f"the two sides must have shapes (..., n, n) and (..., n) or (..., n, k), but have {a.shape} and {b.shape}."
        )
    return a, b
