"""Losses with a margin: for ranking, for embeddings and over classes."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from msjax.base.checks import (
    check_axis,
    check_bool,
    check_choice,
    check_float,
    check_int,
    check_number,
    check_rank,
    check_shape,
    check_type,
)  # fmt: skip
from msjax.base.promotion import FLOAT, FLOAT_ONLY
from msjax.core.dispatch import gradient_kernel, kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.ops.loss.class_losses import picked
from msjax.ops.loss.loss_reduction import LIKE_SCORES, LossPrimitive, check_labels, check_reduction, reduced

__all__ = [
    "margin_ranking_loss", "hinge_embedding_loss", "cosine_similarity", "cosine_embedding_loss",
    "triplet_margin_loss", "TripletMarginLoss", "multi_margin_loss", "MultiMarginLoss", "MultiMarginLossGrad",
    "multilabel_margin_loss", "MultilabelMarginLoss", "MultilabelMarginLossGrad",
]  # fmt: skip


@kernel(FLOAT)
def _margin_ranking(x1: Array, x2: Array, y: Array, margin: Array, *, reduction: str) -> Array:
    return reduced(jax.nn.relu(margin - y * (x1 - x2)), reduction)


def margin_ranking_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0.0, reduction: str = "mean"
) -> Tensor:
    """Return `max(0, margin - target * (input1 - input2))`."""
    return _margin_ranking(input1, input2, target, check_number("margin", margin), reduction=reduction)


@kernel(FLOAT, raw="y")
def _hinge_embedding(x: Array, y: Array, margin: Array, *, reduction: str) -> Array:
    check_shape("targets", y, x.shape)
    return reduced(jnp.where(y > 0, x, jnp.where(y < 0, jax.nn.relu(margin - x), y.astype(x.dtype))), reduction)


def hinge_embedding_loss(inputs: Tensor, targets: Tensor, margin: float = 1.0, reduction: str = "mean") -> Tensor:
    """Return `x` where the target is 1, and `max(0, margin - x)` where it is -1."""
    return _hinge_embedding(inputs, targets, check_number("margin", margin), reduction=reduction)


def _norm(x: Array, axis: int, p: float = 2) -> Array:
    """The p-norm, with `axis` kept. No power overflows, and the slope at 0 is 0."""
    if p == 0:
        return jnp.sign(jnp.abs(x)).sum(axis, keepdims=True)
    largest = lax.stop_gradient(jnp.abs(x).max(axis, keepdims=True, initial=0))
    scale = jnp.where((largest == 0) | jnp.isinf(largest), 1, largest)
    total = (jnp.abs(x / scale) ** p).sum(axis, keepdims=True)
    return jnp.where(total == 0, 0, scale * jnp.where(total == 0, 1, total) ** (1 / p))


@kernel(FLOAT)
def _cosine(x1: Array, x2: Array, eps: Array | float, *, axis: int) -> Array:
    x1, x2 = map(jnp.atleast_1d, jnp.broadcast_arrays(x1, x2))
    axis = check_axis(axis, x1.ndim, "dim")
    n1, n2 = _norm(x1, axis), _norm(x2, axis)
    small = (n1 * n2 < eps) | (n1 == 0) | (n2 == 0)
    floor = jnp.maximum(eps, jnp.finfo(x1.dtype).tiny)
    return (x1 / jnp.where(small, 1, n1) * (x2 / jnp.where(small, floor, n2))).sum(axis)


def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """Return the dot product along `dim` over the product of the norms, or over `eps` if that is larger."""
    return _cosine(x1, x2, check_number("eps", eps, 0), axis=check_int("dim", dim))


@kernel(FLOAT, raw="y")
def _cosine_embedding(x1: Array, x2: Array, y: Array, margin: Array, *, reduction: str) -> Array:
    check_shape("input2", x2, x1.shape)
    cosine = _cosine.function(x1, x2, 1e-12, axis=int(x1.ndim > 1))
    check_shape("target", y, cosine.shape)
    return reduced(jnp.where(y == 1, 1 - cosine, jnp.where(y == -1, jax.nn.relu(cosine - margin), 0)), reduction)


def cosine_embedding_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0.0, reduction: str = "mean"
) -> Tensor:
    """Return `1 - cos` where the target is 1, and `max(0, cos - margin)` where it is -1."""
    return _cosine_embedding(input1, input2, target, check_number("margin", margin, -1, 1), reduction=reduction)


@kernel(FLOAT)
def row_distance(x: Array, y: Array, eps: Array, *, p: float) -> Array:
    difference = x - y + eps
    check_rank("input", difference, at_least=1)
    axis = int(difference.ndim > 1)
    return _norm(difference, axis, p).squeeze(axis)


@kernel(FLOAT)
def triplet_hinge(near: Array, far: Array, swapped: Array | None, margin: Array, *, reduction: str) -> Array:
    """The loss of triplets from their distances. With `swapped`, the nearer of the two far distances counts."""
    far = far if swapped is None else jnp.minimum(far, swapped)
    return reduced(jax.nn.relu(near - far + margin.reshape(())), reduction)


@kernel(FLOAT, autocast="float32")
def _triplet(
    x: Array, near: Array, far: Array, eps: Array, margin: Array, *, p: float, swap: bool, reduction: str
) -> Array:
    x, near, far = jnp.broadcast_arrays(x, near, far)
    distances = [row_distance.function(a, b, eps, p=p) for a, b in ((x, near), (x, far), (near, far))]
    return triplet_hinge.function(*distances[:2], distances[2] if swap else None, margin, reduction=reduction)


def triplet_margin_loss(
    anchor: Tensor, positive: Tensor, negative: Tensor, margin: Any = 1.0, p: float = 2, eps: float = 1e-6,
    swap: bool = False, reduction: str = "mean",
) -> Tensor:  # fmt: skip
    """Return `max(0, d(anchor, positive) - d(anchor, negative) + margin)`, with the p-norm along axis 1."""
    p, swap = check_number("p", p, 0), check_bool("swap", swap)
    return _triplet(anchor, positive, negative, check_number("eps", eps), margin, p=p, swap=swap, reduction=reduction)


class TripletMarginLoss(Primitive):
    """Operator form of `triplet_margin_loss`."""

    @prim_attr_register
    def __init__(self, p: int = 2, swap: bool = False, eps: float = 1e-6, reduction: str = "mean") -> None:
        self.p, self.swap, self.eps = check_int("p", p, 0), check_bool("swap", swap), check_float("eps", eps)
        self.reduction = check_reduction(reduction)

    def __call__(self, x: Tensor, positive: Tensor, negative: Tensor, margin: Any) -> Tensor:
        return triplet_margin_loss(x, positive, negative, margin, self.p, self.eps, self.swap, self.reduction)


@kernel(LIKE_SCORES, raw="labels", autocast="float32")
def _multi_margin(x: Array, labels: Array, weight: Array | None, margin: Array, *, p: int, reduction: str) -> Array:
    check_shape("target", labels, x.shape[:-1])
    hinges = jax.nn.relu(margin - picked(x, labels, -1)[..., None] + x) ** p
    losses = jnp.where(jnp.arange(x.shape[-1]) == labels[..., None], 0, hinges).mean(-1)
    if weight is not None:
        check_shape("weight", weight, x.shape[-1:])
        losses = losses * weight[labels]
    return reduced(losses, reduction)


_multi_margin_grad = gradient_kernel(_multi_margin)


def multi_margin_loss(
    input: Tensor, target: Tensor, p: int = 1, margin: float = 1, weight: Tensor | None = None, reduction: str = "mean"
) -> Tensor:
    """Sum `max(0, margin - x[target] + x[i]) ** p` over the other classes, and divide by the number of all."""
    check_rank("input", check_type("input", input, Tensor), 1, 2)
    check_labels("target", target, input.shape[-1])
    p = check_choice("p", check_int("p", p), (1, 2))
    return _multi_margin(input, target, weight, check_number("margin", margin), p=p, reduction=reduction)


class _MultiMargin(Primitive):
    @prim_attr_register
    def __init__(self, p: int = 1, margin: float = 1.0, reduction: str = "mean") -> None:
        self.p, self.margin = check_choice("p", check_int("p", p), (1, 2)), check_number("margin", margin)
        self.reduction = check_reduction(reduction)


class MultiMarginLoss(_MultiMargin):
    """Operator form of `multi_margin_loss`."""

    def __call__(self, x: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        return multi_margin_loss(x, target, self.p, self.margin, weight, self.reduction)


class MultiMarginLossGrad(_MultiMargin):
    """The gradient of `multi_margin_loss` for its input."""

    def __call__(self, y_grad: Tensor, x: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        return _multi_margin_grad(y_grad, x, target, weight, self.margin, p=self.p, reduction=self.reduction)


def _multilabel_row(x: Array, labels: Array) -> tuple[Array, Array]:
    """Sum the hinges of all pairs through a sort, without forming the pairs."""
    listed = jnp.cumsum(labels < 0) == 0
    is_target = jnp.zeros(x.shape, bool).at[jnp.where(listed, labels, x.size)].set(True, mode="drop")
    others = jnp.sort(jnp.where(is_target, -jnp.inf, x))
    sums_from = jnp.append(lax.cumsum(jnp.where(jnp.isneginf(others), 0, others), reverse=True), jnp.zeros(1, x.dtype))
    bars = x.at[jnp.where(listed, labels, 0)].get(mode="clip") - 1
    first = jnp.searchsorted(others, bars, side="right")
    return jnp.where(listed, sums_from[first] - (x.size - first) * bars, 0).mean(), is_target.astype(jnp.int32)


@kernel(FLOAT_ONLY, raw="labels", autocast="float32")
def _multilabel_margin(x: Array, labels: Array, *, reduction: str) -> tuple[Array, Array]:
    check_rank("input", x, 1, 2)
    check_shape("target", labels, x.shape)
    losses, is_target = jnp.vectorize(_multilabel_row, signature="(c),(c)->(),(c)")(x, labels)
    return reduced(losses, reduction), is_target


_multilabel_margin_grad = gradient_kernel(_multilabel_margin)


def multilabel_margin_loss(input: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
    """Sum `max(0, 1 - x[j] + x[i])` over labels `j` and other classes `i`, and divide by the number of classes.

    Each row of `target` lists its labels, and ends at the first -1.
    """
    return MultilabelMarginLoss(reduction)(input, target)[0]


class MultilabelMarginLoss(LossPrimitive):
    """Operator form of `multilabel_margin_loss`. It also returns which classes are labels."""

    def __call__(self, x: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        check_rank("x", check_type("x", x, Tensor), 1, 2)
        check_labels("target", target, x.shape[-1], ignored=-1)
        return _multilabel_margin(x, target, reduction=self.reduction)


class MultilabelMarginLossGrad(LossPrimitive):
    """The gradient of `multilabel_margin_loss`. `is_target` is part of the signature, but follows from `target`."""

    def __call__(self, y_grad: Tensor, x: Tensor, target: Tensor, is_target: Tensor) -> Tensor:
        return _multilabel_margin_grad(y_grad, x, target, reduction=self.reduction)
