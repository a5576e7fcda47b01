"""Losses over classes: cross-entropy and the negative log-likelihood."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from msjax.base.checks import check_bool, check_int, check_number, check_rank, check_shape, check_type
from msjax.base.promotion import FLOAT_ONLY
from msjax.core.dispatch import gradient_kernel, kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.ops.loss.loss_reduction import LIKE_SCORES, check_labels, check_reduction, reduced

__all__ = [
    "cross_entropy", "nll_loss", "NLLLoss", "NLLLossGrad",
    "SoftmaxCrossEntropyWithLogits", "SparseSoftmaxCrossEntropyWithLogits",
]  # fmt: skip


def _class_axis(scores: Any) -> int:
    check_rank("input", scores, at_least=1)
    return min(scores.ndim - 1, 1)


def _along(weight: Array, scores: Array, axis: int) -> Array:
    check_shape("weight", weight, scores.shape[axis : axis + 1])
    return weight.reshape((-1,) + (1,) * (scores.ndim - axis - 1))


def picked(scores: Array, labels: Array, axis: int) -> Array:
    """Return the score of each label, or of the nearest class for one that is out of range."""
    labels = jnp.expand_dims(labels, axis)
    return jnp.take_along_axis(scores, labels, axis, mode="clip", wrap_negative_indices=False).squeeze(axis)


def _counted(labels: Array, ignored: int | None) -> Array:
    wide = labels.astype(jnp.int32) if labels.dtype.itemsize < 4 else labels  # so that `ignored` fits
    return jnp.ones(labels.shape, bool) if ignored is None else wide != ignored


@kernel(FLOAT_ONLY, raw="labels")
def _total_weight(weight: Array, labels: Array, *, ignored: int | None) -> Array:
    return jnp.where(_counted(labels, ignored), weight[labels], 0).sum()


@kernel(LIKE_SCORES, raw="labels", autocast="float32")
def _nll(
    scores: Array,
    labels: Array,
    weight: Array | None,
    smoothing: Array | None,
    *,
    ignored: int | None,
    reduction: str,
    normalize: bool,
) -> Array:
    axis = _class_axis(scores)
    shape = scores.shape[:axis] + scores.shape[axis + 1 :]
    if labels.shape == (*shape[:axis], 1, *shape[axis:]):
        labels = labels.reshape(shape)
    check_shape("target", labels, shape)
    counts = _counted(labels, ignored)
    scores = jax.nn.log_softmax(scores, axis) if normalize else scores
    if weight is not None:
        scores = scores * _along(weight, scores, axis)
    losses = -picked(scores, jnp.where(counts, labels, 0), axis)
    if smoothing is not None:
        losses = (1 - smoothing) * losses - smoothing * scores.mean(axis)
    losses = jnp.where(counts, losses, 0)
    if reduction != "mean":
        return reduced(losses, reduction)
    total = (
        counts.sum(dtype=scores.dtype) if weight is None else _total_weight.function(weight, labels, ignored=ignored)
    )
    return losses.sum() / total


_nll_grad = gradient_kernel(_nll)


def _soft_losses(log_probs: Array, target: Array, axis: int) -> Array:
    """A class that is masked with -inf adds nothing where its target is 0."""
    return -(target * jnp.where((target == 0) & jnp.isneginf(log_probs), 0, log_probs)).sum(axis)


@kernel(LIKE_SCORES, autocast="float32")
def _soft_cross_entropy(
    logits: Array, target: Array, weight: Array | None, smoothing: Array | None, *, reduction: str
) -> Array:
    axis = _class_axis(logits)
    check_shape("target", target, logits.shape)
    if smoothing is not None:
        target = target * (1 - smoothing) + smoothing / logits.shape[axis]
    if weight is not None:
        target = target * _along(weight, logits, axis)
    return reduced(_soft_losses(jax.nn.log_softmax(logits, axis), target, axis), reduction)


def _smoothing(label_smoothing: float) -> float | None:
    return check_number("label_smoothing", label_smoothing, 0, 1) or None


def _checked_nll(
    scores: Tensor,
    labels: Tensor,
    weight: Tensor | None = None,
    ignored: int | None = None,
    reduction: str = "mean",
    smoothing: float = 0.0,
    normalize: bool = False,
) -> Tensor:
    ignored = None if ignored is None else check_int("ignore_index", ignored)
    ignored = check_labels("target", labels, check_type("input", scores, Tensor).shape[_class_axis(scores)], ignored)
    return _nll(
        scores, labels, weight, _smoothing(smoothing), ignored=ignored, reduction=reduction, normalize=normalize
    )


def nll_loss(
    inputs: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """Return minus the log-probability of each label, with classes on axis 1. The mean is weighted by `weight`."""
    return _checked_nll(inputs, target, weight, ignore_index, reduction, label_smoothing)


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """Return `nll_loss` of the `log_softmax` of `input`. A floating `target` holds the probability of each class."""
    if check_type("target", target, Tensor).is_floating_point():
        return _soft_cross_entropy(input, target, weight, _smoothing(label_smoothing), reduction=reduction)
    return _checked_nll(input, target, weight, ignore_index, reduction, label_smoothing, normalize=True)


class _Likelihood(Primitive):
    @prim_attr_register
    def __init__(self, reduction: str = "mean", ignore_index: int = -100) -> None:
        self.reduction, self.ignore_index = check_reduction(reduction), check_int("ignore_index", ignore_index)


class NLLLoss(_Likelihood):
    """Operator form of `nll_loss`. It also returns the total weight of the labels, in the dtype of `weight`."""

    def __call__(self, logits: Tensor, labels: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        loss = _checked_nll(logits, labels, weight, self.ignore_index, self.reduction)
        return loss, _total_weight(weight, labels, ignored=self.ignore_index)


@kernel(LIKE_SCORES)
def _per_weight(dout: Array, total_weight: Array) -> Array:
    return dout / total_weight


class NLLLossGrad(_Likelihood):
    """The gradient of `NLLLoss` for its logits."""

    def __call__(
        self, logits: Tensor, loss_grad: Tensor, labels: Tensor, weight: Tensor, total_weight: Tensor
    ) -> Tensor:
        dout = _per_weight(loss_grad, total_weight) if self.reduction == "mean" else loss_grad
        return _nll_grad(
            dout, logits, labels, weight, None, ignored=self.ignore_index, reduction="none", normalize=False
        )


@kernel(LIKE_SCORES)
def _softmax_cross_entropy(logits: Array, labels: Array) -> tuple[Array, Array]:
    check_rank("logits", logits, at_least=2)
    logits, labels = jnp.broadcast_arrays(logits, labels)
    log_probs = jax.nn.log_softmax(logits)
    return _soft_losses(log_probs, labels, -1), jnp.exp(log_probs) - labels


@kernel(FLOAT_ONLY, raw="labels")
def sparse_cross_entropy(logits: Array, labels: Array) -> Array:
    """The loss of each row as if its label were made one-hot, so that one out of range costs nothing."""
    check_rank("logits", logits, at_least=2)
    check_shape("labels", labels, logits.shape[:-1])
    labels = labels.astype(jnp.promote_types(labels.dtype, jnp.int32))
    return jnp.where((labels >= 0) & (labels < logits.shape[-1]), -picked(jax.nn.log_softmax(logits), labels, -1), 0)


class SoftmaxCrossEntropyWithLogits(Primitive):
    """Return the cross-entropy of each row against probabilities, and `softmax(logits) - labels`."""

    def __call__(self, logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        return _softmax_cross_entropy(logits, labels)


class SparseSoftmaxCrossEntropyWithLogits(Primitive):
    """Return the mean cross-entropy against class numbers, or with `is_grad` its gradient."""

    @prim_attr_register
    def __init__(self, is_grad: bool = False) -> None:
        self.is_grad = check_bool("is_grad", is_grad)

    def __call__(self, logits: Tensor, labels: Tensor) -> Tensor:
        check_rank("logits", check_type("logits", logits, Tensor), 2)
        if not self.is_grad:
            return _checked_nll(logits, labels, normalize=True)
        check_labels("labels", labels, logits.shape[1])
        return _nll_grad(1.0, logits, labels, None, None, ignored=None, reduction="mean", normalize=True)
