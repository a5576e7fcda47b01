"""Calling Python from a compiled program."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

_WORD = np.dtype(np.uint32)


def _is_wide(dtype: np.dtype) -> bool:
    return dtype.itemsize // (2 if dtype.kind == "c" else 1) == 8


def _packed_like(like: Any) -> Any:
    words = like.dtype.itemsize // _WORD.itemsize
    return jax.ShapeDtypeStruct((*like.shape, words), _WORD) if _is_wide(like.dtype) else like


def _pack(array: Any) -> Any:
    return array[..., None].view(_WORD) if _is_wide(array.dtype) else array


def _unpack(array: Any, like: Any) -> Any:
    return array.view(like.dtype)[..., 0] if _is_wide(like.dtype) else array


def call_back(function: Callable[..., Any], likes: Any, *operands: Any) -> Any:
    """Call `function` on NumPy arrays, for results with the shapes and dtypes of `likes`, or with None for its effect.

    It may run on a thread where 64-bit types are off, so those travel as 32-bit words.
    """
    arrays: list[Array] = [lax.stop_gradient(jnp.asarray(operand)) for operand in operands]
    given = [jax.ShapeDtypeStruct(array.shape, array.dtype) for array in arrays]

    def on_host(*packed: Any) -> Any:
        results = function(
            *(_unpack(np.array(array, order="C"), like) for array, like in zip(packed, given, strict=True))
        )
        return None if likes is None else jax.tree.map(lambda array: _pack(np.array(array, order="C")), results)

    if likes is None:
        return jax.debug.callback(on_host, *map(_pack, arrays))
    results = jax.pure_callback(
        on_host, jax.tree.map(_packed_like, likes), *map(_pack, arrays), vmap_method="sequential"
    )
    return jax.tree.map(_unpack, results, likes)
