"""Random tensors, drawn from a `Generator` or from the global one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp

from msjax import ops
from msjax.base import dtypes
from msjax.base.checks import check_int, check_ints, check_type
from msjax.base.dtypes import Type
from msjax.base.errors import bad_type
from msjax.core.random import Generator
from msjax.core.tensor import Tensor
from msjax.mint.creation import empty, placed
from msjax.ops.random.distributions import key_from
from msjax.ops.random.sampling import checked_permutation, draw_multinomial

__all__ = [
    "rand", "rand_like", "randn", "randn_like", "randint", "randint_like", "normal", "bernoulli", "randperm",
    "multinomial",
]  # fmt: skip


def _floats(size: tuple[Any, ...], dtype: Type | None) -> Tensor:
    if dtype is not None and not dtypes.is_inexact(dtypes.to_numpy(dtype)):
        raise bad_type(f"'dtype' must be floating point, but got {dtype}. Use randint for integers.")
    return empty(*size, dtype=dtype)


def rand(
    *size: Any, generator: Generator | None = None, dtype: Type | None = None, device: str | None = None
) -> Tensor:
    """Draw uniformly from [0, 1)."""
    return placed(ops.uniform_(_floats(size, dtype), generator=generator), device)


def rand_like(input: Tensor, *, dtype: Type | None = None, device: str | None = None) -> Tensor:
    """Return `rand` with the shape of `input`, and by default its dtype."""
    return placed(ops.rand_like(input, dtype=dtype), device)


def randn(
    *size: Any, generator: Generator | None = None, dtype: Type | None = None, device: str | None = None
) -> Tensor:
    """Draw from the standard normal distribution."""
    return placed(ops.normal_(_floats(size, dtype), generator=generator), device)


def randn_like(input: Tensor, *, dtype: Type | None = None, device: str | None = None) -> Tensor:
    """Return `randn` with the shape of `input`, and by default its dtype."""
    return placed(ops.randn_like(input, dtype=dtype or check_type("input", input, Tensor).dtype), device)


def _bounds(given: tuple[Any, ...], usage: str) -> tuple[int, int]:
    if len(given) not in (1, 2):
        raise bad_type(f"the positional arguments must be {usage}, but {len(given)} bounds were given.")
    return check_int("low", given[0] if len(given) == 2 else 0), check_int("high", given[-1])


def randint(
    *args: Any, generator: Generator | None = None, dtype: Type | None = None, device: str | None = None
) -> Tensor:
    """`randint([low,] high, size)` draws integers from [low, high), in int64 by default."""
    low, high = _bounds(args[:-1], "([low,] high, size)")
    values = ops.zeros(check_type("size", args[-1], tuple, list), dtype or dtypes.int64)
    return placed(ops.random_(values, low, high, generator=generator), device)


def randint_like(*args: Any, dtype: Type | None = None, device: str | None = None) -> Tensor:
    """`randint_like(input, [low,] high)` is `randint` with the shape of `input`, and by default its dtype."""
    low, high = _bounds(args[1:], "(input, [low,] high)")
    return placed(ops.randint_like(args[0], low, high, dtype=dtype), device)


def normal(
    mean: Any = 0.0, std: Any = 1.0, size: Sequence[int] | None = None, generator: Generator | None = None
) -> Tensor:
    """Draw from normal distributions, in the shape of `size` broadcast with that of `mean` and `std`."""
    tensors = [x for x in (mean, std) if isinstance(x, Tensor)]
    if size is None and not tensors:
        raise bad_type("'size' must be given when 'mean' and 'std' are both numbers, but got None.")
    shape = jnp.broadcast_shapes(() if size is None else check_ints("size", size), *(x.shape for x in tensors))
    dtype = next((x.dtype for x in tensors if x.is_floating_point()), dtypes.float32)
    return ops.normal_(ops.zeros(shape, dtype), mean, std, generator=generator)


bernoulli = ops.bernoulli_ext


def randperm(n: int, *, generator: Generator | None = None, dtype: Type = dtypes.int64) -> Tensor:
    """Return the integers below `n` in a random order."""
    return checked_permutation(key_from(generator), n, dtype)


def multinomial(
    input: Tensor, num_samples: int, replacement: bool = False, *, generator: Generator | None = None
) -> Tensor:
    """Draw int64 indices in proportion to each row of weights, by default without replacement."""
    return draw_multinomial(key_from(generator), input, num_samples, replacement, dtypes.int64)
