"""Diagonals and triangles of matrices, and their indices."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from msjax import ops
from msjax.base import dtypes
from msjax.base.checks import check_bool, check_int, check_rank
from msjax.core.aliases import ArrayLike, DTypeLike
from msjax.core.dispatch import kernel
from msjax.core.tensor import Tensor
from msjax.numpy.arguments import to_dtype, to_tensor
from msjax.numpy.ranges import arange
from msjax.ops.array.creation import vander_kernel
from msjax.ops.array.sizes import check_size

__all__ = [
    "eye", "identity", "tri", "tril", "triu", "diagonal", "trace", "diagflat", "diag", "vander", "diag_indices",
    "tril_indices", "triu_indices", "tril_indices_from", "triu_indices_from",
]  # fmt: skip


@kernel(raw="k")
def _eye(k: Array, *, rows: int, columns: int, dtype: np.dtype) -> Array:
    check_size((rows, columns))
    return jnp.eye(rows, columns, k, dtype)


def eye(N: int, M: int | None = None, k: int = 0, dtype: DTypeLike = dtypes.float32) -> Tensor:
    """Return an `N` by `M` matrix with ones on diagonal `k`."""
    rows, columns = check_int("N", N, 0), check_int("M", N if M is None else M, 0)
    return _eye(check_int("k", k), rows=rows, columns=columns, dtype=to_dtype(dtype))


def identity(n: int, dtype: DTypeLike = dtypes.float32) -> Tensor:
    """Return the `n` by `n` identity matrix."""
    return eye(n, dtype=dtype)


def tri(N: int, M: int | None = None, k: int = 0, dtype: DTypeLike = dtypes.float32) -> Tensor:
    """Return an `N` by `M` matrix with ones on and below diagonal `k`."""
    return ops.tril(ops.ones((N, N if M is None else M), to_dtype(dtype)), k)


def _matrices(m: Any) -> Tensor:
    m = to_tensor(m)
    return ops.broadcast_to(m, m.shape * 2) if m.ndim == 1 else m


def tril(m: ArrayLike, k: int = 0) -> Tensor:
    """Zero what lies above diagonal `k`. A vector stands for every row of a square matrix."""
    return ops.tril(_matrices(m), k)


def triu(m: ArrayLike, k: int = 0) -> Tensor:
    """Zero what lies below diagonal `k`. A vector stands for every row of a square matrix."""
    return ops.triu(_matrices(m), k)


def diagonal(a: ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """Return a diagonal of the plane of two axes, as the last axis."""
    return ops.diagonal(to_tensor(a), offset, axis1, axis2)


def trace(a: ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: DTypeLike | None = None) -> Tensor:
    """Return the sum of `diagonal`."""
    return to_tensor(a).trace(offset, axis1, axis2, None if dtype is None else to_dtype(dtype))


def diagflat(v: ArrayLike, k: int = 0) -> Tensor:
    """Return a square matrix with the elements of `v` on diagonal `k`."""
    return ops.diagflat(to_tensor(v), k)


def diag(v: ArrayLike, k: int = 0) -> Tensor:
    """Read diagonal `k` of a matrix, or put a vector on it."""
    return to_tensor(v).diag(check_int("k", k))


def vander(x: ArrayLike, N: int | None = None, increasing: bool = False) -> Tensor:
    """Return the powers of a vector from `N - 1` down to 0, as columns, or from 0 up."""
    powers = vander_kernel(to_tensor(x), columns=check_int("N", N, 1) if N else None)
    return ops.fliplr(powers) if check_bool("increasing", increasing) else powers


def diag_indices(n: int, ndim: int = 2) -> tuple[Tensor, ...]:
    """Return the indices of the main diagonal of an array with `ndim` axes of size `n`."""
    return tuple(arange(check_int("n", n)) for _ in range(check_int("ndim", ndim, 0)))


def _triangle(find: Callable[..., Tensor], n: Any, k: Any, m: Any) -> tuple[Tensor, ...]:
    sizes = (int(x) if isinstance(x, float) and x.is_integer() else x for x in (n, n if m is None else m, k))
    return ops.unstack(find(*sizes, dtype=dtypes.int32))


def tril_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Tensor, ...]:
    """Return the rows and the columns of the elements on and below diagonal `k` of an `n` by `m` matrix."""
    return _triangle(ops.tril_indices, n, k, m)


def triu_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Tensor, ...]:
    """Return the rows and the columns of the elements on and above diagonal `k` of an `n` by `m` matrix."""
    return _triangle(ops.triu_indices, n, k, m)


def tril_indices_from(arr: ArrayLike, k: int = 0) -> tuple[Tensor, ...]:
    """`tril_indices` for the shape of a matrix."""
    check_rank("arr", arr := to_tensor(arr), 2)
    return tril_indices(arr.shape[0], k, arr.shape[1])


def triu_indices_from(arr: ArrayLike, k: int = 0) -> tuple[Tensor, ...]:
    """`triu_indices` for the shape of a matrix."""
    check_rank("arr", arr := to_tensor(arr), 2)
    return triu_indices(arr.shape[0], k, arr.shape[1])
