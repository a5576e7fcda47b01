"""Tensor methods that draw random numbers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import msjax
from msjax.base import dtypes, versions

if TYPE_CHECKING:
    from msjax.core.aliases import DTypeLike
    from msjax.core.random import Generator
    from msjax.core.tensor import Tensor


class RandomMethods:
    def bernoulli(
        self: Tensor, p: Any = None, seed: int | None = None, *, generator: Generator | None = None
    ) -> Tensor:
        """Draw with this tensor as the probabilities. Before 2.6, or given `p` or `seed`, it is `ops.bernoulli`."""
        if p is None and seed is None and not versions.before("bernoulli"):
            return msjax.ops.bernoulli_ext(self, generator=generator)
        if generator is not None:
            raise TypeError("For 'bernoulli', 'generator' cannot be combined with 'p' or 'seed'. Use bernoulli_.")
        return msjax.ops.bernoulli(self, 0.5 if p is None else p, seed)

    def bernoulli_(self: Tensor, p: Any = 0.5, *, generator: Generator | None = None) -> Tensor:
        return msjax.ops.bernoulli_(self, p, generator=generator)

    def cauchy(self: Tensor, median: float = 0.0, sigma: float = 1.0) -> Tensor:
        return msjax.ops.Cauchy(self.shape, median, sigma)().astype(self.dtype)

    def exponential_(self: Tensor, lambd: float = 1, *, generator: Generator | None = None) -> Tensor:
        return msjax.ops.exponential_(self, lambd, generator=generator)

    def log_normal(self: Tensor, mean: float = 1.0, std: float = 2.0) -> Tensor:
        return msjax.ops.LogNormalReverse(mean, std)(self)

    def multinomial(self: Tensor, num_samples: int, replacement: bool = True, seed: int | None = None) -> Tensor:
        return msjax.ops.multinomial(self, num_samples, replacement, seed)

    def normal_(self: Tensor, mean: float = 0, std: float = 1, *, generator: Generator | None = None) -> Tensor:
        return msjax.ops.normal_(self, mean, std, generator=generator)

    def random_(self: Tensor, from_: Any = 0, to: Any = None, *, generator: Generator | None = None) -> Tensor:
        return msjax.ops.random_(self, from_, to, generator=generator)

    def random_categorical(self: Tensor, num_sample: int, seed: int = 0, dtype: DTypeLike = dtypes.int64) -> Tensor:
        return msjax.ops.random_categorical(self, num_sample, seed, dtype)

    def standard_laplace(self: Tensor, seed: int = 0, seed2: int = 0) -> Tensor:
        return msjax.ops.StandardLaplace(seed, seed2)(self.shape)

    def uniform(self: Tensor, from_: float = 0.0, to: float = 1.0, generator: Generator | None = None) -> Tensor:
        return msjax.ops.uniform_(self.value(), from_, to, generator=generator)

    def uniform_(self: Tensor, from_: Any = 0, to: Any = 1, *, generator: Generator | None = None) -> Tensor:
        return msjax.ops.uniform_(self, from_, to, generator=generator)
