"""The limit on the size of a new tensor, and arithmetic on the sizes that an export leaves open."""

from __future__ import annotations

import math
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import jax.numpy as jnp
import numpy as np

from msjax.base.checks import is_open
from msjax.base.errors import bad_value, unsupported
from msjax.runtime.host.sizes import Size

# Beyond this, the bytes of the widest dtype overflow 64 bits, and XLA aborts the process.
_MOST_ELEMENTS = 2**58


def check_size(shape: Iterable[int]) -> tuple[int, ...]:
    """Return a shape that an operator is about to make. In a kernel, this costs nothing after the first call."""
    shape = tuple(shape)
    if math.prod(size for size in shape if isinstance(size, (int, Size)) and size > 0) > _MOST_ELEMENTS:
        raise bad_value(f"a tensor of shape {shape} has too many elements to count in bytes. Check the sizes.")
    return shape


def arrays_for(*sizes: Any) -> Any:
    """Return the library in which to make a table from these sizes: NumPy, unless the program must compute it."""
    return jnp if is_open(*sizes) else np


def as_ratio(scale: float) -> tuple[int, int]:
    return Fraction(scale).limit_denominator(2**16).as_integer_ratio()


def scaled(size: Any, scale: float) -> Any:
    """Return `floor(size * scale)`. An open size needs a ratio of integers that rounds as the float does."""
    if not is_open(size):
        return math.floor(size * scale)
    (new, old), sizes = as_ratio(scale), np.arange(2**16)
    if (np.floor(sizes * scale) != sizes * new // old).any():
        raise unsupported(f"scaling an open size by {scale}, which rounds unevenly. Give the new size instead")
    return size * new // old
