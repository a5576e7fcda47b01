"""What every law offers."""

from __future__ import annotations

from typing import Self

import jax.numpy as jnp
from jax import Array

from msjax.base.errors import named

Shape = tuple[int, ...]


def _lacks(law: Law, what: str) -> NotImplementedError:
    return named(NotImplementedError, f"{what} is not implemented for the {type(law).__name__} distribution.")


class Law:
    """The formulas that follow from others. A subclass has `log_prob`, `cdf` and `draw` at least."""

    event_rank = 0

    def __init__(self, *parameters: Array) -> None:
        raise NotImplementedError

    def log_prob(self, x: Array) -> Array:
        raise _lacks(self, "log_prob")

    def cdf(self, x: Array) -> Array:
        raise _lacks(self, "cdf")

    def draw(self, key: Array, shape: Shape) -> Array:
        raise _lacks(self, "sample")

    def mean(self) -> Array:
        raise _lacks(self, "mean")

    def mode(self) -> Array:
        raise _lacks(self, "mode")

    def var(self) -> Array:
        raise _lacks(self, "var")

    def entropy(self) -> Array:
        raise _lacks(self, "entropy")

    def kl(self, other: Self) -> Array:
        raise _lacks(self, "kl_loss")

    def prob(self, x: Array) -> Array:
        return jnp.exp(self.log_prob(x))

    def log_cdf(self, x: Array) -> Array:
        return jnp.log(self.cdf(x))

    def survival(self, x: Array) -> Array:
        return 1 - self.cdf(x)

    def log_survival(self, x: Array) -> Array:
        return jnp.log(self.survival(x))

    def sd(self) -> Array:
        return jnp.sqrt(self.var())
