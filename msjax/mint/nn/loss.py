"""Losses. Each is averaged by default."""

from __future__ import annotations

import jax.numpy as jnp

from msjax import ops
from msjax.base.checks import check_bool, check_type
from msjax.core.tensor import Tensor

__all__ = ["binary_cross_entropy", "binary_cross_entropy_with_logits", "nll_loss", "smooth_l1_loss", "kl_div"]


def binary_cross_entropy(
    input: Tensor, target: Tensor, weight: Tensor | None = None, reduction: str = "mean"
) -> Tensor:
    """Return the cross entropy of the probabilities `input` against `target`."""
    return ops.binary_cross_entropy(input, target, weight, reduction)


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """Return `binary_cross_entropy` of `sigmoid(input)`, with `pos_weight` on the positive term."""
    return ops.binary_cross_entropy_with_logits(input, target, weight, pos_weight, reduction)


def nll_loss(
    input: Tensor, target: Tensor, weight: Tensor | None = None, ignore_index: int = -100, reduction: str = "mean"
) -> Tensor:
    """Return minus the log-probability of each target class."""
    return ops.nll_loss(input, target, weight, ignore_index, reduction)


def smooth_l1_loss(input: Tensor, target: Tensor, reduction: str = "mean", beta: float = 1.0) -> Tensor:
    """Return the absolute error, made quadratic below `beta`."""
    return ops.smooth_l1_loss(input, target, beta, reduction)


def kl_div(input: Tensor, target: Tensor, reduction: str = "mean", log_target: bool = False) -> Tensor:
    """Return `target * (log(target) - input)`. With `log_target`, `target` holds logarithms as `input` does."""
    shape = jnp.broadcast_shapes(check_type("input", input, Tensor).shape, check_type("target", target, Tensor).shape)
    probabilities = ops.exp(target) if check_bool("log_target", log_target) else target
    return ops.kl_div(ops.broadcast_to(input, shape), ops.broadcast_to(probabilities, shape), reduction)
