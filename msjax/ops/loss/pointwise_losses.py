"""Losses that compare a prediction with its target element by element."""

from __future__ import annotations

import math

import jax
import jax.numpy as jnp
from jax import Array

from msjax.base.checks import check_bool, check_choice, check_number, check_rank, check_shape, check_type
from msjax.base.errors import bad_value
from msjax.base.promotion import FLOAT, FLOAT_ONLY
from msjax.core.dispatch import gradient_kernel, kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.ops.loss.loss_reduction import LIKE_SCORES, REDUCTIONS, LossPrimitive, check_reduction, reduced
from msjax.ops.value_checks import check_interval

__all__ = [
    "mse_loss", "mse_loss_ext", "l1_loss", "huber_loss", "smooth_l1_loss", "SmoothL1Loss", "SmoothL1LossGrad", "L2Loss",
    "binary_cross_entropy", "BinaryCrossEntropy", "BinaryCrossEntropyGrad",
    "binary_cross_entropy_with_logits", "BCEWithLogitsLoss", "multilabel_soft_margin_loss",
    "SigmoidCrossEntropyWithLogits", "SigmoidCrossEntropyWithLogitsGrad",
    "soft_margin_loss", "SoftMarginLoss", "SoftMarginLossGrad",
    "kl_div", "KLDivLoss", "KLDivLossGrad", "gaussian_nll_loss",
]  # fmt: skip

_LEAST_PROBABILITY = 1e-12  # where MindSpore's binary cross-entropy stops, so that it stays finite


@kernel(FLOAT, autocast="float32")
def _mse(x: Array, y: Array, *, reduction: str) -> Array:
    return reduced((x - y) ** 2, reduction)


@kernel(FLOAT, autocast="float32")
def _l1(x: Array, y: Array, *, reduction: str) -> Array:
    return reduced((x - y) * jnp.sign(x - y), reduction)  # unlike jnp.abs, this has a slope of 0 at 0


def mse_loss(input: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
    """Return the squared difference."""
    return _mse(check_type("input", input, Tensor), check_type("target", target, Tensor), reduction=reduction)


mse_loss_ext = mse_loss


def l1_loss(input: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
    """Return the absolute difference."""
    return _l1(check_type("input", input, Tensor), check_type("target", target, Tensor), reduction=reduction)


@kernel(FLOAT, autocast="float32")
def _huber(x: Array, y: Array, delta: Array, *, reduction: str, smooth: bool = False) -> Array:
    if smooth:
        check_shape("target", y, x.shape)
    distance = jnp.abs(x - y)
    near = jnp.where(distance < delta, distance, delta)
    losses = near * (distance - near / 2)
    return reduced(losses / delta if smooth else losses, reduction)


_huber_grad = gradient_kernel(_huber)


def huber_loss(input: Tensor, target: Tensor, reduction: str = "mean", delta: float = 1.0) -> Tensor:
    """Return half the squared difference up to `delta`, and a straight line from there on."""
    return _huber(input, target, check_number("delta", delta, 0, ends="()"), reduction=reduction)


def smooth_l1_loss(input: Tensor, target: Tensor, beta: float = 1.0, reduction: str = "none") -> Tensor:
    """Return `huber_loss` divided by its `delta`, here `beta`. At 0 it is `l1_loss`."""
    if check_number("beta", beta, 0) == 0:
        return l1_loss(input, target, reduction)
    return _huber(input, target, beta, reduction=reduction, smooth=True)


class _Smooth(Primitive):
    @prim_attr_register
    def __init__(self, beta: float = 1.0, reduction: str = "none") -> None:
        self.beta, self.reduction = check_number("beta", beta, 0, ends="()"), check_reduction(reduction)


class SmoothL1Loss(_Smooth):
    """Operator form of `smooth_l1_loss`."""

    def __call__(self, prediction: Tensor, target: Tensor) -> Tensor:
        return smooth_l1_loss(prediction, target, self.beta, self.reduction)


class SmoothL1LossGrad(_Smooth):
    """The gradient of `smooth_l1_loss` for its prediction."""

    def __call__(self, prediction: Tensor, target: Tensor, dout: Tensor) -> Tensor:
        return _huber_grad(dout, prediction, target, self.beta, reduction=self.reduction, smooth=True)


@kernel(FLOAT_ONLY)
def _l2(x: Array) -> Array:
    return (x / 2 * x).sum()


class L2Loss(Primitive):
    """Return half the sum of squares."""

    def __call__(self, input_x: Tensor) -> Tensor:
        return _l2(input_x)


@jax.custom_jvp
def _floored_log(x: Array) -> Array:
    return jnp.log(jnp.maximum(x, _LEAST_PROBABILITY))


@_floored_log.defjvp
def _floored_log_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    # The floor's own slope is 0, which would leave a wholly wrong prediction where it is.
    return _floored_log(*primals), tangents[0] / jnp.maximum(primals[0], _LEAST_PROBABILITY)


def _weighted(losses: Array, weight: Array | None, name: str = "weight") -> Array:
    if weight is not None and jnp.broadcast_shapes(losses.shape, weight.shape) != losses.shape:
        raise bad_value(f"'{name}' must broadcast to the input's shape {losses.shape}, but has shape {weight.shape}.")
    return losses if weight is None else losses * weight


@kernel(LIKE_SCORES)
def _bce(x: Array, y: Array, weight: Array | None, *, reduction: str) -> Array:
    check_shape("labels", y, x.shape)
    losses = -(y * _floored_log(x) + (1 - y) * _floored_log(1 - x))
    return reduced(_weighted(losses, weight), reduction)


_bce_grad = gradient_kernel(_bce)


def binary_cross_entropy(
    logits: Tensor, labels: Tensor, weight: Tensor | None = None, reduction: str = "mean"
) -> Tensor:
    """Return the cross-entropy of probabilities, which despite the name are not logits. They must be in [0, 1]."""
    check_interval("logits", logits, lambda p: ~((p < 0) | (p > 1)), "probabilities in [0, 1]", RuntimeError)
    return _bce(logits, labels, weight, reduction=reduction)


class BinaryCrossEntropy(LossPrimitive):
    """Operator form of `binary_cross_entropy`."""

    def __call__(self, input: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        return binary_cross_entropy(input, target, weight, self.reduction)


class BinaryCrossEntropyGrad(LossPrimitive):
    """The gradient of `binary_cross_entropy` for its input."""

    def __call__(self, input: Tensor, target: Tensor, grad_output: Tensor, weight: Tensor | None = None) -> Tensor:
        return _bce_grad(grad_output, input, target, weight, reduction=self.reduction)


@kernel(LIKE_SCORES, autocast="float32")
def _bce_with_logits(
    x: Array, y: Array, weight: Array | None = None, pos_weight: Array | None = None, *, reduction: str
) -> Array:
    check_shape("target", y, x.shape)
    losses = _weighted(y, pos_weight, "pos_weight") * jax.nn.softplus(-x) + (1 - y) * jax.nn.softplus(x)
    return reduced(_weighted(losses, weight), reduction)


_bce_with_logits_grad = gradient_kernel(_bce_with_logits)


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    pos_weight: Tensor | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Return `binary_cross_entropy` of `sigmoid(input)`, without overflow. `pos_weight` scales the positive term."""
    return _bce_with_logits(input, target, weight, pos_weight, reduction=reduction)


class BCEWithLogitsLoss(LossPrimitive):
    """Operator form of `binary_cross_entropy_with_logits`."""

    def __call__(
        self, input: Tensor, target: Tensor, weight: Tensor | None = None, posWeight: Tensor | None = None
    ) -> Tensor:
        return binary_cross_entropy_with_logits(input, target, weight, posWeight, self.reduction)


class SigmoidCrossEntropyWithLogits(Primitive):
    """Operator form of `binary_cross_entropy_with_logits`, with no weights and no reduction."""

    def __call__(self, logits: Tensor, label: Tensor) -> Tensor:
        return _bce_with_logits(logits, label, reduction="none")


class SigmoidCrossEntropyWithLogitsGrad(Primitive):
    """The gradient of `SigmoidCrossEntropyWithLogits` for its logits."""

    def __call__(self, x: Tensor, y: Tensor, dout: Tensor) -> Tensor:
        return _bce_with_logits_grad(dout, x, y, reduction="none")


@kernel(LIKE_SCORES)
def _multilabel_soft_margin(x: Array, y: Array, weight: Array | None, *, reduction: str) -> Array:
    check_rank("input", x, at_least=1)
    return reduced(_bce_with_logits.function(x, y, weight, reduction="none").mean(-1), reduction)


def multilabel_soft_margin_loss(
    input: Tensor, target: Tensor, weight: Tensor | None = None, reduction: str = "mean"
) -> Tensor:
    """Return `binary_cross_entropy_with_logits`, averaged over the last axis before the reduction."""
    return _multilabel_soft_margin(input, target, weight, reduction=reduction)


@kernel(LIKE_SCORES, autocast="float32")
def _soft_margin(x: Array, y: Array, *, reduction: str) -> Array:
    check_shape("target", y, x.shape)
    return reduced(jax.nn.softplus(-y * x), reduction)


_soft_margin_grad = gradient_kernel(_soft_margin)


def soft_margin_loss(input: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
    """Return `log(1 + exp(-target * input))`, for targets of 1 or -1."""
    return _soft_margin(input, target, reduction=reduction)


class SoftMarginLoss(LossPrimitive):
    """Operator form of `soft_margin_loss`."""

    def __call__(self, input: Tensor, target: Tensor) -> Tensor:
        return soft_margin_loss(input, target, self.reduction)


class SoftMarginLossGrad(LossPrimitive):
    """The gradient of `soft_margin_loss` for its prediction."""

    def __call__(self, predict: Tensor, label: Tensor, dout: Tensor) -> Tensor:
        return _soft_margin_grad(dout, predict, label, reduction=self.reduction)


def check_kl_reduction(reduction: str) -> str:
    return check_choice("reduction", reduction, (*REDUCTIONS, "batchmean"))


@kernel(FLOAT_ONLY, autocast="float32")
def _kl_div(x: Array, y: Array, *, reduction: str) -> Array:
    check_shape("labels", y, x.shape)
    absent = y <= 0
    losses = jnp.where(absent, 0, y) * (jnp.log(jnp.where(absent, 1, y)) - jnp.where(absent & jnp.isinf(x), 0, x))
    if check_kl_reduction(reduction) == "batchmean":
        return losses.sum() / (x.shape[0] if x.ndim else 1)
    return reduced(losses, reduction)


_kl_div_grad = gradient_kernel(_kl_div)


def kl_div(logits: Tensor, labels: Tensor, reduction: str = "mean") -> Tensor:
    """Return `labels * (log(labels) - logits)`, or 0 for a label that is not positive. "batchmean" divides by N."""
    return _kl_div(logits, labels, reduction=reduction)


class _Divergence(Primitive):
    @prim_attr_register
    def __init__(self, reduction: str = "mean") -> None:
        self.reduction = check_kl_reduction(reduction)


class KLDivLoss(_Divergence):
    """Operator form of `kl_div`."""

    def __call__(self, logits: Tensor, labels: Tensor) -> Tensor:
        return kl_div(logits, labels, self.reduction)


class KLDivLossGrad(_Divergence):
    """The gradient of `kl_div` for its logits."""

    def __call__(self, dy: Tensor, x: Tensor, target: Tensor) -> Tensor:
        return _kl_div_grad(dy, x, target, reduction=self.reduction)


@kernel(FLOAT)
def _gaussian_nll(x: Array, y: Array, var: Array, eps: Array, *, full: bool, reduction: str) -> Array:
    var = jnp.maximum(var[..., None] if x.ndim and var.shape == x.shape[:-1] else var, eps)
    losses = (jnp.log(var) + ((x - y) / jnp.sqrt(var)) ** 2) / 2
    return reduced(losses + math.log(2 * math.pi) / 2 if full else losses, reduction)


def gaussian_nll_loss(
    x: Tensor, target: Tensor, var: Tensor, full: bool = False, eps: float = 1e-6, reduction: str = "mean"
) -> Tensor:
    """Return minus the log-density of `target` under a normal distribution; its constant only if `full`."""
    eps = check_number("eps", eps, 0, ends="()")
    return _gaussian_nll(x, target, var, eps, full=check_bool("full", full), reduction=reduction)


@kernel(LIKE_SCORES)
def poisson_nll(x: Array, y: Array, eps: Array, *, log_input: bool, full: bool, reduction: str) -> Array:
    losses = jnp.exp(x) - y * x if log_input else x - y * jnp.log(x + eps)
    if full:
        count = jnp.maximum(y, 1)
        losses += jnp.where(y > 1, count * jnp.log(count) - count + jnp.log(2 * math.pi * count) / 2, 0)
    return reduced(losses, reduction)
