"""The steps of a batch normalisation whose batch is split into parts."""

from __future__ import annotations

import jax.numpy as jnp
from jax import Array, lax

from msjax import ops
from msjax.base.checks import check_number, check_rank, check_shape, check_type
from msjax.base.promotion import FLOAT_ONLY
from msjax.core.dispatch import kernel
from msjax.core.tensor import Tensor
from msjax.ops.nn.normalization import by_channel, moments, widened_float

__all__ = ["batch_norm_stats", "batch_norm_gather_stats_with_counts", "batch_norm_elemt"]


@kernel()
def _statistics(x: Array, eps: Array) -> tuple[Array, Array]:
    check_rank("input", x, at_least=2)
    mean, variance = moments(widened_float(x), (0, *range(2, x.ndim)))
    return mean.ravel(), lax.rsqrt(variance.ravel() + jnp.asarray(eps, variance.dtype))


def batch_norm_stats(input: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    """Return each channel's mean and `1 / sqrt(variance + eps)`."""
    return _statistics(input, check_number("eps", eps, 0))


@kernel(FLOAT_ONLY, raw="counts")
def _pooled(means: Array, invstds: Array, eps: Array, counts: Array) -> tuple[Array, Array, Array]:
    check_rank("mean", means, 2)
    check_shape("invstd", invstds, means.shape)
    check_shape("counts", counts, means.shape[:1])
    weights = counts.astype(means.dtype)[:, None]
    total, filled = weights.sum(), weights > 0  # the statistics of an empty part may be anything
    mean = jnp.where(filled, weights * means, 0).sum(0) / total
    squares = jnp.where(filled, weights * (invstds**-2 - eps + jnp.square(means - mean)), 0).sum(0)
    return mean, lax.rsqrt(squares / total + eps), squares / (total - 1)


def batch_norm_gather_stats_with_counts(
    input: Tensor,
    mean: Tensor,
    invstd: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    momentum: float = 0.1,
    eps: float = 1e-05,
    counts: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Merge the `batch_norm_stats` of parts with `counts` values a channel, and update the running statistics."""
    check_rank("input", check_type("input", input, Tensor), at_least=2)
    check_shape("mean", check_type("mean", mean, Tensor), (*mean.shape[:1], input.shape[1]))
    check_number("momentum", momentum, 0, 1)
    pooled_mean, pooled_invstd, unbiased = _pooled(mean, invstd, check_number("eps", eps, 0), counts)
    for running, latest in ((running_mean, pooled_mean), (running_var, unbiased)):
        if running is not None:
            running.copy_(ops.lerp(running, latest, momentum))
    return pooled_mean, pooled_invstd


@kernel()
def _standardized(x: Array, weight: Array | None, bias: Array | None, mean: Array, invstd: Array) -> Array:
    check_rank("input", x, at_least=2)
    scale, shift, centre, factor = by_channel(x, 1, weight=weight, bias=bias, mean=mean, invstd=invstd)
    y = (widened_float(x) - centre) * factor
    return (y * (1 if scale is None else scale) + (0 if shift is None else shift)).astype(x.dtype)


def batch_norm_elemt(
    input: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    mean: Tensor | None = None,
    invstd: Tensor | None = None,
    eps: float = 1e-05,
) -> Tensor:
    """Return `(input - mean) * invstd * weight + bias` by channel. `invstd` already includes `eps`."""
    check_number("eps", eps, 0)
    return _standardized(input, weight, bias, mean, invstd)
