"""THOR (Chen et al., 2021): momentum on gradients that Kronecker factors of the Fisher matrix precondition."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.linalg import cho_factor, cho_solve

from msjax import ops
from msjax.base import dtypes
from msjax.base.checks import check_bool, check_int, check_number, check_type
from msjax.base.errors import bad_value
from msjax.core.dispatch import kernel
from msjax.core.initializer import initializer
from msjax.core.parameter import Parameter, ParameterTuple
from msjax.core.state import watch, write
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.nn.layers.normalization import LayerNorm
from msjax.nn.layers.thor import ConvertNetUtils, ThorLayer, in_blocks
from msjax.nn.optim.momentum import Momentum
from msjax.nn.optim.optimizer import Tensors, _rate_at
from msjax.nn.training.distributed import DistributedGradReducer
from msjax.runtime.parallel_context import reduces_gradients

__all__ = ["thor"]


@kernel()
def _inverse(factor: Array, scale: Array, damping: Array, samples: Array) -> Array:
    """Invert `scale * factor` plus a damped identity, block by block. A vector stands for a diagonal matrix."""
    shift = jnp.sqrt(damping / samples)
    if factor.ndim == 1:
        return 1 / (scale * factor + shift)
    size, width = factor.shape
    blocks, identity = scale * in_blocks(factor, width), jnp.eye(width, dtype=factor.dtype)
    # Rounding can push an eigenvalue of a large, singular factor below zero, where Cholesky's method gives NaN.
    shift = jnp.maximum(shift, jnp.finfo(factor.dtype).eps * jnp.trace(blocks, axis1=1, axis2=2)[:, None, None])
    # One block at a time: on a CPU, batched calls of LAPACK that run side by side can deadlock on the pool.
    inverse = lax.map(lambda block: cho_solve(cho_factor(block), identity), blocks + shift * identity)
    return (inverse.reshape(-1, width)[:size] / jnp.sqrt(samples)).astype(factor.dtype)


def _times(factor: Array, matrix: Array) -> Array:
    if factor.ndim == 1:
        return factor[:, None] * matrix
    product = jnp.matmul(*(in_blocks(x, factor.shape[1]) for x in (factor, matrix)), precision="highest")
    return product.reshape(-1, matrix.shape[1])[: len(matrix)]


@kernel()
def _preconditioned(grad: Array, a: Array, g: Array) -> Array:
    """A table has a row for each input, and the other weights for each output."""
    left, right = (a, g) if a.ndim == 1 else (g, a)
    matrix = grad.reshape(len(grad), -1).astype(left.dtype)
    return _times(right, _times(left, matrix).T).T.reshape(grad.shape).astype(grad.dtype)


@kernel()
def _by_own_squares(grad: Array, damping: Array, *, batch_size: int) -> Array:
    return (grad / (jnp.square(grad.astype(jnp.float32)) / batch_size + jnp.sqrt(damping))).astype(grad.dtype)


@kernel()
def _at_most_unit(grad: Array) -> Array:
    return (grad / jnp.maximum(jnp.linalg.norm(grad.astype(jnp.float32).ravel()), 1)).astype(grad.dtype)


class ThorGpu(Momentum):
    """What `thor` returns, on every device. While the flag `thor` is set, each step inverts the layers' factors."""

    _decoupled = True  # the decay joins the gradients after they are preconditioned
    thor = True

    def __init__(
        self, net: Cell, learning_rate: Any, damping: Any, momentum: float, weight_decay: float = 0.0,
        loss_scale: float = 1.0, batch_size: int = 32, use_nesterov: bool = False,
        decay_filter: Callable[[Parameter], bool] = lambda _: True, split_indices: Sequence[int] | None = None,
        enable_clip_grad: bool = False, frequency: int = 100,
    ) -> None:  # fmt: skip
        decay = check_number("weight_decay", weight_decay, 0) / check_number("loss_scale", loss_scale, 0, ends="()")
        super().__init__(net.trainable_params(), learning_rate, momentum, decay, loss_scale, use_nesterov)
        self.decay_flags = tuple(map(decay_filter, self.parameters))
        self.damping = Tensor(np.asarray(damping), dtypes.float32)
        if self.damping.ndim > 1 or not self.damping.size or not (self.damping.asnumpy() > 0).all():
            raise bad_value(f"'damping' must hold a positive number for each step, but got {damping!r:.80}.")
        self.batch_size, self.frequency = check_int("batch_size", batch_size, 1), check_int("frequency", frequency, 2)
        self.enable_clip_grad = check_bool("enable_clip_grad", enable_clip_grad)
        self.cov_step = Parameter(Tensor([0], dtypes.int32), "cov_step", requires_grad=False)

        cells = [cell for _, cell in net.cells_and_names()]
        factors = {cell.trained: cell.factors for cell in reversed(cells) if isinstance(cell, ThorLayer)}
        norms = {p for cell in cells if isinstance(cell, LayerNorm) for p in cell.get_parameters()}
        self._factors = {i: factors[p] for i, p in enumerate(self.parameters) if p in factors}
        self._of_norms = tuple(i for i, p in enumerate(self.parameters) if p in norms)
        self.matrix_a, self.matrix_g = self._inverses("a", 0), self._inverses("g", 1)
        self._reducer = DistributedGradReducer((*self.matrix_a, *self.matrix_g)) if reduces_gradients() else None

    def _inverses(self, letter: str, position: int) -> ParameterTuple:
        return ParameterTuple(
            Parameter(initializer("zeros", factors[position].shape), f"matrix_{letter}_inv_{i}", requires_grad=False)
            for i, factors in enumerate(self._factors.values())
        )

    def get_frequency(self) -> int:
        """Return the number of steps from one inversion to the next."""
        return self.frequency

    def _invert(self, damping: Tensor) -> None:
        of_a, of_g = [], []
        for a, g, *counts in self._factors.values():
            samples = counts[0] if counts else 1.0
            of_a.append(_inverse(a, 1 / self.batch_size if a.ndim == 1 else 1.0, damping, samples))
            # The loss is a mean over the batch, and scaled.
            of_g.append(_inverse(g, (self.batch_size / self.loss_scale) ** 2, damping, samples))
        found = (*of_a, *of_g) if self._reducer is None else self._reducer((*of_a, *of_g))
        for kept, inverse in zip((*self.matrix_a, *self.matrix_g), found, strict=True):
            write(kept, inverse)

    def _update(self, gradients: Tensors, rates: Tensors, decays: Any) -> None:
        damping, grads = _rate_at(self.damping, self.cov_step).reshape(()), list(gradients)
        ops.assign_add(self.cov_step, 1)
        watch(self, "thor")
        if self.thor:
            self._invert(damping)
        for i, a, g in zip(self._factors, self.matrix_a, self.matrix_g, strict=True):
            grads[i] = _preconditioned(grads[i], a, g)
        for i in self._of_norms:
            grads[i] = _by_own_squares(grads[i], damping, batch_size=self.batch_size)
        for i, (weight, decay) in enumerate(zip(self.parameters, decays, strict=True)):
            grads[i] = grads[i] if decay is None else grads[i] + decay.astype(weight.dtype) * weight
        super()._update([_at_most_unit(grad) for grad in grads] if self.enable_clip_grad else grads, rates, ())


def thor(
    net: Cell, learning_rate: Any, damping: Any, momentum: float, weight_decay: float = 0.0, loss_scale: float = 1.0,
    batch_size: int = 32, use_nesterov: bool = False, decay_filter: Callable[[Parameter], bool] = lambda _: True,
    split_indices: Sequence[int] | None = None, enable_clip_grad: bool = False, frequency: int = 100,
) -> ThorGpu:  # fmt: skip
    """Return a second-order optimizer of `net`, whose dense, convolution and embedding layers it converts in place.

    Train with `ConvertModelUtils.convert_to_thor_model`. Any other loop renews the factors at every step, eagerly,
    unless it calls `add_flags_recursive(thor=False)` on its training step.

    Args:
        learning_rate: As for `Momentum`, and so are `momentum`, `weight_decay`, `loss_scale` and `use_nesterov`.
        damping: A positive number for each step, whose root is added to the factors' diagonals. The last holds on.
        batch_size: The number of samples that the loss is a mean of.
        decay_filter: Takes a Parameter, and says whether to decay it.
        split_indices: It has no effect.
        enable_clip_grad: Whether to shorten each preconditioned gradient to a norm of 1.
        frequency: The number of steps from one renewal of the factors to the next, at least 2.
    """
    ConvertNetUtils().convert_to_thor_net(check_type("net", net, Cell))
    settings = weight_decay, loss_scale, batch_size, use_nesterov, decay_filter, split_indices, enable_clip_grad
    return ThorGpu(net, learning_rate, damping, momentum, *settings, frequency)
