"""The random Primitives of `ops.auto_generate`, whose draws depend only on the seed and offset that they are given."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from msjax import mint, ops
from msjax.base.errors import bad_type
from msjax.core.dispatch import kernel
from msjax.core.primitive import Primitive
from msjax.core.random import Generator
from msjax.core.tensor import Tensor


@kernel()
def _key(seed: Array, offset: Array) -> Array:
    key = jax.random.key(jnp.reshape(seed, ()), impl="threefry2x32")
    return jax.random.key_data(jax.random.fold_in(key, jnp.reshape(offset, ()).astype(jnp.uint32)))


class _Fixed(Generator):
    """Gives the key of one seed and offset."""

    def __init__(self, seed: Tensor | int, offset: Tensor | int) -> None:
        self._given = seed, offset

    def next_key(self, for_flips: bool = False) -> Tensor:
        return _key(*self._given)


def _operator(name: str, function: Callable[..., Any], count: int) -> type[Primitive]:
    """Return a class of Primitives that take `count` arguments of `function`, a seed, an offset and maybe a dtype."""

    def __call__(self: Primitive, *args: Any, **kwargs: Any) -> Any:
        if not count + 2 <= len(args) <= count + 3:
            raise bad_type(f"there must be {count} inputs, then a seed and an offset, but got {len(args)} in all.")
        dtype = {"dtype": args[-1]} if len(args) > count + 2 else {}
        return function(*args[:count], generator=_Fixed(args[count], args[count + 1]), **dtype, **kwargs)

    return type(name, (Primitive,), {"__call__": __call__, "__doc__": f"Operator form of `{function.__name__}`."})


def _uniform_like(tensor: Tensor, a: Any, b: Any, *, generator: Generator) -> Tensor:
    return ops.uniform_(ops.zeros_like(tensor), a, b, generator=generator)


BernoulliExt = _operator("BernoulliExt", mint.bernoulli, 1)
InplaceBernoulliScalar = _operator("InplaceBernoulliScalar", ops.bernoulli_, 2)
InplaceBernoulliTensor = _operator("InplaceBernoulliTensor", ops.bernoulli_, 2)
InplaceExponential = _operator("InplaceExponential", ops.exponential_, 2)
InplaceNormal = _operator("InplaceNormal", ops.normal_, 3)
InplaceRandom = _operator("InplaceRandom", ops.random_, 3)
InplaceUniform = _operator("InplaceUniform", ops.uniform_, 3)
MultinomialExt = _operator("MultinomialExt", mint.multinomial, 3)
NormalFloatFloat = _operator("NormalFloatFloat", mint.normal, 3)
NormalFloatTensor = _operator("NormalFloatTensor", mint.normal, 2)
NormalTensorFloat = _operator("NormalTensorFloat", mint.normal, 2)
NormalTensorTensor = _operator("NormalTensorTensor", mint.normal, 2)
RandExt = _operator("RandExt", mint.rand, 1)
RandInt = _operator("RandInt", mint.randint, 3)
Randn = _operator("Randn", mint.randn, 1)
RandpermExt = _operator("RandpermExt", mint.randperm, 1)
UniformExt = _operator("UniformExt", _uniform_like, 3)
