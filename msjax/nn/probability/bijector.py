"""Invertible elementwise maps, with the logarithms of their slopes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from msjax import ops
from msjax.base import dtypes
from msjax.base.checks import check_bool, check_choice, check_type
from msjax.base.errors import bad_type, named
from msjax.core.casting import detach
from msjax.core.tensor import Tensor
from msjax.nn.probability.distribution import Distribution, TransformedDistribution
from msjax.nn.probability.parameters import Parameterized, check_positive, parameter_tensor
from msjax.ops.value_checks import check_values
from msjax.transforms.autodiff.grad import grad

__all__ = ["Bijector", "Exp", "GumbelCDF", "Invert", "PowerTransform", "ScalarAffine", "Softplus"]


class Bijector(Parameterized):
    """The base of bijectors. A subclass defines `_forward`, `_inverse` and the log-Jacobian of at least the first."""

    def __init__(
        self,
        is_constant_jacobian: bool = False,
        is_injective: bool = True,
        name: str | None = None,
        dtype: Any = None,
        param: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(type(self).__name__ if name is None else name, dtype, param)
        self._is_constant_jacobian = check_bool("is_constant_jacobian", is_constant_jacobian)
        self._is_injective = check_bool("is_injective", is_injective)

    @property
    def is_constant_jacobian(self) -> bool:
        return self._is_constant_jacobian

    @property
    def is_injective(self) -> bool:
        return self._is_injective

    def shape_mapping(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """Return the shape of the result for an input of `shape`."""
        return np.broadcast_shapes(shape, self.batch_shape or ())

    def _add_parameter(self, value: Any, name: str) -> Tensor:
        dtype = self.dtype or dtypes.float32
        return self._remember(parameter_tensor(name, value, dtype), name, dtype)

    def _check_value_dtype(self, value: Any) -> Tensor:
        value = self._check_value(value, "value")
        if not value.is_floating_point() or self.dtype not in (None, value.dtype):
            raise bad_type(f"'value' must be {self.dtype or 'floating point'}, but is {value.dtype}.")
        return value

    def cast_param_by_value(self, value: Tensor, para: Tensor) -> Tensor:
        return para.astype(value.dtype)

    def _like(self, value: Tensor) -> list[Tensor]:
        return [parameter.astype(value.dtype) for parameter in self.default_parameters if parameter is not None]

    def _decreases(self, x: Tensor) -> Tensor | bool:
        return grad(self.forward)(detach(x)) < 0

    def _forward(self, x: Tensor) -> Tensor:
        raise named(NotImplementedError, f"{self.name} must define _forward().")

    def _inverse(self, y: Tensor) -> Tensor:
        raise named(NotImplementedError, f"{self.name} must define _inverse().")

    def _forward_log_jacobian(self, x: Tensor) -> Tensor:
        raise named(NotImplementedError, f"{self.name} must define _forward_log_jacobian().")

    def _inverse_log_jacobian(self, y: Tensor) -> Tensor:
        return -self._forward_log_jacobian(self._inverse(y))

    def forward(self, value: Any, *args: Any, **kwargs: Any) -> Tensor:
        return self._forward(self._check_value_dtype(value), *args, **kwargs)

    def inverse(self, value: Any, *args: Any, **kwargs: Any) -> Tensor:
        return self._inverse(self._check_value_dtype(value), *args, **kwargs)

    def forward_log_jacobian(self, value: Any, *args: Any, **kwargs: Any) -> Tensor:
        """Return the logarithm of the size of `forward`'s slope."""
        return self._forward_log_jacobian(self._check_value_dtype(value), *args, **kwargs)

    def inverse_log_jacobian(self, value: Any, *args: Any, **kwargs: Any) -> Tensor:
        """Return the logarithm of the size of `inverse`'s slope."""
        return self._inverse_log_jacobian(self._check_value_dtype(value), *args, **kwargs)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Transform a distribution, or call the method that the first argument names."""
        if args and isinstance(args[0], Distribution):
            return TransformedDistribution(self, args[0])
        return super().__call__(*args, **kwargs)

    def construct(self, name: str, *args: Any, **kwargs: Any) -> Tensor:
        check_choice("name", name, ("forward", "inverse", "forward_log_jacobian", "inverse_log_jacobian"))
        return getattr(self, name)(*args, **kwargs)


class _Increasing(Bijector):
    def _decreases(self, x: Tensor) -> bool:
        return False


class PowerTransform(_Increasing):
    """`(1 + power * x) ** (1 / power)`, which is `exp(x)` at a power of 0."""

    def __init__(self, power: Any = 0.0, name: str = "PowerTransform") -> None:
        super().__init__(name=name, param={"param_dict": {"power": power}})
        self._power = self._add_parameter(power, "power")
        check_values("power", self._power, lambda x: x >= 0, "at least 0")

    @property
    def power(self) -> Tensor:
        return self._power

    def _log_forward(self, x: Tensor) -> Tensor:
        (power,) = self._like(x)
        return ops.where(power == 0, x, ops.log1p(power * x) / ops.where(power == 0, 1, power))

    def _forward(self, x: Tensor) -> Tensor:
        return ops.exp(self._log_forward(x))

    def _inverse(self, y: Tensor) -> Tensor:
        (power,), log = self._like(y), ops.log(y)
        return ops.where(power == 0, log, ops.expm1(power * log) / ops.where(power == 0, 1, power))

    def _forward_log_jacobian(self, x: Tensor) -> Tensor:
        return (1 - self._like(x)[0]) * self._log_forward(x)

    def _inverse_log_jacobian(self, y: Tensor) -> Tensor:
        return (self._like(y)[0] - 1) * ops.log(y)


class Exp(PowerTransform):
    """`exp(x)`."""

    def __init__(self, name: str = "Exp") -> None:
        super().__init__(name=name)


class ScalarAffine(Bijector):
    """`scale * x + shift`."""

    def __init__(self, scale: Any = 1.0, shift: Any = 0.0, name: str = "ScalarAffine") -> None:
        super().__init__(is_constant_jacobian=True, name=name, param={"param_dict": {"scale": scale, "shift": shift}})
        self._scale = self._add_parameter(scale, "scale")
        self._shift = self._add_parameter(shift, "shift")

    @property
    def scale(self) -> Tensor:
        return self._scale

    @property
    def shift(self) -> Tensor:
        return self._shift

    def _decreases(self, x: Tensor) -> Tensor:
        return self.scale < 0

    def _forward(self, x: Tensor) -> Tensor:
        scale, shift = self._like(x)
        return scale * x + shift

    def _inverse(self, y: Tensor) -> Tensor:
        scale, shift = self._like(y)
        return (y - shift) / scale

    def _forward_log_jacobian(self, x: Tensor) -> Tensor:
        return ops.log(ops.abs(self._like(x)[0]))


class Softplus(_Increasing):
    """`log(1 + exp(sharpness * x)) / sharpness`."""

    def __init__(self, sharpness: Any = 1.0, name: str = "Softplus") -> None:
        super().__init__(name=name, param={"param_dict": {"sharpness": sharpness}})
        self._sharpness = self._add_parameter(sharpness, "sharpness")

    @property
    def sharpness(self) -> Tensor:
        return self._sharpness

    def _forward(self, x: Tensor) -> Tensor:
        (sharpness,) = self._like(x)
        return -ops.logsigmoid(-sharpness * x) / sharpness

    def _inverse(self, y: Tensor) -> Tensor:
        return y - self._inverse_log_jacobian(y) / self._like(y)[0]

    def _forward_log_jacobian(self, x: Tensor) -> Tensor:
        return ops.logsigmoid(self._like(x)[0] * x)

    def _inverse_log_jacobian(self, y: Tensor) -> Tensor:
        return -ops.log(-ops.expm1(-self._like(y)[0] * y))


class GumbelCDF(_Increasing):
    """`exp(-exp((loc - x) / scale))`."""

    def __init__(self, loc: Any = 0.0, scale: Any = 1.0, name: str = "GumbelCDF") -> None:
        super().__init__(name=name, param={"param_dict": {"loc": loc, "scale": scale}})
        self._loc = self._add_parameter(loc, "loc")
        self._scale = self._add_parameter(scale, "scale")
        check_positive("scale", self._scale)

    @property
    def loc(self) -> Tensor:
        return self._loc

    @property
    def scale(self) -> Tensor:
        return self._scale

    def _forward(self, x: Tensor) -> Tensor:
        loc, scale = self._like(x)
        return ops.exp(-ops.exp((loc - x) / scale))

    def _inverse(self, y: Tensor) -> Tensor:
        loc, scale = self._like(y)
        return loc - scale * ops.log(-ops.log(y))

    def _forward_log_jacobian(self, x: Tensor) -> Tensor:
        loc, scale = self._like(x)
        z = (loc - x) / scale
        return z - ops.exp(z) - ops.log(scale)


class Invert(Bijector):
    """The inverse of a bijector."""

    def __init__(self, bijector: Bijector, name: str = "") -> None:
        name = name or f"Invert{check_type('bijector', bijector, Bijector).name}"
        super().__init__(
            bijector.is_constant_jacobian, bijector.is_injective, name, bijector.dtype, {"bijector": bijector}
        )
        self._bijector = bijector
        self._batch_shape, self._is_scalar_batch = bijector.batch_shape, bijector.is_scalar_batch

    @property
    def bijector(self) -> Bijector:
        return self._bijector

    def _decreases(self, x: Tensor) -> Tensor | bool:
        return self.bijector._decreases(self._forward(x))

    def _forward(self, x: Tensor) -> Tensor:
        return self.bijector.inverse(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return self.bijector.forward(y)

    def _forward_log_jacobian(self, x: Tensor) -> Tensor:
        return self.bijector.inverse_log_jacobian(x)

    def _inverse_log_jacobian(self, y: Tensor) -> Tensor:
        return self.bijector.forward_log_jacobian(y)
