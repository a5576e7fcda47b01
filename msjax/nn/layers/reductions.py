"""Layers without weights that work along chosen axes: statistics, norms and angles."""

from __future__ import annotations

from msjax import ops
from msjax.base.checks import check_bool, check_int, check_ints, check_number
from msjax.core.aliases import Axes
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell

__all__ = ["Moments", "ReduceLogSumExp", "ClipByNorm"]


class Moments(Cell):
    """Return the mean and the biased variance, by default of all the elements."""

    def __init__(self, axis: Axes | None = None, keep_dims: bool | None = None) -> None:
        super().__init__()
        self.axis = () if axis is None else check_ints("axis", axis)
        self.keep_dims = keep_dims is not None and check_bool("keep_dims", keep_dims)

    def construct(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return ops.var_mean(x, self.axis or None, 0, self.keep_dims)[::-1]


class ReduceLogSumExp(Cell):
    """Layer form of `ops.logsumexp`."""

    def __init__(self, axis: Axes, keep_dims: bool = False) -> None:
        super().__init__()
        self.axis, self.keep_dims = check_ints("axis", axis), check_bool("keep_dims", keep_dims)

    def construct(self, x: Tensor) -> Tensor:
        return ops.logsumexp(x, self.axis, self.keep_dims)


class ClipByNorm(Cell):
    """Layer form of `ops.ClipByNorm`."""

    def __init__(self, axis: Axes | None = None) -> None:
        super().__init__()
        self.clip_by_norm = ops.ClipByNorm(axis)

    def construct(self, x: Tensor, clip_norm: Tensor) -> Tensor:
        return self.clip_by_norm(x, clip_norm)


class CosineSimilarity(Cell):
    """Layer form of `ops.cosine_similarity`. It is `nn.layer.CosineSimilarity`; the name in `nn` is the metric's."""

    def __init__(self, dim: int = 1, eps: float = 1e-8) -> None:
        super().__init__()
        self.dim, self.eps = check_int("dim", dim), check_number("eps", eps, 0)

    def construct(self, x1: Tensor, x2: Tensor) -> Tensor:
        return ops.cosine_similarity(x1, x2, self.dim, self.eps)
