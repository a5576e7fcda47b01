"""The norms, distances and solvers that `mint` offers outside `mint.linalg`."""

from __future__ import annotations

from typing import Any

from msjax import ops
from msjax.base.checks import check_bool, check_choice, check_rank, check_type
from msjax.base.dtypes import Type
from msjax.core.tensor import Tensor
from msjax.mint.creation import clone

__all__ = ["norm", "cdist", "inverse", "triangular_solve"]

_COMPUTE_MODES = ("use_mm_for_euclid_dist_if_necessary", "use_mm_for_euclid_dist", "donot_use_mm_for_euclid_dist")

inverse = ops.inverse


def norm(
    input: Tensor, p: float | str = "fro", dim: Any = None, keepdim: bool = False, *, dtype: Type | None = None
) -> Tensor:
    """Return the `p`-norm of the elements over `dim`, even of a matrix. Only "nuc" is a matrix norm."""
    if isinstance(p, str) and check_choice("p", p, ("fro", "nuc")) == "nuc":
        return ops.matrix_norm(input, p, dim, keepdim, dtype=dtype)
    return ops.vector_norm(input, 2 if isinstance(p, str) else p, dim, keepdim, dtype=dtype)


def cdist(x1: Tensor, x2: Tensor, p: float = 2.0, compute_mode: str = _COMPUTE_MODES[0]) -> Tensor:
    """Return the distance between each row of `x1` and each of `x2`. Every `compute_mode` subtracts the rows."""
    check_choice("compute_mode", compute_mode, _COMPUTE_MODES)
    return ops.cdist(x1, x2, p)


def triangular_solve(
    b: Tensor, A: Tensor, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> tuple[Tensor, Tensor]:
    """Return the X for which `A @ X = b`, reading one triangle of `A`, and a copy of `A`."""
    check_rank("b", check_type("b", b, Tensor), at_least=2)
    matrices = b.reshape((1,) * (check_type("A", A, Tensor).ndim - b.ndim) + b.shape)  # or it would pass for vectors
    settings = int(check_bool("transpose", transpose)), not check_bool("upper", upper), unitriangular
    return ops.solve_triangular(A, matrices, *settings), clone(A)
