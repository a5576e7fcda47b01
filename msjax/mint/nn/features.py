"""Linear maps, normalisation, padding and encoding."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array

from msjax import ops
from msjax.base.checks import check_axes, check_int, check_ints, check_number, check_type
from msjax.base.promotion import FLOAT_ONLY
from msjax.core.aliases import Shape
from msjax.core.casting import astype
from msjax.core.dispatch import kernel
from msjax.core.indexing import check_indices
from msjax.core.tensor import Tensor
from msjax.ops.image.resizing import interpolated
from msjax.ops.reductions.variance import p_norm

__all__ = ["linear", "batch_norm", "normalize", "pad", "one_hot", "interpolate"]

linear = ops.dense


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-05,
) -> Tensor:
    """Standardise each channel by the running statistics, or in training by the batch's, which then update them."""
    return ops.batch_norm(input, running_mean, running_var, weight, bias, training, momentum, eps)


def normalize(input: Tensor, p: float = 2.0, dim: int | Sequence[int] = 1, eps: float = 1e-12) -> Tensor:
    """Divide `input` by its `p`-norm over `dim`, or by `eps` where that is larger."""
    return _normalize(input, check_number("eps", eps, 0), p=check_number("p", p), axis=dim)


@kernel(FLOAT_ONLY, raw="eps")
def _normalize(x: Array, eps: Array, *, p: float, axis: Any) -> Array:
    norm = p_norm(x, p, check_axes(axis, x.ndim, "dim"), keep_dims=True)
    return x / jnp.maximum(norm, jnp.asarray(eps, norm.dtype))


def pad(input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None) -> Tensor:
    """Pad by two widths for each axis, starting from the last."""
    return ops.pad(input, check_ints("pad", pad), mode, value)


def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """Return a new last axis with 1 at each class, in the dtype of `tensor`. -1 means up to the largest class."""
    if check_int("num_classes", num_classes, -1) == -1:
        num_classes = int(ops.amax(tensor)) + 1
    check_indices(check_type("tensor", tensor, Tensor), num_classes, "tensor", negative=False)
    return astype(ops.one_hot(tensor, num_classes), tensor.dtype)


def interpolate(
    input: Tensor,
    size: Shape | None = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
) -> Tensor:
    """Resize the axes after the channels to `size`, or by `scale_factor`, with PyTorch's arithmetic."""
    return interpolated(input, size, scale_factor, mode, align_corners, recompute_scale_factor, as_torch=True)
