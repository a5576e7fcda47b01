"""Mathematical functions and running totals in terms of arithmetic, `exp`, `log` and a few others."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from msjax.base.checks import is_open
from msjax.base.dtypes import is_float
from msjax.exporting.steps import Rewrite

_SHIFT = 10  # past this, six terms of the series for the gamma functions reach double precision
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730)


def _log1p(x: Array) -> Array:
    """The quotient undoes the rounding of the sum."""
    total = 1 + x
    return jnp.where((total == 1) | (total == jnp.inf), x, jnp.log(total) * (x / (total - 1)))


def _expm1(x: Array) -> Array:
    return jnp.where(abs(x) < 0.5, jnp.tanh(x / 2) * (jnp.exp(x) + 1), jnp.exp(x) - 1)


def _signbit(x: Array) -> Array:
    return (x < 0) | (1 / x < 0) if is_float(x.dtype) else x < 0


def _frexp(x: Array) -> tuple[Array, Array]:
    """The logarithm may round to the next whole number. Scaling takes two steps, since one could overflow."""
    plain = (x != 0) & (abs(x) < jnp.inf)
    power = jnp.where(plain, jnp.floor(jnp.log2(abs(x))) + 1, 0)
    half = jnp.floor(power / 2)
    part = x * 2**-half * 2 ** (half - power)
    error = jnp.where(plain, (abs(part) >= 1).astype(x.dtype) - (abs(part) < 0.5), 0)
    return part * 2**-error, (power + error).astype(jnp.int32)


def _atan2(y: Array, x: Array) -> Array:
    both_infinite = (abs(x) == jnp.inf) & (abs(y) == jnp.inf)
    ratio = jnp.where((y == 0) & (x == 0), 0, jnp.where(both_infinite, 1, abs(y / x)))
    angle = jnp.where(_signbit(x), math.pi - jnp.arctan(ratio), jnp.arctan(ratio))
    return jnp.where(_signbit(y), -angle, angle)


def _lgamma(x: Array) -> Array:
    wide = x.astype(float)
    right = jnp.where(wide < 0.5, 1 - wide, wide)
    z = right + _SHIFT
    series = sum(b / (2 * n * (2 * n - 1)) * z ** (1 - 2 * n) for n, b in enumerate(_BERNOULLI, 1))
    y = (z - 0.5) * jnp.log(z) - z + math.log(2 * math.pi) / 2 + series - sum(jnp.log(right + i) for i in range(_SHIFT))
    y = jnp.where(wide < 0.5, jnp.log(math.pi / abs(jnp.sin(math.pi * (wide - jnp.round(wide))))) - y, y)
    return jnp.where(abs(wide) == jnp.inf, jnp.inf, y).astype(x.dtype)


def _digamma(x: Array) -> Array:
    wide = x.astype(float)
    right = jnp.where(wide < 0.5, 1 - wide, wide)
    z, angle = right + _SHIFT, math.pi * (wide - jnp.round(wide))
    series = sum(b / (2 * n) * z ** (-2 * n) for n, b in enumerate(_BERNOULLI, 1))
    y = jnp.log(z) - 0.5 / z - series - sum(1 / (right + i) for i in range(_SHIFT))
    mirrored = jnp.where(angle == 0, jnp.nan, y - math.pi * jnp.cos(angle) / jnp.sin(angle))
    return jnp.where(wide < 0.5, mirrored, y).astype(x.dtype)


def _integer_power(x: Array, *, y: int) -> Array:
    if y < 0:
        return 1 / _integer_power(x, y=-y)
    if y < 2:
        return x if y else jnp.ones_like(x)
    half = _integer_power(x, y=y // 2)
    return half * half * x if y % 2 else half * half


def _round(x: Array, *, rounding_method: Any) -> Any:
    if rounding_method == lax.RoundingMethod.TO_NEAREST_EVEN:
        return NotImplemented
    return jnp.where(abs(x - jnp.floor(x)) == 0.5, x + jnp.sign(x) / 2, jnp.round(x))


def _less_in_total_order(x: Array, y: Array) -> Array:
    return (x < y) | ((x == x) & (y != y))


def _shift_right(x: Array, count: Array) -> Any:
    """An arithmetic shift fills with the sign, which a logical shift of the complement does too."""
    if x.dtype.kind == "u":
        return NotImplemented
    return jnp.where(x < 0, ~lax.shift_right_logical(~x, count), lax.shift_right_logical(x, count))


def _running(combine: Callable[[Array, Array], Array], x: Array, *, axis: int, reverse: bool) -> Array:
    if not is_open(x.shape[axis]):
        return lax.associative_scan(combine, x, reverse, axis)
    rows = jnp.moveaxis(lax.rev(x, [axis]) if reverse else x, axis, 0)

    def step(state: tuple[Any, Array], row: Array) -> Any:
        total = jnp.where(state[0], row, combine(state[1], row))
        return (np.False_, total), total

    y = jnp.moveaxis(lax.scan(step, (np.True_, jnp.zeros(rows.shape[1:], x.dtype)), rows)[1], 0, axis)
    return lax.rev(y, [axis]) if reverse else y


def _of_operands(function: Callable[..., Any]) -> Rewrite:
    """Some of these primitives have a parameter for their accuracy."""
    return lambda *operands, **_: function(*operands)


_FORMULAS: dict[str, Callable[..., Any]] = {
    "log1p": _log1p,
    "expm1": _expm1,
    "exp2": lambda x: 2**x,
    "log2": lambda x: jnp.log(x) / math.log(2),
    "cbrt": lambda x: jnp.sign(x) * abs(x) ** (1 / 3),
    "square": lambda x: x * x,
    "fmuladd": lambda x, y, z: x * y + z,
    "polynomial": lambda x, *terms: functools.reduce(lambda total, term: total * x + term, reversed(terms)),
    "erfc": lambda x: 1 - lax.erf(x),
    "atan2": _atan2,
    "lgamma": _lgamma,
    "digamma": _digamma,
    "is_finite": lambda x: abs(x) < jnp.inf,
    "call:signbit": _signbit,
    "call:frexp": lambda x, *tangents: NotImplemented if tangents else _frexp(x),
    "clamp": lambda low, x, high: lax.min(lax.max(x, low), high),
    "add_any": lax.add,
    "lt_to": _less_in_total_order,
    "le_to": lambda x, y: ~_less_in_total_order(y, x),
    "eq_to": lambda x, y: (x == y) | ((x != x) & (y != y)),
    "shift_right_arithmetic": _shift_right,
    "population_count": lambda x: sum(lax.shift_right_logical(x, x.dtype.type(i)) & 1 for i in range(8 * x.itemsize)),
}
REWRITES: dict[str, Rewrite] = {
    **{name: _of_operands(formula) for name, formula in _FORMULAS.items()},
    "integer_pow": _integer_power,
    "round": _round,
    "cumprod": functools.partial(_running, lax.mul),
    "cummax": functools.partial(_running, lax.max),
    "cummin": functools.partial(_running, lax.min),
    "cumlogsumexp": functools.partial(_running, jnp.logaddexp),
    "stack": lambda *arrays, axis: lax.concatenate([jnp.expand_dims(x, axis) for x in arrays], axis),
    "unstack": lambda x, *, axis: [lax.index_in_dim(x, i, axis, False) for i in range(x.shape[axis])],
}
