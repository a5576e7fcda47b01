"""A distribution whose methods are the formulas of a law, each run as one kernel."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

import jax.numpy as jnp
from jax import Array

from msjax.base import dtypes
from msjax.base.checks import check_ints, check_type
from msjax.base.errors import bad_type, bad_value, named
from msjax.base.promotion import widened
from msjax.core.dispatch import kernel
from msjax.core.random import default_generator, key_of, seeded_generator
from msjax.core.tensor import Tensor
from msjax.nn.probability.distribution.base import Distribution
from msjax.nn.probability.laws.base import Law, Shape


def _built(law: type[Law], parameters: tuple[Array, ...], dtype: Any) -> Law:
    if parameters[0].ndim < law.event_rank:
        raise bad_value("'probs' must have an axis of classes, but has rank 0.")
    return law(*jnp.broadcast_arrays(*(jnp.asarray(x, widened(dtype)) for x in parameters)))


@kernel()
def _at(x: Array, *parameters: Array, law: type[Law], formula: Callable[..., Array], dtype: Any) -> Array:
    return formula(_built(law, parameters, dtype), jnp.asarray(x, widened(dtype))).astype(dtype)


@kernel()
def _statistic(*parameters: Array, law: type[Law], formula: Callable[..., Array], dtype: Any, whole: Any) -> Array:
    result = formula(_built(law, parameters, dtype))
    return result.astype(whole if dtypes.is_integer(result.dtype) else dtype)


@kernel()
def _divergence(*both: Array, law: type[Law], dtype: Any, with_entropy: bool) -> Array:
    other, own = _built(law, both[: len(both) // 2], dtype), _built(law, both[len(both) // 2 :], dtype)
    return (own.kl(other) + (own.entropy() if with_entropy else 0)).astype(dtype)


@kernel()
def _draw(key: Array, *parameters: Array, law: type[Law], shape: Shape, dtype: Any, result: Any) -> Array:
    built, batch = _built(law, parameters, dtype), jnp.broadcast_shapes(*(x.shape for x in parameters))
    return built.draw(key_of(key), shape + batch[: len(batch) - law.event_rank]).astype(result)


class Family(Distribution):
    """The base of the built-in distributions."""

    law: ClassVar[type[Law]]
    _discrete: ClassVar[bool] = False

    def __init__(self, seed: int | None, dtype: Any, name: str, **parameters: Any) -> None:
        kind = dtypes.to_numpy(dtype)
        if not (dtypes.is_float(kind) or (self._discrete and dtypes.is_integer(kind))):
            raise bad_type(f"'dtype' must be {'an integer or ' * self._discrete}floating point, but got {dtype}.")
        super().__init__(seed, dtype, name, dict(parameters, seed=seed, dtype=dtype, name=name, param_dict=parameters))
        self._generator = seeded_generator(seed) if seed else None

    def _bound(self, args: tuple[Any, ...], kwargs: dict[str, Any], *, other: bool = False) -> list[Any]:
        """Return the parameters of a call in order, None where absent. Those of an `other` distribution come first."""
        spellings = [(name, "probs1") if name == "probs" else (name,) for name in self.parameter_names]
        slots = [[name + end for name in names for end in ("", "_a")] for names in spellings]
        if other:
            slots = [[f"{name}_b" for name in names] for names in spellings] + slots
        values = [*args, *[None] * (len(slots) - len(args))]
        places = {keyword: place for place, slot in enumerate(slots) for keyword in slot}
        if len(args) > len(slots) or any(places.get(keyword, -1) < len(args) for keyword in kwargs):
            raise bad_type(
                f"{self.name} takes the parameters {[slot[0] for slot in slots]} once each, "
                f"but got {len(args)} by position and {list(kwargs)} by keyword."
            )
        for keyword, value in kwargs.items():
            values[places[keyword]] = value
        return values

    def _at(self, formula: Callable[..., Array], value: Any, args: Any, kwargs: Any) -> Tensor:
        operands = self._check_value(value, "value"), *self._settled(*self._bound(args, kwargs))
        return _at(*operands, law=self.law, formula=formula, dtype=dtypes.to_numpy(self.parameter_type))

    def _statistic(self, formula: Callable[..., Array], args: Any, kwargs: Any) -> Tensor:
        dtype, whole = dtypes.to_numpy(self.parameter_type), dtypes.to_numpy(self.dtype)
        return _statistic(
            *self._settled(*self._bound(args, kwargs)), law=self.law, formula=formula, dtype=dtype, whole=whole
        )

    def _divergence(self, dist: str, args: Any, kwargs: Any, *, with_entropy: bool) -> Tensor:
        if check_type("dist", dist, str) != self.law.__name__:
            raise named(NotImplementedError, f"a {self.law.__name__} is compared only with another, not with {dist!r}.")
        values, count = self._bound(args, kwargs, other=True), len(self.parameter_names)
        other = [self._check_value(x, f"{name}_b") for x, name in zip(values, self.parameter_names, strict=False)]
        dtype = dtypes.to_numpy(self.parameter_type)
        return _divergence(
            *other, *self._settled(*values[count:]), law=self.law, dtype=dtype, with_entropy=with_entropy
        )

    def _prob(self, value: Any, *args: Any, **kwargs: Any) -> Tensor:
        return self._at(self.law.prob, value, args, kwargs)

    def _log_prob(self, value: Any, *args: Any, **kwargs: Any) -> Tensor:
        return self._at(self.law.log_prob, value, args, kwargs)

    def _cdf(self, value: Any, *args: Any, **kwargs: Any) -> Tensor:
        return self._at(self.law.cdf, value, args, kwargs)

    def _log_cdf(self, value: Any, *args: Any, **kwargs: Any) -> Tensor:
        return self._at(self.law.log_cdf, value, args, kwargs)

    def _survival_function(self, value: Any, *args: Any, **kwargs: Any) -> Tensor:
        return self._at(self.law.survival, value, args, kwargs)

    def _log_survival(self, value: Any, *args: Any, **kwargs: Any) -> Tensor:
        return self._at(self.law.log_survival, value, args, kwargs)

    def _mean(self, *args: Any, **kwargs: Any) -> Tensor:
        return self._statistic(self.law.mean, args, kwargs)

    def _mode(self, *args: Any, **kwargs: Any) -> Tensor:
        return self._statistic(self.law.mode, args, kwargs)

    def _sd(self, *args: Any, **kwargs: Any) -> Tensor:
        return self._statistic(self.law.sd, args, kwargs)

    def _var(self, *args: Any, **kwargs: Any) -> Tensor:
        return self._statistic(self.law.var, args, kwargs)

    def _entropy(self, *args: Any, **kwargs: Any) -> Tensor:
        return self._statistic(self.law.entropy, args, kwargs)

    def _kl_loss(self, dist: str, *args: Any, **kwargs: Any) -> Tensor:
        return self._divergence(dist, args, kwargs, with_entropy=False)

    def _cross_entropy(self, dist: str, *args: Any, **kwargs: Any) -> Tensor:
        return self._divergence(dist, args, kwargs, with_entropy=True)

    def _sample(self, shape: Any = (), *args: Any, **kwargs: Any) -> Tensor:
        shape = check_ints("shape", check_type("shape", shape, tuple, list), low=0)
        parameters = self._settled(*self._bound(args, kwargs))
        key = (self._generator or default_generator).next_key()
        dtype, result = dtypes.to_numpy(self.parameter_type), dtypes.to_numpy(self.dtype)
        return _draw(key, *parameters, law=self.law, shape=shape, dtype=dtype, result=result)

    def _get_dist_args(self, *args: Any, **kwargs: Any) -> tuple[Tensor | None, ...]:
        pairs = zip(self._bound(args, kwargs), self.default_parameters, strict=True)
        return tuple(default if value is None else value for value, default in pairs)

    def _get_dist_type(self) -> str:
        return self.law.__name__
