"""The image of a distribution under a bijector."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from msjax import ops
from msjax.base import dtypes
from msjax.base.checks import check_type
from msjax.base.errors import bad_type
from msjax.core.dispatch import as_tensor
from msjax.core.tensor import Tensor
from msjax.nn.probability.distribution.base import Distribution

if TYPE_CHECKING:
    from msjax.nn.probability.bijector import Bijector


class TransformedDistribution(Distribution):
    """The distribution of `bijector.forward(x)`, where x comes from `distribution`."""

    def __init__(
        self,
        bijector: Bijector,
        distribution: Distribution,
        seed: int | None = None,
        name: str = "transformed_distribution",
    ) -> None:
        from msjax.nn.probability.bijector import Bijector  # calling one builds this class

        check_type("bijector", bijector, Bijector)
        if not dtypes.is_float(dtypes.to_numpy(check_type("distribution", distribution, Distribution).dtype)):
            raise bad_type(f"'distribution' must have a floating point dtype, but has {distribution.dtype}.")
        super().__init__(seed, distribution.dtype, name, {"bijector": bijector, "distribution": distribution})
        self._bijector, self._distribution = bijector, distribution
        self._is_scalar_batch = distribution.is_scalar_batch and bijector.is_scalar_batch
        self._batch_shape = self._broadcast_shape = distribution.batch_shape
        if distribution.batch_shape is not None:
            self._broadcast_shape = bijector.shape_mapping(distribution.batch_shape)
        self.default_parameters.extend(distribution.default_parameters)
        self.parameter_names.extend(distribution.parameter_names)

    @property
    def bijector(self) -> Bijector:
        return self._bijector

    @property
    def distribution(self) -> Distribution:
        return self._distribution

    @property
    def is_linear_transformation(self) -> bool:
        return self.bijector.is_constant_jacobian

    def _log_prob(self, value: Any, *args: Any, **kwargs: Any) -> Tensor:
        inner = self.distribution.log_prob(self.bijector.inverse(value), *args, **kwargs)
        return ops.where(inner == -math.inf, inner, inner + self.bijector.inverse_log_jacobian(value))

    def _tail(
        self, rising: Callable[..., Tensor], falling: Callable[..., Tensor], value: Any, args: Any, kwargs: Any
    ) -> Tensor:
        """A decreasing bijector turns each tail into the other."""
        x = self.bijector.inverse(value)
        decreases = self.bijector._decreases(x)
        if decreases is False:
            return rising(x, *args, **kwargs)
        return ops.where(as_tensor(decreases), falling(x, *args, **kwargs), rising(x, *args, **kwargs))

    def _cdf(self, value: Any, *args: Any, **kwargs: Any) -> Tensor:
        return self._tail(self.distribution.cdf, self.distribution.survival_function, value, args, kwargs)

    def _survival_function(self, value: Any, *args: Any, **kwargs: Any) -> Tensor:
        return self._tail(self.distribution.survival_function, self.distribution.cdf, value, args, kwargs)

    def _mean(self, *args: Any, **kwargs: Any) -> Tensor:
        if not self.is_linear_transformation:
            raise self._lacks("mean")
        return self.bijector.forward(self.distribution.mean(*args, **kwargs))

    def _sample(self, *args: Any, **kwargs: Any) -> Tensor:
        return self.bijector.forward(self.distribution.sample(*args, **kwargs))
