"""The continuous laws on an interval or on the positive numbers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy import special
from jax.scipy.special import betaln, digamma, gammaln, xlog1py, xlogy

from msjax.nn.probability.laws.base import Law, Shape


@dataclass
class Uniform(Law):
    low: Array
    high: Array

    def log_prob(self, x: Array) -> Array:
        return jnp.where((x < self.low) | (x > self.high), -jnp.inf, -self.entropy())

    def cdf(self, x: Array) -> Array:
        return jnp.clip((x - self.low) / (self.high - self.low), 0, 1)

    def mean(self) -> Array:
        return (self.low + self.high) / 2

    def var(self) -> Array:
        return (self.high - self.low) ** 2 / 12

    def entropy(self) -> Array:
        return jnp.log(self.high - self.low)

    def kl(self, other: Self) -> Array:
        return jnp.where((self.low < other.low) | (self.high > other.high), jnp.inf, other.entropy() - self.entropy())

    def draw(self, key: Array, shape: Shape) -> Array:
        return self.low + (self.high - self.low) * jax.random.uniform(key, shape, self.low.dtype)


@dataclass
class Exponential(Law):
    rate: Array

    def log_prob(self, x: Array) -> Array:
        return jnp.where(x < 0, -jnp.inf, jnp.log(self.rate) - self.rate * x)

    def cdf(self, x: Array) -> Array:
        return -jnp.expm1(self.log_survival(x))

    def survival(self, x: Array) -> Array:
        return jnp.exp(self.log_survival(x))

    def log_survival(self, x: Array) -> Array:
        return -self.rate * jnp.maximum(x, 0)

    def mean(self) -> Array:
        return 1 / self.rate

    def mode(self) -> Array:
        return jnp.zeros_like(self.rate)

    def var(self) -> Array:
        return self.rate**-2

    def entropy(self) -> Array:
        return 1 - jnp.log(self.rate)

    def kl(self, other: Self) -> Array:
        return other.rate / self.rate - jnp.log(other.rate / self.rate) - 1

    def draw(self, key: Array, shape: Shape) -> Array:
        return jax.random.exponential(key, shape, self.rate.dtype) / self.rate


@dataclass
class Gamma(Law):
    alpha: Array
    rate: Array

    def log_prob(self, x: Array) -> Array:
        scaled = self.rate * jnp.where(x < 0, 1, x)
        return jnp.where(
            x < 0, -jnp.inf, xlogy(self.alpha - 1, scaled) - scaled + jnp.log(self.rate) - gammaln(self.alpha)
        )

    def cdf(self, x: Array) -> Array:
        return jnp.where(x <= 0, 0, special.gammainc(self.alpha, self.rate * jnp.where(x <= 0, 1, x)))

    def survival(self, x: Array) -> Array:
        return jnp.where(x <= 0, 1, special.gammaincc(self.alpha, self.rate * jnp.where(x <= 0, 1, x)))

    def mean(self) -> Array:
        return self.alpha / self.rate

    def mode(self) -> Array:
        return jnp.where(self.alpha > 1, (self.alpha - 1) / self.rate, jnp.nan)

    def var(self) -> Array:
        return self.alpha / self.rate**2

    def entropy(self) -> Array:
        return gammaln(self.alpha) - (self.alpha - 1) * digamma(self.alpha) + self.alpha - jnp.log(self.rate)

    def kl(self, other: Self) -> Array:
        ratio = other.rate / self.rate
        shapes = gammaln(other.alpha) - gammaln(self.alpha) + (self.alpha - other.alpha) * digamma(self.alpha)
        return shapes - other.alpha * jnp.log(ratio) + self.alpha * (ratio - 1)

    def draw(self, key: Array, shape: Shape) -> Array:
        return jax.random.gamma(key, self.alpha, shape, self.alpha.dtype) / self.rate


@dataclass
class Beta(Law):
    a: Array
    b: Array

    def log_prob(self, x: Array) -> Array:
        outside = (x < 0) | (x > 1)
        x = jnp.where(outside, 0.5, x)
        return jnp.where(outside, -jnp.inf, xlogy(self.a - 1, x) + xlog1py(self.b - 1, -x) - betaln(self.a, self.b))

    def cdf(self, x: Array) -> Array:
        return special.betainc(self.a, self.b, jnp.clip(x, 0, 1))

    def survival(self, x: Array) -> Array:
        return Beta(self.b, self.a).cdf(1 - x)

    def mean(self) -> Array:
        return self.a / (self.a + self.b)

    def mode(self) -> Array:
        return jnp.where((self.a > 1) & (self.b > 1), (self.a - 1) / (self.a + self.b - 2), jnp.nan)

    def var(self) -> Array:
        return self.a * self.b / (self.a + self.b) ** 2 / (self.a + self.b + 1)

    def cross_entropy(self, other: Beta) -> Array:
        total = digamma(self.a + self.b)
        logs = (other.a - 1) * (digamma(self.a) - total) + (other.b - 1) * (digamma(self.b) - total)
        return betaln(other.a, other.b) - logs

    def entropy(self) -> Array:
        return self.cross_entropy(self)

    def kl(self, other: Self) -> Array:
        return self.cross_entropy(other) - self.entropy()

    def draw(self, key: Array, shape: Shape) -> Array:
        return jax.random.beta(key, self.a, self.b, shape, self.a.dtype)
