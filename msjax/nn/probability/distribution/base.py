"""The interface of a distribution, which users subclass."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from msjax import ops
from msjax.base import dtypes
from msjax.base.checks import check_int
from msjax.base.errors import bad_type, bad_value, named
from msjax.core.tensor import Tensor
from msjax.nn.probability.parameters import Parameterized

_METHODS = (
    "prob", "log_prob", "cdf", "log_cdf", "survival_function", "log_survival", "mean", "mode", "sd", "var",
    "entropy", "kl_loss", "cross_entropy", "sample", "get_dist_args", "get_dist_type",
)  # fmt: skip


class Distribution(Parameterized):
    """The base of distributions. A subclass defines `_log_prob`, `_cdf`, `_sample` and the like, and the rest follow.

    Every method takes the distribution's parameters after its own arguments, in place of those it was built with.
    """

    def __init__(self, seed: int | None, dtype: Any, name: str, param: Mapping[str, Any]) -> None:
        super().__init__(name, dtype, param)
        self._seed = check_int("seed", 0 if seed is None else seed, 0)
        self._broadcast_shape = self._batch_shape
        self.parameter_type = dtype if dtype is not None and dtypes.is_float(dtypes.to_numpy(dtype)) else dtypes.float32

    @property
    def seed(self) -> int:
        return self._seed

    @property
    def broadcast_shape(self) -> tuple[int, ...] | None:
        return self._broadcast_shape

    def _add_parameter(self, value: Any, name: str) -> Any:
        return self._remember(value, name, self.parameter_type)

    def _settled(self, *given: Any) -> list[Tensor]:
        """Return each parameter as given, or else as it was when the distribution was built."""
        found = []
        for value, name, default in zip(given, self.parameter_names, self.default_parameters, strict=True):
            if value is None and default is None:
                raise bad_type(f"'{name}' has no value. Give it when building the {self.name}, or in this call.")
            found.append(self._check_value(default if value is None else value, name))
        return found

    def _check_param_type(self, *given: Any) -> Any:
        found = [value.astype(self.parameter_type) for value in self._settled(*given)]
        shape = np.broadcast_shapes(*(value.shape for value in found))
        return found[0] if len(found) == 1 else tuple(ops.broadcast_to(value, shape) for value in found)

    def _defines(self, *methods: str) -> bool:
        return any(getattr(type(self), method) is not getattr(Distribution, method) for method in methods)

    def _require(self, what: str, *sources: str) -> None:
        if not self._defines(*sources):
            raise self._lacks(what)

    def _lacks(self, what: str) -> NotImplementedError:
        return named(NotImplementedError, f"{what} is not implemented for the {self.name} distribution.")

    def _prob(self, value: Any, *args: Any, **kwargs: Any) -> Tensor:
        self._require("prob", "_log_prob")
        return ops.exp(self._log_prob(value, *args, **kwargs))

    def _log_prob(self, value: Any, *args: Any, **kwargs: Any) -> Tensor:
        self._require("log_prob", "_prob")
        return ops.log(self._prob(value, *args, **kwargs))

    def _cdf(self, value: Any, *args: Any, **kwargs: Any) -> Tensor:
        if self._defines("_log_cdf"):
            return ops.exp(self._log_cdf(value, *args, **kwargs))
        self._require("cdf", "_survival_function", "_log_survival")
        return 1 - self._survival_function(value, *args, **kwargs)

    def _log_cdf(self, value: Any, *args: Any, **kwargs: Any) -> Tensor:
        return ops.log(self._cdf(value, *args, **kwargs))

    def _survival_function(self, value: Any, *args: Any, **kwargs: Any) -> Tensor:
        if self._defines("_log_survival"):
            return ops.exp(self._log_survival(value, *args, **kwargs))
        self._require("survival_function", "_cdf", "_log_cdf")
        return 1 - self._cdf(value, *args, **kwargs)

    def _log_survival(self, value: Any, *args: Any, **kwargs: Any) -> Tensor:
        return ops.log(self._survival_function(value, *args, **kwargs))

    def _sd(self, *args: Any, **kwargs: Any) -> Tensor:
        self._require("sd", "_var")
        return ops.sqrt(self._var(*args, **kwargs))

    def _var(self, *args: Any, **kwargs: Any) -> Tensor:
        self._require("var", "_sd")
        return ops.square(self._sd(*args, **kwargs))

    def _mean(self, *args: Any, **kwargs: Any) -> Tensor:
        raise self._lacks("mean")

    def _mode(self, *args: Any, **kwargs: Any) -> Tensor:
        raise self._lacks("mode")

    def _entropy(self, *args: Any, **kwargs: Any) -> Tensor:
        raise self._lacks("entropy")

    def _kl_loss(self, dist: str, *args: Any, **kwargs: Any) -> Tensor:
        raise self._lacks("kl_loss")

    def _cross_entropy(self, dist: str, *args: Any, **kwargs: Any) -> Tensor:
        raise self._lacks("cross_entropy")

    def _sample(self, *args: Any, **kwargs: Any) -> Tensor:
        raise self._lacks("sample")

    def _get_dist_args(self, *args: Any, **kwargs: Any) -> tuple[Tensor | None, ...]:
        raise self._lacks("get_dist_args")

    def _get_dist_type(self) -> str:
        raise self._lacks("get_dist_type")

    def prob(self, value: Any, *args: Any, **kwargs: Any) -> Tensor:
        """Return the density or mass at `value`."""
        return self._prob(value, *args, **kwargs)

    def log_prob(self, value: Any, *args: Any, **kwargs: Any) -> Tensor:
        return self._log_prob(value, *args, **kwargs)

    def cdf(self, value: Any, *args: Any, **kwargs: Any) -> Tensor:
        """Return the chance of a draw of at most `value`."""
        return self._cdf(value, *args, **kwargs)

    def log_cdf(self, value: Any, *args: Any, **kwargs: Any) -> Tensor:
        return self._log_cdf(value, *args, **kwargs)

    def survival_function(self, value: Any, *args: Any, **kwargs: Any) -> Tensor:
        """Return the chance of a draw above `value`."""
        return self._survival_function(value, *args, **kwargs)

    def log_survival(self, value: Any, *args: Any, **kwargs: Any) -> Tensor:
        return self._log_survival(value, *args, **kwargs)

    def mean(self, *args: Any, **kwargs: Any) -> Tensor:
        return self._mean(*args, **kwargs)

    def mode(self, *args: Any, **kwargs: Any) -> Tensor:
        return self._mode(*args, **kwargs)

    def sd(self, *args: Any, **kwargs: Any) -> Tensor:
        return self._sd(*args, **kwargs)

    def var(self, *args: Any, **kwargs: Any) -> Tensor:
        return self._var(*args, **kwargs)

    def entropy(self, *args: Any, **kwargs: Any) -> Tensor:
        return self._entropy(*args, **kwargs)

    def kl_loss(self, dist: str, *args: Any, **kwargs: Any) -> Tensor:
        """Return KL(self || other). `dist` names the other's family, and its parameters come first."""
        return self._kl_loss(dist, *args, **kwargs)

    def cross_entropy(self, dist: str, *args: Any, **kwargs: Any) -> Tensor:
        """Return the entropy plus `kl_loss`, whose arguments it takes."""
        return self._cross_entropy(dist, *args, **kwargs)

    def sample(self, *args: Any, **kwargs: Any) -> Tensor:
        """Draw a tensor whose shape is the first argument followed by the batch shape."""
        return self._sample(*args, **kwargs)

    def get_dist_args(self, *args: Any, **kwargs: Any) -> tuple[Tensor | None, ...]:
        return self._get_dist_args(*args, **kwargs)

    def get_dist_type(self) -> str:
        return self._get_dist_type()

    def construct(self, name: str, *args: Any, **kwargs: Any) -> Any:
        """Call the method that `name` names."""
        if name not in _METHODS:
            raise bad_value(f"{name!r} is not a method of a distribution. They are {', '.join(_METHODS)}.")
        return getattr(self, name)(*args, **kwargs)
