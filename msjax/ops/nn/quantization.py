"""Quantisation-aware training: simulated rounding, its ranges, and batch normalisation folded into a convolution."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from msjax.base import dtypes
from msjax.base.checks import check_axis, check_bool, check_int, check_number, check_rank, check_shape
from msjax.base.errors import bad_value
from msjax.base.promotion import FLOAT_ONLY
from msjax.core.dispatch import gradient_kernel, kernel
from msjax.core.parameter import Parameter
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.state import write
from msjax.core.tensor import Tensor

__all__ = [
    "FakeQuantPerLayer", "FakeQuantPerLayerGrad", "FakeQuantPerChannel", "FakeQuantPerChannelGrad",
    "FakeLearnedScaleQuantPerLayer", "FakeLearnedScaleQuantPerChannel",
    "MinMaxUpdatePerLayer", "MinMaxUpdatePerChannel",
    "BatchNormFold", "BatchNormFoldGrad", "BatchNormFold2", "CorrectionMul", "CorrectionMulGrad",
]  # fmt: skip


def _channel_axis(x: Array | Tensor, axis: int) -> int:
    return 0 if x.ndim == 1 else check_axis(axis, x.ndim, "channel_axis")


def _per_channel(values: Array, x: Array, axis: int | None) -> Array:
    """Shape one value for each channel, or without an axis a single value, to broadcast against `x`."""
    shape = [1] * x.ndim
    count = 1
    if axis is not None:
        axis = _channel_axis(x, axis)
        count = shape[axis] = x.shape[axis]
    if values.size != count:
        raise bad_value(f"an input of shape {x.shape} needs {count} values for its channels, but got {values.shape}.")
    return values.reshape(shape)


def _other_axes(x: Array, axis: int) -> tuple[int, ...]:
    return tuple(i for i in range(x.ndim) if i != _channel_axis(x, axis))


@kernel(FLOAT_ONLY, raw="active")
def _fake_quant(
    x: Array, low: Array, high: Array, active: Array | None, *, steps: int, symmetric: bool, axis: int | None
) -> Array:
    low, high = (_per_channel(lax.stop_gradient(bound), x, axis) for bound in (low, high))
    if symmetric:
        high = jnp.maximum(jnp.abs(low), high)
        low = -high
    # XLA would multiply by a rounded reciprocal of a constant divisor, which moves the ties below.
    scale = (high - low) / lax.optimization_barrier(jnp.full_like(low, steps))
    divisor = jnp.where(scale == 0, 1, scale)
    zero = jnp.clip(lax.round(-low / divisor), 0, steps)  # the grid shifts, so that zero lies on it
    low, high = -zero * scale, (steps - zero) * scale
    clipped = jnp.where(x < low, low, jnp.where(x > high, high, x))
    rounded = lax.round((clipped - low) / divisor) * scale + low
    result = lax.stop_gradient(rounded) + (clipped - lax.stop_gradient(clipped))
    return result if active is None else jnp.where(active, result, x)


_fake_quant_grad = gradient_kernel(_fake_quant)


class _FakeQuant(Primitive):
    num_bits: int
    quant_delay: int
    symmetric: bool
    narrow_range: bool
    channel_axis: int | None = None

    def _configure(self) -> None:
        self._levels()
        self._start_counting()

    def _start_counting(self) -> None:
        check_int("quant_delay", self.quant_delay, 0)
        self._calls = Parameter(Tensor(0, dtypes.int64), "calls", requires_grad=False)

    def _levels(self) -> dict[str, Any]:
        steps = 2 ** check_int("num_bits", self.num_bits, 2, 16) - 1 - check_bool("narrow_range", self.narrow_range)
        return {"steps": steps, "symmetric": check_bool("symmetric", self.symmetric), "axis": self.channel_axis}

    def _active(self, training: bool = True) -> Tensor | None:
        """Count this call, and say whether the delay is over. None means that there is no delay."""
        if not (self.quant_delay and training):
            return None
        active = self._calls >= self.quant_delay
        write(self._calls, self._calls + 1)
        return active


class FakeQuantPerLayer(_FakeQuant):
    """Round to `2 ** num_bits` levels from about `min` to `max`, with a slope of 1 inside that range.

    In training, the first `quant_delay` calls change nothing. `ema` and `ema_decay` only describe, for exporters,
    how `MinMaxUpdatePerLayer` keeps the range.
    """

    @prim_attr_register
    def __init__(
        self,
        num_bits: int = 8,
        ema: bool = False,
        ema_decay: float = 0.999,
        quant_delay: int = 0,
        symmetric: bool = False,
        narrow_range: bool = False,
        training: bool = True,
    ) -> None:
        self.training = check_bool("training", training)
        self._configure()

    def __call__(self, x: Tensor, min: Tensor, max: Tensor) -> Tensor:
        return _fake_quant(x, min, max, self._active(self.training), **self._levels())


class FakeQuantPerChannel(FakeQuantPerLayer):
    """`FakeQuantPerLayer` with a range for each channel."""

    @prim_attr_register
    def __init__(
        self,
        num_bits: int = 8,
        ema: bool = False,
        ema_decay: float = 0.999,
        quant_delay: int = 0,
        symmetric: bool = False,
        narrow_range: bool = False,
        training: bool = True,
        channel_axis: int = 1,
    ) -> None:
        self.training = check_bool("training", training)
        self.channel_axis = check_int("channel_axis", channel_axis)
        self._configure()


class FakeQuantPerLayerGrad(_FakeQuant):
    """The gradient of `FakeQuantPerLayer`."""

    @prim_attr_register
    def __init__(
        self, num_bits: int = 8, quant_delay: int = 0, symmetric: bool = False, narrow_range: bool = False
    ) -> None:
        self._configure()

    def __call__(self, dout: Tensor, x: Tensor, min: Tensor, max: Tensor) -> Tensor:
        return _fake_quant_grad(dout, x, min, max, self._active(), **self._levels())


class FakeQuantPerChannelGrad(_FakeQuant):
    """The gradient of `FakeQuantPerChannel`.

    MindSpore's GPU kernel reads channels along axis 0, so ranges that fit only that axis are taken along it.
    """

    channel_axis: int

    @prim_attr_register
    def __init__(
        self,
        num_bits: int = 8,
        quant_delay: int = 0,
        symmetric: bool = False,
        narrow_range: bool = False,
        channel_axis: int = 1,
    ) -> None:
        self.channel_axis = check_int("channel_axis", channel_axis)
        self._configure()

    def __call__(self, dout: Tensor, x: Tensor, min: Tensor, max: Tensor) -> Tensor:
        axis = _channel_axis(x, self.channel_axis)
        axis = 0 if x.shape[axis] != min.size == x.shape[0] else axis
        return _fake_quant_grad(dout, x, min, max, self._active(), **self._levels() | {"axis": axis})


@kernel(FLOAT_ONLY, raw="active")
def _learned_quant(x: Array, alpha: Array, top: Array, active: Array | None, *, low: int, axis: int | None) -> Array:
    alpha, top = _per_channel(alpha, x, axis), _per_channel(top, x, None)
    ratio = x / alpha
    clipped = jnp.where(ratio < low, low, jnp.where(ratio > 1, 1, ratio))
    rounded = lax.stop_gradient(jnp.floor(clipped * top + 0.5) / top)
    result = (rounded + (clipped - lax.stop_gradient(clipped))) * alpha
    return result if active is None else jnp.where(active, result, x)


class FakeLearnedScaleQuantPerLayer(_FakeQuant):
    """Round to multiples of `alpha / quant_max` up to `alpha`, from `-alpha` or with `neg_trunc` from 0.

    The rounding counts as having a slope of 1, which gives `alpha` a gradient too.
    """

    @prim_attr_register
    def __init__(self, quant_delay: int = 0, neg_trunc: bool = False, training: bool = True) -> None:
        self.neg_trunc, self.training = check_bool("neg_trunc", neg_trunc), check_bool("training", training)
        self._start_counting()

    def __call__(self, x: Tensor, alpha: Tensor, quant_max: Tensor) -> Tensor:
        low = 0 if self.neg_trunc else -1
        return _learned_quant(x, alpha, quant_max, self._active(self.training), low=low, axis=self.channel_axis)


class FakeLearnedScaleQuantPerChannel(FakeLearnedScaleQuantPerLayer):
    """`FakeLearnedScaleQuantPerLayer` with an `alpha` for each channel."""

    @prim_attr_register
    def __init__(
        self, quant_delay: int = 0, neg_trunc: bool = False, training: bool = True, channel_axis: int = 1
    ) -> None:
        self.neg_trunc, self.training = check_bool("neg_trunc", neg_trunc), check_bool("training", training)
        self.channel_axis = check_int("channel_axis", channel_axis)
        self._start_counting()


@kernel(FLOAT_ONLY)
def _range_update(x: Array, low: Array, high: Array, *, decay: float, axis: int | None) -> tuple[Array, Array]:
    axes = None if axis is None else _other_axes(x, axis)
    smallest, largest = x.min(axes, keepdims=True), x.max(axes, keepdims=True)
    if decay:
        smallest = decay * _per_channel(low, x, axis) + (1 - decay) * smallest
        largest = decay * _per_channel(high, x, axis) + (1 - decay) * largest
    return lax.stop_gradient((jnp.minimum(smallest, 0).reshape(low.shape), jnp.maximum(largest, 0).reshape(high.shape)))


class MinMaxUpdatePerLayer(Primitive):
    """The range of `x`, or with `ema` a moving average of it, widened to hold zero."""

    channel_axis: int | None = None

    @prim_attr_register
    def __init__(self, ema: bool = False, ema_decay: float = 0.999) -> None:
        self.ema, self.ema_decay = check_bool("ema", ema), check_number("ema_decay", ema_decay, 0, 1)

    def __call__(self, x: Tensor, min: Tensor, max: Tensor) -> tuple[Tensor, Tensor]:
        return _range_update(x, min, max, decay=self.ema_decay if self.ema else 0.0, axis=self.channel_axis)


class MinMaxUpdatePerChannel(MinMaxUpdatePerLayer):
    """`MinMaxUpdatePerLayer` for each channel."""

    @prim_attr_register
    def __init__(self, ema: bool = False, ema_decay: float = 0.999, channel_axis: int = 1) -> None:
        self.ema, self.ema_decay = check_bool("ema", ema), check_number("ema_decay", ema_decay, 0, 1)
        self.channel_axis = check_int("channel_axis", channel_axis)


@kernel(FLOAT_ONLY, raw="step")
def _fold(
    x: Array, mean: Array, variance: Array, step: Array, *, momentum: float, epsilon: float, training: bool, until: int
) -> tuple[Array, ...]:
    check_rank("x", x, at_least=2)
    check_shape("mean", mean, x.shape[1:2])
    check_shape("variance", variance, x.shape[1:2])
    live, count = training & (step.reshape(()) < until), x.size // x.shape[1]
    batch_mean, batch_variance = x.mean(_other_axes(x, 1)), x.var(_other_axes(x, 1))
    new_mean = momentum * mean + (1 - momentum) * batch_mean
    new_variance = momentum * variance + (1 - momentum) * batch_variance * (count / max(count - 1, 1))
    running = (
        mean,
        jnp.sqrt(variance + epsilon),
        jnp.where(live, new_mean, mean),
        jnp.where(live, new_variance, variance),
    )
    return (
        jnp.where(live, batch_mean, 0),
        jnp.where(live, jnp.sqrt(batch_variance + epsilon), 1),
        *lax.stop_gradient(running),
    )


class BatchNormFold(Primitive):
    """The mean and deviation of the batch, and the running ones before this call updates them.

    From step `freeze_bn` on, and outside training, the batch's are 0 and 1 and nothing is updated.
    """

    @prim_attr_register
    def __init__(
        self, momentum: float = 0.9, epsilon: float = 1e-5, is_training: bool = True, freeze_bn: int = 0
    ) -> None:
        self.momentum, self.epsilon = check_number("momentum", momentum, 0, 1), check_number("epsilon", epsilon, 0)
        self.is_training, self.freeze_bn = check_bool("is_training", is_training), check_int("freeze_bn", freeze_bn)

    def __call__(self, x: Tensor, mean: Tensor, variance: Tensor, global_step: Tensor) -> tuple[Tensor, ...]:
        settings: dict[str, Any] = {"momentum": self.momentum, "epsilon": self.epsilon, "training": self.is_training}
        *results, new_mean, new_variance = _fold(x, mean, variance, global_step, until=self.freeze_bn, **settings)
        write(mean, new_mean.astype(mean.dtype))
        write(variance, new_variance.astype(variance.dtype))
        return tuple(results)


@kernel(FLOAT_ONLY, raw="step")
def _fold_grad(
    d_mean: Array, d_std: Array, x: Array, mean: Array, std: Array, step: Array, *, training: bool, until: int
) -> Array:
    d_mean, d_std, mean, std = (_per_channel(values, x, 1) for values in (d_mean, d_std, mean, std))
    dx = (d_mean + d_std * (x - mean) / std) / (x.size // x.shape[1])
    return jnp.where(training & (step.reshape(()) < until), dx, 0)


class BatchNormFoldGrad(Primitive):
    """The gradient of `BatchNormFold` for `x`. `batch_std` already holds `epsilon`."""

    @prim_attr_register
    def __init__(self, epsilon: float = 1e-5, is_training: bool = True, freeze_bn: int = 0) -> None:
        self.is_training, self.freeze_bn = check_bool("is_training", is_training), check_int("freeze_bn", freeze_bn)

    def __call__(
        self,
        d_batch_mean: Tensor,
        d_batch_std: Tensor,
        x: Tensor,
        batch_mean: Tensor,
        batch_std: Tensor,
        global_step: Tensor,
    ) -> Tensor:
        operands = d_batch_mean, d_batch_std, x, batch_mean, batch_std, global_step
        return _fold_grad(*operands, training=self.is_training, until=self.freeze_bn)


@kernel(FLOAT_ONLY, raw="step")
def _unfold(x: Array, step: Array, *channels: Array, until: int) -> Array:
    beta, gamma, batch_std, batch_mean, *running = (_per_channel(values, x, 1) for values in channels)
    running_std, running_mean = lax.stop_gradient(running)
    live = step.reshape(()) < until
    std, mean = jnp.where(live, batch_std, running_std), jnp.where(live, batch_mean, running_mean)
    return x * (running_std / std) + (beta - gamma * mean / std)


class BatchNormFold2(Primitive):
    """Finish normalising a convolution whose weights held the running deviation: by the batch until `freeze_bn`."""

    @prim_attr_register
    def __init__(self, freeze_bn: int = 0) -> None:
        self.freeze_bn = check_int("freeze_bn", freeze_bn)

    def __call__(
        self,
        x: Tensor,
        beta: Tensor,
        gamma: Tensor,
        batch_std: Tensor,
        batch_mean: Tensor,
        running_std: Tensor,
        running_mean: Tensor,
        global_step: Tensor,
    ) -> Tensor:
        channels = beta, gamma, batch_std, batch_mean, running_std, running_mean
        return _unfold(x, global_step, *channels, until=self.freeze_bn)


@kernel(FLOAT_ONLY)
def _correction_mul(x: Array, batch_std: Array, running_std: Array, *, axis: int) -> Array:
    return x * _per_channel(batch_std, x, axis) / _per_channel(lax.stop_gradient(running_std), x, axis)


_correction_mul_grad = gradient_kernel(_correction_mul, (0, 1))


class _Correction(Primitive):
    @prim_attr_register
    def __init__(self, channel_axis: int = 0) -> None:
        self.channel_axis = check_int("channel_axis", channel_axis)


class CorrectionMul(_Correction):
    """Scale each channel by `batch_std / running_std`."""

    def __call__(self, x: Tensor, batch_std: Tensor, running_std: Tensor) -> Tensor:
        return _correction_mul(x, batch_std, running_std, axis=self.channel_axis)


class CorrectionMulGrad(_Correction):
    """The gradients of `CorrectionMul` for `x` and `batch_std`."""

    def __call__(self, dout: Tensor, x: Tensor, batch_std: Tensor, running_std: Tensor) -> tuple[Tensor, Tensor]:
        return _correction_mul_grad(dout, x, batch_std, running_std, axis=self.channel_axis)
