"""Seeds and random state. A key is state like any other, so draws advance inside compiled code too."""

from __future__ import annotations

import math
import random
import secrets
from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from msjax.base import dtypes, versions
from msjax.base.checks import check_int
from msjax.core.dispatch import kernel
from msjax.core.state import lock, setting, write
from msjax.core.tensor import Tensor
from msjax.runtime import devices
from msjax.runtime.cpu.layout import fenced

_global_seed: int | None = None
seed_listeners: list[Callable[[int], None]] = []  # rooms above this one that `set_seed` reaches


class KeyState(Tensor):
    """The two words of a generator's key."""

    _is_state = True


def key_of(words: Array) -> Array:
    """In a kernel, turn the operand that `next_key` gave into a key for `jax.random`."""
    return jax.random.wrap_key_data(words, impl="threefry2x32")


def _mixed(x: Array) -> Array:
    """A bijection of 32 bits in which each bit of the result depends on all: the last step of MurmurHash3."""
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        x = (x ^ (x >> shift)) * np.uint32(factor)
    return x ^ (x >> 16)


def coin_flips(words: Array, chance: Any, shape: tuple[int, ...], start: Any = 0) -> Array:
    """In a kernel, return bools that are true by `chance`. Each `start` gives other ones for the same key.

    They are a keyed hash of each position, which fuses into the loop that uses it. `jax.random` compiles to a loop of
    its own for each draw, and takes several times the arithmetic.
    """
    first, second = words[0], _mixed(words[1] ^ _mixed(jnp.asarray(start).astype(jnp.uint32)))
    rows = (math.prod(shape[:-1]), *shape[-1:])  # rows and columns are counted apart, so that no count overflows
    salts = _mixed((lax.iota(jnp.uint32, rows[0]) ^ second) + first).reshape(*shape[:-1], *[1] * (len(rows) - 1))
    columns = _mixed(lax.iota(jnp.uint32, math.prod(rows[1:])) + second).reshape(rows[1:])
    bits = _mixed(columns + salts)
    return (bits >> 8).astype(jnp.int32).astype(jnp.float32) < jnp.asarray(chance, jnp.float32) * 2**24


@kernel()
def _split(words: Array) -> tuple[Array, Array]:
    kept, drawn = jax.random.key_data(jax.random.split(key_of(words)))
    return kept, drawn


@kernel()
def _count_on(words: Array) -> tuple[Array, Array]:
    """Fused into each draw, the count would make every one a kernel of its own for XLA to compile."""
    counted = words + np.array([0, 1], np.uint32)
    return fenced(counted, 0) if devices.is_cpu else counted, words


def _words(*seeds: int) -> Tensor:
    return Tensor(np.random.SeedSequence([seed % 2**64 for seed in seeds]).generate_state(2))


class Generator:
    """A stream of random keys."""

    def __init__(self) -> None:
        self._seeds: tuple[int, ...] = (0,)
        self._state: KeyState | None = None  # made at the first draw, since an array starts JAX's backend

    def _restart(self, *seeds: int) -> Self:
        self._seeds = seeds
        if self._state is not None:
            write(self._state, _words(*seeds))
        return self

    def _key(self) -> KeyState:
        if self._state is None:
            with lock:
                if self._state is None:  # another thread may have come first
                    self._state = setting(scope=None).run(lambda: KeyState(_words(*self._seeds)))
        return self._state

    def next_key(self, for_flips: bool = False) -> Tensor:
        """Advance, and return a key that is used nowhere else. `coin_flips` hashes its key, so a count serves it."""
        with lock:
            kept, drawn = (_count_on if for_flips else _split)(self._key())
            write(self._key(), kept)
        return drawn

    def _step(self, step: Tensor | int) -> tuple[Tensor, Tensor]:
        """Advance, and return a seed and an offset for one of the operators that take them."""
        seed, offset = self.next_key().astype(dtypes.int64)
        return seed, offset

    def manual_seed(self, seed: int) -> Self:
        return self._restart(check_int("seed", seed))

    def seed(self) -> int:
        """Restart from a seed that the operating system draws, and return it."""
        return self.manual_seed(secrets.randbits(63)).initial_seed()

    def initial_seed(self) -> int:
        return self._seeds[0]

    def get_state(self) -> Tensor:
        return self._key().value()

    def set_state(self, state: Tensor) -> None:
        """Go on from a state of `get_state`. One that MindSpore saved, a seed and an offset, starts a stream too."""
        if isinstance(state, Tensor) and (state.shape, state.dtype) == ((16,), dtypes.uint8):
            seed, offset = state.asnumpy().view("<i8").tolist()
            self._restart(*((seed, offset) if offset else (seed,)))
            return
        if not isinstance(state, Tensor) or (state.shape, state.dtype) != (self._key().shape, self._key().dtype):
            raise ValueError(f"A generator's state must come from get_state(), but got {state!r:.80}.")
        write(self._key(), state)


default_generator = Generator()
default_generator.seed()
_seeded: dict[tuple[str, int, int], Generator] = {}


def seeded_generator(seed: int | None, seed2: int | None = 0) -> Generator:
    """Return a new stream for an operator's own seeds, or the global one if they are None or 0."""
    if seed2 and versions.before("second_seed"):  # there the second seed overrides the first
        seed = 0
    return Generator()._restart(seed or 0, seed2 or 0) if seed or seed2 else default_generator


def next_key(seed: int | None = None, seed2: int | None = 0, stream: str = "", for_flips: bool = False) -> Tensor:
    """Return a fresh key from the global stream, or from the one that a function's name and seeds pick.

    A seeded stream advances from call to call, and restarts with `set_seed`.
    """
    if seed is None and not seed2:
        return default_generator.next_key(for_flips)
    name = (stream, check_int("seed", seed or 0), check_int("seed2", seed2 or 0))
    if name not in _seeded:
        _seeded[name] = Generator()._restart(*name[1:])
    return _seeded[name].next_key(for_flips)


def set_seed(seed: int) -> None:
    """Make random operators and initializers repeat. As in MindSpore, this seeds `random` and `numpy.random` too.

    Args:
        seed: An int that is not negative.

    >>> ms.set_seed(1)
    >>> first = ops.rand(3).tolist()
    >>> ms.set_seed(1)
    >>> ops.rand(3).tolist() == first
    True
    """
    global _global_seed
    _global_seed = check_int("seed", seed, 0)
    random.seed(_global_seed)
    np.random.seed(seed % 2**32)
    for listener in seed_listeners:
        listener(_global_seed)
    default_generator.manual_seed(seed)
    for generator in _seeded.values():
        generator._restart(*generator._seeds)


def get_seed() -> int | None:
    return _global_seed


def manual_seed(seed: int) -> Generator:
    """Restart the default generator from `seed`."""
    return default_generator.manual_seed(seed)


def seed() -> int:
    """Restart the default generator from a seed that the operating system draws, and return it."""
    return default_generator.seed()


def initial_seed() -> int:
    return default_generator.initial_seed()


def get_rng_state() -> Tensor:
    return default_generator.get_state()


def set_rng_state(state: Tensor) -> None:
    default_generator.set_state(state)
