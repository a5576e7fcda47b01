"""The distributions on whole numbers."""

from __future__ import annotations

from typing import Any

from msjax.base import dtypes
from msjax.base.checks import check_rank
from msjax.core.tensor import Tensor
from msjax.nn.probability.distribution.family import Family
from msjax.nn.probability.laws import counting
from msjax.nn.probability.parameters import check_positive
from msjax.ops.value_checks import check_values

__all__ = ["Bernoulli", "Categorical", "Geometric", "Poisson"]


class _Chances(Family):
    _discrete = True

    def __init__(self, probs: Any, seed: int | None, dtype: Any, name: str) -> None:
        super().__init__(seed, dtype, name, probs=probs)
        self._probs = self._add_parameter(probs, "probs")
        if probs is not None:
            check_values("probs", self._probs, lambda p: (p >= 0) & (p <= 1), "between 0 and 1")

    @property
    def probs(self) -> Tensor | None:
        return self._probs


class Bernoulli(_Chances):
    """1 with chance `probs`, and otherwise 0."""

    law = counting.Bernoulli

    def __init__(
        self, probs: Any = None, seed: int | None = None, dtype: Any = dtypes.int32, name: str = "Bernoulli"
    ) -> None:
        super().__init__(probs, seed, dtype, name)


class Geometric(_Chances):
    """The number of failures before the first success, which has chance `probs`."""

    law = counting.Geometric

    def __init__(
        self, probs: Any = None, seed: int | None = None, dtype: Any = dtypes.int32, name: str = "Geometric"
    ) -> None:
        super().__init__(probs, seed, dtype, name)
        check_positive("probs", self._probs)


class Categorical(_Chances):
    """The index of a class, whose chances lie along the last axis of `probs`."""

    law = counting.Categorical

    def __init__(
        self, probs: Any = None, seed: int | None = None, dtype: Any = dtypes.int32, name: str = "Categorical"
    ) -> None:
        super().__init__(probs, seed, dtype, name)
        if probs is not None:
            check_rank("probs", self._probs, at_least=1)
            slack = 1e-4 if self._probs.itemsize > 2 else 1e-2
            check_values("the sum of probs", self._probs.sum(-1), lambda total: abs(total - 1) < slack, "1")
            self._broadcast_shape = self._probs.shape[:-1]
            self._is_scalar_batch = self._probs.ndim == 1


class Poisson(Family):
    """The number of events in unit time, when they come at `rate`."""

    law = counting.Poisson
    _discrete = True

    def __init__(
        self, rate: Any = None, seed: int | None = None, dtype: Any = dtypes.float32, name: str = "Poisson"
    ) -> None:
        super().__init__(seed, dtype, name, rate=rate)
        self._rate = self._add_parameter(rate, "rate")
        check_positive("rate", self._rate)

    @property
    def rate(self) -> Tensor | None:
        return self._rate
