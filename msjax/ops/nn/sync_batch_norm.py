"""Batch normalisation by the statistics of all the processes in a group."""

from __future__ import annotations

import jax.numpy as jnp
from jax import Array

from msjax.core.dispatch import kernel
from msjax.core.state import write
from msjax.core.tensor import Tensor
from msjax.ops.collectives import together
from msjax.ops.nn.batch_normalization import _all_but, _batch_norm_inference, _moved
from msjax.ops.nn.normalization import Arrays, widened_float
from msjax.runtime.process_groups import Ranks
from msjax.runtime.processes.exchange import exchange


@kernel(tuned=True)
def _shared_batch_norm(
    x: Array,
    gamma: Array,
    beta: Array,
    old_mean: Array,
    old_variance: Array,
    epsilon: Array,
    momentum: Array,
    *,
    ranks: Ranks,
) -> Arrays:
    wide, axes, count = widened_float(x), _all_but(1, x), x.size // x.shape[1]
    center = wide.sum(axes, keepdims=True) / max(count, 1)
    local = jnp.stack([jnp.full(x.shape[1], count, wide.dtype), center.ravel(), jnp.square(wide - center).sum(axes)])
    # Squares about each rank's own mean lose no precision to a large mean, and counts allow batches of any size.
    counts, means, squares = exchange(local, "gather", ranks).swapaxes(0, 1)
    total = counts.sum(0)
    mean = (counts * means).sum(0) / total
    spread = (squares + counts * jnp.square(means - mean)).sum(0)
    y = _batch_norm_inference.function(x, gamma, beta, mean, spread / total, epsilon, axis=1)
    return y, _moved(old_mean, mean, momentum), _moved(old_variance, spread / jnp.maximum(total - 1, 1), momentum)


def normalize_together(
    x: Tensor,
    gamma: Tensor,
    beta: Tensor,
    mean: Tensor,
    variance: Tensor,
    epsilon: float,
    momentum: float,
    ranks: Ranks,
) -> Tensor:
    """Return `x` normalized as a part of the batch of all `ranks`, and update the running statistics in place."""
    y, *updated = together(_shared_batch_norm, x, gamma, beta, mean, variance, epsilon, momentum, ranks=ranks)
    for running, value in zip((mean, variance), updated, strict=True):
        write(running, value)
    return y
