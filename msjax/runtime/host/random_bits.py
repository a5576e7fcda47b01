"""Rules for random keys and bits: Threefry 2x32 (Salmon et al., 2011), counted as JAX counts it."""

from __future__ import annotations

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from msjax.base.jax_internals import threefry2x32_p
from msjax.runtime.host.writer import NoRule, Value, Writer, rule

_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
_WORD = 0xFFFFFFFF
_FEW, _BLOCK = 4, 1 << 14  # counters that are hashed as Python's integers, and in one compiled call


def _hash(key: Any, a: Any, b: Any) -> tuple[Any, Any]:
    """Return the hash of the counter (a, b), which are Python's integers or arrays of 32-bit words."""
    first, second = key.tolist()
    keys = first, second, first ^ second ^ 0x1BD11BDA
    cut = _WORD.__and__ if type(b) is int else np.asarray
    a, b = cut(a + first), cut(b + second)
    for turn in range(1, 6):
        for bits in _ROTATIONS[1 - turn % 2]:
            a = cut(a + b)
            b = cut(b << bits | b >> 32 - bits) ^ a
        a, b = cut(a + keys[turn % 3]), cut(b + ((keys[(turn + 1) % 3] + turn) & _WORD))
    return a, b


@jax.jit
def _hash_block(key: Any, start: Any) -> Any:
    counters = start + jnp.arange(_BLOCK, dtype=jnp.uint32)
    return threefry2x32_p.bind(key[0], key[1], jnp.zeros_like(counters), counters)


def _hashes(key: Any, count: int) -> Any:
    """Return the two words for each counter below `count`. Every way of getting them gives the same bits."""
    if count <= _FEW:
        return np.array([_hash(key, 0, i) for i in range(count)], np.uint32).reshape(count, 2).T
    if count < _BLOCK:
        return _hash(key, np.zeros(count, np.uint32), np.arange(count, dtype=np.uint32))
    words = np.empty((2, count), np.uint32)
    for start in range(0, count, _BLOCK):
        for row, block in zip(words, _hash_block(key, np.uint32(start)), strict=True):
            row[start : start + _BLOCK] = np.asarray(block)[: count - start]
    return words


def _one_key(key: Value) -> None:
    if key.shape or str(key.dtype) != "key<fry>" or not jax.config.values["jax_threefry_partitionable"]:
        raise NoRule


@rule("random_wrap random_unwrap", cost=0)
def _same_words(writer: Writer, result: Value, x: Value, **_: Any) -> Value:
    return x


def _split(key: Any, shape: tuple[int, ...]) -> Any:
    return np.asarray(_hashes(key, math.prod(shape))).T.reshape(*shape, 2)


@rule("random_split", cost=0)
def _split_rule(writer: Writer, result: Value, key: Value, *, shape: Any) -> str:
    _one_key(key)
    return writer.call(_split, key, shape)


def _folded(key: Any, data: Any) -> Any:
    return np.array(_hash(key, 0, int(data)), np.uint32)


@rule("random_fold_in", cost=0)
def _fold_in(writer: Writer, result: Value, key: Value, data: Value) -> str:
    _one_key(result)
    return writer.call(_folded, key, data)


def _bits(dtype: np.dtype, key: Any, shape: tuple[int, ...]) -> Any:
    a, b = _hashes(key, math.prod(shape))
    return (a.astype(dtype) << 32 | b if dtype.itemsize == 8 else (a ^ b).astype(dtype, copy=False)).reshape(shape)


@rule("random_bits", cost=4)
def _bits_rule(writer: Writer, result: Any, key: Value, *, shape: Any, num_streams: int = 1, **_: Any) -> str:
    """Since JAX 0.12 there is a result for each stream."""
    _one_key(key)
    if num_streams != 1:
        raise NoRule
    if isinstance(result, list):
        return _bits_rule(writer, result[0], key, shape=shape) + ","
    return writer.call(functools.partial(_bits, result.dtype), key, shape)
