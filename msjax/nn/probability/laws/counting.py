"""The laws on whole numbers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy import special
from jax.scipy.special import gammaln, xlog1py

from msjax.nn.probability.laws.base import Law, Shape
from msjax.nn.probability.laws.bounded import Exponential


def _weighted_log(weight: Array, x: Array) -> Array:
    """Return `weight * log(x)`, which is 0, with a finite gradient, where both are 0."""
    return weight * jnp.log(jnp.where((weight == 0) & (x == 0), 1, x))


@dataclass
class Bernoulli(Law):
    p: Array

    def log_prob(self, x: Array) -> Array:
        return _weighted_log(x, self.p) + _weighted_log(1 - x, 1 - self.p)

    def cdf(self, x: Array) -> Array:
        return jnp.where(x < 0, 0, jnp.where(x < 1, 1 - self.p, 1))

    def mean(self) -> Array:
        return self.p

    def mode(self) -> Array:
        return (self.p > 0.5).astype(self.p.dtype)

    def var(self) -> Array:
        return self.p * (1 - self.p)

    def entropy(self) -> Array:
        return -self.log_prob(self.p)

    def kl(self, other: Bernoulli) -> Array:
        return self.log_prob(self.p) - other.log_prob(self.p)

    def draw(self, key: Array, shape: Shape) -> Array:
        return jax.random.bernoulli(key, self.p, shape)


@dataclass
class Geometric(Law):
    p: Array

    def log_prob(self, x: Array) -> Array:
        return jnp.where(x < 0, -jnp.inf, xlog1py(jnp.floor(x), -self.p) + jnp.log(self.p))

    def cdf(self, x: Array) -> Array:
        return -jnp.expm1(self.log_survival(x))

    def survival(self, x: Array) -> Array:
        return jnp.exp(self.log_survival(x))

    def log_survival(self, x: Array) -> Array:
        return xlog1py(jnp.maximum(jnp.floor(x) + 1, 0), -self.p)

    def mean(self) -> Array:
        return (1 - self.p) / self.p

    def mode(self) -> Array:
        return jnp.zeros(self.p.shape, jnp.int32)

    def var(self) -> Array:
        return self.mean() / self.p

    def entropy(self) -> Array:
        return Bernoulli(self.p).entropy() / self.p

    def kl(self, other: Self) -> Array:
        return Bernoulli(self.p).kl(Bernoulli(other.p)) / self.p

    def draw(self, key: Array, shape: Shape) -> Array:
        return jnp.floor(Exponential(-jnp.log1p(-lax.stop_gradient(self.p))).draw(key, shape))


@dataclass
class Poisson(Law):
    rate: Array

    def log_prob(self, x: Array) -> Array:
        count = jnp.where(x < 0, 0, x)
        return jnp.where(x < 0, -jnp.inf, _weighted_log(count, self.rate) - self.rate - gammaln(count + 1))

    def cdf(self, x: Array) -> Array:
        return jnp.where(x < 0, 0, special.gammaincc(jnp.floor(jnp.abs(x)) + 1, self.rate))

    def survival(self, x: Array) -> Array:
        return jnp.where(x < 0, 1, special.gammainc(jnp.floor(jnp.abs(x)) + 1, self.rate))

    def mean(self) -> Array:
        return self.rate

    def mode(self) -> Array:
        return jnp.floor(self.rate)

    def var(self) -> Array:
        return self.rate

    def kl(self, other: Self) -> Array:
        return self.rate * jnp.log(self.rate / other.rate) + other.rate - self.rate

    def draw(self, key: Array, shape: Shape) -> Array:
        return jax.random.poisson(key, lax.stop_gradient(self.rate), shape)


@dataclass
class Categorical(Law):
    """As in MindSpore, `mean` and `var` keep the axis of classes, and `entropy` and `kl` drop every axis of size 1."""

    p: Array
    event_rank = 1

    @property
    def classes(self) -> Array:
        return jnp.arange(self.p.shape[-1], dtype=self.p.dtype)

    def prob(self, x: Array) -> Array:
        chosen = jnp.where(self.classes == jnp.trunc(x)[..., None], self.p, 0).sum(-1)
        return jnp.where((x > -1) & (x < self.p.shape[-1]), chosen, jnp.nan)

    def log_prob(self, x: Array) -> Array:
        return jnp.log(self.prob(x))

    def cdf(self, x: Array) -> Array:
        return jnp.where(self.classes <= x[..., None], self.p, 0).sum(-1)

    def survival(self, x: Array) -> Array:
        return jnp.where(self.classes > x[..., None], self.p, 0).sum(-1)

    def mean(self) -> Array:
        return (self.p * self.classes).sum(-1, keepdims=True)

    def mode(self) -> Array:
        return self.p.argmax(-1)

    def var(self) -> Array:
        return (self.p * (self.classes - self.mean()) ** 2).sum(-1, keepdims=True)

    def entropy(self) -> Array:
        return -_weighted_log(self.p, self.p).sum(-1).squeeze()

    def kl(self, other: Self) -> Array:
        p, q = (law.p / law.p.sum(-1, keepdims=True) for law in (self, other))
        return (_weighted_log(p, p) - _weighted_log(p, q)).sum(-1).squeeze()

    def draw(self, key: Array, shape: Shape) -> Array:
        return jax.random.categorical(key, jnp.log(self.p), shape=shape)
