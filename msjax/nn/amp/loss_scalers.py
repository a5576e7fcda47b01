"""Loss scaling for a training step that the user writes: the scalers, and the test for overflow."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

import jax.numpy as jnp
from jax import Array

from msjax.base import dtypes
from msjax.base.checks import check_int, check_number
from msjax.base.errors import bad_type
from msjax.base.promotion import widen
from msjax.core.dispatch import kernel
from msjax.core.parameter import Parameter
from msjax.core.state import write
from msjax.core.tensor import Tensor
from msjax.transforms.structure import flatten, unflatten

__all__ = ["all_finite", "LossScaler", "StaticLossScaler", "DynamicLossScaler"]


@kernel()
def _all_finite(*arrays: Array) -> Array:
    return jnp.all(jnp.array([jnp.isfinite(x).all() for x in arrays], bool))


@kernel()
def _rescaled(scale: Array, *arrays: Array, divide: bool) -> tuple[Array, ...]:
    """The product is taken in float32, since float16 holds neither a large scale nor its reciprocal."""
    factor = (1 / scale if divide else scale).reshape(())
    return tuple((widen(x) * factor).astype(x.dtype) for x in arrays)


@kernel()
def _adjusted(scale: Array, counter: Array, finite: Array, *, factor: int, window: int) -> tuple[Array, Array]:
    finite = finite.reshape(()).astype(bool)
    grown = jnp.where((counter == window - 1) & jnp.isfinite(scale * factor), scale * factor, scale)
    return jnp.where(finite, grown, jnp.maximum(scale / factor, 1)), jnp.where(finite, (counter + 1) % window, 0)


def _tensors(inputs: Any) -> tuple[list[Tensor], Any]:
    tensors, structure = flatten(inputs)
    if not tensors and not (isinstance(inputs, (tuple, list)) and not inputs):
        raise bad_type(f"'inputs' must be a Tensor or a tuple of them, but got {inputs!r:.80}.")
    return tensors, structure


def all_finite(inputs: Any) -> Tensor:
    """Return whether no Tensor in `inputs` holds an infinity or a NaN."""
    return _all_finite(*_tensors(inputs)[0])


def rescale(scale: Any, inputs: Any, divide: bool) -> Any:
    """Multiply or divide every Tensor in `inputs` by `scale`, in one program. Each keeps its dtype."""
    tensors, structure = _tensors(inputs)
    return unflatten(structure, _rescaled(scale, *tensors, divide=divide))


class LossScaler(ABC):
    """The base of scalers, which lift small gradients into the range of float16 and bring them back."""

    @abstractmethod
    def scale(self, inputs: Any) -> Any:
        """Return the loss, or a tuple of Tensors, times the scale."""

    @abstractmethod
    def unscale(self, inputs: Any) -> Any:
        """Return the gradients, or the loss, divided by the scale."""

    @abstractmethod
    def adjust(self, grads_finite: Any) -> Any:
        """Take the result of `all_finite` for this step, and set the scale for the next."""


class _StoredScale(LossScaler):
    def __init__(self, scale_value: float) -> None:
        self.scale_value = Parameter(Tensor(check_number("scale_value", scale_value, 1), dtypes.float32), "scale_value")

    def scale(self, inputs: Any) -> Any:
        return rescale(self.scale_value, inputs, divide=False)

    def unscale(self, inputs: Any) -> Any:
        return rescale(self.scale_value, inputs, divide=True)


class StaticLossScaler(_StoredScale):
    """A scale that never changes."""

    def adjust(self, grads_finite: Any) -> bool:
        return False


class DynamicLossScaler(_StoredScale):
    """Divides the scale by `scale_factor` on overflow, and multiplies it after `scale_window` steps without one."""

    def __init__(self, scale_value: float, scale_factor: int, scale_window: int) -> None:
        super().__init__(scale_value)
        self.scale_factor = check_int("scale_factor", scale_factor, 1)
        self.scale_window = check_int("scale_window", scale_window, 1)
        self.counter = Parameter(Tensor(0, dtypes.int32), "counter")

    def adjust(self, grads_finite: Any) -> bool:
        settings = {"factor": self.scale_factor, "window": self.scale_window}
        scale, counter = _adjusted(self.scale_value, self.counter, grads_finite, **settings)
        write(self.scale_value, scale)
        write(self.counter, counter)
        return True
