"""Layers without weights that evaluate one formula: the gamma family, a penalty and image differences."""

from __future__ import annotations

import math

from msjax import ops
from msjax.base.checks import check_number, check_rank, check_type
from msjax.base.dtypes import float64
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell

__all__ = ["LGamma", "DiGamma", "IGamma", "LBeta", "L1Regularizer", "ImageGradients"]


class LGamma(Cell):
    """Layer form of `ops.lgamma`."""

    def construct(self, x: Tensor) -> Tensor:
        return ops.lgamma(x)


class DiGamma(Cell):
    """Layer form of `ops.digamma`."""

    def construct(self, x: Tensor) -> Tensor:
        return ops.digamma(x)


class IGamma(Cell):
    """Layer form of `ops.igamma`."""

    def construct(self, a: Tensor, x: Tensor) -> Tensor:
        return ops.igamma(a, x)


class LBeta(Cell):
    """Return the logarithm of the beta function."""

    def construct(self, x: Tensor, y: Tensor) -> Tensor:
        a, b = x.astype(float64), y.astype(float64)  # the three terms nearly cancel when one argument is large
        return (ops.lgamma(a) + ops.lgamma(b) - ops.lgamma(a + b)).astype((x * 1.0 + y).dtype)


class L1Regularizer(Cell):
    """Return `scale` times the sum of the magnitudes, in float32 at least."""

    def __init__(self, scale: float) -> None:
        super().__init__()
        self.scale = Tensor(float(check_number("scale", scale, 0, math.inf, "()")))

    def construct(self, weights: Tensor) -> Tensor:
        return (self.scale * check_type("weights", weights, Tensor).abs()).sum()


class ImageGradients(Cell):
    """Return the forward differences of NCHW images down and across, which are 0 in the last row and column."""

    def construct(self, images: Tensor) -> tuple[Tensor, Tensor]:
        check_rank("images", images, 4)
        down, across = images[:, :, 1:] - images[:, :, :-1], images[..., 1:] - images[..., :-1]
        return ops.pad(down, (0, 0, 0, 1)), ops.pad(across, (0, 1))
