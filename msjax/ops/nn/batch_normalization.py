"""Normalisation that keeps running statistics: over a batch, or over each sample's channels."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from msjax.base.checks import (
    check_bool,
    check_choice,
    check_number,
    check_rank,
    check_shape,
)
from msjax.core.dispatch import gradient_kernel, kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.state import write
from msjax.core.tensor import Tensor
from msjax.ops.nn.normalization import (
    Arrays,
    by_channel,
    first_order,
    normalized,
    saved_moments,
    second_order,
    standardize,
    widened_float,
)

__all__ = [
    "batch_norm", "BatchNorm", "BatchNormGrad", "BatchNormGradGrad",
    "BNTrainingReduce", "BNTrainingUpdate", "InstanceNorm", "InstanceNormGrad",
]  # fmt: skip

_FORMATS = ("NCHW", "NHWC")


def _all_but(axis: int, x: Array) -> tuple[int, ...]:
    check_rank("input", x, at_least=2)
    return tuple(i for i in range(x.ndim) if i != axis % x.ndim)


def _moved(old: Array, new: Array, momentum: Array) -> Array:
    check_shape("the running statistic", old, new.shape)
    rate = jnp.asarray(momentum, new.dtype)
    return lax.stop_gradient((1 - rate) * old.astype(new.dtype) + rate * new).astype(old.dtype)


def _unbiased(variance: Array, x: Array) -> Array:
    count = x.size // max(variance.size, 1)
    return variance * (count / max(count - 1, 1))


@kernel(autocast="float32")
def _batch_norm_inference(
    x: Array, gamma: Array | None, beta: Array | None, mean: Array, variance: Array, epsilon: Array, *, axis: int
) -> Array:
    check_rank("input", x, at_least=2)
    center, spread, scale, shift = by_channel(x, axis, mean=mean, variance=variance, gamma=gamma, beta=beta)
    return standardize(widened_float(x), center, spread, scale, shift, epsilon).astype(x.dtype)


@kernel(autocast="float32", reuses=True)
def _batch_norm_training(
    x: Array,
    gamma: Array | None,
    beta: Array | None,
    old_mean: Array | None,
    old_variance: Array | None,
    epsilon: Array,
    momentum: Array,
    *,
    axis: int,
    per_sample: bool,
) -> Arrays:
    wide, axes = widened_float(x), _all_but(axis, x)[per_sample:]
    scale, shift = by_channel(x, axis, gamma=gamma, beta=beta)
    y, mean, variance = normalized(wide, axes, scale, shift, epsilon)
    y, mean, variance = y.astype(x.dtype), mean.ravel(), variance.ravel()
    if old_mean is None or old_variance is None:
        return y, mean, variance
    latest = [lax.stop_gradient(mean), _unbiased(lax.stop_gradient(variance), x)]
    if per_sample:
        latest = [values.reshape(-1, x.shape[axis]).mean(0) for values in latest]
    return y, mean, variance, _moved(old_mean, latest[0], momentum), _moved(old_variance, latest[1], momentum)


def normalize_batch(
    x: Tensor,
    gamma: Tensor | None,
    beta: Tensor | None,
    mean: Any,
    variance: Any,
    training: bool,
    epsilon: float,
    momentum: float,
    axis: int = 1,
    per_sample: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the result and the mean and variance that it used. Training updates the running ones in place."""
    if not training:
        return _batch_norm_inference(x, gamma, beta, mean, variance, epsilon, axis=axis), mean, variance
    y, used_mean, used_variance, *updated = _batch_norm_training(
        x, gamma, beta, mean, variance, epsilon, momentum, axis=axis, per_sample=per_sample
    )
    for running, value in zip((mean, variance), updated, strict=False):
        write(running, value)
    return y, used_mean, used_variance


def batch_norm(
    input_x: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalize each channel by the running statistics or, in training, by the batch's, which then update them.

    `momentum` is the weight of the batch in that update, and the running variance is unbiased.
    """
    settings = check_bool("training", training), check_number("eps", eps, 0), check_number("momentum", momentum, 0, 1)
    return normalize_batch(input_x, weight, bias, running_mean, running_var, *settings)[0]


def channel_axis(data_format: str) -> int:
    return -1 if check_choice("data_format", data_format, _FORMATS) == "NHWC" else 1


class BatchNorm(Primitive):
    """Operator form of `batch_norm`. It returns the result, then twice the mean and variance that it used."""

    @prim_attr_register
    def __init__(
        self, is_training: bool = False, epsilon: float = 1e-5, momentum: float = 0.1, data_format: str = "NCHW"
    ) -> None:
        self.is_training = check_bool("is_training", is_training)
        self.epsilon = check_number("epsilon", epsilon, 0, 1, "(]")
        self.momentum = check_number("momentum", momentum, 0, 1)
        self.data_format = check_choice("data_format", data_format, _FORMATS)

    def __call__(
        self, input_x: Tensor, scale: Tensor, bias: Tensor, mean: Tensor, variance: Tensor
    ) -> tuple[Tensor, ...]:
        y, *used = normalize_batch(
            input_x,
            scale,
            bias,
            mean,
            variance,
            self.is_training,
            self.epsilon,
            self.momentum,
            channel_axis(self.data_format),
        )
        return y, *(statistic.copy() for statistic in used * 2)


class InstanceNorm(Primitive):
    """Normalize each channel of each sample, and update the running statistics with the batch's average.

    It returns the result, and the mean and variance of each sample's channels.
    """

    @prim_attr_register
    def __init__(self, epsilon: float = 1e-5, momentum: float = 0.1) -> None:
        self.epsilon = check_number("epsilon", epsilon, 0, 1, "(]")
        self.momentum = check_number("momentum", momentum, 0, 1)

    def __call__(
        self, input_x: Tensor, gamma: Tensor, beta: Tensor, mean: Tensor, variance: Tensor
    ) -> tuple[Tensor, ...]:
        check_rank("input_x", input_x, at_least=3)
        return normalize_batch(input_x, gamma, beta, mean, variance, True, self.epsilon, self.momentum, per_sample=True)


@kernel()
def _batch_norm_grad(
    x: Array,
    dy: Array,
    gamma: Array,
    mean: Array,
    variance: Array,
    *seeds: Array,
    training: bool,
    epsilon: float,
    axis: int,
) -> Arrays:
    def forward(x: Array, gamma: Array, beta: Array) -> Array:
        center, spread, scale, shift = by_channel(x, axis, mean=mean, variance=variance, gamma=gamma, beta=beta)
        if training:
            center, spread = saved_moments(x, _all_but(axis, x), center, spread)
        return standardize(x, center, spread, scale, shift, epsilon)

    return second_order(forward, x, dy, gamma, seeds) if seeds else first_order(forward, x, dy, gamma)


class _BatchNormGradient(Primitive):
    @prim_attr_register
    def __init__(self, is_training: bool = False, epsilon: float = 1e-5, data_format: str = "NCHW") -> None:
        self.is_training = check_bool("is_training", is_training)
        self.epsilon = check_number("epsilon", epsilon, 0, 1, "(]")
        self.data_format = check_choice("data_format", data_format, _FORMATS)

    def _apply(self, *operands: Tensor) -> tuple[Tensor, ...]:
        return _batch_norm_grad(
            *operands, training=self.is_training, epsilon=self.epsilon, axis=channel_axis(self.data_format)
        )


class BatchNormGrad(_BatchNormGradient):
    """The gradients of `BatchNorm` for its input, scale and bias. `reserve` is workspace, and is not needed."""

    def __call__(
        self, dout: Tensor, x: Tensor, scale: Tensor, saved_mean: Tensor, saved_variance: Tensor, reserve: Any = None
    ) -> tuple[Tensor, ...]:
        return self._apply(x, dout, scale, saved_mean, saved_variance)


class BatchNormGradGrad(_BatchNormGradient):
    """The gradients of `BatchNormGrad` for `x`, `dy` and `scale`."""

    def __call__(
        self,
        x: Tensor,
        dy: Tensor,
        scale: Tensor,
        saved_mean: Tensor,
        saved_variance: Tensor,
        dout_dx: Tensor,
        dout_dscale: Tensor,
        dout_dbias: Tensor,
    ) -> tuple[Tensor, ...]:
        return self._apply(x, dy, scale, saved_mean, saved_variance, dout_dx, dout_dscale, dout_dbias)


@kernel()
def _channel_sums(x: Array, *, axis: int) -> Arrays:
    return widened_float(x).sum(_all_but(axis, x)), jnp.square(widened_float(x)).sum(_all_but(axis, x))


class BNTrainingReduce(Primitive):
    """The first half of a training `BatchNorm`: each channel's sum and sum of squares."""

    @prim_attr_register
    def __init__(self, data_format: str = "NCHW") -> None:
        self.data_format = check_choice("data_format", data_format, _FORMATS)

    def __call__(self, x: Tensor) -> tuple[Tensor, ...]:
        return _channel_sums(x, axis=channel_axis(self.data_format))


@kernel()
def _normalize_by_sums(
    x: Array,
    total: Array,
    squares: Array,
    gamma: Array,
    beta: Array,
    old_mean: Array,
    old_variance: Array,
    epsilon: Array,
    factor: Array,
    *,
    axis: int,
) -> Arrays:
    count = x.size // x.shape[axis]
    mean = total / count
    variance = squares / count - jnp.square(mean)
    y = _batch_norm_inference.function(x, gamma, beta, mean, variance, epsilon, axis=axis)
    return y, _moved(old_mean, mean, factor), _moved(old_variance, _unbiased(variance, x), factor), mean, variance


class BNTrainingUpdate(Primitive):
    """The second half of a training `BatchNorm`. It returns the result, the running statistics and the batch's.

    With `isRef` it also writes the running statistics in place.
    """

    @prim_attr_register
    def __init__(
        self, isRef: bool = True, epsilon: float = 1e-5, factor: float = 0.1, data_format: str = "NCHW"
    ) -> None:
        self.isRef = check_bool("isRef", isRef)
        self.epsilon = check_number("epsilon", epsilon, 0, 1, "(]")
        self.factor = check_number("factor", factor, 0, 1)
        self.data_format = check_choice("data_format", data_format, _FORMATS)

    def __call__(
        self, x: Tensor, sum: Tensor, square_sum: Tensor, scale: Tensor, offset: Tensor, mean: Tensor, variance: Tensor
    ) -> tuple[Tensor, ...]:
        results = _normalize_by_sums(
            x,
            sum,
            square_sum,
            scale,
            offset,
            mean,
            variance,
            self.epsilon,
            self.factor,
            axis=channel_axis(self.data_format),
        )
        if self.isRef:
            write(mean, results[1])
            write(variance, results[2])
        return results


_training_grad = gradient_kernel(_batch_norm_training, (0, 1, 2))


class InstanceNormGrad(Primitive):
    """The gradients of `InstanceNorm` for `x`, gamma and beta. The saved statistics are computed again from `x`."""

    @prim_attr_register
    def __init__(self, epsilon: float = 0.0, momentum: float = 0.1) -> None:
        self.epsilon = check_number("epsilon", epsilon, 0, 1)
        self.momentum = check_number("momentum", momentum, 0, 1)

    def __call__(
        self, dy: Tensor, x: Tensor, gamma: Tensor, save_mean: Tensor, save_variance: Tensor
    ) -> tuple[Tensor, ...]:
        check_rank("x", x, at_least=3)
        beta = gamma  # no gradient depends on its value
        return _training_grad(dy, x, gamma, beta, None, None, self.epsilon, self.momentum, axis=1, per_sample=True)
