"""The laws with a location and a scale."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy import special
from jax.scipy.special import betaln, digamma, gammaln

from msjax.base.errors import bad_value
from msjax.nn.probability.laws.base import Law, Shape

_LOG_ROOT_2PI = math.log(2 * math.pi) / 2


@dataclass
class _Located(Law):
    loc: Array
    scale: Array

    def standard(self, x: Array) -> Array:
        return (x - self.loc) / self.scale

    def mode(self) -> Array:
        return self.loc


class _Symmetric(_Located):
    def mean(self) -> Array:
        return self.loc

    def survival(self, x: Array) -> Array:
        return self.cdf(2 * self.loc - x)

    def log_survival(self, x: Array) -> Array:
        return self.log_cdf(2 * self.loc - x)


class Normal(_Symmetric):
    def log_prob(self, x: Array) -> Array:
        return -(self.standard(x) ** 2) / 2 - jnp.log(self.scale) - _LOG_ROOT_2PI

    def cdf(self, x: Array) -> Array:
        return special.ndtr(self.standard(x))

    def log_cdf(self, x: Array) -> Array:
        return special.log_ndtr(self.standard(x))

    def var(self) -> Array:
        return self.scale**2

    def entropy(self) -> Array:
        return 0.5 + _LOG_ROOT_2PI + jnp.log(self.scale)

    def kl(self, other: _Located) -> Array:
        log_ratio = jnp.log(self.scale / other.scale)
        return (other.standard(self.loc) ** 2 + jnp.expm1(2 * log_ratio)) / 2 - log_ratio

    def draw(self, key: Array, shape: Shape) -> Array:
        return self.loc + self.scale * jax.random.normal(key, shape, self.loc.dtype)


class LogNormal(_Located):
    @property
    def normal(self) -> Normal:
        return Normal(self.loc, self.scale)

    @staticmethod
    def log(x: Array) -> Array:
        return jnp.log(jnp.where(x <= 0, 1, x))

    def log_prob(self, x: Array) -> Array:
        return jnp.where(x <= 0, -jnp.inf, self.normal.log_prob(self.log(x)) - self.log(x))

    def cdf(self, x: Array) -> Array:
        return jnp.where(x <= 0, 0, self.normal.cdf(self.log(x)))

    def log_cdf(self, x: Array) -> Array:
        return jnp.where(x <= 0, -jnp.inf, self.normal.log_cdf(self.log(x)))

    def survival(self, x: Array) -> Array:
        return jnp.where(x <= 0, 1, self.normal.survival(self.log(x)))

    def mean(self) -> Array:
        return jnp.exp(self.loc + self.scale**2 / 2)

    def mode(self) -> Array:
        return jnp.exp(self.loc - self.scale**2)

    def var(self) -> Array:
        return jnp.expm1(self.scale**2) * self.mean() ** 2

    def entropy(self) -> Array:
        return self.normal.entropy() + self.loc

    def kl(self, other: Self) -> Array:
        return self.normal.kl(other)

    def draw(self, key: Array, shape: Shape) -> Array:
        return jnp.exp(self.normal.draw(key, shape))


class HalfNormal(_Located):
    def log_prob(self, x: Array) -> Array:
        return jnp.where(x < self.loc, -jnp.inf, Normal(self.loc, self.scale).log_prob(x) + math.log(2))

    def cdf(self, x: Array) -> Array:
        return special.erf(jnp.maximum(self.standard(x), 0) / math.sqrt(2))

    def survival(self, x: Array) -> Array:
        return special.erfc(jnp.maximum(self.standard(x), 0) / math.sqrt(2))

    def mean(self) -> Array:
        return self.loc + self.scale * math.sqrt(2 / math.pi)

    def var(self) -> Array:
        return self.scale**2 * (1 - 2 / math.pi)

    def entropy(self) -> Array:
        return Normal(self.loc, self.scale).entropy() - math.log(2)

    def draw(self, key: Array, shape: Shape) -> Array:
        return self.loc + self.scale * jnp.abs(jax.random.normal(key, shape, self.loc.dtype))


class Logistic(_Symmetric):
    def log_prob(self, x: Array) -> Array:
        return self.log_cdf(x) + self.log_survival(x) - jnp.log(self.scale)

    def cdf(self, x: Array) -> Array:
        return jax.nn.sigmoid(self.standard(x))

    def log_cdf(self, x: Array) -> Array:
        return jax.nn.log_sigmoid(self.standard(x))

    def var(self) -> Array:
        return (self.scale * math.pi) ** 2 / 3

    def entropy(self) -> Array:
        return jnp.log(self.scale) + 2

    def draw(self, key: Array, shape: Shape) -> Array:
        return self.loc + self.scale * jax.random.logistic(key, shape, self.loc.dtype)


class Laplace(_Symmetric):
    def log_prob(self, x: Array) -> Array:
        return -jnp.abs(self.standard(x)) - jnp.log(2 * self.scale)

    def cdf(self, x: Array) -> Array:
        return jnp.exp(self.log_cdf(x))

    def log_cdf(self, x: Array) -> Array:
        z = self.standard(x)
        return jnp.where(z < 0, z - math.log(2), jnp.log1p(-jnp.exp(-jnp.where(z < 0, 0, z)) / 2))

    def var(self) -> Array:
        return 2 * self.scale**2

    def entropy(self) -> Array:
        return 1 + jnp.log(2 * self.scale)

    def kl(self, other: Self) -> Array:
        ratio, gap = self.scale / other.scale, jnp.abs(self.loc - other.loc)
        return ratio * jnp.exp(-gap / self.scale) + gap / other.scale - jnp.log(ratio) - 1

    def draw(self, key: Array, shape: Shape) -> Array:
        return self.loc + self.scale * jax.random.laplace(key, shape, self.loc.dtype)


class Cauchy(_Symmetric):
    def log_prob(self, x: Array) -> Array:
        return -jnp.log1p(self.standard(x) ** 2) - jnp.log(math.pi * self.scale)

    def cdf(self, x: Array) -> Array:
        return jnp.arctan2(self.scale, self.loc - x) / math.pi

    def mean(self) -> Array:
        raise bad_value("the Cauchy distribution has no mean. Its centre is mode().")

    def var(self) -> Array:
        raise bad_value("the Cauchy distribution has no variance or standard deviation. Its spread is 'scale'.")

    def entropy(self) -> Array:
        return jnp.log(4 * math.pi * self.scale)

    def kl(self, other: Self) -> Array:
        gaps = (self.scale - other.scale) ** 2 + (self.loc - other.loc) ** 2
        return jnp.log1p(gaps / (4 * self.scale * other.scale))

    def draw(self, key: Array, shape: Shape) -> Array:
        return self.loc + self.scale * jax.random.cauchy(key, shape, self.loc.dtype)


class Gumbel(_Located):
    def log_prob(self, x: Array) -> Array:
        return self.log_cdf(x) - self.standard(x) - jnp.log(self.scale)

    def cdf(self, x: Array) -> Array:
        return jnp.exp(self.log_cdf(x))

    def log_cdf(self, x: Array) -> Array:
        return -jnp.exp(-self.standard(x))

    def survival(self, x: Array) -> Array:
        return -jnp.expm1(self.log_cdf(x))

    def mean(self) -> Array:
        return self.loc + np.euler_gamma * self.scale

    def var(self) -> Array:
        return (self.scale * math.pi) ** 2 / 6

    def entropy(self) -> Array:
        return jnp.log(self.scale) + 1 + np.euler_gamma

    def kl(self, other: Self) -> Array:
        ratio, gap = self.scale / other.scale, other.standard(self.loc)
        return np.euler_gamma * (ratio - 1) - jnp.log(ratio) + gap + jnp.expm1(gammaln(1 + ratio) - gap)

    def draw(self, key: Array, shape: Shape) -> Array:
        return self.loc + self.scale * jax.random.gumbel(key, shape, self.loc.dtype)


class StudentT(_Symmetric):
    def __init__(self, df: Array, loc: Array, scale: Array) -> None:
        super().__init__(loc, scale)
        self.df = df

    def log_normalizer(self) -> Array:
        return jnp.log(self.scale) + jnp.log(self.df) / 2 + betaln(self.df / 2, 0.5)

    def log_prob(self, x: Array) -> Array:
        return -(self.df + 1) / 2 * jnp.log1p(self.standard(x) ** 2 / self.df) - self.log_normalizer()

    def cdf(self, x: Array) -> Array:
        z = self.standard(x)
        central = jnp.abs(z) < 1  # each form keeps its precision where the other loses it
        inner, outer = jnp.where(central & (z != 0), z, 0.5) ** 2, jnp.where(central, 1, z) ** 2
        near = 1 - special.betainc(0.5, self.df / 2, inner / (self.df + inner))
        tail = jnp.where(central, near, special.betainc(self.df / 2, 0.5, self.df / (self.df + outer))) / 2
        return jnp.where(z == 0, 0.5 + (x - self.loc) * self.prob(self.loc), jnp.where(z < 0, tail, 1 - tail))

    def mean(self) -> Array:
        return jnp.where(self.df > 1, self.loc, jnp.nan)

    def var(self) -> Array:
        return jnp.where(self.df > 1, self.scale**2 * self.df / jnp.maximum(self.df - 2, 0), jnp.nan)

    def entropy(self) -> Array:
        half = (self.df + 1) / 2
        return half * (digamma(half) - digamma(self.df / 2)) + self.log_normalizer()

    def draw(self, key: Array, shape: Shape) -> Array:
        return self.loc + self.scale * jax.random.t(key, self.df, shape, self.loc.dtype)
