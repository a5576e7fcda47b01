"""The distributions on real numbers."""

from __future__ import annotations

from typing import Any

from msjax.base import dtypes
from msjax.core.tensor import Tensor
from msjax.nn.probability.distribution.family import Family
from msjax.nn.probability.laws import bounded, located
from msjax.nn.probability.parameters import check_positive

__all__ = [
    "Normal", "HalfNormal", "Laplace", "StudentT", "LogNormal", "Logistic", "Cauchy", "Gumbel",
    "Uniform", "Exponential", "Gamma", "Beta",
]  # fmt: skip


class _MeanAndSd(Family):
    def __init__(self, mean: Any, sd: Any, seed: int | None, dtype: Any, name: str) -> None:
        super().__init__(seed, dtype, name, mean=mean, sd=sd)
        self._mean_value = self._add_parameter(mean, "mean")
        self._sd_value = self._add_parameter(sd, "sd")
        check_positive("sd", self._sd_value)


class _LocAndScale(Family):
    def __init__(self, loc: Any, scale: Any, seed: int | None, dtype: Any, name: str) -> None:
        super().__init__(seed, dtype, name, loc=loc, scale=scale)
        self._loc = self._add_parameter(loc, "loc")
        self._scale = self._add_parameter(scale, "scale")
        check_positive("scale", self._scale)

    @property
    def loc(self) -> Tensor | None:
        return self._loc

    @property
    def scale(self) -> Tensor | None:
        return self._scale


class Normal(_MeanAndSd):
    """The Gaussian distribution."""

    law = located.Normal

    def __init__(
        self,
        mean: Any = None,
        sd: Any = None,
        seed: int | None = None,
        dtype: Any = dtypes.float32,
        name: str = "Normal",
    ) -> None:
        super().__init__(mean, sd, seed, dtype, name)


class HalfNormal(_MeanAndSd):
    """The part of a Gaussian at or above `mean`, doubled."""

    law = located.HalfNormal

    def __init__(
        self,
        mean: Any = None,
        sd: Any = None,
        seed: int | None = None,
        dtype: Any = dtypes.float32,
        name: str = "HalfNormal",
    ) -> None:
        super().__init__(mean, sd, seed, dtype, name)


class Laplace(_MeanAndSd):
    """The double exponential distribution. `sd` is its scale, so its standard deviation is `sqrt(2) * sd`."""

    law = located.Laplace

    def __init__(
        self,
        mean: Any = None,
        sd: Any = None,
        seed: int | None = None,
        dtype: Any = dtypes.float32,
        name: str = "Laplace",
    ) -> None:
        super().__init__(mean, sd, seed, dtype, name)


class StudentT(Family):
    """Student's t with `df` degrees of freedom, scaled by `sd` and shifted by `mean`."""

    law = located.StudentT

    def __init__(
        self,
        df: Any = None,
        mean: Any = None,
        sd: Any = None,
        seed: int | None = None,
        dtype: Any = dtypes.float32,
        name: str = "StudentT",
    ) -> None:
        super().__init__(seed, dtype, name, df=df, mean=mean, sd=sd)
        self._df_value = self._add_parameter(df, "df")
        self._mean_value = self._add_parameter(mean, "mean")
        self._sd_value = self._add_parameter(sd, "sd")
        check_positive("df", self._df_value)
        check_positive("sd", self._sd_value)


class LogNormal(_LocAndScale):
    """The distribution of `exp(x)`, where x is Gaussian."""

    law = located.LogNormal

    def __init__(
        self,
        loc: Any = None,
        scale: Any = None,
        seed: int | None = 0,
        dtype: Any = dtypes.float32,
        name: str = "LogNormal",
    ) -> None:
        super().__init__(loc, scale, seed, dtype, name)


class Logistic(_LocAndScale):
    """The distribution whose cdf is a sigmoid."""

    law = located.Logistic

    def __init__(
        self,
        loc: Any = None,
        scale: Any = None,
        seed: int | None = None,
        dtype: Any = dtypes.float32,
        name: str = "Logistic",
    ) -> None:
        super().__init__(loc, scale, seed, dtype, name)


class Cauchy(_LocAndScale):
    """The Cauchy distribution, which has no mean or variance."""

    law = located.Cauchy

    def __init__(
        self,
        loc: Any = None,
        scale: Any = None,
        seed: int | None = None,
        dtype: Any = dtypes.float32,
        name: str = "Cauchy",
    ) -> None:
        super().__init__(loc, scale, seed, dtype, name)


class Gumbel(_LocAndScale):
    """The Gumbel distribution of maxima."""

    law = located.Gumbel

    def __init__(
        self, loc: Any, scale: Any, seed: int | None = 0, dtype: Any = dtypes.float32, name: str = "Gumbel"
    ) -> None:
        super().__init__(loc, scale, seed, dtype, name)


class Uniform(Family):
    """The flat distribution between `low` and `high`."""

    law = bounded.Uniform

    def __init__(
        self,
        low: Any = None,
        high: Any = None,
        seed: int | None = None,
        dtype: Any = dtypes.float32,
        name: str = "Uniform",
    ) -> None:
        super().__init__(seed, dtype, name, low=low, high=high)
        self._low = self._add_parameter(low, "low")
        self._high = self._add_parameter(high, "high")
        if low is not None and high is not None:
            check_positive("high - low", self._high - self._low)

    @property
    def low(self) -> Tensor | None:
        return self._low

    @property
    def high(self) -> Tensor | None:
        return self._high


class Exponential(Family):
    """The time until an event that comes at `rate`."""

    law = bounded.Exponential

    def __init__(
        self, rate: Any = None, seed: int | None = None, dtype: Any = dtypes.float32, name: str = "Exponential"
    ) -> None:
        super().__init__(seed, dtype, name, rate=rate)
        self._rate = self._add_parameter(rate, "rate")
        check_positive("rate", self._rate)

    @property
    def rate(self) -> Tensor | None:
        return self._rate


class Gamma(Family):
    """The gamma distribution, with shape `concentration` and scale `1 / rate`."""

    law = bounded.Gamma

    def __init__(
        self,
        concentration: Any = None,
        rate: Any = None,
        seed: int | None = None,
        dtype: Any = dtypes.float32,
        name: str = "Gamma",
    ) -> None:
        super().__init__(seed, dtype, name, concentration=concentration, rate=rate)
        self._concentration = self._add_parameter(concentration, "concentration")
        self._rate = self._add_parameter(rate, "rate")
        check_positive("concentration", self._concentration)
        check_positive("rate", self._rate)

    @property
    def concentration(self) -> Tensor | None:
        return self._concentration

    @property
    def rate(self) -> Tensor | None:
        return self._rate


class Beta(Family):
    """The beta distribution on [0, 1]. `concentration1` draws it towards 1."""

    law = bounded.Beta

    def __init__(
        self,
        concentration1: Any = None,
        concentration0: Any = None,
        seed: int | None = None,
        dtype: Any = dtypes.float32,
        name: str = "Beta",
    ) -> None:
        super().__init__(seed, dtype, name, concentration1=concentration1, concentration0=concentration0)
        self._concentration1 = self._add_parameter(concentration1, "concentration1")
        self._concentration0 = self._add_parameter(concentration0, "concentration0")
        check_positive("concentration1", self._concentration1)
        check_positive("concentration0", self._concentration0)

    @property
    def concentration1(self) -> Tensor | None:
        return self._concentration1

    @property
    def concentration0(self) -> Tensor | None:
        return self._concentration0
