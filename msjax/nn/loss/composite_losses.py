"""Loss layers that have no function in `ops`: for segmentation, and for very many classes."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from msjax import ops
from msjax.base import dtypes
from msjax.base.checks import check_bool, check_choice, check_float, check_int, check_rank, check_shape, check_type
from msjax.base.errors import bad_value
from msjax.base.promotion import FLOAT
from msjax.core.dispatch import kernel
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.nn.layers.activation import get_activation
from msjax.nn.loss.loss import LossBase, ReducedLoss
from msjax.ops.loss.class_losses import picked
from msjax.ops.loss.loss_reduction import LIKE_SCORES, check_labels, reduced
from msjax.runtime.precision import precision

__all__ = ["DiceLoss", "MultiClassDiceLoss", "FocalLoss", "SampledSoftmaxLoss"]


@kernel(FLOAT)
def _dice(x: Array, y: Array, smooth: Array, *, axes: tuple[int, ...] | None = None) -> Array:
    check_shape("label", y, x.shape)
    return 1 - 2 * (x * y).sum(axes) / ((x * x + y * y).sum(axes) + smooth)


class DiceLoss(LossBase):
    """One minus the Dice coefficient of two whole tensors, `2 * sum(x * y) / (sum(x^2) + sum(y^2) + smooth)`."""

    def __init__(self, smooth: float = 1e-5) -> None:
        super().__init__()
        self.smooth = check_float("smooth", smooth, 0, ends="()")

    def construct(self, logits: Tensor, label: Tensor) -> Tensor:
        return _dice(logits, label, self.smooth)


@kernel(FLOAT)
def _class_dice(x: Array, y: Array, weights: Array | None, smooth: Array, *, ignored: int | None) -> Array:
    check_rank("logits", x, at_least=2)
    losses = _dice.function(x, y, smooth, axes=(0, *range(2, x.ndim)))
    losses = losses if ignored is None else jnp.where(jnp.arange(losses.size) == ignored, 0, losses)
    if weights is None:
        return losses.mean()
    check_shape("weights", weights, (losses.size, weights.shape[-1]))
    return (losses[:, None] * weights).mean(0)


class MultiClassDiceLoss(LossBase):
    """The mean `DiceLoss` of the classes on axis 1, after an activation. `weights` has a row for each class."""

    def __init__(
        self, weights: Tensor | None = None, ignore_indiex: int | None = None, activation: Any = "softmax"
    ) -> None:
        super().__init__()
        if weights is not None:
            check_rank("weights", check_type("weights", weights, Tensor), 2)
        self.weights = weights
        self.ignore_indiex = None if ignore_indiex is None else check_int("ignore_indiex", ignore_indiex)
        if isinstance(activation, str):
            names = ("softmax", "logsoftmax", "relu", "relu6", "tanh", "sigmoid")
            activation = get_activation(check_choice("activation", activation, names))
        self.activation = check_type("activation", activation, Cell, type(None))

    def construct(self, logits: Tensor, label: Tensor) -> Tensor:
        scores = logits if self.activation is None else self.activation(logits)
        return _class_dice(scores, label, self.weights, 1e-5, ignored=self.ignore_indiex)


@kernel(LIKE_SCORES, raw="labels")
def _focal(logits: Array, labels: Array, weight: Array | None, *, gamma: float, reduction: str) -> Array:
    check_rank("logits", logits, at_least=2)
    numbered = labels.shape[1:2] == (1,)
    check_shape("labels", labels, (logits.shape[0], 1, *logits.shape[2:]) if numbered else logits.shape)
    log_probs = jax.nn.log_softmax(logits.reshape(*logits.shape[:2], -1), 1)
    labels = labels.reshape(*labels.shape[:2], -1)
    # The floor keeps the slope finite for a certain prediction and a gamma below 1.
    losses = -(jnp.maximum(-jnp.expm1(log_probs), 1e-30) ** gamma) * log_probs
    if weight is not None:
        check_shape("weight", weight, logits.shape[1:2])
        losses = losses * weight[:, None]
    losses = picked(losses, labels[:, 0].astype(jnp.int32), 1) if numbered else losses * labels.astype(losses.dtype)
    return reduced(losses.mean(-1), reduction)


class FocalLoss(ReducedLoss):
    """Cross-entropy scaled by `(1 - p) ** gamma`. Axis 1 of the labels holds one class number, or a share for each."""

    def __init__(self, weight: Tensor | None = None, gamma: float = 2.0, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.weight, self.gamma = check_type("weight", weight, Tensor, type(None)), check_float("gamma", gamma)

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        if check_type("labels", labels, Tensor).shape[1:2] == (1,) and check_type("logits", logits, Tensor).ndim > 1:
            check_labels("labels", labels.astype(dtypes.int32), logits.shape[1])
        return _focal(logits, labels, self.weight, gamma=self.gamma, reduction=self.reduction)


@kernel(LIKE_SCORES, raw=("labels", "sampled"))
def _sampled_softmax(
    x: Array, weights: Array, biases: Array, labels: Array, sampled: Array, true_count: Array, sampled_count: Array
) -> Array:
    check_rank("logits", x, 2)
    check_shape("weights", weights, (biases.size, x.shape[1]))

    def rows(table: Array, classes: Array) -> Array:
        return jnp.take(table, classes, 0, mode="fill")

    true = jnp.einsum("nd,ntd->nt", x, rows(weights, labels), precision=precision()) + rows(biases, labels)
    others = jnp.matmul(x, rows(weights, sampled).T, precision=precision()) + rows(biases, sampled)
    scores = jnp.concatenate([true - jnp.log(true_count), others - jnp.log(sampled_count)], 1)
    return -jax.nn.log_softmax(scores)[:, : labels.shape[1]].mean(1)


class SampledSoftmaxLoss(ReducedLoss):
    """Cross-entropy over the true classes and a uniform sample of the others, or the given `sampled_values`."""

    def __init__(
        self, num_sampled: int, num_classes: int, num_true: int = 1, sampled_values: Any = None,
        remove_accidental_hits: bool = True, seed: int = 0, reduction: str = "none",
    ) -> None:  # fmt: skip
        super().__init__(reduction)
        self.num_classes = check_int("num_classes", num_classes, 1)
        self.num_sampled = check_int("num_sampled", num_sampled, 1, num_classes)
        self.num_true = check_int("num_true", num_true, 1, num_classes)
        if sampled_values is not None and len(check_type("sampled_values", sampled_values, tuple, list)) != 3:
            raise bad_value(f"'sampled_values' must be a sampler's three results, but has {len(sampled_values)}.")
        self.sampled_values = sampled_values
        self.remove_accidental_hits = check_bool("remove_accidental_hits", remove_accidental_hits)
        self.sampler = ops.UniformCandidateSampler(
            num_true, num_sampled, True, num_classes, seed, remove_accidental_hits
        )

    def construct(self, weights: Tensor, biases: Tensor, labels: Tensor, logits: Tensor) -> Tensor:
        labels = labels.astype(dtypes.int32).reshape(-1, self.num_true)
        classes = min(self.num_classes, len(weights))
        check_labels("labels", labels, classes)
        sampled, *counts = self.sampled_values or self.sampler(labels)
        check_labels("sampled_values", sampled := sampled.astype(dtypes.int32), classes)
        return self.get_loss(_sampled_softmax(logits, weights, biases, labels, sampled, *counts))
