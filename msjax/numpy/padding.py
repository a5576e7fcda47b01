"""Padding, in NumPy's modes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from msjax.base.checks import check_choice, check_ints, plain
from msjax.base.errors import bad_value
from msjax.core.aliases import ArrayLike
from msjax.core.dispatch import kernel
from msjax.core.tensor import Tensor
from msjax.numpy.applying import apply_along_axis
from msjax.numpy.arguments import to_tensor
from msjax.ops.array.masking import INTO_FIRST
from msjax.ops.array.sizes import check_size

__all__ = ["pad"]


_STATISTICS = ("maximum", "mean", "median", "minimum")
_MIRRORS = ("reflect", "symmetric")
_MODES = ("constant", "empty", "edge", "wrap", "linear_ramp", *_STATISTICS, *_MIRRORS)


@kernel(INTO_FIRST)
def _pad(x: Array, constants: Array | None, *, widths: Any, mode: str, settings: tuple[tuple[str, Any], ...]) -> Array:
    check_size(size + sum(pair) for size, pair in zip(x.shape, widths, strict=True))
    return jnp.pad(x, widths, mode, **dict(settings), **({} if constants is None else {"constant_values": constants}))


def _pairs(name: str, value: Any, rank: int) -> tuple[tuple[Any, ...], ...]:
    try:
        return plain(np.broadcast_to(plain(value), (rank, 2)))
    except ValueError:
        raise bad_value(
            f"'{name}' must be a number, a pair, or a pair for each of {rank} axes, but got {value}."
        ) from None


def _counts(name: str, value: Any, rank: int, low: int) -> tuple[tuple[int, ...], ...]:
    return tuple(check_ints(name, pair, low=low) for pair in _pairs(name, value, rank))


def _filled(line: Tensor, fill: Callable[..., Any], *details: Any) -> Any:
    line = Tensor(line)
    result = fill(line, *details)
    return line if result is None else result


def pad(
    arr: ArrayLike,
    pad_width: Any,
    mode: Any = "constant",
    stat_length: Any = None,
    constant_values: Any = 0,
    end_values: Any = 0,
    reflect_type: str = "even",
    **kwargs: Any,
) -> Tensor:
    """Extend each axis by (before, after).

    `mode` is one of NumPy's, or a function `(line, widths, axis, kwargs)` that fills in a line padded with zeros.
    """
    arr = to_tensor(arr)
    widths = _counts("pad_width", pad_width, arr.ndim, 0)
    if callable(mode):
        arr = pad(arr, pad_width)
        for axis, pair in enumerate(widths):
            arr = apply_along_axis(_filled, axis, arr, mode, pair, axis, kwargs)
        return arr
    if kwargs:
        raise bad_value(f"{sorted(kwargs)} can only be passed on to a function, but 'mode' is {mode!r}.")
    constants, settings = None, dict[str, Any]()
    if check_choice("mode", mode, _MODES) == "constant":
        constants = to_tensor(constant_values, arr.dtype)
    elif mode == "linear_ramp":
        settings["end_values"] = _pairs("end_values", end_values, arr.ndim)
    elif mode in _MIRRORS:
        settings["reflect_type"] = check_choice("reflect_type", reflect_type, ("even", "odd"))
    elif mode in _STATISTICS and stat_length is not None:
        settings["stat_length"] = _counts("stat_length", stat_length, arr.ndim, 1)
    return _pad(arr, constants, widths=widths, mode=mode, settings=tuple(settings.items()))
