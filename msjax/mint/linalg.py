"""`mindspore.mint.linalg`: norms, the inverse and the QR factorisation."""

from __future__ import annotations

from typing import Any

from msjax import ops
from msjax.base.checks import check_axes, check_choice, check_type
from msjax.base.dtypes import Type
from msjax.core.aliases import Axes
from msjax.core.tensor import Tensor

__all__ = ["inv", "vector_norm", "matrix_norm", "norm", "qr"]

inv = ops.inverse


def vector_norm(
    x: Tensor, ord: float = 2, dim: Axes | None = None, keepdim: bool = False, *, dtype: Type | None = None
) -> Tensor:
    """Return the norm of the elements over `dim`, taken as one vector."""
    return ops.vector_norm(x, ord, dim, keepdim, dtype=dtype)


def matrix_norm(
    A: Tensor, ord: float | str = "fro", dim: Axes = (-2, -1), keepdim: bool = False, *, dtype: Type | None = None
) -> Tensor:
    """Return the norm of the matrices in the two axes `dim`."""
    return ops.matrix_norm(A, ord, dim, keepdim, dtype=dtype)


def norm(
    A: Tensor, ord: Any = None, dim: Axes | None = None, keepdim: bool = False, *, dtype: Type | None = None
) -> Tensor:
    """Return `vector_norm` over one axis and `matrix_norm` over two. With no `ord`, the elements' 2-norm."""
    axes = check_axes(dim, check_type("A", A, Tensor).ndim, "dim")
    if ord is None or (len(axes) < 2 and not isinstance(ord, str)):
        return ops.vector_norm(A, 2 if ord is None else ord, axes, keepdim, dtype=dtype)
    return ops.matrix_norm(A, ord, axes, keepdim, dtype=dtype)


def qr(A: Tensor, mode: str = "reduced") -> tuple[Tensor, Tensor]:
    """Return an orthonormal Q and an upper triangular R whose product is `A`. With mode "r", Q is empty."""
    if check_choice("mode", mode, ("reduced", "complete", "r")) == "r":
        return ops.zeros(0, A.dtype), ops.qr(A)[1]
    return ops.qr(A, mode)
